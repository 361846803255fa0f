"""Every setting of the latent recipes. The defaults are TRM's for Sudoku."""

from dataclasses import dataclass
from typing import Literal

from mullover.errors import require_at_least, require_between
from mullover.models.latent.shape import Architecture
from mullover.training.batched import BatchedSettings


@dataclass(frozen=True, kw_only=True)
class LatentSettings(BatchedSettings, Architecture):
    default_steps: int = 65_104
    validate_every: int = 2500

    halt_weight: float = 0.5
    cell_halt_weight: float = 1.0
    # When a slot takes a new puzzle early: once its halting logit is positive, as published, or only if its answer is
    # right too. Then the head goes on being taught wherever it is sure and wrong.
    halting: Literal["confident", "right", "never"] = "confident"
    exploration: float = 0.1  # the chance that an update demands a random number of segments first
    slot_warm_up: int = 0  # updates over which the segments that a slot may take grow from 1 to `segments`
    optimiser: Literal["adam-atan2", "adamw"] = "adam-atan2"
    adam_epsilon: float = 1e-8
    prefix_rate: float = 1e-4  # of sign descent on the prefix; 0 leaves it to `optimiser`
    prefix_decay: float = 1.0

    # CGAR
    curriculum: bool = False
    supervision: Literal["equal", "paper", "code"] = "equal"
    supervision_decay: float = 0.7

    # rekursiv.ai
    muon: bool = False  # for the blocks' matrices
    muon_rate: float = 0.02
    muon_decay: float = 0.005
    muon_momentum: float = 0.6
    repair: float = 0.5  # with feedback, the chance that a slot's answer is spoiled before it is fed back
    repair_cells: float = 12 / 81  # and then each cell's
    rule_weight: float = 0.0

    # GRAM and Attractor
    divergence_weight: float = 0.1
    sensitivity_weight: float = 1e-3 / 96  # the original adds 0.001 of it once to the summed loss of 96 rows
    value_weight: float = 0.5

    def __post_init__(self) -> None:
        BatchedSettings.__post_init__(self)
        Architecture.__post_init__(self)
        require_between(0, 1, exploration=self.exploration, supervision_decay=self.supervision_decay)
        require_between(0, 1, repair=self.repair, repair_cells=self.repair_cells, muon_momentum=self.muon_momentum)
        require_at_least(
            0,
            slot_warm_up=self.slot_warm_up,
            halt_weight=self.halt_weight,
            cell_halt_weight=self.cell_halt_weight,
            rule_weight=self.rule_weight,
        )
        require_at_least(
            0,
            divergence_weight=self.divergence_weight,
            sensitivity_weight=self.sensitivity_weight,
            value_weight=self.value_weight,
        )
        require_at_least(
            0, adam_epsilon=self.adam_epsilon, prefix_rate=self.prefix_rate, prefix_decay=self.prefix_decay
        )
        require_at_least(0, muon_rate=self.muon_rate, muon_decay=self.muon_decay)
