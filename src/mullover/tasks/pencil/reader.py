"""Files of pencil puzzles: URLs, lines of JSON, and text grids, in any mixture. docs/pencil.md lists the forms."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice

from mullover.tasks.base import Example, Invalid, PuzzleError
from mullover.tasks.pencil import grids, records, urls
from mullover.tasks.pencil.board import LONGEST_SIDE, Board
from mullover.tasks.pencil.notation import Notation

Entry = Example[Board] | Invalid

_ANSWER = re.compile(r"""[,;\t ]["']?([01]{4,}|[01]+(?:/[01]+)+|\d\.?\d*E\+\d+)["']?(?=[,;\t ]|$)""")


def read(lines: Iterable[str], notation: Notation) -> Iterator[Entry]:
    others: Counter[str] = Counter()
    first_other, found = None, False
    for entry in _entries(lines, notation):
        if isinstance(entry, records.OtherType):
            others[entry.kind] += 1
            first_other = first_other or entry
        else:
            found = True
            yield entry
    if first_other and found:
        logging.getLogger(__name__).warning(
            f"passed over {others.total():,} records whose pid is of other puzzle types"
        )
    elif first_other:
        kind = first_other.kind
        yield _entry(first_other.line, lambda: notation.require_kind(kind, "the record"))


def _entries(lines: Iterable[str], notation: Notation) -> Iterator[Entry | records.OtherType]:
    clues: grids.Block | None = None  # that wait for their room map
    for form, group in groupby(enumerate(lines, 1), lambda line: _form(line[1], notation)):
        if form == "row":
            for block in grids.blocks(list(islice(group, 2 * LONGEST_SIDE + 3)), notation):
                if not notation.has_rooms:
                    yield _grid(notation, block, None)
                elif clues and not block.has_blanks:
                    yield _grid(notation, clues, block)
                    clues = None
                else:
                    yield from [_grid(notation, clues, None)] if clues else []
                    clues = block
        elif form != "title":
            yield from [_grid(notation, clues, None)] if clues else []
            clues = None
            yield from chain.from_iterable(_line(form, number, text, notation) for number, text in group)
    yield from [_grid(notation, clues, None)] if clues else []


def _form(text: str, notation: Notation) -> str:
    if text.lstrip().startswith("{") and text.strip() != "{":
        return "record"
    if urls.URL.search(text) or re.search(r"(?i)puzz\.link/p|pzv\.jp/p", text):
        return "urls"
    if text.strip().startswith("pzprv3"):
        return "saved"
    rows = [row for row in text.split("/") if row.strip()]
    if "/" in text and len(rows) > 1 and not text.lstrip().startswith("//"):
        return "board" if all(grids.is_row(row, notation) for row in rows) else "title"
    return "row" if grids.is_row(text, notation) else "title"


def _line(form: str, number: int, text: str, notation: Notation) -> Iterator[Entry | records.OtherType]:
    if form == "record":
        try:
            yield records.read(number, text, notation)
        except PuzzleError as error:
            yield Invalid(number, str(error))
    elif form == "saved":
        yield Invalid(number, "this is a file that puzz.link saved; export the puzzle's URL there instead")
    elif form == "board":
        yield from _renumbered(_entries(text.strip().strip("/").split("/"), notation), number)
    else:
        found = list(urls.URL.finditer(text))
        links = [link for link in found if re.search(r"(?i)puzz|pzv|pzp|/\d+/\d+/", link[0])]
        if not found:
            yield Invalid(number, "the URL is cut short: it must end in ?TYPE/COLUMNS/ROWS/CLUES")
        for url, link in {link[0]: link for link in links}.items():  # a Markdown link may have it twice
            answer = _ANSWER.search(text, link.end()) if len(links) == 1 else None
            yield _entry(number, lambda url=url: notation.from_url(url), answer[1] if answer else None)  # type: ignore[misc]


def _renumbered(entries: Iterable[Entry | records.OtherType], line: int) -> Iterator[Entry]:
    for entry in entries:
        if isinstance(entry, Example):
            yield Example(line, entry.puzzle)
        elif isinstance(entry, Invalid):
            yield Invalid(line, entry.cause)


def _grid(notation: Notation, clues: grids.Block, rooms: grids.Block | None) -> Entry:
    return _entry(clues.line, lambda: notation.from_grid(clues.checked(), rooms.checked() if rooms else None))


def _entry(line: int, board: Callable[[], Board | None], label: str | None = None) -> Entry:
    try:
        puzzle = board()
    except PuzzleError as error:
        return Invalid(line, str(error))
    assert puzzle is not None
    return Example(line, puzzle, label)
