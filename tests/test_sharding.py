"""`eval` and `compare` in two processes on this machine."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

import mullover
from mullover.evaluation import journal

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]

CALLS = """
import json, os, sys
import mullover
from mullover.search import engine

table, rank = sys.argv[1], int(os.environ["RANK"])
os.chdir(f"machine{rank}")
lines, found = open(table).read().splitlines(), {}
engine.WINDOW = 2  # so that each has to wait for the other
found["report"] = mullover.evaluate("sudoku", table, out="out", budget=300)
found["one"] = mullover.evaluate("sudoku", table, limit=1)
found["alone"] = mullover.evaluate("sudoku", table, limit=3, shard=False) if rank else None
found["compared"] = mullover.compare("sudoku", table, out="compared", searches="backtrack", budgets=[30], limit=9)
for name, source, options in [
    ("missing", "missing.csv" if rank else table, {}),
    ("other", lines[:1] + lines[1 + rank :], {}),
    ("shorter", lines[: 30 - 20 * rank], {}),
    ("seed", table, {"seed": rank}),
    ("folder", table, {"out": "out"}),
    ("piped", "-", {}),
]:
    try:
        mullover.evaluate("sudoku", source, **options)
    except mullover.MulloverError as error:
        found[name] = str(error)
json.dump(found, open("found.json", "w"))
"""

# It notes each puzzle that it is shown, and never accepts the one that is named in the file "stuck".
JUDGE = """
import pathlib
import mullover

class Noting(mullover.Judge):
    name = "noting"

    def score(self, attempt, proposal):
        question, stuck = mullover.tasks.get_task("sudoku").write(attempt.puzzle), pathlib.Path("stuck")
        with open("judged", "a") as file:
            print(question, file=file)
        return -1.0 if stuck.exists() and stuck.read_text() == question else 1.0
"""


def lasting(values):
    passing = "seconds", "puzzles_per_second", "seconds_per_puzzle", "puzzles_per_rank"
    return {name: value for name, value in values.items() if name not in passing}


def names(folder):
    return {path.name for path in folder.iterdir()}


def records(path):
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [lasting(json.loads(line)) for line in lines if line.endswith("\n")]


def two_machines(*arguments, **options):
    """A process for each, with what torchrun would tell it. This spares the test torchrun's own start."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        told = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(spare.getsockname()[1]), "WORLD_SIZE": "2"}
    command = [sys.executable, "-m", "mullover", *map(str, arguments)]
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    return [subprocess.Popen(command, env=os.environ | told | {"RANK": rank}, **options) for rank in "01"]


def test_python_calls_share_the_puzzles_and_every_failure(table, tmp_path):
    with table.open("a") as file:
        file.write("1" * 81 + ",\n")
    (tmp_path / "calls.py").write_text(CALLS)
    for rank in "01":
        (tmp_path / f"machine{rank}").mkdir()
    done = subprocess.run([*TORCHRUN, "calls.py", table], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"machine{rank}" / "found.json").read_text()) for rank in "01")
    assert second.pop("alone")["puzzles_per_rank"] == [3] and first.pop("alone") is None
    assert names(tmp_path / "machine1") == {"found.json"}

    whole = mullover.evaluate(
        "sudoku", table, out=tmp_path / "out", budget=300, threads=max(2, mullover.hardware.usable_cores())
    )
    assert first["report"] == second["report"] and lasting(first["report"]) == lasting(whole) and whole.invalid == 1
    assert [r["puzzles_per_rank"] for r in (whole, first["report"], first["one"])] == [[41], [21, 20], [1, 0]]
    assert records(tmp_path / "machine0/out/records.jsonl") == records(tmp_path / "out/records.jsonl")
    assert names(tmp_path / "machine0/out") == names(tmp_path / "out")

    compared = mullover.compare("sudoku", table, out=tmp_path / "c", searches="backtrack", budgets=[30], limit=9)
    assert (
        first["compared"] == second["compared"] == json.loads((tmp_path / "machine0/compared/results.json").read_text())
    )
    assert list(map(lasting, first["compared"]["rows"])) == list(map(lasting, compared["rows"]))
    assert (compared["puzzles_per_rank"], first["compared"]["puzzles_per_rank"]) == ([9], [5, 4])

    assert first["missing"].startswith("in process 1: cannot read missing.csv")
    for name, cause in [
        ("missing", "cannot read missing.csv"),
        ("other", "process 1 reads other puzzles or labels than the first process"),
        ("shorter", "it has 9 puzzles"),
        ("seed", "seed was 0 and is now 1"),
        ("folder", "holds another evaluation"),
        ("piped", "needs a file and not standard input"),
    ]:
        assert cause in first[name] and cause in second[name]


