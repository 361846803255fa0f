"""Files of questions, perhaps with answers: tables with or without a header, and plain lists."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from mullover.tasks import tables
from mullover.tasks.base import Example, Invalid
from mullover.tasks.pairs.facts import MOST_CELLS, Facts

_NO_TABLE = "no two columns hold strings of one length; name them question and answer in a header"
_NUMBER_OR_DATE = re.compile(r"\d{1,3}[.):]?|\d{4}-\d\d-\d\d")


def read(lines: Iterable[str], facts: Facts | None) -> Iterator[Example[str] | Invalid]:
    """Without facts, any text is taken as a question, and must have its answer beside it."""
    rest = iter(lines)
    head = list(islice(rest, tables.LOOK_AHEAD))
    header = tables.find_header(head, bool)
    if header is None or header.answer_column is None:
        found = _columns(head, facts)
        if header is None:
            header = found
        elif found and found.delimiter == header.delimiter and found.puzzle_column == header.puzzle_column:
            header = replace(header, answer_column=found.answer_column)
    if header is not None:
        yield from _table(header, head[header.line :], rest, facts)
    elif facts is not None:
        yield from _listed(chain(head, rest), facts)
    elif first := next((number for number, line in enumerate(head, 1) if line.strip()), None):
        yield Invalid(first, tables.rounding("\n".join(head)) or _NO_TABLE)


def wrong_length(text: str, cells: int, what: str) -> str:
    """Why a string has another length, as far as that shows."""
    stripped = text.isdigit() and text[0] != "0" and "0" in text and len(text) < cells
    lost = "; a spreadsheet may have stripped its leading zeros" * stripped
    return tables.rounding(text) or f"{what} has {len(text):,} symbols, and the others have {cells:,}{lost}"


def _table(
    header: tables.Header, head: Sequence[str], rest: Iterator[str], facts: Facts | None
) -> Iterator[Example[str] | Invalid]:
    rows = (_fields(line, header.delimiter)[header.puzzle_column :] for line in head)
    questions = [row[0] for row in rows if row]

    def uses(mark: str) -> bool:
        return mark in facts.marks + facts.values if facts else 2 * sum(mark in q for q in questions) > len(questions)

    cells = facts.cells if facts else statistics.mode([*map(len, questions)] or [0])

    def resembles(text: str) -> bool:
        return abs(len(text) - cells) <= cells // 8 and not (facts and _is_title(text, facts))

    for row in tables.read_rows(header, chain(head, rest), resembles, spaces_count=uses(" "), hashes=uses("#")):
        yield row if isinstance(row, Invalid) else _checked(row, facts)


def _fields(line: str, delimiter: str) -> list[str]:
    """Spaces at a field's ends count only if it has some inside."""
    try:
        fields = next(csv.reader([re.sub(f'(?<={delimiter}) +(?=")', "", line)], delimiter=delimiter), [])
    except csv.Error:
        return []
    return [field if " " in field.strip() else field.strip() for field in fields]


def _columns(head: Sequence[str], facts: Facts | None) -> tables.Header | None:
    """Where no header names them: the columns that most rows fill with the longest strings of one length."""
    filled = sum(bool(line.strip()) for line in head)
    for delimiter in (d for d in tables.DELIMITERS if not facts or d not in facts.marks):
        rows = [row if len(row := _fields(line, delimiter)) > 1 else [] for line in head]
        votes = Counter((len(field), column) for row in rows for column, field in enumerate(row) if field)
        most = max(votes.values(), default=0)
        usual = sorted((key for key, count in votes.items() if 2 * count >= most), key=lambda key: (-key[0], key[1]))
        lengths = Counter(length for length, _ in usual)
        cells = facts.cells if facts else next((length for length, count in lengths.items() if count > 1), 0)
        if not (columns := [column for length, column in usual if length == cells][:2]):
            continue
        if facts and sum(len(line.strip()) == cells for line in head) > filled // 2:
            continue  # a list, with a remark beside some
        whole = [row for row in rows if all(column < len(row) and len(row[column]) == cells for column in columns)]
        marks = [set("".join(row[column] for row in whole)) for column in columns]
        if len(columns) == 2 and marks[0] < marks[1]:  # the question has the blank besides
            columns.reverse()
        known = set().union(*marks)
        # Lines above the first row are titles, unless they begin like a row and so are damaged ones.
        near = (
            any(tables.rounding(f) or (2 * len(f) > cells and set(f) <= known) for f in _fields(line, delimiter))
            for line in head
        )
        start = next((number for number, is_row in enumerate(near) if is_row), 0)
        return tables.Header(start, delimiter, columns[0], columns[1] if len(columns) == 2 else None)
    return None


