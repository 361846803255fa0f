"""The pictures, each drawn from its report's data alone."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.lines import Line2D

from mullover.evaluation.display import new_figure, png, style

Data = Mapping[str, Any]

_FLOOR = 1e-16  # for a logarithmic axis
_RIGHT, _WRONG = "tab:blue", "tab:red"


def trajectory(data: Data) -> bytes:
    figure, runs = new_figure(9, 3.2), data["runs"]
    updates, confidences = figure.subplots(1, 2, sharex=True)
    for number, run in enumerate(runs):
        after = len(runs[0]["updates"]) if run["name"].endswith("its end") else 0
        segments, right = after + np.arange(1, len(run["updates"]) + 1), np.flatnonzero(run["right"])[:1]
        for axes, values in (
            (updates, np.maximum(run["updates"], _FLOOR)),
            (confidences, np.array(run["confidences"])),
        ):
            axes.plot(segments, values, markevery=0.15, **style(number))
            axes.plot(segments[right], values[right], "k*", fillstyle="none", markersize=10)
    updates.set(xlabel="segment", ylabel="relative update", yscale="log")
    confidences.set(xlabel="segment", ylabel="halting logit")
    star = Line2D([], [], color="black", marker="*", fillstyle="none", linestyle="none")
    return png(figure, [run["name"] for run in runs], [(star, "first right answer")])


def census(data: Data) -> bytes:
    figure = new_figure(9, 2.8)
    shares, ends, radii = figure.subplots(1, 3, width_ratios=[3, 2, 2])
    _bars(shares, list(data["outcomes"]), list(data["outcomes"].values()))
    shares.set_xlabel(f"of {data['puzzles']:,} runs (%)")
    failures = [record for record in data["records"] if not record["outcome"].startswith("solved")]
    last = np.array([record["last_update"] for record in failures], float)
    ends.hist(np.log10(np.maximum(last[np.isfinite(last)], _FLOOR)), np.arange(-16, 2), color=_WRONG)
    ends.set(xlabel="log10 of the last update", ylabel="failures")
    found = [record["spectral_radius"] for record in failures if record["spectral_radius"] is not None]
    radii.hist(found, np.linspace(0, max([1, *found]), 21), color=_WRONG)
    radii.set(xlabel="spectral radius", ylabel="wrong fixed points")
    for axes in (ends, radii):
        axes.locator_params("y", integer=True)
    return png(figure)


def intervention(data: Data) -> bytes:
    groups = [list(arms) for _, arms in itertools.groupby(data["arms"], lambda arm: arm["group"])]
    figure = new_figure(9, 2.4)
    for axes, arms in zip(figure.subplots(1, len(groups), sharey=True, squeeze=False)[0], groups, strict=True):
        _bars(axes, [f"{arm['state']} state, {arm['input']} input" for arm in arms], [arm["solved"] for arm in arms])
        axes.set(
            title=f"{arms[0]['group']}: {arms[0]['solved']['of']:,}",
            xlabel=f"solved (%), hints from the {data['hint_from']}",
        )
    return png(figure)


def _bars(axes: Axes, names: Sequence[str], shares: Sequence[Data]) -> None:
    heights = 100 * np.array([share["share"] for share in shares])
    errors = np.abs(100 * np.array([share["interval"] for share in shares]).T - heights)
    axes.barh(names, heights, xerr=errors, capsize=3)
    axes.set(xlim=(0, 100), ylim=(len(names) - 0.5, -0.5))


def landscape(data: Data) -> bytes:
    fields = {name: np.maximum(field, _FLOOR) for name, field in data["fields"].items()}
    figure = new_figure(2.2 + 3.1 * len(fields), 3.9)
    panels = figure.subplots(1, len(fields), sharex=True, sharey=True, squeeze=False)[0]
    updates = np.array([field for name, field in fields.items() if name != "difference"])
    # The wells are many decades deep and a few points wide. They would take all the colours.
    shared = np.geomspace(max(np.quantile(updates, 0.002) / 2, updates.max() / 1e3), 1.001 * updates.max(), 25)
    for axes, (name, field) in zip(panels, fields.items(), strict=True):
        if name == "difference":
            filled = axes.contourf(data["across"], data["up"], field, 20, cmap="Purples")
            bar = figure.colorbar(filled, ax=axes, location="bottom", label="|F conditioned - F original| / |s|")
            bar.ax.locator_params(nbins=5)
        else:
            shown = np.maximum(field, shared[0])
            filled = axes.contourf(data["across"], data["up"], shown, shared, norm=LogNorm(), cmap="cividis")
            ticks = [
                tick for tick in np.outer(10.0 ** np.arange(-16, 4), [1, 3]).ravel() if shared[0] <= tick <= shared[-1]
            ]
            figure.colorbar(
                filled, ax=axes, location="bottom", label="relative update", ticks=ticks, format="%.1g"
            ).minorticks_off()
        axes.set(title=name, xlim=(data["across"][0], data["across"][-1]), ylim=(data["up"][0], data["up"][-1]))
        for number, run in enumerate(data["runs"]):
            if name == "difference" or run["name"].startswith(name):
                points = np.array(run["points"])
                axes.plot(*points.T, color="white", linewidth=2.5)
                axes.plot(*points.T, linewidth=1.2, markevery=0.08, **style(number))
                axes.plot(
                    *points[-1],
                    "*" if run["right"] else "X",
                    color="white",
                    markeredgecolor="black",
                    markersize=11,
                    zorder=3,
                )
    marks = [
        (Line2D([], [], marker=marker, color="white", markeredgecolor="black", markersize=9), text)
        for marker, text in (("X", "ends wrong"), ("*", "ends right"))
    ]
    return png(figure, [run["name"] for run in data["runs"]], marks)


def continuation(data: Data) -> bytes:
    figure = new_figure(9, 4.6)
    places, radii = figure.subplots(2, 1, sharex=True, height_ratios=[5, 2])
    for branch in data["branches"]:
        _branch(places, branch["points"], "position")
        _branch(radii, branch["points"], "spectral_radius")
    for name, marker in (("failed", "x"), ("initial", "o")):
        for run in data["runs"][name]:
            places.plot(
                run["blend"], run["position"], marker, color=_RIGHT if run["right"] else _WRONG, fillstyle="none"
            )
    places.set_ylabel("from the wrong state (0)\nto the conditioned one (1)")
    radii.axhline(1, color="black", linewidth=0.6)
    radii.set(xlabel="blend, from the original input (0) to the conditioned one (1)", ylabel="spectral radius")
    return png(
        figure,
        more=[
            *_key("numerical fold"),
            (Line2D([], [], color="grey", marker="x", linestyle="none"), "end of a run from the failed state"),
            (
                Line2D([], [], color="grey", marker="o", fillstyle="none", linestyle="none"),
                "and from the initial state",
            ),
        ],
    )


def folds(data: Data) -> bytes:
    columns = min(len(data["folds"]), 3)
    rows = -(-len(data["folds"]) // columns)
    figure = new_figure(1.8 + 2.6 * columns, 2.6 * rows)
    for number, fold in enumerate(data["folds"], 1):
        axes = figure.add_subplot(rows, columns, number)
        _branch(axes, fold["branch"], "distance")
        axes.set(xlabel="blend", ylabel="relative distance moved" if (number - 1) % columns == 0 else "")
        axes.set_title(f"puzzle {fold['index'] + 1}: {fold['blend'][0]:.6f}", fontsize="medium")
    return png(figure, more=_key("certified fold"))


def _branch(axes: Axes, points: Sequence[Data], height: str) -> None:
    def look(pair: tuple[Data, Data]) -> tuple[str, str]:
        judged = pair[1] if pair[0]["fold"] else pair[0]
        return _RIGHT if judged["right"] else _WRONG, "-" if judged["spectral_radius"] < 1 else "--"

    for (colour, line), pairs in itertools.groupby(itertools.pairwise(points), look):
        stretch = [point for pair in pairs for point in pair]
        axes.plot([point["blend"] for point in stretch], [point[height] for point in stretch], line, color=colour)
    for point in (point for point in points if point["fold"]):
        axes.plot(point["blend"], point[height], "kD", markersize=5)


def _key(fold: str) -> list[tuple[Line2D, str]]:
    return [
        (Line2D([], [], color=_WRONG), "wrong answer"),
        (Line2D([], [], color=_RIGHT), "right answer"),
        (Line2D([], [], color="grey", linestyle="--"), "unstable"),
        (Line2D([], [], color="black", marker="D", markersize=5, linestyle="none"), fold),
    ]
