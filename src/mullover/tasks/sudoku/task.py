"""The Sudoku task: its options, and its parts put together."""

from collections.abc import Iterable, Iterator

import numpy as np

from mullover.errors import MulloverError, choose
from mullover.tasks.base import Answer, Example, Invalid, Task
from mullover.tasks.sudoku import grid, reader
from mullover.tasks.sudoku.encoding import SudokuEncoding
from mullover.tasks.sudoku.grid import BOXES, SYMBOLS, Grid
from mullover.tasks.sudoku.symbols import HEXADECIMAL, LETTERS, read_answer


class Sudoku(Task[Grid]):
    """Without options, each puzzle's size, boxes and symbols are read from the puzzle.

    Args:
        size: 4, 6, 9 or 16.
        box: rows by columns, such as "3x2".
        symbols: those of a 16x16 board: "123456789ABCDEFG", "0123456789ABCDEF" or "ABCDEFGHIJKLMNOP".
        givens: how many cells a generated puzzle shows.
    """

    name = "sudoku"
    encoding = SudokuEncoding()

    def __init__(
        self, size: int | None = None, box: str | None = None, symbols: str | None = None, givens: int | None = None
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
        self.givens = givens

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

    def generate(self, rng: np.random.Generator) -> tuple[Grid, Answer]:
        # Imported here so that solving never loads the classical solver that the generator needs.
        from mullover.tasks.sudoku.generator import generate

        box = self.form.box or BOXES[self.form.size or 9][0]
        cells, answer = generate(box, self.givens, rng)
        return Grid(box, cells, self.form.symbols or SYMBOLS[: box.size]), answer
