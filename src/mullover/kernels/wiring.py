"""A task's `Structure` as flat arrays, in which every relation looks alike.

Through each of R columns, a node speaks into one group and hears one group. For `Groups` and `Regions` the two are
the same; for `Neighbours` it speaks into a group of its own variable and hears its neighbour's. Groups are
numbered kind by kind, and one last number, the sink, stands for "none".
"""

from typing import NamedTuple, get_args
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.structure import Groups, Neighbours, Pool, Regions, Relation, Structure

SOFT, SUM, MAX = (get_args(Pool).index(name) for name in ("soft", "sum", "max"))
Table = NDArray[np.integer]


class Wiring(NamedTuple):
    """N nodes, R columns, K kinds, D relations that are `Regions`. Column 0 is the node's variable."""

    values: int
    carried: bool
    own: int  # as in `Structure`
    originals: NDArray[np.int64]  # [V]: which of the puzzle's own variables each stands for
    only_groups: bool  # every relation is a `Groups`
    features: NDArray[np.float32]  # [N, F]
    speaks: NDArray[np.uint32]  # [N, R]; for `Regions`, the group of a region that starts at this node
    hears: NDArray[np.uint32]  # [N, R]
    relation_pools: tuple[int, ...] | NDArray[np.int64]  # [R]
    kind_starts: NDArray[np.int64]  # [K + 1]: the first group of each kind, then the sink
    kind_pools: NDArray[np.uint8]  # [K]
    kind_derived: NDArray[np.bool_]  # [K]: a group of this kind exists only while it has members
    regions: NDArray[np.int64]  # [D, 5]: its first column, `value`, `decided_only`, `rim`, its assembly's column
    links: NDArray[np.int32]  # [D, V, L]

    def with_slopes(self, slopes: NDArray[np.float32]) -> "Wiring":
        """With what the network's waves make of each variable, [V, S], as further features of its nodes."""
        return self._replace(features=np.hstack([self.features, slopes.repeat(self.values, 0)]))


_WIRED: WeakKeyDictionary[Structure, Wiring] = WeakKeyDictionary()


def wire(structure: Structure) -> Wiring:
    if (wiring := _WIRED.get(structure)) is None:
        wiring = _WIRED[structure] = _wire(structure)
    return wiring


def _wire(structure: Structure) -> Wiring:
    signature, nodes = structure.signature, structure.variables * structure.values
    variable = np.arange(nodes) // structure.values
    regions = [relation for relation in structure.relations if isinstance(relation, Regions)]
    assemblies = {x: Groups(x.assembly, np.zeros(nodes, int)) for x in regions if x.assembly}
    relations = [Groups("variable", variable), *structure.relations, *assemblies.values()]
    relations.sort(key=lambda relation: signature.kinds.index(relation.kind))

    speaks, hears, groups = [], [], 0
    starts: dict[str, int] = {}
    columns: dict[Relation | None, int] = {None: -1}
    pools: list[int] = []
    for relation in relations:
        starts.setdefault(relation.kind, groups)
        spoken, heard = _tables(relation, variable, structure.values)
        speaks.append(np.where(spoken < 0, -1, groups + spoken))
        hears.append(np.where(heard < 0, -1, groups + heard))
        groups += int(spoken.max()) + 1
        columns[relation] = len(pools)
        pools += [get_args(Pool).index(relation.pool)] * spoken.shape[1]

    widest = max((x.links.shape[1] for x in regions), default=0)
    links = np.full((len(regions), structure.variables, widest), -1, np.int32)
    for table, relation in zip(links, regions, strict=True):
        table[:, : relation.links.shape[1]] = relation.links
    features = np.zeros((nodes, 0)) if structure.features is None else structure.features
    copies = np.zeros(0, np.int64) if structure.copies is None else structure.copies.astype(np.int64)
    return Wiring(
        own=structure.own,
        originals=np.append(np.arange(structure.own), copies),
        values=structure.values,
        carried=structure.carried,
        only_groups=all(isinstance(relation, Groups) for relation in relations),
        features=np.array(features, np.float32, order="C"),
        speaks=np.minimum(np.hstack(speaks).astype(np.uint32, order="C"), groups),  # -1 wraps, and becomes the sink
        hears=np.minimum(np.hstack(hears).astype(np.uint32, order="C"), groups),
        # A tuple's length is compiled in, so loops over it unroll. That is worth a compile of its own for Sudoku's.
        relation_pools=tuple(pools) if len(pools) == 4 else np.array(pools, np.int64),
        kind_starts=np.array([*starts.values(), groups], np.int64),
        kind_pools=np.array([get_args(Pool).index(pool) for pool in signature.pools], np.uint8),
        kind_derived=np.array([any(x.kind == kind for x in regions) for kind in signature.kinds]),
        regions=np.array(
            [(columns[x], x.value, x.decided_only, x.rim, columns[assemblies.get(x)]) for x in regions], np.int64
        ).reshape(-1, 5),
        links=links,
    )


def _tables(relation: Relation, variable: Table, values: int) -> tuple[Table, Table]:
    """[N, columns] twice: the groups, from 0, that each node speaks into and hears."""
    match relation:
        case Groups(member=member):
            table = member.reshape(len(member), -1).astype(np.int64)
            return table, table
        case Regions(links=links, value=value, rim=rim):
            table = np.full((len(variable), links.shape[1] if rim else 1), -1)
            table[value::values, 0] = np.arange(len(links))
            return table, table
        case Neighbours(of=of):
            # Only a variable that is somebody's neighbour has a group. The last entry serves the index -1.
            wanted = np.zeros(len(of) + 1, np.bool_)
            wanted[of] = True
            wanted[-1] = False
            group = np.where(wanted, wanted.cumsum() - 1, -1)
            heard = group[of.reshape(len(of), -1)].repeat(values, 0)
            spoken = np.full_like(heard, -1)
            spoken[:, 0] = group[variable]
            return spoken, heard
