"""A recurrent-depth reasoner's dimensions, and what they cost."""

from dataclasses import dataclass
from typing import Literal

from mullover.errors import MulloverError, require_at_least, require_between


@dataclass(frozen=True, kw_only=True)
class Design:
    """What a recipe chooses."""

    update: Literal["gated", "residual"] = "gated"  # h ← (1 - g)h + g·tanh(c), or h ← h + tanh(c)
    mixing: Literal["max", "sum", "attention"] = "max"  # of the neighbours' messages; attention needs no edges
    width: int = 32
    hidden: int = 0  # of a layer before the gate and the candidate; 0 for none
    heads: int = 4
    copies: int = 1  # cells that take turns. With as many as steps, it is a feed-forward network.
    segments: int = 16  # the most steps in training, and those of the `plain` search
    spread: float = 0.0  # of the random state that a roll starts from
    halt_above: float | None = None  # a node stops for good once its own logit of being right passes this

    def __post_init__(self) -> None:
        require_between(1, 4096, width=self.width, heads=self.heads, copies=self.copies)
        require_between(0, 16384, hidden=self.hidden)
        require_at_least(1, segments=self.segments)
        require_at_least(0, spread=self.spread)
        if self.mixing == "attention" and (self.width % self.heads or self.halt_above is not None):
            raise MulloverError(f"attention needs a width that {self.heads} heads divide, and no halt_above")


@dataclass(frozen=True, kw_only=True)
class RecurrentShape(Design):
    vocabulary: int
    lengths: bool  # whether edges have them

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(1, 2**20, vocabulary=self.vocabulary)
