"""`study substrates`: depth, width and settle-then-fork on Kuramoto oscillators and on Hopfield retrieval."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mullover.evaluation.display import new_figure, png
from mullover.models.latent.rolls import Roll
from mullover.search.base import Attempt, Meter, Search
from mullover.search.engine import Engine
from mullover.search.judges import ModelJudge
from mullover.search.plain import Depth
from mullover.search.restarts import Rollouts, SettleFork
from mullover.studies.depth.toys import Hopfield, Kuramoto, Spins, Toy
from mullover.studies.depth.trials import Claim, Figures, Seeds, Study, Trial, band, spread

BUDGET, RESTARTS = 64, 8  # segments for a problem, and the rolls that `width` splits them into
ARMS = "depth", "width", "adaptive fork", "fixed fork"
HEATS = 0.0, 0.3, 0.6, 1.2
_SETTLED, _CONVERGED = 0.01, 0.001  # a segment's move, below which the adaptive arm forks, and a roll counts as still


@dataclass(frozen=True)
class _Substrate:
    make: Callable[[int, float, np.random.Generator], Toy]
    levels: tuple[float, ...]  # of ruggedness
    restart: float  # the noise of a restart, and of a fork
    fork: float
    fixed: int  # the segments after which the fixed arm forks


SUBSTRATES = {
    "Kuramoto": _Substrate(Kuramoto, (1, 2, 4, 8, 16, 32), 10.0, 1.0, 16),
    "Hopfield": _Substrate(Hopfield, (1, 2, 3, 4, 6), 3.0, 3.0, 3),
}


def _searches(substrate: _Substrate) -> dict[str, Search]:
    return {
        "depth": Depth(),
        "width": Rollouts(
            rolls=RESTARTS, segments=BUDGET // RESTARTS, start="new low", spread=substrate.restart, clean_first=True
        ),
        "adaptive fork": SettleFork(tolerance=_SETTLED, segments=BUDGET, forks=1, noise=substrate.fork),
        "fixed fork": SettleFork(tolerance=0, segments=substrate.fixed, forks=1, noise=substrate.fork),
    }


def _lowest(toy: Toy, search: Search, seed: int) -> np.ndarray:
    """[problems]: the lowest energy that the search meets. No judge ends it early."""
    jobs = ((None, Attempt(n, (seed << 32) + (n << 16), Meter(BUDGET))) for n in range(len(toy.planted)))
    done = Engine(Spins(), toy, search, ModelJudge(np.inf)).run(jobs)
    return np.array([-attempt.best.confidence for _, attempt in done if attempt and attempt.best])


def _overthinking(toy: Toy) -> np.ndarray:
    """[still or moving, (moments, those after which more depth gets more spins wrong)], along one long roll."""
    rolls, right, still = [Roll(1, Spins().tokens(n), n) for n in range(len(toy.planted))], [], []
    for _ in range(BUDGET):
        toy.run(rolls)
        right.append(abs((np.sign([roll.logits[:, 2] for roll in rolls]) * toy.planted.numpy()).sum(1)))
        still.append([roll.change < _CONVERGED for roll in rolls])
    harmed, kinds = np.array(right[:-1]) > right[-1], np.array(still[:-1])
    return np.array([[kind.sum(), harmed[kind].sum()] for kind in (kinds, ~kinds)])


def _gaps(energies: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Each arm's, in per cent above the lowest energy that any found."""
    best = np.min(list(energies.values()), 0)
    return {arm: float(100 * np.mean((found - best) / -best)) for arm, found in energies.items()}


