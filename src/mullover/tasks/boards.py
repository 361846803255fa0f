"""The geometry that all tasks on a rectangle of cells share. Cells are numbered row by row."""

import functools

import numpy as np
from numpy.typing import NDArray

from mullover.jit import compiled, inner

SIDES = "above", "right", "below", "left", "above right", "below right", "below left", "above left"
_STEPS = (-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)


@functools.lru_cache(maxsize=64)
def neighbours(rows: int, columns: int) -> NDArray[np.int32]:
    """[cells, 8]: the cell on each of `SIDES`, or -1 beyond the edge."""
    index = np.pad(np.arange(rows * columns, dtype=np.int32).reshape(rows, columns), 1, constant_values=-1)
    return np.stack([index[1 + r : 1 + r + rows, 1 + c : 1 + c + columns].ravel() for r, c in _STEPS], 1)


def random_view(rows: int, columns: int, rng: np.random.Generator, *, turns: bool) -> NDArray[np.int64]:
    """The cells of one of the eight turns and mirrors; without `turns`, of one of the four that keep the shape."""
    down, right, turn = rng.choice([1, -1], 3)
    source = np.arange(rows * columns).reshape(rows, columns)[::down, ::right]
    return source.T if turn < 0 and turns else source


def components(member: NDArray[np.bool_], links: NDArray[np.int32]) -> NDArray[np.int32]:
    """[cells]: each member's connected component, numbered by their first cells from 0; -1 for the other cells."""
    labels = np.empty(len(member), np.int32)
    _label_from_python(np.ascontiguousarray(member), np.ascontiguousarray(links), labels, np.empty_like(labels))
    return labels


@inner
def label(
    member: NDArray[np.bool_], links: NDArray[np.int32], labels: NDArray[np.int32], stack: NDArray[np.int32]
) -> int:
    """`components` for compiled code. It fills `labels`, and returns how many there are."""
    count = 0
    for cell in range(len(member)):
        labels[cell] = -1
    for first in range(len(member)):
        if member[first] and labels[first] < 0:
            labels[first], stack[0], top = count, first, 1
            while top:
                top -= 1
                cell = stack[top]
                for link in range(links.shape[1]):
                    other = links[cell, link]
                    if other >= 0 and member[other] and labels[other] < 0:
                        labels[other], stack[top] = count, other
                        top += 1
            count += 1
    return count


@compiled
def _label_from_python(
    member: NDArray[np.bool_], links: NDArray[np.int32], labels: NDArray[np.int32], stack: NDArray[np.int32]
) -> None:
    label(member, links, labels, stack)
