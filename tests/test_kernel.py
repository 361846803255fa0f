"""The fused kernel against the plain network, and the graph that both read."""

import numba
import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import mullover
from mullover.kernels import simd, stepwise
from mullover.kernels import waves as wave_kernel
from mullover.kernels.machine import DEPTH, EXHAUSTED, Policy, new_tree
from mullover.kernels.wiring import wire
from mullover.models.compiled import CompiledNetwork
from mullover.models.narrower import FusedNarrower, Narrowing
from mullover.models.network import Network, join
from mullover.models.plain import PlainNarrower
from mullover.models.shape import Shape
from mullover.tasks.maze import Mazes
from mullover.tasks.structure import Groups, Neighbours, Regions, Structure
from mullover.tasks.sudoku import Sudoku


def shading(side, carried=True, overlaps=2):
    """A two-valued board with every sort of relation, as pencil puzzles and mazes need."""
    index = np.pad(np.arange(side * side).reshape(side, side), 1, constant_values=-1)
    around = np.stack([np.roll(index, -step, axis)[1:-1, 1:-1].ravel() for axis in (0, 1) for step in (1, -1)], 1)
    cell = np.arange(2 * side * side) // 2
    relations = (
        Neighbours("below", around[:, 0]),
        Groups("room", np.where(cell % 3, cell // side, -1), pool="max"),
        Neighbours("level", around[:, 2:], pool="max"),
        Regions("possible", around, 1, assembly="all possible"),
        Regions("certain", around, 1, decided_only=True, pool="soft"),
        Regions("with rim", around, 1, decided_only=True, rim=True),
        Groups("overlapping", (cell[:, None] + 2 * np.arange(overlaps)) // 2, pool="sum"),
    )
    rng = np.random.default_rng(side)
    live = np.array([[1, 1], [1, 0], [0, 1]], bool)[rng.integers(3, size=side * side)]
    return Structure(side * side, 2, relations, rng.normal(size=(len(cell), 3)), carried), live


def sudoku(box):
    task = Sudoku(box=box)
    puzzle, _ = task.generate(np.random.default_rng(0))
    return task.encoding.structure(puzzle), task.encoding.candidates(puzzle)


def tapa(side):
    task = mullover.tasks.get_task("tapa", size=side)
    puzzle, _ = task.sketch(np.random.default_rng(0))
    return task.encoding.structure(puzzle), task.encoding.candidates(puzzle)


def both(structure, width=16, hidden=16, rounds=1, **policy):
    torch.manual_seed(0)
    shape, policy = Shape(structure.signature, width, hidden, rounds), Policy(alarm_above=99.0, **policy)
    tensors = {name: value.numpy() for name, value in Network(shape).state_dict().items()}
    return FusedNarrower(shape, policy, tensors, 1), PlainNarrower(shape, policy, tensors, "cpu")


def requests(boards, width):
    return [Narrowing(1, wire(s), new_tree(wire(s), live, width, key=0)) for s, live in boards]


CASES = {
    "sudoku of every size": lambda: [sudoku(box) for box in ("2x2", "3x2", "3x3", "4x4")],
    "every relation": lambda: [shading(5), shading(7)],
    "copies of clues": lambda: [tapa(5), tapa(6)],
    "tables of different widths": lambda: [shading(4), shading(5, overlaps=3)],
    "no carried latent": lambda: [shading(4, carried=False)],
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("width", "hidden", "rounds"), [(16, 16, 1), (32, 48, 3)])
def test_the_kernel_computes_the_plain_network(case, width, hidden, rounds):
    boards = CASES[case]()
    fused, plain = both(boards[0][0], width, hidden, rounds, patience=99)
    ours, theirs = requests(boards, width), requests(boards, width)
    for _ in range(3):
        assert fused.run(ours) == plain.run(theirs)
        for a, b in ((x.tree, y.tree) for x, y in zip(ours, theirs, strict=True)):
            rows = a.graph.size[0]
            assert rows == b.graph.size[0] > 0 and np.abs(a.latent).max() > 0.05
            np.testing.assert_allclose(a.latent, b.latent, atol=1e-4)
            np.testing.assert_allclose(a.graph.scores[:, :rows], b.graph.scores[:, :rows], atol=5e-4)
            np.testing.assert_allclose(a.graph.alarms[:rows], b.graph.alarms[:rows], atol=5e-4)
            np.testing.assert_allclose(a.alarm, b.alarm, atol=5e-4)


@pytest.mark.parametrize("case", CASES)
def test_the_backward_kernel_gives_the_plain_networks_gradients(case):
    searches = [(request.wiring, request.tree) for request in requests(CASES[case](), 32)]
    for wiring, tree in searches:
        stepwise.look(wiring, Policy(), tree)
    boards, gradients = join(searches, torch.device("cpu")), []
    for kind in (Network, CompiledNetwork):
        torch.manual_seed(0)
        network = kind(Shape(CASES[case]()[0][0].signature, 32, 48, 3))
        latent = torch.rand_like(boards.latent).requires_grad_()
        reading = network(boards, network(boards, latent).latent)
        sum(
            (part * torch.randn_like(part)).sum() for part in (reading.scores, reading.alarm, reading.alarms)
        ).backward()
        gradients.append([latent.grad, *(parameter.grad for parameter in network.parameters())])
    assert sum(plain.norm() == 0 for plain in gradients[0]) <= 2  # an open board has no shaded region yet
    for plain, compiled in zip(*gradients, strict=True):
        assert (plain - compiled).norm() <= 2e-3 * plain.norm()


def test_the_wave_kernel_gives_the_plain_layers_slopes_and_gradients():
    puzzle, _ = Mazes(size=12).generate(np.random.default_rng(0))
    waves, found = Mazes.encoding.structure(puzzle).waves, []
    for kind in (Network.wave_layer, CompiledNetwork.wave_layer):
        torch.manual_seed(0)
        layer = kind(2, 3)
        slopes = layer.of(waves)
        (slopes * torch.randn_like(slopes)).sum().backward()
        found.append((slopes.detach(), layer.fade.grad))
    tensors = (layer.source.detach().numpy(), layer.fade.detach().numpy())
    np.testing.assert_allclose(wave_kernel.slopes(*tensors, waves.features, waves.links), found[0][0], atol=1e-4)
    for plain, compiled in zip(*found, strict=True):
        assert plain.norm() > 0 and (plain - compiled).norm() < 1e-3 * plain.norm()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("skip_settled", [False, True])
def test_flops_are_those_that_pytorch_counts(case, skip_settled):
    boards = CASES[case]()
    fused, plain = both(boards[0][0], 16, 32, 2, skip_settled=skip_settled)
    with FlopCounterMode(display=False) as counter:
        plain.run(requests(boards, 16))
    assert sum(spent.flops for spent in fused.run(requests(boards, 16))) == counter.get_total_flops() > 0


def test_a_whole_search_is_booked_as_pytorch_counts_it(puzzles):
    with FlopCounterMode(display=False) as counter:
        results = mullover.solve("sudoku", puzzles[:4], fused=False)
    assert sum(result.flops for result in results) == counter.get_total_flops()
    assert all(result.verified for result in results)


def test_both_paths_make_the_same_moves(puzzles):
    fused, plain = (mullover.solve("sudoku", puzzles, fused=flag, trace=True) for flag in (True, False))
    assert [result.answer for result in fused] == [result.answer for result in plain]
    # Rounding may tip a close choice.
    assert sum(a.trace == b.trace for a, b in zip(fused, plain, strict=True)) >= 0.8 * len(puzzles)


def test_skipping_settled_nodes_changes_no_other_node(puzzles):
    model, task = mullover.load("sudoku"), Sudoku()
    puzzle = next(task.read(puzzles)).puzzle
    trees = []
    for skip in (True, False):
        narrower = FusedNarrower(
            model.config.shape, model.config.policy._replace(skip_settled=skip, alarm_above=99.0), model.tensors, 1
        )
        (request,) = requests([(task.encoding.structure(puzzle), task.encoding.candidates(puzzle))], 16)
        request.steps = 4
        narrower.run([request])
        trees.append(request.tree)
    awake = trees[0].graph.nodes[: trees[0].graph.size[0]]
    assert len(awake) < trees[1].graph.size[0]
    assert (trees[0].latent[awake] == trees[1].latent[awake]).all()


def test_regions_are_the_connected_components():
    structure, _ = shading(3)
    picture = ["##.", "..?", "#?#"]
    live = np.array([[mark in ".?", mark in "#?"] for mark in "".join(picture)])
    tree = new_tree(wire(structure), live, 16, key=0)
    stepwise.look(wire(structure), Policy(), tree)
    graph = tree.graph

    def shaded_regions(relation):
        groups = {}
        for node, group in zip(graph.nodes[: graph.size[0]], graph.speaks[:, relation], strict=False):
            if node % 2 and group != graph.kind_starts[-1]:
                groups.setdefault(group, []).append(node // 2)
        return sorted(groups.values())

    assert shaded_regions(5) == [[0, 1], [5, 6, 7, 8]]
    assert shaded_regions(6) == [[0, 1], [6], [8]]


def test_a_structure_that_points_outside_itself_is_refused():
    with pytest.raises(ValueError, match="'next' must have 3 rows"):
        Structure(3, 2, (Neighbours("next", np.array([1, 2, 3])),))


def test_vector_exp_and_log():
    @numba.njit
    def apply(x, exps, logs):
        for row in range(len(x)):
            simd.store(exps, row, 0, simd.exp(simd.load(x, row, 0)))
            simd.store(logs, row, 0, simd.log(simd.load(exps, row, 0)))

    x = np.linspace(-35, 35, 16_000, dtype=np.float32).reshape(-1, 16)
    exps, logs = np.empty_like(x), np.empty_like(x)
    apply(x, exps, logs)
    np.testing.assert_allclose(exps, np.exp(x.clip(-30, 30).astype(float)), rtol=5e-6)
    np.testing.assert_allclose(logs, np.log(exps.astype(float)), atol=5e-6)


def test_after_an_exhausted_tree_an_alarm_must_ring_from_a_blank_latent():
    structure, live = sudoku("2x2")
    wiring, policy = wire(structure), Policy(forgetfulness=0.0)
    tree = new_tree(wiring, live, 16, key=0)

    def step(alarm):
        stepwise.look(wiring, policy, tree)
        tree.latent[:], tree.graph.scores[:], tree.alarm[0] = 1, 0, alarm
        stepwise.narrow(wiring, policy, tree)
        stepwise.react(wiring, policy, tree)
        return tree.counters[EXHAUSTED], tree.latent.any()

    assert step(99) == (1, False)  # the first tree believes it at once
    assert [step(99), step(-99)] == [(1, False), (1, True)]  # a false alarm is survived
    assert [step(99), step(99)] == [(1, False), (2, False)]


def test_a_deep_search_on_a_large_board_saves_a_bounded_number_of_latents():
    structure, live = shading(100)
    fused, _ = both(structure, patience=1, fewest_drops=10**6, drop_below=-99.0)
    (request,) = requests([(structure, live)], 16)
    request.steps = 300
    fused.run([request])
    tree = request.tree
    assert tree.counters[DEPTH] == 300 and tree.saved_latent.size <= 2**25 < 300 * tree.graph.size[0] * 16
    stepwise.back_out(tree)
    assert not tree.latent.any()
