"""The processes that `torchrun` starts, and how they talk. A lone process imports no PyTorch here."""

import contextlib
import datetime
import functools
import importlib
import os
import socket
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from mullover import hardware
from mullover.errors import MulloverError

T = TypeVar("T")

_PATIENCE = datetime.timedelta(days=1)  # in training, the others wait through the leader's validations


def _distributed() -> Any:
    """`torch.distributed`, if this process is in a group."""
    module: Any = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def size() -> int:
    return int(group.get_world_size()) if (group := _distributed()) else 1


def rank() -> int:
    return int(group.get_rank()) if (group := _distributed()) else 0


@contextlib.contextmanager
def joined() -> Iterator[None]:
    """Be in torchrun's process group, if there is one. A group that the caller has made is left as it is."""
    if os.environ.get("WORLD_SIZE", "1") in ("", "1") or _distributed():
        yield
        return
    import torch

    distributed: Any = torch.distributed
    # Imported later, as an optimiser would, it keeps the group alive, whose threads may then abort the process's exit.
    importlib.import_module("torch.distributed.nn")
    store, own, count = _rendezvous()
    # The store outlives a group, and a new one that read an old one's addresses would never connect.
    fresh = distributed.PrefixStore(f"mullover/{(store.add('mullover/joined', 1) - 1) // count}", store)
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, store=fresh, rank=own, world_size=count, timeout=_PATIENCE)
    try:
        yield
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


@functools.cache
def _rendezvous() -> tuple[Any, int, int]:
    from torch.distributed.rendezvous import rendezvous

    try:
        store, own, count = next(rendezvous("env://", timeout=_PATIENCE))
        return store, own, count
    except ValueError as error:
        raise MulloverError(f"WORLD_SIZE is set, but not as torchrun sets it: {error}") from error


@dataclass(frozen=True)
class _Failure:
    message: str | None  # None for Ctrl-C


class Team:
    """Processes that all make the same exchanges, in the same order. Any of them may bring a failure instead."""

    def __init__(self, group: Any = None) -> None:
        self.rank, self.size = (0, 1) if group is None else (rank(), size())
        self._group, self._over = group, False
        self._courier = ThreadPoolExecutor(1, "mullover-team")  # a wait in gloo cannot be interrupted

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def post(self, value: T) -> Future[list[T]]:
        """Begin an exchange, whose result is every process's value."""
        if self.size > 1:
            return self._courier.submit(self._gather, value)
        alone: Future[list[T]] = Future()
        alone.set_result([value])
        return alone

    def exchange(self, value: T) -> list[T]:
        return self.post(value).result()

    def cores(self) -> int:
        """This process's share of the cores that it may run on."""
        place = socket.gethostname(), hardware.core_numbers()
        places = self.exchange(place)
        each, spare = divmod(len(place[1]), Counter(places)[place])
        return max(1, each + (places[: self.rank].count(place) < spare))

    def _gather(self, value: Any) -> list[Any]:
        values: list[Any] = [None] * self.size
        if self._over:
            return values
        self._over = True
        try:
            _distributed().all_gather_object(values, value, self._group)
        except RuntimeError as error:
            raise MulloverError("another process has stopped, or cannot be reached") from error
        for number, other in enumerate(values):
            if isinstance(other, _Failure):
                if other.message is None:
                    raise KeyboardInterrupt
                raise MulloverError(f"in process {number}: {other.message}" if number else other.message)
        self._over = False
        return values

    @contextlib.contextmanager
    def _sharing_failure(self) -> Iterator[None]:
        try:
            yield
            self.exchange(None)  # so that a failure after the last exchange is heard too
        except BaseException as error:
            message = str(error) if isinstance(error, MulloverError | OSError) else repr(error)
            self.post(_Failure(None if isinstance(error, KeyboardInterrupt) else message)).exception()
            raise
        finally:
            self._courier.shutdown(wait=False)


_current: list[Team] = []


@contextlib.contextmanager
def alone() -> Iterator[Team]:
    """Work that the other processes have no part in. Within it, `together` does not wait for them."""
    _current.append(Team())
    try:
        yield _current[-1]
    finally:
        _current.pop()


@contextlib.contextmanager
def together() -> Iterator[Team]:
    """Work that every process does its part of. If one of them raises, they all do, and none is left waiting."""
    if _current:
        yield _current[-1]
        return
    with joined():
        if size() == 1:
            yield Team()
            return
        # A group of its own keeps clear of the caller's exchanges, and gives up on a silent machine in half an hour.
        group = _distributed().new_group(backend="gloo", timeout=datetime.timedelta(minutes=30))
        _current.append(team := Team(group))
        try:
            with team._sharing_failure():
                yield team
        finally:
            _current.pop()
            team._group = None
            _distributed().destroy_process_group(group)
