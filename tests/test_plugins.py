"""The three tutorials, run as a user would, and what keeps a user's code and a stranger's model apart."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import TINY
from torch.utils.flop_counter import FlopCounterMode

import mullover
from mullover.tasks import get_task
from mullover.training.lessons import AnswerLessons

EXAMPLES = Path(__file__).parent.parent / "examples"
TASK, SEARCH, CELL = (
    f"{EXAMPLES / name}" for name in ("colouring.py:Colouring", "keep_the_sure.py:KeepTheSure", "gated_cell.py:Gated")
)


def test_each_tutorial_is_under_sixty_lines():
    assert all(len(Path(name.rpartition(":")[0]).read_text().splitlines()) < 60 for name in (TASK, SEARCH, CELL))


def test_the_task_goes_through_every_command(cli, tmp_path):
    assert cli("check", TASK).returncode == 0
    (tmp_path / "new.csv").write_text(cli("generate", TASK, "--count", 30, "--option", "size=15", "--seed", 1).stdout)
    changes = ["--set", "generated_puzzles=200", "--set", "validation_puzzles=20", "--set", "batch=8"]
    assert cli("train", TASK, "--size", 15, "--steps", 250, "--out", tmp_path / "m", *changes).returncode == 0
    report = json.loads(cli("eval", TASK, tmp_path / "new.csv", "--model", tmp_path / "m", "--json").stdout)
    assert report["solved"] >= 29 and report["exact_match"] < 0.2 and report["task"] == "colouring"
    triangle, clique, bad = mullover.solve(
        TASK, ["0-1 1-2 0-2", "0-1 0-2 0-3 1-2 1-3 2-3", "0-x"], model=tmp_path / "m"
    )
    assert (sorted(triangle.answer), clique.status, bad.status) == (["0", "1", "2"], "unsolved", "invalid")
    options = {"model": tmp_path / "m", "searches": ["backtrack"], "limit": 3, "budgets": [50]}
    assert mullover.compare(TASK, tmp_path / "new.csv", out=tmp_path / "c", **options)["task"] == "colouring"


def test_training_calls_no_board_dead_that_has_a_solution(tmp_path, monkeypatch):
    task, fates, fate = get_task(TASK, size=9), [], AnswerLessons._fate

    def watched(lessons, episode):
        dead, known = fate(lessons, episode)
        edges, colourings = lessons.data.pairs[episode.example][0], np.indices([3] * len(episode.live))
        colourings = colourings.reshape(len(episode.live), -1)
        fitting = episode.live[np.arange(len(colourings))[:, None], colourings].all(0)
        fates.append((dead, known, (fitting & (colourings[edges[:, 0]] != colourings[edges[:, 1]]).all(0)).any()))
        return dead, known

    monkeypatch.setattr(AnswerLessons, "_fate", watched)
    mullover.train(task, out=tmp_path, steps=40, settings={"generated_puzzles": 20, "validation_puzzles": 2})
    assert {(dead, solvable) for dead, known, solvable in fates if known} == {(True, False), (False, True)}


def test_the_search_is_compared_with_ics(tmp_path):
    pairs = map(",".join, mullover.generate("sudoku", 12, givens=26, seed=1))
    searches = ["plain", "ics", f"{SEARCH}:share=0.1"]
    arms = {"arms": [{"label": str(n), "search": s} for n, s in enumerate(searches)], "checker": False, "budgets": [96]}
    plain, ics, ours = mullover.compare("sudoku", pairs, out=tmp_path, arms=arms, model="trm-small")["rows"]
    assert min(ics["accuracy"], ours["accuracy"]) > plain["accuracy"]


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    out = tmp_path_factory.mktemp("gated")
    settings = {"width": 32, "segments": 4, "generated_puzzles": 300, "validation_puzzles": 20, "slot_warm_up": 400}
    mullover.train("sudoku", out=out, cell=CELL, preset="small", size=4, steps=400, settings=settings)
    return out


def test_the_cell_learns_and_takes_the_searches(gated, small_pairs, cli, tmp_path):
    (tmp_path / "test.csv").write_text("\n".join(map(",".join, small_pairs)))
    done = cli("eval", "sudoku", tmp_path / "test.csv", "--model", gated, "--cell", CELL, "--search", "ics", "--json")
    assert json.loads(done.stdout)["accuracy"] > 0.8


def test_the_cells_flops_are_counted(gated, small_pairs):
    with FlopCounterMode(display=False) as counter:
        (result,) = mullover.solve("sudoku", small_pairs[0].question, model=gated, cell=CELL, search="plain")
    assert result.flops == counter.get_total_flops() == result.steps * mullover.load(gated).info()["flops_per_step"]


def test_a_model_brings_in_no_code(gated, small_pairs, cli, tmp_path):
    (tmp_path / "evil.py").write_text("open('ran', 'w')")
    shutil.copytree(gated, tmp_path / "m")
    done = cli("solve", "sudoku", small_pairs[0].question, "--model", "m", cwd=tmp_path)
    assert done.returncode == 2 and "needs the cell 'gated'" in done.stderr
    config = json.loads((gated / "config.json").read_text())
    config["shape"]["cell"] = "evil.py:Evil"
    (tmp_path / "m/config.json").write_text(json.dumps(config))
    assert cli("solve", "sudoku", small_pairs[0].question, "--model", "m", cwd=tmp_path).returncode == 2
    (tmp_path / "m/config.json").write_text(json.dumps(config | {"task": "evil.py:Evil"}))
    assert cli("models", "calibrate", "m", "evil.py", "--out", "new", cwd=tmp_path).returncode == 2
    assert cli("models", "info", "m", cwd=tmp_path).returncode == 0 and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("recipe", ["repair", "gram", "eqr", "attractor"])
def test_a_cell_of_pytorchs_own_layers_goes_with_any_recipe(recipe, tmp_path, small_pairs):
    class Stock(mullover.Cell):
        def __init__(self, shape):
            super().__init__(shape)
            self.attend = torch.nn.MultiheadAttention(shape.width, 2, batch_first=True)
            self.gru = torch.nn.GRUCell(shape.width, shape.width)
            self.register_buffer("scale", torch.full((1,), 0.5), persistent=False)

        def forward(self, state, context):
            heard = self.attend(*[state + context] * 3, need_weights=False)[0] * self.scale
            return self.gru(heard.flatten(0, 1), state.flatten(0, 1)).view_as(state)

    options = {"recipe": recipe, "preset": "small", "size": 4, "steps": 2, "settings": TINY}
    shape = mullover.train("sudoku", out=tmp_path, cell=Stock, **options).config.shape
    assert shape.cell_flops == 20 * shape.length * 16**2 + 4 * shape.length**2 * 16
    assert mullover.solve("sudoku", small_pairs[0].question, model=tmp_path, budget=3)[0].steps == 3


def test_a_judge_and_an_entry_point(tmp_path, cli, puzzles):
    (tmp_path / "mine.py").write_text(
        "import mullover\n"
        "class Picky(mullover.Judge):\n"
        "    def __init__(self, threshold: float = 0.0): self.threshold = threshold\n"
        "    def score(self, attempt, proposal): return proposal.confidence\n"
    )
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("[mullover.judges]\npicky = mine:Picky")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert cli("solve", "sudoku", puzzles[0], "--judge", "picky", env=environment).returncode == 0
    (result,) = mullover.solve("sudoku", puzzles[0], judge=f"{tmp_path}/mine.py:Picky:threshold=1e9", budget=500)
    assert result.status == "unsolved"


@pytest.mark.parametrize(
    ("code", "name", "cause"),
    [
        ("", "other.py:Mine", "there is no file"),
        ("x = 1\nx / 0", "mine.py:Mine", "line 2: ZeroDivisionError"),
        ("def (", "mine.py:Mine", "SyntaxError"),
        ("class Mine: pass", "mine.py:Mine", "subclass of mullover.Task"),
        ("import mullover\nclass Mine(mullover.LineTask): pass", "mine.py:Mine", "lacks parse, write"),
        ("from mullover.tasks import Sudoku\nclass Mine(Sudoku): pass", "mine.py", "choose from .*mine.py:Mine"),
    ],
)
def test_a_faulty_plug_in_is_named(code, name, cause, tmp_path):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(mullover.MulloverError, match=cause):
        mullover.generate(str(tmp_path / name), 1)


@pytest.mark.parametrize("name", ["sudoku", "maze", "lightup", "nurikabe", "tapa", "heyawake"])
def test_our_own_tasks_conform(name):
    report = mullover.check_task(name, count=4, size=6)
    assert report and not report.absent, str(report)


def test_the_conformance_check_finds_a_false_symmetry_and_a_lossy_writer():
    class Transposing(type(get_task("sudoku").encoding)):
        def restate(self, puzzle, rng):
            source = np.arange(36).reshape(6, 6).T.ravel()
            return replace(puzzle, cells=puzzle.cells[source]), mullover.Symmetry(source, np.arange(6))

    class Lossy(type(get_task(TASK))):
        def write(self, edges):
            return super().write(edges[1:])

    task = get_task("sudoku", size=6)
    task.encoding = Transposing()
    assert ["a right answer becomes wrong" in cause for cause in mullover.check_task(task).failed.values()] == [True]
    assert list(mullover.check_task(Lossy()).failed) == ["the reader reads what the writer writes"]
