"""A graph as a JSON object, which is its form on one line. Edge lists are read into the same."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mullover.tasks.base import PuzzleError
from mullover.tasks.graphs.graph import MOST_EDGES, Graph

_WEIGHT = re.compile("weight|length|dist|cost", re.IGNORECASE)
_BROKEN = re.compile("[\ud800-\udfff]")  # half a character, which JSON can spell


def from_record(record: Mapping[str, Any], *, weighted: bool) -> Graph:
    """NetworkX's node-link form is one too. Nodes are numbered as they first appear."""
    listed, edges = record.get("nodes", []), record.get("edges", record.get("links"))
    ones, colours = record.get("ones", []), record.get("colours", {})
    if not all(isinstance(part, list) for part in (listed, edges, ones)) or not isinstance(colours, dict):
        raise PuzzleError('a graph is an object such as {"edges": [["a", "b"], ["b", "c"]]}')
    if len(edges) > MOST_EDGES:
        raise PuzzleError(f"a graph has at most {MOST_EDGES:,} edges")
    numbers: dict[str, int] = {}

    def number(node: Any) -> int:
        return numbers.setdefault(_name(node), len(numbers))

    def known(node: Any, what: str) -> int:
        if _name(node) not in numbers:
            raise PuzzleError(f"{what} {_name(node)[:40]!r} is no node of the graph")
        return numbers[_name(node)]

    for node in listed:
        number(node.get("id") if isinstance(node, dict) else node)
    rows = [_edge(edge, weighted) for edge in edges]
    ends = np.array([(number(tail), number(head)) for tail, head, _ in rows], np.int64).reshape(-1, 2)
    if not numbers:
        raise PuzzleError("the graph has no nodes")
    if len({weight is None for *_, weight in rows}) > 1:
        tail, head, _ = next(row for row in rows if row[2] is None)
        raise PuzzleError(f"the edge from {tail!r} to {head!r} has no weight, and others have")
    if any(type(colour) is not int for colour in colours.values()) or type(record.get("directed", False)) is not bool:
        raise PuzzleError('colours must be whole numbers, and "directed" true or false')
    return Graph(
        tuple(numbers),
        ends,
        np.array([1.0 if weight is None else weight for *_, weight in rows]),
        known(record["start"], "the start") if "start" in record else 0,
        record.get("directed", False),
        {known(node, "the marked"): 1 for node in ones} | {known(n, "the coloured"): c for n, c in colours.items()},
    )


def _name(node: Any) -> str:
    if type(node) not in (str, int) or _BROKEN.search(str(node)):
        raise PuzzleError(f"a node's name is a text or a whole number, not {node!r:.40}")
    return str(node)


def weight_among(numeric: Sequence[str]) -> str | None:
    """Which of an edge's numeric attributes is its weight."""
    rest = [name for name in numeric if name.lower() not in ("id", "key", "index", "")]
    chosen = [n for n in rest if n.lower() == "weight"] or [n for n in rest if _WEIGHT.search(n)] or rest
    if len(chosen) > 1:
        raise PuzzleError(f"any of {', '.join(map(repr, chosen[:5]))} may be the weight; name one of them 'weight'")
    return chosen[0] if chosen else None


def weight_of(attributes: Mapping[str, Any]) -> Any:
    numeric = [str(n) for n, value in attributes.items() if type(value) in (int, float) or _WEIGHT.search(str(n))]
    return attributes.get(weight_among(numeric) or "")


def _edge(edge: Any, weighted: bool) -> tuple[Any, Any, float | None]:
    if isinstance(edge, dict):
        rest = {name: value for name, value in edge.items() if name not in ("source", "target")}
        edge = [edge.get("source"), edge.get("target"), rest]
    if not isinstance(edge, list) or len(edge) not in (2, 3):
        raise PuzzleError(f"an edge is two nodes and perhaps a weight, not {str(edge)[:40]}")
    tail, head, weight = [*edge, None][:3]
    weight = None if not weighted else weight_of(weight) if isinstance(weight, dict) else weight
    if weight is not None and (type(weight) not in (int, float) or not abs(weight) < 1e100):
        raise PuzzleError(f"the edge from {tail!r} to {head!r} has the weight {str(weight)[:40]}")
    return tail, head, None if weight is None else float(weight)


def names_of(graph: Graph) -> list[str | int]:
    """Numbers without quotes."""
    return [int(n) if n.isascii() and n.isdigit() and len(n) < 16 and str(int(n)) == n else n for n in graph.names]


def to_record(graph: Graph, *, weighted: bool) -> dict[str, Any]:
    names, weights = names_of(graph), graph.weights.tolist()
    edges = [[names[a], names[b], w][: 2 + weighted] for (a, b), w in zip(graph.edges.tolist(), weights, strict=True)]
    return {"nodes": names, "edges": edges} | ({"directed": True} if graph.directed else {})


def spell(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
