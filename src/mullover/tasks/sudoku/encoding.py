"""Sudoku as a network sees it."""

import functools
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import Encoding, Symmetry
from mullover.tasks.structure import Groups, Structure
from mullover.tasks.sudoku.grid import Box, Grid, units_of_cells
from mullover.tasks.tokens import Layout, Tokens


class SudokuEncoding(Encoding[Grid]):
    augments = True

    def structure(self, puzzle: Grid) -> Structure:
        return _structure(puzzle.box)

    def candidates(self, puzzle: Grid) -> NDArray[np.bool_]:
        given = puzzle.cells[:, None]
        live: NDArray[np.bool_] = (given < 0) | (given == np.arange(puzzle.box.size))
        return live

    def tokens(self, puzzle: Grid) -> Tokens:
        """As in TRM's data: 1 for a blank, d + 1 for the digit d."""
        size = puzzle.box.size
        choices = self.candidates(puzzle) * np.arange(2, size + 2)
        return Tokens(layout_of(puzzle.box), puzzle.cells + 2, choices, _places(puzzle.box))

    def layout(self, puzzle: Grid) -> Layout:
        return layout_of(puzzle.box)

    def pin(self, puzzle: Grid, variable: int, value: int) -> Grid:
        cells = puzzle.cells.copy()
        cells[variable] = value
        return replace(puzzle, cells=cells)

    def restate(self, puzzle: Grid, rng: np.random.Generator) -> tuple[Grid, Symmetry]:
        symmetry = random_symmetry(puzzle.box, rng)
        cells = np.where(puzzle.cells[symmetry.source] < 0, -1, symmetry.apply(puzzle.cells))
        return replace(puzzle, cells=cells), symmetry


@functools.cache
def _places(box: Box) -> NDArray[np.int64]:
    """[3, cells]: each cell's row, column and box."""
    return units_of_cells(box) % box.size


@functools.cache
def layout_of(box: Box) -> Layout:
    boxes = "" if box.rows == box.columns else f" with {box} boxes"
    return Layout(f"{box.size}x{box.size} boards{boxes}", box.size**2, box.size + 2, (box.size,) * 3)


def random_symmetry(box: Box, rng: np.random.Generator) -> Symmetry:
    """Shuffle the symbols, the bands and stacks, and the lines within each; perhaps transpose."""

    def shuffled_lines(thickness: int) -> NDArray[np.int64]:
        return rng.permuted(rng.permutation(np.arange(box.size).reshape(-1, thickness)), axis=1).ravel()

    source = shuffled_lines(box.rows)[:, None] * box.size + shuffled_lines(box.columns)
    if box.rows == box.columns and rng.random() < 0.5:  # transposing would turn oblong boxes
        source = source.T
    return Symmetry(source.ravel(), rng.permutation(box.size))


@functools.cache
def _structure(box: Box) -> Structure:
    """A group for each digit in each row, column and box."""
    digits = np.arange(box.size)
    units = _places(box)
    relations = tuple(Groups("unit", (unit[:, None] * box.size + digits).ravel()) for unit in units)
    return Structure(variables=box.size**2, values=box.size, relations=relations)
