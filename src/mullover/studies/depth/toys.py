"""Two systems that settle without any learning, as latent reasoners, so that the usual searches can drive them.

A puzzle is the number of one of a toy's problems, and a roll's confidence is minus its energy.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mullover.models.latent.rolls import Latent, Roll
from mullover.models.reasoner import Spent
from mullover.tasks.base import Encoding
from mullover.tasks.tokens import Layout, Tokens

NODES = 64


class Spins(Encoding[int]):
    def candidates(self, puzzle: int) -> NDArray[np.bool_]:
        return np.ones((NODES, 2), np.bool_)

    def tokens(self, puzzle: int) -> Tokens:
        choices, places = np.tile([1, 2], (NODES, 1)), np.zeros((0, NODES), np.int64)
        return Tokens(Layout("spins", NODES, 3, ()), np.full(NODES, puzzle), choices, places)


class Toy(Latent):
    batch, workers, device = 256, 1, "cpu"
    heat = 0.0  # noise before each segment. Without it a roll is trapped in its first basin.
    cooling = 1  # the segments over which that falls to nothing

    planted: Tensor  # [problems, NODES] of ±1
    starts: Tensor

    @abstractmethod
    def settle(self, problems: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One segment: the state, its energy, and the spins that it stands for."""

    def run(self, requests: Sequence[Roll]) -> list[Spent]:
        problems = torch.tensor([roll.tokens.inputs[0] for roll in requests])
        before = torch.stack(list(map(self._state, requests)))
        after, energies, spins = self.settle(problems, before)
        logits = (spins[..., None] * torch.tensor([0, -1, 1])).numpy()
        changes = (after - before).square().mean(1).sqrt().tolist()
        for roll, state, own, energy, change in zip(requests, after, logits, energies.tolist(), changes, strict=True):
            roll.state, roll.logits, roll.confidence, roll.change = state, own, -energy, change
            roll.depth, roll.shake = roll.depth + 1, None
        return [Spent(1, self.step_flops or 0)] * len(requests)

    def _state(self, roll: Roll) -> Tensor:
        state: Tensor = self.starts[roll.tokens.inputs[0]] if roll.state is None else roll.state
        if size := (roll.shake.size if roll.shake else 0) + self.heat * max(1 - roll.depth / self.cooling, 0):
            noise = np.random.default_rng([roll.key, roll.depth]).standard_normal(NODES, np.float32)
            return state + size * torch.from_numpy(noise)
        return state


def _normal(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


class Kuramoto(Toy):
    """Oscillators whose couplings are a planted pattern's, plus noise of the size `ruggedness`."""

    STEPS = 32  # in a segment
    step_flops = STEPS * 4 * NODES**2

    def __init__(self, count: int, ruggedness: float, rng: np.random.Generator) -> None:
        self.planted, noise = _normal(rng, count, NODES).sign(), _normal(rng, count, NODES, NODES)
        couplings = (self.planted[..., None] * self.planted[:, None] + ruggedness * noise).triu(1) / NODES
        self.couplings, self.starts = couplings + couplings.mT, 10 * _normal(rng, count, NODES)

    def settle(self, problems: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        couplings = self.couplings[problems]
        for step in range(self.STEPS + 1):
            unit = torch.stack([state.cos(), state.sin()], 1)
            field = unit @ couplings
            if step < self.STEPS:
                state = state + 0.05 * (unit[:, 0] * field[:, 1] - unit[:, 1] * field[:, 0])
        axis = torch.atan2((2 * state).sin().sum(1), (2 * state).cos().sum(1)) / 2
        spins = (state - axis[:, None]).cos()
        return state, -(unit * field).sum((1, 2)) / (2 * NODES), spins * spins[:, :1].sign()


class Hopfield(Toy):
    """Retrieval by attention. The cue is the deepest pattern, plus noise of the size `ruggedness`."""

    PATTERNS, SHARPNESS, DEEPER = 32, 0.25, 1.1
    step_flops = 6 * PATTERNS * NODES

    def __init__(self, count: int, ruggedness: float, rng: np.random.Generator) -> None:
        self.patterns = _normal(rng, count, self.PATTERNS, NODES).sign()
        self.planted = self.patterns[:, 0].clone()
        self.patterns[:, 0] *= self.DEEPER
        self.starts = self.planted + ruggedness * _normal(rng, count, NODES)

    def settle(self, problems: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        patterns = self.patterns[problems]
        state = ((self.SHARPNESS * state[:, None] @ patterns.mT).softmax(-1) @ patterns)[:, 0]
        pull = (self.SHARPNESS * state[:, None] @ patterns.mT)[:, 0].logsumexp(1) / self.SHARPNESS
        return state, (state.square().sum(1) / 2 - pull) / NODES, state
