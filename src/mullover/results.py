"""What solving a puzzle gives."""

import html
from dataclasses import dataclass, field
from typing import Any, Literal

from mullover.search.base import Event, Proposal
from mullover.tasks.base import Answer, Task


@dataclass(frozen=True, eq=False)
class Result:
    index: int  # among the input's puzzles, from 0
    status: Literal["solved", "unsolved", "invalid"]  # "solved" means that the judge accepted
    answer: str | None  # the best found, row by row
    verified: bool | None  # by the rules; None if the task has none
    steps: int = 0
    flops: int = 0
    guesses: int = 0
    message: str | None = None  # why it is not solved
    confidence: float = field(default=float("-inf"), repr=False)  # the network's logit that it is right
    values: Answer | None = field(default=None, repr=False)
    candidates: list[Proposal] = field(default_factory=list, repr=False)  # every answer that the search met
    trace: list[Event] | None = field(default=None, repr=False)
    puzzle: Any = field(default=None, repr=False)
    task: Task[Any] | None = field(default=None, repr=False)

    def to_json(self) -> dict[str, Any]:
        names = ["index", "status", "answer", "verified", "steps", "flops", "guesses"]
        return {name: getattr(self, name) for name in names} | ({"message": self.message} if self.message else {})

    @property
    def heading(self) -> str:
        """How far the answer can be trusted."""
        if self.status != "solved":
            return f"{self.status}: {self.message}"
        trust = {True: "verified", False: "NOT VERIFIED: it breaks the rules", None: "not verified"}
        cost = f"{self.steps:,} steps, {self.guesses:,} guesses, {self.flops / 1e9:.3f} GFLOP"
        return f"{'solved' if self.verified else 'accepted'}, {trust[self.verified]} ({cost})"

    def __str__(self) -> str:
        """The board, under its heading."""
        heading = self.heading
        if self.task is None or self.values is None:
            return f"Puzzle {self.index + 1}: {heading}"
        if self.status != "solved" and not self.verified:
            heading += "\nThe best attempt, NOT VERIFIED:"
        return f"Puzzle {self.index + 1}: {heading}\n{self.task.draw(self.puzzle, self.values)}"

    def _repr_html_(self) -> str:
        style = "display:inline-block;vertical-align:top;margin:.5em;line-height:1.2;white-space:pre-wrap"
        return f'<pre style="{style}">{html.escape(str(self))}</pre>'


class Results(list[Result]):
    """A list that draws its first boards in a notebook."""

    SHOWN = 12

    def _repr_html_(self) -> str:
        solved = sum(result.status == "solved" for result in self)
        boards = "".join(result._repr_html_() for result in self[: self.SHOWN])
        return f"<p>{solved:,} of {len(self):,} solved</p>{boards}"
