"""The maze task: its options, and its parts put together."""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError, require_between, require_whole
from mullover.tasks.base import Answer, Example, Invalid, PuzzleError, Task
from mullover.tasks.maze import generator, grid, reader
from mullover.tasks.maze.encoding import MazeEncoding, layout_of
from mullover.tasks.maze.grid import GOAL, LONGEST_SIDE, MARKS, OPEN, PATH, START, WALL, Maze
from mullover.tasks.tokens import Layout


class Mazes(Task[Maze]):
    """Args:
    size: the rows of a generated maze; 30 by default.
    width: the columns, where a file does not show them, or of a generated maze that is not square.
    length: the fewest moves from a generated maze's start to its goal.
    """

    name = "maze"
    encoding = MazeEncoding()
    one_answer = True  # of several shortest paths, the label's is to be learned

    def __init__(self, size: int | None = None, width: int | None = None, length: int | None = None) -> None:
        require_whole(1, size=size, width=width, length=length)
        require_between(1, LONGEST_SIDE, size=size, width=width)
        self.size, self.width, self.length = size, width, length

    def read(self, lines: Iterable[str]) -> Iterator[Example[Maze] | Invalid]:
        return reader.read(lines, self.width)

    def read_answer(self, puzzle: Maze, text: str) -> Answer:
        marks = re.sub("[/\n]", "", reader.normalise(text)).strip()
        # Spaces at its ends are easily lost or added, and the start shows where it belongs.
        marks = (" " * (grid.find(puzzle, START) - marks.find("S")) + marks).ljust(puzzle.cells.size)
        if marks.replace("o", " ") != grid.spell(puzzle.cells):
            raise PuzzleError("it must be the maze itself, with o on some open cells")
        answer: Answer = (np.frombuffer(marks.encode(), np.uint8) == ord("o")).astype(np.int64)
        return answer

    def write(self, puzzle: Maze) -> str:
        rows, columns = puzzle.cells.shape
        return ("" if rows == columns else "/").join(map(grid.spell, puzzle.cells))

    def write_answer(self, puzzle: Maze, answer: Answer) -> str:
        return grid.spell(np.where(answer == 1, PATH, puzzle.cells.ravel()))

    def draw(self, puzzle: Maze, answer: Answer | None = None) -> str:
        cells = puzzle.cells if answer is None else np.where(answer.reshape(puzzle.cells.shape), PATH, puzzle.cells)
        rule = "─" * cells.shape[1]
        return "\n".join([f"┌{rule}┐", *(f"│{grid.spell(row)}│" for row in cells), f"└{rule}┘"])

    def check(self, puzzle: Maze, answer: Answer) -> bool:
        return grid.is_solution(puzzle, answer)

    def excerpt(self, puzzle: Maze, answer: Answer, rng: np.random.Generator) -> tuple[Maze, Answer]:
        """The start and the goal move to two cells of the path, and the piece between them is the answer."""
        on_path = (answer.reshape(puzzle.cells.shape) == 1) | (puzzle.cells == START) | (puzzle.cells == GOAL)
        place, _ = grid.flood(on_path, grid.find(puzzle, START))
        first, last = np.sort(rng.choice(place.max() + 1, 2, replace=False))
        cells = np.select([place == first, place == last, puzzle.cells.ravel() == WALL], [START, GOAL, WALL], OPEN)
        return Maze(cells.reshape(on_path.shape)), ((first < place) & (place < last)).astype(np.int64)

    def layout_of(self, cells: int | None, vocabulary: int | None = None) -> Layout:
        if vocabulary not in (None, len(MARKS)):
            raise MulloverError(f"a maze has {len(MARKS)} kinds of token, not {vocabulary}")
        cells = cells or (self.size or 30) * (self.width or self.size or 30)
        columns = self.width or math.isqrt(cells)
        if cells % columns or (self.width is None and columns * columns != cells):
            raise MulloverError(f"{cells:,} cells are no square maze; give the right number of columns with --width")
        return layout_of(cells // columns, columns)

    def write_tokens(self, tokens: NDArray[np.int64]) -> str:
        return grid.spell(np.where((tokens > 0) & (tokens < len(MARKS)), tokens, 0))

    def generate(self, rng: np.random.Generator) -> tuple[Maze, Answer]:
        rows = self.size or 30
        columns = self.width or rows
        length = self.length or generator.usual_length(rows, columns)
        if length > 0.7 * rows * columns:
            raise MulloverError(f"a {rows}x{columns} maze has no room for a path of {length} moves")
        return generator.generate(rows, columns, length, rng)
