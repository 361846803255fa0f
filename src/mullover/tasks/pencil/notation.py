"""How one kind of pencil puzzle is written, in a text grid and in a URL."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from mullover.tasks.base import PuzzleError
from mullover.tasks.pencil import urls
from mullover.tasks.pencil.board import LONGEST_SIDE, NONE, UNKNOWN, Board, Grid

BLANKS = ("-", ".", "_", "", "\N{MIDDLE DOT}", "\N{EN DASH}")
TASK_OF = {"akari": "lightup", "lightup": "lightup", "nurikabe": "nurikabe", "tapa": "tapa"}
TASK_OF |= {"heyawake": "heyawake", "heyawacky": "heyawake"}
Cells = Sequence[Sequence[str]]


class Notation(ABC):
    kind: ClassVar[str]  # as puzz.link has it
    has_rooms = False

    def clue(self, token: str) -> int:
        """From a text grid's token that is not a blank."""
        if token == "?":
            return UNKNOWN
        if not (token.isascii() and token.isdigit() and len(token) < 10):
            raise PuzzleError(f"{token[:20]!r} is no clue of {TASK_OF[self.kind]}")
        return int(token)

    def spell(self, clue: int) -> str:
        return "?" if clue == UNKNOWN else str(clue)

    def clues(self, cells: Cells) -> Grid:
        require_size(len(cells), max(map(len, cells), default=0))
        require_even(cells, "the rows are")
        clues = np.full((len(cells), len(cells[0])), NONE)
        for r, row in enumerate(cells):
            for c, token in enumerate(row):
                try:
                    clues[r, c] = NONE if token in BLANKS else self.clue(token)
                except PuzzleError as error:
                    raise PuzzleError(f"row {r + 1}, column {c + 1}: {error}") from None
        return clues

    def from_grid(self, cells: Cells, rooms: Cells | None) -> Board:
        if rooms is not None:
            raise PuzzleError(f"it has a room map, as heyawake does and {TASK_OF[self.kind]} does not")
        return self.checked(Board(self.clues(cells)))

    def from_url(self, url: str) -> Board:
        address = urls.split(url)
        self.require_kind(address.kind, "the URL")
        require_size(address.rows, address.columns)
        return self.checked(self.decode(address.rows, address.columns, address.body))

    def url(self, board: Board) -> str:
        rows, columns = board.clues.shape
        return f"https://puzz.link/p?{self.kind}/{columns}/{rows}/{self.encode(board)}"

    def is_kind(self, kind: str) -> bool:
        return TASK_OF.get(kind) == TASK_OF[self.kind]

    def require_kind(self, kind: str, what: str) -> None:
        if not self.is_kind(kind):
            hint = f"; the task {TASK_OF[kind]} takes it" if kind in TASK_OF else ""
            raise PuzzleError(f"{what} is of another puzzle type, {kind[:40]!r}, not {TASK_OF[self.kind]}{hint}")

    @abstractmethod
    def decode(self, rows: int, columns: int, body: str) -> Board: ...

    @abstractmethod
    def encode(self, board: Board) -> str: ...

    def checked(self, board: Board) -> Board:
        """Raises if a clue is out of range."""
        return board


def require_size(rows: int, columns: int) -> None:
    if not (1 <= rows <= LONGEST_SIDE and 1 <= columns <= LONGEST_SIDE):
        raise PuzzleError(f"a board has from 1 to {LONGEST_SIDE} rows and columns")


def require_even(cells: Cells, subject: str) -> None:
    lengths = [len(row) for row in cells]
    usual = max(lengths, key=lengths.count)
    for number, length in enumerate(lengths, 1):
        if length != usual:
            raise PuzzleError(f"{subject} ragged: row {number} has {length} cells, not {usual}")


def require_range(board: Board, lowest: int, highest: int | Grid, of: str) -> Board:
    limit = np.broadcast_to(highest, board.clues.shape)
    for r, c in np.argwhere((board.clues >= 0) & ((board.clues < lowest) | (board.clues > limit)))[:1].tolist():
        where = f"row {r + 1}, column {c + 1}"
        raise PuzzleError(f"{where}: the clue {board.clues[r, c]} is out of range; {of} from {lowest} to {limit[r, c]}")
    return board
