import json
from dataclasses import replace

import numpy as np
import pytest

import mullover
from mullover.evaluation.scores import wilson_interval


def untimed(report):
    return {name: value for name, value in report.items() if name not in ("seconds", "puzzles_per_second")}


def test_scores_add_up(pairs, impossible):
    relabelled = pairs[2].answer.translate(str.maketrans("12", "21"))
    lines = [",".join(pairs[0]), pairs[1].question, f"{pairs[2].question},{relabelled}", impossible, "1" * 81]
    report, results = mullover.evaluate("sudoku", lines), mullover.solve("sudoku", lines, judge="model")
    assert (report.puzzles, report.solved, report.accepted, report.invalid, report.labelled) == (5, 3, 3, 1, 2)
    assert (report.accuracy, report.exact_match, report.halt_accuracy) == (0.6, 0.5, 1)
    assert report.cell_accuracy == 1 - 18 / 162
    steps = sorted(result.steps for result in results[:4])
    assert (report.steps["mean"], report.steps["p50"], report.steps["max"]) == (np.mean(steps), steps[1], steps[3])
    assert report.flops_per_puzzle == np.mean([result.flops for result in results[:4]])


def test_wrong_accepts_are_counted(puzzles):
    model = mullover.load("sudoku")
    reckless = replace(model.config, thresholds={"model": -1e9}, policy=model.config.policy._replace(alarm_above=1e9))
    deaf = {name: np.zeros_like(array) for name, array in model.tensors.items()}
    report = mullover.evaluate("sudoku", puzzles[:5], model=replace(model, config=reckless, tensors=deaf))
    assert (report.solved, report.accepted, report.wrong_accepts, report.halt_accuracy) == (0, 5, 5, 0)


def test_the_interval_matches_known_values():
    assert wilson_interval(81, 263) == pytest.approx([0.2553, 0.3662], abs=1e-4)  # Newcombe, 1998
    assert wilson_interval(20, 20) == pytest.approx([0.8389, 1], abs=1e-4)


def test_a_killed_evaluation_resumes(table, tmp_path):
    out = tmp_path / "out"
    whole = mullover.evaluate("sudoku", table, out=out)
    lines = (out / "records.jsonl").read_text().splitlines(keepends=True)
    marked = json.dumps(json.loads(lines[0]) | {"message": "kept"}) + "\n"
    (out / "records.jsonl").write_text("".join([marked, *lines[1:10], lines[10][:50]]))

    assert untimed(mullover.evaluate("sudoku", table, out=out)) == untimed(whole)
    records = [json.loads(line) for line in (out / "records.jsonl").read_text().splitlines()]
    assert [record["index"] for record in records] == list(range(40)) and records[0]["message"] == "kept"
    assert json.loads((out / "summary.json").read_text())["solved"] == 40


def test_a_limit_can_be_raised_or_lowered_without_losing_records(table, tmp_path):
    for limit in (10, 25, 5):
        assert mullover.evaluate("sudoku", table, out=tmp_path / "out", limit=limit).puzzles == limit
    assert len((tmp_path / "out" / "records.jsonl").read_text().splitlines()) == 25
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["puzzles"] == 25


def test_another_evaluation_is_not_mixed_in(table, puzzles, tmp_path):
    out = tmp_path / "out"
    mullover.evaluate("sudoku", table, out=out, limit=5)
    with pytest.raises(mullover.MulloverError, match="judge was 'model' and is now 'checker'"):
        mullover.evaluate("sudoku", table, out=out, judge="checker")
    for others in (puzzles[1:], puzzles):  # the second lacks the labels
        with pytest.raises(mullover.MulloverError, match="other puzzles or labels"):
            mullover.evaluate("sudoku", others, out=out)
    with pytest.raises(mullover.MulloverError, match="something other"):
        mullover.evaluate("sudoku", table, out=tmp_path)
