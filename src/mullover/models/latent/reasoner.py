"""A latent network, run on a batch of rolls on any device."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import normalize, pad

from mullover.models import devices
from mullover.models.latent.flow import Flow
from mullover.models.latent.layers import Linear
from mullover.models.latent.network import Boards, Segment, State, Trm
from mullover.models.latent.noise import Noise, truncate
from mullover.models.latent.rolls import Latent, Roll, Shake
from mullover.models.latent.shape import LatentShape
from mullover.models.latent.variants import new_network
from mullover.models.reasoner import Runtime, Spent
from mullover.tasks.tokens import Tokens

_STRIDE, _MIXER = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9  # SplitMix64's: near keys get unrelated noise
_BEGIN, _SHAKE, _SEGMENT = _STREAMS = range(3)
_CPU = torch.device("cpu")


class LatentReasoner(Latent):
    workers = 1

    def __init__(self, shape: LatentShape, tensors: Mapping[str, np.ndarray], runtime: Runtime) -> None:
        self.shape, self.segments, self.threads = shape, shape.segments, runtime.threads or torch.get_num_threads()
        self.random, self.has_value = shape.dynamics in ("gram", "eqr") or shape.starts > 1, shape.dynamics == "gram"
        self.step_flops = shape.segment_flops
        self.stablemax = shape.chances == "stablemax"
        self._device = devices.find_device(runtime.device)
        self._dtype = devices.find_dtype(runtime.precision, self._device)
        self.device, self.precision = devices.describe(self._device), devices.NAMES[self._dtype]
        self.batch = devices.solving_batch(shape.length * shape.width, self._device, runtime.threads)
        self._tensors = tensors
        self.network = self._revive(self._device)
        for layer in self.network.modules():
            if isinstance(layer, Linear):
                layer.to(self._dtype)  # once, and not at every use

    def _revive(self, device: torch.device) -> Trm:
        return devices.revive(lambda: new_network(self.shape), self._tensors, device, empty=not self.shape.cell).eval()

    @functools.cached_property
    def _in_double(self) -> Trm:
        return self._revive(_CPU).double().requires_grad_(False)

    def flow(self, tokens: Tokens, key: int = 0) -> Flow:
        return _TrmFlow(self._in_double, tokens, key)

    def run(self, requests: Sequence[Roll]) -> list[Spent]:
        with torch.inference_mode(), devices.using_threads(self.threads):
            boards = Boards.of([roll.tokens for roll in requests], self._device)
            before = self._states(requests, boards)
            run = self.network(Segment(boards, before, self._noise(requests, _SEGMENT), self.shape.depth))
            value = run.halt if run.value is None else run.value
            measured = any(roll.measured for roll in requests)
            change = _change(before, run.state) if measured else torch.full_like(value, torch.inf)
            numbers = torch.stack([run.halt, value, change], 1).nan_to_num(-torch.inf).tolist()
            logits, states = run.logits.cpu().numpy(), zip(*run.state, strict=True)
            for roll, state, own_logits, (halt, worth, moved) in zip(requests, states, logits, numbers, strict=True):
                roll.state, roll.depth, roll.shake, roll.logits = state, roll.depth + 1, None, own_logits
                roll.confidence, roll.value, roll.change = halt, worth if self.has_value else None, moved
        return [Spent(1, flops) for flops in run.flops.tolist()]

    def _states(self, rolls: Sequence[Roll], boards: Boards) -> State:
        if rows := [row for row, roll in enumerate(rolls) if roll.state is None]:
            noise = self._noise([rolls[row] for row in rows], _BEGIN)
            start = self.network.begin(Boards(*(part[rows] for part in boards)), noise, self._dtype)
            for row, parts in zip(rows, zip(*start, strict=True), strict=True):
                rolls[row].state = parts
        state = State(*map(torch.stack, zip(*(roll.state for roll in rolls), strict=True)))
        shaken: dict[Shake, list[int]] = defaultdict(list)
        for row, roll in enumerate(rolls):
            if roll.shake is not None:
                shaken[roll.shake].append(row)
        for shake, rows in shaken.items():
            noise, free = self._noise([rolls[row] for row in rows], _SHAKE), boards.free[rows]
            high, low = self._shaken(state.high[rows].float(), state.low[rows].float(), shake, noise, free)
            state.high[rows], state.low[rows] = high.to(self._dtype), low.to(self._dtype)
        return state

    def _shaken(self, high: Tensor, low: Tensor, shake: Shake, noise: Noise, free: Tensor) -> tuple[Tensor, Tensor]:
        length, width = 1 if shake.kind == "shift" else self.shape.length, self.shape.width
        normal = noise.normal(length, width)
        match shake.kind:
            case "low":
                return high, low + shake.size * normal
            case "both" | "shift":
                return high + shake.size * normal, low + shake.size * noise.normal(length, width)
            case "new low":
                return high, shake.size * truncate(normal)
            case "new answer":
                radius = width**0.5 if self.shape.dynamics == "eqr" else self.network.start[0].norm()
                turned = shake.size * radius * normalize(normal, dim=-1)
                return torch.where(pad(free, (self.shape.prefix, 0))[..., None], turned, high), low

    def _noise(self, rolls: Sequence[Roll], stream: int) -> Noise:
        return Noise(torch.tensor([_noise_key(roll.key, roll.depth, stream) for roll in rolls], device=self._device))


class _TrmFlow(Flow):
    """The flat state is the high one, then the low one."""

    def __init__(self, network: Trm, tokens: Tokens, key: int) -> None:
        self._network, self._boards, self._key = network, Boards.of([tokens], _CPU), key
        self._shape, self.feedback = network.shape, network.shape.feedback

    def start(self, tokens: Tokens) -> Tensor:
        high, low, _ = self._network.begin(Boards.of([tokens], _CPU), self._noise(1, _BEGIN), torch.float64)
        return torch.cat([high, low]).flatten()

    def embed(self, tokens: Tokens, answers: Tensor | None = None) -> Tensor:
        boards = Boards.of([tokens] * (1 if answers is None else len(answers)), _CPU)
        return self._network.embed(boards, boards.inputs if answers is None else answers).flatten(1)

    def step(self, states: Tensor, inputs: Tensor) -> Tensor:
        run = self._segment(states)
        high, low, _ = run.state
        return torch.cat(self._network.advance(high, low, inputs.reshape(high.shape), run), 1).flatten(1)

    def read(self, states: Tensor) -> tuple[Tensor, Tensor]:
        run = self._segment(states)
        self._network.read(run.state.high, run)
        return run.logits, run.halt

    def _segment(self, states: Tensor) -> Segment:
        high, low = states.reshape(len(states), -1, self._shape.width).chunk(2, 1)
        boards = Boards(*(part.expand(len(states), *part.shape[1:]) for part in self._boards))
        return Segment(boards, State(high, low, boards.inputs), self._noise(len(states), _SEGMENT), self._shape.depth)

    def _noise(self, rows: int, stream: int) -> Noise:
        return Noise(torch.full((rows,), _noise_key(self._key, 0, stream)))


def _noise_key(key: int, depth: int, stream: int) -> int:
    counter = key + (len(_STREAMS) * depth + stream) * _STRIDE
    return ((counter ^ counter >> 30) * _MIXER >> 40) % 2**31


def _change(before: State, after: State) -> Tensor:
    def length(high: Tensor, low: Tensor) -> Tensor:
        return torch.hypot(*(vector_norm(part, dim=(1, 2), dtype=torch.float32) for part in (high, low)))

    return length(after.high - before.high, after.low - before.low) / length(before.high, before.low)
