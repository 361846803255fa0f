"""A maze, and its rule. The breadth-first search here serves the checker and the generator, and nothing else."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mullover.jit import compiled
from mullover.tasks.base import Answer

MARKS = "!# SGo"  # by token, as in TRM's data
WALL, OPEN, START, GOAL, PATH = range(1, 6)
LONGEST_SIDE = 1000


@dataclass(frozen=True, eq=False)
class Maze:
    """Each cell is a variable, whose value is 1 on the path between the start and the goal."""

    cells: NDArray[np.int64]  # [rows, columns] tokens; PATH only where a search has pinned it


def spell(tokens: NDArray[np.int64]) -> str:
    return np.frombuffer(MARKS.encode(), np.uint8)[tokens].tobytes().decode()


def find(maze: Maze, token: int) -> int:
    return int(np.argmax(maze.cells == token))


def is_solution(maze: Maze, answer: Answer) -> bool:
    """Whether it marks exactly one shortest path."""
    cells, marked = maze.cells, answer == 1
    if answer.shape != (cells.size,) or not (marked | (answer == 0)).all():
        return False
    marked, start, goal = marked.reshape(cells.shape), find(maze, START), find(maze, GOAL)
    if (marked & (cells != OPEN) & (cells != PATH)).any():
        return False
    moves = marked.sum() + 1
    along = flood(marked | (cells == GOAL), start)[0][goal]
    return bool(along == moves and flood(cells != WALL, start)[0][goal] == moves)


@compiled
def flood(passable: NDArray[np.bool_], start: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each cell's distance from `start`, or -1, and the cell that it was first reached from.

    Neighbours are tried down, left, right, up, which gives the ties of Maze-Hard's labels.
    """
    rows, columns = passable.shape
    distance, before, queue = np.empty(rows * columns, np.int64), np.empty(rows * columns, np.int64), [start]
    for cell in range(rows * columns):
        distance[cell] = before[cell] = -1
    distance[start], head = 0, 0
    while head < len(queue):
        cell, head = queue[head], head + 1
        for down, right in ((1, 0), (0, -1), (0, 1), (-1, 0)):
            row, column = cell // columns + down, cell % columns + right
            other = row * columns + column
            if 0 <= row < rows and 0 <= column < columns and passable[row, column] and distance[other] < 0:
                distance[other], before[other] = distance[cell] + 1, cell
                queue.append(other)
    return distance, before
