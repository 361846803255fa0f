"""The network: each node hears its neighbours, and moves its state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import layer_norm, scaled_dot_product_attention

from mullover.errors import MulloverError
from mullover.models.recurrent.shape import RecurrentShape
from mullover.tasks.tokens import Arcs, Tokens

_REACH = 16  # attention tells distances apart up to this
_NO_ARCS = Arcs(np.zeros(0, np.int64), np.zeros(0, np.int64), None)


@dataclass(frozen=True)
class Batch:
    """Several puzzles as one graph."""

    sizes: list[int]
    inputs: Tensor  # [n]
    owner: Tensor  # [n]: each node's puzzle
    senders: Tensor  # [a]: among `speakers`
    receivers: Tensor  # [a]: among `listeners`
    lengths: Tensor | None  # [a, 1]
    speakers: Tensor | None = None  # the nodes that take part in a step, unless all do
    listeners: Tensor | None = None

    @staticmethod
    def of(puzzles: Sequence[Tokens], shape: RecurrentShape, device: torch.device) -> "Batch":
        sizes, arcs = [len(puzzle.inputs) for puzzle in puzzles], [puzzle.arcs or _NO_ARCS for puzzle in puzzles]
        if any(
            (p.layout.vocabulary, a.lengths is not None) != (shape.vocabulary, shape.lengths)
            for p, a in zip(puzzles, arcs, strict=True)
        ):
            raise MulloverError("the model was made for other tokens or edges than this task gives")
        offsets = np.repeat(np.cumsum(sizes) - sizes, [len(own.senders) for own in arcs])

        def joined(parts: Sequence[np.ndarray], offset: np.ndarray | int = 0) -> Tensor:
            return torch.from_numpy(np.concatenate(parts) + offset).to(device)

        return Batch(
            sizes,
            joined([puzzle.inputs for puzzle in puzzles]),
            joined([np.repeat(np.arange(len(sizes)), sizes)]),
            joined([own.senders for own in arcs], offsets),
            joined([own.receivers for own in arcs], offsets),
            joined([own.lengths for own in arcs if own.lengths is not None])[:, None] if shape.lengths else None,
        )

    def among(self, awake: Tensor) -> "Batch":
        """Only what the nodes that are awake need."""
        heard = awake[self.receivers]
        speakers, senders = self.senders[heard].unique(return_inverse=True)  # type: ignore[no-untyped-call]
        receivers, lengths = (awake.cumsum(0) - 1)[self.receivers[heard]], _rows(self.lengths, heard)
        listeners = awake.nonzero()[:, 0]
        return replace(
            self, senders=senders, receivers=receivers, lengths=lengths, speakers=speakers, listeners=listeners
        )

    def count(self, nodes: Tensor | None) -> NDArray[np.int64]:
        """[B]: how many of those nodes each puzzle has."""
        return np.bincount(
            (self.owner if nodes is None else self.owner[nodes]).cpu().numpy(), minlength=len(self.sizes)
        )

    def least(self, values: Tensor) -> Tensor:
        """[B]: each puzzle's lowest."""
        return values.new_zeros(len(self.sizes)).scatter_reduce(0, self.owner, values, "amin", include_self=False)


def _rows(values: Tensor | None, chosen: Tensor) -> Tensor | None:
    return None if values is None else values[chosen]


def _of(values: Tensor, nodes: Tensor | None) -> Tensor:
    return values if nodes is None else values.index_select(0, nodes)


def _perceptron(inputs: int, inner: int, outputs: int) -> nn.Module:
    if not inner:
        return nn.Linear(inputs, outputs)
    return nn.Sequential(nn.Linear(inputs, inner), nn.ReLU(), nn.Linear(inner, outputs))


def _products(module: nn.Module) -> int:
    """The FLOPs of one row."""
    return sum(2 * layer.weight.numel() for layer in module.modules() if isinstance(layer, nn.Linear))


class _Messages(nn.Module):
    def __init__(self, shape: RecurrentShape) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(shape.width, shape.width), nn.Linear(shape.width, shape.width)
        self.length = nn.Parameter(torch.randn(shape.width) / 2) if shape.lengths else None
        self.sums = shape.mixing == "sum"

    def forward(self, state: Tensor, embedded: Tensor, batch: Batch) -> Tensor:
        said: Tensor = self.first(_of(state, batch.speakers))
        if self.length is None or batch.lengths is None:  # a node says the same along every edge
            said = self.second(said.relu()).index_select(0, batch.senders)
        else:
            said = self.second(torch.addcmul(said.index_select(0, batch.senders), batch.lengths, self.length).relu())
        heard: Tensor = said.new_zeros(len(state if batch.listeners is None else batch.listeners), said.shape[1])
        if self.sums:
            return heard.index_add(0, batch.receivers, said)
        return heard.scatter_reduce(0, batch.receivers[:, None].expand_as(said), said, "amax", include_self=False)

    def flops(self, batch: Batch) -> NDArray[np.int64]:
        speakers = batch.count(batch.speakers)
        arcs = batch.receivers if batch.listeners is None else batch.listeners[batch.receivers]
        return _products(self.first) * (speakers + (speakers if self.length is None else batch.count(arcs)))


