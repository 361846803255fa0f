"""Training in several processes under `torchrun`.

The first process leads: it alone reads the data, keeps the folder, watches the clock and validates. The others hold a
copy of the recipe and make the calls that it announces. Each takes a share of the batch, so the recipe is the same.
"""

import contextlib
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed

from mullover.errors import MulloverError
from mullover.team import rank as rank
from mullover.team import size as size


def share(batch: int) -> range:
    """This process's rows."""
    if batch < size():
        raise MulloverError(f"a batch of {batch} cannot be shared among {size()} processes")
    return range(batch * rank() // size(), batch * (rank() + 1) // size())


def add_up(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its sum over the processes."""
    if size() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        flat = flat.cpu() if flat.is_mps else flat
        distributed.all_reduce(flat)
        for tensor, total in zip(tensors, torch.split(flat, [t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view_as(tensor))


def join_rows(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For the leader, every process's rows in order."""
    if size() == 1:
        return dict(arrays)
    shares: list[Any] = [None] * size()
    distributed.gather_object(arrays, shares if rank() == 0 else None)
    return {name: np.concatenate([part[name] for part in shares]) for name in arrays} if rank() == 0 else {}


class Crew:
    """An object that every process makes, and whose methods they call together."""

    def __init__(self, make: Callable[..., Any], *arguments: Any, together: bool) -> None:
        self._together = together
        self._announce("make", make, *arguments)
        self.own = make(*arguments)

    def call(self, method: str, *arguments: Any) -> Any:
        self._announce("call", method, *arguments)
        try:
            return getattr(self.own, method)(*arguments)
        except BaseException as error:
            # Unless all have met it alike, the others are now waiting in some exchange. Only leaving frees them.
            if self._together and size() > 1 and not isinstance(error, MulloverError):
                distributed.destroy_process_group()
            raise

    def _announce(self, *order: Any) -> None:
        if self._together:
            _broadcast(order)


def dismiss(outcome: Any) -> None:
    """End `follow` in the other processes, with a value to return or an error to raise."""
    _broadcast(("end", outcome))


def follow() -> Any:
    own: Any = None
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):  # torchrun tells everyone, and the leader needs us to save
            stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        while (order := _broadcast(None))[0] != "end":
            kind, subject, *arguments = order
            try:
                if kind == "make":
                    own = subject(*arguments)
                else:
                    getattr(own, subject)(*arguments)
            except MulloverError:  # most often the leader has met it too, and has a last word
                if (order := _broadcast(None))[0] != "end":
                    raise
                break
    if isinstance(order[1], BaseException):
        raise order[1]
    return order[1]


def _broadcast(value: Any) -> Any:
    box = [value]
    if size() > 1:
        distributed.broadcast_object_list(box, device=torch.device("cpu"))
    return box[0]
