"""The narrower as a reasoner. By default it runs on the fused CPU kernel, without PyTorch."""

import threading
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mullover.errors import MulloverError
from mullover.kernels import fused, waves
from mullover.kernels.forward import Matrix, Workspace, new_workspace
from mullover.kernels.machine import FLOPS, STATUS, STEPS, Policy, Status, Tree, with_room
from mullover.kernels.wiring import Wiring, wire
from mullover.models.reasoner import Reasoner, Spent, Work
from mullover.models.shape import Shape, pack
from mullover.tasks.structure import Structure, Waves


@dataclass
class Narrowing(Work):
    """Steps of one search tree. They end early at a proposal, or when its event buffer is full."""

    wiring: Wiring
    tree: Tree  # replaced when its stack has to grow


class Narrower(Reasoner[Narrowing]):
    """Subclasses differ in what runs the network."""

    def __init__(self, shape: Shape, policy: Policy) -> None:
        self.shape, self.policy = shape, policy

    def prepare(self, structure: Structure) -> Wiring:
        """The waves depend on the puzzle alone, so they are run once for its whole search."""
        if structure.signature != self.shape.signature:  # the kernel would index out of bounds
            raise MulloverError(f"the model takes {self.shape.signature}, and the task gives {structure.signature}")
        wiring = wire(structure)
        return wiring if structure.waves is None else wiring.with_slopes(self.slopes(structure.waves))

    @abstractmethod
    def slopes(self, given: Waves) -> Matrix: ...

    def run(self, requests: Sequence[Narrowing]) -> list[Spent]:
        before = [request.tree.counters.tolist() for request in requests]
        for request in requests:
            request.tree = with_room(request.tree)
        self.advance(requests)
        after = [request.tree.counters.tolist() for request in requests]
        return [Spent(b[STEPS] - a[STEPS], b[FLOPS] - a[FLOPS]) for a, b in zip(before, after, strict=True)]

    @abstractmethod
    def advance(self, requests: Sequence[Narrowing]) -> None:
        """Take the steps, and count them and their FLOPs in each tree."""


def compiled_slopes(tensors: Mapping[str, Matrix], given: Waves) -> Matrix:
    return waves.slopes(tensors["waves.source"], tensors["waves.fade"], given.features.astype(np.float32), given.links)


class FusedNarrower(Narrower):
    batch, batches_ready = 1, 6  # singly, so that a few large boards spread over the threads; a tree can hold megabytes
    device = "cpu"

    def __init__(self, shape: Shape, policy: Policy, tensors: Mapping[str, Matrix], threads: int) -> None:
        super().__init__(shape, policy)
        self.weights, self.workers = pack(shape, tensors), threads
        self._tensors, self._local = tensors, threading.local()

    def slopes(self, given: Waves) -> Matrix:
        return compiled_slopes(self._tensors, given)

    def advance(self, requests: Sequence[Narrowing]) -> None:
        for request in requests:
            space, counters = self.workspace(request.wiring), request.tree.counters
            end = counters.item(STEPS) + request.steps
            while True:
                tree = request.tree
                fused.advance(self.weights, request.wiring, self.policy, tree, space, end - counters.item(STEPS))
                # A plain int: to compare its own with an enum, NumPy runs Python code and swallows a Ctrl-C there.
                if counters.item(STATUS) >= Status.FINISHED or (grown := with_room(tree)) is tree:
                    break
                request.tree = grown

    def workspace(self, wiring: Wiring) -> Workspace:
        """This thread's scratch memory, large enough for the wiring."""
        nodes, groups = len(wiring.speaks), int(wiring.kind_starts[-1])
        space: Workspace | None = getattr(self._local, "space", None)
        if space is None or len(space.inputs) < nodes or len(space.pooled) <= groups:
            space = self._local.space = new_workspace(self.weights.layers, nodes, groups, tape=False)
        return space
