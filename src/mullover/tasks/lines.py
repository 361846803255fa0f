"""The quickest way to a task of one's own: a puzzle to a line, and one character for each variable of an answer."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from mullover.tasks import tables
from mullover.tasks.base import Answer, Example, Invalid, P, PuzzleError, Task


class LineTask(Task[P]):
    """Its files are lists of puzzles, or tables with a header such as `question,answer`. `#` begins a comment."""

    symbols = "0123456789"  # of an answer's values

    @abstractmethod
    def parse(self, text: str) -> P:
        """The inverse of `write`. A `ValueError` or a `PuzzleError` makes the puzzle invalid."""

    def read(self, lines: Iterable[str]) -> Iterator[Example[P] | Invalid]:
        rest = iter(lines)
        head = list(islice(rest, tables.LOOK_AHEAD))
        rows: Iterable[tables.Row | Invalid]
        if header := tables.find_header(head, bool):
            rows = tables.read_rows(header, chain(head[header.line :], rest), lambda text: False)
        else:
            texts = enumerate(map(str.strip, chain(head, rest)), 1)
            skipped = "", *tables.PUZZLE_COLUMNS
            rows = (tables.Row(n, text, None) for n, text in texts if text.lower() not in skipped and text[0] != "#")
        for row in rows:
            yield row if isinstance(row, Invalid) else self._entry(row)

    def _entry(self, row: tables.Row) -> Example[P] | Invalid:
        """The text may hold a # of its own, so it is tried whole first."""
        for text in dict.fromkeys([row.puzzle, re.sub(r"\s+(#|//).*", "", row.puzzle)]):
            try:
                return Example(row.line, self.parse(text), row.answer or None)
            except (ValueError, PuzzleError) as error:
                cause = tables.rounding(text) or str(error)
        return Invalid(row.line, cause)

    def read_answer(self, puzzle: P, text: str) -> Answer:
        variables, values = self.encoding.candidates(puzzle).shape
        if len(text) != variables or not set(text) <= set(self.symbols[:values]):
            raise PuzzleError(f"it must be {variables} of the characters {self.symbols[:values]}")
        return np.array([self.symbols.index(mark) for mark in text])

    def write_answer(self, puzzle: P, answer: Answer) -> str:
        return "".join(self.symbols[value] for value in answer)

    def draw(self, puzzle: P, answer: Answer | None = None) -> str:
        return self.write(puzzle) + ("" if answer is None else f"\n{self.write_answer(puzzle, answer)}")
