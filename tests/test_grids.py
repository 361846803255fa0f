"""Input and output grids of varying sizes."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mullover
from mullover.data.dataset import learned, read_dataset
from mullover.tasks import get_task


def first_rows(count, seed):
    """The output is the input's first row."""
    rng = np.random.default_rng(seed)
    grids = (rng.choice([0, 3, 7], rng.integers(2, 5, 2)) for _ in range(count))
    return [{"input": grid.tolist(), "output": grid[:1].tolist()} for grid in grids]


def task_of(rows, **options):
    return learned(get_task("grids", **options), rows)[0]


def test_a_model_learns_the_output_and_its_size(tmp_path, cli):
    rows = first_rows(1500, 0)
    mullover.train("grids", rows, out=tmp_path / "m", steps=120, settings={"validation_puzzles": 30, "batch": 16})
    seen = {json.dumps(row) for row in rows}
    unseen = [row for row in first_rows(100, 1) if json.dumps(row) not in seen]
    assert mullover.evaluate("grids", unseen, model=tmp_path / "m").accuracy > 0.9
    lines = [json.dumps({"input": unseen[0]["input"]}), "[[0,0,0,0,0]]", "[[1]]"]
    done = cli("solve", "grids", "--model", tmp_path / "m", "--json", stdin="\n".join(lines))
    good, wide, strange = map(json.loads, done.stdout.splitlines())
    assert json.loads(good["answer"]) == unseen[0]["output"] and good["verified"] is None
    assert "canvas is 4x4" in wide["message"] and "colour 1" in strange["message"]


def test_padding_is_masked_and_never_part_of_an_answer():
    task = task_of(first_rows(50, 0))
    puzzle = np.array([[3, 7]])
    tokens, answer = task.encoding.tokens(puzzle), task.read_answer(puzzle, "[[3],[0]]")
    assert tokens.spell(answer).reshape(4, 4).tolist() == [[2, 4, 0, 0], [1, 4, 0, 0], [4, 4, 0, 0], [0, 0, 0, 0]]
    logits = np.eye(5, dtype=np.float32)[tokens.spell(answer)] * 9 + np.random.default_rng(0).random(
        (16, 5), np.float32
    )
    assert np.array_equal(tokens.decode(logits), answer) and task.scored(answer).sum() == 6


@pytest.mark.parametrize(
    ("augment", "count"),
    [("", 1), ("mirrors", 4), ("turns", 4), ("turns,mirrors", 8), ("colors", 2), ("all-colours", 6)],
)
def test_only_what_is_declared_is_augmented(augment, count):
    row = {"input": [[0, 3, 7], [0, 0, 3]], "output": [[0, 3, 7], [0, 0, 3]]}
    task, rng, seen = task_of([row], augment=augment), np.random.default_rng(0), set()
    ((puzzle, answer),) = read_dataset(task, [row]).pairs
    for _ in range(200):
        changed, (label,) = task.encoding.augment(puzzle, [answer], rng)
        assert task.write(changed) == task.write_answer(changed, label)
        seen.add(task.write(changed))
    assert len(seen) == count and task.encoding.augments == (count > 1)
    assert mullover.check_task(task, [row])


def test_arc_files_give_their_train_part_to_training_and_their_test_part_to_solving(tmp_path):
    rows = first_rows(8, 0)
    whole = {"train": rows[:6], "test": rows[6:]}
    forms = json.dumps(whole), json.dumps(whole, indent=2), json.dumps({"0a1b": whole}, indent=1)
    for text in forms:
        (tmp_path / "task.json").write_text("\ufeff" + text.replace("\n", "\r\n"))
        task = task_of(tmp_path / "task.json", canvas=4)
        for split, wanted in (("train", rows[:6]), ("test", rows[6:])):
            read = read_dataset(task, tmp_path / "task.json", split).pairs
            assert [puzzle.tolist() for puzzle, _ in read] == [row["input"] for row in wanted]


def test_faults_are_named_by_line_and_path(tmp_path):
    good = json.dumps(first_rows(1, 0)[0])
    lines = [good, good[:-9], '{"input": [[1,2],[3]], "output": [[1]]}', '{"input": [[1]], "output": [[0.5]]}']
    lines += ['{"input": [[2]]}', '{"x": 1}', '[{"input": [[4]], "output": [[4]]}, {"input": [[4]], "output": [[5]]}]']
    with pytest.raises(mullover.MulloverError) as raised:
        mullover.train("grids", lines, out=tmp_path / "run")
    causes = [
        "2: it is no whole",
        "3: the input is malformed: row 2",
        "4: the output is",
        "5: the puzzle has no answer",
    ]
    causes += ['6: it has no "input"', "7, at [1]: line 7, at [0] has the same input"]
    assert all(f"line {cause}" in row for row, cause in zip(str(raised.value).splitlines()[1:], causes, strict=True))


def test_a_damaged_line_spoils_only_itself():
    lines = ["[[0,1]]", "[[0,1],[1,0]", "[[1]]  # small", '{"input": [[0,1],[', '  {"input": [[2]]}', '"input": [[3]]}']
    lines += ['{"x": [[4]], "y": [[5]]}', "[[0, 1],", " [1, 0]]"]
    read = [(entry.line, hasattr(entry, "puzzle")) for entry in get_task("grids").read(lines)]
    assert read == [(1, True), (2, False), (3, True), (4, False), (5, True), (6, False), (7, False), (8, True)]


def test_a_lists_last_item_is_no_sign_of_a_cut_line():
    lines = ['[{"input": [[1]]},', ' {"input": [[2]]}', "]", "[[3],", "[[4]]", "[[5]]"]
    read = [entry.puzzle.item() if hasattr(entry, "puzzle") else -entry.line for entry in get_task("grids").read(lines)]
    assert read == [1, 2, -4, 4, 5]


def test_input_past_a_limit_is_refused():
    with pytest.raises(mullover.MulloverError, match="nested more than 32"):
        task_of(["[" * 100_000])
    with pytest.raises(mullover.MulloverError, match="the most is 64x64"):
        task_of([{"input": [[0] * 65], "output": [[0]]}])


@given(
    st.lists(
        st.sampled_from(["[", "]", "{", "}", '"input"', '"output"', ":", ",", "1", "null", "\n", '"']), max_size=30
    )
)
def test_any_text_reads_as_grids_or_causes(parts):
    for entry in get_task("grids").read("".join(parts).split("\n")):
        assert entry.puzzle.ndim == 2 if hasattr(entry, "puzzle") else entry.cause
