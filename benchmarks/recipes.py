"""Every recipe at its `small` preset, on 500 generated 6x6 Sudoku that it neither trained nor validated on.

    python benchmarks/recipes.py --out runs/recipes [RECIPE ...]

A verifier solves nothing, so it judges a search of the `repair` model. The same command again goes on where it stopped.
"""

import argparse
from pathlib import Path

import mullover
from mullover.training.plan import RECIPES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes", nargs="*", default=[name for name in RECIPES if name != "narrower"])
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    unseen, solver = list(map(",".join, mullover.generate("sudoku", 500, size=6, seed=2027))), arguments.out / "repair"
    print("| Recipe | Parameters | Updates | Seconds | Solved (%) | Wrong accepts | Segments |\n" + "|---" * 7 + "|")
    for name in arguments.recipes:
        out, verifies = arguments.out / name, name.startswith("verifier")
        options = {
            "recipe": name,
            "preset": "small",
            "size": 6,
            "settings": {"solver": str(solver)} if verifies else {},
        }
        model = mullover.train("sudoku", out=out, resume=out.exists(), **options)
        how = {"model": solver, "verifier": model, "budget": 64} if verifies else {"model": model, "search": "plain"}
        report, training = mullover.evaluate("sudoku", unseen, **how), mullover.load(out / "last").config.training
        print(
            f"| `{name}` | {model.parameters:,} | {training['steps']:,} | {training['update_seconds']:.0f} "
            f"| {100 * report.accuracy:.1f} | {report.wrong_accepts} | {report.steps['mean']:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
