"""The searches that the narrower trains on. They are real ones, cut short where they have nothing to teach."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mullover.data.dataset import Dataset
from mullover.errors import require_at_least, require_between
from mullover.kernels import stepwise
from mullover.kernels.machine import DEPTH, FLOPS, RESTARTS, STATUS, STEPS, Policy, Status, Tree, new_tree, with_room
from mullover.kernels.wiring import Wiring, wire
from mullover.models.narrower import Narrower, Narrowing
from mullover.tasks.base import Answer
from mullover.tasks.structure import Structure
from mullover.tasks.teaching import Teacher

_MISTAKES = 100  # the latest so many are replayed
_LONGEST_AUDIT = 1000  # steps
_LASTING = ("counters", "gone", "latent", "frames", "saved_nodes", "saved_latent")


@dataclass(frozen=True, kw_only=True)
class EpisodeSettings:
    batch: int = 24  # searches under way
    longest_episode: int = 300  # steps
    longest_astray: int = 12  # steps on dead boards before a search is put back on the way
    head_starts: float = 0.0  # the share of searches that begin with part of the answer shown
    false_starts: float = 0.0  # the share of those whose answer is spoiled
    flips: float = 0.0  # the most, as a share of the variables, that are changed at random in such a start as well
    # The share of searches that begin where an audit went wrong. It suits puzzles that need no trial and error.
    replays: float = 0.0

    def __post_init__(self) -> None:
        require_at_least(1, batch=self.batch)
        require_at_least(0, longest_episode=self.longest_episode, longest_astray=self.longest_astray)
        require_between(0, 1, head_starts=self.head_starts, false_starts=self.false_starts)
        require_between(0, 1, flips=self.flips, replays=self.replays)


@dataclass(eq=False)
class Episode:
    example: int
    structure: Structure
    wiring: Wiring
    tree: Tree
    truth: NDArray[np.bool_]  # [N]: the labelled answer's nodes
    given: NDArray[np.bool_]  # [V]
    teacher: Teacher | None = None
    astray: int = 0  # steps spent on dead boards since it was last put back on the way

    @property
    def dead(self) -> bool:
        """Whether the labelled answer has been ruled out."""
        return bool(self.tree.gone[self.truth].any())

    @property
    def live(self) -> NDArray[np.bool_]:
        live: NDArray[np.bool_] = self.tree.gone.reshape(-1, self.wiring.values)[: self.wiring.own] == 0
        return live

    @property
    def nodes(self) -> NDArray[np.uint32]:
        """Of the rows that the network is shown at this step."""
        return self.tree.graph.nodes[: self.tree.graph.size[0]]


def begin(
    data: Dataset,
    example: int,
    width: int,
    shown: float = 0.0,
    spoiled: bool = False,
    rng: np.random.Generator | None = None,
    flips: float = 0.0,
) -> Episode:
    """A search from the puzzle, with about the share `shown` of its answer, or of a spoiled one, filled in."""
    puzzle, answer = data.pairs[example]
    structure, live = data.task.encoding.structure(puzzle), data.task.encoding.candidates(puzzle)
    wiring, values = wire(structure), np.arange(structure.values)
    fixed = live.sum(1)[wiring.originals] == 1
    if shown and rng:
        given = spoil(answer, live, wiring, rng) if spoiled else answer
        if spoiled and flips:
            given = np.where(
                rng.random(len(given)) < flips * rng.random(), (live * rng.random(live.shape)).argmax(1), given
            )
        filled = given[:, None] == values
        live = filled if shown >= 1 else np.where(_patch(len(answer), shown, rng)[:, None], filled, live)
    truth = answer[wiring.originals, None] == values
    return Episode(example, structure, wiring, new_tree(wiring, live, width, 0), truth.ravel(), fixed)


def _patch(count: int, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """That share of the variables: anything from a scatter to a stretch of consecutive ones."""
    order = abs(np.arange(count) - rng.integers(count)) / count + 2 * rng.random() ** 2 * rng.random(count)
    chosen: NDArray[np.bool_] = order.argsort().argsort() < share * count
    return chosen


def spoil(answer: Answer, candidates: NDArray[np.bool_], wiring: Wiring, rng: np.random.Generator) -> Answer:
    """The answer with one of the smallest mistakes that a verdict has to see.

    Either one variable changes, or it swaps values with the one that shares most groups with it.
    """
    if wiring.values == 2:
        return _spoil_shading(answer, candidates[:, 0] & candidates[:, 1], wiring, rng)
    spoiled, variable = answer.copy(), rng.integers(len(answer))
    groups = wiring.speaks[:: wiring.values][: wiring.own]  # of each variable's first candidate
    shared = (groups == groups[variable]).sum(1) + rng.random(len(answer))
    other = np.where(answer != answer[variable], shared, -1).argmax()
    if rng.random() < 0.5 and answer[other] != answer[variable]:
        spoiled[[variable, other]] = answer[[other, variable]]
    else:
        spoiled[variable] = (answer[variable] + rng.integers(1, wiring.values)) % wiring.values
    return spoiled


def _spoil_shading(answer: Answer, free: NDArray[np.bool_], wiring: Wiring, rng: np.random.Generator) -> Answer:
    """A short walk of flips from a variable of either value, or now and then a whole stretch wiped to one value."""
    spoiled, value = answer.copy(), rng.integers(2)
    if rng.random() < 0.1:
        spoiled[free & _patch(len(answer), rng.choice([rng.random(), 1]), rng)] = value
    variable = (2 * free + (answer == value) + rng.random(len(answer))).argmax()
    for _ in range(0 if (spoiled != answer).any() else rng.geometric(0.6)):
        spoiled[variable] = 1 - answer[variable]
        heard = np.zeros(wiring.kind_starts[-1] + 1, np.bool_)
        heard[wiring.hears[2 * variable]], heard[-1] = True, False
        near = heard[wiring.speaks[::2][: wiring.own]].any(1) & (spoiled == answer)
        variable = (2 * free + near + rng.random(len(answer))).argmax()
    return spoiled


class Episodes:
    """A fixed number of searches under way. Each that ends gives its place to a new puzzle."""

    def __init__(self, data: Dataset, width: int, settings: EpisodeSettings, rng: np.random.Generator) -> None:
        self.data, self.width, self.settings = data, width, settings
        self.mistakes: list[tuple[int, NDArray[np.bool_]]] = []  # an example, and its live candidates
        self.current = [self.fresh(rng) for _ in range(settings.batch)]

    def audit(self, narrower: Narrower, rng: np.random.Generator) -> int:
        """Solve one puzzle as a user would, and keep the board before any first mistake. Returns the FLOPs.

        A case that comes up in one puzzle of a hundred is otherwise drowned by the noise of what cannot be known.
        """
        episode = begin(self.data, int(rng.integers(len(self.data.pairs))), self.width)
        work = Narrowing(1, narrower.prepare(episode.structure), episode.tree)
        while work.tree.counters[STATUS] < Status.FINISHED and work.tree.counters[STEPS] < _LONGEST_AUDIT:
            before = episode.live
            narrower.advance([work])
            episode.tree = work.tree
            if episode.dead or work.tree.counters[RESTARTS]:
                self.mistakes = [*self.mistakes[1 - _MISTAKES :], (episode.example, before)]
                break
        return int(work.tree.counters[FLOPS])

    def move_on(self, slot: int, policy: Policy, was_dead: bool, rng: np.random.Generator) -> bool:
        """Finish the step of one search. True if its latent is still the one that the network just wrote."""
        episode = self.current[slot]
        tree = episode.tree = with_room(episode.tree)
        status = int(tree.counters[STATUS])
        stepwise.react(episode.wiring, policy, tree)
        episode.astray += was_dead
        # Most of a real search is spent on dead boards, which say nothing about what to keep.
        put_back = episode.astray > self.settings.longest_astray
        if put_back:
            episode.astray = 0
            while episode.dead and not tree.counters[RESTARTS]:
                stepwise.back_out(tree)

        if status == Status.FINISHED or tree.counters[RESTARTS] or tree.counters[STEPS] > self.settings.longest_episode:
            self.current[slot] = self.fresh(rng)
            return False
        return status != Status.DEAD and not put_back

    def state(self) -> dict[str, np.ndarray]:
        arrays = {"episodes": np.array([(episode.example, episode.astray) for episode in self.current])}
        for slot, episode in enumerate(self.current):
            tree = episode.tree
            unused = tree.frames[tree.counters[DEPTH], 1]
            tree.saved_nodes[unused:], tree.saved_latent[unused:] = 0, 0
            arrays |= {f"episodes/{slot}/{name}": getattr(tree, name) for name in _LASTING}
        if self.mistakes:
            arrays["mistakes"] = np.array([(example, live.size) for example, live in self.mistakes])
            arrays["mistakes/live"] = np.concatenate([live.ravel() for _, live in self.mistakes])
        return arrays

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Searches that were saved from a device are not taken up: those that are here go on instead."""
        for slot, (example, astray) in enumerate(state["episodes"].tolist() if "episodes" in state else ()):
            episode = self.current[slot] = begin(self.data, example, self.width)
            lasting = {name: state[f"episodes/{slot}/{name}"].copy() for name in _LASTING}
            episode.tree, episode.astray = episode.tree._replace(**lasting), astray  # type: ignore[arg-type]
        if "mistakes" in state:
            examples, sizes = state["mistakes"].T
            self.mistakes = list(
                zip(examples.tolist(), np.split(state["mistakes/live"], sizes.cumsum()[:-1]), strict=True)
            )

    def fresh(self, rng: np.random.Generator) -> Episode:
        example, settings = int(rng.integers(len(self.data.pairs))), self.settings
        if self.mistakes and rng.random() < settings.replays:
            example, live = self.mistakes[rng.integers(len(self.mistakes))]
            episode = begin(self.data, example, self.width)
            episode.tree = new_tree(episode.wiring, live.reshape(-1, episode.wiring.values), self.width, 0)
            return episode
        if settings.head_starts and rng.random() < settings.head_starts:
            shown, spoiled = rng.random(), rng.random() < settings.false_starts
            shown = min(1.0, 1.5 * shown) if spoiled and settings.flips else shown
            return begin(self.data, example, self.width, shown, spoiled, rng, settings.flips)
        return begin(self.data, example, self.width)
