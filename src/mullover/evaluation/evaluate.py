"""Solve a set of puzzles and score the answers."""

import contextlib
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from mullover import hardware
from mullover.data.sources import Source, read_entries
from mullover.errors import require_whole
from mullover.evaluation.journal import open_journal
from mullover.evaluation.ledger import Ledger
from mullover.evaluation.scores import Record
from mullover.evaluation.shares import Share, require_same_setup, require_shareable
from mullover.solver import Solver
from mullover.tasks.base import Task
from mullover.team import Team, alone, together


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
        if len(shares := self.get("puzzles_per_rank", ())) > 1:
            rows["processes"] = f"{len(shares)}, with {' + '.join(f'{count:,}' for count in shares)} puzzles"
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
    shard: bool = True,
    **options: Any,
) -> Report:
    """Score a model on the first `limit` puzzles of `source`.

    It takes the options of `solve`, but the judge is "model" by default. With `out`, each puzzle's record
    is kept in that folder, and a second call goes on where the first one stopped.

    Under torchrun, every process must make the call, takes a share of the puzzles, and gets the report. Only the first
    keeps the folder and hears of `progress`. With `shard` false, this process evaluates alone.
    """
    with together() if shard else alone() as team, contextlib.ExitStack() as held:
        require_whole(1, limit=limit)
        require_shareable(team, source)
        options["judge"] = options.get("judge") or ("verifier" if options.get("verifier") else "model")
        cores = team.cores()
        if team.size > 1 and options.get("threads") is None:
            options["threads"] = cores
        solver = Solver(task, **options)
        entries = map(solver.admit, islice(read_entries(solver.task, source), limit))
        require_same_setup(team, solver)

        journal = held.enter_context(open_journal(Path(out), solver.setup())) if out and team.leads else None
        ledger = Ledger(solver.task, entries, journal, progress) if team.leads else None
        shares = Share(team, solver, entries, ledger).solve()
        report, machines = Report(), _machines(team, solver)
        if ledger:
            report |= ledger.scores.summary()
            report |= {"seconds": ledger.seconds, "puzzles_per_second": ledger.done / max(ledger.seconds, 1e-4)}
            report |= {"puzzles_per_rank": shares, "model": solver.name} | solver.describe() | {"hardware": machines}
        if journal:
            journal.conclude(report)
        return team.exchange(report)[0]


def _machines(team: Team, solver: Solver) -> str:
    """Each kind of machine, with the threads of all the processes on that kind."""
    reasoner, threads = solver.engine.reasoner, Counter[str]()
    own = f"{hardware.processor()}, device {reasoner.device}, {reasoner.precision}"
    for kind, count in team.exchange((own, reasoner.threads or reasoner.workers)):
        threads[kind] += count
    return "; ".join(f"{kind}, {count} threads" for kind, count in threads.items())
