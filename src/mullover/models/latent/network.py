"""The Tiny Recursive Model (arXiv 2510.04871), with rekursiv.ai's additions as options."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from mullover.models.latent.cells import new_cell
from mullover.models.latent.layers import Linear, initial, widen
from mullover.models.latent.noise import Noise, truncate
from mullover.models.latent.shape import Depth, LatentShape
from mullover.tasks.tokens import Tokens


class Boards(NamedTuple):
    """A batch of `Tokens`."""

    inputs: Tensor  # [B, N]
    choices: Tensor  # [B, N, values]
    places: Tensor  # [B, kinds, N]

    @staticmethod
    def of(puzzles: Sequence[Tokens], device: torch.device) -> "Boards":
        parts = ([getattr(puzzle, name) for puzzle in puzzles] for name in Boards._fields)
        return Boards(*(torch.from_numpy(np.stack(part)).to(device) for part in parts))

    @property
    def free(self) -> Tensor:
        """[B, N]: the cells that are not given."""
        return (self.choices > 0).sum(-1) > 1

    def decode(self, logits: Tensor) -> Tensor:
        """[B, N]: the best token for each cell, with the givens kept."""
        scores = logits.gather(-1, self.choices).masked_fill(self.choices == 0, -math.inf)
        return self.choices.gather(-1, scores.argmax(-1, keepdim=True))[..., 0]


class State(NamedTuple):
    high: Tensor  # [B, S, D]
    low: Tensor  # [B, S, D]
    answer: Tensor  # [B, N]: what a model with feedback is shown; the puzzle at first


@dataclass
class Segment:
    """One segment of a batch: what it is run with, and what it has come to."""

    boards: Boards
    state: State  # replaced by the new one, which has no gradient
    noise: Noise
    depth: Depth
    labels: Tensor | None = None  # [B, N], in training

    logits: Tensor = field(init=False)  # [B, N, V]
    halt: Tensor = field(init=False)  # [B]: the logit that the answer is right
    cell_halts: Tensor | None = None  # [B, N]: the same for each cell
    value: Tensor | None = None  # [B]: GRAM's logit of the share of right cells
    penalty: Tensor | None = None  # [B]: in training, GRAM's divergence or the attractor's sensitivity
    flops: np.ndarray = field(init=False)  # [B]

    def __post_init__(self) -> None:
        self.flops = np.zeros(len(self.boards.inputs), np.int64)

    def book(self, flops: int) -> None:
        """A product that is differentiated costs two more in the backward pass."""
        self.flops += flops * (3 if torch.is_grad_enabled() else 1)

    def penalise(self, penalty: Tensor) -> None:
        self.penalty = penalty if self.penalty is None else self.penalty + penalty


class Trm(nn.Module):
    start: Tensor

    def __init__(self, shape: LatentShape) -> None:
        super().__init__()
        self.shape, width, layout = shape, shape.width, shape.layout

        def table(rows: int, spread: float = width**-0.5) -> nn.Parameter:
            return nn.Parameter(initial(rows, width, spread=spread))

        self.tokens = table(layout.vocabulary)
        self.prefix = table(shape.prefix if shape.dynamics == "gram" else 1, 0) if shape.prefix else None
        self.positions = table(shape.length) if shape.positions == "learned" else None
        self.places = nn.ParameterList(map(table, layout.places if shape.place_tables else ()))
        self.feedback = table(layout.vocabulary, 0) if shape.feedback else None
        self.core = new_cell(shape)
        self.logits = Linear(width, layout.vocabulary)
        # As in the official weights, there is a second output, which is unused.
        self.halt = Linear(width, 2, spread=0, bias=0.0 if shape.cell_halting else -5.0)
        self.register_buffer("start", initial(2, width, spread=1))

    def begin(self, boards: Boards, noise: Noise, dtype: torch.dtype) -> State:
        high, low = self.start[:, None, None].expand(2, len(boards.inputs), self.shape.length, -1)
        if self.shape.starts > 1:
            low = truncate(noise.normal(*low.shape[1:]))
        return State(high.to(dtype), low.to(dtype), boards.inputs)

    def forward(self, run: Segment) -> Segment:
        high, low, answer = run.state
        high, low = self.advance(high, low, self.embed(run.boards, answer).to(high.dtype), run)
        self.read(high, run)
        run.state = State(high.detach(), low.detach(), run.boards.decode(run.logits.detach()))
        return run

    def advance(self, high: Tensor, low: Tensor, puzzle: Tensor, run: Segment) -> tuple[Tensor, Tensor]:
        """Only the last cycle is differentiated."""
        differentiate = torch.is_grad_enabled()
        for left in reversed(range(run.depth.cycles)):
            with torch.set_grad_enabled(differentiate and left == 0):
                low = self.settle(low, high + puzzle, run)
                high = self.conclude(high, low, run)
        return high, low

    def embed(self, boards: Boards, answer: Tensor) -> Tensor:
        cells = embedding(boards.inputs, self.tokens)
        for kind, table in enumerate(self.places):
            cells = cells + embedding(boards.places[:, kind], table)
        if self.feedback is not None:
            cells = cells + embedding(answer, self.feedback)
        if self.prefix is not None:
            prefix = pad(self.prefix, (0, 0, 0, self.shape.prefix - len(self.prefix)))
            cells = torch.cat([prefix.expand(len(cells), -1, -1), cells], 1)
        if self.positions is not None:
            cells = (cells + self.positions) / math.sqrt(2)
        return cells * math.sqrt(self.shape.width)

    def settle(self, low: Tensor, context: Tensor, run: Segment) -> Tensor:
        for _ in range(run.depth.inner_steps):
            low = self.update(low, context, run)
        return low

    def conclude(self, high: Tensor, low: Tensor, run: Segment) -> Tensor:
        return self.update(high, low, run)

    def update(self, state: Tensor, context: Tensor, run: Segment) -> Tensor:
        run.book(self.shape.call_flops)
        new: Tensor = self.core(state, context)
        return new

    def read(self, high: Tensor, run: Segment) -> None:
        run.book(self.shape.head_flops)
        run.logits = widen(self.logits(high[:, self.shape.prefix :]))
        self.read_halt(high, run)

    def read_halt(self, high: Tensor, run: Segment) -> None:
        if self.shape.cell_halting:
            run.cell_halts = widen(self.halt(high[:, self.shape.prefix :])[..., 0])
            run.halt = -(-run.cell_halts).logsumexp(1)
        else:
            run.halt = widen(self.halt(high[:, 0])[:, 0])
