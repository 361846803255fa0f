"""Checkpoints of the official TRM, of CGAR and of ICS, as models. No code in them is run."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import yaml

from mullover import settings, storage
from mullover.data.hub import Address
from mullover.errors import MulloverError
from mullover.models.config import Config, LatentConfig, RollingVerifierConfig
from mullover.models.latent.shape import Architecture, LatentShape
from mullover.models.model import Model, check_tensors
from mullover.tasks import get_task
from mullover.tasks.base import Task

_WEIGHTS = "model.safetensors", "pytorch_model.bin", "step_*"
_IGNORED = "*_all_preds*"
_CONFIGS = "all_config.yaml", "config.yaml", "config.json"

# Their settings, and ours.
_SETTINGS = {
    **{"hidden_size": "width", "L_layers": "blocks", "num_heads": "heads", "expansion": "expansion"},
    **{"H_cycles": "cycles", "L_cycles": "inner_steps", "halt_max_steps": "segments", "puzzle_emb_len": "prefix"},
    **{"pos_encodings": "positions", "rope_theta": "rope_base", "rms_norm_eps": "epsilon"},
    **{
        "noise_expansion": "guidance_expansion",
        "min_std": "least_spread",
        "lambda_": "damping",
        "noise_scale": "noise",
    },
    **{"deq_min_iter": "fewest_iterations", "deq_max_iter": "most_iterations", "deq_tol": "tolerance"},
    **{"deq_anderson_m": "history", "bptt_through": "inner_steps"},
}
_FIXED = {"deq_anderson_beta": 1.0, "H_init_std": 1.0, "L_init_std": 1.0, "no_ACT_continue": True}
_NEEDED = "hidden_size", "L_layers", "H_cycles", "L_cycles"

# Their tensors' names, and ours, replaced in turn.
_NAMES = {
    r"^.*?\binner\.": "",
    r"^(L_level|f_L)\.layers": "core",
    r"^f_H\.layers": "high_core",
    r"\.(mlp_t|self_attn)\.": ".mix.",
    r"\.mlp\.": ".feed.",
    r"gate_up_proj": "up",
    r"(down|qkv)_proj": r"\1",
    r"o_proj": "out",
    r"^embed_tokens\.embedding_weight": "tokens",
    r"^embed_pos\.embedding_weight": "positions",
    r"^puzzle_emb\.(weights|embedding_weight)": "prefix",
    r"^lm_head": "logits",
    r"^q_head": "halt",
    r"^v_head": "value",
    r"^prior_head\.net": "prior",
    r"^post_head\.net": "posterior",
}


def import_model(
    source: str | Path,
    task: str | Task[Any],
    out: str | Path,
    *,
    config: str | Path | None = None,
    verifier: bool = False,
    **task_options: Any,
) -> Model:
    """Convert a checkpoint into a model in the new folder `out`.

    Args:
        source: a weights file, its folder, or a Hugging Face name with any path inside the repository.
        config: the checkpoint's YAML or JSON, if that is not beside it.
        verifier: it is one of ICS's fine-tuned verifiers. That is assumed in ICS's own verifier/TASK/seedN.
    """
    chosen, folder = get_task(task, **task_options), Path(out)
    storage.require_new(folder)
    address = Address.parse(source, deep=True)
    weights = _find_weights(_download(address) if address else Path(source), source)
    config_file = Path(config) if config else _find_config(weights)
    theirs, tensors = _read_settings(config_file), _read_tensors(weights)
    shape = _shape(_architecture(theirs, tensors, config_file.name), tensors, chosen, theirs.get("seq_len"))

    with weights.open("rb") as file:
        origin = {
            "imported": str(source) if address else weights.name,
            "sha256": hashlib.file_digest(file, "sha256").hexdigest(),
        }
    common: dict[str, Any] = {"task": chosen.name, "shape": shape, "thresholds": {"model": 0.0}, "training": origin}
    made: Config = LatentConfig(recipe=_recipe(shape, theirs), **common)
    if verifier or re.search(r"/verifier/\w+/seed\d+/model.safetensors$", weights.absolute().as_posix()):
        made = RollingVerifierConfig(recipe="verifier-ics", **common)
    check_tensors(made, tensors, weights.name, config_file.name)
    model = Model(str(folder), made, tensors)
    model.save_new(folder)
    return model


def _download(address: Address) -> Path:
    path = address.fetch("model", [*_WEIGHTS, *_CONFIGS], _IGNORED)
    if path.is_file():
        Address(address.repository, address.revision, address.inside.rpartition("/")[0]).fetch("model", _CONFIGS)
    return path


def _find_weights(path: Path, name: object) -> Path:
    """Of several `step_N` files, the latest."""
    if path.is_file():
        return path
    if not path.is_dir():
        raise MulloverError(f"there is no checkpoint at {path}")
    for pattern in _WEIGHTS:
        if files := [
            file for file in path.glob(pattern) if file.is_file() and (file.name == pattern or not file.suffix)
        ]:
            return max(files, key=lambda file: [int(number) for number in re.findall(r"\d+", file.name)])
    raise MulloverError(f"{name} holds none of {', '.join(_WEIGHTS)}; name the file, or its own folder")


def _find_config(weights: Path) -> Path:
    """It is never guessed: nothing in the weights shows the depths, and wrong ones would only lower the accuracy."""
    for name in _CONFIGS:
        if weights.with_name(name).is_file():
            return weights.with_name(name)
    raise MulloverError(f"{weights.name} has none of {', '.join(_CONFIGS)} beside it; name its config with --config")


class _DataOnly(yaml.SafeLoader):
    """The official code dumps Python tuples and paths among its settings. Their tags are ignored, never called."""


_DataOnly.add_multi_constructor("tag:yaml.org,2002:python/", lambda loader, suffix, node: None)


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(path.read_bytes()) if path.suffix == ".json" else yaml.load(path.read_bytes(), _DataOnly)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise MulloverError(f"cannot read {path}: {' '.join(str(error).split())}") from error
    if isinstance(values, dict) and "format_version" in values:
        raise MulloverError(f"{path.parent} is a model of mullover's already; give it to --model")
    for section in ("arch", "model"):
        if isinstance(values, dict) and isinstance(values.get(section), dict):
            values = values[section]
    if missing := [name for name in _NEEDED if not isinstance(values, dict) or name not in values]:
        raise MulloverError(f"{path} is not the config of a TRM: it lacks {', '.join(missing)}")
    return dict(values)


def our_name(name: str) -> str:
    for theirs, ours in _NAMES.items():
        name = re.sub(theirs, ours, name)
    return name


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    found: Any
    try:
        if path.suffix == ".safetensors":
            found = safetensors.torch.load_file(path)
        else:
            found = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        with path.open("rb") as file:
            if file.read(30).startswith(b"version https://git-lfs"):
                raise MulloverError(
                    f"{path.name} only points to the weights; fetch them with `git lfs pull`"
                ) from error
        what = "it is damaged, or holds more than tensors, and loading that could run code"
        raise MulloverError(f"{path.name} is not a plain checkpoint: {what}") from error
    for wrapper in ("model", "model_state_dict", "state_dict"):
        found = found[wrapper] if isinstance(found, Mapping) and isinstance(found.get(wrapper), Mapping) else found
    if not isinstance(found, Mapping) or not all(isinstance(tensor, torch.Tensor) for tensor in found.values()):
        raise MulloverError(f"{path.name} is not a table of named tensors")
    tensors = {our_name(str(name)): tensor.detach().float().numpy() for name, tensor in found.items()}
    if any(name.startswith("H_level") for name in tensors):
        raise MulloverError(f"{path.name} has separate high and low networks, as HRM does; it is not a TRM")
    if "tokens" not in tensors or tensors["tokens"].ndim != 2:
        raise MulloverError(f"{path.name} is not a TRM: it has no embed_tokens.embedding_weight")
    if "H_init" in tensors and "L_init" in tensors and tensors["H_init"].shape == tensors["L_init"].shape:
        tensors["start"] = np.stack([tensors.pop("H_init"), tensors.pop("L_init")])
    if "prefix" in tensors:
        prefix, width = tensors["prefix"], tensors["tokens"].shape[1]
        if prefix.ndim != 2 or len(prefix) != 1:
            raise MulloverError(f"{path.name} has a vector for each of its own puzzles, so it cannot take new ones")
        tensors["prefix"] = np.pad(prefix[0], (0, -prefix.size % max(width, 1))).reshape(-1, width)
    return tensors


def _architecture(theirs: Mapping[str, Any], tensors: Mapping[str, np.ndarray], where: str) -> Architecture:
    for name, value in _FIXED.items():
        if theirs.get(name, value) != value:
            raise MulloverError(f"{where} has {name} = {theirs[name]!r}, and only {value!r} can be imported")
    ours = {new: _number(theirs[old]) for old, new in _SETTINGS.items() if old in theirs}
    marks = {
        "gram": "high_core.0.feed.up.weight" in tensors,
        "eqr": "lambda_" in theirs,
        "attractor": "deq_tol" in theirs,
    }
    ours["dynamics"] = next((name for name, marked in marks.items() if marked), "trm")
    ours["mixing"] = "mixer" if theirs.get("mlp_t", "core.0.mix.up.weight" in tensors) else "attention"
    unseen = [name for name in ("num_heads", "pos_encodings") if name not in theirs]
    if unseen and ours["mixing"] == "attention":
        raise MulloverError(f"{where} lacks {' and '.join(unseen)}, which the weights do not show")
    if ours.get("positions") is None or (ours["positions"], ours["mixing"]) == ("rope", "mixer"):
        ours["positions"] = "learned" if "positions" in tensors else "none"
    ours["prefix"] = (ours.get("prefix", 16) or len(tensors["prefix"])) if "prefix" in tensors else 0
    return settings.build(Architecture, ours, where)


def _number(value: Any) -> Any:
    """YAML reads "1e-5" as a word."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d]+(\.\d*)?e[-+]?\d+", value) else value


def _shape(architecture: Architecture, tensors: Mapping[str, np.ndarray], task: Task[Any], cells: Any) -> LatentShape:
    vocabulary = len(tensors["tokens"])
    if cells is None and architecture.mixing == "mixer" and "core.0.mix.down.weight" in tensors:
        cells = len(tensors["core.0.mix.down.weight"]) - architecture.prefix
    if cells is not None and not isinstance(cells, int):
        raise MulloverError(f"seq_len must be a whole number, not {cells!r}")
    try:
        layout = task.layout_of(cells, vocabulary)
    except MulloverError as error:
        raise MulloverError(f"the checkpoint is not for {task.name}: {error}") from error
    return LatentShape.of(architecture, layout)


def _recipe(shape: LatentShape, theirs: Mapping[str, Any]) -> str:
    if shape.dynamics != "trm":
        return shape.dynamics
    return (
        "cgar" if "cgar" in str(theirs.get("name")).lower() else "trm" if shape.mixing == "mixer" else "trm-attention"
    )
