"""Rules that label the states of a search, for training alone. No search and no judge is ever given a teacher."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Lesson(NamedTuple):
    """What the rules make of one state. V variables."""

    broken: NDArray[np.bool_]  # [V]: where a rule is broken as the state stands
    ruled_out: NDArray[np.int32]  # [V, values]: the pass of deduction, from 1, that excludes a candidate; else 0
    doomed: bool  # a rule is broken now, or after some pass


class Teacher(ABC):
    """The rules of one puzzle. `live` [V, values] has the candidates that are left."""

    @abstractmethod
    def lesson(self, live: NDArray[np.bool_]) -> Lesson: ...

    @abstractmethod
    def probe(self, live: NDArray[np.bool_], nodes: NDArray[np.int64]) -> NDArray[np.float64]:
        """For each node, how many variables follow from pinning it; infinitely many if that breaks a rule."""
