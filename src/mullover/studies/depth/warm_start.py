"""`study warm-start`: does thinking before the query comes save steps after it?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mullover.evaluation.display import new_figure, png
from mullover.models.recurrent.network import Moment
from mullover.studies.depth.probe import Probe
from mullover.studies.depth.trials import Claim, Figures, Seeds, Study, Trial, band, spread
from mullover.studies.depth.tying import SECOND_ROUND
from mullover.tasks.graphs import Reachability
from mullover.tasks.graphs.graph import Graph

STEPS = 64  # offline, and the most online
QUERIES = "an edge is added", "an edge is removed", "the start is named"


def _before_and_after(query: str, graph: Graph, rng: np.random.Generator) -> tuple[Graph, Graph]:
    if query == "the start is named":
        return replace(graph, source=-1), graph
    kept = np.arange(len(graph.edges)) != rng.choice(np.flatnonzero(graph.hops[graph.edges[:, 0]] >= 0))
    without = replace(graph, edges=graph.edges[kept], weights=graph.weights[kept])
    return (without, graph) if query == "an edge is added" else (graph, without)


def _online(probe: Probe, start: Moment | None) -> Figures:
    looks = list(probe.looks(range(1, STEPS + 1), start))
    wrong = ~np.array([look.whole for look in looks])
    steps = np.where(wrong.any(0), STEPS + 1 - wrong[::-1].argmax(0), 1).clip(max=STEPS)
    return looks[-1].scores | {"online_steps": steps.mean(), "right_by_step": 1 - wrong.mean(1)}


class WarmStart(Study):
    name, fresh = "warm-start", SECOND_ROUND
    hypothesis = (
        "A reachability net settles on a graph of 64 nodes for 64 offline steps, and then the query changes its input. "
        "Counting the online steps until a graph is right for good (64 if never): (1) when an edge is added, the warm "
        "start saves 40% or more of a cold start's, and loses no accuracy; (2) when the query only names the start, "
        "there was nothing to think about, and it saves under 10%; (3) when an edge is removed, it keeps its stale "
        "conclusions, and has 10 points fewer graphs right."
    )

    def measure(self, trial: Trial) -> Figures:
        model, task, figures = trial.train("tied", "reachability", 300), Reachability(), {}
        graphs = [graph for graph, _ in trial.unseen(task.name, 100, size=64)[1]]
        for query in QUERIES:
            rng = np.random.default_rng(trial.seed)
            before, after = zip(*(_before_and_after(query, graph, rng) for graph in graphs), strict=True)
            labels = list(map(task.truth, after))
            offline, online = (
                Probe(model, task, list(zip(part, labels, strict=True)), trial.device) for part in (before, after)
            )
            settled = offline.at(STEPS)
            figures[query] = {
                "cold": _online(online, None) | {"offline_steps": 0},
                "warm": _online(online, settled.moment) | {"offline_steps": STEPS},
                "the old answer": settled.scores,
            }
        return figures

    def lead(self, seeds: Seeds) -> float:
        return float(np.subtract(*(seeds.of(QUERIES[0], arm, "graphs") for arm in ("cold", "the old answer"))).mean())

    def claims(self, seeds: Seeds) -> Mapping[str, Claim]:
        saved = [1 - seeds.of(q, "warm", "online_steps") / seeds.of(q, "cold", "online_steps") for q in QUERIES]
        lost = [seeds.of(q, "cold", "graphs") - seeds.of(q, "warm", "graphs") for q in QUERIES]
        return {
            "it helps when facts are added": Claim(
                saved[0].mean() >= 0.4 and lost[0].mean() <= 0,
                f"it saves {spread(saved[0], 100, 0)}% of the online steps",
            ),
            "it needs something to think about": Claim(
                saved[2].mean() < 0.1,
                f"it saves {spread(saved[2], 100, 0)}%, with {spread(lost[2], 100, 0)} points fewer graphs right",
            ),
            "it harms when facts are taken back": Claim(
                lost[1].mean() >= 0.1, f"{spread(lost[1], 100, 0)} points fewer graphs are right"
            ),
        }

    def rows(self, seeds: Seeds) -> Iterator[Sequence[str]]:
        yield "Query", "Start", "Offline steps", "Online steps", "Nodes right", "Whole graphs"
        for query in QUERIES:
            for arm in ("cold", "warm", "the old answer"):
                online = "0" if arm == "the old answer" else spread(seeds.of(query, arm, "online_steps"), digits=1)
                shares = (spread(seeds.of(query, arm, name)) for name in ("nodes", "graphs"))
                yield query, arm, str(STEPS * (arm != "cold")), online, *shares

    def draw(self, seeds: Seeds) -> bytes:
        figure = new_figure(11, 3.2)
        for axes, query in zip(figure.subplots(1, 3, sharey=True), QUERIES, strict=True):
            for number, arm in enumerate(("cold", "warm")):
                band(axes, range(1, STEPS + 1), seeds.of(query, arm, "right_by_step"), number, markevery=8)
            axes.set(title=query, xlabel="online steps", ylabel="whole graphs right")
        return png(figure, ["cold", "warm"])
