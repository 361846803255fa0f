"""The one engine: it keeps the reasoners busy across puzzles, and books every step to the puzzle that took it."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

from mullover.models.reasoner import Reasoner, Spent, Work
from mullover.search.base import NOTHING, Attempt, Judge, Proposal, Search, name_of
from mullover.tasks.base import Encoding

T = TypeVar("T")
Requests = Iterator[Work | Sequence[Work]]

_SURER = 0.5  # a logit; a judge whose verdict has luck in it is asked again about an answer that has gained this
WINDOW = 8192  # how many puzzles may finish ahead of a slow one; it bounds memory


@dataclass
class _Slot:
    attempt: Attempt
    requests: Requests
    pending: int = 0  # pieces of work; 0 once the attempt is over


Piece = tuple[_Slot, Work]


class _ThisThread(Executor):
    """A lone worker stays on the caller's thread, where PyTorch's modes and current device apply."""

    def submit(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(function(*arguments, **options))
        return future


class _Dispatch:
    """A queue of work for each reasoner, and the batches that are under way."""

    def __init__(self, usual: Reasoner[Any]) -> None:
        self.usual, self.workers = usual, usual.workers
        self.queues: defaultdict[Reasoner[Any], deque[Piece]] = defaultdict(deque, {usual: deque()})
        self.running: dict[Future[list[Spent]], list[Piece]] = {}
        self.done: SimpleQueue[Future[list[Spent]]] = SimpleQueue()
        self.pool = ThreadPoolExecutor(self.workers, "mullover") if self.workers > 1 else _ThisThread()
        self.pieces = 0

    @property
    def has_room(self) -> bool:
        """Two batches for each worker, so that one is ready when the other ends."""
        return self.pieces < 2 * self.workers * sum(reasoner.batch for reasoner in self.queues)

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

    def advance(self) -> None:
        """Start the fullest batches, and wait for one to end."""
        while True:
            reasoner, queue = max(self.queues.items(), key=lambda item: len(item[1]) / item[0].batch)
            idle = self.workers - len(self.running)
            if not queue or (idle <= 0 and (self.workers == 1 or len(queue) < reasoner.batch)):
                break
            pieces = [queue.popleft() for _ in range(min(reasoner.batch, math.ceil(len(queue) / max(idle, 1))))]
            future = self.pool.submit(reasoner.run, [work for _, work in pieces])
            self.running[future] = pieces
            future.add_done_callback(self.done.put)
        if self.running:
            future = self.done.get()
            for (slot, work), spent in zip(self.running.pop(future), future.result(), strict=True):
                slot.attempt.meter.book(work.reasoner or self.usual, spent)
                slot.pending, self.pieces = slot.pending - 1, self.pieces - 1
                if not slot.pending:
                    self.resume(slot)


class Engine:
    def __init__(self, encoding: Encoding[Any], reasoner: Reasoner[Any], search: Search, judge: Judge) -> None:
        self.encoding, self.reasoner, self.search, self.judge = encoding, reasoner, search, judge

    def run(self, jobs: Iterable[tuple[T, Attempt | None]]) -> Iterator[tuple[T, Attempt | None]]:
        """Yield each job, in order, when its attempt is over. A job without one only keeps its place."""
        source, dispatch = iter(jobs), _Dispatch(self.reasoner)
        line: deque[tuple[T, _Slot | None]] = deque()
        failure: Exception | None = None
        try:
            while True:
                while dispatch.has_room and len(line) < WINDOW and failure is None:
                    try:
                        tag, attempt = next(source)
                    except StopIteration:
                        break
                    except Exception as error:  # the puzzles before an unreadable line still get their answers
                        failure = error
                        break
                    slot = None if attempt is None else _Slot(attempt, self._requests(attempt))
                    line.append((tag, slot))
                    if slot is not None:
                        dispatch.resume(slot)
                if not line:
                    break
                dispatch.advance()
                while line and (line[0][1] is None or not line[0][1].pending):
                    tag, slot = line.popleft()
                    yield tag, None if slot is None else slot.attempt
        finally:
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
