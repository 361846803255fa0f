"""The graph tasks and ListOps: their files, their rules, and the reasoners that take any size."""

import json
import signal

import numpy as np
import pytest
import torch
from conftest import largest_gap
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import mullover
from mullover.data.sources import read_entries
from mullover.models.latent.rolls import Roll
from mullover.tasks import get_task
from mullover.tasks.graphs.graph import Graph

TASKS = "reachability", "shortest-path", "parity", "3-colouring", "listops"
FEW = {"generated_puzzles": 40, "validation_puzzles": 4, "batch": 4}
ROADS = '{"nodes":["a","b","c","d"],"edges":[["a","b",1.5],["b","c",2.0],["c","d",1.0]],"start":"a"}'


def read(text, task="shortest-path", **options):
    made = get_task(task, **options)
    (entry,) = read_entries(made, text + "\n")
    return made.write(entry.puzzle) if hasattr(entry, "puzzle") else str(entry)


@pytest.mark.parametrize("task", TASKS)
def test_the_tasks_conform(task):
    report = mullover.check_task(task, count=6)
    assert report, str(report)


@pytest.mark.parametrize(
    "text",
    [
        "a b 1.5\nb c 2\n\nc d 1  # the last",
        "# roads\na,b,1.5\nb,c,2\nc,d,1\n,,",
        "Roads of 2026\nFrom;To;Name;Length\na;b;x;1,5\nb;c;y;2\nc;d;z;1",
        "weight\ttarget\tsource\n1.5\tb\ta\n2\tc\tb\n1\td\tc",
        "a b {'weight': 1.5}\nb c {'weight': 2}\nc d {'colour': 'red', 'weight': 1}",
        "The roads around here\na -- b 1,5\nb -- c 2\nc -- d 1",
        json.dumps(json.loads(ROADS), indent=2),
        ROADS.replace("],[", "],\n["),
        "from,to,km\na,b,1.5\nb,c,2\nc,d,1",
        ",x,y,Weight (km),lanes\n0,a,b,1.5,2\n1,b,c,2,2\n2,c,d,1,4",
        "a\tb\t{'length': 1.5}\nb\tc\t{'length': np.float64(2.0)}\nc\td\t{'length': 1}",
        "a b 1.5 #first\nb c 2\nc d 1",
        "graph G {\na--b 1.5;\nb--c 2;\nc--d 1;\n}",
        '{"nodes":[{"id":"a"}],"links":[{"source":"a","target":"b","weight":1.5},["b","c",2],["c","d",1]]}',
    ],
)
def test_the_forms_of_an_edge_list_agree(text):
    assert read(text) == ROADS


def test_starts_directions_and_dimacs():
    assert '"directed":true,"start":"b"' in read("a -> b\nstart: b", "reachability")
    assert read("1 2\n2 3", "reachability", start=3).endswith('"start":3}')
    assert '[["Room 1","Hall"],["Hall","Room 2"],["Room 2",3]]' in read(
        "Room 1 -> Hall\nHall -> Room 2 -> 3", "reachability"
    )
    assert '"directed":true' in read("Source,Target,Type\na,b,Directed\nc,b,Directed", "reachability")
    assert read("My own graph\n1 2\n2 3", "reachability").startswith('{"nodes":[1,2,3]')
    assert read("c test\np edge 4 2\ne 1 2\ne 3 2", "3-colouring") == '{"nodes":[1,2,3,4],"edges":[[1,2],[2,3]]}'
    assert read("ones: b c\na b\nb c", "parity").endswith('"ones":["b","c"]}')


@pytest.mark.parametrize(
    ("text", "task", "cause"),
    [
        ("a b 1\nb c", "shortest-path", "line 2: it has no weight"),
        ("a b 1,500\nb c 2", "shortest-path", "decimals or thousands"),
        ("Leeds York\nLEEDS Hull", "reachability", "may be one node"),
        ("hub spoke\n1 2\n2 3", "reachability", "may be a title or an edge"),
        ("5 3\n1 2\n2 3\n3 4", "reachability", "count the nodes"),
        ("1.0 2.0 3\n2 3 4", "reachability", "may be one node"),
        ("0: 1 2\n1: 2 3", "reachability", "line 1: an edge is two nodes"),
        ("a, b\nb, c\nc d\nd, e", "reachability", "line 3: an edge is two nodes"),
        ("from,to,km,hours\na,b,1,2", "shortest-path", "may be the weight"),
        ('{"edges":[["\\ud800","b"]]}', "reachability", "a node's name"),
        ("a b -1", "shortest-path", "negative weight"),
        ("Road map\na b\nb c", "reachability", "may be a title or an edge"),
        ("start: z\na b", "reachability", "'z' is no node"),
        ("a b\nb c\nc a", "parity", "has a cycle"),
        ("a b\nb b", "3-colouring", "joined to itself"),
        ("p edge 4 9\ne 1 2", "3-colouring", "announces 9 edges"),
        ("[MAX 1 [MIN 2 ]", "listops", "not closed"),
    ],
)
def test_a_faulty_graph_is_named(text, task, cause):
    assert cause in read(text, task)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 9)), min_size=1), st.booleans())
