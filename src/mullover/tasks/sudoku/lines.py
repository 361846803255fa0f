"""What one line of a Sudoku file is: whole puzzles, a row of a grid, a gap, or a title."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from mullover.tasks.base import Invalid
from mullover.tasks.sudoku.grid import BOXES
from mullover.tasks.sudoku.symbols import BLANKS
from mullover.tasks.tables import rounding

SIZE_OF_LENGTH = {size * size: size for size in BOXES}

_BARS = "|!│┃║¦"
_WORD = re.compile(r"[\w.*?·-]+")
_MARK = re.compile(r"[0-9.xX_*?·-]")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*|//.*")  # but not a spreadsheet's error, such as #REF!
_NUMBERED = re.compile(r"\s*#[0-9]{1,6}[\s,;:)]")
_CELL = re.compile(r"\S?|[0-9]{2}|[0-9]{1,2}\.0")
_DATE = re.compile(r"\d{4}[-/.]\d\d[-/.]\d\d([ T][\d:]+)?|\d\d[-/.]\d\d[-/.]\d{4}")
_RULE = re.compile(rf"[-=+*~_.:'`\s{_BARS}\u2500-\u257f]*")
_DECORATION = re.compile(rf"[\s,;:/+\[\](){{}}'\"{_BARS}]+")


@dataclass(frozen=True)
class Found:
    """A whole puzzle's cells, not yet interpreted."""

    line: int
    cells: Sequence[str]
    label: str | None = None
    box_columns: int | None = None  # if the drawing shows it


@dataclass(frozen=True)
class GridRow:
    line: int
    cells: Sequence[str]
    box_columns: int | None = None
    doubtful: bool = False  # only dashes, say, or only commas: a row of blanks, or only a separator


@dataclass(frozen=True)
class Gap:
    ends_grid: bool  # a title does; an empty line may lie between two bands


def resembles_puzzle(text: str) -> bool:
    """Whether the text is a puzzle on one line, or what is left of one."""
    if rounding(text):
        return True
    text = _DECORATION.sub("", text)
    if len(text) > 200:
        return bool(re.fullmatch(r"[\w.*?·-]+", text)) and len(re.findall(r"[q-wyzQ-WYZ]", text)) < 10
    return len(text) >= 12 and len(_MARK.findall(text)) >= 0.75 * len(text)


