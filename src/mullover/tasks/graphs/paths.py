"""The tasks that ask about each node's paths from a start."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from mullover.errors import MulloverError
from mullover.tasks.base import Answer, PuzzleError
from mullover.tasks.graphs import generator, records
from mullover.tasks.graphs.edge_lists import names_in
from mullover.tasks.graphs.encoding import DistanceEncoding
from mullover.tasks.graphs.graph import Graph
from mullover.tasks.graphs.task import GraphTask
from mullover.tasks.tokens import GRAIN

_SHARE, _SLACK = 0.05, GRAIN / 4  # a distance may be off by so much of itself, or by a quarter of the mean edge


class _FromStart(GraphTask):
    """Args:
    size, nodes: of a generated graph: a number, or with `nodes` a range such as "8-16".
    start: the node that the question is asked from; by default the first.
    directed: whether an edge leads only from its first node to its second.
    """

    one_answer = True
    shortcuts = 0.15
    _own: Sequence[Graph] = ()

    def __init__(
        self,
        size: int | None = None,
        nodes: str | int | None = None,
        start: str | int | None = None,
        directed: bool | None = None,
    ) -> None:
        super().__init__(size, nodes, start=start, directed=directed)

    @abstractmethod
    def truth(self, puzzle: Graph) -> Answer: ...

    @abstractmethod
    def parts(self, count: int, rng: np.random.Generator) -> list[int]:
        """The sizes of a generated graph's components."""

    def dress(self, graph: Graph, rng: np.random.Generator) -> Graph:
        """With whatever else a generated graph needs."""
        return graph

    def check(self, puzzle: Graph, answer: Answer) -> bool:
        return np.array_equal(answer, self.truth(puzzle))

    def hardness(self, puzzle: Graph) -> int:
        return int(puzzle.hops.max()) + 1

    def generate(self, rng: np.random.Generator) -> tuple[Graph, Answer]:
        sizes = self.parts(self.size(rng), rng)
        if self._own:
            graph = generator.pieces(self._own[int(rng.integers(len(self._own)))], sizes, rng)
        else:
            graph = generator.chains(sizes, self.shortcuts, rng)
        graph = self.dress(graph, rng)
        return graph, self.truth(graph)

    def drawing_on(self, puzzles: Sequence[Graph]) -> Self:
        if not all(len(graph.edges) for graph in puzzles):
            raise MulloverError("there is nothing to learn from a graph without edges")
        task = copy.copy(self)
        task._own = puzzles
        return task


class Reachability(_FromStart):
    name = "reachability"

    def truth(self, puzzle: Graph) -> Answer:
        return (puzzle.hops >= 0).astype(np.int64)

    def parts(self, count: int, rng: np.random.Generator) -> list[int]:
        reached = round(count * rng.uniform(0.4, 0.6))
        return [reached, count - reached]

    def labels(self, puzzle: Graph, answer: Answer) -> list[str]:
        return ["reached" if value else "not reached" for value in answer]


