"""Backtracking as a resumable state machine over flat arrays. Solving, training and traces all run this one.

One step is `look`, then the network, then `narrow` and `react`. The machine knows no rule of any puzzle:
what to drop, where to guess and when to back out all come from the network's scores.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mullover.jit import Index, inner
from mullover.kernels.graph import BRANCH, KEEP, Graph, gather, new_graph
from mullover.kernels.simd import LANES, load, store
from mullover.kernels.wiring import Wiring


class Policy(NamedTuple):
    """How far the search trusts the network. The defaults were tuned on Sudoku-Extreme's validation split."""

    drop_below: float = -5.0  # a candidate goes when its keep logit is under this
    alarm_above: float = 3.0  # a board is dead when its alarm logit is over this
    fewest_drops: int = 2  # a step that drops fewer is idle
    patience: int = 2  # idle steps in a row before a guess
    caution: float = 3.0  # both thresholds retreat towards this much, by half the rest after each exhausted tree
    forgetfulness: float = 0.1  # after an exhausted tree, the chance at each step of wiping the latent
    most_trees: int = 12  # exhausted trees before the search gives up
    restart_after: int = 20_000  # steps before a tree is left for a new one; it doubles each time
    noise: float = 1.0  # on the choice of guess, in every tree but the first
    skip_settled: bool = True  # see `graph.gather`
    probes: int = 0  # pins that are tried and taken back before the first guess; each that bites renews them
    deep_probes: int = 0  # the same before every other guess
    boredom: float = 1.0  # by how much a candidate's branch score falls with each probe that it survives
    grudge: float = 0.0  # by how much a variable's rises when a pin on it fails under a guess
    fading: float = 0.95
    mode: int = 0
    blame: float = 0.0
    own_blame: float = 1.0
    growth: float = 2.0
    wipe_every: int = 1
    doubt: float = 0.0
    budget: int = 200_000  # steps for one puzzle, unless the user gives another


class Status(IntEnum):
    NARROWING = 0
    STALLED = 1
    DEAD = 2
    FINISHED = 3  # one value for each variable: a proposal, which the next step takes as rejected
    GAVE_UP = 4


class Move(IntEnum):
    """What the event buffer records, each with its step and, but for a restart, its node."""

    DROP = 0
    GUESS = 1
    RETRACT = 2
    RESTART = 3
    PROBE = 4
    RELEASE = 5  # of a probe that did not bite


# The slots of `Tree.counters`.
STATUS, STEPS, FLOPS, GUESSES, DEPTH, IDLE, EXHAUSTED, RESTARTS, BEGAN, FEWEST, EVENTS, FORGOT, KEY = range(13)
PROBING, PROBES_LEFT = range(13, 15)


class Tree(NamedTuple):
    """The whole state of one puzzle's search. N nodes, V variables, width W."""

    counters: NDArray[np.int64]
    alarm: NDArray[np.float64]  # [1]: the network's latest logit that the board is dead
    gone: NDArray[np.int32]  # [N]: 0 while live; -1 if the puzzle excludes it; else 1 + the depth it went at
    latent: NDArray[np.float32]  # [N, W]
    frames: NDArray[np.int64]  # [V + 1, 2]: for each open guess, its node and its first saved row
    saved_nodes: NDArray[np.uint32]  # the latents as they were before each open guess
    saved_latent: NDArray[np.float32]
    appeal: NDArray[np.float32]  # [N]: the branch scores of the stalled board; minus infinity if not open
    survived: NDArray[np.float32]  # [N]: probes
    trouble: NDArray[np.float32]  # [V]: failed pins, of late
    best: NDArray[np.int64]  # [V]: the likeliest values on the narrowest board so far
    events: NDArray[np.int64]  # [room, 3]: step, `Move`, node; without room nothing is recorded
    graph: Graph


