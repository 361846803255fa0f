"""Carried slots: each row of the batch keeps its puzzle and its state from one update to the next, until it halts."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mullover.models.devices import to_arrays
from mullover.training import team
from mullover.training.latent.settings import LatentSettings


class Slots:
    """Every process knows every slot's count, and holds the tensors of its own rows."""

    def __init__(self, settings: LatentSettings, rows: range, like: Mapping[str, Tensor]) -> None:
        """`like` is what one slot holds."""
        self.settings, self.rows = settings, slice(rows.start, rows.stop)
        self.counts, self.halted = np.zeros(settings.batch, np.int64), np.ones(settings.batch, np.bool_)
        self.held = {name: tensor.new_zeros(len(rows), *tensor.shape) for name, tensor in like.items()}

    def free(self) -> list[int]:
        """This process's halted slots, counted from its first. Every halted slot's count starts again."""
        self.counts[self.halted] = 0
        free: list[int] = np.flatnonzero(self.halted[self.rows]).tolist()
        return free

    def put(self, rows: slice | list[int], tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            self.held[name][rows] = tensor

    def count_segment(self, finished: NDArray[np.bool_], most: int, rng: np.random.Generator) -> None:
        settings, batch = self.settings, self.settings.batch
        self.counts += 1
        explores = rng.random(batch) < settings.exploration
        fewest = explores * rng.integers(min(2, most), most + 1, batch)
        self.halted = (self.counts >= most) | (finished & (self.counts >= fewest))

    def state(self) -> dict[str, np.ndarray]:
        if not self.counts.any():  # they are still empty, and at the published size take hundreds of megabytes
            return {}
        arrays = team.join_rows(to_arrays(self.held)) | {"counts": self.counts.copy(), "halted": self.halted.copy()}
        return {f"slots/{name}": array for name, array in arrays.items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        if "slots/counts" not in state:
            return
        self.counts, self.halted = state["slots/counts"].copy(), state["slots/halted"].copy()
        for name, tensor in self.held.items():
            tensor.copy_(torch.tensor(state[f"slots/{name}"][self.rows]))
