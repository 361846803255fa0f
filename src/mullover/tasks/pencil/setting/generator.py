"""Puzzles like published ones. A draft is made from a random answer, and mended until no other answer is left.

Each puzzle's drafts come from a generator, which is sent a rival solution of its latest draft. The densities and sizes
here follow those of the puzzles on janko.at.
"""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError
from mullover.tasks.boards import components, neighbours
from mullover.tasks.pencil.board import NONE, RING, UNKNOWN, Board, first_cells, is_wall, with_rooms
from mullover.tasks.pencil.rings import CLUES, EXACT, FITS, rings
from mullover.tasks.pencil.setting.solver import FOUND, NO_SOLUTION, Solver
from mullover.tasks.pencil.setting.walls import random_wall

Cells: TypeAlias = NDArray[np.int64]  # [cells]
Drafts: TypeAlias = Generator[tuple[Board, Cells], Cells, None]  # it may end at any time, having failed

_ATTEMPTS = 2000
_GUESSES = 4  # for each cell; a draft that needs more to be proven unique is made easier
_THINNED = {"lightup": 0.5, "nurikabe": 0, "tapa": 0.7, "heyawake": 1}  # the share of the clues that is tried


def any_puzzle(name: str, rows: int, columns: int, rng: np.random.Generator) -> tuple[Board, Cells]:
    """A first draft, which may have several solutions."""
    for _ in range(_ATTEMPTS):
        for draft in _DRAFTS[name](rows, columns, rng):
            return draft
    raise MulloverError(f"no {rows}x{columns} {name} puzzle was found; ask for another size")


def unique_puzzle(name: str, rows: int, columns: int, rng: np.random.Generator) -> tuple[Board, Cells]:
    for _ in range(_ATTEMPTS):
        drafts = _DRAFTS[name](rows, columns, rng)
        try:
            board, answer = next(drafts)
            for _ in range(rows * columns):
                outcome, rival = Solver(name, board).search(answer, True, _GUESSES * rows * columns)
                if outcome == NO_SOLUTION:
                    return _thinned(name, board, answer, rng), answer
                board, answer = drafts.send(rival)
        except StopIteration:
            continue
    raise MulloverError(f"no {rows}x{columns} {name} puzzle with one solution was found; ask for another size")


def _thinned(name: str, board: Board, answer: Cells, rng: np.random.Generator) -> Board:
    """Without most of the clues that it can spare, as a setter would leave it. An island cannot lose its clue."""
    clued = rng.permutation(np.flatnonzero(board.clues >= 0))
    for cell in clued[: round(_THINNED[name] * len(clued))]:
        fewer = replace(board, clues=board.clues.copy())
        fewer.clues.flat[cell] = UNKNOWN if name == "lightup" else NONE
        if Solver(name, fewer).search(answer, True, _GUESSES * answer.size)[0] == NO_SOLUTION:
            board = fewer
    return board


def _solved(name: str, board: Board, liked: Cells) -> Cells | None:
    outcome, answer = Solver(name, board).search(liked, False, 2 * liked.size)
    return answer if outcome == FOUND else None


def _lightup(rows: int, columns: int, rng: np.random.Generator) -> Drafts:
    cells, sides = rows * columns, neighbours(rows, columns)[:, :4]
    walls = rng.random(cells) < rng.uniform(0.06, 0.19)
    walls |= walls[::-1]
    numbered, answer = rng.random(cells) < rng.uniform(0.25, 0.85), (rng.random(cells) < 0.25).astype(np.int64)
    # Bulbs crowd round some walls, or a 3 or a 4 would hardly ever come up.
    crowded = np.flatnonzero(walls & (rng.random(cells) < 0.08))

    def beside(bulbs: Cells) -> Cells:
        counts: Cells = np.append(bulbs, 0)[sides].sum(1)
        return counts

    blank = np.where(walls, UNKNOWN, NONE)
    blank[crowded] = beside((~walls).astype(np.int64))[crowded]
    while (lit := _solved("lightup", Board(blank.reshape(rows, columns)), answer)) is not None:
        answer, counts = lit, beside(lit)
        rival = yield Board(np.where(walls, np.where(numbered, counts, UNKNOWN), NONE).reshape(rows, columns)), answer
        if len(telling := np.flatnonzero(walls & ~numbered & (beside(rival) != counts))):
            numbered[rng.choice(telling)] = True
        else:
            cell = rng.choice(np.flatnonzero(rival != answer))
            walls[[cell, cells - 1 - cell]] = True
        blank = np.where(walls, UNKNOWN, NONE)


def _nurikabe(rows: int, columns: int, rng: np.random.Generator) -> Drafts:
    cells, empty = rows * columns, Board(np.full((rows, columns), NONE))
    largest = 2 + rng.geometric(1 / rng.choice([1.5, 2, 3, 4, 5, 8, 16]), cells)
    answer = random_wall(rows, columns, rng.uniform(0.44, 0.58), largest, np.full(cells, -1), rng)
    liking, hidden = rng.random(cells), rng.random(cells) < rng.choice([0, 0.25], p=[0.93, 0.07])
    while answer is not None:
        island = components(answer == 0, empty.sides)
        order = np.argsort(-liking)
        order = order[island[order] >= 0]
        homes, clues = order[first_cells(island[order])], np.full(cells, NONE)
        clues[homes] = np.where(hidden[homes], UNKNOWN, np.bincount(island[order]))
        rival = yield Board(clues.reshape(rows, columns)), answer
        cell = rng.choice(np.flatnonzero(rival != answer))
        flipped = np.where(np.arange(cells) == cell, 1 - answer, answer)
        if rng.random() < (0.15 if answer[cell] else 0.3) and is_wall(empty, flipped.reshape(rows, columns) == 1):
            answer = flipped
        elif len(lost := np.flatnonzero(rival > answer)):
            liking[rng.choice(lost)] = liking.max() + 1  # its island's clue moves there


