"""A search of one's own: when a roll fails, begin again from a fresh angle with its surest cells pinned."""

from dataclasses import dataclass

import numpy as np

from mullover import LatentSearch


@dataclass(frozen=True)
class KeepTheSure(LatentSearch):
    """The fields are its settings: `--search examples/keep_the_sure.py:KeepTheSure:share=0.3`."""

    segments: int = 6  # of each roll
    share: float = 0.15  # of the free cells, which are pinned

    def strategy(self, explorer):
        """For one puzzle. The engine batches its steps with those of others, and stops it once the judge accepts."""
        rng, free = np.random.default_rng(explorer.attempt.key), np.flatnonzero(explorer.tokens.free)
        branch = explorer.branch()
        while True:
            yield from explorer.roll([branch], self.segments)
            yield branch.proposal()
            # Pins make themselves sure, so every other roll starts clean.
            order = np.argsort(-explorer.sureness(branch)[free] + 0.02 * rng.random(len(free)))
            kept = [] if branch.pins else free[order[: round(self.share * len(free))]]
            branch = explorer.branch([(cell, branch.answer[cell]) for cell in kept], restated=True)
