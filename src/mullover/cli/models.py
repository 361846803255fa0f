"""`models list` and `models info`."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

import mullover
from mullover.cli import options

app = typer.Typer(no_args_is_help=True, help="List and inspect models.", rich_markup_mode=None)


@app.command("list")
def list_models(as_json: options.Json = False) -> None:
    """List the shipped models."""
    from mullover.models.model import shipped

    infos = [mullover.load(f"shipped:{name}").info() for name in shipped()]
    if as_json:
        print(json.dumps(infos))
        return
    print(f"{'name':<12}{'task':<12}{'recipe':<12}parameters")
    for model in infos:
        print("{name:<12}{task:<12}{recipe:<12}{parameters:,}".format(**model))


@app.command()
def info(model: Annotated[str, typer.Argument(metavar="NAME|PATH")], as_json: options.Json = False) -> None:
    """Show a model's task, shape and size, and how it was trained."""
    facts = mullover.load(model).info()
    print(json.dumps(facts) if as_json else "\n".join(_outline(facts)))


def _outline(facts: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in facts.items():
        if isinstance(value, Mapping):
            yield f"{indent}{name}:"
            yield from _outline(value, indent + "  ")
        elif value is not None:
            yield f"{indent}{name}: {value}"
