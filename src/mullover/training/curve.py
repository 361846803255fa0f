"""A run's metrics as a picture."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from mullover.evaluation.display import png


def draw_curve(metrics: Sequence[Mapping[str, Any]]) -> bytes:
    """A PNG of the losses, and of the accuracy and cost on validation."""
    figure = Figure(figsize=(11, 3.2))
    figure.subplots_adjust(left=0.06, right=0.98, bottom=0.16, top=0.9, wspace=0.28)  # a layout engine takes long
    parts = sorted({name for row in metrics for name in row if name.endswith("_loss")})
    panels = (
        (parts or ["loss"], 1, "Training losses"),
        (["accuracy", "halt_accuracy"], 100, "Validation (%)"),
        (["flops_per_puzzle"], 1e-9, "Validation: GFLOP a puzzle"),
    )
    for axes, (names, scale, title) in zip(figure.subplots(1, 3), panels, strict=True):
        for name in names:
            rows = [row for row in metrics if name in row]
            axes.plot([row["step"] for row in rows], [scale * row[name] for row in rows], ".-", ms=3, label=name)
        if len(names) > 1:
            axes.legend(fontsize="small")
        axes.set(title=title, xlabel="updates", ylim=(-2, 102) if scale == 100 else (0, None))
    return png(figure)
