"""Seeded puzzles from a task's generator."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from mullover.errors import require_whole
from mullover.hardware import usable_cores
from mullover.tasks.base import Answer, Task

USERS, TRAINING, VALIDATION = range(3)  # streams, so that `generate` never prints what a model trained on


def generate_pairs(
    task: Task[Any], count: int, seed: int, stream: int = USERS, *, sketches: bool = False
) -> Iterator[tuple[Any, Answer]]:
    """Puzzles and answers, made on every core. The n-th depends on the seed and the stream alone."""
    require_whole(1, count=count)
    require_whole(0, seed=seed)
    pool, ahead = ThreadPoolExecutor(usable_cores()), 4 * usable_cores()
    made: deque[Future[tuple[Any, Answer]]] = deque()
    try:
        for index in range(count):
            made.append(
                pool.submit(task.sketch if sketches else task.generate, np.random.default_rng([index, stream, seed]))
            )
            if len(made) > ahead:
                yield made.popleft().result()
        while made:
            yield made.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
