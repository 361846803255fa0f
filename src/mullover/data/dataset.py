"""Puzzles with answers, checked and held in memory for training."""

import functools
import hashlib
import heapq
import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mullover.data.hub import Address
from mullover.data.sources import Source, describe, read_entries, rereadable
from mullover.errors import MulloverError
from mullover.tasks.base import Answer, Example, Invalid, PuzzleError, Task

_FAULTS_SHOWN = 20
_UNLABELLED = "the puzzle has no answer beside it"


@dataclass(frozen=True, eq=False)
class Dataset:
    task: Task[Any]
    name: str
    pairs: Sequence[tuple[Any, Answer]]
    examples: Sequence[Example[Any]] = ()  # the pairs as they were read, if they were

    def example(self, index: int) -> Example[Any]:
        return self.examples[index] if self.examples else Example(index + 1, self.pairs[index][0])

    def only(self, indices: Sequence[int], name: str | None = None) -> "Dataset":
        return Dataset(self.task, name or self.name, [self.pairs[n] for n in indices], list(map(self.example, indices)))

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
    pairs, examples, faults, entries = [], [], [], read_entries(task, source, split)
    if sample is not None:
        draws = random.Random(seed)
        entries = iter(sorted(heapq.nsmallest(sample, entries, lambda _: draws.random()), key=lambda entry: entry.line))
    for entry in entries:
        if isinstance(entry, Invalid):
            faults.append(entry)
            continue
        try:
            pairs.append(_pair(task, entry))
            examples.append(entry)
        except PuzzleError as error:
            faults.append(entry.fault(str(error)))
    refuse(f"cannot train with {describe(source)}", faults)
    return Dataset(task, str(source) if Address.parse(source) else Path(describe(source)).name, pairs, examples)


def refuse(heading: str, faults: Sequence[Invalid]) -> None:
    """Raise if there are any, and list the first by line."""
    if faults:
        first = sorted(faults, key=lambda fault: fault.line)[:_FAULTS_SHOWN]
        more = [f"and {len(faults) - _FAULTS_SHOWN:,} more"] if len(faults) > _FAULTS_SHOWN else []
        raise MulloverError("\n  ".join([f"{heading}:", *map(str, first), *more]))


def learned(task: Task[Any], source: Source | None) -> tuple[Task[Any], Source | None]:
    """The task once it has learned from its training examples, and a source of those that can be read again."""
    if not task.learns or task.facts:
        return task, source
    if source is None:
        raise MulloverError(f"the task {task.name} is learned from examples, so training needs a file of them")
    source = rereadable(source)
    entries = list(read_entries(task, source, "train"))
    faults = [entry for entry in entries if isinstance(entry, Invalid)]
    faults += [e.fault(_UNLABELLED) for e in entries if isinstance(e, Example) and e.label is None]
    heading, examples = (
        f"cannot train with {describe(source)}",
        [e for e in entries if isinstance(e, Example) and e.label],
    )
    if not examples:
        refuse(heading, faults)
    findings = task.learn(examples)
    refuse(heading, [*faults, *findings.faults])
    logging.getLogger(__name__).warning(findings.report)
    return task.knowing(findings.facts), source


def _pair(task: Task[Any], entry: Example[Any]) -> tuple[Any, Answer]:
    if entry.label is None:
        raise PuzzleError(_UNLABELLED)
    try:
        answer = task.read_answer(entry.puzzle, entry.label)
    except PuzzleError as error:
        raise PuzzleError(f"the answer is malformed: {error}") from error
    if task.has_rules and not task.check(entry.puzzle, answer):
        raise PuzzleError("the answer breaks a rule or changes a given")
    if not task.has_rules and not task.encoding.candidates(entry.puzzle)[range(len(answer)), answer].all():
        raise PuzzleError("the answer changes a given")
    return entry.puzzle, answer
