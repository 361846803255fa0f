"""Sweeps and studies, on tiny real runs."""

import json
import signal

import pytest
from conftest import TINY

import mullover
from mullover.studies.cgar import time_to_reach
from mullover.studies.depth.trials import Seeds
from mullover.studies.runs import Outcome
from mullover.studies.study import DEPTH_STUDIES

SPEC = {"task": "sudoku", "recipe": "trm", "preset": "small", "steps": 4, "options": {"size": 4}, "settings": TINY}


def test_a_sweep_marks_failures_and_keeps_labels_as_text(small_pairs, tmp_path, cli):
    (tmp_path / "data.csv").write_text("".join(f"{question},{answer}\n" for question, answer in small_pairs))
    lines = [
        'task = "sudoku"',
        'source = "data.csv"',
        'recipe = "trm"',
        'preset = "small"',
        "steps = 4",
        "seeds = [1, 2]",
    ]
    lines += ["[settings]", *(f"{name} = {value}" for name, value in TINY.items())]
    lines += ['[arms."../<b>|$x^$"]', 'recipe = "eqr"', "[arms.wild]", "learning_rate = 1e25", "weight_decay = 0"]
    (tmp_path / "sweep.toml").write_text("\n".join(lines))
    done = cli("sweep", tmp_path / "sweep.toml", "--out", tmp_path / "out")
    runs = json.loads((tmp_path / "out" / "results.json").read_text())["runs"]
    assert [(run["seed"], run["status"]) for run in runs] == [(1, "done"), (1, "failed"), (2, "done"), (2, "failed")]
    assert mullover.load(tmp_path / "out" / runs[0]["folder"]).config.recipe == "eqr" and ".." not in runs[0]["folder"]
    assert done.returncode == 0 and r"../&lt;b>\|\$x^\$" in done.stdout
    assert all((tmp_path / "out" / name).read_bytes().startswith(b"\x89PNG") for name in ("curves.png", "progress.png"))


def test_a_sweep_resumes_and_grows_but_never_mixes(tmp_path):
    def interrupt(now):
        if now.done > 0.6:
            signal.raise_signal(signal.SIGINT)

    spec = SPEC | {"grid": {"muon": [True, False]}}
    with pytest.raises(KeyboardInterrupt):
        mullover.sweep(spec, tmp_path, progress=interrupt)
    (first,) = tmp_path.glob("*/seed-0.json")
    written = first.stat().st_mtime_ns
    runs = mullover.sweep(spec | {"seeds": [0, 1]}, tmp_path)["runs"]
    assert [(run["label"], run["curve"][-1]["step"]) for run in runs] == [("muon=true", 4), ("muon=false", 4)] * 2
    assert first.stat().st_mtime_ns == written
    with pytest.raises(mullover.MulloverError, match="steps was 4 and is now 5"):
        mullover.sweep(spec | {"steps": 5}, tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"grid": {"width": [16, 0]}}, "in the runs 'width=0': width must be"),
        ({"grid": {"width": 16}}, "must be a list"),
        ({"grid": {"batch": list(range(200)), "warm_up": list(range(200))}}, "at most 10,000 runs"),
        ({"grid": {"width": [16]}, "arms": {"wide": {"width": 32}}}, "both set width"),
        ({"options": {"size": [4, 6]}}, "size must be of type int"),
        ({"recipe": "narrower", "settings": {"teacher": True}}, "no teacher"),
        ({"steps": None}, "needs a cap"),
        ({"seed": 1}, "choose from.*seeds"),
    ],
)
def test_a_wrong_sweep_fails_before_any_work(changes, cause, tmp_path):
    with pytest.raises(mullover.MulloverError, match=cause):
        mullover.sweep(SPEC | changes, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_cgar_study(tmp_path):
    results = mullover.study("cgar", tmp_path, quick=True)
    flops = {label: seeds[0]["flops"] for label, seeds in results["arms"].items()}
    assert flops["TRM"] == flops["weights only"] > flops["both (CGAR)"] == flops["curriculum only"]
    assert flops["TRM stopped at CGAR's FLOPs"] == pytest.approx(flops["both (CGAR)"], rel=0.05)
    assert flops["TRM at the middle depth"] / flops["TRM"] == pytest.approx(20 / 35, rel=0.01)
    assert results["verdict"].startswith("inconclusive") and "1.71" in results["hypothesis"]
    assert mullover.study("cgar", tmp_path, quick=True) == results  # from its records, times and all
    with pytest.raises(mullover.MulloverError, match="another study"):
        mullover.study("cgar", tmp_path)


def test_the_study_never_scores_on_what_it_trains_on(table, tmp_path):
    for settings, cause in (({"source": str(table)}, "that it trains on"), ({"test": str(table)}, "it is 9x9")):
        with pytest.raises(mullover.MulloverError, match=cause):
            mullover.study("cgar", tmp_path / "out", quick=True, settings=settings)
    assert not (tmp_path / "out").exists()


def test_time_to_an_accuracy_is_read_between_validations():
    curve = tuple(
        {"update_seconds": seconds, "accuracy": share} for seconds, share in ((10, 0.2), (20, 0.6), (30, 0.5))
    )
    assert [time_to_reach(Outcome(None, None, curve), share) for share in (0.1, 0.5, 0.6)] == pytest.approx(
        [5, 17.5, 20]
    )


@pytest.mark.parametrize("name", [each.name for each in DEPTH_STUDIES])
def test_a_recurrent_depth_study_runs_and_resumes(name, tmp_path):
    options = {"quick": True, "settings": {"steps": 2, "train": {"batch": 4, "generated_puzzles": 8}}}
    results = mullover.study(name, tmp_path, **options)
    assert results == json.loads((tmp_path / "results.json").read_text()) == mullover.study(name, tmp_path, **options)
    assert results["verdict"].startswith("inconclusive") and [seed["seed"] for seed in results["seeds"]] == [0]
    assert all(
        f"({n + 1}" in results["hypothesis"] or f" {n + 1})" in results["hypothesis"]
        for n in range(len(results["claims"]))
    )
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    if name != "substrates":  # networks this young have learned nothing, and the verdict has to notice
        (study,) = (each for each in DEPTH_STUDIES if each.name == name)
        assert "hardly learned" in study.conclude(Seeds(results["seeds"]), quick=False)["verdict"]


def test_seeds_side_by_side_give_the_figures_of_one_process(tmp_path):
    def figures(folder, **settings):
        return mullover.study("substrates", tmp_path / folder, quick=True, settings=settings)["seeds"]

    (alone,) = figures("one", seeds=[5])
    other, same = figures("two", seeds=[4, 5], workers=2)
    assert same == alone and other["Kuramoto"] != alone["Kuramoto"]
    assert all(level["one segment"] > level["depth"] + 5 for level in alone["Kuramoto"])
