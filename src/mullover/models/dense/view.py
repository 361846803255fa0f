"""What the network is shown at one step, and what it says: `kernels/graph.py`'s twin, around `Network`'s layers."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mullover.kernels.wiring import SOFT
from mullover.models.dense.tables import Mould, RegionKind, Tables
from mullover.models.network import Network, Reading, odds_of, pool


class View(NamedTuple):
    shown: Tensor  # [S, N]: the nodes that the packed graph would have rows for
    decided: Tensor  # [S, N]: its variable has one candidate left
    finished: Tensor  # [S]
    speaks: Tensor  # [S, R, N]
    hears: Tensor  # [S, R, N]
    present: Tensor  # [S, G + 1]: the groups that the packed graph would have
    members: Tensor  # [S, G + 1]
    parents: Tensor  # [S, D, V]: the first variable of each one's region, as far as that is known
    ready: Tensor  # [S]: the regions are complete. If not, the slot must look again, from these `parents`.


def gather(mould: Mould, tables: Tables, gone: Tensor, parents: Tensor, skip_settled: bool) -> View:
    shown = gone == 0
    counts = by_variable(shown, mould).sum(2)
    finished, decided = (counts <= 1).all(1), for_nodes(counts == 1, mould.values)
    speaks, hears, present, ready = tables.speaks, tables.hears, tables.real, torch.ones_like(finished)
    members = count_speakers(speaks, shown, mould.groups) * tables.real
    if skip_settled and not mould.regions:
        settled = shown & ~finished[:, None] & (as_heard(hears, members).amax(1) <= 1)
        shown, present = shown & ~settled, present & (count_speakers(speaks, settled, mould.groups) == 0)
    if mould.regions:
        by_value, sure = by_variable(shown, mould), counts == 1
        joined = torch.stack(
            [by_value[..., r.value] & sure if r.decided_only else by_value[..., r.value] for r in mould.regions], 1
        )
        parents, ready = _connect(tables.links, joined, parents)
        spoken, heard = [speaks], [hears]
        for d, kind in enumerate(mould.regions):
            group = torch.where(joined[:, d], tables.bases[:, d, :1] + parents[:, d], mould.groups)
            members = members + count_speakers(group[:, None], joined[:, d], mould.groups)
            columns = group[:, None]
            if kind.rim:
                columns = _with_rim(group, tables.links[:, d], by_value[..., kind.value] & ~sure, mould.groups)
            spoken.append(_of_value(columns, kind, mould))
            heard.append(spoken[-1])
            if kind.assembled:
                whole = torch.where(joined[:, d], tables.bases[:, d, 1:], mould.groups)
                first = parents[:, d] == torch.arange(mould.variables, device=gone.device)
                spoken.append(_of_value(torch.where(first, whole, mould.groups)[:, None], kind, mould))
                heard.append(_of_value(whole[:, None], kind, mould))
        speaks, hears = torch.cat(spoken, 1), torch.cat(heard, 1)
        by_kind = zip((members > 0).tensor_split(_ends(mould.kinds), 1), (*mould.derived, False), strict=True)
        present = present & torch.cat([some if derived else torch.ones_like(some) for some, derived in by_kind], 1)
    return View(shown, decided, finished, speaks, hears, present, members, parents, ready)


def read(network: Network, mould: Mould, tables: Tables, view: View, latent: Tensor) -> Reading:
    """As `Network.forward`, with a first axis of slots on every tensor. It runs every node and group, shown or not."""
    slots, span = view.present.shape
    offsets = torch.arange(slots, device=latent.device)[:, None] * span
    speaks, hears = ((table.transpose(0, 1) + offsets).flatten(1) for table in (view.speaks, view.hears))
    embedded = network.embed(torch.cat([tables.features, view.decided[..., None].to(latent)], 2)).flatten(0, 1)
    new, pools = latent.flatten(0, 1), _pools(mould)
    for _ in range(network.shape.rounds):
        x = new + embedded
        pooled = pool(x, speaks, pools, slots * span, view.shown.flatten()[:, None]).view(slots, span, -1)
        said = nn.functional.pad(network.speak(pooled.tensor_split(_ends(mould.kinds), 1)), (0, 0, 0, 1))
        new = network.renew(new, x, said.masked_fill(~view.present[..., None], -torch.inf).flatten(0, 1), hears)
    latent = torch.where(view.shown[..., None], new.view_as(latent), latent)
    scores, alarms = network.report(latent, said[:, :-1])
    return Reading(latent, scores, (odds_of(alarms) * view.present[:, :-1]).sum(1).log(), alarms)


def by_variable(of_nodes: Tensor, mould: Mould) -> Tensor:
    """[S, V, values] from [S, N]."""
    return of_nodes.reshape(-1, mould.variables, mould.values)


def for_nodes(of_variables: Tensor, values: int) -> Tensor:
    """[S, N] from [S, V]."""
    return of_variables[..., None].expand(-1, -1, values).flatten(1)


def count_speakers(speaks: Tensor, chosen: Tensor, groups: int) -> Tensor:
    """[S, G + 1]: how many of the `chosen` nodes speak into each group."""
    votes = chosen.int()[:, None].expand_as(speaks).flatten(1)
    return votes.new_zeros(speaks.shape[0], groups + 1).scatter_add(1, speaks.flatten(1), votes)


def as_heard(hears: Tensor, of_groups: Tensor) -> Tensor:
    """[S, R, N] from [S, G + 1]."""
    return of_groups.gather(1, hears.flatten(1)).view_as(hears)


def _connect(links: Tensor, joined: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
    """Connected components in a fixed number of rounds, and whether those were enough.

    In each, a variable and its parent take the lowest parent beside it, and then all skip to their ancestors.
    """

    def beside(values: Tensor) -> Tensor:
        return values.gather(2, links.flatten(2)).view_as(links)

    linked = joined[..., None] & beside(joined)
    for _ in range(_rounds(joined.shape[2])):
        lowest = torch.where(linked, beside(parents), parents[..., None]).amin(3)
        parents = torch.minimum(parents.scatter_reduce(2, parents, lowest, "amin"), lowest)
        for _ in range(2):
            parents = parents.gather(2, parents)
    return parents, ~(linked & (beside(parents) != parents[..., None])).flatten(1).any(1)


def _rounds(variables: int) -> int:
    return variables.bit_length()


def _with_rim(group: Tensor, links: Tensor, is_open: Tensor, sink: int) -> Tensor:
    """[S, L, V]: a joined variable's own region, or the regions beside an open one, each once."""
    near, order = as_heard(links.mT.contiguous(), group), torch.arange(links.shape[2], device=links.device)
    repeated = ((near[:, :, None] == near[:, None]) & (order[:, None] > order)[..., None]).any(2)
    own = torch.where(order[:, None] == 0, group[:, None], sink)
    return torch.where(is_open[:, None] & ~repeated, near, own)


def _of_value(columns: Tensor, kind: RegionKind, mould: Mould) -> Tensor:
    """[S, R, N] from [S, R, V]: the nodes of other values get the sink."""
    chosen = torch.arange(mould.values, device=columns.device) == kind.value
    return torch.where(chosen, columns[..., None], mould.groups).flatten(2)


def _pools(mould: Mould) -> list[int]:
    """Of each column of `View.speaks`."""
    pools = [number for number, columns in enumerate(mould.speaking) for _ in range(columns)]
    for kind in mould.regions:
        pools += [kind.pool] * (mould.links if kind.rim else 1) + [SOFT] * kind.assembled
    return pools


def _ends(sizes: tuple[int, ...]) -> list[int]:
    return [sum(sizes[: kind + 1]) for kind in range(len(sizes))]
