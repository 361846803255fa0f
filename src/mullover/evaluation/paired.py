"""A comparison's statistics. Luck enters three ways, which are kept apart: the puzzles, training, and search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mullover.evaluation.display import markdown_table
from mullover.evaluation.scores import Z95, Record, wilson_interval


@dataclass(frozen=True)
class Cell:
    """One arm at one budget. Each array is [training seeds, search seeds, puzzles]."""

    label: str
    checker: bool
    budget: float
    right: np.ndarray
    covered: np.ndarray
    accepted: np.ndarray
    steps: np.ndarray
    flops: np.ndarray
    seconds: float  # for all of them

    @staticmethod
    def of(
        label: str, checker: bool, budget: float, records: Sequence[Record], seeds: tuple[int, int], seconds: float
    ) -> "Cell":
        rows = [(r.right, r.covered, r.status == "solved", r.steps, r.flops) for r in records]
        right, covered, accepted, steps, flops = np.array(rows, np.float64).T.reshape(5, *seeds, -1)
        return Cell(label, checker, budget, right, covered, accepted, steps, flops, seconds)


def summary(cell: Cell) -> dict[str, Any]:
    puzzles, accuracy = cell.right.shape[2], float(cell.right.mean())
    return {
        "label": cell.label,
        "checker": cell.checker,
        "budget": cell.budget,
        "accuracy": accuracy,
        "interval": wilson_interval(accuracy * puzzles, puzzles),
        **_spreads(cell.right.mean(2)),
        "coverage": float(cell.covered.mean()),
        "wrong_accepts": float((cell.accepted * (1 - cell.right)).sum(2).mean()),
        "steps_per_puzzle": float(cell.steps.mean()),
        "flops_per_puzzle": float(cell.flops.mean()),
        "seconds_per_puzzle": cell.seconds / cell.right.size,
    }


def difference(cell: Cell, baseline: Cell) -> dict[str, Any]:
    """In accuracy, puzzle by puzzle. Training seeds are paired in order, if both arms have as many or one has one."""
    each = cell.right.mean((0, 1)) - baseline.right.mean((0, 1))
    # Agresti and Min's interval: half a win, half a loss and one tie more keep it honest when few puzzles differ.
    count = len(each) + 2
    centre = float(each.sum()) / count
    half = Z95 * math.sqrt(((float(each @ each) + 1) / count - centre**2) / count)
    pairs = len(cell.right) == len(baseline.right) or 1 in (len(cell.right), len(baseline.right))
    return {
        "label": cell.label,
        "against": baseline.label,
        "checker": cell.checker,
        "budget": cell.budget,
        "difference": float(each.mean()),
        "interval": [max(centre - half, -1), min(centre + half, 1)],
        **_spreads(cell.right.mean(2) - baseline.right.mean(2) if pairs else np.zeros((1, 1))),
    }


def _spreads(values: np.ndarray) -> dict[str, float | None]:
    """Standard deviations of [training seeds, search seeds]: between the models' means, and within a model."""
    models, seeds = values.shape
    return {
        "training_seed_sd": float(values.mean(1).std(ddof=1)) if models > 1 else None,
        "search_seed_sd": float(values.var(1, ddof=1).mean() ** 0.5) if seeds > 1 else None,
    }


def table(results: Mapping[str, Any]) -> str:
    baseline = results["arms"][0]["label"]
    gains = {(d["label"], d["checker"], d["budget"]): d for d in results["differences"] if d["against"] == baseline}
    spreads = {"training_seed_sd": "SD, training", "search_seed_sd": "SD, search"}
    spreads = {name: title for name, title in spreads.items() if any(row[name] is not None for row in results["rows"])}

    def line(row: Mapping[str, Any]) -> list[str]:
        gain = gains.get((row["label"], row["checker"], row["budget"]))
        return [
            row["label"],
            "yes" if row["checker"] else "no",
            f"{row['budget']:,g}",
            "{:.1f} ({:.1f} to {:.1f})".format(*(100 * x for x in (row["accuracy"], *row["interval"]))),
            *("-" if row[name] is None else f"{100 * row[name]:.1f}" for name in spreads),
            "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for x in (gain["difference"], *gain["interval"])))
            if gain
            else "-",
            f"{100 * row['coverage']:.1f}",
            f"{row['wrong_accepts']:.4g}",
            f"{row['steps_per_puzzle']:,.1f}",
            f"{row['flops_per_puzzle'] / 1e9:,.3f}",
            f"{1000 * row['seconds_per_puzzle']:,.1f}",
        ]

    header = ["Arm", "Checker", f"Budget ({results['unit']})", "Solved (%)", *spreads.values(), f"Against {baseline}"]
    rows = sorted(results["rows"], key=lambda row: (row["checker"], row["budget"]))
    return markdown_table([*header, "Coverage (%)", "Wrong accepts", "Steps", "GFLOP", "ms"], map(line, rows))
