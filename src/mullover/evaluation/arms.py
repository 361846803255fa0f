"""What a comparison is to run, as its TOML file says it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mullover import plugins, settings, storage
from mullover.errors import MulloverError, require_at_least, require_between
from mullover.models.model import shipped


@dataclass(frozen=True)
class Arm:
    label: str
    search: str | None = None  # with any settings: "hps:children=3"
    judge: str | None = None  # by default "model", or "verifier" if there are any
    models: tuple[Any, ...] = ()  # one for each training seed; a list in one's place is an ensemble
    verifiers: tuple[str, ...] = ()
    cell: str | None = None  # if its models have one of the user's own

    def __post_init__(self) -> None:
        if any(isinstance(model, list | tuple) and not model for model in self.models):
            raise MulloverError(f"the arm {self.label!r} has an ensemble of no models")

    def judged(self, checker: bool) -> dict[str, Any]:
        """The options of `solve` for its own judge, or for the checker in its place."""
        if checker and self.judge != "checker":
            return {"search": self.search, "cell": self.cell, "judge": "checker"}
        judge = self.judge or ("verifier" if self.verifiers else "model")
        return {"search": self.search, "cell": self.cell, "judge": judge, "verifier": self.verifiers}


@dataclass(frozen=True)
class Published:
    """A point from a paper, which the plots mark as such."""

    label: str
    accuracy: float  # in per cent
    flops: float  # a puzzle
    checker: bool = False

    def __post_init__(self) -> None:
        require_between(0, 100, accuracy=self.accuracy)
        require_at_least(1, flops=self.flops)


@dataclass(frozen=True)
class Design:
    arms: tuple[Arm, ...]  # the first is the baseline
    budgets: tuple[int, ...] = ()  # in steps
    flops: tuple[float, ...] = ()  # budgets in FLOPs, instead
    seeds: tuple[int, ...] = (0,)  # of the search
    checker: bool = True  # also run every arm under the checker
    published: tuple[Published, ...] = ()

    def __post_init__(self) -> None:
        if self.budgets and self.flops:
            raise MulloverError("give the budgets in steps or in FLOPs, not both")
        for budget in (*self.budgets, *self.flops):
            require_between(1, 10**18, budgets=budget)
        lists = {"arms": [arm.label for arm in self.arms], "seeds": self.seeds, "budgets": self.limits}
        for name, values in lists.items():
            if not values or len(set(values)) < len(values):
                raise MulloverError(f"{name} must be one or more that all differ, not {list(values)}")

    @property
    def unit(self) -> str:
        """The option of `solve` that the budgets go to."""
        return "flops" if self.flops else "budget"

    @property
    def limits(self) -> list[float]:
        return sorted(self.flops or self.budgets or (16, 64, 256))


def read_design(path: str | Path) -> Design:
    """A model's folder and a class's file are taken as relative to the file."""

    def found(model: Any) -> Any:
        if isinstance(model, list | tuple):
            return tuple(map(found, model))
        if not isinstance(model, str):
            raise MulloverError(f"a model is a name or a path, not {model!r}")
        return model if model in shipped() else storage.beside(path, model)

    design = settings.build(Design, settings.read_toml(path), str(path))
    arms = []
    for arm in design.arms:
        search, judge, cell = (name and plugins.beside(path, name) for name in (arm.search, arm.judge, arm.cell))
        models, verifiers = found(arm.models), found(arm.verifiers)
        arms.append(replace(arm, search=search, judge=judge, cell=cell, models=models, verifiers=verifiers))
    return replace(design, arms=tuple(arms))
