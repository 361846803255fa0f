"""Wherever the puzzles are, as a stream of entries."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import numpy as np

from mullover.data.arrays import INPUTS, read_arrays
from mullover.data.hub import Address
from mullover.errors import MulloverError
from mullover.tasks.base import Example, Invalid, Task

# A path; a data set's Hugging Face name; "-" for standard input; the text of a file;
# or its lines, each a string or a row of cells.
Source: TypeAlias = str | os.PathLike[str] | Iterable[Any]
Entry: TypeAlias = Example[Any] | Invalid

LONGEST_LINE = 10_000_000
_FILE_NAME = re.compile(r"[^\n,]{0,250}\.(?![xX]+$)[A-Za-z]{2,10}")


def read_entries(task: Task[Any], source: Source, split: str = "test") -> Iterator[Entry]:
    """Raises at once if the source cannot be read or holds no puzzle; then streams.

    `split` is the part to take from a whole data set.
    """
    missing = isinstance(source, str) and (is_file(source) or Address.parse(source)) and not os.path.lexists(source)
    # A puzzle may look like the name of a file or a data set.
    if missing and isinstance(next(task.read([str(source)]), None), Example):
        source = [source]
    name, source = describe(source), _locate(source, split)
    if isinstance(source, Path) and source.is_dir():
        entries = read_arrays(task, source)
    else:
        entries = task.read(_lines(source, name))
    wanted = "train" if split == "train" else "test"
    entries = (entry for entry in entries if entry.split in (None, wanted))
    first = next(entries, None)
    if first is None and isinstance(source, str) and not is_file(source) and source != "-":
        raise MulloverError(f"{source[:100]!r} is neither a file nor a {task.name} puzzle")
    if first is None:
        raise MulloverError(f"{name} holds no {task.name} puzzle")
    return chain([first], entries)


def is_stream(source: Source) -> bool:
    """Whether it is standard input or a pipe, which can be read only once."""
    return isinstance(source, str | os.PathLike) and (source == "-" or (is_file(source) and Path(source).is_fifo()))


def rereadable(source: Source) -> Source:
    """Standard input, a pipe or an iterator is read into a list."""
    if is_stream(source):
        return list(_lines(source, describe(source)))
    return list(source) if isinstance(source, Iterator) else source


def _locate(source: Source, split: str) -> Source:
    """The file or the array folder that a data set's name or folder stands for."""
    if address := Address.parse(source):
        path = address.fetch(
            "dataset", [f"{split}.csv", f"{split}/all__*", f"{split}/dataset.json", "all__*", "dataset.json"]
        )
    elif isinstance(source, str | os.PathLike) and is_file(source):
        path = Path(source)
    else:
        return source
    if not path.is_dir() or (path / INPUTS).is_file():
        return path
    for part in (path / f"{split}.csv", path / split / INPUTS):
        if part.is_file():
            return part if part.suffix == ".csv" else part.parent
    raise MulloverError(f"{source} is a folder without {split}.csv, {split}/{INPUTS} or {INPUTS}; name a file in it")


def describe(source: Source) -> str:
    if is_file(source) or Address.parse(source):
        return str(source)
    return "standard input" if isinstance(source, str) and source == "-" else "the input"


def is_file(source: Source) -> bool:
    """Whether it is meant as a file, which need not exist."""
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    # Unlike Path.exists, this takes a puzzle that is too long for a file's name.
    exists = source.strip(".") != "" and os.path.exists(source)  # noqa: PTH110
    return exists or (len(source) < 256 and bool(_FILE_NAME.fullmatch(source)))


def _lines(source: Source, name: str) -> Iterator[str]:
    # A stray byte spoils its own line, most often a comment, and not the file.
    try:
        if isinstance(source, str) and source == "-":
            with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as stream:
                yield from _read(stream, name)
        elif isinstance(source, str | os.PathLike) and is_file(source):
            with Path(source).open(encoding="utf-8-sig", errors="replace") as stream:
                yield from _read(stream, name)
        elif isinstance(source, str):
            yield from _read(io.StringIO(source, newline=None), name)
        else:
            yield from _object_lines(source)
    except OSError as error:
        raise MulloverError(f"cannot read {name}: {error.strerror or error}") from error


def _object_lines(source: object) -> Iterator[str]:
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise MulloverError(f"puzzles come as a path, a text or a list, not as {type(source).__name__}")
    items = iter([source] if isinstance(source, Mapping) else source)
    for item in items:
        yield from _item_lines([item, *items] if isinstance(item, Integral) else item)  # a flat list of cells


def _item_lines(item: Any) -> list[str]:
    if isinstance(item, str):
        return item.lstrip("\ufeff").splitlines() or [""]
    if isinstance(item, Mapping):
        return [json.dumps(dict(item), default=lambda value: np.asarray(value).tolist())]
    if not isinstance(item, Iterable) or isinstance(item, bytes):
        raise MulloverError(f"each item must be a puzzle's text, a row of cells or a grid, not {item!r}")
    cells = list(item)
    if any(isinstance(cell, Iterable) and not isinstance(cell, str) for cell in cells):
        return [*chain.from_iterable(map(_item_lines, cells)), ""]
    return [",".join("." if cell is None or cell == "" else str(cell) for cell in cells)]


def _read(stream: TextIO, name: str) -> Iterator[str]:
    while line := stream.readline(LONGEST_LINE + 1):
        if "\0" in line:
            raise MulloverError(f"{name} is not UTF-8 text (is it UTF-16, or a workbook?); save it as UTF-8")
        if len(line) > LONGEST_LINE:
            raise MulloverError(f"{name} has a line of more than {LONGEST_LINE:,} characters")
        yield line.rstrip("\n").lstrip("\ufeff")
