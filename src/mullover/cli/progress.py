"""Progress on standard error: a bar on a terminal, else a line now and then."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

    from mullover.training import loop as training

_QUIET_FOR = 1.0  # seconds; a short job shows nothing and never imports Rich
_BAR_EVERY, _LINE_EVERY = 0.1, 15.0


class Meter:
    """On a terminal, its bar appears after a second whether or not there is anything to tell yet."""

    def __init__(self, *, hidden: bool = False) -> None:
        self._hidden, self._terminal = hidden or os.environ.get("RANK", "0") != "0", sys.stderr.isatty()
        self._due = time.monotonic() + (_QUIET_FOR if self._terminal else _LINE_EVERY)
        self._latest: tuple[str, float | None] = "", None
        self._bar: Progress | None = None
        self._lock, self._over = threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        if self._terminal and not self._hidden:
            threading.Thread(target=self._draw, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._over.set()
        self.clear()

    def _draw(self) -> None:
        while not self._over.wait(_BAR_EVERY):
            with self._lock:
                if time.monotonic() >= self._due and not self._over.is_set():
                    bar, (text, done) = self._bar or _start_bar(), self._latest
                    bar.update(
                        bar.task_ids[0], description=text, completed=done or 0, total=None if done is None else 1
                    )
                    self._bar = bar

    def clear(self) -> None:
        """Take the bar away for a second, to print on its terminal."""
        with self._lock:
            if self._bar is not None:
                self._bar.stop()
            self._bar, self._due = None, max(self._due, time.monotonic() + _QUIET_FOR)

    def show(self, text: str, done: float | None = None) -> None:
        """`done` is from 0 to 1, if the end is known."""
        self._latest = text, done
        if not self._terminal and not self._hidden and time.monotonic() >= self._due:
            self._due = time.monotonic() + _LINE_EVERY
            self.say(text if done is None else f"{done:4.0%} {text}")

    def follow(self, now: "training.Progress") -> None:
        self.show(f"{now.activity} {now.note}", now.done)

    def say(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)  # while a bar is shown, Rich puts this above it


@contextlib.contextmanager
def interruptible(meter: Meter, hint: str | None = None) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as stop:
        meter.say(": ".join(["interrupted", *([hint] if hint else map(str, stop.args))]))
        raise typer.Exit(130) from None


def _start_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(20),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
