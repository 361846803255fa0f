"""Where a board breaks a local rule. This marks the page after the search, which never sees it.

Each function gives one from the values that the board allows [V, values] to the variables at fault [V].
"""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.boards import neighbours
from mullover.tasks.maze.grid import GOAL, START, Maze
from mullover.tasks.pencil import Heyawake, LightUp, Nurikabe, Tapa
from mullover.tasks.pencil.board import Board, blocks, lines, room_clues, spans
from mullover.tasks.pencil.task import PencilTask
from mullover.tasks.sudoku.grid import Box, units_of_cells

Mask: TypeAlias = NDArray[np.bool_]
Finder: TypeAlias = Callable[[Mask], Mask]


def sudoku(box: Box) -> Finder:
    """A digit twice in a row, column or box; or the open cells of one that has no place left for a digit."""
    units = np.argsort(units_of_cells(box), axis=1, kind="stable").reshape(-1, box.size)  # each one's cells

    def find(live: Mask) -> Mask:
        decided, faults = live.sum(1) == 1, np.zeros(len(live), np.bool_)
        held = (live & decided[:, None])[units]
        twice = (held & (held.sum(1, keepdims=True) > 1)).any(2)
        lacking = (live[units].sum(1) == 0).any(1) & ~twice.any(1)
        faults[units[twice | (lacking[:, None] & ~decided[units])]] = True
        return faults

    return find


def maze(puzzle: Maze) -> Finder:
    """The path forks, or it ends where it should go on."""
    sides, ends = neighbours(*puzzle.cells.shape)[:, :4], np.isin(puzzle.cells.ravel(), (START, GOAL))

    def find(live: Mask) -> Mask:
        on, maybe = ~live[:, 0] | ends, live[:, 1] | ends
        faults: Mask = on & _misses(_beside(sides, on), _beside(sides, maybe), 2 - ends)
        return faults

    return find


def colouring(edges: NDArray[np.int64]) -> Finder:
    """Both ends of an edge have one colour."""

    def find(live: Mask) -> Mask:
        held = live & (live.sum(1, keepdims=True) == 1)
        return np.isin(np.arange(len(live)), edges[(held[edges[:, 0]] & held[edges[:, 1]]).any(1)])

    return find


def pencil(task: PencilTask, board: Board) -> Finder | None:
    """All but the rules about connected regions, and Tapa's clues."""
    rules = {LightUp: _lightup, Heyawake: _heyawake, Nurikabe: _pools, Tapa: _pools}.get(type(task))
    if rules is None:
        return None
    on_board = rules(board)

    def find(live: Mask) -> Mask:
        cells = board.crop(np.arange(len(live))).ravel()
        faults = np.zeros(len(live), np.bool_)
        faults[cells] = on_board(~live[cells, 0], live[cells, 1])
        return faults

    return find


# These take the cells that are marked, and those that are or still may be.
Rules: TypeAlias = Callable[[Mask, Mask], Mask]


def _lightup(board: Board) -> Rules:
    clues, stretches, beside = board.clues.ravel(), lines(board), functools.partial(_beside, board.sides)

    def find(marked: Mask, maybe: Mask) -> Mask:
        seen = marked & (_in_groups(stretches, marked) > 1).any(1)
        dark = (stretches[:, 0] >= 0) & ~_in_groups(stretches, maybe).any(1)
        faults: Mask = seen | dark | ((clues >= 0) & _misses(beside(marked), beside(maybe), clues))
        return faults

    return find


def _heyawake(board: Board) -> Rules:
    rooms, wanted, crossings = board.rooms[:, None], room_clues(board)[board.rooms], spans(board)

    def find(marked: Mask, maybe: Mask) -> Mask:
        touching = marked & (_beside(board.sides, marked) > 0)
        miscounted = _misses(_in_groups(rooms, marked)[:, 0], _in_groups(rooms, maybe)[:, 0], wanted)
        unbroken = ((crossings >= 0) & (_in_groups(crossings, maybe) == 0)).any(1)
        faults: Mask = touching | unbroken | ((board.clues.ravel() >= 0) & miscounted)
        return faults

    return find


def _pools(board: Board) -> Rules:
    def find(marked: Mask, maybe: Mask) -> Mask:
        faults: Mask = (_in_groups(blocks(*board.clues.shape), marked) == 4).any(1)
        return faults

    return find


def _in_groups(groups: NDArray[np.integer], counted: Mask) -> NDArray[np.int64]:
    """[V, L]: how many are counted in each of a variable's groups [V, L]; 0 where that is -1."""
    counts = np.bincount(groups[counted].ravel() + 1, minlength=groups.max() + 2)
    counts[0] = 0
    return counts.take(groups + 1)


def _beside(sides: NDArray[np.int32], counted: Mask) -> NDArray[np.int64]:
    counts: NDArray[np.int64] = np.append(counted, False)[sides].sum(1)
    return counts


def _misses(least: NDArray[np.int64], most: NDArray[np.int64], wanted: NDArray[np.int64]) -> Mask:
    missed: Mask = (least > wanted) | (most < wanted)
    return missed
