"""A Sudoku puzzle, the geometry of its boxes, and the rules."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import Answer

SYMBOLS = "123456789ABCDEFG"
UNIT_NAMES = ("row", "column", "box")


class Box(NamedTuple):
    rows: int
    columns: int

    @property
    def size(self) -> int:
        """The side of the board."""
        return self.rows * self.columns

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}"


# The usual shape comes first.
BOXES = {4: (Box(2, 2),), 6: (Box(2, 3), Box(3, 2)), 9: (Box(3, 3),), 16: (Box(4, 4),)}


@dataclass(frozen=True, eq=False)
class Grid:
    box: Box
    cells: NDArray[np.int64]  # [size * size], row by row: a value from 0, or -1 for a blank
    symbols: str  # how each value is written


@functools.cache
def units_of_cells(box: Box) -> NDArray[np.int64]:
    """[3, cells]: each cell's row, column and box, numbered in that order from 0 to 3 * size."""
    row, column = np.divmod(np.arange(box.size**2), box.size)
    block = row // box.rows * box.rows + column // box.columns
    return np.stack([row, box.size + column, 2 * box.size + block])


def find_clash(box: Box, cells: NDArray[np.int64]) -> tuple[int, int] | None:
    """The first unit that holds a value twice, and that value."""
    filled = cells >= 0
    counts = np.bincount((units_of_cells(box) * box.size + cells).compress(filled, 1).ravel(), minlength=1)
    worst = int(counts.argmax())
    return divmod(worst, box.size) if counts[worst] > 1 else None


def boxes_that_fit(size: int, cells: NDArray[np.int64]) -> list[Box]:
    return [box for box in BOXES[size] if find_clash(box, cells) is None]


def is_solution(grid: Grid, answer: Answer) -> bool:
    if answer.shape != grid.cells.shape or answer.min() < 0 or answer.max() >= grid.box.size:
        return False
    keeps_givens = ((grid.cells < 0) | (grid.cells == answer)).all()
    return bool(keeps_givens) and find_clash(grid.box, answer) is None


def spell(cells: NDArray[np.int64], symbols: str) -> str:
    return np.frombuffer(f"{symbols}.".encode(), np.uint8)[cells].tobytes().decode()


def draw(box: Box, text: str) -> str:
    """The cells in `text`, row by row, with lines around the boxes."""

    def rule(left: str, middle: str, right: str) -> str:
        return left + middle.join(["─" * (2 * box.columns + 1)] * box.rows) + right

    lines = []
    for row in range(box.size):
        if row % box.rows == 0:
            lines.append(rule("├", "┼", "┤") if row else rule("┌", "┬", "┐"))
        starts = range(row * box.size, (row + 1) * box.size, box.columns)
        lines.append("│ " + " │ ".join(" ".join(text[i : i + box.columns]) for i in starts) + " │")
    return "\n".join([*lines, rule("└", "┴", "┘")])
