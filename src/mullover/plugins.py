"""A user's own classes, named as `file.py:Class` or by an entry point. Nothing is imported that was not named."""

import hashlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from mullover.errors import MulloverError, choose

T = TypeVar("T")

GROUPS = {"task": "mullover.tasks", "search": "mullover.searches", "judge": "mullover.judges", "cell": "mullover.cells"}
_IN_FILE = re.compile(r"(.+?\.py)(?::(\w+))?(?=:|$)")


def split(text: str) -> tuple[str, list[str]]:
    """A name, and whatever follows it after colons."""
    name = found[0] if (found := _IN_FILE.match(text)) and "=" not in found[0] else text.partition(":")[0]
    return name.strip(), [part.strip() for part in text[len(name) :].split(":")[1:]]


def beside(file: str | Path, text: str) -> str:
    """With the path of a class's file taken as relative to `file`."""
    return str(Path(file).resolve().parent / text) if _IN_FILE.fullmatch(split(text)[0]) else text


def find(what: str, name: str, built_in: Mapping[str, type[T]], base: type) -> type[T]:
    """The class of that name. `what` is a key of `GROUPS`."""
    if name in built_in:
        return built_in[name]
    if in_file := _IN_FILE.fullmatch(name):
        module = _import(Path(in_file[1]))
        found = getattr(module, in_file[2] or "", None)
        if found is None:
            own = {key: value for key, value in vars(module).items() if _extends(value, base)}
            names = ", ".join(f"{in_file[1]}:{key}" for key, value in own.items() if not inspect.isabstract(value))
            raise MulloverError(f"{name} names no class; {f'choose from {names}' if names else f'it has no {what}'}")
    else:
        from importlib.metadata import entry_points

        points: dict[str, Any] = {point.name: point for point in entry_points(group=GROUPS[what])}
        point: Any = choose(what, name, {**built_in, **points})
        try:
            found = point.load()
        except Exception as error:
            raise MulloverError(f"cannot load the {what} {name}: {error!r}") from error
    if not _extends(found, base):
        raise MulloverError(f"{name} is no {what}: it must be a subclass of mullover.{base.__name__}")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise MulloverError(f"the {what} {name} lacks {', '.join(missing)}")
    kind: type[T] = found
    return kind


def _extends(value: Any, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)


def _import(path: Path) -> ModuleType:
    """Once, under a name that is the same in every process."""
    if not path.is_file():
        raise MulloverError(f"there is no file {path}")
    name = f"mullover_plugin_{hashlib.sha256(bytes(path.resolve()) + path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path.resolve())
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        sys.path.append(str(path.resolve().parent))  # so that it finds the modules beside it
        try:
            spec.loader.exec_module(sys.modules[name])
        except Exception as error:
            del sys.modules[name]
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == spec.origin]
            where = f"line {lines[-1]}: " if lines else ""
            raise MulloverError(f"cannot import {path}: {where}{type(error).__name__}: {error}") from error
    return sys.modules[name]


class Named:
    """A subclass that neither gives nor inherits a `name` takes its own in lower case."""

    name: str
    _is_named = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._is_named |= "name" in vars(cls)
        if not cls._is_named:
            cls.name = cls.__name__.lower()
