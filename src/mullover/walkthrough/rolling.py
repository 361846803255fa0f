"""Films a latent reasoner: a frame after each segment, turned back from any restatement to the puzzle as given."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from mullover.models.latent.rolls import Latent, Roll
from mullover.models.reasoner import Spent
from mullover.search.base import Proposal
from mullover.search.rolling import Branch, Pin, odds
from mullover.walkthrough.film import Frame, Mark, Node, pack
from mullover.walkthrough.scene import Scene

_UNLIKELY = 0.025  # a value with less chance than this is not shown as a candidate
_NAMED_PINS = 4


class RollCamera:
    """It holds no branch alive, since each has a state."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._branches: WeakValueDictionary[int, Branch] = WeakValueDictionary()  # by the address of their rolls
        self._nodes: WeakKeyDictionary[Branch, Node] = WeakKeyDictionary()
        self._inputs: dict[tuple[Latent, tuple[Pin, ...]], Node] = {}  # the first run of each, if not restated
        self._bare: dict[int, Node] = {}  # by key: the rolls that a search made without an `Explorer`

    def opened(self, branch: Branch, parent: Branch | None) -> None:
        self._branches[id(branch.roll)] = branch
        self._nodes[branch] = self._started(branch) if parent is None else self._continued(branch, parent)

    def _continued(self, branch: Branch, parent: Branch) -> Node:
        above = self._nodes.get(parent)
        if branch.pins == parent.pins:
            return Node("fork", self.scene.numbered("fork"), "A shaken copy of its parent's state.", above, True)
        said = self.scene.picture.say(*branch.pins[-1])
        return Node("pin", said, f"It goes on from its parent's state, with {said} pinned in its input.", above, True)

    def _started(self, branch: Branch) -> Node:
        scene, pins, reasoner = self.scene, branch.pins, branch.roll.reasoner
        assert isinstance(reasoner, Latent)
        said = [scene.picture.say(*pin) for pin in pins[:_NAMED_PINS]]
        about = "The puzzle as it is given" if branch.view is None else "The puzzle restated by a symmetry"
        if pins:
            what = " and ".join(said) if len(pins) <= _NAMED_PINS else f"{len(pins):,} hypotheses"
            about = f"{'The puzzle' if branch.view is None else about + ','} with {what} pinned in it"
        about += ", from a random state" * (branch.roll.shake is not None)
        about += ", and drawn turned back." if branch.view is not None else "."
        about += scene.whose(reasoner)
        if scene.hearing is not None:
            about = f"The judge sees if the answer repeats. {about}"
            return Node("judge", scene.numbered("check"), about, scene.origin(scene.hearing))
        above = self._inputs.get((reasoner, pins[:-1])) if pins and branch.view is None else None
        if above is not None:
            node = Node("pin", scene.picture.say(*pins[-1]), about, above)
        else:
            node = Node("run", scene.numbered("run" if branch.view is None else "view"), about)
        if branch.view is None:
            self._inputs.setdefault((reasoner, pins), node)
        return node

    def run(self, reasoner: Latent, rolls: Sequence[Roll]) -> list[Spent]:
        shaken = [roll.shake is not None and roll.depth > 0 for roll in rolls]
        spent = reasoner.run(rolls)
        for roll, noisy, cost in zip(rolls, shaken, spent, strict=True):
            if (branch := self._branches.get(id(roll))) is not None:
                self._add(reasoner, branch, self._nodes[branch], noisy, cost)
            elif self.scene.hearing is not None:
                self.scene.add_unseen(cost)
            else:
                if roll.key not in self._bare or roll.depth == 1:
                    self._bare[roll.key] = Node("run", self.scene.numbered("run"), "An input of the search's own.")
                self._add(reasoner, Branch(roll, (), None, None, None), self._bare[roll.key], noisy, cost)
        return spent

    def _add(self, reasoner: Latent, branch: Branch, node: Node, noisy: bool, spent: Spent) -> None:
        scene, answer, depth, doubt = self.scene, branch.answer, branch.roll.depth, None
        if scene.picture.spell is not None:
            frame = scene.still(answer, "")
        else:
            weights = odds(branch.scores(), reasoner)
            chances = (weights / weights.sum(0)).T
            live, variables = chances >= _UNLIKELY, np.arange(len(answer))
            live[variables, answer] = True
            frame = Frame(node, pack(chances, live, answer))
            scored = chances[variables, answer] > 0  # not so beyond the edge of a grid
            doubt = float((1 - chances.max(1))[scored].sum())
        frame.cells[[variable for variable, _ in branch.pins], -1] |= Mark.PINNED.value
        frame.node, frame.confidence, frame.doubt = node, branch.confidence, doubt
        frame.note = (
            f"This run has thought for {depth:,} step{'s' * (depth > 1)}{', now with noise on its state' * noisy}."
        )
        scene.add(frame, spent, Proposal(answer, branch.confidence))
