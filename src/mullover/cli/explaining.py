"""`explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import mullover
from mullover.cli import options
from mullover.cli.progress import Meter, interruptible


@options.passing(*options.SOLVING)
def explain(
    task: options.TaskName,
    source: Annotated[str, typer.Argument(metavar="FILE|-|PUZZLE")],
    out: Annotated[Path, typer.Option(metavar="PAGE.html", help="It replaces an earlier page, and no other file.")],
    index: Annotated[int, typer.Option(help="Which of the file's puzzles, from 0.")] = 0,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help=f"{options.JUDGES} [default: checker]")] = None,
    **passed: Any,
) -> None:
    """Show how one puzzle is solved, step by step, in a page that works offline.

    It is the search that `solve` makes with the same options. If that fails, the page is written all the same, and
    the exit status is 1.
    """
    with Meter() as meter, interruptible(meter, "no page was written"):

        def show(steps: int, budget: int) -> None:
            meter.show(f"{steps:,} steps" + f" of at most {budget:,}" * (budget < 2**62))

        page = mullover.explain(task, source, out, index=index, progress=show, judge=judge, **passed)
    result = page.result
    thinned = f", with {page.steps_shown:,} of the {result.steps:,} steps" * (page.steps_shown < result.steps)
    print(f"Puzzle {result.index + 1}: {result.heading}\nThe page is {out}{thinned}")
    raise typer.Exit(0 if result.status == "solved" else 1)
