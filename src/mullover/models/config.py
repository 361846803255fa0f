"""`config.json`, for each family of model: what it holds, and what follows from that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mullover import settings
from mullover.errors import MulloverError, choose, require_at_least
from mullover.hardware import usable_cores
from mullover.kernels.machine import Policy
from mullover.models.latent.rolls import Latent
from mullover.models.latent.shape import LatentShape
from mullover.models.narrower import FusedNarrower
from mullover.models.reasoner import Reasoner, Runtime
from mullover.models.recurrent.shape import RecurrentShape
from mullover.models.shape import Shape
from mullover.models.verifier import InspectorShape, RollingVerifier, Verifier
from mullover.tasks.tokens import Layout

if TYPE_CHECKING:
    from torch import nn

FORMAT_VERSION = 1

Tensors = Mapping[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True, kw_only=True)
class Config(ABC):
    """PyTorch is imported only where it is needed, which is never for a narrower on the CPU."""

    format_version: int = FORMAT_VERSION
    task: str
    recipe: str
    family: str
    thresholds: dict[str, float]  # by judge, calibrated on validation
    facts: dict[str, Any] = field(default_factory=dict)  # what the task learned from its examples
    training: dict[str, Any] = field(default_factory=dict)  # how it was made, with the data's hash; for people

    def __post_init__(self) -> None:
        if "model" not in self.thresholds:
            raise MulloverError("thresholds lacks one for the judge 'model'")

    @property
    def layout(self) -> Layout | None:
        """The one layout that the model takes; None if it takes any."""
        return None

    @property
    def flops_per_step(self) -> int | None:
        """None if a step has no fixed cost: a narrower's shrinks with the board."""
        return None

    @property
    def cell(self) -> str:
        """The name of a user's cell, if it has one."""
        return ""

    @abstractmethod
    def tensor_shapes(self) -> Shapes: ...

    @abstractmethod
    def reasoner(self, tensors: Tensors, runtime: Runtime) -> Reasoner[Any]: ...


@dataclass(frozen=True, kw_only=True)
class NarrowerConfig(Config):
    family: Literal["narrower"] = "narrower"
    shape: Shape
    policy: Policy

    def __post_init__(self) -> None:
        super().__post_init__()
        check_policy(self.policy)

    def tensor_shapes(self) -> Shapes:
        return self.shape.tensor_shapes()

    def reasoner(self, tensors: Tensors, runtime: Runtime) -> Reasoner[Any]:
        choose("precision for a narrower", runtime.precision, {"auto": None, "fp32": None})
        device = "cpu" if runtime.device == "auto" else runtime.device
        if device == "cpu" and runtime.fused:
            return FusedNarrower(self.shape, self.policy, tensors, runtime.threads or usable_cores())
        from mullover.models.dense.narrower import DenseNarrower
        from mullover.models.plain import PlainNarrower

        if runtime.fused:
            return DenseNarrower(self.shape, self.policy, tensors, device, runtime.threads)
        return PlainNarrower(self.shape, self.policy, tensors, device)


def check_policy(policy: Policy) -> None:
    require_at_least(1, patience=policy.patience, fewest_drops=policy.fewest_drops)
    require_at_least(1, most_trees=policy.most_trees, restart_after=policy.restart_after, budget=policy.budget)
    require_at_least(0, caution=policy.caution, noise=policy.noise, forgetfulness=policy.forgetfulness)
    require_at_least(0, grudge=policy.grudge, most_failures=policy.most_failures)


@dataclass(frozen=True, kw_only=True)
class _LatentShaped(Config):
    shape: LatentShape

    @property
    def layout(self) -> Layout:
        return self.shape.layout

    @property
    def flops_per_step(self) -> int:
        return self.shape.segment_flops

    @property
    def cell(self) -> str:
        return self.shape.cell

    def tensor_shapes(self) -> Shapes:
        from mullover.models.latent.variants import new_network

        return _shapes_of(lambda: new_network(self.shape), empty=not self.cell)

    def ready(self, tensors: Tensors, runtime: Runtime) -> Latent:
        from mullover.models.latent.reasoner import LatentReasoner

        return LatentReasoner(self.shape, tensors, runtime)


@dataclass(frozen=True, kw_only=True)
class LatentConfig(_LatentShaped):
    family: Literal["latent"] = "latent"

    def reasoner(self, tensors: Tensors, runtime: Runtime) -> Reasoner[Any]:
        return self.ready(tensors, runtime)


@dataclass(frozen=True, kw_only=True)
class RecurrentConfig(Config):
    family: Literal["recurrent"] = "recurrent"
    shape: RecurrentShape

    def tensor_shapes(self) -> Shapes:
        from mullover.models.recurrent.network import RecurrentNetwork

        return _shapes_of(lambda: RecurrentNetwork(self.shape))

    def reasoner(self, tensors: Tensors, runtime: Runtime) -> Reasoner[Any]:
        from mullover.models.recurrent.reasoner import RecurrentReasoner

        return RecurrentReasoner(self.shape, tensors, runtime)


@dataclass(frozen=True, kw_only=True)
class VerifierConfig(Config):
    def reasoner(self, tensors: Tensors, runtime: Runtime) -> Reasoner[Any]:
        raise MulloverError("this model is a verifier, which judges answers and finds none; give it to --verifier")

    @abstractmethod
    def verifier(self, tensors: Tensors, runtime: Runtime) -> Verifier: ...


@dataclass(frozen=True, kw_only=True)
class InspectorConfig(VerifierConfig):
    family: Literal["verifier"] = "verifier"
    shape: InspectorShape

    @property
    def layout(self) -> Layout:
        return self.shape.layout

    @property
    def flops_per_step(self) -> int:
        return self.shape.flops

    def tensor_shapes(self) -> Shapes:
        from mullover.models.inspector import InspectorNetwork

        return _shapes_of(lambda: InspectorNetwork(self.shape))

    def verifier(self, tensors: Tensors, runtime: Runtime) -> Verifier:
        from mullover.models.inspector import TorchInspector

        return TorchInspector(self.shape, tensors, runtime)


@dataclass(frozen=True, kw_only=True)
class RollingVerifierConfig(VerifierConfig, _LatentShaped):
    family: Literal["latent-verifier"] = "latent-verifier"

    def verifier(self, tensors: Tensors, runtime: Runtime) -> Verifier:
        return RollingVerifier(self.ready(tensors, runtime))


def _shapes_of(make: "Callable[[], nn.Module]", *, empty: bool = True) -> Shapes:
    from mullover.models.devices import outline

    return {name: tuple(tensor.shape) for name, tensor in outline(make, empty=empty).state_dict().items()}


FAMILIES: dict[str, type[Config]] = {
    kind.family: kind
    for kind in (NarrowerConfig, LatentConfig, RecurrentConfig, InspectorConfig, RollingVerifierConfig)
}


def build_config(values: Mapping[str, Any], where: str) -> Config:
    return settings.build(choose(f"family in {where}", str(values.get("family")), FAMILIES), values, where)
