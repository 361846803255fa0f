"""The searches that the narrower trains on. They are real ones, cut short where they have nothing to teach."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mullover.data.dataset import Dataset
from mullover.kernels import stepwise
from mullover.kernels.machine import RESTARTS, STATUS, STEPS, Policy, Status, Tree, new_tree, with_room
from mullover.kernels.wiring import Wiring, wire
from mullover.tasks.base import Answer

_LASTING = ("counters", "gone", "latent", "frames", "saved_nodes", "saved_latent")


@dataclass
class Episode:
    example: int
    wiring: Wiring
    tree: Tree
    truth: NDArray[np.bool_]  # [N]: the labelled answer's nodes
    astray: int = 0  # steps spent on dead boards since it was last put back on the way

    @property
    def dead(self) -> bool:
        """Whether the labelled answer has been ruled out."""
        return bool(self.tree.gone[self.truth].any())


def begin(data: Dataset, example: int, width: int, shown: Answer | None = None) -> Episode:
    """A search from the puzzle, or from the finished board `shown`."""
    puzzle, answer = data.pairs[example]
    wiring = wire(data.task.encoding.structure(puzzle))
    values = np.arange(wiring.values)
    live = data.task.encoding.candidates(puzzle) if shown is None else shown[:, None] == values
    return Episode(example, wiring, new_tree(wiring, live, width, key=0), (answer[:, None] == values).ravel())


def spoil(answer: Answer, wiring: Wiring, rng: np.random.Generator) -> Answer:
    """The answer with one of the smallest mistakes that a verdict has to see.

    Either one variable changes, or it swaps values with the one that shares most groups with it.
    """
    spoiled, variable = answer.copy(), rng.integers(len(answer))
    groups = wiring.speaks[:: wiring.values]  # of each variable's first candidate
    shared = (groups == groups[variable]).sum(1) + rng.random(len(answer))
    other = np.where(answer != answer[variable], shared, -1).argmax()
    if rng.random() < 0.5 and answer[other] != answer[variable]:
        spoiled[[variable, other]] = answer[[other, variable]]
    else:
        spoiled[variable] = (answer[variable] + rng.integers(1, wiring.values)) % wiring.values
    return spoiled


class Episodes:
    """A fixed number of searches under way. Each that ends gives its place to a new puzzle."""

    def __init__(
        self, data: Dataset, count: int, width: int, longest: int, longest_astray: int, rng: np.random.Generator
    ) -> None:
        self.data, self.width, self.longest, self.longest_astray = data, width, longest, longest_astray
        self.current = [self._fresh(rng) for _ in range(count)]

    def move_on(self, slot: int, policy: Policy, was_dead: bool, rng: np.random.Generator) -> bool:
        """Finish the step of one search. True if its latent is still the one that the network just wrote."""
        episode = self.current[slot]
        tree = episode.tree = with_room(episode.tree)
        status = int(tree.counters[STATUS])
        stepwise.react(episode.wiring, policy, tree)
        episode.astray += was_dead
        # Most of a real search is spent on dead boards, which say nothing about what to keep.
        put_back = episode.astray > self.longest_astray
        if put_back:
            episode.astray = 0
            while episode.dead and not tree.counters[RESTARTS]:
                stepwise.back_out(tree)

        if status == Status.FINISHED or tree.counters[RESTARTS] or tree.counters[STEPS] > self.longest:
            self.current[slot] = self._fresh(rng)
            return False
        return status != Status.DEAD and not put_back

    def state(self) -> dict[str, np.ndarray]:
        arrays = {"episodes": np.array([(episode.example, episode.astray) for episode in self.current])}
        for slot, episode in enumerate(self.current):
            arrays |= {f"episodes/{slot}/{name}": getattr(episode.tree, name) for name in _LASTING}
        return arrays

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for slot, (example, astray) in enumerate(state["episodes"].tolist()):
            episode = self.current[slot] = begin(self.data, example, self.width)
            lasting = {name: state[f"episodes/{slot}/{name}"].copy() for name in _LASTING}
            episode.tree, episode.astray = episode.tree._replace(**lasting), astray  # type: ignore[arg-type]

    def _fresh(self, rng: np.random.Generator) -> Episode:
        return begin(self.data, int(rng.integers(len(self.data.pairs))), self.width)
