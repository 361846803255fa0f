"""One step of every slot, and how a device is made to repeat it: compiled, and replayed as a CUDA graph."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mullover.kernels.machine import Policy
from mullover.models.dense import machine
from mullover.models.dense.machine import FINISHED, Trees
from mullover.models.dense.slots import Slots
from mullover.models.dense.tables import Mould, Tables
from mullover.models.dense.view import read
from mullover.models.network import Network

_WORTH_COMPILING = 512  # slots; with fewer, the last puzzles are solved before a compiler would have ended

_log = logging.getLogger(__name__)


def steps_left(trees: Trees, until: Tensor, room: Tensor) -> Tensor:
    """[S]: 0 in a slot that rests."""
    return (until - trees.steps).clamp(min=0) * ((trees.status < FINISHED) & (trees.recorded <= room))


class Stepper:
    """For one mould. After a while on a GPU, or at once if a `backend` is named, the step is compiled for all sizes."""

    compile_after = 10.0  # seconds, so that a short job never waits for a compiler

    def __init__(self, network: Network, policy: Policy, mould: Mould, flops: int, backend: Any = None) -> None:
        self.network, self.policy, self.mould, self.flops, self.backend = network, policy, mould, flops, backend
        self.seconds = 0.0  # of stepping so far, which the caller keeps
        self._compiled: Callable[..., None] | None = None
        self._may_compile = self._may_record = True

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

    def would_compile(self, slots: Slots) -> bool:
        """Whether it is time to bind those slots anew, for that."""
        worth = slots.device.type == "cuda" and slots.count >= _WORTH_COMPILING and self.seconds >= self.compile_after
        return self._may_compile and (worth or self.backend is not None)

    def bound_to(self, slots: Slots) -> Callable[[], None]:
        """A call that takes one step in those slots, and does not wait for it. They must all be at rest."""
        step = functools.partial(self._best_step, slots.tables, slots.trees, slots.saved, slots.until, slots.room)
        if self.would_compile(slots):
            self._may_compile = False
            try:
                self._compiled = torch.compile(self.step, fullgraph=True, backend=_announced(self.backend))
            except Exception as error:
                self._stop_compiling(error)
        if self._compiled is not None:
            for tensor in (*slots.tensors(), slots.saved):
                torch._dynamo.maybe_mark_dynamic(tensor, 0)
            step()  # other slots may be compiled for again, which must not happen in a recording
        while self._may_record and slots.device.type == "cuda":
            try:
                return _recorded(step, slots.device)
            except Exception as error:
                if self._compiled is not None:
                    self._stop_compiling(error)  # the plain step may still be recorded
                else:
                    self._may_record = False
                    _go_on_without("recorded as a CUDA graph", error)
        return step

    def _best_step(self, *arguments: Any) -> None:
        if self._compiled is not None:
            try:
                return self._compiled(*arguments)
            except Exception as error:  # Triton or a C compiler is missing, or it has been compiled too many times
                self._stop_compiling(error)
        return self.step(*arguments)

    def _stop_compiling(self, error: Exception) -> None:
        self._compiled = None
        _go_on_without("compiled", error)


@functools.cache  # PyTorch reuses what it has compiled only for the same backend
def _announced(backend: Any) -> Callable[..., Any]:
    """It is called only for a step that this process has not compiled yet."""

    def announced(graph: torch.fx.GraphModule, examples: list[Tensor]) -> Any:
        _log.warning("Compiling the search for this device. It takes a while, and is cached for next time.")
        return torch._dynamo.lookup_backend(backend or "inductor")(graph, examples)

    return announced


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
