"""A task of one's own: colour a graph with three colours. A puzzle is a list of edges, such as `0-1 1-2 0-2`."""

import numpy as np

from mullover import Encoding, Groups, LineTask, Structure, Symmetry

COLOURS = 3


class GraphEncoding(Encoding):
    """All that the network and the search may know. A variable is a vertex, and its value a colour."""

    def candidates(self, edges):
        return np.ones((edges.max() + 1, COLOURS), bool)

    def structure(self, edges):
        """A group for each colour on each edge. What a group requires is left to the network."""
        touching = [np.flatnonzero((edges == vertex).any(1)) for vertex in range(edges.max() + 1)]
        groups = np.full((len(touching), COLOURS, max(map(len, touching))), -1)
        for vertex, own in enumerate(touching):
            groups[vertex, :, : len(own)] = own * COLOURS + np.arange(COLOURS)[:, None]
        return Structure(len(touching), COLOURS, (Groups("edge", groups.reshape(-1, groups.shape[2])),))

    def restate(self, edges, rng):
        return edges, Symmetry(np.arange(edges.max() + 1), rng.permutation(COLOURS))


class Colouring(LineTask):
    encoding = GraphEncoding()

    def __init__(self, size: int = 24):
        self.size = size

    def parse(self, text):
        edges = np.array([[int(end) for end in edge.split("-")] for edge in text.split()])
        if edges.shape[1:] != (2,) or edges.max() > 999:
            raise ValueError("a graph is edges such as 0-1, on at most 1,000 vertices")
        return edges

    def write(self, edges):
        return " ".join(f"{first}-{second}" for first, second in edges)

    def check(self, edges, colours):
        return (colours[edges[:, 0]] != colours[edges[:, 1]]).all()

    def generate(self, rng):
        """Random edges that a hidden colouring allows. Most such graphs have many other colourings."""
        colours = rng.permutation(self.size) % COLOURS
        edges = rng.permutation(np.argwhere(np.triu(colours[:, None] != colours)))[: round(2.2 * self.size)]
        return edges, colours[: edges.max() + 1]
