"""Writing files so that a kill or a second process cannot damage them."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from mullover.errors import MulloverError

LOCK = ".lock"
_PARTIAL = ".partial"


def write_whole(path: Path, content: bytes | str) -> None:
    """Afterwards the file holds all of its old content or all of the new."""
    partial = path.with_name(path.name + _PARTIAL)
    with partial.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def holds_files(folder: Path) -> bool:
    """Whether anything is there but our own leftovers."""
    return folder.is_dir() and any(p.name != LOCK and p.suffix != _PARTIAL for p in folder.iterdir())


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


def digest(tensors: Mapping[str, np.ndarray]) -> str:
    checksum = hashlib.sha256()
    for name in sorted(tensors):
        checksum.update(name.encode() + tensors[name].tobytes())
    return checksum.hexdigest()


def save_tensors(path: Path, tensors: Mapping[str, np.ndarray]) -> None:
    arrays = {name: np.array(array, order="C") for name, array in tensors.items()}
    write_whole(path, safetensors.numpy.save(arrays, {"sha256": digest(arrays)}))


def load_tensors(path: Path) -> dict[str, np.ndarray]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            expected = (file.metadata() or {}).get("sha256")
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise MulloverError(f"{path.name} cannot be read ({error})") from error
    if expected not in (None, digest(tensors)):
        raise MulloverError(f"{path.name} does not match its own checksum")
    return tensors
