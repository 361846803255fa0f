"""The narrower with its searches on the device.

Each `poll` reads which slots have come to rest, hands those back, fills the free ones, and starts a quota of steps.
It returns without waiting, so the host reads, judges and scores puzzles while the device searches.
"""

import os
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mullover.kernels.forward import Matrix
from mullover.kernels.machine import EVENTS, FLOPS, STATUS, STEPS, Policy
from mullover.models import devices
from mullover.models.dense import machine
from mullover.models.dense.slots import Slots, slot_bytes, step_flops
from mullover.models.dense.stepping import Stepper, steps_left
from mullover.models.dense.tables import Mould, mould_of
from mullover.models.narrower import Narrowing, compiled_slopes
from mullover.models.plain import PlainNarrower
from mullover.models.reasoner import Spent
from mullover.models.shape import Shape
from mullover.tasks.structure import Waves


@dataclass(slots=True, eq=False)
class _Seat:
    """A search keeps its slot from one request to the next, until nothing refers to its tree."""

    hall: "_Hall"
    tree: "weakref.ref[np.ndarray]"  # its counters, which stay when it is replaced
    row: int = -1  # until there is room for it
    busy: bool = False


class _Hall:
    """The searches of one mould. It has about as many slots as they need, so that a few slow ones cost little."""

    def __init__(self, slots: Slots, stepper: Stepper, memory: int) -> None:
        self.slots, self.stepper = slots, stepper
        fitting = max(memory // slot_bytes(slots.mould, slots.shape), 1)
        self.share = 0.5 ** (fitting.bit_length() - 1)  # of the memory, for one search; slots come in powers of two
        self.seats: dict[int, _Seat] = {}  # by row
        self.left: list[int] = []  # each row's steps
        self.vacated: list[_Seat] = []  # the garbage collector adds to this at any time
        self.ending: list[tuple[int, _Seat, Narrowing]] = []
        self.asking: list[tuple[_Seat, Narrowing]] = []
        self._step: Callable[[], None] | None = None

    def wait(self) -> None:
        rows = []
        while self.vacated:
            if (seat := self.vacated.pop()).row >= 0:
                del self.seats[seat.row]
                rows += [seat.row] * seat.busy  # its evaluation was stopped
        if rows:
            self.slots.until.index_fill_(0, self.slots.tensor(rows), 0)
        self.left = steps_left(self.slots.trees, self.slots.until, self.slots.room).tolist() if self.seats else []
        self.ending, self.asking = [], []

    def hand_back(self, spent: list[Spent | None]) -> None:
        if self.ending:
            places, seats, requests = zip(*self.ending, strict=True)
            risen = self.slots.hand_back([seat.row for seat in seats], [request.tree for request in requests])
            for place, seat, (steps, flops) in zip(places, seats, risen[:, [STEPS, FLOPS]].tolist(), strict=True):
                spent[place], seat.busy = Spent(steps, flops), False
            self.ending = []

    def start(self, quota: int) -> int:
        """Returns how many steps every slot will take."""
        longest = max([0, *self.left, *(request.steps for _, request in self.asking)])
        self._fit(len(self.seats) + sum(seat.row < 0 for seat, _ in self.asking))
        if not longest:
            return 0
        if self._step is None or self.stepper.would_compile(self.slots):
            until = self.slots.until.clone()
            self.slots.until.zero_()
            self._step = self.stepper.bound_to(self.slots)
            self.slots.until.copy_(until)
        if self.asking:
            self._admit()
        for _ in range(min(quota, longest)):
            self._step()
        return min(quota, longest)

    def _fit(self, needed: int) -> None:
        count = 1 << max(needed - 1, 1).bit_length()
        if count > self.slots.count or 4 * count <= self.slots.count:
            self.slots, self._step = self.slots.resized(list(self.seats), count), None
            self.seats = dict(enumerate(self.seats.values()))
            for row, seat in self.seats.items():
                seat.row = row

    def _admit(self) -> None:
        slots, (seats, requests) = self.slots, zip(*self.asking, strict=True)
        if new := [(seat, request) for seat, request in self.asking if seat.row < 0]:
            free = sorted(set(range(slots.count)) - self.seats.keys())[: len(new)]
            slots.load(free, [(request.wiring, request.tree) for _, request in new])
            for row, (seat, _) in zip(free, new, strict=True):
                seat.row, self.seats[row] = row, seat
        rows, counters = slots.tensor([seat.row for seat in seats]), np.array([r.tree.counters for r in requests])
        slots.until.index_copy_(0, rows, slots.tensor(counters[:, STEPS] + [request.steps for request in requests]))
        if slots.traced:
            room = np.array([len(r.tree.events) - len(r.tree.gone) - 3 for r in requests]) - counters[:, EVENTS]
            slots.room.index_copy_(0, rows, slots.tensor(room))
        if (rejected := counters[:, STATUS] == machine.FINISHED).any():
            chosen = torch.zeros_like(slots.until, dtype=torch.bool).index_copy_(0, rows, slots.tensor(rejected))
            for old, changed in zip(slots.trees, machine.back_out(slots.trees, slots.saved, chosen), strict=True):
                old.copy_(changed)
        for seat in seats:
            seat.busy = True
        self.asking = []


class DenseNarrower(PlainNarrower):
    """The engine polls it, and a tree on the host then holds only what a search reads.

    `run` is still the plain narrower's, for a caller that watches every step. One tree cannot go through both.
    """

    batches_ready = 1  # so that the engine gives every request at every poll
    flops_warning = (
        "On this device, dropped candidates and padding are run and counted too, so a budget in FLOPs buys several "
        "times fewer steps than on the CPU. To compare devices, give a budget in steps."
    )

    def __init__(
        self, shape: Shape, policy: Policy, tensors: Mapping[str, Matrix], device: str, threads: int | None = None
    ) -> None:
        super().__init__(shape, policy, tensors, device)
        self._tensors = tensors
        self.batch, self.quota = {"cuda": (4096, 32), "cpu": (32, 8)}.get(self._device.type, (512, 16))
        self.window = 64 * self.batch
        self.threads = (threads or torch.get_num_threads()) if self._device.type == "cpu" else None
        # Under torchrun, a GPU that is named by its number serves all of a machine's processes.
        sharers = 1 if device == "cuda" else int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        self.memory = devices.training_memory(self._device) // (2 * sharers)  # for the searches under way
        self._halls: dict[tuple[Mould, bool], _Hall] = {}
        self._seats: dict[int, _Seat] = {}  # by the address of a tree's counters
        self.network.requires_grad_(False)

    def slopes(self, given: Waves) -> Matrix:
        return compiled_slopes(self._tensors, given)  # the device would be waited for at every hop

    def poll(self, requests: Sequence[Narrowing]) -> list[Spent | None]:
        spent: list[Spent | None] = [None] * len(requests)
        began = time.perf_counter()
        with torch.no_grad(), devices.using_threads(self.threads):
            for hall in self._halls.values():
                hall.wait()
            self._sort(requests)
            for hall in self._halls.values():
                hall.hand_back(spent)
            stepping = [hall for hall in self._halls.values() if hall.start(self.quota)]
        for hall in stepping:  # they share one device, so a wait for one is a wait for all
            hall.stepper.seconds += time.perf_counter() - began
        return spent

    def _sort(self, requests: Sequence[Narrowing]) -> None:
        """Tell each hall which of its requests have ended, and which are to begin."""
        seats, halls, used, newcomers = self._seats, dict[int, _Hall](), 0.0, []
        for place, request in enumerate(requests):
            seat = seats.get(id(request.tree.counters)) or self._seat(request, halls)
            if seat.row < 0:
                newcomers.append((seat, request))
                continue
            used += seat.hall.share
            if not seat.busy:
                seat.hall.asking.append((seat, request))
            elif not seat.hall.left[seat.row]:
                seat.hall.ending.append((place, seat, request))
        for seat, request in newcomers:
            if (used := used + seat.hall.share) > 1:
                break
            seat.hall.asking.append((seat, request))

    def _seat(self, request: Narrowing, halls: dict[int, _Hall]) -> _Seat:
        """`halls` remembers this poll's by their wirings."""
        if id(request.wiring) not in halls:
            mould, traced = key = mould_of(request.wiring), bool(len(request.tree.events))
            if key not in self._halls:
                stepper = Stepper(self.network, self.policy, mould, step_flops(mould, self._weights))
                slots = Slots(mould, self.shape, 2, self._device, traced=traced)
                self._halls[key] = _Hall(slots, stepper, self.memory)
            halls[id(request.wiring)] = self._halls[key]
        seats, name = self._seats, id(request.tree.counters)

        def vacate(_: object) -> None:
            seat = seats.pop(name)
            seat.hall.vacated.append(seat)

        seats[name] = _Seat(halls[id(request.wiring)], weakref.ref(request.tree.counters, vacate))
        return seats[name]
