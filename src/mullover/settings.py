"""Typed records from JSON, TOML or the command line, with errors that name the setting."""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from mullover.errors import MulloverError, choose

T = TypeVar("T")


def build(kind: type[T], values: object, where: str) -> T:
    """A dataclass or named tuple from plain values. `where` names them in errors."""
    if not isinstance(values, Mapping):
        raise MulloverError(f"{where} must be a table of settings, not {values!r}")
    hints = typing.get_type_hints(kind)
    fields = {name: _convert(choose(f"setting in {where}", name, hints), v, name) for name, v in values.items()}
    try:
        return kind(**fields)
    except TypeError as error:
        raise MulloverError(f"{where} lacks some of {', '.join(n for n in hints if n not in fields)}") from error


def plain(record: Any) -> Any:
    """The inverse of `build`: values that JSON can hold."""
    if dataclasses.is_dataclass(record):
        return {field.name: plain(getattr(record, field.name)) for field in dataclasses.fields(record)}
    if isinstance(record, tuple):
        return record._asdict() if hasattr(record, "_asdict") else list(record)
    return record


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """A phrase for each value that has changed, however deeply it is nested."""
    found = []
    for name in dict.fromkeys([*before, *now]):
        old, new = before.get(name), now.get(name)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            found += differences(old, new)
        elif old != new:
            found.append(f"{name} was {old!r} and is now {new!r}")
    return found


def _convert(hint: Any, value: Any, name: str) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return value
    if dataclasses.is_dataclass(hint) or hasattr(hint, "_fields"):
        return build(hint, value, name)
    if origin is types.UnionType:
        return None if value is None else _convert(arguments[0], value, name)
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(_convert(arguments[0], item, name) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _convert(arguments[1], item, key) for key, item in value.items()}
    if origin is Literal and value in arguments:
        return value
    if type(value) in (int, float) and not (abs(value) < 2**63 and math.isfinite(value)):
        raise MulloverError(f"{name} is out of range: {value!r}")
    if type(value) is hint or (hint is float and type(value) is int):
        return hint(value)
    raise MulloverError(f"{name} must be of type {getattr(hint, '__name__', hint)}, not {value!r}")
