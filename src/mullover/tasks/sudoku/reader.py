"""Sudoku files as people keep them: lists, tables and drawn grids. docs/sudoku.md lists the forms."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from mullover.tasks import tables
from mullover.tasks.base import Example, Invalid, PuzzleError
from mullover.tasks.sudoku.grid import BOXES, SYMBOLS, UNIT_NAMES, Box, Grid, boxes_that_fit, find_clash
from mullover.tasks.sudoku.grids import assemble
from mullover.tasks.sudoku.lines import (
    SIZE_OF_LENGTH,
    Found,
    classify,
    explain_length,
    find_rounding,
    resembles_puzzle,
    split_cells,
    without_comment,
)
from mullover.tasks.sudoku.symbols import as_characters, choose_symbols, to_values

_CLEAN = re.compile(r"[0-9.]{81}")


@dataclass(frozen=True)
class Form:
    """What the user has settled; None is left to the reader."""

    size: int | None = None
    box: Box | None = None
    symbols: str | None = None


def read(lines: Iterable[str], form: Form) -> Iterator[Example[Grid] | Invalid]:
    found = _find(iter(lines), form)
    first = list(islice(found, tables.LOOK_AHEAD))
    # Many 6x6 puzzles fit both box shapes. They take the one that all the others of their file show.
    six = (item for item in first if isinstance(item, Found) and len(item.cells) == 36)
    readings = (_interpret(item, form, None) for item in six if set(item.cells) & set("123456"))
    shown = {reading.puzzle.box for reading in readings if isinstance(reading, Example)}
    usual_box = shown.pop() if len(shown) == 1 else None
    for item in chain(first, found):
        yield item if isinstance(item, Invalid) else _interpret(item, form, usual_box)


def _find(lines: Iterator[str], form: Form) -> Iterator[Found | Invalid]:
    head = list(islice(lines, tables.LOOK_AHEAD))
    header = tables.find_header(head, resembles_puzzle)
    loose = chain(head, lines) if header is None else head[: header.line - 1]
    parts = (
        [Found(number, line)] if _CLEAN.fullmatch(line) else classify(number, line)
        for number, line in enumerate(loose, 1)
    )
    for item in assemble(chain.from_iterable(parts), form.size):
        if header is None or isinstance(item, Found):
            yield item
    if header is not None:
        for row in tables.read_rows(header, chain(head[header.line :], lines), resembles_puzzle):
            yield row if isinstance(row, Invalid) else _from_table(row)


def _from_table(row: tables.Row) -> Found | Invalid:
    if _CLEAN.fullmatch(row.puzzle):
        return Found(row.line, row.puzzle, row.answer or None)
    text = without_comment(row.puzzle)
    return find_rounding(row.line, text) or Found(row.line, split_cells(text), row.answer or None)


def _interpret(found: Found, form: Form, usual_box: Box | None) -> Example[Grid] | Invalid:
    try:
        size = SIZE_OF_LENGTH.get(len(found.cells))
        if size is None:
            raise PuzzleError(explain_length(found.cells))
        if form.size not in (None, size):
            raise PuzzleError(f"it is {size}x{size}, and the options say {form.size}x{form.size}")
        text = as_characters(found.cells, size)
        numbered = not isinstance(found.cells, str) and any(len(cell) > 1 for cell in found.cells)
        symbols = form.symbols or (SYMBOLS[:size] if numbered else choose_symbols(text, size))
        grid = Grid(BOXES[size][0], to_values(text, symbols), symbols)
        if size == 6:
            drawn = next((box for box in BOXES[6] if box.columns == found.box_columns), None)
            grid = replace(grid, box=form.box or drawn or _infer_box(grid, usual_box))
        if clash := find_clash(grid.box, grid.cells):
            kind, unit = divmod(clash[0], size)
            raise PuzzleError(f"{UNIT_NAMES[kind]} {unit + 1} holds {symbols[clash[1]]} more than once")
    except PuzzleError as error:
        return Invalid(found.line, str(error))
    return Example(found.line, grid, found.label)


def _infer_box(grid: Grid, usual_box: Box | None) -> Box:
    fitting = boxes_that_fit(6, grid.cells)
    if len(fitting) == 1:
        return fitting[0]
    if usual_box is None and fitting and grid.cells.max() >= 0:
        raise PuzzleError("its boxes could be 2 rows by 3 columns or 3 by 2; say which with --box 2x3 or --box 3x2")
    return usual_box or grid.box
