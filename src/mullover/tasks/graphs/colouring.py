"""3-colouring."""

from dataclasses import replace
from typing import Any

import numpy as np

from mullover.errors import require_between
from mullover.tasks.base import Answer, PuzzleError
from mullover.tasks.graphs import generator, records
from mullover.tasks.graphs.encoding import ColouringEncoding
from mullover.tasks.graphs.generator import COLOURS
from mullover.tasks.graphs.graph import Graph
from mullover.tasks.graphs.task import GraphTask


class Colouring(GraphTask):
    """`degree` is a generated graph's mean. Random graphs stop being colourable near 4.69."""

    name = "3-colouring"
    encoding = ColouringEncoding()
    usual_nodes = "16-32"

    def __init__(self, size: int | None = None, nodes: str | int | None = None, degree: float = 4.6) -> None:
        require_between(1, 20, degree=degree)
        super().__init__(size, nodes)
        self.degree = degree

    def admit(self, graph: Graph) -> Graph:
        if len(loops := graph.edges[graph.edges[:, 0] == graph.edges[:, 1]]):
            raise PuzzleError(f"the node {graph.names[loops[0, 0]]!r} is joined to itself, so it has no colouring")
        if not set(graph.marks.values()) <= set(range(COLOURS)):
            raise PuzzleError("the colours are 0, 1 and 2")
        edges = np.unique(np.sort(graph.edges, 1), axis=0)
        return replace(graph, edges=edges, weights=np.ones(len(edges)), source=-1, directed=False)

    def record(self, graph: Graph) -> dict[str, Any]:
        given = {graph.names[node]: colour for node, colour in sorted(graph.marks.items())}
        return records.to_record(graph, weighted=False) | ({"colours": given} if given else {})

    def value_of(self, puzzle: Graph, written: Any) -> int:
        if written not in range(COLOURS):
            raise PuzzleError(f"the colours are 0, 1 and 2, not {str(written)[:40]}")
        return int(written)

    def check(self, puzzle: Graph, answer: Answer) -> bool:
        kept = all(answer[node] == colour for node, colour in puzzle.marks.items())
        return kept and bool((answer[puzzle.edges[:, 0]] != answer[puzzle.edges[:, 1]]).all())

    def generate(self, rng: np.random.Generator) -> tuple[Graph, Answer]:
        graph, colours = generator.colourable(self.size(rng), self.degree, rng)
        return self.admit(graph), colours

    def sketch(self, rng: np.random.Generator) -> tuple[Graph, Answer]:
        """Half of them with a few colours given, so that a network learns to follow a pin."""
        graph, colours = self.generate(rng)
        given = rng.permutation(len(colours))[: rng.integers(2) * rng.integers(len(colours) // 4 + 1)].tolist()
        return replace(graph, marks={node: int(colours[node]) for node in given}), colours
