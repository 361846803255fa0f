"""Where PyTorch runs a network, and in what precision."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mullover.errors import MulloverError, choose

M = TypeVar("M", bound=nn.Module)

NAMES = {torch.float32: "fp32", torch.bfloat16: "bf16"}


def find_device(name: str) -> torch.device:
    """ "auto" is the best there is. Under torchrun, each process of a machine takes its own GPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        return torch.ones(1, device=name).add(1).cpu().new_empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise MulloverError(f"the device {name!r} cannot be used here: {reason}") from error


def find_dtype(precision: str, device: torch.device) -> torch.dtype:
    """ "auto" is bf16 where the hardware multiplies in it. Emulated, it is many times slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    elif device.type == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    by_name = {name: dtype for dtype, name in NAMES.items()}
    return choose("precision", precision, {"auto": by_name["bf16" if native else "fp32"]} | by_name)


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def solving_batch(row_size: int, device: torch.device, threads: int | None) -> int:
    """How many rows of so many numbers to run at once: what the cores' caches hold, or enough to fill a GPU."""
    numbers = 2**16 * (threads or torch.get_num_threads()) if device.type == "cpu" else 2**25
    return max(4, min(2048, numbers // row_size))


def training_memory(device: torch.device) -> int:
    """The bytes that one forward pass may keep for its backward pass."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory) // 2
    return torch.mps.recommended_max_memory() // 4 if device.type == "mps" else 2**31


@contextlib.contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def seeded(make: Callable[[], M], seed: int) -> M:
    """A new network that depends on the seed alone, and leaves the caller's generator as it was."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return make()


def outline(make: Callable[[], M], *, empty: bool = True) -> M:
    """The network for its shapes. An `empty` one takes no time or memory, and lacks any buffer that is not saved."""
    if not empty:
        return seeded(make, 0)
    with torch.device("meta"):
        return make()


def revive(make: Callable[[], M], tensors: Mapping[str, np.ndarray], device: torch.device, *, empty: bool = True) -> M:
    network = outline(make, empty=empty)
    network.load_state_dict({name: torch.from_numpy(a.astype(np.float32)) for name, a in tensors.items()}, assign=True)
    return network.to(device)


def to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """Copies. NumPy has no bf16, which becomes fp32 without loss."""
    widened = {name: t.float() if t.dtype == torch.bfloat16 else t for name, t in tensors.items()}
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in widened.items()}
