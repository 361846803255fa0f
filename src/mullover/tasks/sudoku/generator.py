"""Puzzles with exactly one solution, made by emptying cells of a random full board.

The classical solver here proves uniqueness. No other part of the package uses it.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError
from mullover.jit import compiled, inner
from mullover.tasks.base import Answer
from mullover.tasks.sudoku.encoding import random_symmetry
from mullover.tasks.sudoku.grid import Box, boxes_that_fit, units_of_cells

Ints = NDArray[np.int64]

# Unique puzzles with fewer exist for 9x9 (17) and 16x16, but a random walk does not reach them in seconds.
FEWEST_GIVENS = {4: 4, 6: 8, 9: 20, 16: 92}
USUAL_GIVENS = {4: 5, 6: 11, 9: 25, 16: 110}
_MOST_GUESSES = 2000  # in one proof; a given whose removal takes more to prove safe stays
_WALK = 200  # moves on one full board before another is tried


def generate(box: Box, span: range | None, rng: np.random.Generator) -> tuple[Ints, Answer]:
    """The cells, with -1 for a blank, and the answer."""
    size = box.size
    counts = span or [USUAL_GIVENS[size]]
    for end in (counts[0], counts[-1]):
        if not FEWEST_GIVENS[size] <= end <= size * size:
            raise MulloverError(f"a {size}x{size} puzzle takes {FEWEST_GIVENS[size]} to {size**2} givens, not {end}")
    givens = counts[rng.integers(len(counts))] if len(counts) > 1 else counts[0]
    units = _cells_of_units(box)
    while True:
        answer = _fill(size, units, rng.integers(size, size=size * size))
        if answer[0] < 0:
            continue
        answer = random_symmetry(box, rng).apply(answer)
        shown = _empty_cells(answer, np.ones(len(answer), np.bool_), rng.permutation(len(answer)), givens, units)
        for _ in range(_WALK):
            if shown.sum() == givens:
                break
            # No given can go: put two back, and see whether others can go instead.
            order, moved = rng.permutation(len(answer)), shown.copy()
            returned = order[~shown[order]][:2]
            moved[returned] = True
            moved = _empty_cells(answer, moved, np.append(order[shown[order]], returned), givens, units)
            shown = moved if moved.sum() <= shown.sum() else shown
        cells = np.where(shown, answer, -1)
        # A puzzle on one line must show its own form: its box shape, and that its symbols run to G.
        if shown.sum() == givens and len(boxes_that_fit(size, cells)) == 1 and (size < 16 or cells.max() == 15):
            return cells, answer


@functools.cache
def _cells_of_units(box: Box) -> Ints:
    """[3 * size, size]."""
    return np.argsort(units_of_cells(box).ravel(), kind="stable").reshape(-1, box.size) % box.size**2


@compiled
def _fill(size: int, units: Ints, first_choice: Ints) -> Ints:
    """A full board, or -1 throughout if the search went astray."""
    boards = np.empty((size * size + 1, size * size), np.int64)
    answer = np.empty(size * size, np.int64)
    for cell in range(size * size):
        boards[0, cell] = (1 << size) - 1
    depth = _search(boards, units, first_choice)
    for cell in range(size * size):
        answer[cell] = _count_bits(boards[depth, cell] - 1) if depth >= 0 else -1
    return answer


@compiled
def _empty_cells(answer: Ints, shown: NDArray[np.bool_], order: Ints, givens: int, units: Ints) -> NDArray[np.bool_]:
    """Take givens out of `shown` in `order`, as long as the answer stays unique, until `givens` are left."""
    boards = np.empty((len(answer) + 1, len(answer)), np.int64)
    anything, count = (1 << units.shape[1]) - 1, 0
    for cell in range(len(answer)):
        count += shown[cell]
    for emptied in order:
        if count == givens:
            break
        for cell in range(len(answer)):
            boards[0, cell] = 1 << answer[cell] if shown[cell] else anything
        boards[0, emptied] ^= anything  # a second solution would have to differ here
        if _search(boards, units, answer) == _NO_SOLUTION:
            shown[emptied] = False
            count -= 1
    return shown


_NO_SOLUTION, _UNDECIDED = -1, -2


@inner
def _search(boards: Ints, units: Ints, first_choice: Ints) -> int:
    """Depth-first from `boards[0]`, a bit for each candidate. Returns the row that holds a solution."""
    depth, size = 0, units.shape[1]
    for _ in range(_MOST_GUESSES):
        while not _propagate(boards[depth], units):
            if depth == 0:
                return _NO_SOLUTION
            depth -= 1
        board, chosen, fewest = boards[depth], -1, size + 1
        for cell in range(len(board)):
            boards[depth + 1, cell] = board[cell]
            count = _count_bits(board[cell])
            if 1 < count < fewest:
                chosen, fewest = cell, count
        if chosen < 0:
            return depth
        value = first_choice[chosen]
        while not board[chosen] >> value & 1:
            value = (value + 1) % size
        board[chosen] ^= 1 << value
        depth += 1
        boards[depth, chosen] = 1 << value
    return _UNDECIDED


@inner
def _propagate(board: Ints, units: Ints) -> bool:
    """Apply naked and hidden singles until none is left. False on a contradiction."""
    changed, size = True, units.shape[1]
    while changed:
        changed = False
        for unit in range(len(units)):
            placed = once = twice = clash = 0
            for i in range(size):
                bits = board[np.uint64(units[unit, i])]
                single = bits if bits & (bits - 1) == 0 else 0
                clash |= placed & single
                placed |= single
                twice |= once & bits
                once |= bits
            if clash or once != (1 << size) - 1:
                return False
            hidden = once & ~twice & ~placed
            if not hidden and not twice & placed:
                continue
            changed = True
            for i in range(size):
                cell = np.uint64(units[unit, i])
                bits = board[cell]
                if bits & (bits - 1):
                    forced = bits & hidden
                    board[cell] = forced if forced else bits & ~placed
                    if board[cell] == 0 or forced & (forced - 1):
                        return False
    return True


@inner
def _count_bits(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count
