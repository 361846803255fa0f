"""What the study of its dynamics asks of a latent reasoner: a segment as a map of a flat state.

Shapes: B rows, N cells, V tokens, n numbers in a state, m numbers in an embedded input.
"""

from abc import ABC, abstractmethod

from torch import Tensor

from mullover.tasks.tokens import Tokens


class Flow(ABC):
    """The real network on one puzzle, in fp64 on the CPU. It is called without gradients.

    Any noise is frozen: every row and every segment get the same draw. The `tokens` that it is given are the puzzle's,
    perhaps with hypotheses pinned. No method may change its arguments. A proof traces `embed`, `step` and `read`, so
    they do their floating-point arithmetic in PyTorch.
    """

    feedback: bool = False  # whether a segment is shown the answer that its state decodes to

    @abstractmethod
    def start(self, tokens: Tokens) -> Tensor:
        """[n]: the initial state."""

    @abstractmethod
    def embed(self, tokens: Tokens, answers: Tensor | None = None) -> Tensor:
        """[1, m]: the input, in a form that can be blended with another.

        With `feedback` it is [B, m] for the tokens `answers` [B, N]. The first segment has none.
        """

    @abstractmethod
    def step(self, states: Tensor, inputs: Tensor) -> Tensor:
        """[B, n]: one segment, from `states` [B, n] under `inputs` [B, m]."""

    @abstractmethod
    def read(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The logits [B, N, V] and the halting logits [B] of `states` [B, n]."""
