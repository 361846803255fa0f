"""Sudoku files as people save and type them."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mullover
from mullover.data.sources import read_entries
from mullover.tasks.base import Example, Invalid
from mullover.tasks.sudoku import Sudoku


def read(text, **options):
    task = Sudoku(**options)
    return [task.write(e.puzzle) if isinstance(e, Example) else e for e in task.read(text.split("\n"))]


def rows(puzzle):
    size = round(len(puzzle) ** 0.5)
    return [puzzle[start : start + size] for start in range(0, len(puzzle), size)]


def boxed(puzzle, rule="------+-------+------"):
    lines = [" | ".join(" ".join(row[i : i + 3]) for i in (0, 3, 6)) for row in rows(puzzle)]
    return "\n".join([*lines[:3], rule, *lines[3:6], rule, *lines[6:]])


def sheet(puzzle, delimiter):
    return "\n".join(delimiter.join(mark.strip(".") for mark in row) for row in rows(puzzle))


GRIDS = {
    "one line": lambda p: p,
    "zeros": lambda p: p.replace(".", "0"),
    "crosses": lambda p: p.replace(".", "x"),
    "dashes": lambda p: "\n".join(rows(p.replace(".", "-"))),
    "underscores": lambda p: boxed(p.replace(".", "_")),
    "rows": lambda p: "\n".join(rows(p)),
    "double spaced": lambda p: "\n\n".join(rows(p)),
    "spaced bands": lambda p: boxed(p, ""),
    "boxed": boxed,
    "dashed rules": lambda p: boxed(p, "---------"),
    "spaced rules": lambda p: boxed(p, "- - - + - - - + - - -"),
    "titled": lambda p: "Grid 01\n2027-01-02\n" + "\n".join(rows(p)),
    "commented": lambda p: f"# {p[::-1]}\n{p}  # hard, 1 of 2",
    "named": lambda p: f"Monday: {p} 11.2",
    "numbered": lambda p: f"Puzzle #1: {p}",
    "numbered first": lambda p: f"#1,{p}",
    "sourced": lambda p: f"https://example.org/today,{p}",
    "dated": lambda p: "5.1.2027\n" + "\n".join(rows(p)),
    "counted": lambda p: f"1001\n{p}",
    "en dashes": lambda p: p.replace(".", "\u2013"),
    "numpy": lambda p: repr(np.array(list(p.replace(".", "0")), int).reshape(9, 9)),
    "markup": lambda p: f"<name>set 6</name>\n<game data='{p.replace('.', '0')}' />",
    "cells in a line": lambda p: ",".join(p.replace(".", "0")),
    "rows in a line": lambda p: " ".join(rows(p)),
    "commas": lambda p: sheet(p, ","),
    "semicolons": lambda p: sheet(p, ";"),
    "tabs": lambda p: sheet(p, "\t"),
    "python": lambda p: str([[int(mark) for mark in row] for row in rows(p.replace(".", "0"))]).replace("], ", "],\n"),
    "autocorrected": lambda p: p.replace("...", "…"),
}


@pytest.mark.parametrize("form", GRIDS)
def test_every_form_reads_as_the_clean_one(form, puzzles):
    hollow = puzzles[1][:36] + "." * 9 + puzzles[1][45:]  # an empty row, which can look like a separator
    chosen = [puzzles[0], hollow, puzzles[2]]
    assert read("\n\n".join(map(GRIDS[form], chosen))) == chosen


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("names", [("question", "answer"), ("Quizzes", "Solutions"), ('"PUZZLE"', " solution")])
def test_tables(tmp_path, pairs, delimiter, names):
    lines = ["My puzzles", "", delimiter.join(["id", names[1], names[0], "note"])]
    for number, (question, answer) in enumerate(pairs[:3]):
        lines += [delimiter.join([str(number), answer, question, '"a, b"']), delimiter * 3]
    path = tmp_path / "table.csv"
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    entries = list(read_entries(Sudoku(), path))
    assert [(e.line, Sudoku().write(e.puzzle), e.label) for e in entries] == [
        (4 + 2 * number, *pair) for number, pair in enumerate(pairs[:3])
    ]


@given(st.sampled_from(["2x2", "2x3", "3x2", "3x3", "4x4"]), st.integers(0, 2**32))
def test_what_we_write_and_draw_reads_back(box, seed):
    task = Sudoku(box=box, givens=150 if box == "4x4" else None)
    puzzle, answer = task.generate(np.random.default_rng(seed))
    for text in (task.write(puzzle), task.draw(puzzle), "\n".join(rows(task.write(puzzle)))):
        (entry,) = Sudoku().read(text.split("\n"))
        assert entry.puzzle.box == puzzle.box and (entry.puzzle.cells == puzzle.cells).all()
    (entry,) = Sudoku().read([f"{task.write(puzzle)},{task.write_answer(puzzle, answer)}"])
    assert (task.read_answer(entry.puzzle, entry.label) == answer).all()


@given(st.lists(st.text("0123456789.xAG-_|+,;\t #\"'é…²", max_size=90), max_size=20), st.booleans())
def test_any_text_is_read_without_a_crash(lines, header):
    numbers = [entry.line for entry in Sudoku().read(["question,answer"] * header + lines)]
    assert numbers == sorted(numbers) and all(1 <= number <= len(lines) + header for number in numbers)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda p: p[:-1], "80 cells"),
        (lambda p: p + "1", "82 cells"),
        (lambda p: f"Tuesday's very hard one from the evening paper {p[:-1]}", "80 cells"),
        (lambda p: f"{p[:-1]},{'123456789' * 9}", "80 cells"),
        (lambda p: "z" + p[1:], "row 1, column 1 holds 'Z'"),
        (lambda p: "7.7" + "." * 78, "row 1 holds 7 more than once"),
        (lambda p: "7" + "." * 9 + "7" + "." * 70, "box 1 holds 7"),
        (lambda p: p.replace(".", "#"), "holds '#'"),
        (lambda p: "\n".join(rows(p.replace(".", "o"))), "holds 'O'"),
        (lambda p: "N/A" + sheet(p, ",").partition(",")[1] + sheet(p, ",").partition(",")[2], "holds 'N/A'"),
        (lambda p: "4.3E+78", "spreadsheet"),
        (lambda p: "4" + "0" * 77, "leading zeros"),
        (lambda p: "\n".join(rows(p)[:8]), "there are 8"),
        (lambda p: "\n".join([*rows(p), "." * 9]), "there are 10"),
        (lambda p: "\n".join([p[:8], *rows(p)[1:]]), "8 cells"),
    ],
)
def test_a_bad_puzzle_is_named_and_its_neighbours_are_read(puzzles, damage, cause):
    first, bad, last = read(f"{puzzles[0]}\n{damage(puzzles[1])}\n{puzzles[2]}")
    assert (first, last) == (puzzles[0], puzzles[2])
    assert bad.line == 2 and cause in bad.cause


def test_quotes_may_span_lines_and_a_stray_one_loses_nothing(puzzles):
    a, b, c, d = puzzles[:4]
    drawn = "\n".join(rows(b))
    assert read(f'puzzle,note\n{a},"two\nlines"\n"{drawn}",x\n{c},"stray\n{d},x\n{a}') == [a, b, c, d, a]


def test_a_short_grid_does_not_borrow_from_the_next(puzzles):
    bad, good = read("\n".join([*rows(puzzles[0])[:8], "", *rows(puzzles[1])]))
    assert isinstance(bad, Invalid) and good == puzzles[1]


def test_sixteen_lines_of_sixteen():
    small = [pair.question for pair in mullover.generate("sudoku", 16, size=4)]
    assert read("\n".join(small)) == small
    either = "\n".join(["1" + "." * 15] + ["." * 16] * 15)
    assert "--size" in read(either)[0].cause
    assert (len(read(either, size=4)), len(read(either, size=16))) == (16, 1)


def test_alphabets_of_the_large_board():
    question = mullover.generate("sudoku", 1, size=16, givens=150)[0].question
    ours = "123456789ABCDEFG"
    for alphabet in ("0123456789ABCDEF", "ABCDEFGHIJKLMNOP"):
        text = question.translate(str.maketrans(ours, alphabet))
        assert read(text) == read("\n".join(rows(text.lower()))) == [text]
    assert read(question.replace(".", "0")) == [question]
    assert read("\n".join(" ".join(str(ours.find(m) + 1) for m in row) for row in rows(question))) == [question]
    neither = question.replace("G", ".")
    assert "--symbols" in read(neither)[0].cause
    assert read(neither, symbols=ours) == [neither]


@pytest.mark.parametrize("box", ["2x3", "3x2"])
def test_the_box_shape_comes_from_the_file_the_drawing_or_the_option(box):
    either, task = "1" + "." * 35, Sudoku(box=box)
    telling = mullover.generate("sudoku", 1, box=box)[0].question
    assert "--box" in read(either)[0].cause
    drawn = task.draw(next(task.read([either])).puzzle).split("\n")
    for entries in (Sudoku().read([either, telling]), Sudoku().read(drawn), task.read([either])):
        assert {str(entry.puzzle.box) for entry in entries} == {box}


def test_python_objects(puzzles):
    board = np.array(list(puzzles[0].replace(".", "0")), int).reshape(9, 9)
    for source in (board, board.tolist(), board.ravel(), [board], rows(puzzles[0]), puzzles[0]):
        assert [Sudoku().write(entry.puzzle) for entry in read_entries(Sudoku(), source)] == puzzles[:1]


def test_an_endless_input_streams(puzzles):
    for lines in (puzzles, rows(puzzles[0])):
        entries = itertools.islice(read_entries(Sudoku(), itertools.cycle(lines)), 1000)
        assert sum(isinstance(entry, Example) for entry in entries) == 1000


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "holds no"), (b"Dear diary\n", "holds no"), ("1.3.".encode("utf-16"), "UTF-8")]
)
def test_unusable_files(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(mullover.MulloverError, match=cause):
        read_entries(Sudoku(), tmp_path / "file")
