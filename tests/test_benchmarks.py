"""The GPU campaign, rehearsed at toy size."""

import subprocess
import sys
from pathlib import Path

import mullover


def test_the_campaign_ends_in_pieces(table, tmp_path):
    header, *rows = table.read_text().splitlines()
    files = [tmp_path / name for name in ("train.csv", "validation.csv", "test.csv")]
    for number, file in enumerate(files):
        file.write_text("\n".join([header, *rows[number::3]]))
    script = Path(__file__).parent.parent / "benchmarks" / "campaign.py"
    command = [sys.executable, script, *files, "--out", tmp_path / "out", "--rehearse"]
    assert subprocess.run([*command, "--piece=0"]).returncode == 3
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert {array.dtype.name for array in mullover.load(tmp_path / "out" / "weights").tensors.values()} == {"bfloat16"}
    assert "HPS, verifier" in (tmp_path / "out" / "results.md").read_text()
