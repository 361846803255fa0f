"""A judge on its own: its scores for given answers."""

from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mullover.models.reasoner import Reasoner, Spent, Work
from mullover.search.base import Attempt, Judge, Meter, Proposal, Search, Wish
from mullover.search.engine import Engine
from mullover.search.judges import ModelJudge
from mullover.tasks.base import Encoding

Case = tuple[Any, Proposal]  # a puzzle, and an answer to it


class _NoReasoner(Reasoner[Work]):
    """A judge's work names its own reasoner."""

    batch, workers, device = 1, 1, "cpu"

    def run(self, requests: Sequence[Work]) -> list[Spent]:
        raise AssertionError


class _Asking(Search):
    """It has the judge score the attempt's one answer, and enters that as the answer's confidence."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge

    def default_budget(self, reasoner: Any) -> int:
        return 2**62

    def explore(self, attempt: Attempt, encoding: Any, reasoner: Any) -> Iterator[Wish]:
        assert attempt.best is not None
        score = self.judge.score(attempt, attempt.best)
        attempt.best = Proposal(attempt.best.answer, (yield from score) if isinstance(score, Generator) else score)


def scores_of(judge: Judge, encoding: Encoding[Any], cases: Sequence[Case]) -> NDArray[np.float64]:
    jobs = ((None, Attempt(p, key, Meter(2**62), best=proposal)) for key, (p, proposal) in enumerate(cases))
    done = Engine(encoding, _NoReasoner(), _Asking(judge), ModelJudge(np.inf)).run(jobs)
    return np.array([attempt.best.confidence for _, attempt in done if attempt and attempt.best])


def area_under_curve(right: NDArray[np.float64], wrong: NDArray[np.float64]) -> float:
    """The chance that a right answer scores above a wrong one; a tie counts half."""
    wrong = np.sort(wrong)
    below = np.searchsorted(wrong, right, "left") + np.searchsorted(wrong, right, "right")
    return float(below.sum() / (2 * len(right) * len(wrong))) if len(right) and len(wrong) else 0.5
