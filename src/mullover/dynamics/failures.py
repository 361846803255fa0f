"""Over many puzzles: how runs fail, and what a hypothesis does to a failed state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mullover.data.sources import Source
from mullover.dynamics import cases, plots
from mullover.dynamics.cases import Case
from mullover.dynamics.report import Report
from mullover.dynamics.runs import Run
from mullover.dynamics.subject import Subject
from mullover.errors import MulloverError
from mullover.evaluation.display import markdown_table
from mullover.evaluation.scores import wilson_interval
from mullover.tasks.base import Task

_ARMS = [(state, given) for given in ("original", "conditioned") for state in ("failed", "initial")]


def census(task: str | Task[Any], source: Source | None = None, **options: Any) -> Report:
    """Count the runs that are right, at a wrong fixed point, cycling or unsettled. The options are `Subject`'s."""
    subject = Subject(task, source, **options)
    records = [_record(subject, cases.examine(subject, puzzle)) for puzzle in subject.puzzles()]
    outcomes = {name: _share([record["outcome"] == name for record in records]) for name in cases.OUTCOMES}
    radii = [record["spectral_radius"] for record in records if record["outcome"] == cases.STUCK]
    lost = sum(record["ever_right"] for record in records if record["outcome"] not in (cases.SOLVED, cases.LATE))
    data = subject.describe(cases.NUMERICAL) | {
        "puzzles": len(records),
        "segments": min(subject.reasoner.segments, subject.depth),
        "outcomes": outcomes,
        "failures_once_right": lost,
        "median_spectral_radius": float(np.median(radii)) if radii else None,
        "records": records,
    }
    lines = [
        f"{data['model']} on {len(records):,} puzzles, at {data['segments']} segments, or if wrong at {subject.depth}",
        markdown_table(["outcome", "runs (95% interval)"], [[name, _text(share)] for name, share in outcomes.items()]),
    ]
    if lost:
        lines.append(f"failures that were right at some segment, where a search could have stopped: {lost:,}")
    if radii:
        lines.append(f"median spectral radius of the wrong fixed points: {data['median_spectral_radius']:.3f}")
    return Report("census", data, lines, plots.census)


def intervene(task: str | Task[Any], source: Source | None = None, *, hints: str = "network", **options: Any) -> Report:
    """Run every failure again at equal depth: from its failed or its initial state, with or without a hypothesis.

    Each gets the first hypothesis from `hints`, "network" or "label", whatever comes of it. Other options are those of
    `Subject`.
    """
    subject, records, seen, unhinted = Subject(task, source, **options), [], 0, 0
    cases.require_hints(subject, hints)
    for puzzle in subject.puzzles():
        case, seen = cases.examine(subject, puzzle), seen + 1
        if case.fate is None:
            continue
        if hinted := next(cases.hypotheses(subject, case, hints), None):
            records.append(_record(subject, hinted) | _crossed(subject, hinted))
        unhinted += hinted is None
    if not records:
        raise MulloverError(
            f"none of the {seen:,} runs is a failure that takes a hypothesis; give harder puzzles, or more"
        )
    groups = {"all failures": records, "wrong fixed points": [r for r in records if r["outcome"] == cases.STUCK]}
    arms = [
        _arm(group, members, number) for group, members in groups.items() if members for number in range(len(_ARMS))
    ]
    known = [record["hint_is_true"] for record in records if record["hint_is_true"] is not None]
    notes = [f"Each hypothesis is {cases.ORIGINS[hints]}.", cases.NUMERICAL]
    notes += [f"{unhinted:,} failures were left out, for want of a hypothesis that the task can pin."] * bool(unhinted)
    data: dict[str, Any] = subject.describe(*notes) | {
        "puzzles": seen,
        "failures": len(records),
        "hint_from": hints,
        "true_hints": _share(known) if known else None,
        "arms": arms,
        "records": records,
    }
    rows = [
        [a["group"], a["state"], a["input"], _text(a["solved"]), f"{a['first_update']['median']:.3g}"] for a in arms
    ]
    lines = [
        f"{data['model']} fails on {len(records) + unhinted:,} of {seen:,} puzzles at {subject.depth} segments",
        markdown_table(["of", "state", "input", "solved (95% interval)", "median first update"], rows),
        *([f"hypotheses that agree with the label: {_text(data['true_hints'])}"] if known else []),
    ]
    return Report("intervention", data, lines, plots.intervention)


def _record(subject: Subject, case: Case) -> dict[str, Any]:
    return {
        "index": case.puzzle.index,
        "question": subject.task.write(case.puzzle.board),
        "outcome": case.outcome,
        "ever_right": case.ever_right,
        "last_update": case.run.updates[-1],
        "spectral_radius": case.fate and case.fate.spectral_radius,
        "period": case.fate and case.fate.period,
    }


def _crossed(subject: Subject, case: Case) -> dict[str, Any]:
    """The run from the initial state under the original input is the one that failed."""
    label = case.puzzle.label
    runs = [
        case.run
        if (state, given) == ("initial", "original")
        else Run(case.system, float(given == "conditioned"), case.state if state == "failed" else None)
        for state, given in _ARMS
    ]
    return {
        "hint": cases.write_hints(case.pins),
        "hint_is_true": None if label is None else all(label[cell] == value for cell, value in case.pins),
        "solved": [subject.solves(case.puzzle, case.system, run.until(subject.depth).state) for run in runs],
        "first_updates": [run.updates[0] for run in runs],
    }


def _arm(group: str, records: Sequence[dict[str, Any]], number: int) -> dict[str, Any]:
    low, median, high = np.quantile([record["first_updates"][number] for record in records], [0.25, 0.5, 0.75]).tolist()
    return {
        "group": group,
        "state": _ARMS[number][0],
        "input": _ARMS[number][1],
        "solved": _share([record["solved"][number] for record in records]),
        "first_update": {"median": median, "quartiles": [low, high]},
    }


def _share(trials: Sequence[bool]) -> dict[str, Any]:
    count, total = sum(trials), len(trials)
    return {"count": count, "of": total, "share": count / total, "interval": wilson_interval(count, total)}


def _text(share: dict[str, Any]) -> str:
    low, high = share["interval"]
    return f"{share['count']:,} of {share['of']:,}, {share['share']:.1%} ({low:.1%} to {high:.1%})"
