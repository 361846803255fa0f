"""Examples for `train grids`, as JSON lines: the coloured cells fall, and the empty rows above them are cut off.

python examples/gravity.py COUNT SEED > gravity.jsonl
"""

import json
import sys

import numpy as np


def example(rng):
    shape = rng.integers(3, 7, 2)
    grid = rng.integers(1, 5, shape) * (rng.random(shape) < 0.35)
    fallen = np.take_along_axis(grid, np.argsort(grid > 0, 0, kind="stable"), 0)
    return {"input": grid.tolist(), "output": fallen[fallen.any(1)].tolist()} if grid.any() else example(rng)


if __name__ == "__main__":
    count, seed = map(int, sys.argv[1:])
    rng = np.random.default_rng(seed)
    for _ in range(count):
        print(json.dumps(example(rng)))
