"""The narrower's step on one board, fused. `models/network.py` is the same function, written to be read.

The groups are pooled over the whole board. The nodes then go through all their layers a block at a time, so that what
lies between the layers stays in the processor's caches on a board of any size.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mullover.jit import Index, inner
from mullover.kernels.graph import HEADS, Graph
from mullover.kernels.simd import LANES, element, exp, fma, load, log, maximum, splat, store, total
from mullover.kernels.wiring import SOFT, SUM, Wiring

Matrix = NDArray[np.float32]

SHARPNESS = 2.0  # a soft pool is log(EMPTY + the sum of exp(SHARPNESS * x))
EMPTY = 0.01
SUM_LIMIT = 8.0  # a sum s is pooled as s / (1 + |s| / SUM_LIMIT)
HEAD_GAIN = 4.0  # states lie within -1..1, and logits need more
_BLOCK = 64  # nodes
ALARM_SHIFT = -6.0  # hundreds of alarms add up, so each starts quiet


class Layers(NamedTuple):
    """A round's, each as [inputs + 1, outputs] with its bias in the last row. W is the width, H the hidden size."""

    groups: Matrix  # [K, W + 1, H]
    own: Matrix  # [W + 1, H]
    mix: Matrix  # [H + 1, H]
    update: Matrix  # [H + 1, 2 W]: the gate, then the candidate state


class Weights(NamedTuple):
    rounds: int
    embed: Matrix  # [F + 2, W]: the features, "decided", and the bias
    layers: Layers
    heads: Matrix  # [HEADS, W + 1]: transposed, as is the next
    alarm: Matrix  # [1, H + 1]


class Workspace(NamedTuple):
    embedded: Matrix  # [N, W]
    inputs: Matrix  # [N, W]
    pooled: Matrix  # [groups + 1, W]
    said: Matrix  # [groups + 1, H]
    own: Matrix  # [N, H]; unless it is a tape, this and the next three hold one block
    heard: Matrix  # [N, H]
    mixed: Matrix  # [N, H]
    change: Matrix  # [N, 2 W]
    alarms: Matrix  # [1, groups + LANES]


def aligned(*shape: int) -> Matrix:
    """An uninitialised array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.empty(size + LANES, np.float32)
    start = -room.ctypes.data // 4 % LANES
    return room[start : start + size].reshape(shape)


def new_workspace(layers: Layers, nodes: int, groups: int, *, tape: bool = True) -> Workspace:
    """A tape keeps all that a backward pass needs."""
    width, hidden, kept = len(layers.own) - 1, layers.own.shape[1], nodes if tape else _BLOCK
    return Workspace(
        embedded=aligned(nodes, width),
        inputs=aligned(nodes, width),
        pooled=aligned(groups + 1, width),
        said=aligned(groups + 1, hidden),
        own=aligned(kept, hidden),
        heard=aligned(kept, hidden),
        mixed=aligned(kept, hidden),
        change=aligned(kept, 2 * width),
        alarms=aligned(1, groups + LANES),
    )


@inner
def count_flops(weights: Weights, nodes: int, groups: int) -> int:
    """Two for each multiply-add of one step's matrix products."""
    width, hidden = weights.embed.shape[1], weights.layers.mix.shape[1]
    each_round = nodes * hidden * (3 * width + hidden) + groups * width * hidden
    once = nodes * width * (len(weights.embed) - 1 + HEADS) + groups * hidden
    return int(2 * (weights.rounds * each_round + once))


@inner
def forward(weights: Weights, wiring: Wiring, graph: Graph, latent: Matrix, space: Workspace) -> float:
    """Update `latent` [N, W] and `graph.scores`. Return the logit that the board is dead."""
    _embed(weights.embed, wiring, graph, space.embedded)
    for _ in range(weights.rounds):
        one_round(weights.layers, wiring, graph, latent, space)
    return _read_heads(weights, graph, latent, space)


@inner
def one_round(layers: Layers, wiring: Wiring, graph: Graph, latent: Matrix, space: Workspace) -> None:
    first, nodes, starts, no_floor = np.int64(0), graph.size[0], graph.kind_starts, np.float32(-np.inf)
    _pool(wiring, graph, latent, space)
    for kind in range(len(layers.groups)):
        linear(space.pooled, layers.groups[kind], space.said, starts[kind], starts[kind + 1], no_floor)
    for column in range(0, space.said.shape[1], LANES):
        store(space.said, starts[-1], column, splat(-np.inf))  # the sink says nothing
    for start in range(0, nodes, _BLOCK):
        rows, kept = np.int64(min(_BLOCK, nodes - start)), start if len(space.own) > _BLOCK else 0
        own, heard, mixed, change = space.own[kept:], space.heard[kept:], space.mixed[kept:], space.change[kept:]
        linear(space.inputs[start:], layers.own, own, first, rows, no_floor)
        _hear(wiring, graph.hears[start : start + rows], starts[-1], own, space.said, heard)
        linear(heard, layers.mix, mixed, first, rows, np.float32(0))
        linear(mixed, layers.update, change, first, rows, no_floor)
        _gate(graph.nodes[start : start + rows], latent, change)


