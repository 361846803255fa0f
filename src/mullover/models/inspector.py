"""rekursiv.ai's verifier: a small transformer that reads a puzzle and an answer."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from mullover.models import devices
from mullover.models.latent.network import Boards
from mullover.models.reasoner import Runtime, Spent
from mullover.models.verifier import Inspection, Inspector, InspectorShape


class Findings(NamedTuple):
    right: Tensor  # [B]: the logit that the whole answer is
    wrong_cells: Tensor  # [B, N] logits
    features: Tensor  # [B, N, D]


def _perceptron(inputs: int, inner: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, inner), nn.GELU(), nn.Linear(inner, outputs))


class _Block(nn.Module):
    def __init__(self, shape: InspectorShape) -> None:
        super().__init__()
        width, self.heads = shape.width, shape.heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        if shape.quick_start:
            queries, keys, _ = self.qkv[1].weight.detach().chunk(3)  # type: ignore[operator]
            keys.copy_(queries.mul_(2))
        self.out = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), _perceptron(width, shape.expansion * width, width))

    def forward(self, x: Tensor, allowed: Tensor | None) -> Tensor:
        query, key, value = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(scaled_dot_product_attention(query, key, value, allowed).transpose(1, 2).flatten(2))
        result: Tensor = x + self.feed(x)
        return result


class InspectorNetwork(nn.Module):
    def __init__(self, shape: InspectorShape) -> None:
        super().__init__()
        self.shape, layout, width = shape, shape.layout, shape.width
        self.puzzle, self.answer = nn.Embedding(layout.vocabulary, width), nn.Embedding(layout.vocabulary, width)
        sizes = (layout.cells,) if shape.structured else layout.places[:2]  # rows and columns, and never boxes
        self.positions = nn.ModuleList(nn.Embedding(size, width) for size in sizes)
        self.blocks, self.norm = nn.ModuleList(_Block(shape) for _ in range(shape.blocks)), nn.LayerNorm(width)
        self.cell_head, self.board_head = nn.Linear(width, 1), _perceptron(width, width, 1)
        self.blank_head = nn.Linear(width, layout.vocabulary) if shape.masking else None
        if shape.quick_start:
            for table in (self.puzzle, *self.positions):
                table.weight.detach().mul_(0.3)

    def forward(self, boards: Boards, answers: Tensor, dtype: torch.dtype) -> Findings:
        places, allowed = boards.places, None
        if self.shape.structured:
            allowed = (places[..., None] == places[:, :, None]).any(1, keepdim=True)
            places = torch.arange(answers.shape[1], device=answers.device)[None, None]
        x = self.puzzle(boards.inputs) + self.answer(answers)
        for kind, table in enumerate(self.positions):
            x = x + table(places[:, kind])
        with torch.autocast(x.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            for block in self.blocks:
                x = block(x, allowed)
        x = self.norm(x.float())
        return Findings(
            self.board_head(x.mean(1) if self.shape.pooling == "mean" else x.amax(1))[:, 0],
            self.cell_head(x)[..., 0],
            x,
        )


class TorchInspector(Inspector):
    workers = 1

    def __init__(self, shape: InspectorShape, tensors: Mapping[str, np.ndarray], runtime: Runtime) -> None:
        self.shape, self.threads, self._device = shape, runtime.threads, devices.find_device(runtime.device)
        self._dtype = devices.find_dtype(runtime.precision, self._device)
        self.device, self.precision = devices.describe(self._device), devices.NAMES[self._dtype]
        self.step_flops = shape.flops
        self.batch = devices.solving_batch(shape.layout.cells * shape.width, self._device, runtime.threads)
        self.network = devices.revive(lambda: InspectorNetwork(shape), tensors, self._device)

    def run(self, requests: Sequence[Inspection]) -> list[Spent]:
        with torch.inference_mode(), devices.using_threads(self.threads):
            boards = Boards.of([request.tokens for request in requests], self._device)
            answers = torch.tensor(np.stack([request.answer for request in requests]), device=self._device)
            scores = self.network(boards, answers, self._dtype).right.nan_to_num(-torch.inf).tolist()
        for request, score in zip(requests, scores, strict=True):
            request.score = score
        return [Spent(1, self.shape.flops)] * len(requests)
