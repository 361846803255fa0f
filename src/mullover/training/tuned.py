"""The narrower's settings for each task, where they are not those that suit Sudoku.

On these boards a fault is a few cells among hundreds. The losses on a whole board's alarm are then mostly noise, so
they are kept light, and the alarm is taught cell by cell.
"""

from collections.abc import Mapping
from typing import Any

_MAZE: Mapping[str, Any] = {
    **{"width": 32, "hidden": 32, "rounds": 2, "channels": 1, "batch": 6, "unroll": 1, "finished_boards": 2},
    **{"head_starts": 0.8, "replays": 0.3, "longest_episode": 6, "longest_astray": 2, "keep_odds": 50.0, "excerpts": 20},
    **{"alarm_weight": 0.003, "verdict_weight": 0.01, "place_weight": 0.05, "branch.weight": 0.0},
    **{"learning_rate": 0.008, "outer_rate": 0.02},
    **{"default_steps": 6000, "validate_every": 3000, "validation_budget": 500},
    **{"policy.fewest_drops": 1, "policy.patience": 1, "policy.most_trees": 3, "policy.drop_below": -7.0, "policy.doubt": 10.0, "policy.mode": 1},
}
_PENCIL: Mapping[str, Any] = {
    **{"teacher": True, "width": 32, "hidden": 64, "rounds": 3, "batch": 10, "unroll": 2, "finished_boards": 2},
    **{"head_starts": 0.6, "false_starts": 0.3, "longest_episode": 40, "longest_astray": 6, "keep_odds": 10.0},
    **{"alarm_weight": 0.02, "verdict_weight": 0.01, "place_weight": 0.1},
    **{"branch.weight": 0.1, "branch.exploration": 0.5, "branch.trials": 8},
    **{"learning_rate": 0.005, "outer_rate": 0.015, "weight_decay": 0.01, "decay_after": 1000},
    **{"generated_puzzles": 4000, "validation_puzzles": 30, "validate_every": 4000, "validation_budget": 1000},
    **{"policy.fewest_drops": 1, "policy.patience": 1, "policy.skip_settled": False, "policy.drop_below": -4.0},
}

NARROWERS: Mapping[str, Mapping[str, Any]] = {
    "maze": _MAZE,
    "lightup": {**_PENCIL, "width": 16, "hidden": 32, "rounds": 2},
    "nurikabe": _PENCIL,
    "tapa": {**_PENCIL, "hidden": 96, "learning_rate": 0.007, "generated_puzzles": 20_000, "passes": 1, "alarm_weight": 0.005, "verdict_weight": 0.005}
    | {"head_starts": 0.9, "false_starts": 0.8, "flips": 0.25, "longest_episode": 8, "longest_astray": 1, "place_weight": 0.015, "unroll": 1, "batch": 8},
    "heyawake": {**_PENCIL, "replays": 0.1, "false_starts": 0.5},
}
