"""Whether training works every time: a run for each seed, each scored once on the test file.

python benchmarks/training.py train.csv validation.csv test.csv --out runs/seeds
"""

import argparse
import time
from pathlib import Path

from sudoku import print_heading, print_row

import mullover


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("train", "validation", "test"):
        parser.add_argument(name)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()

    print_heading()
    for seed in arguments.seeds:
        folder, began = arguments.out / f"seed-{seed}", time.perf_counter()
        options = {"validation": arguments.validation, "seed": seed, "steps": arguments.steps}
        model = mullover.train("sudoku", arguments.train, out=folder, **options)
        seconds = time.perf_counter() - began
        print_row(f"seed {seed}, {seconds:.0f} s", mullover.evaluate("sudoku", arguments.test, model=model))


if __name__ == "__main__":
    main()
