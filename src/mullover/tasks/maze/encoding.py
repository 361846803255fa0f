"""A maze as a network sees it."""

import functools

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import Encoding, Symmetry
from mullover.tasks.maze.grid import MARKS, OPEN, PATH, Maze
from mullover.tasks.tokens import Layout, Tokens


class MazeEncoding(Encoding[Maze]):
    augments = False  # a turned label breaks ties between equal paths another way, which ruins exact match

    def candidates(self, puzzle: Maze) -> NDArray[np.bool_]:
        cells = puzzle.cells.ravel()
        return np.stack([cells != PATH, (cells == OPEN) | (cells == PATH)], 1)

    def tokens(self, puzzle: Maze) -> Tokens:
        cells = puzzle.cells.ravel()
        choices = np.where(self.candidates(puzzle), np.stack([cells, np.full_like(cells, PATH)], 1), 0)
        return Tokens(self.layout(puzzle), cells, choices, np.indices(puzzle.cells.shape).reshape(2, -1))

    def layout(self, puzzle: Maze) -> Layout:
        return layout_of(*puzzle.cells.shape)

    def hints(self, puzzle: Maze) -> NDArray[np.bool_]:
        """No token says that a cell is off the path."""
        return np.where([False, True], self.candidates(puzzle), False)

    def pin(self, puzzle: Maze, variable: int, value: int) -> Maze:
        cells = puzzle.cells.copy()
        cells.flat[variable] = PATH if value else cells.flat[variable]
        return Maze(cells)

    def restate(self, puzzle: Maze, rng: np.random.Generator) -> tuple[Maze, Symmetry]:
        """One of the eight turns and mirrors; of an oblong maze, one of the four that keep its shape."""
        (rows, columns), (down, right, turn) = puzzle.cells.shape, rng.choice([1, -1], 3)
        source = np.arange(rows * columns).reshape(rows, columns)[::down, ::right]
        source = source.T if turn < 0 and rows == columns else source
        return Maze(puzzle.cells.ravel()[source]), Symmetry(source.ravel(), np.arange(2))


@functools.cache
def layout_of(rows: int, columns: int) -> Layout:
    return Layout(f"{rows}x{columns} mazes", rows * columns, len(MARKS), (rows, columns))
