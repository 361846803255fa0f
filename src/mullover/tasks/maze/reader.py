"""Maze files: drawn grids, one maze to a line, and tables. docs/maze.md lists the forms. A space is a cell."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, pairwise

import numpy as np

from mullover.tasks import tables
from mullover.tasks.base import Example, Invalid, PuzzleError
from mullover.tasks.maze.grid import LONGEST_SIDE, MARKS, OPEN, PATH, Maze

Line = tuple[int, str]

_FOREIGN = re.compile(r'[^# SGo/,;\t"]')
_WORD = re.compile(r"(?![.sgo]{3})(?!(.)\1\1)[a-z]{3}|[0-9]\s*$")  # as in a title
_FRAME = re.compile("^│(.*)│$|^[┌└]─*[┐┘]$")  # of our own drawings
_SPELLINGS = str.maketrans(".sgO\N{NO-BREAK SPACE}", " SGo ")
_TOKENS = str.maketrans({mark: chr(token) for token, mark in enumerate(MARKS)})


def read(lines: Iterable[str], width: int | None) -> Iterator[Example[Maze] | Invalid]:
    rest = iter(lines)
    head = list(islice(rest, tables.LOOK_AHEAD))
    if header := tables.find_header(head, _resembles_maze):
        for row in tables.read_rows(
            header, chain(head[header.line :], rest), _resembles_maze, spaces_count=True, hashes=True
        ):
            yield row if isinstance(row, Invalid) else _entry(row.line, row.puzzle.split("\n"), row.answer, width)
        return
    for drawn, group in groupby(
        _marked(_FRAME.sub(r"\1", line) for line in chain(head, rest)), lambda marked: marked[0]
    ):
        if drawn:
            yield from _block((line for _, line in group), width)


def normalise(text: str) -> str:
    """A dot may stand for an open cell, and so survive an editor that trims spaces."""
    return text.translate(_SPELLINGS)


def _resembles_maze(text: str) -> bool:
    marks = normalise(text)
    return bool(marks.strip(' "')) and 10 * len(_FOREIGN.findall(marks)) <= len(marks)


def _marked(lines: Iterable[str]) -> Iterator[tuple[bool, Line]]:
    """Each line, with whether it is part of a maze. A blank or faulty one is, beside a row of its length."""
    drawn_length, length = None, 0
    for number, (line, following) in enumerate(pairwise(chain(lines, [""])), 1):
        fits = len(line) == drawn_length or (len(line) == len(following) and _resembles_maze(following))
        ends = "S" in line and "G" in line and not _WORD.search(line)
        # Under a row: one that is cut short or has a note. Anywhere: one in other symbols, which holds an end.
        damaged = drawn_length is not None and 2 * len(re.findall("[#.]", line[:drawn_length])) > min(
            drawn_length, len(line)
        )
        foreign = len(line) > 2 and " " not in line.strip() and re.search("[SG]", line) and not _WORD.search(line + "|")
        foreign = foreign and len(line) in (len(following), length)
        drawn = bool(_resembles_maze(line) or ends or damaged or foreign or (line and fits and not _WORD.search(line)))
        length = len(line)
        drawn_length = len(line) if drawn else None
        yield drawn, (number, line)


def _block(lines: Iterator[Line], width: int | None) -> Iterator[Example[Maze] | Invalid]:
    """Lines with nothing between them: a maze each if most have a start or a goal, and otherwise one maze's rows."""
    head = list(islice(lines, tables.LOOK_AHEAD))
    ends = [("S" in marks) + ("G" in marks) for marks in (normalise(text) for _, text in head)]
    side = math.isqrt(len(head[0][1]))
    squares = len(head) == 2 and side >= 4 and side * side == len(head[0][1])  # likelier than a maze of two rows
    if len(head) == 1 or (2 in ends and (2 * sum(map(bool, ends)) > len(ends) or squares)):
        for number, text in chain(head, lines):
            question, _, answer = (part.strip('"') for part in re.sub("[;\t]", ",", text).partition(","))
            if len(head) > 1 or ends[0] or len(text) > 80:  # alone, a line of #s is only a rule
                yield _entry(number, [question], answer.partition(",")[0].strip('"') or None, width)
    else:
        yield _entry(head[0][0], [text for _, text in islice(chain(head, lines), LONGEST_SIDE + 1)], None, width)


def _entry(line: int, rows: Sequence[str], label: str | None, width: int | None) -> Example[Maze] | Invalid:
    try:
        marks = [normalise(row) for row in _without_margins(rows)]
        if stray := re.search("[^# SGo/]", "".join(marks)):
            raise PuzzleError(f"{stray[0]!r} is none of # (wall), space or . (open), S (start), G (goal) and o (path)")
        marks = _even(_cut(marks[0], width) if len(marks) == 1 else marks, width)
        text = "".join(marks)
        for mark, name in (("S", "start"), ("G", "goal")):
            if (count := text.count(mark)) != 1:
                found = f"{count} {name}s" if count else f"no {name}"
                hint = "; an empty line ends a maze, so write an open row with dots" * (len(rows) > 1 and not count)
                raise PuzzleError(f"the maze has {found} ({mark}), and needs exactly one{hint}")
    except PuzzleError as error:
        return Invalid(line, str(error))
    cells = np.frombuffer(text.translate(_TOKENS).encode(), np.uint8).astype(np.int64).reshape(len(marks), -1)
    label = label if label and label.strip() else text if "o" in text else None
    return Example(line, Maze(np.where(cells == PATH, OPEN, cells)), label)


def _without_margins(rows: Sequence[str]) -> Sequence[str]:
    """Where dots are the open cells, spaces around all the rows are not."""
    dotted = len(rows) > 1 and any("." in row for row in rows) and not any(" " in row.strip() for row in rows)
    bare = [row.strip() for row in rows]
    return bare if dotted and len(set(map(len, bare))) == 1 else rows


def _cut(text: str, width: int | None) -> list[str]:
    if "/" in text:
        return text.split("/")
    side = width or math.isqrt(len(text))
    if not side or len(text) % side or (width is None and side * side != len(text)):
        fault = f"do not fill rows of {width}" if width else "are no square; give the columns with --width"
        raise PuzzleError(f"its {len(text):,} cells {fault}, or restore any spaces that were trimmed from its ends")
    return [text[start : start + side] for start in range(0, len(text), side)]


def _even(rows: list[str], width: int | None) -> list[str]:
    """A short row may have lost an open cell or a wall, so it is filled only on the user's word."""
    if max(len(rows), *map(len, rows)) > LONGEST_SIDE:
        raise PuzzleError(f"a maze has at most {LONGEST_SIDE:,} rows and columns")
    if any("/" in row for row in rows):
        raise PuzzleError("a / parts the rows of a maze on one line, and has no place in a drawn one")
    indent = len(rows[0]) - len(rows[0].lstrip())
    if width is not None:
        rows = [row.rstrip().ljust(width) for row in rows]
    elif (
        len(rows) > 2
        and all(row.startswith("  ") for row in rows)
        and all(row[indent : indent + 1] in tuple("#SG") for row in rows)
    ):
        raise PuzzleError(
            f"it looks indented; remove that, or if the first columns are open, say --width {len(rows[0])}"
        )
    usual = width or Counter(map(len, rows)).most_common(1)[0][0]
    for number, row in enumerate(rows, 1):
        if len(row) != usual:
            longest = max(len(row.rstrip()) for row in rows)
            hint = f"; if an editor trimmed or added trailing spaces, say --width {longest}" * (width is None)
            raise PuzzleError(f"the rows are ragged: row {number} has {len(row)} cells, not {usual}{hint}")
    return rows
