"""The searches that roll one input many times, and differ in where the randomness enters."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from mullover.errors import MulloverError, require_at_least
from mullover.models.latent.rolls import Latent, Shake
from mullover.search.base import Proposal
from mullover.search.rolling import Branch, Explorer, LatentSearch, Steps, in_waves, most_frequent, require_lanes
from mullover.tasks.base import Encoding

Start = Literal["auto", "fixed", "new low", "shift", "new answer"]


@dataclass(frozen=True)
class Rollouts(LatentSearch):
    """Rolls from random starts, side by side; the first to halt wins (arXiv 2601.19085).

    A start of "auto" is the model's own randomness if it has any, and otherwise "new low".
    """

    name = "rollouts"
    presets: ClassVar[dict[str, Any]] = {
        "paper": {"lanes": 16, "rolls": 16},
        "gram": {"rolls": 100, "segments": 64, "start": "fixed", "select": "value", "early_exit": False},
        "gram-majority": {"rolls": 100, "segments": 64, "start": "fixed", "select": "majority", "early_exit": False},
        "eqr": {"rolls": 128, "segments": 64, "start": "fixed", "early_exit": False},
        "attractor": {"rolls": 128, "segments": 16, "start": "shift", "spread": 0.5, "clean_first": True}
        | {"early_exit": False},
    }

    rolls: int = 16
    lanes: int = 16  # rolls side by side
    segments: int | None = None  # of each; by default as in training
    start: Start = "auto"
    spread: float = 1.0  # of the start
    clean_first: bool = False  # the first roll gets no noise at all
    noise: float = 0.0  # added to the low state before each segment but the first
    select: Literal["confidence", "value", "majority", "stillness"] = "confidence"  # among the rolls' last answers

    def __post_init__(self) -> None:
        require_lanes(lanes=self.lanes)
        require_at_least(1, rolls=self.rolls, segments=self.segments)
        require_at_least(0, spread=self.spread, noise=self.noise)

    def check(self, encoding: Encoding[Any], reasoner: Latent) -> None:
        if self.select == "value" and not reasoner.has_value:
            raise MulloverError("select=value needs a model with a value head, which the recipe gram trains")
        if self.start == "fixed" and self.rolls > 1 and not (self.noise or reasoner.random):
            raise MulloverError("this model's rolls would all be alike from a fixed start; set another start, or noise")

    def strategy(self, explorer: Explorer) -> Steps[None]:
        # Another way of choosing is the whole point, so a judge that may err sees nothing before every roll has ended.
        chooses = self.select != "confidence" and not explorer.attempt.exact_judge
        explorer.early_exit, explorer.measures = self.early_exit and not chooses, self.select == "stillness"
        ends: list[tuple[float, Proposal]] = []
        for wave in in_waves(enumerate(self._branches(explorer)), self.lanes):
            for _ in range(self.segments or explorer.reasoner.segments):
                yield from explorer.step([branch for _, branch in wave])
                for number, branch in wave:
                    if self.noise and (number or not self.clean_first):
                        branch.roll.shake = Shake("low", self.noise)
            ends += [(self._merit(branch), branch.proposal()) for _, branch in wave]
            if not self.early_exit or self.select != "confidence":
                explorer.keeps_best, explorer.attempt.best = False, self._choice(ends)
            if not chooses:
                yield from (end for _, end in sorted(ends[-len(wave) :], key=lambda end: -end[0]))
        if chooses:
            yield self._choice(ends)
            yield from (end for _, end in sorted(ends, key=lambda end: -end[0]))

    def _branches(self, explorer: Explorer) -> Iterator[Branch]:
        start = ("fixed" if explorer.reasoner.random else "new low") if self.start == "auto" else self.start
        for number in range(self.rolls):
            clean = self.clean_first and number == 0
            yield explorer.branch(shake=None if clean or start == "fixed" else Shake(start, self.spread))

    def _merit(self, branch: Branch) -> float:
        merits = {"value": branch.roll.value or 0.0, "stillness": -branch.roll.change}
        return merits.get(self.select, branch.confidence)

    def _choice(self, ends: list[tuple[float, Proposal]]) -> Proposal:
        if self.select == "majority":
            return most_frequent([end for _, end in ends])[0]
        return max(ends, key=lambda end: end[0])[1]


@dataclass(frozen=True)
class Ptrm(Rollouts):
    """Noise on the low state between segments, in all rolls but the first (arXiv 2605.19943)."""

    name = "ptrm"
    presets: ClassVar[dict[str, Any]] = {"paper": {"segments": 64, "noise": 0.3, "early_exit": False}}

    rolls: int = 100
    lanes: int = 1
    segments: int | None = 64
    start: Start = "fixed"
    clean_first: bool = True
    noise: float = 0.3


@dataclass(frozen=True)
class Resample(LatentSearch):
    """Gated Answer Resampling (arXiv 2610.16427): after a rejected roll, scramble the free cells' high state."""

    name = "resample"
    presets: ClassVar[dict[str, Any]] = {"paper": {"segments": 16, "early_exit": False}}

    retries: int = 64
    segments: int | None = None  # of each try; by default as in training
    restart: bool = True  # false goes on from the state that the last try ended in
    spread: float = 1.0

    def __post_init__(self) -> None:
        require_at_least(0, retries=self.retries, spread=self.spread)
        require_at_least(1, segments=self.segments)

    def strategy(self, explorer: Explorer) -> Steps[None]:
        attempt, branch, shake = explorer.attempt, explorer.branch(), Shake("new answer", self.spread)
        best: Proposal | None = None
        for _ in range(1 + self.retries):
            yield from explorer.roll([branch], self.segments or explorer.reasoner.segments)
            end = branch.proposal()
            if not self.early_exit:
                best = end if best is None or end.confidence > best.confidence else best
                explorer.keeps_best, attempt.best = False, best
            yield end
            branch = explorer.branch(shake=shake) if self.restart else explorer.fork(branch, shake)


@dataclass(frozen=True)
class SettleFork(LatentSearch):
    """Run until the state hardly moves, then spend the rest on shaken copies of it."""

    name = "settle-fork"
    presets: ClassVar[dict[str, Any]] = {"paper": {"rounds": 1, "tolerance": 0.02, "noise": 1.0, "early_exit": False}}

    tolerance: float = 0.16  # the relative change of a segment below which a roll has settled
    segments: int | None = None  # the most that a roll gets to settle; by default as in training
    forks: int = 8
    lanes: int = 1
    noise: float = 1.5
    rounds: int = 1000  # each forks from the most confident state so far

    def __post_init__(self) -> None:
        require_lanes(lanes=self.lanes)
        require_at_least(1, segments=self.segments, forks=self.forks, rounds=self.rounds)
        require_at_least(0, tolerance=self.tolerance, noise=self.noise)

    def strategy(self, explorer: Explorer) -> Steps[None]:
        explorer.measures = True
        best = explorer.branch()
        yield from self._settle(explorer, [best])
        for _ in range(self.rounds):
            parent, shake = best, Shake("both", self.noise)
            for wave in in_waves((explorer.fork(parent, shake) for _ in range(self.forks)), self.lanes):
                yield from self._settle(explorer, wave)
                best = max([best, *wave], key=lambda branch: branch.confidence)

    def _settle(self, explorer: Explorer, branches: list[Branch]) -> Steps[None]:
        segments = self.segments or explorer.reasoner.segments
        yield from explorer.roll(branches, segments, lambda branch: branch.roll.change >= self.tolerance)
        yield from (branch.proposal() for branch in sorted(branches, key=lambda branch: -branch.confidence))
