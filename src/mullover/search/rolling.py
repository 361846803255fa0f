"""What every search over a latent reasoner is made of: branches, and rolling them."""

import functools
import itertools
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError, require_between
from mullover.models.latent.rolls import Latent, Roll, Shake
from mullover.search.base import Attempt, Event, Proposal, Search, Wish, name_of
from mullover.tasks.base import Answer, Encoding, Symmetry
from mullover.tasks.tokens import Lookup

T = TypeVar("T")
Pin = tuple[int, int]  # a variable and its value
Steps = Generator[Wish, None, T]

MOST_LANES = 256
_DRAWS = 100  # of a symmetry, before all are taken to have been used


@dataclass(eq=False)
class Branch:
    """One roll of the puzzle, perhaps with hypotheses pinned in it, perhaps restated."""

    roll: Roll
    pins: tuple[Pin, ...]
    source: Any  # the puzzle with the pins, before any restating
    shown: Any  # and after
    view: Symmetry | None
    confidences: list[float] = field(default_factory=list)  # after each segment
    _scored: tuple[np.ndarray, NDArray[np.float32]] | None = field(default=None, init=False)  # logits, and their scores

    @property
    def confidence(self) -> float:
        return self.roll.confidence

    def scores(self) -> NDArray[np.float32]:
        """[V, values], as for the puzzle itself."""
        if self._scored is None or self._scored[0] is not self.roll.logits:
            self._scored = self.roll.logits, self._unturned.scores(self.roll.logits)
        return self._scored[1]

    @property
    def answer(self) -> Answer:
        return self.roll.tokens.best(self.scores())

    @functools.cached_property
    def _unturned(self) -> Lookup:
        lookup, view = self.roll.tokens.lookup, self.view
        return lookup if view is None else lookup.rearranged(np.argsort(view.source), view.relabel)

    def proposal(self, *, final: bool = True) -> Proposal:
        return Proposal(self.answer, self.confidence, final, self.source)


class Explorer:
    """One puzzle's branches. Unless a search says otherwise, it falls back on the most confident answer of all."""

    def __init__(self, attempt: Attempt, encoding: Encoding[Any], reasoner: Latent, early_exit: bool) -> None:
        self.attempt, self.encoding, self.reasoner, self.early_exit = attempt, encoding, reasoner, early_exit
        self.tokens = encoding.tokens(attempt.puzzle)
        self.keeps_best = True
        self.measures = False  # whether its rolls report their change
        self._views: set[int] = set()
        self._keys = itertools.count(attempt.key)

    def branch(self, pins: Sequence[Pin] = (), *, restated: bool = False, shake: Shake | None = None) -> Branch:
        """A roll from the initial state."""
        key, source = next(self._keys), self.attempt.puzzle
        for pin in pins:
            source = self.encoding.pin(source, *pin)
        self._note(pins, restart=key != self.attempt.key)
        shown, view = self._restate(source, np.random.default_rng(key)) if restated else (source, None)
        tokens = self.tokens if shown is self.attempt.puzzle else self.encoding.tokens(shown)
        roll = Roll(1, tokens, key, shake, self.measures, reasoner=self.reasoner)
        return self._opened(Branch(roll, tuple(pins), source, shown, view), None)

    def _restate(self, puzzle: Any, rng: np.random.Generator) -> tuple[Any, Symmetry]:
        """A task may have few symmetries, so none is used twice until all are, and the identity not at all."""
        for draw in range(2 * _DRAWS):
            shown, view = self.encoding.restate(puzzle, rng)
            if not self._views or draw == _DRAWS:
                self._views = {hash((np.sort(view.source).tobytes(), np.sort(view.relabel).tobytes()))}
            if (name := hash((view.source.tobytes(), view.relabel.tobytes()))) not in self._views:
                break
        self._views.add(name)
        return shown, view

    def fork(self, parent: Branch, shake: Shake) -> Branch:
        """A roll that goes on from the parent's state, shaken."""
        roll = replace(parent.roll, key=next(self._keys), shake=shake)
        return self._opened(replace(parent, roll=roll, confidences=[]), parent)

    def pinned(self, parent: Branch, pin: Pin) -> Branch:
        """A roll that goes on from the parent's state, with one more hypothesis in its input."""
        self._note([pin], restart=False)
        (cell, value), view = pin, parent.view
        seen = pin if view is None else (int(np.flatnonzero(view.source == cell)[0]), int(view.relabel[value]))
        shown = self.encoding.pin(parent.shown, *seen)
        roll = replace(parent.roll, tokens=self.encoding.tokens(shown))
        source = self.encoding.pin(parent.source, *pin)
        return self._opened(Branch(roll, (*parent.pins, pin), source, shown, view), parent)

    def _opened(self, branch: Branch, parent: Branch | None) -> Branch:
        if self.attempt.watcher is not None:
            self.attempt.watcher(branch, parent)
        return branch

    def _note(self, pins: Sequence[Pin], *, restart: bool) -> None:
        self.attempt.guesses += bool(pins)
        if self.attempt.trace is not None:
            step = self.attempt.meter.steps
            self.attempt.trace += [Event(step, "restart", None, None)] * restart + [
                Event(step, "guess", *p) for p in pins
            ]

    def sureness(self, branch: Branch) -> NDArray[np.float32]:
        """[V]: the chance of each variable's best value, as the network was trained to give it."""
        weights = odds(branch.scores(), self.reasoner)
        chance: NDArray[np.float32] = weights.max(0) / weights.sum(0)
        return chance

    def step(self, branches: Sequence[Branch]) -> Steps[None]:
        """One segment of each, side by side. With early exit, the judge sees each answer, the most confident first."""
        while branches:  # the engine runs what the budget pays for, and ends the search if that is nothing
            depths = {branch: branch.roll.depth for branch in branches}
            yield [branch.roll for branch in branches]
            moved = [branch for branch in branches if branch.roll.depth > depths[branch]]
            branches = [branch for branch in branches if branch.roll.depth == depths[branch]]
            proposals = []
            for branch in sorted(moved, key=lambda branch: -branch.confidence):
                branch.confidences.append(branch.confidence)
                proposals.append(proposal := branch.proposal(final=False))
                best = self.attempt.best
                if best is None or (self.keeps_best and proposal.confidence > best.confidence):
                    self.attempt.best = proposal
                if not self.early_exit:
                    self.attempt.meet(proposal)
            if self.early_exit:
                yield from proposals

    def roll(
        self, branches: Sequence[Branch], segments: int, going: Callable[[Branch], bool] = lambda branch: True
    ) -> Steps[None]:
        """Take that many more segments of each, side by side. A branch stops once it is not `going`."""
        for _ in range(segments):
            if branches:
                yield from self.step(branches)
                branches = [branch for branch in branches if going(branch)]


