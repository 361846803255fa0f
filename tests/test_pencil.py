"""The pencil puzzles: their rules, teachers, generators, symmetries and tokens."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st

import mullover
from mullover.tasks import get_task
from mullover.tasks.pencil.board import spans

NAMES = ["lightup", "nurikabe", "tapa", "heyawake"]
every_task = pytest.mark.parametrize("name", NAMES)
seeds = st.integers(0, 10**6)


def board_of(name, text):
    (entry,) = get_task(name).read([text])
    return entry.puzzle


def sketch(name, seed, rows=4, columns=5, **options):
    task, rng = get_task(name, size=rows, width=columns, **options), np.random.default_rng(seed)
    return task, *task.sketch(rng), rng


def solutions(task, board, live):
    """By brute force."""
    answers = (np.array(values) for values in itertools.product(*map(np.flatnonzero, live)))
    return [answer for answer in answers if task.check(board, answer)]


@pytest.mark.parametrize(
    ("name", "puzzle", "answer", "right"),
    [
        ("lightup", "---/-2-/---", "010/100/001", True),
        ("lightup", "---/-2-/---", "100/000/001", False),  # the number
        ("lightup", "---/-x-/---", "100/000/001", True),
        ("lightup", "---/-x-/---", "010/100/000", False),  # a dark cell
        ("lightup", "---/-x-/---", "101/000/010", False),  # a bulb lights another
        ("lightup", "---/-x-/---", "100/010/001", False),  # a bulb on a wall
        ("nurikabe", "2--/---/--1", "001/111/010", False),  # an island without a clue
        ("nurikabe", "2--/---/--?", "001/111/000", True),
        ("nurikabe", "2--/---/--2", "001/111/100", True),
        ("nurikabe", "2--/---/--1", "001/111/110", False),  # a 2x2 block
        ("nurikabe", "3--/---/--2", "001/111/100", False),  # a size
        ("nurikabe", "---/3--/---", "111/000/111", False),  # two walls
        ("nurikabe", "3-3/---", "000/111", False),  # two clues on an island
        ("tapa", "- - -/- 7 -/- - -", "111/101/110", True),
        ("tapa", "- - -/- 7 -/- - -", "111/101/111", False),
        ("tapa", "- - -/- ? -/- - -", "110/100/000", True),  # a run may cross the start of the ring
        ("tapa", "- - -/- ? -/- - -", "000/000/000", False),
        ("tapa", "- - -/- 3? -/- - -", "111/000/010", False),  # two walls
        ("tapa", "- - - -/- 1? - -/- - - -", "0111/0001/0011", True),
        ("tapa", "- - - -/- 11 - -/- - - -", "0111/0001/0011", False),
        ("heyawake", "1--/---//abc/abc", "100/001", True),
        ("heyawake", "1--/---//abc/abc", "100/000", False),  # a run over two borders
        ("heyawake", "1--/---//abc/abc", "100/010", False),  # the unshaded cells are parted
        ("heyawake", "0--/---//abc/abc", "100/001", False),  # a count
        ("heyawake", "---/---//aaa/aaa", "110/000", False),  # two touch
    ],
)
def test_the_rules(name, puzzle, answer, right):
    task, board = get_task(name), board_of(name, puzzle)
    assert task.check(board, task.read_answer(board, answer)) is right


def test_a_border_that_ends_inside_a_room_counts_for_runs():
    board = board_of("heyawake", "https://puzz.link/p?heyawake/3/2/o0g")
    assert board.rooms.max() == 0 and np.flatnonzero((spans(board) >= 0).any(1)).tolist() == [0, 1, 2]
    assert [get_task("heyawake").check(board, np.eye(6, dtype=int)[cell]) for cell in (0, 5)] == [True, False]


@every_task
@given(seed=seeds)
def test_the_teacher_excludes_no_solution_and_agrees_with_the_checker(name, seed):
    task, board, answer, rng = sketch(name, seed)
    start, teacher = task.encoding.candidates(board), task.teacher(board)
    for flips in range(3):
        shown = answer ^ np.isin(np.arange(20), rng.permutation(np.flatnonzero(start.all(1)))[:flips])
        finished = shown[:, None] == np.arange(2)
        assert teacher.lesson(finished).broken.any() == (not task.check(board, shown))

        live = np.where((rng.permutation(20) < 6)[:, None], start, finished)
        lesson, left = teacher.lesson(live), solutions(task, board, live)
        assert not (left and lesson.doomed)
        nodes = np.flatnonzero(live & live.all(1, keepdims=True))
        refuted = nodes[np.isinf(teacher.probe(live, nodes))]
        for one in left:
            assert not lesson.ruled_out[np.arange(20), one].any() and not (one[refuted // 2] == refuted % 2).any()


@pytest.mark.parametrize(
    ("name", "puzzle", "follows"),
    [
        ("lightup", "---/-4-/---", "010101010"),
        ("nurikabe", "2-2/---/---", "010010111"),
        ("tapa", "- - -/- 8 -/- - -", "111101111"),
        ("heyawake", "0-1/---//aab/ccc", "001?00"),
    ],
)
def test_the_teacher_deduces(name, puzzle, follows):
    task, board = get_task(name), board_of(name, puzzle)
    live = task.encoding.candidates(board)
    left = live & (task.teacher(board).lesson(live).ruled_out == 0)
    assert "".join("?" if all(row) else str(row.argmax()) for row in left) == follows


@every_task
def test_generated_puzzles_have_one_solution_and_follow_the_seed(name):
    task, pairs = get_task(name), mullover.generate(name, 4, size=3, width=4, seed=3)
    assert pairs == mullover.generate(name, 4, size=3, width=4, seed=3) != mullover.generate(name, 4, size=3, width=4)
    for question, answer in pairs:
        board = board_of(name, question)
        assert [task.write_answer(board, one) for one in solutions(task, board, task.encoding.candidates(board))] == [
            answer
        ]


@every_task
@given(seed=seeds, shape=st.sampled_from([(5, 5, None), (4, 6, None), (4, 6, 9)]))
def test_symmetries_and_pins_keep_the_answer(name, seed, shape):
    task, board, answer, rng = sketch(name, seed, *shape[:2], canvas=shape[2])
    encoding = task.encoding
    cell = rng.choice(np.flatnonzero(encoding.candidates(board).all(1)))
    spoiled = answer ^ (np.arange(len(answer)) == cell)
    pinned = encoding.pin(board, cell, answer[cell])
    assert encoding.tokens(pinned).inputs[cell] == encoding.tokens(board).spell(answer)[cell] and board.pins is None

    turned, symmetry = encoding.restate(pinned, rng)
    assert task.check(turned, symmetry.apply(answer)) and np.array_equal(symmetry.undo(symmetry.apply(answer)), answer)
    assert task.check(turned, symmetry.apply(spoiled)) == task.check(board, spoiled)
    assert np.array_equal(encoding.candidates(turned), encoding.candidates(pinned)[symmetry.source])
    tokens = encoding.tokens(turned)
    assert tokens.layout == encoding.layout(board) and tokens.choices.max() < tokens.layout.vocabulary
    assert tokens.spell(symmetry.apply(answer)).min() > 0


@pytest.mark.parametrize(
    ("name", "recipe"), [("lightup", "trm-attention"), ("nurikabe", "gram"), ("tapa", "eqr"), ("heyawake", "repair")]
)
def test_a_latent_model_on_a_canvas_takes_every_board_that_fits(name, recipe, tmp_path):
    model = mullover.train(name, out=tmp_path, recipe=recipe, preset="small", size=4, canvas=7, steps=2, settings=TINY)
    questions = [mullover.generate(name, 1, size=rows, width=5)[0].question for rows in (3, 5, 6)]
    for search in ("ics:first=2:segments=1:patience=false", "hps:segments=1"):
        small, full, large = mullover.solve(name, questions, model=model, search=search, budget=20)
        assert (len(small.answer), len(full.answer)) == (15, 25) and "of up to 5x5, not 6x5" in large.message


@every_task
def test_the_shipped_model_solves_unseen_boards_as_its_own_judge(name):
    pairs = [pair for size in (5, 8) for pair in mullover.generate(name, 3, size=size, width=7, seed=11)]
    results = mullover.solve(name, [pair.question for pair in pairs], judge="model")
    assert [(result.status, result.answer) for result in results] == [("solved", pair.answer) for pair in pairs]


@pytest.mark.parametrize(
    ("name", "puzzle"),
    [("lightup", "4--/---"), ("nurikabe", "22-/---"), ("tapa", "8 - -/- - -"), ("heyawake", "2--/---//aab/ccc")],
)
def test_a_board_without_a_solution_ends_unsolved(name, puzzle):
    (result,) = mullover.solve(name, puzzle)
    assert (result.status, result.verified) == ("unsolved", False) and "no solution" in result.message


def test_boards_smaller_than_any_in_training_are_solved():
    assert all(result.verified for result in mullover.solve("nurikabe", ["---/-1-/--1", "1 - - - -"]))


def test_solving_imports_neither_a_solver_nor_pytorch():
    script = (
        "import sys, mullover; assert mullover.solve('nurikabe', '2-2/---/---')[0].verified; "
        "assert not [name for name in sys.modules if name == 'torch' or '.pencil.setting' in name]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_teacher_trains_a_narrower_and_the_run_resumes_exactly(tmp_path):
    settings = {"generated_puzzles": 200, "validation_puzzles": 12, "validation_budget": 200, "learning_rate": 0.02}
    options = {"size": 5, "settings": settings}
    model = mullover.train("lightup", out=tmp_path / "long", steps=700, **options)
    assert model.config.training["validation"]["accuracy"] >= 0.75
    whole = mullover.train("lightup", out=tmp_path / "whole", steps=6, **options)
    mullover.train("lightup", out=tmp_path / "parts", steps=3, **options)
    parts = mullover.train("lightup", out=tmp_path / "parts", steps=6, resume=True)
    assert all(np.array_equal(whole.tensors[name], parts.tensors[name]) for name in whole.tensors)
