"""Kinds of puzzle. Nothing here knows any network or search."""

import inspect
from typing import Any

import numpy as np

from mullover.errors import MulloverError, choose
from mullover.settings import convert
from mullover.tasks.base import Task
from mullover.tasks.maze import Mazes
from mullover.tasks.pencil import Heyawake, LightUp, Nurikabe, Tapa
from mullover.tasks.sudoku import Sudoku

TASKS: dict[str, type[Task[Any]]] = {task.name: task for task in (Sudoku, Mazes, LightUp, Nurikabe, Tapa, Heyawake)}


def get_task(task: str | Task[Any], /, **options: Any) -> Task[Any]:
    """The task of that name, made with those of `options` that are not None."""
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(task, Task):
        if options:
            raise MulloverError(f"a task object takes its options when it is made: {', '.join(options)}")
        return task
    kind = choose("task", task, TASKS)
    hints = {name: parameter.annotation for name, parameter in inspect.signature(kind).parameters.items()}
    plainly = {name: int(v) if isinstance(v, np.integer) else v for name, v in options.items()}
    return kind(**{name: convert(choose(f"option of {task}", name, hints), v, name) for name, v in plainly.items()})
