"""`verifier`, rekursiv.ai's transformer, and `verifier-ics`, a solver that is fine-tuned to judge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss
from torch.nn.functional import cross_entropy

from mullover.data.dataset import Dataset
from mullover.errors import MulloverError, require_at_least, require_between
from mullover.models import devices
from mullover.models.config import InspectorConfig, LatentConfig, RollingVerifierConfig
from mullover.models.inspector import InspectorNetwork
from mullover.models.latent.network import Segment, Trm
from mullover.models.latent.noise import Noise
from mullover.models.latent.shape import LatentShape
from mullover.models.latent.variants import new_network
from mullover.models.verifier import InspectorArchitecture, InspectorShape
from mullover.training.verifiers.base import Cases, VerifierRecipe, VerifyingSettings

_SMALL = {"batch": 32, "validation_puzzles": 200, "solver_puzzles": 300}


@dataclass(frozen=True, kw_only=True)
class InspectorSettings(VerifyingSettings, InspectorArchitecture):
    default_steps: int = 16_000
    validate_every: int = 1000
    batch: int = 512
    learning_rate: float = 3e-4
    weight_decay: float = 0.01
    final_rate: float = 0.1
    cell_weight: float = 0.5
    blank_share: float = 0.25  # of the free cells, in the masking objective's pass
    blank_weight: float = 1.0

    def __post_init__(self) -> None:
        VerifyingSettings.__post_init__(self)
        InspectorArchitecture.__post_init__(self)
        require_at_least(0, cell_weight=self.cell_weight, blank_weight=self.blank_weight)
        require_between(0, 1, blank_share=self.blank_share)


class InspectorRecipe(VerifierRecipe):
    name = "verifier"
    settings_type = InspectorSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "small": _SMALL
        | {"width": 48, "blocks": 2, "heads": 3, "expansion": 2, "structured": True, "pooling": "max"}
        | {"quick_start": True, "cell_weight": 5.0, "batch": 16, "learning_rate": 3e-3, "warm_up": 50}
        | {"default_steps": 2000, "validate_every": 500}
    }
    mixture = 0.3, 0.15, 0.25, 0.3
    settings: InspectorSettings
    shape: InspectorShape
    network: InspectorNetwork

    def __init__(self, settings: InspectorSettings, data: Dataset, seed: int, device: str) -> None:
        super().__init__(settings, data, seed, device)
        self.shape = InspectorShape.of(settings, self.layout)
        self.network = devices.seeded(lambda: InspectorNetwork(self.shape), seed).to(self.device)
        self.descent = self.adamw(betas=(0.9, 0.999))
        for block in self.network.blocks if settings.compile else ():
            block.compile()

    @property
    def row_memory(self) -> int:
        shape = self.shape
        return 2 * shape.blocks * shape.layout.cells * (shape.width * (10 + 2 * shape.expansion) + shape.layout.cells)

    def learn(self, cases: Cases) -> dict[str, Tensor]:
        settings, boards, wrong = self.settings, cases.boards, cases.answers != cases.labels
        found = self.network(boards, cases.answers, self.dtype)
        parts = {
            "board_loss": binary_loss(found.right, cases.right, reduction="none"),
            "cell_loss": binary_loss(found.wrong_cells, wrong * (1 - cases.right[:, None]), reduction="none").mean(1),
        }
        loss, flops = parts["board_loss"] + settings.cell_weight * parts["cell_loss"], 3 * self.shape.flops
        if self.network.blank_head is not None:
            blank = boards.free & (Noise(cases.keys).uniform(self.layout.cells) < settings.blank_share)
            features = self.network(boards, torch.where(blank, boards.inputs, cases.answers), self.dtype).features
            each = cross_entropy(self.network.blank_head(features).mT, cases.answers, reduction="none")
            taught = blank & ~wrong
            parts["blank_loss"] = (each * taught).sum(1) / taught.sum(1).clamp(min=1)
            loss, flops = loss + settings.blank_weight * parts["blank_loss"], 2 * flops
        (loss.sum() / settings.batch).backward()  # type: ignore[no-untyped-call]
        return {"loss": loss, **parts, "flops": torch.full_like(loss, flops)}

    def configure(self, thresholds: dict[str, float]) -> InspectorConfig:
        return InspectorConfig(**self.heading, shape=self.shape, thresholds=thresholds)


@dataclass(frozen=True, kw_only=True)
class FineTuningSettings(VerifyingSettings):
    default_steps: int = 8000
    batch: int = 128
    weight_decay: float = 0.1
    segments: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, segments=self.segments)
        if not self.solver:
            raise MulloverError("this recipe fine-tunes a solver; name one with --set solver=NAME|PATH")


class FineTuningRecipe(VerifierRecipe):
    name = "verifier-ics"
    settings_type = FineTuningSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "small": _SMALL
        | {"segments": 2, "learning_rate": 1e-3, "warm_up": 20, "default_steps": 300, "validate_every": 100}
    }
    mixture = 0.5, 0.0, 0.0, 0.5
    settings: FineTuningSettings
    shape: LatentShape
    network: Trm

    def __init__(self, settings: FineTuningSettings, data: Dataset, seed: int, device: str) -> None:
        super().__init__(settings, data, seed, device)
        solver = self.solvers[0]
        assert isinstance(solver.config, LatentConfig)
        self.shape = replace(solver.config.shape, segments=settings.segments)
        if self.shape.dynamics == "gram":
            raise MulloverError("a gram model's halting head cannot train the rest of it; fine-tune another solver")
        self.network = devices.revive(
            lambda: new_network(self.shape), solver.tensors, self.device, empty=not self.shape.cell
        )
        self.descent = self.adamw(frozen=("prefix",) if self.shape.prefix else ())
        if settings.compile:
            self.network.core.compile()

    @property
    def row_memory(self) -> int:
        return self.shape.kept_numbers

    def learn(self, cases: Cases) -> dict[str, Tensor]:
        boards, noise, segments = cases.boards._replace(inputs=cases.answers), Noise(cases.keys), self.shape.segments
        run = Segment(boards, self.network.begin(boards, noise, self.dtype), noise, self.shape.depth)
        total = torch.zeros_like(cases.right)
        for _ in range(segments):
            loss = binary_loss(self.network(run).halt, cases.right, reduction="none") / segments
            (loss.sum() / self.settings.batch).backward()  # type: ignore[no-untyped-call]
            total += loss.detach()
        return {"loss": total, "flops": torch.tensor(run.flops, device=self.device)}

    def configure(self, thresholds: dict[str, float]) -> RollingVerifierConfig:
        return RollingVerifierConfig(**self.heading, shape=self.shape, thresholds=thresholds)
