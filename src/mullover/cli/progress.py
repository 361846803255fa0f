"""Progress on standard error: a bar on a terminal, else a line now and then."""

import contextlib
import sys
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
    def __init__(self, *, hidden: bool = False) -> None:
        self._terminal = sys.stderr.isatty()
        self._due = float("inf") if hidden else time.monotonic() + (_QUIET_FOR if self._terminal else _LINE_EVERY)
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def show(self, text: str, done: float | None = None) -> None:
        """`done` is from 0 to 1, if the end is known."""
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (_BAR_EVERY if self._terminal else _LINE_EVERY)
        if not self._terminal:
            self.say(text if done is None else f"{done:4.0%} {text}")
            return
        if self._bar is None:
            self._bar = _start_bar()
        self._bar.update(
            self._bar.task_ids[0], description=text, completed=done or 0, total=None if done is None else 1
        )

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
