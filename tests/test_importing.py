"""Others' checkpoints and data sets, in local copies of their layouts."""

import json
import os
import re

import huggingface_hub.constants
import numpy as np
import pytest
import safetensors.torch
import torch
import yaml
from conftest import train_tiny

import mullover
from mullover import storage
from mullover.data.dataset import read_dataset
from mullover.data.hub import Address
from mullover.tasks import get_task

SIZES = {"width": 16, "heads": 2, "blocks": 1, "expansion": 4.0, "round_to": 256, "rope_base": 10000.0, "prefix": 3}
ARCH = {"hidden_size": 16, "num_heads": 2, "L_layers": 1, "H_cycles": 1, "L_cycles": 2, "expansion": 4}
ARCH |= {"halt_max_steps": 3, "puzzle_emb_len": 3, "puzzle_emb_ndim": 16, "mlp_t": True, "pos_encodings": "none"}
ATTENTION = {"mlp_t": False, "pos_encodings": "rope"}


def their_tensors(model, prefix):
    """A model of ours under the names that the official code gives."""
    shape, found = model.config.shape, {}
    gram = shape.dynamics == "gram"
    simple = {"tokens": "embed_tokens.embedding_weight", "logits": "lm_head", "halt": "q_head", "value": "v_head"}
    simple |= {"prior": "prior_head.net", "posterior": "post_head.net", "high_core": "f_H.layers"}
    simple |= {"core": "f_L.layers" if gram else "L_level.layers", "feed": "mlp", "up": "gate_up_proj"}
    simple |= {"mix": "mlp_t" if shape.mixing == "mixer" else "self_attn", "down": "down_proj", "qkv": "qkv_proj"}
    simple |= {"out": "o_proj", "prefix": "puzzle_emb.embedding_weight" if gram else "puzzle_emb.weights"}
    for name, array in model.tensors.items():
        if name == "start":
            found |= {"H_init": torch.tensor(array[0]), "L_init": torch.tensor(array[1])}
        else:
            found[".".join(simple.get(part, part) for part in name.split("."))] = torch.tensor(
                array.reshape(1, -1) if name == "prefix" else array
            )
    return {prefix + name: tensor for name, tensor in found.items()}


@pytest.fixture(scope="module")
def mixer(tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("mixer"), steps=2, **SIZES)


def official(folder, model, arch=ARCH, name="step_65104", config="all_config.yaml"):
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(their_tensors(model, "_orig_mod.model.inner."), folder / name)
    (folder / config).write_text(yaml.dump({"arch": arch, "betas": (0.9, 0.95), "lr": 1e-4}))
    return folder


def ics(folder, model, arch):
    folder.mkdir(parents=True)
    safetensors.torch.save_file(their_tensors(model, "inner."), folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps({"model": arch | {"seq_len": 16, "vocab_size": 6}, "provenance": {}})
    )
    return folder


def assert_same(imported, model, question="42.1.....3..1..."):
    assert storage.digest(imported.tensors) == storage.digest(model.tensors)
    results = [mullover.solve("sudoku", question, model=m, search="plain:paper")[0] for m in (imported.name, model)]
    assert len({(result.confidence, result.answer, result.flops) for result in results}) == 1


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The real client, offline, on a cache that holds what `hub(kind, name)` is filled with."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    def repository(kind, name):
        top = tmp_path / "cache" / f"{kind}s--{name.replace('/', '--')}"
        (top / "refs").mkdir(parents=True)
        (top / "refs" / "main").write_text("0" * 40)
        (top / "snapshots" / ("0" * 40)).mkdir(parents=True)
        return top / "snapshots" / ("0" * 40)

    return repository


