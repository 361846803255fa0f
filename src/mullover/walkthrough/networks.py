"""Node-link pictures: the edges that a structure implies, and where the nodes go."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.structure import Groups, Neighbours, Structure

Points: TypeAlias = NDArray[np.float64]  # [nodes, 2]

_PAIRS = 100_000  # of nodes that keep their distance, beside those that share an edge
_ROUNDS = 80
_ROOM, _GAP = 0.55, 0.9  # between nodes, and between components
_CURL = 0.7  # a power on the distances, which bends a long chain so that it uses the picture's height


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


def lay_out(count: int, edges: NDArray[np.int64]) -> tuple[Points, float]:
    """Points whose longer side is from 0 to 1, and about the least distance between them.

    Each component is laid out alone, and they are set in rows like words.
    """
    from scipy.sparse.csgraph import connected_components

    edges = edges[edges[:, 0] != edges[:, 1]]
    labels, points = connected_components(_matrix(count, edges), directed=False)[1], np.zeros((count, 2))
    parts = [np.flatnonzero(labels == label) for label in np.argsort(-np.bincount(labels), kind="stable")]
    for part in parts:
        points[part] = _component(len(part), part.searchsorted(edges[labels[edges[:, 0]] == labels[part[0]]]))
    boxes = np.array([points[part].max(0) + _GAP for part in parts])
    width, left, top, bottom = max(boxes[:, 0].max(), 1.2 * boxes.prod(1).sum() ** 0.5), 0.0, 0.0, 0.0
    for part, (across, down) in zip(parts, boxes, strict=True):
        left, top = (left, top) if left + across <= width else (0.0, bottom)
        points[part] += left, top
        left, bottom = left + across, max(bottom, top + down)
    return _scaled(points).round(4), _ROOM / max(float(points.max()), _ROOM)


def _component(count: int, edges: NDArray[np.int64]) -> Points:
    """From 0, with about a unit of area for each node."""
    if count <= 2:
        return np.column_stack([_GAP * np.arange(count), np.zeros(count)])
    points = _by_distance(count, edges)
    points -= points.mean(0)
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]  # its longest axis lies across
    points = _parted(_scaled(points) * count**0.5)
    return np.asarray(points - points.min(0))


def _matrix(count: int, edges: NDArray[np.int64]) -> Any:
    from scipy.sparse import coo_array

    return coo_array((np.ones(len(edges)), edges.T.astype(np.int32)), (count, count)).tocsr()


def _by_distance(count: int, edges: NDArray[np.int64]) -> Points:
    """Stress majorisation, from classical scaling: distances follow those along the edges."""
    from scipy.sparse.csgraph import shortest_path

    rng = np.random.default_rng(0)
    pivots = np.sort(rng.permutation(count)[: _PAIRS // count])
    hops = shortest_path(_matrix(count, edges), directed=False, unweighted=True, indices=pivots).T ** _CURL

    squares = hops**2 - (hops**2).mean(0)
    vectors = np.linalg.svd(squares - squares.mean(1, keepdims=True), full_matrices=False)[0][:, :2]
    points = vectors / np.abs(vectors).max() * hops.max() / 2 + rng.normal(0, 0.1, (count, 2))

    node, pivot = np.nonzero(hops)
    near = np.vstack([edges, edges[:, ::-1]])
    node, other = np.append(node, near[:, 0]), np.append(pivots[pivot], near[:, 1])
    length = np.append(hops[hops > 0], np.ones(len(near)))
    weight = length**-2.0
    total = np.bincount(node, weight, count).clip(1e-9)[:, None]
    for _ in range(_ROUNDS):
        wanted = points[other] + _unit(points[node] - points[other]) * length[:, None]
        points = 0.2 * points + 0.8 * _summed(node, weight[:, None] * wanted, count) / total
    return np.asarray(points)


def _parted(points: Points) -> Points:
    """Push apart those that would cover each other."""
    from scipy.spatial import KDTree

    count = len(points)
    for _ in range(_ROUNDS):
        first, second = KDTree(points).query_pairs(_ROOM, output_type="ndarray").T
        away = points[first] - points[second]
        push = 0.3 * (_ROOM * _unit(away) - away)
        points = points + _summed(first, push, count) - _summed(second, push, count)
    return points


def _unit(vectors: Points) -> Points:
    units: Points = vectors / np.hypot(*vectors.T).clip(1e-9)[:, None]
    return units


def _summed(owners: NDArray[np.int64], vectors: Points, count: int) -> Points:
    return np.column_stack([np.bincount(owners, axis, count) for axis in vectors.T]).astype(np.float64)


def _scaled(points: Points) -> Points:
    scaled: Points = (points - points.min(0)) / np.ptp(points, axis=0).max().clip(1e-9)
    return scaled
