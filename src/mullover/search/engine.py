"""The one engine: it keeps the reasoners busy across puzzles, and books every step to the puzzle that took it."""

import contextlib
import math
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

from mullover.models.reasoner import Reasoner, Spent, Work
from mullover.search.base import NOTHING, Attempt, Judge, Proposal, Search, name_of
from mullover.tasks.base import Encoding

T = TypeVar("T")
Requests = Iterator[Work | Sequence[Work]]

Job = tuple[T, Attempt | None]

_SURER = 0.5  # a logit; a judge whose verdict has luck in it is asked again about an answer that has gained this
WINDOW = 8192  # how many puzzles may finish ahead of a slow one; it bounds memory


@dataclass(slots=True)
class _Slot:
    tag: Any
    attempt: Attempt
    requests: Requests
    pending: int = 0  # pieces of work; 0 once the attempt is over


Piece = tuple[_Slot, Work]


class _Dispatch:
    """A queue of work for each reasoner, and the batches that are under way."""

    def __init__(self, usual: Reasoner[Any]) -> None:
        self.usual, self.workers = usual, usual.workers
        self.queues: defaultdict[Reasoner[Any], deque[Piece]] = defaultdict(deque, {usual: deque()})
        self.running: dict[Future[Sequence[Spent | None]], list[Piece]] = {}
        self.done: SimpleQueue[Future[Sequence[Spent | None]]] = SimpleQueue()
        # A lone worker stays on the caller's thread, where PyTorch's modes and current device apply.
        self.pool = ThreadPoolExecutor(self.workers, "mullover") if self.workers > 1 else None
        self.pieces = 0
        self.begun: set[Reasoner[Any]] = set()
        self.over: list[Job[Any]] = []

    def room(self) -> int:
        """For how many pieces of work."""
        return self.workers * sum(reasoner.batches_ready * reasoner.batch for reasoner in self.queues)

    def resume(self, slot: _Slot) -> None:
        """Run the slot's search and judge up to their next request, and queue what the budget allows of it."""
        meter, promised = slot.attempt.meter, NOTHING
        for work in _listed(next(slot.requests, ())):
            reasoner = work.reasoner or self.usual
            if (left := meter.affords(reasoner, promised)) > 0:
                work.steps = min(work.steps, left)
                self.queues[reasoner].append((slot, work))
                promised = Spent(promised.steps + work.steps, promised.flops + work.steps * (reasoner.step_flops or 0))
                slot.pending, self.pieces = slot.pending + 1, self.pieces + 1
        if not slot.pending:
            slot.requests = iter(())  # lets go of the search's memory
            self.over.append((slot.tag, slot.attempt))

    def advance(self) -> None:
        """Start the fullest batches, and wait for one to end."""
        while True:
            reasoner, queue = max(self.queues.items(), key=lambda item: len(item[1]) / item[0].batch)
            idle = self.workers - len(self.running)
            if not queue or (idle <= 0 and len(queue) < reasoner.batch):
                break
            pieces = [queue.popleft() for _ in range(min(reasoner.batch, math.ceil(len(queue) / max(idle, 1))))]
            # A first batch may compile, and Ctrl-C reaches only this thread.
            if self.pool is None or reasoner not in self.begun:
                self.begun.add(reasoner)
                self._book(pieces, reasoner.poll([work for _, work in pieces]))
                return
            future = self.pool.submit(reasoner.poll, [work for _, work in pieces])
            self.running[future] = pieces
            future.add_done_callback(self.done.put)
        if self.running:
            future = self.done.get()
            self._book(self.running.pop(future), future.result())

    def _book(self, pieces: Sequence[Piece], costs: Sequence[Spent | None]) -> None:
        reasoner = pieces[0][1].reasoner or self.usual
        self.queues[reasoner].extendleft(reversed([p for p, spent in zip(pieces, costs, strict=True) if spent is None]))
        for (slot, _), spent in zip(pieces, costs, strict=True):
            if spent is not None:
                slot.attempt.meter.book(reasoner, spent)
                slot.pending, self.pieces = slot.pending - 1, self.pieces - 1
                if not slot.pending:
                    self.resume(slot)


