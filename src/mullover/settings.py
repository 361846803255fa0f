"""Typed records from JSON, TOML or the command line, with errors that name the setting."""

import dataclasses
import tomllib
import types
import typing
from collections.abc import Mapping
from inspect import signature
from pathlib import Path
from typing import Any, Literal, TypeVar

from mullover import plugins
from mullover.errors import MulloverError, choose

T = TypeVar("T")


def build(kind: type[T], values: object, where: str) -> T:
    """A dataclass or named tuple from plain values. `where` names them in errors."""
    if not isinstance(values, Mapping):
        raise MulloverError(f"{where} must be a table of settings, not {values!r}")
    taken = signature(kind).parameters
    declared = typing.get_type_hints(
        kind if dataclasses.is_dataclass(kind) or issubclass(kind, tuple) else kind.__init__
    )
    hints = {name: declared.get(name, Any) for name in taken}
    fields = {name: convert(choose(f"setting in {where}", name, hints), v, name) for name, v in values.items()}
    if missing := [name for name, field in taken.items() if field.default is field.empty and name not in fields]:
        raise MulloverError(f"{where} lacks {', '.join(missing)}")
    return kind(**fields)


@dataclasses.dataclass(frozen=True)
class Nothing:
    """No settings."""


def assignment(text: str) -> tuple[str, Any]:
    """ "NAME=VALUE", with the value as in TOML, or a bare word."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise MulloverError(f"a setting is written NAME=VALUE, not {text!r}")
    try:
        return name, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name, {"true": True, "false": False, "none": None}.get(value.lower(), value)


def named(what: str, text: str, kinds: Mapping[str, type[T]], base: type) -> tuple[str, T]:
    """A name and its record, from the name with any presets and settings after colons: "hps:paper:children=7"."""
    name, parts = plugins.split(text)
    kind, values = plugins.find(what, name, kinds, base), dict[str, Any]()
    for part in parts:
        values |= (
            dict([assignment(part)]) if "=" in part else choose(f"preset of {name}", part, getattr(kind, "presets", {}))
        )
    return name, build(kind, values, f"the {what} {name}")


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise MulloverError(f"cannot read the settings in {path}: {error}") from error


def nested(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Each layer laid over those before it. A name may be dotted: "policy.patience"."""
    values: dict[str, Any] = {}
    for name, value in (item for layer in layers for item in dotted(layer).items()):
        *tables, last = name.split(".")
        table = values
        for part in tables:
            table[part] = table[part] if isinstance(table.get(part), dict) else {}
            table = table[part]
        table[last] = value
    return values


def dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The inverse of `nested`."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def plain(record: Any) -> Any:
    """The inverse of `build`: values that JSON can hold."""
    if dataclasses.is_dataclass(record):
        return {field.name: plain(getattr(record, field.name)) for field in dataclasses.fields(record)}
    if isinstance(record, tuple):
        return record._asdict() if hasattr(record, "_asdict") else list(map(plain, record))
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


def convert(hint: Any, value: Any, name: str) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return value
    if dataclasses.is_dataclass(hint) or hasattr(hint, "_fields"):
        return build(hint, value, name)
    if origin is types.UnionType:
        fitting = type(value) if type(value) in arguments else arguments[0]
        return None if value is None and type(None) in arguments else convert(fitting, value, name)
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(convert(arguments[0], item, name) for item in value)
    if origin is dict and isinstance(value, Mapping):
        return {key: convert(arguments[1], item, key) for key, item in value.items()}
    if origin is Literal:
        return choose(name, str(value), {option: option for option in arguments})
    if type(value) in (int, float) and not abs(value) < (2**63 if hint is int else 1e30):
        raise MulloverError(f"{name} is out of range: {value!r}")
    if hint is int and type(value) is float and value.is_integer():  # such as 1e4
        return int(value)
    if type(value) is hint or (hint is float and type(value) is int):
        return hint(value)
    wanted = {tuple: "list", dict: "table"}.get(origin, getattr(hint, "__name__", hint))
    raise MulloverError(f"{name} must be of type {wanted}, not {value!r}")
