"""The errors that users are meant to see."""

import re
from collections.abc import Mapping
from numbers import Integral
from typing import TypeVar

T = TypeVar("T")


class MulloverError(Exception):
    """A request, file or model that cannot be used. The message names the cause."""


def choose(what: str, name: str, known: Mapping[str, T]) -> T:
    """`known[name]`, or an error that lists what would do."""
    if name not in known:
        hint = f"choose from {', '.join(known)}" if known else "there are none"
        raise MulloverError(f"unknown {what}: {name!r}; {hint}")
    return known[name]


def span(name: str, text: int | str) -> range:
    """From a number, or from two with a dash between."""
    ends = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", str(text).replace(" ", ""))
    if not ends or not (found := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
        raise MulloverError(f"{name} must be a number or a rising range such as 24-45, not {text!r}")
    return found


def require_whole(lowest: int, **values: int | None) -> None:
    """Each value that is not None must be a whole number from `lowest`."""
    for name, value in values.items():
        if value is not None and not (isinstance(value, Integral) and value < 2**63):
            raise MulloverError(f"{name} must be a whole number under 2^63, not {value!r}")
    require_at_least(lowest, **values)


def require_at_least(lowest: int, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value >= lowest:
            raise MulloverError(f"{name} must be at least {lowest}, not {value}")


def require_between(lowest: int, highest: int, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not lowest <= value <= highest:
            raise MulloverError(f"{name} must be from {lowest} to {highest:,}, not {value}")
