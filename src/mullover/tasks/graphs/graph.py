"""A graph with its question. The classical searches here serve labels and checkers, and nothing else."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_EDGES = 1_000_000


@dataclass(frozen=True, eq=False)
class Graph:
    """Each node is a variable."""

    names: tuple[str, ...]
    edges: NDArray[np.int64]  # [E, 2]
    weights: NDArray[np.float64]  # [E]
    source: int = 0  # the start; -1 for none yet
    directed: bool = False
    marks: dict[int, int] = field(default_factory=dict)  # by node: parity's ones, or colours that are given

    @staticmethod
    def numbered(nodes: int, edges: Sequence[Sequence[int]] | NDArray[np.int64], **more: Any) -> "Graph":
        table = np.array(edges, np.int64).reshape(-1, 2)
        return Graph(tuple(map(str, range(nodes))), table, more.pop("weights", np.ones(len(table))), **more)

    @functools.cached_property
    def arcs(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """From, to and weight. An undirected edge is two."""
        ends = self.edges if self.directed else np.vstack([self.edges, self.edges[:, ::-1]])
        return ends[:, 0].copy(), ends[:, 1].copy(), np.resize(self.weights, len(ends))

    @functools.cached_property
    def unit(self) -> float:
        """The mean weight, roughly. A network is given lengths in this unit, so any other would do as well."""
        return float(f"{self.weights.mean():.2g}") if self.weights.any() else 1.0

    @functools.cached_property
    def hops(self) -> NDArray[np.int64]:
        """[V]: the fewest edges from the start, or -1."""
        found = self._shortest(np.ones(len(self.arcs[0])))[0]
        return np.where(np.isfinite(found), found, -1).astype(np.int64)

    @functools.cached_property
    def distances(self) -> NDArray[np.float64]:
        """[V]: infinite where there is no path."""
        return self._shortest(self.arcs[2])[0]

    @functools.cached_property
    def parities(self) -> NDArray[np.int64]:
        """[V]: of the ones on the path from the start, with both its ends. The graph must be a tree."""
        before = self._shortest(np.ones(len(self.arcs[0])))[1]
        found = np.zeros(len(self.names), np.int64)
        for node in np.argsort(self.hops).tolist():
            found[node] = (node in self.marks) ^ (found[before[node]] if node != self.source else 0)
        return found

    def _shortest(self, lengths: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        from scipy.sparse import csgraph, csr_array

        (tails, heads, _), count = self.arcs, len(self.names)
        order = np.argsort(tails, kind="stable")  # built by rows, so that parallel edges are not added up
        starts = np.searchsorted(tails[order], np.arange(count + 1))
        matrix = csr_array((lengths[order], heads[order].astype(np.int32), starts.astype(np.int32)), (count, count))
        distances, before = csgraph.dijkstra(matrix, indices=self.source, return_predecessors=True)
        return distances, before
