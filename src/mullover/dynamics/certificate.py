"""A certificate's file: starting points for the proof, and its claims. The checker believes none of it."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self

from mullover import settings, storage
from mullover.dynamics.proof import Unproved
from mullover.dynamics.proof.intervals import Interval
from mullover.dynamics.proof.theorems import Attractor, Fold
from mullover.errors import MulloverError
from mullover.models.model import Model

_SLACK = 4  # claims are this much looser than what was proved, since another machine rounds otherwise


@dataclass(frozen=True, kw_only=True)
class FixedPointClaims:
    """A fixed point lies within `distance` of `state` in every number, and decodes to the wrong `answer`."""

    answer: str
    spectral_radius: float  # at most
    distance: float
    state: tuple[float, ...]

    @staticmethod
    def loosened(proved: Attractor | Fold) -> dict[str, float]:
        radius = proved.spectral_radius + (1 - proved.spectral_radius) / (4 * _SLACK)
        digits = 2 - math.floor(math.log10(1 - radius))
        return {"spectral_radius": round(radius, digits), "distance": float(f"{_SLACK * proved.distance:.1e}")}

    def confirm(self, proved: Attractor | Fold, answer: str) -> None:
        _require(answer == self.answer, "answer")
        _require(proved.spectral_radius <= self.spectral_radius < 1, "spectral_radius")
        _require(proved.distance <= self.distance, "distance")


@dataclass(frozen=True, kw_only=True)
class FoldClaims(FixedPointClaims):
    """Its `spectral_radius` leaves out the simple eigenvalue 1. The pairs are intervals."""

    blend: tuple[float, ...]
    drift: tuple[float, ...]
    curvature: tuple[float, ...]
    start_blend: float
    direction: tuple[float, ...]

    @staticmethod
    def intervals(proved: Fold) -> dict[str, Any]:
        return {name: _outward(getattr(proved, name)) for name in ("blend", "drift", "curvature")}

    def confirm(self, proved: Attractor | Fold, answer: str) -> None:
        super().confirm(proved, answer)
        for name in ("blend", "drift", "curvature"):
            stated, found = getattr(self, name), getattr(proved, name)
            _require(len(stated) == 2 and stated[0] <= found.low and found.high <= stated[1], name)


@dataclass(frozen=True, kw_only=True)
class Certificate:
    format: Literal["mullover fold 1"] = "mullover fold 1"
    task: str
    model: str  # only to find it by
    weights_sha256: str
    config_sha256: str
    question: str
    label: str = ""  # what the answers are wrong against, if the task has no rules
    hint: tuple[str, ...]
    seed: int  # of any frozen noise
    fold: FoldClaims
    attractor: FixedPointClaims  # under the original input

    def write(self) -> str:
        values = settings.plain(self)
        return json.dumps(values | {"checksum": _digest(values)}, indent=1) + "\n"

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Its errors leave the file to be named by the caller."""
        try:
            values = json.loads(Path(path).read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise MulloverError(f"cannot read a certificate from it: {error}") from error
        if not isinstance(values, dict) or "checksum" not in values:
            raise MulloverError("it is no certificate; those of `certify` are named certificate-N.json")
        # This only catches edits that leave every claim true. Nothing is proved by it.
        if values.pop("checksum") != _digest(values):
            raise Unproved("it has been changed since it was written")
        return settings.build(cls, values, "the certificate")


def fingerprints(model: Model) -> dict[str, Any]:
    """Of all that F depends on. Defaults are left out, so that a certificate outlasts the coming of a new setting."""
    config = settings.plain(model.config)
    defaults = {field.name: field.default for field in fields(vars(model.config)["shape"])}
    kept = {name: value for name, value in config["shape"].items() if value != defaults[name]}
    kept |= {name: config[name] for name in ("family", "facts")}
    return {"weights_sha256": storage.digest(model.tensors), "config_sha256": _digest(kept)}


def _digest(values: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _outward(interval: Interval) -> tuple[float, float]:
    """Looser, and in few digits."""
    mid, radius = float(interval.mid), _SLACK * max(float(interval.radius), math.ulp(float(interval.mid)))
    digits = 1 - math.floor(math.log10(radius))
    return round(mid - radius, digits), round(mid + radius, digits)


def _require(holds: bool, claim: str) -> None:
    if not holds:
        raise Unproved(f"the {claim} that it states does not follow from the proof")
