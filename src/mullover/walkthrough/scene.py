"""What the cameras of both families share: the film, and which branch each answer came from."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mullover.models.reasoner import Reasoner, Spent
from mullover.search.base import Proposal, name_of
from mullover.tasks.base import Answer
from mullover.walkthrough.film import Film, Frame, Node, pack
from mullover.walkthrough.pictures import Picture

_RECENT = 1024  # branches whose latest frame can still get a verdict; more than a search runs side by side


class Scene:
    def __init__(self, picture: Picture, candidates: NDArray[np.bool_], members: Mapping[Reasoner[Any], str]) -> None:
        """`members` are the names of an ensemble's models."""
        self.picture, self.candidates, self.members = picture, candidates, members
        self.film = Film(candidates.size + len(candidates))
        self.hearing: Proposal | None = None  # the answer on which a judge is spending steps
        self._counts: Counter[str] = Counter()
        self._origins: dict[Hashable, Node] = {}
        self._latest: dict[Node, Frame] = {}
        self._unseen: tuple[Proposal | None, Node] | None = None

    def numbered(self, word: str) -> str:
        self._counts[word] += 1
        return f"{word} {self._counts[word]}"

    def whose(self, reasoner: Reasoner[Any]) -> str:
        return f" The model is {self.members[reasoner]}." if reasoner in self.members else ""

    def still(self, answer: Answer | None, note: str) -> Frame:
        """An answer without chances, or else the puzzle."""
        live = self.candidates
        if answer is None and self.picture.spell is not None:
            return Frame(None, pack(live * 1.0, live, None), note, texts=["?"] * len(live))
        if answer is None:
            given = np.where(live.sum(1) == 1, live.argmax(1), -1)
            return Frame(None, pack(live / live.sum(1, keepdims=True), live, given), note)
        if self.picture.spell is not None:
            return Frame(None, pack(live * 1.0, live, None), note, texts=self.picture.spell(answer))
        live = answer[:, None] == np.arange(live.shape[1])
        return Frame(None, pack(live * 1.0, live, answer), note)

    def add(self, frame: Frame, spent: Spent, offers: Proposal | None = None) -> None:
        """`offers` is the frame's answer, if a judge may be shown it."""
        assert frame.node is not None
        self.film.add(frame, spent.steps, spent.flops)
        if offers is not None and self.hearing is None:
            self._origins |= dict.fromkeys(_traits(offers), frame.node)
        self._latest.pop(frame.node, None)
        self._latest[frame.node] = frame
        if len(self._latest) > min(_RECENT, self.film.room):
            del self._latest[next(iter(self._latest))]

    def add_unseen(self, spent: Spent) -> None:
        """A step with no board of its own, such as a verifier's."""
        heard = self.hearing
        if self._unseen is None or self._unseen[0] is not heard:
            label, about = self.numbered("check"), "A second network reads the answer, for the judge."
            self._unseen = heard, Node("judge", label, about, self.origin(heard))
        frame = self.still(None if heard is None else heard.answer, "The judge spends a step on this answer.")
        frame.node = self._unseen[1]
        self.add(frame, spent)

    def origin(self, proposal: Proposal | None) -> Node | None:
        traits = () if proposal is None else _traits(proposal)
        return next((self._origins[trait] for trait in traits if trait in self._origins), None)

    def judged(self, proposal: Proposal, accepted: bool) -> None:
        if (node := self.origin(proposal)) is None:
            return
        node.fate = "accepted" if accepted else "rejected"
        frame = self._latest.get(node) if self.hearing is None else next(reversed(self._latest.values()), None)
        if frame is not None:
            frame.verdict = bool(accepted)


def _traits(proposal: Proposal) -> Iterator[Hashable]:
    """The surest first. A search may change an answer or its confidence before the judge sees it."""
    name = hash(name_of(proposal.answer))
    yield name, proposal.confidence
    yield name, None
    yield None, proposal.confidence
