"""The interface of a reasoner: one learned step, and what it costs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar


@dataclass
class Work:
    """A request for steps on one puzzle. Each family's subclass holds the state that the steps advance."""

    steps: int  # the most to take; the engine lowers it to what the budget has left
    reasoner: "Reasoner[Any] | None" = field(default=None, kw_only=True, repr=False)  # if not the engine's usual one


@dataclass(frozen=True)
class Spent:
    steps: int
    flops: int  # two for each multiply-add of every matrix product that was run


@dataclass(frozen=True)
class Runtime:
    """Where and how a model is run."""

    device: str = "auto"
    threads: int | None = None  # by default one for each core
    precision: str = "auto"
    fused: bool = True  # a narrower's kernel on the CPU


W = TypeVar("W", bound=Work)


class Reasoner(ABC, Generic[W]):
    """A model made ready to run on a device. It knows neither rules nor search."""

    batch: int  # how many requests `run` takes at once
    workers: int  # how many threads may call `run` at once
    device: str
    step_flops: int | None = None  # the most that a step costs, if that is known beforehand
    precision = "fp32"
    usual_search: str | None = None  # by default the first that can drive it
    threads: int | None = None  # if `run` itself uses several
    batches_ready = 2  # for each worker, so that one is ready when the other ends
    flops_warning = ""  # for a user who gives a budget in FLOPs, if that buys less here than elsewhere
    window = 0  # how many puzzles it needs to run ahead of a slow one, if the engine's usual number is too few

    @abstractmethod
    def run(self, requests: Sequence[W]) -> list[Spent]:
        """Advance each request in place. Its outcome must not depend on the others."""

    def poll(self, requests: Sequence[W]) -> Sequence[Spent | None]:
        """As `run`, but it may leave requests under way on its device: those get None, and must be given again."""
        return self.run(requests)
