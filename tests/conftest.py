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


# The smallest latent network that still has every part.
TINY = {"width": 16, "heads": 2, "blocks": 1, "batch": 4, "segments": 3, "slot_warm_up": 0, "warm_up": 0}
TINY |= {"generated_puzzles": 20, "validation_puzzles": 4, "validate_every": 4}


def train_tiny(out, recipe="trm", steps=6, seed=0, size=4, **changes):
    settings = TINY | changes
    return mullover.train(
        "sudoku", out=out, recipe=recipe, preset="small", size=size, steps=steps, seed=seed, settings=settings
    )


def largest_gap(first, second):
    first, second = (mullover.load(folder / "last").tensors for folder in (first, second))
    return max(abs(first[name] - second[name]).max() for name in first)


@pytest.fixture(scope="session")
def small_pairs():
    return mullover.generate("sudoku", 60, size=4, seed=5)


@pytest.fixture(scope="session")
def latent(tmp_path_factory):
    """The folder of a `repair` model that has learned 4x4 Sudoku."""
    out = tmp_path_factory.mktemp("latent")
    settings = {
        "width": 32,
        "heads": 2,
        "segments": 8,
        "slot_warm_up": 400,
        "generated_puzzles": 300,
        "validation_puzzles": 60,
    }
    mullover.train("sudoku", out=out, recipe="repair", preset="small", size=4, steps=300, settings=settings)
    return out
