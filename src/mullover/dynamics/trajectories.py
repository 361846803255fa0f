"""The relative update along a puzzle's runs."""

from collections.abc import Sequence
from typing import Any

from mullover.data.sources import Source
from mullover.dynamics import cases, plots
from mullover.dynamics.cases import Case
from mullover.dynamics.report import Report
from mullover.dynamics.runs import Run
from mullover.dynamics.subject import Subject
from mullover.dynamics.system import Array
from mullover.tasks.base import Task


def trajectory(
    task: str | Task[Any],
    source: Source | None = None,
    *,
    index: int | None = None,
    hint: Sequence[str] = (),
    hints: str = "network",
    **options: Any,
) -> Report:
    """Follow a puzzle's run to its end, then go on from there and from the start under a hypothesis.

    Args:
        index: which of the source's puzzles, from 0. By default the first wrong fixed point that a hint rescues.
        hint: hypotheses, each "CELL=VALUE" with both counted from 1.
        hints: without those, where to get one: "network" or "label".

    Other options are those of `Subject`.
    """
    subject = Subject(task, source, **options)
    case = cases.pick(subject, index, hint, hints)
    runs = [_follow(subject, case, *arm) for arm in arms(case)]
    data = cases.describe(subject, case) | {"runs": runs}
    lines = [cases.heading(data), *map(_line, runs)]
    if case.pins:
        before, after = (Run(case.system, blend, case.state).until(1).updates[0] for blend in (0.0, 1.0))
        data |= {"update_before": before, "update_after": after}
        lines.append(f"relative update at the run's last state: {before:.2g} before the hypothesis, {after:.3g} after")
    return Report("trajectory", data, lines, plots.trajectory)


def arms(case: Case) -> list[tuple[str, float, Array | None]]:
    """The name, blend and first state of each run that shows a case."""
    hinted = [("conditioned, from its end", 1.0, case.state), ("conditioned, from the start", 1.0, None)]
    return [("original", 0.0, None), *(hinted if case.pins else [])]


def _follow(subject: Subject, case: Case, name: str, blend: float, state: Array | None) -> dict[str, Any]:
    system, confidences, right = case.system, list[float](), list[bool]()

    def watch(state: Array) -> None:
        subject.progress(f"{name}: segment {len(right)}", None)
        confidences.append(system.read(state)[1])
        right.append(subject.solves(case.puzzle, system, state))

    run = Run(system, blend, state, watch).until(subject.depth)
    fate = run.fate()
    return {
        "name": name,
        "updates": run.updates,
        "confidences": confidences[1:],
        "right": right[1:],
        "answer": subject.task.write_answer(case.puzzle.board, system.answer(run.state)),
        "fate": fate.kind,
        "spectral_radius": fate.spectral_radius,
        "period": fate.period,
    }


def _line(run: dict[str, Any]) -> str:
    detail = "" if run["period"] is None else f" of period {run['period']}"
    detail += "" if run["spectral_radius"] is None else f" of spectral radius {run['spectral_radius']:.3f}"
    return (
        f"{run['name']}: {'right' if run['right'][-1] else 'wrong'} after {len(run['updates'])} segments, "
        f"last update {run['updates'][-1]:.2g}; {run['fate']}{detail}"
    )
