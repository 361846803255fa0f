"""How each kind of puzzle is pictured. A task that is unknown here is drawn from its encoding."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import Answer, Task
from mullover.tasks.graphs import Colouring, Parity, Reachability
from mullover.tasks.graphs.graph import Graph
from mullover.tasks.graphs.task import GraphTask
from mullover.tasks.grids import Grids
from mullover.tasks.lines import LineTask
from mullover.tasks.listops import Expression, ListOps
from mullover.tasks.maze import grid as maze
from mullover.tasks.pairs import Pairs
from mullover.tasks.pencil import LightUp
from mullover.tasks.pencil.board import BELOW, NONE, RIGHT, UNKNOWN, Board
from mullover.tasks.pencil.task import PencilTask
from mullover.tasks.sudoku import grid as sudoku
from mullover.walkthrough import clashes, networks

_LONGEST_NAME = 40
_MOST_NODES, _MOST_EDGES = 5000, 30_000  # a larger graph is drawn as numbered cells


@dataclass
class Picture:
    """All that web/board.js draws. It is a grid of cells, unless it has `points`."""

    style: Literal["symbols", "shade", "bulb", "path", "colours"]
    symbols: Sequence[str]  # of the values
    columns: int = 0
    cells: NDArray[np.int64] | None = None  # each one's variable, row by row; by default they are in order
    walls: NDArray[np.bool_] | None = None  # for each cell
    clues: dict[int, str] = field(default_factory=dict)  # by cell
    borders: NDArray[np.int64] | None = None  # for each cell: 1 for a heavy line on its right, plus 2 for one below
    rooms: bool = False  # a clue belongs to its room, so its cell may be shaded
    colours: Sequence[int] = ()  # the numbers of those values that are colours
    question: NDArray[np.int64] | None = None  # [rows, columns] of such values, shown beside the board
    names: Sequence[str] = ()  # of the variables, if not by row and column
    points: NDArray[np.float64] | None = None  # [V, 2] in the unit square
    spacing: float = 0.0  # between the nearest of them
    edges: NDArray[np.int64] | None = None  # [E, 2]
    weights: Sequence[str] = ()
    directed: bool = False
    source: int | None = None

    find_clashes: clashes.Finder | None = None
    spell: Callable[[Answer], list[str]] | None = None  # if the answers are real numbers

    @property
    def unit(self) -> str:
        return "cell" if self.points is None else "node"

    def say(self, variable: int, value: int, *, holds: bool = True) -> str:
        """A hypothesis, or its denial."""
        if self.names:
            name = self.names[variable][:_LONGEST_NAME]
        else:
            cell = variable if self.cells is None else int(self.cells.searchsorted(variable))
            name = f"r{cell // self.columns + 1}c{cell % self.columns + 1}"
        if self.style in ("shade", "bulb", "path"):
            return f"{name} {self.symbols[value if holds else 1 - value]}"
        return f"{name} {'=' if holds else '≠'} {self.symbols[value]}"

    def to_json(self) -> dict[str, Any]:
        parts = {
            part.name: getattr(self, part.name) for part in fields(self) if part.name not in ("find_clashes", "spell")
        }
        return {name: (part * 1).tolist() if isinstance(part, np.ndarray) else part for name, part in parts.items()}


def picture_of(task: Task[Any], puzzle: Any) -> Picture:
    if isinstance(puzzle, sudoku.Grid):
        return _sudoku(puzzle)
    if isinstance(puzzle, maze.Maze):
        return _maze(puzzle)
    if isinstance(task, PencilTask):
        return _pencil(task, puzzle)
    if isinstance(task, Grids):
        return _grids(task, puzzle)
    if isinstance(task, Pairs):
        return _pairs(task, puzzle)
    if isinstance(task, GraphTask):
        return _graph(task, puzzle)
    if isinstance(task, ListOps):
        return _expression(puzzle)
    return _generic(task, puzzle)


def _sudoku(grid: sudoku.Grid) -> Picture:
    box = grid.box
    row, column = np.divmod(np.arange(box.size**2), box.size)
    borders = ((column + 1) % box.columns == 0) + 2 * ((row + 1) % box.rows == 0)
    return Picture(
        "symbols", list(grid.symbols[: box.size]), box.size, borders=borders, find_clashes=clashes.sudoku(box)
    )


def _maze(puzzle: maze.Maze) -> Picture:
    ends = {maze.find(puzzle, maze.START): "S", maze.find(puzzle, maze.GOAL): "G"}
    walls, columns = puzzle.cells.ravel() == maze.WALL, puzzle.cells.shape[1]
    return Picture("path", ["off path", "on path"], columns, walls=walls, clues=ends, find_clashes=clashes.maze(puzzle))


def _pencil(task: PencilTask, board: Board) -> Picture:
    clues, variables = board.clues.ravel(), len(task.encoding.candidates(board))
    picture = Picture("shade", ["clear", "shaded"], board.clues.shape[1], board.crop(np.arange(variables)).ravel())
    picture.find_clashes, unwritten = clashes.pencil(task, board), [NONE]
    if isinstance(task, LightUp):
        picture.style, picture.symbols, picture.walls = "bulb", ["no bulb", "bulb"], clues != NONE
        unwritten.append(UNKNOWN)
    picture.clues = {n: task.notation.spell(clue) for n, clue in enumerate(clues.tolist()) if clue not in unwritten}
    if board.borders is not None:
        picture.borders, picture.rooms = (board.bordered(RIGHT) + 2 * board.bordered(BELOW)).ravel(), True
    return picture


def _grids(task: Grids, grid: NDArray[np.int64]) -> Picture:
    canvas = task.encoding.canvas
    symbols, question = [*map(str, canvas.colours), "edge", "outside"], np.searchsorted(canvas.colours, grid)
    return Picture("colours", symbols, canvas.columns, colours=canvas.colours, question=question)


def _pairs(task: Pairs, question: str) -> Picture:
    facts = task.encoding.facts
    clues = {cell: mark for cell, mark in enumerate(question) if mark in facts.blanks and len(facts.blanks) > 1}
    if math.isqrt(facts.cells) ** 2 == facts.cells:
        return Picture("symbols", list(facts.values), math.isqrt(facts.cells), clues=clues)
    return Picture("symbols", list(facts.values), _wrapped(facts.cells), clues=clues, names=_numbers(facts.cells))


def _graph(task: GraphTask, graph: Graph) -> Picture:
    picture = _numbered(task, graph)
    picture.names = [f"#{name}" if name.isdigit() else name for name in graph.names]  # unlike the values
    picture.source = None if graph.source < 0 else graph.source
    if isinstance(task, Reachability):
        picture.symbols = ["no", "yes"]
    elif isinstance(task, Parity):
        picture.clues = dict.fromkeys(graph.marks, "+1")
    elif isinstance(task, Colouring):
        picture.find_clashes = clashes.colouring(graph.edges)
    if task.encoding.real:
        picture.spell = lambda answer: task.labels(graph, answer)
    if _link(picture, graph.edges):
        picture.directed = graph.directed
        picture.weights = [f"{weight:.3g}" for weight in graph.weights] if task.encoding.real else []
    return picture


def _expression(tokens: Expression) -> Picture:
    """A closing bracket's cell holds the value of its list."""
    clues = {place: token for place, token in enumerate(tokens) if not token.isdigit()}
    columns = max(min(len(tokens), 8), _wrapped(len(tokens)))
    return Picture("symbols", list("0123456789"), columns, clues=clues, names=_numbers(len(tokens)))