def new_tree(wiring: Wiring, live: NDArray[np.bool_], width: int, key: int, *, traced: bool = False) -> Tree:
    """A search from the candidates `live` [V, values]. `key` seeds its noise."""
    nodes = len(wiring.speaks)
    if live.shape != (wiring.own, wiring.values) or not live.any(1).all():
        raise ValueError("the candidates must fit the structure, with at least one for each variable")
    live = live[wiring.originals]
    if (live[wiring.own :].sum(1) > 1).any():
        raise ValueError("only a given variable can have copies")
    counters = np.zeros(PROBES_LEFT + 1, np.int64)
    counters[FEWEST], counters[KEY] = nodes + 1, key
    return Tree(
        counters=counters,
        alarm=np.zeros(1),
        gone=live.ravel().astype(np.int32) - 1,
        latent=np.zeros((nodes, width), np.float32),
        frames=np.zeros((len(live) + 1, 2), np.int64),
        saved_nodes=np.zeros(4 * nodes, np.uint32),
        saved_latent=np.zeros((4 * nodes, width), np.float32),
        appeal=np.empty(nodes, np.float32),
        survived=np.zeros(nodes, np.float32),
        trouble=np.zeros(len(live), np.float32),
        best=live.argmax(1),
        events=np.empty((8 * nodes if traced else 0, 3), np.int64),
        graph=new_graph(wiring),
    )


def with_room(tree: Tree) -> Tree:
    """The same search, with room to save one more guess."""
    rows = len(tree.saved_nodes)
    if tree.frames[tree.counters[DEPTH], 1] + len(tree.gone) <= rows:
        return tree
    nodes, latent = np.zeros(2 * rows, np.uint32), np.zeros((2 * rows, tree.latent.shape[1]), np.float32)
    nodes[:rows], latent[:rows] = tree.saved_nodes, tree.saved_latent  # the rest takes no memory until it is used
    return tree._replace(saved_nodes=nodes, saved_latent=latent)


@inner
def has_room(tree: Tree) -> bool:
    """Whether the stack and the event buffer can take any one step."""
    nodes = len(tree.gone)
    if tree.frames[tree.counters[DEPTH], 1] + nodes > len(tree.saved_nodes):
        return False
    return len(tree.events) == 0 or bool(tree.counters[EVENTS] + nodes + 3 <= len(tree.events))


