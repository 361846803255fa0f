"""The `narrower` recipe: train on the states that the network's own search reaches.

One update advances every search by a few steps and differentiates through the latent that they carry.
The labels say which candidates to keep and which boards are dead. The rules are never used.
"""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from mullover.data.dataset import Dataset
from mullover.errors import require_at_least
from mullover.kernels import stepwise
from mullover.kernels.graph import BRANCH, KEEP
from mullover.kernels.machine import STATUS, Policy, Status
from mullover.kernels.wiring import wire
from mullover.models.model import FORMAT_VERSION, Config, Model, check_policy
from mullover.models.narrower import FusedNarrower, Narrowing
from mullover.models.network import Boards, Network, Reading, hand_back, join
from mullover.models.plain import find_device
from mullover.models.shape import Shape
from mullover.training.branching import BranchSettings, Trials
from mullover.training.calibration import best_threshold
from mullover.training.episodes import Episode, Episodes, begin, spoil
from mullover.training.optimiser import Optimiser, to_arrays
from mullover.training.recipe import Recipe, Settings

_CALIBRATION_PAIRS = 256


@dataclass(frozen=True)
class NarrowerSettings(Settings):
    width: int = 16
    hidden: int = 16
    rounds: int = 1
    batch: int = 24  # searches under way
    unroll: int = 4  # their steps in one update
    longest_episode: int = 300  # steps
    longest_astray: int = 12  # steps on dead boards before a search is put back on the way
    finished_boards: int = 4  # in each update; every other one is spoiled
    keep_odds: float = 30.0
    alarm_odds: float = 10.0
    alarm_weight: float = 0.3
    verdict_weight: float = 0.1
    learning_rate: float = 0.02
    decay_after: int = 500  # updates; from about here the rate falls with the square root of their number
    branch: BranchSettings = field(default_factory=BranchSettings)
    policy: Policy = field(default_factory=Policy)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_policy(self.policy)
        require_at_least(2, finished_boards=self.finished_boards)
        require_at_least(1, batch=self.batch, unroll=self.unroll, decay_after=self.decay_after)
        require_at_least(1, keep_odds=self.keep_odds, alarm_odds=self.alarm_odds)
        require_at_least(
            0,
            learning_rate=self.learning_rate,
            longest_episode=self.longest_episode,
            longest_astray=self.longest_astray,
        )
        require_at_least(0, alarm_weight=self.alarm_weight, verdict_weight=self.verdict_weight)


