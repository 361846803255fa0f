"""Accuracy, cost and speed of a Sudoku model under its own judge: no rules and no labels in the search.

    python benchmarks/sudoku.py test.csv puzzles2_17_clue.txt ... [--generated] [--model DIR]

Run it on an otherwise idle machine.
"""

import argparse
import time

import mullover

# The official TRM (fp32, 16 segments) ran at this rate on a machine with this rate of matrix products.
TRM_PUZZLES_PER_SECOND, TRM_MACHINE_GFLOPS = 0.38, 236.0
GENERATED = [(4, 5), (6, 11), (9, 25), (16, 110), (16, 96)]  # size and givens


def matrix_gflops() -> float:
    """The best rate of a 2048-square fp32 product in PyTorch, on every core."""
    import torch

    matrix, seconds = torch.randn(2048, 2048), []
    for _ in range(20):
        began = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - began)
    return 2 * 2048**3 / min(seconds) / 1e9


def print_row(name: str, report: mullover.Report) -> None:
    print(
        f"| {name} | {report.solved:,} of {report.puzzles:,} | {report.wrong_accepts} "
        f"| {report.flops_per_puzzle / 1e9:.4f} | {report.steps['mean']:,.0f} | {report.steps['max']:,} "
        f"| {report.guesses['mean']:,.1f} | {report.puzzles_per_second:,.0f} |",
        flush=True,
    )


def print_heading() -> None:
    print("| | solved | wrong accepts | GFLOP | mean steps | most steps | guesses | puzzles/s |")
    print("|---" * 8 + "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", help="the speed on the first is compared with TRM's")
    parser.add_argument("--generated", action="store_true", help="also score generated puzzles of each size")
    parser.add_argument("--count", type=int, default=500, help="generated puzzles of each kind")
    parser.add_argument("--seed", type=int, default=2027, help="of the generated puzzles")
    parser.add_argument("--model")
    arguments = parser.parse_args()

    print_heading()
    reports = []
    for file in arguments.files:
        reports.append(mullover.evaluate("sudoku", file, model=arguments.model, judge="model"))
        print_row(file, reports[-1])
    for size, givens in GENERATED if arguments.generated else []:
        pairs = mullover.generate("sudoku", arguments.count, size=size, givens=givens, seed=arguments.seed)
        report = mullover.evaluate("sudoku", map(",".join, pairs), model=arguments.model, judge="model")
        print_row(f"generated {size}x{size}, {givens} givens", report)
    if reports:
        gflops = matrix_gflops()
        trm = TRM_PUZZLES_PER_SECOND * gflops / TRM_MACHINE_GFLOPS
        print(f"\n{reports[0].hardware}; matrix products at {gflops:.0f} GFLOPS")
        print(f"TRM here, estimated: {trm:.2f} puzzles/s; ours is {reports[0].puzzles_per_second / trm:,.0f}x that")


if __name__ == "__main__":
    main()
