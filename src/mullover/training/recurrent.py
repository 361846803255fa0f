"""The `recurrent-depth` recipe: unroll for a random number of steps, and differentiate through all of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from mullover.data.dataset import Dataset
from mullover.errors import MulloverError, require_at_least, require_between
from mullover.evaluation.calibration import WRONG_ACCEPT, best_threshold, is_right
from mullover.evaluation.scores import Record
from mullover.models import devices
from mullover.models.config import RecurrentConfig
from mullover.models.model import Model
from mullover.models.recurrent.network import Batch, Moment, Reading, RecurrentNetwork
from mullover.models.recurrent.shape import Design, RecurrentShape
from mullover.tasks.base import AnySizeEncoding, Task
from mullover.tasks.tokens import GRAIN, Tokens
from mullover.training.descent import Descent
from mullover.training.optimisers import SlicedMuon
from mullover.training.recipe import Recipe, Settings
from mullover.training.validation import solve_unseen

_WARM_UP = 30  # updates
_PATIENCE = 4  # validation runs for so many times the trained depth

_BY_TASK: Mapping[str, Mapping[str, Any]] = {
    "reachability": {"stillness": 0.0, "ease_below": 0.5, "default_steps": 600},  # the penalty stalls a long wave
    "parity": {"halt_above": 4.0},
    "3-colouring": {"hidden": 64, "spread": 0.5, "objective": "clashes", "batch": 16}
    | {"fewest_steps": 12, "supervised": 8, "stillness": 0.0, "muon_rate": 0.007, "default_steps": 1500},
    "listops": {"mixing": "attention", "width": 64, "hidden": 128, "heads": 8, "segments": 6, "fewest_steps": 4}
    | {"muon_rate": 0.01, "learning_rate": 0.02, "stillness": 0.0, "generated_puzzles": 20_000},
}


@dataclass(frozen=True, kw_only=True)
class RecurrentSettings(Settings, Design):
    default_steps: int = 1000
    validate_every: int = 1000
    validation_puzzles: int = 100
    generated_puzzles: int = 2000

    batch: int = 32
    learning_rate: float = 3e-3  # it falls to nothing along a cosine
    muon_rate: float = 0.02  # for the cells' matrices; 0 leaves them to Adam
    # Under this loss the rates fall with it, to a fifth. Muon's steps do not shrink, and can undo a solved task.
    ease_below: float = 0.0
    fewest_steps: int = 1  # and no fewer than the batch's hardest puzzle needs
    supervised: int = 1  # the last so many steps have a loss
    head_start: int = 0  # every other update first takes up to so many steps without a gradient
    stillness: float = 1.0  # the weight of the convergence penalty: the last step's mean squared move
    # "clashes" needs no labels, and builds in the rule that the ends of an edge differ.
    objective: Literal["labels", "clashes"] = "labels"

    def __post_init__(self) -> None:
        Settings.__post_init__(self)
        Design.__post_init__(self)
        require_between(1, 2**20, batch=self.batch, supervised=self.supervised)
        require_between(1, self.segments, fewest_steps=self.fewest_steps)
        require_at_least(0, learning_rate=self.learning_rate, muon_rate=self.muon_rate, ease_below=self.ease_below)
        require_at_least(0, head_start=self.head_start, stillness=self.stillness)

    @property
    def takes_sketches(self) -> bool:
        return True


class RecurrentRecipe(Recipe):
    name = "recurrent-depth"
    settings_type = RecurrentSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"small": {}}  # it is small as it is

    @staticmethod
    def task_defaults(task: Task[Any], preset: str | None) -> Mapping[str, Any]:
        return _BY_TASK.get(task.name, {})

    def __init__(self, settings: RecurrentSettings, data: Dataset, seed: int, device: str) -> None:
        self.settings, self.data, self.seed, encoding = settings, data, seed, data.task.encoding
        if not isinstance(encoding, AnySizeEncoding):
            raise MulloverError(f"the recipe {self.name} is for the graph tasks and listops, not for {data.task.name}")
        self.puzzles = [encoding.tokens(puzzle) for puzzle, _ in data.pairs]
        first = self.puzzles[0]
        if first.arcs is None and (settings.mixing != "attention" or settings.objective == "clashes"):
            raise MulloverError(f"{data.task.name} has no edges, so it needs mixing=attention and objective=labels")
        if first.arcs is not None and settings.mixing == "attention":
            raise MulloverError("attention does not see a graph's edges; set mixing to max or sum")
        self.hardness = np.array([data.task.hardness(puzzle) for puzzle, _ in data.pairs])
        design = {field.name: getattr(settings, field.name) for field in fields(Design)}
        lengths = first.arcs is not None and first.arcs.lengths is not None
        self.shape = RecurrentShape(vocabulary=first.layout.vocabulary, lengths=lengths, **design)
        self.device = devices.find_device("cpu" if device == "auto" else device)  # it is too small to gain from a GPU
        self.hardware = f"{devices.describe(self.device)}, fp32"
        self.network = devices.seeded(lambda: RecurrentNetwork(self.shape), seed).to(self.device)
        rest, optimisers = dict(self.network.named_parameters()), list[torch.optim.Optimizer]()
        if settings.muon_rate:
            matrices = [rest.pop(name) for name in list(rest) if name.startswith("cells.") and name.endswith(".weight")]
            optimisers.append(
                SlicedMuon(matrices, settings.muon_rate, 0, momentum=0.9, slices=1, dtype=torch.float32, rounds=4)
            )
        optimisers.append(torch.optim.Adam(rest.values(), settings.learning_rate, (0.9, 0.98), fused=True))
        self.descent = Descent(self.network, optimisers, clip=1.0, decay=0.0)

    def update(self, step: int, done: float) -> dict[str, float]:
        with devices.using_threads(1):  # no slower at this size, and the result is the same on any number of cores
            losses, flops = self._losses(np.random.default_rng([step, self.seed]))
            loss = torch.stack(list(losses.values())).sum()
            loss.backward()  # type: ignore[no-untyped-call]
            scale = min((step + 1) / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
            if (error := losses["answer"].item()) < self.settings.ease_below:
                scale *= max(error / self.settings.ease_below, 0.2)
            self.descent.step(loss, step, scale)
        return {"loss": loss.item(), "flops": flops} | {f"{name}_loss": part.item() for name, part in losses.items()}

    def _losses(self, rng: np.random.Generator) -> tuple[dict[str, Tensor], int]:
        settings, network = self.settings, self.network
        chosen = rng.integers(len(self.puzzles), size=settings.batch).tolist()
        puzzles = [self.puzzles[n] for n in chosen]
        batch, labels = (
            Batch.of(puzzles, self.shape, self.device),
            self._joined([self.data.pairs[n][1] for n in chosen]),
        )
        choices = self._joined([puzzle.choices for puzzle in puzzles])
        fewest = min(max(settings.fewest_steps, self.hardness[chosen].max()), settings.segments)
        steps, early = (
            int(rng.integers(fewest, settings.segments + 1)),
            int(rng.integers(2) * rng.integers(settings.head_start + 1)),
        )

        now, flops = network.begin(batch.sizes, rng.integers(2**62, size=len(chosen)).tolist()), 0
        with torch.no_grad():
            for moment, part in islice(network.roll(batch, now), early):
                now, flops = moment, flops + int(network.step_flops(part).sum())
        moments, parts = zip(*islice(network.roll(batch, now, early), steps), strict=True)
        # The verdict has to see unfinished answers too.
        last = moments[-settings.supervised :]
        read = [*(moments[n] for n in rng.integers(steps, size=2)), *last]
        reading = network.read(Moment(torch.stack([m.state for m in read]), torch.stack([m.before for m in read])))
        each = [network.step_flops(part) for part in (parts if now.awake is not None else parts[:1])]
        flops += 3 * int(steps / len(each) * np.sum(each) + len(read) * network.read_flops(batch).sum())

        errors, right = self._errors(reading, batch, choices, labels)
        whole = torch.stack([batch.least(row) for row in right.float()])
        calm = torch.stack([batch.least(row) for row in reading.calm])
        losses = {
            "answer": errors[-len(last) :].mean(),
            "halt": 0.1
            * (
                binary_cross_entropy_with_logits(reading.right, right.float())
                + binary_cross_entropy_with_logits(calm, whole)
            ),
        }
        if settings.stillness:
            losses["stillness"] = settings.stillness * (last[-1].state - last[-1].before).square().sum(1).mean()
        return losses, flops

    def _errors(self, reading: Reading, batch: Batch, choices: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """For each moment, its losses and which nodes are right."""
        scores = reading.logits.gather(-1, choices.expand(len(reading.logits), -1, -1))
        if self.data.task.encoding.real:
            absent, value = scores.unbind(-1)
            target, none = (labels - 1) / GRAIN, (labels == 0).expand_as(absent)
            errors = (
                binary_cross_entropy_with_logits(absent, none.float(), reduction="none")
                + (value - target).abs() * ~none
            )
            found = torch.where(absent > 0, 0, 1 + GRAIN * value.clamp(min=0)).detach().cpu().numpy()
            return errors, torch.from_numpy(self.data.task.right(labels.cpu().numpy(), found)).to(self.device)
        scores = scores.masked_fill(choices == 0, -1e4)
        answers, free = scores.argmax(-1), (choices > 0).sum(1) > 1
        if self.settings.objective == "labels":
            errors = cross_entropy(scores.transpose(1, 2), labels.expand_as(answers), reduction="none")
            return errors[:, free], answers == labels
        chances = scores.softmax(-1)
        alike = (chances.index_select(1, batch.senders) * chances.index_select(1, batch.receivers)).sum(-1)
        clashes = torch.zeros_like(answers).index_add(
            1, batch.receivers, (answers[:, batch.senders] == answers[:, batch.receivers]).long()
        )
        return -4 * (1 + 1e-4 - alike).log(), clashes == 0

    def _joined(self, arrays: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.concatenate(arrays)).to(self.device)

    def export(self, validation: Dataset) -> Model:
        config = RecurrentConfig(**self.heading, shape=self.shape, thresholds={"model": 0.0})
        tokens: list[Tokens] = [validation.task.encoding.tokens(puzzle) for puzzle, _ in validation.pairs]
        batch, scores = Batch.of(tokens, self.shape, self.device), ([0.0], [0.0])
        with torch.no_grad(), devices.using_threads(1):
            start = self.network.begin(batch.sizes, range(len(tokens)))
            for now, _ in islice(self.network.roll(batch, start), 2 * self.shape.segments):
                reading = self.network.read(now)
                logits, confidences = torch.split(reading.logits, batch.sizes), batch.least(reading.calm).tolist()
                for (puzzle, label), own, values, confidence in zip(
                    validation.pairs, tokens, logits, confidences, strict=True
                ):
                    if confidence > 0:
                        right = is_right(validation.task, puzzle, own.decode(values.cpu().numpy()), label)
                        scores[not right].append(confidence)
        thresholds = {"model": best_threshold(*scores, WRONG_ACCEPT)}
        return Model(self.name, replace(config, thresholds=thresholds), devices.to_arrays(self.descent.average))

    def validate(self, model: Model, validation: Dataset) -> dict[str, Any]:
        budget = _PATIENCE * self.shape.segments

        def penalty(record: Record) -> float:
            return (not record.right) * (1 + (record.status == "solved")) + 1e-3 * record.steps / budget

        return solve_unseen(
            model, validation, penalty, search="depth", budget=budget, device=str(self.device), threads=1
        )

    def state(self) -> dict[str, np.ndarray]:
        return self.descent.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.descent.restore(state)
