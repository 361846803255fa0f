"""A recurrent cell of one's own: a gated update, in place of TRM's residual blocks."""

import torch
from torch import nn
from torch.nn.functional import rms_norm

from mullover import Cell


class Gated(Cell):
    def __init__(self, shape):
        super().__init__(shape)
        length, width = shape.length, shape.width
        self.across = nn.Sequential(nn.Linear(length, 4 * length), nn.GELU(), nn.Linear(4 * length, length))
        self.within = nn.Sequential(nn.Linear(2 * width, 3 * width), nn.GELU(), nn.Linear(3 * width, 2 * width))

    def forward(self, state, context):
        """Both are [rows, positions, width]. The context holds the puzzle, or the other state."""
        seen = rms_norm(state + context, state.shape[-1:])
        heard = self.across(seen.mT).mT
        gate, change = self.within(torch.cat([seen, heard], -1)).chunk(2, -1)
        return torch.lerp(state, rms_norm(seen + change, state.shape[-1:]), (gate + 2).sigmoid().float())
