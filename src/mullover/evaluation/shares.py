"""One evaluation in one process or several.

Of n processes, each reads the whole input and solves every n-th puzzle. The first keeps the ledger, and so the folder.
The others send it their records many times a second, and go on solving meanwhile.
"""

import contextlib
import gc
import time
from collections.abc import Iterator
from concurrent.futures import Future
from itertools import chain, islice
from typing import NamedTuple

from mullover import settings
from mullover.data.sources import Entry, Source, describe, is_stream
from mullover.errors import MulloverError
from mullover.evaluation.ledger import Ledger
from mullover.evaluation.scores import Record, record_of
from mullover.solver import Solver
from mullover.team import Team

_EXCHANGE_EVERY = 0.02  # seconds


class _News(NamedTuple):
    records: list[Record]
    length: int | None  # of the input, once this process has finished its share
    done: int  # the ledger's count


def require_shareable(team: Team, source: Source) -> None:
    if team.size > 1 and is_stream(source):
        raise MulloverError(f"each process reads the puzzles for itself, so it needs a file and not {describe(source)}")


def require_same_setup(team: Team, solver: Solver) -> None:
    if team.size > 1:
        first, *others = team.exchange(solver.setup())
        for rank, other in enumerate(others, 1):
            if changed := settings.differences(first, other):
                raise MulloverError(f"process {rank} is set up otherwise than the first: {'; '.join(changed)}")


@contextlib.contextmanager
def _collecting_seldom(batch: int) -> Iterator[None]:
    """A GPU's thousands of searches would have Python look for garbage among them over and over."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], 32 * batch))
    try:
        yield
    finally:
        gc.set_threshold(*before)


class Share:
    """One process's part. Only the first has a ledger."""

    def __init__(self, team: Team, solver: Solver, entries: Iterator[Entry], ledger: Ledger | None) -> None:
        self._team, self._solver, self._ledger = team, solver, ledger
        stored = (ledger.done, set(ledger.waiting)) if ledger else (0, set())
        self._done, self._stored = team.exchange(stored)[0]
        self._entries = islice(
            ledger.entries if ledger else entries, self._done - (ledger.start if ledger else 0), None
        )
        self._read, self._under_way, self._held_back = self._done, 0, False
        # What was stored counts for the process that would otherwise have solved it.
        self._counts = [len(range(rank, self._done, team.size)) for rank in range(team.size)]
        for index in self._stored:
            self._counts[index % team.size] += 1

    def solve(self) -> list[int]:
        """Returns how many puzzles were in each process's share."""
        team, solver, ledger = self._team, self._solver, self._ledger
        first = list(islice(self._entries, 1))
        solver.warm_up(first)  # so that the time is that of solving, not of loading or compiling the kernel
        team.exchange(None)
        before = max([ledger.seconds, *(timed.seconds for timed in ledger.waiting.values())]) if ledger else 0.0
        self._origin, due = time.perf_counter() - before, 0.0
        unsent: list[Record] = []
        exchange: Future[list[_News]] | None = None
        rounds = solver.as_finished(self._own(chain(first, self._entries)))
        with contextlib.closing(rounds), _collecting_seldom(solver.engine.reasoner.batch):
            while True:
                finished = next(rounds, None)
                self._under_way -= len(finished or ())
                unsent += [record_of(entry, result, solver.model) for entry, result in finished or ()]
                if ledger and unsent:
                    self._enter(unsent, 0)
                    unsent, self._done = [], ledger.done
                idle = finished is None or (self._held_back and not self._under_way)
                if exchange is None and (idle or time.perf_counter() > due):
                    exchange = team.post(_News(unsent, self._read if finished is None else None, self._done))
                    unsent, due = [], time.perf_counter() + _EXCHANGE_EVERY
                if exchange is not None and (idle or exchange.done()):
                    if self._hear(exchange.result()):
                        return self._counts
                    exchange = None

    def _own(self, entries: Iterator[Entry]) -> Iterator[tuple[int, Entry] | None]:
        """This process's puzzles, and None while it is so far ahead of a slow one that memory would grow."""
        rank, size = self._team.rank, self._team.size
        window = self._solver.engine.window * size
        for index, entry in enumerate(entries, self._read):
            while index >= self._done + window:
                self._held_back = True
                yield None
            self._read, self._held_back = index + 1, False
            if index % size == rank and index not in self._stored:
                self._under_way += 1
                yield index, entry

    def _hear(self, news: list[_News]) -> bool:
        """Returns whether all have finished."""
        for rank, (records, length, _) in enumerate(news):
            self._enter(records, rank)
            if self._ledger and length is not None:
                self._ledger.require_length(length, rank)
        self._done = self._ledger.done if self._ledger else news[0].done
        return all(item.length is not None for item in news)

    def _enter(self, records: list[Record], rank: int) -> None:
        self._counts[rank] += len(records)
        if self._ledger and records:
            self._ledger.add(records, time.perf_counter() - self._origin, rank)