@inner
def linear(x: Matrix, layer: Matrix, out: Matrix, start: Index, stop: Index, floor: np.float32) -> None:
    """out[start:stop] = max(x[start:stop] @ layer + bias, floor). Four rows at once keep the FMA units full."""
    depth, blocks_end = x.shape[1], stop - (stop - start) % 4
    for column in range(0, out.shape[1], LANES):
        bias = load(layer, depth, column)
        for row in range(start, blocks_end, 4):
            a = b = c = d = bias
            for block in range(depth // LANES):
                for lane in range(LANES):  # a constant count, which unrolls
                    k = block * LANES + lane
                    w = load(layer, k, column)
                    a = fma(element(x, row, k), w, a)
                    b = fma(element(x, row + 1, k), w, b)
                    c = fma(element(x, row + 2, k), w, c)
                    d = fma(element(x, row + 3, k), w, d)
            store(out, row, column, maximum(a, floor))
            store(out, row + 1, column, maximum(b, floor))
            store(out, row + 2, column, maximum(c, floor))
            store(out, row + 3, column, maximum(d, floor))
        for row in range(blocks_end, stop):
            a = bias
            for k in range(depth):
                a = fma(element(x, row, k), load(layer, k, column), a)
            store(out, row, column, maximum(a, floor))


@inner
def _embed(embed: Matrix, wiring: Wiring, graph: Graph, embedded: Matrix) -> None:
    features = wiring.features.shape[1]
    for row in range(graph.size[0]):
        for column in range(0, embed.shape[1], LANES):
            x = fma(graph.decided[row], load(embed, features, column), load(embed, features + 1, column))
            for f in range(features):
                x = fma(element(wiring.features, graph.nodes[row], f), load(embed, f, column), x)
            store(embedded, row, column, x)


@inner
def _pool(wiring: Wiring, graph: Graph, latent: Matrix, space: Workspace) -> None:
    """Add each node's input to its latent, and pool the sums by group."""
    pooled = space.pooled
    for column in range(0, latent.shape[1], LANES):
        for group in range(graph.kind_starts[-1] + 1):
            store(pooled, group, column, splat(0.0))
        for row in range(graph.size[0]):
            x = load(space.embedded, row, column) + load(latent, graph.nodes[row], column)
            store(space.inputs, row, column, x)
            soft = exp(x * SHARPNESS)
            for r in range(len(wiring.relation_pools)):
                group, pool = graph.speaks[row, r], wiring.relation_pools[r]
                if not wiring.only_groups and group == graph.kind_starts[-1]:
                    continue  # each store to the sink would wait for the one before
                so_far = load(pooled, group, column)
                if pool == SOFT:
                    store(pooled, group, column, so_far + soft)
                else:
                    store(pooled, group, column, so_far + x if pool == SUM else maximum(so_far, x))
        for kind in range(len(wiring.kind_pools)):
            if wiring.kind_pools[kind] == SOFT:
                for group in range(graph.kind_starts[kind], graph.kind_starts[kind + 1]):
                    store(pooled, group, column, log(load(pooled, group, column) + EMPTY))
            elif wiring.kind_pools[kind] == SUM:
                for group in range(graph.kind_starts[kind], graph.kind_starts[kind + 1]):
                    s = load(pooled, group, column)
                    store(pooled, group, column, s / fma(maximum(s, s * -1.0), 1 / SUM_LIMIT, 1.0))


@inner
def _hear(wiring: Wiring, hears: NDArray[np.uint32], sink: Index, own: Matrix, said: Matrix, heard: Matrix) -> None:
    """For each node, the sum over its groups of relu(its own term + what the group said)."""
    for row in range(len(hears)):
        for column in range(0, heard.shape[1], LANES):
            term, so_far = load(own, row, column), splat(0.0)
            for r in range(len(wiring.relation_pools)):
                if not wiring.only_groups and hears[row, r] == sink:
                    break
                so_far = so_far + maximum(term + load(said, hears[row, r], column), 0.0)
            store(heard, row, column, so_far)


@inner
def _gate(nodes: NDArray[np.uint32], latent: Matrix, change: Matrix) -> None:
    """h += sigmoid(g) * (tanh(c) - h), over one common denominator."""
    width = latent.shape[1]
    for row in range(len(nodes)):
        for column in range(0, width, LANES):
            h = load(latent, nodes[row], column)
            closed = exp(load(change, row, column) * -1.0) + 1.0
            rising = exp(load(change, row, width + column) * 2.0) + 1.0
            store(latent, nodes[row], column, h + fma(1.0 - h, rising, -2.0) / (rising * closed))


@inner
def _read_heads(weights: Weights, graph: Graph, latent: Matrix, space: Workspace) -> float:
    nodes, groups, width, hidden = graph.size[0], graph.kind_starts[-1], latent.shape[1], space.said.shape[1]
    alarms = space.alarms
    for head in range(HEADS):
        for row in range(nodes):
            terms = splat(0.0)
            for column in range(0, width, LANES):
                terms = fma(load(latent, graph.nodes[row], column), load(weights.heads, head, column), terms)
            graph.scores[head, row] = np.float32(HEAD_GAIN) * (total(terms) + weights.heads[head, width])
    for group in range(groups):
        terms = splat(0.0)
        for column in range(0, hidden, LANES):
            terms = fma(maximum(load(space.said, group, column), 0.0), load(weights.alarm, 0, column), terms)
        alarms[0, group] = np.float32(HEAD_GAIN) * (total(terms) + weights.alarm[0, hidden])
    for row in range(nodes):
        graph.alarms[row] = alarms[0, graph.speaks[row, 0]] + np.float32(ALARM_SHIFT)

    store(alarms, 0, groups, splat(-np.inf))  # fills up the last vector
    odds = splat(0.0)
    for start in range(0, groups, LANES):
        odds = odds + exp(load(alarms, 0, start) + ALARM_SHIFT)
    return float(np.log(total(odds)))
