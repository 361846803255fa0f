"""The shipped model under `backtrack`."""

from dataclasses import replace

import numpy as np
import pytest

import mullover
from mullover.evaluation.calibration import best_threshold
from mullover.search.base import Judge
from mullover.tasks.sudoku import Sudoku


def with_policy(**changes):
    model = mullover.load("sudoku")
    return replace(model, config=replace(model.config, policy=model.config.policy._replace(**changes)))


@pytest.mark.parametrize("box", ["2x2", "2x3", "3x2", "3x3", "4x4"])
def test_every_size_is_solved_without_the_rules(box):
    pairs = mullover.generate("sudoku", 20, box=box, seed=3)
    results = mullover.solve("sudoku", [pair.question for pair in pairs], judge="model")
    assert [(r.status, r.answer) for r in results] == [("solved", pair.answer) for pair in pairs]


@pytest.mark.parametrize("cells", [16, 36, 81, 256])
@pytest.mark.parametrize("judge", ["model", "checker"])
def test_an_empty_grid_gets_a_solution(cells, judge):
    (result,) = mullover.solve("sudoku", "." * cells, judge=judge)
    assert result.status == "solved" and result.verified


def test_a_full_grid_takes_one_step(pairs):
    (result,) = mullover.solve("sudoku", pairs[0].answer, judge="model")
    assert (result.status, result.steps, result.answer) == ("solved", 1, pairs[0].answer)


@pytest.mark.parametrize("judge", ["model", "checker"])
def test_a_puzzle_without_a_solution_is_unsolved(impossible, judge):
    (result,) = mullover.solve("sudoku", impossible, judge=judge)
    assert (result.status, result.verified) == ("unsolved", False)
    assert "no solution" in result.message and "NOT VERIFIED" in str(result)
    assert all(given in (".", found) for given, found in zip(impossible, result.answer, strict=True))


def test_the_budget_is_exact(puzzles):
    free = mullover.solve("sudoku", puzzles, judge="model")
    budget = int(np.median([result.steps for result in free]))
    for before, result in zip(free, mullover.solve("sudoku", puzzles, judge="model", budget=budget), strict=True):
        assert result.steps == min(before.steps, budget)
        assert (result.status == "solved") == (before.steps <= budget)


@pytest.mark.parametrize("options", [{"budget": 2.5}, {"seed": -1}, {"threads": 0}, {"source": None}, {"modle": "x"}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(mullover.MulloverError):
        mullover.solve("sudoku", **{"source": "." * 81} | options)


def test_a_result_depends_on_neither_its_batch_nor_the_threads(puzzles):
    model = with_policy(restart_after=5)  # so that the noise is used

    def outcomes(chosen, **options):
        return [(r.answer, r.steps, r.flops) for r in mullover.solve("sudoku", chosen, model=model, **options)]

    together = outcomes(puzzles, threads=3)
    assert together == outcomes(puzzles[::-1], threads=1)[::-1] == [outcomes(p)[0] for p in puzzles]
    assert together != outcomes(puzzles, seed=1)


def test_search_survives_wrong_eliminations(puzzles):
    results = mullover.solve("sudoku", puzzles, model=with_policy(drop_below=-1.5, caution=6.5), trace=True)
    assert all(result.verified for result in results)
    assert any(event.move == "restart" for result in results for event in result.trace)


def test_a_trace_replays_to_the_answer(puzzles):
    results = mullover.solve("sudoku", [*puzzles, "." * 256], trace=True)
    assert any(event.move == "retract" for result in results for event in result.trace)
    for result, untraced in zip(results, mullover.solve("sudoku", [*puzzles, "." * 256]), strict=True):
        start = Sudoku.encoding.candidates(result.puzzle)
        live, stack = start.copy(), []
        for _, move, variable, value in result.trace:
            if move == "guess":
                stack.append(live.copy())
                live[variable] = np.arange(live.shape[1]) == value
            elif move == "restart":
                live, stack = start.copy(), []
            else:
                live = stack.pop() if move == "retract" else live
                live[variable, value] = False
        assert (live == np.eye(live.shape[1], dtype=bool)[result.values]).all()
        assert result.guesses == sum(event.move == "guess" for event in result.trace)
        assert (result.steps, result.answer) == (untraced.steps, untraced.answer)


def test_under_the_model_judge_the_rules_only_score(puzzles):
    class Contrary(Sudoku):
        calls = 0

        def check(self, puzzle, answer):
            Contrary.calls += 1
            return False

    results = mullover.solve(Contrary(), puzzles, judge="model")
    assert Contrary.calls == len(puzzles)
    assert [r.steps for r in results] == [r.steps for r in mullover.solve("sudoku", puzzles, judge="model")]
    assert all(r.status == "solved" and r.verified is False and "NOT VERIFIED" in str(r) for r in results)
    assert {r.status for r in mullover.solve(Contrary(), puzzles[:3])} == {"unsolved"}


def test_search_goes_on_after_a_rejection():
    class Picky(Judge):
        name, threshold, seen = "picky", 0, ()

        def score(self, puzzle, proposal):
            self.seen += (tuple(proposal.answer),)
            return len(self.seen) - 2

    judge = Picky()
    (result,) = mullover.solve("sudoku", "." * 81, judge=judge)
    assert len(set(judge.seen)) == 3 and tuple(result.values) == judge.seen[-1]


def test_the_verdict_rejects_every_swap_of_two_cells(pairs):
    class Unchecked(Sudoku):
        def read(self, lines):
            entry = next(super().read([pairs[0].answer]))
            for first, second in (map(int, line.split()) for line in lines):
                cells = entry.puzzle.cells.copy()
                cells[[first, second]] = cells[[second, first]]
                yield replace(entry, puzzle=replace(entry.puzzle, cells=cells))

    swaps = [f"{first} {second}" for first in range(81) for second in range(first)]
    results = mullover.solve(Unchecked(), swaps, judge="model", budget=1)
    assert all((result.status == "solved") == result.verified for result in results)
    assert {result.verified for result in results} == {True, False}


def test_calibration_takes_the_middle_of_the_best_gap():
    assert best_threshold([4, 6], [-8, -2]) == 1
    assert best_threshold([1, 5, 6, 7], [0, 2, 3]) == 4
    assert best_threshold([1], [1]) > 1


def test_a_notebook_shows_text_as_text(puzzles):
    page = mullover.solve("sudoku", f"question,answer\n{puzzles[0]},\n<{puzzles[0][1:]},")._repr_html_()
    assert "1 of 2 solved" in page and "┌" in page
    assert "&#x27;&lt;&#x27;" in page