class Substrates(Study):
    name = "substrates"
    hypothesis = (
        "With 64 segments for a problem, and by the mean gap to the lowest energy that any arm finds: (1) on Kuramoto, "
        "depth beats width at the lowest ruggedness and loses at the highest; (2) on Hopfield, depth never beats "
        "width; (3, 4) on each, averaged over ruggedness, both forking arms beat both depth and width; (5) on "
        "Kuramoto, the two triggers differ by under a quarter of the better one's lead over the better pure arm; (6) "
        "more depth does harm at under 1% of converged moments, and at ten times that share of the others; (7) cooling "
        "noise, which frees a roll from its first basin, at least halves depth's gap on the most rugged Kuramoto."
    )

    def measure(self, trial: Trial) -> Figures:
        figures: Figures = {}
        moments = np.zeros((2, 2), np.int64)
        for name, substrate in SUBSTRATES.items():
            figures[name] = []
            for number, level in enumerate(substrate.levels):
                toy = substrate.make(trial.scaled(24, 2), level, np.random.default_rng([trial.seed, number]))
                energies = {arm: _lowest(toy, search, trial.seed) for arm, search in _searches(substrate).items()}
                energies["one segment"] = _lowest(toy, Depth(segments=1), trial.seed)
                figures[name].append(_gaps(energies))
                moments += _overthinking(toy)
                if name == "Kuramoto" and level == substrate.levels[-1]:
                    for toy.heat in HEATS:
                        toy.cooling = 3 * BUDGET // 4
                        energies[f"heat {toy.heat}"] = _lowest(toy, Depth(), trial.seed)
                    figures["heat"] = _gaps(energies)
        harm = moments[:, 1] / np.maximum(moments[:, 0], 1)
        return figures | {"harm": {"converged": harm[0], "moving": harm[1]}}

    def lead(self, seeds: Seeds) -> float:
        return float(np.subtract(*(seeds.of("Kuramoto", 0, arm) / 100 for arm in ("one segment", "depth"))).mean())

    def claims(self, seeds: Seeds) -> Mapping[str, Claim]:
        gaps = {name: {arm: seeds.of(name, arm).mean(0) for arm in ARMS} for name in SUBSTRATES}
        means = {name: [gaps[name][arm].mean() for arm in ARMS] for name in SUBSTRATES}
        lead, levels = gaps["Kuramoto"]["width"] - gaps["Kuramoto"]["depth"], SUBSTRATES["Kuramoto"].levels
        turn = max(int((lead < 0).argmax()), 1)
        retrieval = gaps["Hopfield"]["depth"] - gaps["Hopfield"]["width"]
        still, moving = (seeds.of("harm", kind).mean() for kind in ("converged", "moving"))
        cold, *warm = (seeds.of("heat", f"heat {heat}").mean() for heat in HEATS)
        depth, width, adaptive, fixed = means["Kuramoto"]
        gain = min(depth, width) - min(adaptive, fixed)
        return {
            "a crossover on Kuramoto": Claim(
                lead[0] > 0 > lead[-1],
                f"between ruggedness {levels[turn - 1]} and {levels[turn]}" if lead[0] > 0 > lead[-1] else "none",
            ),
            "depth does nothing for Hopfield": Claim(
                retrieval.min() >= -1e-3,
                f"its gap is {retrieval.min():.2f} to {retrieval.max():.2f} points above width's",
            ),
            **{
                f"the mix wins on {name}": Claim(
                    max(own[2:]) < min(own[:2]),
                    ", ".join(f"{arm} {gap:.2f}%" for arm, gap in zip(ARMS, own, strict=True)),
                )
                for name, own in means.items()
            },
            "the trigger does not matter": Claim(
                abs(adaptive - fixed) < gain / 4,
                f"they differ by {abs(adaptive - fixed):.2f} points, and lead by {gain:.2f}",
            ),
            "depth is harmless once converged": Claim(
                still < 0.01 and moving > 10 * still,
                f"harm at {still:.2%} of converged moments and {moving:.1%} of others",
            ),
            "depth loses because it is trapped": Claim(
                min(warm) <= cold / 2, f"its gap falls from {cold:.2f}% to {min(warm):.2f}% with noise"
            ),
        }

    def rows(self, seeds: Seeds) -> Iterator[Sequence[str]]:
        arms = *ARMS, "one segment"
        yield "Energy gap (%)", *arms
        for name, substrate in SUBSTRATES.items():
            for n, level in enumerate(substrate.levels):
                yield f"{name}, ruggedness {level}", *(spread(seeds.of(name, arm)[:, n], digits=2) for arm in arms)

    def draw(self, seeds: Seeds) -> bytes:
        figure = new_figure(12, 3.4)
        *panels, heated = figure.subplots(1, 3)
        for axes, (name, substrate) in zip(panels, SUBSTRATES.items(), strict=True):
            for number, arm in enumerate(ARMS):
                band(axes, substrate.levels, seeds.of(name, arm), number)
            axes.set(title=name, xlabel="ruggedness", ylabel="energy gap (%)")
        panels[0].set_xscale("log", base=2)
        band(heated, HEATS, np.column_stack([seeds.of("heat", f"heat {heat}") for heat in HEATS]), 0)
        for number, arm in list(enumerate(ARMS))[1:]:
            band(heated, HEATS[::3], seeds.of("heat", arm)[:, None].repeat(2, 1), number)
        heated.set(title="Kuramoto at its most rugged", xlabel="noise in the one deep roll")
        return png(figure, ARMS)
