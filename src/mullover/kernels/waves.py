"""The wave layer of `models/waves.py`, fused: V variables, L links, C channels."""

import numpy as np
from numpy.typing import NDArray

from mullover.jit import compiled

Matrix = NDArray[np.float32]

SILENT = -1e9  # the level where no signal is
LEAST_FADE = 0.01
STEEPEST = 2.0


def slopes(source: Matrix, fade: Matrix, features: NDArray[np.floating], links: NDArray[np.integer]) -> Matrix:
    """[V, 2 * L * C], from the layer's two weights."""
    strength, loss = features @ source.T, np.logaddexp(0, features @ fade[:, :-1].T + fade[:, -1]) + LEAST_FADE
    start = np.where(strength > 0, np.log(strength.clip(min=1e-30)), SILENT)
    levels = settle(start.astype(np.float32), loss.astype(np.float32), links.astype(np.int64))
    rise = (levels[links] - levels[:, None]).clip(-STEEPEST, STEEPEST) * (links >= 0)[..., None]
    flat: Matrix = np.hstack([rise, -rise]).clip(min=0).reshape(len(links), -1)
    return flat


def settle(start: Matrix, fade: Matrix, links: NDArray[np.int64]) -> Matrix:
    """[V, C]: the levels at which pooling changes nothing more. They do not depend on the order of the pooling."""
    levels, heard = start.copy(), links.ravel()
    order = np.argsort(heard, kind="stable")
    _spread(levels, fade, order // links.shape[1], np.searchsorted(heard[order], np.arange(len(links) + 1)))
    return levels


@compiled
def _spread(levels: Matrix, fade: Matrix, listeners: NDArray[np.int64], firsts: NDArray[np.int64]) -> None:
    """Pool only where a level has just risen. A variable's `listeners` begin at its place in `firsts`."""
    count = len(levels)
    ring, queued = np.empty(count, np.int64), np.empty(count, np.bool_)
    for variable in range(count):
        ring[variable], queued[variable] = variable, True
    head, waiting = 0, count
    while waiting:
        variable, head, waiting = ring[head], (head + 1) % count, waiting - 1
        queued[variable] = False
        for place in range(firsts[variable], firsts[variable + 1]):
            other = listeners[place]
            for channel in range(levels.shape[1]):
                offered = levels[variable, channel] - fade[other, channel]
                if offered > levels[other, channel]:
                    levels[other, channel] = offered
                    if not queued[other]:
                        ring[(head + waiting) % count], queued[other] = other, True
                        waiting += 1


@compiled
def settle_back(
    start: Matrix, levels: Matrix, links: NDArray[np.int64], rising: NDArray[np.int64], pull: Matrix, to_fade: Matrix
) -> None:
    """Pass each level's gradient on to the level that it came from. What is left in `pull` is that of `start`.

    `rising` [V, C] has the variables in the order of their levels.
    """
    for channel in range(levels.shape[1]):
        for turn in range(len(links)):
            variable = rising[turn, channel]
            if levels[variable, channel] > start[variable, channel]:
                origin = -1
                for other in links[variable]:
                    if other >= 0 and (origin < 0 or levels[other, channel] > levels[origin, channel]):
                        origin = other
                to_fade[variable, channel] = -pull[variable, channel]
                pull[origin, channel] += pull[variable, channel]
                pull[variable, channel] = 0
