"""JSON lines, and JSON files as ARC keeps them: wherever in them an object has an `input`, that is an example."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mullover.errors import MulloverError
from mullover.tasks import nesting, tables
from mullover.tasks.base import Example, Invalid, PuzzleError
from mullover.tasks.grids.encoding import LONGEST_SIDE, Grid

LONGEST_VALUE = 200_000_000  # characters of one JSON value, which is held whole
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|#.*|//.*')


def read(lines: Iterable[str]) -> Iterator[Example[Grid] | Invalid]:
    """Where one JSON value holds many examples, an invalid one is named by its path."""
    for line, text in _values(lines):
        try:
            found = list(_examples(nesting.loads(text), "", None))
        except PuzzleError as error:
            yield Invalid(line, str(error))
            continue
        if not found:
            yield Invalid(line, 'it has no "input" grid; an example is {"input": [[...]], "output": [[...]]}')
        for path, split, question, answer in found:
            try:
                yield Example(line, as_grid(question), None if answer is None else write(answer), split, path)
            except PuzzleError as error:
                yield Invalid(line, f"the input is malformed: {error}", path, split)


def write(grid: Any) -> str:
    return json.dumps(grid.tolist() if isinstance(grid, np.ndarray) else grid, separators=(",", ":"))


def as_grid(rows: Any) -> Grid:
    """From lists of whole numbers, or from strings of digits."""
    if isinstance(rows, list) and all(isinstance(row, str) and re.fullmatch("[0-9]+", row) for row in rows):
        rows = [list(map(int, row)) for row in rows]
    if not isinstance(rows, list) or not rows or not all(isinstance(row, list) and row for row in rows):
        raise PuzzleError("a grid is a list of rows, each a list of colours")
    rows = [[int(c) if isinstance(c, str) and re.fullmatch("[0-9]{1,9}", c) else c for c in row] for row in rows]
    if max(len(rows), len(rows[0])) > LONGEST_SIDE:
        raise PuzzleError(f"it is {len(rows):,}x{len(rows[0]):,}, and the most is {LONGEST_SIDE}x{LONGEST_SIDE}")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise PuzzleError(f"row {number} has {len(row)} cells, and the first has {len(rows[0])}")
        for cell in row:
            if type(cell) not in (int, float) or not abs(cell) < 2**31 or cell % 1:
                raise PuzzleError(f"row {number} holds {json.dumps(cell)[:20]}; a colour is a whole number")
    return np.array(rows, np.int64)


def _values(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each JSON value's first line and text. Titles and comments between them are skipped."""
    held, depth, size = list[tuple[int, str]](), 0, 0
    for number, whole in enumerate(lines, 1):
        line = _COMMENT.sub(lambda found: found[1] or "", whole) if "#" in whole or "//" in whole else whole
        if not held and not re.match(r"\s*[\[{]", line):
            yield from [(number, line)] if re.search(r'\[\s*\[|"\s*:', line) else []  # what is left of one
            continue
        held.append((number, line))
        if (size := size + len(line)) > LONGEST_VALUE:
            raise MulloverError(
                f"line {held[0][0]} begins JSON of over {LONGEST_VALUE:,} characters; split it into lines"
            )
        try:
            depth = nesting.depths(line, depth)[-1]
        except PuzzleError as error:
            raise MulloverError(f"line {number}: {error}") from error
        if depth <= 0 or _are_json_lines(held):
            texts = [text for _, text in held]
            yield from [(held[0][0], "\n".join(texts))] if depth <= 0 else _apart(held)
            held, depth, size = [], 0, 0
    yield from [(held[0][0], "\n".join(text for _, text in held))] if held else []


def _are_json_lines(held: list[tuple[int, str]]) -> bool:
    """Whether the first line holds data and is cut short, as shown by a whole value under it with no comma after."""
    if len(held) > 8 or not re.search(r"\d", held[0][1]):
        return False
    *earlier, last = [text.strip() for _, text in held]
    if "".join(earlier).endswith((",", ":")):  # then it may be the last item of a sound value
        return False
    return bool(any(earlier) and re.fullmatch(r'\{.*\}|\[\s*[\["].*\]', last) and nesting.depths(last)[-1] == 0)


def _apart(held: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return ((number, text) for number, text in held if text.strip())


def _examples(value: Any, path: str, split: str | None) -> Iterator[tuple[str, str | None, Any, Any]]:
    if isinstance(value, dict):
        fields = {name.strip().lower(): item for name, item in value.items()}
        if question := next((name for name in tables.PUZZLE_COLUMNS if name in fields), None):
            answer = next((fields[name] for name in tables.ANSWER_COLUMNS if name in fields), None)
            yield path, split, fields[question], answer
        else:
            for name, item in value.items():
                part = (
                    name.lower() if name.lower() in ("train", "test") and {"train", "test"} <= fields.keys() else split
                )
                yield from _examples(item, f"{path}.{name[:40]}".lstrip("."), part)
    elif isinstance(value, list) and value:
        if isinstance(value[0], list) and value[0] and not isinstance(value[0][0], list | dict):
            if re.fullmatch(r"(\[\d+\])?", path):  # under a name that is not ours, it may be an output
                yield path, split, value, None
        else:
            for number, item in enumerate(value):
                yield from _examples(item, f"{path}[{number}]", split)
