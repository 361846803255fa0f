"""`backtrack`: narrow until stalled, pin a hypothesis, and back out on the network's alarm.

The moves themselves are made by the compiled state machine in `kernels/machine.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mullover.kernels.machine import (
    EVENTS,
    GUESSES,
    STATUS,
    Move,
    Status,
    Tree,
    new_tree,
)
from mullover.models.narrower import Narrower, Narrowing
from mullover.search.base import Attempt, Event, Proposal, Search, Wish
from mullover.tasks.base import Encoding

QUOTA = 1024  # the most steps in one request
_QUOTA_WORK = 2**28  # and in nodes x rounds x width x hidden: some hundredths of a second


@dataclass(frozen=True)
class Backtrack(Search):
    name = "backtrack"
    drives = Narrower

    def default_budget(self, reasoner: Narrower) -> int:
        return reasoner.policy.budget

    def explore(self, attempt: Attempt, encoding: Encoding[Any], reasoner: Narrower) -> Iterator[Wish]:
        wiring, live = reasoner.prepare(encoding.structure(attempt.puzzle)), encoding.candidates(attempt.puzzle)
        tree = new_tree(wiring, live, reasoner.shape.width, attempt.key, traced=attempt.trace is not None)
        shape = reasoner.shape
        quota = max(1, min(QUOTA, _QUOTA_WORK // (live.size * shape.rounds * shape.width * shape.hidden)))
        rejected: Proposal | None = None
        while True:
            work = Narrowing(quota, wiring, tree)
            yield work
            tree = work.tree
            attempt.guesses, status = int(tree.counters[GUESSES]), int(tree.counters[STATUS])
            attempt.best = rejected or Proposal(tree.best[: wiring.own].copy())
            if attempt.trace is not None:
                attempt.trace += _take_events(tree, wiring.values)

            if status == Status.FINISHED:
                answer = (tree.gone[: live.size] == 0).reshape(live.shape).argmax(1)
                proposal = Proposal(answer, -float(tree.alarm[0]))
                if rejected is None or proposal.confidence > rejected.confidence:
                    attempt.best = rejected = proposal
                yield proposal
            elif status == Status.GAVE_UP:
                attempt.gave_up = (
                    "every branch that was tried ended in a contradiction, so there is probably no solution"
                )
                return


def _take_events(tree: Tree, values: int) -> list[Event]:
    rows = tree.events[: tree.counters[EVENTS]].tolist()
    tree.counters[EVENTS] = 0
    return [
        Event(step, Move(move).name.lower(), *(divmod(node, values) if node >= 0 else (None, None)))
        for step, move, node in rows
    ]
