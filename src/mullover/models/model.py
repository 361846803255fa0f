"""A model as it is stored: a folder with `model.safetensors` and `config.json`. Neither holds code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mullover import settings, storage
from mullover.errors import MulloverError, require_at_least
from mullover.hardware import usable_cores
from mullover.kernels.forward import Matrix
from mullover.kernels.machine import Policy
from mullover.models.narrower import FusedNarrower
from mullover.models.reasoner import Reasoner
from mullover.models.shape import Shape

FORMAT_VERSION = 1
CONFIG, WEIGHTS = "config.json", "model.safetensors"
SHIPPED = Path(__file__).parent / "weights"


@dataclass(frozen=True)
class Config:
    format_version: int
    task: str
    recipe: str
    family: Literal["narrower"]
    shape: Shape
    policy: Policy
    thresholds: dict[str, float]  # by judge, calibrated on validation
    training: dict[str, Any]  # how it was made, with the data's hash; nothing reads it but people

    def __post_init__(self) -> None:
        if "model" not in self.thresholds:
            raise MulloverError("thresholds lacks one for the judge 'model'")
        check_policy(self.policy)


def check_policy(policy: Policy) -> None:
    require_at_least(1, patience=policy.patience, fewest_drops=policy.fewest_drops)
    require_at_least(1, most_trees=policy.most_trees, restart_after=policy.restart_after)
    require_at_least(0, caution=policy.caution, noise=policy.noise, forgetfulness=policy.forgetfulness)


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    config: Config
    tensors: dict[str, Matrix]

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.config.recipe} for {self.config.task}, {self.parameters:,} parameters>"

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.tensors.values())

    def info(self) -> dict[str, Any]:
        # A narrower's step has no fixed cost: it shrinks with the board.
        summary = {"name": self.name, "parameters": self.parameters, "flops_per_step": None}
        return summary | dict(settings.plain(self.config))

    def reasoner(self, device: str = "auto", threads: int | None = None, *, fused: bool = True) -> Reasoner[Any]:
        """On the CPU this is the fused kernel, unless `fused` is false; elsewhere it is PyTorch."""
        shape, policy, device = self.config.shape, self.config.policy, "cpu" if device == "auto" else device
        if device == "cpu" and fused:
            return FusedNarrower(shape, policy, self.tensors, threads or usable_cores())
        from mullover.models.plain import PlainNarrower  # imports PyTorch

        return PlainNarrower(shape, policy, self.tensors, device)

    def save(self, folder: str | Path) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        storage.save_tensors(folder / WEIGHTS, self.tensors)
        storage.write_whole(folder / CONFIG, json.dumps(settings.plain(self.config), indent=2) + "\n")


def shipped() -> list[str]:
    """The names of the models that come with the package. A task's default has the task's name."""
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{CONFIG}"))


def load(model: str | Path) -> Model:
    """A shipped model by its name, or any model by its folder."""
    name, folder = str(model), Path(model)
    if isinstance(model, str) and model in shipped():
        if (folder / CONFIG).is_file():
            raise MulloverError(
                f"{model!r} is both a shipped model and a folder here; write ./{model} or shipped:{model}"
            )
        folder = SHIPPED / model
    elif name.startswith("shipped:") and name.removeprefix("shipped:") in shipped():
        name = name.removeprefix("shipped:")
        folder = SHIPPED / name
    if not folder.is_dir():
        raise MulloverError(f"no model at {name!r}: give a model's folder, or one of {', '.join(shipped())}")
    try:
        for file in (CONFIG, WEIGHTS):
            if not (folder / file).is_file():
                unfinished = any(folder.glob("checkpoint.*"))
                raise MulloverError(f"it has no {file}" + "; finish its training with --resume" * unfinished)
        config = _read_config(folder / CONFIG)
        tensors = storage.load_tensors(folder / WEIGHTS)
        _check_tensors(config.shape, tensors)
    except MulloverError as error:
        raise MulloverError(f"cannot load the model in {folder}: {error}") from error
    return Model(name, config, tensors)


def _read_config(path: Path) -> Config:
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, OSError, RecursionError) as error:
        raise MulloverError(f"{CONFIG} is not readable JSON ({error})") from error
    version = values.get("format_version") if isinstance(values, dict) else None
    if not isinstance(version, int):
        raise MulloverError(f"{CONFIG} has no format_version, so mullover did not write it")
    if version != FORMAT_VERSION:
        raise MulloverError(f"it has format {version}, and this mullover reads format {FORMAT_VERSION}; upgrade it")
    return settings.build(Config, values, CONFIG)


def _check_tensors(shape: Shape, tensors: dict[str, Matrix]) -> None:
    """The kernel checks no bounds, so everything that it relies on is checked here."""
    found = {name: array.shape for name, array in tensors.items()}
    expected = shape.tensor_shapes()
    for name in sorted(expected.keys() | found.keys()):
        if found.get(name) != expected.get(name):
            has, needs = found.get(name, "absent"), expected.get(name, "absent")
            raise MulloverError(f"{name} is {has} in {WEIGHTS}, and {needs} according to {CONFIG}")
        if tensors[name].dtype != np.float32 or not np.isfinite(tensors[name]).all():
            raise MulloverError(f"{name} must hold finite 32-bit floats")
