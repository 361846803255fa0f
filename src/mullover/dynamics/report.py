"""What each study of the dynamics returns."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mullover import storage


@dataclass(frozen=True, repr=False)
class Report:
    """It prints as its summary, and a notebook shows its plot."""

    name: str
    data: dict[str, Any]
    lines: list[str]
    draw: Callable[[Mapping[str, Any]], bytes]
    files: Mapping[str, str] = field(default_factory=dict)  # more to save, by name

    def __repr__(self) -> str:
        return "\n".join([*self.lines, *self.data["notes"]])

    def picture(self) -> bytes:
        """A PNG file."""
        return self.draw(self.data)

    _repr_png_ = picture

    def to_json(self) -> str:
        return json.dumps(_finite(self.data))

    def save(self, folder: str | Path) -> None:
        """NAME.json, NAME.png and any other files, into a new folder."""
        folder = Path(folder)
        with storage.claim(folder):
            storage.require_new(folder)
            for name, text in {f"{self.name}.json": self.to_json() + "\n", **self.files}.items():
                storage.write_whole(folder / name, text)
            storage.write_whole(folder / f"{self.name}.png", self.picture())


def _finite(value: Any) -> Any:
    """JSON has no infinity, which a state that overflows would bring."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
