"""What a search asks of a latent reasoner. Nothing here needs PyTorch."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError
from mullover.models.reasoner import Reasoner, Work
from mullover.tasks.tokens import Tokens

if TYPE_CHECKING:
    from mullover.models.latent.flow import Flow


class Shake(NamedTuple):
    """A random change to a roll's state.

    "low" and "both" add normal noise of that size to every number of the low state, or of both states.
    "shift" adds one such vector to each state, the same at every position.
    "new low" replaces the low state by truncated normal noise of that size.
    "new answer" turns the high state of each free cell to a random direction, at that many times its initial length.
    """

    kind: Literal["low", "both", "shift", "new low", "new answer"]
    size: float = 1.0


@dataclass
class Roll(Work):
    """Segments of one input, from the initial state or from where the roll has got to."""

    tokens: Tokens
    key: int  # all of the roll's randomness comes from this
    shake: Shake | None = None  # made before the next segment, and then forgotten
    measured: bool = False  # whether `change` is wanted, which costs a pass over the state

    depth: int = 0  # segments so far
    state: Any = field(default=None, repr=False)  # the reasoner's own; never changed in place, so copies may share it
    logits: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 0), np.float32), repr=False)  # [N, V]
    confidence: float = float("-inf")  # the halting logit
    value: float | None = None  # the value head's logit, if there is one
    change: float = float("inf")  # how far the last segment moved the state, as a share of its length


class Latent(Reasoner[Roll]):
    """`run` takes one segment of each roll."""

    segments: int  # how long its rolls were in training
    random: bool = False  # whether rolls of one input differ by their keys alone
    has_value: bool = False
    stablemax: bool = False  # its logits were trained under that, and not softmax

    def flow(self, tokens: Tokens, key: int = 0) -> "Flow":
        """Its segment on that puzzle as a map, with the noise of the first segment of a roll with that key."""
        raise MulloverError("this reasoner does not give its segment as a map")
