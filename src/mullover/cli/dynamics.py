"""`dynamics`. Each study writes JSON and a plot into a new folder, and prints a summary."""

import contextlib
from collections.abc import Callable, Iterator
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import mullover
from mullover.cli import options
from mullover.cli.progress import Meter, interruptible

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Study a latent reasoner's fixed points, landscapes and folds."
)

# The studies' own arguments, with their defaults. What is left at None takes the library's.
_OWN: dict[str, tuple[Any, Any]] = {
    "task": (options.TaskName, Parameter.empty),
    "source": (
        Annotated[str | None, Argument(metavar="[FILE|-|PUZZLE]", help="Without it, puzzles are generated.")],
        None,
    ),
    "out": (Annotated[Path, Option(metavar="DIR", help="A new folder.")], Parameter.empty),
    "model": (
        Annotated[str | None, Option(metavar="NAME|PATH", help="A latent reasoner. [default: a shipped one]")],
        None,
    ),
    "index": (
        Annotated[int | None, Option(help="Which of the puzzles, from 0. [default: the first that shows a rescue]")],
        None,
    ),
    "hint": (
        Annotated[
            list[str] | None, Option(metavar="CELL=VALUE", help="A hypothesis, counted from 1. May be repeated.")
        ],
        None,
    ),
    "hints": (
        Annotated[str | None, Option(metavar="network|label", help="Where hypotheses come from. [default: network]")],
        None,
    ),
    "grid": (Annotated[int | None, Option(help="Points along each side of the plane. [default: 41]")], None),
    "count": (Annotated[int | None, Option(help="The most folds to certify, one for a puzzle. [default: 3]")], None),
    "limit": (Annotated[int | None, Option(help="The most puzzles to look at. [default: 200]")], None),
    "depth": (
        Annotated[int | None, Option(help="Segments in a run. [default: 128, or twice the model's usual]")],
        None,
    ),
    "as_json": (options.Json, False),
}
_ONE_CASE = "index", "hint", "hints"


@contextlib.contextmanager
def _new_folder(out: Path) -> Iterator[None]:
    """Claimed before the study, which may take long. If it was made for one that fails, it goes again."""
    from mullover import storage

    storage.require_new(out)
    made = not out.exists()
    with storage.claim(out):
        try:
            yield
        except BaseException:
            if made:
                with contextlib.suppress(OSError):
                    (out / storage.LOCK).unlink(missing_ok=True)
                    out.rmdir()
            raise


def _study(name: str, summary: str, *own: str) -> Callable[..., None]:
    """The command for the function of that name in `mullover.dynamics`."""

    def command(task: str, source: str | None, out: Path, as_json: bool, **chosen: Any) -> None:
        given = {key: value for key, value in chosen.items() if value is not None}
        with Meter() as meter, interruptible(meter), _new_folder(out):
            report = getattr(mullover.dynamics, name)(task, source, progress=meter.show, **given)
            report.write(out)
        print(report.to_json() if as_json else report)

    names = "task", "source", "out", "model", *own, "limit", "depth", "as_json"
    taken = [Parameter(key, Parameter.KEYWORD_ONLY, annotation=_OWN[key][0], default=_OWN[key][1]) for key in names]
    command.__signature__ = Signature(taken)  # type: ignore[attr-defined]
    return app.command(name, help=summary)(options.passing("seed", "cell", *options.GENERATING)(command))


_study("trajectory", "The update along a run, before and after a hypothesis.", *_ONE_CASE)
_study("census", "Count wrong fixed points, cycles and unsettled runs.")
_study("landscape", "The update on a plane, with and without a hypothesis.", *_ONE_CASE, "grid")
_study("intervene", "Rerun failures from either state, under either input.", "hints")
_study("continuation", "Follow a wrong fixed point as a hypothesis is blended in.", *_ONE_CASE)
_study("certify", "Prove that wrong attractors vanish in folds.", *_ONE_CASE, "count")


@app.command()
@options.passing("cell", *options.READING)
def check(
    files: Annotated[list[Path], Argument(metavar="CERTIFICATE...", help="Files that certify wrote.")],
    model: Annotated[str | None, Option(metavar="NAME|PATH", help="[default: the shipped one that it names]")] = None,
    task: Annotated[str | None, Option(metavar="FILE.py:CLASS", help="If the task is your own.")] = None,
    **passed: Any,
) -> None:
    """Prove a certificate's claims anew. One that does not hold ends it with status 2."""
    with Meter() as meter, interruptible(meter):
        for file in files:
            print(mullover.dynamics.check(file, task=task, model=model, progress=meter.show, **passed), flush=True)
