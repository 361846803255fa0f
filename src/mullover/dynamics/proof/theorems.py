"""What is proved of a fold and of an attractor. Floating point only suggests; intervals decide."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mullover.dynamics.proof import Unproved
from mullover.dynamics.proof.intervals import Interval, joined
from mullover.dynamics.proof.jets import ALONG, GRADIENT, MIXED, VALUE, Jet
from mullover.dynamics.proof.tracing import Unsupported, over_jets
from mullover.dynamics.system import Array, System
from mullover.tasks.base import Answer

LARGEST_STATE = 1024  # the proof's time grows with the cube of this
_INFLATIONS, _SQUARINGS, _POLISHES = 6, 16, 4

Equations = Callable[[Interval], tuple[Interval, Interval]]  # their values and their Jacobian, over a box


@dataclass(frozen=True, eq=False)
class Attractor:
    """A fixed point that attracts, at blend 0."""

    distance: float  # from the starting point, at most, in any one number
    spectral_radius: float  # at most
    answer: Answer


@dataclass(frozen=True, eq=False)
class Fold:
    """Near it, F is x -> x + drift (blend - its blend) + curvature x^2 along one direction, and contracts across."""

    distance: float
    spectral_radius: float  # of the eigenvalues other than the simple one at 1
    answer: Answer
    blend: Interval
    drift: Interval
    curvature: Interval


def require_provable(system: System) -> None:
    if len(system.start) > LARGEST_STATE:
        raise Unsupported(f"its state has {len(system.start):,} numbers, and a proof takes at most {LARGEST_STATE:,}")
    if system.tokens.decoder is not None:
        raise Unsupported("its task's answer is more than each cell's best value")


class Piece:
    """F near one state, where any answer that is fed back stays the same."""

    def __init__(self, system: System, state: Array) -> None:
        require_provable(system)
        flow, example = system.flow, torch.from_numpy(state[None])
        self._system, self._state, self.size = system, state, len(state)
        shown = system.shown(example)

        def step(states: Tensor, blend: Tensor) -> Tensor:
            original, conditioned = map(flow.embed, (system.tokens, system.hinted), shown)
            return flow.step(states, torch.lerp(original, conditioned, blend))

        self._step = over_jets(step, example, torch.full((1, 1), 0.5, dtype=torch.float64))
        self._logits = over_jets(lambda states: flow.read(states)[0], example)

    def derivatives(self, state: Interval, blend: Interval, direction: Interval | None = None) -> dict[int, Interval]:
        """F and Jv, each [n], and their Jacobians in the state and the blend, each [n, n + 1]."""
        n = self.size
        seeds = Interval(np.eye(n + 1)[:, None])
        along = {} if direction is None else {ALONG: direction[None, None]}
        parts = self._step(
            Jet({VALUE: state[None, None], GRADIENT: seeds[..., :n]} | along),
            Jet({VALUE: blend[None, None, None], GRADIENT: seeds[..., n:]}),
        ).parts
        vectors = {kind: parts[kind][0, 0] if kind in parts else Interval(np.zeros(n)) for kind in (VALUE, ALONG)}
        return vectors | {
            kind: parts[kind][:, 0].moved(np.transpose) if kind in parts else Interval(np.zeros((n, n + 1)))
            for kind in (GRADIENT, MIXED)
        }

    def answer(self, states: Interval) -> Answer:
        """What all those states decode to. It is also what `__init__` fed back, or this is not F there."""
        system = self._system
        logits = self._logits(Jet.of(states[None])).parts[VALUE][0, 0]
        with torch.no_grad():
            near = system.flow.read(torch.from_numpy(self._state[None]))[0][0].numpy()
        for tokens in (system.tokens, system.hinted):
            cells, best = np.arange(len(near)), tokens.scores(near).argmax(1)
            scores, rivals = logits[cells[:, None], tokens.choices], tokens.choices > 0
            rivals[cells, best] = False
            if not (scores[cells, best].low[:, None] > scores.high)[rivals].all():
                raise Unproved("the logits' margins do not fix the answer")
        return system.answer(self._state)

    def fold_equations(self, normal: Array) -> Equations:
        """In (s, v, blend): F = s, Jv = v, and normal . v = 1."""
        n, identity = self.size, np.eye(self.size)

        def equations(box: Interval) -> tuple[Interval, Interval]:
            state, direction = box[:n], box[n:-1]
            f = self.derivatives(state, box[-1], direction)
            shifted = f[GRADIENT][:, :n] - identity
            values = joined(np.hstack, [f[VALUE] - state, f[ALONG] - direction, direction @ normal - 1])
            rows = [
                joined(np.hstack, [shifted, 0 * identity, f[GRADIENT][:, n:]]),
                joined(np.hstack, [f[MIXED][:, :n], shifted, f[MIXED][:, n:]]),
            ]
            return values, joined(np.vstack, [*rows, np.concatenate([np.zeros(n), normal, [0]])])

        return equations


def polish_fold(system: System, state: Array, direction: Array, blend: float) -> tuple[Array, Array, float]:
    """A numerical fold, brought to the last digits by Newton's method on exact derivatives. This proves nothing."""
    n, direction = len(state), direction / np.linalg.norm(direction)
    equations, point = Piece(system, state).fold_equations(direction), np.concatenate([state, direction, [blend]])
    for _ in range(_POLISHES):
        values, slopes = equations(Interval(point))
        point = point - _inverse(slopes, "fold") @ values.mid
    return point[:n], point[n:-1] / np.linalg.norm(point[n:-1]), float(point[-1])