def test_the_latest_official_checkpoint_is_imported(mixer, tmp_path, cli):
    folder = official(tmp_path / "theirs", mixer)
    (folder / "step_9").write_bytes(b"an earlier one")
    done = cli("models", "import", folder, "--task", "sudoku", "--out", tmp_path / "ours")
    assert done.returncode == 0 and "trm for sudoku" in done.stdout
    assert_same(mullover.load(tmp_path / "ours"), mixer)
    with pytest.raises(mullover.MulloverError, match="not empty"):
        mullover.import_model(folder, "sudoku", tmp_path / "ours")


@pytest.mark.parametrize(
    ("recipe", "changes", "arch"),
    [
        ("trm-attention", {"place_tables": False, "positions": "rope"}, ATTENTION),
        ("gram", {}, {"noise_expansion": 1.0, "min_std": 0.001}),
        ("eqr", {"prefix": 0, "inner_steps": 2}, {"lambda_": 0.95, "noise_scale": 0.01}),
        (
            "attractor",
            {"place_tables": False, "positions": "rope"},
            ATTENTION | {"L_cycles": 6, "bptt_through": 2, "deq_tol": 0.001, "deq_min_iter": 3, "deq_max_iter": 4},
        ),
    ],
)
def test_icss_checkpoints_are_imported(recipe, changes, arch, tmp_path):
    model = train_tiny(tmp_path / "made", recipe, steps=2, **SIZES | changes)
    imported = mullover.import_model(ics(tmp_path / "theirs", model, ARCH | arch), "sudoku", tmp_path / "ours")
    assert imported.config.recipe == recipe
    assert_same(imported, model)


def test_checkpoints_by_hugging_face_name(mixer, hub, tmp_path):
    arch = ARCH | {"name": "recursive_reasoning.trm_cgar@TinyRecursiveReasoningModel_ACTV1_CGAR"}
    official(hub("model", "someone/cgar"), mixer, arch, "pytorch_model.bin", "config.yaml")
    top = hub("model", "someone/ICS")
    for kind in ("trm", "verifier"):
        ics(top / kind / "sudoku" / "seed0", mixer, ARCH)
    names = {
        "someone/cgar": "cgar",
        "hf://someone/ICS/trm/sudoku/seed0": "trm",
        "someone/ICS/verifier/sudoku/seed0": "verifier-ics",
    }
    for name, recipe in names.items():
        imported = mullover.import_model(name, "sudoku", tmp_path / recipe)
        assert (imported.config.recipe, imported.config.training["imported"]) == (recipe, name)
        assert storage.digest(imported.tensors) == storage.digest(mixer.tensors)
    for name, cause in (
        ("someone/ICS", "holds none of"),
        ("someone/else", "Hugging Face hub"),
        ("someone/ICS/x", "nothing"),
    ):
        with pytest.raises(mullover.MulloverError, match=cause):
            mullover.import_model(name, "sudoku", tmp_path / "none")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_code_in_a_checkpoint_is_run(mixer, tmp_path):
    folder = official(tmp_path / "theirs", mixer)
    with (folder / "all_config.yaml").open("a") as file:
        file.write(f"trap: !!python/object/apply:os.mkdir ['{tmp_path / 'sprung'}']\n")
    mullover.import_model(folder, "sudoku", tmp_path / "first")
    torch.save({"weights": Trap(tmp_path / "sprung")}, folder / "step_65104")
    with pytest.raises(mullover.MulloverError, match="could run code"):
        mullover.import_model(folder, "sudoku", tmp_path / "second")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("arch", "task", "cause"),
    [
        (
            ARCH | {"L_layers": 2},
            "sudoku",
            r"core.1.* is absent in step_65104, and \(\d+, \d+\) according to all_config",
        ),
        (ARCH | {"hidden_size": 32}, "sudoku", r"\(16, 256\) in step_65104, and \(32, 256\)"),
        (ARCH | {"puzzle_emb_len": 16}, "sudoku", "not for sudoku.*3 cells"),
        (ARCH | {"seq_len": 900}, "sudoku", "900 cells"),
        (ARCH | {"no_ACT_continue": False}, "sudoku", "no_ACT_continue"),
        ({"hidden_size": 16}, "sudoku", "lacks L_layers"),
        (ARCH, "chess", "unknown task"),
    ],
)
def test_a_checkpoint_of_another_shape_is_refused(mixer, arch, task, cause, tmp_path):
    with pytest.raises(mullover.MulloverError, match=cause):
        mullover.import_model(official(tmp_path / "theirs", mixer, arch), task, tmp_path / "ours")
    assert not (tmp_path / "ours").exists()


