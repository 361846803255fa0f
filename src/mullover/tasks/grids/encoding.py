"""Grids on a canvas. An output's size is predicted as in TRM's ARC data: an edge is drawn below and beside it.

A variable is a cell of the canvas, and its value a colour, the edge, or beyond the edge, which no loss sees.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError, choose, require_between
from mullover.tasks.base import Answer, Encoding, Symmetry
from mullover.tasks.tokens import Layout, Tokens

Grid = NDArray[np.int64]  # [rows, columns] of colours, as the user numbers them

LONGEST_SIDE = 64
MOST_COLOURS = 256
AUGMENTATIONS = "mirrors", "turns", "colours", "all-colours"


@dataclass(frozen=True)
class Canvas:
    rows: int
    columns: int
    colours: tuple[int, ...]
    augment: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_between(1, LONGEST_SIDE, rows=self.rows, columns=self.columns)
        require_between(1, MOST_COLOURS, colours=len(self.colours))
        for name in self.augment:
            choose("augmentation", name, dict.fromkeys(AUGMENTATIONS))
        if list(self.colours) != sorted(set(self.colours)) or ("turns" in self.augment and self.rows != self.columns):
            raise MulloverError("the colours must rise, and a canvas that is turned must be square")

    @property
    def edge(self) -> int:
        return len(self.colours)

    def place(self, grid: Grid) -> Answer:
        return self.frame(np.searchsorted(self.colours, grid))

    def frame(self, values: Grid) -> Answer:
        whole = np.full((self.rows, self.columns), self.edge + 1)
        whole[: len(values) + 1, : values.shape[1] + 1] = self.edge
        whole[: len(values), : values.shape[1]] = values
        return whole.ravel()

    def crop(self, answer: Answer) -> Grid:
        inside = answer.reshape(self.rows, self.columns) < self.edge
        values = answer.reshape(inside.shape)[: inside[:, 0].sum(), : inside[0].sum()]
        grid: Grid = np.array(self.colours)[values]
        return grid

    def decode(self, scores: NDArray[np.float32]) -> Answer:
        """The first row and column each end at their first edge. Within, each cell has its best colour."""
        colours = scores[:, : self.edge].reshape(self.rows, self.columns, -1)
        ended = scores[:, self.edge].reshape(self.rows, self.columns) > colours.max(2)
        rows, columns = (1 + int(np.append(line[1:], True).argmax()) for line in (ended[:, 0], ended[0]))
        return self.frame(colours[:rows, :columns].argmax(2))


class GridsEncoding(Encoding[Grid]):
    def __init__(self, canvas: Canvas | None) -> None:
        self._canvas, self.augments = canvas, bool(canvas and canvas.augment)

    @property
    def canvas(self) -> Canvas:
        if self._canvas is None:
            raise MulloverError("the task grids is known only from a model that was trained on it")
        return self._canvas

    def candidates(self, puzzle: Grid) -> NDArray[np.bool_]:
        return np.ones((self.canvas.rows * self.canvas.columns, self.canvas.edge + 2), np.bool_)

    @functools.cached_property
    def _blank(self) -> Tokens:
        canvas = self.canvas
        shape, cells = (canvas.rows, canvas.columns), canvas.rows * canvas.columns
        layout = Layout(f"grids of up to {canvas.rows}x{canvas.columns}", cells, canvas.edge + 2, shape)
        choices = np.tile(np.append(np.arange(1, canvas.edge + 2), 0), (cells, 1))
        return Tokens(layout, np.zeros(cells, np.int64), choices, np.indices(shape).reshape(2, -1), canvas.decode)

    def tokens(self, puzzle: Grid) -> Tokens:
        blank = self._blank
        return Tokens(blank.layout, blank.spell(self.canvas.place(puzzle)), blank.choices, blank.places, blank.decoder)

    def augment(self, puzzle: Grid, answers: Sequence[Answer], rng: np.random.Generator) -> tuple[Grid, list[Answer]]:
        canvas, relabel = self.canvas, self._relabelling(rng)
        flips = rng.integers(2, size=2) * ("mirrors" in canvas.augment)
        turns = int(rng.integers(4)) * ("turns" in canvas.augment)

        def seen(grid: Grid) -> Grid:
            return canvas.crop(relabel[canvas.place(np.rot90(np.flip(grid, tuple(np.flatnonzero(flips))), turns))])

        return seen(puzzle), [canvas.place(seen(canvas.crop(answer))) for answer in answers]

    @property
    def has_symmetries(self) -> bool:
        return self._transposes or any("colours" in name for name in self.canvas.augment)

    def restate(self, puzzle: Grid, rng: np.random.Generator) -> tuple[Grid, Symmetry]:
        """Only what leaves an output in the canvas's corner whatever its size: other colours, and transposing."""
        canvas, relabel = self.canvas, self._relabelling(rng)
        source = np.arange(canvas.rows * canvas.columns).reshape(canvas.rows, -1)
        symmetry = Symmetry((source.T if self._transposes and rng.integers(2) else source).ravel(), relabel)
        return canvas.crop(symmetry.apply(canvas.place(puzzle))), symmetry

    @property
    def _transposes(self) -> bool:
        return {"mirrors", "turns"} <= set(self.canvas.augment)

    def _relabelling(self, rng: np.random.Generator) -> NDArray[np.int64]:
        canvas, relabel = self.canvas, np.arange(self.canvas.edge + 2)
        moved = np.flatnonzero(
            np.array(canvas.colours) != 0 if "colours" in canvas.augment else np.zeros(canvas.edge, np.bool_)
        )
        moved = np.arange(canvas.edge) if "all-colours" in canvas.augment else moved
        relabel[moved] = rng.permutation(moved)
        return relabel
