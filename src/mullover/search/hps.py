"""`hps`: rekursiv.ai's Hypothesis-Pinning Search. Write a guess into the input as a given, and roll again."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from mullover.errors import MulloverError, require_at_least
from mullover.models.latent.rolls import Latent
from mullover.search.base import Proposal
from mullover.search.rolling import (
    Branch,
    Explorer,
    LatentSearch,
    Pin,
    Steps,
    entropies,
    in_waves,
    require_ascending,
    require_lanes,
)
from mullover.tasks.base import Encoding

_PAPER = {"segments": 32, "checks": [24, 28, 32], "children": 5, "pins": 3, "attempts": 2, "nodes": 512}
_PAPER |= {"lanes": 256, "early_exit": False}


@dataclass(frozen=True)
class Hps(LatentSearch):
    """Breadth first, with no beam. Every node branches on its free cell of the highest entropy."""

    name = "hps"
    presets: ClassVar[dict[str, Any]] = {
        "paper": _PAPER,
        "paper-escalated": _PAPER | {"children": 7, "pins": 4, "attempts": 3, "nodes": 8400},
        "paper-checker": _PAPER | {"prune_at": 8},
    }

    segments: int = 16  # of each node
    checks: tuple[int, ...] = ()  # a node's confidence is its lowest at these segments; by default its last
    prune_at: int | None = None  # a child whose confidence is negative at this segment stops there
    children: int = 3  # the cell's best values
    pins: int = 1  # levels
    attempts: int = 64  # each starts from the root's next cell
    nodes: int = 512  # a level is opened only if it fits in this
    lanes: int = 1  # nodes side by side

    def __post_init__(self) -> None:
        require_lanes(lanes=self.lanes)
        require_at_least(1, segments=self.segments, prune_at=self.prune_at, children=self.children)
        require_at_least(1, pins=self.pins, attempts=self.attempts, nodes=self.nodes)
        require_ascending(checks=self.checks)
        require_at_least(max(self.checks, default=1), segments=self.segments)

    def check(self, encoding: Encoding[Any], reasoner: Latent) -> None:
        if not encoding.takes_hints:
            raise MulloverError("hps needs a task that takes hypotheses in its input; triage and resample do not")

    def strategy(self, explorer: Explorer) -> Steps[None]:
        root, used = explorer.branch(), 1
        yield from self._evaluate(explorer, [root])
        if not self.early_exit:
            explorer.keeps_best, explorer.attempt.best = False, self._proposal(root)
        for rank in range(self.attempts):
            level = self._children(explorer, root, rank)
            for levels_left in reversed(range(self.pins)):
                if used + len(level) > self.nodes:
                    break
                used, below = used + len(level), []
                for wave in in_waves(map(explorer.branch, level), self.lanes):
                    yield from self._evaluate(explorer, wave)
                    if levels_left:
                        below += [child for node in wave for child in self._children(explorer, node, 0)]
                level = below

    def _evaluate(self, explorer: Explorer, nodes: list[Branch]) -> Steps[None]:
        def going(node: Branch) -> bool:
            return not (node.pins and node.roll.depth == self.prune_at and node.confidence < 0)

        yield from explorer.roll(nodes, self.segments, going)
        yield from map(self._proposal, nodes)

    def _proposal(self, node: Branch) -> Proposal:
        reached = [node.confidences[depth - 1] for depth in self.checks if depth <= node.roll.depth]
        return replace(node.proposal(), confidence=min(reached, default=node.confidence))

    def _children(self, explorer: Explorer, node: Branch, rank: int) -> list[tuple[Pin, ...]]:
        """The pins of its children, on its free cell of that rank."""
        scores, free = node.scores(), np.flatnonzero(node.roll.tokens.free)
        if rank >= len(free):
            return []
        cell = int(free[np.argsort(-entropies(scores[free]), kind="stable")[rank]])
        allowed = explorer.encoding.hints(node.source)[cell]
        values = np.argsort(-scores[cell], kind="stable")[: self.children]
        return [(*node.pins, (cell, int(value))) for value in values if allowed[value]]
