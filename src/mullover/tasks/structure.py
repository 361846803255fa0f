"""What a task tells the narrower about a puzzle: who is connected to whom, and never what that requires.

A puzzle has V variables of `values` values each. A node is one candidate, numbered
`variable * values + value`, so there are N = V * values. A variable's own candidates always form a group.
Relations of one `kind` share their weights; no weight depends on a position or on a size.
"""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

# "soft" is a log-sum-exp, which tells "one" from "several" at any group size.
# "sum" levels off far from zero, so that a huge group says nothing louder than a large one.
Pool = Literal["soft", "sum", "max"]


@dataclass(frozen=True, eq=False)
class Groups:
    """Fixed groups, such as the places for one digit in one row."""

    kind: str
    member: NDArray[np.integer]  # [N], or [N, L] if they overlap: each node's groups, from 0; -1 for none
    pool: Pool = "soft"


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Neighbours of one type, such as the cell above, or the four beside. Nodes hear each one's pooled candidates."""

    kind: str
    of: NDArray[np.integer]  # [V] or [V, L]: each variable's neighbours; -1 for none
    pool: Pool = "sum"


@dataclass(frozen=True, eq=False)
class Regions:
    """Groups that follow the state: the connected components of one value's live nodes, found anew at each step."""

    kind: str
    links: NDArray[np.integer]  # [V, L]: the variables that each is joined to, listed at both ends; -1 for none
    value: int
    decided_only: bool = False  # join only nodes that are the last of their variable
    rim: bool = False  # then each undecided node is also in every region that it is linked to
    pool: Pool = "sum"
    # The kind of one more group, that of the regions themselves. Each one's first node speaks in it, and all hear it.
    assembly: str | None = None


Relation = Groups | Neighbours | Regions


@dataclass(frozen=True, eq=False)
class Waves:
    """Links along which the network may send unbounded, max-pooled signals. See `models/waves.py`."""

    features: NDArray[np.floating]  # [V, F]: from which it learns where each signal starts, and how it fades
    links: NDArray[np.integer]  # [V, L]: -1 for none. The network tells the L columns apart.


@dataclass(frozen=True)
class Signature:
    """What the weights depend on. One model takes every structure with its signature."""

    features: int
    kinds: tuple[str, ...]
    pools: tuple[Pool, ...]  # one for each kind
    carried: bool
    wave_features: int = 0
    wave_links: int = 0


@dataclass(frozen=True, eq=False)
class Structure:
    """Return the same object for puzzles that share a structure: it is prepared once."""

    variables: int
    values: int
    relations: tuple[Relation, ...]
    features: NDArray[np.floating] | None = None  # [N, F]: such as a cell's clue
    carried: bool = True  # whether a node's latent lasts from one step to the next
    waves: Waves | None = None
    # Given variables that stand in the graph once more, as its last ones, each with links and a latent of its own.
    # A copy for each cell around a clue lets one set of weights serve all those cells.
    copies: NDArray[np.integer] | None = None

    def __post_init__(self) -> None:
        nodes = self.variables * self.values
        _require_features(self.features, nodes)
        if self.copies is not None and len(self.copies):
            _require_table("copies", self.copies, len(self.copies), self.own, (1,))
        if self.waves is not None:
            _require_features(self.waves.features, self.variables)
            _require_table("waves", self.waves.links, self.variables, self.variables, (2,))
        forms: dict[str, object] = {"variable": (Groups, "soft")}
        for relation in self.relations:
            claims: list[tuple[str, object]] = [(relation.kind, (type(relation), relation.pool))]
            match relation:
                case Groups(member=table):
                    _require_table(relation.kind, table, nodes, table.size, (1, 2))
                case Neighbours(of=table):
                    _require_table(relation.kind, table, self.variables, self.variables, (1, 2))
                case Regions(links=table):
                    _require_table(relation.kind, table, self.variables, self.variables, (2,))
                    if not 0 <= relation.value < self.values:
                        raise ValueError(f"{relation.kind!r} must have a value in 0..{self.values - 1}")
                    if relation.rim and not relation.decided_only:
                        raise ValueError(f"{relation.kind!r} can have a rim only if it is decided_only")
                    claims += [(relation.assembly, "assembly")] if relation.assembly else []
            for kind, form in claims:
                if forms.setdefault(kind, form) != form:
                    raise ValueError(f"the relations of kind {kind!r} differ in their class or pool")

    @property
    def own(self) -> int:
        """How many of the variables are the puzzle's own, and not copies."""
        return self.variables - (0 if self.copies is None else len(self.copies))

    @functools.cached_property
    def signature(self) -> Signature:
        pools: dict[str, Pool] = {"variable": "soft", **{r.kind: r.pool for r in self.relations}}
        pools |= {r.assembly: "soft" for r in self.relations if isinstance(r, Regions) and r.assembly}
        features = 0 if self.features is None else self.features.shape[1]
        waves = (0, 0) if self.waves is None else (self.waves.features.shape[1], self.waves.links.shape[1])
        return Signature(features, tuple(pools), tuple(pools.values()), self.carried, *waves)


def _require_features(features: NDArray[np.floating] | None, rows: int) -> None:
    if features is not None and (features.ndim != 2 or len(features) != rows):
        raise ValueError(f"features must have the shape [{rows}, F], not {features.shape}")


def _require_table(kind: str, table: NDArray[np.integer], rows: int, limit: int, axes: tuple[int, ...]) -> None:
    """Compiled code indexes with these tables unchecked."""
    if table.ndim not in axes or len(table) != rows or table.min() < -1 or table.max() >= limit:
        raise ValueError(f"{kind!r} must have {rows} rows of numbers in -1..{limit - 1}")
