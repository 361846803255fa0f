"""The studies, by name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mullover.errors import choose
from mullover.settings import build, nested
from mullover.studies.cgar import CgarSettings, run_cgar
from mullover.training.loop import Progress

STUDIES = {"cgar": (CgarSettings, run_cgar, {"size": "quick", "seeds": [0]})}


def study(
    name: str,
    out: str | Path,
    *,
    quick: bool = False,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    progress: Callable[[Progress], None] = lambda progress: None,
) -> dict[str, Any]:
    """Run or resume a study in the folder `out`, and return what its `results.json` holds.

    With `quick` it only shows that the study runs: it is too small to say anything.
    """
    kind, run, quickly = choose("study", name, STUDIES)
    return run(
        build(kind, nested(quickly if quick else {}, settings or {}), f"the study {name}"), Path(out), device, progress
    )
