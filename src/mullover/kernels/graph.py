"""The part of a board that the network runs on at one step: its live nodes and their groups, packed.

The fused kernel and the plain network both read this, so they see the same input by construction.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mullover.jit import inner
from mullover.kernels.wiring import Wiring

KEEP, BRANCH = range(2)  # the heads on each node
HEADS = 2


class Graph(NamedTuple):
    """Buffers with room for a whole board. The first `size[0]` rows of those with N rows are in use."""

    size: NDArray[np.int64]  # [1]
    nodes: NDArray[np.uint32]  # [N]: the node in each row, ascending
    decided: NDArray[np.bool_]  # [N]: it is the last candidate of its variable
    speaks: NDArray[np.uint32]  # [N, R]: packed group numbers
    hears: NDArray[np.uint32]  # [N, R]; unless there are only `Groups`, a row's sinks stand last
    kind_starts: NDArray[np.int64]  # [K + 1]: the first packed group of each kind, then the sink
    scores: NDArray[np.float32]  # [HEADS, N]: what the network said of each row
    alarms: NDArray[np.float32]  # [N]: and its logit that a rule is broken at each row's variable
    members: NDArray[np.int32]  # scratch, for each group
    packed: NDArray[np.uint32]  # scratch, for each group
    region: NDArray[np.int32]  # scratch [2, V]


def new_graph(wiring: Wiring) -> Graph:
    nodes, groups = len(wiring.speaks), int(wiring.kind_starts[-1]) + 1
    speaks = np.empty_like(wiring.speaks)
    return Graph(
        size=np.zeros(1, np.int64),
        nodes=np.empty(nodes, np.uint32),
        decided=np.empty(nodes, np.bool_),
        speaks=speaks,
        hears=speaks if wiring.only_groups else np.empty_like(speaks),
        kind_starts=np.empty_like(wiring.kind_starts),
        scores=np.empty((HEADS, nodes), np.float32),
        alarms=np.empty(nodes, np.float32),
        members=np.empty(groups, np.int32),
        packed=np.empty(groups, np.uint32),
        region=np.empty((2, nodes // wiring.values), np.int32),
    )


@inner
def gather(wiring: Wiring, gone: NDArray[np.int32], skip_settled: bool, graph: Graph) -> bool:
    """Pack the nodes whose `gone` is 0, and say whether the board is finished: one for each variable.

    A node is settled if it is alone in all its groups and its neighbours are decided: it has nobody to tell. On an
    unfinished board it is left out with its groups, unless there are regions, which need all their members.
    A finished board is shown whole, for the verdict.
    """
    nodes, members, relations = graph.nodes, graph.members, len(wiring.relation_pools)
    sink = len(members) - 1
    live = 0
    for node in range(len(gone)):
        nodes[np.uint64(live)] = node
        live += gone[node] == 0
    finished = live * wiring.values == len(gone)

    for group in range(len(members)):
        members[group] = 0
    for row in range(live):
        for r in range(relations):
            members[wiring.speaks[nodes[row], r]] += 1
    members[sink] = 0

    if skip_settled and not len(wiring.regions) and not finished:
        live = _leave_out_settled(wiring, live, graph)
    for row in range(live):
        graph.decided[row] = members[wiring.speaks[nodes[row], 0]] == 1
    graph.size[0] = live

    if wiring.only_groups:
        _number_groups(wiring, graph)
        for row in range(live):
            for r in range(relations):
                graph.speaks[row, r] = graph.packed[wiring.speaks[nodes[row], r]]
        return finished

    for row in range(live):
        for r in range(relations):
            graph.speaks[row, r] = wiring.speaks[nodes[row], r]
            graph.hears[row, r] = wiring.hears[nodes[row], r]
    for d in range(len(wiring.regions)):
        _join_regions(wiring, d, graph)
    _number_groups(wiring, graph)
    for row in range(live):
        filled = 0
        for r in range(relations):
            graph.speaks[row, r] = graph.packed[graph.speaks[row, r]]
            heard, graph.hears[row, r] = graph.hears[row, r], graph.packed[sink]
            if heard != sink and members[heard] >= 0:
                graph.hears[row, filled] = graph.packed[heard]
                filled += 1
    return finished


@inner
def _leave_out_settled(wiring: Wiring, live: int, graph: Graph) -> int:
    """Drop their rows, mark their groups with -1 members, and return how many rows are left."""
    kept, relations = 0, len(wiring.relation_pools)
    for row in range(live):
        node, largest = graph.nodes[row], 0
        for r in range(relations):
            largest = max(largest, graph.members[wiring.hears[node, r]])
        if largest > 1:
            graph.nodes[np.uint64(kept)] = node
            kept += 1
        else:
            for r in range(relations):
                graph.members[wiring.speaks[node, r]] = -1
    return kept


@inner
def _number_groups(wiring: Wiring, graph: Graph) -> None:
    """An empty fixed group stays in: what its emptiness means is for the network to say."""
    count = 0
    for kind in range(len(wiring.kind_pools)):
        graph.kind_starts[kind] = count
        fewest = 1 if wiring.kind_derived[kind] else 0
        for group in range(np.uint64(wiring.kind_starts[kind]), np.uint64(wiring.kind_starts[kind + 1])):
            graph.packed[group] = count
            count += graph.members[group] >= fewest
    graph.kind_starts[-1] = graph.packed[-1] = count


@inner
def _join_regions(wiring: Wiring, d: int, graph: Graph) -> None:
    """Put each connected component of the d-th `Regions` into the group of its first node."""
    r, value, decided_only, rim, assembly = wiring.regions[d]
    sink, values = len(graph.members) - 1, np.uint32(wiring.values)
    waiting, stack = graph.region[0], graph.region[1]  # for each variable, its node's row until it is reached
    waiting[:] = -1
    for row in range(graph.size[0]):
        joins = graph.speaks[row, r] != sink and (graph.decided[row] or not decided_only)
        if joins:
            waiting[graph.nodes[row] // values] = row
        graph.members[graph.speaks[row, r]] = 0
        graph.speaks[row, r] = graph.hears[row, r] = sink
        if assembly >= 0:
            graph.speaks[row, assembly] = sink
            graph.hears[row, assembly] = graph.hears[row, assembly] if joins else np.uint32(sink)
    for first in range(len(waiting)):
        if waiting[first] < 0:
            continue
        group = wiring.speaks[first * values + value, r]
        if assembly >= 0:
            graph.speaks[waiting[first], assembly] = graph.hears[waiting[first], assembly]
        stack[0], waiting[first], top = waiting[first], -1, 1
        while top:
            top -= 1
            row = stack[top]
            graph.speaks[row, r] = graph.hears[row, r] = group
            graph.members[group] += 1
            for other in wiring.links[d, graph.nodes[row] // values]:
                if other >= 0 and waiting[other] >= 0:
                    stack[top], waiting[other] = waiting[other], -1
                    top += 1
    if rim:
        _add_rims(wiring, d, graph)


@inner
def _add_rims(wiring: Wiring, d: int, graph: Graph) -> None:
    """Put each undecided node of the d-th `Regions`' value into the regions beside it, once in each."""
    r, value = wiring.regions[d, 0], wiring.regions[d, 1]
    sink, values, group_of = len(graph.members) - 1, np.uint32(wiring.values), graph.region[0]
    for row in range(graph.size[0]):
        if graph.speaks[row, r] != sink:
            group_of[graph.nodes[row] // values] = graph.speaks[row, r]
    for row in range(graph.size[0]):
        if graph.decided[row] or graph.nodes[row] % values != value:
            continue
        column = r
        for other in wiring.links[d, graph.nodes[row] // values]:
            new = other >= 0 and group_of[other] >= 0
            for earlier in range(r, column):
                new &= graph.speaks[row, earlier] != group_of[other]
            if new:
                graph.speaks[row, column] = graph.hears[row, column] = group_of[other]
                column += 1
