"""A pencil puzzle as a network sees it: what the four have in common."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError
from mullover.tasks.base import Encoding, Symmetry
from mullover.tasks.boards import random_view
from mullover.tasks.pencil.board import NONE, Board, Grid, Table, blocks, with_borders
from mullover.tasks.structure import Groups, Neighbours, Regions, Relation, Structure
from mullover.tasks.tokens import Layout, Tokens

OUTSIDE, UNDECIDED, SHADED, UNSHADED, FIRST_CLUE = range(1, 6)  # tokens, as in ICS


class PencilEncoding(Encoding[Board]):
    augments = True
    outside = OUTSIDE  # the token of the ring around a board on a canvas

    def given(self, board: Board) -> NDArray[np.bool_]:
        """[rows, columns]: the cells that are 0 from the start."""
        has_clue: NDArray[np.bool_] = board.clues != NONE
        return has_clue

    def candidates(self, puzzle: Board) -> NDArray[np.bool_]:
        value = np.where(self.given(puzzle), 0, -1 if puzzle.pins is None else puzzle.pins)
        live: NDArray[np.bool_] = puzzle.spread(value)[:, None] != np.array([1, 0])
        return live

    @abstractmethod
    def relations(self, board: Board) -> tuple[Relation, ...]: ...

    @abstractmethod
    def features(self, board: Board) -> list[NDArray[np.generic]]:
        """Arrays of the shape [V] or [V, F], for the cells and then for any copies."""

    def structure(self, puzzle: Board) -> Structure:
        if puzzle.canvas is not None:
            raise MulloverError("a narrower takes boards of any size as they are; a canvas is for the latent recipes")
        each = np.column_stack(self.features(puzzle)).astype(np.float32)
        features = np.column_stack([np.tile(np.arange(2, dtype=np.float32), len(each)), each.repeat(2, 0)])
        return Structure(len(each), 2, self.relations(puzzle), features, copies=self.copies(puzzle))

    def copies(self, board: Board) -> NDArray[np.int64] | None:
        return None

    def vocabulary(self, cells: int) -> int:
        """For boards of up to so many cells."""
        raise NotImplementedError

    def spellings(self, board: Board) -> tuple[Grid, Grid, Grid]:
        """Each cell's token while it is undecided, as a 0 and as a 1."""
        given, clue = self.given(board), FIRST_CLUE + board.clues.clip(min=0)
        return np.where(given, clue, UNDECIDED), np.where(given, clue, UNSHADED), np.full_like(clue, SHADED)

    def layout(self, puzzle: Board) -> Layout:
        rows, columns = puzzle.clues.shape
        if puzzle.canvas is None or max(rows, columns) > puzzle.canvas - 2:
            return Layout(f"{rows}x{columns} boards", rows * columns, self.vocabulary(rows * columns), (rows, columns))
        return self.canvas_layout(puzzle.canvas)

    def canvas_layout(self, side: int) -> Layout:
        return Layout(f"boards of up to {side - 2}x{side - 2}", side**2, self.vocabulary((side - 2) ** 2), (side, side))

    def fit(self, puzzle: Board, layout: Layout) -> Board:
        side = layout.places[0]
        fits = layout == self.canvas_layout(side) and max(puzzle.clues.shape) <= side - 2
        return puzzle if puzzle.canvas == (canvas := side if fits else None) else replace(puzzle, canvas=canvas)

    def tokens(self, puzzle: Board) -> Tokens:
        layout, live = self.layout(puzzle), self.candidates(puzzle)
        blank, *values = self.spellings(puzzle)
        inputs = blank if puzzle.pins is None else np.choose(puzzle.pins + 1, [blank, *values])
        choices = np.column_stack([puzzle.spread(value, self.outside, self.outside) for value in values]) * live
        return Tokens(layout, puzzle.spread(inputs, self.outside), choices, np.indices(layout.places).reshape(2, -1))

    def pin(self, puzzle: Board, variable: int, value: int) -> Board:
        pins = puzzle.spread(np.full_like(puzzle.clues, -1) if puzzle.pins is None else puzzle.pins.copy())
        pins[variable] = value
        return replace(puzzle, pins=puzzle.crop(pins))

    def restate(self, puzzle: Board, rng: np.random.Generator) -> tuple[Board, Symmetry]:
        """One of the eight turns and mirrors; of an oblong board off a canvas, one of the four that keep its shape."""
        rows, columns = puzzle.clues.shape
        view = random_view(rows, columns, rng, turns=rows == columns or puzzle.canvas is not None)
        clues, pins = puzzle.clues.ravel()[view], None if puzzle.pins is None else puzzle.pins.ravel()[view]
        turned = Board(clues)
        if puzzle.borders is not None:
            beyond = np.where(puzzle.borders, puzzle.sides, -2)[view.ravel()]
            turned = with_borders(clues, (np.append(view, -1)[turned.sides][..., None] == beyond[:, None]).any(2))
        turned = replace(turned, pins=pins, canvas=puzzle.canvas)
        inside = puzzle.spread(np.ones_like(puzzle.clues)) == 1
        source = turned.spread(np.flatnonzero(inside)[view], -1, -1)
        source[source < 0] = np.flatnonzero(~inside)
        return turned, Symmetry(source, np.arange(2))


def by_node(table: Table) -> Table:
    """Both of a cell's candidates are in its groups."""
    return table.repeat(2, 0)


def one_hot(numbers: NDArray[np.int64], count: int) -> NDArray[np.bool_]:
    hot: NDArray[np.bool_] = numbers.reshape(-1, 1) == np.arange(count)
    return hot


def wall_relations(board: Board, copies: int = 0) -> tuple[Relation, ...]:
    """What the rules about Nurikabe's and Tapa's shaded wall span. Copies have no part in it."""
    sides, block = (
        np.vstack([table, np.full((copies, 4), -1, np.int32)]) for table in (board.sides, blocks(*board.clues.shape))
    )
    return (
        Neighbours("beside", sides),
        Groups("block", by_node(block), "sum"),
        Regions("shaded", sides, 1, decided_only=True, rim=True),
        Regions("maybe shaded", sides, 1, pool="soft", assembly="all maybe shaded"),
    )
