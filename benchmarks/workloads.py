"""What `speed.py` times: a small and a large input for each task, from a seed that nothing was tuned on."""

import csv
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import mullover
from mullover.tasks import get_task

SEED = 2028


@dataclass(frozen=True)
class Workload:
    task: str
    label: str
    count: int
    options: dict = field(default_factory=dict)  # of the generator
    budget: int | None = None
    sketched: bool = False  # a board this large takes too long to make unique

    def file(self, folder: Path) -> Path:
        path = folder / f"{self.task} {self.label} {self.count}.csv".replace(" ", "-")
        if not path.exists():
            rows = [("question", "answer"), *self.pairs()]
            if self.task == "grids":
                path.write_text("".join(json.dumps({"input": a, "output": b}) + "\n" for a, b in rows[1:]))
            else:
                with path.open("w") as file:
                    csv.writer(file).writerows(rows)
        return path

    def pairs(self):
        rng = np.random.default_rng(SEED)
        if self.task == "grids":
            side = self.options["side"]
            return [(grid.tolist(), grid.T.tolist()) for grid in rng.integers(5, size=(self.count, side, side))]
        if self.sketched:
            task = get_task(self.task, **self.options)
            return [(task.write(p), task.write_answer(p, a)) for p, a in (task.sketch(rng) for _ in range(self.count))]
        return mullover.generate("sudoku" if self.task == "pairs" else self.task, self.count, seed=SEED, **self.options)

    def solving(self, folder: Path) -> dict:
        """The options of `solve`. A task without a shipped model gets an untrained one, whose steps take as long."""
        options = {"budget": self.budget} if self.budget else {}
        if self.task in ("pairs", "grids", "listops"):
            options["model"] = model = self.file(folder).with_suffix(".model")
            if not model.exists():
                mullover.train(self.task, self.file(folder), out=model, steps=0)
        return options


def _pencil(task, count):
    return Workload(task, "8x8", count, {"size": 8}), Workload(task, "30x30", 16, {"size": 30}, 100, sketched=True)


def _graph(task, count, nodes, budget):
    return Workload(task, "16 nodes", count, {"size": 16}, budget), Workload(
        task, f"{nodes} nodes", 8, {"size": nodes}, budget
    )


WORKLOADS = {
    pair[0].task: pair
    for pair in (
        (
            Workload("sudoku", "9x9", 3000, {"givens": 24}),
            Workload("sudoku", "16x16", 200, {"size": 16, "givens": 110}),
        ),
        (Workload("maze", "30x30", 200), Workload("maze", "300x300", 4, {"size": 300}, 100)),
        _pencil("lightup", 1000),
        *(_pencil(task, 200) for task in ("nurikabe", "tapa", "heyawake")),
        (Workload("pairs", "36 cells", 500, {"size": 6}, 16), Workload("pairs", "81 cells", 500, {"size": 9}, 16)),
        (Workload("grids", "6x6", 200, {"side": 6}, 8), Workload("grids", "30x30", 12, {"side": 30}, 8)),
        _graph("reachability", 1000, 2048, 1024),
        _graph("shortest-path", 300, 2048, 64),
        _graph("parity", 500, 2048, 64),
        _graph("3-colouring", 500, 2048, 64),
        (Workload("listops", "3 deep", 300, {"nesting": 3}, 8), Workload("listops", "60 deep", 20, {"nesting": 60}, 8)),
    )
}
