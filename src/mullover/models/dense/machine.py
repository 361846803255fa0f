"""The twin of `kernels/machine.py`: the same moves, made in every slot at once. That file says why each is made.

Nothing here reads a tensor's value on the host, and no shape depends on one. Where the compiled machine branches, this
computes both sides and selects by a mask [S]. Each function returns new `Trees`; only `saved` is written in place.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from mullover.kernels.graph import BRANCH, KEEP
from mullover.kernels.machine import FADING, OTHER_SIDE, RINGING, Move, Policy, Status
from mullover.models.dense.tables import Mould, Tables
from mullover.models.dense.view import View, by_variable, for_nodes, gather
from mullover.models.network import Reading

NARROWING, STALLED, DEAD, FINISHED, GAVE_UP = map(int, Status)
_DROP, _GUESS, _RETRACT, _RESTART = map(int, Move)


class Trees(NamedTuple):
    """As `Tree`, for each slot. The first fields [S] are its counters, in their order."""

    status: Tensor
    steps: Tensor
    flops: Tensor
    guesses: Tensor
    depth: Tensor
    idle: Tensor
    exhausted: Tensor
    restarts: Tensor
    began: Tensor
    fewest: Tensor
    recorded: Tensor
    forgot: Tensor
    key: Tensor
    alarm: Tensor  # [S]
    gone: Tensor  # [S, N]; padding is -1
    latent: Tensor  # [S, N, W]
    pinned: Tensor  # [S, V + 1]: the node of each open guess
    trouble: Tensor  # [S, V]
    best: Tensor  # [S, V]
    parents: Tensor  # [S, D, V]: see `View`
    events: Tensor  # [S, room, 3]; the last row takes what is no event. Without room nothing is recorded.


def look(mould: Mould, tables: Tables, policy: Policy, trees: Trees, wanted: Tensor) -> tuple[Trees, View, Tensor]:
    """Begin a step in the slots that are `wanted`, and say which of those are ready for it."""
    view = gather(mould, tables, trees.gone, trees.parents, policy.skip_settled)
    active, unjoined = wanted & view.ready, torch.arange(mould.variables, device=wanted.device)
    trees = trees._replace(
        status=torch.where(active, torch.where(view.finished, FINISHED, NARROWING), trees.status),
        latent=_where(active & view.finished if mould.carried else active, 0.0, trees.latent),
        parents=_where(wanted & ~view.ready, view.parents, unjoined),
    )
    return trees, view, active


def narrow(
    mould: Mould, tables: Tables, policy: Policy, trees: Trees, view: View, reading: Reading, active: Tensor
) -> Trees:
    """Take in what the network said, drop what it rules out, and set the status."""
    alarm = reading.alarm
    if policy.loudest:
        speaking = by_variable(view.shown, mould).any(2)
        alarm = torch.where(speaking, reading.alarms[:, : mould.variables], -torch.inf).amax(1)
    trees = trees._replace(steps=trees.steps + active, alarm=torch.where(active, alarm.detach(), trees.alarm))
    going = active & ~view.finished
    caution = policy.caution * (1 - _wide(-trees.exhausted).exp2())
    ringing = trees.alarm > policy.alarm_above + caution
    forgetting = torch.zeros_like(going)
    if mould.carried:
        chance = uniform(trees.key, trees.steps, tables.nodes) < policy.forgetfulness
        forgetting = going & (trees.exhausted > 0) & (trees.forgot == 0) & (ringing | chance)

    heeding = going & ~forgetting
    unlikely = reading.scores[..., KEEP] < (policy.drop_below - caution)[:, None]
    drops = (heeding & ~ringing)[:, None] & view.shown & ~view.decided & unlikely
    left = by_variable((trees.gone == 0) & ~drops, mould).sum(2)
    emptied = by_variable(drops, mould).any(2) & (left == 0)
    drops = drops & for_nodes(emptied.cumsum(1) == emptied, mould.values)  # none after the first variable is emptied
    dead = heeding & (ringing | emptied.any(1))
    idle = torch.where(drops.sum(1) < policy.fewest_drops, trees.idle + 1, 0)
    stalled = heeding & (idle >= policy.patience) & (left > 1).any(1)
    trees = trees._replace(
        status=torch.where(dead, DEAD, torch.where(stalled, STALLED, trees.status)),
        idle=torch.where(heeding & ~dead, idle, trees.idle),
        forgot=torch.where(going, forgetting, trees.forgot),
        gone=_removed(trees, drops),
        latent=_where(forgetting, 0.0, _where(active, reading.latent, trees.latent)),
    )
    return _record(trees, _DROP, drops, torch.arange(mould.nodes, device=active.device))


def react(
    mould: Mould, policy: Policy, trees: Trees, saved: Tensor, view: View, reading: Reading, active: Tensor
) -> Trees:
    """End a step. `saved` [S, depths + 1, N, W] has the latents before each open guess."""
    scores, alarms = reading.scores.detach(), reading.alarms.detach()
    dead, stalled = active & (trees.status == DEAD), active & (trees.status == STALLED)
    early = active & (trees.status == NARROWING) & (trees.guesses == 0)
    trees = _remember_best(mould, trees, view, scores, stalled | early)
    if policy.grudge:
        trees = _blame(mould, trees, view, alarms, dead & (trees.depth > 0))
    if mould.carried:  # the place above the newest guess is free, so every slot may write there
        slots = torch.arange(active.shape[0], device=active.device)
        saved[slots, trees.depth.clamp(max=saved.shape[1] - 1)] = trees.latent.detach()
    lasted = trees.steps - trees.began
    overdue = stalled & (lasted > policy.restart_after * _wide(trees.restarts - trees.exhausted).exp2())
    trees = _guess(mould, trees, _choose(mould, policy, trees, view, scores), stalled & ~overdue)
    trees = _restart(back_out(trees, saved, dead), overdue)
    hopeless = trees.exhausted >= policy.most_trees
    if policy.most_failures:
        hopeless = hopeless | (trees.guesses - trees.depth >= policy.most_failures)
    return trees._replace(status=torch.where(active & hopeless, GAVE_UP, trees.status))


def back_out(trees: Trees, saved: Tensor, chosen: Tensor) -> Trees:
    undoing, exhausted = chosen & (trees.depth > 0), chosen & (trees.depth == 0)
    depth, room = trees.depth - undoing.long(), saved.shape[1] - 1
    node, slots = trees.pinned.gather(1, depth[:, None]), torch.arange(chosen.shape[0], device=chosen.device)
    gone = torch.where(undoing[:, None] & (trees.gone > depth[:, None] + 1), 0, trees.gone)
    earlier = _where(depth < room, saved[slots, depth.clamp(max=room)], 0.0)
    trees = _afresh(trees, undoing)._replace(
        depth=depth, exhausted=trees.exhausted + exhausted, gone=gone, latent=_where(undoing, earlier, trees.latent)
    )
    failed = undoing[:, None] & (torch.arange(gone.shape[1], device=gone.device) == node)
    return _restart(_record(trees._replace(gone=_removed(trees, failed)), _RETRACT, undoing[:, None], node), exhausted)


def open_nodes(mould: Mould, gone: Tensor) -> Tensor:
    """[S, N]: those that are one of several candidates for their variable."""
    return (gone == 0) & for_nodes(by_variable(gone == 0, mould).sum(2) > 1, mould.values)


def rivals(mould: Mould, node: Tensor) -> Tensor:
    """[S, N]: the other nodes of the variable of `node` [S, 1]."""
    nodes = torch.arange(mould.nodes, device=node.device)
    return (nodes // mould.values == node // mould.values) & (nodes != node)


def uniform(key: Tensor, steps: Tensor, draw: Tensor) -> Tensor:
    """The compiled machine's numbers. Signed integers wrap alike, but have to be masked after a shift."""

    def shifted(x: Tensor, bits: int) -> Tensor:
        return (x >> bits) & ((1 << 64 - bits) - 1)

    x = key + ((steps << 24) + draw) * (0x9E3779B97F4A7C15 - 2**64)
    x = (x ^ shifted(x, 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    x = (x ^ shifted(x, 27)) * (0x94D049BB133111EB - 2**64)
    return _wide(shifted(x, 40)) / 2**24


def _blame(mould: Mould, trees: Trees, view: View, alarms: Tensor, chosen: Tensor) -> Trees:
    newest = trees.pinned.gather(1, (trees.depth[:, None] - 1).clamp(min=0)) // mould.values
    trouble = (_wide(trees.trouble) * FADING).float() + (torch.arange(mould.variables, device=newest.device) == newest)
    ringing = by_variable(view.shown, mould) & (alarms[:, : mould.variables, None] > RINGING)
    share = _wide(ringing.sum((1, 2)).clamp(min=1))[:, None] ** -0.5
    for value in range(mould.values):  # one at a time, for the same rounding
        trouble = (trouble + share * ringing[..., value]).float()
    return trees._replace(trouble=_where(chosen, trouble, trees.trouble))


def _remember_best(mould: Mould, trees: Trees, view: View, scores: Tensor, chosen: Tensor) -> Trees:
    live = trees.gone == 0
    narrower = chosen & (live.sum(1) < trees.fewest)
    liking = torch.where(view.shown, scores[..., KEEP], torch.where(live, 0.0, -torch.inf))
    return trees._replace(
        fewest=torch.where(narrower, live.sum(1), trees.fewest),
        best=_where(narrower, by_variable(liking, mould).argmax(2), trees.best),
    )


def _choose(mould: Mould, policy: Policy, trees: Trees, view: View, scores: Tensor) -> Tensor:
    """[S, 1]: the node to guess."""
    rows = view.shown.cumsum(1) - 1
    noise = policy.noise * uniform(trees.key[:, None], trees.steps[:, None], rows) * (trees.restarts[:, None] > 0)
    grudge = policy.grudge * _wide(for_nodes(trees.trouble, mould.values))
    score = _wide((scores[..., KEEP if policy.surest else BRANCH] + noise + grudge).float())
    is_open = open_nodes(mould, trees.gone)
    if policy.surest or policy.both_sides:
        values, appeal = torch.arange(mould.values, device=rows.device), by_variable(score, mould)[:, :, None]
        others = by_variable(is_open, mould)[:, :, None] & (values[:, None] != values)
        if policy.surest:
            score = -torch.where(others, appeal, -torch.inf).amax(3).flatten(1)
        else:
            score = score + torch.where(others, OTHER_SIDE * appeal, 0.0).sum(3).flatten(1)
    return torch.where(is_open, score.nan_to_num(), -torch.inf).argmax(1, keepdim=True)


def _guess(mould: Mould, trees: Trees, node: Tensor, chosen: Tensor) -> Trees:
    trees = _afresh(trees, chosen)._replace(
        pinned=trees.pinned.scatter(1, trees.depth[:, None], node),
        depth=trees.depth + chosen,
        guesses=trees.guesses + chosen,
    )
    trees = trees._replace(gone=_removed(trees, chosen[:, None] & rivals(mould, node) & (trees.gone == 0)))
    return _record(trees, _GUESS, chosen[:, None], node)


def _restart(trees: Trees, chosen: Tensor) -> Trees:
    trees = _afresh(trees, chosen)._replace(
        gone=_where(chosen, trees.gone.clamp(max=0), trees.gone),
        latent=_where(chosen, 0.0, trees.latent),
        restarts=trees.restarts + chosen,
        depth=torch.where(chosen, 0, trees.depth),
        began=torch.where(chosen, trees.steps, trees.began),
    )
    return _record(trees, _RESTART, chosen[:, None], torch.full_like(trees.depth[:, None], -1))


def _afresh(trees: Trees, chosen: Tensor) -> Trees:
    return trees._replace(idle=torch.where(chosen, 0, trees.idle), status=torch.where(chosen, NARROWING, trees.status))


def _removed(trees: Trees, nodes: Tensor) -> Tensor:
    return torch.where(nodes, (trees.depth[:, None] + 1).int(), trees.gone)


def _record(trees: Trees, move: int, made: Tensor, nodes: Tensor) -> Trees:
    """An event for each of `nodes` where `made` [S, any] holds."""
    if not trees.events.shape[1]:
        return trees
    rows = torch.where(made, trees.recorded[:, None] + made.cumsum(1) - 1, trees.events.shape[1] - 1)
    events = torch.stack([trees.steps[:, None].expand_as(rows), torch.full_like(rows, move), nodes.expand_as(rows)], 2)
    events = trees.events.scatter(1, rows[..., None].expand_as(events), events)
    return trees._replace(events=events, recorded=trees.recorded + made.sum(1))


def _where(chosen: Tensor, then: Tensor | float, otherwise: Tensor | float) -> Tensor:
    axes = max(x.dim() for x in (then, otherwise) if isinstance(x, Tensor))
    return torch.where(chosen.view(-1, *[1] * (axes - 1)), then, otherwise)


def _wide(x: Tensor) -> Tensor:
    """In the compiled machine's precision, which Apple's GPUs lack."""
    return x.float() if x.device.type == "mps" else x.double()
