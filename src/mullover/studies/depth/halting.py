"""`study halting`: each node learns when to stop."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mullover.evaluation.display import new_figure, png
from mullover.studies.depth.trials import Claim, Figures, Seeds, Study, Trial, band, spread

DEPTHS = *range(2, 65, 2), 128, 256, 512, 1024
ARMS = "fixed depth", "halting"
_NODES = "16-64"


class Halting(Study):
    name = "halting"
    hypothesis = (
        "On parity, trained on 8 to 16 nodes and tested on 16 to 64, a net whose nodes each stop for good once their "
        "own head is sure: (1) has as many nodes right as a net without halting has at its best fixed depth, within "
        "0.2 points, where that depth is chosen on the test graphs themselves; (2) does so with at most half that "
        "depth's steps for the mean node; (3) does not drift: at 1,024 steps it is within 0.2 points of its best."
    )

    def measure(self, trial: Trial) -> Figures:
        figures: Figures = {}
        for arm, threshold in zip(ARMS, (None, 4.0), strict=True):
            probe = trial.probe(trial.train(arm, "parity", 400, halt_above=threshold), 100, nodes=_NODES)
            figures[arm] = [look.scores | {"steps": look.updates} for look in probe.looks(DEPTHS)]
        return figures | {"constant guess": probe.constant_guess()}

    def _best_fixed(self, seeds: Seeds, name: str) -> np.ndarray:
        """At each seed's shallowest depth that has the most nodes right."""
        best = seeds.of(ARMS[0], "nodes").argmax(1)
        chosen: np.ndarray = seeds.of(ARMS[0], name)[np.arange(len(best)), best]
        return chosen

    def lead(self, seeds: Seeds) -> float:
        return float(np.subtract(self._best_fixed(seeds, "nodes"), seeds.of("constant guess", "nodes")).mean())

    def claims(self, seeds: Seeds) -> Mapping[str, Claim]:
        fixed, curve = self._best_fixed(seeds, "nodes"), seeds.of(ARMS[1], "nodes")
        share, drift = seeds.of(ARMS[1], -1, "steps") / self._best_fixed(seeds, "steps"), curve.max(1) - curve[:, -1]
        return {
            "as accurate": Claim(
                curve[:, -1].mean() >= fixed.mean() - 0.002, f"{spread(curve[:, -1])} against {spread(fixed)}"
            ),
            "half the steps": Claim(share.mean() <= 0.5, f"{spread(share, digits=2)} of them"),
            "no drift": Claim(drift.mean() <= 0.002, f"{spread(drift, 100, 2)} points"),
        }

    def rows(self, seeds: Seeds) -> Iterator[Sequence[str]]:
        columns = {"nodes": (1, 3), "graphs": (1, 3), "steps": (1, 1), "flops": (1e-6, 1)}
        yield "Arm", "Nodes right", "Whole graphs", "Steps a node", "MFLOP"
        yield "the best fixed depth", *(spread(self._best_fixed(seeds, name), *form) for name, form in columns.items())
        for label, arm in (("1,024 steps", ARMS[0]), ("halting, with 1,024 allowed", ARMS[1])):
            yield label, *(spread(seeds.of(arm, -1, name), *form) for name, form in columns.items())
        yield "constant guess", *(spread(seeds.of("constant guess", name)) for name in ("nodes", "graphs")), "0", "0"

    def draw(self, seeds: Seeds) -> bytes:
        figure = new_figure(11, 3.4)
        right, taken = figure.subplots(1, 2, sharex=True)
        for number, arm in enumerate(ARMS):
            band(right, DEPTHS, seeds.of(arm, "nodes"), number, markevery=4)
            band(taken, DEPTHS, seeds.of(arm, "steps"), number, markevery=4)
        right.set(xscale="log", xlabel="steps allowed", ylabel="nodes right")
        taken.set(yscale="log", xlabel="steps allowed", ylabel="steps taken by the mean node")
        return png(figure, ARMS)
