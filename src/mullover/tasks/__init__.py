"""Kinds of puzzle. Nothing here knows any network or search."""

import inspect
from typing import Any

import numpy as np

from mullover import plugins, settings
from mullover.errors import MulloverError, choose
from mullover.tasks.base import Encoding, Task
from mullover.tasks.graphs import Colouring, Parity, Reachability, ShortestPath
from mullover.tasks.grids import Grids
from mullover.tasks.listops import ListOps
from mullover.tasks.maze import Mazes
from mullover.tasks.pairs import Pairs
from mullover.tasks.pencil import Heyawake, LightUp, Nurikabe, Tapa
from mullover.tasks.sudoku import Sudoku

_BOARDS = Sudoku, Mazes, LightUp, Nurikabe, Tapa, Heyawake, Pairs, Grids
_OF_ANY_SIZE = Reachability, ShortestPath, Parity, Colouring, ListOps
TASKS: dict[str, type[Task[Any]]] = {task.name: task for task in (*_BOARDS, *_OF_ANY_SIZE)}


def get_task(task: str | Task[Any], /, **options: Any) -> Task[Any]:
    """The task of that name, made with those of `options` that are not None."""
    options = {name: int(v) if isinstance(v, np.integer) else v for name, v in options.items() if v is not None}
    if isinstance(task, Task):
        if options:
            raise MulloverError(f"a task object takes its options when it is made: {', '.join(options)}")
        return task
    kind = plugins.find("task", str(task), TASKS, Task)
    for name in options:
        choose(f"option of {kind.name}", name, inspect.signature(kind).parameters)
    made = settings.build(kind, options, f"the task {kind.name}")
    if not isinstance(getattr(made, "encoding", None), Encoding):
        raise MulloverError(f"the task {kind.name} lacks an `encoding`, which is an instance of a mullover.Encoding")
    return made
