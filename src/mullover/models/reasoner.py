"""The interface of a reasoner: one learned step, and what it costs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar


@dataclass
class Work:
    """A request for steps on one puzzle. Each family's subclass holds the state that the steps advance."""

    steps: int  # the most to take; the engine lowers it to what the budget has left


@dataclass(frozen=True)
class Spent:
    steps: int
    flops: int  # two for each multiply-add of every matrix product that was run


W = TypeVar("W", bound=Work)


class Reasoner(ABC, Generic[W]):
    """A model made ready to run on a device. It knows neither rules nor search."""

    batch: int  # how many requests `run` takes at once
    workers: int  # how many threads may call `run` at once
    device: str

    @abstractmethod
    def run(self, requests: Sequence[W]) -> list[Spent]:
        """Advance each request in place. Its outcome must not depend on the others."""