def _tapa(rows: int, columns: int, rng: np.random.Generator) -> Drafts:
    cells, empty = rows * columns, Board(np.full((rows, columns), NONE))
    # Some rings are planted, or the rarer clues would hardly ever come up.
    fixed, clued = np.full(cells, -1), np.zeros(cells, np.bool_)
    for cell in rng.permutation(np.flatnonzero(empty.around.min(1) >= 0))[: cells // 35]:
        if (fixed[empty.around[cell]] < 0).all():
            ring = rng.choice(np.flatnonzero(rng.choice(np.unique(EXACT)) == EXACT))
            fixed[cell], fixed[empty.around[cell, RING]], clued[cell] = 0, ring >> np.arange(8) & 1, True
    answer = random_wall(rows, columns, rng.uniform(0.42, 0.6), np.full(cells, cells), fixed, rng)
    if answer is None:
        return
    clued |= (answer == 0) & (rng.random(cells) < rng.uniform(0.15, 0.45))
    hiding = rng.random((cells, 4)) < rng.choice([0, 0.3, 1], p=[0.7, 0.2, 0.1])
    while True:
        around, clues = rings(empty, answer), np.full(cells, NONE)
        for cell in np.flatnonzero(clued):
            runs = zip(CLUES[EXACT[around[cell]]], hiding[cell], strict=False)
            clues[cell] = CLUES.index(tuple(sorted(0 if hide else run for run, hide in runs)))
        rival = yield Board(clues.reshape(rows, columns)), answer
        telling = (answer == 0) & ~clued & ((rival == 1) | ~FITS[EXACT[around], rings(empty, rival)])
        if telling.any():
            clued[rng.choice(np.flatnonzero(telling))] = True
        elif len(differing := np.flatnonzero(clued & ~FITS[EXACT[around], rings(empty, rival)])):
            hiding[rng.choice(differing)] = False
        elif is_wall(empty, rival.reshape(rows, columns) == 1) and (rival != answer).any():
            answer = rival
        else:
            return


def _rectangles(rows: int, columns: int, rng: np.random.Generator) -> NDArray[np.int64]:
    names, mean = np.full((rows, columns), -1), rng.uniform(1.3, 2.6)
    for cell, (height, width) in enumerate(1 + rng.poisson(mean, (rows * columns, 2))):
        r, c = divmod(cell, columns)
        if names[r, c] < 0:
            free = np.append(names[r, c:] < 0, False).argmin()
            names[r : r + height, c : c + min(width, free)] = cell
    return names


def _heyawake(rows: int, columns: int, rng: np.random.Generator) -> Drafts:
    cells, blank = rows * columns, np.full((rows, columns), NONE)
    board = with_rooms(blank, _rectangles(rows, columns, rng))
    rooms = board.rooms
    answer = _solved("heyawake", board, (rng.random(cells) < rng.uniform(0.4, 0.9)).astype(np.int64))
    numbered = np.zeros(cells, np.bool_)  # by room

    def counts(shaded: Cells) -> Cells:
        return np.bincount(rooms[shaded == 1], minlength=rooms.max() + 1)

    def numbers(values: Cells) -> Board:
        clues = blank.copy()
        clues.flat[first_cells(rooms)] = np.where(numbered[: len(values)], values, NONE)
        return Board(clues, board.borders)

    def fuller(room: int, shaded: Cells) -> Cells | None:
        numbered[room] = True
        return _solved("heyawake", numbers(counts(shaded) + (np.arange(rooms.max() + 1) == room)), shaded)

    if answer is None:
        return
    # Setters like crowded rooms, which leave few ways to shade them.
    for room in rng.choice(rooms, 1 + cells // 30):
        answer = answer if (more := fuller(room, answer)) is None else more
    crowding = counts(answer) / np.bincount(rooms) * (np.bincount(rooms) > 2)
    numbered[: len(crowding)] |= rng.random(len(crowding)) < rng.uniform(0.05, 0.4) + 3 * crowding**2
    while True:
        rival = yield numbers(counts(answer)), answer
        if len(telling := np.flatnonzero(counts(rival) != counts(answer))):
            numbered[rng.choice(telling)] = True
            continue
        # The counts cannot tell the two apart, so a room where they differ gets a cell more, or is cut in two.
        room = rooms[rng.choice(np.flatnonzero(rival != answer))]
        if (more := fuller(room, answer)) is not None:
            answer = more
            continue
        place = np.indices((rows, columns)).reshape(2, -1)[rng.integers(2)]
        cut = (rooms == room) & (place > rng.choice(place[(rooms == room) & (rival != answer)]))
        split = with_rooms(blank, np.where(cut, -1, rooms))
        if (moved := _solved("heyawake", split, answer)) is not None:
            numbered[: split.rooms.max() + 1] = numbered[rooms[first_cells(split.rooms)]]
            board, rooms, answer = split, split.rooms, moved


_DRAFTS: dict[str, Callable[[int, int, np.random.Generator], Drafts]] = {
    "lightup": _lightup,
    "nurikabe": _nurikabe,
    "tapa": _tapa,
    "heyawake": _heyawake,
}
