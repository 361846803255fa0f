"""Deep supervision: one update is one segment of every slot, with a loss on its answer and on its halting logit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from mullover.data.dataset import Dataset
from mullover.evaluation.calibration import latent_thresholds
from mullover.evaluation.scores import Record
from mullover.models import devices
from mullover.models.config import LatentConfig
from mullover.models.latent.cells import measured
from mullover.models.latent.network import Boards, Segment, State, Trm
from mullover.models.latent.noise import Noise
from mullover.models.latent.shape import Depth, LatentShape
from mullover.models.latent.variants import Gram, new_network
from mullover.models.model import Model
from mullover.training.batched import BatchedRecipe, tally
from mullover.training.descent import Descent
from mullover.training.latent import curricula, losses
from mullover.training.latent.settings import LatentSettings
from mullover.training.latent.slots import Slots
from mullover.training.optimisers import BETAS, AdamAtan2, SignDescent, SlicedMuon
from mullover.training.validation import solve_unseen

_CALIBRATION_PUZZLES = 512

Held = dict[str, Tensor]  # some slots' tensors, [B, ...]; those of `State` are [B, starts, ...]


class DeepSupervision(BatchedRecipe):
    settings_type = LatentSettings
    takes_cell = True
    settings: LatentSettings
    shape: LatentShape

    def __init__(self, settings: LatentSettings, data: Dataset, seed: int, device: str) -> None:
        super().__init__(settings, data, seed, device)
        self.shape = measured(LatentShape.of(settings, self.layout))
        self.network = devices.seeded(lambda: new_network(self.shape), seed).to(self.device)
        self.descent = _descent(self.network, settings, self.dtype)
        self.slots = Slots(settings, self.rows, {name: rows[0] for name, rows in self._draw(0, [0]).items()})
        for name, module in self.network.named_children():
            if settings.compile and name.endswith("core"):
                module.compile()

    @property
    def row_memory(self) -> int:
        return self.shape.starts * self.shape.kept_numbers

    def update(self, step: int, done: float) -> dict[str, float]:
        settings, slots, rng = self.settings, self.slots, self.rng(step)
        depth, most = curricula.depth_at(settings, done), curricula.segments_at(settings, step)
        weights = self._own(curricula.supervision_weights(settings, slots.counts, slots.halted).astype(np.float32))
        if free := slots.free():
            slots.put(free, self._draw(step, free))
        keys, counts = (
            self._own(rng.integers(2**31, size=(settings.batch, 1 + settings.starts))),
            self._own(slots.counts),
        )

        sums: dict[str, Tensor] = {}
        finished = torch.zeros(settings.batch, device=self.device)
        for rows in self.passes():
            held = {name: tensor[rows] for name, tensor in slots.held.items()}
            metrics, halt, carried = self._segment(held, depth, keys[rows], counts[rows], most)
            metrics["loss"] = metrics["loss"] * weights[rows]
            (metrics["loss"].sum() / settings.batch).backward()  # type: ignore[no-untyped-call]
            slots.put(rows, carried)
            finished[slots.rows][rows] = (halt > 0) & (metrics["boards_right"] | (settings.halting == "confident"))
            sums = tally(sums, metrics)
        means = self.descend(sums, step, done, finished)
        slots.count_segment((finished.cpu().numpy() > 0) & (settings.halting != "never"), most, rng)
        return means

    def _own(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array[self.slots.rows], device=self.device)

    def _draw(self, step: int, rows: Sequence[int]) -> Held:
        """New puzzles for these of this process's slots."""
        puzzles, labels, keys = [], [], []
        for row in rows:
            rng = self.rng(step, self.rows[row])
            puzzle, answer = self.data.pairs[int(rng.integers(len(self.data.pairs)))]
            puzzle, (answer,) = self.restated(puzzle, [answer], rng)
            puzzles.append(self.data.task.encoding.tokens(puzzle))
            labels.append(puzzles[-1].spell(answer))
            keys.append(rng.integers(2**31, size=self.shape.starts))
        boards, noise = Boards.of(puzzles, self.device), Noise(torch.tensor(np.concatenate(keys), device=self.device))
        state = self.network.begin(Boards(*map(self._for_each_start, boards)), noise, self.dtype)
        held = boards._asdict() | {name: part.unflatten(0, (len(rows), -1)) for name, part in state._asdict().items()}
        if isinstance(self.network, Gram):
            held["summaries"] = state.high.new_zeros(len(rows), self.shape.segments, self.shape.width)
        return held | {"labels": torch.tensor(np.stack(labels), device=self.device)}

    def _for_each_start(self, rows: Tensor) -> Tensor:
        return rows.repeat_interleave(self.shape.starts, 0)

    def _segment(self, held: Held, depth: Depth, keys: Tensor, counts: Tensor, most: int) -> tuple[Held, Tensor, Held]:
        """Each slot's metrics, its halting logit, and what it carries on."""
        settings, slots = self.settings, torch.arange(len(keys), device=self.device)
        boards, labels = Boards(*(held[name] for name in Boards._fields)), self._for_each_start(held["labels"])
        before = State(*(held[name].flatten(0, 1) for name in State._fields))
        run = Segment(Boards(*map(self._for_each_start, boards)), before, Noise(keys[:, 1:].flatten()), depth, labels)
        metrics = self._losses(self.network(run), labels)

        # Of several starts, the winner takes all: it alone is trained, and all go on from its high state.
        winners = slots * settings.starts + metrics["answer_loss"].view(len(slots), -1).argmin(1)
        metrics = {name: values[winners] for name, values in metrics.items()}
        metrics["flops"] = torch.tensor(run.flops, device=self.device).view(len(slots), -1).sum(1)
        high, answer = run.state.high[winners], run.state.answer[winners]
        if settings.feedback:
            answer = self._spoil(answer, boards, Noise(keys[:, 0]))
        carried = {
            "high": high[:, None],
            "low": run.state.low.view_as(held["low"]),
            "answer": answer[:, None],
        }

        if isinstance(self.network, Gram):  # every segment's value should foretell how the last one ends
            now = one_hot(counts, settings.segments)[..., None].bool()
            carried["summaries"] = torch.where(now, high[:, :1], held["summaries"])
            values = self.network.value(carried["summaries"][:, :most])[..., 0].float().sigmoid()
            errors = (values - metrics["cells_right"][:, None]).square().sum(1)
            metrics["value_loss"] = errors * (counts == most - 1)
            metrics["loss"] = metrics["loss"] + settings.value_weight * metrics["value_loss"]
        return metrics, run.halt[winners], carried

    def _losses(self, run: Segment, labels: Tensor) -> Held:
        settings = self.settings
        log_chances = (
            losses.log_stablemax(run.logits) if settings.chances == "stablemax" else run.logits.log_softmax(-1)
        )
        agrees = run.logits.argmax(-1) == labels
        right = (agrees | (labels == 0)).all(-1)
        parts = {
            "answer_loss": (1.0, losses.cross_entropy(log_chances, labels)),
            "halt_loss": (
                settings.halt_weight,
                binary_cross_entropy_with_logits(run.halt, right.float(), reduction="none"),
            ),
        }
        if run.cell_halts is not None:
            each = binary_cross_entropy_with_logits(run.cell_halts, (agrees | (labels == 0)).float(), reduction="none")
            parts["cell_halt_loss"] = settings.cell_halt_weight, each.mean(1)
        if settings.rule_weight:
            rule_loss = losses.rule_loss(log_chances, labels, run.boards.places, self.layout.places)
            parts["rule_loss"] = settings.rule_weight, rule_loss
        if run.penalty is not None:
            weight = settings.divergence_weight if settings.dynamics == "gram" else settings.sensitivity_weight
            parts["penalty_loss"] = weight, run.penalty
        return {
            "loss": torch.stack([weight * part for weight, part in parts.values()]).sum(0),
            **{name: part for name, (_, part) in parts.items()},
            "boards_right": right,
            "cells_right": losses.cell_mean(agrees, labels),
            "halts_right": (run.halt > 0) == right,
        }

    def _spoil(self, answer: Tensor, boards: Boards, noise: Noise) -> Tensor:
        """Some cells of some answers get a random token, so that the network learns to repair them."""
        cells = answer.shape[1]
        spoiled = (noise.uniform(1) < self.settings.repair) & (noise.uniform(cells) < self.settings.repair_cells)
        return torch.where(spoiled, boards.decode(noise.normal(cells, self.layout.vocabulary)), answer)

    def export(self, validation: Dataset) -> Model:
        config = LatentConfig(**self.heading, shape=self.shape, thresholds={"model": 0.0})
        model = Model(self.name, config, devices.to_arrays(self.descent.average))
        if not self.slots.counts.any():  # untrained
            return model
        some = replace(validation, pairs=validation.pairs[:_CALIBRATION_PUZZLES])
        thresholds = latent_thresholds(model, some, max(len(some.pairs) // 16, 1), **self.runtime)
        return replace(model, config=replace(config, thresholds=thresholds))

    def validate(self, model: Model, validation: Dataset) -> dict[str, Any]:
        def penalty(record: Record) -> float:
            # Steps only break ties.
            return (not record.right) * (1 + (record.status == "solved")) + 1e-3 * record.steps / self.shape.segments

        return solve_unseen(model, validation, penalty, search="plain", **self.runtime)

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self.slots.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self.slots.restore(state)


def _descent(network: Trm, settings: LatentSettings, dtype: torch.dtype) -> Descent:
    rest = dict(network.named_parameters())
    optimisers: list[torch.optim.Optimizer] = []
    signed = ["prefix"] if settings.prefix and settings.prefix_rate else []
    if signed:
        optimisers.append(SignDescent([rest.pop("prefix")], settings.prefix_rate, settings.prefix_decay))
    if settings.muon:
        groups = [
            {"params": [rest.pop(name)], "slices": 3 * settings.heads if ".qkv." in name else 1}
            for name in list(rest)
            if "core." in name and rest[name].ndim == 2
        ]
        rates = settings.muon_rate, settings.muon_decay
        optimisers.append(SlicedMuon(groups, *rates, momentum=settings.muon_momentum, dtype=dtype, rounds=3))
    if settings.optimiser == "adamw":
        adam = torch.optim.AdamW(
            rest.values(), settings.learning_rate, BETAS, settings.adam_epsilon, settings.weight_decay
        )
        optimisers.append(adam)
    else:
        optimisers.append(AdamAtan2(rest.values(), settings.learning_rate, settings.weight_decay))
    return Descent(network, optimisers, settings.clip, settings.ema, signed)
