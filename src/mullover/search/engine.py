"""The one engine: it keeps a reasoner busy across puzzles, and books every step to the puzzle that took it."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

from mullover.models.reasoner import Reasoner, Spent, Work
from mullover.search.base import Attempt, Judge, Proposal, Search
from mullover.tasks.base import Encoding

T = TypeVar("T")

WINDOW = 8192  # how many puzzles may finish ahead of a slow one; it bounds memory


@dataclass
class _Slot:
    attempt: Attempt
    requests: Iterator[Work]
    work: Work | None = None  # None once the attempt is over


class _ThisThread(Executor):
    """A lone worker stays on the caller's thread, where PyTorch's modes and current device apply."""

    def submit(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(function(*arguments, **options))
        return future


class Engine:
    def __init__(self, encoding: Encoding[Any], reasoner: Reasoner[Any], search: Search, judge: Judge) -> None:
        self.encoding, self.reasoner, self.search, self.judge = encoding, reasoner, search, judge

    def run(self, jobs: Iterable[tuple[T, Attempt | None]]) -> Iterator[tuple[T, Attempt | None]]:
        """Yield each job, in order, when its attempt is over. A job without one only keeps its place."""
        workers, batch = self.reasoner.workers, self.reasoner.batch
        source = iter(jobs)
        line: deque[tuple[T, _Slot | None]] = deque()
        waiting: deque[_Slot] = deque()
        running: dict[Future[list[Spent]], list[_Slot]] = {}
        done: SimpleQueue[Future[list[Spent]]] = SimpleQueue()
        failure: Exception | None = None
        pool = ThreadPoolExecutor(workers, "mullover") if workers > 1 else _ThisThread()
        try:
            while True:
                # Two batches for each worker, so that one is ready when the other ends.
                active = len(waiting) + sum(map(len, running.values()))
                while active < 2 * workers * batch and len(line) < WINDOW and failure is None:
                    try:
                        tag, attempt = next(source)
                    except StopIteration:
                        break
                    except Exception as error:  # the puzzles before an unreadable line still get their answers
                        failure = error
                        break
                    slot = None if attempt is None else _Slot(attempt, self._requests(attempt))
                    line.append((tag, slot))
                    active += slot is not None and self._resume(slot, waiting)
                if not line:
                    break

                while waiting and (len(running) < workers or len(waiting) >= batch):
                    share = math.ceil(len(waiting) / max(workers - len(running), 1))
                    slots = [waiting.popleft() for _ in range(min(batch, share))]
                    future = pool.submit(self.reasoner.run, [slot.work for slot in slots])
                    running[future] = slots
                    future.add_done_callback(done.put)
                if running:
                    future = done.get()
                    for slot, spent in zip(running.pop(future), future.result(), strict=True):
                        slot.attempt.steps += spent.steps
                        slot.attempt.flops += spent.flops
                        self._resume(slot, waiting)

                while line and (line[0][1] is None or line[0][1].work is None):
                    tag, slot = line.popleft()
                    yield tag, None if slot is None else slot.attempt
        finally:
            pool.shutdown(cancel_futures=True)
        if failure is not None:
            raise failure

    @staticmethod
    def _resume(slot: _Slot, waiting: deque[_Slot]) -> bool:
        """Run the slot's search and judge up to their next request, and queue it. False if it is over."""
        left = slot.attempt.steps_left
        slot.work = next(slot.requests, None)
        if slot.work is None or left <= 0:
            slot.work, slot.requests = None, iter(())  # lets go of the search's memory
            return False
        slot.work.steps = min(slot.work.steps, left)
        waiting.append(slot)
        return True

    def _requests(self, attempt: Attempt) -> Iterator[Work]:
        judged: Proposal | None = None
        for wish in self.search.explore(attempt, self.encoding, self.reasoner):
            if isinstance(wish, Proposal):
                judged = wish
                if (yield from self._judge(attempt, wish)):
                    return
            elif attempt.steps_left > 0:
                yield wish
            else:
                break
        if attempt.best is not None and attempt.best is not judged:
            yield from self._judge(attempt, attempt.best)  # the fallback may be right after all

    def _judge(self, attempt: Attempt, proposal: Proposal) -> Generator[Work, None, bool]:
        score = self.judge.score(attempt.puzzle, proposal)
        if isinstance(score, Generator):
            score = yield from score
        if score > self.judge.threshold:
            attempt.best, attempt.accepted = proposal, True
        return attempt.accepted
