"""A graph as a network sees it: who hears whom, each edge's length, and the marks on the nodes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.base import AnySizeEncoding, Symmetry
from mullover.tasks.graphs.generator import COLOURS
from mullover.tasks.graphs.graph import Graph
from mullover.tasks.tokens import GRAIN, Arcs, Layout, Tokens


class GraphEncoding(AnySizeEncoding[Graph]):
    """A node's token says whether it is the start, and whether it is marked."""

    def candidates(self, puzzle: Graph) -> NDArray[np.bool_]:
        return np.ones((len(puzzle.names), 2), np.bool_)

    def inputs(self, puzzle: Graph) -> NDArray[np.int64]:
        inputs: NDArray[np.int64] = 1 + (np.arange(len(puzzle.names)) == puzzle.source)
        inputs[list(puzzle.marks)] += 2
        return inputs

    def tokens(self, puzzle: Graph) -> Tokens:
        live, (senders, receivers, weights) = self.candidates(puzzle), puzzle.arcs
        arcs = Arcs(senders, receivers, (weights / puzzle.unit).astype(np.float32) if self.real else None)
        layout, choices = Layout("graphs", len(live), 5, ()), np.where(live, 1 + np.arange(live.shape[1]), 0)
        places = np.zeros((0, len(live)), np.int64)
        return Tokens(layout, self.inputs(puzzle), choices, places, _distances if self.real else None, arcs)


class DistanceEncoding(GraphEncoding):
    """The answer is 0 for no path, or else 1 plus the distance, counted in a `GRAIN`th of the graph's unit."""

    real = True


def _distances(scores: NDArray[np.float32]) -> NDArray[np.int64]:
    return np.where(scores[:, 0] > 0, 0, 1 + np.nan_to_num(GRAIN * scores[:, 1]).clip(0, 1e12).round()).astype(np.int64)


class ColouringEncoding(GraphEncoding):
    def candidates(self, puzzle: Graph) -> NDArray[np.bool_]:
        given = self.inputs(puzzle)[:, None] - 2
        live: NDArray[np.bool_] = (given < 0) | (given == np.arange(COLOURS))
        return live

    def inputs(self, puzzle: Graph) -> NDArray[np.int64]:
        inputs = np.ones(len(puzzle.names), np.int64)
        inputs[list(puzzle.marks)] = [2 + colour for colour in puzzle.marks.values()]
        return inputs

    def pin(self, puzzle: Graph, variable: int, value: int) -> Graph:
        return replace(puzzle, marks=puzzle.marks | {int(variable): int(value)})

    def restate(self, puzzle: Graph, rng: np.random.Generator) -> tuple[Graph, Symmetry]:
        relabel = rng.permutation(COLOURS)
        marks = {node: int(relabel[colour]) for node, colour in puzzle.marks.items()}
        return replace(puzzle, marks=marks), Symmetry(np.arange(len(puzzle.names)), relabel)
