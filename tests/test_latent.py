"""The latent networks: their sizes, their costs, and what each variant computes."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import train_tiny
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import mullover
from mullover.models import devices
from mullover.models.latent.network import Boards, Segment
from mullover.models.latent.noise import Noise, truncate
from mullover.models.latent.rolls import Roll, Shake
from mullover.models.latent.shape import LatentShape
from mullover.models.latent.variants import new_network
from mullover.tasks import get_task
from mullover.training.plan import RECIPES, resolve_settings

TASK = get_task("sudoku")
LATENT = ["trm", "trm-attention", "cgar", "repair", "gram", "eqr", "attractor"]


def tokens_of(text):
    return TASK.encoding.tokens(next(TASK.read([text])).puzzle)


def segment_of(questions, **changes):
    tokens = [tokens_of(question) for question in questions]
    shape = LatentShape(layout=tokens[0].layout, **({"width": 16, "heads": 2, "round_to": 8, "prefix": 2} | changes))
    network, boards = devices.seeded(lambda: new_network(shape), 0), Boards.of(tokens, torch.device("cpu"))
    noise = Noise(torch.arange(len(tokens)))
    return network, Segment(boards, network.begin(boards, noise, torch.float32), noise, shape.depth)


@pytest.mark.parametrize(
    ("recipe", "task", "changes", "parameters", "gigaflops"),
    [
        ("trm", "sudoku", {}, 5_028_866, 25.63),
        ("cgar", "sudoku", {}, 5_028_866, 25.63),
        ("trm-attention", "sudoku", {}, 6_828_034, 28.58),
        ("trm-attention", "maze", {"inner_steps": 4}, 6_822_914, 238.85),
        ("repair", "sudoku", {}, 6_828_034 + (27 + 11) * 512, 81.65),
    ],
)
def test_the_published_sizes(recipe, task, changes, parameters, gigaflops):
    chosen = resolve_settings(RECIPES[recipe], TASK, {}, None, None, changes)
    shape = LatentShape.of(chosen, get_task(task).layout_of({"sudoku": 81, "maze": 900}[task]))
    network = devices.outline(lambda: new_network(shape))
    assert sum(p.numel() for name, p in network.named_parameters() if name != "prefix") == parameters
    assert shape.segment_flops / 1e9 == pytest.approx(gigaflops, abs=0.011)


def reference_segment(weights, shape, inputs, high, low):
    """One row in NumPy, straight from the description of the method."""

    def rms(x, epsilon=1e-5):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)

    def swiglu(x, name):
        gate, up = np.split(x @ weights[f"{name}.up.weight"].T, 2, -1)
        inner = rms(gate * up, 1e-6) if shape.normed_feed_forward and "feed" in name else gate * up
        return inner / (1 + np.exp(-gate)) @ weights[f"{name}.down.weight"].T

    def attend(x, name):
        def turned(head):
            a, b = np.split(rms(head, 1e-6) if shape.qk_norm else head, 2, -1)
            angle = np.arange(len(a))[:, None] * 10000.0 ** (-np.arange(a.shape[1]) / a.shape[1])
            return np.hstack([a * np.cos(angle) - b * np.sin(angle), b * np.cos(angle) + a * np.sin(angle)])

        parts, heads = np.split(x @ weights[f"{name}.qkv.weight"].T, 3 * shape.heads, -1), []
        for head in range(shape.heads):
            query, key, value = parts[head :: shape.heads]
            chances = np.exp(turned(query) @ turned(key).T / math.sqrt(query.shape[1]))
            heads.append(chances / chances.sum(1, keepdims=True) @ value)
        return np.hstack(heads) @ weights[f"{name}.out.weight"].T

    def f(x):
        for block in (f"core.{number}" for number in range(shape.blocks)):
            x = (
                rms(x.T + swiglu(x.T, f"{block}.mix")).T
                if shape.mixing == "mixer"
                else rms(x + attend(x, f"{block}.mix"))
            )
            x = rms(x + swiglu(x, f"{block}.feed"))
        return x

    puzzle = np.vstack([weights["prefix"], np.zeros((shape.prefix - 1, shape.width)), weights["tokens"][inputs]])
    for _ in range(shape.cycles):
        for _ in range(shape.inner_steps):
            low = f(low + high + math.sqrt(shape.width) * puzzle)
        high = f(high + low)
    return high[shape.prefix :] @ weights["logits.weight"].T, high[0] @ weights["halt.weight"][0] + weights[
        "halt.bias"
    ][0]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"mixing": "attention", "positions": "rope"},
        {"mixing": "attention", "positions": "rope", "qk_norm": True, "normed_feed_forward": True},
    ],
)
def test_a_segment_is_what_the_method_says(small_pairs, changes):
    network, run = segment_of([small_pairs[0].question], cycles=2, inner_steps=2, **changes)
    for tensor in (network.halt.weight, network.prefix):
        tensor.detach().copy_(torch.linspace(-1, 1, tensor.numel()).view_as(tensor))
    weights = {name: tensor.double().numpy() for name, tensor in network.state_dict().items()}
    logits, halt = reference_segment(weights, network.shape, run.boards.inputs[0].numpy(), *weights["start"])
    network(run)
    assert np.abs(run.logits[0].detach().numpy() - logits).max() < 1e-4 and abs(run.halt.item() - halt) < 1e-4


@pytest.mark.parametrize("recipe", LATENT)
def test_flops_are_those_that_pytorch_counts(recipe, tmp_path, small_pairs):
    model = train_tiny(tmp_path, recipe, steps=0, cycles=2, tolerance=0.0)
    reasoner, rolls = model.reasoner("cpu"), [Roll(1, tokens_of(pair.question), 0) for pair in small_pairs[:3]]
    boards, noise = Boards.of([roll.tokens for roll in rolls], torch.device("cpu")), Noise(torch.arange(3))
    run = Segment(boards, reasoner.network.begin(boards, noise, torch.float32), noise, reasoner.shape.depth)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter, torch.no_grad():
        reasoner.network(run)
    assert [spent.flops for spent in reasoner.run(rolls)] == [model.info()["flops_per_step"]] * 3
    assert counter.get_total_flops() == 3 * model.info()["flops_per_step"]


def test_only_the_last_cycle_is_differentiated(small_pairs):
    counts = {}
    for cycles in (1, 4):
        network, run = segment_of([small_pairs[0].question], cycles=cycles)
        network(run)
        with FlopCounterMode(display=False) as counter:
            (run.logits.sum() + run.halt.sum()).backward()
        counts[cycles] = counter.get_total_flops()
        assert run.flops[0] == network.shape.segment_flops + counts[cycles]
        assert not any(part.requires_grad for part in run.state)
    assert counts[1] == counts[4]


@pytest.mark.parametrize("recipe", ["trm", "repair", "gram", "eqr", "attractor"])
def test_a_roll_does_not_depend_on_its_batch(recipe, tmp_path, small_pairs):
    reasoner = train_tiny(tmp_path, recipe, steps=3, tolerance=0.05, most_iterations=8).reasoner(
        "cpu", precision="fp32"
    )

    def rolls():
        shakes = [None, Shake("low", 0.3), Shake("new answer"), Shake("shift"), Shake("new low"), Shake("both")]
        return [
            Roll(1, tokens_of(p.question), key, s) for key, (p, s) in enumerate(zip(small_pairs, shakes, strict=False))
        ]

    together, alone = rolls(), rolls()
    for _ in range(2):
        assert reasoner.run(together) == [reasoner.run([roll])[0] for roll in alone]
    assert all(np.allclose(a.logits, b.logits, atol=1e-3) for a, b in zip(together, alone, strict=True))

    again = [replace(rolls()[0], key=key) for key in (1, 2)]
    reasoner.run(again)
    assert np.allclose(again[0].logits, again[1].logits, atol=1e-5) != reasoner.random


def test_each_shake_changes_what_it_says(tmp_path, small_pairs):
    reasoner, tokens = (
        train_tiny(tmp_path, steps=0, width=64).reasoner("cpu", precision="fp32"),
        tokens_of(small_pairs[0].question),
    )
    start = reasoner.network.start.detach()

    def moved(*shake):
        state = reasoner._states([Roll(1, tokens, 0, Shake(*shake))], Boards.of([tokens], torch.device("cpu")))
        return state.high[0] - start[0], state.low[0] - start[1]

    high, low = moved("low", 0.3)
    assert not high.any() and low.std() == pytest.approx(0.3, rel=0.1)
    high, low = moved("shift", 0.5)
    assert torch.allclose(high, high[0]) and torch.allclose(low, low[0]) and not torch.allclose(high, low)
    high, low = moved("new low")
    assert (
        not high.any() and (low + start[1]).std() == pytest.approx(1, rel=0.1) and (low + start[1]).abs().max() < 2.28
    )
    high, low = moved("new answer")
    assert not low.any() and high.any(1).tolist() == [False, *tokens.free]
    assert torch.allclose((high + start[0]).norm(dim=1), start[0].norm())


def test_the_attractor_solves_what_iterating_only_nears_and_each_row_stops_by_itself(small_pairs):
    network, run = segment_of([small_pairs[0].question] * 2, dynamics="attractor", most_iterations=12)
    rates, context = torch.tensor([0.9, -0.8, 0.7, 0.0]).repeat(4), torch.ones(2, 18, 16)
    context[1] = torch.tensor([0.0, 0, 1, 0]).repeat(4)  # one rate alone is solved at once
    network.core.forward = lambda state, context: rates * (state + context)
    solved = network._solve(torch.zeros(2, 18, 16), context, run)
    assert torch.allclose(solved, rates * context / (1 - rates), atol=0.1)  # eleven plain steps would miss by 2.8
    assert run.flops[1] == sum(map(network.shape.iteration_flops, range(4))) < run.flops[0]


def test_grams_posterior_is_for_training_alone(small_pairs):
    network, solving = segment_of([small_pairs[0].question], dynamics="gram")
    torch.nn.init.normal_(network.posterior.down.weight, std=0.1)
    training = segment_of([small_pairs[0].question], dynamics="gram")[1]
    training.labels = tokens_of(small_pairs[0].answer).inputs[None]
    training.labels = torch.tensor(training.labels)
    assert network(solving).penalty is None and network(training).penalty.item() > 0
    (training.halt + training.value).sum().backward()
    taught = {name.split(".")[0] for name, p in network.named_parameters() if p.grad is not None}
    assert taught == {"halt", "value"}


def test_noise_is_standard_and_differs_by_key_and_by_draw():
    noise = Noise(torch.tensor([5, 6, 5]))
    first, second = noise.normal(200, 100).flatten(1), noise.normal(200, 100).flatten(1)
    assert torch.equal(first[0], first[2])
    assert (torch.cov(torch.stack([first[0], first[1], second[0]])) - torch.eye(3)).abs().max() < 0.04
    assert truncate(first).std() == pytest.approx(1, abs=0.02)


def test_a_trained_model_solves_and_halts(latent, small_pairs):
    lines = [",".join(pair) for pair in small_pairs]
    halting, fixed = (mullover.evaluate("sudoku", lines, model=latent, search=s) for s in ("plain", "plain:paper"))
    assert halting.accuracy >= 0.9 and halting.wrong_accepts <= 1
    assert halting.steps["mean"] < 6 and fixed.steps["mean"] == 8
    assert fixed.flops_per_puzzle == 8 * mullover.load(latent).info()["flops_per_step"]


def test_bf16_weights_and_arithmetic_give_the_same_answers(latent, small_pairs, tmp_path):
    mullover.load(latent).in_bf16().save(tmp_path)
    sizes = [(folder / "model.safetensors").stat().st_size for folder in (tmp_path, latent)]
    questions = [pair.question for pair in small_pairs[:10]]
    assert sizes[0] < 0.55 * sizes[1]
    assert all(result.verified for result in mullover.solve("sudoku", questions, model=tmp_path, precision="bf16"))


def test_another_size_of_board_is_named_and_the_rest_go_on(latent, small_pairs, puzzles):
    other, usual = mullover.solve("sudoku", [puzzles[0], small_pairs[0].question], model=latent)
    assert other.status == "invalid" and "takes 4x4 boards, not 9x9" in other.message and usual.verified
