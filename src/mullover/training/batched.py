"""What the published recipes share: a batch of a fixed size, whatever the memory and the number of processes."""

import functools
import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from mullover.data.dataset import Dataset, refuse
from mullover.errors import MulloverError, require_at_least, require_between
from mullover.models import devices
from mullover.models.latent.shape import LatentShape
from mullover.models.verifier import InspectorShape
from mullover.tasks.base import Answer
from mullover.tasks.tokens import Layout
from mullover.training import team
from mullover.training.descent import Descent
from mullover.training.recipe import Recipe, Settings


@dataclass(frozen=True, kw_only=True)
class BatchedSettings(Settings):
    machine_only = "micro_batch", "precision", "compile"

    batch: int = 768
    learning_rate: float = 1e-4
    weight_decay: float = 1.0
    warm_up: int = 2000  # updates
    final_rate: float = 1.0  # the share of each rate that is left at the run's end, along a cosine
    clip: float = 0.0  # the longest gradient; 0 for any
    ema: float = 0.999  # 0 saves the latest weights
    augment: bool = True  # each puzzle under a fresh symmetry, if the task's labels bear that

    micro_batch: int | None = None  # the rows of one pass; by default what fits in memory
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    compile: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(1, 2**20, batch=self.batch, micro_batch=self.micro_batch)
        require_at_least(0, learning_rate=self.learning_rate, weight_decay=self.weight_decay)
        require_at_least(0, warm_up=self.warm_up, clip=self.clip)
        require_between(0, 1, final_rate=self.final_rate, ema=self.ema)

    def rate_scale(self, step: int, done: float) -> float:
        cosine = self.final_rate + (1 - self.final_rate) * (1 + math.cos(math.pi * done)) / 2
        return min((step + 1) / max(self.warm_up, 1), 1) * cosine


class BatchedRecipe(Recipe):
    shares_work: ClassVar[bool] = True

    descent: Descent
    shape: LatentShape | InspectorShape

    def __init__(self, settings: BatchedSettings, data: Dataset, seed: int, device: str) -> None:
        self.settings, self.data, self.seed = settings, data, seed
        self.layout = layout_of(data)
        self.device = devices.find_device(device)
        self.runtime: dict[str, Any] = {"device": str(self.device), "precision": settings.precision}  # for solving
        self.rows = team.share(settings.batch)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)

    @functools.cached_property
    def dtype(self) -> torch.dtype:
        """On a CPU, narrow attention trains up to twice as fast in fp32 as in bf16."""
        precision: str = self.settings.precision
        narrow = self.shape.width < 128 and getattr(self.shape, "mixing", "attention") == "attention"
        if precision == "auto" and narrow and self.device.type == "cpu":
            precision = "fp32"
        return devices.find_dtype(precision, self.device)

    @property
    def hardware(self) -> str:  # type: ignore[override]
        return f"{devices.describe(self.device)}, {devices.NAMES[self.dtype]}, {torch.get_num_threads()} threads"

    @property
    @abstractmethod
    def row_memory(self) -> int:
        """About how many numbers one row keeps for the backward pass."""

    def passes(self) -> Iterator[slice]:
        """This process's rows, counted from its first, in nearly equal parts that fit in memory."""
        fits = devices.training_memory(self.device) // (self.row_memory * self.dtype.itemsize)
        rows = len(self.rows)
        parts = math.ceil(rows / (self.settings.micro_batch or max(fits, 1)))
        return (slice(rows * part // parts, rows * (part + 1) // parts) for part in range(parts))

    def descend(self, sums: Mapping[str, Tensor], step: int, done: float, *more: Tensor) -> dict[str, float]:
        """Add up the gradients, the metrics and `more` over the processes, and step. Returns the metrics' means."""
        totals = torch.stack(list(sums.values()))
        team.add_up([totals, *more, *(p.grad for p in self.descent.parameters.values() if p.grad is not None)])
        self.descent.step(totals.sum(), step, self.settings.rate_scale(step, done))
        means = {name: total / self.settings.batch for name, total in zip(sums, totals.tolist(), strict=True)}
        return means | {"flops": means["flops"] * self.settings.batch}

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([len(stream), *stream, self.seed])

    def restated(self, puzzle: Any, answers: list[Answer], rng: np.random.Generator) -> tuple[Any, list[Answer]]:
        encoding = self.data.task.encoding
        return (
            encoding.augment(puzzle, answers, rng) if self.settings.augment and encoding.augments else (puzzle, answers)
        )

    def state(self) -> dict[str, np.ndarray]:
        return self.descent.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.descent.restore(state)

    def check(self, validation: Dataset) -> None:
        if (other := layout_of(validation)) != self.layout:
            raise MulloverError(f"the training puzzles are {self.layout.name}, and the validation ones {other.name}")


def tally(sums: Mapping[str, Tensor], metrics: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The sums, with one more pass's rows added."""
    return {name: sums.get(name, 0) + values.detach().float().sum() for name, values in metrics.items()}


def layout_of(data: Dataset) -> Layout:
    layouts = [data.task.encoding.layout(puzzle) for puzzle, _ in data.pairs]
    usual = Counter(layouts).most_common(1)[0][0]
    odd = [data.example(n).fault(f"it is of {found.name}") for n, found in enumerate(layouts) if found != usual]
    refuse(f"this recipe's models take one kind of board, and most of {data.name} holds {usual.name}", odd)
    return usual
