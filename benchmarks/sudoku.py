"""Accuracy, cost and speed of a Sudoku model under its own judge: no rules and no labels in the search.

    python benchmarks/sudoku.py test.csv puzzles2_17_clue.txt ... [--generated] [--model DIR]

Run it on an otherwise idle machine.
"""

import argparse
import tempfile

import mullover

# TRM solves 87.4% (published). Were it to halt after one segment on all of those, this would be its mean.
FEWEST_SEGMENTS = 0.874 * 1 + 0.126 * 16
GENERATED = [(4, 5), (6, 11), (9, 25), (16, 110), (16, 96)]  # size and givens


def trm_segments_per_second(file: str) -> tuple[float, str]:
    """The published TRM on this processor, in bf16 if it has that. Untrained weights take as long as trained ones."""
    with tempfile.TemporaryDirectory() as folder:
        few = {"generated_puzzles": 1, "validation_puzzles": 1, "batch": 1}
        model = mullover.train("sudoku", out=folder, recipe="trm", steps=0, settings=few, device="cpu")
    options = {"model": model, "search": "plain:paper", "budget": 2, "device": "cpu"}
    report = mullover.evaluate("sudoku", file, limit=20, **options)
    return 2 * report.puzzles_per_second, report.hardware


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
        (rate, hardware), ours = trm_segments_per_second(arguments.files[0]), reports[0].puzzles_per_second
        print(f"\nTRM: {rate:.2f} segments/s on {hardware}")
        for name, segments in (("at its 16 segments", 16), ("halting as early as it possibly could", FEWEST_SEGMENTS)):
            print(f"{name}: {rate / segments:.2f} puzzles/s; ours is {ours * segments / rate:,.0f}x that")


if __name__ == "__main__":
    main()
