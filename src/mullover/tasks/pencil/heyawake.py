"""Heyawake: no two shaded cells touch, the others are connected, a clue counts its room's shaded cells, and no straight
unshaded run crosses two room borders."""

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import PuzzleError
from mullover.tasks.pencil import urls
from mullover.tasks.pencil.board import (
    BELOW,
    NONE,
    RIGHT,
    Board,
    Grid,
    first_cells,
    is_connected,
    room_clues,
    spans,
    with_rooms,
)
from mullover.tasks.pencil.encoding import FIRST_CLUE, PencilEncoding, by_node
from mullover.tasks.pencil.notation import Cells, Notation, require_even, require_range
from mullover.tasks.pencil.task import PencilTask
from mullover.tasks.structure import Groups, Neighbours, Regions, Relation


class HeyawakeNotation(Notation):
    kind = "heyawake"
    has_rooms = True

    def from_grid(self, cells: Cells, rooms: Cells | None) -> Board:
        clues = self.clues(cells)
        if not rooms:
            raise PuzzleError("the room map is missing; it follows the clues, with a name or number in every cell")
        require_even(rooms, "the room map has another shape than the board, and is")
        if (len(rooms), len(rooms[0])) != clues.shape:
            shapes = f"{len(rooms)}x{len(rooms[0])}, not {len(clues)}x{clues.shape[1]}"
            raise PuzzleError(f"the room map has another shape than the board: {shapes}")
        numbers = {name: number for number, name in enumerate(dict.fromkeys(name for row in rooms for name in row))}
        board = with_rooms(clues, np.array([[numbers[name] for name in row] for row in rooms]))
        for r, c in np.argwhere((clues >= 0) & (clues != room_clues(board)[board.rooms].reshape(clues.shape)))[
            :1
        ].tolist():
            raise PuzzleError(f"row {r + 1}, column {c + 1}: its room has two different clues")
        return self.checked(board)

    def checked(self, board: Board) -> Board:
        most = np.bincount(board.rooms)[board.rooms].clip(max=(board.clues.size + 1) // 2)
        return require_range(board, 0, most.reshape(board.clues.shape), "that room's count is")

    def decode(self, rows: int, columns: int, body: str) -> Board:
        right, body = urls.read_bits(body, rows * (columns - 1))
        below, body = urls.read_bits(body, (rows - 1) * columns)
        walled = np.zeros((rows, columns, 4), np.bool_)
        walled[:, :-1, 1] = walled[:, 1:, 3] = np.reshape(right, (rows, columns - 1))
        walled[:-1, :, 2] = walled[1:, :, 0] = np.reshape(below, (rows - 1, columns))
        board = Board(np.full((rows, columns), NONE), walled.reshape(-1, 4))
        numbers = urls.read_numbers(body, int(board.rooms.max()) + 1, "rooms")
        board.clues.flat[first_cells(board.rooms)] = np.clip(numbers, NONE, None)
        return board

    def encode(self, board: Board) -> str:
        parts = board.bordered(RIGHT)[:, :-1], board.bordered(BELOW)[:-1]
        borders = "".join(urls.write_bits(part.ravel().tolist()) for part in parts)
        return borders + urls.write_numbers(room_clues(board).tolist())


class HeyawakeEncoding(PencilEncoding):
    def given(self, board: Board) -> NDArray[np.bool_]:
        return np.zeros(board.clues.shape, np.bool_)

    def relations(self, board: Board) -> tuple[Relation, ...]:
        rooms, counted = board.rooms, room_clues(board) >= 0
        return (
            Neighbours("beside", board.sides),
            Groups("room", by_node(np.where(counted, counted.cumsum() - 1, -1)[rooms]), "sum"),
            Groups("span", by_node(spans(board)), "sum"),
            Regions("unshaded", board.sides, 0, decided_only=True, rim=True),
            Regions("corner to corner", board.around[:, 4:], 1, decided_only=True, rim=True, pool="soft"),
            Regions("maybe unshaded", board.sides, 0, pool="soft", assembly="all maybe unshaded"),
        )

    def features(self, board: Board) -> list[NDArray[np.generic]]:
        """A clue stands in one cell alone, so that a sum over its room can set it against the shaded cells."""
        clues = board.clues.ravel()
        return [clues.clip(min=0) / 2, clues >= 0, board.sides.min(1) < 0]

    def vocabulary(self, cells: int) -> int:
        return FIRST_CLUE + 12 * ((cells + 1) // 2 + 2)

    def spellings(self, board: Board) -> tuple[Grid, Grid, Grid]:
        """A token for each clue or none, right border, lower border and state."""
        blank = FIRST_CLUE + 12 * (board.clues + 1) + 6 * board.bordered(RIGHT) + 3 * board.bordered(BELOW)
        return blank, blank + 2, blank + 1


class Heyawake(PencilTask):
    name = "heyawake"
    encoding = HeyawakeEncoding()
    notation = HeyawakeNotation()

    def keeps_rules(self, board: Board, marked: NDArray[np.bool_]) -> bool:
        touching = (marked[1:] & marked[:-1]).any() or (marked[:, 1:] & marked[:, :-1]).any()
        clues, span = room_clues(board), spans(board)
        counts = np.bincount(board.rooms[marked.ravel()], minlength=len(clues))
        unbroken = np.setdiff1d(span[span >= 0], span[marked.ravel()])
        return (
            not touching
            and not len(unbroken)
            and bool((counts == clues)[clues >= 0].all())
            and is_connected(board, ~marked)
        )
