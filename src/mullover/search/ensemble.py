"""An ensemble: one search for each of several models, taking turns, under one budget and one judge."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mullover.models.reasoner import Reasoner, Work
from mullover.search.base import Attempt, Proposal, Search, Wish
from mullover.tasks.base import Encoding

_TURN = 16  # the most steps of one piece of work, so that every member gets some of a small budget


class Ensemble(Search):
    """Each member has its reasoner, and what to add to its confidences so that one threshold serves all."""

    def __init__(self, search: Search, members: Sequence[tuple[Reasoner[Any], float]]) -> None:
        self.search, self.members = search, members
        self.name, self.drives = search.name, search.drives  # type: ignore[misc]

    def default_budget(self, reasoner: Any) -> int:
        return sum(self.search.default_budget(member) for member, _ in self.members)

    def explore(self, attempt: Attempt, encoding: Encoding[Any], reasoner: Any) -> Iterator[Wish]:
        own = [replace(attempt, key=attempt.key + (number << 32), seen={}) for number in range(len(self.members))]
        searches = [
            self.search.explore(part, encoding, member) for part, (member, _) in zip(own, self.members, strict=True)
        ]
        turns: deque[tuple[int, Work | Sequence[Work]]] = deque((number, ()) for number in range(len(own)))

        def take_stock() -> None:
            bests = (_moved(p.best, offset) for p, (_, offset) in zip(own, self.members, strict=True) if p.best)
            attempt.best = max(bests, key=lambda best: best.confidence, default=None)
            for part, (_, offset) in zip(own, self.members, strict=True):
                while part.seen:
                    attempt.meet(_moved(part.seen.popitem()[1], offset))
            attempt.guesses = sum(part.guesses for part in own)

        while turns:
            number, request = turns.popleft()
            member, offset = self.members[number]
            if works := [request] if isinstance(request, Work) else request:
                for work in works:
                    work.reasoner, work.steps = member, min(work.steps, _TURN)
                yield works
            for wish in searches[number]:  # its answers are judged at once; its next work waits for its next turn
                take_stock()
                if not isinstance(wish, Proposal):
                    turns.append((number, wish))
                    break
                yield _moved(wish, offset)
            take_stock()
        attempt.gave_up = own[0].gave_up


def _moved(proposal: Proposal, offset: float) -> Proposal:
    return replace(proposal, confidence=proposal.confidence + offset) if offset else proposal
