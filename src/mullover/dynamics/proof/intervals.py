"""Arrays of intervals, each a midpoint and a radius that is rounded outward.

NumPy cannot set the rounding mode, so each radius takes in a bound on its midpoint's rounding error, and is then raised
above its own (Rump, Fast interval matrix multiplication, 2012). The bound for a sum holds in any order, and with fused
multiply-adds, so it holds for BLAS. An overflow gives a radius that is infinite or no number, and proves nothing.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from mullover.dynamics.system import Array

_EPSILON = 2.0**-52  # twice the relative error of one rounding
_TINY = 2.0**-500  # far above all underflow, and its square is not subnormal, which would be slow

Operand: TypeAlias = "Interval | Array | float"


def _up(value: Any, roundings: int) -> Any:
    """At least the exact value of sums and products of non-negative numbers that took so many roundings."""
    return value * (1 + (roundings + 2) * _EPSILON) + _TINY


class Interval:
    __array_ufunc__ = None  # an array on the left leaves the operation to us

    def __init__(self, mid: ArrayLike, radius: ArrayLike = 0.0) -> None:
        self.mid: Array = np.asarray(mid, np.float64)
        self.radius: Array = np.broadcast_to(np.asarray(radius, np.float64), self.mid.shape)

    @staticmethod
    def of(value: Operand) -> "Interval":
        return value if isinstance(value, Interval) else Interval(value)

    @property
    def low(self) -> Array:
        return np.nextafter(self.mid - self.radius, -np.inf)

    @property
    def high(self) -> Array:
        return np.nextafter(self.mid + self.radius, np.inf)

    @property
    def magnitude(self) -> Array:
        return np.nextafter(np.abs(self.mid) + self.radius, np.inf)

    def moved(self, move: Callable[[Array], Array]) -> "Interval":
        """After something that only rearranges numbers, or adds zeros among them."""
        return Interval(move(self.mid), move(self.radius))

    def __getitem__(self, index: Any) -> "Interval":
        return self.moved(lambda part: part[index])

    def __neg__(self) -> "Interval":
        return Interval(-self.mid, self.radius)

    def __add__(self, other: Operand) -> "Interval":
        other = Interval.of(other)
        mid = self.mid + other.mid
        return Interval(mid, _up(self.radius + other.radius + _EPSILON * np.abs(mid), 3))

    def __sub__(self, other: Operand) -> "Interval":
        return self + -Interval.of(other)

    def __rsub__(self, other: Operand) -> "Interval":
        return -self + other

    def __mul__(self, other: Operand) -> "Interval":
        return self._product(Interval.of(other), np.multiply, 1)

    __radd__, __rmul__ = __add__, __mul__

    def __matmul__(self, other: Operand) -> "Interval":
        return self._product(Interval.of(other), np.matmul, self.mid.shape[-1])

    def __rmatmul__(self, other: Operand) -> "Interval":
        return Interval.of(other) @ self

    def _product(self, other: "Interval", times: Callable[[Array, Array], Array], terms: int) -> "Interval":
        spread = _up(other.radius + terms * _EPSILON * np.abs(other.mid), 2)
        radius = times(np.abs(self.mid), spread) + times(
            np.ascontiguousarray(self.radius).reshape(self.mid.shape), other.magnitude + _TINY
        )
        return Interval(times(self.mid, other.mid), _up(radius, terms + 1))

    def sum(self, axes: tuple[int, ...], keepdims: bool = False) -> "Interval":
        mid = self.mid.sum(axes, keepdims=keepdims)
        terms = self.mid.size // max(mid.size, 1)
        radius = (self.radius + terms * _EPSILON * np.abs(self.mid)).sum(axes, keepdims=keepdims)
        return Interval(mid, _up(radius, terms + 2))

    def apply(self, function: Callable[[Any], Any]) -> "Interval":
        """A function of Arb's balls, for each interval. Outside its domain the result is no number."""
        mids, radii = [], []
        for mid, radius in zip(self.mid.ravel().tolist(), self.radius.ravel().tolist(), strict=True):
            ball = function(arb(mid, radius)) if np.isfinite(mid + radius) else arb.nan()
            mids.append(float(ball.mid()))
            radii.append(float((ball - mids[-1]).abs_upper()) if ball.is_finite() else np.nan)
        return Interval(np.reshape(mids, self.mid.shape), _up(np.reshape(radii, self.mid.shape), 2))

    def reciprocal(self) -> "Interval":
        return self.apply(lambda x: 1 / x)


def joined(join: Callable[[list[Array]], Array], parts: Sequence[Operand]) -> Interval:
    """After something that only puts arrays together."""
    whole = [Interval.of(part) for part in parts]
    return Interval(join([part.mid for part in whole]), join([part.radius for part in whole]))
