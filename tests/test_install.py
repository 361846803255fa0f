"""The wheel holds all that the package reads, and nothing is written beside it."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parent.parent


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site, source = tmp_path / "site", ROOT / "src"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)

    def files(folder):
        found = (folder / "mullover").rglob("*")
        return {path.relative_to(folder) for path in found if path.is_file() and "__pycache__" not in path.parts}

    assert files(site) == files(source)
    program = (
        "import mullover; print(mullover.__file__); mullover.explain('reachability', 'a b\\nb c', out='page.html')"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.startswith(str(site)) and (tmp_path / "page.html").is_file(), done.stderr
    assert files(site) == files(source)
