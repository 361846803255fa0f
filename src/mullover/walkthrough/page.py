"""`explain`: solve one puzzle under a recorder, and make a page of it."""

import base64
import hashlib
import html
import os
import time
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from mullover import storage
from mullover.data.sources import Source, describe, is_file, read_entries
from mullover.errors import MulloverError, require_whole
from mullover.models.narrower import Narrower
from mullover.results import Result
from mullover.solver import Solver
from mullover.tasks.base import Example, Invalid, Task
from mullover.walkthrough.pictures import picture_of
from mullover.walkthrough.recorder import Progress, Recorder
from mullover.walkthrough.reel import Reel

_SIGNATURE = b'<meta name="generator" content="mullover explain">'  # within the first lines of every page
_SCRIPTS = "data.js", "cells.js", "board.js", "legend.js", "charts.js", "tree.js", "player.js"
_LONGEST_TEXT = 10_000  # characters of a puzzle or an answer that are shown as text


@dataclass(frozen=True)
class Explanation:
    """A search as a page. It displays itself in a notebook."""

    result: Result  # the same as `solve` gives
    html: str = field(repr=False)
    steps_shown: int  # fewer than the result's if the page was thinned

    def save(self, path: str | os.PathLike[str]) -> None:
        """It replaces an earlier page, and no other file."""
        storage.write_whole(_writable(Path(path)), self.html)

    def _repr_html_(self) -> str:
        style = "width:100%;height:860px;border:0"
        frame = f'<iframe sandbox="allow-scripts" title="The search, step by step" style="{style}"'
        return f'{frame} srcdoc="{html.escape(self.html)}"></iframe>'


def explain(
    task: str | Task[Any],
    source: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    index: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Explanation:
    """Solve one puzzle as `solve` does with these options, and show every step in a page that needs no network.

    Args:
        out: where to save the page.
        index: which of the source's puzzles, from 0.
        progress: called as it goes with the steps taken and the budget.
    """
    require_whole(0, index=index)
    if out is not None:
        _writable(Path(out), source)
    solver = Solver(task, **options)
    example = _pick(solver, source, index)
    picture = picture_of(solver.task, example.puzzle)
    solver.warm_up([example])
    recorder, began = Recorder(solver, example.puzzle, picture, progress), time.perf_counter()
    [(_, result)] = solver.run([example], index)
    seconds = time.perf_counter() - began
    reel = Reel(recorder.scene, result, narrower=isinstance(solver.engine.reasoner, Narrower))
    explanation = Explanation(result, _render(solver, result, reel, seconds), len(reel.frames))
    if out is not None:
        explanation.save(out)
    return explanation


def _pick(solver: Solver, source: Source, index: int) -> Example[Any]:
    for last, entry in enumerate(read_entries(solver.task, source)):
        if last == index:
            if isinstance(admitted := solver.admit(entry), Invalid):
                raise MulloverError(f"the puzzle is invalid, so there is no search to show: {admitted}")
            return admitted
    raise MulloverError(f"{describe(source)} has no puzzle of index {index}; they count from 0, and the last is {last}")


def _writable(path: Path, source: Source = ()) -> Path:
    if not path.parent.is_dir():
        raise MulloverError(f"cannot write {path}: there is no folder {path.parent}")
    if not path.exists():
        return path
    if not path.is_file():
        raise MulloverError(f"{path} is no plain file; name one for the page, such as page.html")
    if isinstance(source, str | os.PathLike) and is_file(source) and Path(source).resolve() == path.resolve():
        raise MulloverError(f"{path} is the input; name another file for the page")
    with path.open("rb") as file:
        if (head := file.read(256)) and _SIGNATURE not in head:
            raise MulloverError(f"{path} is no page of `explain`, and nothing else is overwritten; name another file")
    return path.resolve()  # a link stays one


def _render(solver: Solver, result: Result, reel: Reel, seconds: float) -> str:
    folder, reasoner, judge = resources.files(__package__) / "web", solver.engine.reasoner, solver.engine.judge
    narrower, line = isinstance(reasoner, Narrower), judge.threshold if judge.name == "model" else None
    if isinstance(reasoner, Narrower):
        line = -reasoner.policy.alarm_above
    data = reel.encode({"narrower": narrower, "threshold": line if line is not None and abs(line) < 100 else None})
    script = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"count": "{:,}".format, "flops": _flops, "shortened": _shortened}
    page = environment.from_string((folder / "page.html").read_text("utf-8")).render(
        result=result,
        models=" + ".join(Path(model.name).name or model.name for model in solver.models),
        setup=solver.describe(),
        puzzle=solver.task.write(result.puzzle),
        reel=reel,
        picture=reel.scene.picture,
        narrower=narrower,
        seconds=seconds,
        data=data,
        style=(folder / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode(errors="replace").decode()  # a name from the command line may hold stray bytes


def _flops(count: float) -> str:
    power = min((len(f"{count:.0f}") - 1) // 3, 5)
    return f"{float(f'{count / 1000**power:.3g}'):g} {' kMGTP'[power].strip()}FLOP"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… ({len(text):,} characters in all)"
