"""Tables of puzzles: a header that names the columns, then a row for each puzzle."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from mullover.tasks.base import Invalid

PUZZLE_COLUMNS = ("question", "questions", "puzzle", "puzzles", "quiz", "quizzes", "problem", "input")
ANSWER_COLUMNS = ("answer", "answers", "solution", "solutions", "output", "target")
DELIMITERS = ",;\t"
LOOK_AHEAD = 200  # lines in which to find a header
_LONGEST_FIELD = 100  # lines
csv.field_size_limit(max(csv.field_size_limit(), 2**27))  # a large maze or graph is one field
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+0?[1-9]\d+")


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


def rounding(text: str) -> str | None:
    """The cause, if a spreadsheet has taken the text for a number."""
    found = _ROUNDED.search(text)
    return f"a spreadsheet has rounded it to {found[0]}; import it again as text" if found else None


def find_header(head: Sequence[str], resembles_puzzle: Callable[[str], bool]) -> Header | None:
    """The first line that names a column under which a puzzle stands. Lines above it are titles."""
    for index, line in enumerate(head):
        for delimiter in DELIMITERS:
            if delimiter not in line or line.startswith("# "):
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


def read_rows(
    header: Header,
    lines: Iterable[str],
    resembles_puzzle: Callable[[str], bool],
    *,
    spaces_count: bool = False,
    hashes: bool = False,
) -> Iterator[Row | Invalid]:
    """The rows of `lines`, which follow the header. Empty rows, comments and repeated headers are skipped.

    With `spaces_count`, a space at a field's end is part of the puzzle. With `hashes`, a puzzle may begin with a #.
    """
    padding = re.compile(
        f'(^|(?<={header.delimiter})) +(?="[^{header.delimiter}])|(?<=[^{header.delimiter}]") +(?={header.delimiter}|$)'
    )
    for line, text in _join_quoted(header, lines, resembles_puzzle):
        text = padding.sub("", text) if spaces_count else text  # outside quotes, they are no part of it
        try:
            split = next(csv.reader([text], delimiter=header.delimiter, skipinitialspace=not spaces_count))
        except csv.Error as error:
            yield Invalid(line, f"the row cannot be split into columns: {error}")
            continue
        fields = dict(enumerate(field if spaces_count else field.strip() for field in split))
        puzzle = fields.get(header.puzzle_column, "")
        if not any(map(str.strip, split)) or puzzle.strip().lower() in PUZZLE_COLUMNS:
            continue
        comment = fields[0].startswith(("#", "```")) and not (hashes and resembles_puzzle(fields[0]))
        if comment and (header.puzzle_column == 0 or len(fields) <= header.puzzle_column):
            continue
        if puzzle:
            yield Row(line, puzzle, None if header.answer_column is None else fields.get(header.answer_column))
        else:
            yield Invalid(line, "the puzzle's column is empty")


def _join_quoted(
    header: Header, lines: Iterable[str], resembles_puzzle: Callable[[str], bool]
) -> Iterator[tuple[int, str]]:
    """Each row with its line. A quoted field may span lines, but a stray quote swallows no puzzle."""
    opens = re.compile(rf'(^|{header.delimiter}) *"')
    start, pending = 0, ""
    for number, line in enumerate(lines, header.line + 1):
        if pending:
            fields = line.split(header.delimiter)[header.puzzle_column :]
            # Alone on its line, a short one may be a row of a grid that is drawn inside the quotes.
            whole = fields and resembles_puzzle(fields[0]) and (header.delimiter in line or len(line) > 60)
            if (whole and line.count('"') % 2 == 0) or number - start > _LONGEST_FIELD:
                yield start, pending
                pending = ""
        start, pending = (start, f"{pending}\n{line}") if pending else (number, line)
        if pending.count('"') % 2 == 0 or not opens.search(pending):
            yield start, pending
            pending = ""
    if pending:
        yield start, pending
