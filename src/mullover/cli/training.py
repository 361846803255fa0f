"""`train` and `generate`."""

import csv
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import mullover
from mullover.cli import options
from mullover.cli.progress import Meter
from mullover.errors import MulloverError


def train(
    task: options.TaskName,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the model and the run.")],
    source: Annotated[
        str | None, Argument(metavar="[FILE]", help="Puzzles with answers. Without it, some are generated.")
    ] = None,
    validation: Annotated[
        str | None, Option(metavar="FILE", help="Unseen puzzles with answers. [default: a tenth held out]")
    ] = None,
    recipe: Annotated[str | None, Option(metavar="NAME", help="[default: narrower]")] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="small: settings that fit a CPU.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of the recipe's settings.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change one setting. May be repeated.")
    ] = None,
    steps: Annotated[int | None, Option(help="Train for this many updates. [default: the recipe's]")] = None,
    minutes: Annotated[float | None, Option(help="Train for this long instead.")] = None,
    seed: Annotated[int | None, Option(help="Seeds all randomness. [default: 0]")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    device: options.Device = "auto",
    size: options.Size = None,
    givens: options.Givens = None,
    box: options.Box = None,
    symbols: options.Symbols = None,
) -> None:
    """Train a model. Ctrl-C saves it, and --resume goes on."""
    with Meter() as meter:
        try:
            model = mullover.train(
                task,
                source,
                out=out,
                validation=validation,
                recipe=recipe,
                preset=preset,
                config=config,
                settings=dict(map(_setting, changes or [])),
                steps=steps,
                minutes=minutes,
                seed=seed,
                resume=resume,
                device=device,
                progress=lambda now: meter.show(f"{now.activity} {now.note}", now.done),
                size=size,
                givens=givens,
                box=box,
                symbols=symbols,
            )
        except KeyboardInterrupt as stop:
            meter.say(f"interrupted: {stop}" if stop.args else "interrupted")
            raise typer.Exit(130) from None
    training = model.config.training
    if scores := training.get("validation"):
        cost = f"{scores['flops_per_puzzle'] / 1e9:.3f} GFLOP a puzzle"
        print(f"{out}: the best model, from update {training['steps']:,}, solves {scores['accuracy']:.1%} "
              f"of validation within {training['settings']['validation_budget']:,} steps, at {cost}")  # fmt: skip
    else:
        print(f"{out}: an untrained model")


def generate(
    task: options.TaskName,
    count: Annotated[int, Option(help="How many puzzles.")] = 1,
    size: options.Size = None,
    givens: options.Givens = None,
    box: options.Box = None,
    symbols: options.Symbols = None,
    seed: options.Seed = 0,
) -> None:
    """Print new puzzles with their answers, as CSV."""

    from mullover.api import Generated, stream_generated

    writer = csv.writer(sys.stdout, lineterminator="\n")
    pairs = stream_generated(task, count, seed=seed, size=size, givens=givens, box=box, symbols=symbols)
    with Meter(hidden=sys.stdout.isatty()) as meter:
        for made, pair in enumerate(pairs, 1):
            writer.writerows([Generated._fields, pair] if made == 1 else [pair])
            meter.show(f"{made:,} puzzles", made / count)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise MulloverError(f"--set takes NAME=VALUE, not {text!r}")
    try:
        return name, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name, value  # a bare word
