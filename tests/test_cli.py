"""The commands as other programs call them."""

import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND

import mullover
from mullover import storage

EXAMPLES = Path(__file__).parent.parent / "examples" / "sudoku.txt"


def test_solve_reports_each_puzzle_in_order(cli, pairs, impossible):
    done = cli("solve", "sudoku", "-", "--json", stdin=f"{pairs[0].question}\n{'1' * 81}\n{impossible}\n{'.' * 16}")
    solved, invalid, unsolved, last = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1
    assert solved.items() >= {"index": 0, "status": "solved", "answer": pairs[0].answer, "verified": True}.items()
    assert solved["steps"] > 0 and solved["flops"] > 0 and "message" not in solved
    assert invalid["status"] == "invalid" and invalid["message"].startswith("line 2: row 1")
    assert (unsolved["status"], unsolved["verified"], last["index"]) == ("unsolved", False, 3)


def test_a_pipe_gets_no_unverified_answer(cli, pairs, impossible):
    done = cli("solve", "sudoku", stdin=f"{pairs[0].question}\n{impossible}")
    assert done.stdout.split() == [pairs[0].answer, "unsolved"] and "puzzle 2" in done.stderr


def test_a_terminal_gets_a_board(pairs):
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "solve", "sudoku", pairs[0].question], stdout=theirs, check=True)
    heading, *board = os.read(ours, 10_000).decode().splitlines()
    assert "solved, verified" in heading and board[0].startswith("┌")
    assert "".join(filter(str.isdigit, "".join(board))) == pairs[0].answer


def test_the_examples_are_solved(cli):
    done = cli("solve", "sudoku", EXAMPLES)
    assert done.returncode == 0 and {len(line) for line in done.stdout.split()} == {16, 36, 81, 256}


def test_generate_feeds_eval_and_train(cli, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text(cli("generate", "sudoku", "--count", 12, "--size", 6, "--givens", 14, "--seed", 2).stdout)
    report = json.loads(cli("eval", "sudoku", path, "--json", "--limit", 10).stdout)
    assert report.items() >= {"puzzles": 10, "solved": 10, "exact_match": 1, "judge": "model", "seed": 0}.items()
    promised = "accuracy interval accepted wrong_accepts cell_accuracy halt_accuracy steps flops_per_puzzle seconds"
    assert report.keys() >= {*promised.split(), "puzzles_per_second", "model", "search", "hardware"}
    assert "12 of 12" in cli("eval", "sudoku", path).stdout

    assert cli("train", "sudoku", path, "--out", tmp_path / "run", "--steps", 0).returncode == 0
    info = json.loads(cli("models", "info", tmp_path / "run", "--json").stdout)
    assert (info["task"], info["recipe"], info["training"]["steps"]) == ("sudoku", "narrower", 0)
    assert info["parameters"] == mullover.load("sudoku").parameters
    assert cli("solve", "sudoku", path, "--model", tmp_path / "run", "--budget", 50).returncode == 1


def test_models_are_listed(cli):
    rows = [line.split()[:3] for line in cli("models", "list").stdout.splitlines()]
    assert all(
        [task, task, "narrower"] in rows for task in ("sudoku", "maze", "lightup", "nurikabe", "tapa", "heyawake")
    )
    assert "puzzles: 1000" in cli("models", "info", "sudoku").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["solve", "chess", "x"], "choose from sudoku"),
        (["solve", "sudoku", "missing.txt"], "No such file"),
        (["solve", "sudoku", "hello"], "neither a file nor"),
        (["solve", "sudoku", "/"], "is a folder without test.csv"),
        (["solve", "sudoku", "-"], "holds no sudoku puzzle"),
        (["solve", "sudoku", EXAMPLES, "--search", "luck"], "choose from backtrack"),
        (["solve", "sudoku", EXAMPLES, "--judge", "me"], "choose from model, agreement, verifier, checker"),
        (["solve", "sudoku", EXAMPLES, "--budget", "0"], "at least 1"),
        (["solve", "sudoku", EXAMPLES, "--model", "nowhere"], "no model at"),
        (["eval", "sudoku"], "Missing argument"),
        (["generate", "sudoku", "--size", "7"], "4, 6, 9 or 16"),
    ],
)
def test_bad_usage_exits_with_2(cli, arguments, cause):
    done = cli(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_a_closed_pipe_is_quiet():
    command = [*COMMAND, "generate", "sudoku", "--count", "1000000", "--size", "4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


def test_solving_loads_neither_pytorch_nor_the_classical_solver():
    check = "assert not {'torch', 'mullover.tasks.sudoku.generator'} & set(sys.modules)"
    code = f"import sys, mullover.cli; assert mullover.solve('sudoku', '.' * 81)[0].verified; {check}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_first_compile_is_announced_and_cached_outside_the_install(cli, tmp_path):
    install = tmp_path / "site" / "mullover"
    shutil.copytree(Path(mullover.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [install, *(path for path in install.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()  # a file in its place stops even root from caching there
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": str(install.parent)}
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | home
    first, second = (cli("solve", "sudoku", "." * 81, env=environment) for _ in range(2))
    assert first.stderr.count("Compiling") == 1 and second.stderr == ""
    assert first.stdout == second.stdout != ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
def test_a_full_disk_gives_one_line_and_loses_nothing(tmp_path):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, "models", "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "mullover: No space left on device\n")
    (kept := tmp_path / "results.json").write_text("before")
    (tmp_path / "results.json.partial").symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"No space.*results\.json'"):
        storage.write_whole(kept, "after")
    assert list(tmp_path.iterdir()) == [kept] and kept.read_text() == "before"
