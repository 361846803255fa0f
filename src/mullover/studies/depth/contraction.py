"""`study contraction`: which update survives thinking for longer than it was trained to?"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mullover.evaluation.display import new_figure, png
from mullover.studies.depth.probe import Probe
from mullover.studies.depth.trials import Claim, Figures, Seeds, Study, Trial, band, spread
from mullover.tasks.tokens import GRAIN

DEPTHS = 4, 8, 16, 32, 64, 128, 256
TRAINED = DEPTHS.index(16)
ARMS: Mapping[str, Mapping[str, object]] = {
    "residual": {"update": "residual", "stillness": 0.0},
    "gated": {"stillness": 0.0},
    "gated, with the penalty": {"stillness": 1.0},
}
_UPDATES = {"shortest-path": 800, "parity": 300}


def _error(probe: Probe, answer: np.ndarray | np.floating) -> Figures:
    """In the weights' own unit, over the nodes that have a path. An answer of "no path" counts as 0."""
    if not probe.task.encoding.real:
        return {}
    unit = np.repeat([graph.unit / GRAIN for graph in probe.puzzles], probe.batch.sizes)
    return {"mae": (abs(answer - probe.truth) * unit)[probe.truth > 0].mean()}


class Contraction(Study):
    name = "contraction"
    hypothesis = (
        "Trained for at most 16 steps on 8 to 16 nodes, and run on unseen graphs of those sizes for 256, which is 16 "
        "times as deep: (1) the gate cuts shortest path's mean absolute error (MAE) at least 7 times; (2) with the "
        "convergence penalty it does so too; (3) with the gate and the penalty, parity has 99.5% of nodes right; (4) "
        "and nothing decays from 16 steps to 256: the MAE grows by under 0.02, and parity falls by under half a point; "
        "(5) the gate alone is not enough for that."
    )

    def measure(self, trial: Trial) -> Figures:
        figures: Figures = {task: {} for task in (*_UPDATES, "larger")}
        for task, updates in _UPDATES.items():
            options = {"varied": False} if task == "shortest-path" else {}
            for arm, changes in ARMS.items():
                model = trial.train(f"{task} {arm}", task, updates, options, halt_above=None, **changes)
                probes = {task: trial.probe(model, 200, **options)}
                if task == "shortest-path":
                    probes["larger"] = trial.probe(model, 50, size=32, **options)
                for name, probe in probes.items():
                    figures[name][arm] = [look.scores | _error(probe, look.answer) for look in probe.looks(DEPTHS)]
                    guess = probe.constant_guess() | _error(probe, np.median(probe.truth[probe.truth > 0]))
                    figures[name]["constant guess"] = [guess] * len(DEPTHS)
        return figures

    def lead(self, seeds: Seeds) -> float:
        return float(
            np.subtract(*(seeds.of("parity", arm, TRAINED, "nodes") for arm in ("gated", "constant guess"))).mean()
        )

    def claims(self, seeds: Seeds) -> Mapping[str, Claim]:
        residual, gated, still = (seeds.of("shortest-path", arm, "mae").mean(0) for arm in ARMS)
        _, gated_parity, still_parity = (seeds.of("parity", arm, "nodes").mean(0) for arm in ARMS)

        def cut(own: np.ndarray) -> Claim:
            found = f"{residual[-1]:.2f} to {own[-1]:.3f}, {residual[-1] / own[-1]:.1f} times"
            return Claim(
                residual[-1] >= 7 * own[-1],
                f"{found}; at the trained depth {residual[TRAINED] / own[TRAINED]:.1f} times",
            )

        def lasts(mae: np.ndarray, parity: np.ndarray) -> Claim:
            found = f"MAE {mae[TRAINED]:.3f} to {mae[-1]:.3f}, parity {parity[TRAINED]:.3f} to {parity[-1]:.3f}"
            return Claim(mae[-1] - mae[TRAINED] < 0.02 and parity[TRAINED] - parity[-1] < 0.005, found)

        alone = lasts(gated, gated_parity)
        return {
            "the gate cuts the error": cut(gated),
            "so do the gate and the penalty": cut(still),
            "parity is solved": Claim(still_parity[-1] >= 0.995, f"{still_parity[-1]:.3f} of nodes"),
            "no decay with the penalty": lasts(still, still_parity),
            "decay with the gate alone": Claim(not alone.holds, alone.found),
        }

    def rows(self, seeds: Seeds) -> Iterator[Sequence[str]]:
        yield (
            "Update",
            "Steps",
            "Shortest path: MAE",
            "Nodes right / whole graphs",
            "Parity: nodes right / whole graphs",
        )
        for arm in (*ARMS, "constant guess"):
            for n in (TRAINED, -1) if arm in ARMS else (0,):
                shares = (
                    f"{spread(seeds.of(t, arm, n, 'nodes'))} / {seeds.of(t, arm, n, 'graphs').mean():.2f}"
                    for t in _UPDATES
                )
                yield arm, str(DEPTHS[n] * (arm in ARMS)), spread(seeds.of("shortest-path", arm, n, "mae")), *shares

    def draw(self, seeds: Seeds) -> bytes:
        figure = new_figure(13, 3.4)
        path, larger, parity = figure.subplots(1, 3, sharex=True)
        for number, arm in enumerate((*ARMS, "constant guess")):
            band(path, DEPTHS, seeds.of("shortest-path", arm, "mae"), number)
            band(larger, DEPTHS, seeds.of("larger", arm, "mae"), number)
            band(parity, DEPTHS, seeds.of("parity", arm, "nodes"), number)
        path.set_xscale("log", base=2)
        path.set(title="Shortest path", xlabel="steps (trained for up to 16)", ylabel="MAE", yscale="log")
        larger.set(title="The same on 32 nodes", xlabel="steps", ylabel="MAE", yscale="log")
        parity.set(title="Parity", xlabel="steps (trained for up to 16)", ylabel="nodes right")
        return png(figure, [*ARMS, "constant guess"])
