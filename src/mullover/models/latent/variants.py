"""GRAM, EqR and Attractor Models, each as its difference from TRM, in the form of ICS's comparison."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import embedding, pad, softplus

from mullover.models.latent.cells import new_cell
from mullover.models.latent.layers import FeedForward, Linear, widen
from mullover.models.latent.network import Boards, Segment, State, Trm
from mullover.models.latent.noise import Noise, truncate
from mullover.models.latent.shape import LatentShape

_PRIORS_SHARE = 0.8  # of the divergence's gradient
_RIDGE = 1e-4

Gaussian = tuple[Tensor, Tensor]  # mean and standard deviation


class Gram(Trm):
    """arXiv 2605.19376. The high state has its own blocks, and takes a learned random step after each cycle."""

    def __init__(self, shape: LatentShape) -> None:
        super().__init__(shape)
        self.high_core = new_cell(shape)
        self.prior, self.posterior = self._guide(shape.width), self._guide(2 * shape.width)
        self.value = Linear(shape.width, 1, spread=0, bias=0.0)

    def _guide(self, inputs: int) -> FeedForward:
        head = FeedForward(inputs, self.shape.inner(inputs, self.shape.guidance_expansion), 2 * self.shape.width)
        torch.nn.init.zeros_(head.down.weight)
        return head

    def conclude(self, high: Tensor, low: Tensor, run: Segment) -> Tensor:
        shape = self.shape
        run.book(shape.call_flops)
        proposed: Tensor = self.high_core(high, low)
        if run.labels is None:
            run.book(shape.guidance_flops(1))
            mean, spread = self._gaussian(self.prior(proposed))
        else:
            label = pad(embedding(run.labels, self.tokens), (0, 0, shape.prefix, 0)) * math.sqrt(shape.width)
            with torch.enable_grad():  # the heads learn from every cycle
                run.book(shape.guidance_flops(1) + shape.guidance_flops(2))
                prior = self._gaussian(self.prior(proposed))
                mean, spread = self._gaussian(self.posterior(torch.cat([proposed, label.to(high.dtype)], -1)))
                posterior = _scale_gradient(mean, 1 - _PRIORS_SHARE), _scale_gradient(spread, 1 - _PRIORS_SHARE)
                prior = _scale_gradient(prior[0], _PRIORS_SHARE), _scale_gradient(prior[1], _PRIORS_SHARE)
                run.penalise(_divergence(posterior, prior).sum((1, 2)))
        return proposed + (mean + spread * run.noise.normal(*high.shape[1:])).to(high.dtype)

    def _gaussian(self, output: Tensor) -> Gaussian:
        mean, raw = widen(output).chunk(2, -1)
        return mean, softplus(raw) + self.shape.least_spread

    def read_halt(self, high: Tensor, run: Segment) -> None:
        super().read_halt(high.detach(), run)
        run.value = self.value(high[:, 0].detach())[:, 0].float()


def _scale_gradient(x: Tensor, share: float) -> Tensor:
    return torch.lerp(x.detach(), x, share)


def _divergence(first: Gaussian, second: Gaussian) -> Tensor:
    ratio = first[1] / second[1]
    return (ratio.square() + ((first[0] - second[0]) / second[1]).square() - 1) / 2 - ratio.log()


class Eqr(Trm):
    """arXiv 2605.21488. Both states start at random, and every update is damped and noisy, in solving too."""

    def __init__(self, shape: LatentShape) -> None:
        super().__init__(shape)
        del self.start

    def begin(self, boards: Boards, noise: Noise, dtype: torch.dtype) -> State:
        high, low = (truncate(noise.normal(self.shape.length, self.shape.width)).to(dtype) for _ in range(2))
        return State(high, low, boards.inputs)

    def update(self, state: Tensor, context: Tensor, run: Segment) -> Tensor:
        damped = torch.lerp(state, super().update(state, context, run), self.shape.damping)
        return damped.add(run.noise.normal(*state.shape[1:]).to(state.dtype), alpha=self.shape.noise)


class Attractor(Trm):
    """arXiv 2605.12466. The low state is solved for its fixed point before its plain updates."""

    def settle(self, low: Tensor, context: Tensor, run: Segment) -> Tensor:
        with torch.no_grad():
            low = self._solve(low, context, run)
        low = super().settle(low, context, run)
        if run.labels is not None and torch.is_grad_enabled():
            run.penalise(self._sensitivity(low, context, run))
        return low

    def _solve(self, low: Tensor, context: Tensor, run: Segment) -> Tensor:
        """Anderson acceleration. Each row stops by itself, where the original waits for its whole batch."""
        shape, solved, rows = self.shape, low.clone(), np.arange(len(low))
        point, images, residuals = widen(low), list[Tensor](), list[Tensor]()
        for iteration in range(1, shape.most_iterations + 1):
            image = widen(self.core(point.to(low.dtype), context))
            run.flops[rows] += shape.iteration_flops(iteration - 1)
            images, residuals = [*images, image][-shape.history :], [*residuals, image - point][-shape.history :]
            if iteration >= shape.fewest_iterations:
                solved[rows] = point.to(low.dtype)
                going = residuals[-1].norm(dim=(1, 2)) >= shape.tolerance * image.norm(dim=(1, 2))
                if iteration == shape.most_iterations or not going.any():
                    break
                if not going.all():
                    rows, context = rows[going.cpu().numpy()], context[going]
                    images, residuals = [x[going] for x in images], [x[going] for x in residuals]
            point = _extrapolate(torch.stack(images, 1), torch.stack(residuals, 1).flatten(2))
        return solved

    def _sensitivity(self, low: Tensor, context: Tensor, run: Segment) -> Tensor:
        """[B]: the mean square of a random probe taken back through the update."""
        run.book(2 * self.shape.call_flops)
        point, probe = low.detach().requires_grad_(), run.noise.normal(*low.shape[1:]) / math.sqrt(self.shape.width)
        with sdpa_kernel(SDPBackend.MATH):  # neither fused attention nor a compiled call has a second derivative
            image = self.core.forward(point, context)
        (back,) = torch.autograd.grad(image, point, probe.to(low.dtype), create_graph=True)
        return back.float().square().mean((1, 2))


def _extrapolate(images: Tensor, residuals: Tensor) -> Tensor:
    """The mean of `images` [B, k, S, D] whose weights give `residuals` [B, k, S * D] the smallest mean."""
    gram = (residuals @ residuals.mT).cpu().double()  # residuals are nearly parallel; MPS has no fp64
    ridged = gram + _RIDGE * torch.eye(gram.shape[-1])
    weights = torch.linalg.solve_ex(ridged, torch.ones_like(gram[..., 0])).result
    weights = (weights / weights.sum(1, keepdim=True)).nan_to_num(1 / gram.shape[-1]).to(images.dtype).to(images.device)
    mean: Tensor = (weights[:, None] @ images.flatten(2)).view_as(images[:, 0])
    return mean


NETWORKS: Mapping[str, type[Trm]] = {"trm": Trm, "gram": Gram, "eqr": Eqr, "attractor": Attractor}


def new_network(shape: LatentShape) -> Trm:
    return NETWORKS[shape.dynamics](shape)
