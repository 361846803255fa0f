"""What all the answers have in common, beyond chance. M answers, N cells, A values, and N * A nodes.

Something counts only if no answer breaks it, and if chance would have broken it many times.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp

Answers = NDArray[np.int64]  # [M, N]
Links = NDArray[np.bool_]  # a symmetric square
Group = tuple[int, ...]

_MARGIN = 7.0  # in nats: the odds that any one finding is luck are about e to the minus this
_MOST_CLIQUE_STEPS = 200_000
_MOST_TRIPLES_A_NODE = 16
_MOST_TRIPLE_WORK = 2e11
_MOST_CELLS_SUMMED = 400
_MOST_SUMS_A_CELL = 6


class Constraint(NamedTuple):
    """In every answer, the weights of those of the nodes that hold add up to something from `low` to `high`."""

    nodes: Group
    low: int
    high: int
    weights: Group = ()  # if they are not all 1

    def totals(self, held: NDArray[np.float32]) -> NDArray[np.float32]:
        totals: NDArray[np.float32] = held[:, self.nodes] @ np.array(self.weights or [1] * len(self.nodes), np.float32)
        return totals

    @property
    def kind(self) -> str:
        if self.weights:
            return f"the symbols add up to {self.low}"
        if self.low == self.high:
            return f"exactly {self.low} hold{'s' * (self.low == 1)}"
        return "at most 1 holds" if self.high == 1 else "not all 3 hold"


def one_hot(answers: Answers, values: int) -> NDArray[np.float32]:
    """[M, nodes]"""
    return np.eye(values, dtype=np.float32)[answers].reshape(len(answers), -1)


def find(answers: Answers, symbols: str) -> list[Constraint]:
    values = len(symbols)
    held = one_hot(answers, values)
    clashes = _clashes(held, values)
    found = [Constraint(group, int(held[:, group].sum(1).min()), 1) for group in _cover(clashes, held, values)]
    for value in range(values):
        for cells in _constant_sums(held[:, value::values], found, values, value):
            nodes = tuple(cell * values + value for cell in cells)
            total = int(held[0, nodes].sum())
            found.append(Constraint(nodes, total, total))
    if symbols.isascii() and symbols.isdigit() and values > 2:
        numbers = np.array(list(symbols), np.int64)
        for cells in _constant_sums(numbers[answers].astype(np.float32), found, values, None):
            nodes = tuple(cell * values + value for cell in cells for value in range(values))
            total = int(numbers[answers[0, list(cells)]].sum())
            found.append(Constraint(nodes, total, total, tuple(numbers.tolist()) * len(cells)))
    return found + [Constraint(triple, 0, 2) for triple in _triples(held, values, found)]


def sameness(held: NDArray[np.float32], values: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """[N, N] twice: how often two cells are equal, and how often chance would have it."""
    by_cell = held.reshape(len(held), -1, values).transpose(1, 0, 2)
    counts, flat = by_cell.sum(1), by_cell.reshape(len(by_cell), -1)
    return flat @ flat.T, counts @ counts.T / len(held)


def _clashes(held: NDArray[np.float32], values: int) -> Links:
    """The nodes that never hold together. One such pair proves little, so each two cells are judged as a whole."""
    cells, counts = held.shape[1] // values, held.sum(0)
    proof = math.log(cells * cells) + _MARGIN
    together = (held.T @ held).reshape(cells, values, cells, values)
    chance = (np.outer(counts, counts) / len(held)).reshape(together.shape)
    # The usual relations between two symbols, in their order, need no example of every combination to be believed.
    gap, usual = np.arange(values)[:, None, None] - np.arange(values), np.zeros(together.shape, np.bool_)
    for relation in (gap == 0, gap > 0, gap < 0, abs(gap) == 1, abs(gap) > 1, gap != 0):
        absent = ~(together * relation).any((1, 3), keepdims=True)
        usual |= relation & absent & ((chance * (relation & ~usual)).sum((1, 3), keepdims=True) > proof)

    never = (together == 0) & (chance > 0) & ~usual
    related = ((chance - math.log(values * values)).clip(min=0) * never).sum((1, 3), keepdims=True) > proof
    # Where some combination was seen only once, another that was not seen at all may merely be rare.
    rare = (together == 1).any((1, 3), keepdims=True)
    clashes: Links = usual | (never & related & (~rare | (chance > _MARGIN)))
    clashes[np.arange(cells), :, np.arange(cells)] = False
    seen = counts > 0
    return np.where(seen & seen[:, None], clashes.reshape(len(counts), -1), False)


def _cover(clashes: Links, held: NDArray[np.float32], values: int) -> list[Group]:
    """Cliques that cover every clash: first those of one value of which some node always holds, and then any."""
    groups, left = [], clashes.copy()
    for value in range(values):
        for cells in _maximal_cliques(clashes[value::values, value::values]):
            if held[:, group := [cell * values + value for cell in cells]].any(1).all():
                groups.append(tuple(group))
                left[np.ix_(group, group)] = False
    for first, second in np.argwhere(np.triu(left)).tolist():
        if left[first, second]:
            group, joining = [first, second], clashes[first] & clashes[second]
            while joining.any():
                group.append(int(np.where(joining, left[group].sum(0), -1).argmax()))
                joining = joining & clashes[group[-1]]
            groups.append(tuple(sorted(group)))
            left[np.ix_(group, group)] = False
    return groups


def _maximal_cliques(links: Links) -> Iterator[Group]:
    """Bron and Kerbosch's, with a pivot, for a bounded number of steps."""
    near = [set(np.flatnonzero(row).tolist()) for row in links]
    stack = [((), {cell for cell, others in enumerate(near) if others}, set[int]())]
    for _ in range(_MOST_CLIQUE_STEPS):
        if not stack:
            return
        clique, joining, tried = stack.pop()
        if not joining:
            yield from [tuple(sorted(clique))] if clique and not tried else []
            continue
        for cell in sorted(joining - max((near[c] for c in joining | tried), key=lambda others: len(others & joining))):
            stack.append(((*clique, cell), joining & near[cell], tried & near[cell]))  # type: ignore[arg-type]
            joining, tried = joining - {cell}, tried | {cell}


