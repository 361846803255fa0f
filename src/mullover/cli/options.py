"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from mullover.errors import MulloverError
from mullover.settings import assignment

_OWN = "or FILE.py:CLASS"
_TASKS = "sudoku, maze, lightup, nurikabe, tapa, heyawake, pairs, grids, "
_TASKS += "reachability, shortest-path, parity, 3-colouring, listops"
_SEARCHES = "backtrack, triage, plain, depth, ptrm, rollouts, resample, hps, ics, settle-fork"
JUDGES = f"checker (the rules), model (the network's own head), agreement, verifier, {_OWN}."

TaskName = Annotated[str, Argument(metavar="TASK", help=f"{_TASKS}, {_OWN}.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Limit = Annotated[int | None, Option(help="Take only the first so many.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change one setting. May be repeated.")
]


def _option(kind: Any, text: str, metavar: str | None = None, default: Any = None) -> tuple[Any, Any]:
    return Annotated[kind if default is not None else kind | None, Option(metavar=metavar, help=text)], default


# Those that go to the library under their own names.
_PASSED = {
    "model": _option(
        list[str], "A shipped model or a folder; repeat it for an ensemble. [default: the task's]", "NAME|PATH"
    ),
    "search": _option(
        str, f"{_SEARCHES}, {_OWN}; with any settings: hps:paper:children=7. [default: what suits the model]", "NAME"
    ),
    "verifier": _option(list[str], "For that judge; repeat it for a committee. [default: the task's]", "NAME|PATH"),
    "cell": _option(list[str], "A latent reasoner's recurrent cell, if it is your own.", "FILE.py:CLASS"),
    "budget": _option(int, "The most steps for one puzzle. [default: the search's]"),
    "flops": _option(float, "The most FLOPs for one puzzle, such as 1e10."),
    "seed": _option(int, "Seeds all randomness.", default=0),
    "device": _option(str, "auto, cpu, cuda or mps; cpu:dense tries a narrower's GPU path.", default="auto"),
    "threads": _option(int, "[default: one for each core]"),
    "precision": _option(str, "fp32, bf16, or auto: bf16 where the hardware has it.", default="auto"),
    "size": _option(int, "The board's side, or a graph's nodes. Sudoku: 4, 6, 9 or 16."),
    "box": _option(str, "A 6x6 Sudoku's boxes: 2x3 or 3x2.", "ROWSxCOLUMNS"),
    "symbols": _option(str, "A 16x16 Sudoku's: 123456789ABCDEFG, 0123456789ABCDEF or ABCDEFGHIJKLMNOP."),
    "width": _option(int, "The columns of a maze, or of a generated board, that is not square."),
    "start": _option(str, "The node of a graph that the question is asked from. [default: the first]", "NAME"),
    "givens": _option(str, "How many cells a generated Sudoku shows.", "N|LOW-HIGH"),
    "length": _option(int, "The fewest moves of a generated maze's path."),
    "canvas": _option(int, "The side of a square on which a latent reasoner takes smaller boards."),
    "augment": _option(str, "For grids: any of mirrors, turns, colours and all-colours.", "A,B"),
    "option": _option(list[str], "Any option of the task. May be repeated.", "NAME=VALUE"),
}
READING = "size", "box", "symbols", "width", "start", "option"
GENERATING = *READING, "givens", "length"
TRAINING = *GENERATING, "canvas", "augment"
RUNNING = "model", "verifier", "cell", "device", "threads", "precision", *READING
SOLVING = "search", "budget", "flops", "seed", *RUNNING

Command = Callable[..., None]


def passing(*names: str) -> Callable[[Command], Command]:
    """Give a command these options, which it takes as `**passed`."""

    def extend(command: Command) -> Command:
        @functools.wraps(command)
        def extended(**values: Any) -> None:
            for name, value in map(assignment, values.pop("option", None) or []):
                if values.get(name) is not None or name in _PASSED.keys() - TRAINING:
                    raise MulloverError(f"--option cannot set {name}, which the command itself takes")
                values[name] = value
            command(**values)

        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, annotation=_PASSED[name][0], default=_PASSED[name][1]
            )
            for name in names
        ]
        extended.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        extended.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
        return extended

    return extend
