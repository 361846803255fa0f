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
from mullover.kernels.simd import LANES, load, splat, store
from mullover.kernels.wiring import Wiring


class Policy(NamedTuple):
    """How far the search trusts the network. The defaults were tuned on Sudoku-Extreme's validation split."""

    drop_below: float = -5.0  # a candidate goes when its keep logit is under this
    alarm_above: float = 3.0  # a board is dead when its alarm logit is over this
    # The board's alarm is its loudest variable's. The sum of all groups' would ring on a huge board for its size alone.
    loudest: bool = False
    fewest_drops: int = 2  # a step that drops fewer is idle
    patience: int = 2  # idle steps in a row before a guess
    caution: float = 3.0  # both thresholds retreat towards this much, by half the rest after each exhausted tree
    forgetfulness: float = 0.1  # after an exhausted tree, the chance at each step of wiping the latent
    most_trees: int = 12  # exhausted trees before the search gives up
    most_failures: int = 0  # or guesses taken back, if this is not 0
    restart_after: int = 20_000  # steps before a tree is left for a new one; it doubles each time
    noise: float = 1.0  # on the choice of guess, in every tree but the first
    skip_settled: bool = True  # see `graph.gather`
    # Where to guess. By default it is the candidate with the best branch score.
    both_sides: bool = False  # a candidate's score takes in those of its variable's others
    surest: bool = False  # instead, the candidate whose rivals the network likes least
    grudge: float = 0.0  # by how much a score rises when a guess on its variable fails, or the alarm rings there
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


# The slots of `Tree.counters`.
STATUS, STEPS, FLOPS, GUESSES, DEPTH, IDLE, EXHAUSTED, RESTARTS, BEGAN, FEWEST, EVENTS, FORGOT, KEY = range(13)

MOST_SAVED = 2**25  # numbers of one search's saved latents; a guess beyond that comes back to blank ones
FADING = 0.95  # of every grudge, at each failure
RINGING = -1.0  # the logit above which a variable's own alarm counts
OTHER_SIDE = 0.99  # the weight of its rivals in a candidate's score; under 1, or all of a variable's would tie


class Tree(NamedTuple):
    """The whole state of one puzzle's search. N nodes, V variables, width W."""

    counters: NDArray[np.int64]
    alarm: NDArray[np.float64]  # [1]: the network's latest logit that the board is dead
    gone: NDArray[np.int32]  # [N]: 0 while live; -1 if the puzzle excludes it; else 1 + the depth it went at
    latent: NDArray[np.float32]  # [N, W]
    frames: NDArray[np.int64]  # [V + 1, 2]: for each open guess, its node and its first saved row
    saved_nodes: NDArray[np.uint32]  # the latents as they were before each open guess; unused rows hold anything
    saved_latent: NDArray[np.float32]
    appeal: NDArray[np.float32]  # scratch [N]
    trouble: NDArray[np.float32]  # [V]: the grudges
    best: NDArray[np.int64]  # [V]: the likeliest values on the narrowest board so far
    events: NDArray[np.int64]  # [room, 3]: step, `Move`, node; without room nothing is recorded
    graph: Graph


def new_tree(wiring: Wiring, live: NDArray[np.bool_], width: int, key: int, *, traced: bool = False) -> Tree:
    """A search from the candidates `live` [V, values]. `key` seeds its noise."""
    nodes, variables = len(wiring.speaks), len(wiring.originals)
    fits = live.shape == (wiring.own, wiring.values)
    if fits and variables > wiring.own:
        live = live[wiring.originals]
        if (live[wiring.own :].sum(1) > 1).any():
            raise ValueError("only a given variable can have copies")
    if not fits or np.count_nonzero(live[wiring.originals, best := live.argmax(1)]) < variables:
        raise ValueError("the candidates must fit the structure, with at least one for each variable")
    counters = np.zeros(KEY + 1, np.int64)
    counters[FEWEST], counters[KEY] = nodes + 1, key
    return Tree(
        counters=counters,
        alarm=np.zeros(1),
        gone=np.subtract(live.ravel(), 1, dtype=np.int32),
        latent=np.zeros((nodes, width), np.float32),
        frames=np.zeros((variables + 1, 2), np.int64),
        saved_nodes=np.empty(4 * nodes, np.uint32),
        saved_latent=np.empty((4 * nodes, width), np.float32),
        appeal=np.empty(nodes, np.float32),
        trouble=np.zeros(variables, np.float32),
        best=best,
        events=np.empty((8 * nodes if traced else 0, 3), np.int64),
        graph=new_graph(wiring),
    )


