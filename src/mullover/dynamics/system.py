"""A flow between two inputs, on NumPy arrays. Shapes: B rows, n numbers in a state, N cells."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mullover.models.latent.flow import Flow
from mullover.tasks.base import Answer
from mullover.tasks.tokens import Tokens

Array: TypeAlias = NDArray[np.float64]
Map: TypeAlias = Callable[[Array], Array]  # of rows

_AT_ONCE = 2**17  # numbers of state in one call of the network


@np.errstate(all="ignore")  # a state may overflow
def relative(change: Array, states: Array) -> Array:
    """The length of each change as a share of its state's. Any change from the zero state is 1."""
    moved, size = np.linalg.norm(change, axis=-1), np.linalg.norm(states, axis=-1)
    share: Array = moved / np.where(size > 0, size, np.where(moved > 0, moved, 1))
    return share


class System:
    """With feedback, the input depends on the answer that the state decodes to, so F is smooth only piece by piece."""

    def __init__(self, flow: Flow, tokens: Tokens, hinted: Tokens | None = None) -> None:
        self.flow, self.tokens, self.hinted = flow, tokens, hinted or tokens
        with torch.no_grad():
            self.start: Array = flow.start(tokens).numpy()
            self._first = flow.embed(tokens), flow.embed(self.hinted)

    @torch.no_grad()
    def step(self, states: Array, blend: float, *, first: bool = False) -> Array:
        """[B, n]. A run's `first` segment is shown no answer."""
        images = [
            self.flow.step(rows, torch.lerp(*(self._first if first else self._ends(rows)), blend).expand(len(rows), -1))
            for rows in self._batches(states)
        ]
        return torch.cat(images).numpy()

    @torch.no_grad()
    def piece(self, state: Array) -> Map:
        """F as it is near that state, from rows [B, n + 1] of a state and its blend."""
        ends = self._ends(torch.from_numpy(state[None]))

        @torch.no_grad()
        def smooth(points: Array) -> Array:
            images = [self.flow.step(rows[:, :-1], torch.lerp(*ends, rows[:, -1:])) for rows in self._batches(points)]
            return torch.cat(images).numpy()

        return smooth

    def same_piece(self, first: Array, second: Array) -> bool:
        shown = self.shown(torch.from_numpy(np.stack([first, second])))
        return all(answers is None or torch.equal(answers[0], answers[1]) for answers in shown)

    @torch.no_grad()
    def shown(self, states: Tensor) -> list[Tensor | None]:
        """The tokens [B, N] that are fed back under each of the two inputs."""
        if not self.flow.feedback:
            return [None, None]
        logits = self.flow.read(states)[0].numpy()
        return [
            torch.from_numpy(np.stack([tokens.spell(tokens.scores(row).argmax(1)) for row in logits]))
            for tokens in (self.tokens, self.hinted)
        ]

    @torch.no_grad()
    def read(self, state: Array) -> tuple[NDArray[np.float32], float]:
        """The scores [N, values] and the halting logit. They keep the puzzle's givens, but force no hypothesis."""
        logits, confidence = self.flow.read(torch.from_numpy(state[None]))
        return self.tokens.scores(logits[0].numpy()), float(confidence[0])

    def answer(self, state: Array) -> Answer:
        return self.tokens.best(self.read(state)[0])

    def _ends(self, states: Tensor) -> tuple[Tensor, Tensor]:
        if not self.flow.feedback:
            return self._first
        original, conditioned = self.shown(states)
        embedded = self.flow.embed(self.tokens, original)
        return embedded, embedded if self.hinted is self.tokens else self.flow.embed(self.hinted, conditioned)

    def _batches(self, rows: Array) -> tuple[Tensor, ...]:
        return torch.split(torch.from_numpy(rows), max(2, _AT_ONCE // rows.shape[1]))
