"""What a run is to do, settled and checked before any work: its recipe, settings and data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mullover import plugins, settings
from mullover.data.dataset import Dataset, read_dataset, refuse
from mullover.data.generated import TRAINING, VALIDATION, generate_pairs
from mullover.data.hub import Address
from mullover.data.sources import Source, describe, is_file, read_entries, rereadable
from mullover.errors import MulloverError, choose
from mullover.models.model import name_cells
from mullover.tasks.base import AnySizeEncoding, Example, Task
from mullover.training.latent.recipes import LATENT_RECIPES
from mullover.training.narrowing import NarrowerRecipe
from mullover.training.recipe import Recipe, Settings
from mullover.training.recurrent import RecurrentRecipe
from mullover.training.verifiers.recipes import FineTuningRecipe, InspectorRecipe

RECIPES: dict[str, type[Recipe]] = {
    recipe.name: recipe
    for recipe in (NarrowerRecipe, *LATENT_RECIPES, RecurrentRecipe, InspectorRecipe, FineTuningRecipe)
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
    task: Task[Any],
    stored: Mapping[str, Any],
    preset: str | None,
    file: str | Path | None,
    changes: Mapping[str, Any] | None,
) -> Settings:
    """The defaults, changed in turn by each argument. A name may be dotted: "policy.patience"."""
    chosen = choose("preset", preset, recipe.presets) if preset else {}
    tuned = recipe.task_defaults(task, preset)
    written = settings.read_toml(file) if file else {}
    if file and isinstance(written.get("cell"), str):
        written["cell"] = plugins.beside(file, written["cell"])
    asked = settings.nested(written, changes or {})
    if asked.get("cell"):  # a stored setting is a bare name, and never brings in code
        asked["cell"], *_ = name_cells(asked["cell"])
    layers = [recipe.defaults, chosen, tuned, stored, chosen if stored else {}, asked]
    return settings.build(recipe.settings_type, settings.nested(*layers), f"the {recipe.name} recipe")


def usual_recipe(task: Task[Any], *, own_cell: bool) -> tuple[str, str | None]:
    """The recipe and preset for a user who names none."""
    if own_cell:
        return "trm", None
    if isinstance(task.encoding, AnySizeEncoding):
        return RecurrentRecipe.name, None
    return ("narrower", None) if task.encoding.has_structure else ("repair", "small")


def make_plan(
    task: Task[Any],
    recipe: type[Recipe],
    chosen: Settings,
    seed: int,
    report: Callable[[float], None],
    source: Source | None = None,
    validation: Source | None = None,
) -> Plan:
    """Read or generate training and validation sets with no puzzle in common. `report` hears of the generating."""

    origin = "generated"

    def generated(count: int, stream: int) -> Dataset:
        pairs = []
        for pair in generate_pairs(task, count, seed, stream, sketches=chosen.takes_sketches and stream == TRAINING):
            pairs.append(pair)
            report(len(pairs) / count)
        return Dataset(task, origin, pairs)

    if source is not None and task.draws_on_puzzles:
        entries = list(read_entries(task, source := rereadable(source), "train"))
        if len(bare := [e.puzzle for e in entries if isinstance(e, Example) and e.label is None]) == len(entries):
            origin, task, source = f"drawn from {Path(describe(source)).name}", task.drawing_on(bare), None
    held = None if validation is None else read_dataset(task, validation, "validation")
    if source is None:
        data = generated(chosen.generated_puzzles, TRAINING)
    else:
        data = read_dataset(task, source, "train", chosen.sample, seed)
    if held is None and source is None:
        held = generated(chosen.validation_puzzles, VALIDATION)
    elif held is None:
        spread = range(0, len(data.pairs), max(10, len(data.pairs) // chosen.validation_puzzles))
        held = data.only(spread[: chosen.validation_puzzles], f"held out of {data.name}")

    unseen = {task.write(puzzle): held.example(n).where for n, (puzzle, _) in enumerate(held.pairs)}
    twins = [unseen.get(task.write(puzzle)) for puzzle, _ in data.pairs]
    if validation is not None and source is not None:
        shared = [data.example(n).fault(f"it is also {twin} of {held.name}") for n, twin in enumerate(twins) if twin]
        refuse(f"validation must be on unseen puzzles, and these of {data.name} are in the validation set too", shared)
    if not (rest := [n for n, twin in enumerate(twins) if twin is None]):
        raise MulloverError("training needs at least two different puzzles: one of them for validation")
    return Plan(recipe, chosen, seed, data.only(rest), held.only(range(len(held.pairs))[: chosen.validation_puzzles]))


def storable(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """What a resumed run can find again: the task's options, and files by their full paths."""
    files = {name: inputs[name] for name in ("source", "validation") if name in inputs}
    paths = {name: str(Path(file).resolve()) for name, file in files.items() if is_file(file)}
    paths |= {name: file for name, file in files.items() if Address.parse(file)}
    return paths | {
        name: v for name, v in inputs.items() if name not in files and isinstance(v, str | int | float | list)
    }
