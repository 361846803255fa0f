"""ListOps (Nangia and Bowman, arXiv 1804.06028): nested operations on digits, such as `[MAX 2 9 [MIN 4 7 ] 0 ]`.

Every token is a variable. A closing bracket's value is that of its list, so training labels each sub-expression, and
the last bracket holds the answer.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from mullover.errors import choose, require_between, span
from mullover.tasks.base import Answer, AnySizeEncoding, Example, Invalid, PuzzleError
from mullover.tasks.lines import LineTask
from mullover.tasks.tokens import Layout, Tokens

Expression: TypeAlias = tuple[str, ...]

LONGEST = 4096  # tokens
_OPERATIONS: dict[str, Callable[[list[int]], int]] = {
    "[MAX": max,
    "[MIN": min,
    "[MED": lambda values: int(np.median(values)),
    "[SM": lambda values: sum(values) % 10,
}
_TOKENS = {token: number for number, token in enumerate([*"0123456789", "]", *_OPERATIONS], 1)}


def values_of(expression: Expression) -> Answer:
    """Each token's: a digit's own, a closing bracket's list's, and 0 for an operation."""
    found: list[int] = []
    open_lists: list[tuple[str, list[int]]] = []
    for place, token in enumerate(expression):
        if bool(place) != bool(open_lists) or (not place and token not in _OPERATIONS):
            raise PuzzleError("it must be one list, such as [MAX 2 9 ]")
        value = int(token) if token.isdigit() else 0
        if token == "]":
            operation, arguments = open_lists.pop()
            if not arguments:
                raise PuzzleError("it has an empty list")
            value = _OPERATIONS[operation](arguments)
        if token in _OPERATIONS:
            open_lists.append((token, []))
        elif open_lists:
            open_lists[-1][1].append(value)
        found.append(value)
    if open_lists or not found:
        raise PuzzleError("a list is not closed")
    return np.array(found)


class ListEncoding(AnySizeEncoding[Expression]):
    def candidates(self, puzzle: Expression) -> NDArray[np.bool_]:
        given = np.array([-1 if token == "]" else int(token) if token.isdigit() else 0 for token in puzzle])[:, None]
        live: NDArray[np.bool_] = (given < 0) | (given == np.arange(10))
        return live

    def tokens(self, puzzle: Expression) -> Tokens:
        layout, choices = Layout("lists", len(puzzle), len(_TOKENS) + 1, ()), self.candidates(puzzle) * np.arange(1, 11)
        return Tokens(layout, np.array([_TOKENS[t] for t in puzzle]), choices, np.zeros((0, len(puzzle)), np.int64))


class ListOps(LineTask[Expression]):
    """Args:
    nesting: how deep a generated expression is: a number, or a range such as "1-3".
    operations: those that it has.
    """

    name = "listops"
    encoding = ListEncoding()
    one_answer = True

    def __init__(self, nesting: str | int = "1-3", operations: str = "MAX,MIN,MED,SM") -> None:
        known = {name[1:]: name for name in _OPERATIONS}
        self.operations = [choose("operation", name.strip(), known) for name in operations.upper().split(",")]
        self.depths = span("nesting", nesting)
        require_between(1, 100, nesting=self.depths[0])
        require_between(1, 100, nesting=self.depths[-1])

    def read(self, lines: Iterable[str]) -> Iterator[Example[Expression] | Invalid]:
        """The Long Range Arena's tables call the question Source."""
        return super().read(re.sub(r"^Source(?=\tTarget)", "question", line) for line in lines)

    def parse(self, text: str) -> Expression:
        """The original's parentheses, which give its parse away, are dropped."""
        tokens = tuple(re.findall(r"\[[A-Z]*|\]|[^\s\[\](),]+", re.sub(r"\[\s+", "[", text.upper())))
        if odd := next((token for token in tokens if token not in _TOKENS), None):
            raise PuzzleError(f"{odd[:20]!r} is no digit, and none of {', '.join(_OPERATIONS)}")
        if len(tokens) > LONGEST:
            raise PuzzleError(f"an expression has at most {LONGEST:,} tokens")
        values_of(tokens)
        return tokens

    def write(self, puzzle: Expression) -> str:
        return " ".join(puzzle)

    def write_answer(self, puzzle: Expression, answer: Answer) -> str:
        return str(answer[-1])

    def read_answer(self, puzzle: Expression, text: str) -> Answer:
        if not re.fullmatch("[0-9]", text):
            raise PuzzleError("it must be one digit")
        return np.append(values_of(puzzle)[:-1], int(text))

    def check(self, puzzle: Expression, answer: Answer) -> bool:
        return bool(answer[-1] == values_of(puzzle)[-1])

    def scored(self, answer: Answer) -> NDArray[np.bool_]:
        return np.append(np.zeros(len(answer) - 1, np.bool_), True)

    def hardness(self, puzzle: Expression) -> int:
        return int(np.cumsum([(token in _OPERATIONS) - (token == "]") for token in puzzle]).max())

    def generate(self, rng: np.random.Generator) -> tuple[Expression, Answer]:
        """Two or three arguments to a list. One goes on to the full depth, and now and then another is a flat list."""

        def grow(depth: int) -> list[str]:
            if not depth:
                return [str(rng.integers(10))]
            depths = [depth - 1, *(int(depth > 1 and rng.random() < 0.15) for _ in range(rng.integers(1, 3)))]
            arguments = [token for inner in rng.permutation(depths).tolist() for token in grow(inner)]
            return [self.operations[rng.integers(len(self.operations))], *arguments, "]"]

        expression = tuple(grow(int(rng.integers(self.depths.start, self.depths.stop))))
        return expression, values_of(expression)
