"""The interface between the training loop and a way of training."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mullover.data.dataset import Dataset
from mullover.errors import require_at_least
from mullover.models.model import Model


@dataclass(frozen=True)
class Settings:
    """What the loop itself needs. Each recipe's settings extend these."""

    validate_every: int = 500  # updates
    validation_puzzles: int = 1000  # the most that one validation solves
    validation_budget: int = 5000  # steps for each of them
    generated_puzzles: int = 1000  # to train on when no file is given

    def __post_init__(self) -> None:
        require_at_least(1, validate_every=self.validate_every, validation_puzzles=self.validation_puzzles)
        require_at_least(1, validation_budget=self.validation_budget, generated_puzzles=self.generated_puzzles)


class Recipe(ABC):
    """A network, its objective and its optimiser, at some point of a run."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]
    default_steps: ClassVar[int]

    @abstractmethod
    def __init__(self, settings: Any, data: Dataset, seed: int, device: str) -> None: ...

    @abstractmethod
    def update(self, step: int) -> dict[str, float]:
        """Make the update of that number, from 0, and return its metrics. "loss" is among them."""

    @abstractmethod
    def export(self, validation: Dataset) -> Model:
        """The model as it stands, with its judge calibrated. Training goes on as if this had not been called."""

    @abstractmethod
    def state(self) -> dict[str, np.ndarray]:
        """Everything that later updates depend on."""

    @abstractmethod
    def restore(self, state: Mapping[str, np.ndarray]) -> None: ...
