"""The narrower in plain PyTorch: what training differentiates, and what the fused kernel is tested against.

Its state is the set of values still possible for each variable, an idea from Lattice Deduction
Transformers (arXiv 2605.08605). Shapes: n nodes and g groups of B boards in a row, R relations, width W.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mullover.kernels.forward import ALARM_SHIFT, EMPTY, HEAD_GAIN, SHARPNESS, SUM_LIMIT
from mullover.kernels.graph import HEADS, Graph
from mullover.kernels.machine import Tree
from mullover.kernels.simd import EXP_LIMIT
from mullover.kernels.wiring import MAX, SOFT, Wiring
from mullover.models.shape import Shape
from mullover.models.waves import WaveLayer

_FINISH: dict[str, Callable[[Tensor], Tensor]] = {
    "soft": lambda total: (total + EMPTY).log(),
    "sum": lambda total: total / (total.abs() / SUM_LIMIT + 1),
    "max": lambda largest: largest,
}


@dataclass(frozen=True)
class Boards:
    """Several boards' graphs as one. Groups lie kind by kind, and group g is the sink."""

    inputs: Tensor  # [n, F + 1]: the features, the waves' slopes, then "decided"
    latent: Tensor  # [n, W]
    graph: Graph  # its size, nodes, speaks, hears and kind_starts
    wiring: Wiring  # any board's, for its pools
    group_board: Tensor  # [g]
    node_starts: list[int]  # [B + 1]


@dataclass(frozen=True)
class Reading:
    latent: Tensor  # [n, W]
    scores: Tensor  # [n, HEADS]
    alarm: Tensor  # [B]: the logit that the board has no solution
    alarms: Tensor  # [g]: each group's part in that


