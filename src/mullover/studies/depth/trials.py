"""What these studies share: a trial for each seed, run side by side, kept as it ends, and then judged together."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, delayed
from matplotlib.axes import Axes

from mullover import hardware, settings, storage
from mullover.data.generated import generate_pairs
from mullover.errors import MulloverError, require_whole
from mullover.evaluation.display import markdown_table, mean_and_spread, style
from mullover.models import devices
from mullover.models.model import Model, load
from mullover.studies.depth.probe import Probe
from mullover.studies.runs import Job, complete, require_alone, require_seeds
from mullover.tasks import get_task
from mullover.tasks.base import Answer, Task
from mullover.training.loop import Progress
from mullover.training.recurrent import RecurrentRecipe, RecurrentSettings

T = TypeVar("T")
Figures = dict[str, Any]  # of one seed, as JSON holds them


@dataclass(frozen=True)
class TrialSettings:
    size: Literal["quick", "full"] = "full"
    seeds: tuple[int, ...] | None = None  # by default the study's own
    steps: int | None = None  # updates for every arm
    train: dict[str, Any] = field(default_factory=dict)  # the recipe's settings, for every arm
    workers: int | None = None  # seeds side by side; by default one for each core

    def __post_init__(self) -> None:
        if self.seeds is not None:
            require_seeds(self.seeds)
        require_whole(1, steps=self.steps, workers=self.workers)
        settings.build(RecurrentSettings, self.train, "train")


@dataclass(frozen=True)
class Trial:
    """One seed of a study."""

    seed: int
    folder: Path
    chosen: TrialSettings
    device: str

    def scaled(self, full: T, quick: T) -> T:
        return quick if self.chosen.size == "quick" else full

    def train(self, label: str, task: str, steps: int, options: dict[str, Any] | None = None, **changes: Any) -> Model:
        """The last weights, so that no arm is chosen by validation. It has no penalty unless it asks for one."""
        few = {"validation_puzzles": 8, "validate_every": 10**9} | self.scaled({}, {"generated_puzzles": 100})
        job = Job(
            task=task,
            recipe=RecurrentRecipe.name,
            options=options or {},
            settings=few | {"stillness": 0.0} | self.chosen.train | changes,
            steps=self.chosen.steps or self.scaled(steps, 30),
            seed=self.seed,
        )
        place = self.folder / storage.folder_name(label)
        if failure := complete(job, place, place.with_suffix(".json"), self.device, lambda progress: None).failure:
            raise MulloverError(f"the run {label!r} of seed {self.seed} failed: {failure}")
        return load(place)

    def unseen(self, task: str, count: int, **options: Any) -> tuple[Task[Any], list[tuple[Any, Answer]]]:
        """From the stream that no run trains or validates on."""
        made = get_task(task, **options)
        return made, list(generate_pairs(made, self.scaled(count, min(count, 6)), self.seed))

    def probe(self, model: Model, count: int, **options: Any) -> Probe:
        return Probe(model, *self.unseen(model.config.task, count, **options), self.device)


class Claim(NamedTuple):
    """A part of a hypothesis."""

    holds: bool
    found: str


class Seeds(list[Figures]):
    def of(self, *path: str | int) -> np.ndarray:
        """[seeds, ...]: each one's figure at that place. A name is looked up in every item of a list."""

        def find(value: Any, keys: Sequence[str | int]) -> Any:
            if keys and isinstance(value, list) and isinstance(keys[0], str):
                return [find(item, keys) for item in value]
            return find(value[keys[0]], keys[1:]) if keys else value

        return np.array(find(list(self), path), float)


def spread(values: Iterable[float], scale: float = 1, digits: int = 3) -> str:
    return mean_and_spread(list(map(float, values)), scale, digits)


def band(axes: Axes, xs: Iterable[float], values: np.ndarray, number: int, **options: Any) -> None:
    """The mean of `values` [seeds, xs], within the range of the seeds."""
    xs = list(xs)
    axes.plot(xs, values.mean(0), **style(number) | options)
    axes.fill_between(xs, values.min(0), values.max(0), color=style(number)["color"], alpha=0.15, linewidth=0)


