"""The Python examples in the docs run."""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_python_examples(tmp_path, monkeypatch):
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    examples = [code for page in pages for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)]
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    assert examples
    for code in examples:
        exec(code, {})
