"""From examples to `Facts`: the blank, the constraints, the rows that break them, and whether they explain the data."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import lil_array

from mullover import settings
from mullover.errors import MulloverError
from mullover.tasks.base import Example, Findings, Invalid
from mullover.tasks.pairs import constraints
from mullover.tasks.pairs.constraints import Answers, Constraint, one_hot
from mullover.tasks.pairs.encoding import PairsEncoding, indices
from mullover.tasks.pairs.facts import MOST_GROUPS_A_NODE, MOST_SYMBOLS, Facts, Family
from mullover.tasks.pairs.reader import wrong_length
from mullover.tasks.pairs.report import DOUBT, breach, report

Held = NDArray[np.float32]  # [M, nodes]

MOST_NODES = 5000  # cells times values; the tables here grow with its square
_MOST_EXAMPLES = 5000  # that constraints are sought in
_EXCEPTIONS = 0.05  # what all but this share of the rows keep is a rule, and those rows are wrong
_SAMPLE = 12  # examples on which the constraints are put to the test
_MOST_BRANCHES = 200  # of that test, on one


def examine(examples: Sequence[Example[str]], discover: bool) -> Findings:
    cells = Counter(len(example.puzzle) for example in examples).most_common(1)[0][0]
    rows = [(example.line, example.puzzle, example.label or "") for example in examples]
    faults = [
        Invalid(line, wrong_length(question if len(question) != cells else answer, cells, what))
        for line, question, answer in rows
        if (what := "the question" if len(question) != cells else "the answer" if len(answer) != cells else "")
    ]
    if len(rows := [row for row in rows if len(row[1]) == len(row[2]) == cells]) < 2:
        if len(faults) > 1 and not any("spreadsheet" in fault.cause for fault in faults):
            raise MulloverError("each answer must be as long as its question; pad the shorter, or use the task grids")
        return Findings({}, "", faults or [examples[0].fault("training needs at least two examples")])
    facts, slips = _symbols(rows, discover)
    rows, faults = [row for row in rows if row[0] not in slips], faults + list(slips.values())
    if not discover or len(facts.blanks) != 1 or cells * len(facts.values) > MOST_NODES:
        why = "they have no single blank" if len(facts.blanks) != 1 else f"cells times symbols is over {MOST_NODES:,}"
        return Findings(settings.plain(facts), report(facts, len(rows), why if discover else "it is off"), faults)

    lines, questions, labels = zip(*rows, strict=True)
    answers = indices(list(labels), facts.values)
    found, wrong = _constraints(answers, facts.values, _suspects)
    known, test = _tested(facts, found, questions, answers)
    if not known.explained:  # many wrong answers may hide a rule between them
        found, more = _constraints(answers, facts.values, _outliers)
        sound = [row for row in range(len(rows)) if row not in more]
        if more and _tested(facts, found, [questions[row] for row in sound], answers[sound])[0].explained:
            wrong = more
    faults += [Invalid(lines[row], breach(constraint, facts)) for row, constraint in wrong.items()]
    return Findings(settings.plain(known), report(known, len(rows), None, test), faults)


def _tested(facts: Facts, found: list[Constraint], questions: Sequence[str], answers: Answers) -> tuple[Facts, str]:
    """The facts with these constraints, and how far they fix the answers."""
    found, values, families = _within_limit(found), len(facts.values), defaultdict(list)
    for constraint in found:
        families[constraint.kind, constraint.high > 1 and constraint.low > 0].append(constraint.nodes)
    held = np.bincount((answers + np.arange(facts.cells) * values).ravel(), minlength=facts.cells * values)
    facts = replace(
        facts,
        families=tuple(Family(kind, tuple(groups), counted) for (kind, counted), groups in families.items()),
        unseen=tuple(np.flatnonzero(held == 0).tolist()) if len(answers) > 20 * values else (),
    )
    sample, candidates = range(0, len(answers), -(-len(answers) // _SAMPLE)), PairsEncoding(facts).candidates
    fixed = sum(_fixes(found, facts, candidates(questions[row]), answers[row]) for row in sample) if found else 0
    explained = 2 * fixed > len(sample)
    facts = replace(facts, explained=explained, interchangeable=explained and _interchangeable(found, facts))
    return facts, f"With the givens, these fix the answer in {fixed} of {len(sample)} examples tried."


def _symbols(rows: Sequence[tuple[int, str, str]], forgiving: bool) -> tuple[Facts, dict[int, Invalid]]:
    """The alphabets and which marks are givens; and by line, the few answers that change a given or keep the blank."""
    shown, answered, changed = Counter[str](), Counter[str](), Counter[str]()
    changes = [
        {mark for mark, value in zip(question, answer, strict=True) if mark != value} for _, question, answer in rows
    ]
    for (_, question, answer), marks in zip(rows, changes, strict=True):
        shown.update(set(question))
        answered.update(set(answer))
        changed.update(marks)
    if max(len(shown), len(answered)) > MOST_SYMBOLS:
        raise MulloverError(f"the questions and the answers may each use at most {MOST_SYMBOLS} different symbols")
    few = max(_EXCEPTIONS * len(rows), len(rows) >= 10)
    blanks = [mark for mark in shown if answered[mark] <= few < changed[mark]]
    slips: dict[int, Invalid] = {}
    if forgiving and len(blanks) == 1 and len(shown) > 1:
        strange = {value for value in answered if answered[value] <= few and not shown[value]} | set(blanks)
        for (line, question, answer), marks in zip(rows, changes, strict=True):
            if wrong := marks - set(blanks):
                cell = next(n for n, mark in enumerate(question) if mark in wrong and answer[n] != mark)
                slips[line] = Invalid(
                    line, f"the answer changes the given {question[cell]!r} in cell {cell + 1}{DOUBT}"
                )
            elif odd := strange & set(answer):
                slips[line] = Invalid(line, f"the answer holds {min(odd)!r}, which the other answers do not")
    if slips and len(slips) <= len(rows) // 3:
        return _symbols([row for row in rows if row[0] not in slips], False)[0], slips
    values = "".join(sorted(answered))
    # A mark that was seldom seen may have been kept by chance, unless there is a blank for all that changes.
    proven = len(changed) == 1
    givens = "".join(value for value in values if not changed[value] and (proven or shown[value] >= 30))
    return Facts(len(rows[0][1]), values, "".join(sorted({*shown, *givens})), givens), {}


def _constraints(
    answers: Answers, symbols: str, suspect: Callable[[Held, int], NDArray[np.bool_]]
) -> tuple[list[Constraint], dict[int, Constraint]]:
    """And by row, one that a wrong answer breaks. It would hide all that it breaks, so suspects are first left out."""
    some = answers[np.linspace(0, len(answers) - 1, min(len(answers), _MOST_EXAMPLES)).astype(int)]
    suspects = suspect(one_hot(some, len(symbols)), len(symbols))
    found = constraints.find(some[~suspects], symbols)
    broken: dict[Constraint, NDArray[np.int64]] = {}
    for start in range(0, len(answers), _MOST_EXAMPLES):
        held = one_hot(answers[start : start + _MOST_EXAMPLES], len(symbols))
        for c in found:
            if len(rows := start + np.flatnonzero(((totals := c.totals(held)) < c.low) | (totals > c.high))):
                broken[c] = np.append(broken.get(c, rows[:0]), rows)
    # Only an exact count is proof against a row. Any other constraint that it breaks may have been luck.
    wrong = {int(row): c for c, rows in broken.items() if c.low == c.high for row in rows}
    wrong = wrong if len(wrong) <= max(1, _EXCEPTIONS * len(answers)) else {}
    return [c for c in found if all(row in wrong for row in broken.get(c, ()))], wrong


def _leverage(held: Held) -> NDArray[np.float64]:
    """Of each row. It is 1 if the row alone breaks some linear relation among the nodes."""
    rows = np.column_stack([held, np.ones(len(held))])
    spreads, axes = np.linalg.eigh(rows.T @ rows)
    leverage: NDArray[np.float64] = ((rows @ axes[:, spreads > 1e-6]) ** 2 / spreads[spreads > 1e-6]).sum(1)
    return leverage


def _outliers(held: Held, values: int) -> NDArray[np.bool_]:
    """As many of the oddest rows as there may be exceptions, a few at a time."""
    odd = np.zeros(len(held), np.bool_)
    for _ in range(3):
        odd[np.flatnonzero(~odd)[np.argsort(-_leverage(held[~odd]))[: int(_EXCEPTIONS * len(held) / 3)]]] = True
    return odd


def _suspects(held: Held, values: int) -> NDArray[np.bool_]:
    """Rows that alone break some linear relation, or nearly alone make two cells equal."""
    equal, by_chance = constraints.sameness(held, values)
    answers = held.reshape(len(held), -1, values).argmax(2)
    first, second = np.nonzero(np.triu((equal > 0) & (equal < by_chance / 20), 1))
    most = max(1, _EXCEPTIONS * len(held))
    tests = _leverage(held) > 1 - 1e-6, (answers[:, first] == answers[:, second]).any(1)
    suspects: NDArray[np.bool_] = np.any([test & (test.sum() <= most) for test in tests], 0)
    return suspects


def _within_limit(found: list[Constraint]) -> list[Constraint]:
    """The earliest, for as long as each kind's share of a node's groups fits."""
    uses, widest, kept = Counter[tuple[str, int]](), Counter[str](), []
    for c in found:
        needs = max(widest[c.kind], 1 + max(uses[c.kind, node] for node in c.nodes))
        if widest.total() - widest[c.kind] + needs <= MOST_GROUPS_A_NODE:
            uses.update((c.kind, node) for node in c.nodes)
            widest[c.kind] = needs
            kept.append(c)
    return kept


def _interchangeable(found: list[Constraint], facts: Facts) -> bool:
    """Whether the constraints are the same after a swap and a rotation of the values, and so after any shuffle."""
    values = len(facts.values)
    if values < 2 or not found or facts.unseen or facts.givens != facts.values or any(c.weights for c in found):
        return False

    def under(relabel: list[int]) -> set[tuple[frozenset[int], int, int]]:
        return {(frozenset(n - n % values + relabel[n % values] for n in c.nodes), c.low, c.high) for c in found}

    # Of two values, a count of one is a count of the other, and triples are found only up to a limit.
    found = [c for c in found if (c.low, c.high) != (0, 2)] or found
    return under(list(range(values))) == under([1, 0, *range(2, values)]) == under([*range(1, values), 0])


def _fixes(found: list[Constraint], facts: Facts, live: NDArray[np.bool_], answer: NDArray[np.int64]) -> bool:
    """Whether integer programming, in bounded effort, finds no other answer that keeps the constraints."""
    (cells, values), allowed = live.shape, live.ravel().copy()
    allowed[list(facts.unseen)] = False
    each_cell = [Constraint(tuple(range(cell * values, (cell + 1) * values)), 1, 1) for cell in range(cells)]
    rows = [*found, *each_cell, Constraint(tuple(np.arange(cells) * values + answer), 0, cells - 1)]
    matrix = lil_array((len(rows), live.size))
    for number, row in enumerate(rows):
        matrix[number, row.nodes] = row.weights or 1
    limits = LinearConstraint(matrix, [row.low for row in rows], [row.high for row in rows])
    options = {"node_limit": _MOST_BRANCHES}
    other = milp(np.zeros(live.size), integrality=1, bounds=Bounds(0, allowed), constraints=limits, options=options)
    return other.x is None
