"""Tiny recursive reasoners: small networks that solve hard puzzles by applying one learned step again and again."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mullover.api import generate as generate
    from mullover.api import solve as solve
    from mullover.api import stream as stream
    from mullover.data.conformance import check_task as check_task
    from mullover.errors import MulloverError as MulloverError
    from mullover.evaluation.calibration import calibrate as calibrate
    from mullover.evaluation.compare import compare as compare
    from mullover.evaluation.evaluate import Report as Report
    from mullover.evaluation.evaluate import evaluate as evaluate
    from mullover.models.importing import import_model as import_model
    from mullover.models.latent.cells import Cell as Cell
    from mullover.models.latent.rolls import Shake as Shake
    from mullover.models.model import Model as Model
    from mullover.models.model import load as load
    from mullover.results import Result as Result
    from mullover.search.base import Judge as Judge
    from mullover.search.base import Search as Search
    from mullover.search.rolling import LatentSearch as LatentSearch
    from mullover.studies.study import study as study
    from mullover.studies.sweep import sweep as sweep
    from mullover.tasks.base import Encoding as Encoding
    from mullover.tasks.base import PuzzleError as PuzzleError
    from mullover.tasks.base import Symmetry as Symmetry
    from mullover.tasks.base import Task as Task
    from mullover.tasks.lines import LineTask as LineTask
    from mullover.tasks.structure import Groups as Groups
    from mullover.tasks.structure import Neighbours as Neighbours
    from mullover.tasks.structure import Regions as Regions
    from mullover.tasks.structure import Structure as Structure
    from mullover.tasks.structure import Waves as Waves
    from mullover.tasks.tokens import Layout as Layout
    from mullover.tasks.tokens import Tokens as Tokens
    from mullover.training.start import train as train
    from mullover.walkthrough.page import explain as explain

# Each name is imported on first use: only training needs PyTorch, and `--help` needs nothing.
_HOMES = {
    "api": ("generate", "solve", "stream"),
    "data.conformance": ("check_task",),
    "errors": ("MulloverError",),
    "evaluation.calibration": ("calibrate",),
    "evaluation.compare": ("compare",),
    "evaluation.evaluate": ("Report", "evaluate"),
    "models.importing": ("import_model",),
    "models.latent.cells": ("Cell",),
    "models.latent.rolls": ("Shake",),
    "models.model": ("Model", "load"),
    "results": ("Result",),
    "search.base": ("Judge", "Search"),
    "search.rolling": ("LatentSearch",),
    "studies.study": ("study",),
    "studies.sweep": ("sweep",),
    "tasks.base": ("Encoding", "PuzzleError", "Symmetry", "Task"),
    "tasks.lines": ("LineTask",),
    "tasks.structure": ("Groups", "Neighbours", "Regions", "Structure", "Waves"),
    "tasks.tokens": ("Layout", "Tokens"),
    "training.start": ("train",),
    "walkthrough.page": ("explain",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    if name == "dynamics":
        return importlib.import_module("mullover.dynamics")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"mullover.{module}"), name)
    raise AttributeError(f"module 'mullover' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
