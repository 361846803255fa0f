"""The maze task: its rule, its files, and its symmetries."""

import numpy as np
import pytest
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st

import mullover
from mullover.tasks import get_task
from mullover.tasks.maze import grid

TASK = get_task("maze")
ROWS = ["S  #", " #  ", "    ", "## G"]
LINE = "".join(ROWS)


def read(text, **options):
    task = get_task("maze", **options)
    return [
        task.write(entry.puzzle) if hasattr(entry, "puzzle") else str(entry) for entry in task.read(text.split("\n"))
    ]


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("Soo# #o   o ##oG", True),
        ("S  #o#  oooo## G", True),  # another of the same length
        ("Soo#o#o ooo ##oG", False),  # two at once
        ("Soo# #oo  o ##oG", False),  # a spur
        ("So # #o   oo##oG", False),  # the right number, and a gap
        (LINE, False),
    ],
)
def test_an_answer_is_exactly_one_shortest_path(answer, right):
    maze = next(TASK.read([LINE])).puzzle
    assert TASK.check(maze, TASK.read_answer(maze, answer)) is right


def test_a_longer_path_is_wrong():
    maze = next(TASK.read(["S G/   "])).puzzle
    assert [TASK.check(maze, TASK.read_answer(maze, text)) for text in ("SoG   ", "S Gooo")] == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(ROWS),
        "# Maze 1\n" + "\n".join(ROWS).replace(" ", ".").lower() + "\n\n",
        "My maze\n\n" + "\n".join(ROWS) + "\nThe end",
        LINE,
        "/".join(ROWS),
        f"{LINE},Soo# #o   o ##oG",
        f'question,answer\n"{LINE}","Soo# #o   o ##oG"',
        f'id; "puzzle"\n7; "{LINE}"\n;\n',
        'puzzle,name\n"' + "\n".join(ROWS) + '",first',
        "Soo# #o   o ##oG",
        "\n".join(f"  {row.replace(' ', '.')} " for row in ROWS),
    ],
)
def test_each_form_gives_the_same_maze(text):
    assert read(text) == [LINE]


@pytest.mark.parametrize("text", ["11111\n1S001\n100G1\n11111", "S#G#\n.#.#\n.x.", "S#G#\n.#.#\n....  bottom row"])
def test_what_is_nearly_a_maze_is_invalid(text):
    assert ["is none of" in found for found in read(text)] == [True]


def test_several_mazes_and_a_bad_one_among_them():
    flipped = LINE[::-1]
    assert read("\n".join([*ROWS, "", *(row[::-1] for row in reversed(ROWS))])) == [LINE, flipped]
    found = read("\n".join([LINE, LINE.replace("G", " "), flipped]))
    assert found[::2] == [LINE, flipped] and "line 2: the maze has no goal" in found[1]
    assert read(f"question,answer\n# a comment\n{'#' + flipped[1:].replace('#', 'G', 1)},") == [
        "#" + flipped[1:].replace("#", "G", 1)
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n".join(ROWS).replace("##", "#S"), "2 starts"),
        ("S  #\n #\n## G", "row 2 has 2 cells, not 4; if an editor trimmed or added trailing spaces, say --width 4"),
        ("S  #\n #x \n## G", "'x' is none of"),
        ("S  # G", "--width"),
        ("S" + " " * 1000 + "G/" + " " * 1002, "at most 1,000"),
    ],
)
def test_a_fault_is_named(text, cause):
    (found,) = read(text)
    assert cause in found


def test_a_faulty_line_is_never_passed_over():
    assert ["is none of" in found for found in read("\n".join([LINE, LINE.replace("#", "X"), LINE]))] == [
        False,
        True,
        False,
    ]
    assert "is none of" in read("#S##\n#  #\n#G #\nXX #")[0] and "no start" in read(f"{LINE}\n{'#' * 16}")[1]
    assert "indented" in read("  #S#\n  # #\n  #G#")[0]


def test_a_drawing_is_read_back():
    assert read(TASK.draw(next(TASK.read([LINE])).puzzle)) == [LINE]


