"""The plain narrower with its rounds and their gradients on the fused kernels, for training on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mullover.kernels import waves
from mullover.kernels.backward import round_backward, round_forward
from mullover.kernels.forward import Layers, new_workspace
from mullover.models.network import Boards, Network
from mullover.models.waves import WaveLayer


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _Rounds(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, embedded: Tensor, latent: Tensor, boards: Boards, rounds: int, *packed: Tensor
    ) -> tuple[Tensor, Tensor]:
        layers, latent, groups = Layers(*_arrays(*packed)), latent.clone(), len(boards.group_board)
        tapes = [
            new_workspace(layers, len(latent), groups)._replace(embedded=_arrays(embedded)[0]) for _ in range(rounds)
        ]
        for tape in tapes:
            round_forward(layers, boards.wiring, boards.graph, latent.numpy(), tape)
        context.kept = layers, boards, tapes
        return latent, torch.from_numpy(tapes[-1].said[:groups])

    @staticmethod
    def backward(context: Any, pull: Tensor, to_said: Tensor) -> tuple[Tensor | None, ...]:
        layers, boards, tapes = context.__dict__.pop("kept")
        pull, pulls = pull.contiguous().clone(), new_workspace(layers, len(pull), len(to_said))
        turned = Layers(
            *_arrays(*(nn.functional.pad(torch.from_numpy(w)[..., :-1, :].mT, (0, 0, 0, 1)) for w in layers))
        )
        totals = [torch.zeros(layer.shape) for layer in layers]
        pulls.embedded[:] = 0
        for tape in reversed(tapes):
            pulls.said[:-1] = to_said.numpy() if tape is tapes[-1] else 0
            round_backward(turned, boards.wiring, boards.graph, tape, pull.numpy(), pulls, Layers(*_arrays(*totals)))
        return torch.from_numpy(pulls.embedded), pull, None, None, *totals


class _Settle(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, start: Tensor, fade: Tensor, links: Tensor) -> Tensor:
        levels = torch.from_numpy(waves.settle(*_arrays(start, fade, links)))
        context.save_for_backward(start, levels, links)
        return levels

    @staticmethod
    def backward(context: Any, pull: Tensor) -> tuple[Tensor, Tensor, None]:
        start, levels, links = _arrays(*context.saved_tensors)
        to_start, to_fade = pull.contiguous().clone(), torch.zeros(levels.shape)
        waves.settle_back(start, levels, links, levels.argsort(0), *_arrays(to_start, to_fade))
        return to_start, to_fade, None


class _CompiledWaves(WaveLayer):
    def settle(self, start: Tensor, fade: Tensor, links: Tensor) -> Tensor:
        levels: Tensor = _Settle.apply(start, fade, links)  # type: ignore[no-untyped-call]
        return levels


class CompiledNetwork(Network):
    wave_layer = _CompiledWaves

    def think(self, boards: Boards, embedded: Tensor, latent: Tensor) -> tuple[Tensor, Tensor]:
        def packed(layer: Any) -> Tensor:
            return torch.cat([layer.weight.T, layer.bias[None]])

        layers = torch.stack(list(map(packed, self.groups))), *map(packed, (self.own, self.mix, self.update))
        latent, said = _Rounds.apply(embedded, latent, boards, self.shape.rounds, *layers)  # type: ignore[no-untyped-call]
        return latent, said
