"""The wave layer: unbounded channels that are max-pooled over a graph's links, again and again.

A bounded latent loses its precision over a hundred hops, and a max-pooled level does not. The layer learns from each
variable's features where a channel's signal starts and how much it fades at each hop. The rest of the network sees
only the differences between neighbours' levels, which look the same at any range. V variables, L links, C channels.
"""

import torch
from torch import Tensor, nn

from mullover.kernels.waves import LEAST_FADE, SILENT, STEEPEST
from mullover.tasks.structure import Waves


class WaveLayer(nn.Module):
    def __init__(self, features: int, channels: int) -> None:
        super().__init__()
        # Training cannot find where a signal should start, so each feature has a channel of its own.
        own = torch.arange(channels)[:, None] % features == torch.arange(features)
        self.source = nn.Parameter(torch.where(own, 1.0, -1.0) * (0.5 + torch.rand(channels, features)))
        self.fade = nn.Parameter(torch.randn(channels, features + 1) / 2)  # the last column is the bias

    def keep_sources(self) -> None:
        """After each update. A lone source has only rounding for a gradient, and past zero its channel is dead."""
        channels, features = self.source.shape
        own = torch.arange(channels), torch.arange(channels) % features
        self.source.data[own] = self.source.data[own].clamp(min=0.01)

    def of(self, given: Waves) -> Tensor:
        features = torch.tensor(given.features, dtype=torch.float32, device=self.source.device)
        return self.forward(features, torch.tensor(given.links, dtype=torch.int64, device=self.source.device))

    def forward(self, features: Tensor, links: Tensor) -> Tensor:
        """[V, 2 * L * C]: by how much each neighbour's levels are above a variable's own, and by how much below."""
        strength = (features[:, None] * self.source).sum(-1)
        start = torch.where(strength > 0, strength.clamp(min=1e-30).log(), SILENT)
        fade = nn.functional.softplus((features[:, None] * self.fade[:, :-1]).sum(-1) + self.fade[:, -1]) + LEAST_FADE
        levels = self.settle(start, fade, links)
        rise = (_around(levels, links) - levels[:, None]).clamp(-STEEPEST, STEEPEST) * (links >= 0)[..., None]
        return torch.cat([rise, -rise], 1).relu().flatten(1)

    def settle(self, start: Tensor, fade: Tensor, links: Tensor) -> Tensor:
        levels = start
        while True:
            offered = _around(levels, links).amax(1) - fade
            if not (offered > levels).any():
                return levels
            levels = torch.where(offered > levels, offered, levels)


def _around(levels: Tensor, links: Tensor) -> Tensor:
    padded = nn.functional.pad(levels, (0, 0, 1, 0), value=SILENT)
    return padded.index_select(0, links.flatten() + 1).view(*links.shape, -1)
