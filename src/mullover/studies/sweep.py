"""`sweep`: settings by seeds, under a cap for each run."""

import itertools
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mullover import plugins, settings, storage
from mullover.errors import MulloverError, require_whole
from mullover.evaluation.display import markdown_table, mean_and_spread
from mullover.studies.curves import draw_curves, draw_progress
from mullover.studies.runs import Job, Outcome, complete, stored
from mullover.training.loop import Progress

MOST_RUNS = 10_000
FORMAT_VERSION = 1
_MARK = "sweep.json"


@dataclass(frozen=True, kw_only=True)
class Sweep:
    task: str
    recipe: str = "narrower"
    preset: str | None = None
    source: str | None = None
    validation: str | None = None
    steps: int | None = None
    minutes: float | None = None
    seeds: tuple[int, ...] = (0,)
    options: dict[str, Any] = field(default_factory=dict)  # the task's
    settings: dict[str, Any] = field(default_factory=dict)  # of every run
    grid: dict[str, Any] = field(default_factory=dict)  # lists of values; every combination is run
    arms: dict[str, dict[str, Any]] = field(default_factory=dict)  # named changes, each run over the whole grid

    def jobs(self) -> dict[str, list[Job]]:
        """By label, one for each seed. Like any setting, "recipe" and "preset" may vary."""
        grid = settings.dotted(self.grid)
        for name, values in ({"seeds": list(self.seeds)} | grid).items():
            if not isinstance(values, list) or not values or len(set(map(repr, values))) < len(values):
                raise MulloverError(f"{name} must be a list of different values, not {values!r}")
        if (count := len(self.seeds) * max(len(self.arms), 1) * math.prod(map(len, grid.values()))) > MOST_RUNS:
            raise MulloverError(f"a sweep has at most {MOST_RUNS:,} runs, and this one would have {count:,}")
        found = {}
        for (arm, changes), values in itertools.product(
            (self.arms or {"": {}}).items(), itertools.product(*grid.values())
        ):
            point = dict(zip(grid, values, strict=True))
            label = " ".join(
                [arm, *(f"{name}={json.dumps(value, default=str)}".replace('"', "") for name, value in point.items())]
            )
            if both := sorted(settings.dotted(changes).keys() & point.keys()):
                raise MulloverError(f"the arm {arm!r} and the grid both set {', '.join(both)}")
            chosen = settings.dotted(self.settings) | settings.dotted(changes) | point
            kind = {name: chosen.pop(name, getattr(self, name)) for name in ("recipe", "preset")}
            shared = {
                name: getattr(self, name) for name in ("task", "source", "validation", "options", "steps", "minutes")
            }
            job = settings.build(Job, shared | kind | {"settings": chosen}, "a run")
            if (label := label.strip() or job.recipe) in found:
                raise MulloverError(f"two arms are labelled {label!r}")
            found[label] = [replace(job, seed=seed) for seed in self.seeds]
        return found


def sweep(
    spec: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    device: str = "auto",
    progress: Callable[[Progress], None] = lambda progress: None,
) -> dict[str, Any]:
    """Make every run of a TOML file, or of the same as a dictionary, and return what `results.json` holds.

    A second call goes on where the first one stopped, and may have more seeds, values or arms.
    """
    folder, plan = Path(out), _read(spec)
    arms = plan.jobs()
    if not isinstance(spec, Mapping):
        arms = {label: [_beside(spec, job) for job in jobs] for label, jobs in arms.items()}
    # Seed by seed, so that a sweep that is stopped early has every arm.
    order = [(label, jobs[n]) for n in range(len(plan.seeds)) for label, jobs in arms.items()]
    places = [folder / storage.folder_name(label) / f"seed-{job.seed}" for label, job in order]
    for (label, job), place in zip(order, places, strict=True):
        try:
            require_whole(0, seed=job.seed)
            if job.seed == plan.seeds[0]:
                job.check(device)
        except MulloverError as error:
            raise MulloverError(f"in the runs {label!r}: {error}") from error
        stored(job, place.with_suffix(".json"))

    runs: list[tuple[str, Outcome]] = []
    with storage.claim_for(folder, _MARK, {"format_version": FORMAT_VERSION}, "sweep"):
        for number, ((label, job), place) in enumerate(zip(order, places, strict=True)):

            def report(now: Progress, number: int = number, name: str = f"{label}, seed {job.seed}") -> None:
                done = (number + now.done * (now.activity == "training")) / len(order)
                progress(Progress(f"run {number + 1} of {len(order)} ({name}):", done, now.note or now.activity))

            fresh = not place.with_suffix(".json").exists()
            runs.append((label, complete(job, place, place.with_suffix(".json"), device, report)))
            if fresh or len(runs) == len(order):
                results = _report(folder, runs, places)
    return results


def _read(spec: str | Path | Mapping[str, Any]) -> Sweep:
    return settings.build(Sweep, spec if isinstance(spec, Mapping) else settings.read_toml(spec), "the sweep")


def _beside(file: str | Path, job: Job) -> Job:
    """With its paths taken as relative to the file."""

    def found(name: Any) -> Any:
        return (
            list(map(found, name))
            if isinstance(name, list)
            else storage.beside(file, name)
            if isinstance(name, str)
            else name
        )

    models: dict[str, Any] = {
        name: found(job.settings[name]) for name in ("solver", "snapshots") if name in job.settings
    }
    if isinstance(cell := job.settings.get("cell"), str):
        models["cell"] = plugins.beside(file, cell)
    files = {"task": plugins.beside(file, job.task), "source": found(job.source), "validation": found(job.validation)}
    return replace(job, settings=job.settings | models, **files)


def _report(folder: Path, runs: list[tuple[str, Outcome]], places: list[Path]) -> dict[str, Any]:
    arms: dict[str, list[Outcome]] = {}
    for label, outcome in runs:
        arms.setdefault(label, []).append(outcome)
    rows = []
    for label, outcomes in arms.items():
        good = [outcome for outcome in outcomes if not outcome.failure]
        columns = ("accuracy", 100, 1), ("step", 1, 0), ("flops", 1e-12, 2), ("update_seconds", 1, 1)
        figures = [mean_and_spread([o.last(name) for o in good], scale, digits) for name, scale, digits in columns]
        rows.append([label, str(len(outcomes)), str(len(outcomes) - len(good)), *figures])
    table = markdown_table(["Arm", "Runs", "Failed", "Final validation (%)", "Updates", "TFLOP", "Seconds"], rows)
    listed = [
        {"label": label, "seed": outcome.job.seed, "folder": place.relative_to(folder).as_posix()}
        | {
            "status": "failed" if outcome.failure else "done",
            "accuracy": None if outcome.failure else outcome.last("accuracy"),
        }
        | settings.plain(outcome)
        for (label, outcome), place in zip(runs, places, strict=False)
    ]
    results = {"runs": listed, "table": table}
    storage.write_whole(folder / "results.json", json.dumps(results, indent=2) + "\n")
    storage.write_whole(folder / "results.md", table)
    storage.write_whole(folder / "curves.png", draw_curves(arms))
    storage.write_whole(folder / "progress.png", draw_progress(runs))
    return results
