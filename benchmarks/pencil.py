"""The shipped pencil models on Janko's test boards, on Pencil Puzzle Bench's golden boards, and on generated ones.

    python benchmarks/pencil.py pencil-janko golden_300.jsonl [--tasks tapa] [--parts small golden generated large]

Boards are solved one at a time on one thread, so that each has a time of its own.
"""

import argparse
import logging
import statistics
import time
from pathlib import Path

from mullover.data.generated import generate_pairs
from mullover.data.sources import read_entries
from mullover.evaluation.scores import wilson_interval
from mullover.solver import Solver
from mullover.tasks import get_task
from mullover.tasks.base import Example

TASKS = "lightup", "nurikabe", "tapa", "heyawake"
GOLDEN_FLOPS, LARGE_FLOPS = 2e12, 1e11  # the first is under a minute
LARGE = (145, 225), (226, 400), (401, 10_000)  # cells


def score(label, name, entries, **options):
    solver, results, seconds = Solver(name, threads=1, **options), [], []
    solver.warm_up(entries[:1])
    for entry in entries:
        began = time.perf_counter()
        results += [result for _, result in solver.run([entry])]
        seconds.append(time.perf_counter() - began)
    right = sum(result.verified for result in results)
    wrong = sum(result.status == "solved" and not result.verified for result in results)
    interval = "{:.1%} to {:.1%}".format(*wilson_interval(right, len(results)))
    cost = f"{statistics.fmean(result.flops for result in results) / 1e9:.2f} GFLOP"
    missed = [result.puzzle.clues.shape for result in results if not result.verified]
    print(
        f"{name}, {label}, {options['judge']}: {right} of {len(results)} ({interval}), {wrong} wrong accepts, {cost}, "
        f"median {statistics.median(seconds):.3f} s, most {max(seconds):.1f} s; missed {missed[:6]}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("janko", type=Path, help="a folder with TASK/test.jsonl")
    parser.add_argument("golden")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--parts", nargs="+", default=["small", "golden", "generated", "large"])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.tasks:
        task = get_task(name)
        janko = list(read_entries(task, arguments.janko / name / "test.jsonl"))
        if "small" in arguments.parts:
            for judge in ("model", "checker"):
                score("at most 144 cells", name, [e for e in janko if e.puzzle.clues.size <= 144], judge=judge)
        if "golden" in arguments.parts:
            score("golden", name, list(read_entries(task, arguments.golden)), judge="checker", flops=GOLDEN_FLOPS)
        if "generated" in arguments.parts:
            score("generated", name, [Example(0, p) for p, _ in generate_pairs(task, 500, 2027)], judge="model")
        for low, high in LARGE if "large" in arguments.parts else ():
            if boards := [entry for entry in janko if low <= entry.puzzle.clues.size <= high]:
                score(f"{low} to {high} cells", name, boards, judge="model", flops=LARGE_FLOPS)


if __name__ == "__main__":
    main()
