"""The array folders of HRM, TRM and ICS: `dataset.json` beside `all__inputs.npy`, `all__labels.npy` and indices."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mullover.errors import MulloverError
from mullover.tasks.base import Example, Invalid, Task

INPUTS = "all__inputs.npy"


def read_arrays(task: Task[Any], folder: Path) -> Iterator[Example[Any] | Invalid]:
    """One puzzle of each group, whose other members only restate it. An entry's line is its group's number."""
    inputs = _load(folder / INPUTS, 2)
    labels = _load(folder / "all__labels.npy", 2) if (folder / "all__labels.npy").exists() else None
    if labels is not None and labels.shape != inputs.shape:
        raise MulloverError(f"in {folder}, the inputs have the shape {inputs.shape} and the labels {labels.shape}")
    layout, facts = task.layout_of(inputs.shape[1]), _facts(folder / "dataset.json")
    if facts.get("vocab_size", layout.vocabulary) != layout.vocabulary:
        raise MulloverError(
            f"{folder} has {facts['vocab_size']} kinds of token, and {task.name}'s {layout.name} {layout.vocabulary}"
        )
    # ICS may store its labels shifted by a fixed stream, so that they cannot be read by chance.
    shifts = np.random.RandomState(1).randint(0, 65536, layout.cells) if facts.get("encoded_labels") else None

    def lines() -> Iterator[str]:
        yield "question,answer"
        for row in _first_rows(folder, len(inputs)):
            label = None if labels is None else labels[row].astype(np.int64)
            if label is not None and shifts is not None:
                label = (label - shifts) % layout.vocabulary
            answer = "" if label is None or not label.any() else task.write_tokens(label)
            yield f'"{task.write_tokens(inputs[row].astype(np.int64))}","{answer}"'

    return (replace(entry, line=entry.line - 1) for entry in task.read(lines()))


def _first_rows(folder: Path, rows: int) -> np.ndarray:
    paths = folder / "all__group_indices.npy", folder / "all__puzzle_indices.npy"
    if not all(path.exists() for path in paths):
        return np.arange(rows)
    groups, puzzles = (_load(path, 1) for path in paths)
    for starts, end in ((groups, len(puzzles) - 1), (puzzles, rows)):
        if not len(starts) or starts[0] != 0 or starts[-1] != end or (starts[1:] <= starts[:-1]).any():
            raise MulloverError(f"the group and puzzle indices in {folder} do not fit its {rows:,} rows")
    first: np.ndarray = puzzles[groups[:-1]]
    return first


def _load(path: Path, axes: int) -> np.ndarray:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise MulloverError(f"cannot read {path} as an array of numbers: {error}") from error
    if not isinstance(array, np.ndarray) or array.ndim != axes or array.dtype.kind not in "iu":
        raise MulloverError(f"{path} must hold whole numbers on {axes} axes")
    return array


def _facts(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise MulloverError(f"cannot read {path}: {error}") from error
