"""A recorded search as the data of its page, thinned until it fits."""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mullover.results import Result
from mullover.search.base import Proposal
from mullover.walkthrough.film import Frame, Mark, Node, allowed_in
from mullover.walkthrough.scene import Scene

MOST_CHARACTERS = 1_800_000  # of the data, which leaves room for the rest of a 2 MB page
_COMPARED = 64  # the most frames of each of the two runs that stand side by side
_LOUDEST = 30.0  # a logit


@dataclass(frozen=True)
class Share:
    """A part of the compute."""

    name: str
    steps: int
    flops: int


class Reel:
    def __init__(self, scene: Scene, result: Result, *, narrower: bool) -> None:
        self.scene, self.recorded = scene, scene.film.frames
        self.solved = result.status == "solved"
        self.source = accepted = next((node for node in scene.film.nodes if node.fate == "accepted"), None)
        if not self.solved and result.values is not None:
            self.source = scene.origin(Proposal(result.values, result.confidence))
            if self.source is not None:
                self.source.fate = "fallback"
        self.first, self.last = scene.still(None, "The puzzle as it is given."), scene.still(result.values, "")
        self.last.step, self.last.flops = result.steps, result.flops
        self.last.note = result.heading[0].upper() + result.heading[1:] + "."
        if not self.solved and result.values is not None:
            self.last.note += " This is the best attempt."
        self.failed, self.rescued = self._runs(None if narrower else accepted)
        self.frames = self.recorded  # those on the page
        if (find := scene.picture.find_clashes) is not None:
            for frame in (*self.recorded, self.last):
                frame.cells[find(allowed_in(frame.cells)), -1] |= Mark.CLASH.value

    def _runs(self, accepted: Node | None) -> tuple[list[Frame], list[Frame]]:
        """The first run, and the one that rescued it, if it was begun anew."""
        if accepted is None:
            return [], []
        lineage = list(accepted.lineage())
        first = self.scene.film.nodes[0]
        if lineage[-1] is first:
            return [], []
        before = {node for node in self.scene.film.nodes if node.kind != "fork" and first in node.lineage()}
        runs = [[frame for frame in self.recorded if frame.node in nodes] for nodes in (before, set(lineage))]
        failed, rescued = (_evenly(run, _COMPARED) for run in runs)
        return (failed, rescued) if failed and rescued else ([], [])

    def shares(self) -> list[Share]:
        lineage = set(() if self.source is None else self.source.lineage())
        led = f"Led to the {'answer' if self.solved else 'best attempt'}"
        other, judge = "Other branches" if lineage else "The search", "The judge"
        parts: dict[str, list[Node]] = {name: [] for name in (led, other, judge)}
        for node in self.scene.film.nodes:
            parts[judge if node.kind == "judge" else led if node in lineage else other].append(node)
        return [Share(name, sum(n.steps for n in nodes), sum(n.flops for n in nodes)) for name, nodes in parts.items()]

    def encode(self, more: dict[str, Any]) -> str:
        """Base64 of the deflated data: a line of JSON, and then the frames' cells."""
        count = len(self.recorded)
        while len(text := self._encoded(more)) > MOST_CHARACTERS and count > 2:
            count = max(2, min(count - 1, int(0.92 * count * MOST_CHARACTERS / len(text))))
            self.failed, self.rescued = (_evenly(run, max(2, count // 4)) for run in (self.failed, self.rescued))
            kept = {*_evenly(self.recorded, count), *self.failed, *self.rescued}
            self.frames = [frame for frame in self.recorded if frame in kept]
        return text

    def _encoded(self, more: dict[str, Any]) -> str:
        frames = [self.first, *self.frames, self.last]
        wanted: set[Node] = set()
        for node in (self.source, *(frame.node for frame in self.frames)):
            while node is not None and node not in wanted:
                wanted.add(node)
                node = node.parent
        nodes = [node for node in self.scene.film.nodes if node in wanted]
        numbers: dict[Node | None, int] = {node: number for number, node in enumerate(nodes)}
        places = {frame: place for place, frame in enumerate(frames)}
        # Each byte's history lies in one piece, branch by branch, since that is what deflates well.
        stored = sorted(frames, key=lambda frame: numbers.get(frame.node, -1))
        data = more | {
            "picture": self.scene.picture.to_json(),
            "shape": self.scene.candidates.shape,
            "stored": [places[frame] - place for place, frame in enumerate(stored)],
            "frames": {
                "node": [numbers.get(frame.node, -1) for frame in frames],
                "confidence": [_number(frame.confidence, _LOUDEST) for frame in frames],
                "doubt": [_number(frame.doubt) for frame in frames],
                **{name: [getattr(f, name) for f in frames] for name in ("step", "flops", "note", "verdict", "texts")},
            },
            "nodes": {
                "parent": [numbers.get(node.parent, -1) for node in nodes],
                **{name: [getattr(n, name) for n in nodes] for name in ("kind", "label", "about", "fate", "continues")},
                **{name: [getattr(n, name) for n in nodes] for name in ("steps", "flops")},
            },
            "source": numbers.get(self.source, -1),
            "marks": int(np.bitwise_or.reduce([frame.cells[:, -1] for frame in frames], None)),
            "has_givens": bool(self.scene.candidates.shape[1] > 1 and (self.scene.candidates.sum(1) == 1).any()),
            "depths": [[frame.age for frame in run] for run in (self.failed, self.rescued)],
            "compared": [[places[frame] for frame in run] for run in (self.failed, self.rescued)],
        }
        cells = np.stack([frame.cells.ravel() for frame in stored], 1)
        whole = json.dumps(data, separators=(",", ":")).encode() + b"\n" + cells.tobytes()
        return base64.b64encode(zlib.compress(whole)).decode()


def _evenly(frames: Sequence[Frame], count: int) -> list[Frame]:
    """At most so many, with the first and the last."""
    return [frames[place] for place in np.linspace(0, len(frames) - 1, min(count, len(frames))).round().astype(int)]


def _number(value: float | None, limit: float = 1e12) -> float | None:
    return None if value is None or math.isnan(value) else round(min(max(value, -limit), limit), 2)