def classify(number: int, line: str) -> Sequence[Found | GridRow | Gap | Invalid]:
    """Nothing for a comment or a ruled line."""
    if not line.strip(" \u00a0"):
        return [Gap(ends_grid=False)]
    text = without_comment(line)
    if whole := _whole_puzzles(number, text):
        return whole
    if text != line and (text.strip() or _NUMBERED.match(line)) and (whole := _whole_puzzles(number, line)):
        return whole  # what looked like a comment was a label: "Puzzle #1", or an address
    if odd := _with_unknown_blank(number, line):
        return [odd]
    if not text.strip():
        return [GridRow(number, text.split("\t"), doubtful=True)] if text.count("\t") >= 3 else []
    if rounded := find_rounding(number, text):
        return [rounded]

    cells = split_cells(text)
    if not any(cells) and not text.strip(' ,;\t"'):
        return [GridRow(number, cells, doubtful=True)] if len(cells) >= 4 else [Gap(ends_grid=False)]
    if _RULE.fullmatch(text) and (set(cells) != {"."} or "+" in text):
        return [GridRow(number, cells, doubtful=True)] if len(set(cells)) == 1 and len(cells) in BOXES else []
    # A puzzle that lacks a cell must not pass for a title, whatever stands beside it.
    damaged = [word for word in _puzzle_words(text) if len(word) > 24]
    if damaged and len(cells) not in SIZE_OF_LENGTH:
        return [Found(number, damaged[0])]
    if _is_title(text, cells):
        return [Gap(ends_grid=True)]
    if len(cells) > 24:
        return [Found(number, cells)]
    parts = [part for part in re.split(f"[{_BARS}]", text) if part.strip()]
    return [GridRow(number, cells, len(cells) // len(parts) if len(parts) in (2, 3) else None)]


def split_cells(text: str) -> Sequence[str]:
    """A string if each cell is one character; else a list, in which an empty cell is a blank."""
    inner = text.strip(" \n")
    if opening := re.match(r"(\w+ *= *)?([\w.]+\()?[\[({]", inner):  # as in a program
        inner = re.sub(r"[\[\](){}]", "", inner[opening.end() :]).strip(" ,;")
    for delimiter in ",;\t|":
        fields = [field.strip(" \"'") for field in inner.split(delimiter)]
        if delimiter == "|" and not fields[0] and not fields[-1]:
            fields = fields[1:-1]
        if len(fields) >= 4 and sum(not _CELL.fullmatch(field) for field in fields) <= len(fields) // 9:
            if len(fields) - 1 in (*BOXES, *SIZE_OF_LENGTH) and not fields[-1]:
                fields.pop()  # a delimiter after the last cell
            if len(fields) in (*BOXES, *SIZE_OF_LENGTH) or delimiter != "|":
                return fields
    tokens = _DECORATION.sub(" ", inner).split()
    joined = "".join(tokens)
    numbered = len(tokens) in (16, 256) and all(len(token) <= 2 for token in tokens)
    listed = len(tokens) == 9 and len(joined) != 81 and len({*map(len, tokens)}) > 1
    return tokens if (numbered or listed) and len(joined) > len(tokens) else joined


def without_comment(text: str) -> str:
    """Wide digits, no-break spaces, en dashes and "…" for three dots become the plain characters too."""
    return _COMMENT.sub("", unicodedata.normalize("NFKC", text)).replace("\u2013", "-")


def find_rounding(number: int, text: str) -> Invalid | None:
    return Invalid(number, cause) if (cause := rounding(text)) else None


def explain_length(cells: Sequence[str]) -> str:
    cause = f"it has {len(cells)} cells, and a Sudoku has 16, 36, 81 or 256"
    if isinstance(cells, str) and cells.isdigit() and cells[0] != "0" and "0" in cells and len(cells) < 81:
        return f"{cause}; a spreadsheet may have stripped its leading zeros"
    return cause


def _puzzle_words(text: str) -> list[str]:
    """The words that are puzzles or answers, whole or nearly so, and not dates, hashes or rules."""

    def qualifies(word: str) -> bool:
        if len(word) < 60:
            return sum(mark in f"123456{BLANKS}" for mark in word.upper()) >= 0.9 * len(word)
        return resembles_puzzle(word)

    return [word for word in _WORD.findall(text) if len(word) >= 13 and word.strip("-_*") and qualifies(word)]


def _has_blanks(word: str) -> bool:
    zero_is_symbol = len(word) == 256 and word.count("0") == 16
    return bool(set(word.upper().replace("0", "" if zero_is_symbol else "0")) & set(BLANKS))


def _whole_puzzles(number: int, text: str) -> list[Found]:
    """Puzzles that stand as one word, perhaps with an answer, a name or markup beside them."""
    words = _puzzle_words(text)
    length = max((len(word) for word in words if len(word) in SIZE_OF_LENGTH), default=None)
    if length is None or (length == 16 and len(words) in (1, 16) and words == _WORD.findall(text)):
        return []  # sixteen cells alone may be a row of a 16x16 board: the lines around them will tell
    words = [word for word in words if len(word) > 0.8 * length]
    puzzles = [word for word in words if _has_blanks(word)]
    if len(puzzles) > 1 or len(words) > 2:
        return [Found(number, word) for word in puzzles or words]
    puzzle, *answer = sorted(words, key=_has_blanks, reverse=True)
    return [Found(number, puzzle, answer[0] if answer else None)]


def _with_unknown_blank(number: int, line: str) -> Found | GridRow | None:
    """Digits and one other mark make a puzzle or a row, so that the mark gets named."""
    cells = _DECORATION.sub("", line)
    marks = [mark for mark in cells if not mark.isdigit()]
    if len(marks) < 2 or len(set(marks)) > 1 or marks[0].upper() in f"{BLANKS}\u2013…":
        return None
    if len(marks) == len(cells) and not marks[0].isalpha():  # a ruled line
        return None
    if len(cells) in BOXES:
        return GridRow(number, cells)
    return Found(number, cells) if len(cells) in SIZE_OF_LENGTH else None


def _is_title(text: str, cells: Sequence[str]) -> bool:
    if _DATE.fullmatch(text.strip()) or len(cells) < 4:
        return True
    marks = "".join(cell[:1] or "." for cell in cells)
    if len(cells) >= 14 and re.fullmatch(r"[0-9A-P.X_*?·-]+|[0-9a-p.x_*?·-]+", marks):
        return False  # a row of a 16x16 board
    share = len(_MARK.findall(marks)) / len(marks)
    return share < (0.75 if re.search(r"[^\W\d_xX]{2}", text) else 0.5)