def with_room(tree: Tree) -> Tree:
    """The same search, with room to save one more guess."""
    rows = len(tree.saved_nodes)
    if (
        tree.frames.item(tree.counters.item(DEPTH), 1) + len(tree.gone) <= rows
        or 2 * tree.saved_latent.size > MOST_SAVED
    ):
        return tree
    nodes, latent = np.zeros(2 * rows, np.uint32), np.zeros((2 * rows, tree.latent.shape[1]), np.float32)
    nodes[:rows], latent[:rows] = tree.saved_nodes, tree.saved_latent  # the rest takes no memory until it is used
    return tree._replace(saved_nodes=nodes, saved_latent=latent)


@inner
def has_room(tree: Tree) -> bool:
    """Whether the stack and the event buffer can take any one step."""
    nodes = len(tree.gone)
    if (
        tree.frames[tree.counters[DEPTH], 1] + nodes > len(tree.saved_nodes)
        and 2 * tree.saved_latent.size <= MOST_SAVED
    ):
        return False
    return len(tree.events) == 0 or bool(tree.counters[EVENTS] + nodes + 3 <= len(tree.events))


@inner
def look(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    """Begin a step: pack the board into `tree.graph` for the network."""
    if tree.counters[STATUS] == Status.FINISHED:
        back_out(tree)
    finished = gather(wiring, tree.gone, policy.skip_settled, tree.graph)
    tree.counters[STATUS] = (Status.FINISHED if finished else Status.NARROWING).value
    if not wiring.carried:  # only the rows that are shown, which on a large board are few
        for row in range(tree.graph.size[0]):
            for column in range(0, tree.latent.shape[1], LANES):
                store(tree.latent, tree.graph.nodes[row], column, splat(0.0))
    elif finished:  # so a verdict depends on the answer alone, not on the way to it
        tree.latent[:] = 0


@inner
def narrow(wiring: Wiring, policy: Policy, tree: Tree) -> None:
    """Drop what the network rules out, and set the status. The scores and the alarm must be this step's."""
    graph, counters = tree.graph, tree.counters
    counters[STEPS] += 1
    if policy.loudest:
        tree.alarm[0] = -np.inf
        for row in range(graph.size[0]):
            tree.alarm[0] = max(tree.alarm[0], graph.alarms[row])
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
        if policy.grudge and counters[DEPTH]:
            _blame(wiring, tree)
        back_out(tree)
    elif counters[STATUS] == Status.STALLED:
        _remember_best(wiring, tree)
        if counters[STEPS] - counters[BEGAN] > policy.restart_after * 2.0 ** (counters[RESTARTS] - counters[EXHAUSTED]):
            _restart(tree)  # an early wrong guess can cost more to refute than a new start does
        else:
            _guess(wiring, tree, _choose(wiring, policy, tree))
    elif counters[STATUS] == Status.NARROWING and counters[GUESSES] == 0:
        _remember_best(wiring, tree)  # a small budget may end before the first stall
    if counters[EXHAUSTED] >= policy.most_trees or 0 < policy.most_failures <= counters[GUESSES] - counters[DEPTH]:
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
        _restart(tree)
        return
    depth = counters[DEPTH] = counters[DEPTH] - 1
    for node in range(len(tree.gone)):
        tree.gone[node] = 0 if tree.gone[node] > depth + 1 else tree.gone[node]
    if tree.frames[depth, 1] == tree.frames[depth + 1, 1]:
        tree.latent[:] = 0
    for saved in range(tree.frames[depth, 1], tree.frames[depth + 1, 1]):
        copy_row(tree.saved_latent, saved, tree.latent, np.int64(tree.saved_nodes[saved]))
    counters[IDLE], counters[STATUS] = 0, Status.NARROWING.value
    tree.gone[tree.frames[depth, 0]] = depth + 1
    _record(tree, np.int64(Move.RETRACT.value), np.int64(tree.frames[depth, 0]))


@inner
def _blame(wiring: Wiring, tree: Tree) -> None:
    """So that the search keeps to where the puzzle is hard, as weighted-degree solvers do."""
    graph, ringing = tree.graph, 0
    for variable in range(len(tree.trouble)):
        tree.trouble[variable] *= FADING
    tree.trouble[tree.frames[tree.counters[DEPTH] - 1, 0] // wiring.values] += 1
    for row in range(graph.size[0]):
        ringing += graph.alarms[row] > RINGING
    for row in range(graph.size[0]):
        if graph.alarms[row] > RINGING:
            tree.trouble[graph.nodes[row] // wiring.values] += ringing**-0.5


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
def _choose(wiring: Wiring, policy: Policy, tree: Tree) -> Index:
    """The node to guess. A variable's rows lie together."""
    graph, chosen, highest, first = tree.graph, np.int64(-1), -np.inf, 0
    for row in range(graph.size[0]):
        noise = policy.noise * _uniform(tree, row) if tree.counters[RESTARTS] else 0.0
        grudge = policy.grudge * tree.trouble[graph.nodes[row] // wiring.values]
        tree.appeal[row] = graph.scores[KEEP if policy.surest else BRANCH, row] + noise + grudge
    for row in range(graph.size[0]):
        variable = graph.nodes[row] // wiring.values
        first = first if graph.nodes[first] // wiring.values == variable else row
        if not is_open(wiring, tree, row):
            continue
        score = np.inf if policy.surest else tree.appeal[row]
        for other in range(first, min(first + wiring.values * (policy.surest or policy.both_sides), graph.size[0])):
            if other != row and graph.nodes[other] // wiring.values == variable and is_open(wiring, tree, other):
                score = min(score, -tree.appeal[other]) if policy.surest else score + OTHER_SIDE * tree.appeal[other]
        if chosen < 0 or score > highest:
            chosen, highest = np.int64(graph.nodes[row]), score
    return chosen


@inner
def _guess(wiring: Wiring, tree: Tree, node: Index) -> None:
    """Keep the stalled board's latents to come back to, and pin the node."""
    graph, counters = tree.graph, tree.counters
    depth = counters[DEPTH]
    start = tree.frames[depth, 1]
    saved = graph.size[0] if wiring.carried and start + graph.size[0] <= len(tree.saved_nodes) else 0
    for row in range(saved):
        tree.saved_nodes[start + row] = graph.nodes[row]
        copy_row(tree.latent, np.int64(graph.nodes[row]), tree.saved_latent, start + row)
    tree.frames[depth, 0], tree.frames[depth + 1, 1] = node, start + saved
    counters[DEPTH] += 1
    counters[GUESSES] += 1
    counters[IDLE], counters[STATUS] = 0, Status.NARROWING.value
    pin(wiring, tree, node)
    _record(tree, np.int64(Move.GUESS.value), node)


@inner
def _restart(tree: Tree) -> None:
    counters = tree.counters
    for node in range(len(tree.gone)):
        tree.gone[node] = min(tree.gone[node], 0)
    tree.latent[:] = 0
    counters[RESTARTS] += 1
    counters[DEPTH], counters[IDLE], counters[BEGAN] = 0, 0, counters[STEPS]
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
