"""What a task tells the narrower about a puzzle: who is connected to whom, and never what that requires.

A puzzle has V variables of `values` values each. A node is one candidate, numbered
`variable * values + value`, so there are N = V * values. A variable's own candidates always form a group.
Relations of one `kind` share their weights; no weight depends on a position or on a size.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

# "soft" is a log-sum-exp, which tells "one" from "several" at any group size.
Pool = Literal["soft", "sum", "max"]


@dataclass(frozen=True, eq=False)
class Groups:
    """Fixed groups, such as the places for one digit in one row."""

    kind: str
    member: NDArray[np.integer]  # [N]: each node's group, from 0; -1 for none
    pool: Pool = "soft"


@dataclass(frozen=True, eq=False)
class Neighbours:
    """One typed neighbour for each variable, such as the cell above. Nodes hear its pooled candidates."""

    kind: str
    of: NDArray[np.integer]  # [V]: each variable's neighbour; -1 for none
    pool: Pool = "sum"


@dataclass(frozen=True, eq=False)
class Regions:
    """Groups that follow the state: the connected components of the live nodes, found anew at each step."""

    kind: str
    links: NDArray[np.integer]  # [N, L]: the nodes that each is joined to, listed at both ends; -1 for none
    decided_only: bool = False  # join only nodes that are the last of their variable
    pool: Pool = "sum"


Relation = Groups | Neighbours | Regions


@dataclass(frozen=True)
class Signature:
    """What the weights depend on. One model takes every structure with its signature."""

    features: int
    kinds: tuple[str, ...]
    pools: tuple[Pool, ...]  # one for each kind
    carried: bool


@dataclass(frozen=True, eq=False)
class Structure:
    """Return the same object for puzzles that share a structure: it is prepared once."""

    variables: int
    values: int
    relations: tuple[Relation, ...]
    features: NDArray[np.floating] | None = None  # [N, F]: such as a cell's clue
    carried: bool = True  # whether a node's latent lasts from one step to the next

    def __post_init__(self) -> None:
        nodes = self.variables * self.values
        if self.features is not None and (self.features.ndim != 2 or len(self.features) != nodes):
            raise ValueError(f"features must have the shape [{nodes}, F], not {self.features.shape}")
        pools: dict[str, tuple[type, Pool]] = {"variable": (Groups, "soft")}
        for relation in self.relations:
            # Compiled code indexes with these tables unchecked.
            match relation:
                case Groups(member=table):
                    length, axes = nodes, 1
                case Neighbours(of=table):
                    length, axes = self.variables, 1
                case Regions(links=table):
                    length, axes = nodes, 2
            if table.ndim != axes or len(table) != length or table.min() < -1 or table.max() >= length:
                raise ValueError(f"{relation.kind!r} must have {length} rows of numbers in -1..{length - 1}")
            form = type(relation), relation.pool
            if pools.setdefault(relation.kind, form) != form:
                raise ValueError(f"the relations of kind {relation.kind!r} differ in their class or pool")

    @property
    def signature(self) -> Signature:
        pools: dict[str, Pool] = {"variable": "soft", **{r.kind: r.pool for r in self.relations}}
        features = 0 if self.features is None else self.features.shape[1]
        return Signature(features, tuple(pools), tuple(pools.values()), self.carried)