def test_the_report_and_an_error_are_printed_once(table, tmp_path):
    def run(*arguments):
        command = [*TORCHRUN, "-m", "mullover", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)

    done = run("eval", "sudoku", table, "--json")
    assert done.returncode == 0 and json.loads(done.stdout)["puzzles_per_rank"] == [20, 20]
    done = run("compare", "sudoku", "missing.csv", "--search=backtrack", "--out=out")
    assert done.returncode and not done.stdout and done.stderr.count("mullover: cannot read missing.csv") == 1


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_workers_finished_puzzles_are_not_redone(blow, puzzles, tmp_path, monkeypatch, cli):
    """The second process never ends its first puzzle, so nearly all records wait for their turn when it is stopped."""
    monkeypatch.chdir(tmp_path)
    questions = [puzzles[0], "." * 81, *puzzles[1:]]
    for name, text in {"puzzles.txt": "\n".join(questions), "judge.py": JUDGE, "stuck": questions[1]}.items():
        (tmp_path / name).write_text(text)
    arguments = "eval", "sudoku", "puzzles.txt", "--out=out", "--judge=judge.py:Noting", f"--budget={10**12}", "--json"
    first, second = two_machines(*arguments)
    try:
        while len(records(tmp_path / "out/ahead.jsonl")) < 39:
            assert first.poll() is None and second.poll() is None
            time.sleep(0.05)
        second.send_signal(blow)
        (printed, said), _ = first.communicate(timeout=30), second.communicate(timeout=30)
    finally:
        first.kill()
        second.kill()
    status, words = (2, "another process has stopped") if blow == signal.SIGKILL else (130, "goes on from here")
    assert first.returncode == status and words in said and "Traceback" not in said and not printed

    for name in ("stuck", "judged"):
        (tmp_path / name).unlink()
    assert json.loads(cli(*arguments).stdout)["puzzles_per_rank"] == [41]
    assert set((tmp_path / "judged").read_text().split()) == {questions[1]}
    assert [(r["index"], r["question"]) for r in records(tmp_path / "out/records.jsonl")] == list(enumerate(questions))
    assert not (tmp_path / "out/ahead.jsonl").exists()


def test_records_that_wait_survive_a_lower_limit_and_are_checked(table, puzzles, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_STALE", 0)
    out = tmp_path / "out"
    whole = mullover.evaluate("sudoku", table, out=out)
    lines = (out / "records.jsonl").read_text().splitlines(keepends=True)
    marked = [json.dumps(json.loads(line) | {"message": "kept"}) + "\n" for line in lines]
    (out / "records.jsonl").write_text("".join(lines[:3]))
    (out / "ahead.jsonl").write_text("".join([marked[30], marked[1], marked[3], *marked[6:9], marked[20][:40]]))

    rows = table.read_text().splitlines()
    with pytest.raises(mullover.MulloverError, match="other puzzles or labels: line 32"):
        mullover.evaluate("sudoku", [*rows[:31], rows[1]], out=out)
    for limit in (2, 10):
        assert mullover.evaluate("sudoku", table, out=out, limit=limit).puzzles == limit
    assert lasting(mullover.evaluate("sudoku", table, out=out)) == lasting(whole)
    assert [r["index"] for r in records(out / "records.jsonl") if r["message"]] == [3, 6, 7, 8, 30]


def test_a_lone_evaluation_imports_no_pytorch(table):
    code = f"import mullover, sys; mullover.evaluate('sudoku', {str(table)!r}); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