class Study(ABC):
    name: ClassVar[str]
    hypothesis: ClassVar[str]  # with its measure and its pass mark
    fresh: ClassVar[range] = range(10)  # its seeds; the pilots had 100 and up

    @abstractmethod
    def measure(self, trial: Trial) -> Figures: ...

    @abstractmethod
    def lead(self, seeds: Seeds) -> float:
        """Of an arm that must have learned, over the trivial baseline, on a scale of 0 to 1."""

    @abstractmethod
    def claims(self, seeds: Seeds) -> Mapping[str, Claim]: ...

    @abstractmethod
    def rows(self, seeds: Seeds) -> Iterable[Sequence[str]]:
        """A table, from its header down."""

    @abstractmethod
    def draw(self, seeds: Seeds) -> bytes: ...

    def run(self, chosen: TrialSettings, folder: Path, device: str, progress: Callable[[Progress], None]) -> Figures:
        require_alone()
        devices.find_device(device)
        asked = {name: value for name, value in settings.plain(chosen).items() if name not in ("seeds", "workers")}
        chosen = replace(chosen, seeds=chosen.seeds or tuple(self.fresh))
        trials = [Trial(seed, folder / f"seed-{seed}", chosen, device) for seed in chosen.seeds or ()]
        with storage.claim_for(folder, "study.json", {"format_version": 1, "study": self.name} | asked, "study"):
            pool = Parallel(min(chosen.workers or hardware.usable_cores(), len(trials)), return_as="generator")
            seeds = Seeds()
            progress(Progress(f"study {self.name}:", 0, f"0 of {len(trials)} seeds"))
            for figures in pool(map(delayed(self._complete), trials)):
                seeds.append(figures)
                progress(
                    Progress(f"study {self.name}:", len(seeds) / len(trials), f"{len(seeds)} of {len(trials)} seeds")
                )
            results = self.conclude(seeds, chosen.size == "quick") | {"settings": settings.plain(chosen)}
            results |= {"hardware": hardware.processor(), "seeds": seeds}
            storage.write_whole(folder / "results.json", json.dumps(results) + "\n")
            storage.write_whole(folder / "results.md", f"{results['table']}\n{results['verdict']}\n")
            storage.write_whole(folder / f"{self.name}.png", self.draw(seeds))
        return results

    def _complete(self, trial: Trial) -> Figures:
        record = trial.folder / "figures.json"
        if not record.is_file():
            with devices.using_threads(1):
                text = json.dumps({"seed": trial.seed} | self.measure(trial), default=lambda array: array.tolist())
            trial.folder.mkdir(exist_ok=True)
            storage.write_whole(record, json.dumps(json.loads(text, parse_float=lambda x: float(f"{float(x):.5g}"))))
        try:
            return dict(json.loads(record.read_bytes()))
        except (ValueError, TypeError) as error:
            raise MulloverError(f"{record} is damaged; delete it, and it is measured again") from error

    def conclude(self, seeds: Seeds, quick: bool) -> Figures:
        claims, (header, *rows) = self.claims(seeds), self.rows(seeds)
        held = sum(claim.holds for claim in claims.values())
        word = "confirmed" if held == len(claims) else "refuted in part" if held else "refuted"
        word = word if self.lead(seeds) >= 0.2 else "inconclusive: the networks have hardly learned"
        lines = [f"- {name}: {'holds' if claim.holds else 'fails'} ({claim.found})" for name, claim in claims.items()]
        return {
            "study": self.name,
            "hypothesis": self.hypothesis,
            "verdict": "\n".join(["inconclusive: a quick run is too small to tell" if quick else word, *lines]),
            "claims": {name: {"holds": bool(claim.holds), "found": claim.found} for name, claim in claims.items()},
            "table": markdown_table(header, rows),
        }
