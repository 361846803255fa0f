"""A puzzle as a sequence, for the reasoners that read one. It has N cells, and token 0 is padding."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mullover.errors import require_at_least

GRAIN = 100  # a real-valued answer counts in this many parts of one


@dataclass(frozen=True)
class Layout:
    """What a sequence model's weights depend on. It takes puzzles of one layout only."""

    name: str  # such as "9x9 boards"
    cells: int
    vocabulary: int
    places: tuple[int, ...]  # how many rows, columns and other kinds of place there are

    def __post_init__(self) -> None:
        require_at_least(1, cells=self.cells, vocabulary=self.vocabulary, places=min(self.places, default=1))


class Lookup(NamedTuple):
    """Where each value's score is among a network's logits."""

    flat: NDArray[np.int64]  # [N, values]
    barred: NDArray[np.float32]  # [N, values]: 0, or minus infinity

    def scores(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        scores: NDArray[np.float32] = logits.take(self.flat) + self.barred
        return scores

    def rearranged(self, cells: NDArray[np.int64], values: NDArray[np.int64]) -> "Lookup":
        order = cells[:, None] * len(values) + values
        return Lookup(self.flat.take(order), self.barred.take(order))


class Arcs(NamedTuple):
    """Who hears whom, in a puzzle that is a graph."""

    senders: NDArray[np.int64]
    receivers: NDArray[np.int64]
    lengths: NDArray[np.float32] | None


@dataclass(frozen=True, eq=False)
class Tokens:
    layout: Layout
    inputs: NDArray[np.int64]  # [N]
    choices: NDArray[np.int64]  # [N, values]: the answer's token for each value; 0 where a given rules it out
    places: NDArray[np.int64]  # [kinds, N]: each cell's row, column and so on
    # From scores [N, values] to an answer, where that is more than each cell's best value.
    decoder: Callable[[NDArray[np.float32]], NDArray[np.int64]] | None = None
    arcs: Arcs | None = None

    def spell(self, answer: NDArray[np.int64]) -> NDArray[np.int64]:
        """[N]: the tokens of an answer."""
        return self.choices[np.arange(len(answer)), answer]

    @functools.cached_property
    def free(self) -> NDArray[np.bool_]:
        """[N]: the cells that are not given."""
        free: NDArray[np.bool_] = np.count_nonzero(self.choices, 1) > 1
        return free

    def scores(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        """[N, values] from a network's [N, vocabulary], with minus infinity where a given rules a value out."""
        return self.lookup.scores(logits)

    def decode(self, logits: NDArray[np.float32]) -> NDArray[np.int64]:
        """The best answer that keeps the givens."""
        return self.best(self.scores(logits))

    def best(self, scores: NDArray[np.float32]) -> NDArray[np.int64]:
        answer: NDArray[np.int64] = scores.argmax(1) if self.decoder is None else self.decoder(scores)
        return answer

    @functools.cached_property
    def lookup(self) -> Lookup:
        flat = self.choices + self.layout.vocabulary * np.arange(len(self.choices))[:, None]
        return Lookup(flat, np.where(self.choices > 0, np.float32(0), np.float32(-np.inf)))
