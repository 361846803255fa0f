"""rekursiv.ai's routes to 100%, side by side, and how often each judge errs on the boards that search produces.

    python benchmarks/routes.py test.csv --out runs/routes [--model M --model OTHER ...] [--verifier V ...]

The first model and the first verifier are the ones that are scored. All models form the ensemble, and every verifier is
in the judges' table. The same command again goes on where it stopped.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import mullover
from mullover import storage
from mullover.data.dataset import read_dataset
from mullover.evaluation.calibration import search_boards
from mullover.evaluation.display import markdown_table
from mullover.evaluation.judging import area_under_curve, scores_of
from mullover.solver import Solver
from mullover.tasks import get_task


def route_table(source, out, models, verifier, budget, hps="hps", limit=None, progress=lambda record: None):
    routes = {
        "plain, never halting": {"search": "plain:paper"},
        "plain": {"search": "plain"},
        "HPS, halting head": {"search": hps},
        "HPS, agreement": {"search": hps, "judge": "agreement"},
        "HPS, verifier": {"search": hps, "verifier": verifier},
        "16 random starts": {"search": "rollouts:paper"},
        f"an ensemble of {len(models)}, plain": {"search": "plain", "model": models},
        f"an ensemble of {len(models)}, HPS": {"search": hps, "model": models},
        "triage, halting head": {"search": "triage"},
        "triage, verifier": {"search": "triage", "verifier": verifier},
    }
    rows = []
    for name, options in routes.items():
        folder, options = out / storage.folder_name(name), {"model": models[0]} | options
        report = mullover.evaluate(
            "sudoku", source, limit=limit, out=folder, budget=budget, progress=progress, **options
        )
        records = [json.loads(line) for line in (folder / "records.jsonl").read_text().splitlines()]
        within = [sum(r["right"] and r["steps"] <= steps for r in records) / len(records) for steps in (1, 8)]
        shares = [f"{100 * share:.1f}" for share in (report.accuracy, *within)]
        costs = (
            f"{report.steps['mean']:.1f}",
            f"{report.flops_per_puzzle / 1e9:.3f}",
            f"{1000 / report.puzzles_per_second:.1f}",
        )
        rows.append([name, *shares, str(report.wrong_accepts), *costs])
    header = ["Route", "Solved (%)", "Within 1 step", "Within 8", "Wrong accepts", "Steps", "GFLOP", "ms"]
    return markdown_table(header, rows)


def judge_table(source, model, verifiers, sample=None):
    """On the most confident right and wrong answer of each run, plain or with hypotheses."""
    task = get_task("sudoku")
    data = read_dataset(task, source, "test", sample)
    boards = search_boards(mullover.load(model), data, len(data.pairs))
    boards = [[(puzzle, replace(proposal, final=True)) for puzzle, proposal in cases] for cases in boards]
    judges = {"halting head": {"judge": "model"}, "agreement": {"judge": "agreement"}}
    judges |= {f"verifier {Path(verifier).name}": {"verifier": verifier} for verifier in verifiers}
    rows = []
    for name, options in judges.items():
        judge = Solver(task, model=model, **options).engine.judge
        right, wrong = (scores_of(judge, task.encoding, cases) for cases in boards)
        errors = (
            f"{(wrong > judge.threshold).sum()} of {len(wrong)}",
            f"{(right <= judge.threshold).sum()} of {len(right)}",
        )
        rows.append([name, *errors, f"{area_under_curve(right, wrong):.4f}"])
    return markdown_table(["Judge", "False accepts", "False rejects", "AUC"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", action="append")
    parser.add_argument("--verifier", action="append")
    parser.add_argument("--budget", type=int, default=256)
    arguments = parser.parse_args()
    models, verifiers = arguments.model or ["trm-small"], arguments.verifier or ["sudoku-verifier"]
    print(route_table(arguments.file, arguments.out, models, verifiers[0], arguments.budget), flush=True)
    print(judge_table(arguments.file, models[0], verifiers))
