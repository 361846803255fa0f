"""What was discovered, in words. Cells are counted from 1."""

from mullover.tasks.pairs.constraints import Constraint
from mullover.tasks.pairs.facts import Facts, Family

DOUBT = " (if it is right, use --option discover=false)"
_SHOWN = 48  # of a family's groups; of an irregular one, a sixth as many
_FOR_EVERY_SYMBOL = {"exactly 1 holds": "every symbol stands once", "at most 1 holds": "no symbol stands twice"}


def report(facts: Facts, count: int, why_not: str | None, test: str = "") -> str:
    blank = f"The blank is {facts.blanks!r}." if len(facts.blanks) == 1 else "There is no single blank."
    lines = [f"{count:,} examples of {facts.cells:,} cells, with the symbols {facts.values!r}. {blank}"]
    for family in facts.families:
        lines += _family(family, facts.values)
    if facts.families:
        lines += [f"The symbols are {'' if facts.interchangeable else 'not '}interchangeable.", test]
    if not facts.explained:
        reason = (
            f"No structure was sought: {why_not}" if why_not else "No structure was found that explains the answers"
        )
        lines.append(f"{reason}. Unless a recipe is named, a token reasoner is trained.")
    return "\n".join(lines)


def breach(constraint: Constraint, facts: Facts) -> str:
    values = len(facts.values)
    cells = " ".join(map(str, sorted({node // values + 1 for node in constraint.nodes})))
    symbols, times = {facts.values[node % values] for node in constraint.nodes}, constraint.low
    rule = (
        f"{min(symbols)!r} stands {'once' if times == 1 else f'{times} times'}"
        if len(symbols) == 1
        else constraint.kind
    )
    return f"the answer seems wrong: in nearly all others, {rule} in the cells {cells}{DOUBT}"


def _family(family: Family, symbols: str) -> list[str]:
    values, kind = len(symbols), family.kind
    spans = sorted({tuple(sorted({node // values + 1 for node in group})) for group in family.groups})
    of_one_symbol = all(len({node % values for node in group}) == 1 for group in family.groups)
    if "add up" in kind or (of_one_symbol and len(family.groups) == len(spans) * values):
        counted = f"every symbol stands {kind.split()[1]} times" if kind.startswith("exactly") else kind
        rule = "the symbols are never all the same" if kind.startswith("not all") else counted
        heading = f"Groups of cells in which {_FOR_EVERY_SYMBOL.get(kind, rule)}"
        rows, most = [" ".join(map(str, span)) for span in spans], _SHOWN
    else:
        heading, most = f"Groups of CELL=SYMBOL of which {kind}", _SHOWN // 6
        rows = [" ".join(f"{node // values + 1}={symbols[node % values]}" for node in group) for group in family.groups]
    return [f"{heading} ({len(rows):,}):", *(f"  {row}" for row in rows[:most]), *["  ..."] * (len(rows) > most)]