def _generic(task: Task[Any], puzzle: Any) -> Picture:
    """A graph if each of its constraints spans two variables, and else numbered cells."""
    picture = _numbered(task, puzzle)
    if task.encoding.real:
        picture.spell = lambda answer: list(map(str, answer))
    if task.encoding.has_structure and len(picture.names) <= _MOST_NODES:
        _link(picture, networks.edges_in(task.encoding.structure(puzzle)))
    return picture


def _numbered(task: Task[Any], puzzle: Any) -> Picture:
    variables, values = task.encoding.candidates(puzzle).shape
    own = task.symbols[:values] if isinstance(task, LineTask) else ""
    symbols = own if len(own) == values else map(str, range(values))
    return Picture("symbols", list(symbols), _wrapped(variables), names=_numbers(variables))


def _link(picture: Picture, edges: NDArray[np.int64] | None) -> bool:
    """Make it a node-link picture, if it can be one."""
    if edges is None or len(edges) > _MOST_EDGES or len(picture.names) > _MOST_NODES:
        return False
    picture.edges, (picture.points, picture.spacing) = edges, networks.lay_out(len(picture.names), edges)
    return True


def _wrapped(variables: int) -> int:
    return math.isqrt(variables - 1) + 1


def _numbers(variables: int) -> list[str]:
    return [f"#{variable}" for variable in range(variables)]
