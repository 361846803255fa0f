"""What both verifiers' recipes share: drawing answers to judge, calibrating, and validating."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mullover import storage
from mullover.data.dataset import Dataset
from mullover.errors import MulloverError, require_at_least
from mullover.evaluation.calibration import WRONG_ACCEPT, best_threshold, is_right
from mullover.evaluation.judging import area_under_curve, scores_of
from mullover.models import devices
from mullover.models.config import LatentConfig, VerifierConfig
from mullover.models.latent.network import Boards
from mullover.models.model import Model, load
from mullover.models.reasoner import Runtime
from mullover.search.base import Proposal
from mullover.search.judges import VerifierJudge, VerifierSettings
from mullover.tasks.base import Answer
from mullover.training.batched import BatchedRecipe, BatchedSettings, tally
from mullover.training.descent import Descent
from mullover.training.optimisers import BETAS
from mullover.training.verifiers import candidates

_CASES_EACH = 4  # answers to each validation puzzle


@dataclass(frozen=True, kw_only=True)
class VerifyingSettings(BatchedSettings):
    solver: str | None = None  # a latent model, whose wrong answers are among those to judge
    snapshots: tuple[str, ...] = ()  # more such models, such as earlier stages of the solver
    solver_puzzles: int = 1000  # how many puzzles each is run on
    warm_up: int = 0
    clip: float = 1.0
    ema: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, solver_puzzles=self.solver_puzzles)
        # A resumed run must find them from any folder.
        object.__setattr__(self, "solver", self.solver and _anchored(self.solver))
        object.__setattr__(self, "snapshots", tuple(map(_anchored, self.snapshots)))


def _anchored(model: str) -> str:
    return str(Path(model).resolve()) if Path(model).is_dir() else model


class Cases(NamedTuple):
    boards: Boards
    answers: Tensor  # [B, N] tokens
    labels: Tensor  # [B, N] tokens
    right: Tensor  # [B]: 1 or 0
    keys: Tensor  # [B]


class VerifierRecipe(BatchedRecipe):
    mixture: ClassVar[tuple[float, float, float, float]]  # of labels, swapped, changed, and solvers' answers
    settings: VerifyingSettings
    network: nn.Module

    def __init__(self, settings: VerifyingSettings, data: Dataset, seed: int, device: str) -> None:
        super().__init__(settings, data, seed, device)
        self.solvers = [load(name) for name in (settings.solver, *settings.snapshots) if name]
        for solver in self.solvers:
            if not isinstance(solver.config, LatentConfig):
                raise MulloverError(f"the solver must be a latent reasoner, and {solver.name} is not")
            if (solver.config.task, solver.config.layout) != (data.task.name, self.layout):
                takes = f"{solver.config.task}, {solver.config.layout.name}"
                raise MulloverError(f"the solver {solver.name} takes {takes}, not {data.task.name}, {self.layout.name}")
        self._produced: dict[Dataset, list[tuple[int, Answer]]] = {}
        self._scores: tuple[np.ndarray, np.ndarray] | None = None
        self._trained = False

    def adamw(self, frozen: tuple[str, ...] = (), betas: tuple[float, float] = BETAS) -> Descent:
        settings, trained = self.settings, [p for name, p in self.network.named_parameters() if name not in frozen]
        for name in frozen:
            self.network.get_parameter(name).requires_grad_(False)
        adam = torch.optim.AdamW(trained, settings.learning_rate, betas, weight_decay=settings.weight_decay)
        return Descent(self.network, [adam], settings.clip, settings.ema)

    @abstractmethod
    def learn(self, cases: Cases) -> dict[str, Tensor]:
        """Add these rows' share to the gradients, and return their metrics, [B] each."""

    @abstractmethod
    def configure(self, thresholds: dict[str, float]) -> VerifierConfig: ...

    def update(self, step: int, done: float) -> dict[str, float]:
        sums: dict[str, Tensor] = {}
        for rows in self.passes():
            metrics = self.learn(self._batch(step, self.rows[rows]))
            sums = tally(sums, metrics)
        self._trained = True
        return self.descend(sums, step, done)

    def _batch(self, step: int, rows: range) -> Cases:
        puzzles, parts = [], []
        for row in rows:
            rng = self.rng(step, row)
            puzzle, answer, label, right = self._draw(self.data, rng)
            puzzle, (answer, label) = self.restated(puzzle, [answer, label], rng)
            puzzles.append(tokens := self.data.task.encoding.tokens(puzzle))
            parts.append((tokens.spell(answer), tokens.spell(label), np.float32(right), rng.integers(2**31)))
        columns = (torch.tensor(np.stack(column), device=self.device) for column in zip(*parts, strict=True))
        return Cases(Boards.of(puzzles, self.device), *columns)

    def _draw(self, data: Dataset, rng: np.random.Generator) -> tuple[Any, Answer, Answer, bool]:
        """A puzzle, an answer, the label, and whether the answer is right."""
        if data not in self._produced:
            most = self.settings.solver_puzzles
            self._produced[data] = candidates.wrong_answers(self.solvers, data, most, **self.runtime)
        kind, produced = np.searchsorted(np.cumsum(self.mixture), rng.random(), "right"), self._produced[data]
        if kind >= 3 and produced:
            number, answer = produced[rng.integers(len(produced))]
            return data.pairs[number][0], answer, data.pairs[number][1], False
        puzzle, label = data.pairs[int(rng.integers(len(data.pairs)))]
        if kind == 0:
            return puzzle, label, label, True
        spoil = candidates.swapped if kind == 1 else candidates.changed
        answer = spoil(data.task.encoding.tokens(puzzle), label, rng)
        return puzzle, answer, label, is_right(data.task, puzzle, answer, label)

    def export(self, validation: Dataset) -> Model:
        tensors, threshold = devices.to_arrays(self.descent.average), 0.0
        if self._trained:
            model, rng = Model(self.name, self.configure({"model": 0.0}), tensors), self.rng()
            cases = [self._draw(validation, rng) for _ in range(_CASES_EACH * len(validation.pairs))]
            judge = VerifierJudge(validation.task.encoding, [model], Runtime(**self.runtime), VerifierSettings())
            scores = scores_of(judge, judge.encoding, [(puzzle, Proposal(answer)) for puzzle, answer, _, _ in cases])
            right = np.array([case[3] for case in cases])
            self._scores = scores[right], scores[~right]
            threshold = best_threshold(*self._scores, WRONG_ACCEPT)
        return Model(self.name, self.configure({"model": threshold}), tensors)

    def validate(self, model: Model, validation: Dataset) -> dict[str, Any]:
        """On the answers that `export` has just calibrated it on."""
        assert self._scores is not None
        (right, wrong), threshold = self._scores, model.config.thresholds["model"]
        accepts, rejects, count = (
            int((wrong > threshold).sum()),
            int((right <= threshold).sum()),
            len(right) + len(wrong),
        )
        area = area_under_curve(right, wrong)
        return {
            "answers": count,
            "accuracy": 1 - (accepts + rejects) / count,
            "wrong_accepts": accepts,
            "wrong_rejects": rejects,
            "auc": area,
            "penalty": (WRONG_ACCEPT * accepts + rejects) / count + 1 - area,
        }

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | {"solvers": self._solver_digests(), "trained": np.array([self._trained])}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        if not np.array_equal(state["solvers"], self._solver_digests()):
            raise MulloverError("cannot resume: the solver's weights are not those that the run was started with")
        super().restore(state)
        self._trained = bool(state["trained"][0])

    def _solver_digests(self) -> np.ndarray:
        return np.frombuffer(f"[{' '.join(storage.digest(s.tensors) for s in self.solvers)}]".encode(), np.uint8)
