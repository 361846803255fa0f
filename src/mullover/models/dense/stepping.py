"""One step of every slot, and how a device is made to repeat it: compiled, and replayed as a CUDA graph."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

from mullover.kernels.machine import Policy
from mullover.models.dense import machine
from mullover.models.dense.machine import FINISHED, Trees
from mullover.models.dense.slots import Slots
from mullover.models.dense.tables import Mould, Tables
from mullover.models.dense.view import read
from mullover.models.network import Network

_WORTH_COMPILING = 512  # slots; fewer puzzles than this are solved before a compiler would have ended

_log = logging.getLogger(__name__)


def steps_left(trees: Trees, until: Tensor, room: Tensor) -> Tensor:
    """[S]: 0 in a slot that rests."""
    return (until - trees.steps).clamp(min=0) * ((trees.status < FINISHED) & (trees.recorded <= room))


class Stepper:
    """For one mould. On a GPU with many slots, or if a `backend` is named, the step is compiled: once for all sizes."""

    def __init__(self, network: Network, policy: Policy, mould: Mould, flops: int, backend: str | None = None) -> None:
        self.network, self.policy, self.mould, self.flops, self.backend = network, policy, mould, flops, backend
        self._compiled: Callable[..., None] | None = None
        self._may_compile = True

    def step(self, tables: Tables, held: Trees, saved: Tensor, until: Tensor, room: Tensor) -> None:
        """In place, so that a graph finds its tensors where they were."""
        mould, policy = self.mould, self.policy
        trees, view, active = machine.look(mould, tables, policy, held, steps_left(held, until, room) > 0)
        reading = read(self.network, mould, tables, view, trees.latent)
        trees = trees._replace(flops=trees.flops + self.flops * active)
        trees = machine.narrow(mould, tables, policy, trees, view, reading, active)
        for old, new in zip(held, machine.react(mould, policy, trees, saved, view, reading, active), strict=True):
            if new is not old:
                old.copy_(new)

    def bound_to(self, slots: Slots) -> Callable[[], None]:
        """A call that takes one step in those slots, and does not wait for it. They must all be at rest."""
        arguments = slots.tables, slots.trees, slots.saved, slots.until, slots.room
        if self._may_compile and (self.backend or (slots.device.type == "cuda" and slots.count >= _WORTH_COMPILING)):
            self._may_compile = False
            self._compile(slots, arguments)
        step = self._compiled or self.step
        if slots.device.type == "cuda":
            try:
                return _recorded(lambda: step(*arguments), slots.device)
            except RuntimeError as error:
                _go_on_without("recorded as a CUDA graph", error)
        return lambda: step(*arguments)

    def _compile(self, slots: Slots, arguments: tuple[object, ...]) -> None:
        _log.warning("Compiling the search for this device. It takes a while, and is cached for next time.")
        for tensor in (*slots.tensors(), slots.saved):
            torch._dynamo.maybe_mark_dynamic(tensor, 0)
        compiled: Callable[..., None] = torch.compile(self.step, fullgraph=True, backend=self.backend or "inductor")
        try:
            compiled(*arguments)
            self._compiled = compiled
        except Exception as error:  # most often Triton or a C compiler is missing
            _go_on_without("compiled", error)


def _recorded(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    with torch.cuda.device(device):
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()  # libraries set themselves up on a first call, which cannot be recorded
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            step()
    return graph.replay


def _go_on_without(what: str, error: Exception) -> None:
    reason = str(error).partition("\n")[0]
    _log.warning(f"The search cannot be {what}, so it runs more slowly: {reason}")
