"""The `narrower` recipe: train on the states that the network's own search reaches.

One update advances every search by a few steps and differentiates through the latent that they carry.
`lessons.py` says what the states are labelled with.
"""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mullover.data.dataset import Dataset
from mullover.errors import MulloverError, require_at_least
from mullover.evaluation.calibration import best_threshold
from mullover.evaluation.scores import Record
from mullover.kernels import stepwise
from mullover.kernels.graph import BRANCH
from mullover.kernels.machine import STATUS, Policy, Status
from mullover.kernels.wiring import wire
from mullover.models.compiled import CompiledNetwork
from mullover.models.config import NarrowerConfig, check_policy
from mullover.models.dense import ON_CPU
from mullover.models.devices import describe, find_device, seeded, to_arrays, using_threads
from mullover.models.model import Model
from mullover.models.narrower import FusedNarrower, Narrowing
from mullover.models.network import Boards, Network, Reading, hand_back, join
from mullover.models.shape import Shape
from mullover.training.branching import BranchSettings, Trials
from mullover.training.dense.searches import DenseSearches, Unsuited
from mullover.training.descent import Descent
from mullover.training.episodes import Episode, Episodes, EpisodeSettings, begin
from mullover.training.lessons import AnswerLessons, Lessons, LessonSettings, Loss, TeacherLessons
from mullover.training.optimisers import SlicedMuon
from mullover.training.recipe import Recipe, Settings
from mullover.training.tuned import narrower_defaults
from mullover.training.validation import solve_unseen

_CALIBRATION_PAIRS = 256
_WARM_UP = 30  # updates
_HOPELESS = 32  # misses in validation; by then the model is plainly no good, and each costs the whole budget
_MISS, _WRONG_ACCEPT = 2, 20  # their penalties, in budgets


@dataclass(frozen=True, kw_only=True)
class NarrowerSettings(Settings, EpisodeSettings, LessonSettings):
    validation_budget: int = 5000  # steps for each puzzle
    width: int = 16
    hidden: int = 16
    rounds: int = 1
    channels: int = 4  # of the waves, if the task has links for them
    teacher: bool = False  # label states by the task's rules, and not by the answers
    excerpts: int = 0  # smaller examples that are cut from each, if the task can
    unroll: int = 4  # the searches' steps in one update
    finished_boards: int = 4  # in each update; every other one is spoiled
    learning_rate: float = 0.02
    outer_rate: float = 0.005  # of all but the inner matrices
    weight_decay: float = 0.0  # of the inner matrices
    decay_after: int = 500  # updates; from about here the rate falls with the square root of their number
    # A search finds the rare wrong answers that the alarm misses, and spoiling does not. If this is set, the judge's
    # threshold is no further than this under the least sure right answer.
    margin: float | None = None
    branch: BranchSettings = field(default_factory=BranchSettings)
    policy: Policy = field(default_factory=Policy)

    def __post_init__(self) -> None:
        for part in (Settings, EpisodeSettings, LessonSettings):
            part.__post_init__(self)
        check_policy(self.policy)
        require_at_least(1, validation_budget=self.validation_budget, unroll=self.unroll, decay_after=self.decay_after)
        require_at_least(2, finished_boards=self.finished_boards)
        require_at_least(
            0,
            margin=self.margin,
            excerpts=self.excerpts,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )

    @property
    def takes_sketches(self) -> bool:
        return self.teacher


