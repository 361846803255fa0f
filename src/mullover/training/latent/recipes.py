"""The published recipes. Each is deep supervision under other settings.

A `small` preset fits a CPU, and was tuned on generated 6x6 Sudoku. Beside the sizes it changes what a short run of a
small batch needs: higher rates, quiet residual branches, slots that start short, a lighter halting
loss, and faster-turning RoPE.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

from mullover.tasks.base import Task
from mullover.training.latent.supervision import DeepSupervision

Changes = Mapping[str, Any]

_ATTENTION: Changes = {"mixing": "attention", "positions": "rope"}
_SMALL: Changes = {
    **{"width": 64, "heads": 4, "round_to": 16, "expansion": 2.0, "prefix": 1, "cycles": 1, "inner_steps": 2},
    **{"batch": 32, "learning_rate": 6e-3, "weight_decay": 0.1, "prefix_rate": 3e-3, "prefix_decay": 0.1},
    **{"warm_up": 50, "branch_init": 0.1, "slot_warm_up": 5000, "halt_weight": 0.05, "rope_base": 16.0},
    **{"default_steps": 1500, "validate_every": 500, "validation_puzzles": 200},
}
# From RoPE alone, Adam had found too little of a 6x6 board's geometry after 4,000 updates to solve a quarter of them.
_SMALL_ATTENTION: Changes = {
    **_SMALL,
    **{"place_tables": True, "positions": "none", "batch": 24, "slot_warm_up": 6000},
    **{"learning_rate": 4e-3, "final_rate": 0.05, "clip": 1.0, "branch_init": 0.3},
}
# With no givens to hold it, an answer drifts in segments that training never reached.
_SMALL_GRIDS: Changes = {"segments": 4, "halting": "right", "final_rate": 0.05, "default_steps": 5000}


class TrmRecipe(DeepSupervision):
    name = "trm"
    presets: ClassVar[Mapping[str, Changes]] = {"small": _SMALL}

    @staticmethod
    def task_defaults(task: Task[Any], preset: str | None) -> Changes:
        return _SMALL_GRIDS if preset and task.name == "grids" else {}


class TrmAttentionRecipe(DeepSupervision):
    name = "trm-attention"
    defaults = _ATTENTION
    presets: ClassVar[Mapping[str, Changes]] = {"small": {**_SMALL_ATTENTION, "default_steps": 2500}}


class CgarRecipe(DeepSupervision):
    name = "cgar"
    defaults: ClassVar[Changes] = {"curriculum": True, "supervision": "paper"}
    presets: ClassVar[Mapping[str, Changes]] = {"small": {**_SMALL, "cycles": 2, "inner_steps": 3}}


class RepairRecipe(DeepSupervision):
    name = "repair"
    defaults: ClassVar[Changes] = {
        **_ATTENTION,
        **{"qk_norm": True, "normed_feed_forward": True, "place_tables": True, "feedback": True},
        **{"cycles": 6, "inner_steps": 9, "segments": 32, "chances": "softmax", "halt_weight": 0.05},
        **{"muon": True, "optimiser": "adamw", "prefix_rate": 0.01, "prefix_decay": 0.1, "clip": 1.0},
        **{"batch": 384, "warm_up": 0, "final_rate": 0.0, "default_steps": 19_500},
    }
    presets: ClassVar[Mapping[str, Changes]] = {
        "small": {
            **_SMALL,
            "width": 48,
            "heads": 3,
            "segments": 16,
            "muon_rate": 0.04,
            "cell_halting": True,
            "halting": "right",
        }
        | {"slot_warm_up": 2000, "default_steps": 1000}
    }


class GramRecipe(DeepSupervision):
    name = "gram"
    defaults: ClassVar[Changes] = {
        **{"dynamics": "gram", "halting": "never"},
        **{"optimiser": "adamw", "prefix_rate": 0.0, "clip": 1.0, "ema": 0.9999},
    }
    presets: ClassVar[Mapping[str, Changes]] = {
        "small": {**_SMALL, "prefix_rate": 0.0, "slot_warm_up": 6000, "default_steps": 1500}
    }


class EqrRecipe(DeepSupervision):
    name = "eqr"
    defaults: ClassVar[Changes] = {"dynamics": "eqr", "prefix": 0, "default_steps": 50_000}
    presets: ClassVar[Mapping[str, Changes]] = {  # a random start takes more calls to wash out
        "small": {**_SMALL, "prefix": 0, "inner_steps": 3, "branch_init": 0.3, "slot_warm_up": 8000}
        | {"final_rate": 0.05, "default_steps": 2000}
    }


class AttractorRecipe(DeepSupervision):
    name = "attractor"
    defaults: ClassVar[Changes] = {
        **_ATTENTION,
        **{"dynamics": "attractor", "blocks": 8, "inner_steps": 2, "optimiser": "adamw", "prefix_rate": 0.01},
        "adam_epsilon": 8e-8,
    }
    presets: ClassVar[Mapping[str, Changes]] = {
        "small": {**_SMALL_ATTENTION, "blocks": 2, "fewest_iterations": 3, "most_iterations": 4}
    }


LATENT_RECIPES = TrmRecipe, TrmAttentionRecipe, CgarRecipe, RepairRecipe, GramRecipe, EqrRecipe, AttractorRecipe
