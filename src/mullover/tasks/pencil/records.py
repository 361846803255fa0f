"""A puzzle as a line of JSON: Pencil Puzzle Bench's, with a URL, or one with `problem` rows, as for janko.at's."""

import base64
import contextlib
import itertools
import json
from typing import Any, NamedTuple

import numpy as np

from mullover.tasks import nesting
from mullover.tasks.base import Example, PuzzleError
from mullover.tasks.pencil import grids
from mullover.tasks.pencil.board import Board
from mullover.tasks.pencil.notation import TASK_OF, Cells, Notation

_URL_FIELDS = "puzzlink_url", "puzzle_url", "url", "question", "puzzle"
_KEY = b"ppbench"


class OtherType(NamedTuple):
    """A record of a collection of many puzzle types, which says that it is not of ours."""

    line: int
    kind: str


def read(line: int, text: str, notation: Notation) -> Example[Board] | OtherType:
    record = nesting.loads(text)
    if isinstance(kind := record.get("pid"), str) and not notation.is_kind(kind):
        return OtherType(line, kind)
    if (kind := str(record.get("id")).partition("/")[0].lower()) in TASK_OF:
        notation.require_kind(kind, "the record")

    url = next((record[name] for name in _URL_FIELDS if isinstance(record.get(name), str)), None)
    if url and ("problem" not in record or "?" in url):
        board = notation.from_url(url)
    elif "problem" in record:
        rooms = _cells(record["rooms"], "rooms") if record.get("rooms") else None
        board = notation.from_grid(_cells(record["problem"], "problem"), rooms)
        rows, columns = board.clues.shape
        if [str(record.get("h") or rows), str(record.get("w") or columns)] != [str(rows), str(columns)]:
            raise PuzzleError(f"its h and w are not those of its problem, which is {rows}x{columns}")
    else:
        raise PuzzleError("the record has neither a problem nor a URL")
    return Example(line, board, _label(record, board))


def _cells(rows: Any, name: str) -> Cells:
    rows = rows.strip("\n").splitlines() if isinstance(rows, str) else rows
    if isinstance(rows, list) and rows and all(isinstance(row, str) for row in rows):
        return grids.split(rows)
    if isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows):
        return [["" if cell is None else str(cell) for cell in row] for row in rows]
    raise PuzzleError(f"its {name} must be a list of rows")


def _label(record: dict[str, Any], board: Board) -> str | None:
    """A faulty answer is no fault of the puzzle, so it is left to whoever reads the answer."""
    if answer := record.get("solution") or record.get("answer"):
        return answer if isinstance(answer, str) else str(answer).translate(str.maketrans("", "", "[],' "))
    if not record.get("solution_enc"):
        return None
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        hidden = base64.b64decode(record["solution_enc"])
        marked = np.zeros_like(board.clues)
        for move in json.loads(bytes(a ^ b for a, b in zip(hidden, itertools.cycle(_KEY))))["moves_full"]:
            _, button, x, y = move.split(",")[:4]
            marked[(int(y) - 1) // 2, (int(x) - 1) // 2] = button == "left"
        return "".join(map(str, marked.ravel()))
    return "unreadable"
