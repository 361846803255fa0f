"""Tune each published search on validation, with early exit, and print its best settings.

    python benchmarks/tuning.py [SEARCH ...] [--model trm-small]

Each gets 60 trials, about as many as went into `triage`: 48 random settings, and the best of them again on more
puzzles and larger budgets. The puzzles are those that the plain run fails, since every search solves the others alike.
"""

import argparse
import random

import mullover

SEGMENTS = [4, 6, 8, 10, 12, 16, 24]
SPACES = {
    "ptrm": {"segments": [8, 12, 16, 24, 32, 64, 256], "noise": [0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0]},
    "rollouts": {
        **{"segments": SEGMENTS, "lanes": [1, 1, 2, 4], "start": ["new low", "shift"], "spread": [0.3, 0.6, 1.0, 1.5]},
        **{"clean_first": ["true"], "rolls": [128]},
    },
    "resample": {"segments": SEGMENTS, "restart": ["true", "false"], "spread": [0.5, 1.0, 1.5, 2.0]},
    "settle-fork": {
        **{"tolerance": [0.02, 0.08, 0.12, 0.16], "segments": SEGMENTS[1:], "forks": [1, 2, 8]},
        "noise": [0.5, 1.0, 1.5, 2.5],
    },
    "hps": {"segments": SEGMENTS[1:-1], "children": [1, 2, 2, 3], "pins": [1, 1, 2, 3], "attempts": [64]},
    "ics": {
        **{"first": SEGMENTS[1:-1], "segments": SEGMENTS[1:-1], "patience": ["true", "false"], "depths": ["[20]"]},
        **{"hypotheses": ["true", "true", "false"], "rolls": [1, 2, 4, 8], "cells": [2, 4, 8], "views": [64]},
    },
}
ROUNDS = (48, 0.5, 64), (8, 1, 128), (4, 1, 256)  # settings, the share of the puzzles, and the budget


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("searches", nargs="*", default=list(SPACES))
    parser.add_argument("--model", default="trm-small")
    arguments = parser.parse_args()
    model, lines = (
        mullover.load(arguments.model),
        list(map(",".join, mullover.generate("sudoku", 1000, givens="24-45", seed=11))),
    )
    plain = mullover.solve("sudoku", lines, model=model, search="plain", judge="model")
    hard = [line for line, result in zip(lines, plain, strict=True) if not result.verified]

    for name in arguments.searches:
        rng = random.Random(0)
        drawn = (
            ":".join([name, *(f"{k}={rng.choice(values)}" for k, values in SPACES[name].items())]) for _ in range(999)
        )
        ranked = list(dict.fromkeys(drawn))
        for count, share, budget in ROUNDS:
            some = hard[: round(share * len(hard))]
            reports = {
                s: mullover.evaluate("sudoku", some, model=model, search=s, budget=budget) for s in ranked[:count]
            }
            ranked = sorted(reports, key=lambda search: (-reports[search].solved, reports[search].steps["mean"]))
        for search in ranked:
            print(
                f"{search}: {reports[search].solved} of {len(hard)}, {reports[search].steps['mean']:.1f} steps",
                flush=True,
            )


if __name__ == "__main__":
    main()
