"""One training run of an experiment: started, resumed or already done."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mullover import settings, storage
from mullover.data.dataset import learned
from mullover.errors import MulloverError, choose, require_whole
from mullover.tasks import get_task
from mullover.training import run
from mullover.training.descent import Diverged
from mullover.training.loop import Progress
from mullover.training.plan import RECIPES, Plan, make_plan, resolve_settings
from mullover.training.start import Exhausted, train

_CURVE = "step", "update_seconds", "flops", "accuracy"


def require_alone() -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise MulloverError("an experiment's runs are not shared among processes; start it without torchrun")


def require_seeds(seeds: Sequence[int]) -> None:
    if not seeds or len(set(seeds)) < len(seeds) or min(seeds) < 0:
        raise MulloverError(f"seeds must be a list of different numbers from 0, not {list(seeds)}")


@dataclass(frozen=True, kw_only=True)
class Job:
    """The arguments of `train`."""

    task: str
    recipe: str
    preset: str | None = None
    source: str | None = None
    validation: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # the task's
    settings: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0

    def check(self, device: str) -> Plan:
        """Raise what its training would before the first update. It returns a plan with few generated puzzles."""
        require_alone()
        if (self.steps is None) == (self.minutes is None):
            raise MulloverError("each run needs a cap: give either steps or minutes")
        require_whole(0, seed=self.seed)
        require_whole(1, steps=self.steps)
        if self.minutes is not None and self.minutes <= 0:
            raise MulloverError(f"minutes must be above 0, not {self.minutes}")
        task, kind = get_task(self.task, **self.options), choose("recipe", self.recipe, RECIPES)
        task, _ = learned(task, self.source)
        chosen = resolve_settings(kind, task, {}, self.preset, None, self.settings)
        few = replace(chosen, generated_puzzles=8, validation_puzzles=1)
        plan = make_plan(task, kind, few, self.seed, lambda done: None, self.source, self.validation)
        kind(replace(few, batch=1), plan.data, self.seed, device).check(plan.validation)  # type: ignore[call-arg]
        return replace(plan, settings=chosen)


@dataclass(frozen=True)
class Outcome:
    job: Job
    failure: str | None
    curve: tuple[dict[str, float], ...]  # each validation's update, update_seconds, flops and accuracy
    scores: dict[str, Any] = field(default_factory=dict)  # any that the experiment adds

    def last(self, name: str) -> float:
        return self.curve[-1][name] if self.curve else 0.0


def stored(job: Job, record: Path) -> Outcome | None:
    """The outcome in that file, which must be this job's."""
    if not record.is_file():
        return None
    try:
        outcome = settings.build(Outcome, json.loads(record.read_bytes()), str(record))
    except ValueError as error:
        raise MulloverError(f"{record} is damaged") from error
    if changed := settings.differences(settings.plain(outcome.job), settings.plain(job)):
        raise MulloverError(f"{record} is of another run; choose another folder: {'; '.join(changed)}")
    return outcome


def complete(
    job: Job,
    folder: Path,
    record: Path,
    device: str,
    progress: Callable[[Progress], None],
    score: Callable[[Path], Mapping[str, Any]] = lambda model: {},
) -> Outcome:
    """Train in `folder` unless `record` has the outcome. A run that diverges or runs out of memory has failed."""
    if outcome := stored(job, record):
        return outcome
    arguments = {name: value for name, value in vars(job).items() if name != "options"} | job.options
    failure = None
    try:
        train(out=folder, resume=(folder / run.CHECKPOINT).exists(), device=device, progress=progress, **arguments)
    except (Diverged, Exhausted) as error:
        failure = str(error).split(", so ")[0].splitlines()[0]
    log = (folder / run.METRICS).read_text().splitlines() if (folder / run.METRICS).exists() else []
    curve = tuple({name: row[name] for name in _CURVE} for row in map(json.loads, log) if "accuracy" in row)
    outcome = Outcome(job, failure, curve, {} if failure else dict(score(folder / run.LAST)))
    record.parent.mkdir(parents=True, exist_ok=True)
    storage.write_whole(record, json.dumps(settings.plain(outcome)))
    return outcome
