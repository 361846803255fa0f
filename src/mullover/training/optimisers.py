"""The published recipes' optimisers that PyTorch lacks."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

Parameters = Iterable[Tensor] | Iterable[dict[str, Any]]

BETAS = 0.9, 0.95


class _Decoupled(torch.optim.Optimizer):
    """θ ← θ(1 - lr·decay) - lr·direction."""

    def __init__(self, parameters: Parameters, lr: float, weight_decay: float, **more: Any) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay} | more)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    direction = self.direction(parameter.grad, self.state[parameter], group)
                    parameter.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=group["lr"])

    @abstractmethod
    def direction(self, gradient: Tensor, state: dict[str, Tensor], group: dict[str, Any]) -> Tensor: ...


class SignDescent(_Decoupled):
    def direction(self, gradient: Tensor, state: dict[str, Tensor], group: dict[str, Any]) -> Tensor:
        return gradient.sign()


class AdamAtan2(_Decoupled):
    """Adam with an arctangent for its division, so that it needs no epsilon (arXiv 2407.05872)."""

    def direction(self, gradient: Tensor, state: dict[str, Tensor], group: dict[str, Any]) -> Tensor:
        if not state:
            state.update(step=torch.zeros(()), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        step = state["step"].add_(1).item()
        mean = state["mean"].lerp_(gradient, 1 - BETAS[0])
        square = state["square"].mul_(BETAS[1]).addcmul_(gradient, gradient, value=1 - BETAS[1])
        return torch.atan2(mean, (square / (1 - BETAS[1] ** step)).sqrt_()).div_(1 - BETAS[0] ** step)


class SlicedMuon(_Decoupled):
    """Muon on a matrix as `slices` separate ones, such as a head's queries each, with `rounds` of Newton-Schulz.

    PyTorch's Muon takes whole matrices, one at a time, and always in bf16, which most CPUs only emulate.
    """

    def direction(self, gradient: Tensor, state: dict[str, Tensor], group: dict[str, Any]) -> Tensor:
        if not state:
            state["mean"] = torch.zeros_like(gradient)
        ahead = gradient.lerp(state["mean"].lerp_(gradient, 1 - group["momentum"]), group["momentum"])
        x = ahead.view(group["slices"], -1, ahead.shape[1]).to(group["dtype"])
        rows, columns = x.shape[1:]
        x = x.mT if rows > columns else x
        x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
        for _ in range(group["rounds"]):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
        scale: float = max(1, rows / columns) ** 0.5
        direction: Tensor = (x.mT if rows > columns else x).flatten(0, 1).float() * scale
        return direction
