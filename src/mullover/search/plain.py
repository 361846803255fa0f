"""`plain` and `depth`: one roll, as long as those of the model's training or much longer."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mullover.errors import require_at_least
from mullover.models.latent.rolls import Latent
from mullover.search.rolling import Explorer, LatentSearch, Steps


@dataclass(frozen=True)
class Plain(LatentSearch):
    """It falls back on its last answer. TRM's own evaluation never halts."""

    name = "plain"
    presets: ClassVar[dict[str, Any]] = {"paper": {"early_exit": False}}

    def default_budget(self, reasoner: Latent) -> int:
        return reasoner.segments

    def strategy(self, explorer: Explorer) -> Steps[None]:
        branch, explorer.keeps_best = explorer.branch(), False
        for _ in range(explorer.reasoner.segments):
            yield from explorer.step([branch])
            explorer.attempt.best = branch.proposal()


@dataclass(frozen=True)
class Depth(LatentSearch):
    """It falls back on its most confident answer."""

    name = "depth"
    presets: ClassVar[dict[str, Any]] = {"paper": {"early_exit": False}}

    segments: int = 6400

    def __post_init__(self) -> None:
        require_at_least(1, segments=self.segments)

    def strategy(self, explorer: Explorer) -> Steps[None]:
        yield from explorer.roll([explorer.branch()], self.segments)
