"""The twin of `branching.py`. A fixed number of an update's stalled boards are tried, all their guesses at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mullover.kernels.machine import Policy
from mullover.models.dense import machine
from mullover.models.dense.machine import NARROWING, STALLED
from mullover.models.dense.slots import Slots
from mullover.models.dense.tables import Tables
from mullover.models.dense.view import gather, read
from mullover.models.network import Network
from mullover.training.branching import BranchSettings, ranking_loss

_ONE_IN = 8  # there is room to try one board for so many steps of the searches
_MOST_BOARDS = 256


class Stall(NamedTuple):
    """The slots after one step's narrowing."""

    stalled: Tensor  # [S]
    gone: Tensor
    latent: Tensor
    scores: Tensor  # [S, N]: of the branch head


def branch_loss(
    network: Network, policy: Policy, settings: BranchSettings, slots: Slots, stalls: Sequence[Stall], key: int
) -> tuple[Tensor, int]:
    """The loss, and how many steps of one board it took. `key` seeds the draws."""
    stalled, gone, latent, scores = (torch.cat(parts) for parts in zip(*stalls, strict=True))
    numbers, keys = torch.arange(len(stalled), device=slots.device), torch.full((), key, device=slots.device)
    count = min(-(-len(stalled) // _ONE_IN), _MOST_BOARDS)
    boards = (stalled + machine.uniform(keys, keys * 0, numbers)).topk(count).indices
    stalled, gone, latent, scores = (x.index_select(0, boards) for x in (stalled, gone, latent, scores))

    draws = machine.uniform(keys, boards[:, None] + 1, torch.arange(gone.shape[1], device=slots.device))
    gumbel, is_open = -(-(draws + 2**-25).log()).log(), machine.open_nodes(slots.mould, gone)
    drawn = torch.where(is_open, scores.detach() + settings.exploration * gumbel, -torch.inf).argsort(1, True)
    again = torch.arange(settings.trials, device=slots.device) % is_open.sum(1, keepdim=True).clamp(min=1)
    nodes = drawn.gather(1, again)

    progress = look_ahead(network, policy, slots, boards % slots.count, gone, latent, nodes, settings.steps)
    progress = progress.clamp(0, settings.most_progress)
    sides = (progress[..., 0] + settings.pair_worth * progress[..., 1]).clamp(max=settings.most_progress)
    losses = ranking_loss(settings, scores.gather(1, nodes), sides.log1p().sum(-1))
    return (losses * stalled).sum() / stalled.sum().clamp(min=1), 2 * nodes.numel() * settings.steps


@torch.no_grad()
def look_ahead(
    network: Network,
    policy: Policy,
    slots: Slots,
    rows: Tensor,
    gone: Tensor,
    latent: Tensor,
    nodes: Tensor,
    steps: int,
) -> Tensor:
    """As `fused.look_ahead`, for boards with the tables of those `rows`: [boards, nodes, 2 sides, 2]."""
    mould, copies = slots.mould, 2 * nodes.shape[1]
    numbers = torch.arange(len(rows) * copies, device=slots.device)
    board, node, dropping = numbers // copies, nodes.flatten()[numbers // 2, None], numbers[:, None] % 2 == 1
    tables = Tables(*(table[rows[board]] for table in slots.tables))
    trees = slots.new_trees(gone[board])._replace(latent=latent[board])
    unjoined = trees.parents

    def census(gone: Tensor) -> Tensor:
        members = gather(mould, tables, gone, unjoined, policy.skip_settled).members
        return torch.stack([-(gone == 0).sum(1), (members == 2).sum(1)], 1)

    before = census(trees.gone)
    going = torch.where(dropping, torch.arange(mould.nodes, device=slots.device) == node, machine.rivals(mould, node))
    trees = trees._replace(gone=torch.where(going & (trees.gone == 0), 1, trees.gone))
    for _ in range(steps):
        trees, view, active = machine.look(mould, tables, policy, trees, trees.status == NARROWING)
        reading = read(network, mould, tables, view, trees.latent)
        trees = machine.narrow(mould, tables, policy, trees, view, reading, active)
    progress = torch.where(trees.status[:, None] <= STALLED, (census(trees.gone) - before).float(), torch.inf)
    return progress.view(*nodes.shape, 2, 2)
