"""What one line of a Sudoku file is: whole puzzles, a row of a grid, a gap, or a title."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from mullover.tasks.base import Invalid
from mullover.tasks.sudoku.grid import BOXES
from mullover.tasks.sudoku.symbols import BLANKS

SIZE_OF_LENGTH = {size * size: size for size in BOXES}

_BARS = "|!│┃║¦"
_WORD = re.compile(r"[\w.*?·-]+")
_MARK = re.compile(r"[0-9.xX_*?·-]")
_COMMENT = re.compile(r"#.*|//.*")
_DATE = re.compile(r"\d{4}[-/.]\d\d[-/.]\d\d([ T][\d:]+)?|\d\d[-/.]\d\d[-/.]\d{4}")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d+")
_RULE = re.compile(rf"[-=+*~_.:'`\s{_BARS}\u2500-\u257f]*")
_STROKE = re.compile(r"--|==|__\+|\+_|[─━═]")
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
    doubtful: bool = False  # all dashes or all commas: a row of blanks, or only a separator


@dataclass(frozen=True)
class Gap:
    ends_grid: bool  # a title does; an empty line may lie between two bands


def resembles_puzzle(text: str) -> bool:
    """Whether the text is a puzzle on one line, or what is left of one."""
    if _ROUNDED.search(text):
        return True
    text = _DECORATION.sub("", text)
    if len(text) > 200:
        return bool(re.fullmatch(r"[\w.*?·-]+", text)) and len(re.findall(r"[q-wyzQ-WYZ]", text)) < 10
    return len(text) >= 12 and len(_MARK.findall(text)) >= 0.75 * len(text)


def classify(number: int, line: str) -> Sequence[Found | GridRow | Gap | Invalid]:
    """Nothing for a comment or a ruled line."""
    if not line.strip(" \u00a0"):
        return [Gap(ends_grid=False)]
    text = _COMMENT.sub("", unicodedata.normalize("NFKC", line))
    if not text.strip():
        return [GridRow(number, text.split("\t"), doubtful=True)] if text.count("\t") >= 3 else []
    if whole := _whole_puzzles(number, text):
        return whole
    if rounded := _ROUNDED.search(text):
        return [Invalid(number, spreadsheet_damage(rounded[0]))]

    cells = split_cells(text)
    if _RULE.fullmatch(text) and (_STROKE.search(text) or not text.strip(f" +{_BARS}")):
        plain = set(cells) == {"-"} and len(cells) in BOXES and "+" not in text
        return [GridRow(number, cells, doubtful=True)] if plain else []
    if not any(cells):
        return [GridRow(number, cells, doubtful=True)] if len(cells) >= 4 else [Gap(ends_grid=False)]
    if _is_title(text, cells):
        # A name beside a puzzle that lacks a cell must not pass for a title.
        damaged = [word for word in _WORD.findall(text) if len(word) > 24 and _is_puzzle_word(word)]
        return [Found(number, damaged[0])] if damaged else [Gap(ends_grid=True)]
    if len(cells) > 24:
        longest = max(_WORD.findall(text), key=len, default="")
        first = next((word for word in _WORD.findall(text) if len(word) > 24), longest)
        return [Found(number, first if len(cells) not in SIZE_OF_LENGTH and len(first) > 24 else cells)]
    parts = [part for part in re.split(f"[{_BARS}]", text) if part.strip()]
    return [GridRow(number, cells, len(cells) // len(parts) if len(parts) in (2, 3) else None)]


def split_cells(text: str) -> Sequence[str]:
    """A string if each cell is one character; else a list, in which an empty cell is a blank."""
    inner = text.strip(" \n")
    if inner.startswith(("[", "(", "{")):
        inner = re.sub(r"[\[\](){}]", "", inner).strip(" ,")
    for delimiter in ",;\t|":
        fields = [field.strip(" \"'") for field in inner.split(delimiter)]
        if delimiter == "|" and not fields[0] and not fields[-1]:
            fields = fields[1:-1]
        if len(fields) >= 4 and all(re.fullmatch(r"\S?|[0-9]{2}|[0-9]{1,2}\.0", field) for field in fields):
            if len(fields) - 1 in (*BOXES, *SIZE_OF_LENGTH) and not fields[-1]:
                fields.pop()  # a delimiter after the last cell
            if len(fields) in (*BOXES, *SIZE_OF_LENGTH) or delimiter != "|":
                return fields
    tokens = _DECORATION.sub(" ", inner).split()
    joined = "".join(tokens)
    numbered = len(tokens) in (16, 256) and all(len(token) <= 2 for token in tokens)
    listed = len(tokens) == 9 and len(joined) not in (*BOXES, *SIZE_OF_LENGTH) and len({*map(len, tokens)}) > 2
    return tokens if (numbered or listed) and len(joined) > len(tokens) else joined


def spreadsheet_damage(text: str) -> str:
    return f"a spreadsheet has rounded the puzzle to {text}; import the original again with that column as text"


def explain_length(cells: Sequence[str]) -> str:
    if isinstance(cells, str) and (rounded := _ROUNDED.search(cells)):
        return spreadsheet_damage(rounded[0])
    cause = f"it has {len(cells)} cells, and a Sudoku has 16, 36, 81 or 256"
    if isinstance(cells, str) and cells.isdigit() and cells[0] != "0" and "0" in cells and len(cells) < 81:
        return f"{cause}; a spreadsheet may have stripped its leading zeros"
    return cause


def _is_puzzle_word(word: str) -> bool:
    if len(word) < 60:  # a small board, and not a date, a hash or a long number
        return sum(mark in "123456" or mark in BLANKS for mark in word.upper()) >= 0.9 * len(word)
    return resembles_puzzle(word)


def _whole_puzzles(number: int, text: str) -> list[Found]:
    """Puzzles that stand as one word, perhaps with an answer, a name or markup beside them."""
    words = _WORD.findall(text)
    whole = [word for word in words if len(word) in SIZE_OF_LENGTH and _is_puzzle_word(word) and word.strip("-")]
    if len(whole) == 16 and len(whole[0]) == 16 and len(words) == 16:
        return []  # the rows of one board
    if words == whole and len(whole) == 1 and len(whole[0]) == 16:
        return []  # a 4x4 board or a row of a 16x16 one: the lines around it will tell
    puzzles = [word for word in whole if set(word.upper()) & set(BLANKS)]
    if whole and not puzzles and any(len(word) > 0.8 * len(whole[0]) for word in words if word not in whole):
        near = [w for w in words if w not in whole and len(w) > 0.8 * len(whole[0]) and _is_puzzle_word(w)]
        if near:  # only the answer is whole
            return [Found(number, near[0])]
    if len(puzzles) > 1 and len({*map(len, puzzles)}) == 1 and len(puzzles[0]) == 256 and len(whole) == 2:
        return [Found(number, *whole)] if whole[1].count("0") == 16 else [Found(number, w) for w in whole]
    if len(puzzles) > 1:
        return [Found(number, word) for word in puzzles]
    others = [word for word in whole if word not in puzzles]
    return [Found(number, *(puzzles + others)[:2])] if whole else []


def _is_title(text: str, cells: Sequence[str]) -> bool:
    if _DATE.fullmatch(text.strip()) or len(cells) < 4:
        return True
    marks = "".join(cell or "." for cell in cells)
    if len(cells) >= 14 and re.fullmatch(r"[0-9A-P.X_*?·-]+|[0-9a-p.x_*?·-]+", marks):
        return False  # a row of a 16x16 board
    share = len(_MARK.findall(marks)) / len(marks)
    return share < (0.75 if re.search(r"[^\W\d_xX]{2}", text) else 0.5)
