"""The model under study, and its puzzles."""

import contextlib
import inspect
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mullover import storage
from mullover.data.generated import generate_pairs
from mullover.data.sources import Entry, Source, read_entries
from mullover.dynamics.system import Array, System
from mullover.errors import MulloverError, require_whole
from mullover.models.latent.rolls import Latent
from mullover.models.model import Cells, Model, load, shipped
from mullover.search.rolling import Pin
from mullover.solver import Solver
from mullover.tasks import get_task
from mullover.tasks.base import Answer, Example, Invalid, PuzzleError, Task
from mullover.training.plan import usual_recipe

Progress = Callable[[str, float | None], None]


@dataclass(frozen=True, eq=False)
class Puzzle:
    index: int  # from 0, in its source
    board: Any
    label: Answer | None

    @property
    def number(self) -> int:
        """Messages count from 1."""
        return self.index + 1


class Subject:
    """Every study takes these.

    Args:
        source: puzzles, as for `solve`. Without it they are generated.
        model: a latent reasoner. By default the task's shipped one.
        cell: the `Cell` that the model was trained with, if that is one of your own.
        limit: the most puzzles to look at.
        depth: the segments of a run.
        seed: for generated puzzles, and for the frozen noise of a random reasoner.
        progress: is called with a text, and the share that is done if that is known.

    Other options go to the task.
    """

    def __init__(
        self,
        task: str | Task[Any],
        source: Source | None = None,
        *,
        model: str | Path | Model | Sequence[str | Path | Model] | None = None,
        cell: Cells = None,
        limit: int | None = None,
        depth: int | None = None,
        seed: int = 0,
        progress: Progress = lambda text, done: None,
        **task_options: Any,
    ) -> None:
        require_whole(1, limit=limit)
        require_whole(2, depth=depth)
        made = get_task(task, **task_options)
        model = model or usual_models(made)[0]
        self._solver = Solver(made, model=model, cell=cell, judge="model", seed=seed, device="cpu")
        self.task, self.model, reasoner = self._solver.task, self._solver.model, self._solver.engine.reasoner
        if len(self._solver.models) > 1:
            raise MulloverError("the dynamics are those of one model, not of an ensemble")
        if not isinstance(reasoner, Latent):
            raise MulloverError(
                f"the model {self.model.name} is a narrower, whose state is a shrinking set of candidates; "
                f"the dynamics need a latent reasoner, such as {usual_models(made)[0].name}"
            )
        self.reasoner, self.source, self.seed, self.progress = reasoner, source, seed, progress
        self.limit, self.depth = limit or 200, depth or max(128, 2 * reasoner.segments)
        self._maker, self._faults = self.task, list[str]()
        if source is None and isinstance(task, str) and not task_options.get("size") and not self.task.learns:
            self._maker = self._at_models_size(task, task_options)

    def _at_models_size(self, name: str, options: dict[str, Any]) -> Task[Any]:
        """So that a model of 4x4 boards needs no --size."""
        layout, sized = self.model.config.layout, "size" in inspect.signature(type(self.task)).parameters
        for size in (None, *range(math.isqrt(layout.cells), 1, -1)) if layout and sized else ():
            with contextlib.suppress(MulloverError):
                maker = get_task(name, **options | {"size": size})
                if isinstance(self._solver.admit(Example(1, maker.generate(np.random.default_rng(0))[0])), Example):
                    return maker
        return self.task

    def puzzles(self, only: int | None = None) -> Iterator[Puzzle]:
        """Those that can be read and that the model takes, or `only` the one of that index."""
        require_whole(0, index=only)
        found, (first, end) = False, (0, self.limit) if only is None else (only, min(only + 1, sys.maxsize))
        for index, entry in itertools.islice(enumerate(self._entries(end)), first, end):
            try:
                puzzle = self._admit(index, entry)
            except PuzzleError as error:
                self._faults.append(str(error))
                continue
            found = True
            self.progress(f"puzzle {puzzle.number:,}", index / end if only is None and self.source is None else None)
            yield puzzle
        if not found:
            raise MulloverError(
                f"no puzzle can be used: {self._faults[0]}" if self._faults else f"there is no puzzle at index {only}"
            )

    def read(self, question: str, label: str | None) -> Puzzle:
        entry = next(read_entries(self.task, [question]))
        return self._admit(0, replace(entry, label=label) if isinstance(entry, Example) else entry)

    def _admit(self, index: int, entry: Entry) -> Puzzle:
        if isinstance(entry := self._solver.admit(entry), Invalid):
            raise PuzzleError(str(entry))
        if entry.label is None and not self.task.has_rules:
            raise PuzzleError(f"{entry.where}: the task {self.task.name} has no rules, so a puzzle needs its answer")
        try:
            label = None if entry.label is None else self.task.read_answer(entry.puzzle, entry.label)
        except PuzzleError as error:
            raise PuzzleError(f"{entry.where}: the answer is malformed: {error}") from error
        return Puzzle(index, entry.puzzle, label)

    def _entries(self, count: int) -> Iterator[Entry]:
        if self.source is not None:
            yield from read_entries(self.task, self.source)
            return
        for line, (board, answer) in enumerate(generate_pairs(self._maker, count, self.seed), 1):
            # As text, the answer can be read for a board that is padded to the model's layout.
            yield Example(line, board, self._maker.write_answer(board, answer))

    def system(self, puzzle: Puzzle, pins: Sequence[Pin] = ()) -> System:
        encoding = self.task.encoding
        tokens = encoding.tokens(puzzle.board)
        hinted = encoding.tokens(self.pinned(puzzle, pins)) if pins else None
        return System(self.reasoner.flow(tokens, self.seed), tokens, hinted)

    def pinned(self, puzzle: Puzzle, pins: Sequence[Pin]) -> Any:
        board = puzzle.board
        for pin in pins:
            board = self.task.encoding.pin(board, *pin)
        return board

    def is_right(self, puzzle: Puzzle, answer: Answer) -> bool:
        if self.task.has_rules or puzzle.label is None:
            return bool(self.task.check(puzzle.board, answer))
        return bool((answer == puzzle.label)[self.task.scored(puzzle.label)].all())

    def solves(self, puzzle: Puzzle, system: System, state: Array) -> bool:
        return bool(np.isfinite(state).all()) and self.is_right(puzzle, system.answer(state))

    def describe(self, *notes: str) -> dict[str, Any]:
        """The head of a report."""
        frozen = "The model is random. Its noise is frozen: every segment gets the same draw, unlike in a search."
        skipped = [f"Puzzles left out: {len(self._faults):,}. The first is {fault}" for fault in self._faults[:1]]
        return {
            "task": self.task.name,
            "model": self.model.name,
            "model_sha256": storage.digest(self.model.tensors),
            "seed": self.seed,
            "depth": self.depth,
            "judged_by": "rules" if self.task.has_rules else "label",
            "frozen_noise": self.reasoner.random,
            "notes": [*notes, *[frozen] * self.reasoner.random, *skipped],
        }


def usual_models(task: Task[Any]) -> list[Model]:
    """The task's shipped latent reasoners, the largest first."""
    configs = {model: model.config for model in (load(f"shipped:{name}") for name in shipped())}
    if fitting := [m for m, c in configs.items() if c.task == task.name and c.family in ("latent", "recurrent")]:
        return sorted(fitting, key=lambda model: -model.parameters)
    recipe = " --recipe trm --preset small" * (usual_recipe(task, own_cell=False)[0] == "narrower")
    raise MulloverError(
        f"the dynamics need a latent reasoner, and none is shipped for {task.name}; train one with "
        f"`mullover train {task.name}{' FILE' * task.learns}{recipe} --out DIR`, and give it with --model DIR"
    )