def test_the_width_settles_trimmed_rows_and_oblong_lines():
    assert read("S  #\n #\n## G", width=4) == ["S  #/ #  /## G"] and read("S  # G", width=3) == ["S  /# G"]


@given(st.integers(0, 1000), st.sampled_from([(6, 6), (5, 9)]))
def test_generated_mazes_are_read_back_and_survive_their_symmetries(seed, shape):
    task, rng = get_task("maze", size=shape[0], width=shape[1]), np.random.default_rng(seed)
    maze, answer = task.generate(rng)
    (entry,) = TASK.read([f"{task.write(maze)}, {task.write_answer(maze, answer).rstrip()}"])
    assert np.array_equal(entry.puzzle.cells, maze.cells) and np.array_equal(
        TASK.read_answer(maze, entry.label), answer
    )
    restated, symmetry = task.encoding.restate(maze, rng)
    assert task.check(maze, answer) and task.check(restated, symmetry.apply(answer))
    assert task.write_tokens(task.encoding.tokens(maze).spell(answer)) == task.write_answer(maze, answer)


def test_a_recipe_and_the_searches_run_on_mazes(tmp_path):
    options = {"recipe": "repair", "preset": "small", "size": 5, "steps": 2, "settings": TINY}
    model = mullover.train("maze", out=tmp_path, **options)
    no_route = "S#   ##   " + " " * 14 + "G"
    for search in ("ics:first=2:segments=1:patience=false", "hps:segments=1"):
        (result,) = mullover.solve("maze", no_route, model=model, search=search, budget=30)
        assert (result.status, result.verified) == ("unsolved", False) and result.guesses


def test_the_shipped_model_finds_the_labels_path_at_any_size():
    shapes = (5, 9), (30, 30), (60, 45)
    pairs = [pair for rows, width in shapes for pair in mullover.generate("maze", 3, size=rows, width=width, seed=4)]
    results = mullover.solve("maze", [pair.question for pair in pairs], judge="model")
    assert [(result.status, result.answer) for result in results] == [("solved", pair.answer) for pair in pairs]
    assert [result.answer for result in mullover.solve("maze", ["SG/##", "S G/###"])] == ["SG##", "SoG###"]


@pytest.mark.parametrize("judge", ["model", "checker"])
def test_a_maze_with_no_route_ends_unsolved(judge):
    (pair,) = mullover.generate("maze", 1, size=15, seed=2)
    goal = pair.question.index("G")
    ring = {goal - 15, goal + 15, goal - (goal % 15 > 0), goal + (goal % 15 < 14)} - {goal}
    walled = "".join("#" if cell in ring else mark for cell, mark in enumerate(pair.question))
    for result in mullover.solve("maze", [walled, "S#G/ # "], judge=judge):
        assert (result.status, result.verified) == ("unsolved", False) and result.steps < 2000


@given(seed=st.integers(0, 10**6))
def test_an_excerpt_is_labelled_as_the_generator_would(seed):
    task, rng = get_task("maze", size=10), np.random.default_rng(seed)
    maze, answer = task.excerpt(*task.generate(rng), rng)
    start, cell = (grid.find(maze, end) for end in (grid.START, grid.GOAL))
    before, path = grid.flood(maze.cells != grid.WALL, start)[1], []
    while (cell := before[cell]) != start:
        path.append(cell)
    assert sorted(path) == np.flatnonzero(answer).tolist() and task.check(maze, answer)


def test_a_narrowers_run_with_audits_resumes_exactly(tmp_path):
    options = {"size": 7, "settings": {"generated_puzzles": 20, "validation_puzzles": 2, "validation_budget": 20}}
    whole = mullover.train("maze", out=tmp_path / "whole", steps=16, **options)
    mullover.train("maze", out=tmp_path / "parts", steps=8, **options)
    parts = mullover.train("maze", out=tmp_path / "parts", steps=16, resume=True)
    assert all(np.array_equal(whole.tensors[name], parts.tensors[name]) for name in whole.tensors)
