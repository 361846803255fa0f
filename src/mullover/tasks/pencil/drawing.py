"""A board in fixed-width text."""

from collections.abc import Callable

import numpy as np

from mullover.tasks.pencil.board import BELOW, NONE, RIGHT, Board, Grid

_JOINTS = " ╵╶└╷│┌├╴┘─┴┐┤┬┼"  # by the lines that meet: 1 up, 2 right, 4 down, 8 left


def draw(board: Board, spell: Callable[[int], str], answer: Grid | None, filled: str) -> str:
    """`filled` marks the answer's cells. A block fills its whole cell, around any clue."""
    clues = [["" if clue == NONE else spell(clue) for clue in row] for row in board.clues.tolist()]
    width = max(2, *(len(clue) + 1 for row in clues for clue in row))
    marked = np.zeros_like(board.clues) if answer is None else answer

    def cell(clue: str, mark: int) -> str:
        if mark and filled == "█":
            return clue.rjust(width, filled)
        return (filled if mark else clue or "·").rjust(width)

    rows = [list(map(cell, *pair)) for pair in zip(clues, marked.tolist(), strict=True)]
    if board.borders is None:
        rule = "─" * width * len(rows[0])
        return "\n".join([f"┌{rule}┐", *(f"│{''.join(row)}│" for row in rows), f"└{rule}┘"])

    upright = np.pad(np.pad(board.bordered(RIGHT)[:, :-1], ((0, 0), (1, 1)), constant_values=True), ((1, 1), (0, 0)))
    level = np.pad(np.pad(board.bordered(BELOW)[:-1], ((1, 1), (0, 0)), constant_values=True), ((0, 0), (1, 1)))
    joints = upright[:-1] + 2 * level[:, 1:] + 4 * upright[1:] + 8 * level[:, :-1]
    lines = []
    for r, meetings in enumerate(joints.tolist()):
        lines.append("".join(_JOINTS[j] + " ─"[bool(j & 2)] * width for j in meetings).rstrip())
        if r < len(rows):
            lines.append("".join(" │"[int(b)] + text for b, text in zip(upright[r + 1], rows[r], strict=False)) + "│")
    return "\n".join(lines)
