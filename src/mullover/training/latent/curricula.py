"""What changes as a run goes on: CGAR's depth and weights (arXiv 2511.08653), and how long a slot keeps its puzzle."""

import math

import numpy as np
from numpy.typing import NDArray

from mullover.models.latent.shape import Depth
from mullover.training.latent.settings import LatentSettings


def depth_at(settings: LatentSettings, done: float) -> Depth:
    """A third of the full depth for 30% of the run, two thirds for the next 30%, and then all of it."""
    if not settings.curriculum:
        return settings.depth
    thirds = 1 if done < 0.3 else 2 if done < 0.6 else 3
    cycles, inner_steps = (math.ceil(full * thirds / 3) for full in settings.depth)
    return Depth(cycles, max(inner_steps, min(2, settings.inner_steps)))


def segments_at(settings: LatentSettings, step: int) -> int:
    """A network that solves nothing never halts, so a small batch would see few puzzles early on."""
    return min(1 + settings.segments * (step + 1) // max(settings.slot_warm_up, 1), settings.segments)


def supervision_weights(settings: LatentSettings, counts: NDArray[np.int64], halted: NDArray[np.bool_]) -> np.ndarray:
    """[B]: the weight of each slot's loss, from its segments so far and whether it now takes a new puzzle."""
    decay = settings.supervision_decay
    if settings.supervision == "paper":
        weights: np.ndarray = decay ** np.where(halted, 0, counts) / (decay ** np.arange(settings.segments)).sum()
        return weights
    # The public code scales the whole batch by one number, from the counts before any slot is reset.
    return np.full(len(counts), decay ** math.floor(counts.mean()) if settings.supervision == "code" else 1.0)
