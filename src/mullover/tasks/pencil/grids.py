"""Text grids: which lines are rows, and what their cells are."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mullover.tasks.base import PuzzleError
from mullover.tasks.pencil.notation import BLANKS, Cells, Notation

_WORD = re.compile(r"(?![xX]+(?![^\W\d_]))[^\W\d_]{2,}")
_NAMES = re.compile(r"\s*(\w{1,3}[\s,;]+)+\w{0,3}\s*|\s*[A-Za-z0-9]+\s*")  # a row of a room map may be all letters
_HEADINGS = re.compile(r"(?i)rooms?|areas?|regions?|clues|problem|puzzle|heyawake|easy|medium|hard|pzprv|\bno\W*\d")
_RULE = re.compile(r"\s*(`{3}.*|[=*~+─┌┐└┘]{3,}|//.*)\s*")
# These may be rows too, of one character to a cell.
_LABEL = re.compile(r" *(\d+ *[x\N{MULTIPLICATION SIGN}] *\d\d+|#? *\d+[.):]?|(?i:no)\W*\d+|\d{4}-\d\d-\d\d) *")
_NOTE = re.compile(r"\s+(#\s*[^\W\d_xX]|//).*|\s+[A-Za-z][a-z]{3,}[\w ]*$")
LINING = re.compile(r"\s*([+├][-─+┼]+[+┤]|\|(\s*:?-{3,}:?\s*\|)+)\s*")  # between the rows of a ruled grid


@dataclass(frozen=True)
class Block:
    line: int
    cells: Cells
    size: tuple[int, ...] | None = None  # as a line above it states

    @property
    def has_blanks(self) -> bool:
        return any(cell in BLANKS for row in self.cells for cell in row)

    def checked(self) -> Cells:
        rows, columns = len(self.cells), len(self.cells[0])
        if self.size and sorted(self.size) != sorted((rows, columns)):
            raise PuzzleError(f"its first line says {self.size[0]} by {self.size[1]}, and the grid is {rows}x{columns}")
        return self.cells


def without_note(text: str) -> str:
    """A row without a comment or some words after it. Any other line stays as it is."""
    bare = _NOTE.sub("", text)
    return (
        bare
        if re.search(r"[-._][\s,;|]*[-._\d]|\d[\s,;|]*[-._][\s,;|]*[-._\d]", bare) and not _WORD.search(bare)
        else text
    )


def is_row(text: str, notation: Notation, beside: Sequence[str] = ()) -> bool:
    """A row with a slip in it is still a row. A title has a word, and few blanks.

    Where a line could be either, it is a row if it is as wide as one `beside` it.
    """
    if not text.strip(" ") or _RULE.fullmatch(text):
        return False
    rows = [other for other in beside if other.strip() and _width(other) == _width(text)]
    if _LABEL.fullmatch(text):
        return any(_LABEL.fullmatch(row) or is_row(row, notation) for row in rows) or not beside
    if not _WORD.search(text):
        return True
    if notation.has_rooms and not _HEADINGS.search(text) and re.fullmatch(r"[\w\s,;]+", text):
        if _NAMES.fullmatch(text) and not re.fullmatch(r"\s*[A-Z][a-z]+(\s+\d+)?\s*", text):
            return True
        return any(re.fullmatch(r"[\w\s,;]+", row) and not _HEADINGS.search(row) for row in rows)
    marks = re.sub(r"[\s,;]", "", text)
    few_letters = 2 * sum(map(str.isalpha, marks)) < len(marks) + bool(rows)
    return few_letters and bool(re.search(r"[-._][\s,;]*[-._\d]", text)) and not re.search(r"[^\W\d_]{4}", text)


def _width(text: str) -> int:
    cells = re.split(r"[\s,;|]+", text.strip())
    return len(cells) if len(cells) > 1 else len(cells[0])


def split(rows: Sequence[str]) -> Cells:
    """By tabs, semicolons or commas if every row has them, else by spaces if any has, else a cell to a character."""
    rows = [re.sub("│", "|", row) for row in rows]
    ruled = [re.sub(r"^\s*\||\|\s*$", "", row).split("|") for row in rows]
    if all(len(row) > 1 and all(len(cell.split()) < 2 for cell in row) for row in ruled):
        return [[cell.strip() for cell in row] for row in ruled]
    rows = [re.sub(r"[|\r\n]", " ", row) for row in rows]
    for delimiter in "\t;,":
        spaced = delimiter == "," and any(re.search(r"[^\s,] +[-._]", row) for row in rows)  # Tapa's "1,2 - -"
        if all(delimiter in row for row in rows) and not spaced:
            return [[cell.strip() for cell in next(csv.reader([row[:100_000]], delimiter=delimiter))] for row in rows]
    if any(len(row.split()) > 1 for row in rows):
        return [row.split() for row in rows]
    return [list(row.strip()) for row in rows]


def blocks(lines: Sequence[tuple[int, str]], notation: Notation) -> Iterator[Block]:
    """Rows with nothing between them: one grid, or Heyawake's clues and room map."""
    first, rows = lines[0][0], [text for _, text in lines]
    stated = re.fullmatch(r"\s*([0-9]{1,3}) *[x ] *([0-9]{1,3}) *", rows[0])
    size = None
    if stated and (len(rows) == 1 or len(split(rows[1:])[0]) > max(3, _width(rows[0]) * ("x" in rows[0]))):
        size, rows = (int(stated[1]), int(stated[2])), rows[1:]
    # A spreadsheet's empty rows are no board, but for Heyawake's, whose rooms may all be without a clue.
    if not any(row.strip(' \t,;"') for row in rows) and not (notation.has_rooms and len(rows) > 2):
        return
    if len(rows) == 1 and re.fullmatch(r"\s*(#?\s*\d+|-{3,})\s*", rows[0]):
        return  # a puzzle's number, or a rule between two puzzles
    whole = Block(first, split(rows), size)
    blanks = [Block(first, [row]).has_blanks for row in whole.cells]
    if notation.has_rooms and any(blanks) and not blanks[-1]:
        end = len(blanks) - blanks[::-1].index(True)  # the last rows of the clues may have no blank
        end = len(rows) // 2 if len(rows) % 2 == 0 and end < len(rows) // 2 and not any(blanks[end:]) else end
        if len(rows) - end > 1 or len(rows) == 2:
            yield from (Block(first, split(rows[:end]), size), Block(first + end, split(rows[end:])))
            return
    yield whole
