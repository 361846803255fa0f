"""Enclosures of a tensor with its derivatives: hyper-dual numbers, whose parts are intervals."""

import itertools
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
from flint import arb

from mullover.dynamics.proof.intervals import Interval

# The value, its derivative along one direction, its gradient in k variables, and the gradient of that derivative.
# As sets of bits, they say which parts of two factors make which part of their product.
VALUE, ALONG, GRADIENT, MIXED = range(4)

Derivatives: TypeAlias = tuple[Interval, Interval, Interval]  # of orders 0, 1 and 2


class Jet:
    """Each part has one more axis in front: k long for the gradients, else 1. An absent part is zero."""

    def __init__(self, parts: Mapping[int, Interval]) -> None:
        self.parts = dict(parts)
        self.shape = self.parts[VALUE].mid.shape[1:]

    @staticmethod
    def of(value: "Jet | Interval | np.ndarray | float") -> "Jet":
        return value if isinstance(value, Jet) else Jet({VALUE: Interval.of(value)[None]})

    def each(self, linear: Callable[[Interval], Interval]) -> "Jet":
        return Jet({kind: linear(part) for kind, part in self.parts.items()})

    def __neg__(self) -> "Jet":
        return self.each(lambda part: -part)

    def __add__(self, other: "Jet | Interval | float") -> "Jet":
        other = Jet.of(other)
        shape = np.broadcast_shapes(self.shape, other.shape)
        first, second = self._spread(shape).parts, other._spread(shape).parts
        return Jet(first | second | {kind: first[kind] + second[kind] for kind in first.keys() & second.keys()})

    def __sub__(self, other: "Jet | Interval | float") -> "Jet":
        return self + -Jet.of(other)

    def __mul__(self, other: "Jet | Interval | float") -> "Jet":
        other = Jet.of(other)
        shape = np.broadcast_shapes(self.shape, other.shape)
        return self._spread(shape)._product(other._spread(shape), Interval.__mul__)

    def __matmul__(self, other: "Jet") -> "Jet":
        """Of two matrices, or two stacks of as many."""
        return self._product(other, Interval.__matmul__)

    def _product(self, other: "Jet", times: Callable[[Interval, Interval], Interval]) -> "Jet":
        parts: dict[int, Interval] = {}
        for left, right in itertools.product(self.parts, other.parts):
            if not left & right:
                term, kind = times(self.parts[left], other.parts[right]), left | right
                parts[kind] = parts[kind] + term if kind in parts else term
        return Jet(parts)

    def _spread(self, shape: tuple[int, ...]) -> "Jet":
        padded = (1,) * (len(shape) - len(self.shape)) + self.shape
        return self.each(
            lambda part: part.moved(lambda x: np.broadcast_to(x.reshape(len(x), *padded), (len(x), *shape)))
        )

    def through(self, function: Callable[[Interval], Derivatives]) -> "Jet":
        """The chain rule, for a function of one number."""
        value, slope, bend = function(self.parts[VALUE])
        parts = {kind: value if kind == VALUE else slope * part for kind, part in self.parts.items()}
        if ALONG in parts and GRADIENT in parts:
            second = bend * self.parts[ALONG] * self.parts[GRADIENT]
            parts[MIXED] = parts[MIXED] + second if MIXED in parts else second
        return Jet(parts)


def exp(x: Interval) -> Derivatives:
    y = x.apply(arb.exp)
    return y, y, y


def log(x: Interval) -> Derivatives:
    slope = x.reciprocal()
    return x.apply(arb.log), slope, -slope * slope


def reciprocal(x: Interval) -> Derivatives:
    y = x.reciprocal()
    return y, -y * y, 2 * y * y * y


def rsqrt(x: Interval) -> Derivatives:
    y = x.apply(arb.rsqrt)
    cube = y * y * y
    return y, -0.5 * cube, 0.75 * cube * y * y


def sigmoid(x: Interval) -> Derivatives:
    y = x.apply(lambda ball: 1 / (1 + (-ball).exp()))
    slope = y * (1 - y)
    return y, slope, slope * (1 - 2 * y)


def tanh(x: Interval) -> Derivatives:
    y = x.apply(arb.tanh)
    slope = 1 - y * y
    return y, slope, -2 * y * slope


def normal_cdf(x: Interval) -> Derivatives:
    density = x.apply(lambda ball: (-ball * ball / 2).exp() / (2 * arb.pi()).sqrt())
    return x.apply(lambda ball: (1 + (ball / arb(2).sqrt()).erf()) / 2), density, -x * density


def relu(x: Interval) -> Derivatives:
    """No number where the interval holds the kink."""
    slope = Interval(np.where(x.low > 0, 1.0, np.where(x.high < 0, 0.0, np.nan)))
    return x * slope, slope, 0 * slope