@dataclass(frozen=True)
class LatentSearch(Search):
    drives = Latent

    early_exit: bool = True  # the judge sees the answer after every segment, and not only at a roll's end

    def default_budget(self, reasoner: Latent) -> int:
        return 1024

    def explore(self, attempt: Attempt, encoding: Encoding[Any], reasoner: Latent) -> Iterator[Wish]:
        yield from self.strategy(Explorer(attempt, encoding, reasoner, self.early_exit))
        attempt.gave_up = f"no answer was accepted, and the search {self.name!r} has nothing more to try"

    @abstractmethod
    def strategy(self, explorer: Explorer) -> Steps[None]: ...


def require_lanes(**values: int) -> None:
    """Rolls that run side by side each hold a state, so there is a limit to them, though not to a search's width."""
    require_between(1, MOST_LANES, **values)


def require_ascending(**values: Sequence[int]) -> None:
    for name, depths in values.items():
        if any(first >= second for first, second in itertools.pairwise([0, *depths])):
            raise MulloverError(f"{name} must be rising numbers from 1, not {list(depths)}")


def in_waves(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while wave := list(itertools.islice(remaining, size)):
        yield wave


def most_frequent(proposals: Sequence[Proposal]) -> tuple[Proposal, int]:
    """With its count. Ties go to the earliest."""
    counts = Counter(name_of(proposal.answer) for proposal in proposals)
    winner = max(proposals, key=lambda proposal: counts[name_of(proposal.answer)])
    return winner, counts[name_of(winner.answer)]


def odds(scores: NDArray[np.float32], reasoner: Latent) -> NDArray[np.float32]:
    """[values, V] from scores [V, values]: each value's chance, up to a factor for its variable."""
    scores = np.ascontiguousarray(scores.T)  # NumPy is slow at reducing short rows
    weights: NDArray[np.float32] = (
        (1 + np.maximum(scores, 0)) / (1 - np.minimum(scores, 0))
        if reasoner.stablemax
        else np.exp(scores - scores.max(0))
    )
    return weights


def entropies(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """[V]: of the softmax over each variable's possible values."""
    shifted = np.maximum(scores - scores.max(1, keepdims=True), -80)
    weights = np.exp(shifted)
    total = weights.sum(1)
    entropy: NDArray[np.float32] = np.log(total) - (weights * shifted).sum(1) / total
    return entropy
