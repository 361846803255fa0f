"""Pseudo-arclength continuation: the curve of fixed points as the blend changes, around its folds."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from mullover.dynamics.newton import find_zero, jacobian, solve, spectral_radius
from mullover.dynamics.runs import TOLERANCE, at_blend
from mullover.dynamics.system import Array, Map, System

_FIRST, _LONGEST, _SHORTEST = 0.01, 0.05, 1e-5  # steps along the curve
_STRAIGHT = 0.97  # the least cosine between the tangents at the two ends of a step
_MOST_POINTS = 150
_FOLD_STEPS = 12


@dataclass(frozen=True, eq=False)
class Point:
    state: Array
    blend: float
    spectral_radius: float
    fold: Array | None = None  # at a fold, the direction in which two fixed points meet


@dataclass
class Branch:
    points: list[Point] = field(default_factory=list)
    # Also "reached an input", "lost its attraction", "stalled", or "jump": the answer that is fed back
    # changes there, and F with it.
    end: str = "out of steps"

    def first_loss(self) -> Point | None:
        """Where it stops being an attractor, if it does."""
        lost = (point for point in self.points if point.fold is not None or point.spectral_radius >= 1)
        return next(lost, self.points[-1] if self.end == "jump" else None)


class _Curve:
    """Its points are a state over the first state's length, then the blend, so that both count alike."""

    def __init__(self, system: System, state: Array) -> None:
        self.piece, self.scale = system.piece(state), np.append(np.full(len(state), np.linalg.norm(state) or 1), 1)

    def correct(self, guess: Array, normal: Array) -> Array | None:
        """The curve's point on the plane through `guess`."""
        return find_zero(self._equations(guess, normal), guess, TOLERANCE)

    def tangent(self, place: Array, onward: Array) -> Array:
        last = np.append(np.zeros(len(place) - 1), 1)
        direction = solve(jacobian(self._equations(place, onward), place), last, 1e-6)
        return direction / float(np.linalg.norm(direction))

    def point(self, place: Array, fold: Array | None = None) -> Point:
        state, blend = (place * self.scale)[:-1], float(place[-1])
        return Point(state, blend, spectral_radius(at_blend(self.piece, blend), state), fold)

    def fold(self, place: Array, tangent: Array, step: float, slope: float) -> Point | None:
        """Where the blend turns back within a step, by the secant method. `slope` is the blend's at the step's end."""
        known = [(0.0, float(tangent[-1])), (step, slope)]
        for _ in range(_FOLD_STEPS):
            (first, before), (second, after) = known[-2:]
            length = float(np.clip(second - after * (second - first) / ((after - before) or 1), 0, step))
            if (found := self.correct(place + length * tangent, tangent)) is None:
                return None
            direction = self.tangent(found, tangent)
            if abs(direction[-1]) < 1e-6:
                return self.point(found, direction[:-1])
            known.append((length, float(direction[-1])))
        return None

    def _equations(self, through: Array, normal: Array) -> Map:
        def residuals(rows: Array) -> Array:
            moved = self.piece(rows * self.scale) / self.scale[:-1] - rows[:, :-1]
            return np.column_stack([moved, (rows - through) @ normal])

        return residuals


def follow(
    system: System,
    state: Array,
    blend: float,
    *,
    rising: bool = True,
    whole: bool = True,
    watch: Callable[[Point], object] = lambda point: None,
) -> Branch:
    """From a fixed point, until the blend leaves 0 to 1. If not `whole`, only while it attracts."""
    curve = _Curve(system, state)
    place, level = np.append(state, blend) / curve.scale, np.append(np.zeros(len(state)), 1)
    tangent, step = curve.tangent(place, level if rising else -level), _FIRST
    branch = Branch([curve.point(place)])
    while len(branch.points) < _MOST_POINTS:
        guess = place + step * tangent
        if leaving := not 0 <= guess[-1] <= 1:
            guess = place + (np.clip(guess[-1], 0, 1) - place[-1]) / tangent[-1] * tangent
        new = curve.correct(guess, level if leaving else tangent)
        trouble, turned, fold = "stalled", tangent, None
        if new is not None and np.linalg.norm(new - guess) < step / 2 and (leaving or 0 <= new[-1] <= 1):
            if not system.same_piece(state, (new * curve.scale)[:-1]):
                trouble = "jump"
            elif (turned := curve.tangent(new, tangent)) @ tangent > _STRAIGHT:
                turns = turned[-1] * tangent[-1] < 0
                fold = curve.fold(place, tangent, step, float(turned[-1])) if turns else None
                trouble = "stalled" if turns and fold is None else ""
        if new is None or trouble:
            if (step := step / 2) < _SHORTEST:
                return Branch(branch.points, trouble)
            continue
        branch.points += [*([fold] if fold else []), curve.point(new)]
        watch(branch.points[-1])
        if leaving:
            return Branch(branch.points, "reached an input")
        if not whole and branch.first_loss():
            return Branch(branch.points, "lost its attraction")
        place, tangent, step = new, turned, min(1.5 * step, _LONGEST)
    return branch
