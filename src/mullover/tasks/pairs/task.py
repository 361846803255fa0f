"""The `pairs` task: its parts put together."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from mullover.tasks.base import Answer, Example, Findings, Invalid, PuzzleError, Task, described
from mullover.tasks.pairs import reader
from mullover.tasks.pairs.encoding import PairsEncoding, indices
from mullover.tasks.pairs.facts import Facts


class Pairs(Task[str]):
    """Args:
    discover: False looks for no structure, and so takes every label on trust.
    """

    name = "pairs"
    encoding: PairsEncoding

    def __init__(self, discover: bool = True) -> None:
        self.discover, self.encoding = discover, PairsEncoding(None)

    def learn(self, examples: Sequence[Example[str]]) -> Findings:
        # Imported here so that solving never loads the classical solver with which discovery tests itself.
        from mullover.tasks.pairs.discovery import examine

        return examine(examples, self.discover)

    def knowing(self, facts: Mapping[str, Any]) -> "Pairs":
        if facts and facts == self.facts:
            return self
        task = Pairs(self.discover)
        task.facts, task.encoding = facts, PairsEncoding(described(Facts, facts))
        return task

    def read(self, lines: Iterable[str]) -> Iterator[Example[str] | Invalid]:
        return reader.read(lines, self.encoding.facts if self.facts else None)

    def read_answer(self, puzzle: str, text: str) -> Answer:
        values = self.encoding.facts.values
        if len(text) != len(puzzle):
            raise PuzzleError(reader.wrong_length(text, len(puzzle), "it"))
        if odd := set(text) - set(values):
            raise PuzzleError(f"it holds {min(odd)!r}, and the training answers hold only {values!r}")
        answer: Answer = indices([text], values)[0]
        return answer

    def write(self, puzzle: str) -> str:
        return puzzle

    def write_answer(self, puzzle: str, answer: Answer) -> str:
        return "".join(self.encoding.facts.values[value] for value in answer.tolist())

    def draw(self, puzzle: str, answer: Answer | None = None) -> str:
        """As a square, if the cells make one."""
        text, side = puzzle if answer is None else self.write_answer(puzzle, answer), math.isqrt(len(puzzle))
        if side * side != len(text) or side < 4:
            return text
        return "\n".join(" ".join(text[start : start + side]) for start in range(0, len(text), side))
