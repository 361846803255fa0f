"""Films a narrower. Each request is taken a step at a time, and neither the search nor the engine can tell."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mullover.kernels import stepwise
from mullover.kernels.graph import KEEP
from mullover.kernels.machine import DEPTH, EVENTS, EXHAUSTED, FORGOT, STATUS, Move, Status, Tree
from mullover.models.narrower import FusedNarrower, Narrower, Narrowing
from mullover.models.reasoner import Spent
from mullover.search.base import Proposal
from mullover.walkthrough.film import DROPPED, Cells, Frame, Mark, Node, pack
from mullover.walkthrough.scene import Scene


@dataclass
class _Place:
    """Where one search is in its tree."""

    counters: NDArray[np.int64]  # held, so that no other search gets their address
    whose: str
    node: Node
    forks: list[Node] = field(default_factory=list)  # where each open guess was made


class NarrowingCamera:
    def __init__(self, scene: Scene) -> None:
        self.scene, self._places = scene, dict[int, _Place]()

    def run(self, reasoner: Narrower, request: Narrowing) -> Spent:
        counters, own_events = request.tree.counters, request.tree.events
        if id(counters) not in self._places:
            whose = self.scene.whose(reasoner)
            self._places[id(counters)] = _Place(counters, whose, self._root("The puzzle as it is given." + whose))
        # The room that the machine wants for a step, and for the retraction that `_step` may make before it.
        events = own_events if len(own_events) else np.empty((len(request.tree.gone) + 4, 3), np.int64)
        one = Narrowing(1, request.wiring, request.tree._replace(events=events))
        steps = flops = 0
        for _ in range(request.steps if isinstance(reasoner, FusedNarrower) else 1):
            if counters[EVENTS] + len(one.tree.gone) + 3 > len(events):
                break  # the search has to empty its own buffer
            spent = self._step(reasoner, one, self._places[id(counters)])
            steps, flops = steps + spent.steps, flops + spent.flops
            counters[EVENTS] *= events is own_events
            if counters.item(STATUS) >= Status.FINISHED:
                break
        request.tree = one.tree._replace(events=own_events)
        return Spent(steps, flops)

    def _step(self, reasoner: Narrower, one: Narrowing, place: _Place) -> Spent:
        scene, counters, shape = self.scene, place.counters, self.scene.candidates.shape
        if counters.item(STATUS) == Status.FINISHED:  # the step would begin with this, and its board would be lost
            stepwise.back_out(one.tree)
            self._move(place, *one.tree.events[counters[EVENTS] - 1, 1:].tolist())
        live = (one.tree.gone[: scene.candidates.size] == 0).reshape(shape)
        pinned = one.tree.frames[: counters[DEPTH], 0] // shape[1]
        first, exhausted = int(counters[EVENTS]), int(counters[EXHAUSTED])
        [spent] = reasoner.run([one])

        events, alarm = one.tree.events[first : counters[EVENTS]], float(one.tree.alarm[0])
        drops = events[events[:, 1] == Move.DROP.value, 2]
        move, node = events[-1, 1:].tolist() if len(events) else (Move.DROP, -1)
        dead = move == Move.RETRACT or counters[EXHAUSTED] > exhausted
        finished = counters.item(STATUS) == Status.FINISHED
        cells = _cells(one.tree, live, drops, doubted=dead or finished)
        cells[pinned, -1] |= Mark.PINNED.value
        frame = Frame(place.node, cells, confidence=-alarm, doubt=int(np.count_nonzero(live.sum(1) > 1)))

        dropped = f"It drops {len(drops):,} candidate{'s' * (len(drops) > 1)}" if len(drops) else "It drops nothing"
        if finished:
            frame.note = "Nothing is left open, so this is its answer."
        elif dead:
            place.node.fate = "dead end"
            cause = f"it drops the last candidate of a {scene.picture.unit}" if len(drops) else "its alarm rings"
            frame.note = f"Dead end: {cause}."
            frame.note += f" It takes back {self._say(node)}." if node >= 0 else " There is no guess to take back."
        elif move == Move.GUESS:
            cells[node // shape[1], -1] |= Mark.NEXT.value
            frame.note = f"{dropped} and has stalled, so it guesses {self._say(node)}."
        elif move == Move.RESTART:
            frame.note = "This tree has lasted too long, so it starts again."
        else:
            frame.note = "It wipes its memory, to look again." if counters[FORGOT] else f"{dropped}."
        scene.add(frame, spent, Proposal(live.argmax(1), -alarm) if finished else None)
        self._move(place, move, node)
        return spent

    def _move(self, place: _Place, move: int, node: int) -> None:
        if move == Move.GUESS:
            place.forks.append(place.node)
            place.node = Node("pin", self._say(node), f"A guess: {self._say(node)}.", place.node, continues=True)
        elif move == Move.RETRACT:
            about = f"The guess {self._say(node)} failed, so that is ruled out."
            place.node = Node("ruled out", self._say(node, holds=False), about, place.forks.pop(), continues=True)
        elif move == Move.RESTART:
            place.node, place.forks = self._root("A new start, with noise on its guesses." + place.whose), []

    def _root(self, about: str) -> Node:
        return Node("run", self.scene.numbered("tree"), about)

    def _say(self, node: int, *, holds: bool = True) -> str:
        variable, value = divmod(node, self.scene.candidates.shape[1])
        return self.scene.picture.say(variable, value, holds=holds)


def _cells(tree: Tree, live: NDArray[np.bool_], drops: NDArray[np.int64], *, doubted: bool) -> Cells:
    """The board that the network saw, and what it said of it. A chance is a share of the variable's keep scores."""
    graph, values = tree.graph, live.shape[1]
    nodes = graph.nodes[: graph.size[0]]
    nodes = nodes[: nodes.searchsorted(live.size)]  # the copies come last
    keep = live.astype(np.float32)
    keep.flat[nodes] = 1 / (1 + np.exp(-graph.scores[KEEP, : len(nodes)].clip(-30, 30)))
    decided = np.where(live.sum(1) == 1, live.argmax(1), -1)
    cells = pack(keep / keep.sum(1, keepdims=True), live, decided)
    cells[drops // values, drops % values] |= DROPPED
    if doubted:
        left = live.copy()
        left.flat[drops] = False
        cells[~left.any(1), -1] |= Mark.ALARM.value
        cells[nodes[graph.alarms[: len(nodes)] > 0] // values, -1] |= Mark.ALARM.value
    return cells
