"""The maze narrower: several training seeds on Maze-Hard, and the shipped model on much larger mazes.

    python benchmarks/maze.py train.csv test.csv --out runs/maze [--seeds 0 1 2 3 4]

Without seeds, only the shipped model is scored.
"""

import argparse
from pathlib import Path

import mullover


def show(label, report):
    exact = round(report.exact_match * report.puzzles)
    print(
        f"{label}, {report.judge}: {report.solved} of {report.puzzles}, {exact} exact, {report.wrong_accepts} wrong "
        f"accepts, {report.steps['mean']:.0f} steps, {report.flops_per_puzzle / 1e9:.2f} GFLOP, "
        f"{report.puzzles_per_second:.1f} a second",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[])
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        out = arguments.out / f"seed-{seed}"
        model = mullover.train("maze", arguments.train, out=out, seed=seed, resume=out.exists())
        show(
            f"seed {seed}, {model.config.training['seconds']:.0f} s",
            mullover.evaluate("maze", arguments.test, model=model),
        )
    if not arguments.seeds:
        large = [",".join(pair) for pair in mullover.generate("maze", 200, size=100, length=300, seed=2027)]
        for judge in ("model", "checker"):
            show("Maze-Hard", mullover.evaluate("maze", arguments.test, judge=judge))
        show("100x100", mullover.evaluate("maze", large))


if __name__ == "__main__":
    main()
