"""`solve`, `stream` and `generate`, as Python calls."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mullover.data.generated import generate_pairs
from mullover.data.sources import Source, read_entries
from mullover.results import Result, Results
from mullover.solver import Solver
from mullover.tasks import get_task
from mullover.tasks.base import Task


def solve(task: str | Task[Any], source: Source, **options: Any) -> Results:
    """Solve every puzzle of `source`: a path, a puzzle's text, or a list of puzzles or of rows.

    Args:
        model: a shipped model's name, a folder or a `Model`, or a list for an ensemble. By default the task's.
        search: a name with any settings, such as "hps:children=5". By default the one that suits the model.
        judge: "checker" (the default where the task has rules), "model", "agreement" or "verifier".
        verifier: a model for that judge, or a list for a committee.
        cell: the `Cell` that the model was trained with, or its name, if that is one of your own.
        budget, flops: the most steps, and the most FLOPs, for one puzzle.
        seed: for the search's randomness.
        device: "auto", "cpu", or one of PyTorch's, such as "cuda".
        threads: by default one for each core.
        precision: "auto", "fp32" or "bf16".
        fused: False runs a narrower's network in PyTorch on the CPU too.
        trace: record every move in `Result.trace`.

    Other options go to the task, such as Sudoku's `box`.
    """
    return Results(stream(task, source, **options))


def stream(task: str | Task[Any], source: Source, **options: Any) -> Iterator[Result]:
    """As `solve`, one result at a time, so that memory does not grow with the input."""
    solver = Solver(task, **options)
    return (result for _, result in solver.run(read_entries(solver.task, source)))


class Generated(NamedTuple):
    question: str
    answer: str


def generate(task: str | Task[Any], count: int, *, seed: int = 0, **options: Any) -> list[Generated]:
    """New puzzles with their answers. `options` go to the task, such as Sudoku's `size` and `givens`."""
    return list(stream_generated(task, count, seed=seed, **options))


def stream_generated(task: str | Task[Any], count: int, *, seed: int = 0, **options: Any) -> Iterator[Generated]:
    chosen = get_task(task, **options)
    for puzzle, answer in generate_pairs(chosen, count, seed):
        yield Generated(chosen.write(puzzle), chosen.write_answer(puzzle, answer))
