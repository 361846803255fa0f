"""The interface of a task: how its puzzles are read, written, shown to a network and checked."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from mullover import settings
from mullover.errors import MulloverError
from mullover.plugins import Named
from mullover.tasks.structure import Structure
from mullover.tasks.teaching import Teacher
from mullover.tasks.tokens import Layout, Tokens

P = TypeVar("P")  # a task's own type of puzzle; it never holds the answer

Answer: TypeAlias = NDArray[np.int64]  # [V]: a value, from 0, for each variable


class PuzzleError(MulloverError):
    """One puzzle or answer is malformed."""


@dataclass(frozen=True)
class Example(Generic[P]):
    """A puzzle as read, with the text of its answer if the input gave one."""

    line: int
    puzzle: P
    label: str | None = None
    split: str | None = None  # "train" or "test", if its file holds both
    path: str = ""  # within a JSON value that holds several

    @property
    def where(self) -> str:
        return _where(self.line, self.path)

    def fault(self, cause: str) -> "Invalid":
        return Invalid(self.line, cause, self.path, self.split)


@dataclass(frozen=True)
class Invalid:
    """Input that is meant as a puzzle and is not one."""

    line: int
    cause: str
    path: str = ""
    split: str | None = None

    def __str__(self) -> str:
        return f"{_where(self.line, self.path)}: {self.cause}"


def _where(line: int, path: str) -> str:
    return f"line {line}, at {path}" if path else f"line {line}"


@dataclass(frozen=True)
class Findings:
    facts: dict[str, Any]  # such as JSON can hold
    report: str = ""  # for the user
    faults: Sequence[Invalid] = ()  # examples that do not fit the others


def described(kind: type[P], facts: Mapping[str, Any]) -> P:
    """A model's facts as a checked record."""
    try:
        return settings.build(kind, facts, "its facts")
    except MulloverError as error:
        raise MulloverError(f"the model's description of its task is damaged: {error}") from error


@dataclass(frozen=True)
class Symmetry:
    """A restatement under which answers map one to one."""

    source: NDArray[np.int64]  # [V]: the original variable that each restated one stands for
    relabel: NDArray[np.int64]  # [values]: the restated value of each original one

    def apply(self, answer: Answer) -> Answer:
        return self.relabel[answer[self.source]]

    def undo(self, answer: Answer) -> Answer:
        return np.argsort(self.relabel)[answer[np.argsort(self.source)]]


class Encoding(ABC, Generic[P]):
    """All that a reasoner or a search may know of a task. The rules cannot be reached from here."""

    @abstractmethod
    def candidates(self, puzzle: P) -> NDArray[np.bool_]:
        """[V, values]: a given's own value, and every value elsewhere. Nothing is deduced."""

    # For the narrower.

    @property
    def has_structure(self) -> bool:
        return type(self).structure is not Encoding.structure

    def structure(self, puzzle: P) -> Structure:
        """Which candidates each constraint spans. All of a task's structures have one `signature`."""
        raise MulloverError("this task has no structure for a narrower; use a latent recipe, such as repair")

    # For latent reasoners, and the searches that change their input.

    # Whether answers are real numbers. A variable's two scores are then the logit that it has none, and the number.
    real = False
    augments = False  # whether training may restate a puzzle and its label

    @property
    def takes_hints(self) -> bool:
        return type(self).pin is not Encoding.pin

    @property
    def has_symmetries(self) -> bool:
        return type(self).restate is not Encoding.restate

    def tokens(self, puzzle: P) -> Tokens:
        """The puzzle for a reasoner that reads a sequence, with a cell for each variable."""
        raise MulloverError("this task has no tokens for a latent reasoner; use the recipe narrower")

    def layout(self, puzzle: P) -> Layout:
        return self.tokens(puzzle).layout

    def fit(self, puzzle: P, layout: Layout) -> P:
        """The puzzle padded to a model's layout, if the task can do that; else as it is."""
        return puzzle

    def pin(self, puzzle: P, variable: int, value: int) -> P:
        """The puzzle with a hypothesis written in as a given."""
        raise MulloverError("this task cannot take a hypothesis in its input")

    def hints(self, puzzle: P) -> NDArray[np.bool_]:
        """[V, values]: the hypotheses that `pin` can write."""
        return self.candidates(puzzle)

    def restate(self, puzzle: P, rng: np.random.Generator) -> tuple[P, Symmetry]:
        """The same puzzle under a random symmetry."""
        raise MulloverError("this task has no symmetries")

    def augment(self, puzzle: P, answers: Sequence[Answer], rng: np.random.Generator) -> tuple[P, list[Answer]]:
        """What training does to a puzzle and its answers if the encoding `augments`."""
        puzzle, symmetry = self.restate(puzzle, rng)
        return puzzle, [symmetry.apply(answer) for answer in answers]


