"""What each study of the dynamics returns."""

import contextlib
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
        with storage.claim(Path(folder)):
            self.write(Path(folder))

    def write(self, folder: Path) -> None:
        """As `save`, into a folder that the caller has claimed. It writes all of the files or none."""
        files: dict[str, str | bytes] = {f"{self.name}.json": self.to_json() + "\n", **self.files}
        files[f"{self.name}.png"] = self.picture()
        storage.require_new(folder)
        try:
            for name, content in files.items():
                storage.write_whole(folder / name, content)
        except BaseException:  # a part would make the folder refuse the next try
            for name in files:
                with contextlib.suppress(OSError):
                    (folder / name).unlink()
            raise


def _finite(value: Any) -> Any:
    """JSON has no infinity, which a state that overflows would bring."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
