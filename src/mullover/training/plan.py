"""What a run is to do, settled and checked before any work: its recipe, settings and data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mullover import settings
from mullover.data.dataset import Dataset, read_dataset
from mullover.data.generated import TRAINING, VALIDATION, generate_pairs
from mullover.data.hub import Address
from mullover.data.sources import Source, is_file
from mullover.errors import MulloverError, choose
from mullover.tasks import get_task
from mullover.tasks.base import Task
from mullover.training.latent.recipes import LATENT_RECIPES
from mullover.training.narrowing import NarrowerRecipe
from mullover.training.recipe import Recipe, Settings
from mullover.training.verifiers.recipes import FineTuningRecipe, InspectorRecipe

RECIPES: dict[str, type[Recipe]] = {
    recipe.name: recipe for recipe in (NarrowerRecipe, *LATENT_RECIPES, InspectorRecipe, FineTuningRecipe)
}


@dataclass(frozen=True)
class Plan:
    recipe: type[Recipe]
    settings: Settings
    seed: int
    data: Dataset
    validation: Dataset

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "task": self.data.task.name,
            "recipe": self.recipe.name,
            "seed": self.seed,
            "data_sha256": self.data.sha256,
            "validation_sha256": self.validation.sha256,
            "settings": settings.plain(self.settings),
        }


def resolve_settings(
    recipe: type[Recipe],
    task: str | Task[Any],
    stored: Mapping[str, Any],
    preset: str | None,
    file: str | Path | None,
    changes: Mapping[str, Any] | None,
) -> Settings:
    """The defaults, changed in turn by each argument. A name may be dotted: "policy.patience"."""
    chosen = choose("preset", preset, recipe.presets) if preset else {}
    tuned = recipe.task_defaults.get(task if isinstance(task, str) else task.name, {})
    layers = [recipe.defaults, tuned, stored, chosen, settings.read_toml(file) if file else {}, changes or {}]
    return settings.build(recipe.settings_type, settings.nested(*layers), f"the {recipe.name} recipe")


def make_plan(
    task_name: str | Task[Any],
    recipe: type[Recipe],
    chosen: Settings,
    seed: int,
    report: Callable[[float], None],
    source: Source | None = None,
    validation: Source | None = None,
    **task_options: Any,
) -> Plan:
    """Read or generate training and validation sets with no puzzle in common. `report` hears of the generating."""
    task = get_task(task_name, **task_options)

    def generated(count: int, stream: int) -> Dataset:
        pairs = []
        for pair in generate_pairs(task, count, seed, stream, sketches=chosen.takes_sketches and stream == TRAINING):
            pairs.append(pair)
            report(len(pairs) / count)
        return Dataset(task, "generated", pairs)

    held = None if validation is None else read_dataset(task, validation, "validation")
    if source is None:
        data = generated(chosen.generated_puzzles, TRAINING)
    else:
        data = read_dataset(task, source, "train", chosen.sample, seed)
    if held is None and source is None:
        held = generated(chosen.validation_puzzles, VALIDATION)
    elif held is None:
        spread = data.pairs[:: max(10, len(data.pairs) // chosen.validation_puzzles)]
        held = Dataset(task, f"held out of {data.name}", spread[: chosen.validation_puzzles])

    unseen = {task.write(puzzle) for puzzle, _ in held.pairs}
    rest = [pair for pair in data.pairs if task.write(pair[0]) not in unseen]
    if validation is not None and source is not None and len(rest) < len(data.pairs):
        first = next(n for n, (puzzle, _) in enumerate(data.pairs, 1) if task.write(puzzle) in unseen)
        raise MulloverError(
            f"{len(data.pairs) - len(rest):,} training puzzles are in the validation set too, "
            f"first puzzle {first} of {data.name}; validation must be on unseen puzzles"
        )
    if not rest:
        raise MulloverError("training needs at least two different puzzles: one of them for validation")
    held = Dataset(task, held.name, held.pairs[: chosen.validation_puzzles])
    return Plan(recipe, chosen, seed, Dataset(task, data.name, rest), held)


def storable(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """What a resumed run can find again: the task's options, and files by their full paths."""
    files = {name: inputs[name] for name in ("source", "validation") if name in inputs}
    paths = {name: str(Path(file).resolve()) for name, file in files.items() if is_file(file)}
    paths |= {name: file for name, file in files.items() if Address.parse(file)}
    return paths | {name: v for name, v in inputs.items() if name not in files and isinstance(v, str | int | float)}
