"""Sudoku of 4x4, 6x6, 9x9 and 16x16 cells."""

from mullover.tasks.sudoku.task import Sudoku

__all__ = ["Sudoku"]
