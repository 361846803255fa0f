"""A comparison's pictures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mullover.evaluation.display import new_figure, plain_text, png, style
from mullover.evaluation.paired import Cell

Results = Mapping[str, Any]


def draw_all(results: Results, cells: Sequence[Cell], others: Sequence[Results]) -> dict[str, bytes]:
    labels = [arm["label"] for arm in results["arms"]]
    return {
        "accuracy-flops.png": draw_accuracy(results),
        "accuracy-time.png": draw_accuracy(results, "seconds_per_puzzle", "mean seconds a puzzle"),
        "coverage.png": _coverage(results, labels),
        "work.png": _work(results, labels, cells),
        "radar.png": draw_radar([results, *others]),
    }


def _panels(figure: Figure, rows: Sequence[Results], **options: Any) -> Iterator[tuple[Axes, bool]]:
    regimes = sorted({row["checker"] for row in rows})
    for axes, checker in zip(figure.subplots(1, len(regimes), squeeze=False, **options)[0], regimes, strict=True):
        axes.set_title("With a checker" if checker else "Without a checker")
        yield axes, checker


def _series(results: Results, label: str, checker: bool, name: str) -> np.ndarray:
    return np.array([row[name] for row in results["rows"] if (row["label"], row["checker"]) == (label, checker)])


def draw_accuracy(results: Results, cost: str = "flops_per_puzzle", title: str = "mean FLOPs a puzzle") -> bytes:
    labels = [arm["label"] for arm in results["arms"]]
    figure, published = new_figure(12, 4.5), results["published"] if cost == "flops_per_puzzle" else []
    for axes, checker in _panels(figure, [*results["rows"], *published], sharex=True, sharey=True):
        for number, label in enumerate(labels):
            costs, accuracy = (_series(results, label, checker, name) for name in (cost, "accuracy"))
            axes.plot(np.where(costs > 0, costs, np.nan), 100 * accuracy, **style(number))
        for point in (point for point in published if point["checker"] == checker):
            axes.plot(point["flops"], point["accuracy"], "k*", fillstyle="none", markersize=10)
            text, where = f"{plain_text(point['label'])} (published)", (point["flops"], point["accuracy"])
            axes.annotate(text, where, (0, -14), textcoords="offset points", ha="center", fontsize="x-small")
        axes.set(xlabel=title, ylabel="solved (%)")
        if axes.dataLim.x1 > 0:
            axes.set_xscale("log")
    star = Line2D([], [], color="black", marker="*", fillstyle="none", linestyle="none")
    return png(figure, labels, [(star, "published, not measured here")] if published else [])


def _coverage(results: Results, labels: Sequence[str]) -> bytes:
    figure = new_figure(8, 5)
    axes, checker = figure.subplots(), all(row["checker"] for row in results["rows"])
    for number, label in enumerate(labels):
        axes.plot(*(100 * _series(results, label, checker, name) for name in ("coverage", "accuracy")), **style(number))
    lowest = 100 * min(row["accuracy"] for row in results["rows"])
    axes.plot([lowest, 100], [lowest, 100], ":", color="grey")
    axes.set(xlabel="coverage: some answer that was met is right (%)", ylabel="selection: the chosen one is right (%)")
    axes.set_title("Below the line, the judge misses right answers")
    return png(figure, labels)


def _work(results: Results, labels: Sequence[str], cells: Sequence[Cell]) -> bytes:
    figure, most = new_figure(12, 4.5), max(cell.budget for cell in cells)
    for axes, checker in _panels(figure, results["rows"], sharey=True):
        for cell in (cell for cell in cells if (cell.checker, cell.budget) == (checker, most)):
            work = np.sort(cell.flops.mean((0, 1)))
            share = 100 * np.arange(1, len(work) + 1) / len(work)
            axes.plot(share, np.maximum(work, 1), markevery=max(len(work) // 12, 1), **style(labels.index(cell.label)))
        axes.set(xlabel="puzzles, ranked by work (%)", ylabel="FLOPs, at the largest budget", yscale="log")
    return png(figure, labels)


def draw_radar(tasks: Sequence[Results]) -> bytes:
    """An axis for each comparison, with each arm at its largest budget."""
    figure, rows = new_figure(12, 5), [row for task in tasks for row in task["rows"]]
    labels, angles = list(dict.fromkeys(row["label"] for row in rows)), np.linspace(0, 2 * np.pi, len(tasks) + 1)
    for axes, checker in _panels(figure, rows, subplot_kw={"projection": "polar"}):
        for number, label in enumerate(labels):
            ends = [[np.nan, *_series(task, label, checker, "accuracy")][-1] for task in (*tasks, tasks[0])]
            spread = (
                (number - (len(labels) - 1) / 2) * 0.06 * (len(tasks) < 3)
            )  # with no polygon, arms would hide each other
            axes.plot(angles + spread, 100 * np.array(ends), clip_on=False, **style(number))
        axes.set_xticks(angles[:-1], [plain_text(task["task"]) for task in tasks])
        axes.set(ylim=(0, 105), yticks=[25, 50, 75, 100])
        axes.tick_params(axis="x", pad=18)
    return png(figure, labels)
