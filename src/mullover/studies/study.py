"""The studies, by name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mullover.errors import choose
from mullover.settings import build, nested
from mullover.studies.cgar import CgarSettings, run_cgar
from mullover.studies.depth.contraction import Contraction
from mullover.studies.depth.halting import Halting
from mullover.studies.depth.nesting import Nesting
from mullover.studies.depth.restarts import Selection, Width
from mullover.studies.depth.substrates import Substrates
from mullover.studies.depth.trials import TrialSettings
from mullover.studies.depth.tying import Extrapolation, Tying
from mullover.studies.depth.warm_start import WarmStart
from mullover.training.loop import Progress

DEPTH_STUDIES = (
    Tying(),
    Extrapolation(),
    Contraction(),
    Substrates(),
    WarmStart(),
    Selection(),
    Halting(),
    Width(),
    Nesting(),
)
STUDIES: dict[str, tuple[type[Any], Callable[..., dict[str, Any]]]] = {
    "cgar": (CgarSettings, run_cgar),
    **{each.name: (TrialSettings, each.run) for each in DEPTH_STUDIES},
}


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
    kind, run = choose("study", name, STUDIES)
    quickly = {"size": "quick", "seeds": [0]} if quick else {}
    return run(build(kind, nested(quickly, settings or {}), f"the study {name}"), Path(out), device, progress)
