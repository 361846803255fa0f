"""How good a model in training is: it solves unseen puzzles under its own judge."""

from dataclasses import replace
from typing import Any

from mullover.data.dataset import Dataset
from mullover.evaluation.scores import Scores, record_of
from mullover.models.model import Model
from mullover.solver import Solver
from mullover.tasks.base import Example

_HOPELESS = 32  # misses; by then the model is plainly no good, and each costs the whole budget
_MISS, _WRONG_ACCEPT = 2, 20  # their penalties, in budgets


def validate(model: Model, data: Dataset, budget: int) -> Model:
    """The model, with its scores entered under "validation" in the record of its training."""
    scores, misses, penalty = Scores(), 0, 0
    examples = (Example(0, puzzle, data.task.write_answer(puzzle, answer)) for puzzle, answer in data.pairs)
    for entry, result in Solver(data.task, model=model, judge="model", budget=budget).run(examples):
        record = record_of(entry, result, model)
        scores.add(record)
        # One puzzle more or less within the budget is luck, so a miss is weighed in steps and not above them.
        if result.status == "solved" and record.right:
            penalty += record.steps
        else:
            misses += 1
            penalty += budget * (_WRONG_ACCEPT if result.status == "solved" else _MISS)
        if misses == _HOPELESS:
            break
    whole = scores.summary()
    summary: dict[str, Any] = {
        **{name: whole[name] for name in ("puzzles", "accuracy", "wrong_accepts", "flops_per_puzzle")},
        "steps_per_puzzle": whole["steps"]["mean"],
        "guesses_per_puzzle": whole["guesses"]["mean"],
        "penalty": penalty / whole["puzzles"],
    }
    return replace(model, config=replace(model.config, training=model.config.training | {"validation": summary}))


def better(best: Model | None, new: Model) -> Model:
    """Of two validated models, the one with the lower penalty; the newer if they tie."""
    if best is None:
        return new
    return min(new, best, key=lambda model: float(model.config.training["validation"]["penalty"]))
