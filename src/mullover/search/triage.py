"""`triage`, our default for latent reasoners: after every segment, go on, help, or give the roll up.

It reads the roll's doubt, the number of cells that the network itself expects to be wrong. While that falls, the roll
goes on. When it stalls, the network's best guess is pinned in the input, as in HPS and ICS, but the roll keeps its
state and so repeats no work. When it rises from a low level, the network has met a contradiction, which it seldom
undoes, so the puzzle is restated and begun again.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mullover.errors import require_at_least, require_between
from mullover.models.latent.rolls import Shake
from mullover.search.rolling import Branch, Explorer, LatentSearch, Pin, Steps

_JITTER = 0.02  # on a cell's chance, so that rolls differ in what they pin


@dataclass(frozen=True)
class Triage(LatentSearch):
    name = "triage"

    first: int = 3  # segments before a roll is helped or given up
    progress: float = 0.2  # a segment must remove this share of the doubt, or else the roll has stalled
    low: float = 0.4  # doubt that rises from below this share of the first segment's ends the roll
    sure: float = 0.97  # the likeliest cell below this chance is pinned; a surer one would teach nothing
    pins: int = 8  # the most in one roll
    patient_every: int = 8  # so many rolls on, one is left alone for as long as in training; 0 for never

    def __post_init__(self) -> None:
        require_at_least(2, first=self.first)
        require_at_least(0, pins=self.pins, patient_every=self.patient_every)
        require_between(0, 1, progress=self.progress, low=self.low, sure=self.sure)

    def strategy(self, explorer: Explorer) -> Steps[None]:
        rng, restates = np.random.default_rng(explorer.attempt.key), explorer.encoding.has_symmetries
        for number in itertools.count():
            shake = Shake("new answer") if number and not restates else None
            branch = explorer.branch(restated=number > 0 and restates, shake=shake)
            if self.patient_every and number % self.patient_every == self.patient_every - 1:
                yield from explorer.roll([branch], explorer.reasoner.segments)
            else:
                branch = yield from self._tend(explorer, branch, rng)
            yield branch.proposal()

    def _tend(self, explorer: Explorer, branch: Branch, rng: np.random.Generator) -> Steps[Branch]:
        doubts: list[float] = []
        while True:
            yield from explorer.step([branch])
            chance = explorer.sureness(branch)
            doubts.append(len(chance) - float(chance.sum()))
            if len(doubts) >= self.first + 2 * explorer.reasoner.segments:
                return branch
            if len(doubts) < self.first or branch.confidence > 0 or doubts[-1] < (1 - self.progress) * doubts[-2]:
                continue
            contradicted = doubts[-1] > doubts[-2] and doubts[-2] < self.low * doubts[0]
            if contradicted or len(branch.pins) >= self.pins:
                return branch
            if pin := self._guess(explorer, branch, chance, rng):
                branch = explorer.pinned(branch, pin)

    def _guess(
        self, explorer: Explorer, branch: Branch, chance: NDArray[np.float32], rng: np.random.Generator
    ) -> Pin | None:
        if not explorer.encoding.takes_hints:
            return None
        values = branch.answer
        usable = explorer.tokens.free & explorer.encoding.hints(branch.source)[np.arange(len(values)), values]
        usable[[cell for cell, _ in branch.pins]] = False
        merit = chance - (chance >= self.sure) + _JITTER * rng.random(len(chance))
        cell = int(np.where(usable, merit, -np.inf).argmax())
        return (cell, int(values[cell])) if usable.any() else None
