"""An evaluation's folder: what was asked, a record for each puzzle as it ends, and the summary."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from mullover import storage
from mullover.errors import MulloverError
from mullover.evaluation.scores import Record

FORMAT_VERSION = 1
SETUP, RECORDS, SUMMARY = "setup.json", "records.jsonl", "summary.json"


class Journal:
    def __init__(self, folder: Path, file: BinaryIO) -> None:
        self.folder, self._file = folder, file
        self._read_to_end = False

    def earlier(self) -> Iterator[tuple[Record, float]]:
        """Each stored record, with the seconds that the evaluation had taken by then."""
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):  # cut short by a kill
                self._file.truncate(self._file.tell() - len(line))
                break
            try:
                values = json.loads(line)
                seconds = float(values.pop("seconds"))
                yield Record(**values), seconds
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise MulloverError(f"line {number} of {self.folder / RECORDS} is damaged") from error
        self._read_to_end = True

    def add(self, record: Record, seconds: float) -> None:
        self._file.write(json.dumps(vars(record) | {"seconds": round(seconds, 4)}).encode() + b"\n")
        self._file.flush()

    def conclude(self, summary: dict[str, Any]) -> None:
        if self._read_to_end:  # a look at fewer puzzles leaves the summary of them all
            storage.write_whole(self.folder / SUMMARY, json.dumps(summary, indent=2) + "\n")


@contextlib.contextmanager
def open_journal(folder: Path, setup: dict[str, Any]) -> Iterator[Journal]:
    """Begin in an empty folder, or go on in one that was begun with the same `setup`."""
    setup = {"format_version": FORMAT_VERSION} | setup
    with storage.claim_for(folder, SETUP, setup, "evaluation"), (folder / RECORDS).open("a+b") as file:
        yield Journal(folder, file)
