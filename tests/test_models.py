"""Saving and loading, and damaged folders."""

import json

import numpy as np
import pytest

import mullover
from mullover import storage
from mullover.models.model import SHIPPED
from mullover.models.model import shipped as shipped_names


@pytest.fixture
def folder(tmp_path):
    mullover.load("sudoku").save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("name", shipped_names())
def test_a_saved_model_loads_whole(name, tmp_path):
    shipped = mullover.load(name)
    shipped.save(tmp_path)
    loaded = mullover.load(tmp_path)
    assert (SHIPPED / name / "README.md").is_file()
    assert loaded.config == shipped.config
    assert storage.digest(loaded.tensors) == storage.digest(shipped.tensors)


def edit(change):
    def damage(folder):
        config = json.loads((folder / "config.json").read_text())
        change(config)
        (folder / "config.json").write_text(json.dumps(config))

    return damage


def rewrite(name, change):
    return lambda folder: (folder / name).write_bytes(change((folder / name).read_bytes()))


def poison(folder):
    tensors = storage.load_tensors(folder / "model.safetensors")
    storage.save_tensors(folder / "model.safetensors", tensors | {"mix.bias": tensors["mix.bias"] * np.nan})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no model.safetensors"),
        (rewrite("config.json", lambda old: old[:40]), "not readable JSON"),
        (rewrite("config.json", lambda old: b"[]"), "no format_version"),
        (rewrite("model.safetensors", lambda old: old[:-9]), "cannot be read"),
        (rewrite("model.safetensors", lambda old: old[:-9] + bytes(9)), "checksum"),
        (poison, "finite"),
        (edit(lambda config: config.update(format_version=99)), "format 99"),
        (edit(lambda config: config.pop("shape")), "lacks shape"),
        (edit(lambda config: config.update(thresholds={})), "thresholds"),
        (edit(lambda config: config["shape"].update(width=64)), "according to config.json"),
        (edit(lambda config: config["shape"].update(width="wide")), "width must be of type int"),
        (edit(lambda config: config["policy"].update(patience=0)), "patience"),
        (edit(lambda config: config.update(task="maze")), "is for maze, not for sudoku"),
        (edit(lambda config: config["shape"]["signature"].update(carried=False)), "the task gives"),
    ],
)
def test_a_damaged_model_gets_a_clear_error(folder, damage, cause):
    damage(folder)
    with pytest.raises(mullover.MulloverError, match=cause):
        mullover.solve("sudoku", "." * 81, model=folder)


def test_a_folder_named_like_a_shipped_model_is_not_passed_over(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    folder.rename("sudoku")
    with pytest.raises(mullover.MulloverError, match="both a shipped model and a folder"):
        mullover.load("sudoku")
    assert (mullover.load("./sudoku").name, mullover.load("shipped:sudoku").name) == ("./sudoku", "sudoku")
    assert mullover.solve("sudoku", "." * 16)[0].verified
