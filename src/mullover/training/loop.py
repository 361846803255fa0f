"""The one training loop: update, validate, keep the best, and stay resumable."""

import contextlib
import copy
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from mullover import hardware
from mullover.models.model import Model
from mullover.training import run, team
from mullover.training.descent import Diverged
from mullover.training.plan import Plan
from mullover.training.recipe import Recipe
from mullover.training.validation import better

SAVE_EVERY = 15.0  # seconds; longer where saving would take over a twentieth of the time
LOG_EVERY = 25  # updates


@dataclass(frozen=True)
class Progress:
    activity: str  # "generating" or "training"
    done: float  # from 0 to 1
    note: str = ""


class Loop:
    def __init__(self, plan: Plan, checkpoint: run.Checkpoint, folder: Path, device: str) -> None:
        self.plan, self.folder = plan, folder
        self.history, self.best = checkpoint.history, checkpoint.best
        together = plan.recipe.shares_work
        self.crew = team.Crew(plan.recipe, plan.settings, plan.data, plan.seed, device, together=together)
        self.recipe: Recipe = self.crew.own
        if team.size() > 1 and not together:
            logging.getLogger(__name__).warning(f"the {plan.recipe.name} recipe trains in the first process alone")
        self.recipe.check(plan.validation)
        if checkpoint.recipe:
            self.crew.call("restore", checkpoint.recipe)
        self.origin = time.monotonic() - self.history.seconds
        self.wrap_up = 1.0  # seconds that the latest validation took, and so the final one may

    def train(self, report: Callable[[Progress], None]) -> Model:
        history, note = self.history, ""
        with _deferred_interrupt() as interrupted:
            self._save()
            while (done := self._share_done()) < 1 and not interrupted.is_set():
                report(Progress("training", done, f"update {history.step:,}{note}"))
                self._update(done)
                if history.step % self.plan.settings.validate_every == 0:
                    began = time.monotonic()
                    self.best, row = self._validate(history)
                    self.wrap_up = time.monotonic() - began
                    note = f", validation {row['accuracy']:.1%}"
                    self._save()
                elif history.step % LOG_EVERY == 0:
                    self._log(history, {})
                if time.monotonic() > self.save_due:
                    self._save()
            self._save()
        if interrupted.is_set():
            self._publish_unscored()
            raise KeyboardInterrupt(f"saved after update {history.step:,}; go on with --resume")

        # A validation off the schedule stays out of the checkpoint, so that an extended run equals a longer one.
        best = self.best
        if best is None or history.step % self.plan.settings.validate_every:
            best, _ = self._validate(copy.copy(history))
        report(Progress("training", 1, f"update {history.step:,}{note}"))
        return replace(best, name=str(self.folder))

    def _update(self, done: float) -> None:
        history, began = self.history, time.monotonic()
        try:
            metrics = self.crew.call("update", history.step, done)
        except Diverged as error:
            history.step = max(history.step - 1, 0)  # the weights before the last update are the last good ones
            self._publish_unscored()
            kept = f"the last good weights are in {self.folder / run.LAST}"
            raise Diverged(f"{error}, so training has stopped; {kept}") from error
        history.flops += metrics.pop("flops")
        history.update_seconds += time.monotonic() - began
        history.recent, history.step = (*history.recent, metrics), history.step + 1

    def _publish_unscored(self) -> None:
        last = self._export()
        run.publish(self.folder, self.history, self.best or last, last)

    def _share_done(self) -> float:
        history = self.history
        if history.minutes is not None:
            return (self._seconds() + 2 * self.wrap_up) / (60 * history.minutes) if history.minutes else 1
        return history.step / history.steps if history.steps else 1

    def _validate(self, history: run.History) -> tuple[Model, dict[str, Any]]:
        """Score the model as it stands, write everything out, and return the best model and the new row."""
        model = self._export()
        if history.step:  # an untrained network would only run out every budget
            model.config.training["validation"] = self.recipe.validate(model, self.plan.validation)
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
            **self._spent(self.history),
            "hardware": f"{hardware.processor()}, {hardware.usable_cores()} cores; {self.recipe.hardware}",
            "processes": team.size() if plan.recipe.shares_work else 1,
            "settings": plan.identity["settings"],
        }
        return replace(model, config=replace(model.config, training=training))

    def _log(self, history: run.History, validation: dict[str, Any]) -> dict[str, Any]:
        recent = history.recent
        losses = {name: fmean(row[name] for row in recent) for name in (recent[0] if recent else ())}
        row = {"step": history.step} | self._spent(history) | losses | validation
        history.metrics, history.recent = (*history.metrics, row), ()
        return row

    def _spent(self, history: run.History) -> dict[str, float]:
        seconds = {"seconds": round(self._seconds(), 1), "update_seconds": round(history.update_seconds, 2)}
        return seconds | {"flops": round(history.flops)}

    def _save(self) -> None:
        self.history.seconds = self._seconds()
        run.save_checkpoint(self.folder, run.Checkpoint(self.history, self.best, self.crew.call("state")))
        self.save_due = time.monotonic() + max(SAVE_EVERY, 20 * (self._seconds() - self.history.seconds))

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
