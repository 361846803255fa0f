"""`study width` and `study selection`: many rolls of a trained model on 3-colouring near the threshold."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mullover.evaluation.display import new_figure, png
from mullover.models.model import Model
from mullover.solver import Solver
from mullover.studies.depth.trials import Claim, Figures, Seeds, Study, Trial, band, spread
from mullover.tasks.base import Example
from mullover.tasks.graphs.graph import Graph

_TASK, _NODES = "3-colouring", 48


def _trained(trial: Trial) -> Model:
    return trial.train("colouring", _TASK, 600, muon_rate=0.02)


def _clashes(graph: Graph, colours: np.ndarray) -> np.ndarray:
    """[E]"""
    clashes: np.ndarray = colours[graph.edges[:, 0]] == colours[graph.edges[:, 1]]
    return clashes


def _sound_nodes(graph: Graph, colours: np.ndarray) -> float:
    return 1 - len(np.unique(graph.edges[_clashes(graph, colours)])) / len(colours)


class Width(Study):
    name = "width"
    hypothesis = (
        "On 3-colouring of 48 nodes at a mean degree of 4.6, with the checker and 256 steps for each graph: (1) "
        "restarts solve at least 20 points more graphs than one deep roll; (2) so does settle-then-fork; (3) so does "
        "pinning; (4) settle-then-fork solves more than restarts, as on the toys."
    )
    BUDGETS = 16, 32, 64, 128, 256
    ARMS: Mapping[str, str] = {
        "depth": "depth",
        "width": "rollouts:rolls=1000:lanes=1",
        "settle-fork": "settle-fork:tolerance=0.05:forks=4:noise=2",
        "pinning": "hps:children=2",
    }

    def measure(self, trial: Trial) -> Figures:
        model, (task, pairs), figures = _trained(trial), trial.unseen(_TASK, 64, size=_NODES), {}
        graphs = [graph for graph, _ in pairs]
        for arm, search in self.ARMS.items():
            solver = Solver(
                task, model=model, search=search, budget=self.BUDGETS[-1], seed=trial.seed, device=trial.device
            )
            results = [result for _, result in solver.run(Example(0, graph) for graph in graphs)]
            figures[arm] = {
                "solved": [
                    np.mean([bool(r.verified) and r.steps <= budget for r in results]) for budget in self.BUDGETS
                ],
                "nodes": np.mean([_sound_nodes(r.puzzle, r.values) for r in results if r.values is not None]),
                "flops": np.mean([result.flops for result in results]),
            }
        guesses = np.random.default_rng(trial.seed).integers(3, size=(len(graphs), _NODES))
        sound = np.array(list(map(_sound_nodes, graphs, guesses)))
        return figures | {
            "random colours": {"solved": [np.mean(sound == 1)] * len(self.BUDGETS), "nodes": sound.mean(), "flops": 0}
        }

    def lead(self, seeds: Seeds) -> float:
        return float(np.subtract(*(seeds.of(arm, "solved", -1) for arm in ("width", "random colours"))).mean())

    def claims(self, seeds: Seeds) -> Mapping[str, Claim]:
        solved = {arm: 100 * seeds.of(arm, "solved", -1) for arm in self.ARMS}

        def ahead(arm: str, other: str, least: float) -> Claim:
            lead = solved[arm] - solved[other]
            return Claim(lead.mean() >= least and lead.mean() > 0, f"{spread(lead, digits=1)} points")

        beats_depth = {f"{arm} beats depth": ahead(arm, "depth", 20) for arm in list(self.ARMS)[1:]}
        return beats_depth | {"settle-fork beats width": ahead("settle-fork", "width", 0)}

    def rows(self, seeds: Seeds) -> Iterator[Sequence[str]]:
        yield "Search", "Graphs solved in 64 steps", "In 256", "Nodes without a clash", "MFLOP spent"
        for arm in (*self.ARMS, "random colours"):
            solved = (spread(seeds.of(arm, "solved", n)) for n in (2, -1))
            yield arm, *solved, spread(seeds.of(arm, "nodes")), spread(seeds.of(arm, "flops"), 1e-6, 0)

    def draw(self, seeds: Seeds) -> bytes:
        figure = new_figure(7, 3.4)
        axes = figure.subplots()
        for number, arm in enumerate(self.ARMS):
            band(axes, self.BUDGETS, seeds.of(arm, "solved"), number)
        axes.set_xscale("log", base=2)
        axes.set(xlabel="steps for a graph", ylabel="graphs solved")
        return png(figure, list(self.ARMS))


class Selection(Study):
    name = "selection"
    hypothesis = (
        "Of 32 rolls of 16 steps on 3-colouring, a verifier picks one. Of the gain in solved graphs that coverage has "
        "over a single roll, selection keeps: (1) 95% or more under noise of 0.25 on the truth, so that coverage is "
        "the limit; (2) under half with noise of 1, so that selection is. (3) A verifier that is blind to a quarter of "
        "the edges is exploited: it accepts a wrong colouring of more graphs among 32 rolls than in one, by 10 points "
        "or more."
    )
    COUNTS = 1, 2, 4, 8, 16, 32
    NOISES = 0.25, 0.5, 1.0, 2.0
    CURVES = "coverage", *(f"noise {noise}" for noise in NOISES), "blind to a quarter", "the network's own head"

    def measure(self, trial: Trial) -> Figures:
        probe, rng = trial.probe(_trained(trial), 48, size=_NODES), np.random.default_rng(trial.seed)
        seen = [rng.random(len(graph.edges)) >= 0.25 for graph in probe.puzzles]
        rolls = []
        for key in range(self.COUNTS[-1]):
            look = probe.at(16, key)
            colourings = np.split(look.answer, probe.firsts[1:])
            clashes = list(map(_clashes, probe.puzzles, colourings))
            visible = [-own[shown].sum() for own, shown in zip(clashes, seen, strict=True)]
            rolls.append(
                [
                    [not own.any() for own in clashes],
                    visible,
                    look.confidence,
                    list(map(_sound_nodes, probe.puzzles, colourings)),
                ]
            )
        # [draws, rolls, graphs]: many orders of the same rolls, so that each count uses them all.
        orders = np.array([rng.permutation(len(rolls)) for _ in range(64)])
        right, visible_scores, head, sound = np.array(rolls, float)[orders].transpose(2, 0, 1, 3)
        noisy = (right + noise * rng.standard_normal(right.shape) for noise in self.NOISES)

        def picked(scores: np.ndarray, values: np.ndarray) -> list[float]:
            return [np.take_along_axis(values, scores[:, :k].argmax(1)[:, None], 1).mean() for k in self.COUNTS]

        curves = zip(self.CURVES, (right, *noisy, visible_scores, head), strict=True)
        figures: Figures = {
            name: {"graphs": picked(scores, right), "nodes": picked(scores, sound)} for name, scores in curves
        }
        return figures | {"fooled": picked(visible_scores, (visible_scores == 0) & (right == 0))}

    def _kept(self, seeds: Seeds, name: str) -> np.ndarray:
        own, covered = seeds.of(name, "graphs"), seeds.of("coverage", "graphs")
        kept: np.ndarray = (own[:, -1] - covered[:, 0]) / (covered[:, -1] - covered[:, 0]).clip(1e-9)
        return kept

    def lead(self, seeds: Seeds) -> float:
        return float(np.subtract(seeds.of("coverage", "graphs", -1), seeds.of("coverage", "graphs", 0)).mean())

    def claims(self, seeds: Seeds) -> Mapping[str, Claim]:
        faint, loud, fooled = (
            self._kept(seeds, "noise 0.25"),
            self._kept(seeds, "noise 1.0"),
            seeds.of("fooled").mean(0),
        )
        return {
            "faint noise leaves coverage the limit": Claim(faint.mean() >= 0.95, f"it keeps {spread(faint, 100, 0)}%"),
            "loud noise makes selection the limit": Claim(loud.mean() < 0.5, f"it keeps {spread(loud, 100, 0)}%"),
            "a blind spot is exploited": Claim(
                fooled[-1] - fooled[0] >= 0.1, f"wrong accepts go from {fooled[0]:.1%} of graphs to {fooled[-1]:.1%}"
            ),
        }

    def rows(self, seeds: Seeds) -> Iterator[Sequence[str]]:
        yield "Chosen by", "Graphs solved", "Nodes without a clash", "Share of the gain"
        yield "nothing: one roll", *(spread(seeds.of("coverage", name, 0)) for name in ("graphs", "nodes")), "0"
        for curve in self.CURVES:
            shares = (spread(seeds.of(curve, name, -1)) for name in ("graphs", "nodes"))
            yield curve, *shares, spread(self._kept(seeds, curve), digits=2)

    def draw(self, seeds: Seeds) -> bytes:
        figure = new_figure(11, 3.4)
        solved, fooled = figure.subplots(1, 2, sharex=True)
        for number, curve in enumerate(self.CURVES):
            band(solved, self.COUNTS, seeds.of(curve, "graphs"), number)
        band(fooled, self.COUNTS, seeds.of("fooled"), self.CURVES.index("blind to a quarter"))
        solved.set_xscale("log", base=2)
        solved.set(xlabel="rolls", ylabel="graphs solved")
        fooled.set(xlabel="rolls", ylabel="graphs with a wrong accept")
        return png(figure, self.CURVES)
