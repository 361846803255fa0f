"""`train`, `generate` and `check`."""

import csv
import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import mullover
from mullover.cli import options
from mullover.cli.progress import Meter, interruptible
from mullover.settings import assignment


@options.passing("cell", "device", *options.TRAINING)
def train(
    task: options.TaskName,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the model and the run.")],
    source: Annotated[
        str | None,
        Argument(
            metavar="[FILE]",
            help="A file, folder or Hugging Face name. Without it, puzzles are generated.",
        ),
    ] = None,
    validation: Annotated[
        str | None, Option(metavar="FILE", help="Unseen puzzles with answers. [default: a tenth held out]")
    ] = None,
    recipe: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="trm, trm-attention, cgar, repair, gram, eqr, attractor, verifier, verifier-ics, "
            "recurrent-depth or narrower. [default: narrower; on graphs recurrent-depth; else a small repair]",
        ),
    ] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="small: settings that fit a CPU.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of the recipe's settings.")] = None,
    changes: options.Changes = None,
    steps: Annotated[int | None, Option(help="Train for this many updates. [default: the recipe's]")] = None,
    minutes: Annotated[float | None, Option(help="Train for this long instead.")] = None,
    seed: Annotated[int | None, Option(help="Seeds all randomness. [default: 0]")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    **passed: Any,
) -> None:
    """Train a model. Ctrl-C saves it, and --resume goes on."""
    with Meter() as meter, interruptible(meter):
        model = mullover.train(
            task,
            source,
            out=out,
            validation=validation,
            recipe=recipe,
            preset=preset,
            config=config,
            settings=dict(map(assignment, changes or [])),
            steps=steps,
            minutes=minutes,
            seed=seed,
            resume=resume,
            progress=meter.follow,
            **passed,
        )
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or os.environ.get("RANK") == "0":
        print(f"{out}: {_outcome(model.config.training)}")


def _outcome(training: dict[str, Any]) -> str:
    if not (scores := training.get("validation")):
        return "an untrained model"
    best = f"the best model, from update {training['steps']:,},"
    if "flops_per_puzzle" not in scores:
        return f"{best} judges {scores['accuracy']:.1%} rightly; wrong accepts: {scores['wrong_accepts']}"
    cost = f"{scores['steps_per_puzzle']:,.1f} steps and {scores['flops_per_puzzle'] / 1e9:.3f} GFLOP a puzzle"
    return f"{best} solves {scores['accuracy']:.1%} of validation, at {cost}"


@options.passing("seed", *options.GENERATING)
def generate(
    task: options.TaskName,
    count: Annotated[int, Option(help="How many puzzles.")] = 1,
    **passed: Any,
) -> None:
    """Print new puzzles with their answers, as CSV."""

    from mullover.api import Generated, stream_generated

    writer = csv.writer(sys.stdout, lineterminator="\n")
    pairs, terminal = stream_generated(task, count, **passed), sys.stdout.isatty()
    with Meter() as meter:
        for made, pair in enumerate(pairs, 1):
            if terminal:
                meter.clear()
            writer.writerows([Generated._fields, pair] if made == 1 else [pair])
            meter.show(f"{made:,} puzzles", made / count)


@options.passing("seed", *options.TRAINING)
def check(
    task: options.TaskName,
    source: Annotated[str | None, Argument(metavar="[FILE]", help="Examples. Without it, they are generated.")] = None,
    count: Annotated[int, Option(help="How many examples to try.")] = 20,
    **passed: Any,
) -> None:
    """Test a task's parts against each other: reader and writer, symmetries and rules, and more."""
    with Meter():
        report = mullover.check_task(task, source, count=count, **passed)
    print(report)
    raise Exit(0 if report else 1)
