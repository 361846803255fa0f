"""A recurrent-depth model on a fixed set of puzzles, watched step by step with no search and no judge."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mullover.models.model import Model
from mullover.models.recurrent.network import Batch, Moment
from mullover.models.recurrent.reasoner import RecurrentReasoner
from mullover.tasks.base import Answer, Task


@dataclass(frozen=True)
class Look:
    """At all n variables of B puzzles, after some step."""

    depth: int
    moment: Moment
    answer: Answer  # [n]
    right: NDArray[np.bool_]  # [n]: against the label
    whole: NDArray[np.bool_]  # [B]: all of a puzzle's variables are
    confidence: NDArray[np.float32]  # [B]
    flops: float  # a puzzle, of the steps so far and one reading
    updates: float  # the steps that a variable has taken, on average

    @property
    def scores(self) -> dict[str, float]:
        return {"nodes": float(self.right.mean()), "graphs": float(self.whole.mean()), "flops": self.flops}


class Probe:
    def __init__(
        self, model: Model, task: Task[Any], pairs: Sequence[tuple[Any, Answer]], device: str, **changes: Any
    ) -> None:
        """`changes` are made to the model's shape."""
        shape = replace(model.config.shape, **changes)  # type: ignore[attr-defined]
        reasoner = replace(model, config=replace(model.config, shape=shape)).reasoner(device)  # type: ignore[call-arg]
        assert isinstance(reasoner, RecurrentReasoner)
        self.task, self.network, self.puzzles = task, reasoner.network, [puzzle for puzzle, _ in pairs]
        tokens = [task.encoding.tokens(puzzle) for puzzle in self.puzzles]
        self.batch = Batch.of(tokens, shape, self.network.tokens.weight.device)
        self.truth, self.firsts = np.concatenate([a for _, a in pairs]), np.cumsum([0, *self.batch.sizes[:-1]])
        choices = np.concatenate([own.choices for own in tokens])
        self._decode = replace(tokens[0], choices=choices).decode

    @torch.no_grad()
    def looks(self, depths: Iterable[int], start: Moment | None = None, key: int = 0) -> Iterator[Look]:
        """At each of those rising depths. `key` seeds a random start."""
        network, batch, count = self.network, self.batch, len(self.puzzles)
        steps = network.roll(batch, start or network.begin(batch.sizes, range(key * count, (key + 1) * count)))
        taken, updates, flops, each = 0, 0, float(network.read_flops(batch).mean()), network.step_flops(batch).mean()
        for depth in depths:
            for _ in range(depth - taken):
                now, part = next(steps)
                flops += float(each if part is batch else network.step_flops(part).mean())
                updates += len(now.state if part.listeners is None else part.listeners)
            taken, reading = depth, network.read(now)
            answer = self._decode(reading.logits.cpu().numpy())
            right, confidence = self.task.right(self.truth, answer), batch.least(reading.calm).cpu().numpy()
            whole = np.logical_and.reduceat(right, self.firsts)
            yield Look(depth, now, answer, right, whole, confidence, flops, updates / len(answer))

    def at(self, depth: int, key: int = 0) -> Look:
        return next(self.looks([depth], key=key))

    def constant_guess(self) -> dict[str, float]:
        """The trivial baseline: the commonest label for every variable, or the median of real ones."""
        guess = np.median(self.truth) if self.task.encoding.real else np.bincount(self.truth).argmax()
        right = self.task.right(self.truth, np.full_like(self.truth, guess))
        return {"nodes": float(right.mean()), "graphs": float(np.logical_and.reduceat(right, self.firsts).mean())}