class _Attention(nn.Module):
    """With a learned bias for each relative position."""

    def __init__(self, shape: RecurrentShape) -> None:
        super().__init__()
        self.qkv, self.heads = nn.Linear(shape.width, 3 * shape.width), shape.heads
        # At first each head looks back, and each half as sharply as the one before.
        slopes, ahead = 2.0 ** -torch.arange(shape.heads)[:, None], torch.arange(-_REACH, _REACH + 1)
        self.bias = nn.Parameter(torch.where(ahead > 0, -2.0, -slopes * (ahead + 1).abs() / 4))

    def forward(self, state: Tensor, embedded: Tensor, batch: Batch) -> Tensor:
        sizes, places = (
            torch.tensor(batch.sizes, device=state.device),
            torch.arange(max(batch.sizes), device=state.device),
        )
        real = places < sizes[:, None]
        rows = (((sizes.cumsum(0) - sizes)[:, None] + places) * real).flatten()
        qkv = self.qkv(layer_norm(state + embedded, state.shape[1:])).index_select(0, rows)
        query, key, value = qkv.view(*real.shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        bias = 4 * self.bias[:, (places - places[:, None]).clamp(-_REACH, _REACH) + _REACH]
        mixed = scaled_dot_product_attention(query, key, value, bias + torch.where(real, 0, -torch.inf)[:, None, None])
        return mixed.transpose(1, 2).reshape(len(rows), -1).index_select(0, real.flatten().nonzero()[:, 0])

    def flops(self, batch: Batch) -> NDArray[np.int64]:
        """Without the padding, so that a puzzle's cost does not depend on its batch."""
        sizes = np.array(batch.sizes)
        flops: NDArray[np.int64] = sizes * (_products(self.qkv) + 4 * sizes * self.qkv.in_features)
        return flops


class _Cell(nn.Module):
    def __init__(self, shape: RecurrentShape) -> None:
        super().__init__()
        self.gated = shape.update == "gated"
        self.hear = _Attention(shape) if shape.mixing == "attention" else _Messages(shape)
        self.change = _perceptron(3 * shape.width, shape.hidden, (1 + self.gated) * shape.width)

    def forward(self, state: Tensor, embedded: Tensor, batch: Batch) -> Tensor:
        """The listeners' next states."""
        own = _of(state, batch.listeners)
        change: Tensor = self.change(
            torch.cat([own, self.hear(state, embedded, batch), _of(embedded, batch.listeners)], 1)
        )
        if not self.gated:
            return own + change.tanh()
        gate, candidate = change.chunk(2, 1)
        return torch.lerp(own, candidate.contiguous().tanh(), gate.contiguous().sigmoid())


@dataclass(frozen=True)
class Moment:
    """After some step."""

    state: Tensor  # [n, W]
    before: Tensor  # [n, W]
    awake: Tensor | None = None  # [n], if nodes halt


@dataclass(frozen=True)
class Reading:
    logits: Tensor  # [n, V]
    right: Tensor  # [n]: the logit that the node's own answer is right
    calm: Tensor  # [n]: the least of a puzzle's is the logit that its whole answer is


class RecurrentNetwork(nn.Module):
    def __init__(self, shape: RecurrentShape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.tokens = nn.Embedding(shape.vocabulary, width)
        self.cells = nn.ModuleList(_Cell(shape) for _ in range(shape.copies))
        self.answer, self.verdict = _perceptron(width, width, shape.vocabulary), _perceptron(2 * width, width, 2)

    def begin(self, sizes: Sequence[int], keys: Sequence[int]) -> Moment:
        width, spread = self.shape.width, self.shape.spread
        state = torch.zeros(sum(sizes), width)
        if spread:
            draws = (
                np.random.default_rng(key).standard_normal((n, width), np.float32)
                for n, key in zip(sizes, keys, strict=True)
            )
            state = spread * torch.from_numpy(np.concatenate(list(draws)))
        state = state.to(self.tokens.weight)
        return Moment(
            state, state, None if self.shape.halt_above is None else torch.ones_like(state[:, 0], dtype=torch.bool)
        )

    def roll(self, batch: Batch, now: Moment, done: int = 0) -> Iterator[tuple[Moment, Batch]]:
        """Each moment after the `done` steps so far, with the part of the batch that the step ran on."""
        embedded = self.tokens(batch.inputs)
        for step in count(done):
            now, part = self.step(batch, now, embedded, step)
            yield now, part

    def step(self, batch: Batch, now: Moment, embedded: Tensor, number: int) -> tuple[Moment, Batch]:
        cell = self.cells[number % len(self.cells)]
        if now.awake is None or self.shape.halt_above is None:
            return Moment(cell(now.state, embedded, batch), now.state), batch
        part = batch.among(now.awake)
        assert part.listeners is not None
        new = cell(now.state, embedded, part)
        halts = self._verdict(new, now.state[part.listeners])[:, 0] > self.shape.halt_above
        awake = now.awake.index_copy(0, part.listeners, ~halts)
        return Moment(now.state.index_copy(0, part.listeners, new), now.state, awake), part

    def read(self, now: Moment) -> Reading:
        return Reading(self.answer(now.state), *self._verdict(now.state, now.before).unbind(-1))

    def _verdict(self, state: Tensor, before: Tensor) -> Tensor:
        """It only watches: nothing that it learns changes the reasoning."""
        logits: Tensor = 4 * self.verdict(torch.cat([state, 4 * (state - before).abs()], -1).detach())
        return logits

    def step_flops(self, part: Batch) -> NDArray[np.int64]:
        """[B]"""
        cell = self.cells[0]
        assert isinstance(cell, _Cell)
        each = _products(cell.change) + (part.listeners is not None) * _products(self.verdict)
        return cell.hear.flops(part) + each * part.count(part.listeners)

    def read_flops(self, batch: Batch) -> NDArray[np.int64]:
        flops: NDArray[np.int64] = (_products(self.answer) + _products(self.verdict)) * np.array(batch.sizes)
        return flops
