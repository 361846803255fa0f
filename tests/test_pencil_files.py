"""Pencil puzzles as people have them: URLs, text grids and lines of JSON."""

import base64
import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mullover
from mullover.tasks import get_task
from mullover.tasks.pencil.board import NONE, UNKNOWN, Board
from mullover.tasks.pencil.rings import CLUES

SITE = "https://puzz.link/p?"
NURIKABE = f"{SITE}nurikabe/4/3/2ich.j"
HEYAWAKE = f"{SITE}heyawake/3/2/ao10g"
GRIDS = {
    "lightup": ("- 2 - x\n- - - -\n0 - - 4", f"{SITE}akari/4/3/g7.jae"),
    "nurikabe": ("2 - - -\n12 - - ?\n- - - -", NURIKABE),
    "tapa": ("0 - 21 -\n? - - 1111\n- 1?2 - ????", f"{SITE}tapa/4/3/0ga8g.h9gb6gcs"),
    "heyawake": ("- 1 -\n- - 0\n\na a b\nc c b", HEYAWAKE),
}


def read(name, text):
    task = get_task(name)
    return [task.write(e.puzzle) if hasattr(e, "puzzle") else str(e) for e in task.read(text.split("\n"))]


def labels(name, text):
    return [entry.label for entry in get_task(name).read(text.split("\n"))]


@pytest.mark.parametrize("name", GRIDS)
def test_a_grid_and_its_url_are_one_puzzle(name):
    grid, url = GRIDS[name]
    assert read(name, grid) == read(name, url) == read(name, grid.replace("\n", "/")) == [url]


@pytest.mark.parametrize("name", GRIDS)
@pytest.mark.parametrize(
    "saved",
    [
        lambda grid: f"My puzzle\n# by me\n\n{grid}\n\n",
        lambda grid: grid.replace("-", "."),
        lambda grid: grid.replace("\n", "  \n  ").replace(" ", "  "),
        lambda grid: grid.replace(" ", ",").replace("-", ""),
        lambda grid: grid.replace(" ", ";").replace("-", ""),
        lambda grid: grid.replace(" ", "\t").replace("-", ""),
        lambda grid: f"```\n{grid}\n```",
        lambda grid: f"1.\n{grid}",
        lambda grid: f"#1\n{grid}",
        lambda grid: f"2024-01-05\n{grid}",
        lambda grid: grid.replace("\n", "  # first row\n", 1),
        lambda grid: grid.replace("\n", " oops\n", 1),
        lambda grid: "\n".join(
            row and f"|{row.replace(' ', '|').replace('-', ' ')}|\n+-+-+" for row in grid.split("\n")
        ),
    ],
)
def test_a_grid_as_people_type_it(name, saved):
    grid, url = GRIDS[name]
    assert read(name, saved(grid)) == [url] and read(name, f"{saved(grid)}\n\n{saved(grid)}") == [url, url]


@pytest.mark.parametrize(
    "rooms", ["aab\nccb", "\naab\nccb", "\nrooms\n7 7 10\n3 3 10", "\nblue blue pink\ngreen green pink"]
)
def test_a_room_map_follows_its_clues(rooms):
    assert read("heyawake", f"-1-\n--0\n{rooms}") == [HEYAWAKE]


@pytest.mark.parametrize(
    "line",
    [
        "http://pzv.jp/p.html?nurikabe/4/3/2ich.j",
        "puzz.link/p?nurikabe_edit/4/3/2ich.j/",
        f"Monday's (hard): {NURIKABE}.",
        f"[{NURIKABE}]({NURIKABE})",
        f'name,url\n"a, b","{NURIKABE}"',
        f"{NURIKABE}&utm_source=mail",
        json.dumps({"url": NURIKABE, "solution": None}),
        json.dumps({"problem": [[2, None, "-", "-"], [12, "", "", "?"], ["-"] * 4], "h": 3, "w": 4}),
    ],
)
def test_a_url_or_a_record_among_other_text(line):
    assert read("nurikabe", line) == [NURIKABE]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("nurikabe", NURIKABE[:-1], "cut short: it has 8 of the board's 12 cells"),
        ("nurikabe", f"{SITE}nurikabe/4/", "cut short"),
        ("nurikabe", f"{SITE}nurikabe/4/3/2i-1", "cut short"),
        ("heyawake", f"{SITE}heyawake/9/9/00", "cut short, within its room borders"),
        ("heyawake", HEYAWAKE[:-1], "cut short: it has 2 of the board's 3 rooms"),
        ("nurikabe", NURIKABE + "3", "goes on after"),
        ("tapa", NURIKABE, "another puzzle type, 'nurikabe', not tapa; the task nurikabe takes it"),
        ("tapa", f"{SITE}yajilin/3/3/i", "another puzzle type, 'yajilin'"),
        ("tapa", '{"pid": "yajilin"}', "another puzzle type, 'yajilin'"),
        ("tapa", '{"id": "Nurikabe/1", "problem": ["1 -"]}', "another puzzle type, 'nurikabe'"),
        ("tapa", f"{SITE}tapa/9999/9999/z", "from 1 to 300 rows"),
        ("lightup", "- -\n- 5", "row 2, column 2: the clue 5 is out of range"),
        ("nurikabe", "0 -\n- -", "the clue 0 is out of range"),
        ("nurikabe", "5 -\n- -", "the clue 5 is out of range"),
        ("tapa", "44 -\n- -", "the clue 4 4 is out of range"),
        ("tapa", "9 -\n- -", "the clue 9 is out of range"),
        ("heyawake", "2 -\n- -\n\na b\nc d", "the clue 2 is out of range"),
        ("heyawake", "1 -\n- -\n\na a b\nc c b", "another shape than the board: 2x3, not 2x2"),
        ("heyawake", "1 -\n- -", "the room map is missing"),
        ("heyawake", "1 0\n- -\n\na a\nb b", "two different clues"),
        ("nurikabe", "1 - -\n- -\n- - 2", "row 2 has 2 cells, not 3"),
        ("nurikabe", "1 - -\n- l -\n- - 2", "row 2, column 2: 'l' is no clue"),
        ("nurikabe", "..2./..../3.ab/...1", "not all of its parts are rows"),
        ("nurikabe", "....\n..lO", "'l' is no clue"),
        ("tapa", "https://puzz.li", "cut short"),
        ("tapa", "tapa/3/3/j8j", "cut short"),
        ("nurikabe", 'blem": ["1 -"]}', "no whole JSON"),
        ("nurikabe", '{"problem": ["1 -"', "is it cut short?"),
        ("nurikabe", '{"problem": ["1 -"], "h": 2}', "h and w"),
    ],
)
def test_a_fault_is_named_and_spoils_no_other_puzzle(name, text, cause):
    url = GRIDS[name][1]
    (message,) = read(name, text)
    assert cause in message
    assert read(name, f"{url}\n{text}\n{url}") == [
        url,
        *[message.replace("line 1", "line 2", 1)] * ("pid" not in text),
        url,
    ]


