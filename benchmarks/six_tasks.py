"""ICS's six-task comparison at our scale: a small TRM for each task, on boards small enough for it.

    python benchmarks/six_tasks.py --out runs/six [TASK ...]

It goes on where it stopped. The last task's folder gets the radar chart of all that are finished.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import mullover
from mullover.data.generated import generate_pairs
from mullover.tasks import get_task

# The board's side, the puzzles generated, and the updates. Sudoku has the shipped trm-small.
SMALL = {
    "maze": (7, 20_000, 1600),
    "lightup": (5, 6000, 1500),
    "nurikabe": (5, 6000, 1500),
    "tapa": (5, 6000, 1500),
    "heyawake": (4, 8000, 2500),
}
TRAINING = {"muon": True, "optimiser": "adamw", "final_rate": 0.05, "halting": "right", "cell_halting": True}
TRAINING |= {"slot_warm_up": 2000, "validate_every": 10_000}
ARMS = {name: name for name in ("plain", "depth", "ptrm", "ics")}
STAGES = {"ics, hypotheses only": "ics:restatements=false", "ics, restatements only": "ics:hypotheses=false"}
TESTED, BUDGET = 400, 128


def write_tables(name, train, test):
    """No test puzzle is a training puzzle in any view."""
    if name == "sudoku":
        rows = mullover.generate(name, TESTED, givens="24-45", seed=2028)
        return test.write_text("".join(",".join(row) + "\n" for row in rows))
    task, rng = get_task(name, size=SMALL[name][0]), np.random.default_rng(0)
    pairs = {task.write(puzzle): (puzzle, answer) for puzzle, answer in generate_pairs(task, SMALL[name][1], 0)}
    unseen = []
    for text, (puzzle, _) in pairs.items():
        views = {task.write(task.encoding.restate(puzzle, rng)[0]) for _ in range(80)} - {text}
        if not views & pairs.keys() and len(unseen := [*unseen, text]) == TESTED:
            break
    for file, texts in ((train, [text for text in pairs if text not in unseen]), (test, unseen)):
        file.write_text("question,answer\n" + "".join(f"{text},{task.write_answer(*pairs[text])}\n" for text in texts))
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["sudoku", *SMALL])
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    for name in arguments.tasks:
        train, test, model = out / f"{name}-train.csv", out / f"{name}-test.csv", out / f"{name}-trm"
        if not test.exists():
            write_tables(name, train, test)
        if name != "sudoku" and not (model / "config.json").exists():
            options = {"recipe": "trm", "preset": "small", "steps": SMALL[name][2], "settings": TRAINING}
            mullover.train(name, train, out=model, resume=model.exists(), **options)
        searches = ARMS | (STAGES if name == "maze" else {})
        results = mullover.compare(
            name,
            test,
            out=out / name,
            arms={"arms": [{"label": label, "search": search} for label, search in searches.items()]},
            model="trm-small" if name == "sudoku" else model,
            budgets=[BUDGET],
            beside=[file.parent for file in sorted(out.glob("*/results.json")) if file.parent.name != name],
        )
        for label in searches:
            rows = [row for row in results["rows"] if row["label"] == label]
            print(name, label, json.dumps([[round(100 * r["accuracy"], 1), r["wrong_accepts"]] for r in rows]))


if __name__ == "__main__":
    main()
