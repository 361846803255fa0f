"""A narrower's dimensions, and its weights laid out for the fused kernel. Neither needs PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mullover.errors import MulloverError
from mullover.kernels.forward import Layers, Matrix, Weights, aligned
from mullover.kernels.graph import HEADS
from mullover.kernels.simd import LANES
from mullover.tasks.structure import Signature


@dataclass(frozen=True)
class Shape:
    signature: Signature
    width: int  # of a node's latent
    hidden: int  # of the messages
    rounds: int  # in one step
    channels: int = 0  # of the waves, if the task has links for them

    def __post_init__(self) -> None:
        for name, size in (("width", self.width), ("hidden", self.hidden)):
            if size % LANES or not LANES <= size <= 512:
                raise MulloverError(f"{name} must be a multiple of {LANES} up to 512, not {size}")
        if not 1 <= self.rounds <= 1000:
            raise MulloverError(f"rounds must be from 1 to 1000, not {self.rounds}")
        if not 0 <= self.channels <= 64 or bool(self.channels) != bool(self.signature.wave_links):
            raise MulloverError(f"channels must be from 1 to 64 with waves and 0 without, not {self.channels}")

    @property
    def inputs(self) -> int:
        """Of a node: its features, the waves' slopes, and "decided"."""
        return self.signature.features + 2 * self.signature.wave_links * self.channels + 1

    def tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        """What a model file must hold, by PyTorch's names."""
        width, hidden = self.width, self.hidden
        layers = {f"groups.{kind}": (hidden, width) for kind in range(len(self.signature.kinds))} | {
            "embed": (width, self.inputs),
            "own": (hidden, width),
            "mix": (hidden, hidden),
            "update": (2 * width, hidden),
            "heads": (HEADS, width),
            "alarm": (1, hidden),
        }
        weights: dict[str, tuple[int, ...]] = {f"{name}.weight": size for name, size in layers.items()}
        if self.channels:
            features = self.signature.wave_features
            weights |= {"waves.source": (self.channels, features), "waves.fade": (self.channels, features + 1)}
        return weights | {f"{name}.bias": size[:1] for name, size in layers.items()}


def pack(shape: Shape, tensors: Mapping[str, Matrix]) -> Weights:
    def layer(name: str) -> Matrix:
        return np.vstack([tensors[f"{name}.weight"].T, tensors[f"{name}.bias"]])

    def copy(array: Matrix) -> Matrix:
        target = aligned(*array.shape)
        target[:] = array
        return target

    return Weights(
        rounds=shape.rounds,
        embed=copy(layer("embed")),
        layers=Layers(
            copy(np.stack([layer(f"groups.{kind}") for kind in range(len(shape.signature.kinds))])),
            *(copy(layer(name)) for name in ("own", "mix", "update")),
        ),
        heads=copy(layer("heads").T),
        alarm=copy(layer("alarm").T),
    )
