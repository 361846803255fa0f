"""Mazes like Maze-Hard's: walls strewn at random, and a start and a goal that are far apart."""

import numpy as np

from mullover.errors import MulloverError
from mullover.tasks.base import Answer
from mullover.tasks.maze.grid import GOAL, OPEN, START, WALL, Maze, flood

_DENSITIES = 0.33, 0.43  # of walls
_MOST_CELLS_TRIED = 2e8


def usual_length(rows: int, columns: int) -> int:
    """The fewest moves of a path: 110 at 30x30, as in Maze-Hard, and about as rare at other sizes."""
    side = (rows * columns) ** 0.5
    return max(2, round(110 * (side / 30) ** (1.25 if side < 30 else 1)))


def generate(rows: int, columns: int, length: int, rng: np.random.Generator) -> tuple[Maze, Answer]:
    for _ in range(int(_MOST_CELLS_TRIED // max(rows * columns, 1000))):
        passable = rng.random((rows, columns)) >= rng.uniform(*_DENSITIES)
        anywhere = int(rng.integers(rows * columns))
        if not passable.flat[anywhere]:
            continue
        distance, _ = flood(passable, anywhere)
        if 2 * distance.max() < length:
            continue
        start = int(rng.choice(np.flatnonzero(distance >= 0.8 * distance.max())))
        distance, before = flood(passable, start)
        if distance.max() >= length:
            goal = int(rng.choice(np.flatnonzero(distance >= length)))
            cells, answer = np.where(passable, OPEN, WALL), np.zeros(rows * columns, np.int64)
            cells.flat[[start, goal]] = START, GOAL
            cell = before[goal]
            while cell != start:
                answer[cell], cell = 1, before[cell]
            return Maze(cells), answer
    raise MulloverError(f"no {rows}x{columns} maze with a path of {length} moves was found; ask for a shorter length")
