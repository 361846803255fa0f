"""Files of questions, perhaps with answers: tables with or without a header, and plain lists."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise

from mullover.tasks import tables
from mullover.tasks.base import Example, Invalid
from mullover.tasks.pairs.facts import MOST_CELLS, Facts


def read(lines: Iterable[str], facts: Facts | None) -> Iterator[Example[str] | Invalid]:
    """Without facts, any text is taken as a question, and must have its answer beside it."""
    rest = iter(lines)
    head = list(islice(rest, tables.LOOK_AHEAD))
    header = tables.find_header(head, bool) or _unnamed_columns(head, facts)
    if header is None and facts is None:
        first = next((number for number, line in enumerate(head, 1) if line.strip()), None)
        yield from [Invalid(first, "a table with the columns question and answer should begin here")] if first else []
    elif header is None:
        assert facts is not None
        yield from _listed(chain(head, rest), facts)
    else:
        spaces = " " in facts.marks + facts.values if facts else _has_spaces(head[header.line :], header)

        def resembles(text: str) -> bool:
            return _resembles(text, facts) if facts else not re.match(r"#+ ?[^\W\d_]{3,}[ :]", text)

        for row in tables.read_rows(
            header, chain(head[header.line :], rest), resembles, spaces_count=spaces, hashes=True
        ):
            yield row if isinstance(row, Invalid) else _checked(row, facts)


def wrong_length(text: str, cells: int, what: str) -> str:
    """Why a string has another length, as far as that shows."""
    stripped = text.isdigit() and text[0] != "0" and "0" in text and len(text) < cells
    lost = "; a spreadsheet may have stripped its leading zeros" * stripped
    return tables.rounding(text) or f"{what} has {len(text):,} symbols, and the others have {cells:,}{lost}"


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _unnamed_columns(head: Sequence[str], facts: Facts | None) -> tables.Header | None:
    """The first column, or two side by side, that most lines fill with strings of one length."""
    votes: Counter[tuple[str, int, int | None, int]] = Counter()
    firsts: dict[tuple[str, int], int] = {}
    for delimiter in (d for d in tables.DELIMITERS if not facts or d not in facts.marks):
        for number, line in enumerate(head):
            fields = [field.strip() for field in _split(line, delimiter)]
            for column, (first, second) in enumerate(pairwise([*fields, ""])):
                paired = len(first) == len(second) > 0
                if len(fields) > 1 and (_resembles(first, facts) if facts else paired):
                    votes[delimiter, column, column + 1 if paired else None, len(first)] += 1
                    firsts.setdefault((delimiter, column), number)
                    break
    if not votes or (facts and 2 * votes.total() < sum(_resembles(line, facts) for line in head)):
        return None
    (delimiter, question, answer, _), _ = votes.most_common(1)[0]
    # Lines above the first pair are titles, unless they have its columns and so are damaged rows.
    start = firsts[delimiter, question]
    while start and delimiter in head[start - 1] and not re.search(r"[a-z]{4}", head[start - 1]):
        start -= 1
    return tables.Header(start, delimiter, question, answer)


def _has_spaces(lines: Sequence[str], header: tables.Header) -> bool:
    fields = (_split(line, header.delimiter)[header.puzzle_column :] for line in lines)
    inside = [" " in row[0].strip() for row in fields if len(row) > 1]
    return 2 * sum(inside) > len(inside)


def _resembles(text: str, facts: Facts) -> bool:
    """Whether it is a question, or what is left of one."""
    known = sum(mark in facts.marks for mark in text)
    whole = len(text) == facts.cells and (len(text) > 24 or " " not in text) and 4 * known >= len(text)
    return whole or bool(tables.rounding(text)) or (2 * known > len(text) and 3 * len(text) > facts.cells)


def _listed(lines: Iterable[str], facts: Facts) -> Iterator[Example[str] | Invalid]:
    """A question to a line, or as the rows of a grid. A comment or a name may stand beside it."""
    first, rows = 0, ""
    for number, line in enumerate(chain(lines, [""]), 1):
        text = line if " " in facts.marks else line.strip()
        if "#" not in facts.marks:
            text = re.sub(r"\s*#.*", "", text)
        if "/" not in facts.marks:
            text = re.sub(r"\s*//.*", "", text)
        if " " not in facts.marks:
            words = [word.strip("\"'") if "'" not in facts.marks else word for word in text.split()]
            text = next((word for word in words if len(word) == facts.cells), "".join(words))
        clean = bool(text) and set(text) <= set(facts.marks)
        is_row = clean and 1 < len(text) <= facts.cells // 2 and facts.cells % len(text) == 0
        if rows and (not is_row or len(rows) % len(text)):
            yield Invalid(first, wrong_length(rows, facts.cells, "the question"))
            rows = ""
        if is_row:
            first, rows = first if rows else number, rows + text
            if len(rows) == facts.cells:
                yield Example(first, rows)
                rows = ""
        elif text.lower() not in tables.PUZZLE_COLUMNS and (clean or _resembles(text, facts)) and text.strip():
            yield _checked(tables.Row(number, text, None), facts)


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
