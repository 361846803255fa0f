"""The state machine and the fused network joined into loops that run without Python."""

import numpy as np
from numpy.typing import NDArray

from mullover.jit import compiled, inner
from mullover.kernels.forward import Weights, Workspace, count_flops, forward
from mullover.kernels.graph import gather
from mullover.kernels.machine import (
    FLOPS,
    STATUS,
    Policy,
    Status,
    Tree,
    copy_row,
    has_room,
    look,
    narrow,
    pin,
    react,
)
from mullover.kernels.wiring import Wiring


@inner
def _step(weights: Weights, wiring: Wiring, policy: Policy, tree: Tree, space: Workspace) -> None:
    graph = tree.graph
    look(wiring, policy, tree)
    tree.alarm[0] = forward(weights, wiring, graph, tree.latent, space)
    tree.counters[FLOPS] += count_flops(weights, graph.size[0], graph.kind_starts[-1])
    narrow(wiring, policy, tree)


@compiled
def advance(weights: Weights, wiring: Wiring, policy: Policy, tree: Tree, space: Workspace, steps: int) -> None:
    """Search for `steps` steps, or until there is a proposal, no hope, or no room in a buffer."""
    for _ in range(steps):
        if not has_room(tree):
            return
        _step(weights, wiring, policy, tree, space)
        react(wiring, policy, tree)
        if tree.counters[STATUS] >= Status.FINISHED:
            return


@compiled
def look_ahead(
    weights: Weights,
    wiring: Wiring,
    policy: Policy,
    gone: NDArray[np.int32],
    latent: NDArray[np.float32],
    nodes: NDArray[np.int64],
    spare: Tree,
    space: Workspace,
    steps: int,
) -> NDArray[np.float64]:
    """For training: where the network itself gets in `steps` steps with each node pinned, and dropped.

    Returns [nodes, 2 sides, 2]: how many candidates went, and how many more groups are down to two
    members. A side that ends, dead or finished, has infinitely many of both.
    """
    progress = np.empty((len(nodes), 2, 2))
    _start_from(gone, latent, spare)
    live, pairs = _census(wiring, policy, spare)
    for i in range(len(nodes)):
        for side in range(2):
            _start_from(gone, latent, spare)
            if side == 0:
                pin(wiring, spare, nodes[i])
            else:
                spare.gone[nodes[i]] = 1
            for _ in range(steps):
                if spare.counters[STATUS] == Status.NARROWING:
                    _step(weights, wiring, policy, spare, space)
            progress[i, side, 0] = progress[i, side, 1] = np.inf
            if spare.counters[STATUS] <= Status.STALLED:
                live_now, pairs_now = _census(wiring, policy, spare)
                progress[i, side, 0], progress[i, side, 1] = live - live_now, pairs_now - pairs
    return progress


@inner
def _start_from(gone: NDArray[np.int32], latent: NDArray[np.float32], spare: Tree) -> None:
    flops = spare.counters[FLOPS]
    spare.counters[:] = 0
    spare.counters[FLOPS] = flops
    for node in range(len(gone)):
        spare.gone[node] = gone[node]
        if gone[node] == 0:
            copy_row(latent, np.int64(node), spare.latent, np.int64(node))


@inner
def _census(wiring: Wiring, policy: Policy, tree: Tree) -> tuple[int, int]:
    gather(wiring, tree.gone, policy.skip_settled, tree.graph)
    live = pairs = 0
    for gone in tree.gone:
        live += gone == 0
    for members in tree.graph.members:
        pairs += members == 2
    return live, pairs
