"""Light-Up, or Akari: every open cell is lit, no bulb lights another, and a number counts the bulbs beside it."""

import re

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError
from mullover.tasks.pencil import urls
from mullover.tasks.pencil.board import NONE, UNKNOWN, Board, Grid, lines
from mullover.tasks.pencil.encoding import PencilEncoding, by_node, one_hot
from mullover.tasks.pencil.notation import Notation, require_range
from mullover.tasks.pencil.task import PencilTask
from mullover.tasks.structure import Groups, Relation
from mullover.tasks.tokens import Layout

_OPEN, _WALL, _NUMBERED, _BULB = 1, 2, 3, 8  # tokens, as in ICS


class LightUpNotation(Notation):
    kind = "akari"

    def clue(self, token: str) -> int:
        return UNKNOWN if token in ("x", "X", "#", "■") else super().clue(token)

    def spell(self, clue: int) -> str:
        return "■" if clue == UNKNOWN else str(clue)

    def checked(self, board: Board) -> Board:
        return require_range(board, 0, 4, "a wall's number is")

    def decode(self, rows: int, columns: int, body: str) -> Board:
        def clues(code: str) -> list[int]:
            gap, number = (0, UNKNOWN) if code == "." else divmod(int(code, 16), 5)
            return [number] + [NONE] * gap

        cells = urls.read_cells(body, rows * columns, re.compile("[0-9a-e.]"), clues, "cells")
        return Board(np.reshape(cells, (rows, columns)))

    def encode(self, board: Board) -> str:
        """A number takes up to two open cells after it into its own character, and counts the board's end as open."""
        marks = np.frombuffer(b". 01234", np.uint8)[board.clues - UNKNOWN].tobytes().decode()
        packed = re.sub(
            "([0-4])( ?$| {0,2})", lambda m: f"{int(m[1]) + (10 if m.end() == len(marks) else 5 * len(m[2])):x}", marks
        )
        return urls.write_cells(packed)


class LightUpEncoding(PencilEncoding):
    outside = _WALL

    def relations(self, board: Board) -> tuple[Relation, ...]:
        numbered = np.append(board.clues.ravel() >= 0, False)
        group = np.where(numbered, numbered.cumsum() - 1, -1)
        beside = np.where(board.clues.reshape(-1, 1) == NONE, group[board.sides], -1)
        beside[numbered[:-1], 0] = group[numbered]
        return Groups("line", by_node(lines(board))), Groups("number", by_node(beside), "sum")

    def features(self, board: Board) -> list[NDArray[np.generic]]:
        return [board.clues.ravel() != NONE, one_hot(board.clues, 5)]

    def vocabulary(self, cells: int) -> int:
        return _BULB + 1

    def spellings(self, board: Board) -> tuple[Grid, Grid, Grid]:
        blank = np.select([board.clues == NONE, board.clues == UNKNOWN], [_OPEN, _WALL], _NUMBERED + board.clues)
        return blank, blank, np.full_like(blank, _BULB)

    def hints(self, puzzle: Board) -> NDArray[np.bool_]:
        """No token says that a cell has no bulb."""
        return np.where([False, True], self.candidates(puzzle), False)


class LightUp(PencilTask):
    name = "lightup"
    encoding = LightUpEncoding()
    notation = LightUpNotation()
    filled = "●"

    def keeps_rules(self, board: Board, marked: NDArray[np.bool_]) -> bool:
        clues, bulbs, line = board.clues.ravel(), marked.ravel(), lines(board)
        if bulbs[clues != NONE].any():
            return False
        in_line = np.bincount(line[bulbs].ravel(), minlength=line.max() + 1)
        beside = np.append(bulbs, False)[board.sides].sum(1)
        lit = in_line[line[clues == NONE]].any(1)
        return bool((in_line <= 1).all() and lit.all() and (beside == clues)[clues >= 0].all())

    def layout_of(self, cells: int | None, vocabulary: int | None = None) -> Layout:
        layout = self.encoding.canvas_layout(round(cells**0.5) if cells else self.canvas or 26)
        if cells not in (None, layout.cells) or vocabulary not in (None, layout.vocabulary):
            raise MulloverError(f"a Light-Up model has a square canvas and {layout.vocabulary} kinds of token")
        return layout
