"""Redraw every figure in the docs. It needs Playwright and Chromium, and takes a few minutes.

    python benchmarks/figures.py [explain] [dynamics] [studies] [searches]

Those of long experiments are drawn from their results in benchmarks/results, which the docs' commands write.
"""

import argparse
import io
import json
import re
from pathlib import Path

import figures_dynamics
import figures_explain
from PIL import Image

from mullover.evaluation import plots
from mullover.studies.depth.trials import Seeds
from mullover.studies.study import DEPTH_STUDIES

RESULTS = Path(__file__).parent / "results"


def save(path, picture):
    path.parent.mkdir(exist_ok=True)
    Image.open(io.BytesIO(picture)).convert("RGB").quantize(128).save(path, optimize=True)


def studies(docs):
    for study in DEPTH_STUDIES:
        results = json.loads((RESULTS / f"{study.name}.json").read_text())
        save(docs / "studies" / f"{study.name}.png", study.draw(Seeds(results["seeds"])))


def searches(docs):
    """The radar chart is drawn from the table above it."""
    save(docs / "accuracy-flops.png", plots.draw_accuracy(json.loads((RESULTS / "searches.json").read_text())))
    table = re.search(r"\| Solved \(%\), without / with a checker .*?\n\n", (docs / "searches.md").read_text(), re.S)
    header, _, *rows = (line.strip("|").split("|") for line in table[0].strip().splitlines())
    tasks = []
    for column, task in list(enumerate(header))[1:]:
        cells = [(row[0].strip(" `"), row[column].split("/")) for row in rows if "," not in row[0]]
        scores = [
            {"label": label, "checker": checker, "accuracy": float(pair[checker]) / 100}
            for label, pair in cells
            for checker in (False, True)
        ]
        tasks.append({"task": task.strip(), "rows": scores})
    save(docs / "six-tasks.png", plots.draw_radar(tasks))


PARTS = {"explain": figures_explain.draw, "dynamics": figures_dynamics.draw, "studies": studies, "searches": searches}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part](Path(__file__).parent.parent / "docs")