def write_arrays(folder, pairs, copies=1, **facts):
    folder.mkdir(parents=True)
    for name, texts in zip(("inputs", "labels"), zip(*pairs, strict=True), strict=True):
        rows = np.array([[".1234".index(mark) + 1 for mark in text] for text in texts]).repeat(copies, 0)
        shifted = name == "labels" and facts.get("encoded_labels")
        np.save(
            folder / f"all__{name}.npy",
            (rows + np.random.RandomState(1).randint(0, 65536, 16)) % 6 if shifted else rows,
        )
    np.save(folder / "all__puzzle_indices.npy", np.arange(len(pairs) * copies + 1, dtype=np.int32))
    np.save(folder / "all__group_indices.npy", np.arange(len(pairs) + 1, dtype=np.int32) * copies)
    (folder / "dataset.json").write_text(json.dumps({"vocab_size": 6, "seq_len": 16} | facts))
    return folder


def test_every_form_of_a_data_set_gives_the_same_puzzles(small_pairs, hub, tmp_path):
    task, train, test = get_task("sudoku"), small_pairs[:20], small_pairs[20:30]
    top = hub("dataset", "someone/sudoku")
    for name, pairs in (("train", train), ("test", test)):
        (top / f"{name}.csv").write_text(
            "source,question,answer,rating\n" + "".join(f"x,{q},{a},0\n" for q, a in pairs)
        )
        write_arrays(tmp_path / "set" / name, pairs, copies=3)
    sources = [
        tmp_path / "set",
        tmp_path / "set" / "train",
        write_arrays(tmp_path / "coded", train, encoded_labels=True),
    ]
    sources += ["someone/sudoku", "hf://datasets/someone/sudoku/train.csv"]
    assert {read_dataset(task, source).sha256 for source in sources} == {
        read_dataset(task, map(",".join, train)).sha256
    }
    for source in (str(tmp_path / "set"), "someone/sudoku"):
        assert [result.answer for result in mullover.solve("sudoku", source)] == [pair.answer for pair in test]

    mullover.train("sudoku", "someone/sudoku", out=tmp_path / "run", steps=0, settings={"sample": 11})
    assert mullover.train("sudoku", out=tmp_path / "run", steps=1, resume=True).config.training["puzzles"] == 9


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("inputs", np.array([{}] * 3), "cannot read"),
        ("inputs", np.ones((3, 16)), "whole numbers"),
        ("labels", np.ones((2, 16), int), "the labels (2, 16)"),
        ("group_indices", np.array([0, 7]), "do not fit"),
        ("inputs", np.full((3, 16), 9), "line 1"),
    ],
)
def test_damaged_arrays_get_a_clear_error(small_pairs, name, array, cause, tmp_path):
    folder = write_arrays(tmp_path / "set", small_pairs[:3])
    np.save(folder / f"all__{name}.npy", array)
    with pytest.raises(mullover.MulloverError, match=re.escape(cause)):
        read_dataset(get_task("sudoku"), folder)


def test_a_mistyped_path_or_a_puzzle_is_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for text in ("data/missing", "dta/puzzles.csv", "dta/sudoku/test", "./a/b", "/a/b", "1234/3412", "AB../..CD/A..B"):
        assert Address.parse(text) is None
    assert Address.parse("hf://data/missing@v1/x") == Address("data/missing", "v1", "x")
