"""Whether time and memory grow in step with the input: each case at its usual size, and at ten times that.

python benchmarks/limits.py
"""

import json
import time
import tracemalloc

import numpy as np

from mullover.data.dataset import learned
from mullover.data.sources import read_entries
from mullover.solver import Solver
from mullover.tasks import get_task

RNG = np.random.default_rng(0)


def reading(task, line):
    return lambda times: sum(1 for _ in read_entries(task, (line for _ in range(500 * times))))


def stepping(name, text):
    """Twenty steps on a board of so many times the cells."""
    solver = Solver(name, budget=20, threads=1)
    return lambda times: list(solver.run(read_entries(solver.task, [text(times)])))


def maze(times):
    side = round(30 * times**0.5)
    return "S" + " " * (side * side - 2) + "G"


def sparse(side, clue):
    return "/".join(" ".join(clue if r % 4 == c % 4 == 1 else "-" for c in range(side)) for r in range(side))


def latin(count):
    squares = (
        RNG.permutation(RNG.permutation(7)[np.add.outer(*RNG.permuted([range(7)] * 2, axis=1)) % 7])
        for _ in range(count)
    )
    answers = ["".join(map(str, square.ravel())) for square in squares]
    return [f"{''.join(mark if RNG.random() < 0.8 else '.' for mark in answer)},{answer}" for answer in answers]


def main():
    cases = {}
    for name in ("sudoku", "maze", "lightup", "nurikabe", "tapa", "heyawake"):
        task = get_task(name)
        cases[f"reading 500 {name} puzzles"] = reading(task, task.write(task.sketch(RNG)[0]))
    rows, grid = latin(10_000), json.dumps({"input": RNG.integers(9, size=(10, 10)).tolist()})
    cases["reading 500 pairs"] = reading(learned(get_task("pairs"), rows[:1000])[0], rows[0])
    cases["reading 500 grids"] = reading(get_task("grids"), grid)
    cases["discovery in 1,000 pairs"] = lambda times: learned(get_task("pairs"), rows[: 1000 * times])
    cases["20 steps on a 30x30 maze"] = stepping("maze", maze)
    cases["20 steps on a 10x10 Nurikabe"] = stepping("nurikabe", lambda times: sparse(round(10 * times**0.5), "5"))
    for label, case in cases.items():
        case(1)
        seconds, peaks = [], []
        for times in (1, 10):
            began = time.process_time()
            case(times)
            seconds.append(time.process_time() - began)
            tracemalloc.start()
            case(times)
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        print(f"{label}: {seconds[0]:.3f} s, {seconds[1]:.3f} s; {peaks[0]:.1f} MB, {peaks[1]:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
