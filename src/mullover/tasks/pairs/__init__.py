"""A task with no code: questions and answers as strings of one length, and whatever structure they show."""

from mullover.tasks.pairs.task import Pairs

__all__ = ["Pairs"]
