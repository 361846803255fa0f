"""TRM's layers. Weights are kept in fp32, and cast to the precision of the activations where they are used."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mullover.models.latent.noise import truncate
from mullover.models.latent.shape import LatentShape

_INNER_EPSILON = 1e-6  # of the norms inside attention and the feed-forward layer


def initial(*shape: int, spread: float) -> Tensor:
    empty = torch.empty(shape)
    return empty if empty.is_meta else truncate(empty.normal_()) * spread


def widen(x: Tensor) -> Tensor:
    """In fp32, unless it is in fp64."""
    return x if x.dtype == torch.float64 else x.float()


def rms(x: Tensor, epsilon: float) -> Tensor:
    """PyTorch's own rounds otherwise, and an untrained recursion blows any rounding up within a few segments."""
    wide = widen(x)
    return (wide * (wide.square().mean(-1, keepdim=True) + epsilon).rsqrt()).to(x.dtype)


def _times(spare: Tensor, other: Tensor) -> Tensor:
    """In place where no gradient needs it. Most calls are such, and fresh memory is slow on a CPU."""
    return spare * other if spare.requires_grad else spare.mul_(other)


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, spread: float = 1.0, bias: float | None = None) -> None:
        super().__init__()
        self.weight = nn.Parameter(initial(outputs, inputs, spread=spread / inputs**0.5))
        self.bias = None if bias is None else nn.Parameter(torch.full((outputs,), bias))

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight.to(x.dtype), None if self.bias is None else self.bias.to(x.dtype))


class FeedForward(nn.Module):
    """SwiGLU, or with `normed` the form of arXiv 2601.19085."""

    def __init__(self, inputs: int, inner: int, outputs: int, *, normed: bool = False) -> None:
        super().__init__()
        self.up, self.down, self.normed = Linear(inputs, 2 * inner), Linear(inner, outputs), normed

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.up(x).chunk(2, -1)
        if self.normed:
            inner = _times(rms(gate * value, _INNER_EPSILON), gate.sigmoid())
        else:
            inner = _times(functional.silu(gate, inplace=not gate.requires_grad), value)
        result: Tensor = self.down(inner)
        return result


class Attention(nn.Module):
    turns: Tensor | None

    def __init__(self, shape: LatentShape) -> None:
        super().__init__()
        self.heads, self.qk_norm = shape.heads, shape.qk_norm
        self.qkv, self.out = Linear(shape.width, 3 * shape.width), Linear(shape.width, shape.width)
        self.register_buffer("turns", _turns(shape) if shape.positions == "rope" else None, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        qk, value = self.qkv(x).unflatten(-1, (3 * self.heads, -1)).split([2 * self.heads, self.heads], 2)
        if self.qk_norm:
            qk = rms(qk, _INNER_EPSILON)
        if self.turns is not None:
            first, second = qk.chunk(2, -1)
            qk = (qk * self.turns[0] + torch.cat([second, first], -1) * self.turns[1]).to(x.dtype)
        query, key = qk.transpose(1, 2).chunk(2, 1)
        mixed = functional.scaled_dot_product_attention(query, key, value.transpose(1, 2))
        result: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return result


def _turns(shape: LatentShape) -> Tensor:
    """[2, S, 1, channels of a head]: RoPE's cosines and signed sines. Channel j turns with channel j + half."""
    half = shape.width // shape.heads // 2
    rates = 1 / shape.rope_base ** (torch.arange(half, device="cpu") / half)
    angles = torch.arange(shape.length, device="cpu")[:, None, None] * rates
    return torch.stack([torch.cat([angles.cos(), angles.cos()], -1), torch.cat([-angles.sin(), angles.sin()], -1)])


class Block(nn.Module):
    def __init__(self, shape: LatentShape) -> None:
        super().__init__()
        length, width, self.epsilon = shape.length, shape.width, shape.epsilon
        self.mix = Attention(shape) if shape.mixing == "attention" else FeedForward(length, shape.inner(length), length)
        self.feed = FeedForward(width, shape.inner(width), width, normed=shape.normed_feed_forward)
        for last in (self.mix.out if isinstance(self.mix, Attention) else self.mix.down, self.feed.down):
            last.weight.detach().mul_(shape.branch_init)

    def forward(self, x: Tensor) -> Tensor:
        if isinstance(self.mix, Attention):
            x = rms(self.mix(x).add_(x), self.epsilon)
        else:  # the mixer's norm runs over the positions too
            x = rms(x.mT + self.mix(x.mT), self.epsilon).mT
        return rms(self.feed(x).add_(x), self.epsilon)


class Core(nn.Sequential):
    """TRM's cell: the blocks that are applied again and again."""

    def __init__(self, shape: LatentShape) -> None:
        super().__init__(*(Block(shape) for _ in range(shape.blocks)))

    def forward(self, state: Tensor, context: Tensor) -> Tensor:  # type: ignore[override]
        new: Tensor = super().forward(state + context)  # type: ignore[no-untyped-call]
        return new
