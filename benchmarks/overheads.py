"""What surrounds the solving: the first compile, start-up, memory on long files, threads, and the plain network.

python benchmarks/overheads.py validation.csv
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOLVE = [sys.executable, "-m", "mullover", "solve", "sudoku"]
EXAMPLES = Path(__file__).parent.parent / "examples" / "sudoku.txt"


def run(command: list[str], cache: str) -> tuple[float, float]:
    """Seconds, and the peak of memory in MB (as Linux reports it)."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--lines", type=int, default=200_000, help="of the long file")
    arguments = parser.parse_args()

    puzzles = [line.split()[0] for line in EXAMPLES.read_text().splitlines() if line[:1] in set(".123456789")]
    puzzle = next(text for text in puzzles if len(text) == 81)
    with tempfile.TemporaryDirectory() as cache:
        print(f"first solve, with the compile: {run([*SOLVE, puzzle], cache)[0]:.1f} s")
        for name, command in (
            ("second solve", [*SOLVE, puzzle]),
            ("import torch", [sys.executable, "-c", "import torch"]),
        ):
            print(f"{name}: {statistics.median(run(command, cache)[0] for _ in range(7)):.2f} s")
        files = [
            ("easy", puzzle, arguments.lines // 10),
            ("easy", puzzle, arguments.lines),
            ("empty 16x16", "." * 256, 200),
        ]
        for kind, text, lines in files:
            path = Path(cache) / "long.txt"
            with path.open("w") as file:
                file.writelines(f"{text}\n" for _ in range(lines))
            seconds, megabytes = run([*SOLVE, str(path), "--json"], cache)
            print(f"{lines:,} {kind} puzzles: {lines / seconds:,.0f} puzzles/s, peak {megabytes:.0f} MB")

    import mullover  # only now: a child's peak memory starts from its parent's

    for name, options in (("every core", {}), ("one thread", {"threads": 1}), ("PyTorch", {"fused": False})):
        report = mullover.evaluate("sudoku", arguments.file, **options)
        gflops = report.flops_per_puzzle * report.puzzles_per_second / 1e9
        print(f"{name}: {report.puzzles_per_second:,.0f} puzzles/s, {gflops:.1f} GFLOPS")


if __name__ == "__main__":
    main()
