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
from mullover.evaluation.calibration import best_threshold
from mullover.evaluation.scores import Record
from mullover.kernels import stepwise
from mullover.kernels.graph import BRANCH, KEEP
from mullover.kernels.machine import STATUS, Policy, Status
from mullover.kernels.wiring import wire
from mullover.models.config import NarrowerConfig, check_policy
from mullover.models.devices import describe, find_device, seeded, to_arrays, using_threads
from mullover.models.model import Model
from mullover.models.narrower import FusedNarrower, Narrowing
from mullover.models.network import Boards, Network, Reading, hand_back, join
from mullover.models.shape import Shape
from mullover.training.branching import BranchSettings, Trials
from mullover.training.descent import Descent
from mullover.training.episodes import Episode, Episodes, begin, spoil
from mullover.training.recipe import Recipe, Settings
from mullover.training.validation import solve_unseen

_CALIBRATION_PAIRS = 256
_WARM_UP = 30  # updates
_HOPELESS = 32  # misses in validation; by then the model is plainly no good, and each costs the whole budget
_MISS, _WRONG_ACCEPT = 2, 20  # their penalties, in budgets


@dataclass(frozen=True, kw_only=True)
class NarrowerSettings(Settings):
    validation_budget: int = 5000  # steps for each puzzle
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
        require_at_least(1, validation_budget=self.validation_budget)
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

    def __init__(self, settings: NarrowerSettings, data: Dataset, seed: int, device: str) -> None:
        self.settings, self.data, self.seed = settings, data, seed
        # The searches run on the CPU between any two steps, and the network is too small to gain from a GPU.
        self.device = find_device("cpu" if device == "auto" else device)
        self.shape = Shape(data.task.encoding.signature, settings.width, settings.hidden, settings.rounds)
        self.hardware = f"{describe(self.device)}, fp32"
        self.network = seeded(lambda: Network(self.shape), seed)
        self.network.heads.weight.data[BRANCH] *= 0.1
        self.network.embed.bias.data *= 0.3
        self.network.to(self.device)
        inner = [f"groups.{kind}" for kind in range(len(self.network.groups))] + ["own", "mix", "update"]
        named, matrices = dict(self.network.named_parameters()), [f"{name}.weight" for name in inner]
        rate = settings.learning_rate
        muon = torch.optim.Muon([p for name, p in named.items() if name in matrices], rate, 0, momentum=0.9)
        adam = torch.optim.AdamW([p for name, p in named.items() if name not in matrices], rate / 4, weight_decay=0)
        self.descent = Descent(self.network, [muon, adam], clip=1.0, decay=1.0)
        self.episodes = Episodes(
            data, settings.batch, settings.width, settings.longest_episode, settings.longest_astray, self._rng(0)
        )
        self._pool = ThreadPoolExecutor(1)

    def update(self, step: int, done: float) -> dict[str, float]:
        """Nothing here depends on the length of the run, so any run can be extended and any stop gives a model."""
        settings, self._flops = self.settings, 0
        with using_threads(1):  # no slower at this size, and the result is the same on any number of cores
            losses = self._losses(step, self._rng(step + 1))
            weights = 1.0, settings.alarm_weight, settings.verdict_weight, settings.branch.weight
            loss = torch.stack([w * part.to(self.device) for w, part in zip(weights, losses, strict=True)]).sum()
            loss.backward()  # type: ignore[no-untyped-call]
            self.descent.step(loss, step, min((step + 1) / _WARM_UP, 1) / (1 + step / settings.decay_after) ** 0.5)
        names = "loss", "keep_loss", "alarm_loss", "verdict_loss", "branch_loss"
        return {name: part.item() for name, part in zip(names, (loss, *losses), strict=True)} | {"flops": self._flops}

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
            self._flops += 3 * sum(stepwise.step_flops(now.weights, episode.tree) for episode in episodes)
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
        branch_loss = trials.loss()
        self._flops += trials.flops
        return keep_loss, alarm_loss, verdict, branch_loss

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
        policy, tensors = self.settings.policy, to_arrays(self.descent.average)
        narrower, rng = FusedNarrower(self.shape, policy, tensors, threads=1), self._rng(0)
        confidence = []
        for _ in range(_CALIBRATION_PAIRS):
            pair = self._finished(validation, 2, rng)
            narrower.run([Narrowing(1, episode.wiring, episode.tree) for episode in pair])
            confidence.append([-episode.tree.alarm[0] for episode in pair])
        thresholds = {"model": best_threshold(*np.transpose(confidence))}
        config = NarrowerConfig(
            task=self.data.task.name, recipe=self.name, shape=self.shape, policy=policy, thresholds=thresholds
        )
        return Model(self.name, config, tensors)

    def validate(self, model: Model, validation: Dataset) -> dict[str, Any]:
        budget = self.settings.validation_budget

        def penalty(record: Record) -> float:
            # One puzzle more or less within the budget is luck, so a miss is weighed in steps and not above them.
            if record.status != "solved":
                return _MISS * budget
            return record.steps if record.right else _WRONG_ACCEPT * budget

        return solve_unseen(model, validation, penalty, _HOPELESS, budget=budget)

    def state(self) -> dict[str, np.ndarray]:
        return self.descent.state() | self.episodes.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.descent.restore(state)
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
