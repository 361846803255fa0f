"""The Sudoku task: its options, and its parts put together."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError, choose, span
from mullover.tasks.base import Answer, Example, Invalid, Task
from mullover.tasks.sudoku import grid, reader
from mullover.tasks.sudoku.encoding import SudokuEncoding, layout_of
from mullover.tasks.sudoku.grid import BOXES, SYMBOLS, Grid
from mullover.tasks.sudoku.symbols import HEXADECIMAL, LETTERS, read_answer
from mullover.tasks.tokens import Layout


class Sudoku(Task[Grid]):
    """Without options, each puzzle's size, boxes and symbols are read from the puzzle.

    Args:
        size: 4, 6, 9 or 16.
        box: rows by columns, such as "3x2".
        symbols: those of a 16x16 board: "123456789ABCDEFG", "0123456789ABCDEF" or "ABCDEFGHIJKLMNOP".
        givens: how many cells a generated puzzle shows, or a range to draw that from, such as "24-45".
    """

    name = "sudoku"
    encoding = SudokuEncoding()
    one_answer = True

    def __init__(
        self,
        size: int | None = None,
        box: str | None = None,
        symbols: str | None = None,
        givens: int | str | None = None,
    ) -> None:
        known = {str(shape): shape for shapes in BOXES.values() for shape in shapes}
        shape = None if box is None else choose("box", box.lower(), known)
        if symbols is not None:
            symbols = choose("symbols", symbols.upper(), {name: name for name in (SYMBOLS, HEXADECIMAL, LETTERS)})
        if size is not None and size not in BOXES:
            raise MulloverError(f"size must be 4, 6, 9 or 16, not {size}")
        sizes = {n for n in (size, shape and shape.size, symbols and len(symbols)) if n}
        if len(sizes) > 1:
            raise MulloverError("the options size, box and symbols describe boards of different sizes")
        self.form = reader.Form(next(iter(sizes), None), shape, symbols)
        self.givens = None if givens is None else span("givens", givens)

    def read(self, lines: Iterable[str]) -> Iterator[Example[Grid] | Invalid]:
        return reader.read(lines, self.form)

    def read_answer(self, puzzle: Grid, text: str) -> Answer:
        return read_answer(puzzle, text)

    def write(self, puzzle: Grid) -> str:
        return grid.spell(puzzle.cells, puzzle.symbols)

    def write_answer(self, puzzle: Grid, answer: Answer) -> str:
        return grid.spell(answer, puzzle.symbols)

    def draw(self, puzzle: Grid, answer: Answer | None = None) -> str:
        return grid.draw(puzzle.box, grid.spell(puzzle.cells if answer is None else answer, puzzle.symbols))

    def check(self, puzzle: Grid, answer: Answer) -> bool:
        return grid.is_solution(puzzle, answer)

    def layout_of(self, cells: int | None, vocabulary: int | None = None) -> Layout:
        for size in [self.form.size] if self.form.size else BOXES:
            if cells in (None, size * size) and vocabulary in (None, size + 2):
                return layout_of(self.form.box or BOXES[size][0])
        found = [f"{count} {what}" for count, what in ((cells, "cells"), (vocabulary, "kinds of token")) if count]
        raise MulloverError(f"no {'such ' * bool(self.form.size)}Sudoku has {' and '.join(found)}; 9x9 has 81 and 11")

    def write_tokens(self, tokens: NDArray[np.int64]) -> str:
        size = math.isqrt(len(tokens))
        known = (tokens >= 1) & (tokens <= size + 1)
        return grid.spell(np.where(known, tokens - 2, size), f"{(self.form.symbols or SYMBOLS)[:size]}!")

    def generate(self, rng: np.random.Generator) -> tuple[Grid, Answer]:
        # Imported here so that solving never loads the classical solver that the generator needs.
        from mullover.tasks.sudoku.generator import generate

        box = self.form.box or BOXES[self.form.size or 9][0]
        cells, answer = generate(box, self.givens, rng)
        return Grid(box, cells, self.form.symbols or SYMBOLS[: box.size]), answer
