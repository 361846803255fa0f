"""Node-link pictures: the edges that a structure implies, and where the nodes go."""

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.structure import Groups, Neighbours, Structure

_PIVOTS = 200  # each node keeps its distance from at most so many others, and from its neighbours
_ROUNDS = 60


def edges_in(structure: Structure) -> NDArray[np.int64] | None:
    """[E, 2], if there are some and no group spans more than two variables."""
    pairs: set[tuple[int, ...]] = set()
    for relation in structure.relations:
        if isinstance(relation, Groups):
            table = relation.member.reshape(structure.variables, -1)
            spanned: dict[int, set[int]] = {}
            for variable, column in np.argwhere(table >= 0).tolist():
                spanned.setdefault(int(table[variable, column]), set()).add(variable)
            pairs |= {tuple(sorted(group)) for group in spanned.values()}
        elif isinstance(relation, Neighbours):
            table = relation.of.reshape(structure.variables, -1)
            pairs |= {tuple(sorted({v, int(table[v, column])})) for v, column in np.argwhere(table >= 0).tolist()}
    edges = sorted(pair for pair in pairs if len(pair) > 1 and pair[-1] < structure.own)
    return np.array(edges) if edges and all(len(edge) == 2 for edge in edges) else None


def lay_out(count: int, edges: NDArray[np.int64]) -> NDArray[np.float64]:
    """[count, 2], with the longer side from 0 to 1. Stress majorisation: distances follow those along the edges."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import shortest_path

    rng = np.random.default_rng(0)
    pivots = np.sort(rng.permutation(count)[:_PIVOTS])
    links = coo_array((np.ones(len(edges)), edges.T.astype(np.int32)), (count, count)).tocsr()
    hops = shortest_path(links, directed=False, unweighted=True, indices=pivots).T  # [count, pivots]
    apart = np.isinf(hops)
    hops[apart] = 0.6 * hops[~apart].max() + 1.5  # other components stand off, but not far

    squares = hops**2 - (hops**2).mean(0)
    vectors = np.linalg.svd(squares - squares.mean(1, keepdims=True), full_matrices=False)[0][:, :2]
    points = np.pad(vectors, ((0, 0), (0, 2 - vectors.shape[1])))
    points = points / np.abs(points).max().clip(1e-9) * hops.max() / 2 + rng.normal(0, 0.1, (count, 2))

    node, pivot = np.nonzero(hops)
    near = np.vstack([edges, edges[:, ::-1]])
    node, other = np.append(node, near[:, 0]), np.append(pivots[pivot], near[:, 1])
    length = np.append(hops[hops > 0], np.ones(len(near)))
    weight = length**-2.0
    total = np.bincount(node, weight, count).clip(1e-9)
    for _ in range(_ROUNDS if count > _PIVOTS else 5 * _ROUNDS):
        away = points[node] - points[other]
        wanted = points[other] + away * (length / np.hypot(*away.T).clip(1e-9))[:, None]
        pulled = np.column_stack([np.bincount(node, weight * axis, count) for axis in wanted.T]) / total[:, None]
        points = 0.2 * points + 0.8 * pulled
    points -= points.min(0)
    scaled: NDArray[np.float64] = (points / points.max().clip(1e-9)).round(4)
    return scaled
