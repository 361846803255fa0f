"""`train`: from a request to a new or resumed run, with every refusal before any work."""

import contextlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mullover import storage
from mullover.data.dataset import learned
from mullover.data.sources import Source
from mullover.errors import MulloverError, choose, require_at_least, require_whole
from mullover.models.config import FORMAT_VERSION
from mullover.models.model import Cells, Model, name_cells
from mullover.settings import differences
from mullover.tasks import get_task
from mullover.tasks.base import Task
from mullover.team import alone, joined
from mullover.training import run, team
from mullover.training.loop import Loop, Progress
from mullover.training.plan import RECIPES, make_plan, resolve_settings, storable, usual_recipe


class Exhausted(MulloverError):
    """The device has run out of memory."""


def train(
    task: str | Task[Any],
    source: Source | None = None,
    *,
    out: str | Path,
    validation: Source | None = None,
    recipe: str | None = None,
    preset: str | None = None,
    cell: Cells = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    resume: bool = False,
    progress: Callable[[Progress], None] = lambda progress: None,
    **task_options: Any,
) -> Model:
    """Train a model into the folder `out`, and return the best one by validation.

    Args:
        source: puzzles with answers; without it, the task generates some.
        validation: unseen puzzles with answers; without it, a tenth of `source` is held out.
        preset, config, settings: changes to the recipe's settings by name, from a TOML file, and directly.
        cell: a `Cell` of your own, or its name, for a latent recipe; or that of the solver that a verifier is to judge.
        steps, minutes: the length of the whole run, in updates or in time.
        resume: go on with the run in `out`. What is not given again is as it was; a longer length extends it.
    """
    folder = Path(out)
    require_whole(0, steps=steps, seed=seed)
    require_at_least(0, minutes=minutes)
    if steps is not None and minutes is not None:
        raise MulloverError("give the length in steps or in minutes, not both")

    cells = name_cells(cell)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:  # every process needs the code that the user has named
        named = get_task(task, **task_options)
        if recipe in RECIPES:
            resolve_settings(RECIPES[recipe], named, {}, preset, config, settings)
    request = _Request(task, recipe, preset, cells, config, settings, steps, minutes, seed, device, resume)
    with joined(), alone():  # the leader may evaluate while the others wait
        if team.rank():
            model: Model = team.follow()
            return model
        try:
            model = _lead(request, {"source": source, "validation": validation, **task_options}, folder, progress)
        except (MulloverError, OSError, KeyboardInterrupt) as error:
            team.dismiss(error)
            raise
        except (RuntimeError, MemoryError) as error:
            if not isinstance(error, MemoryError) and not re.search("out of memory|can't allocate memory", str(error)):
                raise
            raise Exhausted("memory has run out, so training has stopped; try a lower micro_batch or batch") from error
        team.dismiss(model)
        return model


@dataclass(frozen=True)
class _Request:
    task: str | Task[Any]
    recipe: str | None
    preset: str | None
    cells: list[str]
    config: str | Path | None
    settings: Mapping[str, Any] | None
    steps: int | None
    minutes: float | None
    seed: int | None
    device: str
    resume: bool


def _lead(asked: _Request, given: dict[str, Any], folder: Path, progress: Callable[[Progress], None]) -> Model:
    with contextlib.ExitStack() as held:
        checkpoint = held.enter_context(run.reopen(folder)) if asked.resume else None
        if checkpoint is None:
            _refuse_to_overwrite(folder)
        before = checkpoint.history.identity if checkpoint else {}
        inputs = (checkpoint.history.inputs if checkpoint else {}) | {k: v for k, v in given.items() if v is not None}

        options = {name: value for name, value in inputs.items() if name not in ("source", "validation")}
        kind = None if asked.recipe is None else choose("recipe", asked.recipe, RECIPES)
        task, source = learned(get_task(asked.task, **options), inputs.get("source"))

        usual, usual_preset = usual_recipe(task, own_cell=bool(asked.cells))
        preset = asked.preset or (None if kind or checkpoint else usual_preset)
        kind = kind or choose("recipe", before.get("recipe", usual), RECIPES)
        if checkpoint:
            _refuse_changes(folder, {"recipe": before["recipe"]}, {"recipe": kind.name})
        preset = None if checkpoint and preset == checkpoint.history.preset else preset  # it is in there
        changes = ({"cell": asked.cells[0]} if asked.cells and kind.takes_cell else {}) | dict(asked.settings or {})
        if asked.cells and kind.name == "narrower":
            raise MulloverError("a narrower has no cell; a cell goes with a latent recipe, such as trm")
        chosen = resolve_settings(kind, task, before.get("settings", {}), preset, asked.config, changes)
        seed = before.get("seed", 0) if asked.seed is None else asked.seed
        if checkpoint:
            stored = resolve_settings(kind, task, before["settings"], None, None, None)
            _refuse_changes(folder, stored.lasting(), chosen.lasting())
        plan = make_plan(
            task,
            kind,
            chosen,
            seed,
            lambda done: progress(Progress("generating", done)),
            source,
            inputs.get("validation"),
        )
        if checkpoint is None:
            checkpoint = run.Checkpoint(run.History(FORMAT_VERSION, plan.identity, chosen.default_steps, preset=preset))
        _refuse_changes(folder, checkpoint.history.identity | {"settings": None}, plan.identity | {"settings": None})
        checkpoint.history.identity, checkpoint.history.inputs = plan.identity, storable(inputs)
        if asked.steps is not None or asked.minutes is not None:
            checkpoint.history.steps, checkpoint.history.minutes = asked.steps, asked.minutes

        loop = Loop(plan, checkpoint, folder, asked.device)
        if not asked.resume:  # only now, so that a bad request leaves nothing behind
            held.enter_context(storage.claim(folder))
            _refuse_to_overwrite(folder)  # another run may have come and gone meanwhile
        return loop.train(progress)


def _refuse_changes(folder: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if changed := differences(before, now):
        raise MulloverError(f"cannot resume the run in {folder}, which was started otherwise: {'; '.join(changed)}")


def _refuse_to_overwrite(folder: Path) -> None:
    storage.require_new(folder, "continue it with --resume, or " if (folder / run.CHECKPOINT).exists() else "")
