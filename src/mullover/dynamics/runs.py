"""A run of segments under one input, and what it comes to."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from mullover.dynamics.newton import find_zero, spectral_radius
from mullover.dynamics.system import Array, Map, System, relative

TOLERANCE = 1e-11  # of a fixed point's relative update
LONGEST_CYCLE = 32
_AT_REST = 1e-15  # fp64's rounding
_SLOW = 0.01  # a larger update is not taken to be near a fixed point
_NEAR = 0.05  # as a share of the state's length
_RETURN = 1e-3  # a cycle comes back to within this share of one update


@dataclass(frozen=True, eq=False)
class Fate:
    kind: Literal["fixed point", "cycle", "never settles"]
    point: Array | None = None  # the fixed point, polished
    spectral_radius: float | None = None
    period: int | None = None


class Run:
    """From `state`, or else from the initial one. `watch` is shown every state."""

    def __init__(
        self,
        system: System,
        blend: float,
        state: Array | None = None,
        watch: Callable[[Array], object] = lambda s: None,
    ) -> None:
        self.system, self.blend, self._fresh, self._watch = system, blend, state is None, watch
        self._recent = deque([system.start if state is None else state], LONGEST_CYCLE + 1)
        self.updates: list[float] = []  # relative, one for each segment
        watch(self.state)

    @property
    def state(self) -> Array:
        return self._recent[-1]

    @np.errstate(all="ignore")
    def until(self, depth: int) -> Self:
        """It ends sooner if only rounding still moves the state, or if the state overflows."""
        while len(self.updates) < depth and (len(self.updates) < 2 or self.updates[-1] > _AT_REST):
            new = self.system.step(self.state[None], self.blend, first=self._fresh and not self.updates)[0]
            self.updates.append(float(relative(new - self.state, self.state)))
            self._recent.append(new)
            self._watch(new)
        return self

    def fate(self) -> Fate:
        """A run that is still closing in on an attracting fixed point counts as having reached it."""
        update = self.updates[-1]
        if update < _SLOW and (point := self._fixed_point()) is not None:
            radius = spectral_radius(at_blend(self.system.piece(point), self.blend), point)
            if radius < 1 or update < TOLERANCE:
                return Fate("fixed point", point, radius)
        for period in range(2, len(self._recent)):
            if relative(self._recent[-1 - period] - self.state, self.state) < _RETURN * update:
                return Fate("cycle", period=period)
        return Fate("never settles")

    def _fixed_point(self) -> Array | None:
        system, state = self.system, self.state
        step = at_blend(system.piece(state), self.blend)
        point = find_zero(lambda rows: step(rows) - rows, state, TOLERANCE * float(np.linalg.norm(state)))
        if point is None or relative(point - state, state) > _NEAR or not system.same_piece(point, state):
            return None
        alike = np.array_equal(*(system.read(s)[0].argmax(1) for s in (point, state)))
        return point if alike and (self.updates[-1] < TOLERANCE or self._closes_in(point)) else None

    def _closes_in(self, point: Array) -> bool:
        """An orbit may pass near an attractor and leave again, so a copy of the run goes on."""
        distances: list[float] = []
        copy = Run(self.system, self.blend, self.state, lambda s: distances.append(float(relative(s - point, point))))
        copy.until(2 * LONGEST_CYCLE)
        return max(distances) < _NEAR and max(distances[-len(distances) // 4 :]) < distances[0] + TOLERANCE


def at_blend(piece: Map, blend: float) -> Map:
    return lambda states: piece(np.column_stack([states, np.full(len(states), blend)]))
