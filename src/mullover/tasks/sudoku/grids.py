"""Rows of grids put together into puzzles."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from mullover.tasks.base import Invalid, PuzzleError
from mullover.tasks.sudoku.grid import BOXES, SYMBOLS, find_clash
from mullover.tasks.sudoku.lines import Found, Gap, GridRow
from mullover.tasks.sudoku.symbols import BLANKS, as_characters, to_values

_MOST_ROWS = 1440  # held at once; a multiple of every size


def assemble(parts: Iterable[Found | GridRow | Gap | Invalid], size: int | None) -> Iterator[Found | Invalid]:
    """`size` is the user's, if they gave one."""
    rows: list[GridRow] = []
    since_gap = solid = 0
    for part in parts:
        if isinstance(part, GridRow):
            rows.append(part)
            since_gap, solid = since_gap + 1, solid + (not part.doubtful)
            if solid < _MOST_ROWS and len(rows) < 2 * _MOST_ROWS:
                continue
        elif isinstance(part, Gap) and not part.ends_grid and _may_go_on(rows, since_gap):
            since_gap = 0
            continue
        yield from _cut(rows, size)
        rows, since_gap, solid = [], 0, 0
        if isinstance(part, Found | Invalid):
            yield part
    yield from _cut(rows, size)


def _width(rows: Sequence[GridRow]) -> int:
    """The commonest length of a row, a board's side if any row has one."""
    lengths = Counter(len(row.cells) for row in rows if not row.doubtful) or Counter([len(rows[0].cells)])
    return max(lengths, key=lambda length: (length in BOXES, lengths[length]))


def _may_go_on(rows: Sequence[GridRow], since_gap: int) -> bool:
    """Whether an empty line here lies within a grid: after a band, or in a double-spaced file."""
    if not rows or (width := _width(rows)) not in BOXES or len(rows) >= width:
        return False
    return since_gap <= 1 or any(len(rows) % box.rows == 0 for box in BOXES[width])


def _cut(rows: Sequence[GridRow], size: int | None) -> Iterator[Found | Invalid]:
    if not rows:
        return
    width, solid = _width(rows), [row for row in rows if not row.doubtful]
    if (not solid and len(rows) != width) or (len(rows) == 1 and width < 9):  # a rule, or a number as a title
        return
    if width not in BOXES or (width == 16 and _are_small_boards(solid, size)):
        if width == 16 and size is None and len(solid) % 16 == 0 and _could_be_large(solid[:16]):
            yield Invalid(solid[0].line, "this is one 16x16 puzzle or sixteen 4x4 ones; say which with --size")
        elif width != 16 and (len(solid) == width or width < 12):
            yield Invalid(rows[0].line, f"its rows have {width} cells, and a Sudoku's have 4, 6, 9 or 16")
        else:
            yield from (Found(row.line, row.cells) for row in solid)
        return

    rows = _without_titles(_without_separators(rows, width), width)
    if len(rows) % width:
        lone = len(rows) == 1 and width == 16
        cause = f"rows of {width} cells come {width} to a puzzle, and up to line {rows[-1].line} there are {len(rows)}"
        yield Found(rows[0].line, rows[0].cells) if lone else Invalid(rows[0].line, cause)
        return
    for start in range(0, len(rows), width):
        grid = rows[start : start + width]
        if odd := next((row for row in grid if len(row.cells) != width), None):
            yield Invalid(odd.line, f"this row has {len(odd.cells)} cells, and the others have {width}")
        else:
            yield Found(grid[0].line, [cell for row in grid for cell in row.cells], None, grid[0].box_columns)


def _without_separators(rows: Sequence[GridRow], width: int) -> Sequence[GridRow]:
    """Doubtful rows are separators if the others make whole grids, and all lie between two bands."""
    rows = [row for row in rows if not row.doubtful or len(row.cells) == width]
    solid: list[GridRow] = []
    between_bands = True
    for row in rows:
        if not row.doubtful:
            solid.append(row)
        elif all(len(solid) % box.rows for box in BOXES[width]):
            between_bands = False
    return solid if solid and between_bands and len(solid) % width == 0 else rows


def _without_titles(rows: Sequence[GridRow], width: int) -> Sequence[GridRow]:
    """Short rows of another length, such as dates, are titles if they stand between whole grids."""
    kept: list[GridRow] = []
    for row in rows:
        if len(row.cells) == width or len(row.cells) > 14 or len(kept) % width:
            kept.append(row)
    return rows if len(kept) % width else kept


def _are_small_boards(rows: Sequence[GridRow], size: int | None) -> bool:
    """Whether lines of sixteen cells are 4x4 puzzles, and not the rows of a 16x16 one."""
    if size is not None:
        return size == 4
    marks = [set("".join(row.cells).upper()) - set(BLANKS) for row in rows]
    if not any(marks):
        return len(rows) % 16 != 0
    small = sum(bool(used) and used <= set("1234") for used in marks)
    # A few stray symbols among boards that are plainly 4x4 are slips of the finger.
    return all(used <= set("1234") for used in marks) or (2 * small > len(rows) and not _could_be_large(rows))


def _could_be_large(rows: Sequence[GridRow]) -> bool:
    if len(rows) != 16 or any(len(row.cells) != 16 for row in rows):
        return False
    try:
        cells = to_values(as_characters([cell for row in rows for cell in row.cells], 16), SYMBOLS)
    except PuzzleError:
        return False
    return find_clash(BOXES[16][0], cells) is None
