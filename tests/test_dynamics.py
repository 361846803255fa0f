"""The numerical studies of a latent reasoner's dynamics."""

import contextlib
import inspect
import json
import resource
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import typer
from conftest import TINY
from test_folds import lambert, plane

import mullover
from mullover import dynamics
from mullover.cli.dynamics import app
from mullover.dynamics import newton
from mullover.dynamics.branches import follow
from mullover.dynamics.proof.intervals import Interval
from mullover.dynamics.proof.jets import ALONG, GRADIENT, MIXED, VALUE
from mullover.dynamics.proof.theorems import Piece
from mullover.dynamics.runs import Run
from mullover.dynamics.subject import Subject
from mullover.models.latent.cells import new_cell
from mullover.models.latent.rolls import Roll

GATED = f"{Path(__file__).parent.parent}/examples/gated_cell.py:Gated"
STUCK = "1.......2..4.1.3"  # trm-tiny ends at a wrong fixed point, and 6=2 rescues it
SHIPPED = {"model": "trm-tiny"}


@pytest.fixture(scope="module", params=["trm", "repair", "gram", "eqr", "attractor", "gated"])
def variant(request, tmp_path_factory):
    """The options for a barely trained model of each kind."""
    out, own = tmp_path_factory.mktemp(request.param), request.param == "gated"
    settings = TINY | {"width": 4, "heads": 1, "round_to": 4} | ({"cell": GATED} if own else {})
    recipe = "trm" if own else request.param
    mullover.train("sudoku", out=out, recipe=recipe, preset="small", size=4, steps=2, settings=settings)
    return {"model": out, "cell": GATED if own else None}


def test_a_flow_is_the_network_that_searches_run(variant):
    subject = Subject("sudoku", STUCK, seed=7, **variant)
    system = subject.system(next(subject.puzzles()), [(5, 1)])
    reasoner = subject.model.reasoner("cpu", precision="fp32")
    for blend, tokens in ((0.0, system.tokens), (1.0, system.hinted)):
        roll, run = Roll(1, tokens, 7, measured=True), Run(system, blend)
        for depth in (1,) if reasoner.random else (1, 2):  # a random one's second segment has new noise
            reasoner.run([roll])
            scores, confidence = system.read(run.until(depth).state)
            assert np.allclose(scores, system.tokens.scores(roll.logits), atol=1e-3)
            assert (confidence, run.updates[-1]) == pytest.approx((roll.confidence, roll.change), abs=1e-3)
    images = system.step(np.stack([run.state, run.state * (1 + 1e-11), run.state]), 0.5)
    assert 0 < abs(images[0] - images[1]).max() < 1e-8 and abs(images[0] - images[2]).max() < 1e-13  # fp64, and frozen


def test_the_studies_take_any_latent_reasoner(variant):
    options = {"depth": 6, "limit": 2} | variant
    one = {"source": STUCK, "hint": ["6=2"]} | options
    reports = [dynamics.trajectory("sudoku", **one), dynamics.landscape("sudoku", grid=3, **one)]
    reports += [dynamics.census("sudoku", **options), dynamics.intervene("sudoku", **options)]
    random = mullover.load(variant["model"]).config.recipe in ("gram", "eqr")
    assert all(("noise is frozen" in str(report)) == random and "numerical" in str(report) for report in reports)
    assert reports[0].data["update_after"] != reports[0].data["update_before"]
    assert np.min(reports[1].data["fields"]["difference"]) > 0 and reports[3].data["failures"] == 2


