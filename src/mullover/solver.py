"""A task, a model, a search and a judge, checked against each other and ready for puzzles."""

import contextlib
import functools
import hashlib
import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from mullover import settings, storage
from mullover.data.sources import Entry
from mullover.errors import MulloverError, require_between, require_whole
from mullover.models.model import Cells, Model, load, name_cells, shipped
from mullover.models.reasoner import Runtime
from mullover.results import Result
from mullover.search import get_search
from mullover.search.base import Attempt, Judge, Meter, Search, settings_of
from mullover.search.engine import Engine
from mullover.search.ensemble import Ensemble
from mullover.search.judges import CheckerJudge, get_judge
from mullover.tasks import get_task
from mullover.tasks.base import Example, Invalid, Task

Models: TypeAlias = str | Path | Model | Sequence[str | Path | Model] | None


class Solver:
    """The arguments are those of `mullover.solve`."""

    def __init__(
        self,
        task: str | Task[Any],
        *,
        model: Models = None,
        search: str | Search | None = None,
        judge: str | Judge | None = None,
        cell: Cells = None,
        verifier: Models = None,
        budget: int | None = None,
        flops: float | None = None,
        seed: int = 0,
        device: str = "auto",
        threads: int | None = None,
        precision: str = "auto",
        fused: bool = True,
        trace: bool = False,
        **task_options: Any,
    ) -> None:
        require_whole(1, budget=budget, threads=threads)
        require_whole(0, seed=seed)
        require_between(1, 10**18, flops=flops)
        self.task, runtime = get_task(task, **task_options), Runtime(device, threads, precision, fused)
        name_cells(cell)
        judge = judge or ("verifier" if verifier else "checker" if self.task.has_rules else "model")
        needs_verifier = isinstance(judge, str) and judge.partition(":")[0] == "verifier"
        self.models = _models_for(self.task, model, self.task.name)
        self.verifiers = (
            _models_for(self.task, verifier, f"{self.task.name}-verifier") if verifier or needs_verifier else []
        )
        self.model = self.models[0]
        self.task = self.task.knowing(self.model.config.facts)
        for other in (*self.models, *self.verifiers):
            if other.config.facts != self.model.config.facts:
                raise MulloverError(f"the models {self.model.name} and {other.name} have learned different tasks")

        if len({member.config.family for member in self.models}) > 1:
            raise MulloverError("an ensemble's models must be of one family: all narrowers, or all latent reasoners")
        reasoners = [member.reasoner(**vars(runtime)) for member in self.models]
        self.search = get_search(search, reasoners[0])
        for reasoner in reasoners:
            get_search(self.search, reasoner).check(self.task.encoding, reasoner)
        driver = self.search
        if len(reasoners) > 1:
            offsets = [self.model.config.thresholds["model"] - m.config.thresholds["model"] for m in self.models]
            driver = Ensemble(self.search, list(zip(reasoners, offsets, strict=True)))
        judge = get_judge(judge, self.task, self.model, reasoners[0], self.verifiers, runtime)
        self.engine = Engine(self.task.encoding, reasoners[0], driver, judge)
        self.flops = None if flops is None else int(flops)
        self.budget = budget or (driver.default_budget(reasoners[0]) + judge.steps if flops is None else 2**62)
        self.seed, self.trace = seed, trace

    @property
    def name(self) -> str:
        return "+".join(model.name for model in self.models)

    def describe(self) -> dict[str, Any]:
        """What was asked for."""
        return {
            "task": self.task.name,
            "search": self.search.name,
            "judge": self.engine.judge.name,
            "budget": self.budget,
            "flop_budget": self.flops,
            "seed": self.seed,
            "model_sha256": "+".join(storage.digest(model.tensors) for model in self.models),
            "search_settings": settings_of(self.search) or None,
        }

    def setup(self) -> dict[str, Any]:
        """All that the results depend on. None stands for what is usual."""
        reasoner, models = self.engine.reasoner, self.models
        return (
            self.describe()
            | self.engine.judge.describe()
            | {
                "policy": settings.plain(getattr(self.model.config, "policy", None)),
                "other_thresholds": [model.config.thresholds["model"] for model in models[1:]] or None,
                "device": None if reasoner.device == "cpu" else reasoner.device,
                "precision": None if reasoner.precision == "fp32" else reasoner.precision,
            }
        )

    def run(self, entries: Iterable[Entry], start: int = 0) -> Iterator[tuple[Entry, Result]]:
        """Each entry with its result, in order. `start` is the index of the first."""
        jobs = ((entry, self._attempt_at(entry)) for entry in map(self.admit, entries))
        for index, (entry, attempt) in enumerate(self.engine.run(jobs), start):
            yield entry, self._result_of(index, entry, attempt)

    def as_finished(
        self, admitted: Iterable[tuple[int, Entry] | None]
    ) -> Generator[list[tuple[Entry, Result]], None, None]:
        """As `Engine.as_finished`, for entries that have been through `admit`, each with its index."""
        jobs = (item and (item, self._attempt_at(item[1])) for item in admitted)
        with contextlib.closing(self.engine.as_finished(jobs)) as rounds:
            for over in rounds:
                yield [(entry, self._result_of(index, entry, attempt)) for (index, entry), attempt in over]

    def warm_up(self, entries: Iterable[Entry]) -> None:
        """Take one step on each entry, for nothing but to have the compiled code loaded."""
        checked = map(self.admit, entries)
        list(self.engine.run((None, Attempt(e.puzzle, 0, Meter(1))) for e in checked if isinstance(e, Example)))

    def admit(self, entry: Entry) -> Entry:
        """The entry, made invalid if it is a kind of board that a model does not take."""
        if isinstance(entry, Invalid):
            return entry
        for model in (*self.models, *self.verifiers):
            if not (takes := model.config.layout):
                continue
            if model is self.model:
                entry = replace(entry, puzzle=self.task.encoding.fit(entry.puzzle, takes))
            if (found := self.task.encoding.layout(entry.puzzle)) != takes:
                return Invalid(entry.line, f"the model {model.name} takes {takes.name}, not {found.name}")
        return entry

    def _attempt_at(self, entry: Entry) -> Attempt | None:
        return self._attempt(entry.puzzle) if isinstance(entry, Example) else None

    def _result_of(self, index: int, entry: Entry, attempt: Attempt | None) -> Result:
        if attempt is None:
            return Result(index, "invalid", None, False if self.task.has_rules else None, message=str(entry))
        return self._result(index, attempt)

    def _attempt(self, puzzle: Any) -> Attempt:
        if self.flops is not None and self.engine.reasoner.flops_warning:
            _warn_once(self.engine.reasoner.flops_warning)
        key = hashlib.blake2b(f"{self.seed} {self.task.write(puzzle)}".encode(), digest_size=7).digest()
        return Attempt(puzzle, int.from_bytes(key), Meter(self.budget, self.flops), trace=[] if self.trace else None)

    def _result(self, index: int, attempt: Attempt) -> Result:
        task, best, meter = self.task, attempt.best, attempt.meter
        if best is None:
            verified = False if task.has_rules else None
        elif attempt.accepted and isinstance(self.engine.judge, CheckerJudge):
            verified = True
        else:
            verified = bool(task.check(attempt.puzzle, best.answer)) if task.has_rules else None
        budget = f"{self.budget:,} steps" if meter.steps >= self.budget or not self.flops else f"{self.flops:.3g} FLOPs"
        return Result(
            index=index,
            status="solved" if attempt.accepted else "unsolved",
            answer=None if best is None else task.write_answer(attempt.puzzle, best.answer),
            verified=verified,
            steps=meter.steps,
            flops=meter.flops,
            guesses=attempt.guesses,
            message=None
            if attempt.accepted
            else attempt.gave_up or f"no answer was accepted within the budget of {budget}",
            confidence=float("-inf") if best is None else best.confidence,
            values=None if best is None else best.answer,
            candidates=list(attempt.seen.values()),
            trace=attempt.trace,
            puzzle=attempt.puzzle,
            task=task,
        )


@functools.cache  # a comparison makes many solvers
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _models_for(task: Task[Any], given: Models, usual: str) -> list[Model]:
    if not isinstance(given, str | Path | Model | None) and not (
        isinstance(given, Sequence) and all(isinstance(one, str | Path | Model) for one in given)
    ):
        raise MulloverError(f"a model is a name, a path or a list of those, not {given!r}")
    if not given and usual not in shipped():
        raise MulloverError(f"no model {usual!r} is shipped; train one, and name its folder with --model")
    names = [given] if isinstance(given, str | Path | Model) else given or [f"shipped:{usual}"]
    models = [name if isinstance(name, Model) else load(name) for name in names]
    for model in models:
        config = model.config
        if config.task != task.name:
            instead = f"; the shipped model {usual!r} is" if usual in shipped() else ""
            raise MulloverError(f"the model {model.name} is for {config.task}, not for {task.name}{instead}")
    return models