def prove_fold(system: System, state: Array, direction: Array, blend: float) -> Fold:
    """That very near there, an attracting fixed point meets an unstable one, and both are gone at larger blends."""
    piece, n = Piece(system, state), len(state)
    start = np.concatenate([state, direction, [blend]])
    box = krawczyk(piece.fold_equations(direction), start, "fold")
    if not (box.low[-1] > 0 and box.high[-1] < 1):
        raise Unproved("the fold does not lie between the two inputs")
    right = box[n:-1]
    f = piece.derivatives(box[:n], box[-1], right)
    jacobian = f[GRADIENT][:, :n]
    # Wielandt: as direction . v = 1, this has J's eigenvalues, with one copy of the eigenvalue 1 moved to 0.
    others = spectral_bound(jacobian - right[:, None] * direction, "the other eigenvalues")

    # The left eigenvector w with w . v = 1. Multiplying the first rows by v shows that the extra unknown is 0.
    upper = joined(np.hstack, [(jacobian - np.eye(n)).moved(np.transpose), direction[:, None]])
    bordered, target = joined(np.vstack, [upper, joined(np.hstack, [right, 0.0])]), np.eye(n + 1)[-1]
    guess = _inverse(bordered, "left eigenvector") @ target
    left = krawczyk(lambda w: (bordered @ w - target, bordered), guess, "left eigenvector")[:n]
    drift, curvature = left @ f[GRADIENT][:, n], 0.5 * (left @ (f[MIXED][:, :n] @ right))
    if not (drift * curvature).low > 0:
        raise Unproved("it is not shown that the fixed points vanish as the blend grows")
    return Fold(float((box - start).magnitude.max()), others, piece.answer(box[:n]), box[-1], drift, curvature)


def prove_attractor(system: System, state: Array) -> Attractor:
    piece, n = Piece(system, state), len(state)

    def equations(box: Interval) -> tuple[Interval, Interval]:
        f = piece.derivatives(box, Interval(0.0))
        return f[VALUE] - box, f[GRADIENT][:, :n] - np.eye(n)

    box = krawczyk(equations, state, "fixed point under the original input")
    radius = spectral_bound(piece.derivatives(box, Interval(0.0))[GRADIENT][:, :n], "the fixed point's eigenvalues")
    return Attractor(float((box - state).magnitude.max()), radius, piece.answer(box))


@np.errstate(all="ignore")
def krawczyk(equations: Equations, point: Array, what: str) -> Interval:
    """A box that holds a zero at which the Jacobian is invertible.

    With A any matrix and U a box around u: if u - A E(u) + (I - A E'(U))(U - u) lies inside U, it holds U's one zero.
    """
    values, slopes = equations(Interval(point))
    inverse = _inverse(slopes, what)
    move = newton = -(inverse @ values)
    for _ in range(_INFLATIONS):
        radius = 1.25 * move.magnitude + 0.01 * move.magnitude.max()
        contraction = np.eye(len(point)) - inverse @ equations(Interval(point, radius))[1]
        move = newton + contraction @ Interval(np.zeros(len(point)), radius)
        if (move.magnitude < radius).all():
            return move + point
        if not move.magnitude.max() < 1 + np.abs(point).max():
            break
    raise Unproved(f"Krawczyk's test finds no {what} at the starting point")


@np.errstate(all="ignore")
def spectral_bound(matrix: Interval, what: str) -> float:
    """A bound under 1 on the eigenvalues of all such matrices: the least 2^k-th root of the 2^k-th power's norm."""
    best = np.inf
    for squarings in range(_SQUARINGS):
        bound = norm = float(Interval(matrix.magnitude).sum((1,)).high.max())
        for _ in range(squarings):
            bound = float(np.nextafter(np.sqrt(bound), np.inf))
        best = bound if bound < best else best
        if not 1e-30 < norm < 1e30:
            break
        matrix = matrix @ matrix
    if not best < 1:
        raise Unproved(f"{what} are not shown to lie inside the unit circle")
    return best


def _inverse(matrix: Interval, what: str) -> Array:
    try:
        return np.linalg.inv(matrix.mid).astype(np.float64)
    except np.linalg.LinAlgError as error:
        raise Unproved(f"the equations of the {what} are singular at the starting point") from error
