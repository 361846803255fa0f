"""The deductions put to work: as labels for training, and in a backtracking search for the generators."""

import numpy as np
from numpy.typing import NDArray

from mullover.jit import compiled, inner
from mullover.tasks.pencil.board import NONE, RING, Board, blocks, lines, room_clues, spans
from mullover.tasks.pencil.rings import FITS
from mullover.tasks.pencil.setting.deductions import CLEAR, OPEN, Facts, Marks, State, deduce
from mullover.tasks.teaching import Lesson, Teacher

_KINDS = "lightup", "nurikabe", "tapa", "heyawake"
_PATTERNS = np.pad(-np.sort(-np.where(FITS, np.arange(256), -1)), ((0, 0), (0, 1)), constant_values=-1).astype(np.int32)
FOUND, NO_SOLUTION, GAVE_UP = range(3)


class Solver(Teacher):
    def __init__(self, name: str, board: Board) -> None:
        cells, clues = board.clues.size, board.clues.ravel()
        self.start = np.where((clues == NONE) | (board.borders is not None), OPEN, CLEAR).astype(np.uint8)
        groups = (
            lines(board) if name == "lightup" else spans(board) if name == "heyawake" else blocks(*board.clues.shape)
        )
        self.facts = Facts(
            kind=_KINDS.index(name),
            clues=np.array(clues if board.borders is None else room_clues(board)),
            sides=board.sides,
            ring=np.ascontiguousarray(board.around[:, RING]),
            groups=groups,
            rooms=board.rooms.reshape(-1, 1),
            patterns=_PATTERNS,
            member=np.empty(cells, np.bool_),
            scratch=np.empty((8, 2 * cells + 2), np.int32),
        )

    def lesson(self, live: NDArray[np.bool_]) -> Lesson:
        broken, ruled_out = np.zeros(len(live), np.bool_), np.zeros(live.shape, np.int32)
        return Lesson(broken, ruled_out, _lesson(self.facts, _state(live), broken, ruled_out))

    def probe(self, live: NDArray[np.bool_], nodes: NDArray[np.int64]) -> NDArray[np.float64]:
        return _probe(self.facts, _state(live), nodes)

    def search(self, liked: NDArray[np.int64], other: bool, guesses: int) -> tuple[int, NDArray[np.int64]]:
        """A solution that is near `liked`, or with `other`, near it and not the same.

        Returns the outcome, and the solution. If it gave up, that is `liked` with the hardest cell flipped.
        """
        found = liked.ravel().copy()
        return _search(self.facts, self.start, found, other, guesses), found


def _state(live: NDArray[np.bool_]) -> State:
    bits = live.view(np.uint8)
    state: State = bits[:, 0] + 2 * bits[:, 1]
    return state


@inner
def _pass(facts: Facts, state: State, after: State, broken: Marks) -> int:
    """Deduce once, in place. Returns how many cells that decided; -1 on a contradiction."""
    for cell in range(len(state)):
        after[cell], broken[cell] = state[cell], False
    deduce(facts, state, after, broken)
    decided, sound = 0, True
    for cell in range(len(state)):
        sound &= after[cell] != 0 and not broken[cell]
        decided += after[cell] != state[cell]
        state[cell] = after[cell]
    return decided if sound else -1


@inner
def _close(facts: Facts, state: State, after: State, broken: Marks) -> int:
    """The same, for as many passes as decide something."""
    decided, more = 0, 1
    while more > 0:
        more = _pass(facts, state, after, broken)
        decided += more
    return -1 if more else decided


@compiled
def _lesson(facts: Facts, state: State, broken: Marks, ruled_out: NDArray[np.int32]) -> bool:
    after, later, passes, more = np.empty_like(state), np.empty_like(broken), 0, 1
    while more > 0:
        passes += 1
        more = _pass(facts, state, after, broken if passes == 1 else later)
        for cell in range(len(state)):
            for value in range(2):
                if not state[cell] >> value & 1 and not ruled_out[cell, value]:
                    ruled_out[cell, value] = passes
    return more < 0


@compiled
def _probe(facts: Facts, state: State, nodes: NDArray[np.int64]) -> NDArray[np.float64]:
    after, broken, progress = np.empty_like(state), np.empty(len(state), np.bool_), np.empty(len(nodes))
    anyway = _close(facts, state.copy(), after, broken)
    for index in range(len(nodes)):
        pinned = state.copy()
        pinned[nodes[index] // 2] = 1 + nodes[index] % 2
        decided = _close(facts, pinned, after, broken)
        progress[index] = np.inf if decided < 0 else max(decided - anyway, 0)
    return progress


@compiled
def _search(facts: Facts, start: State, liked: NDArray[np.int64], other: bool, guesses: int) -> int:
    """Depth first, on the open cell whose guesses have failed most of late."""
    cells = len(start)
    states, guessed, trouble = np.empty((cells + 1, cells), np.uint8), np.zeros(cells + 1, np.int64), np.zeros(cells)
    after, broken, depth, bump, latest = np.empty_like(start), np.empty(cells, np.bool_), 0, 1.0, 0
    for cell in range(cells):
        states[0, cell] = start[cell]
    for _ in range(guesses):
        state, chosen, same = states[depth], -1, True
        if _close(facts, state, after, broken) >= 0:
            for cell in range(cells):
                same &= state[cell] == 1 + liked[cell]
                if state[cell] == OPEN and (chosen < 0 or trouble[cell] > trouble[chosen]):
                    chosen = cell
            if chosen < 0 and not (same and other):
                for cell in range(cells):
                    liked[cell] = state[cell] - 1
                return FOUND
        if chosen >= 0:
            for cell in range(cells):
                states[depth + 1, cell] = state[cell]
            latest = guessed[depth] = chosen
            states[depth + 1, chosen], state[chosen] = 1 + liked[chosen], 2 - liked[chosen]
            depth += 1
        elif depth == 0:
            return NO_SOLUTION
        else:
            trouble[latest], bump = trouble[latest] + bump, bump * 1.02
            depth -= 1
            latest = guessed[depth]
    liked[trouble.argmax()] ^= 1
    return GAVE_UP