class Engine:
    def __init__(self, encoding: Encoding[Any], reasoner: Reasoner[Any], search: Search, judge: Judge) -> None:
        self.encoding, self.reasoner, self.search, self.judge = encoding, reasoner, search, judge

    @property
    def window(self) -> int:
        return max(WINDOW, self.reasoner.window)

    def run(self, jobs: Iterable[Job[T]]) -> Iterator[Job[T]]:
        """Yield each job, in order, when its attempt is over. A job without one only keeps its place."""
        tags: deque[T] = deque()
        waiting: dict[int, Attempt | None] = {}
        turn, window = 0, self.window

        def numbered() -> Iterator[Job[int] | None]:
            for number, (tag, attempt) in enumerate(jobs):
                tags.append(tag)
                yield number, attempt
                while len(tags) >= window:
                    yield None

        with contextlib.closing(self.as_finished(numbered())) as rounds:
            for over in rounds:
                waiting.update(over)
                while turn in waiting:
                    yield tags.popleft(), waiting.pop(turn)
                    turn += 1

    def as_finished(self, jobs: Iterable[Job[T] | None]) -> Generator[list[Job[T]], None, None]:
        """After each batch of work, yield the jobs that have ended, if any. None among `jobs` means: none for now."""
        source, dispatch = iter(jobs), _Dispatch(self.reasoner)
        more, failure = True, None
        try:
            while more or dispatch.pieces:
                room = dispatch.room()
                while more and dispatch.pieces < room:
                    try:
                        job = next(source)
                    except Exception as error:  # the puzzles before an unreadable line still get their answers
                        more, failure = False, None if isinstance(error, StopIteration) else error
                        break
                    if job is None:
                        break
                    if job[1] is None:
                        dispatch.over.append(job)
                    else:
                        dispatch.resume(_Slot(job[0], job[1], self._requests(job[1])))
                dispatch.advance()
                over, dispatch.over = dispatch.over, []
                yield over
        finally:
            if dispatch.pool is not None:
                dispatch.pool.shutdown(cancel_futures=True)
        if failure is not None:
            raise failure

    def _requests(self, attempt: Attempt) -> Requests:
        paid_for: dict[bytes, tuple[float, Proposal]] = {}
        judged: Proposal | None = None
        attempt.exact_judge = self.judge.exact
        for wish in self.search.explore(attempt, self.encoding, self.reasoner):
            if isinstance(wish, Proposal):
                judged = wish
                if (yield from self._judge(attempt, wish, paid_for)):
                    return
            elif self._affords(attempt, wish, 1):
                yield wish
            else:
                break
        if self.judge.ranks and paid_for:
            attempt.best = max(paid_for.values(), key=lambda scored: scored[0])[1]
        elif attempt.best is not None and attempt.best is not judged:
            yield from self._judge(attempt, attempt.best, paid_for)  # the fallback may be right after all

    def _judge(
        self, attempt: Attempt, proposal: Proposal, paid_for: dict[bytes, tuple[float, Proposal]]
    ) -> Generator[Work | Sequence[Work], None, bool]:
        attempt.meet(proposal)
        earlier = paid_for.get(name_of(proposal.answer))
        if earlier and (self.judge.ranks or proposal.confidence <= earlier[1].confidence + _SURER):
            return False
        score = self.judge.score(attempt, proposal)
        if isinstance(score, Generator):
            try:
                while (request := next(score)) and self._affords(attempt, request):
                    yield request
                return False  # the budget cannot pay for a verdict
            except StopIteration as end:
                score = float(end.value)
            paid_for[name_of(proposal.answer)] = score, proposal
        if score > self.judge.threshold:
            attempt.best, attempt.accepted = proposal, True
        return attempt.accepted

    def _affords(self, attempt: Attempt, request: Work | Sequence[Work], steps: int | None = None) -> bool:
        """Whether the budget pays for the whole of its first piece, or for so many steps of it."""
        work = _listed(request)[0]
        return attempt.meter.affords(work.reasoner or self.reasoner) >= (steps or work.steps)


def _listed(request: Work | Sequence[Work]) -> Sequence[Work]:
    return [request] if isinstance(request, Work) else request
