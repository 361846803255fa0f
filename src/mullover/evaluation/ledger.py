"""An evaluation's account. Records come from the folder and from any process, in any order, and leave in order."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mullover.data.sources import Entry
from mullover.errors import MulloverError
from mullover.evaluation.journal import Journal, Timed
from mullover.evaluation.scores import Record, Scores
from mullover.tasks.base import Example, Task


class Ledger:
    """Making one takes in what the journal holds. `entries` are then the input from the index `start`."""

    def __init__(
        self, task: Task[Any], entries: Iterator[Entry], journal: Journal | None, progress: Callable[[Record], None]
    ) -> None:
        self.scores, self.seconds = Scores(), 0.0
        self.done = 0  # puzzles from the first that all have their records
        self.waiting: dict[int, Timed] = {}
        self._task, self._journal, self._progress = task, journal, progress
        for timed, entry in zip(journal.earlier() if journal else (), entries, strict=False):
            self._hold_to_folder(timed.record, entry)
            self._count(timed)

        self.start = self._read = self.done
        self.entries, self._unread = itertools.tee(entries)
        self._open: dict[int, Entry] = {}  # read, and not yet counted
        for timed in journal.earlier_ahead(self.done) if journal else ():
            if (later := self._entry(timed.record.index)) is not None:  # else it lies beyond a lower limit
                self._hold_to_folder(timed.record, later)
                self.waiting[timed.record.index] = timed
        self._pass_on([])

    def add(self, records: Sequence[Record], seconds: float, rank: int) -> None:
        """Take in what the process of that rank has finished."""
        for record in records:
            entry = self._entry(record.index)
            if rank and (entry is None or not self._is_of(record, entry)):
                raise _other_input(rank, f"puzzle {record.index + 1:,} differs")
        new = [Timed(record, seconds) for record in records]
        self.waiting.update((timed.record.index, timed) for timed in new)
        self._pass_on(new)

    def require_length(self, length: int, rank: int) -> None:
        """The process of that rank has found so many puzzles in its input."""
        if self._entry(length) is not None or self._read != length:
            raise _other_input(rank, f"it has {length:,} puzzles")

    def _pass_on(self, new: Sequence[Timed]) -> None:
        in_turn, index = [], self.done
        while index in self.waiting:
            in_turn.append(self.waiting.pop(index))
            del self._open[index]
            index += 1
        if self._journal:
            self._journal.add(in_turn, (timed for timed in new if timed.record.index > index))
        for timed in in_turn:
            self._count(timed)

    def _count(self, timed: Timed) -> None:
        self.scores.add(timed.record)
        self.done, self.seconds = self.done + 1, max(self.seconds, timed.seconds)
        self._progress(timed.record)

    def _entry(self, index: int) -> Entry | None:
        while self._read <= index and (entry := next(self._unread, None)) is not None:
            self._open[self._read] = entry
            self._read += 1
        return self._open.get(index)

    def _is_of(self, record: Record, entry: Entry) -> bool:
        now = (self._task.write(entry.puzzle), entry.label) if isinstance(entry, Example) else (None, None)
        return (record.question, record.label) == now

    def _hold_to_folder(self, record: Record, entry: Entry) -> None:
        if self._journal and not self._is_of(record, entry):
            raise MulloverError(
                f"{self._journal.folder} holds an evaluation of other puzzles or labels: line {entry.line} differs"
            )


def _other_input(rank: int, how: str) -> MulloverError:
    return MulloverError(f"process {rank} reads other puzzles or labels than the first process: {how}")
