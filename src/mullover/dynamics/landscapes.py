"""The relative update on a plane through the states that matter. It is no energy, and runs leave the plane."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mullover.data.sources import Source
from mullover.dynamics import cases, plots
from mullover.dynamics.report import Report
from mullover.dynamics.runs import Run
from mullover.dynamics.subject import Subject
from mullover.dynamics.system import Array, relative
from mullover.dynamics.trajectories import arms
from mullover.errors import MulloverError, require_between, require_whole
from mullover.tasks.base import Task

_MARGIN = 0.2  # around the runs, as a share of their extent


def landscape(
    task: str | Task[Any],
    source: Source | None = None,
    *,
    index: int | None = None,
    hint: Sequence[str] = (),
    hints: str = "network",
    grid: int = 41,
    **options: Any,
) -> Report:
    """The update under the original input and the conditioned one, and their difference, on a `grid` of states.

    The plane holds the run's last state, the conditioned run's last state and the initial state. The other arguments
    are those of `trajectory`.
    """
    require_whole(3, grid=grid)
    require_between(3, 501, grid=grid)
    subject = Subject(task, source, **options)
    case = cases.pick(subject, index, hint, hints)
    system, origin = case.system, case.state
    paths: dict[str, list[Array]] = {}
    for name, blend, state in arms(case):
        Run(system, blend, state, paths.setdefault(name, []).append).until(subject.depth)
    if not all(np.isfinite(path[-1]).all() for path in paths.values()):
        raise MulloverError(f"the state overflows on puzzle {case.puzzle.number}, so no plane holds it")
    ends = [path[-1] for path in paths.values()]
    ends.sort(key=lambda end: subject.solves(case.puzzle, system, end))
    axes = _plane(origin, [*ends[-1:], system.start, *paths["original"][1:3]])
    drawn = {name: (np.array(path) - origin) @ axes.T for name, path in paths.items()}
    marks = np.stack([np.zeros(2), axes @ (ends[-1] - origin)])
    # The initial state is far from all others, and a view that held it would crush the rest.
    across, up = _ticks(np.concatenate([points[1:] for points in drawn.values()]), marks, grid)

    rows = []
    for number, height in enumerate(up):
        subject.progress("the landscape", number / len(up))
        states = origin + across[:, None] * axes[0] + height * axes[1]
        original = system.step(states, 0.0)
        changes = {"original": original - states}
        if case.pins:
            conditioned = system.step(states, 1.0)
            changes |= {"conditioned": conditioned - states, "difference": conditioned - original}
        rows.append({name: relative(change, states).tolist() for name, change in changes.items()})
    data: dict[str, Any] = cases.describe(subject, case) | {
        "across": across.tolist(),
        "up": up.tolist(),
        "fields": {name: [row[name] for row in rows] for name in rows[0]},
        "runs": [
            {"name": name, "points": drawn[name].tolist(), "right": subject.solves(case.puzzle, system, path[-1])}
            for name, path in paths.items()
        ],
    }
    centre = np.abs(up).argmin(), np.abs(across).argmin()
    at_end = ", ".join(f"{name} {field[centre[0]][centre[1]]:.3g}" for name, field in data["fields"].items())
    return Report("landscape", data, [cases.heading(data), f"at the run's last state: {at_end}"], plots.landscape)


def _plane(origin: Array, through: Sequence[Array]) -> Array:
    """[2, n]: orthonormal axes, towards the first two of those states that are apart. Failing that, any."""
    axes: list[Array] = []
    spare = np.random.default_rng(0).standard_normal((2, len(origin)))
    for direction in (*(state - origin for state in through), *spare):
        rest = direction - sum(axis * (axis @ direction) for axis in axes)
        if len(axes) < 2 and relative(rest, origin) > 1e-6:
            axes.append(rest / np.linalg.norm(rest))
    return np.stack(axes)


def _ticks(covered: Array, marks: Array, count: int) -> list[Array]:
    """Even ticks along each axis, and the `marks` too: the well of a fixed point is far narrower than any grid."""
    margin = _MARGIN * (np.ptp(covered, axis=0).max() or 1.0)
    even = np.linspace(covered.min(0) - margin, covered.max(0) + margin, count)
    return [np.union1d(even[:, axis], marks[:, axis].round(12)) for axis in range(2)]
