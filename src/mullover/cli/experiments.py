"""`compare`, `sweep` and `study`. Each goes on where it stopped when it is run again."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

import mullover
from mullover.cli import options
from mullover.cli.progress import Meter, interruptible
from mullover.cli.teams import one_voice
from mullover.errors import MulloverError
from mullover.settings import assignment

T = TypeVar("T")

Out = Annotated[Path, Option(metavar="DIR", help="A new folder, or one to go on in.")]
_STUDIES = "cgar, depth, extrapolation, contraction, substrates, warm-start, selection, halting, width or listops."
_AGAIN = "the same command goes on from here"


@options.passing(*options.RUNNING)
def compare(
    task: options.TaskName,
    source: Annotated[str, Argument(metavar="FILE", help="Puzzles, with or without answers.")],
    out: Out,
    search: Annotated[
        list[str] | None, Option(metavar="A,B,C", help="An arm for each; the first is the baseline.")
    ] = None,
    arms: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of arms, instead.")] = None,
    budget: Annotated[
        list[str] | None, Option("--budget", "--budgets", metavar="N,N", help="In steps. [default: 16,64,256]")
    ] = None,
    flops: Annotated[list[str] | None, Option(metavar="X,X", help="Budgets in FLOPs, instead: 1e9,1e10.")] = None,
    seed: Annotated[
        list[str] | None, Option("--seed", "--seeds", metavar="N,N", help="The search's. [default: 0]")
    ] = None,
    limit: options.Limit = None,
    beside: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Another task's comparison, for the radar chart. May be repeated."),
    ] = None,
    as_json: options.Json = False,
    judge: Annotated[str | None, Option(metavar="NAME", help=f"{options.JUDGES} [default: model]")] = None,
    **passed: Any,
) -> None:
    """Compare searches, models or judges at equal compute, with and without a checker."""
    with Meter() as meter, interruptible(meter, _AGAIN), one_voice() as speaks:
        results = mullover.compare(
            task,
            source,
            out=out,
            searches=_listed("--search", search, str),
            arms=arms,
            budgets=_listed("--budget", budget, int),
            flops=_listed("--flops", flops, float),
            seeds=_listed("--seed", seed, int),
            limit=limit,
            beside=beside or (),
            judge=judge,
            progress=meter.show,
            **passed,
        )
    if speaks:
        print(json.dumps(results) if as_json else results["table"].rstrip())


@options.passing("device")
def sweep(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The settings, the seeds and the cap for each run.")],
    out: Out,
    **passed: Any,
) -> None:
    """Train every combination of some settings, with several seeds."""
    with Meter() as meter, interruptible(meter, _AGAIN):
        results = mullover.sweep(file, out, progress=meter.follow, **passed)
    print(results["table"].rstrip())


@options.passing("device")
def study(
    name: Annotated[str, Argument(metavar="NAME", help=_STUDIES)],
    out: Out,
    quick: Annotated[bool, Option("--quick", help="Only show that it runs.")] = False,
    changes: options.Changes = None,
    **passed: Any,
) -> None:
    """Test a stated hypothesis."""
    with Meter() as meter, interruptible(meter, _AGAIN):
        chosen = dict(map(assignment, changes or []))
        results = mullover.study(name, out, quick=quick, settings=chosen, progress=meter.follow, **passed)
    print(f"{results['table']}\n{results['verdict']}")


def _listed(option: str, given: list[str] | None, kind: Callable[[str], T]) -> list[T]:
    """From a repeated option, split at the commas that are outside brackets."""
    try:
        return [kind(part.strip()) for text in given or [] for part in re.split(r",(?![^\[]*\])", text) if part.strip()]
    except ValueError as error:
        raise MulloverError(f"{option} takes numbers with commas between them, not {given}") from error
