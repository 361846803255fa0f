"""A maze as a network sees it."""

import functools

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import Encoding, Symmetry
from mullover.tasks.boards import SIDES, neighbours, random_view
from mullover.tasks.maze.grid import GOAL, MARKS, OPEN, PATH, START, WALL, Maze
from mullover.tasks.structure import Neighbours, Structure, Waves
from mullover.tasks.tokens import Layout, Tokens


class MazeEncoding(Encoding[Maze]):
    augments = False  # a turned label breaks ties between equal paths another way, which ruins exact match

    def candidates(self, puzzle: Maze) -> NDArray[np.bool_]:
        cells = puzzle.cells.ravel()
        return np.stack([cells != PATH, (cells == OPEN) | (cells == PATH)], 1)

    def structure(self, puzzle: Maze) -> Structure:
        """Which cells are side by side with no wall, and which are the start and the goal."""
        cells, beside = puzzle.cells.ravel(), neighbours(*puzzle.cells.shape)[:, :4]
        links = np.where((cells[:, None] == WALL) | (cells[beside] == WALL), -1, beside)
        ends = (cells[:, None] == (GOAL, START)).astype(np.float32)
        on_path = np.column_stack([ends.sum(1), np.ones(len(cells))]).ravel()  # an end is, though its value is 0
        features = np.column_stack([ends.repeat(2, 0), on_path])
        # What holds on every side is learned once, as "beside". The sides are told apart for the labels' ties.
        relations = Neighbours("beside", links), *(Neighbours(side, links[:, n]) for n, side in enumerate(SIDES[:4]))
        return Structure(len(cells), 2, relations, features, carried=False, waves=Waves(ends, links))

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
        rows, columns = puzzle.cells.shape
        source = random_view(rows, columns, rng, turns=rows == columns)
        return Maze(puzzle.cells.ravel()[source]), Symmetry(source.ravel(), np.arange(2))


@functools.cache
def layout_of(rows: int, columns: int) -> Layout:
    return Layout(f"{rows}x{columns} mazes", rows * columns, len(MARKS), (rows, columns))
