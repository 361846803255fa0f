"""The thresholds above which a model's judges take an answer as right."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mullover import storage
from mullover.data.dataset import Dataset, read_dataset
from mullover.data.sources import Source
from mullover.errors import MulloverError
from mullover.evaluation.judging import Case, scores_of
from mullover.models.config import LatentConfig
from mullover.models.latent.rolls import Latent
from mullover.models.model import Cells, Model, load, name_cells
from mullover.search.base import Attempt, Judge, Proposal
from mullover.search.judges import AgreementJudge, AgreementSettings
from mullover.solver import Solver
from mullover.tasks import TASKS, get_task
from mullover.tasks.base import Answer, Example, Invalid, Task

WRONG_ACCEPT = 20  # a wrong reject costs only more search, so a wrong accept counts as this many
_SEARCHED = 4  # a puzzle that the plain run fails is searched for so many times its segments


def best_threshold(right: ArrayLike, wrong: ArrayLike, wrong_accept: float = 1.0) -> float:
    """The middle of the gap with the fewest errors, from the scores of right and of wrong answers.

    A wrong accept counts as so many errors. Of equally good gaps it takes the highest.
    """
    right, wrong = np.sort(right), np.sort(wrong)
    scores = np.unique(np.concatenate([right, wrong]))
    cuts = np.append((scores[:-1] + scores[1:]) / 2, scores[-1] + 1)
    errors = np.searchsorted(right, cuts) + wrong_accept * (len(wrong) - np.searchsorted(wrong, cuts))
    return float(cuts[np.flatnonzero(errors == errors.min())[-1]])


def is_right(task: Task[Any], puzzle: Any, answer: Answer, label: Answer) -> bool:
    return np.array_equal(answer, label) or bool(task.check(puzzle, answer))


class _Labels(Judge):
    """Ends a search when it meets the label a second time: confidence often peaks a segment after the answer."""

    name, threshold = "labels", 1.5

    def __init__(self, pairs: Sequence[tuple[Any, Answer]]) -> None:
        self._labels, self._met = {id(puzzle): label for puzzle, label in pairs}, Counter[int]()

    def score(self, attempt: Attempt, proposal: Proposal) -> float:
        self._met[id(attempt.puzzle)] += np.array_equal(proposal.answer, self._labels[id(attempt.puzzle)])
        return self._met[id(attempt.puzzle)]


def search_boards(model: Model, data: Dataset, most_searched: int, **options: Any) -> tuple[list[Case], list[Case]]:
    """The right and the wrong answers that a judge meets: of each run, the most confident of either kind.

    Every puzzle gets a plain run, and those that it fails get hypotheses pinned, which fool a judge more often.
    """
    assert isinstance(model.config, LatentConfig)
    found: tuple[list[Case], list[Case]] = [], []
    pairs, budget = data.pairs, _SEARCHED * model.config.shape.segments
    for search in ("plain", "hps" if data.task.encoding.takes_hints else "resample"):
        solver, failed = (
            Solver(data.task, model=model, search=search, judge=_Labels(pairs), budget=budget, **options),
            [],
        )
        for entry, result in solver.run(Example(0, puzzle) for puzzle, _ in pairs):
            if isinstance(entry, Invalid):
                raise MulloverError(entry.cause)
            (puzzle, label), surest = pairs[result.index], dict[bool, Proposal]()
            for proposal in sorted(result.candidates, key=lambda candidate: candidate.confidence):
                surest[is_right(data.task, puzzle, proposal.answer, label)] = proposal
            for right, proposal in surest.items():
                found[not right].append((puzzle, proposal))
            failed += [] if True in surest else [(puzzle, label)]
        pairs = failed[:most_searched]
    return found


def latent_thresholds(model: Model, data: Dataset, effort: int, **options: Any) -> dict[str, float]:
    """For the judges "model" and "agreement"; neither is below the papers' 0.

    `effort` is the most puzzles to search, and the most right and wrong answers to find agreement on.
    """

    def threshold(right: ArrayLike, wrong: ArrayLike) -> float:
        return best_threshold(np.maximum(right, 0), np.append(np.maximum(wrong, 0), 0), WRONG_ACCEPT)

    right, wrong = search_boards(model, data, effort, **options)
    thresholds = {"model": threshold(*([proposal.confidence for _, proposal in cases] for cases in (right, wrong)))}
    if right and data.task.encoding.has_symmetries:
        reasoner, encoding = model.reasoner(**options), data.task.encoding
        assert isinstance(reasoner, Latent)
        judge = AgreementJudge(encoding, reasoner, AgreementSettings(), None)
        surest = sorted((case for case in wrong if case[1].confidence > 0), key=lambda case: -case[1].confidence)
        chosen = ([(p, replace(proposal, final=True)) for p, proposal in cases[:effort]] for cases in (right, surest))
        thresholds["agreement"] = threshold(*(scores_of(judge, encoding, cases) for cases in chosen))
    return thresholds


def calibrate(
    model: str | Path | Model,
    source: Source,
    out: str | Path,
    *,
    task: str | Task[Any] | None = None,
    cell: Cells = None,
    device: str = "auto",
    **task_options: Any,
) -> Model:
    """Write the latent model to the new folder `out`, with its judges calibrated on these puzzles and answers."""
    model, folder = model if isinstance(model, Model) else load(model), Path(out)
    storage.require_new(folder)
    if not isinstance(model.config, LatentConfig):
        raise MulloverError(f"{model.name} is no TRM or relative of one; its threshold comes from its training alone")
    if task is None and model.config.task not in TASKS:  # a name in a model never brings in code
        raise MulloverError(f"the model is for the task {model.config.task!r}; name that with --task FILE.py:CLASS")
    name_cells(cell)
    chosen = get_task(task or model.config.task, **task_options).knowing(model.config.facts)
    data = read_dataset(chosen, source, "validation")
    record = {"calibration": {"data": data.name, "puzzles": len(data.pairs), "data_sha256": data.sha256}}
    thresholds = latent_thresholds(model, data, len(data.pairs), device=device)
    made = Model(
        str(folder),
        replace(model.config, thresholds=thresholds, training=model.config.training | record),
        model.tensors,
    )
    made.save_new(folder)
    return made
