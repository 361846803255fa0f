"""A board's wiring, padded to one of a few shapes, so that boards of about its size can share tensors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from torch import Tensor

from mullover.kernels.wiring import Wiring

_SIZES = 16, 36, 81, 144, 256  # of variables; beyond these they double


class RegionKind(NamedTuple):
    pool: int
    value: int
    decided_only: bool
    rim: bool
    assembled: bool


class Mould(NamedTuple):
    """All that the shapes of a step depend on. A board's own depends on no other board, and so neither do its FLOPs."""

    values: int
    carried: bool
    regions: tuple[RegionKind, ...]
    derived: tuple[bool, ...]  # for each kind
    variables: int
    links: int
    hearing: int  # fixed columns that a node hears
    speaking: tuple[int, ...]  # and that it speaks into, for each pool
    kinds: tuple[int, ...]  # the groups of each

    @property
    def nodes(self) -> int:
        return self.variables * self.values

    @property
    def groups(self) -> int:
        """Also the number of the sink."""
        return sum(self.kinds)


class Tables(NamedTuple):
    """What stays the same through a search."""

    features: Tensor  # [S, N, F]
    speaks: Tensor  # [S, R, N]: the fixed columns, pool by pool
    hears: Tensor  # [S, R, N]
    real: Tensor  # [S, G + 1]: the groups that are neither padding nor the sink
    links: Tensor  # [S, D, V, L]: a variable's own number stands for none
    bases: Tensor  # [S, D, 2]: the group of a region that starts at variable 0, and its assembly's
    nodes: Tensor  # [S]: how many are no padding


def mould_of(wiring: Wiring) -> Mould:
    count, pools = len(wiring.originals), np.array(wiring.relation_pools)
    variables = next((size for size in _SIZES if size >= count), 1 << (count - 1).bit_length())
    spoken, heard = _fixed_columns(wiring)
    return Mould(
        values=wiring.values,
        carried=wiring.carried,
        regions=tuple(
            RegionKind(int(pools[column]), value, bool(decided_only), bool(rim), assembly >= 0)
            for column, value, decided_only, rim, assembly in wiring.regions.tolist()
        ),
        derived=tuple(wiring.kind_derived.tolist()),
        variables=variables,
        links=wiring.links.shape[2],
        hearing=_rounded(len(heard)),
        speaking=tuple(map(_rounded, np.bincount(pools[spoken], minlength=3).tolist())),
        # A kind that grows with the board takes a multiple of the variables. An assembly has one group on any board.
        kinds=tuple(
            size if kind in _assemblies(wiring) else max(1, -(-size // variables)) * variables
            for kind, size in enumerate(np.diff(wiring.kind_starts).tolist())
        ),
    )


def covering(moulds: Iterable[Mould]) -> Mould | None:
    """The smallest that holds them all, if they differ in nothing but sizes."""
    first, *others = set(moulds)
    if any(other[:4] != first[:4] for other in others):
        return None
    variables, links, hearing, speaking, kinds = (
        np.max(sizes, 0).tolist() for sizes in zip(*(mould[4:] for mould in (first, *others)), strict=True)
    )
    return Mould(*first[:4], variables, links, hearing, tuple(speaking), tuple(kinds))


def padded(wiring: Wiring, mould: Mould) -> list[np.ndarray]:
    """One slot's row of each of the `Tables`."""
    nodes, sink, pools = len(wiring.speaks), mould.groups, np.array(wiring.relation_pools)
    shifts = np.cumsum([0, *mould.kinds[:-1]]) - wiring.kind_starts[:-1]
    number = np.append(np.arange(wiring.kind_starts[-1]) + shifts.repeat(np.diff(wiring.kind_starts)), sink)
    real = np.zeros(sink + 1, np.bool_)
    real[number[:-1]] = True

    features = np.zeros((mould.nodes, wiring.features.shape[1]), np.float32)
    features[:nodes] = wiring.features
    spoken, heard = _fixed_columns(wiring)
    speaks, hears = (np.full((columns, mould.nodes), sink) for columns in (sum(mould.speaking), mould.hearing))
    hears[: len(heard), :nodes] = number[wiring.hears.T[heard]]
    for pool, first in enumerate(np.cumsum([0, *mould.speaking[:-1]])):
        columns = spoken[pools[spoken] == pool]
        speaks[first : first + len(columns), :nodes] = number[wiring.speaks.T[columns]]

    links = np.tile(np.arange(mould.variables)[:, None], (len(mould.regions), 1, mould.links))
    np.copyto(links[:, : wiring.links.shape[1], : wiring.links.shape[2]], wiring.links, where=wiring.links >= 0)
    bases = number[wiring.speaks[wiring.regions[:, 1:2], wiring.regions[:, [0, 4]]]]
    return [features, speaks, hears, real, links, bases, np.array(nodes)]


def _fixed_columns(wiring: Wiring) -> tuple[np.ndarray, np.ndarray]:
    """Those that some node speaks into, and those that some node hears, but for the ones that follow the state."""
    fixed, sink = np.ones(len(wiring.relation_pools), np.bool_), wiring.kind_starts[-1]
    fixed[[column for column in wiring.regions[:, [0, 4]].flat if column >= 0]] = False
    spoken, heard = (np.flatnonzero(fixed & (table != sink).any(0)) for table in (wiring.speaks, wiring.hears))
    return spoken, heard


def _assemblies(wiring: Wiring) -> list[int]:
    """Their kinds."""
    groups = [wiring.speaks[0, column] for column in wiring.regions[:, 4] if column >= 0]
    return [int(wiring.kind_starts.searchsorted(group, "right")) - 1 for group in groups]


def _rounded(columns: int) -> int:
    return columns if columns <= 2 else -(-columns // 4) * 4
