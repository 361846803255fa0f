"""The interfaces of a search and of a judge, and the record that the engine keeps for each puzzle."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from mullover.models.reasoner import Reasoner, Work
from mullover.tasks.base import Answer, Encoding


@dataclass(frozen=True)
class Proposal:
    answer: Answer
    confidence: float = float("-inf")  # the reasoner's own logit that the answer is right


class Event(NamedTuple):
    """One move of a search: "drop", "guess" or "retract" of a candidate, or "restart"."""

    step: int
    move: str
    variable: int | None
    value: int | None


@dataclass
class Attempt:
    """One puzzle's search. The engine books the cost; the search fills in what follows it."""

    puzzle: Any
    key: int  # all randomness comes from this, which depends on the seed and the puzzle alone
    budget: int
    steps: int = 0
    flops: int = 0
    accepted: bool = False

    best: Proposal | None = None  # the accepted answer, or else the one to fall back on
    guesses: int = 0
    gave_up: str | None = None  # why it stopped with budget to spare
    trace: list[Event] | None = field(default=None, repr=False)  # a list if moves are to be recorded

    @property
    def steps_left(self) -> int:
        return self.budget - self.steps


class Search(ABC):
    """Decides what to run next for one puzzle. It is given neither the rules nor a label."""

    name: ClassVar[str]
    drives: ClassVar[type[Reasoner[Any]]]
    default_budget: ClassVar[int]

    @abstractmethod
    def explore(self, attempt: Attempt, encoding: Encoding[Any], reasoner: Any) -> Iterator[Work | Proposal]:
        """Yield work for the engine to run, and answers for it to judge.

        The generator resumes after the work is done or the answer is rejected. It may be stopped at
        any yield, so it keeps `attempt.best` current once no steps are left.
        """


class Judge(ABC):
    """Scores an answer, which is accepted above `threshold`. It is never given a label."""

    name: ClassVar[str]
    threshold: float

    @abstractmethod
    def score(self, puzzle: Any, proposal: Proposal) -> float | Generator[Work, None, float]:
        """A judge that needs the network yields work, which is booked to the puzzle, and returns its score."""
