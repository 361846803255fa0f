"""`ics`: Input-Conditioned Search (arXiv 2610.18547). Patience, then hypotheses, then restatements."""

import itertools
from collections.abc import Iterator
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
    in_waves,
    most_frequent,
    require_ascending,
    require_lanes,
)
from mullover.tasks.base import Encoding

_PAPER = {"first": 20, "depths": [64, 256], "segments": 16, "levels": 8, "beam": 3, "cells": 24, "rolls": 24}
_PAPER |= {"alternatives": 2, "views": 32, "lanes": 96, "early_exit": False}


@dataclass(frozen=True)
class Ics(LatentSearch):
    name = "ics"
    presets: ClassVar[dict[str, Any]] = {
        "paper": _PAPER,
        "paper-checker": _PAPER | {"levels": 6, "beam": 4, "cells": 48, "rolls": 96},
        "paper-pencil": _PAPER | {"cells": 6, "views": 8},
        "paper-maze": _PAPER | {"views": 8, "patience": False, "hypotheses": False},
        "paper-confirm": _PAPER | {"cells": 6, "views": 8, "patience": False, "incumbent": True},
    }

    first: int = 16  # segments of the puzzle itself
    patience: bool = True
    depths: tuple[int, ...] = (20,)  # that roll goes on to each of these
    hypotheses: bool = True
    levels: int = 8
    beam: int = 3  # parents in each level
    cells: int = 8  # hypotheses for each parent
    alternatives: int = 1  # for each cell
    rolls: int = 1  # of hypotheses, in all
    restatements: bool = True
    views: int = 64  # the puzzle itself among them
    segments: int = 16  # of a hypothesis or a restatement
    incumbent: bool = False  # show the judge only answers that are more confident than all before
    lanes: int = 1  # rolls side by side

    def __post_init__(self) -> None:
        require_lanes(lanes=self.lanes, beam=self.beam)
        require_at_least(1, first=self.first, levels=self.levels, cells=self.cells, alternatives=self.alternatives)
        require_at_least(1, rolls=self.rolls, views=self.views, segments=self.segments)
        require_ascending(depths=self.depths)

    def check(self, encoding: Encoding[Any], reasoner: Latent) -> None:
        for stage, possible in (("hypotheses", encoding.takes_hints), ("restatements", encoding.has_symmetries)):
            if getattr(self, stage) and not possible:
                raise MulloverError(f"this task allows no {stage}; leave them out with ics:{stage}=false")

    def strategy(self, explorer: Explorer) -> Steps[None]:
        leader: Proposal | None = None
        for wish in self._stages(explorer):
            if isinstance(wish, Proposal) and self.incumbent:
                if leader is not None and wish.confidence <= leader.confidence:
                    continue
                leader = explorer.attempt.best = wish
                explorer.keeps_best = False
            yield wish
        explorer.attempt.best = leader or explorer.attempt.best

    def _stages(self, explorer: Explorer) -> Steps[None]:
        root = explorer.branch()
        yield from explorer.roll([root], self.first)
        yield (first := root.proposal())
        for depth in self.depths if self.patience else ():
            if depth > root.roll.depth:
                yield from explorer.roll([root], depth - root.roll.depth)
                yield root.proposal()
        if self.hypotheses:
            yield from self._try_hypotheses(explorer, _Node((), first, root.roll.logits))
        if self.restatements:
            yield from self._try_restatements(explorer)

    def _try_hypotheses(self, explorer: Explorer, root: "_Node") -> Steps[None]:
        parents, left = [root], self.rolls
        for _ in range(self.levels):
            wanted = (pins for parent in parents for pins in self._children(explorer, parent))
            level: list[_Node] = []
            for wave in in_waves(map(explorer.branch, itertools.islice(wanted, left)), self.lanes):
                yield from explorer.roll(wave, self.segments)
                level += [_Node.of(explorer, branch) for branch in wave]
            level.sort(key=lambda node: node.order)
            if level and explorer.attempt.exact_judge and not self.early_exit:
                explorer.keeps_best, explorer.attempt.best = False, level[0].proposal
            yield from (node.proposal for node in level)
            parents, left = level[: self.beam], left - len(level)

    def _children(self, explorer: Explorer, parent: "_Node") -> Iterator[tuple[Pin, ...]]:
        """Its least decided cells first, each with its best values other than the parent's."""
        scores, allowed = explorer.tokens.scores(parent.logits), explorer.encoding.hints(explorer.attempt.puzzle)
        ranked = np.argsort(-scores, axis=1, kind="stable")
        free = np.setdiff1d(np.flatnonzero(explorer.tokens.free), [cell for cell, _ in parent.pins])
        margins = scores[free, ranked[free, 0]] - scores[free, ranked[free, 1]]

        def others(cell: int) -> list[int]:
            fitting = (v for v in ranked[cell].tolist() if v != parent.proposal.answer[cell] and allowed[cell, v])
            return list(itertools.islice(fitting, self.alternatives))

        pins = ((cell, value) for cell in free[np.argsort(margins, kind="stable")].tolist() for value in others(cell))
        return ((*parent.pins, pin) for pin in itertools.islice(pins, self.cells))

    def _try_restatements(self, explorer: Explorer) -> Steps[None]:
        ends: list[Proposal] = []
        # With early exit, the first roll has already shown the judge what the puzzle itself would give.
        numbers = range(self.early_exit and self.segments <= self.first and not explorer.reasoner.random, self.views)
        for wave in in_waves((explorer.branch(restated=number > 0) for number in numbers), self.lanes):
            yield from explorer.roll(wave, self.segments)
            ends += [branch.proposal() for branch in wave]
            yield from ends[-len(wave) :]
        if ends and not self.early_exit and not explorer.attempt.exact_judge:
            commonest, count = most_frequent(ends)
            explorer.attempt.best = commonest if count > 1 else max(ends, key=lambda end: end.confidence)


@dataclass(frozen=True)
class _Node:
    pins: tuple[Pin, ...]
    proposal: Proposal
    logits: np.ndarray
    order: tuple[int, bool, float] = (0, False, 0.0)

    @staticmethod
    def of(explorer: Explorer, branch: Branch) -> "_Node":
        """Its answer keeps the puzzle's givens, but not a hint that the network overwrote."""
        tokens, logits = explorer.tokens, branch.roll.logits.copy()
        raw, answer = logits.argmax(1), tokens.decode(logits)
        overwritten = sum(int(raw[cell] != tokens.choices[cell, value]) for cell, value in branch.pins)
        order = overwritten, not np.array_equal(raw, tokens.spell(answer)), -branch.confidence
        return _Node(branch.pins, replace(branch.proposal(), answer=answer), logits, order)
