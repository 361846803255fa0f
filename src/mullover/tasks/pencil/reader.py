"""Files of pencil puzzles: URLs, lines of JSON, and text grids, in any mixture. docs/pencil.md lists the forms."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice, pairwise

from mullover.tasks import tables
from mullover.tasks.base import Example, Invalid, PuzzleError
from mullover.tasks.pencil import grids, records, urls
from mullover.tasks.pencil.board import LONGEST_SIDE, Board
from mullover.tasks.pencil.notation import Notation

Entry = Example[Board] | Invalid

_ANSWER = re.compile(r"""[,;\t ]["']?([01]{4,}|[01]+(?:/[01]+)+|\d\.?\d*E\+\d+)["']?(?=[,;\t ]|$)""")


def read(lines: Iterable[str], notation: Notation) -> Iterator[Entry]:
    others: Counter[str] = Counter()
    first_other, found = None, False
    rest = iter(lines)
    head = list(islice(rest, tables.LOOK_AHEAD))
    header = tables.find_header(head, lambda text: _form(text, notation) in ("urls", "board"))
    header = None if any(line.startswith("{") for line in head) else header  # JSON has commas of its own
    entries = (
        _table(header, chain(head[header.line :], rest), notation) if header else _entries(chain(head, rest), notation)
    )
    for entry in entries:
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


def _table(header: tables.Header, lines: Iterable[str], notation: Notation) -> Iterator[Entry]:
    for row in tables.read_rows(header, lines, lambda text: bool(urls.URL.search(text))):
        if isinstance(row, Invalid):
            yield row
            continue
        found = list(_renumbered(_entries(row.puzzle.split("\n"), notation), row.line))
        for entry in found or [Invalid(row.line, f"{row.puzzle[:40]!r} is neither a puzzle's URL nor a board")]:
            yield replace(entry, label=row.answer or None) if isinstance(entry, Example) else entry


def _forms(lines: Iterable[str], notation: Notation) -> Iterator[tuple[str, tuple[int, str]]]:
    """Each line with its number, and its form as the lines around it show."""
    kept = ((n, grids.without_note(text)) for n, text in enumerate(lines, 1) if not grids.LINING.fullmatch(text))
    before = ""
    for (number, text), (_, after) in pairwise(chain(kept, [(0, "")])):
        yield _form(text, notation, [before, after]), (number, text)
        before = text


def _entries(lines: Iterable[str], notation: Notation) -> Iterator[Entry | records.OtherType]:
    clues: grids.Block | None = None  # that wait for their room map
    for form, marked in groupby(_forms(lines, notation), lambda marked: marked[0]):
        group = (line for _, line in marked)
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


def _form(text: str, notation: Notation, beside: Sequence[str] = ()) -> str:
    if (text.lstrip().startswith("{") and text.strip() != "{") or re.search(r'"\s*:.*\},?\s*$', text):
        return "record"
    cut_short = r"(?i)puzz\.link/p|pzv\.jp/p|^\s*(https?://(p\S*)?|\??[a-z]+/\d+/\d+/\S*)\s*$"
    if urls.URL.search(text) or re.search(cut_short, text):
        return "urls"
    if text.strip().startswith("pzprv3"):
        return "saved"
    rows = [row for row in text.split("/") if row.strip()]
    # A line as wide as a spaced row beside it has its / inside a cell.
    in_grid = any("/" not in line and " " in line.strip() and len(line.split()) == len(text.split()) for line in beside)
    if len(rows) < 2 or text.lstrip().startswith("//") or in_grid:
        return "row" if grids.is_row(text, notation, beside) else "title"
    is_date = re.fullmatch(r"\s*\d{1,4}(/\d{1,4}){1,2}\s*", text)
    return "board" if 2 * sum(grids.is_row(row, notation) for row in rows) > len(rows) and not is_date else "title"


def _line(form: str, number: int, text: str, notation: Notation) -> Iterator[Entry | records.OtherType]:
    if form == "record":
        try:
            yield records.read(number, text, notation)
        except PuzzleError as error:
            yield Invalid(number, str(error))
    elif form == "saved":
        yield Invalid(number, "this is a file that puzz.link saved; export the puzzle's URL there instead")
    elif form == "board":
        found_here = list(_renumbered(_entries(text.strip().strip("/").split("/"), notation), number))
        whole = len(found_here) == 1 and all(grids.is_row(row, notation) for row in text.split("/") if row.strip())
        faults = [entry for entry in found_here if isinstance(entry, Invalid)]
        yield from (
            found_here if whole else faults[:1] or [Invalid(number, "not all of its parts are rows of one board")]
        )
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
