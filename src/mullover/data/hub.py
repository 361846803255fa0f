"""Repositories on the Hugging Face hub, by name. Only the files that are asked for are downloaded, and none is run."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mullover.errors import MulloverError

_WORD = r"(?=[\w.-]*[A-Za-z])\w+(?:[.-]\w+)*"
_ADDRESS = re.compile(
    rf"(?P<scheme>hf://|https://huggingface\.co/)?(?:(?:datasets|models)/)?(?P<repository>{_WORD}/{_WORD})"
    r"(?:(?:@|/tree/|/blob/|/resolve/)(?P<revision>[\w.-]+))?(?:/(?P<inside>.*?))?/?(?:\?download=true)?",
    re.ASCII,
)
_FILE_ENDING = re.compile(r"\.[A-Za-z]\w*$")


@dataclass(frozen=True)
class Address:
    repository: str  # owner/name
    revision: str | None
    inside: str  # a file or folder; "" for the top

    @staticmethod
    def parse(text: object, *, deep: bool = False) -> "Address | None":
        """None unless it is "hf://owner/name[@revision][/path]", or "owner/name" and no path here.

        With `deep`, that short form may go on to a path inside the repository.
        """
        found = _ADDRESS.fullmatch(text) if isinstance(text, str) and len(text) < 256 else None
        if found is None:
            return None
        local = Path(found[0].split("/")[0]).exists() or _FILE_ENDING.search(found["repository"])
        if not found["scheme"] and (local or (found["inside"] and not deep)):
            return None
        return Address(found["repository"], found["revision"], found["inside"] or "")

    def fetch(self, kind: Literal["model", "dataset"], patterns: Sequence[str], ignored: str | None = None) -> Path:
        """Where `inside` is on this machine: the file, or the folder with those of its files that match."""
        import huggingface_hub  # slow to import

        folder = glob.escape(self.inside) + "/" if self.inside else ""
        wanted = [folder.rstrip("/"), *(folder + pattern for pattern in patterns)]
        try:
            top = huggingface_hub.snapshot_download(
                self.repository,
                repo_type=kind,
                revision=self.revision,
                allow_patterns=[p for p in wanted if p],
                ignore_patterns=ignored,
            )
        except Exception as error:  # the client raises those of its HTTP library too, which differs by version
            reason = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
            what = f"{self.repository!r} is no path here, and no such {kind} could be had from the Hugging Face hub"
            raise MulloverError(f"{what}: {reason}") from error
        if not (Path(top) / self.inside).exists():
            raise MulloverError(f"the {kind} {self.repository} has nothing to read at {self.inside or 'its top'!r}")
        return Path(top) / self.inside
