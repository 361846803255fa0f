"""Solve a set of puzzles and score the answers."""

import contextlib
import time
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from mullover import hardware
from mullover.data.sources import Entry, Source, read_entries
from mullover.errors import MulloverError, require_whole
from mullover.evaluation.journal import Journal, open_journal
from mullover.evaluation.scores import Record, Scores, record_of
from mullover.solver import Solver
from mullover.tasks.base import Example, Task


class Report(dict[str, Any]):
    """The fields of `eval --json`, by key or as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __str__(self) -> str:
        def share(value: float | None) -> str:
            return "no labels" if value is None else f"{value:.2%}"

        def spread(name: str) -> str:
            return "mean {mean:,.1f}, median {p50:,}, 99th percentile {p99:,}, most {max:,}".format(**self[name])

        interval = "95% interval {:.2%} to {:.2%}".format(*self.interval)
        rows = {
            "solved": f"{self.solved:,} of {self.puzzles:,}: {self.accuracy:.2%} ({interval})",
            "accepted": f"{self.accepted:,}, of them wrong: {self.wrong_accepts:,}",
            "invalid": f"{self.invalid:,}",
            "exact match": share(self.exact_match),
            "cells right": share(self.cell_accuracy),
            "steps": spread("steps"),
            "guesses": spread("guesses"),
            "cost": f"{self.flops_per_puzzle / 1e9:.4f} GFLOP a puzzle",
            "time": f"{self.seconds:,.2f} s, {self.puzzles_per_second:,.1f} puzzles/s",
            "setup": f"model {self.model}, search {self.search}, judge {self.judge}, seed {self.seed}",
            "hardware": self.hardware,
        }
        return "\n".join(f"{name:<12} {text}" for name, text in rows.items())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def evaluate(
    task: str | Task[Any],
    source: Source,
    *,
    limit: int | None = None,
    out: str | Path | None = None,
    progress: Callable[[Record], None] = lambda record: None,
    **options: Any,
) -> Report:
    """Score a model on the first `limit` puzzles of `source`.

    It takes the options of `solve`, but the judge is "model" by default. With `out`, each puzzle's record
    is kept in that folder, and a second call goes on where the first one stopped.
    """
    require_whole(1, limit=limit)
    options["judge"] = options.get("judge") or ("verifier" if options.get("verifier") else "model")
    solver = Solver(task, **options)
    engine, model = solver.engine, solver.model
    entries = map(solver.admit, islice(read_entries(solver.task, source), limit))
    asked = solver.describe()

    scores, done, seconds = Scores(), 0, 0.0
    with open_journal(Path(out), solver.setup()) if out else contextlib.nullcontext() as journal:
        for record, seconds in _replay(journal, entries, solver.task) if journal else ():  # noqa: B007
            scores.add(record)
            progress(record)
            done += 1
        first = list(islice(entries, 1))
        solver.warm_up(first)  # so that the time is that of solving, not of loading or compiling the kernel
        origin = time.perf_counter() - seconds
        for entry, result in solver.run(chain(first, entries), done):
            record, seconds = record_of(entry, result, model), time.perf_counter() - origin
            scores.add(record)
            if journal:
                journal.add(record, seconds)
            progress(record)

        reasoner, summary = engine.reasoner, scores.summary()
        timing = {"seconds": seconds, "puzzles_per_second": summary["puzzles"] / max(seconds, 1e-4)}
        threads = reasoner.threads or reasoner.workers
        machine = f"{hardware.processor()}, device {reasoner.device}, {reasoner.precision}, {threads} threads"
        report = Report(summary | timing | {"model": solver.name} | asked | {"hardware": machine})
        if journal:
            journal.conclude(report)
    return report


def _replay(journal: Journal, entries: Iterator[Entry], task: Task[Any]) -> Iterator[tuple[Record, float]]:
    """The stored records, each checked against the entry that it uses up."""
    for (record, seconds), entry in zip(journal.earlier(), entries, strict=False):
        now = (task.write(entry.puzzle), entry.label) if isinstance(entry, Example) else (None, None)
        if (record.question, record.label) != now:
            raise MulloverError(
                f"{journal.folder} holds an evaluation of other puzzles or labels: line {entry.line} differs"
            )
        yield record, seconds
