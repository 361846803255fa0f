"""A task with no code: input and output grids of any sizes, for the latent recipes."""

from mullover.tasks.grids.task import Grids

__all__ = ["Grids"]
