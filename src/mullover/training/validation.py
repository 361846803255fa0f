"""How good a model in training is: it solves unseen puzzles under its own judge."""

from collections.abc import Callable
from typing import Any

from mullover.data.dataset import Dataset
from mullover.evaluation.scores import Record, Scores, record_of
from mullover.models.model import Model
from mullover.solver import Solver
from mullover.tasks.base import Example


def solve_unseen(
    model: Model, data: Dataset, penalty: Callable[[Record], float], most_misses: int | None = None, **options: Any
) -> dict[str, Any]:
    """The scores, with the mean of `penalty`. It stops early at `most_misses`. `options` are those of `solve`."""
    scores, misses, penalties = Scores(), 0, 0.0
    examples = (Example(0, puzzle, data.task.write_answer(puzzle, answer)) for puzzle, answer in data.pairs)
    for entry, result in Solver(data.task, model=model, judge="model", **options).run(examples):
        record = record_of(entry, result, model)
        scores.add(record)
        penalties += penalty(record)
        misses += not (record.status == "solved" and record.right)
        if misses == most_misses:
            break
    whole = scores.summary()
    names = "puzzles", "accuracy", "cell_accuracy", "halt_accuracy", "wrong_accepts", "flops_per_puzzle"
    return {
        **{name: whole[name] for name in names},
        "steps_per_puzzle": whole["steps"]["mean"],
        "guesses_per_puzzle": whole["guesses"]["mean"],
        "penalty": penalties / whole["puzzles"],
    }


def better(best: Model | None, new: Model) -> Model:
    """Of two validated models, the one with the lower penalty; the newer if they tie."""
    if best is None:
        return new
    return min(new, best, key=lambda model: float(model.config.training["validation"]["penalty"]))
