"""The errors that users are meant to see."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class MulloverError(Exception):
    """A request, file or model that cannot be used. The message names the cause."""


def choose(what: str, name: str, known: Mapping[str, T]) -> T:
    """`known[name]`, or an error that lists what would do."""
    if name not in known:
        raise MulloverError(f"unknown {what}: {name!r}; choose from {', '.join(known)}")
    return known[name]


def require_at_least(lowest: int, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value >= lowest:
            raise MulloverError(f"{name} must be at least {lowest}, not {value}")
