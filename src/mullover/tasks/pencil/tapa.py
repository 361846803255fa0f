"""Tapa: the shaded cells form one wall without a 2x2 block, and a clue gives the lengths of the runs around it."""

import re

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import PuzzleError
from mullover.tasks.pencil import urls
from mullover.tasks.pencil.board import NONE, RING, Board, is_wall
from mullover.tasks.pencil.encoding import FIRST_CLUE, PencilEncoding, by_node, wall_relations
from mullover.tasks.pencil.notation import Notation
from mullover.tasks.pencil.rings import CLUES, FITS, rings
from mullover.tasks.pencil.task import PencilTask
from mullover.tasks.structure import Groups, Neighbours, Relation

# In a URL, a clue of several runs is two base-36 digits: a first number, plus the runs as the digits of some base.
_PACKING = {2: (360, 6), 3: (396, 4), 4: (460, 2)}
# For each clue: that there is one, how many of its runs are "?", 1, 2 and so on, and which it is. The last is `NONE`.
_RUNS = np.array([[1, *np.bincount(np.array(clue, int), minlength=9)] for clue in CLUES])
_FEATURES = np.pad(np.hstack([_RUNS, np.eye(len(CLUES))]), ((0, 1), (0, 0)))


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
    """A clue has a copy for each cell around it. The copy hears the ring clockwise from its cell, which hears it.

    So a clue is learned once, and not once for each of the eight sides.
    """

    def copies(self, board: Board) -> NDArray[np.int64]:
        return _faces(board)[0]

    def relations(self, board: Board) -> tuple[Relation, ...]:
        (clues, sides), cells = _faces(board), board.clues.size
        rings, told = np.full((2, cells + len(clues), 8), -1)
        rings[cells:] = board.around[:, RING][clues[:, None], (sides[:, None] + np.arange(8)) % 8]
        told[rings[cells:, 0], sides] = cells + np.arange(len(clues))
        clued = board.clues.ravel() != NONE
        clue = np.where(clued, clued.cumsum() - 1, -1)[np.append(np.arange(cells), clues)]
        return (
            *wall_relations(board, len(clues)),
            Neighbours("clue", told),
            Groups("copies", by_node(clue), "sum"),
            *(Neighbours(f"ring {turn}", rings[:, turn]) for turn in range(8)),
        )

    def features(self, board: Board) -> list[NDArray[np.generic]]:
        return [_FEATURES[np.append(np.full(board.clues.size, NONE), board.clues.flat[self.copies(board)])]]

    def vocabulary(self, cells: int) -> int:
        return FIRST_CLUE + len(CLUES)


def _faces(board: Board) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each clue's cell, once for each side on which the board goes on, and that side, counted clockwise."""
    clues, sides = np.nonzero((board.clues.reshape(-1, 1) != NONE) & (board.around[:, RING] >= 0))
    return clues, sides


class Tapa(PencilTask):
    name = "tapa"
    encoding = TapaEncoding()
    notation = TapaNotation()

    def keeps_rules(self, board: Board, marked: NDArray[np.bool_]) -> bool:
        clues = board.clues.ravel()
        return is_wall(board, marked) and bool(FITS[clues, rings(board, marked)][clues != NONE].all())
