"""Imports run one way."""

import re
from pathlib import Path

import mullover

SOURCE = Path(mullover.__file__).parent
BASICS = {"errors", "jit", "settings", "storage", "hardware", "plugins", "team"}
LAYERS = [
    "tasks",
    "data",
    "kernels",
    "models",
    "search",
    "results",
    "solver",
    "evaluation",
    "training",
    "walkthrough",
    "dynamics",
    "studies",
    "api",
    "cli",
]


def test_each_part_imports_only_those_below_it():
    for level, layer in enumerate(LAYERS):
        files = [*(SOURCE / layer).rglob("*.py"), *SOURCE.glob(f"{layer}.py")]
        imported = {
            name
            for file in files
            for name in re.findall(r"(?:from|import) mullover(?:\.| import )(\w+)", file.read_text())
        }
        assert files and imported <= BASICS | set(LAYERS[: level + 1]), layer


def test_every_part_has_a_place_and_the_basics_stand_alone():
    assert {
        path.stem for path in SOURCE.iterdir() if path.name[0] != "_" and path.suffix in ("", ".py")
    } == BASICS | set(LAYERS)
    for name in BASICS:
        assert (
            set(re.findall(r"mullover(?:\.| import )(\w+) ?(?:import|$)", (SOURCE / f"{name}.py").read_text(), re.M))
            <= BASICS
        )
