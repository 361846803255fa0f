"""What the narrower's heads are taught in one update: from the answers alone, or by a task's teacher."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from mullover.errors import require_at_least
from mullover.kernels import stepwise
from mullover.kernels.graph import BRANCH, KEEP
from mullover.models.network import Boards, Reading
from mullover.tasks.teaching import Teacher
from mullover.training.branching import BranchSettings, Trials
from mullover.training.episodes import Episode, Episodes

FEW = 2  # wrong values on a finished board, each of which can still be seen to be wrong
ON_DEAD = 0.2  # the weight of a stray ring on a board that is dead anyway
_COMPLETIONS = 16  # the most that the rules are asked about, to know that a board is dead


@dataclass(frozen=True, kw_only=True)
class LessonSettings:
    keep_odds: float = 30.0
    alarm_odds: float = 10.0
    alarm_weight: float = 0.3
    verdict_weight: float = 0.1
    place_weight: float = 0.0  # of showing where a board is wrong
    mark: int | None = None  # a value that is taught to ring beside a wrong variable too, as a path does at a fork
    # With a teacher: how many passes of its deductions are taught. The first alone is as clear on a dead board as on
    # any other, so with 1, every cell of every board is taught alike.
    passes: int = 2

    def __post_init__(self) -> None:
        require_at_least(1, keep_odds=self.keep_odds, alarm_odds=self.alarm_odds, passes=self.passes)
        require_at_least(0, alarm_weight=self.alarm_weight, verdict_weight=self.verdict_weight)
        require_at_least(0, place_weight=self.place_weight)


class Loss(NamedTuple):
    weight: float
    value: Tensor


# Logits and their targets, and perhaps a mask of those that are taught.
Labelled = tuple[Tensor, ...]


def weighed(
    settings: LessonSettings,
    keeps: Sequence[Labelled],
    alarms: Sequence[Labelled],
    verdicts: Sequence[Labelled],
    places: list[Tensor],
) -> dict[str, Loss]:
    (ringing, dead, *known), (verdict, wrong) = _joined(alarms), _joined(verdicts)
    return {
        "keep": Loss(1.0, _wary_loss(settings.keep_odds, *_joined(keeps))),
        "alarm": Loss(settings.alarm_weight, _wary_loss(settings.alarm_odds, -ringing, 1 - dead, *known)),
        "verdict": Loss(settings.verdict_weight, cross_entropy(verdict, wrong)),
    } | ({"place": Loss(settings.place_weight, torch.stack(places).mean())} if places else {})


class Lessons(ABC):
    def __init__(self, settings: LessonSettings, branch: BranchSettings, searches: Episodes) -> None:
        self.settings, self.branch, self.data, self.batch = settings, branch, searches.data, len(searches.current)
        self.keeps: list[tuple[Tensor, Tensor]] = []  # logits, and targets
        self.alarms: list[tuple[Tensor, Tensor]] = []
        self.verdicts: list[tuple[Tensor, Tensor]] = []
        self.places: list[Tensor] = []

    @abstractmethod
    def label(self, episodes: Sequence[Episode], boards: Boards, reading: Reading) -> NDArray[np.bool_]:
        """Take in one step of `batch` searches, and any finished boards after them. Returns which are astray."""

    @abstractmethod
    def stalled(self, episode: Episode, scores: Tensor, first_row: int, rng: np.random.Generator) -> None:
        """Take in a board that is about to guess, whose rows start at `first_row` of `scores`."""

    def losses(self) -> dict[str, Loss]:
        return weighed(self.settings, self.keeps, self.alarms, self.verdicts, self.places)

    def _place(self, boards: Boards, reading: Reading, here: NDArray[np.bool_], weight: NDArray[np.float64]) -> None:
        """Teach each variable's own alarm whether a fault is `here` [n]. One label a board is too thin a signal."""
        if self.settings.place_weight:
            logits = reading.alarms[torch.from_numpy(boards.graph.speaks[:, 0].astype(np.int64))]
            summed = cross_entropy(logits, _like(logits, here), _like(logits, weight), reduction="sum")
            self.places.append(summed / len(reading.alarm))


