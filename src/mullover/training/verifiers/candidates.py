"""Answers for a verifier to judge: labels, spoiled labels, and what solvers really produce."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mullover.data.dataset import Dataset
from mullover.evaluation.calibration import is_right
from mullover.models.model import Model
from mullover.search.judges import ModelJudge
from mullover.solver import Solver
from mullover.tasks.base import Answer, Example
from mullover.tasks.tokens import Tokens

_CHANGES = 1, 1, 1, 2, 2, 3, 4, 8, 16  # cells; one of these is drawn
_HARVEST = "ics:patience=false:first=6:segments=4:rolls=4:cells=4:views=4"
_KEPT = 6  # of one solver's wrong answers to a puzzle, the most confident


def swapped(tokens: Tokens, answer: Answer, rng: np.random.Generator) -> Answer:
    """With one to three pairs of free cells exchanged."""
    cells = rng.permutation(np.flatnonzero(tokens.free))
    pairs = cells[: 2 * min(int(rng.integers(1, 4)), len(cells) // 2)].reshape(-1, 2)
    spoiled = answer.copy()
    spoiled[pairs] = answer[pairs[:, ::-1]]
    return np.where(tokens.spell(spoiled) > 0, spoiled, answer)


def changed(tokens: Tokens, answer: Answer, rng: np.random.Generator) -> Answer:
    """With another value in some free cells."""
    cells = rng.permutation(np.flatnonzero(tokens.free))[: _CHANGES[rng.integers(len(_CHANGES))]]
    chances = rng.random(tokens.choices[cells].shape) * (tokens.choices[cells] > 0)
    chances[np.arange(len(cells)), answer[cells]] = 0
    spoiled = answer.copy()
    spoiled[cells] = chances.argmax(1)
    return spoiled


def wrong_answers(solvers: Sequence[Model], data: Dataset, most: int, **options: Any) -> list[tuple[int, Answer]]:
    """Each with its puzzle's number: from plain rolls, rolls with one hint, and restated rolls."""
    found = []
    for model in solvers:
        solver = Solver(data.task, model=model, search=_HARVEST, judge=ModelJudge(np.inf), **options)
        for entry, result in solver.run(Example(0, puzzle) for puzzle, _ in data.pairs[:most]):
            assert isinstance(entry, Example)
            puzzle, label = data.pairs[result.index]
            surest = sorted(result.candidates, key=lambda candidate: -candidate.confidence)
            wrong = [c.answer for c in surest if not is_right(data.task, puzzle, c.answer, label)]
            found += [(result.index, answer) for answer in wrong[:_KEPT]]
    return found