class NarrowerRecipe(Recipe):
    name = "narrower"
    settings_type = NarrowerSettings
    task_defaults = staticmethod(narrower_defaults)
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"small": {}}  # it is small as it is

    def __init__(self, settings: NarrowerSettings, data: Dataset, seed: int, device: str) -> None:
        self.settings, self.seed = settings, seed
        rng = np.random.default_rng([0, 0, seed, 1])
        excerpts = [data.task.excerpt(*pair, rng) for pair in data.pairs for _ in range(settings.excerpts)]
        self.data = data = replace(data, pairs=[*data.pairs, *excerpts])
        if settings.teacher and not data.task.has_teacher:
            raise MulloverError(f"the task {data.task.name} has no teacher; leave the setting teacher false")
        # At the usual batch, the network is too small to gain from a GPU.
        self.device = find_device("cpu" if device in ("auto", ON_CPU) else device)
        signature = data.task.encoding.structure(data.pairs[0][0]).signature
        channels = settings.channels if signature.wave_links else 0
        self.shape = Shape(signature, settings.width, settings.hidden, settings.rounds, channels)
        self.hardware = f"{describe(self.device)}, fp32"
        kind = CompiledNetwork if self.device.type == "cpu" else Network
        self.network = seeded(lambda: kind(self.shape), seed)
        self.network.heads.weight.data[BRANCH] *= 0.1
        self.network.embed.bias.data *= 0.3
        self.network.to(self.device)
        inner = [f"groups.{kind}" for kind in range(len(self.network.groups))] + ["own", "mix", "update"]
        named, matrices = dict(self.network.named_parameters()), [f"{name}.weight" for name in inner]
        rate = settings.learning_rate
        chosen = [p for name, p in named.items() if name in matrices]
        muon = SlicedMuon(chosen, rate, settings.weight_decay, momentum=0.9, slices=1, dtype=torch.float32, rounds=5)
        others = [p for name, p in named.items() if name not in matrices]
        adam = torch.optim.AdamW(others, settings.outer_rate, weight_decay=0, fused=True)
        self.descent = Descent(self.network, [muon, adam], clip=1.0, decay=1.0)
        self.episodes = Episodes(data, settings.width, settings, self._rng(0))
        self._pool = ThreadPoolExecutor(1)
        self.dense: DenseSearches | None = None
        if device == ON_CPU or self.device.type != "cpu":
            try:
                self.dense = DenseSearches(self.network, self.episodes, settings)
                self.hardware += ", dense"
            except Unsuited as reason:
                logging.getLogger(__name__).warning(f"The searches stay on the host, because {reason}.")

    def update(self, step: int, done: float) -> dict[str, float]:
        """Nothing here depends on the length of the run, so any run can be extended and any stop gives a model."""
        self._flops = 0
        with using_threads(1):  # no slower at this size, and the result is the same on any number of cores
            losses = self._losses(step, self._rng(step + 1))
            loss = torch.stack([weight * value.to(self.device) for weight, value in losses.values()]).sum()
            loss.backward()  # type: ignore[no-untyped-call]
            scale = min((step + 1) / _WARM_UP, 1) / (1 + step / self.settings.decay_after) ** 0.5
            self.descent.step(loss, step, scale)
            if self.shape.channels:
                self.network.waves.keep_sources()
        parts = {f"{name}_loss": part.value.item() for name, part in losses.items()}
        return {"loss": loss.item()} | parts | {"flops": self._flops}

    def _losses(self, step: int, rng: np.random.Generator) -> dict[str, Loss]:
        # Training's searches are short, and better spread by the plain choice of guess.
        settings, batch = self.settings, self.settings.batch
        policy = settings.policy._replace(both_sides=False, grudge=0.0)
        if self.dense:
            self.dense.refill(self._finished(self.data, settings.finished_boards, rng), rng)
            losses, self._flops = self.dense.losses(policy, step >= settings.branch.after, int(rng.integers(2**62)))
            return losses
        now = FusedNarrower(self.shape, policy, to_arrays(self.network.state_dict()), threads=1)
        if settings.replays:
            self._flops += self.episodes.audit(now, rng)
        trials = Trials(settings.branch, now, self._pool)
        lessons: Lessons = AnswerLessons(settings, self.episodes, trials)
        if settings.teacher:
            lessons = TeacherLessons(settings, settings.branch, self.episodes)
        carried, slopes = _Carried(torch.zeros(0, settings.width, device=self.device), {}), dict[Episode, Tensor]()
        for turn in range(settings.unroll):
            # Without finished boards the alarm learns only "fuller means deader", and rejects every solution.
            verdicts = self._finished(self.data, settings.finished_boards, rng) if turn == 0 else []
            episodes = [*self.episodes.current, *verdicts]
            boards, reading = self._step(episodes, carried, slopes)
            self._flops += 3 * sum(stepwise.step_flops(now.weights, episode.tree) for episode in episodes)
            dead = lessons.label(episodes, boards, reading)

            carried = _Carried(reading.latent, {})
            for slot, episode in enumerate(episodes[:batch]):
                nodes = episode.nodes.copy()
                stepwise.narrow(episode.wiring, policy, episode.tree)
                guessing = episode.tree.counters[STATUS] == Status.STALLED
                if guessing and settings.branch.weight and step >= settings.branch.after:
                    lessons.stalled(episode, reading.scores, boards.node_starts[slot], rng)
                if self.episodes.move_on(slot, policy, dead[slot], rng):
                    carried.rows[slot] = boards.node_starts[slot], nodes
        losses = lessons.losses()
        self._flops += trials.flops
        return losses

    def _step(
        self, episodes: Sequence[Episode], carried: "_Carried", slopes: dict[Episode, Tensor]
    ) -> tuple[Boards, Reading]:
        """`slopes` keeps what the waves make of each board in this update, with its gradient."""
        for episode in episodes:
            if episode.structure.signature != self.shape.signature:
                raise MulloverError(f"two puzzles differ in {self.shape.signature} and {episode.structure.signature}")
            if episode.structure.waves is not None and episode not in slopes:
                slopes[episode] = self.network.waves.of(episode.structure.waves)
                episode.wiring = wire(episode.structure).with_slopes(slopes[episode].detach().cpu().numpy())
            stepwise.look(episode.wiring, self.settings.policy, episode.tree)
        boards = join([(episode.wiring, episode.tree) for episode in episodes], self.device)
        if slopes:
            rows = (torch.tensor(e.nodes // e.wiring.values, dtype=torch.int64, device=self.device) for e in episodes)
            live = torch.cat(
                [slopes[e].index_select(0, variables) for e, variables in zip(episodes, rows, strict=True)]
            )
            given, decided = boards.inputs[:, : self.shape.signature.features], boards.inputs[:, -1:]
            boards = replace(boards, inputs=torch.cat([given, live, decided], 1))
        reading = self.network(boards, carried.into(boards, episodes))
        hand_back(boards, reading, [episode.tree for episode in episodes])
        return boards, reading

    def _finished(self, data: Dataset, count: int, rng: np.random.Generator) -> list[Episode]:
        """Finished boards, right and spoiled by turns."""
        examples = rng.integers(len(data.pairs), size=count).tolist()
        return [begin(data, example, self.shape.width, 1.0, bool(n % 2), rng) for n, example in enumerate(examples)]

    def export(self, validation: Dataset) -> Model:
        policy, tensors = self.settings.policy, to_arrays(self.descent.average)
        narrower, rng = FusedNarrower(self.shape, policy, tensors, threads=1), self._rng(0)
        right: list[float] = []
        wrong: list[float] = []
        for _ in range(_CALIBRATION_PAIRS):
            for episode in self._finished(validation, 2, rng):
                puzzle, answer = validation.pairs[episode.example][0], episode.live.argmax(1)
                sound = not episode.dead or validation.task.check(puzzle, answer)  # it may be another solution
                narrower.run([Narrowing(1, narrower.prepare(episode.structure), episode.tree)])
                (right if sound else wrong).append(-episode.tree.alarm[0])
        # A few right answers that the network itself calls wrong must not drag the threshold under wrong ones.
        if len(believed := [score for score in right if score > 0]) > 0.9 * len(right):
            right = believed
        thresholds = {"model": best_threshold(np.array(right), np.array(wrong))}
        if self.settings.margin is not None:
            thresholds["model"] = max(thresholds["model"], float(min(right)) - self.settings.margin)
        config = NarrowerConfig(**self.heading, shape=self.shape, policy=policy, thresholds=thresholds)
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
        return self.descent.state() | (self.dense or self.episodes).state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.descent.restore(state)
        (self.dense or self.episodes).restore(state)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([stream, self.seed])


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
                source[start:stop] = first + np.searchsorted(before, episode.nodes)
        return torch.cat([self.latent, boards.latent]).index_select(0, torch.from_numpy(source).to(self.latent.device))
