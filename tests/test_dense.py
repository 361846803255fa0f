"""The narrower's GPU path, run on the CPU: against the compiled machine, and for what a GPU needs of it."""

import itertools
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from test_kernel import CASES, shading
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

import mullover
from mullover.data.dataset import read_dataset
from mullover.data.sources import read_entries
from mullover.kernels import fused, stepwise
from mullover.kernels.machine import EVENTS, KEY, STATUS, Move, Policy, Status, new_tree, with_room
from mullover.kernels.wiring import wire
from mullover.models.dense import ON_CPU, machine, stepping
from mullover.models.dense.slots import Slots
from mullover.models.dense.stepping import Stepper
from mullover.models.dense.tables import covering, mould_of
from mullover.models.dense.view import gather, read
from mullover.models.devices import seeded
from mullover.models.narrower import Narrowing
from mullover.models.network import Network, join
from mullover.models.shape import Shape
from mullover.solver import Solver
from mullover.tasks import get_task
from mullover.tasks.structure import Regions, Structure
from mullover.training.dense.trials import look_ahead
from mullover.training.narrowing import NarrowerRecipe, NarrowerSettings

CPU, META = torch.device("cpu"), torch.device("meta")
SIZES = {
    "sudoku": (4, 6, 9),
    "maze": (6, 10),
    "lightup": (5, 7),
    "nurikabe": (4, 5),
    "tapa": (4, 5),
    "heyawake": (5, 7),
}

JUMPY = Policy(drop_below=-1.0, alarm_above=1.0, caution=1.0, patience=1, restart_after=4, forgetfulness=0.3)
POLICIES = {
    "best branch": JUMPY._replace(patience=2, fewest_drops=9, most_trees=3),
    "both sides": JUMPY._replace(both_sides=True, grudge=1.0, skip_settled=False, restart_after=20),
    "surest": JUMPY._replace(surest=True, loudest=True, most_failures=12),
}
BOARDS = {name: boards for name, boards in CASES.items() if "sudoku" not in name}
BOARDS["groups"] = lambda: [_posed("sudoku", size=4, givens=givens) for givens in (4, 6, 9)]
BOARDS["neighbours"] = lambda: [_posed("maze", size=size) for size in (5, 7)]


def _posed(name, **options):
    task = get_task(name, **options)
    puzzle, _ = task.generate(np.random.default_rng(0))
    return replace(task.encoding.structure(puzzle), waves=None), task.encoding.candidates(puzzle)


