"""Tiny real runs."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest
from conftest import COMMAND

import mullover
from mullover import storage
from mullover.tasks.base import Encoding, Example, Task
from mullover.tasks.structure import Groups, Structure

TINY = {"batch": 4, "validate_every": 20, "validation_puzzles": 4, "validation_budget": 50, "branch.after": 5}


def outcome(folder):
    """All of a run but its timings."""
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    models = [mullover.load(path) for path in (folder, folder / "last")]
    weights = [(storage.digest(model.tensors), model.config.thresholds) for model in models]
    return weights, [{name: value for name, value in row.items() if "seconds" not in name} for row in rows]


def test_training_on_generated_puzzles_learns(tmp_path):
    unseen = [pair.question for pair in mullover.generate("sudoku", 50, size=6)]
    settings = {"generated_puzzles": 200, "validation_puzzles": 32, "validate_every": 150}
    untrained = mullover.train("sudoku", out=tmp_path / "none", size=6, steps=0, settings=settings)
    trained = mullover.train("sudoku", out=tmp_path / "some", size=6, steps=300, settings=settings)
    before, after = (mullover.evaluate("sudoku", unseen, model=model, budget=500) for model in (untrained, trained))
    assert before.solved == 0
    assert (after.solved, after.wrong_accepts) == (50, 0)

    rows = outcome(tmp_path / "some")[1]
    best = min((row for row in rows if "penalty" in row), key=lambda row: (row["penalty"], -row["step"]))
    assert mullover.load(tmp_path / "some").config.training["steps"] == best["step"]
    assert mullover.load(tmp_path / "some" / "last").config.training["steps"] == 300
    assert (tmp_path / "some" / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_an_extended_run_equals_an_unbroken_one(table, tmp_path):
    mullover.train("sudoku", table, out=tmp_path / "whole", steps=50, settings=TINY, seed=3)
    mullover.train("sudoku", table, out=tmp_path / "parts", steps=0, settings=TINY, seed=3)
    for steps in (13, 40, 50, 50):
        mullover.train("sudoku", table, out=tmp_path / "parts", steps=steps, resume=True)
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")
    assert any(row["branch_loss"] > 0 for row in outcome(tmp_path / "whole")[1])
    mullover.train("sudoku", table, out=tmp_path / "other", steps=50, settings=TINY, seed=4)
    assert outcome(tmp_path / "other")[0] != outcome(tmp_path / "whole")[0]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_end(table, tmp_path, cli, stop):
    out, arguments = tmp_path / "run", ["train", "sudoku", str(table), "--out", str(tmp_path / "run")]
    changes = [f"--set={name}={value}" for name, value in TINY.items()]
    with subprocess.Popen(
        [*COMMAND, *arguments, "--steps=140", *changes], stderr=subprocess.PIPE, text=True
    ) as process:
        while not (out / "curve.png").exists():
            assert process.poll() is None
            time.sleep(0.02)
        with pytest.raises(mullover.MulloverError, match="another process"), storage.claim(out):
            pass
        process.send_signal(stop)
        said = process.communicate()[1]
    assert process.returncode != 0 and ("--resume" in said) == (stop == signal.SIGINT)
    assert cli(*arguments, "--resume").returncode == 0
    mullover.train("sudoku", table, out=tmp_path / "whole", steps=140, settings=TINY)
    assert outcome(out) == outcome(tmp_path / "whole")


def test_resuming_remembers_the_data(table, tmp_path):
    few = TINY | {"generated_puzzles": 10}
    for name, inputs in (("file", {"source": table}), ("generated", {"size": 4})):
        mullover.train("sudoku", out=tmp_path / name, steps=1, settings=few, **inputs)
        assert mullover.train("sudoku", out=tmp_path / name, steps=2, resume=True).config.training["steps"] == 2


def test_an_interrupted_run_leaves_a_model(table, tmp_path):
    def interrupt(progress):
        if progress.done > 0:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        mullover.train("sudoku", table, out=tmp_path / "run", steps=10, settings=TINY, progress=interrupt)
    assert mullover.load(tmp_path / "run").config.training["steps"] == 2


def test_giving_up_early_earns_nothing(table, tmp_path):
    model = mullover.train("sudoku", table, out=tmp_path / "run", steps=1, settings=TINY | {"policy.alarm_above": -99})
    scores = model.config.training["validation"]
    assert scores["steps_per_puzzle"] < 50 and scores["penalty"] == 2 * 50


def test_a_run_by_the_clock_ends(table, tmp_path):
    model = mullover.train("sudoku", table, out=tmp_path / "run", minutes=0.1, settings=TINY)
    assert mullover.load(tmp_path / "run").config == model.config


def test_a_run_is_never_overwritten_or_resumed_otherwise(table, pairs, tmp_path):
    out = tmp_path / "run"
    mullover.train("sudoku", table, out=out, steps=2, settings=TINY)
    before = {path: path.read_bytes() for path in out.rglob("*.*") if path.name != ".lock"}
    for source, options, cause in [
        (table, {}, "--resume"),
        (table, {"resume": True, "seed": 1}, "seed was 0 and is now 1"),
        (table, {"resume": True, "settings": {"policy.patience": 9}}, "patience was"),
        ([",".join(pair) for pair in pairs[1:]], {"resume": True}, "data_sha256 was"),
    ]:
        with pytest.raises(mullover.MulloverError, match=cause):
            mullover.train("sudoku", source, out=out, steps=4, **options)
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"settings": {"widht": 16}}, "widht.*choose from.*width"),
        ({"settings": {"width": 20}}, "multiple of 16"),
        ({"settings": {"batch": "many"}}, "batch must be of type int"),
        ({"settings": {"batch": 0}}, "at least 1"),
        ({"recipe": "magic"}, "choose from narrower"),
        ({"steps": 1, "minutes": 1}, "not both"),
        ({"device": "abacus"}, "abacus"),
        ({"resume": True}, "no run to resume"),
    ],
)
def test_a_bad_request_fails_before_anything_is_written(table, tmp_path, options, cause):
    with pytest.raises(mullover.MulloverError, match=cause):
        mullover.train("sudoku", table, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_bad_data_is_reported_by_line(pairs, table, tmp_path):
    lines = [",".join(pairs[0]), pairs[1].question, f"{pairs[2].question},{pairs[3].answer}"]
    with pytest.raises(mullover.MulloverError, match=r"line 2: .*no answer.*\n.*line 3: .*breaks a rule"):
        mullover.train("sudoku", lines, out=tmp_path / "run")
    with pytest.raises(mullover.MulloverError, match="validation set too"):
        mullover.train("sudoku", table, validation=lines[:1], out=tmp_path / "run")


def test_settings_come_from_a_file_and_then_the_caller(table, tmp_path):
    (tmp_path / "my.toml").write_text("hidden = 32\nwidth = 48\n[policy]\npatience = 5\n")
    options = {"config": tmp_path / "my.toml", "settings": {"width": 32}, "preset": "small"}
    config = mullover.train("sudoku", table, out=tmp_path / "run", steps=0, **options).config
    assert (config.shape.width, config.shape.hidden, config.policy.patience) == (32, 32, 5)


def test_a_run_that_diverges_stops(table, tmp_path):
    with pytest.raises(mullover.MulloverError, match="not finite"):
        mullover.train("sudoku", table, out=tmp_path / "run", steps=30, settings=TINY | {"learning_rate": 1e18})


class ChainEncoding(Encoding):
    """Neighbours in a chain are linked. What the link requires is left to be learned."""

    cell, value = np.divmod(np.arange(24), 2)
    chain = Structure(12, 2, (Groups("link", cell // 2 * 2 + value), Groups("link", (cell + 1) // 2 * 2 + value)))

    def structure(self, puzzle):
        return self.chain

    def candidates(self, puzzle):
        return np.array([[mark != "1", mark != "0"] for mark in puzzle])


class Copy(Task):
    """Every cell is to equal the one given, the opposite of Sudoku's rule. It has no checker."""

    name, encoding = "copy", ChainEncoding()

    def read(self, lines):
        return (Example(number, *line.split(",")) for number, line in enumerate(lines, 1))

    def read_answer(self, puzzle, text):
        return np.array(list(text), int)

    def write(self, puzzle):
        return puzzle

    def write_answer(self, puzzle, answer):
        return "".join(map(str, answer))

    draw = write_answer


def test_the_same_recipe_learns_another_rule(tmp_path):
    lines = [f"{'.' * at}{mark}{'.' * (11 - at)},{mark * 12}" for at in range(12) for mark in "01"]
    model = mullover.train(Copy(), lines[6:], out=tmp_path / "run", steps=200, settings={"batch": 8})
    assert mullover.evaluate(Copy(), lines[:6], model=model).solved == 6
    (result,) = mullover.solve(Copy(), lines[:1], model=model)
    assert (result.status, result.verified) == ("solved", None) and "not verified" in str(result)
