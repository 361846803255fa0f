"""`compare`: arms side by side on the same puzzles, at each of several budgets."""

import contextlib
import hashlib
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mullover import settings, storage
from mullover.data.sources import Entry, Source, describe, read_entries, rereadable
from mullover.errors import MulloverError, require_whole
from mullover.evaluation import plots
from mullover.evaluation.arms import Arm, Design, read_design
from mullover.evaluation.evaluate import evaluate
from mullover.evaluation.paired import Cell, difference, summary, table
from mullover.evaluation.scores import Record
from mullover.evaluation.shares import require_shareable
from mullover.models.model import Cells, name_cells
from mullover.solver import Models, Solver
from mullover.tasks import get_task
from mullover.tasks.base import Invalid, Task
from mullover.team import together

FORMAT_VERSION = 1
RESULTS = "results.json"


def compare(
    task: str | Task[Any],
    source: Source,
    *,
    out: str | Path,
    searches: Sequence[str] = (),
    arms: str | Path | Mapping[str, Any] | None = None,
    model: Models = None,
    judge: str | None = None,
    verifier: Sequence[str] | None = None,
    cell: Cells = None,
    budgets: Sequence[int] = (),
    flops: Sequence[float] = (),
    seeds: Sequence[int] = (),
    limit: int | None = None,
    beside: Sequence[str | Path] = (),
    device: str = "auto",
    threads: int | None = None,
    precision: str = "auto",
    progress: Callable[[str, float], None] = lambda text, done: None,
    **task_options: Any,
) -> dict[str, Any]:
    """Run or resume a comparison in the folder `out`, and return what its `results.json` holds.

    Under torchrun, the processes share each run as in `evaluate`.

    Args:
        searches: an arm for each, with `model`, `judge` and `verifier`. Or else:
        arms: a TOML file, or the same as a dictionary. `model` stands in where an arm names none.
        budgets, flops, seeds: in place of the file's.
        beside: other comparisons' folders, whose tasks join this one in the radar chart.
    """
    with together() as team, contextlib.ExitStack() as held:
        require_whole(1, limit=limit)
        chosen, folder = get_task(task, **task_options), Path(out)
        name_cells(cell)
        searches, verifier = (
            [names] if isinstance(names, str | Path) else names or () for names in (searches, verifier)
        )
        design = _design(searches, arms, judge, verifier)
        if budgets or flops:
            design = replace(design, budgets=tuple(budgets), flops=tuple(flops))
        design = replace(design, seeds=tuple(seeds) or design.seeds)
        others = [_read_results(other) for other in beside if team.leads]
        if isinstance(source, str) and source == "-":
            raise MulloverError("a comparison reads its puzzles many times, so it needs a file and not standard input")
        require_shareable(team, source)
        source = rereadable(source)
        runtime: dict[str, Any] = {"device": device, "threads": threads, "precision": precision}

        regimes = [False, True] if design.checker and chosen.has_rules else [False]
        plans = [(arm, checker) for arm in design.arms for checker in ([True] if arm.judge == "checker" else regimes)]
        puzzles, setups = _inspect(chosen, source, limit, design, plans, model, runtime)

        cells: list[Cell] = []
        setup = {"format_version": FORMAT_VERSION, "task": chosen.name, "puzzles_sha256": puzzles}
        if team.leads:
            held.enter_context(storage.claim_for(folder, "comparison.json", setup, "comparison"))
            _hold_to(folder / "arms.json", setups)
        for (arm, checker), budget in itertools.product(plans, design.limits):
            name = f"{arm.label}, {'with' if checker else 'without'} the checker, budget {budget:,g}"
            place = folder / storage.folder_name(arm.label) / ("checker" if checker else "judge")
            members, records, seconds = arm.models or [model], list[Record](), 0.0

            def keep(record: Record, records: list[Record] = records, name: str = name) -> None:
                records.append(replace(record, question=None, label=None, answer=None))
                progress(f"{name}: {len(records):,} puzzles", len(cells) / (len(plans) * len(design.limits)))

            for (number, member), seed in itertools.product(enumerate(members), design.seeds):
                run = place / f"{design.unit}-{budget:.17g}" / f"model-{number}-seed-{seed}"
                options = {"model": member, "seed": seed, design.unit: budget} | arm.judged(checker) | runtime
                report = evaluate(chosen, source, limit=limit, out=run, progress=keep, **options)
                seconds += report.seconds
            if team.leads:
                cells.append(Cell.of(arm.label, checker, budget, records, (len(members), len(design.seeds)), seconds))
        results = {"task": chosen.name} | {name: report[name] for name in ("puzzles", "puzzles_per_rank", "hardware")}
        if team.leads:
            results |= _conclude(design, cells)
            _publish(folder, results, cells, others)
        return team.exchange(results)[0]


