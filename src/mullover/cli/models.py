"""`models list`, `info`, `import` and `calibrate`."""

import json
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import mullover
from mullover.cli import options
from mullover.cli.progress import Meter

app = typer.Typer(no_args_is_help=True, help="List, inspect, import and calibrate models.", rich_markup_mode=None)


@app.command("list")
def list_models(as_json: options.Json = False) -> None:
    """List the shipped models."""
    from mullover.models.model import shipped

    infos = [mullover.load(f"shipped:{name}").info() for name in shipped()]
    if as_json:
        print(json.dumps(infos))
        return
    print(f"{'name':<18}{'task':<15}{'recipe':<17}parameters")
    for model in infos:
        print("{name:<18}{task:<15}{recipe:<17}{parameters:,}".format(**model))


@app.command()
def info(model: Annotated[str, typer.Argument(metavar="NAME|PATH")], as_json: options.Json = False) -> None:
    """Show a model's task, shape and size, and how it was trained."""
    facts = mullover.load(model).info()
    print(json.dumps(facts) if as_json else "\n".join(_outline(facts)))


@app.command("import")
@options.passing(*options.READING)
def import_model(
    source: Annotated[
        str,
        typer.Argument(metavar="PATH", help="A weights file, its folder, or a Hugging Face name: owner/name[/path]."),
    ],
    task: Annotated[str, typer.Option(metavar="NAME", help="What it was trained on.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the model.")],
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Its config, if that is not beside it.")] = None,
    verifier: Annotated[bool, typer.Option("--verifier", help="It is one of ICS's fine-tuned verifiers.")] = False,
    **passed: Any,
) -> None:
    """Convert a checkpoint of the official TRM, CGAR or ICS. No code in it is run."""
    with Meter():
        model = mullover.import_model(source, task, out, config=config, verifier=verifier, **passed)
    print(f"{out}: {model.config.recipe} for {task}, {model.parameters:,} parameters")


@app.command()
@options.passing("cell", "device", *options.READING)
def calibrate(
    model: Annotated[str, typer.Argument(metavar="NAME|PATH", help="A latent reasoner.")],
    source: Annotated[str, typer.Argument(metavar="FILE", help="Validation puzzles with answers.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the model.")],
    task: Annotated[str | None, typer.Option(metavar="FILE.py:CLASS", help="If it is your own.")] = None,
    **passed: Any,
) -> None:
    """Copy a model, with its judges' thresholds set on the answers that its searches produce."""
    with Meter():
        thresholds = mullover.calibrate(model, source, out, task=task, **passed).config.thresholds
    print(f"{out}: thresholds", ", ".join(f"{judge} {value:.2f}" for judge, value in thresholds.items()))


def _outline(facts: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in facts.items():
        if isinstance(value, Mapping):
            yield f"{indent}{name}:"
            yield from _outline(value, indent + "  ")
        elif value is not None:
            yield f"{indent}{name}: {textwrap.shorten(str(value), 200, placeholder=' ...')}"
