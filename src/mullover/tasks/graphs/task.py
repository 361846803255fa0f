"""The graph tasks: their options, their answers and their rules."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Self

import numpy as np

from mullover.errors import MulloverError, require_between, span
from mullover.tasks import nesting, tables
from mullover.tasks.base import Answer, Example, Invalid, PuzzleError
from mullover.tasks.graphs import generator, records
from mullover.tasks.graphs.edge_lists import names_in, read_edge_list
from mullover.tasks.graphs.encoding import ColouringEncoding, DistanceEncoding, GraphEncoding
from mullover.tasks.graphs.generator import COLOURS
from mullover.tasks.graphs.graph import Graph
from mullover.tasks.lines import LineTask
from mullover.tasks.tokens import GRAIN

_LARGEST_GENERATED = 100_000
_SHARE, _SLACK = 0.05, GRAIN / 4  # a distance may be off by so much of itself, or by a quarter of the mean edge


class GraphTask(LineTask[Graph]):
    """A file is one edge list, or has a JSON object on each line or in each row of a table."""

    encoding: GraphEncoding = GraphEncoding()
    usual_nodes = "8-16"

    def __init__(self, size: int | None, nodes: str | int | None, **overrides: Any) -> None:
        self.sizes = span("nodes", size if size is not None else nodes or self.usual_nodes)
        require_between(4, _LARGEST_GENERATED, nodes=self.sizes[0], size=self.sizes[-1])
        self.overrides = {name: value for name, value in overrides.items() if value is not None}

    def read(self, lines: Iterable[str]) -> Iterator[Example[Graph] | Invalid]:
        rest = iter(lines)
        head = list(islice(rest, tables.LOOK_AHEAD))
        whole, opening = chain(head, rest), next((line.strip() for line in head if line.strip()), "")
        objects = sum(line.startswith("{") and '"edges"' in line for line in head)
        if opening.startswith("{") and opening.count("{") > opening.count("}") and objects < 2:
            yield from super().read([" ".join(whole)])  # one object over many lines
        elif any("{" in line and ('"edges"' in line or '"links"' in line) for line in head):
            yield from super().read(whole)
        elif isinstance(found := read_edge_list(whole, weighted=self.encoding.real), tuple):
            try:
                yield Example(found[0], self._graph(found[1]))
            except PuzzleError as error:
                yield Invalid(found[0], str(error))
        elif found:
            yield found

    def parse(self, text: str) -> Graph:
        record = nesting.loads(text)
        return self._graph(record if isinstance(record, dict) else {})

    def _graph(self, record: dict[str, Any]) -> Graph:
        return self.admit(records.from_record(record | self.overrides, weighted=self.encoding.real))

    def admit(self, graph: Graph) -> Graph:
        """Without what this task does not ask about. Raises `PuzzleError` if it cannot be asked."""
        return replace(graph, marks={})

    def record(self, graph: Graph) -> dict[str, Any]:
        return records.to_record(graph, weighted=self.encoding.real) | {"start": records.names_of(graph)[graph.source]}

    def write(self, puzzle: Graph) -> str:
        return records.spell(self.record(puzzle))

    def values(self, puzzle: Graph, answer: Answer) -> list[Any]:
        """Each node's, as JSON holds it."""
        values: list[Any] = answer.tolist()
        return values

    def labels(self, puzzle: Graph, answer: Answer) -> list[str]:
        """Each node's, for people."""
        return list(map(str, self.values(puzzle, answer)))

    def write_answer(self, puzzle: Graph, answer: Answer) -> str:
        return records.spell(dict(zip(puzzle.names, self.values(puzzle, answer), strict=True)))

    def read_answer(self, puzzle: Graph, text: str) -> Answer:
        given = nesting.loads(text)
        if not isinstance(given, dict) or given.keys() != set(puzzle.names):
            raise PuzzleError("it must be a JSON object with a value for each node")
        return np.array([self.value_of(puzzle, given[name]) for name in puzzle.names], np.int64)

    def value_of(self, puzzle: Graph, written: Any) -> int:
        if written not in (0, 1):
            raise PuzzleError(f"a node's value is 0 or 1, not {str(written)[:40]}")
        return int(written)

    def draw(self, puzzle: Graph, answer: Answer | None = None) -> str:
        names = ["".join(mark if mark.isprintable() else " " for mark in name) for name in puzzle.names]
        if answer is None:
            return "\n".join(f"{names[a]} {'->' if puzzle.directed else '--'} {names[b]}" for a, b in puzzle.edges)
        width = min(max(map(len, names)), 40)
        return "\n".join(f"{n:<{width}}  {label}" for n, label in zip(names, self.labels(puzzle, answer), strict=True))

    def size(self, rng: np.random.Generator) -> int:
        return int(rng.integers(self.sizes.start, self.sizes.stop))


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