def test_distances_are_those_of_floyd_and_warshall(edges, directed):
    table, far = np.array(edges), np.where(np.eye(6), 0, np.inf)
    for tail, head, weight in edges + [(b, a, w) for a, b, w in edges] * (not directed):
        far[tail, head] = min(far[tail, head], weight)
    for via in range(6):
        far = np.minimum(far, far[:, [via]] + far[[via]])
    graph = Graph.numbered(6, table[:, :2], weights=table[:, 2].astype(float), directed=directed)
    assert np.array_equal(graph.distances, far[0]) and np.array_equal(graph.hops >= 0, np.isfinite(far[0]))


def test_the_rules_on_examples_worked_by_eye():
    def verdicts(name, text, *answers):
        task = get_task(name)
        puzzle = next(read_entries(task, text + "\n")).puzzle
        return [task.check(puzzle, task.read_answer(puzzle, json.dumps(answer))) for answer in answers]

    near, far = {"a": 0, "b": 1.6, "c": 3.4, "d": 4.5}, {"a": 0, "b": 1.5, "c": 3.5, "d": 5.1}
    assert verdicts("shortest-path", ROADS, near, far, near | {"a": None}) == [True, False, False]
    task = get_task("shortest-path")
    puzzle = next(read_entries(task, ROADS + "\n")).puzzle
    for answer in task.truth(puzzle) + np.arange(-25, 26)[:, None]:  # every answer that passes has true bounds
        bounds = np.array(task.values(puzzle, answer.clip(1)))
        assert (bounds[:, 0] <= puzzle.distances).all() and (puzzle.distances <= bounds[:, 2]).all()
    bits = {"a": 1, "b": 1, "c": 0, "d": 1}
    assert verdicts("parity", "ones: a c\na b\nb c\nb d", bits, bits | {"d": 0}) == [True, False]
    assert verdicts("listops", "( ( [SM 7 [MED 1 9 4 8 ] ) [MAX 2 [MIN 4 7 ] ] ] )", 7, 6) == [True, False]


@pytest.mark.parametrize(
    ("task", "settings"),
    [("reachability", {"copies": 2}), ("shortest-path", {}), ("parity", {"halt_above": 0.0}), ("listops", {})],
)
def test_flops_are_pytorchs_and_a_roll_does_not_depend_on_its_batch(task, settings, tmp_path):
    reasoner = mullover.train(task, out=tmp_path, steps=3, settings=FEW | settings).reasoner("cpu")
    made = get_task(task)
    puzzles = [made.encoding.tokens(made.generate(np.random.default_rng(seed))[0]) for seed in range(3)]
    alone, together = Roll(1, puzzles[1], 1), [Roll(1, tokens, 1) for tokens in puzzles]
    reasoner.run(together[:1])  # so that they differ in depth
    for _ in range(3):
        reasoner.run(together)
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            (spent,) = reasoner.run([alone])
        assert spent.flops == counter.get_total_flops()
    assert np.allclose(alone.logits, together[1].logits, atol=1e-5)


def test_a_step_as_a_map_is_the_same_step():
    reasoner, task = mullover.load("reachability").reasoner("cpu"), get_task("reachability")
    tokens = task.encoding.tokens(task.generate(np.random.default_rng(0))[0])
    roll, flow = Roll(1, tokens, 0), reasoner.flow(tokens)
    reasoner.run([roll])
    with torch.no_grad():
        logits, _ = flow.read(flow.step(flow.start(tokens)[None], flow.embed(tokens)))
    assert np.allclose(logits[0], roll.logits, atol=1e-4)


def test_it_learns_from_one_edge_list_and_solves_a_far_larger_graph(tmp_path, cli):
    (tmp_path / "mine.edges").write_text("".join(f"n{n} n{n + 1}\n" for n in range(300) if n != 120))
    mullover.train(
        "reachability",
        tmp_path / "mine.edges",
        out=tmp_path / "run",
        steps=150,
        settings={"generated_puzzles": 200, "validation_puzzles": 10},
    )
    done = cli("solve", "reachability", tmp_path / "mine.edges", "--model", tmp_path / "run", "--json")
    result = json.loads(done.stdout)
    assert result["verified"] and result["steps"] >= 120
    assert json.loads(result["answer"]) == {f"n{n}": int(n <= 120) for n in range(301)}


def test_resuming_is_exact(tmp_path):
    def interrupt(now):
        if now.done > 0.4 and now.activity == "training":
            signal.raise_signal(signal.SIGINT)

    options = {"steps": 6, "settings": FEW | {"head_start": 3}}
    mullover.train("3-colouring", out=tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        mullover.train("3-colouring", out=tmp_path / "cut", progress=interrupt, **options)
    mullover.train("3-colouring", out=tmp_path / "cut", resume=True)
    assert largest_gap(tmp_path / "whole", tmp_path / "cut") == 0


@pytest.mark.parametrize("task", TASKS[:4])
def test_the_shipped_models_solve_by_their_own_judge(task):
    report = mullover.evaluate(task, [pair.question for pair in mullover.generate(task, 12, seed=3)])
    assert report.solved >= 11 and report.wrong_accepts <= 1


def test_a_recipe_that_cannot_see_the_edges_is_refused(tmp_path):
    with pytest.raises(mullover.MulloverError, match="use the recipe recurrent-depth"):
        mullover.train("reachability", out=tmp_path, recipe="trm", preset="small", settings=FEW)
    with pytest.raises(mullover.MulloverError, match="is for the graph tasks"):
        mullover.train("sudoku", out=tmp_path, recipe="recurrent-depth", size=4, settings=FEW)
