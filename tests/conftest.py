import subprocess
import sys

import pytest
from hypothesis import settings

import mullover

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

COMMAND = [sys.executable, "-m", "mullover"]


@pytest.fixture(scope="session")
def pairs():
    """Generated 9x9 puzzles with their answers. Most need guesses."""
    return mullover.generate("sudoku", 40, givens=23, seed=1)


@pytest.fixture(scope="session")
def puzzles(pairs):
    return [pair.question for pair in pairs]


@pytest.fixture
def table(tmp_path, pairs):
    path = tmp_path / "pairs.csv"
    path.write_text("question,answer\n" + "".join(f"{question},{answer}\n" for question, answer in pairs))
    return path


@pytest.fixture(scope="session")
def impossible(pairs):
    """No two givens clash, and yet there is no solution: a unique puzzle with one wrong given added."""
    task = mullover.tasks.get_task("sudoku")
    question, answer = pairs[0]
    for cell in (i for i, mark in enumerate(question) if mark == "."):
        for digit in sorted(set("123456789") - {answer[cell]}):
            text = question[:cell] + digit + question[cell + 1 :]
            if hasattr(next(task.read([text])), "puzzle"):
                return text
    raise AssertionError


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, stdin="", **options):
        done = subprocess.run([*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr
        return done

    return run
