"""Finding folds and certifying them, and checking a certificate again."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mullover.data.sources import Source
from mullover.dynamics import cases, plots
from mullover.dynamics.branches import Point, follow
from mullover.dynamics.cases import Case
from mullover.dynamics.certificate import Certificate, FixedPointClaims, FoldClaims, fingerprints
from mullover.dynamics.proof import Unproved
from mullover.dynamics.proof.theorems import Attractor, Fold, Piece, polish_fold, prove_attractor, prove_fold
from mullover.dynamics.report import Report
from mullover.dynamics.subject import Puzzle, Subject, usual_models
from mullover.dynamics.system import Array, relative
from mullover.errors import MulloverError, require_whole
from mullover.models.model import shipped
from mullover.search.rolling import Pin
from mullover.tasks import TASKS, get_task
from mullover.tasks.base import Task

_SCOPE = "The fold and the attractor are proved. That one branch of fixed points joins them is numerical."


def certify(
    task: str | Task[Any],
    source: Source | None = None,
    *,
    count: int = 3,
    index: int | None = None,
    hint: Sequence[str] = (),
    hints: str = "network",
    **options: Any,
) -> Report:
    """Prove that wrong attractors vanish in folds, on at most `count` puzzles.

    The report's `files` are the certificates. The default model is the task's smallest. The other arguments are those
    of `trajectory`.
    """
    require_whole(1, count=count)
    options["model"] = options.get("model") or usual_models(get_task(task))[-1]
    subject = Subject(task, source, **options)
    cases.require_hints(subject, hints)
    folds: list[dict[str, Any]] = []
    files: dict[str, str] = {}
    misses: Counter[str] = Counter()
    for number, one in enumerate(subject.puzzles(0 if hint and index is None else index)):
        if number == 0:  # a network that no proof can take is refused before any search
            Piece(system := subject.system(one), system.step(system.start[None], 0.0, first=True)[0])
        case = cases.examine(subject, one)
        if case.fate is None or case.fate.point is None:
            continue
        for hinted in cases.hypotheses(subject, case, hints, hint):
            subject.progress(f"puzzle {one.number:,}: {len(folds)} of {count} certified", len(folds) / count)
            try:
                certificate = _certificate(subject, hinted, case.fate.point)
            except Unproved as miss:
                misses[str(miss)] += 1
                continue
            files[name := f"certificate-{len(folds) + 1}.json"] = certificate.write()
            folds.append(_entry(subject, hinted, case.fate.point, certificate) | {"file": name})
            break
        if len(folds) == count:
            break
    if not folds:
        reasons = "; ".join(f"{times} times, {why}" for why, times in misses.most_common())
        raise MulloverError(f"no fold was certified: {reasons or 'no run ended at a wrong fixed point'}")
    notes = [] if hint else [f"Each hypothesis is {cases.ORIGINS[hints]}, and was chosen for rescuing the run."]
    data = subject.describe(*notes, _SCOPE) | {
        "hint_from": "user" if hint else hints,
        "folds": folds,
        "misses": dict(misses),
    }
    lines = [f"{subject.model.name}: {len(folds)} certified, of {count} folds wanted"]
    lines += [
        f"{f['file']}: puzzle {f['index'] + 1}, hypothesis {', '.join(f['hint'])}, fold at a blend in {f['blend']}"
        for f in folds
    ]
    return Report("folds", data, lines, plots.folds, files)


def _certificate(subject: Subject, case: Case, wrong: Array) -> Certificate:
    if case.origin != "user" and not cases.rescues(subject, case, wrong):
        raise Unproved("the hypothesis does not rescue the run")
    loss = follow(case.system, wrong, 0.0, whole=False).first_loss()
    if loss is None or loss.fold is None:
        raise Unproved("the fixed point does not end in a numerical fold")
    state, direction, blend = polish_fold(case.system, loss.state, loss.fold, loss.blend)
    fold, attractor = prove_fold(case.system, state, direction, blend), prove_attractor(case.system, wrong)

    def claims(proved: Attractor | Fold, start: Array) -> dict[str, Any]:
        answer = _wrong_answer(subject, case.puzzle, proved)
        return FixedPointClaims.loosened(proved) | {"answer": answer, "state": tuple(start.tolist())}

    return Certificate(
        task=subject.task.name,
        model=Path(subject.model.name).name,
        **_posed(subject, case.puzzle, case.pins),
        fold=FoldClaims(
            start_blend=blend, direction=tuple(direction.tolist()), **claims(fold, state) | FoldClaims.intervals(fold)
        ),
        attractor=FixedPointClaims(**claims(attractor, wrong)),
        **fingerprints(subject.model),
    )


def _posed(subject: Subject, puzzle: Puzzle, pins: Sequence[Pin]) -> dict[str, Any]:
    """What a proof is about, in the one form that a certificate may state it. What plays no part is left blank."""
    task = subject.task
    return {
        "question": task.write(puzzle.board),
        "label": "" if task.has_rules or puzzle.label is None else task.write_answer(puzzle.board, puzzle.label),
        "hint": tuple(cases.write_hints(pins)),
        "seed": subject.seed if subject.reasoner.random else 0,
    }


def _wrong_answer(subject: Subject, puzzle: Puzzle, proved: Attractor | Fold) -> str:
    if subject.is_right(puzzle, proved.answer):
        raise Unproved(f"the answer at the {type(proved).__name__.lower()} is not wrong")
    return subject.task.write_answer(puzzle.board, proved.answer)


def _entry(subject: Subject, case: Case, wrong: Array, certificate: Certificate) -> dict[str, Any]:
    """With the branch up to its second fold, to draw."""

    def describe(point: Point) -> dict[str, Any]:
        return {
            "blend": point.blend,
            "distance": float(relative(point.state - wrong, wrong)),
            "spectral_radius": point.spectral_radius,
            "right": subject.solves(case.puzzle, case.system, point.state),
            "fold": point.fold is not None,
        }

    points = follow(case.system, wrong, 0.0).points
    folds = [number for number, point in enumerate(points) if point.fold is not None]
    return {
        "index": case.puzzle.index,
        "question": certificate.question,
        "hint": list(certificate.hint),
        "blend": list(certificate.fold.blend),
        "branch": list(map(describe, points[: folds[1] if len(folds) > 1 else None])),
    }


def check(file: str | Path, *, task: str | Task[Any] | None = None, model: Any = None, **options: Any) -> str:
    """Prove a certificate's claims anew, and say what they are. Raises `MulloverError` if any does not hold.

    A built-in task and a shipped model are found by the names in the file. Any others, and a `cell`, must be given.
    """
    try:
        certificate = Certificate.read(file)
        if task is None and certificate.task not in TASKS:
            raise Unproved(f"it is for the task {certificate.task!r}; give that with --task FILE.py:CLASS")
        if not model and certificate.model not in shipped():
            raise Unproved(f"it is for the model {certificate.model!r}; give its folder with --model")
        model = model or f"shipped:{certificate.model}"
        subject = Subject(task or certificate.task, [], model=model, seed=certificate.seed, **options)
        _confirm(subject, certificate)
    except MulloverError as error:
        raise MulloverError(f"{file} is refused: {error}") from error
    fold, attractor = certificate.fold, certificate.attractor
    judge = "the rules reject" if subject.task.has_rules else "differs from the certificate's own label"
    return "\n".join(
        [
            f"{file} is proved, for {subject.model.name} on {certificate.question[:100]}",
            f"Under the original input, a fixed point attracts (spectral radius at most {attractor.spectral_radius}).",
            f"Its answer is {attractor.answer[:100]}, which {judge}.",
            f"With {', '.join(certificate.hint)} blended in, a wrong attractor vanishes in a fold.",
            f"The fold's blend is in {list(fold.blend)}.",
            f"There the eigenvalue 1 is simple, and all others are at most {fold.spectral_radius} in size.",
            *subject.describe(_SCOPE)["notes"],
        ]
    )


def _confirm(subject: Subject, certificate: Certificate) -> None:
    if subject.task.name != certificate.task:
        raise Unproved(f"it is for the task {certificate.task!r}")
    for name, found in fingerprints(subject.model).items():
        if found != getattr(certificate, name):
            raise Unproved(
                f"it was made for other {name.removesuffix('_sha256')} than the model {subject.model.name} has"
            )
    puzzle = subject.read(certificate.question, certificate.label or None)
    pins = cases.read_hints(subject, puzzle, certificate.hint)
    for name, used in _posed(subject, puzzle, pins).items():  # a reader skips comments, and takes the first puzzle
        if used != getattr(certificate, name):
            raise Unproved(f"the {name} that it states is not the one that the proof would use, {used!r:.100}")
    system, fold, attractor = subject.system(puzzle, pins), certificate.fold, certificate.attractor
    if any(len(vector) != len(system.start) for vector in (fold.state, fold.direction, attractor.state)):
        raise Unproved(f"its states do not have the model's {len(system.start):,} numbers")
    subject.progress("proving", None)
    for claims, proved in (
        (fold, prove_fold(system, np.array(fold.state), np.array(fold.direction), fold.start_blend)),
        (attractor, prove_attractor(system, np.array(attractor.state))),
    ):
        claims.confirm(proved, _wrong_answer(subject, puzzle, proved))