@pytest.mark.parametrize("row", ["1xx1", "001.", "1x11", "xx..", "####"])
def test_a_row_of_single_characters_is_no_title(row):
    for rows in itertools.permutations([row, "....", ".0.."]):
        assert read("lightup", "\n".join(rows)) == read("lightup", "\n".join(map(" ".join, rows)))


def test_a_table_is_read_by_its_header():
    text = f",,\nSolution,id,Question\n010000000001,1001,{NURIKABE}\n,,\n,,\n0101,1002,hello"
    good, bad = get_task("nurikabe").read(text.split("\n"))
    assert good.label == "010000000001" and "'hello' is neither" in bad.cause
    assert read("nurikabe", f"{NURIKABE},\n,\n,") == [NURIKABE]


def test_answers_are_read_from_tables_and_records():
    moves = {"moves_full": ["mouse,left,1,1", "mouse,left,7,5", "mouse,left,3,1", "mouse,right,1,1"]}
    hidden = bytes(a ^ b for a, b in zip(json.dumps(moves).encode(), itertools.cycle(b"ppbench")))
    lines = [
        f"{NURIKABE},010000000001",
        json.dumps({"problem": GRIDS["nurikabe"][0].split("\n"), "solution": ["0100", "0000", "0001"]}),
        json.dumps({"pid": "nurikabe", "puzzlink_url": NURIKABE, "solution_enc": base64.b64encode(hidden).decode()}),
    ]
    assert labels("nurikabe", "\n".join(["question,answer", *lines, NURIKABE])) == ["010000000001"] * 3 + [None]


@given(st.sampled_from(["lightup", "nurikabe", "tapa", "heyawake"]), st.integers(0, 10**6), st.floats(0, 1))
def test_any_board_survives_its_url(name, seed, density):
    task, rng = get_task(name), np.random.default_rng(seed)
    shape = rng.integers(1, 120 if name == "nurikabe" else 12, 2)
    values = {
        "lightup": [UNKNOWN, *range(5)],
        "nurikabe": [UNKNOWN, *range(1, shape.prod())],
        "tapa": range(len(CLUES)),
    }
    if name == "heyawake":
        board = task.sketch(rng)[0]
    else:
        board = Board(np.where(rng.random(shape) < density, rng.choice(values[name], shape), NONE))
    (entry,) = task.read([task.write(board)])
    assert np.array_equal(entry.puzzle.clues, board.clues) and np.array_equal(entry.puzzle.borders, board.borders)


@given(
    st.sampled_from(list(GRIDS)), st.text('-.?0129ax#/ ,\t\n{}"', max_size=40), st.text("0159acfgz.-+/", max_size=12)
)
def test_no_text_makes_the_reader_raise(name, text, body):
    assert len(read(name, f"{SITE}{get_task(name).notation.kind}/3/2/{body}\n{text}")) >= 1


def test_drawings():
    (walls,), task = mullover.solve("nurikabe", "2-2/---/---"), get_task("heyawake")
    assert str(walls).endswith("┌──────┐\n│ 2██ 2│\n│ ·██ ·│\n│██████│\n└──────┘")
    assert task.draw(next(task.read(["1-0/--1//aab/aac"])).puzzle).split("\n") == [
        "┌─────┬──┐",
        "│ 1  ·│ 0│",
        "│     ├──┤",
        "│ ·  ·│ 1│",
        "└─────┴──┘",
    ]