def test_enclosures_agree_with_differences_of_the_real_network(variant):
    subject = Subject("sudoku", STUCK, **variant)
    system = subject.system(next(subject.puzzles()), [(5, 1)])
    state = Run(system, 0.0).until(2).state
    if subject.model.config.recipe == "attractor":
        with pytest.raises(mullover.MulloverError, match="depend on the state's values"):
            Piece(system, state)
        return
    point, (v, u) = np.append(state, 0.3), np.random.default_rng(0).standard_normal((2, len(state) + 1)) / 10
    v[-1], nudge = 0, 1e-4
    found = Piece(system, state).derivatives(Interval(state), Interval(0.3), Interval(v[:-1]))
    f = system.piece(state)(point + nudge * np.stack([0 * v, v, -v, u, -u, u + v, u - v, v - u, -u - v]))
    assert np.allclose(found[VALUE].mid, f[0], 0, 1e-12)
    assert np.allclose(found[ALONG].mid, (f[1] - f[2]) / (2 * nudge), 0, 1e-6)
    assert np.allclose(found[GRADIENT].mid @ u, (f[3] - f[4]) / (2 * nudge), 0, 1e-6)
    assert np.allclose(found[MIXED].mid @ u, (f[5] - f[6] - f[7] + f[8]) / (4 * nudge**2), 0, 1e-5)


@pytest.mark.parametrize(
    ("rate", "kind", "detail"),
    [(2.9, "fixed point", 0.9), (3.2, "cycle", 2), (3.5, "cycle", 4), (3.9, "never settles", None)],
)
def test_the_logistic_maps_fates(rate, kind, detail):
    fate = Run(plane(lambda x, a: a * x * (1 - x), (rate, rate)), 0.0, np.array([0.3, 0.0])).until(128).fate()
    assert (fate.kind, fate.period or fate.spectral_radius) == (kind, pytest.approx(detail))


def test_a_run_that_passes_an_attractor_has_not_reached_it():
    """Both runs are near the attractor at 1. The second is about to be thrown off, as a change of feedback might do."""
    system = plane(
        lambda x, a: torch.where(abs(x - 1.001) < 1e-4, 5, torch.where(x > 2, x + 1, (x + 1) / 2)), (0.0, 0.0)
    )
    closing, passing = (Run(system, 0.0, np.array([x, 2 * x])).until(2).fate() for x in (1.012, 1.016))
    assert closing.point == pytest.approx([1, 2]) and passing.kind == "never settles"


def test_a_state_that_overflows_never_settles():
    assert Run(plane(lambert, (1.0, 1.0)), 0.0).until(64).fate().kind == "never settles"


def test_a_hypothesis_moves_a_wrong_fixed_point_of_a_shipped_model():
    data = dynamics.trajectory("sudoku", **SHIPPED).data
    assert (data["question"], data["outcome"], data["hint_from"]) == (STUCK, "wrong fixed point", "network")
    assert data["update_before"] < 1e-12 and data["update_after"] > 0.1 and data["spectral_radius"] < 1
    assert [run["right"][-1] for run in data["runs"]] == [False, True, True]
    # The same, as a search would see it in fp32.
    task, reasoner = mullover.tasks.get_task("sudoku"), mullover.load("trm-tiny").reasoner("cpu", precision="fp32")
    original, conditioned = (
        task.encoding.tokens(next(task.read([text])).puzzle) for text in (STUCK, data["conditioned"])
    )
    roll = Roll(1, original, 0, measured=True)
    for _ in range(128):
        reasoner.run([roll])
    reasoner.run([pinned := replace(roll, tokens=conditioned)])
    assert roll.change < 1e-6 and pinned.change == pytest.approx(data["update_after"], abs=1e-5)


def test_the_landscape_has_a_well_that_the_hypothesis_moves():
    data = dynamics.landscape("sudoku", STUCK, hint=["6=2"], grid=9, **SHIPPED).data
    for name, run in (("original", data["runs"][0]), ("conditioned", data["runs"][2])):
        field = np.array(data["fields"][name])
        row, column = np.unravel_index(field.argmin(), field.shape)
        assert field.min() < 1e-9 and [data["across"][column], data["up"][row]] == pytest.approx(
            run["points"][-1], abs=1e-6
        )


