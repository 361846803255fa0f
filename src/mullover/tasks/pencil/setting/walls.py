"""Random walls, as in Nurikabe and Tapa: connected shaded cells without a 2x2 block."""

import numpy as np
from numpy.typing import NDArray

from mullover.jit import compiled, inner
from mullover.tasks.boards import label, neighbours
from mullover.tasks.pencil.board import RING, Table


def random_wall(
    rows: int,
    columns: int,
    share: float,
    largest: NDArray[np.int64],
    fixed: NDArray[np.int64],
    rng: np.random.Generator,
) -> NDArray[np.int64] | None:
    """Grow a wall as far as it goes, and then wear it down towards that share of the board.

    Args:
        largest: [cells]: the largest island that may come of unshading each.
        fixed: [cells]: a value to keep, or -1.
    """
    around, cells = neighbours(rows, columns), rows * columns
    shaded, order = fixed == 1, np.concatenate([rng.permutation(cells) for _ in range(8)])
    sides, ring = np.ascontiguousarray(around[:, :4]), np.ascontiguousarray(around[:, RING])
    return (
        shaded.astype(np.int64) if _build(shaded, fixed < 0, sides, ring, order, largest, int(share * cells)) else None
    )


@inner
def _makes_pool(shaded: NDArray[np.bool_], ring: Table, cell: int) -> bool:
    for corner in range(1, 8, 2):
        before, across, after = ring[cell, corner - 1], ring[cell, corner], ring[cell, (corner + 1) % 8]
        if across >= 0 and shaded[before] and shaded[across] and shaded[after]:
            return True
    return False


@inner
def _is_beside_speck(shaded: NDArray[np.bool_], sides: Table, cell: int) -> bool:
    for other in sides[cell]:
        speck = other >= 0 and not shaded[other]
        for beyond in sides[other]:
            speck &= beyond < 0 or shaded[beyond]
        if speck:
            return True
    return False


@compiled
def _build(
    shaded: NDArray[np.bool_],
    free: NDArray[np.bool_],
    sides: Table,
    ring: Table,
    order: NDArray[np.int64],
    largest: NDArray[np.int64],
    wanted: int,
) -> bool:
    labels, stack, count = np.empty(len(shaded), np.int32), np.empty(len(shaded), np.int32), shaded.sum()
    before = -1
    while count > before:
        before = count
        for cell in order[: len(shaded)]:
            touches = count == 0
            for other in sides[cell]:
                touches |= other >= 0 and shaded[other]
            if free[cell] and touches and not shaded[cell] and not _makes_pool(shaded, ring, cell):
                shaded[cell] = True
                count += 1
    for cell in range(len(shaded)):
        if shaded[cell] and _makes_pool(shaded, ring, cell):
            return False
    if label(shaded, sides, labels, stack) != 1:
        return False

    for turn in range(len(order)):
        cell = order[turn]
        if not free[cell] or (not shaded[cell] and (count > wanted or _makes_pool(shaded, ring, cell))):
            continue
        if shaded[cell] and count < wanted:
            continue
        if shaded[cell] and turn < 2 * len(shaded) and not _is_beside_speck(shaded, sides, cell):
            continue  # islands of one cell, of which a grown wall leaves too many, grow first
        shaded[cell] = not shaded[cell]
        allowed = label(shaded, sides, labels, stack) == 1
        if allowed and not shaded[cell]:
            label(~shaded, sides, labels, stack)
            allowed = 1 < (labels == labels[cell]).sum() <= largest[cell]
        if allowed:
            count += 1 if shaded[cell] else -1
        else:
            shaded[cell] = not shaded[cell]
    return True