def _constant_sums(
    columns: NDArray[np.float32], known: list[Constraint], values: int, value: int | None
) -> list[Group]:
    """Small sets of cells whose `columns` [M, N] have one sum in all answers, other than sums of the known ones.

    Those sums span the null space of the covariance. An integer program finds the sparsest through each cell.
    """
    varying = np.flatnonzero(columns.std(0) * len(columns) ** 0.5 > _MARGIN**0.5)
    if not 1 < len(varying) <= min(_MOST_CELLS_SUMMED, len(np.unique(columns, axis=0)) // 2):
        return []
    spreads, axes = np.linalg.eigh(np.cov(columns[:, varying].astype(np.float64), rowvar=False))
    moving, cells = axes[:, spreads > 1e-9].T, np.arange(len(varying))
    spans = {
        frozenset(node // values for node in c.nodes)
        for c in known
        if c.low == c.high and not c.weights and value in (None, c.nodes[0] % values)
    }
    members = np.array([np.isin(varying, list(span)) for span in spans], np.bool_).reshape(-1, len(varying))
    members = members[np.abs(members @ moving.T).max(1, initial=0) < 1e-6]
    if len(members) and np.linalg.matrix_rank(members * 1.0) >= len(varying) - len(moving):
        return []
    found: list[Group] = []
    for cell in cells[np.abs(axes[:, spreads <= 1e-9]).max(1, initial=0) > 1e-6]:
        if members.sum(0).max(initial=0) == 1 and len(members) == len(varying) - len(moving):
            break  # separate sets that leave no room for another
        while True:  # cells that already share a sum with this one cost more, which turns it to its next
            cost = 1 + 2.0 * members[members[:, cell]].any(0) + cells / len(cells) ** 2
            bounds, still = Bounds(cells == cell, 1), LinearConstraint(moving, 0, 0)
            solved = milp(cost, integrality=1, bounds=bounds, constraints=still, options={"node_limit": 50})
            if solved.x is None or (members <= (new := solved.x > 0.5)).all(1).any():
                break
            if len(members) and (new.sum() > 2 * members.sum(1).max() or members[:, cell].sum() >= _MOST_SUMS_A_CELL):
                break
            members = np.vstack([members, new])
            found.append(tuple(varying[new].tolist()))
    return found


def _triples(held: NDArray[np.float32], values: int, known: list[Constraint]) -> list[Group]:
    """Three nodes that never hold together though any two do. It takes a small alphabet to show that."""
    examples, nodes = held.shape
    share, together, proof = held.mean(0), held.T @ held, math.log(nodes**3 / 6) + _MARGIN / 2
    apart = np.arange(nodes)[:, None] // values < np.arange(nodes) // values
    firsts = [n for n in range(nodes) if (together[n] * apart[n]).max() * share.max() > proof]
    if len(firsts) * nodes**2 * examples * share.mean() > _MOST_TRIPLE_WORK:
        return []
    by_count: tuple[list[tuple[float, Group]], ...] = [], []  # those never seen, and those seen once
    for first in firsts:
        rows, pair = held[held[:, first] > 0], together[first]
        chance = np.minimum(np.minimum(np.outer(pair, share), np.outer(share, pair)), together * share[first])
        counts = rows.T @ rows
        for second, third in np.argwhere((counts < 2) & (chance > proof) & apart & apart[first][:, None]).tolist():
            by_count[int(counts[second, third])].append((float(chance[second, third]), (first, second, third)))
    # As many of the unseen ones are merely rare as there are others seen once (Good and Turing), so stay above those.
    once = sorted((chance for chance, _ in by_count[1]), reverse=True)
    least = once[examples // 1000] if len(once) > examples // 1000 else 0
    chosen, uses = [], defaultdict[int, int](int)
    small = {
        triple for c in known if c.high == 2 and not c.weights for triple in itertools.combinations(c.nodes[:40], 3)
    }
    for chance, triple in sorted(by_count[0], reverse=True):
        if chance > least and triple not in small and all(uses[node] < _MOST_TRIPLES_A_NODE for node in triple):
            chosen.append(triple)
            for node in triple:
                uses[node] += 1
    return sorted(chosen)
