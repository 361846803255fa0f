"""The narrower's search and training on a GPU, on Sudoku.

python benchmarks/device.py test.csv --train train.csv
torchrun --nproc-per-node 8 benchmarks/device.py test.csv --device cuda:0      (eight processes, one GPU; no training)
python benchmarks/device.py --device cpu --puzzles 8 --batches 4 --updates 2             (only shows that it runs)
"""

import argparse
import tempfile
import time
from itertools import islice

import torch

import mullover
from mullover import team
from mullover.data.sources import read_entries
from mullover.kernels.machine import new_tree
from mullover.models.dense import ON_CPU
from mullover.models.dense.slots import Slots, step_flops
from mullover.models.dense.stepping import Stepper
from mullover.models.dense.tables import mould_of
from mullover.models.devices import describe
from mullover.models.shape import pack
from mullover.solver import Solver

COMPARED = 1000  # puzzles that the CPU kernel solves too


def step_rate(source, device: str, puzzles: int) -> float:
    """Steps of one board a second, with no host in the way. A step costs the same whatever the slots hold."""
    solver = Solver("sudoku", device=device)
    narrower, puzzle = solver.engine.reasoner, next(read_entries(solver.task, source)).puzzle
    structure, where = solver.task.encoding.structure(puzzle), narrower.network.embed.weight.device
    wiring, count = narrower.prepare(structure), min(narrower.batch, puzzles)
    mould = mould_of(wiring)
    slots = Slots(mould, narrower.shape, count, where)
    tree = new_tree(wiring, solver.task.encoding.candidates(puzzle), narrower.shape.width, 0)
    slots.load(range(count), [(wiring, tree)] * count)
    flops = step_flops(mould, pack(narrower.shape, solver.model.tensors))
    with torch.no_grad():
        step = Stepper(narrower.network, narrower.policy, mould, flops).bound_to(slots)
        slots.until.fill_(narrower.quota).sum().item()
        began = time.perf_counter()
        for _ in range(narrower.quota):
            step()
        slots.trees.steps.sum().item()
    rate = count * narrower.quota / (time.perf_counter() - began)
    print(f"{describe(where)} alone, {count:,} slots: {rate:,.0f} steps/s, {rate * flops / 1e12:.3f} TFLOPS")
    return rate


def compare_with_cpu(source, device: str, count: int) -> None:
    found = []
    for name in (device, "cpu"):
        solver = Solver("sudoku", device=name, judge="model")
        found.append([result for _, result in solver.run(islice(read_entries(solver.task, source), count))])
    answers, steps = (
        sum(getattr(a, x) == getattr(b, x) for a, b in zip(*found, strict=True)) for x in ("answer", "steps")
    )
    print(f"of {len(found[0]):,} puzzles, {answers:,} have the CPU kernel's answer and {steps:,} its number of steps")


def time_training(source, device: str, batch: int, updates: int, validation: int) -> None:
    settings = {"batch": batch, "finished_boards": max(2, batch // 6), "validation_puzzles": validation}
    settings |= {"validate_every": updates, "validation_budget": 500, "generated_puzzles": 10 * validation}
    with tempfile.TemporaryDirectory() as out:
        made = mullover.train(
            "sudoku", source, out=out, steps=updates, device=device, settings=settings
        ).config.training
    seconds, scores = max(made["update_seconds"], 0.01), made["validation"]
    print(
        f"training, batch {batch:,}: {updates / seconds:,.1f} updates/s, {made['flops'] / seconds / 1e12:.3f} TFLOPS; "
        f"after {updates:,}, {scores['accuracy']:.1%} of {scores['puzzles']} solved within 500 steps"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", help="puzzles to solve; without it, easier ones are generated")
    parser.add_argument("--train", help="puzzles with answers; without it, some are generated")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--puzzles", type=int, default=200_000, help="the most to solve")
    parser.add_argument("--batches", type=int, nargs="+", default=[24, 256, 2048], help="to train with")
    parser.add_argument("--updates", type=int, default=500)
    arguments = parser.parse_args()
    device, count = ON_CPU if arguments.device == "cpu" else arguments.device, arguments.puzzles
    source = arguments.file or [",".join(pair) for pair in mullover.generate("sudoku", count, givens=23)]

    Stepper.compile_after = 0.0  # in the warm-up, whose time is shown apart
    with team.together() as everyone:
        began = time.perf_counter()
        mullover.evaluate("sudoku", source, limit=min(count, 8192 * everyone.size), budget=2, device=device)
        warming = time.perf_counter() - began
        report = mullover.evaluate("sudoku", source, limit=count, device=device)
    if not everyone.leads:
        return
    print(f"{report}\nbefore that, {warming:.1f} s to start and compile")
    rate = step_rate(source, device, count) / report.steps["mean"]
    print(f"at {report.steps['mean']:.0f} steps each, that bounds the search at {rate:,.0f} puzzles/s")
    compare_with_cpu(source, device, min(count, COMPARED))
    for batch in arguments.batches if arguments.updates and everyone.size == 1 else ():
        time_training(arguments.train, device, batch, arguments.updates, min(count, 200))


if __name__ == "__main__":
    try:
        main()
    except mullover.MulloverError as error:
        raise SystemExit(str(error)) from None