class Network(nn.Module):
    """One weight-tied round: nodes are pooled by group, and each weighs what its groups say against itself."""

    wave_layer = WaveLayer

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        width, hidden = shape.width, shape.hidden
        self.embed = nn.Linear(shape.inputs, width)
        self.groups = nn.ModuleList(nn.Linear(width, hidden) for _ in shape.signature.kinds)
        self.own = nn.Linear(width, hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.update = nn.Linear(hidden, 2 * width)
        self.heads = nn.Linear(width, HEADS)
        self.alarm = nn.Linear(hidden, 1)
        if shape.channels:
            self.waves = self.wave_layer(shape.signature.wave_features, shape.channels)

    def forward(self, boards: Boards, latent: Tensor) -> Reading:
        latent, said = self.think(boards, self.embed(boards.inputs), latent)
        scores, alarms = self.report(latent, said)
        odds = odds_of(alarms)
        alarm = odds.new_zeros(len(boards.node_starts) - 1).index_add(0, boards.group_board, odds).log()
        return Reading(latent, scores, alarm, alarms)

    def think(self, boards: Boards, embedded: Tensor, latent: Tensor) -> tuple[Tensor, Tensor]:
        """The latent after the step's rounds, and what the groups said in the last."""
        speaks, hears = (_indices(table.T, latent.device) for table in (boards.graph.speaks, boards.graph.hears))
        for _ in range(self.shape.rounds):
            x = latent + embedded
            pooled = pool(x, speaks, boards.wiring.relation_pools, len(boards.group_board) + 1)
            said = self.speak(pooled.tensor_split(boards.graph.kind_starts[1:].tolist()))
            latent = self.renew(latent, x, nn.functional.pad(said, (0, 0, 0, 1), value=-torch.inf), hears)
        return latent, said

    def speak(self, pooled: Sequence[Tensor]) -> Tensor:
        """[..., g, H] from [..., groups of the kind, W] for each kind. Any further tensor is the sink's."""
        kinds = zip(self.groups, self.shape.signature.pools, pooled, strict=False)
        return torch.cat([layer(_FINISH[name](part)) for layer, name, part in kinds], -2)

    def renew(self, latent: Tensor, x: Tensor, said: Tensor, hears: Tensor) -> Tensor:
        """The latent, once each node has heard its groups, `hears` [R, n]. The sink says minus infinity."""
        own = self.own(x)
        # A relu for each group, not one for their sum, lets a node take its own voice out of each.
        edges = said.index_select(0, hears.flatten()).view(len(hears), *own.shape)
        heard = edges.add_(own).relu_().sum(0)
        gate, candidate = self.update(self.mix(heard).relu()).chunk(2, -1)
        return torch.lerp(latent, candidate.contiguous().tanh(), gate.contiguous().sigmoid())

    def report(self, latent: Tensor, said: Tensor) -> tuple[Tensor, Tensor]:
        """Each node's scores, and each group's alarm."""
        # Any one group can call the board dead. Nodes cannot: given the chance, they learn the commonest
        # clashes first and leave the groups untrained, and the verdict then misses the rarer ones.
        alarms = HEAD_GAIN * self.alarm(said.relu())[..., 0] + ALARM_SHIFT
        return HEAD_GAIN * self.heads(latent), alarms


def pool(x: Tensor, speaks: Tensor, pools: Iterable[int], groups: int, shown: Tensor | None = None) -> Tensor:
    """[groups, W] from `speaks` [R, n]. Every pool starts from zero, which is all that a node not `shown` adds."""
    soft = odds_of(SHARPNESS * x)
    if shown is not None:
        x, soft = x * shown, soft * shown
    pooled = x.new_zeros(groups, x.shape[1])
    for column, kind in zip(speaks, pools, strict=True):
        if kind == MAX:
            pooled = pooled.scatter_reduce(0, column[:, None].expand_as(x), x, "amax").clone()
        else:
            pooled.index_add_(0, column, soft if kind == SOFT else x)
    return pooled


def odds_of(logits: Tensor) -> Tensor:
    return logits.clamp(-EXP_LIMIT, EXP_LIMIT).exp()


def _indices(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(array.astype(np.int64, order="C")).to(device)


def join(searches: Sequence[tuple[Wiring, Tree]], device: torch.device) -> Boards:
    """The boards that `look` has packed, as one batch."""
    graphs = [tree.graph for _, tree in searches]
    nodes = [graph.nodes[: graph.size[0]] for graph in graphs]
    sizes, count = [len(rows) for rows in nodes], len(graphs)
    node_board = np.repeat(np.arange(count), sizes)

    kind_sizes = np.stack([graph.kind_starts[1:] - graph.kind_starts[:-1] for graph in graphs])  # [B, K]
    group_board = np.repeat(np.tile(np.arange(count), kind_sizes.shape[1]), kind_sizes.T.ravel())
    groups = len(group_board)
    # Sorted by board, with a sink after each board's groups, they stand as the graphs numbered them.
    renumbered = np.argsort(np.concatenate([group_board, np.arange(count)]), kind="stable").clip(max=groups)
    renumbered = renumbered.astype(np.uint32)
    spans = kind_sizes.sum(1) + 1
    offsets = (spans.cumsum() - spans)[node_board, None]

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(device)

    def rows(field: str) -> np.ndarray:
        return np.concatenate([getattr(graph, field)[:size] for graph, size in zip(graphs, sizes, strict=True)])

    wiring = searches[0][0]
    if len({tuple(w.relation_pools) for w, _ in searches}) > 1:
        wiring, graphs = _with_same_columns(searches)
    features = np.concatenate([w.features.take(n, 0) for (w, _), n in zip(searches, nodes, strict=True)])
    speaks = renumbered[rows("speaks") + offsets]
    graph = graphs[0]._replace(
        size=np.array([len(speaks)]),
        nodes=np.arange(len(speaks), dtype=np.uint32),
        speaks=speaks,
        hears=speaks if wiring.only_groups else renumbered[rows("hears") + offsets],
        kind_starts=np.append(0, kind_sizes.sum(0).cumsum()),
    )
    return Boards(
        inputs=tensor(np.column_stack([features, rows("decided")])),
        latent=tensor(np.concatenate([t.latent.take(n, 0) for (_, t), n in zip(searches, nodes, strict=True)])),
        graph=graph,
        wiring=wiring,
        group_board=tensor(group_board),
        node_starts=[0, *np.cumsum(sizes).tolist()],
    )


def _with_same_columns(searches: Sequence[tuple[Wiring, Tree]]) -> tuple[Wiring, list[Graph]]:
    """Boards whose tables differ in width, each widened with sinks to the same columns of each pool."""
    widths = np.max([np.bincount(wiring.relation_pools, minlength=3) for wiring, _ in searches], 0)
    pools, graphs = np.arange(3).repeat(widths), []
    for wiring, tree in searches:
        own, graph = np.array(wiring.relation_pools), tree.graph
        speaks, hears = np.full((2, len(graph.nodes), len(pools)), graph.kind_starts[-1], np.uint32)
        for pool in range(3):
            speaks[:, np.flatnonzero(pools == pool)[: (own == pool).sum()]] = graph.speaks[:, own == pool]
        hears[:, : len(own)] = graph.hears
        graphs.append(graph._replace(speaks=speaks, hears=hears))
    return searches[0][0]._replace(relation_pools=pools), graphs


def hand_back(boards: Boards, reading: Reading, trees: Sequence[Tree]) -> None:
    """Write what the network said into the searches, as the fused kernel does."""
    latent, scores, alarm = (x.detach().cpu().numpy() for x in (reading.latent, reading.scores, reading.alarm))
    alarms = reading.alarms.detach().cpu().numpy()[boards.graph.speaks[:, 0]]
    for b, tree in enumerate(trees):
        start, stop = boards.node_starts[b : b + 2]
        tree.latent[tree.graph.nodes[: stop - start]] = latent[start:stop]
        tree.graph.scores[:, : stop - start] = scores[start:stop].T
        tree.graph.alarms[: stop - start] = alarms[start:stop]
        tree.alarm[0] = alarm[b]
