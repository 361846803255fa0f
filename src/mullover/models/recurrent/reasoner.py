"""A recurrent-depth network, run on a batch of rolls of any sizes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from mullover.errors import MulloverError, choose
from mullover.models import devices
from mullover.models.latent.flow import Flow
from mullover.models.latent.rolls import Latent, Roll
from mullover.models.reasoner import Runtime, Spent
from mullover.models.recurrent.flow import RecurrentFlow
from mullover.models.recurrent.network import Batch, Moment, RecurrentNetwork
from mullover.models.recurrent.shape import RecurrentShape
from mullover.tasks.tokens import Tokens

_MOST_PAIRS = 2**24  # of positions that attend to each other in one pass


class RecurrentReasoner(Latent):
    batch, workers = 128, 1

    def __init__(self, shape: RecurrentShape, tensors: Mapping[str, np.ndarray], runtime: Runtime) -> None:
        choose("precision for this model", runtime.precision, {"auto": None, "fp32": None})
        self.shape, self.segments, self.random = shape, shape.segments, shape.spread > 0
        # Without randomness, a second roll would only repeat the first. With it, restarts did best (`study width`).
        self.usual_search = "rollouts:rolls=1000:lanes=1" if self.random else "depth:segments=1000000"
        self.threads, self._device = runtime.threads or torch.get_num_threads(), devices.find_device(runtime.device)
        self.device = devices.describe(self._device)
        self.network = devices.revive(lambda: RecurrentNetwork(shape), tensors, self._device, empty=False).eval()

    def run(self, requests: Sequence[Roll]) -> list[Spent]:
        alike: dict[tuple[int, int], list[Roll]] = defaultdict(list)
        for row, roll in enumerate(requests):
            cells = len(roll.tokens.inputs)
            alone = self.shape.mixing == "attention" and cells**2 * len(requests) > _MOST_PAIRS
            alike[roll.depth % self.shape.copies, row if alone else -1].append(roll)
        spent: dict[int, int] = {}
        with torch.inference_mode(), devices.using_threads(self.threads):
            for (number, _), rolls in alike.items():
                spent |= dict(zip(map(id, rolls), self._step(rolls, number), strict=True))
        return [Spent(1, spent[id(roll)]) for roll in requests]

    def flow(self, tokens: Tokens, key: int = 0) -> Flow:
        """No node halts in it."""
        if self.shape.copies > 1:
            raise MulloverError("a model with untied copies does not apply one map again and again")
        return RecurrentFlow(self.network, tokens, key)

    def _step(self, rolls: Sequence[Roll], number: int) -> list[int]:
        network, batch = self.network, Batch.of([roll.tokens for roll in rolls], self.shape, self._device)
        states, awake = zip(*map(self._state, rolls), strict=True)
        state = torch.cat(states)
        start = Moment(state, state, None if awake[0] is None else torch.cat(awake))
        now, part = next(network.roll(batch, start, number))
        reading = network.read(now)
        squares = torch.stack([(now.state - state).square().sum(1), state.square().sum(1)], 1)
        moved, length = squares.new_zeros(len(rolls), 2).index_add(0, batch.owner, squares).sqrt().unbind(1)
        changes = (moved / length).nan_to_num(torch.inf).tolist()
        confidences = batch.least(reading.calm).nan_to_num(-torch.inf).tolist()
        logits, first = reading.logits.cpu().numpy(), 0
        for roll, size, confidence, change in zip(rolls, batch.sizes, confidences, changes, strict=True):
            own, first = slice(first, first + size), first + size
            roll.state = now.state[own], None if now.awake is None else now.awake[own]
            roll.depth, roll.shake, roll.logits = roll.depth + 1, None, logits[own]
            roll.confidence, roll.change = confidence, change
        flops: list[int] = (network.step_flops(part) + network.read_flops(batch)).tolist()
        return flops

    def _state(self, roll: Roll) -> tuple[Tensor, Tensor | None]:
        """There is one state, so every `Shake` acts on that, and wakes all nodes."""
        if roll.state is not None and roll.shake is None:
            return roll.state  # type: ignore[no-any-return]
        start = self.network.begin([len(roll.tokens.inputs)], [roll.key])
        if roll.shake is None:
            return start.state, start.awake
        state = start.state if roll.state is None else roll.state[0]
        shape = (1 if roll.shake.kind == "shift" else len(state), state.shape[1])
        noise = np.random.default_rng([roll.key, roll.depth]).standard_normal(shape, np.float32)
        return (not roll.shake.kind.startswith("new")) * state + roll.shake.size * torch.from_numpy(noise).to(
            state
        ), start.awake
