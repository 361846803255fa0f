"""A task with no code: what is discovered, what is refused, and how its files are read."""

import itertools
import json
import logging

import numpy as np
import pytest
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st

import mullover
from mullover.data.dataset import learned
from mullover.tasks import get_task
from mullover.tasks.base import Example

ORDER = np.random.default_rng(0).permutation(36)


@pytest.fixture(scope="module")
def disguised():
    """6x6 Sudoku with shuffled cells and letters."""
    letters = str.maketrans("123456.", "KLMNOP_")
    pairs = mullover.generate("sudoku", 330, size=6, seed=3)
    return [",".join("".join(text[n] for n in ORDER).translate(letters) for text in pair) for pair in pairs]


@pytest.fixture(scope="module")
def model(disguised, tmp_path_factory):
    out = tmp_path_factory.mktemp("pairs")
    mullover.train("pairs", ["question,answer", *disguised[:300]], out=out, steps=250)
    return out


def facts_of(lines):
    return learned(get_task("pairs"), lines)[0].encoding.facts


def spans(facts, kind):
    (family,) = (family for family in facts.families if family.kind == kind)
    return {frozenset(node // len(facts.values) for node in group) for group in family.groups}


def hidden(answers, share, seed=0):
    rng = np.random.default_rng(seed)
    return [f"{''.join(np.where(rng.random(len(a)) < share, '.', list(a)))},{a}" for a in answers]


def test_the_groups_of_a_shuffled_sudoku_are_found_and_shown(disguised, caplog):
    with caplog.at_level(logging.WARNING):
        facts = facts_of(disguised)
    row, column = np.divmod(ORDER, 6)
    units = {
        frozenset(np.flatnonzero(unit == n)) for unit in (row, column, row // 2 * 2 + column // 3) for n in range(6)
    }
    assert spans(facts, "exactly 1 holds") == units and len(facts.families) == 1
    assert (facts.blanks, facts.interchangeable, facts.explained) == ("_", True, True)
    assert "every symbol stands once (18)" in caplog.text and "The blank is '_'" in caplog.text


def test_the_model_alone_solves_new_puzzles_and_says_they_are_not_verified(model, disguised, cli):
    questions, answers = zip(*(line.split(",") for line in disguised[300:]), strict=True)
    done = cli("solve", "pairs", "--model", model, stdin="\n".join(questions))
    assert done.returncode == 0 and done.stdout.splitlines() == [f"{answer} not verified" for answer in answers]
    assert mullover.evaluate("pairs", disguised[300:], model=model).solved == 30


def test_counts_and_forbidden_triples_are_found():
    rows = ["".join(r) for r in itertools.product("01", repeat=8) if r.count("1") == 4]
    rows = [row for row in rows if "000" not in row and "111" not in row]
    answers = map("".join, np.random.default_rng(0).choice(rows, (1000, 3)))
    facts = facts_of(hidden(answers, 0.1))
    assert spans(facts, "exactly 4 hold") == {frozenset(range(start, start + 8)) for start in (0, 8, 16)}
    assert {frozenset(range(n, n + 3)) for n in range(24) if n % 8 < 6} <= spans(facts, "not all 3 hold")
    assert facts.explained


def test_many_wrong_labels_do_not_hide_a_count():
    rng = np.random.default_rng(0)
    answers = ["".join(row) for row in rng.permuted([[list("000111")] * 3] * 600, axis=2).reshape(600, -1)]
    lines = [f".{answer[1:9]}.{answer[10:]},{answer}" for answer in answers]
    lines[:15] = [f"{line[:19]}{1 - int(line[19])}{line[20:]}" for line in lines[:15]]
    with pytest.raises(mullover.MulloverError) as raised:
        facts_of(lines)
    assert [row.split(":")[0] for row in str(raised.value).splitlines()[1:]] == [f"  line {n}" for n in range(1, 16)]


def test_sums_and_orders_are_found():
    triples = [f"{a}{b}{c}{d}" for a, b, c, d in itertools.product(range(1, 8), repeat=4) if a + b + c + d == 16]
    rising = [f"{a}{b}" for a, b in itertools.combinations(range(1, 8), 2)]
    rng = np.random.default_rng(0)
    facts = facts_of(hidden(map(str.__add__, rng.choice(triples, 1500), rng.choice(rising, 1500)), 0.1))
    assert spans(facts, "the symbols add up to 16") == {frozenset(range(4))}
    assert frozenset({4, 5}) in spans(facts, "at most 1 holds") and not facts.interchangeable


@pytest.mark.parametrize("blank", [True, False])
def test_without_a_structure_it_says_so_and_trains_a_token_reasoner(blank, tmp_path, caplog):
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("abcd"), (200, 8))]
    lines = hidden(words, 0.3) if blank else [f"{word},{word[::-1]}" for word in words]
    with caplog.at_level(logging.WARNING):
        trained = mullover.train("pairs", lines, out=tmp_path, steps=2, settings={"validation_puzzles": 4})
    assert trained.config.recipe == "repair" and "a token reasoner is trained" in caplog.text
    for search in (None, "plain"):
        (result,) = mullover.solve("pairs", lines[0][:8], model=tmp_path, search=search, budget=20)
        assert len(result.answer) == 8 and result.verified is None
    with pytest.raises(mullover.MulloverError, match="no structure"):
        mullover.train("pairs", lines, out=tmp_path / "other", recipe="narrower")


def test_a_published_recipe_trains_on_the_same_file(disguised, tmp_path):
    mullover.train("pairs", disguised, out=tmp_path / "trm", recipe="trm", preset="small", steps=2, settings=TINY)
    options = {"model": tmp_path / "trm", "searches": ["ics", "hps"], "budgets": [20], "out": tmp_path / "out"}
    assert mullover.compare("pairs", disguised[:3], **options)["puzzles"] == 3


def test_faulty_rows_are_all_reported_by_line_before_training(disguised, tmp_path):
    lines = [line.split(",") for line in disguised]
    question, answer = lines[4]
    first, *others = (n for n, mark in enumerate(question) if mark == "_")
    second = next(n for n in others if answer[n] != answer[first])
    lines[4][1] = "".join(answer[{first: second, second: first}.get(n, n)] for n in range(36))
    lines[9][1], lines[19][0], lines[29][1], lines[39][1] = lines[10][1], lines[19][0][1:], lines[29][0], ""
    with pytest.raises(mullover.MulloverError) as raised:
        mullover.train("pairs", map(",".join, lines), out=tmp_path / "run")
    causes = {5: "stands once", 10: "changes the given", 20: "35 symbols", 30: "holds '_'", 40: "no answer"}
    shown = str(raised.value).splitlines()[1:]
    assert len(shown) == 5 and not (tmp_path / "run").exists()
    assert all(f"line {n}:" in row and cause in row for row, (n, cause) in zip(shown, causes.items(), strict=True))
    with pytest.raises(mullover.MulloverError, match="line 7: it is also line 2 of"):
        mullover.train("pairs", disguised[:300], validation=[disguised[301], disguised[6]], out=tmp_path / "run")


@pytest.fixture(scope="module")
def task(model):
    return get_task("pairs").knowing(mullover.load(model).config.facts)


@pytest.mark.parametrize(
    "form",
    [
        "{0}\n{2}",
        "My puzzles\n\n{0}  # easy\n// a comment\n{2}\n",
        "question\n{0}\n{2}",
        "first {0}\nsecond {2}",
        "{0},{1}\n{2},{3}",
        '"{0}"\t"{1}"\n\t\n"{2}"\t"{3}"',
        "1;{0};{1};hard\n2;{2};{3};easy",
        "Exported today\nid;Solutions;Quizzes\n1;{1};{0}\n;;\n2;{3};{2}",
        "q,a\n{0},{1}\n# a comment\n{2},{3}",
        "question,label\n{0},{1}\n{2},{3}",
        "solved,grid\n{1},{0}\n{3},{2}",
        "3,1,{0},{1}\n4,1,{2},{3}",
        "{0}, hard\n{2}",
        "Puzzle, Answer\n{0}, {1}\n{2}, {3}",
    ],
)
def test_files_as_people_keep_them(task, disguised, form):
    fields = [*disguised[0].split(","), *disguised[1].split(",")]
    for reader in [task, get_task("pairs")] if "{1}" in form else [task]:
        entries = list(reader.read(form.format(*fields).split("\n")))
        assert [entry.puzzle for entry in entries] == fields[::2]
        assert [entry.label for entry in entries] == (fields[1::2] if "{1}" in form else [None, None])


def test_a_grid_of_rows_is_one_question(task, disguised):
    rows = [" ".join(disguised[0][start : start + 6]) for start in range(0, 36, 6)]
    whole, short = task.read([*rows, "", *rows[:5]])
    assert whole.puzzle == disguised[0][:36] and "30 symbols" in short.cause
    slipped = [*rows[:2], "x" + rows[2][1:], *rows[3:]]
    bad, spreadsheet = task.read([*slipped, *(row.replace(" ", ",").replace("_", "") for row in rows)])
    assert "symbol 13 is 'x'" in bad.cause and spreadsheet.puzzle == whole.puzzle


def test_a_damaged_question_is_named_and_never_guessed(task, disguised):
    question = disguised[0][:36]
    texts = question[:-1], "." * 33 + "KLM", "1.2E+35", question + "K"
    causes = "35 symbols", "knows only", "spreadsheet has rounded", "37 symbols"
    for entry, cause in zip(task.read(texts), causes, strict=True):
        assert cause in entry.cause
    digits = [f"{n:08b},{n:08b}" for n in range(128, 256)]
    with pytest.raises(mullover.MulloverError, match=r"line 129: .*leading zeros"):
        facts_of([*digits, "101,101"])


@given(st.text(st.sampled_from(list('KLMNOP_ ,;\t"#\n')), max_size=200))
def test_any_text_reads_as_questions_or_causes(task, text):
    for entry in task.read(text.split("\n")):
        assert len(entry.puzzle) == 36 if isinstance(entry, Example) else entry.cause
    list(get_task("pairs").read(text.split("\n")))


def test_a_damaged_description_is_refused(model, disguised, tmp_path):
    loaded = mullover.load(model)
    loaded.save(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["facts"]["families"][0]["groups"][0][0] = 10**6
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(mullover.MulloverError, match="description of its task is damaged"):
        mullover.solve("pairs", disguised[0], model=tmp_path)


def test_it_conforms(disguised):
    report = mullover.check_task("pairs", disguised)
    assert report and len(report.passed) == 6
