"""The state machine one half-step at a time, for a network that runs outside compiled code."""

import numpy as np
from numpy.typing import NDArray

from mullover.jit import compiled
from mullover.kernels import machine
from mullover.kernels.forward import Weights, count_flops
from mullover.kernels.machine import Policy, Tree
from mullover.kernels.wiring import Wiring


@compiled
def look(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    machine.look(wiring, policy, tree)


@compiled
def narrow(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    machine.narrow(wiring, policy, tree)


@compiled
def react(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    machine.react(wiring, policy, tree)


@compiled
def back_out(tree: Tree) -> None:
    machine.back_out(tree)


@compiled
def open_rows(wiring: Wiring, tree: Tree) -> NDArray[np.bool_]:
    rows = np.empty(tree.graph.size[0], np.bool_)
    for row in range(len(rows)):
        rows[row] = machine.is_open(wiring, tree, row)
    return rows


@compiled
def step_flops(weights: Weights, tree: Tree) -> int:
    return count_flops(weights, tree.graph.size[0], tree.graph.kind_starts[-1])


@compiled
def finish(weights: Weights, wiring: Wiring, policy: Policy, tree: Tree) -> None:
    """All that follows the network in one step."""
    tree.counters[machine.FLOPS] += count_flops(weights, tree.graph.size[0], tree.graph.kind_starts[-1])
    machine.narrow(wiring, policy, tree)
    machine.react(wiring, policy, tree)
