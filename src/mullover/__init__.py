"""Tiny recursive reasoners: small networks that solve hard puzzles by applying one learned step again and again."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mullover.api import generate, solve, stream
    from mullover.errors import MulloverError
    from mullover.evaluation.calibration import calibrate
    from mullover.evaluation.compare import compare
    from mullover.evaluation.evaluate import Report, evaluate
    from mullover.models.importing import import_model
    from mullover.models.model import Model, load
    from mullover.results import Result
    from mullover.studies.study import study
    from mullover.studies.sweep import sweep
    from mullover.tasks.base import Task
    from mullover.training.start import train

__all__ = [
    "Model",
    "MulloverError",
    "Report",
    "Result",
    "Task",
    "calibrate",
    "compare",
    "evaluate",
    "generate",
    "import_model",
    "load",
    "solve",
    "stream",
    "study",
    "sweep",
    "train",
]

# Each name is imported on first use: only training needs PyTorch, and `--help` needs nothing.
_HOMES = {
    "evaluation.calibration": ("calibrate",),
    "evaluation.compare": ("compare",),
    "models.importing": ("import_model",),
    "studies.study": ("study",),
    "studies.sweep": ("sweep",),
    "api": ("generate", "solve", "stream"),
    "errors": ("MulloverError",),
    "evaluation.evaluate": ("Report", "evaluate"),
    "models.model": ("Model", "load"),
    "results": ("Result",),
    "tasks.base": ("Task",),
    "training.start": ("train",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"mullover.{module}"), name)
    raise AttributeError(f"module 'mullover' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
