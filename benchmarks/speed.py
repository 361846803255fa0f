"""The time and the peak memory of every feature, each beside its peer or its limit.

    pip install ortools
    python benchmarks/speed.py --out runs/speed [PART ...] [--tasks A B] [--official TinyRecursiveModels]

Run it on an otherwise idle machine. It takes about twelve minutes; `--out` keeps the inputs for the next time.
Memory is the peak of a whole process, as Linux reports it.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from workloads import SEED, WORKLOADS

import mullover
from mullover import hardware
from mullover.data.sources import read_entries
from mullover.evaluation.display import markdown_table
from mullover.models import devices
from mullover.search import SEARCHES
from mullover.solver import Solver
from mullover.training.plan import RECIPES

# A child's peak memory starts from its parent's, so a bare interpreter stands between.
LAUNCHER = """import os, subprocess, sys, time
began, child = time.perf_counter(), subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - began, usage.ru_maxrss / 1024)"""
NUMPY = """import numpy, timeit
matrix = numpy.random.rand(1024, 1024).astype("f")
print(min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=40)))"""
NARROWERS = "sudoku", "maze", "lightup", "nurikabe", "tapa", "heyawake"


def process(*words, **environment):
    done = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *map(str, words)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    status, seconds, megabytes = map(float, done.stdout.split())
    if status not in (0, 1):
        raise SystemExit(f"failed: {words}\n{done.stderr}")
    return f"{seconds:.2f} s, {megabytes:.0f} MB"


def command(*words, environment=None, **options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    return process("-m", "mullover", *words, *flags, **environment or {})


def timed(function, repeats=1):
    """The least of so many times, and the last result."""
    times = []
    for _ in range(repeats):
        began, result = time.perf_counter(), function()
        times.append(time.perf_counter() - began)
    return min(times), result


@functools.cache
def product_rate(threads, dtype):
    """The processor's limit in FLOPs a second: the better of PyTorch and NumPy on large matrices."""
    matrix = torch.randn(1024, 1024).to(dtype)
    with devices.using_threads(threads):
        least = timed(lambda: matrix @ matrix, 20)[0]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": str(threads)}
    numpys = subprocess.run([sys.executable, "-c", NUMPY], env=environment, capture_output=True, check=True)
    return 2 * 1024**3 / min(least, float(numpys.stdout))


def share(flops, seconds, threads=None, dtype=torch.float32):
    return (
        f"{flops / seconds / 1e9:.1f} ({flops / seconds / product_rate(threads or hardware.usable_cores(), dtype):.0%})"
    )


def first_puzzle(load, folder):
    path = load.file(folder).with_suffix(".one")
    path.write_text("\n".join(load.file(folder).read_text().splitlines()[: 1 if load.task == "grids" else 2]))
    return path


def start(arguments):
    one = first_puzzle(WORKLOADS["sudoku"][0], arguments.out)
    yield "Start-up", "Command"
    with tempfile.TemporaryDirectory() as cache:
        for label in ("the first solve, with the compile", "a later one"):
            yield label, command("solve", "sudoku", one, environment={"NUMBA_CACHE_DIR": cache})
    yield "--help", command("--help")
    yield "import numba", process("-c", "import numba")
    yield "import torch", process("-c", "import torch")


