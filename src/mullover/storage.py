"""Writing files so that a kill or a second process cannot damage them."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from mullover.errors import MulloverError
from mullover.settings import differences

LOCK = ".lock"
_PARTIAL = ".partial"


def write_whole(path: Path, content: bytes | str) -> None:
    """Afterwards the file holds all of its old content or all of the new."""
    partial = path.with_name(path.name + _PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:  # on a full disk, half a file would only keep it full
        with contextlib.suppress(OSError):
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from error


def holds_files(folder: Path) -> bool:
    """Whether anything is there but our own leftovers."""
    return folder.is_dir() and any(p.name != LOCK and p.suffix != _PARTIAL for p in folder.iterdir())


def require_new(folder: Path, instead: str = "") -> None:
    if holds_files(folder):
        raise MulloverError(f"{folder} is not empty, and nothing is ever overwritten; {instead}choose another folder")


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other runs out of it."""
    import filelock  # slow to import, and solving never needs it

    if folder.exists() and not folder.is_dir():
        raise MulloverError(f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout as error:
        raise MulloverError(f"another process is writing to {folder}") from error
    with held:
        yield


@contextlib.contextmanager
def claim_for(folder: Path, mark: str, setup: Mapping[str, Any], what: str) -> Iterator[None]:
    """Claim an empty folder and note `setup` in its file `mark`, or claim one that was begun with the same."""
    if holds_files(folder) and not (folder / mark).is_file():
        raise MulloverError(f"{folder} holds something other than this {what}; choose another folder")
    with claim(folder):
        if (folder / mark).is_file():
            try:
                changed = differences(dict(json.loads((folder / mark).read_bytes())), setup)
            except (ValueError, TypeError) as error:
                raise MulloverError(f"{folder / mark} is damaged") from error
            if changed:
                raise MulloverError(f"{folder} holds another {what}: {'; '.join(changed)}")
        else:
            write_whole(folder / mark, json.dumps(setup, indent=2) + "\n")
        yield


def folder_name(label: str) -> str:
    """Safe on any system, and different for different labels."""
    safe = re.sub(r"[^a-z0-9=]+", "-", label.lower()).strip("-")[:60] or "arm"
    return safe if safe == label else f"{safe}_{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:6]}"


def beside(file: str | Path, name: str | None) -> str | None:
    """A path that a file mentions, taken as relative to that file. What is no path there stays as it is."""
    return str(path.resolve()) if name and (path := Path(file).parent / name).exists() else name


def digest(tensors: Mapping[str, np.ndarray]) -> str:
    checksum = hashlib.sha256()
    for name in sorted(tensors):
        checksum.update(name.encode() + tensors[name].tobytes())
    return checksum.hexdigest()


def bfloat16() -> type:
    """The type, which NumPy knows only after this slow import."""
    import ml_dtypes

    kind: type = ml_dtypes.bfloat16
    return kind


def save_tensors(path: Path, tensors: Mapping[str, np.ndarray]) -> None:
    arrays = {name: np.array(array, order="C") for name, array in tensors.items()}
    write_whole(path, safetensors.numpy.save(arrays, {"sha256": digest(arrays)}))


def load_tensors(path: Path) -> dict[str, np.ndarray]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if any(file.get_slice(name).get_dtype() == "BF16" for name in file.keys()):  # noqa: SIM118
                bfloat16()
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            expected = (file.metadata() or {}).get("sha256")
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise MulloverError(f"{path.name} cannot be read ({error})") from error
    if expected not in (None, digest(tensors)):
        raise MulloverError(f"{path.name} does not match its own checksum")
    return tensors
