"""The gradient of `forward.one_round`, fused, for training on the CPU. A "pull" is the loss's gradient."""

import numpy as np

from mullover.jit import Index, compiled, inner
from mullover.kernels.forward import SHARPNESS, SUM_LIMIT, Layers, Matrix, Workspace, linear, one_round
from mullover.kernels.graph import Graph
from mullover.kernels.simd import LANES, element, exp, fma, load, maximum, splat, store, where_positive
from mullover.kernels.wiring import MAX, SOFT, Wiring

_ROWS = 64  # at a time, so that both factors of an outer product stay in the first cache


@compiled
def round_forward(layers: Layers, wiring: Wiring, graph: Graph, latent: Matrix, tape: Workspace) -> None:
    one_round(layers, wiring, graph, latent, tape)


@compiled
def round_backward(
    turned: Layers, wiring: Wiring, graph: Graph, tape: Workspace, pull: Matrix, pulls: Workspace, totals: Layers
) -> None:
    """Turn `pull` on the new latent into that on the old one, and add the layers' gradients to `totals`.

    Args:
        turned: the layers transposed, with biases of zero.
        tape: as the round left it.
        pulls: scratch for those on each of its parts. `said` comes with any pull from outside, and `embedded` adds up.
    """
    first, nodes, starts, no_floor = np.int64(0), graph.size[0], graph.kind_starts, np.float32(-np.inf)
    _gate_back(tape, pull, pulls.change)
    _add_outer(tape.mixed, pulls.change, first, nodes, totals.update)
    linear(pulls.change, turned.update, pulls.mixed, first, nodes, no_floor)
    for row in range(nodes):
        for column in range(0, tape.mixed.shape[1], LANES):
            store(
                pulls.mixed, row, column, where_positive(load(tape.mixed, row, column), load(pulls.mixed, row, column))
            )
    _add_outer(tape.heard, pulls.mixed, first, nodes, totals.mix)
    linear(pulls.mixed, turned.mix, pulls.heard, first, nodes, no_floor)
    _hear_back(wiring, graph, tape, pulls)
    _add_outer(tape.inputs, pulls.own, first, nodes, totals.own)
    linear(pulls.own, turned.own, pulls.inputs, first, nodes, no_floor)
    for kind in range(len(turned.groups)):
        _add_outer(tape.pooled, pulls.said, starts[kind], starts[kind + 1], totals.groups[kind])
        linear(pulls.said, turned.groups[kind], pulls.pooled, starts[kind], starts[kind + 1], no_floor)
    _pool_back(wiring, graph, tape, pull, pulls)


@inner
def _add_outer(x: Matrix, pull: Matrix, start: Index, stop: Index, total: Matrix) -> None:
    """The gradient of a layer that took the rows `x[start:stop]`."""
    depth = x.shape[1]
    for first in range(start, stop, _ROWS):
        last = min(first + _ROWS, stop)
        for column in range(0, pull.shape[1], LANES):
            for k in range(0, depth, 4):
                a, b = load(total, k, column), load(total, k + 1, column)
                c, d = load(total, k + 2, column), load(total, k + 3, column)
                for row in range(first, last):
                    p = load(pull, row, column)
                    a = fma(element(x, row, k), p, a)
                    b = fma(element(x, row, k + 1), p, b)
                    c = fma(element(x, row, k + 2), p, c)
                    d = fma(element(x, row, k + 3), p, d)
                store(total, k, column, a)
                store(total, k + 1, column, b)
                store(total, k + 2, column, c)
                store(total, k + 3, column, d)
            bias = load(total, depth, column)
            for row in range(first, last):
                bias = bias + load(pull, row, column)
            store(total, depth, column, bias)


@inner
def _gate_back(tape: Workspace, pull: Matrix, to_change: Matrix) -> None:
    width = pull.shape[1]
    for row in range(len(pull)):
        for column in range(0, width, LANES):
            h, p = load(tape.inputs, row, column) - load(tape.embedded, row, column), load(pull, row, column)
            gate = 1.0 / (exp(load(tape.change, row, column) * -1.0) + 1.0)
            candidate = 1.0 - 2.0 / (exp(load(tape.change, row, width + column) * 2.0) + 1.0)
            store(to_change, row, column, p * (candidate - h) * gate * (1.0 - gate))
            store(to_change, row, width + column, p * gate * (1.0 - candidate * candidate))
            store(pull, row, column, p * (1.0 - gate))


@inner
def _hear_back(wiring: Wiring, graph: Graph, tape: Workspace, pulls: Workspace) -> None:
    for row in range(graph.size[0]):
        for column in range(0, tape.own.shape[1], LANES):
            own, pull, to_own = load(tape.own, row, column), load(pulls.heard, row, column), splat(0.0)
            for r in range(len(wiring.relation_pools)):
                group = graph.hears[row, r]
                if group == graph.kind_starts[-1] and not wiring.only_groups:
                    break
                term = where_positive(own + load(tape.said, group, column), pull)
                store(pulls.said, group, column, load(pulls.said, group, column) + term)
                to_own = to_own + term
            store(pulls.own, row, column, to_own)


@inner
def _pool_back(wiring: Wiring, graph: Graph, tape: Workspace, pull: Matrix, pulls: Workspace) -> None:
    width = pull.shape[1]
    for kind in range(len(wiring.kind_pools)):
        for group in range(graph.kind_starts[kind], graph.kind_starts[kind + 1] * (wiring.kind_pools[kind] != MAX)):
            for column in range(0, width, LANES):
                y = load(tape.pooled, group, column)
                left = fma(maximum(y, y * -1.0), -1 / SUM_LIMIT, 1.0)
                slope = exp(y * -1.0) * SHARPNESS if wiring.kind_pools[kind] == SOFT else left * left
                store(pulls.pooled, group, column, load(pulls.pooled, group, column) * slope)
    for row in range(graph.size[0]):
        for column in range(0, width, LANES):
            x, to_x, to_soft = load(tape.inputs, row, column), load(pulls.inputs, row, column), splat(0.0)
            for r in range(len(wiring.relation_pools)):
                group, pool = graph.speaks[row, r], wiring.relation_pools[r]
                if group == graph.kind_starts[-1]:
                    continue
                term = load(pulls.pooled, group, column)
                if pool == SOFT:
                    to_soft = to_soft + term
                elif pool == MAX:
                    to_x = to_x + term - where_positive(load(tape.pooled, group, column) - x, term)
                else:
                    to_x = to_x + term
            to_x = fma(exp(x * SHARPNESS), to_soft, to_x)
            store(pull, row, column, load(pull, row, column) + to_x)
            store(pulls.embedded, row, column, load(pulls.embedded, row, column) + to_x)
