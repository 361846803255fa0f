"""Tables and plots in which users' labels stay text."""

import io
import re
import warnings
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

_MARKERS = "osD^vPX*"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[_literal(text) for text in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    lines = [[text.ljust(width) for text, width in zip(row, widths, strict=True)] for row in cells]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _literal(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return (
        re.sub(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable)
        .replace("&", "&amp;")
        .replace("<", "&lt;")
    )


def mean_and_spread(values: Sequence[float], scale: float = 1, digits: int = 1) -> str:
    """With the sample standard deviation, if there is more than one value."""
    if not values:
        return "-"
    spread = f" ± {scale * stdev(values):,.{digits}f}" if len(values) > 1 else ""
    return f"{scale * fmean(values):,.{digits}f}{spread}"


def style(number: int) -> dict[str, Any]:
    """For the series of that number; the marker tells it apart without colour."""
    return {"color": colormaps["tab10"](number % 10), "marker": _MARKERS[number % len(_MARKERS)], "markersize": 4}


def plain_text(label: str) -> str:
    """For Matplotlib, which would take dollar signs as mathematics."""
    return "".join(character if character.isprintable() else " " for character in label).replace("$", r"\$")[:60]


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def png(figure: Figure, labels: Sequence[str] = (), more: Sequence[tuple[Artist, str]] = ()) -> bytes:
    """With a legend beside it: the series of those labels, in order, and any more entries."""
    entries = [(Line2D([], [], **style(number)), label) for number, label in enumerate(labels)]
    if handles := [*entries, *more]:
        texts = ["\u200b" + plain_text(label) for _, label in handles]  # a leading "_" would hide an entry
        figure.legend([handle for handle, _ in handles], texts, loc="outside right upper", fontsize="small")
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box; the tables have the label whole
        figure.savefig(picture, format="png")
    return picture.getvalue()
