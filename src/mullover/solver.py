"""A task, a model, a search and a judge, checked against each other and ready for puzzles."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mullover.data.sources import Entry
from mullover.errors import MulloverError, require_whole
from mullover.models.model import Model, load, shipped
from mullover.results import Result
from mullover.search import get_search
from mullover.search.base import Attempt, Judge, Search
from mullover.search.engine import Engine
from mullover.search.judges import CheckerJudge, get_judge
from mullover.tasks import get_task
from mullover.tasks.base import Example, Invalid, Task


class Solver:
    """The arguments are those of `mullover.solve`."""

    def __init__(
        self,
        task: str | Task[Any],
        *,
        model: str | Path | Model | None = None,
        search: str | Search | None = None,
        judge: str | Judge | None = None,
        budget: int | None = None,
        seed: int = 0,
        device: str = "auto",
        threads: int | None = None,
        fused: bool = True,
        trace: bool = False,
        **task_options: Any,
    ) -> None:
        require_whole(1, budget=budget, threads=threads)
        require_whole(0, seed=seed)
        self.task = get_task(task, **task_options)
        self.model = _model_for(self.task, model)
        reasoner = self.model.reasoner(device, threads, fused=fused)
        judge = get_judge(judge or ("checker" if self.task.has_rules else "model"), self.task, self.model)
        self.engine = Engine(self.task.encoding, reasoner, get_search(search, reasoner), judge)
        self.budget, self.seed, self.trace = budget or self.engine.search.default_budget, seed, trace

    def run(self, entries: Iterable[Entry], start: int = 0) -> Iterator[tuple[Entry, Result]]:
        """Each entry with its result, in order. `start` is the index of the first."""
        jobs = ((entry, self._attempt(entry.puzzle) if isinstance(entry, Example) else None) for entry in entries)
        for index, (entry, attempt) in enumerate(self.engine.run(jobs), start):
            if attempt is not None:
                yield entry, self._result(index, attempt)
            else:
                assert isinstance(entry, Invalid)
                yield entry, Result(index, "invalid", None, False if self.task.has_rules else None, message=str(entry))

    def warm_up(self, entries: Iterable[Entry]) -> None:
        """Take one step on each entry, for nothing but to have the compiled code loaded."""
        list(self.engine.run((None, Attempt(e.puzzle, 0, budget=1)) for e in entries if isinstance(e, Example)))

    def _attempt(self, puzzle: Any) -> Attempt:
        key = hashlib.blake2b(f"{self.seed} {self.task.write(puzzle)}".encode(), digest_size=7).digest()
        return Attempt(puzzle, int.from_bytes(key), self.budget, trace=[] if self.trace else None)

    def _result(self, index: int, attempt: Attempt) -> Result:
        task, best = self.task, attempt.best
        if best is None:
            verified = False if task.has_rules else None
        elif attempt.accepted and isinstance(self.engine.judge, CheckerJudge):
            verified = True
        else:
            verified = task.check(attempt.puzzle, best.answer)
        out_of_steps = f"no answer was accepted within the budget of {self.budget:,} steps"
        return Result(
            index=index,
            status="solved" if attempt.accepted else "unsolved",
            answer=None if best is None else task.write_answer(attempt.puzzle, best.answer),
            verified=verified,
            steps=attempt.steps,
            flops=attempt.flops,
            guesses=attempt.guesses,
            message=None if attempt.accepted else attempt.gave_up or out_of_steps,
            confidence=float("-inf") if best is None else best.confidence,
            values=None if best is None else best.answer,
            trace=attempt.trace,
            puzzle=attempt.puzzle,
            task=task,
        )


def _model_for(task: Task[Any], model: str | Path | Model | None) -> Model:
    if model is None and task.name not in shipped():
        raise MulloverError(f"no model is shipped for {task.name}; train one, and name its folder")
    if not isinstance(model, Model):
        model = load(f"shipped:{task.name}" if model is None else model)
    if model.config.task != task.name:
        instead = f"; the shipped model {task.name!r} is" if task.name in shipped() else ""
        raise MulloverError(f"the model {model.name} is for {model.config.task}, not for {task.name}{instead}")
    if model.config.shape.signature != task.encoding.signature:
        raise MulloverError(
            f"the model {model.name} takes {model.config.shape.signature}, and the task gives {task.encoding.signature}"
        )
    return model
