"""Random graphs whose distances grow with their size, and random pieces of a user's graph."""

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.graphs.graph import Graph

COLOURS = 3
_STRAIGHT = 0.8  # the chance that a node hangs on the one before it, and not on one of the two before that


def chain(first: int, count: int, shortcuts: float, rng: np.random.Generator) -> NDArray[np.int64]:
    """[E, 2]: a long, thin tree on consecutive nodes, in which the share `shortcuts` of them close a short cycle."""
    nodes = np.arange(1, count)
    back = np.where(rng.random(len(nodes)) < _STRAIGHT, 1, rng.integers(2, 4, len(nodes)))
    tree = np.column_stack([np.maximum(nodes - back, 0), nodes])
    extra = nodes[(rng.random(len(nodes)) < shortcuts) & (back == 1) & (nodes > 1)]
    edges: NDArray[np.int64] = first + np.vstack([tree, np.column_stack([extra - 2, extra])])
    return edges


def chains(sizes: list[int], shortcuts: float, rng: np.random.Generator) -> Graph:
    """Separate chains. The start is at the head of the first."""
    firsts = np.cumsum([0, *sizes]).tolist()
    edges = np.vstack([chain(first, size, shortcuts, rng) for first, size in zip(firsts, sizes, strict=False) if size])
    return Graph.numbered(firsts[-1], edges)


def varied(graph: Graph, rng: np.random.Generator) -> Graph:
    """With any number of further edges among the nodes that the start reaches, and weights of one of several kinds."""
    reached = np.flatnonzero(graph.hops >= 0)
    edges = np.vstack([graph.edges, rng.choice(reached, (int(1.5 * len(reached) * rng.random() ** 3), 2))])
    count = len(edges)
    kinds = np.ones(count), rng.uniform(0.5, 1.5, count), rng.integers(1, 11, count), rng.lognormal(0, 0.8, count)
    return Graph.numbered(len(graph.names), edges, weights=np.round(kinds[rng.integers(len(kinds))], 2).astype(float))


def colourable(count: int, degree: float, rng: np.random.Generator) -> tuple[Graph, NDArray[np.int64]]:
    """Random edges that a hidden colouring allows, with that colouring."""
    colours, edges = rng.permutation(count) % COLOURS, np.zeros((0, 2), np.int64)
    wanted = min(round(degree * count / 2), (count * count - int((np.bincount(colours) ** 2).sum())) // 2)
    while len(edges) < wanted:
        drawn = np.sort(rng.integers(count, size=(2 * wanted, 2)), 1)
        edges = np.unique(np.vstack([edges, drawn[colours[drawn[:, 0]] != colours[drawn[:, 1]]]]), axis=0)
    return Graph.numbered(count, rng.permutation(edges)[:wanted]), colours


def pieces(whole: Graph, sizes: list[int], rng: np.random.Generator) -> Graph:
    """Connected pieces of about those sizes, each grown from a random node, with no edge from one to another."""
    parts, weights, count = [], [], 0
    for size in filter(None, sizes):
        number = np.full(len(whole.names), -1)
        number[whole.edges[rng.integers(len(whole.edges)), 0]] = count
        for _ in range(size - 1):
            ends = number[whole.edges]
            if not len(rim := np.flatnonzero((ends >= 0).sum(1) == 1)):
                break
            edge = (ends[rim].max(1) + 2 * rng.random(len(rim))).argmax()  # from a recent node, so that paths are long
            number[whole.edges[rim[edge], ends[rim[edge]].argmin()]] = number.max() + 1
        inside = (number[whole.edges] >= 0).all(1)
        parts.append(number[whole.edges[inside]])
        weights.append(whole.weights[inside])
        count = int(number.max()) + 1
    return Graph.numbered(count, np.vstack(parts), weights=np.concatenate(weights), directed=whole.directed)
