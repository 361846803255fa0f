"""Puzzles with answers, checked and held in memory for training."""

import functools
import hashlib
import heapq
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mullover.data.hub import Address
from mullover.data.sources import Entry, Source, describe, read_entries
from mullover.errors import MulloverError
from mullover.tasks.base import Answer, Invalid, PuzzleError, Task

_FAULTS_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Dataset:
    task: Task[Any]
    name: str
    pairs: Sequence[tuple[Any, Answer]]

    @functools.cached_property
    def sha256(self) -> str:
        """Of the puzzles and answers, so it is the same however the file was saved."""
        checksum = hashlib.sha256()
        for puzzle, answer in self.pairs:
            checksum.update(f"{self.task.write(puzzle)},{self.task.write_answer(puzzle, answer)}\n".encode())
        return checksum.hexdigest()


def read_dataset(
    task: Task[Any], source: Source, split: str = "train", sample: int | None = None, seed: int = 0
) -> Dataset:
    """Every row, or each of a seeded sample, must be a puzzle with a right answer; the error lists the others."""
    pairs, faults, entries = [], [], read_entries(task, source, split)
    if sample is not None:
        draws = random.Random(seed)
        entries = iter(sorted(heapq.nsmallest(sample, entries, lambda _: draws.random()), key=lambda entry: entry.line))
    for entry in entries:
        try:
            pairs.append(_pair(task, entry))
        except PuzzleError as error:
            faults.append(f"  line {entry.line}: {error}")
    if faults:
        more = [f"  and {len(faults) - _FAULTS_SHOWN:,} more"] if len(faults) > _FAULTS_SHOWN else []
        raise MulloverError("\n".join([f"cannot train with {describe(source)}:", *faults[:_FAULTS_SHOWN], *more]))
    return Dataset(task, str(source) if Address.parse(source) else Path(describe(source)).name, pairs)


def _pair(task: Task[Any], entry: Entry) -> tuple[Any, Answer]:
    if isinstance(entry, Invalid):
        raise PuzzleError(entry.cause)
    if entry.label is None:
        raise PuzzleError("the puzzle has no answer beside it")
    try:
        answer = task.read_answer(entry.puzzle, entry.label)
    except PuzzleError as error:
        raise PuzzleError(f"the answer is malformed: {error}") from error
    if task.check(entry.puzzle, answer) is False:
        raise PuzzleError("the answer breaks a rule or changes a given")
    return entry.puzzle, answer
