"""Nurikabe: the shaded cells form one wall without a 2x2 block, and each island has one clue, which is its size."""

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.boards import components
from mullover.tasks.pencil import urls
from mullover.tasks.pencil.board import NONE, UNKNOWN, Board, is_wall
from mullover.tasks.pencil.encoding import FIRST_CLUE, PencilEncoding, one_hot, wall_relations
from mullover.tasks.pencil.notation import Notation, require_range
from mullover.tasks.pencil.task import PencilTask
from mullover.tasks.structure import Regions, Relation

_LARGEST_ISLAND = 65_535


class NurikabeNotation(Notation):
    kind = "nurikabe"

    def checked(self, board: Board) -> Board:
        return require_range(board, 1, min(board.clues.size, _LARGEST_ISLAND), "an island's size is")

    def decode(self, rows: int, columns: int, body: str) -> Board:
        return Board(np.reshape(urls.read_numbers(body, rows * columns, "cells"), (rows, columns)))

    def encode(self, board: Board) -> str:
        return urls.write_numbers(board.clues.ravel().tolist())


class NurikabeEncoding(PencilEncoding):
    def relations(self, board: Board) -> tuple[Relation, ...]:
        unshaded = Regions("unshaded", board.sides, 0, decided_only=True, rim=True)
        return *wall_relations(board), unshaded, Regions("maybe unshaded", board.sides, 0)

    def features(self, board: Board) -> list[NDArray[np.generic]]:
        clues = board.clues.ravel()
        return [clues != NONE, clues == UNKNOWN, clues.clip(min=0) / 3, one_hot(clues - 1, 3)]

    def vocabulary(self, cells: int) -> int:
        return FIRST_CLUE + cells + 1


class Nurikabe(PencilTask):
    name = "nurikabe"
    encoding = NurikabeEncoding()
    notation = NurikabeNotation()

    def keeps_rules(self, board: Board, marked: NDArray[np.bool_]) -> bool:
        if not is_wall(board, marked):
            return False
        island, clued = components(~marked.ravel(), board.sides), np.flatnonzero(board.clues != NONE)
        sizes, clues = np.bincount(island[island >= 0]), board.clues.ravel()[clued]
        one_each = np.array_equal(np.sort(island[clued]), np.arange(len(sizes)))
        return one_each and bool(((sizes[island[clued]] == clues) | (clues == UNKNOWN)).all())
