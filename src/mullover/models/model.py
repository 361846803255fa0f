"""A model as it is stored: a folder with `model.safetensors` and `config.json`. Neither holds code."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mullover import settings, storage
from mullover.errors import MulloverError
from mullover.models.config import FORMAT_VERSION, Config, build_config
from mullover.models.reasoner import Reasoner, Runtime

CONFIG, WEIGHTS = "config.json", "model.safetensors"
SHIPPED = Path(__file__).parent / "weights"
_BUFFERS = ("start", "prefix")  # a latent reasoner's initial states and puzzle vector, which its papers count apart

Cells: TypeAlias = Any  # a cell's class or its name, a list of those, or None


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    config: Config
    tensors: dict[str, np.ndarray]

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.config.recipe} for {self.config.task}, {self.parameters:,} parameters>"

    @property
    def parameters(self) -> int:
        return sum(array.size for name, array in self.tensors.items() if name not in _BUFFERS)

    def info(self) -> dict[str, Any]:
        buffers = sum(array.size for array in self.tensors.values()) - self.parameters
        sizes = {"parameters": self.parameters, "buffers": buffers, "flops_per_step": self.config.flops_per_step}
        return {"name": self.name} | sizes | dict(settings.plain(self.config))

    def reasoner(self, device: str = "auto", threads: int | None = None, **options: Any) -> Reasoner[Any]:
        """The model made ready to run. The arguments are those of `Runtime`."""
        return self.config.reasoner(self.checked_tensors(), Runtime(device, threads, **options))

    def checked_tensors(self) -> dict[str, np.ndarray]:
        """Loading cannot check those of a user's cell, whose code is not yet at hand."""
        if self.config.cell:
            check_tensors(self.config, self.tensors, f"the model {self.name}", f"the cell {self.config.cell}")
        return self.tensors

    def in_bf16(self) -> "Model":
        """The same with its weights rounded, which halves its file."""
        if self.config.layout is None:
            raise MulloverError("a narrower's weights are always fp32")
        return replace(self, tensors={name: array.astype(storage.bfloat16()) for name, array in self.tensors.items()})

    def save_new(self, folder: Path) -> None:
        """Into a folder that holds nothing, and that no other process is writing to."""
        with storage.claim(folder):
            storage.require_new(folder)
            self.save(folder)

    def save(self, folder: str | Path) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        storage.save_tensors(folder / WEIGHTS, self.tensors)
        storage.write_whole(folder / CONFIG, json.dumps(settings.plain(self.config), indent=2) + "\n")


def name_cells(cells: Cells) -> list[str]:
    """Bring in the cells that the user has named, and return the names that models know them by."""
    if not cells:
        return []
    from mullover.models.latent.cells import name_cell

    return [name_cell(cell) for cell in (cells if isinstance(cells, list | tuple) else [cells])]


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
        # The tests check the shipped ones, since a latent model's check imports PyTorch. A cell's waits for its code.
        if folder.parent != SHIPPED and not config.cell:
            check_tensors(config, tensors, WEIGHTS, CONFIG)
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
    return build_config(values, CONFIG)


def check_tensors(config: Config, tensors: dict[str, np.ndarray], weights_file: str, config_file: str) -> None:
    """The narrower's kernel checks no bounds, so everything that it relies on is checked here."""
    found = {name: array.shape for name, array in tensors.items()}
    expected, types = config.tensor_shapes(), ["float32"] if config.layout is None else ["float32", "bfloat16"]
    for name in sorted(expected.keys() | found.keys()):
        if found.get(name) != expected.get(name):
            has, needs = found.get(name, "absent"), expected.get(name, "absent")
            raise MulloverError(f"{name} is {has} in {weights_file}, and {needs} according to {config_file}")
        if tensors[name].dtype.name not in types or not np.isfinite(tensors[name]).all():
            raise MulloverError(f"{name} must hold finite numbers of type {' or '.join(types)}")
