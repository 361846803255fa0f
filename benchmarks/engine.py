"""Where the time goes under a latent search, and how full the batches are.

    python benchmarks/engine.py puzzles.csv [SEARCH ...] [--model NAME] [--budget N]

Each share is of the network's own time. Run it on an otherwise idle machine.
"""

import argparse
import time
from collections import Counter
from itertools import islice

from mullover.data.sources import read_entries
from mullover.solver import Solver


def measure(file: str, search: str, model: str, budget: int, limit: int | None) -> str:
    solver = Solver("sudoku", model=model, search=search, judge="model", budget=budget)
    engine, reasoner, seconds, sizes = solver.engine, solver.engine.reasoner, Counter(), []
    entries = list(islice(read_entries(solver.task, file), limit))
    solver.warm_up(entries[:1])

    def timed(name, function):
        def call(*arguments):
            began = time.perf_counter()
            result = function(*arguments)
            seconds[name] += time.perf_counter() - began
            return result

        return call

    class Timed:
        def explore(self, *arguments):
            wishes, take = strategy.explore(*arguments), timed("strategy", next)
            while (wish := take(wishes, None)) is not None:
                yield wish

    strategy, engine.search, run = engine.search, Timed(), timed("reasoner", reasoner.run)
    reasoner.network.forward = timed("network", reasoner.network.forward)
    reasoner.run = lambda requests: sizes.append(len(requests)) or run(requests)
    timed("all", list)(engine.run((None, solver._attempt(entry.puzzle)) for entry in entries))
    own = seconds["all"] - seconds["reasoner"] - seconds["strategy"]
    shares = (
        f"{part / seconds['network']:.1%}"
        for part in (own, seconds["reasoner"] - seconds["network"], seconds["strategy"])
    )
    last_full = max((n for n, size in enumerate(sizes, 1) if size == reasoner.batch), default=1)
    fills = (f"{sum(some) / len(some) / reasoner.batch:.1%}" for some in (sizes[:last_full], sizes))
    return " | ".join([f"| `{search}`", f"{1e6 * seconds['network'] / sum(sizes):.0f}", *shares, *fills]) + " |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("searches", nargs="*", default=["plain", "hps", "ics", "triage"])
    parser.add_argument("--model", default="trm-small")
    parser.add_argument("--budget", type=int, default=256)
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    print("| Search | Network, µs a step | Engine | Batching | Strategy | Full, while puzzles last | Full, in all |")
    print("|---" * 7 + "|")
    for search in arguments.searches:
        print(measure(arguments.file, search, arguments.model, arguments.budget, arguments.limit), flush=True)
