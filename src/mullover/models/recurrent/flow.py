"""A recurrent-depth network's step on one puzzle, as a map."""

import copy

import torch
from torch import Tensor

from mullover.models.latent.flow import Flow
from mullover.models.recurrent.network import Batch, Moment, RecurrentNetwork
from mullover.tasks.tokens import Tokens


class RecurrentFlow(Flow):
    def __init__(self, network: RecurrentNetwork, tokens: Tokens, key: int) -> None:
        self.network, self.tokens, self.key = copy.deepcopy(network).cpu().double(), tokens, key

    def start(self, tokens: Tokens) -> Tensor:
        return self.network.begin([len(tokens.inputs)], [self.key]).state.flatten()

    def embed(self, tokens: Tokens, answers: Tensor | None = None) -> Tensor:
        embedded: Tensor = self.network.tokens(torch.tensor(tokens.inputs))
        return embedded.view(1, -1)

    def step(self, states: Tensor, inputs: Tensor) -> Tensor:
        now, embedded = self._at_rest(states), inputs.reshape(-1, self.network.shape.width)
        return self.network.step(self._batch(states), now, embedded, 0)[0].state.view_as(states)

    def read(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The halting logit is that of a state that has stopped moving."""
        reading = self.network.read(self._at_rest(states))
        return reading.logits.view(len(states), len(self.tokens.inputs), -1), self._batch(states).least(reading.calm)

    def _at_rest(self, states: Tensor) -> Moment:
        rows = states.reshape(-1, self.network.shape.width)
        return Moment(rows, rows)

    def _batch(self, states: Tensor) -> Batch:
        return Batch.of([self.tokens] * len(states), self.network.shape, states.device)
