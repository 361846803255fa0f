"""Who says that an answer is right."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, ClassVar

import numpy as np

from mullover import settings, storage
from mullover.errors import MulloverError, require_between
from mullover.models.config import VerifierConfig
from mullover.models.latent.rolls import Latent
from mullover.models.model import Model
from mullover.models.reasoner import Reasoner, Runtime
from mullover.search.base import Attempt, Judge, Proposal, Scoring
from mullover.search.rolling import Explorer, require_lanes
from mullover.tasks.base import Encoding, Task

_ORIGINS = {"verifier": 1 << 40, "agreement": 2 << 40}  # added to a puzzle's key, far from those of its search


class ModelJudge(Judge):
    """The reasoner's own head."""

    name = "model"

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    def score(self, attempt: Attempt, proposal: Proposal) -> float:
        return proposal.confidence


class CheckerJudge(Judge):
    """The task's rules. No other judge is given them."""

    name, exact = "checker", True
    threshold = 0.5

    def __init__(self, task: Task[Any]) -> None:
        if not task.has_rules:
            raise MulloverError(f"the task {task.name} has no rules to check; use the judge 'model'")
        self._check = task.check

    def score(self, attempt: Attempt, proposal: Proposal) -> float:
        return 1.0 if self._check(attempt.puzzle, proposal.answer) else 0.0


@dataclass(frozen=True)
class JudgeSettings:
    threshold: float | None = None  # by default the one that was calibrated for the model


@dataclass(frozen=True)
class CostlySettings(JudgeSettings):
    gate: float = 0.0  # in the middle of a roll, an answer is looked at only above this confidence


@dataclass(frozen=True)
class AgreementSettings(CostlySettings):
    # ICS's confirmation: one view, no hints, and the answer has only to repeat.
    presets: ClassVar[dict[str, Any]] = {
        "confirm": {"views": 1, "hints": 0, "segments": 16, "at_end": True, "threshold": -1e9}
    }

    views: int = 2
    segments: int | None = None  # the most for a view; by default as in training
    at_end: bool = False  # only a view's last answer counts
    hints: float = 0.3  # the share of the answer's free cells that each view is given

    def __post_init__(self) -> None:
        require_lanes(views=self.views)
        require_between(1, 2**20, segments=self.segments)
        require_between(0, 1, hints=self.hints)


@dataclass(frozen=True)
class VerifierSettings(CostlySettings):
    views: int = 1  # each verifier's score is its mean over so many restatements, the first being none

    def __post_init__(self) -> None:
        require_lanes(views=self.views)


class _CostlyJudge(Judge):
    chosen: CostlySettings

    def score(self, attempt: Attempt, proposal: Proposal) -> float | Scoring:
        return (
            self.examine(attempt, proposal) if proposal.final or proposal.confidence > self.chosen.gate else -math.inf
        )

    @abstractmethod
    def examine(self, attempt: Attempt, proposal: Proposal) -> Scoring: ...

    def describe(self) -> dict[str, Any]:
        return dict(settings.plain(self.chosen)) | {"threshold": self.threshold}


class AgreementJudge(_CostlyJudge):
    """The halting head across symmetric views.

    Each view of the input that gave the answer is solved afresh, and must come to the same answer. The score is the
    lowest confidence with which one does. Hints from the answer make a right one easy to find again, and a wrong one no
    easier; without them this is ICS's confirmation.
    """

    name = "agreement"
    chosen: AgreementSettings

    def __init__(
        self, encoding: Encoding[Any], reasoner: Latent, chosen: AgreementSettings, threshold: float | None
    ) -> None:
        """It stops as soon as the verdict is known. Without a threshold it finds the exact score, for calibrating."""
        self.encoding, self.reasoner, self.chosen = encoding, reasoner, chosen
        self.steps = chosen.views * (chosen.segments or reasoner.segments)
        self.threshold, self._hopeless = (math.inf, 0.0) if threshold is None else (threshold, threshold)

    def examine(self, attempt: Attempt, proposal: Proposal) -> Scoring:
        source = attempt.puzzle if proposal.source is None else proposal.source
        key = attempt.key + _ORIGINS[self.name] + attempt.meter.steps * self.chosen.views
        own = Attempt(source, key, attempt.meter, watcher=attempt.watcher)
        explorer, rng = Explorer(own, self.encoding, self.reasoner, early_exit=False), np.random.default_rng(own.key)
        cells = np.flatnonzero(explorer.tokens.free)
        cells = cells[self.encoding.hints(source)[cells, proposal.answer[cells]] & self.encoding.takes_hints]
        lowest, segments = math.inf, self.chosen.segments or self.reasoner.segments
        for _ in range(self.chosen.views):
            hinted = rng.permutation(cells)[: round(self.chosen.hints * len(cells))].tolist()
            view, highest = (
                explorer.branch([(cell, proposal.answer[cell]) for cell in hinted], restated=True),
                -math.inf,
            )
            while view.roll.depth < segments and highest <= self.threshold:
                yield view.roll
                counts = view.roll.depth == segments or not self.chosen.at_end
                if counts and np.array_equal(view.answer, proposal.answer):
                    highest = max(highest, view.confidence)
            lowest = min(lowest, highest)
            if lowest <= self._hopeless:
                break
        return lowest


