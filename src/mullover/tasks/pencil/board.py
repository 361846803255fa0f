"""A pencil puzzle's board, and which cells its constraints span. Each cell is a variable: 1 if shaded, or a bulb."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.boards import components, neighbours

Grid = NDArray[np.int64]  # [rows, columns]
Table = NDArray[np.int32]  # [cells, ...], with -1 for none

NONE, UNKNOWN = -1, -2  # a cell without a clue; a "?", which in Light-Up is a wall without a number
LONGEST_SIDE = 300
RIGHT, BELOW = 1, 2
RING = [0, 4, 1, 5, 2, 6, 3, 7]  # `SIDES`, clockwise


@dataclass(frozen=True, eq=False)
class Board:
    clues: Grid  # a room's clue stands in its first cell
    borders: NDArray[np.bool_] | None = None  # [cells, 4], on each side within the board; one may end inside a room
    pins: Grid | None = None  # a search's hypotheses: a value, or -1
    canvas: int | None = None  # if set, the variables are the cells of such a square, with the board from (1, 1)

    @property
    def around(self) -> Table:
        return neighbours(*self.clues.shape)

    @functools.cached_property
    def sides(self) -> Table:
        return np.ascontiguousarray(self.around[:, :4])

    @functools.cached_property
    def rooms(self) -> NDArray[np.int32]:
        """[cells]: numbered by their first cells, from 0."""
        links = self.sides if self.borders is None else np.where(self.borders, -1, self.sides)
        return components(np.ones(self.clues.size, np.bool_), links)

    def bordered(self, side: int) -> NDArray[np.bool_]:
        """[rows, columns]: the cells with a border on that one of `SIDES`."""
        assert self.borders is not None
        return self.borders[:, side].reshape(self.clues.shape)

    def crop(self, values: Grid) -> Grid:
        """[rows, columns] from a value for each variable."""
        if self.canvas is None:
            return values.reshape(self.clues.shape)
        return values.reshape(self.canvas, -1)[1 : len(self.clues) + 1, 1 : self.clues.shape[1] + 1]

    def spread(self, grid: Grid, ring: int = 0, beyond: int = 0) -> NDArray[np.int64]:
        """The inverse of `crop`, with values for the ring of cells around the board and for those beyond it."""
        if self.canvas is None:
            return grid.ravel()
        whole = np.full((self.canvas, self.canvas), beyond)
        whole[: len(grid) + 2, : grid.shape[1] + 2] = ring
        self.crop(whole)[:] = grid
        return whole.ravel()


def with_rooms(clues: Grid, names: NDArray[np.generic]) -> Board:
    """Cells side by side with the same name share a room."""
    sides, names = neighbours(*clues.shape)[:, :4], names.ravel()
    return with_borders(clues, (names[sides] != names[:, None]) & (sides >= 0))


def with_borders(clues: Grid, borders: NDArray[np.bool_]) -> Board:
    """Each clue moves to its room's first cell."""
    board, clued = Board(np.full_like(clues, NONE), borders), np.flatnonzero(clues >= 0)
    board.clues.flat[first_cells(board.rooms)[board.rooms[clued]]] = clues.flat[clued]
    return board


def first_cells(rooms: NDArray[np.integer]) -> NDArray[np.int64]:
    firsts: NDArray[np.int64] = np.unique(rooms, return_index=True)[1]
    return firsts


def room_clues(board: Board) -> NDArray[np.int64]:
    """[rooms]"""
    return board.clues.ravel()[first_cells(board.rooms)]


@functools.lru_cache(maxsize=64)  # a search and its checker both ask
def lines(board: Board) -> Table:
    """[cells, 2]: the straight stretches between walls, across and down, that each open cell lies in."""
    is_open = board.clues.ravel() == NONE
    across, down = (components(is_open, board.sides[:, axis::2]) for axis in (1, 0))
    return np.column_stack([across, np.where(is_open, down + across.max() + 1, -1)]).astype(np.int32)


@functools.lru_cache(maxsize=64)
def blocks(rows: int, columns: int) -> Table:
    """[cells, 4]: the 2x2 blocks that each cell lies in."""
    index = np.arange((rows - 1) * (columns - 1), dtype=np.int32).reshape(rows - 1, columns - 1)
    index = np.pad(index, 1, constant_values=-1)
    return np.stack([index[r : r + rows, c : c + columns].ravel() for r in (0, 1) for c in (0, 1)], 1)


def spans(board: Board) -> Table:
    """[cells, 6]: the shortest straight stretches over two room borders that each cell lies in."""
    count, columns = 0, []
    for turned in (False, True):
        ends = board.bordered(BELOW).T if turned else board.bordered(RIGHT)
        begins = np.roll(ends, 1, 1)
        # A stretch from one border to the next makes a span with the cell before and the cell after.
        inner = (begins.cumsum(1) > 0) & (ends[:, ::-1].cumsum(1)[:, ::-1] > 0)
        span = np.where(inner, count + (begins & inner).cumsum().reshape(ends.shape) - 1, -1)
        count = max(count, span.max() + 1)
        three = span, np.where(ends, np.roll(span, -1, 1), -1), np.where(begins, np.roll(span, 1, 1), -1)
        columns += [(part.T if turned else part).ravel() for part in three]
    return np.column_stack(columns).astype(np.int32)


def is_connected(board: Board, member: NDArray[np.bool_]) -> bool:
    return bool(components(member.ravel(), board.sides).max() <= 0)


def is_wall(board: Board, shaded: NDArray[np.bool_]) -> bool:
    """Whether the shaded cells are connected, cover no clue, and fill no 2x2 block."""
    pools = shaded[1:, 1:] & shaded[1:, :-1] & shaded[:-1, 1:] & shaded[:-1, :-1]
    return not pools.any() and not shaded[board.clues != NONE].any() and is_connected(board, shaded)
