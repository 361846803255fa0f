"""A record for each puzzle, and what many records add up to."""

import contextlib
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from mullover.data.sources import Entry
from mullover.models.model import Model
from mullover.results import Result
from mullover.tasks.base import Answer, Example, PuzzleError

Z95 = 1.959964


@dataclass(frozen=True)
class Record:
    index: int
    question: str | None
    label: str | None
    status: str
    answer: str | None
    right: bool  # by the rules, or else by the label
    halted: bool  # the network's own head took the answer as right, whatever the judge
    cells: int  # in the label; 0 without one
    cells_right: int
    steps: int
    flops: int
    guesses: int
    message: str | None
    covered: bool = False  # some answer that the search met was right


def record_of(entry: Entry, result: Result, model: Model) -> Record:
    task, question, label, cells, cells_right = result.task, None, None, 0, 0
    if isinstance(entry, Example) and task is not None:
        question = task.write(entry.puzzle)
        if entry.label is not None:
            with contextlib.suppress(PuzzleError):  # the summary's `labelled` then counts one fewer
                label = task.read_answer(entry.puzzle, entry.label)
                cells = int(np.count_nonzero(scored := task.scored(label)))
                if result.values is not None:
                    cells_right = int(np.count_nonzero(task.right(label, result.values)[scored]))
    right = 0 < cells == cells_right if result.verified is None else result.verified

    def is_right(answer: Answer) -> bool:
        return bool(task.check(result.puzzle, answer)) if task and task.has_rules else np.array_equal(answer, label)  # type: ignore[arg-type]

    return Record(
        index=result.index,
        question=question,
        label=entry.label if isinstance(entry, Example) else None,
        status=result.status,
        answer=result.answer,
        right=right,
        halted=result.confidence > model.config.thresholds["model"],
        cells=cells,
        cells_right=cells_right,
        steps=result.steps,
        flops=result.flops,
        guesses=result.guesses,
        message=result.message,
        covered=right or any(is_right(candidate.answer) for candidate in result.candidates),
    )


class Scores:
    """Running totals, so that a set of any size takes little memory."""

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self.steps: Counter[int] = Counter()
        self.guesses: Counter[int] = Counter()

    def add(self, record: Record) -> None:
        totals, accepted = self.totals, record.status == "solved"
        totals["puzzles"] += 1
        if record.status == "invalid":  # it counts as unsolved, and has no cost to average
            totals["invalid"] += 1
            return
        totals["solved"] += record.right
        totals["covered"] += record.covered or record.right
        totals["accepted"] += accepted
        totals["wrong_accepts"] += accepted and not record.right
        totals["halted_rightly"] += record.halted == record.right
        totals["labelled"] += record.cells > 0
        totals["exact"] += 0 < record.cells == record.cells_right
        totals["cells"] += record.cells
        totals["cells_right"] += record.cells_right
        totals["flops"] += record.flops
        self.steps[record.steps] += 1
        self.guesses[record.guesses] += 1

    def summary(self) -> dict[str, Any]:
        totals = self.totals
        tried = totals["puzzles"] - totals["invalid"]
        return {
            "puzzles": totals["puzzles"],
            "solved": totals["solved"],
            "accuracy": _ratio(totals["solved"], totals["puzzles"]),
            "interval": wilson_interval(totals["solved"], totals["puzzles"]),
            "coverage": _ratio(totals["covered"], totals["puzzles"]),
            "accepted": totals["accepted"],
            "wrong_accepts": totals["wrong_accepts"],
            "invalid": totals["invalid"],
            "labelled": totals["labelled"],
            "exact_match": _ratio(totals["exact"], totals["labelled"]),
            "cell_accuracy": _ratio(totals["cells_right"], totals["cells"]),
            "halt_accuracy": _ratio(totals["halted_rightly"], tried),
            "steps": _spread(self.steps),
            "guesses": _spread(self.guesses),
            "flops_per_puzzle": _ratio(totals["flops"], tried) or 0.0,
        }


def wilson_interval(successes: float, trials: int) -> list[float]:
    """The 95% score interval, which stays honest at 0% and 100%."""
    z = Z95
    centre = successes + z * z / 2
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    low, high = ((centre + sign * half) / (trials + z * z) for sign in (-1, 1))
    return [low if successes else 0.0, high if successes < trials else 1.0]


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _spread(counts: Counter[int]) -> dict[str, float]:
    """The mean, and percentiles by nearest rank."""
    spread = {"mean": _ratio(sum(value * n for value, n in counts.items()), counts.total()) or 0.0}
    for name, percent in (("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)):
        rank, spread[name] = math.ceil(percent * counts.total() / 100), 0
        for value in sorted(counts):
            if rank > 0:
                rank, spread[name] = rank - counts[value], value
    return spread
