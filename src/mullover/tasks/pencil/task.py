"""What the four pencil tasks have in common: their options, their files and their answers."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from mullover.errors import require_between, require_whole
from mullover.tasks.base import Answer, Example, Invalid, PuzzleError, Task
from mullover.tasks.pencil import drawing
from mullover.tasks.pencil.board import LONGEST_SIDE, Board, Grid
from mullover.tasks.pencil.encoding import PencilEncoding
from mullover.tasks.pencil.notation import Notation
from mullover.tasks.pencil.reader import read
from mullover.tasks.teaching import Teacher

_LARGEST_GENERATED = 30
_SKETCHED_SIDES = [5, 6, 7, 7, 8, 8, 9, 9, 10, 10, 10, 11, 12, 14, 17]


class PencilTask(Task[Board]):
    """Args:
    size: the rows of a generated board; 10 by default.
    width: its columns, if it is not square.
    canvas: for training a latent reasoner on boards of several sizes, the side of a square that holds them all, with a
        cell to spare on each side.
    """

    encoding: PencilEncoding
    one_answer = True
    notation: ClassVar[Notation]
    filled = "█"  # draws a cell whose value is 1

    def __init__(self, size: int | None = None, width: int | None = None, canvas: int | None = None) -> None:
        require_whole(1, size=size, width=width, canvas=canvas)
        require_between(3, _LARGEST_GENERATED, size=size, width=width)
        require_between(3, LONGEST_SIDE + 2, canvas=canvas)
        self.size, self.width, self.canvas = size, width, canvas

    def read(self, lines: Iterable[str]) -> Iterator[Example[Board] | Invalid]:
        for entry in read(lines, self.notation):
            try:
                yield replace(entry, puzzle=self._placed(entry.puzzle)) if isinstance(entry, Example) else entry
            except PuzzleError as error:
                yield Invalid(entry.line, str(error))

    def read_answer(self, puzzle: Board, text: str) -> Answer:
        marks = re.sub(r"[\s/]", "", text)
        if not re.fullmatch("[01]*", marks) or len(marks) != puzzle.clues.size:
            raise PuzzleError(f"it must be a 0 or a 1 for each of the {puzzle.clues.size:,} cells")
        values = np.frombuffer(marks.encode(), np.uint8).astype(np.int64) - ord("0")
        return puzzle.spread(values.reshape(puzzle.clues.shape))

    def write(self, puzzle: Board) -> str:
        return self.notation.url(puzzle)

    def write_answer(self, puzzle: Board, answer: Answer) -> str:
        return (puzzle.crop(answer) + ord("0")).astype(np.uint8).tobytes().decode()

    def draw(self, puzzle: Board, answer: Answer | None = None) -> str:
        return drawing.draw(puzzle, self.notation.spell, None if answer is None else puzzle.crop(answer), self.filled)

    def check(self, puzzle: Board, answer: Answer) -> bool:
        if answer.shape != (puzzle.canvas**2 if puzzle.canvas else puzzle.clues.size,) or (answer >> 1).any():
            return False
        return self.keeps_rules(puzzle, puzzle.crop(answer) == 1)

    @abstractmethod
    def keeps_rules(self, board: Board, marked: NDArray[np.bool_]) -> bool: ...

    # The setter's tools hold a solver. Importing them only here shows that solving does without.

    def generate(self, rng: np.random.Generator) -> tuple[Board, Answer]:
        from mullover.tasks.pencil.setting.generator import unique_puzzle

        rows = self.size or 10
        return self._with_answer(*unique_puzzle(self.name, rows, self.width or rows, rng))

    def sketch(self, rng: np.random.Generator) -> tuple[Board, Answer]:
        from mullover.tasks.pencil.setting.generator import any_puzzle

        rows, columns = rng.choice(_SKETCHED_SIDES, 2).tolist()
        return self._with_answer(*any_puzzle(self.name, self.size or rows, self.width or self.size or columns, rng))

    def teacher(self, puzzle: Board) -> Teacher:
        from mullover.tasks.pencil.setting.solver import Solver

        return Solver(self.name, puzzle)

    def _with_answer(self, board: Board, answer: Grid) -> tuple[Board, Answer]:
        placed = self._placed(board)
        return placed, placed.spread(answer.reshape(board.clues.shape))

    def _placed(self, board: Board) -> Board:
        if self.canvas is not None and max(board.clues.shape) > self.canvas - 2:
            rows, columns = board.clues.shape
            raise PuzzleError(f"a {rows}x{columns} board needs a canvas of {max(rows, columns) + 2}, not {self.canvas}")
        return replace(board, canvas=self.canvas)
