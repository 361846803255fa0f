"""The narrower run by PyTorch, a batch of boards at a time, on any device. The searches stay on the host."""

from collections.abc import Mapping, Sequence

import torch

from mullover.kernels import stepwise
from mullover.kernels.forward import Matrix
from mullover.kernels.machine import Policy
from mullover.models.dense import ON_CPU
from mullover.models.devices import find_device
from mullover.models.narrower import Narrower, Narrowing
from mullover.models.network import Network, hand_back, join
from mullover.models.shape import Shape, pack
from mullover.tasks.structure import Waves


class PlainNarrower(Narrower):
    batch = 64
    workers = 1

    def __init__(self, shape: Shape, policy: Policy, tensors: Mapping[str, Matrix], device: str) -> None:
        super().__init__(shape, policy)
        self.device, self._device = device, find_device("cpu" if device == ON_CPU else device)
        self._weights = pack(shape, tensors)
        self.network = Network(shape).to(self._device)
        self.network.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})

    def slopes(self, given: Waves) -> Matrix:
        with torch.no_grad():
            return self.network.waves.of(given).cpu().numpy()

    def advance(self, requests: Sequence[Narrowing]) -> None:
        """One step each, so that the engine can refill the batch after every step."""
        for request in requests:
            stepwise.look(request.wiring, self.policy, request.tree)
        boards = join([(request.wiring, request.tree) for request in requests], self._device)
        with torch.no_grad():
            hand_back(boards, self.network(boards, boards.latent), [request.tree for request in requests])
        for request in requests:
            stepwise.finish(self._weights, request.wiring, self.policy, request.tree)
