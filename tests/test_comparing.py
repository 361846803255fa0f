"""`compare`, and its statistics."""

import json

import numpy as np
import pytest

import mullover
from mullover.evaluation.paired import Cell, difference, summary

PICTURES = "accuracy-flops.png", "accuracy-time.png", "coverage.png", "work.png", "radar.png"


def cell(right):
    right = np.array(right, float)
    return Cell("arm", False, 1, right, right, right, right, right, 1.0)


def test_searches_are_compared_at_each_budget_with_and_without_the_checker(table, tmp_path, cli):
    out = tmp_path / "out"
    arguments = ["compare", "sudoku", table, "--model=trm-small", "--search=plain,ics:depths=[14,20]", "--out", out]
    done = cli(*arguments, "--budget=4,24", "--limit=6")
    rows = json.loads((out / "results.json").read_text())["rows"]
    assert done.returncode == 0 and done.stdout == (out / "results.md").read_text()
    assert [(row["checker"], row["budget"]) for row in rows] == [(False, 4), (False, 24), (True, 4), (True, 24)] * 2
    alone = mullover.evaluate("sudoku", table, limit=6, model="trm-small", search="ics:depths=[14,20]", budget=24)
    assert (rows[5]["accuracy"], rows[5]["flops_per_puzzle"]) == (alone.accuracy, alone.flops_per_puzzle)
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in PICTURES)


def test_a_file_of_arms_resumes_and_never_mixes(latent, small_pairs, tmp_path):
    mullover.load(latent).save(tmp_path / "mine")
    (tmp_path / "arms.toml").write_text(
        'flops = [1e7]\nseeds = [0, 1]\nchecker = false\n[[arms]]\nlabel = "narrower"\n'
        '[[arms]]\nlabel = "_$\\\\frac$ <i>|"\nmodels = ["mine", ["mine", "mine"]]\nsearch = "resample"\n'
        '[[published]]\nlabel = "$\\\\oops$"\naccuracy = 87.4\nflops = 4.1e11\n'
    )
    lines, options = (
        [",".join(pair) for pair in small_pairs[:8]],
        {"arms": tmp_path / "arms.toml", "out": tmp_path / "out"},
    )

    def stop(text, done):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mullover.compare("sudoku", lines, progress=stop, **options)
    kept = {path: path.read_bytes() for path in (tmp_path / "out" / "narrower").rglob("records.jsonl")}
    results = mullover.compare("sudoku", lines, **options)
    assert len(kept) == 2 and kept == {path: path.read_bytes() for path in kept}
    narrower, latent_row = results["rows"]
    assert narrower["training_seed_sd"] is None and latent_row["training_seed_sd"] is not None
    assert 0 < latent_row["flops_per_puzzle"] <= 1e7 and "<i>" not in results["table"]
    with pytest.raises(mullover.MulloverError, match="puzzles_sha256"):
        mullover.compare("sudoku", lines[::-1], **options)
    with pytest.raises(mullover.MulloverError, match="another arm 'narrower'"):
        mullover.compare(
            "sudoku", lines, arms={"arms": [{"label": "narrower", "models": [latent]}]}, out=tmp_path / "out"
        )
    mullover.compare(
        "sudoku", lines, searches=["backtrack"], budgets=[9], out=tmp_path / "two", beside=[tmp_path / "out"]
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either --search"),
        ({"searches": ["plain", "plain"]}, "all differ"),
        ({"searches": ["plain", "backtrack"]}, "in the arm 'backtrack'"),
        ({"searches": ["plain"], "size": 4}, "line 2: it is 9x9"),
        ({"searches": ["plain"], "budgets": [0]}, "from 1 to"),
        ({"searches": ["plain"], "budgets": [1], "flops": [1e9]}, "not both"),
        ({"arms": {"arms": [{"label": "a", "serch": "hps"}]}}, "choose from.*search"),
    ],
)
def test_a_wrong_comparison_fails_before_any_work(options, cause, table, tmp_path):
    with pytest.raises(mullover.MulloverError, match=cause):
        mullover.compare("sudoku", table, out=tmp_path / "out", model="trm-small", **options)
    assert not (tmp_path / "out").exists()


def test_the_spread_over_training_seeds_is_kept_apart_from_that_over_search_seeds():
    by_model, by_seed = (summary(cell(right)) for right in ([[[1], [1]], [[0], [0]]], [[[1], [0]], [[0], [1]]]))
    assert (by_model["training_seed_sd"], by_model["search_seed_sd"]) == pytest.approx((0.5**0.5, 0))
    assert (by_seed["training_seed_sd"], by_seed["search_seed_sd"]) == pytest.approx((0, 0.5**0.5))


def test_the_paired_interval_covers_the_truth_and_uses_the_pairing():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        luck = rng.random((1, 1, 200))
        low, high = difference(cell(luck < 0.55), cell(luck < 0.5))["interval"]
        covered += low <= 0.05 <= high
        assert high - low < 0.1  # unpaired, it would be 0.2
    assert covered >= 0.9 * 400
    low, high = difference(cell(luck < 0.5), cell(luck < 0.5))["interval"]
    assert low < 0 < high
