"""What the graph tasks have in common: their files, and their answers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from mullover.errors import require_between, span
from mullover.tasks import nesting, tables
from mullover.tasks.base import Answer, Example, Invalid, PuzzleError
from mullover.tasks.graphs import records
from mullover.tasks.graphs.edge_lists import read_edge_list
from mullover.tasks.graphs.encoding import GraphEncoding
from mullover.tasks.graphs.graph import Graph
from mullover.tasks.lines import LineTask

_LARGEST_GENERATED = 100_000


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
