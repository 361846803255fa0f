"""The `grids` task: its options, and its parts put together."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mullover import settings
from mullover.errors import choose, require_between
from mullover.tasks.base import Answer, Example, Findings, Invalid, PuzzleError, Task, described
from mullover.tasks.grids import reader
from mullover.tasks.grids.encoding import AUGMENTATIONS, LONGEST_SIDE, Canvas, Grid, GridsEncoding


class Grids(Task[Grid]):
    """Args:
    canvas: the side of the largest grid that the model is to take; by default it is as large as the examples need.
    augment: what leaves the task the same, with commas between: "mirrors", "turns", "colours" (any shuffle of all
        but 0) or "all-colours".
    """

    name = "grids"
    encoding: GridsEncoding

    def __init__(self, canvas: int | None = None, augment: str = "") -> None:
        require_between(1, LONGEST_SIDE, canvas=canvas)
        names = augment.lower().replace("color", "colour").replace(",", " ").split()
        known = {name: name for name in AUGMENTATIONS}
        self.side, self.augment = canvas, tuple(sorted({choose("augmentation", name, known) for name in names}))
        self.encoding = GridsEncoding(None)

    def learn(self, examples: Sequence[Example[Grid]]) -> Findings:
        grids, faults, first = [], [], dict[str, Example[Grid]]()
        for example in examples:
            try:
                grids += [example.puzzle, reader.as_grid(json.loads(example.label or ""))]
            except PuzzleError as error:
                faults.append(example.fault(f"the output is malformed: {error}"))
            if (twin := first.setdefault(reader.write(example.puzzle), example)).label != example.label:
                faults.append(example.fault(f"{twin.where} has the same input and another output"))
        if faults:
            return Findings({}, "", faults)
        rows, columns = np.max([grid.shape for grid in grids], 0).tolist()
        if self.side or "turns" in self.augment:
            rows = columns = self.side or max(rows, columns)
        colours = tuple(np.unique(np.concatenate([grid.ravel() for grid in grids])).tolist())
        changes = f"They are augmented by {' and '.join(self.augment)}" if self.augment else "Nothing is augmented"
        report = f"{len(examples):,} examples in {len(colours)} colours, on a canvas of {rows}x{columns}. {changes}."
        return Findings(settings.plain(Canvas(rows, columns, colours, self.augment)), report)

    def knowing(self, facts: Mapping[str, Any]) -> "Grids":
        task = Grids()
        task.facts, task.encoding = facts, GridsEncoding(described(Canvas, facts))
        return task

    def read(self, lines: Iterable[str]) -> Iterator[Example[Grid] | Invalid]:
        for entry in reader.read(lines):
            unfit = self._unfit(entry.puzzle) if self.facts and isinstance(entry, Example) else None
            yield entry.fault(f"the input {unfit}") if unfit and isinstance(entry, Example) else entry

    def read_answer(self, puzzle: Grid, text: str) -> Answer:
        try:
            grid = reader.as_grid(json.loads(text))
        except ValueError as error:
            raise PuzzleError("it is no JSON") from error
        if unfit := self._unfit(grid):
            raise PuzzleError(f"it {unfit}")
        return self.encoding.canvas.place(grid)

    def write(self, puzzle: Grid) -> str:
        return reader.write(puzzle)

    def write_answer(self, puzzle: Grid, answer: Answer) -> str:
        return reader.write(self.encoding.canvas.crop(answer))

    def draw(self, puzzle: Grid, answer: Answer | None = None) -> str:
        grid = puzzle if answer is None else self.encoding.canvas.crop(answer)
        width = max(len(str(colour)) for colour in grid.flat)
        return "\n".join(" ".join(f"{colour:{width}}" for colour in row) for row in grid.tolist())

    def scored(self, answer: Answer) -> NDArray[np.bool_]:
        return answer <= self.encoding.canvas.edge

    def _unfit(self, grid: Grid) -> str | None:
        canvas = self.encoding.canvas
        if len(grid) > canvas.rows or grid.shape[1] > canvas.columns:
            limit = f"{canvas.rows}x{canvas.columns}"
            return f"is {len(grid)}x{grid.shape[1]}, and the model's canvas is {limit}; train with a larger --canvas"
        if len(odd := np.setdiff1d(grid, canvas.colours)):
            return f"has the colour {odd[0]}, which the training examples do not"
        return None
