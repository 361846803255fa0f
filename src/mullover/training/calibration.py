"""The threshold above which a model's confidence is taken as "right"."""

import numpy as np
from numpy.typing import ArrayLike


def best_threshold(right: ArrayLike, wrong: ArrayLike) -> float:
    """The middle of the gap with the fewest errors, from the scores of right and of wrong answers.

    Of equally good gaps it takes the highest: a wrong accept is worse than a wrong reject.
    """
    right, wrong = np.sort(right), np.sort(wrong)
    scores = np.unique(np.concatenate([right, wrong]))
    cuts = np.append((scores[:-1] + scores[1:]) / 2, scores[-1] + 1)
    errors = np.searchsorted(right, cuts) + len(wrong) - np.searchsorted(wrong, cuts)
    return float(cuts[np.flatnonzero(errors == errors.min())[-1]])
