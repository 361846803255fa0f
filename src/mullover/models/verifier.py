"""Verifiers: networks that say whether an answer is right, and solve nothing. Nothing here needs PyTorch."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError, require_between
from mullover.models.latent.rolls import Latent, Roll
from mullover.models.reasoner import Reasoner, Work
from mullover.tasks.base import Answer
from mullover.tasks.tokens import Layout, Tokens


class Verifier(ABC):
    steps = 1  # of one inspection

    @abstractmethod
    def inspect(self, tokens: Tokens, answer: Answer, key: int) -> Generator[Work, None, float]:
        """Yield work for the engine, and return the logit that the answer is right."""


@dataclass(frozen=True, kw_only=True)
class InspectorArchitecture:
    """rekursiv.ai's transformer. The defaults are its masking form."""

    width: int = 128
    blocks: int = 4
    heads: int = 4
    expansion: int = 4
    structured: bool = False  # a cell attends only to those that share a place with it, and has its own position
    masking: bool = True  # it has a head that predicts blanked cells
    pooling: Literal["mean", "max"] = "mean"  # over the cells; in a small network, the mean drowns a single fault
    quick_start: bool = False  # ours: at first a cell attends to those that hold its own token, whatever their places

    def __post_init__(self) -> None:
        require_between(1, 16384, width=self.width, heads=self.heads)
        require_between(1, 256, blocks=self.blocks, expansion=self.expansion)
        if self.width % self.heads:
            raise MulloverError(f"width must be a multiple of the {self.heads} heads, not {self.width}")


@dataclass(frozen=True, kw_only=True)
class InspectorShape(InspectorArchitecture):
    layout: Layout

    @classmethod
    def of(cls, chosen: InspectorArchitecture, layout: Layout) -> Self:
        return cls(
            layout=layout, **{field.name: getattr(chosen, field.name) for field in fields(InspectorArchitecture)}
        )

    @property
    def flops(self) -> int:
        n, d = self.layout.cells, self.width
        return self.blocks * n * d * ((8 + 4 * self.expansion) * d + 4 * n) + 2 * d * (n + d + 1)


@dataclass
class Inspection(Work):
    tokens: Tokens
    answer: NDArray[np.int64]  # [N] tokens
    score: float = float("-inf")


class Inspector(Reasoner[Inspection], Verifier):
    def inspect(self, tokens: Tokens, answer: Answer, key: int) -> Generator[Work, None, float]:
        yield (inspection := Inspection(1, tokens, tokens.spell(answer), reasoner=self))
        return inspection.score


class RollingVerifier(Verifier):
    """ICS's: a solver, fine-tuned so that its halting logit judges the answer that it is given as its input."""

    def __init__(self, reasoner: Latent) -> None:
        self.reasoner, self.steps = reasoner, reasoner.segments

    def inspect(self, tokens: Tokens, answer: Answer, key: int) -> Generator[Work, None, float]:
        roll = Roll(1, replace(tokens, inputs=tokens.spell(answer)), key, reasoner=self.reasoner)
        for _ in range(self.reasoner.segments):
            yield roll
        return roll.confidence
