"""Tapa's clues. Each is a sorted tuple of the lengths of the shaded runs around its cell, and 0 stands for "?"."""

import itertools

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.pencil.board import RING, Board


def _runs(ring: int) -> tuple[int, ...]:
    marks = f"{ring:08b}"
    start = marks.find("0") + 1
    return tuple(sorted(len(run) for run in (marks[start:] + marks[:start]).split("0") if run))


def _hidden(runs: tuple[int, ...]) -> set[tuple[int, ...]]:
    """Every clue that these runs fit."""
    return {tuple(sorted(choice)) for choice in itertools.product(*((run, 0) for run in runs))}


RUNS = [_runs(ring) for ring in range(256)]  # of each ring, whose bits are its cells clockwise
_FITTING = [_hidden(runs) for runs in RUNS]
CLUES = sorted(set().union(*_FITTING))  # a board holds a clue as its place in this list
FITS = np.array([[clue in fitting for fitting in _FITTING] for clue in CLUES])  # [clues, rings]
EXACT = np.array([CLUES.index(runs) for runs in RUNS])  # [rings]: the clue that hides nothing


def rings(board: Board, shaded: NDArray[np.integer] | NDArray[np.bool_]) -> NDArray[np.int64]:
    """[cells]: the ring around each."""
    bits: NDArray[np.int64] = np.append(shaded.ravel(), 0)[board.around[:, RING]] @ (1 << np.arange(8))
    return bits
