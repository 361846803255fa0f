"""The tensors of many searches in one mould, and their way to the device and back, always in bulk."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mullover.kernels.forward import Weights, count_flops
from mullover.kernels.machine import EVENTS, KEY, MOST_SAVED, STEPS, Tree
from mullover.kernels.wiring import Wiring
from mullover.models.dense.machine import Trees
from mullover.models.dense.tables import Mould, Tables, padded
from mullover.models.dense.view import by_variable
from mullover.models.shape import Shape


def saved_depths(mould: Mould, width: int) -> int:
    """How many open guesses keep their latents. As on the CPU, a deeper one comes back to blank ones."""
    return min(mould.variables, MOST_SAVED // (mould.nodes * width)) if mould.carried else 0


def slot_bytes(mould: Mould, shape: Shape) -> int:
    """Roughly, with what a step needs while it runs."""
    kept = (saved_depths(mould, shape.width) + 12) * shape.width
    return 4 * mould.nodes * (kept + (mould.hearing + len(mould.regions) * mould.links + 4) * shape.hidden)


def step_flops(mould: Mould, weights: Weights) -> int:
    """Of one slot, padding and all."""
    return int(count_flops.py_func(weights, mould.nodes, mould.groups))  # type: ignore[attr-defined]


class Slots:
    """A slot that was never loaded holds a board without candidates, on which a step is harmless."""

    def __init__(self, mould: Mould, shape: Shape, count: int, device: torch.device, *, traced: bool = False) -> None:
        self.mould, self.shape, self.count, self.device, self.traced = mould, shape, count, device, traced
        self.tables = Tables(
            features=self._zeros(count, mould.nodes, shape.inputs - 1, dtype=torch.float32),
            speaks=self._zeros(count, sum(mould.speaking), mould.nodes),
            hears=self._zeros(count, mould.hearing, mould.nodes),
            real=self._zeros(count, mould.groups + 1, dtype=torch.bool),
            links=self._zeros(count, len(mould.regions), mould.variables, mould.links),
            bases=self._zeros(count, len(mould.regions), 2),
            nodes=self._zeros(count),
        )
        self.trees = self.new_trees(self._zeros(count, mould.nodes, dtype=torch.int32) - 1)
        self.saved = torch.empty(count, saved_depths(mould, shape.width) + 1, mould.nodes, shape.width, device=device)
        self.until = self._zeros(count)  # a slot rests at this many steps
        self.room = self._zeros(count)  # or with more events than this

    def new_trees(self, gone: Tensor) -> Trees:
        """Searches that start from those boards, with every counter at 0."""
        count, mould = len(gone), self.mould
        return Trees(
            *(self._zeros(count) for _ in range(KEY + 1)),  # type: ignore[misc]
            alarm=self._zeros(count, dtype=torch.float32),
            gone=gone,
            latent=self._zeros(count, mould.nodes, self.shape.width, dtype=torch.float32),
            pinned=self._zeros(count, mould.variables + 1),
            trouble=self._zeros(count, mould.variables, dtype=torch.float32),
            best=by_variable(gone == 0, mould).int().argmax(2),
            parents=self._zeros(count, len(mould.regions), 1) + torch.arange(mould.variables, device=self.device),
            events=self._zeros(count, self.traced * (8 * mould.nodes + 1), 3),
        )

    def load(self, rows: Sequence[int], searches: Sequence[tuple[Wiring, Tree]]) -> None:
        """Put searches that have taken no step into those slots."""
        counters = np.array([tree.counters for _, tree in searches])
        if counters[:, STEPS].any():
            raise ValueError("a search cannot move to the device once it has begun")
        trees = self.new_trees(self.by_node([tree.gone for _, tree in searches], -1))
        wirings = {id(wiring): wiring for wiring, _ in searches}  # one that many boards share is sent once
        numbers = {name: number for number, name in enumerate(wirings)}
        which = self.tensor([numbers[id(wiring)] for wiring, _ in searches])
        parts = zip(*(padded(wiring, self.mould) for wiring in wirings.values()), strict=True)
        new = [*(self.tensor(np.stack(part))[which] for part in parts), *self.tensor(counters).T, *trees[KEY + 1 :]]
        chosen = self.tensor(rows)
        for tensor, values in zip((*self.tables, *self.trees), new, strict=True):
            tensor.index_copy_(0, chosen, values)

    def hand_back(self, rows: Sequence[int], trees: Sequence[Tree]) -> np.ndarray:
        """Write into each tree what a search reads of it: all but latents, guesses and scores.

        Returns by how much each one's counters have risen.
        """
        chosen, own = self.tensor(rows), self.trees
        counters = torch.stack(own[: KEY + 1], 1)[chosen].cpu().numpy()
        alarms, gone, best, events = (x[chosen].cpu().numpy() for x in (own.alarm, own.gone, own.best, own.events))
        own.recorded.index_fill_(0, chosen, 0)
        before = np.array([tree.counters for tree in trees])
        counters[:, EVENTS] += before[:, EVENTS]
        for n, tree in enumerate(trees):
            tree.counters[:], tree.alarm[0] = counters[n], alarms[n]
            tree.gone[:], tree.best[:] = gone[n, : len(tree.gone)], best[n, : len(tree.best)]
            if self.traced:
                first, end = before[n, EVENTS], counters[n, EVENTS]
                tree.events[first:end] = events[n, : end - first]
        return np.asarray(counters - before)

    def resized(self, rows: Sequence[int], count: int) -> "Slots":
        """So many slots, of which the first hold what those rows hold now."""
        other, chosen = Slots(self.mould, self.shape, count, self.device, traced=self.traced), self.tensor(rows)
        for new, old in zip(other.tensors(), self.tensors(), strict=True):
            new[: len(rows)] = old[chosen]
        deepest = int(other.trees.depth.max())
        other.saved[: len(rows), :deepest] = self.saved[:, :deepest][chosen]
        return other

    def tensors(self) -> list[Tensor]:
        """All but `saved`."""
        return [*self.tables, *self.trees, self.until, self.room]

    def by_node(self, arrays: Sequence[np.ndarray], padding: int) -> Tensor:
        """[len(arrays), N]"""
        table = np.full((len(arrays), self.mould.nodes), padding, arrays[0].dtype)
        for n, array in enumerate(arrays):
            table[n, : len(array)] = array
        return self.tensor(table)

    def tensor(self, values: np.ndarray | Sequence[int]) -> Tensor:
        return torch.from_numpy(values if isinstance(values, np.ndarray) else np.array(values, np.int64)).to(
            self.device
        )

    def _zeros(self, *size: int, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.zeros(size, dtype=dtype, device=self.device)
