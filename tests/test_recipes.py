"""The published recipes, on tiny real runs."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import TINY, largest_gap, train_tiny
from test_latent import LATENT

import mullover
from mullover import storage
from mullover.data.dataset import read_dataset
from mullover.models import devices
from mullover.models.inspector import InspectorNetwork
from mullover.models.verifier import InspectorShape
from mullover.tasks import get_task
from mullover.training.latent import curricula, losses
from mullover.training.latent.settings import LatentSettings
from mullover.training.latent.slots import Slots
from mullover.training.optimisers import AdamAtan2, SlicedMuon
from mullover.training.plan import RECIPES, resolve_settings


def recipe_on(pairs, name, **changes):
    data = read_dataset(get_task("sudoku"), map(",".join, pairs))
    return RECIPES[name](resolve_settings(RECIPES[name], data.task, {}, "small", None, TINY | changes), data, 0, "cpu")


def interrupt_at(share):
    def progress(now):
        if now.activity == "training" and now.done >= share:
            signal.raise_signal(signal.SIGINT)

    return progress


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [*((name, {}) for name in LATENT), ("repair", {"starts": 2, "rule_weight": 0.3}), ("trm", {"precision": "bf16"})],
)
def test_a_stopped_run_resumes_to_the_same_weights(recipe, changes, tmp_path):
    train_tiny(tmp_path / "whole", recipe, steps=7, **changes)
    options = {"recipe": recipe, "preset": "small", "size": 4, "steps": 7, "settings": TINY | changes}
    with pytest.raises(KeyboardInterrupt):
        mullover.train("sudoku", out=tmp_path / "parts", progress=interrupt_at(0.1), **options)
    assert largest_gap(tmp_path / "whole", tmp_path / "parts") > 0
    mullover.train("sudoku", out=tmp_path / "parts", resume=True)
    assert largest_gap(tmp_path / "whole", tmp_path / "parts") == 0


@pytest.mark.parametrize(
    ("name", "changes"), [("cgar", {}), ("repair", {"starts": 2}), ("gram", {}), ("attractor", {})]
)
def test_accumulating_gives_the_whole_batchs_gradient(name, changes, small_pairs):
    found = []
    for rows in (5, 2):
        recipe = recipe_on(small_pairs, name, batch=5, micro_batch=rows, precision="fp32", **changes)
        recipe.descent.step = lambda *arguments: None
        metrics = [recipe.update(step, 0.9) for step in range(4)]
        found.append((metrics[-1], torch.cat([p.grad.flatten() for p in recipe.network.parameters()])))
    assert found[0][0] == pytest.approx(found[1][0], rel=1e-4)
    assert torch.allclose(found[0][1], found[1][1], rtol=1e-3, atol=1e-5) and found[0][1].any()


def test_two_processes_give_the_same_result_as_one(tmp_path, cli):
    changes = [f"--set={name}={value}" for name, value in (TINY | {"micro_batch": 2, "supervision": "code"}).items()]
    arguments = ["train", "sudoku", "--recipe=repair", "--preset=small", "--size=4", "--device=cpu", *changes]
    arguments += ["--set=final_rate=1.0"]  # so that a shorter run is the start of a longer one
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launch += [
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "-m",
        "mullover",
        *arguments,
        f"--out={tmp_path / 'two'}",
    ]
    assert cli(*arguments, "--steps=2", "--out", tmp_path / "two").returncode == 0
    done = subprocess.run([*launch, "--steps=7", "--resume"], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and done.stdout.count("the best model") == 1, done.stderr
    assert mullover.load(tmp_path / "two" / "last").config.training["processes"] == 2
    mullover.train("sudoku", out=tmp_path / "two", steps=9, resume=True)  # from the state that two processes saved
    train_tiny(tmp_path / "one", "repair", steps=9, micro_batch=2, supervision="code", final_rate=1.0)
    assert largest_gap(tmp_path / "one", tmp_path / "two") < 1e-4


def test_an_untrained_run_holds_no_slots_and_can_be_extended(tmp_path):
    train_tiny(tmp_path / "whole", steps=3)
    train_tiny(tmp_path / "parts", steps=0)
    assert not any("slots" in name for name in storage.load_tensors(tmp_path / "parts" / "checkpoint.safetensors"))
    mullover.train("sudoku", out=tmp_path / "parts", steps=3, resume=True)
    assert largest_gap(tmp_path / "whole", tmp_path / "parts") == 0


def test_resuming_otherwise_names_the_difference(tmp_path):
    train_tiny(tmp_path, steps=1)
    for options, cause in [
        ({"recipe": "cgar"}, "recipe was 'trm' and is now 'cgar'"),
        ({"recipe": "narrower"}, "recipe was 'trm' and is now 'narrower'"),
        ({"settings": {"width": 32}}, "width was 16 and is now 32"),
    ]:
        with pytest.raises(mullover.MulloverError, match=cause):
            mullover.train("sudoku", out=tmp_path, steps=2, resume=True, **options)
    assert mullover.train(
        "sudoku", out=tmp_path, steps=2, resume=True, preset="small", settings={"micro_batch": 1}
    ).config.training


@pytest.mark.parametrize(
    ("recipe", "changes", "cause"),
    [
        ("trm", {"qk_norm": True}, "a mixer has no queries"),
        ("trm-attention", {"width": 18}, "multiple of twice the 2 heads"),
        ("trm", {"cycles": 0}, "cycles must be from 1"),
        ("cgar", {"supervision": "Paper"}, "choose from equal, paper, code"),
        ("repair", {"repair": 12}, "repair must be from 0 to 1"),
        ("trm", {"learning_rate": float("nan")}, "out of range"),
    ],
)
def test_a_wrong_setting_fails_before_any_work(recipe, changes, cause, tmp_path):
    with pytest.raises(mullover.MulloverError, match=cause):
        train_tiny(tmp_path / "run", recipe, **changes)
    assert not (tmp_path / "run").exists()


def test_boards_of_two_sizes_are_refused(pairs, small_pairs, tmp_path):
    large, small = [",".join(pair) for pair in pairs], [",".join(pair) for pair in small_pairs]
    for source, validation, cause in (
        (large + small, None, "holds 4x4 boards:\n  line 2: it is of 9x9"),
        (large, small, "validation ones 4x4"),
    ):
        with pytest.raises(mullover.MulloverError, match=cause):
            mullover.train("sudoku", source, validation=validation, out=tmp_path / "run", recipe="trm", preset="small")


def test_a_run_that_diverges_keeps_the_last_good_weights(tmp_path):
    with pytest.raises(mullover.MulloverError, match=r"not finite at update 2.*last good weights"):
        train_tiny(tmp_path / "run", learning_rate=1e25, weight_decay=0.0, prefix_rate=0.0, ema=0.0)
    train_tiny(tmp_path / "before", steps=0)
    assert largest_gap(tmp_path / "run", tmp_path / "before") == 0 and mullover.load(tmp_path / "run")


def test_the_average_forgets_the_initial_weights_in_a_short_run(small_pairs):
    recipe = recipe_on(small_pairs, "trm", ema=0.999)
    initial = recipe.network.tokens.detach().clone()
    for step in range(40):
        recipe.update(step, 0)
    average, latest = recipe.descent.average["tokens"], recipe.network.tokens.detach()
    assert 0 < (average - latest).norm() < 0.25 * (initial - latest).norm()
    assert torch.equal(recipe.descent.average["prefix"], recipe.network.prefix)


def test_stablemax_and_its_gradient_where_a_select_fails():
    logits = torch.tensor([-3.0, -1.0, 0.0, 1.0, 4.0], requires_grad=True)
    weights, slopes = np.array([1 / 4, 1 / 2, 1, 2, 5]), np.array([1 / 16, 1 / 4, 1, 1, 1])
    chances = losses.log_stablemax(logits)
    chances[3].backward()
    assert np.allclose(chances.exp().detach(), weights / weights.sum())
    assert np.allclose(logits.grad, np.eye(5)[3] / 2 - slopes / weights.sum())


def test_the_rule_loss_counts_each_digit_in_each_unit(small_pairs):
    task = get_task("sudoku")
    puzzle = next(task.read([small_pairs[0].question])).puzzle
    tokens = task.encoding.tokens(puzzle)
    labels = torch.tensor(tokens.spell(task.read_answer(puzzle, small_pairs[0].answer)))[None]

    def loss(answer):
        chances = torch.nn.functional.one_hot(answer, 6).float().log()
        return losses.rule_loss(chances, labels, torch.tensor(tokens.places)[None], (4, 4, 4)).item()

    one_wrong = labels.clone()
    one_wrong[0, 0] = 2 + (labels[0, 0] - 1) % 4
    assert loss(labels) == 0 and loss(7 - labels) == 0  # any valid board
    assert loss(one_wrong) == pytest.approx(3 * 2 / (12 * 5))


def test_cgars_depths_and_weights():
    paper = LatentSettings(curriculum=True, supervision="paper")
    assert [curricula.depth_at(paper, done) for done in (0, 0.29, 0.3, 0.59, 0.6, 1)] == [(1, 2)] * 2 + [(2, 4)] * 2 + [
        (3, 6)
    ] * 2
    assert curricula.depth_at(LatentSettings(), 0) == (3, 6)
    counts, halted = np.array([1, 2, 8]), np.array([False, False, True])
    assert np.allclose(
        curricula.supervision_weights(paper, counts, halted), np.array([0.7, 0.49, 1]) / 3.3223, atol=1e-4
    )
    assert np.allclose(curricula.supervision_weights(LatentSettings(supervision="code"), counts, halted), 0.7**3)
    assert (curricula.supervision_weights(LatentSettings(), counts, halted) == 1).all()


def test_the_curriculum_saves_the_flops_that_it_should(tmp_path):
    depth = {"cycles": 3, "inner_steps": 6, "validate_every": 10}
    cgar, trm = (
        train_tiny(tmp_path / name, name, steps=10, **depth).config.training["flops"] for name in ("cgar", "trm")
    )
    assert trm / cgar == pytest.approx(35 / 22.7, rel=0.01)


def test_slots_halt_when_sure_unless_they_explore():
    slots, rng = Slots(LatentSettings(batch=4000), range(4000), {}), np.random.default_rng(0)
    slots.count_segment(np.ones(4000, bool), 16, rng)
    assert slots.halted.mean() == pytest.approx(0.9, abs=0.02)
    assert len(slots.free()) == (slots.counts == 0).sum()
    slots.counts[:] = np.arange(4000) % 16
    slots.count_segment(np.zeros(4000, bool), 16, rng)
    assert np.array_equal(slots.halted, slots.counts == 16)


def test_a_slot_carries_its_puzzle_and_state_until_it_halts(small_pairs):
    recipe, seen = recipe_on(small_pairs, "trm"), []
    for step in range(4):
        recipe.update(step, 0)
        seen.append({name: tensor.clone() for name, tensor in recipe.slots.held.items()})
    assert [torch.equal(seen[0]["inputs"], later["inputs"]) for later in seen] == [True, True, True, False]
    assert not torch.equal(seen[0]["high"], seen[1]["high"])
    task, shown = get_task("sudoku"), [get_task("sudoku").write_tokens(row.numpy()) for row in seen[0]["inputs"]]
    assert not set(shown) <= {pair.question for pair in small_pairs}  # restated
    for question, labels in zip(shown, seen[0]["labels"], strict=True):
        assert task.check(next(task.read([question])).puzzle, labels.numpy() - 2)


def test_repair_spoils_free_cells_at_the_published_rate(pairs):
    recipes = [recipe_on(pairs, "repair", batch=200, repair=chance) for chance in (0.0, 0.5)]
    for recipe in recipes:
        recipe.update(0, 0)
    clean, spoiled = (recipe.slots.held["answer"][:, 0] for recipe in recipes)
    given = recipes[0].slots.held["inputs"] > 1
    assert torch.equal(spoiled[given], recipes[0].slots.held["inputs"][given]) and spoiled.min() >= 2
    assert (clean != spoiled).any(1).float().mean() == pytest.approx(0.5, abs=0.1)
    assert (clean != spoiled)[~given].float().mean() == pytest.approx(0.5 * 12 / 81 * 8 / 9, rel=0.2)


def test_the_winner_takes_all(small_pairs):
    recipe, each = recipe_on(small_pairs, "repair", starts=3), []
    scoring = recipe._losses
    recipe._losses = lambda run, labels: each.append(scoring(run, labels)) or each[-1]
    metrics, held = recipe.update(0, 0), recipe.slots.held
    assert metrics["answer_loss"] == pytest.approx(each[0]["answer_loss"].view(4, 3).min(1).values.mean().item())
    assert torch.equal(held["high"][:, 0], held["high"][:, 2]) and not torch.equal(held["low"][:, 0], held["low"][:, 2])


def test_adam_atan2_follows_its_formula():
    weight, mean, square = torch.ones(3, requires_grad=True), 0, 0
    optimiser, expected = AdamAtan2([weight], lr=0.1, weight_decay=1.0), np.ones(3)
    for step, gradient in enumerate(np.array([[1, -2, 0], [3, 1, 0]], np.float32), 1):
        weight.grad = torch.tensor(gradient)
        optimiser.step()
        mean, square = 0.9 * mean + 0.1 * gradient, 0.95 * square + 0.05 * gradient**2
        expected = 0.9 * expected - 0.1 / (1 - 0.9**step) * np.arctan2(mean, np.sqrt(square / (1 - 0.95**step)))
    assert np.allclose(weight.detach(), expected, atol=1e-6)


@pytest.mark.parametrize("slices", [1, 6])
def test_sliced_muon_is_pytorchs_on_each_slice(slices):
    generator, ours = torch.Generator().manual_seed(0), torch.zeros(48, 16, requires_grad=True)
    theirs = [torch.zeros(48 // slices, 16, requires_grad=True) for _ in range(slices)]
    optimisers = (
        SlicedMuon([ours], 1.0, 0.1, momentum=0.6, slices=slices, dtype=torch.float32, rounds=3),
        torch.optim.Muon(theirs, 1.0, 0.1, momentum=0.6, ns_steps=3),
    )
    for _ in range(2):
        ours.grad = torch.randn(48, 16, generator=generator)
        for part, gradient in zip(theirs, ours.grad.chunk(slices), strict=True):
            part.grad = gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - torch.cat(theirs)).norm() < 0.05 * ours.norm()  # theirs is in bf16


def test_the_structured_verifier_has_its_published_size():
    shape = InspectorShape(layout=get_task("sudoku").layout_of(81), structured=True, masking=False)
    assert sum(p.numel() for p in devices.outline(lambda: InspectorNetwork(shape)).parameters()) == 823_298


@pytest.mark.parametrize(("recipe", "steps", "least"), [("verifier", 400, 0.95), ("verifier-ics", 120, 0.8)])
def test_a_verifier_learns_and_judges(recipe, steps, least, latent, small_pairs, tmp_path):
    settings = {"solver": str(latent), "generated_puzzles": 200, "validation_puzzles": 40, "solver_puzzles": 60}
    settings |= {"validate_every": 1000} | ({"width": 24, "heads": 2} if recipe == "verifier" else {})
    options = {"recipe": recipe, "preset": "small", "size": 4, "steps": steps, "settings": settings, "out": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        mullover.train("sudoku", progress=interrupt_at(0.01), **options)
    verifier = mullover.train("sudoku", out=tmp_path, resume=True)
    assert verifier.config.training["validation"]["auc"] > least
    rows = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert ("blank_loss" in rows[0]) == (recipe == "verifier")

    lines = [",".join(pair) for pair in small_pairs[:20]]
    alone = mullover.evaluate("sudoku", lines, model=latent, search="plain", judge="checker")
    judged = mullover.evaluate("sudoku", lines, model=latent, search="depth", verifier=tmp_path, budget=30)
    assert judged.judge == "verifier" and judged.steps["mean"] > alone.steps["mean"] and judged.wrong_accepts <= 1
    with pytest.raises(mullover.MulloverError, match="is a verifier"):
        mullover.solve("sudoku", lines, model=tmp_path)


def test_fine_tuning_needs_a_solver_of_the_same_boards(latent, tmp_path):
    for settings, cause in (
        ({}, "name one"),
        ({"solver": "sudoku"}, "latent reasoner"),
        ({"solver": str(latent)}, "4x4"),
    ):
        with pytest.raises(mullover.MulloverError, match=cause):
            mullover.train(
                "sudoku",
                out=tmp_path,
                recipe="verifier-ics",
                size=6,
                settings={"generated_puzzles": 5, "validation_puzzles": 5} | settings,
            )
