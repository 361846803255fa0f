"""Our TRM beside the official code: the same numbers, the speed, and the time to the same accuracy.

    git clone https://github.com/SamsungSAILMontreal/TinyRecursiveModels && pip install einops pydantic
    python benchmarks/official.py TinyRecursiveModels parity speed race

The official optimiser needs CUDA, so the official model is stepped by our port of it.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import yaml

import mullover
from mullover.data.dataset import Dataset
from mullover.data.generated import TRAINING, VALIDATION, generate_pairs
from mullover.models.importing import our_name
from mullover.models.latent.rolls import Roll
from mullover.tasks import get_task
from mullover.training.optimisers import AdamAtan2
from mullover.training.plan import RECIPES, resolve_settings

PAPER = {"hidden_size": 512, "num_heads": 8, "expansion": 4, "L_layers": 2, "H_layers": 0, "H_cycles": 3, "L_cycles": 6}
PAPER |= {"puzzle_emb_ndim": 512, "puzzle_emb_len": 16, "halt_max_steps": 16, "halt_exploration_prob": 0.1}
VARIANTS = {"trm": {"mlp_t": True, "pos_encodings": "none"}, "trm-attention": {"mlp_t": False, "pos_encodings": "rope"}}
SMALL = PAPER | VARIANTS["trm"] | {"hidden_size": 64, "puzzle_emb_ndim": 64, "puzzle_emb_len": 1, "expansion": 2}
SMALL |= {"H_cycles": 1, "L_cycles": 2}


class Official:
    """The official model, loss and puzzle-vector optimiser, stepped as in its pretrain.py."""

    def __init__(self, arch, data, batch, rate=1e-4, decay=1.0, precision="fp32"):
        from models.ema import EMAHelper
        from models.losses import ACTLossHead
        from models.recursive_reasoning.trm import TinyRecursiveReasoningModel_ACTV1
        from models.sparse_embedding import CastedSparseEmbeddingSignSGD_Distributed

        self.data, self.batch, self.rng = data, batch, np.random.default_rng(0)
        layout = data.task.encoding.layout(data.pairs[0][0])
        sizes = {"seq_len": layout.cells, "vocab_size": layout.vocabulary, "num_puzzle_identifiers": 1}
        sizes |= {"batch_size": batch, "forward_dtype": {"fp32": "float32", "bf16": "bfloat16"}[precision]}
        self.model = TinyRecursiveReasoningModel_ACTV1(arch | sizes)
        self.head, self.carry = ACTLossHead(self.model, "stablemax_cross_entropy"), None
        signed = CastedSparseEmbeddingSignSGD_Distributed(self.model.puzzle_emb.buffers(), 1, rate, decay)
        self.average = EMAHelper(0.99)  # in a short run, its 0.999 would still be mostly the initial weights
        self.average.register(self.head)
        self.optimisers = signed, AdamAtan2(self.head.parameters(), rate, decay)

    def rows(self, pairs):
        tokens = [self.data.task.encoding.tokens(puzzle) for puzzle, _ in pairs]
        labels = [t.spell(answer) for t, (_, answer) in zip(tokens, pairs, strict=True)]
        arrays = {"inputs": [t.inputs for t in tokens], "labels": labels, "puzzle_identifiers": [0] * len(pairs)}
        return {name: torch.tensor(np.array(array)) for name, array in arrays.items()}

    def draw(self):
        pairs = []
        for number in self.rng.integers(len(self.data.pairs), size=self.batch):
            puzzle, symmetry = self.data.task.encoding.restate(self.data.pairs[number][0], self.rng)
            pairs.append((puzzle, symmetry.apply(self.data.pairs[number][1])))
        return self.rows(pairs)

    def backward(self, rows):
        self.head.train()
        self.carry, loss, *_ = self.head(carry=self.carry or self.head.initial_carry(rows), batch=rows, return_keys=[])
        (loss / self.batch).backward()
        return loss.item() / self.batch

    def update(self, rows, rate=1e-4):
        self.backward(rows)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        self.average.update(self.head)

    @torch.inference_mode()
    def segments(self, rows, count):
        self.head.eval()
        carry = self.model.initial_carry(rows)
        for _ in range(count):
            carry, outputs = self.model(carry, rows)
            yield outputs


def generated(count, stream=TRAINING, **options):
    task = get_task("sudoku", **options)
    return Dataset(task, "generated", list(generate_pairs(task, count, 0, stream)))


def our_recipe(name, data, **changes):
    return RECIPES[name](resolve_settings(RECIPES[name], data.task, {}, None, None, changes), data, 0, "cpu")


def imported(official, arch, folder):
    """Through a checkpoint as pretrain.py writes it."""
    torch.save({f"_orig_mod.{name}": t for name, t in official.head.state_dict().items()}, folder / "step_1")
    (folder / "all_config.yaml").write_text(yaml.dump({"arch": arch}))
    return mullover.import_model(folder, "sudoku", folder / "model")


def parity(arguments):
    data = generated(2)
    for name, variant in VARIANTS.items():
        torch.manual_seed(0)
        official, encoding = Official(PAPER | variant, data, batch=2), data.task.encoding
        inner = official.model.inner
        for tensor in (inner.q_head.weight, inner.q_head.bias, inner.lm_head.weight, inner.puzzle_emb.weights):
            torch.nn.init.normal_(tensor, std=512**-0.5)
        with tempfile.TemporaryDirectory() as folder:
            model = imported(official, PAPER | variant, Path(folder))
        reasoner = model.reasoner("cpu", precision="fp32")
        rolls, logits, halts = [Roll(1, encoding.tokens(puzzle), 0) for puzzle, _ in data.pairs], [], []
        for theirs in official.segments(official.rows(data.pairs), 16):
            reasoner.run(rolls)
            logits.append(np.abs(np.stack([roll.logits for roll in rolls]) - theirs["logits"].numpy()).max())
            halts.append(np.abs([roll.confidence for roll in rolls] - theirs["q_halt_logits"].numpy()).max())

        recipe, gradients = our_recipe(name, data, batch=2, precision="fp32"), {}
        recipe.network.load_state_dict({key: torch.tensor(array) for key, array in model.tensors.items()})
        recipe.descent.step = lambda *_: None  # keeps the gradients
        our_loss = recipe.update(0, 0)["loss"]
        held = recipe.slots.held
        loss = official.backward(
            {"puzzle_identifiers": torch.zeros(2, dtype=torch.long)} | {n: held[n] for n in ("inputs", "labels")}
        )
        theirs = {our_name(key): parameter.grad for key, parameter in official.head.named_parameters()}
        theirs["prefix"] = inner.puzzle_emb.local_weights.grad.sum(0, keepdim=True)
        for key, parameter in recipe.network.named_parameters():
            gradients[key] = ((parameter.grad - theirs[key]).abs().max().item(), theirs[key].abs().max().item())
        print(
            f"{name}: {model.parameters:,} parameters; largest differences over 16 segments: logits {max(logits):.1e}, "
            f"halting logit {max(halts):.1e}; loss {abs(loss - our_loss):.1e}; "
            f"gradients {max(gap for gap, _ in gradients.values()):.1e}, "
            f"or {max(gap / size for gap, size in gradients.values()):.1e} of their tensor's largest"
        )


def speed(arguments):
    data, batch = generated(8), 8
    for name, variant in VARIANTS.items():
        official = Official(PAPER | variant, data, batch, precision=arguments.precision)
        recipe, rows = our_recipe(name, data, batch=batch, precision=arguments.precision), official.rows(data.pairs)
        reasoner = recipe.export(data).reasoner("cpu", precision=arguments.precision)
        rolls = [Roll(1, data.task.encoding.tokens(puzzle), 0) for puzzle, _ in data.pairs]
        jobs = {
            "official segment": lambda official=official, rows=rows: list(official.segments(rows, 1)),
            "our segment": lambda reasoner=reasoner, rolls=rolls: reasoner.run(rolls),
            "official update": lambda official=official, rows=rows: official.update(rows),
            "our update": lambda recipe=recipe: recipe.update(0, 0),
        }
        seconds = {job: [] for job in jobs}
        for _ in range(4):  # by turns; the first round warms up
            for job, run in jobs.items():
                began = time.perf_counter()
                run()
                seconds[job].append(time.perf_counter() - began)
        print(
            f"{name}, ms a row:",
            ", ".join(f"{job} {1000 * np.median(s[1:]) / batch:.0f}" for job, s in seconds.items()),
        )


def race(arguments):
    """The official code gets the small size, on-the-fly symmetries for free, and its best of several settings."""
    data, unseen = generated(1000, size=6), generated(200, VALIDATION, size=6)
    best = 0.0, 0.0
    for segments, rate in ((16, 3e-3), (8, 3e-3), (4, 3e-3), (4, 6e-3)):
        torch.manual_seed(0)
        official, spent, step = Official(SMALL | {"halt_max_steps": segments}, data, 32, rate, 0.1), 0.0, 0
        while spent < arguments.seconds:
            rows, step, began = official.draw(), step + 1, time.perf_counter()
            official.update(rows, rate * min(step / 50, 1))
            spent += time.perf_counter() - began
        official.average.ema(official.head)
        official.model.config.halt_max_steps, rows = 16, official.rows(unseen.pairs)
        *_, last = official.segments(rows, 16)
        accuracy = (last["logits"].argmax(-1) == rows["labels"]).all(1).float().mean().item()
        print(f"official, {segments} segments, rate {rate}: {accuracy:.1%} after {step} updates, {spent:.0f} s")
        best = max(best, (accuracy, spent))
    for steps in (150, 200, 300, 400, 600, 1000):  # the schedule follows the length, so each is a run of its own
        with tempfile.TemporaryDirectory() as folder:
            options = {"recipe": "repair", "preset": "small", "size": 6, "settings": {"validate_every": steps}}
            training = mullover.train("sudoku", out=folder, steps=steps, device="cpu", **options).config.training
        accuracy, spent = training["validation"]["accuracy"], training["update_seconds"]
        print(f"ours, repair: {accuracy:.1%} after {steps} updates, {spent:.1f} s")
        if accuracy >= best[0]:
            print(json.dumps({"share of the official time": round(spent / best[1], 2)}))
            break


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", help="of the official repository")
    parser.add_argument("checks", nargs="+", choices=["parity", "speed", "race"])
    parser.add_argument("--precision", default="fp32", choices=["fp32", "bf16"], help="of speed")
    parser.add_argument("--seconds", type=float, default=75, help="of each official run in race")
    arguments = parser.parse_args()
    sys.path.insert(0, arguments.clone)
    for check in arguments.checks:
        {"parity": parity, "speed": speed, "race": race}[check](arguments)