class AnswerLessons(Lessons):
    """Keep what is in the answer, and ring when it is lost.

    Where a puzzle may have other solutions, a board that has lost the answer is taught as dead only if the rules reject
    every way to finish it. Otherwise they are never used.
    """

    def __init__(self, settings: LessonSettings, searches: Episodes, trials: Trials) -> None:
        super().__init__(settings, trials.settings, searches)
        self.trials = trials

    def label(self, episodes: Sequence[Episode], boards: Boards, reading: Reading) -> NDArray[np.bool_]:
        lost = np.array([episode.dead for episode in episodes])
        dead, known = np.array(
            [self._fate(e) if off else (False, True) for e, off in zip(episodes, lost, strict=True)]
        ).T
        # On a dead board nothing is right to keep, and a decided candidate is never dropped.
        decided = _decided(episodes)
        taught = ~decided & ~lost.repeat(np.diff(boards.node_starts))
        truth = np.concatenate([episode.truth[episode.nodes] for episode in episodes])
        self.keeps.append(_among(reading.scores[:, KEEP], truth, taught))
        searching = np.arange(len(episodes)) < self.batch
        self.alarms.append(_among(reading.alarm, dead, searching & known))
        self.verdicts.append(_among(reading.alarm, dead, ~searching))
        if self.settings.place_weight:
            # Half-way through a search, or amid many other wrong values, one may be wrong without any sign of it.
            wrong, starts = decided & ~truth, boards.node_starts[:-1]
            finished = np.logical_and.reduceat(decided, starts)
            clear = ~lost | (dead & finished & (np.add.reduceat(wrong, starts, dtype=int) <= FEW))
            # Beside a wrong variable, a given is where the puzzle's demand is unmet. Any other may ring or not.
            near = _beside(boards, wrong)
            given = np.concatenate([e.given[e.nodes // e.wiring.values] for e in episodes])
            marks = np.concatenate([e.nodes % e.wiring.values == self.settings.mark for e in episodes])
            here = wrong | (near & (given | marks))
            weight = _place_weights(boards, here, dead) * (here | ~near) * clear.repeat(np.diff(boards.node_starts))
            self._place(boards, reading, here, weight)
        return lost

    def _fate(self, episode: Episode) -> tuple[bool, bool]:
        """Whether a board that has lost the stored answer is dead, and whether that is known."""
        task, (puzzle, answer), live = self.data.task, self.data.pairs[episode.example], episode.live
        if task.one_answer or not task.has_rules:
            return True, True
        if np.log(live.sum(1)).sum() > math.log(_COMPLETIONS + 0.5):
            nearest = np.where(live[np.arange(len(answer)), answer], answer, live.argmax(1))
            return False, bool(task.check(puzzle, nearest))
        completions = itertools.product(*map(np.flatnonzero, live))
        return not any(task.check(puzzle, np.array(values)) for values in completions), True

    def stalled(self, episode: Episode, scores: Tensor, first_row: int, rng: np.random.Generator) -> None:
        self.trials.add(episode, scores, first_row, rng)

    def losses(self) -> dict[str, Loss]:
        return super().losses() | {"branch": Loss(self.branch.weight, self.trials.loss())}


class TeacherLessons(Lessons):
    """Drop what the rules exclude, and ring where one is broken.

    These labels hold on any board, whether it has one solution, several or none. What the rules find only after more
    passes than are taught has no label: the network may see it early, and need not.
    """

    def __init__(self, settings: LessonSettings, branch: BranchSettings, searches: Episodes) -> None:
        super().__init__(settings, branch, searches)
        self.probes: list[tuple[Tensor, Tensor]] = []

    def label(self, episodes: Sequence[Episode], boards: Boards, reading: Reading) -> NDArray[np.bool_]:
        lessons = [self._teacher(episode).lesson(episode.live) for episode in episodes]
        broken, doomed = np.array([(lesson.broken.any(), lesson.doomed) for lesson in lessons]).T
        rows = [(e.wiring.originals[e.nodes // e.wiring.values], e.nodes % e.wiring.values) for e in episodes]
        pairs, sizes = list(zip(rows, lessons, strict=True)), np.diff(boards.node_starts)
        passes = np.concatenate([lesson.ruled_out[variables, values] for (variables, values), lesson in pairs])
        here = np.concatenate([lesson.broken[variables] for (variables, _), lesson in pairs])
        is_open = ~_decided(episodes)

        alike = self.settings.passes == 1
        known = np.where(doomed.repeat(sizes), passes == 1, passes <= self.settings.passes)
        kept, known = (passes != 1, is_open) if alike else (passes == 0, is_open & known & ~broken.repeat(sizes))
        self.keeps.append(_among(reading.scores[:, KEEP], kept, known))
        searching = np.arange(len(episodes)) < self.batch
        self.alarms.append(_among(reading.alarm, broken, searching & (broken | ~doomed)))
        self.verdicts.append(_among(reading.alarm, broken, ~searching))
        self._place(boards, reading, here, np.ones(len(here)) if alike else _place_weights(boards, here, doomed))
        dead: NDArray[np.bool_] = doomed
        return dead

    def stalled(self, episode: Episode, scores: Tensor, first_row: int, rng: np.random.Generator) -> None:
        """The branch head learns which pins break a rule, and of the others, which lead furthest."""
        rows = rng.permutation(np.flatnonzero(stepwise.open_rows(episode.wiring, episode.tree)))[: self.branch.trials]
        teacher, live = self._teacher(episode), episode.live
        if not teacher.lesson(live).doomed:
            progress = teacher.probe(live, episode.nodes[rows].astype(np.int64))
            logits = scores[torch.from_numpy(first_row + rows), BRANCH]
            self.probes.append((logits, _like(logits, np.where(np.isinf(progress), 1, 0.5 - 5 / (progress + 10)))))
        episode.tree.graph.scores[BRANCH, : len(episode.nodes)] += self.branch.exploration * rng.gumbel(
            size=len(episode.nodes)
        )

    def losses(self) -> dict[str, Loss]:
        branch = torch.zeros(())
        if self.probes:
            logits, worth = _joined(self.probes)
            branch = cross_entropy(logits, worth)
        return super().losses() | {"branch": Loss(self.branch.weight, branch)}

    def _teacher(self, episode: Episode) -> Teacher:
        episode.teacher = episode.teacher or self.data.task.teacher(self.data.pairs[episode.example][0])
        return episode.teacher


def _place_weights(boards: Boards, here: NDArray[np.bool_], dead: NDArray[np.bool_]) -> NDArray[np.float64]:
    """A fault that spans half the board must not drown a small one, and on a dead board a stray ring is no harm."""
    board = np.arange(len(dead)).repeat(np.diff(boards.node_starts))
    return np.where(here, np.bincount(board, here).clip(min=1)[board] ** -0.5, np.where(dead, ON_DEAD, 1.0)[board])


def _beside(boards: Boards, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The rows that hear one of these."""
    spoken = np.zeros(len(boards.group_board) + 1, np.bool_)
    spoken[boards.graph.speaks[rows]], spoken[-1] = True, False
    return np.asarray(spoken[boards.graph.hears].any(1))


def _decided(episodes: Sequence[Episode]) -> NDArray[np.bool_]:
    return np.concatenate([episode.tree.graph.decided[: len(episode.nodes)] for episode in episodes])


def _like(tensor: Tensor, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.astype(np.float32)).to(tensor.device)


def _among(logits: Tensor, targets: NDArray[np.bool_], taught: NDArray[np.bool_]) -> tuple[Tensor, Tensor]:
    rows = np.flatnonzero(taught)
    return logits.index_select(0, torch.from_numpy(rows).to(logits.device)), _like(logits, targets[rows])


def _joined(parts: Sequence[Labelled]) -> Labelled:
    return tuple(torch.cat(tensors) for tensors in zip(*parts, strict=True))


def _wary_loss(odds: float, logits: Tensor, truth: Tensor, taught: Tensor | None = None) -> Tensor:
    """Cross-entropy that is steepest where the truth is 1 against `odds`, which is where search decides.

    The best logit is the calibrated one whatever the odds. At even odds, the noise from what cannot be
    known drowns the pull on what can.
    """
    summed = cross_entropy(
        logits + math.log(odds), truth, taught, pos_weight=logits.new_full((), odds), reduction="sum"
    )
    count = max(len(logits), 1) if taught is None else taught.sum().clamp(min=1)
    return summed / (count * (1 + math.log(odds)))