def loaded(boards, device=CPU, traced=True):
    searches = [(wire(s), new_tree(wire(s), live, 16, 2**55 + n, traced=traced)) for n, (s, live) in enumerate(boards)]
    network = seeded(lambda: Network(Shape(boards[0][0].signature, 16, 32, 2)), 0).requires_grad_(False)
    slots = Slots(
        covering(mould_of(wiring) for wiring, _ in searches), network.shape, len(boards), device, traced=traced
    )
    slots.load(range(len(boards)), searches)
    return searches, network.to(device), slots


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("case", BOARDS)
def test_the_twin_makes_the_compiled_machines_moves(case, policy):
    """Both get the same scores, drawn so that every move is made. The network is held to the plain one on the way."""
    policy, rng, moves = POLICIES[policy], torch.Generator().manual_seed(0), set()
    searches, network, slots = loaded(BOARDS[case]())
    mould, tables, trees = slots.mould, slots.tables, slots.trees
    for turn in range(56):
        trees = machine.back_out(trees, slots.saved, trees.status == machine.FINISHED)
        trees, view, active = machine.look(mould, tables, policy, trees, trees.status != machine.GAVE_UP)
        true = read(network, mould, tables, view, trees.latent)
        scores, alarm, alarms = (torch.randn(x.shape, generator=rng) for x in (true.scores, true.alarm, true.alarms))
        reading = replace(
            true, scores=scores + torch.where(scores < -1.2 - turn % 2, -2, 2), alarm=alarm, alarms=alarms - 1.5
        )
        trees = machine.narrow(mould, tables, policy, trees, view, reading, active)
        trees = machine.react(mould, policy, trees, slots.saved, view, reading, active)

        for slot in np.flatnonzero(active):
            wiring, tree = searches[slot] = searches[slot][0], with_room(searches[slot][1])
            stepwise.look(wiring, policy, tree)
            nodes = tree.graph.nodes[: tree.graph.size[0]].astype(int)
            assert nodes.tolist() == np.flatnonzero(view.shown[slot]).tolist()
            boards = join([(wiring, tree)], CPU)
            plain = network(boards, boards.latent)
            torch.testing.assert_close(true.latent[slot, nodes], plain.latent, atol=1e-4, rtol=0)
            torch.testing.assert_close(true.alarm[slot], plain.alarm[0], atol=1e-3, rtol=0)

            tree.latent[nodes], tree.alarm[0] = reading.latent[slot, nodes].numpy(), reading.alarm[slot].item()
            tree.graph.scores[:, : len(nodes)] = reading.scores[slot, nodes].T.numpy()
            tree.graph.alarms[: len(nodes)] = reading.alarms[slot, nodes // wiring.values].numpy()
            stepwise.narrow(wiring, policy, tree)
            stepwise.react(wiring, policy, tree)
            assert [int(counter[slot]) for counter in trees[: KEY + 1]] == tree.counters.tolist()
            for name in ("gone", "best", "trouble"):
                assert getattr(trees, name)[slot, : len(getattr(tree, name))].tolist() == getattr(tree, name).tolist()
            events = tree.events[: tree.counters[EVENTS]].tolist()
            assert trees.events[slot, : len(events)].tolist() == events
            moves |= {move for _, move, _ in events}
            tree.counters[EVENTS] = trees.recorded[slot] = 0
    assert moves == set(Move)


def test_regions_that_take_more_than_one_look_are_waited_for():
    count, rng = 1000, np.random.default_rng(0)
    order, links = rng.permutation(count), np.full((count, 2), -1)
    links[order[1:], 0], links[order[:-1], 1] = order[:-1], order[1:]
    _, _, slots = loaded([(Structure(count, 2, (Regions("chain", links, 1),)), np.ones((count, 2), bool))])
    trees, looks = slots.trees, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mullover.models.dense.view._rounds", lambda variables: 2)
        while not any(looks):
            trees, view, active = machine.look(slots.mould, slots.tables, Policy(), trees, torch.ones(1, dtype=bool))
            looks.append(active.item())
    assert len(looks) > 1 and not view.parents[0, 0, :count].any()
    assert gather(slots.mould, slots.tables, trees.gone, trees.parents, True).ready.item()


@pytest.mark.parametrize("task", SIZES)
def test_each_shipped_narrower_gives_the_same_answers(task):
    questions = [pair.question for size in SIZES[task] for pair in mullover.generate(task, 2, size=size, seed=3)]
    ours, theirs = (mullover.solve(task, questions, device=device, trace=True) for device in (ON_CPU, "cpu"))
    assert all(result.verified for result in ours) and [r.answer for r in ours] == [r.answer for r in theirs]
    assert sum(a.trace == b.trace for a, b in zip(ours, theirs, strict=True)) >= len(ours) - 1  # rounding may tip one


class Choosy(mullover.Judge):
    name = "choosy"

    def score(self, attempt, proposal):
        return len(attempt.seen) - 2.5


@pytest.mark.parametrize(
    "options", [{"budget": 7}, {"judge": Choosy()}, {"model": ["sudoku", "sudoku"], "budget": 40}, {"judge": "model"}]
)
def test_slots_are_refilled_and_searches_resumed(options, small_pairs):
    questions = [*(pair.question for pair in small_pairs[:20]), "." * 16, "12" + "." * 14, "1" * 16, "12.....3..4....."]
    solver = Solver("sudoku", device=ON_CPU, **options)
    solver.engine.reasoner.batch, solver.engine.reasoner.memory = 12, 10**5
    ours = [result for _, result in solver.run(read_entries(solver.task, questions))]
    theirs = mullover.solve("sudoku", questions, **options)
    assert [(r.status, r.answer, r.steps) for r in ours] == [(r.status, r.answer, r.steps) for r in theirs]
    assert not solver.engine.reasoner._seats


def test_flops_are_those_that_are_run_and_do_not_depend_on_the_batch(puzzles, small_pairs):
    solver = Solver("sudoku", device=ON_CPU, budget=12)
    with FlopCounterMode(display=False) as counter:
        results = [result for _, result in solver.run(read_entries(solver.task, puzzles[:4]))]
    assert sum(result.flops for result in results) == counter.get_total_flops()
    mixed = mullover.solve("sudoku", [puzzles[0], small_pairs[0].question], device=ON_CPU, budget=12)
    assert mixed[0].flops == results[0].flops > mixed[1].flops


def test_a_budget_in_flops_gets_one_warning(small_pairs, caplog):
    mullover.solver._warn_once.cache_clear()
    questions, flops = [pair.question for pair in small_pairs[:2]], {"flops": 1e6}
    for device, budget, warnings in (("cpu", flops, 0), (ON_CPU, {"budget": 2}, 0), *[(ON_CPU, flops, 1)] * 2):
        mullover.solve("sudoku", questions, device=device, **budget)
        assert caplog.text.count("a budget in FLOPs") == warnings


class DeviceOnly(TorchDispatchMode):
    """The meta device has no values, so it refuses any wait for one. This refuses any tensor from the host too."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        tensors = [x for x in tree_leaves((arguments, options, result)) if isinstance(x, torch.Tensor)]
        assert all(tensor.is_meta for tensor in tensors), function
        return result


@pytest.mark.parametrize(("case", "policy"), [("groups", "surest"), ("every relation", "both sides")])
def test_a_step_never_waits_for_the_device(case, policy):
    _, network, slots = loaded(BOARDS[case](), META)
    step = Stepper(network, POLICIES[policy], slots.mould, 1).bound_to(slots)
    with DeviceOnly():
        step()
        with pytest.raises((RuntimeError, NotImplementedError)):
            slots.until.max().item()


def test_a_step_compiles_whole_and_once_for_any_number_of_slots_and_solvers(caplog):
    graphs, ends = [], []

    def backend(graph, examples):
        graphs.append(graph)
        return graph

    for chosen in (None, backend, backend):
        _, network, slots = loaded([shading(4), shading(5), shading(5)], traced=False)
        stepper = Stepper(network, POLICIES["both sides"], slots.mould, 1, chosen)
        for count in (16, 4):
            slots = slots.resized(range(3), count)
            step = stepper.bound_to(slots)
            slots.until[:3] += 3
            for _ in range(3):
                step()
        ends.append(slots.trees)
    assert len(graphs) == caplog.text.count("Compiling the search") == 1 and ends[0].steps.tolist()[2:] == [6, 0]
    torch.testing.assert_close(ends[1:], [ends[0]] * 2)


@pytest.mark.parametrize(
    ("failing", "lost"),
    [
        ({"first compile"}, ["compiled"]),
        ({"resize"}, ["compiled"]),
        ({"recording compiled"}, ["compiled"]),
        ({"recording compiled", "recording plain"}, ["compiled", "recorded"]),
    ],
)
def test_the_plain_step_takes_over_after_any_failure(failing, lost, monkeypatch, caplog):
    """The compiler and the recorder are stand-ins."""
    _, network, slots = loaded(BOARDS["groups"](), traced=False)
    stepper = Stepper(network, Policy(), slots.mould, 1, "eager")

    def compiled(*arguments):
        if ("first compile" if len(arguments[-1]) == 16 else "resize") in failing:
            raise torch._dynamo.exc.FailOnRecompileLimitHit("too often")
        stepper.step(*arguments)

    def recorded(step, device):
        if ("recording compiled" if stepper._compiled else "recording plain") in failing:
            raise ValueError("no capture")
        return step

    monkeypatch.setattr(torch, "compile", lambda *_, **__: compiled)
    monkeypatch.setattr(stepping, "_recorded", recorded)
    for count in (16, 4, 8):
        slots = slots.resized(range(3), count)
        slots.device = torch.device("cuda")
        step, slots.device = stepper.bound_to(slots), CPU
        slots.until[0] += 1
        step()
    assert slots.trees.steps[0] == 3 and [message.split()[4].strip(",") for message in caplog.messages] == lost


def test_only_a_search_that_has_lasted_is_compiled(monkeypatch, small_pairs):
    questions, compiled = [pair.question for pair in small_pairs[:4]], []
    would_compile = Stepper.would_compile
    many = SimpleNamespace(device=torch.device("cuda"), count=512)
    monkeypatch.setattr(Stepper, "would_compile", lambda self, slots: would_compile(self, many))
    monkeypatch.setattr(torch, "compile", lambda step, **_: compiled.append(step) or step)
    monkeypatch.setattr("mullover.models.dense.narrower.time", SimpleNamespace(perf_counter=itertools.count().__next__))
    for seconds, times in ((1000, 0), (1, 1)):  # by that clock, a poll takes a second
        monkeypatch.setattr(Stepper, "compile_after", seconds)
        results = mullover.solve("sudoku", [*questions, "." * 16], device=ON_CPU)
        assert all(result.verified for result in results) and len(compiled) == times


def recipe(pairs, device, **changes):
    data = read_dataset(get_task("sudoku"), map(",".join, pairs))
    return NarrowerRecipe(NarrowerSettings(**changes), data, 1, device)


def taught(pairs, device, **changes):
    made = recipe(pairs, device, **changes)
    made.network.load_state_dict({name: torch.tensor(a) for name, a in mullover.load("sudoku").tensors.items()})
    return made


def test_an_update_has_the_hosts_losses_and_gradients(pairs):
    changes = {"batch": 6, "unroll": 3, "head_starts": 0.6, "false_starts": 0.6, "place_weight": 0.1, "mark": 2}
    changes |= {"policy": Policy(alarm_above=99.0, drop_below=-9.0, patience=1, fewest_drops=99)}
    found = []
    for device in ("cpu", ON_CPU):
        made = recipe(pairs, device, **changes)
        made._flops = 0
        losses = made._losses(0, made._rng(1))
        sum(weight * value for weight, value in losses.values()).backward()
        found.append(({name: loss.value for name, loss in losses.items()}, [p.grad for p in made.network.parameters()]))
    assert made.dense.going.all() and made.dense.boards.trees.guesses.all() and "place" in losses
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-3)


def test_searches_are_put_back_on_the_way_as_on_the_host(pairs):
    changes = {"batch": 6, "unroll": 14, "longest_astray": 2, "policy": Policy(patience=1, fewest_drops=99)}
    host, dense = (taught(pairs, device, **changes) for device in ("cpu", ON_CPU))
    first = list(host.episodes.current)
    for made in (host, dense):
        made.update(0, 0)
    assert [a is b for a, b in zip(first, host.episodes.current, strict=True)] == dense.dense.going.tolist()
    trees = dense.dense.boards.trees
    assert (trees.guesses > trees.depth)[dense.dense.going].any()
    for slot in np.flatnonzero(dense.dense.going):
        assert trees.gone[slot].tolist() == first[slot].tree.gone.tolist()
        assert dense.dense.astray[slot] == first[slot].astray


def test_trial_guesses_get_as_far_as_on_the_host(puzzles):
    model, task = mullover.load("sudoku"), get_task("sudoku")
    host, puzzle = model.reasoner(), next(task.read(puzzles)).puzzle
    wiring, live = wire(task.encoding.structure(puzzle)), task.encoding.candidates(puzzle)
    work, spare = Narrowing(5, wiring, new_tree(wiring, live, 16, 0)), new_tree(wiring, live, 16, 0)
    slots = Slots(mould_of(wiring), host.shape, 1, CPU)
    slots.load([0], [(wiring, work.tree)])
    host.run([work])
    assert work.tree.counters[STATUS] == Status.NARROWING.value
    gone, latent = torch.tensor(work.tree.gone)[None], torch.tensor(work.tree.latent)[None]
    nodes = machine.open_nodes(slots.mould, gone)[0].nonzero()[:60:6].T.contiguous()
    ours = look_ahead(model.reasoner(ON_CPU).network, host.policy, slots, torch.tensor([0]), gone, latent, nodes, 3)
    arrays = gone[0].numpy(), latent[0].numpy(), nodes[0].numpy()
    theirs = fused.look_ahead(host.weights, wiring, host.policy, *arrays, spare, host.workspace(wiring), 3)
    assert ours[0].tolist() == theirs.tolist() and len(np.unique(theirs)) > 5


def test_an_updates_steps_and_gradients_never_wait_for_the_device(small_pairs, monkeypatch):
    monkeypatch.setattr("mullover.training.narrowing.find_device", lambda name: META)
    monkeypatch.setattr("mullover.training.dense.searches.step_flops", lambda mould, weights: 1)
    monkeypatch.setattr("mullover.training.dense.searches.to_arrays", lambda tensors: mullover.load("sudoku").tensors)
    made = recipe(small_pairs, "meta", batch=4, unroll=2, place_weight=0.1)
    with DeviceOnly():
        losses, _ = made.dense.losses(Policy(), branching=True, key=5)
        sum(loss.value for loss in losses.values()).backward()
    assert all(parameter.grad is not None for parameter in made.network.parameters())


def train(out, steps, device=ON_CPU, **options):
    settings = {"generated_puzzles": 200, "validation_puzzles": 20, "validation_budget": 100, "batch": 8}
    settings |= {"branch.after": 6, "branch.trials": 2, "branch.steps": 1}
    return mullover.train("sudoku", out=out, size=4, steps=steps, device=device, settings=settings, **options)


def test_it_learns(tmp_path, small_pairs):
    questions = [pair.question for pair in small_pairs]
    before, after = (
        mullover.evaluate("sudoku", questions, model=train(tmp_path / str(steps), steps), budget=30)
        for steps in (0, 150)
    )
    assert before.accuracy < 0.2 and after.accuracy > 0.9


def test_resuming_is_exact_and_a_run_can_change_its_device(tmp_path):
    train(tmp_path / "whole", 14)
    train(tmp_path / "parts", 9)
    train(tmp_path / "parts", 14, resume=True)
    whole, parts = (mullover.load(tmp_path / name / "last") for name in ("whole", "parts"))
    assert all((whole.tensors[name] == parts.tensors[name]).all() for name in whole.tensors)
    for steps, device in ((15, "cpu"), (16, ON_CPU)):
        train(tmp_path / "parts", steps, device, resume=True)
        training = mullover.load(tmp_path / "parts" / "last").config.training
        assert training["steps"] == steps and ("dense" in training["hardware"]) == (device == ON_CPU)


def test_searches_that_need_the_host_stay_there(pairs, small_pairs, caplog):
    made = recipe([*small_pairs[:4], *pairs[:4]], ON_CPU, batch=2)
    assert np.isfinite(made.update(0, 0)["loss"]) and "dense" not in made.hardware
    assert "stay on the host, because the puzzles differ" in caplog.text


def test_the_benchmark_runs(monkeypatch, capsys):
    script = str(Path(__file__).parent.parent / "benchmarks" / "device.py")
    monkeypatch.setattr("sys.argv", [script, "--device=cpu", "--puzzles=2", "--batches=2", "--updates=1"])
    monkeypatch.setattr(Stepper, "compile_after", Stepper.compile_after)  # the script changes it
    runpy.run_path(script, run_name="__main__")
    printed = capsys.readouterr().out
    assert "2 have the CPU kernel's answer" in printed and "training, batch 2" in printed
