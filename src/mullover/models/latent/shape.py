"""A latent reasoner's dimensions and what they cost. The defaults are TRM's Sudoku mixer (arXiv 2510.04871)."""

from dataclasses import dataclass, fields
from typing import Literal, NamedTuple, Self

from mullover.errors import MulloverError, require_at_least, require_between
from mullover.tasks.tokens import Layout


class Depth(NamedTuple):
    cycles: int  # in a segment; each ends with one update of the high state
    inner_steps: int  # updates of the low state in a cycle


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """What a recipe chooses."""

    dynamics: Literal["trm", "gram", "eqr", "attractor"] = "trm"
    cell: str = ""  # a user's own, in place of the blocks
    mixing: Literal["mixer", "attention"] = "mixer"
    width: int = 512
    blocks: int = 2
    heads: int = 8
    expansion: float = 4.0
    round_to: int = 256  # a feed-forward layer's inner size is a multiple of this
    prefix: int = 16  # positions before the cells; the halting head reads the first
    cycles: int = 3
    inner_steps: int = 6
    segments: int = 16  # the most that a puzzle gets in training, and in the `plain` search
    positions: Literal["none", "rope", "learned"] = "none"
    chances: Literal["stablemax", "softmax"] = "stablemax"  # how the loss turns logits into probabilities
    rope_base: float = 10000.0
    epsilon: float = 1e-5
    branch_init: float = 1.0  # scales the first weights of each residual branch's last layer
    cell_halting: bool = False  # ours: each cell says whether it is right, and the halting logit is the least of them

    # rekursiv.ai's changes
    qk_norm: bool = False
    normed_feed_forward: bool = False
    place_tables: bool = False  # learned rows, columns and boxes
    feedback: bool = False  # each segment sees the answer of the one before
    starts: int = 1  # above 1, the low state starts at random, and the best of so many is trained

    # GRAM
    guidance_expansion: float = 1.0
    least_spread: float = 1e-3

    # EqR
    damping: float = 0.95  # the share of each update that is new
    noise: float = 0.01

    # Attractor: `inner_steps` plain updates follow each solve
    fewest_iterations: int = 4
    most_iterations: int = 8
    history: int = 5
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        require_between(1, 16384, width=self.width, heads=self.heads, round_to=self.round_to)
        require_between(1, 256, blocks=self.blocks, cycles=self.cycles, inner_steps=self.inner_steps)
        require_between(1, 256, starts=self.starts, history=self.history, fewest_iterations=self.fewest_iterations)
        require_between(self.fewest_iterations, 256, most_iterations=self.most_iterations)
        require_between(0, 1024, prefix=self.prefix)
        require_between(0, 64, expansion=self.expansion, guidance_expansion=self.guidance_expansion)
        require_between(0, 1, damping=self.damping)
        require_at_least(1, segments=self.segments, rope_base=self.rope_base)
        require_at_least(0, epsilon=self.epsilon, branch_init=self.branch_init, least_spread=self.least_spread)
        require_at_least(0, noise=self.noise, tolerance=self.tolerance)
        if self.mixing == "mixer" and (self.qk_norm or self.positions == "rope"):
            raise MulloverError("a mixer has no queries or keys: it needs qk_norm=false and positions=none or learned")
        if self.mixing == "attention" and self.width % (2 * self.heads):
            raise MulloverError(f"width must be a multiple of twice the {self.heads} heads, not {self.width}")

    @property
    def depth(self) -> Depth:
        return Depth(self.cycles, self.inner_steps)

    def inner(self, size: int, expansion: float | None = None) -> int:
        """The inner size of a gated feed-forward layer on `size` numbers."""
        wanted = max(round((self.expansion if expansion is None else expansion) * size * 2 / 3), 1)
        return -(-wanted // self.round_to) * self.round_to


@dataclass(frozen=True, kw_only=True)
class LatentShape(Architecture):
    layout: Layout
    cell_flops: int = 0  # of one call of a user's cell on one row
    cell_numbers: int = 0  # and how many it keeps for the backward pass

    @classmethod
    def of(cls, architecture: Architecture, layout: Layout) -> Self:
        return cls(layout=layout, **{field.name: getattr(architecture, field.name) for field in fields(Architecture)})

    @property
    def length(self) -> int:
        return self.prefix + self.layout.cells

    @property
    def call_flops(self) -> int:
        """Of one pass of one row through the blocks."""
        s, d = self.length, self.width
        mixing = 6 * d * s * self.inner(s) if self.mixing == "mixer" else 8 * s * d * d + 4 * s * s * d
        return self.cell_flops if self.cell else self.blocks * (mixing + 6 * s * d * self.inner(d))

    @property
    def kept_numbers(self) -> int:
        """About how many numbers the differentiated cycle of one row keeps."""
        s, d = self.length, self.width
        mixing = 5 * d * self.inner(s) if self.mixing == "mixer" else 12 * s * d
        block = self.cell_numbers // self.blocks + s * d if self.cell else mixing + s * (6 * d + 6 * self.inner(d))
        twice_differentiated = 3 * (block + self.heads * s * s) if self.dynamics == "attractor" else 0
        return self.blocks * ((self.inner_steps + 1) * block + twice_differentiated)

    @property
    def head_flops(self) -> int:
        halting = 2 * (self.layout.cells if self.cell_halting else 1)
        return 2 * self.width * (self.layout.cells * self.layout.vocabulary + halting + (self.dynamics == "gram"))

    def guidance_flops(self, inputs: int) -> int:
        """Of one of GRAM's heads, which reads `inputs` states."""
        size = inputs * self.width
        return 4 * self.length * self.inner(size, self.guidance_expansion) * (size + self.width)

    def iteration_flops(self, earlier: int) -> int:
        """Of one iteration of the attractor's solve, with so many before it to extrapolate from."""
        kept = min(earlier, self.history)
        return self.call_flops + 2 * self.length * self.width * kept * (kept + 1)

    @property
    def segment_flops(self) -> int:
        """When solving. An attractor's solve may end sooner and cost less."""
        cycle = (self.inner_steps + 1) * self.call_flops
        if self.dynamics == "attractor":
            cycle += sum(map(self.iteration_flops, range(self.most_iterations)))
        return self.cycles * (cycle + self.guidance_flops(1) * (self.dynamics == "gram")) + self.head_flops
