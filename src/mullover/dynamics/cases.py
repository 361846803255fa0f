"""Failed runs, and the hypotheses that might rescue them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mullover.dynamics.runs import Fate, Run
from mullover.dynamics.subject import Puzzle, Subject
from mullover.dynamics.system import Array, System
from mullover.errors import MulloverError, choose
from mullover.search.rolling import Pin

SOLVED, LATE, STUCK, CYCLE, WANDERS = OUTCOMES = (
    "solved",
    "solved late",
    "wrong fixed point",
    "cycle",
    "never settles",
)
NUMERICAL = "These findings are numerical: made in floating point, and not proved."
ORIGINS = {
    "network": "the network's runner-up value for one of its least decided cells",
    "label": "taken from the label, which no search is given",
}
_TRIED = 8  # hypotheses for one failure


@dataclass(frozen=True, eq=False)
class Case:
    """A puzzle's own run, and perhaps a hypothesis."""

    puzzle: Puzzle
    system: System
    run: Run
    outcome: str
    ever_right: bool
    fate: Fate | None = None  # of a failure
    pins: tuple[Pin, ...] = ()
    origin: str = ""  # of the pins: a key of `ORIGINS`, or "user"

    @property
    def state(self) -> Array:
        return self.run.state


def examine(subject: Subject, puzzle: Puzzle) -> Case:
    """A run that is wrong at the depth that the model was trained for goes on to the subject's."""
    system, right = subject.system(puzzle), list[bool]()
    run = Run(system, 0.0, watch=lambda state: right.append(subject.solves(puzzle, system, state)))
    for depth, outcome in ((min(subject.reasoner.segments, subject.depth), SOLVED), (subject.depth, LATE)):
        run.until(depth)
        if right[-1]:
            return Case(puzzle, system, run, outcome, True)
    fate = run.fate()
    return Case(puzzle, system, run, STUCK if fate.kind == "fixed point" else fate.kind, any(right[1:]), fate)


def require_hints(subject: Subject, origin: str) -> None:
    choose("source of hints", origin, ORIGINS)
    if not subject.task.encoding.takes_hints:
        raise MulloverError(f"the task {subject.task.name} cannot take a hypothesis in its input")


def hypotheses(subject: Subject, case: Case, origin: str, named: Sequence[str] = ()) -> Iterator[Case]:
    """The case with the `named` hints; else with each of a few that go against its answer, least decided cell first."""
    puzzle = case.puzzle

    def pinning(pins: Sequence[Pin], origin: str) -> Case:
        return replace(case, system=subject.system(puzzle, pins), pins=tuple(pins), origin=origin)

    if named:
        yield pinning(read_hints(subject, puzzle, named), "user")
        return
    scores, answer = case.system.read(case.state)[0], case.system.answer(case.state)
    cells = np.arange(len(answer))
    allowed = subject.task.encoding.hints(puzzle.board) & case.system.tokens.free[:, None]
    allowed[cells, answer] = False
    if origin == "label":
        if puzzle.label is None:
            raise MulloverError(f"hints from the label need answers, and puzzle {puzzle.number} has none")
        allowed &= np.arange(allowed.shape[1]) == puzzle.label[:, None]
    rivals = np.where(allowed, scores, -np.inf)
    open_cells = cells[np.isfinite(rivals.max(1))]
    margins = scores[open_cells, answer[open_cells]] - rivals[open_cells].max(1)
    for cell in open_cells[np.argsort(margins, kind="stable")][:_TRIED].tolist():
        yield pinning([(cell, int(rivals[cell].argmax()))], origin)


def read_hints(subject: Subject, puzzle: Puzzle, named: Sequence[str]) -> list[Pin]:
    """From "CELL=VALUE", with both counted from 1."""
    pins: list[Pin] = []
    for text in [named] if isinstance(named, str) else named:
        allowed = subject.task.encoding.hints(board := subject.pinned(puzzle, pins))
        parts = re.fullmatch(r"\s*([0-9]{1,9})\s*=\s*([0-9]{1,9})\s*", str(text))
        cell, value = (int(parts[1]) - 1, int(parts[2]) - 1) if parts else (-1, -1)
        if not (0 <= cell < len(allowed) and 0 <= value < allowed.shape[1]):
            cells, values = allowed.shape
            raise MulloverError(
                f"a hint is CELL=VALUE, with a cell from 1 to {cells} and a value from 1 to {values}, not {text!r}"
            )
        if not (allowed[cell, value] and subject.task.encoding.tokens(board).free[cell]):
            raise MulloverError(f"the hint {text} cannot be pinned in puzzle {puzzle.number}; is that cell given?")
        pins.append((cell, value))
    return pins


def write_hints(pins: Sequence[Pin]) -> list[str]:
    return [f"{cell + 1}={value + 1}" for cell, value in pins]


def rescues(subject: Subject, case: Case, state: Array | None) -> bool:
    """Whether a run under the hypothesis ends right, from that state or the initial one."""
    return subject.solves(case.puzzle, case.system, Run(case.system, 1.0, state).until(subject.depth).state)


def pick(subject: Subject, index: int | None, hint: Sequence[str], hints: str) -> Case:
    """The first wrong fixed point that a hypothesis rescues; else the nearest thing to that."""
    choose("source of hints", hints, ORIGINS)
    if hint:
        require_hints(subject, hints)
    best: tuple[int, Case] | None = None
    for one in subject.puzzles(index):
        case = examine(subject, one)
        rank = 0 if case.fate is None else 4 if case.outcome == STUCK else 1
        if best is not None and rank + 2 * bool(rank) <= best[0]:
            continue
        if best is None or rank > best[0]:
            best = rank, case
        if not subject.task.encoding.takes_hints:
            if case.outcome == STUCK:
                break
            continue
        for hinted in hypotheses(subject, case, hints, hint) if rank or hint else ():
            gain = sum(rescues(subject, hinted, state) for state in (case.state, None)) if rank else 0
            if rank + gain > best[0] or best[1] is case:
                best = rank + gain, hinted
            if gain == 2:
                break
        if best[0] > 4 or hint:  # named hints are for the first puzzle
            break
    assert best is not None
    return best[1]


def describe(subject: Subject, case: Case) -> dict[str, Any]:
    """The head of a report on one case."""
    task, board, notes = subject.task, case.puzzle.board, [NUMERICAL]
    if case.origin in ORIGINS:
        judge = "the rules" if task.has_rules else "the label"
        notes.insert(0, f"The hypothesis is {ORIGINS[case.origin]}; {judge} chose it among at most {_TRIED}.")
    return subject.describe(*notes) | {
        "index": case.puzzle.index,
        "question": task.write(board),
        "outcome": case.outcome,
        "answer": task.write_answer(board, case.system.answer(case.state)),
        "spectral_radius": case.fate and case.fate.spectral_radius,
        "hint": write_hints(case.pins),
        "hint_from": case.origin or None,
        "conditioned": task.write(subject.pinned(case.puzzle, case.pins)) if case.pins else None,
    }


def heading(data: dict[str, Any]) -> str:
    radius = "" if data["spectral_radius"] is None else f", of spectral radius {data['spectral_radius']:.3f}"
    hint = f"; hypothesis {', '.join(data['hint'])}" if data["hint"] else ""
    return f"{data['model']} on puzzle {data['index'] + 1}, {data['question'][:100]}: {data['outcome']}{radius}{hint}"
