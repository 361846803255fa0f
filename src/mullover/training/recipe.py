"""The interface between the training loop and a way of training."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mullover.data.dataset import Dataset
from mullover.errors import require_at_least
from mullover.models.model import Model
from mullover.settings import plain
from mullover.tasks.base import Task


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the loop itself needs. Each recipe's settings extend these."""

    machine_only: ClassVar[tuple[str, ...]] = ()  # the settings that a resumed run may change

    default_steps: int = 5000  # the run's length, unless steps or minutes are given
    validate_every: int = 500  # updates
    validation_puzzles: int = 1000  # the most that one validation solves
    generated_puzzles: int = 1000  # to train on when no file is given
    sample: int | None = None  # train on so many of the file's puzzles, drawn by the seed

    def __post_init__(self) -> None:
        require_at_least(0, default_steps=self.default_steps)
        require_at_least(1, validate_every=self.validate_every, validation_puzzles=self.validation_puzzles)
        require_at_least(1, generated_puzzles=self.generated_puzzles, sample=self.sample)

    @property
    def takes_sketches(self) -> bool:
        """Whether generated training puzzles may have several solutions."""
        return False

    def lasting(self) -> dict[str, Any]:
        return {name: value for name, value in plain(self).items() if name not in self.machine_only}


class Recipe(ABC):
    """A network, its objective and its optimiser, at some point of a run."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    defaults: ClassVar[Mapping[str, Any]] = {}  # where they are not those of `settings_type`
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]
    takes_cell: ClassVar[bool] = False
    shares_work: ClassVar[bool] = False  # whether processes can split its batch

    data: Dataset
    hardware: str  # its device and precision

    @staticmethod
    def task_defaults(task: Task[Any], preset: str | None) -> Mapping[str, Any]:
        """Further changes to the defaults and the preset, for this task."""
        return {}

    @abstractmethod
    def __init__(self, settings: Any, data: Dataset, seed: int, device: str) -> None: ...

    @property
    def heading(self) -> dict[str, Any]:
        """What every model's config says of its task and recipe."""
        return {"task": self.data.task.name, "facts": dict(self.data.task.facts), "recipe": self.name}

    def check(self, validation: Dataset) -> None:  # noqa: B027
        """Raise if the model could not be validated on these puzzles."""

    @abstractmethod
    def update(self, step: int, done: float) -> dict[str, float]:
        """Make the update of that number, from 0, with that share of the run behind it.

        Returns its metrics, among them "loss" and "flops". Raises `Diverged`, after which only `export` is called.
        """

    @abstractmethod
    def export(self, validation: Dataset) -> Model:
        """The model as it stands, with its judge calibrated. Training goes on as if this had not been called."""

    @abstractmethod
    def validate(self, model: Model, validation: Dataset) -> dict[str, Any]:
        """Its scores, among them "accuracy", and the "penalty" that is lowest for the best model."""

    @abstractmethod
    def state(self) -> dict[str, np.ndarray]:
        """Everything that later updates depend on."""

    @abstractmethod
    def restore(self, state: Mapping[str, np.ndarray]) -> None: ...
