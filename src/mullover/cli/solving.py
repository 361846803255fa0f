"""`solve` and `eval`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import mullover
from mullover.cli import options
from mullover.cli.progress import Meter, interruptible
from mullover.cli.teams import one_voice
from mullover.errors import MulloverError

if TYPE_CHECKING:
    from mullover.evaluation.scores import Record


@options.passing(*options.SOLVING)
def solve(
    task: options.TaskName,
    source: Annotated[
        str | None, typer.Argument(metavar="[FILE|-|PUZZLE]", help="Without it, standard input is read.")
    ] = None,
    as_json: options.Json = False,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help=f"{options.JUDGES} [default: checker]")] = None,
    **passed: Any,
) -> None:
    """Solve puzzles.

    A terminal gets drawn boards. A pipe or a file gets a line for each puzzle: its answer, or "unsolved"
    or "invalid", with the reason on standard error.
    """
    if source is None and sys.stdin.isatty():
        raise MulloverError("give a file, a puzzle, or - to type puzzles in (end them with Ctrl-D)")
    terminal, failures = sys.stdout.isatty(), 0
    with Meter(hidden=source == "-" and sys.stdin.isatty()) as meter:
        for result in mullover.stream(task, "-" if source is None else source, judge=judge, **passed):
            if terminal:
                meter.clear()
            failures += result.status != "solved"
            if as_json:
                print(json.dumps(result.to_json()), flush=True)
            elif terminal:
                print(result, end="\n\n")
            elif result.status == "solved":
                print(result.answer if result.verified else f"{result.answer} not verified", flush=True)
            else:
                print(result.status, flush=True)
                meter.say(f"puzzle {result.index + 1} is {result.status}: {result.message}")
            meter.show(f"{result.index + 1:,} puzzles, {failures:,} not solved")
    raise typer.Exit(1 if failures else 0)


@options.passing(*options.SOLVING)
def evaluate(
    task: options.TaskName,
    source: Annotated[str, typer.Argument(metavar="FILE", help="Puzzles, with or without answers.")],
    limit: options.Limit = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep a record for each puzzle here, and resume from it.")
    ] = None,
    as_json: options.Json = False,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help=f"{options.JUDGES} [default: model]")] = None,
    **passed: Any,
) -> None:
    """Score a model: accuracy, cost and time. Under torchrun, the processes share the puzzles."""
    hint = "the same command goes on from here" if out else None
    with Meter() as meter, interruptible(meter, hint), one_voice() as speaks:

        def show(record: "Record") -> None:
            if record.status == "invalid":
                meter.say(f"puzzle {record.index + 1} is invalid: {record.message}")
            meter.show(f"{record.index + 1:,} puzzles", (record.index + 1) / limit if limit else None)

        report = mullover.evaluate(task, source, limit=limit, out=out, progress=show, judge=judge, **passed)
    if speaks:
        print(json.dumps(report) if as_json else report)
