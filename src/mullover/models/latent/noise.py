"""Random numbers that depend on each row's key alone: not on its batch, its device or the number of processes."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

_WINDOWS = 2**22


def truncate(normal: Tensor) -> Tensor:
    """Standard normal numbers, mapped to a normal that is cut at two of its sigmas and has unit variance."""
    return torch.erfinv(math.erf(math.sqrt(2)) * torch.erf(normal / math.sqrt(2))) * (math.sqrt(2) / 0.87962566)


class Noise:
    """Each draw gives every row its own window into one long run of normal numbers.

    A generator for each row would cost a call for each row; this is one gather.
    """

    def __init__(self, keys: Tensor) -> None:
        self._windows = keys % _WINDOWS

    def normal(self, *shape: int) -> Tensor:
        """[B, *shape]."""
        self._windows = (self._windows * 1664525 + 1013904223) % _WINDOWS  # visits every window before it repeats
        size = math.prod(shape)
        numbers = _numbers(1 << max(size.bit_length(), 16), self._windows.device)
        return numbers.unfold(0, size, 1)[self._windows].view(-1, *shape)

    def uniform(self, *shape: int) -> Tensor:
        return (1 + torch.erf(self.normal(*shape) / math.sqrt(2))) / 2


@functools.cache
def _numbers(longest: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.from_numpy(np.random.default_rng(0).standard_normal(_WINDOWS + longest, np.float32)).to(device)
