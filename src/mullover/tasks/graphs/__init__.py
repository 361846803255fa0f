"""Questions about each node of a graph, for the recurrent-depth reasoners."""

from mullover.tasks.graphs.colouring import Colouring
from mullover.tasks.graphs.paths import Parity, Reachability, ShortestPath

__all__ = ["Colouring", "Parity", "Reachability", "ShortestPath"]
