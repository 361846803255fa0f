"""The record of a search: a frame for each step, and the tree of its branches. A long one is thinned as it grows."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntFlag
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import Answer

# [V, values + 1]. A value's byte is 0 if it is out, else 1 + its chance in `LEVELS`ths, plus `DROPPED` and `CHOSEN`.
# The last byte holds the variable's `Mark`s. web/data.js reads the same.
Cells: TypeAlias = NDArray[np.uint8]
LEVELS, DROPPED, CHOSEN = 20, 32, 64

MOST_FRAMES = 6000
MOST_BYTES = 2**26  # of all frames' cells, which a browser holds too
_ENDS = 32  # frames at either end that are kept while the others are thinned, if there is room


class Mark(IntFlag):
    PINNED = 1
    ALARM = 2  # the network's own, or it has dropped every candidate
    CLASH = 4  # by the rules, found afterwards for the page alone
    NEXT = 8  # this step ends by pinning it


def pack(chances: NDArray[np.floating], live: NDArray[np.bool_], chosen: Answer | None) -> Cells:
    """From [V, values] twice, and [V]: the values to show, with -1 for none."""
    cells = np.zeros((len(live), live.shape[1] + 1), np.uint8)
    cells[:, :-1] = np.where(live, 1.5 + LEVELS * np.fmax(chances, 0), 0)  # a diverged network's NaN counts as 0
    if chosen is not None:
        shown = np.flatnonzero(chosen >= 0)
        cells[shown, chosen[shown]] |= CHOSEN
    return cells


def allowed_in(cells: Cells) -> NDArray[np.bool_]:
    """[V, values]: each variable's chosen value, or else its candidates."""
    chosen = cells[:, :-1] & CHOSEN > 0
    return np.where(chosen.any(1, keepdims=True), chosen, cells[:, :-1] > 0)


@dataclass(eq=False, slots=True)
class Node:
    """A stretch of steps on one input."""

    kind: Literal["run", "pin", "ruled out", "fork", "judge"]
    label: str
    about: str
    parent: "Node | None" = None
    continues: bool = False  # from its parent's state
    age: int = 0  # of its state, in steps
    fate: Literal["", "dead end", "rejected", "accepted", "fallback"] = ""
    steps: int = 0
    flops: int = 0

    def lineage(self) -> Iterator["Node"]:
        """Itself, and then those whose state it has inherited."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent if node.continues else None


@dataclass(eq=False, slots=True)
class Frame:
    node: Node | None  # none for the puzzle and for the result
    cells: Cells
    note: str = ""
    confidence: float | None = None  # a logit
    doubt: float | None = None  # how many variables are open, or are expected to be wrong
    texts: list[str] | None = None  # for each variable, if the answers are real numbers
    verdict: bool | None = None
    step: int = 0
    age: int = 0  # steps since its state was new
    flops: int = 0  # of all steps so far


@dataclass
class Film:
    """Every `stride`-th frame, and all of the first and the latest."""

    frame_bytes: int
    steps: int = 0
    flops: int = 0
    stride: int = 1
    nodes: list[Node] = field(default_factory=list)  # in the order of their first steps

    def __post_init__(self) -> None:
        self.room = min(max(MOST_BYTES // self.frame_bytes, 8), MOST_FRAMES)
        self._ends = min(_ENDS, self.room // 4)
        self._kept: list[Frame] = []
        self._latest: deque[Frame] = deque()
        self._count = 0  # of the frames that have left `_latest`

    def add(self, frame: Frame, steps: int, flops: int) -> None:
        node = frame.node
        assert node is not None
        if not node.steps:
            self.nodes.append(node)
            node.age = node.parent.age if node.continues and node.parent else 0
        frame.age = node.age = node.age + steps
        node.steps, node.flops = node.steps + steps, node.flops + flops
        frame.step, frame.flops = self.steps, self.flops = self.steps + steps, self.flops + flops
        self._latest.append(frame)
        if len(self._latest) <= self._ends:
            return
        leaving, self._count = self._latest.popleft(), self._count + 1
        if self._count <= self._ends or (self._count - self._ends) % self.stride == 0:
            self._kept.append(leaving)
        if len(self._kept) + self._ends > self.room:
            self._kept[self._ends :], self.stride = self._kept[self._ends + 1 :: 2], 2 * self.stride

    @property
    def frames(self) -> list[Frame]:
        return [*self._kept, *self._latest]
