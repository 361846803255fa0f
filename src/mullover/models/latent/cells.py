"""The recurrent cell of a latent reasoner, which users may replace with their own."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

from mullover import plugins
from mullover.errors import MulloverError
from mullover.models.latent.layers import Core
from mullover.models.latent.shape import LatentShape

_DEFINED: dict[str, type["Cell"]] = {}  # every subclass that the user's own code or options have brought in


class Cell(plugins.Named, nn.Module, ABC):
    """The one learned update that a latent reasoner applies again and again, in place of TRM's blocks.

    It is made from the model's `LatentShape`, whose `width` is D and whose `length` is S. Rows must not depend on
    each other.
    """

    def __init__(self, shape: LatentShape) -> None:
        super().__init__()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _DEFINED[cls.name] = cls

    @abstractmethod
    def forward(self, state: Tensor, context: Tensor) -> Tensor:
        """The next state. All three are [B, S, D]."""


class _InDouble(TorchFunctionMode):
    """Code that was written for fp32 runs in fp64, whatever it casts to or makes."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def wide(value: Any) -> Any:
            return torch.float64 if value is torch.float32 else value

        func = Tensor.double if func is Tensor.float else func
        result = func(*map(wide, args), **{name: wide(value) for name, value in (kwargs or {}).items()})
        return result.double() if isinstance(result, Tensor) and result.dtype == torch.float32 else result


class _Plugged(nn.Module):
    """A user's cell, in whatever precision the reasoner runs."""

    def __init__(self, cell: Cell) -> None:
        super().__init__()
        self.cell = cell

    def forward(self, state: Tensor, context: Tensor) -> Tensor:
        if state.dtype == torch.float64:
            with _InDouble():
                wide: Tensor = self.cell(state, context)
            return wide
        with torch.autocast(state.device.type, torch.bfloat16, enabled=state.dtype == torch.bfloat16):
            new: Tensor = self.cell(state.float(), context.float())
        return new.to(state.dtype)


def name_cell(cell: str | type[Cell]) -> str:
    """Bring in the cell that the user has named. A model stores only the name that this returns."""
    kind = plugins.find("cell", cell, _DEFINED, Cell) if isinstance(cell, str) else cell
    if not isinstance(kind, type) or not issubclass(kind, Cell):
        raise MulloverError(f"a cell is a subclass of mullover.Cell or its name, not {cell!r}")
    _DEFINED[kind.name] = kind
    return kind.name


def new_cell(shape: LatentShape) -> nn.Module:
    if not shape.cell:
        return Core(shape)
    if shape.cell not in _DEFINED:
        raise MulloverError(
            f"the model needs the cell {shape.cell!r}, whose code is not in it; name that with --cell FILE.py:CLASS"
        )
    return _Plugged(_DEFINED[shape.cell](shape))


def measured(shape: LatentShape) -> LatentShape:
    """With the cost of its own cell, as PyTorch counts it."""
    if not shape.cell:
        return shape
    state, kept = torch.zeros(1, shape.length, shape.width, requires_grad=True), []

    def keep(tensor: Tensor) -> Tensor:
        kept.append(0 if isinstance(tensor, nn.Parameter) else tensor.numel())
        return tensor

    with torch.random.fork_rng([]):
        cell = new_cell(shape)
    for name, tensor in cell.state_dict().items():
        if tensor.dtype != torch.float32:
            raise MulloverError(
                f"the {name} holds {tensor.dtype}, and a model only fp32; register it with persistent=False"
            )
    # The counter does not see inside the processor's fused attention and recurrent layers.
    with (
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
        torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x),
    ):
        new = cell(state, state)
    if new.shape != state.shape:
        raise MulloverError(f"the cell {shape.cell} turns a state of {list(state.shape)} into {list(new.shape)}")
    return replace(shape, cell_flops=counter.get_total_flops(), cell_numbers=sum(kept))
