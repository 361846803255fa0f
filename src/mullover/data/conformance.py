"""`check_task`: a task's parts tested against each other, on its own examples."""

import itertools
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mullover.data.dataset import learned
from mullover.data.generated import generate_pairs
from mullover.data.sources import Source, read_entries
from mullover.errors import MulloverError, require_whole
from mullover.tasks import get_task
from mullover.tasks.base import Answer, Encoding, Example, Invalid, Task

_TRIES = 8  # symmetries, and spoiled answers, for each example


@dataclass
class Conformance:
    """True if nothing failed."""

    examples: int
    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # each check's first failure
    absent: list[str] = field(default_factory=list)  # optional parts that the task lacks

    def __bool__(self) -> bool:
        return not self.failed

    def __str__(self) -> str:
        rows = [f"ok      {name}" for name in self.passed] + [f"absent  {name}" for name in self.absent]
        rows += [f"FAILED  {name}: {cause}" for name, cause in self.failed.items()]
        return "\n".join([*rows, f"{len(self.failed)} checks failed on {self.examples} examples"])


def check_task(
    task: str | Task[Any], source: Source | None = None, *, count: int = 20, seed: int = 0, **options: Any
) -> Conformance:
    """On the first `count` examples of `source`, which need answers, or on generated ones."""
    require_whole(1, count=count)
    chosen, source = learned(get_task(task, **options), source)
    pairs = list(
        generate_pairs(chosen, count, seed) if source is None else itertools.islice(_read(chosen, source), count)
    )
    encoding, report = chosen.encoding, Conformance(len(pairs))
    checks: list[tuple[str, bool, Callable[[_Case], Iterator[str]]]] = [
        ("the reader reads what the writer writes", True, _round_trip),
        ("the candidates hold the answer", True, _candidates),
        ("the rules accept the answers", chosen.has_rules, _rules),
        ("the symmetries keep right answers right and wrong ones wrong", encoding.has_symmetries, _symmetries),
        ("a pin leaves its value, and changes nothing else", encoding.takes_hints, _pins),
        ("the structure fits the candidates", encoding.has_structure, _structure),
        ("the tokens spell the answer", type(encoding).tokens is not Encoding.tokens and not encoding.real, _tokens),
    ]
    for name, present, check in checks:
        cases = (_Case(chosen, *pair, pairs[0][0], np.random.default_rng([seed, n])) for n, pair in enumerate(pairs))
        if not present:
            report.absent.append(name)
        elif cause := next((cause for case in cases for cause in _failures(check, case)), None):
            report.failed[name] = cause
        else:
            report.passed.append(name)
    return report


def _read(task: Task[Any], source: Source) -> Iterator[tuple[Any, Answer]]:
    for entry in read_entries(task, source, "train"):
        if isinstance(entry, Invalid) or entry.label is None:
            raise MulloverError(str(entry if isinstance(entry, Invalid) else entry.fault("the puzzle has no answer")))
        yield entry.puzzle, task.read_answer(entry.puzzle, entry.label)


@dataclass(frozen=True)
class _Case:
    task: Task[Any]
    puzzle: Any
    answer: Answer
    first_puzzle: Any
    rng: np.random.Generator

    def spoiled(self) -> Iterator[Answer]:
        """With one variable changed, with two swapped, and at random."""
        live = self.task.encoding.candidates(self.puzzle)
        for _ in range(_TRIES):
            random, one, two = (live * self.rng.random(live.shape)).argmax(1), self.answer.copy(), self.answer.copy()
            cells = (live.sum(1) > 1) + (random != self.answer) + self.rng.random(len(live))
            chosen = np.argsort(-cells)[:2]
            one[chosen[0]], two[chosen] = random[chosen[0]], self.answer[chosen[::-1]]
            yield from (one, two, random)


def _failures(check: Callable[[_Case], Iterator[str]], case: _Case) -> Iterator[str]:
    try:
        for cause in check(case):
            yield f"{cause}, on {case.task.write(case.puzzle)[:200]!r}"
    except Exception as error:  # the user's own code is under test
        place = traceback.extract_tb(error.__traceback__)[-1]
        yield f"{type(error).__name__} in {place.name}, line {place.lineno} of {place.filename}: {error}"


