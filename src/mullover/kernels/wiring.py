"""A task's `Structure` as flat arrays, in which every relation looks alike.

Through relation r, node i speaks into one group and hears one group. For `Groups` and `Regions` the two are
the same; for `Neighbours` it speaks into its own variable's group and hears its neighbour's. Groups are
numbered kind by kind, and one last number, the sink, stands for "none".
"""

import functools
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from mullover.tasks.structure import Groups, Neighbours, Pool, Regions, Structure

SOFT, SUM, MAX = (get_args(Pool).index(name) for name in ("soft", "sum", "max"))


class Wiring(NamedTuple):
    """N nodes, R relations, K kinds, D relations that are `Regions`. Relation 0 is the node's variable."""

    values: int
    carried: bool
    only_groups: bool  # every relation is a `Groups`
    features: NDArray[np.float32]  # [N, F]
    speaks: NDArray[np.uint32]  # [N, R]; for `Regions`, the group of a region that starts at this node
    hears: NDArray[np.uint32]  # [N, R]
    relation_pools: tuple[int, ...]  # R of them. A tuple's length is compiled in, so loops over it unroll
    kind_starts: NDArray[np.int64]  # [K + 1]: the first group of each kind, then the sink
    kind_pools: NDArray[np.uint8]  # [K]
    kind_derived: NDArray[np.bool_]  # [K]: a group of this kind exists only while it has members
    regions: NDArray[np.int64]  # [D, 2]: the relation, and whether only decided nodes join
    links: NDArray[np.int32]  # [D, N, L]


@functools.lru_cache(maxsize=64)
def wire(structure: Structure) -> Wiring:
    signature, nodes = structure.signature, structure.variables * structure.values
    variable = np.arange(nodes) // structure.values
    relations = [Groups("variable", variable), *structure.relations]
    relations.sort(key=lambda relation: signature.kinds.index(relation.kind))

    speaks, hears, groups = [], [], 0
    starts: dict[str, int] = {}
    for relation in relations:
        starts.setdefault(relation.kind, groups)
        match relation:
            case Groups(member=member):
                spoken = heard = member
            case Neighbours(of=neighbour):
                spoken, heard = variable, neighbour[variable]
            case Regions():
                spoken = heard = np.arange(nodes)
        speaks.append(np.where(spoken < 0, -1, groups + spoken.astype(np.int64)))
        hears.append(np.where(heard < 0, -1, groups + heard.astype(np.int64)))
        groups += int(spoken.max()) + 1

    regions = [(r, relation) for r, relation in enumerate(relations) if isinstance(relation, Regions)]
    links = np.full((len(regions), nodes, max((x.links.shape[1] for _, x in regions), default=0)), -1, np.int32)
    for table, (_, relation) in zip(links, regions, strict=True):
        table[:, : relation.links.shape[1]] = relation.links
    features = np.zeros((nodes, 0)) if structure.features is None else structure.features
    return Wiring(
        values=structure.values,
        carried=structure.carried,
        only_groups=all(isinstance(relation, Groups) for relation in relations),
        features=np.array(features, np.float32, order="C"),
        speaks=(np.stack(speaks, 1) % (groups + 1)).astype(np.uint32),  # -1 becomes the sink
        hears=(np.stack(hears, 1) % (groups + 1)).astype(np.uint32),
        relation_pools=tuple(get_args(Pool).index(relation.pool) for relation in relations),
        kind_starts=np.array([*starts.values(), groups], np.int64),
        kind_pools=np.array([get_args(Pool).index(pool) for pool in signature.pools], np.uint8),
        kind_derived=np.array([any(x.kind == kind for _, x in regions) for kind in signature.kinds]),
        regions=np.array([(r, x.decided_only) for r, x in regions], np.int64).reshape(-1, 2),
        links=links,
    )
