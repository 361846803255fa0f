"""Muon for a network's inner matrices, AdamW for the rest, and a running average of the weights."""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from mullover.errors import MulloverError

_WARM_UP = 30
_RECENCY = 9  # the average leans on about the last ninth of the run, however long that is


class Optimiser:
    """Nothing here depends on the length of the run, so any run can be extended and any stop gives a model."""

    def __init__(self, network: nn.Module, matrices: Collection[str], rate: float, decay_after: int) -> None:
        self.parameters, self.decay_after = dict(network.named_parameters()), decay_after
        inner = [p for name, p in self.parameters.items() if name in matrices]
        rest = [p for name, p in self.parameters.items() if name not in matrices]
        self.rates = rate, rate / 4
        self.optimisers = torch.optim.Muon(inner, weight_decay=0, momentum=0.9), torch.optim.AdamW(rest, weight_decay=0)
        self.average = {name: p.detach().clone() for name, p in self.parameters.items()}

    def descend(self, loss: Tensor, step: int) -> None:
        loss.backward()  # type: ignore[no-untyped-call]
        if not nn.utils.clip_grad_norm_(self.parameters.values(), 1.0).isfinite() or not loss.isfinite():
            raise MulloverError(f"the loss is not finite at update {step + 1}; what was saved before it is kept")
        scale = min((step + 1) / _WARM_UP, 1) / (1 + step / self.decay_after) ** 0.5
        for optimiser, rate in zip(self.optimisers, self.rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * scale
            optimiser.step()
            optimiser.zero_grad()
        for name, parameter in self.parameters.items():
            self.average[name].lerp_(parameter.detach(), _RECENCY / (step + _RECENCY))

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


def to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