def _round_trip(case: _Case) -> Iterator[str]:
    task, text = case.task, case.task.write(case.puzzle)
    read = list(task.read(text.split("\n")))
    if "\n" in text or len(read) != 1 or not isinstance(read[0], Example):
        yield f"one line must read as one puzzle, and this gives {', '.join(map(str, read))[:200] or 'nothing'}"
        return
    back = task.encoding.fit(read[0].puzzle, task.encoding.layout(case.puzzle)) if _is_padded(case) else read[0].puzzle
    if task.write(back) != text:
        yield f"it reads back as {task.write(back)[:200]!r}"
    if not np.array_equal(task.encoding.candidates(back), task.encoding.candidates(case.puzzle)):
        yield "it reads back with other candidates"
    if any(task.check(back, answer) != task.check(case.puzzle, answer) for answer in (case.answer, *case.spoiled())):
        yield "it reads back as a puzzle with other solutions"
    if not np.array_equal(task.read_answer(case.puzzle, task.write_answer(case.puzzle, case.answer)), case.answer):
        yield "its answer reads back as another"
    if not all(isinstance(task.draw(case.puzzle, answer), str) for answer in (None, case.answer)):
        yield "its drawing is no text"


def _is_padded(case: _Case) -> bool:
    return type(case.task.encoding).fit is not Encoding.fit


def _candidates(case: _Case) -> Iterator[str]:
    live, answer = case.task.encoding.candidates(case.puzzle), case.answer
    if not isinstance(answer, np.ndarray) or answer.dtype.kind != "i" or answer.ndim != 1:
        yield "an answer must be a NumPy vector of whole numbers"
    elif live.dtype != np.bool_ or live.ndim != 2 or len(live) != len(answer):
        yield f"they must be booleans of the shape [{len(answer)}, values], not {live.dtype} of {list(live.shape)}"
    elif not case.task.encoding.real and not live[np.arange(len(answer)), answer].all():
        yield f"variable {live[np.arange(len(answer)), answer].argmin()} lacks its value"


def _rules(case: _Case) -> Iterator[str]:
    if not case.task.check(case.puzzle, case.answer):
        yield "the answer is rejected"
    if any(case.task.check(case.puzzle, answer) is None for answer in case.spoiled()):
        yield "check returns None for a spoiled answer, where it must say False"


def _symmetries(case: _Case) -> Iterator[str]:
    task, answers = case.task, [case.answer, *case.spoiled()]
    live, verdicts = task.encoding.candidates(case.puzzle), [bool(task.check(case.puzzle, a)) for a in answers]
    for _ in range(_TRIES):
        restated, symmetry = task.encoding.restate(case.puzzle, case.rng)
        if any(
            sorted(part) != list(range(size)) for part, size in zip(vars(symmetry).values(), live.shape, strict=True)
        ):
            yield "its source and its relabel must each be a permutation"
        elif not np.array_equal(task.encoding.candidates(restated)[:, symmetry.relabel], live[symmetry.source]):
            yield "the restated puzzle's candidates are not the restated candidates"
        for answer, right in zip(answers, verdicts, strict=True):
            if bool(task.check(restated, symmetry.apply(answer))) != right:
                yield f"a {'right answer becomes wrong' if right else 'wrong answer becomes right'}"


def _pins(case: _Case) -> Iterator[str]:
    encoding = case.task.encoding
    live, before = encoding.candidates(case.puzzle), case.task.write(case.puzzle)
    usable = encoding.hints(case.puzzle)[np.arange(len(live)), case.answer] & (live.sum(1) > 1)
    for variable in case.rng.permutation(np.flatnonzero(usable))[:_TRIES].tolist():
        wanted = live.copy()
        wanted[variable] = np.arange(live.shape[1]) == case.answer[variable]
        if not np.array_equal(
            encoding.candidates(encoding.pin(case.puzzle, variable, int(case.answer[variable]))), wanted
        ):
            yield f"a pin on variable {variable} gives other candidates"
        if case.task.write(case.puzzle) != before or not np.array_equal(encoding.candidates(case.puzzle), live):
            yield "a pin changes the puzzle that it was given"


def _structure(case: _Case) -> Iterator[str]:
    encoding = case.task.encoding
    structure, live = encoding.structure(case.puzzle), encoding.candidates(case.puzzle)
    if (own := structure.own, structure.values) != live.shape:
        yield f"it has {own} variables of {structure.values} values, and the candidates are {list(live.shape)}"
    if structure.signature != (first := encoding.structure(case.first_puzzle).signature):
        yield f"its signature is {structure.signature}, and the first puzzle's is {first}"


def _tokens(case: _Case) -> Iterator[str]:
    tokens = case.task.encoding.tokens(case.puzzle)
    layout, spelled = tokens.layout, tokens.spell(case.answer)
    if tokens.inputs.shape != (layout.cells,) or tokens.places.shape != (len(layout.places), layout.cells):
        yield "the inputs and places do not have the layout's shape"
    elif (
        max(tokens.inputs.max(), tokens.choices.max()) >= layout.vocabulary
        or (np.array(layout.places) <= tokens.places.T).any()
    ):
        yield "a token or a place is beyond the layout's"
    elif not np.array_equal(tokens.decode(np.eye(layout.vocabulary, dtype=np.float32)[spelled]), case.answer):
        yield "they decode to another answer"
