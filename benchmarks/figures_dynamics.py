"""The pictures of docs/dynamics.md, from the shipped trm-tiny. It takes a minute or two.

python benchmarks/figures_dynamics.py
"""

from pathlib import Path

from mullover import dynamics

STUDIES = {"trajectory": {}, "landscape": {}, "intervene": {"limit": 2000}, "continuation": {}, "certify": {}}


def draw(docs: Path) -> None:
    for study, options in STUDIES.items():
        report = getattr(dynamics, study)("sudoku", model="trm-tiny", **options)
        print(report, end="\n\n", flush=True)
        (docs / f"dynamics-{report.name}.png").write_bytes(report.picture())


if __name__ == "__main__":
    draw(Path(__file__).parent.parent / "docs")
