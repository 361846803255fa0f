"""`study listops`: a recurrent-depth transformer against a feed-forward one, on deeper nesting than either has seen."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mullover.evaluation.display import new_figure, png
from mullover.studies.depth.trials import Claim, Figures, Seeds, Study, Trial, band, spread

LAYERS, LONGER = 6, 18
NESTINGS = 1, 2, 3, 4, 5, 6
TRAINED = 3
ARMS = f"recurrent, {LONGER} steps", f"recurrent, {LAYERS} steps", "feed-forward", "feed-forward, looped"
_OPTIONS = {"operations": "MAX,MIN,MED"}  # neither network learns the sum modulo 10 in a run this short
_UPDATES = 1500


class Nesting(Study):
    name = "listops"
    hypothesis = (
        "Trained on ListOps nested 1 to 3 deep, by the share of expressions with the right value: (1) at 6 steps, and "
        "so at equal FLOPs, a recurrent-depth transformer is no more than 2 points behind six untied layers on the "
        "trained depths; (2) run for 18 steps, it leads them by 5 points or more on nestings of 4 to 6; (3) those "
        "further steps are worth 2 points or more there."
    )

    def measure(self, trial: Trial) -> Figures:
        tied = trial.train("recurrent", "listops", _UPDATES, _OPTIONS, segments=LAYERS)
        layered = trial.train(
            "feed-forward", "listops", _UPDATES, _OPTIONS, segments=LAYERS, copies=LAYERS, fewest_steps=LAYERS
        )
        figures: Figures = {arm: [] for arm in (*ARMS, "constant guess")}
        for nesting in NESTINGS:
            for model, arms in ((tied, ARMS[1::-1]), (layered, ARMS[2:])):
                probe = trial.probe(model, 200, nesting=nesting, **_OPTIONS)
                roots, lists = np.cumsum(probe.batch.sizes) - 1, np.concatenate(probe.puzzles) == "]"
                for arm, look in zip(arms, probe.looks([LAYERS, LONGER]), strict=True):
                    shares = {"expressions": look.right[roots].mean(), "lists": look.right[lists].mean()}
                    figures[arm].append(shares | {"flops": look.flops, "parameters": model.parameters})
            guess = probe.truth == np.bincount(probe.truth[roots]).argmax()
            figures["constant guess"].append({"expressions": guess[roots].mean(), "lists": guess[lists].mean()})
        return figures

    def lead(self, seeds: Seeds) -> float:
        return float(
            np.subtract(*(seeds.of(arm, 0, "expressions") for arm in ("feed-forward", "constant guess"))).mean()
        )

    def claims(self, seeds: Seeds) -> Mapping[str, Claim]:
        longer, short, layers, _ = (100 * seeds.of(arm, "expressions") for arm in ARMS)

        def lead(points: np.ndarray, least: float) -> Claim:
            return Claim(points.mean() >= least, f"{spread(points.mean(1), digits=1)} points")

        return {
            "level on the trained depths": lead((short - layers)[:, :TRAINED], -2),
            "ahead on deeper nesting": lead((longer - layers)[:, TRAINED:], 5),
            "further steps help there": lead((longer - short)[:, TRAINED:], 2),
        }

    def rows(self, seeds: Seeds) -> Iterator[Sequence[str]]:
        yield "Expressions right / all their lists", "Nesting 1 to 3", "4", "5", "6", "Parameters"
        for arm in (*ARMS, "constant guess"):
            whole, lists = seeds.of(arm, "expressions"), seeds.of(arm, "lists")
            parts = slice(TRAINED), *(slice(n, n + 1) for n in range(TRAINED, len(NESTINGS)))
            shares = (f"{spread(whole[:, part].mean(1))} / {lists[:, part].mean():.2f}" for part in parts)
            yield arm, *shares, f"{seeds.of(arm, 'parameters').max():,.0f}" if arm in ARMS else "0"

    def draw(self, seeds: Seeds) -> bytes:
        figure = new_figure(8, 3.4)
        axes = figure.subplots()
        for number, arm in enumerate((*ARMS, "constant guess")):
            band(axes, NESTINGS, seeds.of(arm, "expressions"), number)
        axes.set(xlabel=f"nesting (trained on up to {TRAINED})", ylabel="expressions right")
        return png(figure, [*ARMS, "constant guess"])