@inner
def look(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    """Begin a step: pack the board into `tree.graph` for the network."""
    if tree.counters[STATUS] == Status.FINISHED:
        back_out(tree)
    finished = gather(wiring, tree.gone, policy.skip_settled, tree.graph)
    tree.counters[STATUS] = (Status.FINISHED if finished else Status.NARROWING).value
    if finished or not wiring.carried:  # so a verdict depends on the answer alone, not on the way to it
        tree.latent[:] = 0


@inner
def narrow(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    """Drop what the network rules out, and set the status. The scores and the alarm must be this step's."""
    graph, counters = tree.graph, tree.counters
    counters[STEPS] += 1
    if counters[STATUS] == Status.FINISHED:
        return
    # Retreating without end would pass the surest that the network ever is, and leave only brute force.
    caution = policy.caution * (1 - 0.5 ** counters[EXHAUSTED])
    ringing = tree.alarm[0] > policy.alarm_above + caution
    # A rare latent can make the network sure and wrong, beyond any retreat and in every tree alike. So once
    # a tree is exhausted, an alarm must ring again from a blank latent, and the latent is wiped now and then.
    second_thoughts = counters[EXHAUSTED] > 0 and wiring.carried and not counters[FORGOT]
    counters[FORGOT] = second_thoughts and (ringing or _uniform(tree, np.int64(len(tree.gone))) < policy.forgetfulness)
    if counters[FORGOT]:
        tree.latent[:] = 0
        return
    if ringing:
        counters[STATUS] = Status.DEAD.value
        return

    dropped = 0
    for row in range(graph.size[0]):
        if graph.scores[KEEP, row] < policy.drop_below - caution and not graph.decided[row]:
            node = np.int64(graph.nodes[row])
            tree.gone[node] = counters[DEPTH] + 1
            _record(tree, np.int64(Move.DROP.value), node)
            dropped += 1
            graph.members[wiring.speaks[node, 0]] -= 1
            if graph.members[wiring.speaks[node, 0]] == 0:
                counters[STATUS] = Status.DEAD.value
                return
    counters[IDLE] = counters[IDLE] + 1 if dropped < policy.fewest_drops else 0
    if counters[IDLE] >= policy.patience:
        for row in range(graph.size[0]):
            if is_open(wiring, tree, row):
                counters[STATUS] = Status.STALLED.value
                return


@inner
def is_open(wiring: Wiring, tree: Tree, row: int) -> bool:
    """Whether, after `narrow`, this row's candidate is one of several for its variable."""
    node = tree.graph.nodes[row]
    return bool(tree.gone[node] == 0 and tree.graph.members[wiring.speaks[node, 0]] > 1)


@inner
def react(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    """End a step: guess on a stalled board, back out of a dead one."""
    counters = tree.counters
    if counters[STATUS] == Status.DEAD:
        if policy.grudge and counters[DEPTH] > counters[PROBING]:
            for variable in range(len(tree.trouble)):
                tree.trouble[variable] *= policy.fading
            tree.trouble[tree.frames[counters[DEPTH] - 1, 0] // wiring.values] += policy.own_blame
            total = 1e-3
            for row in range(tree.graph.size[0]):
                total += tree.graph.alarms[row] > -1
            for row in range(tree.graph.size[0]):
                if tree.graph.alarms[row] > -1:
                    tree.trouble[tree.graph.nodes[row] // wiring.values] += policy.blame / total**0.5
        back_out(tree)
    elif counters[STATUS] == Status.STALLED and counters[PROBING]:
        _release(wiring, tree)
        _try_next(wiring, policy, tree)
    elif counters[STATUS] == Status.STALLED:
        _remember_best(wiring, tree)
        if counters[STEPS] - counters[BEGAN] > policy.restart_after * policy.growth ** (counters[RESTARTS] - counters[EXHAUSTED]):
            _restart(tree, np.int64((counters[RESTARTS] + 1) % policy.wipe_every > 0))  # an early wrong guess can cost more to refute than a new start does
        else:
            _save(wiring, policy, tree)
            counters[PROBES_LEFT] = policy.deep_probes if counters[DEPTH] else policy.probes
            _try_next(wiring, policy, tree)
    elif counters[STATUS] == Status.NARROWING and counters[GUESSES] == 0:
        _remember_best(wiring, tree)  # a small budget may end before the first stall
    if counters[EXHAUSTED] >= policy.most_trees:
        counters[STATUS] = Status.GAVE_UP.value


@inner
def pin(wiring: Wiring, tree: Tree, node: Index) -> None:
    """Make `node` the only candidate of its variable."""
    first = node - node % wiring.values
    for other in range(first, first + wiring.values):
        if other != node and tree.gone[other] == 0:
            tree.gone[other] = tree.counters[DEPTH] + 1


@inner
def back_out(tree: Tree) -> None:
    """Undo the newest guess and drop its candidate. With none to undo, some drop was wrong: trust less."""
    counters = tree.counters
    if counters[DEPTH] == 0:
        counters[EXHAUSTED] += 1
        _restart(tree, np.int64(0))
        return
    node = _undo(tree)
    tree.gone[node] = counters[DEPTH] + 1
    _record(tree, np.int64(Move.RETRACT.value), node)


@inner
def _undo(tree: Tree) -> Index:
    """Return to the board before the newest pin, and say which node that was."""
    counters = tree.counters
    depth = counters[DEPTH] = counters[DEPTH] - 1
    for node in range(len(tree.gone)):
        tree.gone[node] = 0 if tree.gone[node] > depth + 1 else tree.gone[node]
    for saved in range(tree.frames[depth, 1], tree.frames[depth + 1, 1]):
        copy_row(tree.saved_latent, saved, tree.latent, np.int64(tree.saved_nodes[saved]))
    counters[IDLE], counters[PROBING], counters[STATUS] = 0, 0, Status.NARROWING.value
    return np.int64(tree.frames[depth, 0])


@inner
def _release(wiring: Wiring, tree: Tree) -> None:
    """Take back a probe that did not bite. Nor would one on any value that followed from it."""
    for row in range(tree.graph.size[0]):
        node = tree.graph.nodes[row]
        if tree.gone[node] == 0 and tree.appeal[node] > -np.inf and not is_open(wiring, tree, row):
            tree.survived[node] = np.floor(tree.survived[node]) + 1.5
    _record(tree, np.int64(Move.RELEASE.value), _undo(tree))


@inner
def _remember_best(wiring: Wiring, tree: Tree) -> None:
    """Keep the network's likeliest values as the fallback answer, if this is the narrowest board yet."""
    graph, live = tree.graph, 0
    for node in range(len(tree.gone)):
        live += tree.gone[node] == 0
    if live >= tree.counters[FEWEST]:
        return
    tree.counters[FEWEST] = live
    for node in range(len(tree.gone)):  # settled nodes have no row
        if tree.gone[node] == 0:
            tree.best[node // wiring.values] = node % wiring.values
    previous, highest = np.int64(-1), 0.0
    for row in range(graph.size[0]):
        variable, value = divmod(np.int64(graph.nodes[row]), wiring.values)
        if variable != previous or graph.scores[KEEP, row] > highest:
            previous, highest, tree.best[variable] = variable, graph.scores[KEEP, row], value


@inner
def _save(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    """Keep the stalled board's latents to come back to, and its branch scores to choose by."""
    graph, depth = tree.graph, tree.counters[DEPTH]
    start = tree.frames[depth, 1]
    tree.appeal[:] = -np.inf
    for row in range(graph.size[0]):
        node = tree.saved_nodes[start + row] = graph.nodes[row]
        copy_row(tree.latent, np.int64(node), tree.saved_latent, start + row)
        tree.survived[node] = np.floor(tree.survived[node])
        if is_open(wiring, tree, row):
            noise = policy.noise * _uniform(tree, row) if tree.counters[RESTARTS] else 0.0
            tree.appeal[node] = graph.scores[BRANCH, row] - policy.doubt * graph.scores[KEEP, row] + noise + policy.grudge * tree.trouble[node // wiring.values]
    tree.frames[depth + 1, 1] = start + graph.size[0]


@inner
def _try_next(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    """Pin the most appealing candidate: as a probe while any are left, and then as a guess."""
    counters, chosen, highest = tree.counters, np.int64(-1), -np.inf
    for node in range(len(tree.gone) * (counters[PROBES_LEFT] > 0)):
        score = tree.appeal[node] - policy.boredom * tree.survived[node]
        if score > highest and tree.survived[node] % 1 == 0:
            chosen, highest = np.int64(node), score
    counters[PROBING], counters[PROBES_LEFT] = chosen >= 0, counters[PROBES_LEFT] - 1
    if chosen < 0:
        for node in range(len(tree.gone)):
            score = tree.appeal[node]
            if policy.mode >= 2:
                score += 0.99 * tree.appeal[node ^ 1]
            if (chosen < 0 and score != -np.inf) or score > highest:
                chosen, highest = np.int64(node), score
        chosen ^= policy.mode & 1
    tree.frames[counters[DEPTH], 0] = chosen
    counters[DEPTH] += 1
    counters[GUESSES] += 1
    counters[IDLE], counters[STATUS] = 0, Status.NARROWING.value
    pin(wiring, tree, chosen)
    _record(tree, np.int64((Move.PROBE if counters[PROBING] else Move.GUESS).value), chosen)


@inner
def _restart(tree: Tree, kept: Index) -> None:
    counters = tree.counters
    for node in range(len(tree.gone)):
        tree.gone[node] = 0 if tree.gone[node] > kept else tree.gone[node]
    tree.latent[:] = 0
    counters[RESTARTS] += 1
    tree.survived[:] = 0
    counters[DEPTH], counters[IDLE], counters[PROBING], counters[BEGAN] = 0, 0, 0, counters[STEPS]
    counters[STATUS] = Status.NARROWING.value
    _record(tree, np.int64(Move.RESTART.value), np.int64(-1))


@inner
def copy_row(source: NDArray[np.float32], row: Index, target: NDArray[np.float32], to: Index) -> None:
    for column in range(0, source.shape[1], LANES):
        store(target, to, column, load(source, row, column))


@inner
def _record(tree: Tree, move: Index, node: Index) -> None:
    if len(tree.events):
        event = tree.events[tree.counters[EVENTS]]
        event[0], event[1], event[2] = tree.counters[STEPS], move, node
        tree.counters[EVENTS] += 1


@inner
def _uniform(tree: Tree, draw: Index) -> float:
    """A number in 0..1 that depends on nothing but the key, the step and `draw` (SplitMix64's mixer)."""
    x = np.uint64(tree.counters[KEY]) + np.uint64((tree.counters[STEPS] << 24) + draw) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(x >> np.uint64(40)) / 2**24
