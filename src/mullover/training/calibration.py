"""The threshold above which a model's confidence is taken as "right"."""

import numpy as np
from numpy.typing import ArrayLike

from mullover.data.dataset import Dataset
from mullover.models.latent.rolls import Latent, Roll

WRONG_ACCEPT = 20  # a wrong reject costs only more search, so a wrong accept counts as this many
_PUZZLES = 256


def halting_threshold(reasoner: Latent, validation: Dataset) -> float:
    """For a halting logit that is consulted after every segment. It is never below the papers' 0.

    A roll must pass it once its answer is right, and must not before. So each roll gives its highest logit on a wrong
    answer, and its highest on a right one, for which it goes on one more segment.
    """
    right, wrong = [], []
    for start in range(0, min(len(validation.pairs), _PUZZLES), reasoner.batch):
        pairs = validation.pairs[start : min(start + reasoner.batch, _PUZZLES)]
        rolls = [Roll(1, validation.task.encoding.tokens(puzzle), key) for key, (puzzle, _) in enumerate(pairs, start)]
        seen: list[tuple[list[float], list[float]]] = [([], []) for _ in pairs]
        while going := [n for n, roll in enumerate(rolls) if roll.depth < reasoner.segments and len(seen[n][1]) < 2]:
            reasoner.run([rolls[n] for n in going])
            for n in going:
                seen[n][np.array_equal(rolls[n].answer, pairs[n][1])].append(rolls[n].confidence)
        wrong += [max(scores) for scores, _ in seen if scores]
        right += [max(scores) for _, scores in seen if scores]
    return max(0.0, best_threshold(np.maximum(right, 0), np.maximum([0.0, *wrong], 0), WRONG_ACCEPT))


def best_threshold(right: ArrayLike, wrong: ArrayLike, wrong_accept: float = 1.0) -> float:
    """The middle of the gap with the fewest errors, from the scores of right and of wrong answers.

    A wrong accept counts as so many errors.
    Of equally good gaps it takes the highest: a wrong accept is worse than a wrong reject.
    """
    right, wrong = np.sort(right), np.sort(wrong)
    scores = np.unique(np.concatenate([right, wrong]))
    cuts = np.append((scores[:-1] + scores[1:]) / 2, scores[-1] + 1)
    errors = np.searchsorted(right, cuts) + wrong_accept * (len(wrong) - np.searchsorted(wrong, cuts))
    return float(cuts[np.flatnonzero(errors == errors.min())[-1]])
