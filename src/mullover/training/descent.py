"""A network under its optimisers, with a running average of its weights."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mullover.errors import MulloverError
from mullover.models.devices import to_arrays

_RECENCY = 9  # until its decay takes over, the average leans on about the last ninth of the run


class Diverged(MulloverError):
    """The loss or its gradient is not finite."""


class Descent:
    """Args:
    clip: the longest gradient; 0 for any.
    decay: the most that the average keeps of itself at each update. It keeps less early on, so that the initial
        weights never count and a short run's average is as sound as a long one's.
    unaveraged: parameters whose latest value stands for their average.
    """

    def __init__(
        self,
        network: nn.Module,
        optimisers: Sequence[torch.optim.Optimizer],
        clip: float,
        decay: float,
        unaveraged: Sequence[str] = (),
    ) -> None:
        self.parameters, self.optimisers = dict(network.named_parameters()), optimisers
        self.clip, self.decay, self.unaveraged = clip, decay, unaveraged
        self.rates = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
        self.average = {name: tensor.detach().clone() for name, tensor in network.state_dict().items()}
        self._proven = self.average  # as it was after the last weights that gave a finite loss

    def step(self, loss: Tensor, step: int, scale: float) -> None:
        """Follow the gradients that the parameters hold, at `scale` times each learning rate."""
        length = nn.utils.clip_grad_norm_(self.parameters.values(), self.clip or torch.inf)
        if not (length.isfinite() & loss.isfinite()):
            self.average = self._proven
            raise Diverged(f"the loss is not finite at update {step + 1}")
        for group, rate in self.rates:
            group["lr"] = rate * scale
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        share, self._proven = max(1 - self.decay, _RECENCY / (step + _RECENCY)), self.average
        self.average = self.average | {
            name: self.average[name].lerp(parameter.detach(), 1 if name in self.unaveraged else share)
            for name, parameter in self.parameters.items()
        }

    def state(self) -> dict[str, np.ndarray]:
        tensors: dict[str, Tensor] = {f"weights/{name}": p for name, p in self.parameters.items()}
        tensors |= {f"average/{name}": p for name, p in self.average.items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"moments/{number}/{index}/{name}": value for name, value in moments.items()}
        return to_arrays(tensors)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, parameter in self.parameters.items():
            parameter.detach().copy_(torch.tensor(state[f"weights/{name}"]))
            self.average[name].copy_(torch.tensor(state[f"average/{name}"]))
        for number, optimiser in enumerate(self.optimisers):
            moments: dict[int, dict[str, Tensor]] = {}
            for key, value in state.items():
                if key.startswith(f"moments/{number}/"):
                    index, name = key.split("/")[2:]
                    moments.setdefault(int(index), {})[name] = torch.tensor(value)
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        groups = [group for optimiser in self.optimisers for group in optimiser.param_groups]  # loading replaced them
        self.rates = [(group, rate) for group, (_, rate) in zip(groups, self.rates, strict=True)]
