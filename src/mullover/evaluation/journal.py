"""An evaluation's folder: what was asked, a record for each puzzle as it ends, and the summary."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from mullover import storage
from mullover.errors import MulloverError
from mullover.evaluation.scores import Record

FORMAT_VERSION = 1
SETUP, RECORDS, SUMMARY = "setup.json", "records.jsonl", "summary.json"
AHEAD = "ahead.jsonl"  # records that wait for an earlier puzzle's, in any order; a finished folder has none

_STALE = 10_000  # lines of that file may have been passed on before it is written anew


class Timed(NamedTuple):
    record: Record
    seconds: float  # that the evaluation had taken by then

    def line(self) -> bytes:
        return json.dumps(vars(self.record) | {"seconds": round(self.seconds, 4)}).encode() + b"\n"


class Journal:
    def __init__(self, folder: Path, file: BinaryIO) -> None:
        self.folder, self._file = folder, file
        self._read_to_end = False
        self._ahead: dict[int, bytes] = {}  # the lines that still wait
        self._ahead_file: BinaryIO | None = None
        self._stale = 0

    def earlier(self) -> Iterator[Timed]:
        """The stored records of the first puzzles, in order."""
        yield from _read(self._file, self.folder / RECORDS)
        self._read_to_end = True

    def earlier_ahead(self, first: int) -> list[Timed]:
        """The stored records of puzzles from the index `first`, which is where `earlier` has ended."""
        if not self._read_to_end or not (self.folder / AHEAD).exists():
            return []
        self._ahead_file = (self.folder / AHEAD).open("a+b")
        found = [timed for timed in _read(self._ahead_file, self.folder / AHEAD) if timed.record.index >= first]
        self._ahead = {timed.record.index: timed.line() for timed in found}
        return found

    def add(self, in_turn: Iterable[Timed], ahead: Iterable[Timed]) -> None:
        """Keep the next records in order, and new ones whose turn has not come."""
        waiting = len(self._ahead)
        _append(self._file, b"".join(self._ahead.pop(timed.record.index, b"") or timed.line() for timed in in_turn))
        self._stale += waiting - len(self._ahead)
        if self._stale > _STALE + len(self._ahead):
            self.close()
            storage.write_whole(self.folder / AHEAD, b"".join(self._ahead.values()))
            self._stale = 0
        if lines := {timed.record.index: timed.line() for timed in ahead}:
            self._ahead |= lines
            self._ahead_file = self._ahead_file or (self.folder / AHEAD).open("ab")
            _append(self._ahead_file, b"".join(lines.values()))

    def conclude(self, summary: dict[str, Any]) -> None:
        if self._read_to_end:  # a look at fewer puzzles leaves the summary of them all
            storage.write_whole(self.folder / SUMMARY, json.dumps(summary, indent=2) + "\n")
            if not self._ahead:
                self.close()
                (self.folder / AHEAD).unlink(missing_ok=True)

    def close(self) -> None:
        if self._ahead_file is not None:
            self._ahead_file.close()
            self._ahead_file = None


def _append(file: BinaryIO, content: bytes) -> None:
    try:
        file.write(content)
        file.flush()
    except OSError as error:
        with contextlib.suppress(OSError):
            file.close()  # a later close would try the write again, and its error would hide this one
        raise OSError(error.errno, error.strerror, str(file.name)) from error


def _read(file: BinaryIO, path: Path) -> Iterator[Timed]:
    file.seek(0)
    for number, line in enumerate(file, 1):
        if not line.endswith(b"\n"):  # cut short by a kill
            file.truncate(file.tell() - len(line))
            break
        try:
            values = json.loads(line)
            seconds = float(values.pop("seconds"))
            yield Timed(Record(**values | {"index": int(values["index"])}), seconds)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise MulloverError(f"line {number} of {path} is damaged") from error


@contextlib.contextmanager
def open_journal(folder: Path, setup: dict[str, Any]) -> Iterator[Journal]:
    """Begin in an empty folder, or go on in one that was begun with the same `setup`."""
    setup = {"format_version": FORMAT_VERSION} | setup
    with (
        storage.claim_for(folder, SETUP, setup, "evaluation"),
        (folder / RECORDS).open("a+b") as file,
        contextlib.closing(Journal(folder, file)) as journal,
    ):
        yield journal
