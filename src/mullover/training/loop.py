"""The one training loop: update, validate, keep the best, and stay resumable."""

import contextlib
import copy
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from mullover import hardware, storage
from mullover.data.sources import Source
from mullover.errors import MulloverError, choose, require_at_least, require_whole
from mullover.models.model import FORMAT_VERSION, Model
from mullover.settings import differences
from mullover.tasks.base import Task
from mullover.training import run
from mullover.training.plan import RECIPES, Plan, make_plan, resolve_settings, storable
from mullover.training.validation import better, validate

SAVE_EVERY = 15.0  # seconds
LOG_EVERY = 25  # updates


@dataclass(frozen=True)
class Progress:
    activity: str  # "generating" or "training"
    done: float  # from 0 to 1
    note: str = ""


def train(
    task: str | Task[Any],
    source: Source | None = None,
    *,
    out: str | Path,
    validation: Source | None = None,
    recipe: str | None = None,
    preset: str | None = None,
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
        steps, minutes: the length of the whole run, in updates or in time.
        resume: go on with the run in `out`. What is not given again is as it was; a longer length extends it.
    """
    folder = Path(out)
    require_whole(0, steps=steps, seed=seed)
    require_at_least(0, minutes=minutes)
    if steps is not None and minutes is not None:
        raise MulloverError("give the length in steps or in minutes, not both")

    with contextlib.ExitStack() as held:
        checkpoint = held.enter_context(run.reopen(folder)) if resume else None
        if checkpoint is None:
            _refuse_to_overwrite(folder)
        before = checkpoint.history.identity if checkpoint else {}
        given = {"source": source, "validation": validation, **task_options}
        inputs = (checkpoint.history.inputs if checkpoint else {}) | {k: v for k, v in given.items() if v is not None}

        kind = choose("recipe", recipe or before.get("recipe", "narrower"), RECIPES)
        chosen = resolve_settings(kind, before.get("settings", {}), preset, config, settings)
        seed = before.get("seed", 0) if seed is None else seed
        plan = make_plan(task, kind, chosen, seed, lambda done: progress(Progress("generating", done)), **inputs)
        if checkpoint is None:
            checkpoint = run.Checkpoint(run.History(FORMAT_VERSION, plan.identity, kind.default_steps))
        elif changed := differences(before, plan.identity):
            raise MulloverError(f"cannot resume the run in {folder}, which was started otherwise: {'; '.join(changed)}")
        checkpoint.history.inputs = storable(inputs)
        if steps is not None or minutes is not None:
            checkpoint.history.steps, checkpoint.history.minutes = steps, minutes

        loop = _Loop(plan, checkpoint, folder, device)
        if not resume:  # only now, so that a bad request leaves nothing behind
            held.enter_context(storage.claim(folder))
            _refuse_to_overwrite(folder)  # another run may have come and gone meanwhile
        return loop.train(progress)


def _refuse_to_overwrite(folder: Path) -> None:
    if storage.holds_files(folder):
        hint = "continue it with --resume, or " if (folder / run.CHECKPOINT).exists() else ""
        raise MulloverError(f"{folder} is not empty, and nothing is ever overwritten; {hint}choose another folder")


class _Loop:
    def __init__(self, plan: Plan, checkpoint: run.Checkpoint, folder: Path, device: str) -> None:
        self.plan, self.folder = plan, folder
        self.history, self.best = checkpoint.history, checkpoint.best
        self.recipe = plan.recipe(plan.settings, plan.data, plan.seed, device)
        if checkpoint.recipe:
            self.recipe.restore(checkpoint.recipe)
        self.origin = time.monotonic() - self.history.seconds
        self.wrap_up = 1.0  # seconds that the latest validation took, and so the final one may

    def train(self, report: Callable[[Progress], None]) -> Model:
        history, note = self.history, ""
        with _deferred_interrupt() as interrupted:
            saved = self._save()
            while (done := self._share_done()) < 1 and not interrupted.is_set():
                report(Progress("training", done, f"update {history.step:,}{note}"))
                history.recent += (self.recipe.update(history.step),)
                history.step += 1
                if history.step % self.plan.settings.validate_every == 0:
                    began = time.monotonic()
                    self.best, row = self._validate(history)
                    self.wrap_up = time.monotonic() - began
                    note = f", validation {row['accuracy']:.1%} at {row['flops_per_puzzle'] / 1e9:.3f} GFLOP"
                    saved = self._save()
                elif history.step % LOG_EVERY == 0:
                    self._log(history, {})
                if time.monotonic() - saved > SAVE_EVERY:
                    saved = self._save()
            self._save()
        if interrupted.is_set():
            last = self._export()
            run.publish(self.folder, history, self.best or last, last)
            raise KeyboardInterrupt(f"saved after update {history.step:,}; go on with --resume")

        # A validation off the schedule stays out of the checkpoint, so that an extended run equals a longer one.
        best = self.best
        if best is None or history.step % self.plan.settings.validate_every:
            best, _ = self._validate(copy.copy(history))
        report(Progress("training", 1, f"update {history.step:,}{note}"))
        return replace(best, name=str(self.folder))

    def _share_done(self) -> float:
        history = self.history
        if history.minutes is not None:
            return (self._seconds() + 2 * self.wrap_up) / (60 * history.minutes) if history.minutes else 1
        return history.step / history.steps if history.steps else 1

    def _validate(self, history: run.History) -> tuple[Model, dict[str, Any]]:
        """Score the model as it stands, write everything out, and return the best model and the new row."""
        model = self._export()
        if history.step:  # an untrained network would only run out every budget
            model = validate(model, self.plan.validation, self.plan.settings.validation_budget)
        best, row = better(self.best, model), self._log(history, model.config.training.get("validation", {}))
        run.publish(self.folder, history, best, model)
        return best, row

    def _export(self) -> Model:
        plan, model = self.plan, self.recipe.export(self.plan.validation)
        training = {
            "data": plan.data.name,
            "puzzles": len(plan.data.pairs),
            "data_sha256": plan.data.sha256,
            "validation_data": plan.validation.name,
            "seed": plan.seed,
            "steps": self.history.step,
            "seconds": round(self._seconds(), 1),
            "hardware": f"{hardware.processor()}, {hardware.usable_cores()} cores",
            "settings": plan.identity["settings"],
        }
        return replace(model, config=replace(model.config, training=training))

    def _log(self, history: run.History, validation: dict[str, Any]) -> dict[str, Any]:
        recent = history.recent
        losses = {name: fmean(row[name] for row in recent) for name in (recent[0] if recent else ())}
        row = {"step": history.step, "seconds": round(self._seconds(), 1)} | losses | validation
        history.metrics, history.recent = (*history.metrics, row), ()
        return row

    def _save(self) -> float:
        self.history.seconds = self._seconds()
        run.save_checkpoint(self.folder, run.Checkpoint(self.history, self.best, self.recipe.state()))
        return time.monotonic()

    def _seconds(self) -> float:
        return time.monotonic() - self.origin


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C or a request to terminate waits for the update to end. A second one does not."""
    interrupted = threading.Event()

    def note(number: int, frame: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, note))
        yield interrupted
