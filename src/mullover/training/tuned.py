"""The narrower's settings for each task, where they are not those that suit Sudoku.

On these boards a fault is a few cells among hundreds. The losses on a whole board's alarm are then mostly noise, so
they are kept light, and the alarm is taught cell by cell.
"""

from collections.abc import Mapping
from typing import Any

from mullover.tasks.base import Task

Changes = Mapping[str, Any]

_MAZE: Changes = {
    **{"width": 32, "hidden": 32, "rounds": 3, "channels": 1, "batch": 6, "unroll": 1, "finished_boards": 2},
    **{"excerpts": 10, "mark": 1, "head_starts": 0.8, "replays": 0.3, "longest_episode": 6, "longest_astray": 2},
    **{"keep_odds": 50.0, "alarm_weight": 0.003, "verdict_weight": 0.01, "place_weight": 0.05, "branch.weight": 0.0},
    **{"learning_rate": 0.008, "outer_rate": 0.02},
    **{"default_steps": 8000, "validate_every": 8000, "validation_budget": 500},
    **{"policy.fewest_drops": 1, "policy.patience": 1, "policy.drop_below": -9.0, "policy.surest": True},
    **{"policy.loudest": True, "policy.most_trees": 3, "policy.most_failures": 200, "policy.budget": 50_000},
}
_PENCIL: Changes = {
    **{"teacher": True, "width": 32, "hidden": 64, "rounds": 3, "batch": 10, "unroll": 2, "finished_boards": 2},
    **{"head_starts": 0.6, "false_starts": 0.3, "longest_episode": 40, "longest_astray": 6, "keep_odds": 10.0},
    **{"alarm_weight": 0.02, "verdict_weight": 0.01, "place_weight": 0.1},
    **{"branch.weight": 0.1, "branch.exploration": 0.5, "branch.trials": 8},
    **{"learning_rate": 0.005, "outer_rate": 0.015, "weight_decay": 0.01, "decay_after": 1000},
    **{"generated_puzzles": 8000, "validation_puzzles": 30, "validate_every": 4000, "validation_budget": 1000},
    **{"policy.fewest_drops": 1, "policy.patience": 1, "policy.skip_settled": False, "policy.drop_below": -4.0},
    **{"policy.both_sides": True, "policy.grudge": 1.0, "policy.restart_after": 2000, "policy.budget": 100_000},
}
# Tapa's 42 clues each have their own table of rings, so it needs many more examples of broken and nearly broken ones.
_TAPA: Changes = {
    **{"hidden": 96, "batch": 8, "unroll": 1, "passes": 1, "learning_rate": 0.007, "generated_puzzles": 20_000},
    **{"head_starts": 0.9, "false_starts": 0.8, "flips": 0.25, "longest_episode": 8, "longest_astray": 1},
    **{"alarm_weight": 0.005, "verdict_weight": 0.005, "place_weight": 0.015, "margin": 3.0},
    **{"default_steps": 30_000, "validate_every": 6000},
}

_ANY_OTHER: Changes = {
    **{"hidden": 32, "rounds": 2, "batch": 16, "unroll": 2, "finished_boards": 8},
    **{"head_starts": 0.5, "longest_episode": 60, "longest_astray": 6},
    **{"alarm_weight": 0.1, "verdict_weight": 0.1, "place_weight": 0.05, "branch.weight": 0.1, "branch.trials": 8},
    **{"learning_rate": 0.01, "outer_rate": 0.015, "margin": 8.0, "default_steps": 4000, "validate_every": 1000},
    **{"validation_puzzles": 100, "validation_budget": 2000, "policy.fewest_drops": 1, "policy.skip_settled": False},
}

_BY_NAME: Mapping[str, Changes] = {
    "sudoku": {},
    "maze": _MAZE,
    "lightup": {**_PENCIL, "width": 16, "hidden": 32, "rounds": 2, "default_steps": 12_000},
    "nurikabe": {**_PENCIL, "policy.caution": 6.0, "default_steps": 20_000},
    "tapa": {**_PENCIL, **_TAPA},
    "heyawake": {**_PENCIL, "false_starts": 0.5, "default_steps": 12_000},
}


def narrower_defaults(task: Task[Any], preset: str | None) -> Changes:
    discovered = {family["kind"] for family in task.facts.get("families", ())}
    if discovered == {"exactly 1 holds"}:  # groups like Sudoku's
        return {"default_steps": 3000, "validate_every": 1000}
    return _BY_NAME.get(task.name, _ANY_OTHER)
