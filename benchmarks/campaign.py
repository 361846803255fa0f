"""The GPU campaign: train a `repair` model on Sudoku-Extreme for 18 minutes, export it in bf16, and score it.

    python benchmarks/campaign.py train.csv validation.csv test.csv --out runs/campaign

It works for at most --piece minutes at a time. It then exits with status 3, and the same command goes on, until it
exits with 0. In --out, `weights/` then holds the model and `results.md` the scores. --rehearse does it all at toy size.
"""

import argparse
import json
import signal
import sys
import time
from pathlib import Path

from routes import judge_table, route_table

import mullover
from mullover import storage

# 3.6M parameters and 28.6 GFLOP a segment, 35% of the published cost. At the published run's rate of FLOPs, less a
# third for the narrower matrices, 18 minutes are about 10,000 updates. The published model would get 5,500.
SOLVER = {"width": 384, "heads": 6, "cycles": 5, "inner_steps": 7, "rule_weight": 0.3, "compile": True}
SOLVER |= {"cell_halting": True, "halting": "right", "slot_warm_up": 2000, "branch_init": 0.3, "warm_up": 50}
VERIFIER = {
    "structured": True,
    "masking": False,
    "batch": 256,
    "learning_rate": 1e-3,
    "warm_up": 100,
    "validate_every": 5000,
}
VERIFIER |= {"pooling": "max", "quick_start": True, "cell_weight": 5.0}
FULL = {
    "minutes": (18, 1.5),
    "solver": SOLVER,
    "verifier": VERIFIER,
    "routes": 2000,
    "budget": 1024,
    "hps": "hps",
}

_TINY = {"width": 16, "heads": 2, "blocks": 1, "batch": 8, "validation_puzzles": 8}
TOY = {"minutes": (0.2, 0.05), "routes": 4, "budget": 12, "hps": "hps:segments=2"}
TOY |= {
    "solver": SOLVER | _TINY | {"cycles": 2, "inner_steps": 1, "segments": 3, "compile": False, "validate_every": 50}
}
TOY |= {"verifier": VERIFIER | _TINY | {"solver_puzzles": 8}}
MOST_BYTES = 14_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("train", "validation", "test"):
        parser.add_argument(name)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--piece", type=float, default=9, help="minutes")
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()
    plan, out, end = TOY if arguments.rehearse else FULL, arguments.out, time.monotonic() + 60 * arguments.piece

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    with storage.claim_for(out, "campaign.json", json.loads(json.dumps(plan)), "campaign"):
        pass

    def pause_when_due(progress: object) -> None:
        nonlocal end
        if time.monotonic() > end:
            end = float("inf")
            signal.raise_signal(signal.SIGINT)  # training saves first; an evaluation has kept every record

    def train(recipe: str, minutes: float, settings: dict, keep: Path, progress=pause_when_due) -> None:
        if not (keep / "config.json").exists():
            run = out / f"{recipe}-run"
            options = {"validation": arguments.validation, "recipe": recipe, "settings": settings, "minutes": minutes}
            resume = (run / "checkpoint.safetensors").exists()
            mullover.train(
                "sudoku", arguments.train, out=run, resume=resume, progress=progress, **options
            ).in_bf16().save(keep)

    def snapshot_and_pause(progress) -> None:
        """The ensemble's second member is the run's own model from late in its training."""
        if (
            progress.done > 0.8
            and not (earlier / "config.json").exists()
            and (out / "repair-run" / "config.json").exists()
        ):
            mullover.load(out / "repair-run").in_bf16().save(earlier)
        pause_when_due(progress)

    weights, earlier, verifier = out / "weights", out / "earlier", out / "verifier"
    train("repair", plan["minutes"][0], plan["solver"], weights, snapshot_and_pause)
    if (size := (weights / "model.safetensors").stat().st_size) >= MOST_BYTES:
        sys.exit(f"the weights take {size:,} bytes, and may take {MOST_BYTES:,}")
    limit = plan["routes"] if arguments.rehearse else None
    report = mullover.evaluate(
        "sudoku", arguments.test, model=weights, search="plain", limit=limit, out=out / "plain", progress=pause_when_due
    )
    training = json.dumps(mullover.load(weights).config.training)
    results = f"```\n{report}\n```\n\nWeights: {size:,} bytes. Training: {training}\n\n"
    storage.write_whole(out / "results.md", results)

    train("verifier", plan["minutes"][1], plan["verifier"] | {"solver": str(weights)}, verifier)
    models = [weights, *([earlier] if earlier.exists() else [])]
    results += route_table(
        arguments.test, out / "routes", models, verifier, plan["budget"], plan["hps"], plan["routes"], pause_when_due
    )
    results += "\n" + judge_table(arguments.test, weights, [verifier], plan["routes"])
    storage.write_whole(out / "results.md", results)
    print(results)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("paused; the same command goes on", file=sys.stderr)
        sys.exit(3)
