"""Teaching the narrower where to guess, from its own steps and no solver.

On a stalled board, a few candidates are each pinned and dropped, and the network runs on for some steps.
A guess is good if both sides get far: the product of their progress, as in look-ahead SAT solvers. The
measure of progress is written by hand: candidates dropped, and groups newly down to two members. The
branch head learns to rank the candidates that way, so that solving needs no looking ahead.
"""

from concurrent.futures import Executor, Future
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mullover.errors import require_at_least
from mullover.kernels import fused, stepwise
from mullover.kernels.graph import BRANCH
from mullover.kernels.machine import FLOPS, new_tree
from mullover.models.narrower import FusedNarrower
from mullover.training.episodes import Episode


@dataclass(frozen=True)
class BranchSettings:
    weight: float = 0.4  # of this loss
    after: int = 100  # updates; before that the network cannot narrow, so every guess looks alike
    trials: int = 16  # candidates tried on each stalled board
    steps: int = 3  # on each side
    exploration: float = 1.5  # the temperature at which they are drawn from the branch scores
    pair_worth: float = 2.0  # of a group that is down to two members, in dropped candidates
    most_progress: float = 120.0  # also what an ended side counts for
    sharpness: float = 3.0  # of the target distribution

    def __post_init__(self) -> None:
        require_at_least(2, trials=self.trials)
        require_at_least(1, steps=self.steps)
        require_at_least(0, **{f"branch.{name}": value for name, value in vars(self).items()})


class Trials:
    """The look-aheads of one update. They run on another thread while PyTorch goes on."""

    def __init__(self, settings: BranchSettings, narrower: FusedNarrower, pool: Executor) -> None:
        self.settings, self.narrower, self.pool = settings, narrower, pool
        self.scores: list[Tensor] = []
        self.progress: list[Future[NDArray[np.float64]]] = []
        self.flops = 0  # complete once `loss` has returned

    def add(self, episode: Episode, scores: Tensor, first_row: int, rng: np.random.Generator) -> None:
        """Try guesses on a stalled board, whose rows start at `first_row` of `scores`."""
        wiring, tree, narrower = episode.wiring, episode.tree, self.narrower
        rows = np.flatnonzero(stepwise.open_rows(wiring, tree))
        liking = tree.graph.scores[BRANCH, rows]
        drawn = np.argsort(-liking - self.settings.exploration * rng.gumbel(size=len(rows)))
        rows = rows[np.resize(drawn, self.settings.trials)]
        nodes, gone, latent = tree.graph.nodes[rows].astype(np.int64), tree.gone.copy(), tree.latent.copy()

        def try_them() -> NDArray[np.float64]:
            spare = new_tree(wiring, (gone == 0).reshape(-1, wiring.values)[: wiring.own], narrower.shape.width, key=0)
            space, steps = narrower.workspace(wiring), self.settings.steps
            got = fused.look_ahead(narrower.weights, wiring, narrower.policy, gone, latent, nodes, spare, space, steps)
            self.flops += int(spare.counters[FLOPS])
            return got

        self.progress.append(self.pool.submit(try_them))
        self.scores.append(scores[torch.from_numpy(first_row + rows), BRANCH])

    def loss(self) -> Tensor:
        if not self.scores:
            return torch.zeros(())
        settings, scores = self.settings, torch.stack(self.scores)
        progress = np.stack([future.result() for future in self.progress]).clip(0, settings.most_progress)
        sides = (progress[..., 0] + settings.pair_worth * progress[..., 1]).clip(max=settings.most_progress)
        merit = torch.from_numpy(np.log1p(sides).sum(-1)).to(scores)
        return ranking_loss(settings, scores, merit).mean()


def ranking_loss(settings: BranchSettings, scores: Tensor, merit: Tensor) -> Tensor:
    """[boards] from [boards, trials]. Only the best few matter: regressing on the merit gave clearly more guesses."""
    return torch.nn.functional.cross_entropy(scores, (settings.sharpness * merit).softmax(1), reduction="none")