def test_continuation_finds_the_certified_fold():
    report = dynamics.continuation("sudoku", STUCK, hint=["6=2"], **SHIPPED)
    assert report.data["loss"] == {"kind": "fold", "blend": pytest.approx(0.2237475, abs=1e-6)}
    assert "numerical fold" in str(report) and report.picture().startswith(b"\x89PNG")
    assert all(point["right"] and point["spectral_radius"] < 1 for point in report.data["branches"][-1]["points"])


def test_krylov_methods_find_the_same(monkeypatch):
    subject = Subject("sudoku", STUCK, **SHIPPED)
    system = subject.system(next(subject.puzzles()), [(5, 1)])
    run = Run(system, 0.0).until(50)
    dense = run.fate()
    monkeypatch.setattr(newton, "_DENSE", 0)
    assert run.fate().spectral_radius == pytest.approx(dense.spectral_radius, abs=1e-3)
    assert follow(system, dense.point, 0.0, whole=False).first_loss().blend == pytest.approx(0.2237475, abs=1e-6)
    assert newton.spectral_radius(lambda rows: 0.5 * np.roll(rows, 1, 1), np.ones(300)) == pytest.approx(0.5, abs=1e-3)


def test_a_change_of_the_fed_back_answer_is_a_jump_and_no_fold():
    system = plane(lambda x, a: 0.5 * x + a, (-1.0, 3.0))
    system.flow.feedback = True
    branch = follow(system, np.array([-2.0, -4.0]), 0.0)
    assert branch.end == "jump" and branch.first_loss().fold is None
    assert branch.first_loss().blend == pytest.approx(0.25, abs=1e-4)


def test_the_census_and_the_intervention_count_the_same_failures():
    census = dynamics.census("sudoku", limit=30, **SHIPPED).data
    report = dynamics.intervene("sudoku", limit=30, hints="label", **SHIPPED)
    assert sum(share["count"] for share in census["outcomes"].values()) == 30
    assert census["outcomes"]["solved"]["count"] > 20
    assert report.data["failures"] == census["outcomes"]["wrong fixed point"]["count"] > 0
    assert report.data["true_hints"]["share"] == 1 and "taken from the label" in str(report)
    arms = {(arm["state"], arm["input"]): arm for arm in report.data["arms"]}
    assert arms["failed", "original"]["solved"]["count"] == 0 < arms["initial", "conditioned"]["solved"]["count"]
    assert (
        arms["failed", "original"]["first_update"]["median"]
        < 1e-6
        < arms["failed", "conditioned"]["first_update"]["median"]
    )
    assert report.picture().startswith(b"\x89PNG")


def test_a_cell_that_was_written_for_fp32_runs_in_fp64():
    class Casting(mullover.Cell):
        def forward(self, state, context):
            return (state.float() + context.to(torch.float32)) @ torch.eye(state.shape[-1])

    shape = replace(mullover.load("trm-tiny").config.shape, cell="casting")
    state = torch.full((1, 16, 4), 1 + 1e-12, dtype=torch.float64)
    assert torch.equal(new_cell(shape)(state, state), 2 * state)


@pytest.mark.parametrize(
    ("study", "options", "cause"),
    [
        ("census", {"model": "sudoku"}, "is a narrower.*such as trm-small"),
        ("census", {"task": "maze", "model": None}, "mullover train maze --recipe trm"),
        ("census", {"source": "." * 81}, "takes 4x4 boards"),
        ("census", {"depth": 0}, "depth must be at least"),
        ("trajectory", {"source": STUCK, "index": 1}, "no puzzle at index 1"),
        ("trajectory", {"source": STUCK, "index": -1}, "index must be at least 0"),
        ("trajectory", {"source": STUCK, "hint": ["1=2"]}, "is that cell given"),
        ("trajectory", {"source": STUCK, "hint": ["17=1"]}, "a cell from 1 to 16"),
        ("trajectory", {"source": STUCK, "hints": "label"}, "need answers"),
        ("landscape", {"hints": "oracle"}, "choose from network, label"),
        ("continuation", {"limit": 1}, "no wrong fixed point"),
        ("intervene", {"limit": 1}, "harder puzzles"),
        ("certify", {"limit": 1}, "no run ended at a wrong fixed point"),
        ("certify", {"model": "trm-small"}, "7,872 numbers"),
    ],
)
def test_refusals(study, options, cause):
    with pytest.raises(mullover.MulloverError, match=cause):
        getattr(dynamics, study)(**{"task": "sudoku"} | SHIPPED | options)


