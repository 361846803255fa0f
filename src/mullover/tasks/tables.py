"""Tables of puzzles: a header that names the columns, then a row for each puzzle."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from mullover.tasks.base import Invalid

PUZZLE_COLUMNS = ("question", "questions", "puzzle", "puzzles", "quiz", "quizzes", "problem", "input")
ANSWER_COLUMNS = ("answer", "answers", "solution", "solutions")
DELIMITERS = ",;\t"


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    puzzle_column: int
    answer_column: int | None


@dataclass(frozen=True)
class Row:
    line: int
    puzzle: str
    answer: str | None


def find_header(head: Sequence[str], resembles_puzzle: Callable[[str], bool]) -> Header | None:
    """The first line that names a column under which a puzzle stands. Lines above it are titles."""
    for index, line in enumerate(head):
        for delimiter in DELIMITERS:
            if delimiter not in line:
                continue
            names = [name.strip(" \"'").lower() for name in line.split(delimiter)]
            below = (text.split(delimiter) for text in head[index + 1 :])
            named = [column for column, name in enumerate(names) if name in PUZZLE_COLUMNS]
            rows = list(below) if named else []
            filled = [c for c in named if any(c < len(row) and resembles_puzzle(row[c]) for row in rows)]
            if filled:
                answer = next((column for column, name in enumerate(names) if name in ANSWER_COLUMNS), None)
                return Header(index + 1, delimiter, filled[0], answer)
    return None


def read_rows(header: Header, lines: Iterable[str]) -> Iterator[Row | Invalid]:
    """The rows of `lines`, which follow the header. Empty rows, comments and repeated headers are skipped."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=header.delimiter, skipinitialspace=True)
    while True:
        line = header.line + reader.line_num + 1
        try:
            fields = dict(enumerate(field.strip() for field in next(reader)))
        except StopIteration:
            return
        except csv.Error as error:
            yield Invalid(line, f"the row cannot be split into columns ({error}); is a quote left open?")
            continue
        puzzle = fields.get(header.puzzle_column, "")
        if not any(fields.values()) or puzzle.lower() in PUZZLE_COLUMNS:
            continue
        if fields[0].startswith("#") and (header.puzzle_column == 0 or len(fields) <= header.puzzle_column):
            continue
        if puzzle:
            yield Row(line, puzzle, None if header.answer_column is None else fields.get(header.answer_column))
        else:
            yield Invalid(line, "the puzzle's column is empty")
