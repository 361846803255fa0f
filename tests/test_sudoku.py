"""The rules, the symmetries and the generator, against a referee written here."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mullover
from mullover.tasks.sudoku import Sudoku

SHAPES = ["2x2", "2x3", "3x2", "3x3", "4x4"]
seeds = st.integers(0, 2**32)


def units(box):
    size = box.size
    board = np.arange(size * size).reshape(size, size)
    corners = [(r, c) for r in range(0, size, box.rows) for c in range(0, size, box.columns)]
    return [*board, *board.T, *(board[r : r + box.rows, c : c + box.columns].ravel() for r, c in corners)]


def keeps_rules(box, answer):
    return all(sorted(answer[unit]) == list(range(box.size)) for unit in units(box))


def count_solutions(puzzle, most=2):
    """Knuth's Algorithm X on sets."""
    size, spans = puzzle.box.size, [set(unit.tolist()) for unit in units(puzzle.box)]
    covers = {
        (cell, value): {cell, *((u, value) for u, span in enumerate(spans) if cell in span)}
        for cell, shown in enumerate(puzzle.cells.tolist())
        for value in (range(size) if shown < 0 else [shown])
    }
    needs = {need: set() for need in [*range(size**2), *((u, v) for u in range(3 * size) for v in range(size))]}
    for choice, met in covers.items():
        for need in met:
            needs[need].add(choice)

    def count(needs):
        if not needs:
            return 1
        found = 0
        for choice in min(needs.values(), key=len):
            barred = set().union(*(needs[need] for need in covers[choice]))
            found += count({need: left - barred for need, left in needs.items() if need not in covers[choice]})
            if found >= most:
                break
        return found

    return count(needs)


def make(box, seed, givens=None):
    task = Sudoku(box=box, givens=givens or (140 if box == "4x4" else None))
    return task, *task.generate(np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("box", "givens"), [("2x2", 4), ("2x3", 9), ("3x2", 12), ("3x3", 22), ("3x3", 40), ("3x3", 81), ("4x4", 115)]
)
def test_generated_puzzles_are_unique_with_the_givens_asked_for(box, givens):
    for seed in range(3):
        task, puzzle, answer = make(box, seed, givens)
        assert (puzzle.cells >= 0).sum() == givens
        assert keeps_rules(puzzle.box, answer) and task.check(puzzle, answer)
        assert count_solutions(puzzle) == 1


def test_the_referee_sees_a_second_solution():
    assert count_solutions(next(Sudoku().read(["1234" + "." * 12])).puzzle) >= 2


def test_generation_is_seeded_and_a_longer_list_extends_a_shorter():
    three = mullover.generate("sudoku", 3, seed=5)
    assert three == mullover.generate("sudoku", 20, seed=5)[:3]
    assert not set(three) & set(mullover.generate("sudoku", 20, seed=6))


@pytest.mark.parametrize(
    "options", [{"givens": 16}, {"givens": 82}, {"size": 5}, {"size": 9, "box": "2x3"}, {"colour": 1}]
)
def test_impossible_requests_are_refused(options):
    with pytest.raises(mullover.MulloverError):
        mullover.generate("sudoku", 1, **options)


@given(st.sampled_from(SHAPES), seeds)
def test_the_checker_agrees_with_the_referee(box, seed):
    task, puzzle, answer = make(box, seed)
    rng = np.random.default_rng(seed)
    swapped, changed, cells = answer.copy(), answer.copy(), rng.choice(rng.choice(units(puzzle.box)), 2, replace=False)
    swapped[cells] = answer[cells[::-1]]
    changed[cells[0]] = rng.integers(-1, puzzle.box.size + 1)
    for attempt in (answer, swapped, changed, (answer + 1) % puzzle.box.size):
        shown = puzzle.cells >= 0
        right = keeps_rules(puzzle.box, attempt) and (attempt[shown] == puzzle.cells[shown]).all()
        assert task.check(puzzle, attempt) == right


@given(st.sampled_from(SHAPES), seeds)
def test_a_symmetry_maps_solutions_both_ways(box, seed):
    task, puzzle, answer = make(box, seed)
    restated, symmetry = task.encoding.restate(puzzle, np.random.default_rng(seed))
    assert keeps_rules(puzzle.box, symmetry.apply(answer))
    assert task.check(restated, symmetry.apply(answer))
    assert (restated.cells >= 0).sum() == (puzzle.cells >= 0).sum()
    assert (symmetry.undo(symmetry.apply(answer)) == answer).all()


def test_symmetries_move_a_cell_anywhere():
    task, puzzle, _ = make("2x3", 0)
    rng = np.random.default_rng(0)
    assert {task.encoding.restate(puzzle, rng)[1].source[0] for _ in range(500)} == set(range(36))


def test_the_encoding_deduces_nothing():
    task, puzzle, answer = make("3x3", 0)
    blank = int(np.flatnonzero(puzzle.cells < 0)[0])
    live = task.encoding.candidates(puzzle)
    assert live[puzzle.cells < 0].all() and (live[puzzle.cells >= 0].sum(1) == 1).all()
    pinned = task.encoding.pin(puzzle, blank, answer[blank])
    assert task.encoding.candidates(pinned).sum() == live.sum() - 8
    assert (task.encoding.tokens(puzzle).inputs[blank], task.encoding.tokens(pinned).inputs[blank]) == (
        1,
        answer[blank] + 2,
    )
