"""Watches a solver at work. Its search, judge and reasoners are each wrapped, and do what they would do unwatched."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from mullover.models.latent.rolls import Latent
from mullover.models.narrower import Narrower
from mullover.models.reasoner import Reasoner, Spent, Work
from mullover.search.base import Attempt, Judge, Proposal, Scoring, Search, Wish
from mullover.search.ensemble import Ensemble
from mullover.solver import Solver
from mullover.tasks.base import Encoding
from mullover.walkthrough.narrowing import NarrowingCamera
from mullover.walkthrough.pictures import Picture
from mullover.walkthrough.rolling import RollCamera
from mullover.walkthrough.scene import Scene

T = TypeVar("T", bound=Wish)
Progress = Callable[[int, int], None]  # steps taken, and the budget


class Recorder:
    """It takes the solver over, for one puzzle."""

    def __init__(self, solver: Solver, puzzle: Any, picture: Picture, progress: Progress | None) -> None:
        engine = solver.engine
        members = engine.search.members if isinstance(engine.search, Ensemble) else []
        names = {member: Path(model.name).name for (member, _), model in zip(members, solver.models, strict=False)}
        self.scene = Scene(picture, solver.task.encoding.candidates(puzzle), names)
        self._narrowing, self._rolling = NarrowingCamera(self.scene), RollCamera(self.scene)
        self._usual, self._budget, self._progress = engine.reasoner, solver.budget, progress
        self._stand_ins: dict[Reasoner[Any], _StandIn] = {}
        self._lock = threading.Lock()
        engine.search, engine.judge = _WatchedSearch(engine.search, self), _WatchedJudge(engine.judge, self)

    def begin(self, attempt: Attempt) -> None:
        attempt.watcher = self._rolling.opened

    def divert(self, wish: T) -> T:
        """Send its work by way of `run`."""
        works: Any = () if isinstance(wish, Proposal) else [wish] if isinstance(wish, Work) else wish
        for work in works:
            if not isinstance(real := work.reasoner or self._usual, _StandIn):
                work.reasoner = self._stand_ins.setdefault(real, _StandIn(real, self))
        return wish

    def run(self, reasoner: Reasoner[Any], requests: Sequence[Any]) -> list[Spent]:
        with self._lock:
            if isinstance(reasoner, Narrower):
                spent = [self._narrowing.run(reasoner, request) for request in requests]
            elif isinstance(reasoner, Latent):
                spent = self._rolling.run(reasoner, requests)
            else:
                for cost in (spent := reasoner.run(requests)):
                    self.scene.add_unseen(cost)
            if self._progress is not None:
                self._progress(self.scene.film.steps, self._budget)
        return spent


class _StandIn(Reasoner[Any]):
    """The engine batches and books its work just as the real one's."""

    def __init__(self, real: Reasoner[Any], recorder: Recorder) -> None:
        self.real, self.recorder = real, recorder
        self.batch, self.workers, self.device, self.step_flops = real.batch, real.workers, real.device, real.step_flops

    def run(self, requests: Sequence[Any]) -> list[Spent]:
        return self.recorder.run(self.real, requests)


class _WatchedSearch(Search):
    def __init__(self, real: Search, recorder: Recorder) -> None:
        self.real, self.recorder = real, recorder

    def default_budget(self, reasoner: Any) -> int:
        return self.real.default_budget(reasoner)

    def explore(self, attempt: Attempt, encoding: Encoding[Any], reasoner: Any) -> Iterator[Wish]:
        self.recorder.begin(attempt)
        for wish in self.real.explore(attempt, encoding, reasoner):
            yield self.recorder.divert(wish)


class _WatchedJudge(Judge):
    def __init__(self, real: Judge, recorder: Recorder) -> None:
        self.real, self.recorder, self.threshold, self.steps = real, recorder, real.threshold, real.steps
        self.name, self.exact, self.ranks = real.name, real.exact, real.ranks  # type: ignore[misc]

    def score(self, attempt: Attempt, proposal: Proposal) -> float | Scoring:
        score = self.real.score(attempt, proposal)
        if isinstance(score, Generator):
            return self._paid(score, proposal)
        self.recorder.scene.judged(proposal, score > self.threshold)
        return score

    def _paid(self, scoring: Scoring, proposal: Proposal) -> Scoring:
        scene = self.recorder.scene
        scene.hearing = proposal
        try:
            while True:
                yield self.recorder.divert(next(scoring))
        except StopIteration as end:
            scene.judged(proposal, float(end.value) > self.threshold)
            return float(end.value)
        finally:  # also when the budget cannot pay, and the engine lets go of this
            scene.hearing = None