class ShortestPath(_FromStart):
    """A network's distances are estimates, so each is written with the bounds within which it counts as right.

    `varied` false generates only weights from 0.5 to 1.5, on chains.
    """

    name = "shortest-path"
    encoding = DistanceEncoding()

    def __init__(
        self,
        size: int | None = None,
        nodes: str | int | None = None,
        start: str | int | None = None,
        directed: bool | None = None,
        varied: bool = True,
    ) -> None:
        super().__init__(size, nodes, start, directed)
        self.varied = varied

    def admit(self, graph: Graph) -> Graph:
        if (graph.weights < 0).any():
            tail, head = (graph.names[end] for end in graph.edges[graph.weights.argmin()])
            raise PuzzleError(f"the edge from {tail!r} to {head!r} has a negative weight")
        return super().admit(graph)

    def truth(self, puzzle: Graph) -> Answer:
        return np.nan_to_num(1 + (GRAIN * puzzle.distances / puzzle.unit).round(), posinf=0).astype(np.int64)

    def right(self, truth: Answer, answer: Answer) -> np.ndarray:
        near = abs(answer - truth) <= np.maximum(_SHARE * truth, _SLACK)
        right: np.ndarray = near & ((answer == 0) == (truth == 0))
        return right

    def check(self, puzzle: Graph, answer: Answer) -> bool:
        return bool(self.right(self.truth(puzzle), answer).all())

    def parts(self, count: int, rng: np.random.Generator) -> list[int]:
        apart = int(rng.integers(count // 4 + 1))
        return [count - apart, apart]

    def dress(self, graph: Graph, rng: np.random.Generator) -> Graph:
        if self._own:
            return graph
        if self.varied:
            return generator.varied(graph, rng)
        return replace(graph, weights=rng.uniform(0.5, 1.5, len(graph.edges)).round(2))

    def values(self, puzzle: Graph, answer: Answer) -> list[Any]:
        """The least that the distance can be if the answer is right, the estimate, and the most."""
        low, high = (
            np.minimum(answer / (1 + _SHARE), answer - _SLACK),
            np.maximum(answer / (1 - _SHARE), answer + _SLACK),
        )
        grains = np.column_stack([np.floor(low) - 1, answer, np.ceil(high) + 1]).clip(min=1) - 1
        rows = [[float(f"{end * puzzle.unit / GRAIN:.12g}") for end in row] for row in grains.tolist()]
        return [row if value else None for row, value in zip(rows, answer, strict=True)]

    def labels(self, puzzle: Graph, answer: Answer) -> list[str]:
        return ["no path" if row is None else f"≈ {row[1]:.3g}" for row in self.values(puzzle, answer)]

    def draw(self, puzzle: Graph, answer: Answer | None = None) -> str:
        if answer is None:
            return super().draw(puzzle)
        lines = zip(super().draw(puzzle, answer).split("\n"), self.values(puzzle, answer), strict=True)
        return "\n".join(f"{line}  ({row[0]:g} to {row[2]:g})" if row else line for line, row in lines)

    def value_of(self, puzzle: Graph, written: Any) -> int:
        written = written[1] if isinstance(written, list) and len(written) == 3 else written
        if written is not None and (type(written) not in (int, float) or not 0 <= written < 1e12 * puzzle.unit):
            raise PuzzleError(f"a node's value is a distance or null, not {str(written)[:40]}")
        return 0 if written is None else 1 + round(GRAIN * float(written) / puzzle.unit)


class Parity(_FromStart):
    """`ones` names the nodes whose bit is 1."""

    name = "parity"
    shortcuts = 0.0

    def __init__(
        self,
        size: int | None = None,
        nodes: str | int | None = None,
        start: str | int | None = None,
        ones: str | int | None = None,
    ) -> None:
        GraphTask.__init__(self, size, nodes, start=start, ones=None if ones is None else names_in(str(ones)))

    def admit(self, graph: Graph) -> Graph:
        edges = np.unique(np.sort(graph.edges, 1), axis=0)
        tree = replace(graph, edges=edges, weights=np.ones(len(edges)), directed=False)
        if len(edges) != len(tree.names) - 1 or tree.hops.min() < 0:
            raise PuzzleError(
                f"parity needs a tree, and this graph {'is in pieces' if tree.hops.min() < 0 else 'has a cycle'}"
            )
        return tree

    def record(self, graph: Graph) -> dict[str, Any]:
        names = records.names_of(graph)
        return super().record(graph) | {"ones": [names[node] for node in sorted(graph.marks)]}

    def truth(self, puzzle: Graph) -> Answer:
        return puzzle.parities

    def parts(self, count: int, rng: np.random.Generator) -> list[int]:
        return [count]

    def dress(self, graph: Graph, rng: np.random.Generator) -> Graph:
        ones = np.flatnonzero(rng.integers(2, size=len(graph.names))).tolist()
        return self.admit(replace(graph, marks=dict.fromkeys(ones, 1)))
