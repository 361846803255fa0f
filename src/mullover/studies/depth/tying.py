"""`study depth` and `study extrapolation`: what tied weights buy on reachability, and how far that carries."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from mullover.evaluation.display import new_figure, png
from mullover.studies.depth.trials import Claim, Figures, Seeds, Study, Trial, band, spread

LAYERS = 8
_UPDATES = 300
SECOND_ROUND = range(10, 20)  # in the first, on seeds 0 to 9 and without `ease_below`, one run's training collapsed
_BINS = (0, 4, 8, 16, 32, 128)  # each up to and with so many hops


class Tying(Study):
    name, fresh = "depth", SECOND_ROUND
    hypothesis = (
        "On reachability, trained on 8 to 16 nodes, by node accuracy: (1) at 8 steps, and so at equal FLOPs, a tied "
        "net is within a point of eight untied layers in distribution, with under a fifth of their parameters; (2) on "
        "128 nodes, run for 128 steps, it leads them by 0.25 or more, and in at least nine seeds of ten; (3) the lead "
        "is depth's: held to 8 steps it is within a point; (4) it is also the tying's: the untied layers, looped for "
        "128 steps, stay 0.05 or more behind."
    )
    SIZES = "8-16", "32", "64", "128"
    ARMS = "tied, 128 steps", "tied, 8 steps", "feed-forward", "feed-forward, looped"

    def measure(self, trial: Trial) -> Figures:
        tied = trial.train("tied", "reachability", _UPDATES)
        layered = trial.train(
            "feed-forward", "reachability", _UPDATES, copies=LAYERS, segments=LAYERS, fewest_steps=LAYERS
        )
        figures: Figures = {arm: {} for arm in (*self.ARMS, "constant guess")}
        for nodes in self.SIZES:
            for model, arms in ((tied, self.ARMS[1::-1]), (layered, self.ARMS[2:])):
                probe = trial.probe(model, 64, nodes=nodes)
                hops = np.concatenate([graph.hops for graph in probe.puzzles])
                bins = np.searchsorted([-1, *_BINS], hops)
                for arm, look in zip(arms, probe.looks([LAYERS, 128]), strict=True):
                    figures[arm][nodes] = look.scores
                    by_hops = np.bincount(bins, look.right, len(_BINS) + 1) / np.bincount(
                        bins, None, len(_BINS) + 1
                    ).clip(1)
                    figures[arm] |= {
                        "by_hops": by_hops,
                        "parameters": model.parameters,
                        "training_flops": model.config.training["flops"],
                    }
            figures["constant guess"][nodes] = probe.constant_guess()
        return figures

    def lead(self, seeds: Seeds) -> float:
        return float(
            np.subtract(*(seeds.of(arm, "8-16", "nodes") for arm in ("feed-forward", "constant guess"))).mean()
        )

    def claims(self, seeds: Seeds) -> Mapping[str, Claim]:
        deep, short, layers, looped = (seeds.of(arm, "128", "nodes") for arm in self.ARMS)
        near = seeds.of(self.ARMS[1], "8-16", "nodes") - seeds.of(self.ARMS[2], "8-16", "nodes")
        share = (seeds.of(self.ARMS[0], "parameters") / seeds.of(self.ARMS[2], "parameters")).mean()
        return {
            "level in distribution": Claim(
                abs(near.mean()) <= 0.01 and share < 0.2,
                f"a difference of {spread(near)}, at {share:.2f} of the parameters",
            ),
            "ahead out of distribution": Claim(
                (deep - layers).mean() >= 0.25 and (deep > layers).mean() >= 0.9,
                f"by {spread(deep - layers)}, in {(deep > layers).sum()} of {len(deep)} seeds",
            ),
            "the lead needs depth": Claim(
                abs((short - layers).mean()) <= 0.01, f"at 8 steps it is {spread(short - layers)}"
            ),
            "the lead needs tying": Claim(
                (deep - looped).mean() >= 0.05, f"over the looped net it is {spread(deep - looped)}"
            ),
        }

    def rows(self, seeds: Seeds) -> Iterator[Sequence[str]]:
        yield (
            "Nodes right / whole graphs",
            *(f"{nodes} nodes" for nodes in self.SIZES),
            "MFLOP at 128 nodes",
            "Training GFLOP",
        )
        for arm in (*self.ARMS, "constant guess"):
            shares = (
                f"{spread(seeds.of(arm, n, 'nodes'))} / {seeds.of(arm, n, 'graphs').mean():.2f}" for n in self.SIZES
            )
            costs = (
                [seeds.of(arm, "128", "flops") / 1e6, seeds.of(arm, "training_flops") / 1e9]
                if arm in self.ARMS
                else [0, 0]
            )
            yield arm, *shares, *(f"{np.mean(cost):.0f}" for cost in costs)

    def draw(self, seeds: Seeds) -> bytes:
        figure = new_figure(11, 3.4)
        by_size, by_hops = figure.subplots(1, 2)
        for number, arm in enumerate((*self.ARMS, "constant guess")):
            band(by_size, range(4), np.column_stack([seeds.of(arm, n, "nodes") for n in self.SIZES]), number)
            if arm in self.ARMS:
                band(by_hops, range(len(_BINS) + 1), seeds.of(arm, "by_hops"), number)
        by_size.set(xticks=range(4), xticklabels=self.SIZES, xlabel="nodes", ylabel="nodes right")
        names = ["no path", "0", *(f"{low + 1}-{high}" for low, high in pairwise(_BINS))]
        by_hops.set(xticks=range(len(names)), xticklabels=names, xlabel="hops from the start, on 128 nodes")
        return png(figure, [*self.ARMS, "constant guess"])


class Extrapolation(Study):
    name, fresh = "extrapolation", SECOND_ROUND
    hypothesis = (
        "A tied net that is trained on reachability with 8 to 16 nodes and at most 16 steps, and is run for as many "
        "steps as a graph has nodes: (1) has 99% of nodes right at 1,024 nodes, 64 times the trained size, where the "
        "farthest node is hundreds of hops away; (2) needs a depth that follows hardness: over the graphs that it gets "
        "right, the first right step correlates with the farthest node's hops at 0.95 or more, within each size from "
        "128 nodes up."
    )
    SIZES = 16, 32, 64, 128, 256, 512, 1024

    def measure(self, trial: Trial) -> Figures:
        model, sizes = trial.train("tied", "reachability", _UPDATES), []
        for size in self.SIZES:
            probe = trial.probe(model, min(64, max(trial.scaled(8, 2), trial.scaled(2048, 64) // size)), size=size)
            needed, at_16 = np.zeros(len(probe.puzzles), np.int64), 0.0
            for look in probe.looks(range(1, size + 1)):
                needed[(needed == 0) & look.whole] = look.depth
                at_16 = look.scores["nodes"] if look.depth == 16 else at_16
            farthest = [int(graph.hops.max()) for graph in probe.puzzles]
            guess = probe.constant_guess()["nodes"]
            sizes.append(
                look.scores | {"at_16_steps": at_16, "constant_guess": guess, "farthest": farthest, "needed": needed}
            )
        return {"sizes": sizes}

    def _depths(self, seeds: Seeds, n: int) -> tuple[np.ndarray, np.ndarray]:
        farthest, needed = (seeds.of("sizes", n, name) for name in ("farthest", "needed"))
        return farthest[needed > 0], needed[needed > 0]

    def lead(self, seeds: Seeds) -> float:
        return float(np.subtract(seeds.of("sizes", 0, "nodes"), seeds.of("sizes", 0, "constant_guess")).mean())

    def claims(self, seeds: Seeds) -> Mapping[str, Claim]:
        largest, depths = seeds.of("sizes", -1, "nodes"), [self._depths(seeds, n) for n in range(3, len(self.SIZES))]
        least = min(np.corrcoef(pair)[0, 1] if min(len(set(part)) for part in pair) > 1 else 0.0 for pair in depths)
        hops, steps = (sum(part.sum() for part in parts) for parts in zip(*depths, strict=True))
        return {
            "64 times the size": Claim(
                largest.mean() >= 0.99,
                f"{spread(largest)} of nodes; 99% in {(largest >= 0.99).sum()} of {len(largest)} seeds",
            ),
            "depth follows hardness": Claim(
                least >= 0.95, f"the lowest correlation is {least:.3f}, at {steps / max(hops, 1):.2f} steps a hop"
            ),
        }

    def rows(self, seeds: Seeds) -> Iterator[Sequence[str]]:
        yield "Nodes", "Farthest hop", "Nodes right", "Whole graphs", "Nodes right at 16 steps", "Constant guess"
        for n, size in enumerate(self.SIZES):
            shares = (
                spread(seeds.of("sizes", n, name)) for name in ("nodes", "graphs", "at_16_steps", "constant_guess")
            )
            yield f"{size:,}", f"{seeds.of('sizes', n, 'farthest').mean():.0f}", *shares

    def draw(self, seeds: Seeds) -> bytes:
        figure = new_figure(11, 3.4)
        by_size, by_hops = figure.subplots(1, 2)
        for number, name in enumerate(("nodes", "at_16_steps", "constant_guess")):
            band(by_size, self.SIZES, seeds.of("sizes", name), number)
        for n in range(len(self.SIZES)):
            by_hops.plot(*self._depths(seeds, n), ".", color="tab:blue", alpha=0.3)
        by_size.set_xscale("log", base=2)
        by_size.set(xlabel="nodes", ylabel="nodes right")
        by_hops.set(xlabel="hops to the farthest node", ylabel="steps until the graph is right")
        return png(figure, ["as many steps as nodes", "16 steps", "constant guess"])