def _is_title(text: str, facts: Facts) -> bool:
    """A word, a rule, a number or a date. Anything else is taken as meant for a question."""
    strange = [mark for mark in text if mark not in facts.marks]
    if facts.cells >= 25 and _NUMBER_OR_DATE.fullmatch(text):
        return True
    if len(text) == facts.cells and (len(text) > 24 or 2 * len(strange) <= len(text)):
        return False
    wordy = 2 * sum(map(str.isalpha, strange)) >= len(text) and len(set(strange)) > 1
    return wordy or (len(strange) == len(text) and set(text) <= set("-=+*~`"))


def _listed(lines: Iterable[str], facts: Facts) -> Iterator[Example[str] | Invalid]:
    """A question to a line, or as the rows of a grid. A comment or a name may stand beside it."""
    first, rows = 0, list[str]()
    for number, line in enumerate(chain(lines, [""]), 1):
        text = _bare(line, facts, within_grid=bool(rows))
        if set(text) <= set("-+=") - set(facts.marks) and text:
            continue  # a rule, which may lie within a grid
        is_text = not text.strip() or text.lower() in tables.PUZZLE_COLUMNS or _is_title(text, facts)
        width = len(rows[0]) if rows else len(text)
        is_row = not is_text and 1 < width <= facts.cells // 2 and not facts.cells % width and len(text) < 2 * width
        if rows and not is_row:
            yield _checked(tables.Row(first, "".join(rows), None), facts)
            rows = []
        if is_row:
            first, rows = first if rows else number, [*rows, text]
            if len(rows) * width == facts.cells:
                ragged = Invalid(first, "the rows of this grid differ in length")
                yield ragged if len({*map(len, rows)}) > 1 else _checked(tables.Row(first, "".join(rows), None), facts)
                rows = []
        elif not is_text:
            yield _checked(tables.Row(number, text, None), facts)


def _bare(line: str, facts: Facts, within_grid: bool) -> str:
    """Without comments, names, quotes and separators, as far as those are not among the symbols."""
    for comment in ("#", "//"):
        line = line if comment[0] in facts.marks else line.partition(comment)[0]
    separators = "".join(mark for mark in " \t,;|\"'" if mark not in facts.marks)
    for delimiter in (d for d in tables.DELIMITERS if d in separators and len(facts.blanks) == 1):
        cells = [cell.strip() for cell in line.split(delimiter)]
        # A spreadsheet's row. An empty one is a row of blanks only within a grid.
        if len(cells) > 3 and not facts.cells % len(cells) and max(*map(len, cells), within_grid) == 1:
            return "".join(cell or facts.blanks for cell in cells)
    words = re.split(f"[{separators}]", line) if separators else [line]
    return next((word for word in words if len(word) == facts.cells and not _is_title(word, facts)), "".join(words))


def _checked(row: tables.Row, facts: Facts | None) -> Example[str] | Invalid:
    text = row.puzzle
    if len(text) > MOST_CELLS:
        return Invalid(row.line, f"the question has {len(text):,} symbols, and the most is {MOST_CELLS:,}")
    if (rounded := tables.rounding(text)) and (facts is None or len(text) != facts.cells):
        return Invalid(row.line, rounded)
    if facts and len(text) != facts.cells:
        return Invalid(row.line, wrong_length(text, facts.cells, "the question"))
    if facts and (odd := next((n for n, mark in enumerate(text) if mark not in facts.marks), None)) is not None:
        return Invalid(row.line, f"symbol {odd + 1} is {text[odd]!r}, and the model knows only {facts.marks!r}")
    return Example(row.line, text, row.answer or None)
