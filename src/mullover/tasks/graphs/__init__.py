"""Questions about each node of a graph, for the recurrent-depth reasoners."""

from mullover.tasks.graphs.task import Colouring, Parity, Reachability, ShortestPath

__all__ = ["Colouring", "Parity", "Reachability", "ShortestPath"]
