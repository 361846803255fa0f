"""What the groups that follow the state contribute: short runs with and without `Regions`, on tuning boards.

    python benchmarks/derived_groups.py pencil-janko --out runs/groups [--tasks nurikabe]

Light-Up has none, and Tapa learns too slowly for a short run to show anything.
"""

import argparse
import json
from pathlib import Path

import mullover
from mullover.tasks import get_task

UPDATES = {"nurikabe": 3000, "heyawake": 2000}
BOARDS, BUDGET = 60, 1000


def without_regions(name):
    task = get_task(name)

    class Fixed(type(task.encoding)):
        def relations(self, board):
            return tuple(r for r in super().relations(board) if not isinstance(r, mullover.Regions))

    task.encoding = Fixed()
    return task


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("janko", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", default=list(UPDATES))
    arguments = parser.parse_args()
    for name in arguments.tasks:
        lines = (arguments.janko / name / "train.jsonl").read_text().splitlines()
        boards = [line for line in lines if json.loads(line)["h"] * json.loads(line)["w"] <= 144][:BOARDS]
        for label, task in (("with", get_task(name)), ("without", without_regions(name))):
            settings = {"generated_puzzles": 2000, "validation_puzzles": 4, "validate_every": 10**6}
            model = mullover.train(task, out=arguments.out / f"{name}-{label}", steps=UPDATES[name], settings=settings)
            for judge in ("model", "checker"):
                report = mullover.evaluate(task, boards, model=model, judge=judge, budget=BUDGET)
                print(f"{name} {label}, {judge}: {report.solved} of {report.puzzles}, {report.wrong_accepts} wrong")


if __name__ == "__main__":
    main()
