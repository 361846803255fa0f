"""Tapa: the shaded cells form one wall without a 2x2 block, and a clue gives the lengths of the runs around it."""

import re

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import PuzzleError
from mullover.tasks.boards import SIDES
from mullover.tasks.pencil import urls
from mullover.tasks.pencil.board import NONE, Board, is_wall
from mullover.tasks.pencil.encoding import FIRST_CLUE, PencilEncoding, wall_relations
from mullover.tasks.pencil.notation import Notation
from mullover.tasks.pencil.rings import CLUES, FITS, rings
from mullover.tasks.pencil.task import PencilTask
from mullover.tasks.structure import Neighbours, Relation

# In a URL, a clue of several runs is two base-36 digits: a first number, plus the runs as the digits of some base.
_PACKING = {2: (360, 6), 3: (396, 4), 4: (460, 2)}
# [clues, 10]: there is a clue, and how many of its runs are "?", 1, 2 and so on. The last row serves `NONE`.
_FEATURES = np.array([[1, *np.bincount(np.array(clue, int), minlength=9)] for clue in CLUES] + [[0] * 10])


def _index(runs: list[int]) -> int:
    clue = tuple(sorted(runs))
    if clue not in CLUES:
        shown = " ".join(str(run or "?") for run in runs[:9])
        raise PuzzleError(f"the clue {shown} is out of range; such runs do not fit in the 8 cells around it")
    return CLUES.index(clue)


class TapaNotation(Notation):
    kind = "tapa"

    def clue(self, token: str) -> int:
        marks = token.replace(",", "").replace(" ", "")
        if not re.fullmatch("0|[1-9?]+", marks):
            raise PuzzleError(f"{token[:20]!r} is no clue of tapa, which is 0, or a digit or a ? for each run")
        return _index([0 if mark == "?" else int(mark) for mark in marks if mark != "0"])

    def spell(self, clue: int) -> str:
        return "".join(str(run or "?") for run in sorted(CLUES[clue], key=lambda run: run or 9)) or "0"

    def decode(self, rows: int, columns: int, body: str) -> Board:
        def clues(code: str) -> list[int]:
            if len(code) == 1:
                return [self.clue({"9": "1111", ".": "?"}.get(code, code))]
            for count, (first, base) in _PACKING.items():
                if 0 <= (packed := int(code, 36) - first) < base**count:
                    return [_index([packed // base**place % base for place in range(count)])]
            raise PuzzleError(f"the URL has {code!r} where a clue should be")

        cells = urls.read_cells(body, rows * columns, re.compile("[0-9.]|[a-f][0-9a-z]"), clues, "cells")
        return Board(np.reshape(cells, (rows, columns)))

    def encode(self, board: Board) -> str:
        def code(clue: int) -> str:
            runs = CLUES[clue]
            if len(runs) < 2 or runs == (1, 1, 1, 1):
                return {"1111": "9", "?": "."}.get(self.spell(clue), self.spell(clue))
            first, base = _PACKING[len(runs)]
            return np.base_repr(first + sum(run * base**place for place, run in enumerate(runs[::-1])), 36).lower()

        return urls.write_cells("" if clue == NONE else code(clue) for clue in board.clues.ravel().tolist())


class TapaEncoding(PencilEncoding):
    def relations(self, board: Board) -> tuple[Relation, ...]:
        """A clue and the cells around it hear each other, and know on which side."""
        clued = board.clues.ravel() != NONE
        ring = np.where(clued[:, None] != clued[board.around], board.around, -1)
        return *wall_relations(board), *(Neighbours(side, ring[:, n]) for n, side in enumerate(SIDES))

    def features(self, board: Board) -> list[NDArray[np.generic]]:
        return [_FEATURES[board.clues.ravel()]]

    def vocabulary(self, cells: int) -> int:
        return FIRST_CLUE + len(CLUES)


class Tapa(PencilTask):
    name = "tapa"
    encoding = TapaEncoding()
    notation = TapaNotation()

    def keeps_rules(self, board: Board, marked: NDArray[np.bool_]) -> bool:
        clues = board.clues.ravel()
        return is_wall(board, marked) and bool(FITS[clues, rings(board, marked)][clues != NONE].all())
