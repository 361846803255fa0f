"""Mazes: mark one shortest path from the start to the goal."""

from mullover.tasks.maze.task import Mazes

__all__ = ["Mazes"]
