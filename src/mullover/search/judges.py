"""Who says that an answer is right."""

from collections.abc import Callable
from typing import Any

from mullover.errors import MulloverError, choose
from mullover.models.model import Model
from mullover.search.base import Judge, Proposal
from mullover.tasks.base import Task


class ModelJudge(Judge):
    """The reasoner's own head."""

    name = "model"

    def __init__(self, model: Model) -> None:
        self.threshold = model.config.thresholds[self.name]

    def score(self, puzzle: Any, proposal: Proposal) -> float:
        return proposal.confidence


class CheckerJudge(Judge):
    """The task's rules. No other judge is given them."""

    name = "checker"
    threshold = 0.5

    def __init__(self, task: Task[Any]) -> None:
        if not task.has_rules:
            raise MulloverError(f"the task {task.name} has no rules to check; use the judge 'model'")
        self._check = task.check

    def score(self, puzzle: Any, proposal: Proposal) -> float:
        return 1.0 if self._check(puzzle, proposal.answer) else 0.0


JUDGES: dict[str, Callable[[Task[Any], Model], Judge]] = {
    "model": lambda task, model: ModelJudge(model),
    "checker": lambda task, model: CheckerJudge(task),
}


def get_judge(judge: str | Judge, task: Task[Any], model: Model) -> Judge:
    return judge if isinstance(judge, Judge) else choose("judge", judge, JUDGES)(task, model)
