"""Pencil puzzles in which each cell is shaded or not, or holds a bulb or not."""

from mullover.tasks.pencil.heyawake import Heyawake
from mullover.tasks.pencil.lightup import LightUp
from mullover.tasks.pencil.nurikabe import Nurikabe
from mullover.tasks.pencil.tapa import Tapa

__all__ = ["Heyawake", "LightUp", "Nurikabe", "Tapa"]