def solve(arguments):
    import classical

    yield (
        "Solving",
        "Solved",
        "Command, one",
        "Command, all",
        "Python, one (ms)",
        "Python, all (a second)",
        "ns a kFLOP",
        "CP-SAT (a second)",
    )
    for task in arguments.tasks:
        for load in WORKLOADS[task]:
            file, one, options = (
                load.file(arguments.out),
                first_puzzle(load, arguments.out),
                load.solving(arguments.out),
            )
            single, _ = timed(functools.partial(mullover.solve, task, one, **options), 3)
            seconds, results = timed(functools.partial(mullover.solve, task, file, **options))
            peer = "-"
            if task in classical.MODELS:
                found, times = zip(
                    *(classical.solve(r.task, r.puzzle) for r in results[: min(20, load.count // 2)]), strict=True
                )
                peer = f"{len(times) / sum(times):,.1f} ({sum(found)} of {len(found)})"
            yield (
                f"{task}, {load.label}" + f", {load.budget} steps" * bool(load.budget),
                f"{sum(result.status == 'solved' for result in results):,} of {len(results):,}",
                *(command("solve", task, source, **options) for source in (one, file)),
                f"{1000 * single:,.1f}",
                f"{len(results) / seconds:,.1f}",
                f"{1e12 * seconds / sum(result.flops for result in results):.0f}",
                peer,
            )


def kernel(arguments):
    yield "Narrower", "GFLOPS on one core (of its rate)", "Against eager PyTorch", "Two cores against one"
    for task in (task for task in NARROWERS if task in arguments.tasks):
        for load in WORKLOADS[task]:
            entries = list(read_entries(Solver(task).task, load.file(arguments.out)))

            def run(entries, repeats, load=load, **options):
                solver = Solver(load.task, judge="model", **{"budget": load.budget} | options)
                solver.warm_up(entries[:1])
                seconds, flops = timed(lambda: sum(result.flops for _, result in solver.run(entries)), repeats)
                return flops, seconds

            (flops, one), (_, two) = (run(entries, 2, threads=threads) for threads in (1, 2))
            with devices.using_threads(1):
                eager_flops, eager = run(entries[: max(len(entries) // 4, 1)][:128], 1, fused=False, budget=30)
            yield (
                f"{task}, {load.label}",
                share(flops, one, 1),
                f"{flops / one / (eager_flops / eager):.1f}",
                f"{one / two:.2f}",
            )


def searches(arguments):
    load, dtype = WORKLOADS["sudoku"][0], devices.find_dtype("auto", torch.device("cpu"))
    one, options = first_puzzle(load, arguments.out), {"model": "trm-small", "budget": 32}
    yield (
        "Search of trm-small",
        "Command, one",
        "Python, one (ms a step)",
        "Python, 200 (ms a step)",
        "GFLOPS (of the rate)",
    )
    for search in list(SEARCHES)[1:]:
        single, (result,) = timed(functools.partial(mullover.solve, "sudoku", one, search=search, **options), 2)
        report = mullover.evaluate("sudoku", load.file(arguments.out), limit=200, search=search, **options)
        times = 1000 * single / result.steps, 1000 / report.puzzles_per_second / report.steps["mean"]
        rate = share(report.flops_per_puzzle * report.puzzles, report.seconds, None, dtype)
        yield search, command("solve", "sudoku", one, search=search, **options), *(f"{ms:.2f}" for ms in times), rate


def training(arguments):
    yield (
        "Recipe, small preset",
        "Command, 10 updates",
        "Small board: ms an update",
        "GFLOPS",
        "Large board: ms an update",
        "GFLOPS",
    )
    few = {"generated_puzzles": 64, "validation_puzzles": 2}
    with tempfile.TemporaryDirectory() as scratch:
        for recipe in RECIPES:
            task, sizes = ("reachability", (16, 256)) if recipe == "recurrent-depth" else ("sudoku", (6, 9))
            cells = []
            for size in sizes:
                settings = few | ({"solver": f"{scratch}/repair-{size}"} if recipe.startswith("verifier") else {})
                options = {"recipe": recipe, "preset": "small", "size": size}
                if not cells:
                    changes = [f"--set={name}={value}" for name, value in settings.items()]
                    cells.append(command("train", task, *changes, out=f"{scratch}/{recipe}", steps=10, **options))
                out = f"{scratch}/{recipe}-{size}"
                before = mullover.train(task, out=out, steps=3, settings=settings, **options).config.training
                mullover.train(task, out=out, steps=23, resume=True)
                after = mullover.load(f"{out}/last").config.training
                seconds, flops = (after[name] - before[name] for name in ("update_seconds", "flops"))
                cells += [f"{1000 * seconds / 20:.0f}", share(flops, seconds)]
            yield recipe, *cells


def files(arguments):
    yield "Files", "Reading (a second)", "µs a character", "Generating: command, one", "Python (a second)"
    for task in arguments.tasks:
        for load in WORKLOADS[task]:
            file, reader = load.file(arguments.out), Solver(task, **load.solving(arguments.out)).task
            seconds, _ = timed(lambda file=file, reader=reader: sum(1 for _ in read_entries(reader, file)), 3)
            made = ["-", "-"]
            if task not in ("pairs", "grids") and not load.sketched:
                count, options = max(load.count // 10, 2), [f"--option={n}={v}" for n, v in load.options.items()]
                took, _ = timed(functools.partial(mullover.generate, task, count, seed=SEED + 1, **load.options), 2)
                made = [command("generate", task, *options), f"{count / took:,.1f}"]
            yield (
                f"{task}, {load.label}",
                f"{load.count / seconds:,.0f}",
                f"{1e6 * seconds / file.stat().st_size:.2f}",
                *made,
            )


def explain(arguments):
    yield "Explaining", "Steps", "Command", "Python (ms)", "Solving alone (ms)", "Page (kB)"
    cases = [(load, {}) for task in ("sudoku", "maze", "nurikabe", "reachability") for load in WORKLOADS[task]]
    for load, more in [*cases, (WORKLOADS["sudoku"][0], {"model": "trm-small", "search": "ics"})]:
        one, options, page = (
            first_puzzle(load, arguments.out),
            load.solving(arguments.out) | more,
            arguments.out / "page.html",
        )
        alone, (result,) = timed(functools.partial(mullover.solve, load.task, one, **options), 2)
        seconds, _ = timed(functools.partial(mullover.explain, load.task, one, out=page, **options), 2)
        whole, label = (
            command("explain", load.task, one, out=page, **options),
            ", ".join([load.task, load.label, *more.values()]),
        )
        yield (
            label,
            str(result.steps),
            whole,
            f"{1000 * seconds:.0f}",
            f"{1000 * alone:.0f}",
            f"{page.stat().st_size / 1000:.0f}",
        )


def memory(arguments):
    yield "Long inputs", "Command"
    easy = WORKLOADS["sudoku"][0].file(arguments.out).read_text().splitlines()[1:]
    for label, lines in (("9x9", easy * 3), ("9x9", easy * 30), ("empty 16x16", ["." * 256] * 200)):
        (arguments.out / "long.txt").write_text("\n".join(lines))
        yield f"{len(lines):,} {label} Sudokus", command("solve", "sudoku", arguments.out / "long.txt", "--json")


PARTS = {part.__name__: part for part in (start, solve, kernel, searches, training, files, explain, memory)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", default=list(WORKLOADS), choices=WORKLOADS)
    parser.add_argument("--official", help="a clone of the official TRM, to time beside ours")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    rates = (
        f"{product_rate(threads, torch.float32) / 1e9:.0f} on {threads}" for threads in (1, hardware.usable_cores())
    )
    print(f"{hardware.processor()}; GFLOPS of large fp32 products: {', '.join(rates)}\n")
    for name in given.parts or PARTS:
        header, *rows = PARTS[name](given)
        print(markdown_table(header, rows), flush=True)
    if given.official:
        subprocess.run([sys.executable, Path(__file__).with_name("official.py"), given.official, "speed"], check=True)