class VerifierJudge(_CostlyJudge):
    """A second network, or a committee that must be unanimous. The score is the least margin over a threshold."""

    name, ranks = "verifier", True
    chosen: VerifierSettings

    def __init__(
        self, encoding: Encoding[Any], models: Sequence[Model], runtime: Runtime, chosen: VerifierSettings
    ) -> None:
        self.encoding, self.models, self.chosen, self.threshold = encoding, models, chosen, chosen.threshold or 0.0
        self.members = []
        for model in models:
            if not isinstance(model.config, VerifierConfig):
                raise MulloverError(f"the model {model.name} is no verifier; the recipe verifier trains one")
            self.members.append(
                (model.config.verifier(model.checked_tensors(), runtime), model.config.thresholds["model"])
            )
        self.steps = chosen.views * sum(verifier.steps for verifier, _ in self.members)

    def examine(self, attempt: Attempt, proposal: Proposal) -> Scoring:
        key, views = attempt.key + _ORIGINS[self.name], [(attempt.puzzle, proposal.answer)]
        rng = np.random.default_rng(key)
        for _ in range(1, self.chosen.views):
            puzzle, symmetry = self.encoding.restate(attempt.puzzle, rng)
            views.append((puzzle, symmetry.apply(proposal.answer)))
        least = math.inf
        for verifier, threshold in self.members:
            scores = []
            for puzzle, answer in views:
                scores.append((yield from verifier.inspect(self.encoding.tokens(puzzle), answer, key)))
            least = min(least, fmean(scores) - threshold)
            if least <= self.threshold:
                break
        return least

    def describe(self) -> dict[str, Any]:
        members = [[storage.digest(model.tensors), model.config.thresholds["model"]] for model in self.models]
        return super().describe() | {"verifiers": members}


JUDGES: dict[str, type[Any]] = {
    "model": JudgeSettings,
    "agreement": AgreementSettings,
    "verifier": VerifierSettings,
    "checker": settings.Nothing,
}


def get_judge(
    judge: str | Judge,
    task: Task[Any],
    model: Model,
    reasoner: Reasoner[Any],
    verifiers: Sequence[Model],
    runtime: Runtime,
) -> Judge:
    """From its name, which may be followed by settings: "agreement:views=3"."""
    chosen: Any
    name, chosen = (judge.name, judge) if isinstance(judge, Judge) else settings.named("judge", judge, JUDGES, Judge)
    if isinstance(chosen, Judge) and not verifiers:
        chosen.prepare(task.encoding, reasoner)
        return chosen
    if verifiers and name != "verifier":
        raise MulloverError(f"a verifier is given, but the judge is {name!r} and not 'verifier'")
    if (name == "agreement" or getattr(chosen, "views", 1) > 1) and not task.encoding.has_symmetries:
        raise MulloverError(f"the task {task.name} has no symmetries, which the judge {name!r} needs for its views")
    if name == "checker":
        return CheckerJudge(task)
    if name == "verifier":
        return VerifierJudge(task.encoding, verifiers, runtime, chosen)
    thresholds = model.config.thresholds
    threshold = thresholds.get(name, thresholds["model"]) if chosen.threshold is None else chosen.threshold
    if name == "model":
        return ModelJudge(threshold)
    if not isinstance(reasoner, Latent):
        raise MulloverError("the judge 'agreement' needs a latent reasoner; these take any: model, verifier, checker")
    return AgreementJudge(task.encoding, reasoner, chosen, threshold)
