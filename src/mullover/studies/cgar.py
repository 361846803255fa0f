"""`study cgar`: where does CGAR's speed-up over TRM come from, and is it more than stopping early would give?"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from mullover import hardware, settings, storage
from mullover.data.generated import generate_pairs
from mullover.data.sources import Source, describe, read_entries
from mullover.errors import MulloverError, require_at_least
from mullover.evaluation.display import markdown_table, mean_and_spread
from mullover.evaluation.evaluate import evaluate
from mullover.studies.curves import draw_curves
from mullover.studies.runs import Job, Outcome, complete, require_seeds
from mullover.tasks import get_task
from mullover.tasks.base import Invalid
from mullover.training.batched import layout_of
from mullover.training.latent.curricula import depth_at
from mullover.training.latent.settings import LatentSettings
from mullover.training.loop import Progress
from mullover.training.plan import Plan

HYPOTHESIS = (
    "At equal updates, CGAR trains 1.71 times as fast as TRM and loses under a point of accuracy (published: 0.63). "
    "It passes with a mean time ratio of 1.5 or more and a mean loss of at most one point."
)
CGAR, TRM, STOPPED, MIDDLE = "both (CGAR)", "TRM", "TRM stopped at CGAR's FLOPs", "TRM at the middle depth"

_PAPER_DEPTH = {"cycles": 3, "inner_steps": 6}
_SMALL = _PAPER_DEPTH | {"width": 48, "batch": 16, "segments": 8, "learning_rate": 4e-3, "clip": 1.0}
_SMALL |= {"slot_warm_up": 300}  # short, since the supervision weights do nothing while slots take one segment
_QUICK = _PAPER_DEPTH | {"width": 16, "blocks": 1, "batch": 8, "segments": 2, "generated_puzzles": 50}
_SIZES = {
    "quick": Job(
        task="sudoku", recipe="cgar", preset="small", options={"size": 4}, steps=20,
        settings=_QUICK | {"validation_puzzles": 16, "validate_every": 10},
    ),
    "small": Job(
        task="sudoku", recipe="cgar", preset="small", options={"size": 6}, steps=1000,
        settings=_SMALL | {"validation_puzzles": 100, "validate_every": 125},
    ),
    "paper": Job(
        task="sudoku", recipe="cgar", source="sapientinc/sudoku-extreme", steps=65_104,
        settings={"sample": 1111},  # 1,000 are left once a tenth is held out
    ),
}  # fmt: skip


@dataclass(frozen=True)
class CgarSettings:
    size: Literal["quick", "small", "paper"] = "small"
    seeds: tuple[int, ...] = (0, 1, 2)
    steps: int | None = None
    source: str | None = None  # to train on
    test: str | None = None  # to score on; by default the source's test split, or generated puzzles
    test_puzzles: int | None = None  # by default 16, 500, or all
    train: dict[str, Any] = field(default_factory=dict)  # the recipe's settings, for every arm

    def __post_init__(self) -> None:
        require_at_least(1, test_puzzles=self.test_puzzles)
        require_seeds(self.seeds)


def run_cgar(chosen: CgarSettings, folder: Path, device: str, progress: Callable[[Progress], None]) -> dict[str, Any]:
    base = _SIZES[chosen.size]
    base = replace(base, steps=chosen.steps or base.steps, settings=base.settings | settings.dotted(chosen.train))
    base = replace(base, source=chosen.source, options={}) if chosen.source else base
    plans = [replace(base, seed=seed).check(device) for seed in chosen.seeds]
    full = plans[0].settings
    assert isinstance(full, LatentSettings)
    if full.final_rate != 1:
        raise MulloverError("the study stops TRM part of the way, which needs its constant rate: final_rate must be 1")
    off = {"curriculum": False, "supervision": "equal"}
    changes: dict[str, Mapping[str, Any]] = {
        CGAR: {},
        STOPPED: off,
        TRM: off,
        "curriculum only": {"supervision": "equal"},
        "weights only": {"curriculum": False},
        MIDDLE: off | depth_at(full, 0.5)._asdict(),
    }
    count = chosen.test_puzzles or {"quick": 16, "small": 500, "paper": None}[chosen.size]
    test = chosen.test or base.source or _generated(base, count or 500)
    _check_test(plans, test, count)

    def score(model: Path) -> dict[str, Any]:
        report = evaluate("sudoku", test, limit=count, model=model, search="plain", device=device)
        return {"accuracy": report.accuracy, "puzzles": report.puzzles, "steps": report.steps["mean"]}

    arms: dict[str, list[Outcome]] = {label: [] for label in changes}
    asked = {name: value for name, value in settings.plain(chosen).items() if name != "seeds"}
    with storage.claim_for(folder, "study.json", {"format_version": 1, "study": "cgar"} | asked, "study"):
        for seed in chosen.seeds:
            for label, change in changes.items():
                job = replace(base, seed=seed, settings=base.settings | dict(change))
                if label == STOPPED:  # TRM's own run, scored on the way: its schedule does not depend on its length
                    job = replace(job, steps=_steps_for_cgars_flops(full, base.steps or 1))
                started = sum(map(len, arms.values()))

                def report(now: Progress, started: int = started, name: str = f"{label}, seed {seed}:") -> None:
                    progress(Progress(name, (started + now.done) / (len(changes) * len(chosen.seeds)), now.note))

                place = folder / storage.folder_name(TRM if label == STOPPED else label) / f"seed-{seed}"
                record = folder / storage.folder_name(label) / f"seed-{seed}.json"
                arms[label].append(outcome := complete(job, place, record, device, report, score))
                if outcome.failure:
                    raise MulloverError(f"the run {label!r} of seed {seed} failed: {outcome.failure}")
        arms = {label: arms[label] for label in (TRM, "curriculum only", "weights only", CGAR, STOPPED, MIDDLE)}
        results = _conclude(arms) | {"settings": settings.plain(chosen), "hardware": hardware.processor()}
        storage.write_whole(folder / "results.json", json.dumps(results, indent=2) + "\n")
        storage.write_whole(folder / "results.md", f"{results['table']}\n{results['verdict']}\n")
        storage.write_whole(folder / "curves.png", draw_curves(arms))
    return results


def _check_test(plans: Sequence[Plan], test: Source, count: int | None) -> None:
    task, layout = plans[0].data.task, layout_of(plans[0].data)
    trained_on = {
        task.write(puzzle) for plan in plans if plan.data.name != "generated" for puzzle, _ in plan.data.pairs
    }
    for entry in islice(read_entries(task, test), count):
        if isinstance(entry, Invalid):
            raise MulloverError(f"cannot score on {describe(test)}: {entry}")
        if (found := task.encoding.layout(entry.puzzle)) != layout:
            raise MulloverError(f"the study trains on {layout.name}, and {describe(test)} holds {found.name}")
        if task.write(entry.puzzle) in trained_on:
            raise MulloverError("the study would score on puzzles that it trains on; name others with --set test=FILE")


def _steps_for_cgars_flops(cgar: LatentSettings, steps: int) -> int:
    def calls(done: float) -> int:
        cycles, inner_steps = depth_at(cgar, done)
        return (cycles + 2) * (inner_steps + 1)  # the last cycle's backward pass costs two more

    return round(sum(calls(step / steps) for step in range(steps)) / calls(1)) or 1


def _generated(job: Job, count: int) -> Source:
    """From the stream that no run trains or validates on."""
    task = get_task(job.task, **job.options)
    return [f"{task.write(p)},{task.write_answer(p, answer)}" for p, answer in generate_pairs(task, count, seed=0)]


def time_to_reach(outcome: Outcome, accuracy: float) -> float:
    """When its validation accuracy, taken as straight between validations and 0 at the start, first gets there."""
    before = {"update_seconds": 0.0, "accuracy": 0.0}
    for row in outcome.curve:
        if row["accuracy"] >= accuracy > before["accuracy"]:
            share = (accuracy - before["accuracy"]) / (row["accuracy"] - before["accuracy"])
            return before["update_seconds"] + share * (row["update_seconds"] - before["update_seconds"])
        before = row
    raise ValueError("it never gets there")


def _figures(run: Outcome, trm: Outcome) -> dict[str, Any]:
    equal = min(max(row["accuracy"] for row in outcome.curve) for outcome in (run, trm))
    return {
        "seed": run.job.seed,
        "updates": run.last("step"),
        "seconds": run.last("update_seconds"),
        "flops": run.last("flops"),
        "accuracy": run.scores["accuracy"],
        "steps_per_puzzle": run.scores["steps"],
        "speed_up": trm.last("update_seconds") / max(run.last("update_seconds"), 0.01),
        "equal_accuracy": equal,  # the best on validation that both it and TRM reach
        "seconds_to_equal_accuracy": time_to_reach(run, equal) if equal else None,
        "speed_up_to_equal_accuracy": time_to_reach(trm, equal) / max(time_to_reach(run, equal), 0.01)
        if equal
        else None,
    }


def _conclude(arms: Mapping[str, Sequence[Outcome]]) -> dict[str, Any]:
    figures = {label: list(map(_figures, runs, arms[TRM])) for label, runs in arms.items()}

    def values(label: str, name: str) -> list[float]:
        return [seed[name] for seed in figures[label] if seed[name] is not None]

    columns = {
        "Seconds": ("seconds", 1, 1),
        "TFLOP": ("flops", 1e-12, 2),
        "Accuracy (%)": ("accuracy", 100, 1),
        "Speed-up": ("speed_up", 1, 2),
        "Speed-up to equal accuracy": ("speed_up_to_equal_accuracy", 1, 2),
    }
    rows = ([label, *(mean_and_spread(values(label, n), x, d) for n, x, d in columns.values())] for label in arms)
    ratio, accuracy = fmean(values(CGAR, "speed_up")), {label: 100 * fmean(values(label, "accuracy")) for label in arms}
    word = "confirmed" if ratio >= 1.5 and accuracy[CGAR] >= accuracy[TRM] - 1 else "refuted"
    word = word if accuracy[TRM] >= 10 else "inconclusive, since TRM itself has hardly learned"
    verdict = (
        f"{word}: CGAR is {ratio:.2f}x as fast as TRM, solving {accuracy[CGAR]:.1f}% against {accuracy[TRM]:.1f}%. "
        f"TRM stopped at its FLOPs solves {accuracy[STOPPED]:.1f}%, and at the middle depth {accuracy[MIDDLE]:.1f}%."
    )
    return {
        "hypothesis": HYPOTHESIS,
        "verdict": verdict,
        "arms": figures,
        "table": markdown_table(["Arm", *columns], rows),
    }
