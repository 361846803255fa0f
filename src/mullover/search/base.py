"""The interfaces of a search and of a judge, and the record that the engine keeps for each puzzle."""

import heapq
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeAlias

from mullover import settings
from mullover.models.reasoner import Reasoner, Spent, Work
from mullover.plugins import Named
from mullover.tasks.base import Answer, Encoding


@dataclass(frozen=True)
class Proposal:
    answer: Answer
    confidence: float = float("-inf")  # the reasoner's own logit that the answer is right
    final: bool = True  # false in the middle of a roll; a judge that costs steps may pass such an answer by
    source: Any = None  # the puzzle with the hypotheses that led here, if there were any


_REMEMBERED = 256  # of a long search's answers, at least so many of the most confident
NOTHING = Spent(0, 0)

Wish: TypeAlias = Work | Sequence[Work] | Proposal  # several pieces of work are run side by side


class Event(NamedTuple):
    """One move of a search: "drop", "guess" or "retract" of a candidate, or "restart"."""

    step: int
    move: str
    variable: int | None
    value: int | None


@dataclass
class Meter:
    """What one puzzle may cost and has cost. Only the engine books to it."""

    budget: int  # in steps
    flop_budget: int | None = None
    steps: int = 0
    flops: int = 0
    dearest_step: int = 0  # in FLOPs, of a reasoner whose steps have no fixed cost

    def affords(self, reasoner: Reasoner[Any], promised: Spent = NOTHING) -> int:
        """How many of its steps are left, beside what is promised to other work.

        A puzzle's first step is always allowed. So is the first of an unknown cost, to learn that.
        """
        left, cost = self.budget - self.steps - promised.steps, reasoner.step_flops or self.dearest_step
        if self.flop_budget is None:
            return left
        affordable = (self.flop_budget - self.flops - promised.flops) // cost if cost else 1
        return min(left, max(affordable, self.steps + promised.steps == 0))

    def book(self, reasoner: Reasoner[Any], spent: Spent) -> None:
        self.steps, self.flops = self.steps + spent.steps, self.flops + spent.flops
        if reasoner.step_flops is None:
            self.dearest_step = max(self.dearest_step, -(-spent.flops // max(spent.steps, 1)), 1)


@dataclass
class Attempt:
    """One puzzle's search."""

    puzzle: Any
    key: int  # all randomness comes from this, which depends on the seed and the puzzle alone
    meter: Meter
    exact_judge: bool = False  # all that a search knows of its judge
    accepted: bool = False

    best: Proposal | None = None  # the accepted answer, or else the one to fall back on
    seen: dict[bytes, Proposal] = field(default_factory=dict, repr=False)  # each answer met, at its most confident
    guesses: int = 0
    gave_up: str | None = None  # why it stopped with budget to spare
    trace: list[Event] | None = field(default=None, repr=False)  # a list if moves are to be recorded
    # Told of each new `Branch` of a latent search, and of the one whose state it goes on from, if any.
    watcher: Callable[[Any, Any], None] | None = field(default=None, repr=False)

    def meet(self, proposal: Proposal) -> None:
        name = name_of(proposal.answer)
        if name not in self.seen or proposal.confidence > self.seen[name].confidence:
            self.seen[name] = proposal
        if len(self.seen) > 2 * _REMEMBERED:
            self.seen = dict(heapq.nlargest(_REMEMBERED, self.seen.items(), lambda item: item[1].confidence))


def name_of(answer: Answer) -> bytes:
    return answer.tobytes()


class Search(Named, ABC):
    """Decides what to run next for one puzzle. It is given neither the rules nor a label.

    Each is a frozen dataclass, whose fields are its settings.
    """

    drives: ClassVar[type[Reasoner[Any]]]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    def check(self, encoding: Encoding[Any], reasoner: Any) -> None:
        """Raise if these settings ask for what the task or the model lacks."""

    @abstractmethod
    def default_budget(self, reasoner: Any) -> int: ...

    @abstractmethod
    def explore(self, attempt: Attempt, encoding: Encoding[Any], reasoner: Any) -> Iterator[Wish]:
        """Yield work for the engine to run, and answers for it to judge.

        The generator resumes after the work is done or the answer is rejected. It may be stopped at
        any yield, so it keeps `attempt.best` current once no steps are left.
        """


Scoring: TypeAlias = Generator[Work | Sequence[Work], None, float]


class Judge(Named, ABC):
    """Scores an answer, which is accepted above `threshold`. It is never given a label."""

    exact: ClassVar[bool] = False  # it never errs, so a search need not choose among answers before showing them
    ranks: ClassVar[bool] = False  # if nothing is accepted, fall back on what it scored highest
    threshold: float = 0.0
    steps: int = 0  # the most that one verdict costs

    def prepare(self, encoding: Encoding[Any], reasoner: Reasoner[Any]) -> None:
        """Called once, before the first puzzle."""

    @abstractmethod
    def score(self, attempt: Attempt, proposal: Proposal) -> float | Scoring:
        """A judge that needs a network yields work, which is booked to the puzzle, and returns its score.

        The engine asks for such a score of an answer again only when that has become clearly more confident.
        """

    def describe(self) -> dict[str, Any]:
        """All that its verdicts depend on, beside the model."""
        return {"threshold": self.threshold} | settings_of(self)


def settings_of(part: Search | Judge) -> dict[str, Any]:
    """The arguments that it was made with, as far as it keeps them under their names and they are plain values."""
    found = {name: settings.plain(getattr(part, name, ...)) for name in inspect.signature(type(part)).parameters}
    return {name: value for name, value in found.items() if isinstance(value, int | float | str | list | dict | None)}
