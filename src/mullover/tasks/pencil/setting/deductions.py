"""One pass of each puzzle's rules over a partly filled board.

A cell's state has a bit for each value that it may still take. A pass reads `state`, clears in `after` the values that
the rules exclude, and marks in `broken` the cells of each rule that is broken already. Those marks teach the network's
alarm, so they are kept to what it can see through its groups; a subtler contradiction leaves a cell without a value.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mullover.jit import inner
from mullover.tasks.boards import label
from mullover.tasks.pencil.board import NONE, UNKNOWN, Table

CLEAR, MARKED, OPEN = 1, 2, 3  # the states: the value 0, the value 1, or either
LIGHTUP, NURIKABE, TAPA, HEYAWAKE = range(4)
State = NDArray[np.uint8]
Marks = NDArray[np.bool_]


class Facts(NamedTuple):
    """One puzzle, for compiled code."""

    kind: int
    clues: NDArray[np.int64]  # [cells]; for Heyawake [rooms]
    sides: Table
    ring: Table  # [cells, 8], clockwise
    groups: Table  # [cells, L]: Light-Up's lines, a wall's 2x2 blocks, or Heyawake's spans
    rooms: Table  # [cells, 1]
    patterns: Table  # [clues, most + 1]: the rings that fit each of Tapa's clues, and then -1
    member: Marks  # scratch [cells]
    scratch: Table  # [8, 2 * cells + 2]


@inner
def deduce(facts: Facts, state: State, after: State, broken: Marks) -> None:
    if facts.kind == LIGHTUP:
        _light(facts, state, after, broken)
    elif facts.kind == HEYAWAKE:
        _heyawake(facts, state, after, broken)
        _never_all(facts, CLEAR, state, after, broken)
        _connected(facts, CLEAR, state, after, broken)
    else:
        _never_all(facts, MARKED, state, after, broken)
        _connected(facts, MARKED, state, after, broken)
        if facts.kind == TAPA:
            _rings(facts, state, after, broken)
        else:
            _islands(facts, state, after, broken)
            _reach(facts, state, after, broken)


@inner
def _count(facts: Facts, groups: Table, value: int, state: State) -> tuple[Table, Table]:
    """For each group, how many of its cells have the value, and how many are open."""
    sure, unsure = facts.scratch[0], facts.scratch[1]
    for group in range(len(sure)):
        sure[group] = unsure[group] = 0
    for cell in range(len(state)):
        for column in range(groups.shape[1]):
            sure[groups[cell, column]] += state[cell] == value  # -1 falls on a spare place
            unsure[groups[cell, column]] += state[cell] == OPEN
    return sure, unsure


@inner
def _exactly(wanted: int, sure: int, unsure: int) -> int:
    """What a count of marks leaves to its open cells; 0 if it cannot be met."""
    if not sure <= wanted <= sure + unsure:
        return 0
    return CLEAR if sure == wanted else MARKED if sure + unsure == wanted else OPEN


@inner
def _light(facts: Facts, state: State, after: State, broken: Marks) -> None:
    bulbs, places = _count(facts, facts.groups, MARKED, state)
    needed = facts.scratch[2]
    needed[:] = 0
    for cell in range(len(state)):
        across, down = facts.groups[cell, 0], facts.groups[cell, 1]
        if facts.clues[cell] >= 0:
            sure = unsure = 0
            for other in facts.sides[cell]:
                sure += other >= 0 and state[other] == MARKED
                unsure += other >= 0 and state[other] == OPEN
            left = _exactly(facts.clues[cell], sure, unsure)
            broken[cell] = left == 0
            for other in facts.sides[cell]:
                if left and other >= 0 and state[other] == OPEN:
                    after[other] &= left
        elif across < 0:
            continue
        elif bulbs[across] + bulbs[down]:
            broken[cell] = state[cell] == MARKED and bulbs[across] + bulbs[down] > 2
            after[cell] &= CLEAR if state[cell] == OPEN else OPEN
        else:
            sources = places[across] + places[down] - (state[cell] == OPEN)
            broken[cell] = sources == 0
            if sources == 1:
                needed[across] = needed[down] = 1
    for cell in range(len(state)):
        if state[cell] == OPEN and (needed[facts.groups[cell, 0]] or needed[facts.groups[cell, 1]]):
            after[cell] &= MARKED


@inner
def _never_all(facts: Facts, value: int, state: State, after: State, broken: Marks) -> None:
    """No group has that value in all its cells."""
    others, unsure = _count(facts, facts.groups, OPEN - value, state)
    for cell in range(len(state)):
        for column in range(facts.groups.shape[1]):
            group = facts.groups[cell, column]
            if group >= 0 and others[group] == 0:
                broken[cell] |= unsure[group] == 0
                if unsure[group] == 1 and state[cell] == OPEN:
                    after[cell] &= OPEN - value


@inner
def _connected(facts: Facts, value: int, state: State, after: State, broken: Marks) -> None:
    """The cells of that value are connected. A depth-first walk finds the open cells that they cannot do without."""
    order, low, holds, tried, stack = (
        facts.scratch[0],
        facts.scratch[1],
        facts.scratch[2],
        facts.scratch[3],
        facts.scratch[4],
    )
    total, root = 0, -1
    for cell in range(len(state)):
        order[cell], tried[cell], holds[cell] = 0, 0, state[cell] == value
        total += holds[cell]
        root = cell if holds[cell] else root
    if root < 0:
        return
    stack[0], order[root], low[root], top, visited = root, 1, 1, 0, 1
    while top or tried[root] < 4:
        cell = stack[top]
        if tried[cell] < 4:
            other = facts.sides[cell, tried[cell]]
            tried[cell] += 1
            if other < 0 or not state[other] & value:
                continue
            if order[other]:
                low[cell] = min(low[cell], order[other])
            else:
                top, visited = top + 1, visited + 1
                stack[top], order[other], low[other] = other, visited, visited
        else:
            top -= 1
            parent = stack[top]
            low[parent] = min(low[parent], low[cell])
            holds[parent] += holds[cell]
            if low[cell] >= order[parent] and holds[cell]:
                after[parent] &= value
    for cell in range(len(state)):
        if holds[root] < total:
            broken[cell] |= state[cell] == value
        elif state[cell] == OPEN and not order[cell]:
            after[cell] &= OPEN - value


@inner
def _heyawake(facts: Facts, state: State, after: State, broken: Marks) -> None:
    sure, unsure = _count(facts, facts.rooms, MARKED, state)
    for cell in range(len(state)):
        room = facts.rooms[cell, 0]
        left = OPEN if facts.clues[room] < 0 else _exactly(facts.clues[room], sure[room], unsure[room])
        broken[cell] = left == 0
        if left and state[cell] == OPEN:
            after[cell] &= left
        for other in facts.sides[cell]:
            if other >= 0 and state[other] == MARKED:
                broken[cell] |= state[cell] == MARKED
                after[cell] &= CLEAR


@inner
def _rings(facts: Facts, state: State, after: State, broken: Marks) -> None:
    for cell in range(len(state)):
        if facts.clues[cell] == NONE:
            continue
        shaded = unshaded = 0
        for bit in range(8):
            other = facts.ring[cell, bit]
            shaded |= (other >= 0 and state[other] == MARKED) << bit
            unshaded |= (other < 0 or state[other] == CLEAR) << bit
        always, ever, fitting = 255, 0, False
        for pattern in facts.patterns[facts.clues[cell]]:
            if pattern < 0:
                break
            if pattern & shaded == shaded and not pattern & unshaded:
                always, ever, fitting = always & pattern, ever | pattern, True
        broken[cell] |= not fitting
        for bit in range(8 * fitting):
            if facts.ring[cell, bit] >= 0:
                after[facts.ring[cell, bit]] &= MARKED if always >> bit & 1 else OPEN if ever >> bit & 1 else CLEAR


@inner
def _survey(facts: Facts, state: State, with_open: np.bool_) -> tuple[Table, Table, Table, Table]:
    """Each cell's unshaded region; and each region's size, number of clues, and their sum, which is -1 with a "?"."""
    region, size, clues, wanted = facts.scratch[0], facts.scratch[1], facts.scratch[2], facts.scratch[3]
    for cell in range(len(state)):
        facts.member[cell] = state[cell] == CLEAR or (with_open and state[cell] == OPEN)
        size[cell] = clues[cell] = wanted[cell] = 0
    label(facts.member, facts.sides, region, facts.scratch[4])
    for cell in range(len(state)):
        if region[cell] >= 0:
            size[region[cell]] += 1
            if facts.clues[cell] != NONE:
                clues[region[cell]] += 1
                unknown = facts.clues[cell] == UNKNOWN or wanted[region[cell]] < 0
                wanted[region[cell]] = -1 if unknown else wanted[region[cell]] + facts.clues[cell]
    return region, size, clues, wanted


@inner
def _is_new(facts: Facts, island: Table, cell: int, side: int) -> bool:
    """Whether there is an island on that side of the cell, and on no earlier side."""
    other = facts.sides[cell, side]
    new = other >= 0 and island[other] >= 0
    for earlier in range(side):
        new &= facts.sides[cell, earlier] < 0 or island[facts.sides[cell, earlier]] != island[other]
    return bool(new)


@inner
def _islands(facts: Facts, state: State, after: State, broken: Marks) -> None:
    region, size, clues, wanted = _survey(facts, state, np.bool_(True))
    for cell in range(len(state)):
        if region[cell] >= 0 and clues[region[cell]] == 0:
            broken[cell] |= state[cell] == CLEAR
            after[cell] &= MARKED

    island, size, clues, wanted = _survey(facts, state, np.bool_(False))
    exits, way_out = facts.scratch[4], facts.scratch[5]
    exits[:] = 0
    for cell in range(len(state)):
        joined, owners, room = 1, 0, -1
        for side in range(4 * (state[cell] == OPEN)):
            if _is_new(facts, island, cell, side):
                beside = island[facts.sides[cell, side]]
                exits[beside], way_out[beside] = exits[beside] + 1, cell
                joined, owners = joined + size[beside], owners + clues[beside]
                room = wanted[beside] if clues[beside] else room
        if owners > 1 or 0 < room < joined:
            after[cell] &= MARKED
    for cell in range(len(state)):
        own = island[cell]
        if own >= 0:
            must_grow = clues[own] == 0 or size[own] < wanted[own]
            broken[cell] |= clues[own] > 1 or 0 < wanted[own] < size[own] or (must_grow and exits[own] == 0)
            if must_grow and exits[own] == 1:
                after[way_out[own]] &= CLEAR


@inner
def _is_rival(claim: int, island: int) -> bool:
    return claim not in (np.int32(-1), np.int32(island))


@inner
def _reach(facts: Facts, state: State, after: State, broken: Marks) -> None:
    """A cell that no island can grow to is shaded. It follows `_islands`, whose survey it reads."""
    island, size, clues, wanted = facts.scratch[0], facts.scratch[1], facts.scratch[2], facts.scratch[3]
    left, queue, seen_by, beside = facts.scratch[4], facts.scratch[5], facts.scratch[6], facts.scratch[7]
    for cell in range(len(state)):
        seen_by[cell], beside[cell] = -1, -1  # the island with a clue that it lies in or beside; -2 for several
        for side in range(5):
            other = cell if side == 4 else facts.sides[cell, side]
            if other >= 0 and island[other] >= 0 and clues[island[other]]:
                beside[cell] = -2 if _is_rival(beside[cell], island[other]) else island[other]
    for clue in range(len(state)):
        if facts.clues[clue] == NONE:
            continue
        own, head, tail = island[clue], 0, 1
        queue[0], seen_by[clue], left[clue] = clue, clue, wanted[own] - size[own] if wanted[own] > 0 else len(state)
        for growing in range(2):  # over the island itself, and then out from all of it
            head = 0
            while head < tail:
                cell, head = queue[head], head + 1
                for other in facts.sides[cell]:
                    if other < 0 or seen_by[other] == clue or state[other] == MARKED:
                        continue
                    if island[other] == own or (growing and left[cell] > 0 and not _is_rival(beside[other], own)):
                        queue[tail], seen_by[other], left[other] = other, clue, left[cell] - growing
                        tail += 1
        if tail < wanted[own]:
            after[clue] = 0
    for cell in range(len(state)):
        if seen_by[cell] < 0:
            after[cell] &= MARKED
