"""`train pairs` on puzzles whose rules it is not told: 1,000 examples each, and 1,000 unseen ones to score.

    python benchmarks/pairs.py --out runs/pairs [--extreme train.csv test.csv] [NAME ...]

Each generated puzzle has one solution, and no given that it could spare. The tables are kept in the folder.
"""

import argparse
import csv
import itertools
import time
from pathlib import Path

import numba
import numpy as np

import mullover

JIGSAW = "AAABBBBCC AAABBBCCC AADBBECCC ADDDEEEFC DDDEEEFFF DGDEEFFFI GGGHHFFII GGHHHHIII GGGHHHIII".replace(" ", "")


def lines(side):
    cells = np.arange(side * side).reshape(side, side)
    return [*cells, *cells.T]


def different(units, values):
    return [(unit * values + value, 1, 1) for unit in units for value in range(values)]


def boxes(side, rows):
    return list(np.arange(side * side).reshape(-1, rows, rows, side // rows).swapaxes(1, 2).reshape(side, side))


def takuzu(side):
    """As many ones as zeros in each line, and never three alike in a row."""
    counts = [(line * 2 + 1, side // 2, side // 2) for line in lines(side)]
    return counts + [(line[n : n + 3] * 2 + 1, 1, 2) for line in lines(side) for n in range(side - 2)]


def futoshiki(side):
    """A Latin square with fixed inequalities between some neighbours."""
    pairs = np.random.default_rng(0).permutation([pair for line in lines(side) for pair in itertools.pairwise(line)])
    clashes = [
        (np.array([cell * side + a, other * side + b]), 0, 1)
        for n, pair in enumerate(pairs[: 2 * side])
        for cell, other in [pair[:: 1 if n % 2 else -1]]
        for a in range(side)
        for b in range(a)
    ]
    return different(lines(side), side) + clashes


# By name: the symbols, the cells, and rules that each bound how many of some nodes hold.
DIAGONALS = [np.arange(9) * 10, np.arange(1, 10) * 8]
PIECES = [np.flatnonzero(np.array(list(JIGSAW)) == name) for name in "ABCDEFGHI"]
PUZZLES = {
    "diagonal": ("123456789", 81, different([*lines(9), *boxes(9, 3), *DIAGONALS], 9)),
    "jigsaw": ("123456789", 81, different([*lines(9), *PIECES], 9)),
    "takuzu": ("01", 64, takuzu(8)),
    "futoshiki": ("123456", 36, futoshiki(6)),
}


@numba.njit
def assign(state, node, value, members, bounds, rules):
    """Set a node to 0 or 1, with all that follows. False on a contradiction."""
    state[node], waiting = value, [node]
    while waiting:
        for rule in rules[waiting.pop()]:
            if rule < 0:
                break
            sure = unsure = 0
            for other in members[rule]:
                sure += other >= 0 and state[other] == 1
                unsure += other >= 0 and state[other] < 0
            if sure > bounds[rule, 1] or sure + unsure < bounds[rule, 0]:
                return False
            if unsure and (sure == bounds[rule, 1] or sure + unsure == bounds[rule, 0]):
                for other in members[rule]:
                    if other >= 0 and state[other] < 0:
                        state[other] = sure != bounds[rule, 1]
                        waiting.append(other)
    return True


@numba.njit
def complete(fixed, barred, liking, values, members, bounds, rules):
    """A solution with the nodes `fixed` and without `barred`; empty if there is none, and all -1 if it is too hard."""
    state = np.full(len(rules), -1, np.int8)
    for node in np.append(fixed, barred):
        value = np.int64(node != barred)
        if node >= 0 and (state[node] == 1 - value or not assign(state, node, value, members, bounds, rules)):
            return state[:0]
    stack = [state]
    for _ in range(3000):
        if not stack:
            return state[:0]
        state, node, best = stack.pop(), -1, 1e9
        for first in range(0, len(state), values):
            unsure = 0
            for other in range(first, first + values):
                unsure += state[other] < 0
            for other in range(first, first + values):
                if state[other] < 0 and unsure + liking[other] < best:
                    node, best = other, unsure + liking[other]
        if node < 0:
            return state
        for value in range(2):
            child = state.copy()
            if assign(child, node, value, members, bounds, rules):
                stack.append(child)
    return np.full(len(rules), -1, np.int8)


def padded(rows):
    return np.array([[*row, *[-1] * (max(map(len, rows)) - len(row))] for row in rows])


def generate(name, count, seed):
    (symbols, cells, rules), rng = PUZZLES[name], np.random.default_rng(seed)
    values, made = len(symbols), []
    rules = rules + [(nodes, 1, 1) for nodes in np.arange(cells * values).reshape(cells, values)]
    of_node = [[n for n, rule in enumerate(rules) if node in rule[0]] for node in range(cells * values)]
    tables = values, padded([rule[0] for rule in rules]), np.array([rule[1:] for rule in rules]), padded(of_node)
    while len(made) < count:
        liking = rng.random(cells * values)
        answer = givens = np.flatnonzero(complete(np.zeros(0, np.int64), -1, liking, *tables) == 1)
        for node in rng.permutation(answer):
            if not len(complete(givens[givens != node], node, liking, *tables)):
                givens = givens[givens != node]
        marks = [symbols[node % values] for node in answer]
        if marks:
            made.append(("".join(np.where(np.isin(answer, givens), marks, ".")), "".join(marks)))
    return made


def disguised(path):
    """Sudoku-Extreme with its cells in one fixed random order, and letters for digits."""
    order, letters = np.random.default_rng(0).permutation(81), str.maketrans("123456789.", "QWERTYUIO_")
    rows = itertools.islice(csv.DictReader(Path(path).read_text().splitlines()), 1000)
    return [
        ["".join(row[part][n] for n in order).translate(letters) for part in ("question", "answer")] for row in rows
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PUZZLES))
    parser.add_argument("--extreme", nargs=2, metavar="FILE", help="Sudoku-Extreme's, for the name shuffled")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tables", action="store_true", help="only write the tables")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        train, test = files = [arguments.out / f"{name}-{split}.csv" for split in ("train", "test")]
        for seed, file in enumerate(files):
            if not file.exists():
                rows = disguised(arguments.extreme[seed]) if name == "shuffled" else generate(name, 1000, 2 * seed)
                file.write_text("question,answer\n" + "".join(",".join(row) + "\n" for row in rows))
        if not arguments.tables:
            began, used = time.perf_counter(), time.process_time()
            model = mullover.train("pairs", train, out=arguments.out / name)
            took = f"{time.perf_counter() - began:.0f} s ({time.process_time() - used:.0f} s of processor time)"
            print(f"{name}: trained in {took}\n{mullover.evaluate('pairs', test, model=model)}", flush=True)


if __name__ == "__main__":
    main()
