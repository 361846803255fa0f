"""The bifurcation diagram of a wrong fixed point, from the original input to the conditioned one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mullover.data.sources import Source
from mullover.dynamics import cases, plots
from mullover.dynamics.branches import Branch, Point, follow
from mullover.dynamics.cases import Case
from mullover.dynamics.report import Report
from mullover.dynamics.runs import Run
from mullover.dynamics.subject import Subject
from mullover.dynamics.system import Array, relative
from mullover.errors import MulloverError
from mullover.tasks.base import Task

_BLENDS = np.linspace(0, 1, 21).tolist()  # at which runs are made
_BEYOND = 0.01  # the end of an attractor, to see where its runs go next
_MOST_WRONG = 4  # branches, one after another


def continuation(
    task: str | Task[Any],
    source: Source | None = None,
    *,
    index: int | None = None,
    hint: Sequence[str] = (),
    hints: str = "network",
    **options: Any,
) -> Report:
    """Follow a wrong fixed point as a hypothesis is blended into the input. The arguments are those of `trajectory`."""
    subject = Subject(task, source, **options)
    cases.require_hints(subject, hints)
    case = cases.pick(subject, index, hint, hints)
    if case.fate is None or case.fate.point is None or not case.pins:
        raise MulloverError(
            f"no wrong fixed point that takes a hypothesis was found (puzzle {case.puzzle.number}: {case.outcome}); "
            "give other puzzles or a larger --limit, or count them with `mullover dynamics census`"
        )
    system, wrong = case.system, case.fate.point
    ends = [Run(system, 1.0, state).until(subject.depth) for state in (wrong, None)]
    goal = max(ends, key=lambda run: subject.solves(case.puzzle, system, run.state))
    branches = _branches(subject, case, wrong, goal)
    axis = goal.state - wrong if relative(goal.state - wrong, wrong) > 1e-9 else wrong

    def place(state: Array, blend: float) -> dict[str, Any]:
        position = float((state - wrong) @ axis / (axis @ axis))
        return {"blend": blend, "position": position, "right": subject.solves(case.puzzle, system, state)}

    def describe(point: Point) -> dict[str, Any]:
        return place(point.state, point.blend) | {
            "spectral_radius": point.spectral_radius,
            "fold": point.fold is not None,
        }

    runs: dict[str, list[dict[str, Any]]] = {"failed": [], "initial": []}
    for blend in _BLENDS:
        subject.progress("runs at each blend", blend)
        for name, state in (("failed", wrong), ("initial", None)):
            runs[name].append(place(Run(system, blend, state).until(subject.depth).state, blend))
    loss = branches[0].first_loss()
    data = cases.describe(subject, case) | {
        "loss": loss and {"kind": _kind(loss), "blend": loss.blend},
        "branches": [{"points": list(map(describe, branch.points)), "end": branch.end} for branch in branches],
        "runs": runs,
    }
    lines = [cases.heading(data), _verdict(branches[0], loss)]
    for name, made in runs.items():
        first = next((f"first at blend {run['blend']:.2f}" for run in made if run["right"]), "at no blend")
        lines.append(f"a run from the {name} state ends right {first} (in steps of {_BLENDS[1]:.2f})")
    return Report("continuation", data, lines, plots.continuation)


def _branches(subject: Subject, case: Case, wrong: Array, goal: Run) -> list[Branch]:
    """The wrong fixed point's, those of the wrong ones that runs fall to after it, and the goal's, backwards."""

    def watch(point: Point) -> None:
        subject.progress(f"branch {len(branches) + 1}, at blend {point.blend:.3f}", None)

    system = case.system
    branches: list[Branch] = []
    branches.append(follow(system, wrong, 0.0, watch=watch))
    while len(branches) < _MOST_WRONG and (loss := branches[-1].first_loss()) and loss.blend + _BEYOND < 1:
        point = Run(system, loss.blend + _BEYOND, loss.state).until(subject.depth).fate().point
        if point is None or subject.solves(case.puzzle, system, point) or branches[-1].points[-1].blend > 1 - 1e-9:
            break
        branches.append(follow(system, point, loss.blend + _BEYOND, watch=watch))
    point = goal.fate().point
    if point is not None and all(relative(branch.points[-1].state - point, point) > 1e-6 for branch in branches):
        branches.append(follow(system, point, 1.0, rising=False, watch=watch))
    return branches


def _kind(loss: Point) -> str:
    return "fold" if loss.fold is not None else "instability" if loss.spectral_radius >= 1 else "jump"


def _verdict(branch: Branch, loss: Point | None) -> str:
    if loss is None:
        early = "" if branch.end == "reached an input" else f", where the continuation ended ({branch.end})"
        return f"the fixed point moves without a fold, and still attracts at blend {branch.points[-1].blend:.3f}{early}"
    return {
        "fold": f"it vanishes in a numerical fold at blend {loss.blend:.6f}",
        "instability": f"it has stopped attracting by blend {loss.blend:.3f}, without a fold",
        "jump": f"it ends at blend {loss.blend:.4f}, where the answer that is fed back changes: a jump, not a fold",
    }[_kind(loss)]
