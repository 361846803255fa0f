"""A run's folder: the best model, the last one, the metrics, the curve, and a checkpoint to resume from.

The checkpoint is one file, and all the others are written from it, so a kill at any moment is harmless.
"""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mullover import settings, storage
from mullover.errors import MulloverError
from mullover.models.config import FORMAT_VERSION, build_config
from mullover.models.model import Model
from mullover.training.curve import draw_curve

CHECKPOINT, METRICS, CURVE, LAST = "checkpoint.safetensors", "metrics.jsonl", "curve.png", "last"


@dataclass
class History:
    """What the loop knows of a run, beside the recipe's own state."""

    format_version: int
    identity: dict[str, Any]  # what a resumed run must share with this one
    steps: int | None  # the length that was asked for: this or the next
    minutes: float | None = None
    preset: str | None = None  # that the run was started with
    inputs: dict[str, Any] = field(default_factory=dict)  # the files and the task's options, for resuming
    step: int = 0
    seconds: float = 0.0
    update_seconds: float = 0.0  # without validating and saving
    flops: float = 0.0  # of the updates
    metrics: tuple[Any, ...] = ()
    recent: tuple[Any, ...] = ()  # each update's metrics since the last row


@dataclass
class Checkpoint:
    history: History
    best: Model | None = None
    recipe: dict[str, np.ndarray] = field(default_factory=dict)


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    best = checkpoint.best
    record = {"history": settings.plain(checkpoint.history), "best": best and settings.plain(best.config)}
    tensors = {f"recipe/{name}": array for name, array in checkpoint.recipe.items()}
    tensors |= {f"best/{name}": array for name, array in (best.tensors if best else {}).items()}
    storage.save_tensors(
        folder / CHECKPOINT, tensors | {"record": np.frombuffer(json.dumps(record).encode(), np.uint8)}
    )
    _write_metrics(folder, checkpoint.history)


@contextlib.contextmanager
def reopen(folder: Path) -> Iterator[Checkpoint]:
    """The run's checkpoint, read once no other process can change it."""
    if not (folder / CHECKPOINT).is_file():
        raise MulloverError(f"there is no run to resume in {folder}: it has no {CHECKPOINT}")
    with storage.claim(folder):
        yield _load_checkpoint(folder)


def _load_checkpoint(folder: Path) -> Checkpoint:
    tensors = storage.load_tensors(folder / CHECKPOINT)
    if "record" not in tensors:
        raise MulloverError(f"{folder / CHECKPOINT} is not a checkpoint of mullover's")
    record = json.loads(tensors["record"].tobytes())
    if record["history"]["format_version"] != FORMAT_VERSION:
        raise MulloverError(f"a later mullover wrote the run in {folder}; upgrade to resume it")

    def part(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}

    best = record["best"] and Model(str(folder), build_config(record["best"], CHECKPOINT), part("best/"))
    return Checkpoint(settings.build(History, record["history"], CHECKPOINT), best, part("recipe/"))


def publish(folder: Path, history: History, best: Model, last: Model) -> None:
    """Write what users open."""
    best.save(folder)
    last.save(folder / LAST)
    _write_metrics(folder, history)
    storage.write_whole(folder / CURVE, draw_curve(history.metrics))


def _write_metrics(folder: Path, history: History) -> None:
    storage.write_whole(folder / METRICS, "".join(json.dumps(row) + "\n" for row in history.metrics))