def test_the_command_writes_a_new_folder_only(cli, tmp_path):
    (tmp_path / "puzzles.txt").write_text(f"11..............\n{STUCK}\n")
    arguments = (
        "dynamics",
        "trajectory",
        "sudoku",
        tmp_path / "puzzles.txt",
        "--model=trm-tiny",
        "--out",
        tmp_path / "out",
    )
    done = cli(*arguments, "--json")
    data = json.loads((tmp_path / "out/trajectory.json").read_text())
    assert json.loads(done.stdout) == data and (tmp_path / "out/trajectory.png").is_file()
    assert data["index"] == 1 and "left out: 1" in data["notes"][-1]
    again = cli(*arguments)
    assert again.returncode == 2 and "not empty" in again.stderr


def command(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)


def test_an_index_counts_from_0_as_in_explain(tmp_path, capsys):
    (source := tmp_path / "puzzles.txt").write_text(f"{STUCK}\n41......241.....\n")
    command("trajectory", "sudoku", source, "--model=trm-tiny", "--depth=2", "--index=1", "--out", tmp_path / "out")
    assert "puzzle 2, 41......241....." in capsys.readouterr().out
    data = dynamics.trajectory("sudoku", source, index=0, depth=2, **SHIPPED).data
    assert (data["index"], data["question"]) == (0, STUCK)


def test_the_help_states_the_librarys_defaults():
    commands = typer.main.get_command(app).commands
    for study, name in (("landscape", "grid"), ("certify", "count"), ("intervene", "hints")):
        option = next(option for option in commands[study].params if option.name == name)
        default = inspect.signature(getattr(dynamics, study)).parameters[name].default
        assert option.default is None and f"[default: {default}]" in option.help


def test_the_folder_is_claimed_before_the_study_and_goes_if_that_fails(tmp_path):
    (tmp_path / "file").touch()
    for out, cause in (("file/out", "Not a directory"), ("file", "is a file"), ("new", "depth must be")):
        with pytest.raises((OSError, mullover.MulloverError), match=cause):
            command("census", "sudoku", "--depth=1", "--out", tmp_path / out)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@contextlib.contextmanager
def full_disk(size):
    """No file can grow beyond so many bytes."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_report_that_met_a_full_disk_can_be_saved_again(tmp_path):
    report = dynamics.Report("study", {"notes": []}, [], lambda data: bytes(9000))
    with pytest.raises(OSError, match=r"study\.png"), full_disk(8000):
        report.save(tmp_path)
    report.save(tmp_path)
    with pytest.raises(mullover.MulloverError, match="not empty"):
        report.save(tmp_path)
    assert sorted(path.name for path in tmp_path.glob("study*")) == ["study.json", "study.png"]


def test_an_evaluation_names_the_file_that_met_a_full_disk_and_goes_on_later(tmp_path, small_pairs):
    questions, options = [pair.question for pair in small_pairs], SHIPPED | {"out": tmp_path / "out", "budget": 1}
    mullover.evaluate("sudoku", questions[:1], **options | {"out": tmp_path / "first"})  # so no cache is cut short
    with pytest.raises(OSError, match=r"(records|ahead)\.jsonl"), full_disk(4000):
        mullover.evaluate("sudoku", questions, **options)
    mullover.evaluate("sudoku", questions, **options)
    assert len((tmp_path / "out/records.jsonl").read_text().splitlines()) == len(questions)