class AnySizeEncoding(Encoding[P]):
    """Its tokens may have any length, and arcs. Only a recurrent-depth reasoner takes those."""

    has_structure = False

    def structure(self, puzzle: P) -> Structure:
        raise MulloverError("this task has no structure for a narrower; use the recipe recurrent-depth")

    def layout(self, puzzle: P) -> Layout:
        raise MulloverError("this task's puzzles have no one size; use the recipe recurrent-depth")


class Task(Named, ABC, Generic[P]):
    """A kind of puzzle. The arguments of its constructor are its options. `check` and `generate` are optional."""

    encoding: Encoding[P]
    # Whether the stored answer is the only one wanted. If not, and there are rules, training takes any that keeps them.
    one_answer = False
    facts: Mapping[str, Any] = MappingProxyType({})  # see `learn`

    @abstractmethod
    def read(self, lines: Iterable[str]) -> Iterator[Example[P] | Invalid]:
        """Every puzzle in the text, in order, in bounded memory. A bad one does not stop the rest."""

    @abstractmethod
    def read_answer(self, puzzle: P, text: str) -> Answer:
        """The inverse of `write_answer`. Raises `PuzzleError`."""

    @abstractmethod
    def write(self, puzzle: P) -> str:
        """The puzzle on one line, as `read` takes it."""

    @abstractmethod
    def write_answer(self, puzzle: P, answer: Answer) -> str:
        """The answer as one string, row by row."""

    @abstractmethod
    def draw(self, puzzle: P, answer: Answer | None = None) -> str:
        """The board in fixed-width text."""

    def check(self, puzzle: P, answer: Answer) -> bool | None:
        """Whether the answer keeps the rules and the givens; None if the task has no rules."""
        return None

    @property
    def has_rules(self) -> bool:
        return type(self).check is not Task.check

    def scored(self, answer: Answer) -> NDArray[np.bool_]:
        """[V]: the variables of a right answer that are no padding."""
        return np.ones(len(answer), np.bool_)

    def right(self, truth: Answer, answer: Answer) -> NDArray[np.bool_]:
        """Variable by variable, whether the answer counts as the true one."""
        same: NDArray[np.bool_] = truth == answer
        return same

    # For a task that has to find out from its examples what it is.

    def learn(self, examples: Sequence[Example[P]]) -> Findings:
        """What the examples show. It is kept in the model, and given to `knowing`."""
        raise NotImplementedError

    def knowing(self, facts: Mapping[str, Any]) -> "Task[P]":
        """The task with those facts. They may come from a stranger's model, so they are checked."""
        return self

    @property
    def learns(self) -> bool:
        return type(self).learn is not Task.learn

    # For the narrower's training.

    def teacher(self, puzzle: P) -> Teacher:
        """The rules as labels for the states of a search. Only training asks for it."""
        raise NotImplementedError

    @property
    def has_teacher(self) -> bool:
        return type(self).teacher is not Task.teacher

    def excerpt(self, puzzle: P, answer: Answer, rng: np.random.Generator) -> tuple[P, Answer]:
        """A smaller example that is cut from this one without solving anything."""
        raise MulloverError(f"the task {self.name} has no excerpts; leave that setting at 0")

    # For the recurrent-depth recipe.

    def hardness(self, puzzle: P) -> int:
        """The fewest steps in which news can cross the puzzle. Only training and studies ask for it."""
        return 1

    # For others' arrays and checkpoints.

    def layout_of(self, cells: int | None, vocabulary: int | None = None) -> Layout:
        """The layout of others' arrays and checkpoints, from what they show of it."""
        raise MulloverError(f"the task {self.name} has no published tokens")

    def write_tokens(self, tokens: NDArray[np.int64]) -> str:
        """A row of such arrays, as `write` or `write_answer` gives it. An unknown token becomes "!"."""
        raise MulloverError(f"the task {self.name} has no published tokens")

    # For training without a file.

    def generate(self, rng: np.random.Generator) -> tuple[P, Answer]:
        """A new puzzle and its answer. It may be called from several threads at once."""
        raise MulloverError(f"the task {self.name} has no generator")

    def drawing_on(self, puzzles: Sequence[P]) -> "Task[P]":
        """The task with a generator that makes its examples out of these puzzles, which have no answers."""
        raise NotImplementedError

    @property
    def draws_on_puzzles(self) -> bool:
        return type(self).drawing_on is not Task.drawing_on

    def sketch(self, rng: np.random.Generator) -> tuple[P, Answer]:
        """The same for training that does not need the answer to be the only one."""
        return self.generate(rng)
