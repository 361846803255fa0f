"""How the package compiles with Numba: one set of options, one cache, and a word before the wait."""

import contextlib
import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Numba compiles a function anew for each integer type and constant that it is given, so callers cast to one.
Index: TypeAlias = int | np.int64

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def inner(function: F) -> F:
    """Compile a function that only compiled code calls. It may not allocate."""
    # Without Numba's runtime no array is reference-counted, which would cost more than a small step.
    jit = numba.njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
    return cast(F, jit(function))


def compiled(function: F) -> F:
    """Compile a function for Python to call. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    users_choice, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher.enable_caching()
    numba.config.CACHE_DIR = users_choice
    return cast(F, dispatcher)


@functools.cache
def _cache_folder() -> Path:
    """A folder named after the compiled sources: Numba alone misses a change in a callee's file."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "kernels" or b"mullover.jit" in source:
            digest.update(source)
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("mullover")) / digest.hexdigest()[:16]


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why nothing is happening. A function loaded from the cache raises no event."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__.startswith("mullover."):
            self.said = True
            logging.getLogger("mullover").warning(
                "Compiling for this processor. It takes some seconds, and is cached for next time."
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
