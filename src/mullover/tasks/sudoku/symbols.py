"""From the text of each cell to its value: which marks are blanks, and which alphabet a puzzle uses."""

import functools
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import Answer, PuzzleError
from mullover.tasks.sudoku.grid import SYMBOLS, Grid

BLANKS = ".0X_*?-·"
HEXADECIMAL = "0123456789ABCDEF"
LETTERS = "ABCDEFGHIJKLMNOP"
_UNKNOWN = -2


def as_characters(cells: Sequence[str], size: int) -> str:
    """One capital character for each cell. A 16x16 board may number its cells from 1 to 16."""
    if isinstance(cells, str):
        return cells.translate(_CAPITALS)
    characters = []
    for cell in cells:
        if len(cell) > 1 and re.fullmatch(r"[0-9]{1,2}(\.0)?", cell) and float(cell) <= size:
            characters.append(f".{SYMBOLS}"[int(float(cell))])
        elif len(cell) > 1 and cell.strip(BLANKS):
            raise PuzzleError(f"a cell holds {cell[:20]!r}; it takes one symbol or a blank, not notes")
        else:
            characters.append(cell[:1] or ".")
    return "".join(characters).translate(_CAPITALS)


def choose_symbols(text: str, size: int) -> str:
    """The only alphabet that fits. Those of the smaller boards are digits from 1."""
    if size < 16:
        return SYMBOLS[:size]
    used = set(text)
    if used & set(LETTERS[7:]) and not used & set("123456789"):
        return LETTERS
    if "G" in used or text.count("0") > size or not used & set("0ABCDEF"):
        return SYMBOLS
    if "0" in used and used & set(BLANKS) - {"0"}:
        return HEXADECIMAL
    if all(text[start : start + size].count("0") == 1 for start in range(0, len(text), size)):
        return HEXADECIMAL  # a full board
    raise PuzzleError(f"the symbols could be 1-G or 0-F; say which with --symbols {SYMBOLS} or --symbols {HEXADECIMAL}")


def to_values(text: str, symbols: str) -> NDArray[np.int64]:
    """-1 for a blank. A mark that is among the symbols is a symbol."""
    values = _table(symbols)[np.frombuffer(text.replace("·", ".").encode("ascii", "replace"), np.uint8)]
    if values.min() == _UNKNOWN or not text.replace("·", ".").isascii():
        index = next(i for i, character in enumerate(text) if character not in symbols + BLANKS)
        row, column = divmod(index, len(symbols))
        raise PuzzleError(
            f"row {row + 1}, column {column + 1} holds {text[index]!r}, which is not a blank or one of {symbols}"
        )
    return values


def read_answer(puzzle: Grid, text: str) -> Answer:
    tokens = re.findall(r"[^\s,;|/\[\]'\"]+", text)
    cells = tokens if len(tokens) == len(puzzle.cells) else "".join(tokens)
    if len(cells) != len(puzzle.cells):
        raise PuzzleError(f"it has {len(cells)} cells, and the puzzle has {len(puzzle.cells)}")
    answer = to_values(as_characters(cells, puzzle.box.size), puzzle.symbols)
    if answer.min() < 0:
        raise PuzzleError("it has a blank cell")
    return answer


_CAPITALS = {letter: letter - 32 for letter in range(ord("a"), ord("z") + 1)}


@functools.cache
def _table(symbols: str) -> NDArray[np.int64]:
    table = np.full(256, _UNKNOWN, np.int64)
    table[list(BLANKS.encode("latin-1"))] = -1
    table[list(symbols.encode())] = np.arange(len(symbols))
    return table