def _publish(folder: Path, results: dict[str, Any], cells: Sequence[Cell], others: Sequence[dict[str, Any]]) -> None:
    storage.write_whole(folder / RESULTS, json.dumps(results, indent=2) + "\n")
    storage.write_whole(folder / "results.md", results["table"])
    for file, picture in plots.draw_all(results, cells, others).items():
        storage.write_whole(folder / file, picture)


def _inspect(
    task: Task[Any],
    source: Source,
    limit: int | None,
    design: Design,
    plans: Sequence[tuple[Arm, bool]],
    model: Models,
    runtime: Mapping[str, Any],
) -> tuple[str, dict[str, Any]]:
    """The puzzles' hash and each run's setup. Every arm must take every puzzle, or their costs would not compare."""
    checksum, kinds = hashlib.sha256(), dict[Any, Entry]()
    if task.learns:
        first = design.arms[0]
        task = Solver(task, model=(first.models or [model])[0], **first.judged(False), **runtime).task
    for entry in itertools.islice(read_entries(task, source), limit):
        if isinstance(entry, Invalid):
            raise MulloverError(f"cannot compare on {describe(source)}: {entry}")
        checksum.update(f"{task.write(entry.puzzle)},{entry.label}\n".encode())
        kinds.setdefault(task.encoding.candidates(entry.puzzle).shape, entry)
    setups = {}
    for arm, checker in plans:
        for (number, member), seed in itertools.product(enumerate(arm.models or [model]), design.seeds):
            try:
                solver = Solver(task, model=member, seed=seed, **arm.judged(checker), **runtime)
                if unfit := next((e for e in map(solver.admit, kinds.values()) if isinstance(e, Invalid)), None):
                    raise MulloverError(str(unfit))
            except MulloverError as error:
                raise MulloverError(f"in the arm {arm.label!r}: {error}") from error
            name = f"{arm.label!r}{' with the checker' * checker}, model {number + 1}"
            setups[name] = solver.setup() | {"seed": None, "budget": None}
    return checksum.hexdigest(), setups


def _hold_to(path: Path, setups: Mapping[str, Any]) -> None:
    """Arms may come and go, but a label keeps its meaning."""
    try:
        before = dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise MulloverError(f"{path} is damaged") from error
    for name, setup in setups.items():
        if changed := settings.differences(before.get(name, setup), setup):
            raise MulloverError(f"{path.parent} holds another arm {name}; relabel it: {'; '.join(changed)}")
    storage.write_whole(path, json.dumps(before | dict(setups), indent=2) + "\n")


def _design(
    searches: Sequence[str], arms: str | Path | Mapping[str, Any] | None, judge: str | None, verifier: Sequence[str]
) -> Design:
    if bool(searches) == (arms is not None):
        raise MulloverError("say what to compare with either --search A,B,C or --arms FILE")
    if arms is None:
        return Design(tuple(Arm(search, search, judge, verifiers=tuple(map(str, verifier))) for search in searches))
    if judge or verifier:
        raise MulloverError("each arm of a file names its own judge and verifiers")
    return settings.build(Design, arms, "the arms") if isinstance(arms, Mapping) else read_design(arms)


def _conclude(design: Design, cells: Sequence[Cell]) -> dict[str, Any]:
    alike = ((a, b) for a, b in itertools.combinations(cells, 2) if (a.checker, a.budget) == (b.checker, b.budget))
    found = {
        "unit": "FLOPs" if design.flops else "steps",
        "search_seeds": list(design.seeds),
        "arms": [
            {"label": arm.label, "search": arm.search, "judge": arm.judged(False)["judge"]} for arm in design.arms
        ],
        "rows": list(map(summary, cells)),
        "differences": [difference(later, earlier) for earlier, later in alike],
        "published": settings.plain(design.published),
    }
    return found | {"table": table(found)}


def _read_results(folder: str | Path) -> dict[str, Any]:
    try:
        results = json.loads((Path(folder) / RESULTS).read_bytes())
        rows = [
            {"label": str(r["label"]), "checker": bool(r["checker"]), "accuracy": float(r["accuracy"])}
            for r in results["rows"]
        ]
        return {"task": str(results["task"]), "rows": rows}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MulloverError(f"{folder} holds no finished comparison") from error