class NarrowerRecipe(Recipe):
    name = "narrower"
    settings_type = NarrowerSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"small": {}}  # it is small as it is
    default_steps = 5000

    def __init__(self, settings: NarrowerSettings, data: Dataset, seed: int, device: str) -> None:
        self.settings, self.data, self.seed = settings, data, seed
        # The searches run on the CPU between any two steps, and the network is too small to gain from a GPU.
        self.device = find_device("cpu" if device == "auto" else device)
        self.shape = Shape(data.task.encoding.signature, settings.width, settings.hidden, settings.rounds)
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            self.network = Network(self.shape)
        self.network.heads.weight.data[BRANCH] *= 0.1
        self.network.embed.bias.data *= 0.3
        self.network.to(self.device)
        inner = [f"groups.{kind}" for kind in range(len(self.network.groups))] + ["own", "mix", "update"]
        matrices = [f"{name}.weight" for name in inner]
        self.optimiser = Optimiser(self.network, matrices, settings.learning_rate, settings.decay_after)
        self.episodes = Episodes(
            data, settings.batch, settings.width, settings.longest_episode, settings.longest_astray, self._rng(0)
        )
        self._pool = ThreadPoolExecutor(1)

    def update(self, step: int) -> dict[str, float]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # no slower at this size, and the result is the same on any number of cores
        try:
            losses = self._losses(step, self._rng(step + 1))
            weights = 1.0, self.settings.alarm_weight, self.settings.verdict_weight, self.settings.branch.weight
            loss = torch.stack([w * part.to(self.device) for w, part in zip(weights, losses, strict=True)]).sum()
            self.optimiser.descend(loss, step)
        finally:
            torch.set_num_threads(threads)
        names = "loss", "keep_loss", "alarm_loss", "verdict_loss", "branch_loss"
        return {name: part.item() for name, part in zip(names, (loss, *losses), strict=True)}

    def _losses(self, step: int, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        settings, policy, batch = self.settings, self.settings.policy, self.settings.batch
        now = FusedNarrower(self.shape, policy, to_arrays(self.network.state_dict()), threads=1)
        trials = Trials(settings.branch, now, self._pool)
        keeps, truths, alarms, deaths = [], [], [], []
        carried = _Carried(torch.zeros(0, settings.width, device=self.device), {})
        for turn in range(settings.unroll):
            # Without finished boards the alarm learns only "fuller means deader", and rejects every solution.
            verdicts = self._finished(self.data, settings.finished_boards, rng) if turn == 0 else []
            episodes = [*self.episodes.current, *verdicts]
            boards, reading = self._step(episodes, carried)
            nodes = [e.tree.graph.nodes[: e.tree.graph.size[0]].copy() for e in episodes]
            dead = np.array([episode.dead for episode in episodes])

            # On a dead board nothing is right to keep, and a decided candidate is never dropped.
            taught = (self._tensor(dead)[boards.node_board] == 0) & (boards.inputs[:, -1] == 0)
            keeps.append(reading.scores[:, KEEP][taught])
            truth = np.concatenate([e.truth[rows] for e, rows in zip(episodes, nodes, strict=True)])
            truths.append(self._tensor(truth)[taught])
            alarms.append(reading.alarm[:batch])
            deaths.append(self._tensor(dead[:batch]))
            if verdicts:
                verdict = cross_entropy(reading.alarm[batch:], self._tensor(dead[batch:]))

            carried = _Carried(reading.latent, {})
            for slot, episode in enumerate(episodes[:batch]):
                stepwise.narrow(episode.wiring, policy, episode.tree)
                if episode.tree.counters[STATUS] == Status.STALLED and step >= settings.branch.after:
                    trials.add(episode, reading.scores, boards.node_starts[slot], rng)
                if self.episodes.move_on(slot, policy, dead[slot], rng):
                    carried.rows[slot] = boards.node_starts[slot], nodes[slot]

        keep_loss = _wary_loss(torch.cat(keeps), torch.cat(truths), settings.keep_odds)
        alarm_loss = _wary_loss(-torch.cat(alarms), 1 - torch.cat(deaths), settings.alarm_odds)
        return keep_loss, alarm_loss, verdict, trials.loss()

    def _step(self, episodes: Sequence[Episode], carried: "_Carried") -> tuple[Boards, Reading]:
        for episode in episodes:
            stepwise.look(episode.wiring, self.settings.policy, episode.tree)
        boards = join([(episode.wiring, episode.tree) for episode in episodes], self.device)
        reading = self.network(boards, carried.into(boards, episodes))
        hand_back(boards, reading, [episode.tree for episode in episodes])
        return boards, reading

    def _finished(self, data: Dataset, count: int, rng: np.random.Generator) -> list[Episode]:
        """Finished boards, right and spoiled by turns."""
        boards = []
        for index, example in enumerate(rng.integers(len(data.pairs), size=count).tolist()):
            puzzle, answer = data.pairs[example]
            wiring = wire(data.task.encoding.structure(puzzle))
            boards.append(begin(data, example, self.shape.width, spoil(answer, wiring, rng) if index % 2 else answer))
        return boards

    def export(self, validation: Dataset) -> Model:
        policy, tensors = self.settings.policy, to_arrays(self.optimiser.average)
        narrower, rng = FusedNarrower(self.shape, policy, tensors, threads=1), self._rng(0)
        confidence = []
        for _ in range(_CALIBRATION_PAIRS):
            pair = self._finished(validation, 2, rng)
            narrower.run([Narrowing(1, episode.wiring, episode.tree) for episode in pair])
            confidence.append([-episode.tree.alarm[0] for episode in pair])
        thresholds = {"model": best_threshold(*np.transpose(confidence))}
        config = Config(FORMAT_VERSION, self.data.task.name, self.name, "narrower", self.shape, policy, thresholds, {})
        return Model(self.name, config, tensors)

    def state(self) -> dict[str, np.ndarray]:
        return self.optimiser.state() | self.episodes.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.optimiser.restore(state)
        self.episodes.restore(state)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([stream, self.seed])

    def _tensor(self, array: NDArray[np.bool_]) -> Tensor:
        return torch.from_numpy(array).to(self.device, torch.float32)


def _wary_loss(logits: Tensor, truth: Tensor, odds: float) -> Tensor:
    """Cross-entropy that is steepest where the truth is 1 against `odds`, which is where search decides.

    The best logit is the calibrated one whatever the odds. At even odds, the noise from what cannot be
    known drowns the pull on what can.
    """
    summed = cross_entropy(logits + math.log(odds), truth, pos_weight=logits.new_tensor(odds), reduction="sum")
    return summed / (max(len(logits), 1) * (1 + math.log(odds)))


@dataclass
class _Carried:
    """The previous step's latents with their gradients, which the copies inside the searches have lost."""

    latent: Tensor
    rows: dict[int, tuple[int, NDArray[np.uint32]]]  # for each slot that goes on: its first row, and its nodes

    def into(self, boards: Boards, episodes: Sequence[Episode]) -> Tensor:
        """`boards.latent`, with the same values and a gradient wherever there is one."""
        source = len(self.latent) + np.arange(len(boards.latent))
        for slot, (first, before) in self.rows.items():
            episode, (start, stop) = episodes[slot], boards.node_starts[slot : slot + 2]
            if episode.wiring.carried and episode.tree.counters[STATUS] != Status.FINISHED:
                source[start:stop] = first + np.searchsorted(before, episode.tree.graph.nodes[: stop - start])
        return torch.cat([self.latent, boards.latent]).index_select(0, torch.from_numpy(source).to(self.latent.device))
