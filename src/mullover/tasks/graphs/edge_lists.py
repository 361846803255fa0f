"""A file that is one graph, with an edge on each line. A line that might be an edge is never skipped."""

import ast
import contextlib
import csv
import re
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from typing import Any
from unicodedata import normalize

from mullover.tasks import tables
from mullover.tasks.base import Invalid, PuzzleError
from mullover.tasks.graphs.graph import MOST_EDGES
from mullover.tasks.graphs.records import weight_among, weight_of

_ENDS = (
    {"source", "from", "src", "tail", "origin", "node1", "nodea", "fromnode", "fromnodeid", "id1", "start", "u"},
    {"target", "to", "dst", "head", "destination", "node2", "nodeb", "tonode", "tonodeid", "id2", "end", "v"},
)
_COMMENT = re.compile(r'^"?(#|%|//|```).*|\s(#|//)(\s.*|$)')
_TIGHT_COMMENT = re.compile(r"^(\S+\s+\S+(?:\s+[-\d.,]+)?)\s+#.*")  # only after two nodes, since #name may be one
_DIRECTIVE = re.compile(r'"?(start|ones|directed)\s*[:=]\s*(.*)', re.IGNORECASE)
_ARROW = re.compile(r"->|→|(?<!-)--(?!-)")
_ATTRIBUTES = re.compile(r"""[\s,;]"?(\{[^{}]*\})"?$""")  # NetworkX's
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_NO_EDGE = "an edge is two nodes and perhaps a weight; name more columns in a header"

Line = tuple[int, str]
Row = tuple[int, list[str]]
Record = dict[str, Any]


class _Fault(Exception):
    """A line and a cause."""


def read_edge_list(lines: Iterable[str], *, weighted: bool) -> tuple[int, Record] | Invalid | None:
    """The graph's first line and its record; None if there is no edge."""
    stripped = ((n, _COMMENT.sub("", normalize("NFC", line).strip(" "))) for n, line in enumerate(lines, 1))
    texts = list(islice(((n, text) for n, text in stripped if text.strip(' \t,;"')), 2 * MOST_EDGES))
    record: Record = {"nodes": []}
    try:
        if len(texts) == 2 * MOST_EDGES:
            raise _Fault(texts[-1][0], f"a graph has at most {MOST_EDGES:,} edges")
        texts = [(n, _TIGHT_COMMENT.sub(r"\1", text)) for n, text in texts if not _directive(n, text, record)]
        rows = _dimacs(texts, record) or _arrows(texts, record) or _columns(texts, record, weighted)
        record["nodes"] += _names(rows)
        edges = [row for row in rows if len(row[1]) > 1]
        weights = _weights(edges) if weighted else [None] * len(edges)
    except _Fault as fault:
        return Invalid(*fault.args)
    record["edges"] = [[*fields[:2], weight] for (_, fields), weight in zip(edges, weights, strict=True)]
    return (rows[0][0], record) if edges else None


def _directive(line: int, text: str, record: Record) -> bool:
    if not (found := _DIRECTIVE.fullmatch(text.strip(' \t,;"'))):
        return False
    name, value = found[1].lower(), found[2].strip('"')
    if name == "directed" and value.lower() not in ("true", "false", "yes", "no"):
        raise _Fault(line, "directed is true or false")
    record[name] = {"start": value, "ones": names_in(value), "directed": value.lower() in ("true", "yes")}[name]
    return True


def names_in(text: str) -> list[str]:
    return [name.strip() for name in text.split("," if "," in text else None) if name.strip()]


def _dimacs(texts: Sequence[Line], record: Record) -> list[Row]:
    words = [(line, text.split()) for line, text in texts if text.split()[0] != "c"]
    if not words or not (problem := re.fullmatch(r"p (\w+) (\d{1,9}) (\d{1,9})", " ".join(words[0][1]))):
        return []
    if int(problem[2]) > MOST_EDGES:
        raise _Fault(words[0][0], f"a graph has at most {MOST_EDGES:,} nodes")
    if len(words) - 1 not in (int(problem[3]), 2 * int(problem[3]), int(problem[3]) / 2):  # some count both ways
        raise _Fault(words[0][0], f"it announces {problem[3]} edges, and {len(words) - 1} follow")
    record["nodes"] = list(range(1, int(problem[2]) + 1))
    record.setdefault("directed", problem[1] == "sp")
    return [(line, fields[1:]) for line, fields in words[1:]]


def _arrows(texts: Sequence[Line], record: Record) -> list[Row]:
    """Lines such as `a -> b -> c` or `a -- b 1.5`, if most are such. Those above the first are titles."""
    arrowed = [(line, text) for line, text in texts if _ARROW.search(text)]
    if 2 * len(arrowed) < len(texts) - 2 or not arrowed or any(re.search(r"\t|,\D", text) for _, text in arrowed):
        return []
    if len(kinds := {arrow == "--": line for line, text in arrowed for arrow in _ARROW.findall(text)}) > 1:
        raise _Fault(max(kinds.values()), "some edges are directed and some are not")
    record.setdefault("directed", False in kinds)
    chains = [
        (line, [name.strip(' ;"') for name in _ARROW.split(text)])
        for line, text in texts
        if line >= arrowed[0][0] and text.strip() != "}"
    ]
    named, rows = {name for _, chain in chains for name in chain[:-1]}, []
    for line, chain in chains:
        last, _, number = chain[-1].rpartition(" ")
        if "[" in chain[-1] or (len(chain) == 1 and last):
            raise _Fault(line, "among arrows, a line is `a -> b`, perhaps with a weight after it, or one word")
        # In "Hall -> Room 2" the number is part of the name if other names end so.
        in_name = chain[-1] in named or any(name.startswith(f"{last} ") for name in chain[:-1])
        weight = [number] if last and _NUMBER.fullmatch(number) and not in_name else []
        chain[-1] = last.strip(' "') if weight else chain[-1]
        rows += [(line, [*ends, *weight]) for ends in pairwise(chain)] or [(line, chain)]
    return rows


def _split(text: str, delimiter: str) -> list[str]:
    attributes = _ATTRIBUTES.search(text)
    text = text[: attributes.start()] if attributes else text
    text = text.replace("\t", " ").strip() if delimiter == " " else text
    fields = [field.strip() for field in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _columns(texts: Sequence[Line], record: Record, weighted: bool) -> list[Row]:
    for line, text in texts:
        if text.count('"') % 2 and re.search(r'(^|[\s,;])"', text):
            raise _Fault(line, "a quote is not closed; a name cannot go on in the next line")
    head = [text for _, text in texts[: tables.LOOK_AHEAD]]
    for index, text in enumerate(head):
        for delimiter in "\t;, ":
            names = _split(text, delimiter)
            # Nodes may be named as columns are, but then they come again.
            if (ends := _ends(names)) and not any(
                ({*names} - {""}) & {*_split(t, delimiter)} for t in head if t != text
            ):
                below = [(line, _split(other, delimiter)) for line, other in texts[index + 1 :] if other != text]
                return _under_header((texts[index][0], names), ends, below, record, weighted)

    def fit(delimiter: str) -> int:
        split = (_split(text, delimiter) for text in head)
        return sum(len(f) > 1 and not (delimiter == " " and re.search("[,;]", f[0] + f[1])) for f in split)

    delimiter = max("\t; ,", key=fit)
    rows = [(line, _split(text, delimiter) + (_attribute(line, text) if weighted else [])) for line, text in texts]
    rows = rows[_titles(rows) :]
    for line, fields in rows:
        if len(fields) == 3 and not _NUMBER.fullmatch(fields[2]):
            raise _Fault(line, f"its weight is {fields[2][:40]!r}")
    return rows


def _attribute(line: int, text: str) -> list[str]:
    if not (found := _ATTRIBUTES.search(text)):
        return []
    with contextlib.suppress(ValueError, SyntaxError, AttributeError, TypeError, RecursionError):
        try:
            weight = weight_of(ast.literal_eval(re.sub(r"np\.\w+", "", found[1])))
        except PuzzleError as error:
            raise _Fault(line, str(error)) from None
        return [] if weight is None else [str(weight)]
    raise _Fault(line, "its attributes cannot be read")


def _ends(names: Sequence[str]) -> list[int]:
    """The two nodes' columns, if this is a header. A data frame's begins with an index that has no name."""
    plain = [re.sub("[ _]", "", name.lower()) for name in names]
    found = [next((n for n, name in enumerate(plain) if name in known), -1) for known in _ENDS]
    return found if -1 not in found else [1, 2] if len(names) > 2 and not names[0] else []


def _under_header(header: Row, ends: list[int], rows: Sequence[Row], record: Record, weighted: bool) -> list[Row]:
    cells = {
        name: [fields[n] for _, fields in rows if n < len(fields) and fields[n]]
        for n, name in enumerate(header[1])
        if n not in ends
    }
    if len(kinds := {kind.lower() for kind in cells.get("Type", [])} & {"directed", "undirected"}) > 1:  # Gephi's
        raise _Fault(header[0], "some edges are directed and some are not")
    if kinds:
        record.setdefault("directed", "directed" in kinds)
    try:
        weight = weighted and weight_among([name for name, own in cells.items() if any(map(_NUMBER.match, own))])
    except PuzzleError as error:
        raise _Fault(header[0], str(error)) from None
    columns = [*ends, header[1].index(weight)] if weight else ends
    return [(line, [fields[n] for n in columns if n < len(fields)]) for line, fields in rows]


def _titles(rows: Sequence[Row]) -> int:
    """How many rows stand above the graph."""

    def is_edge(fields: list[str]) -> bool:
        return len(fields) == 2 or (len(fields) == 3 and bool(_NUMBER.fullmatch(fields[2])))

    first = next((n for n, (_, fields) in enumerate(rows) if is_edge(fields)), len(rows))
    later = {name for _, fields in rows[first + 1 :] for name in fields[:2]}
    for line, fields in rows[:first]:
        if len(fields) > 1 and (later & set(fields) or all(map(_NUMBER.fullmatch, fields))):
            raise _Fault(line, _NO_EDGE)
    while first and len(lone := rows[first - 1][1]) == 1 and (lone[0].isdigit() or lone[0] in later):
        first -= 1
    if len(rows) > first + 2:
        (line, fields), numbered = rows[first], all(name.isdecimal() and len(name) < 10 for name in later)
        if not later & set(fields) and not any(map(str.isdigit, fields[:2])) and (len(fields) == 2 or numbered):
            raise _Fault(line, "it may be a title or an edge; begin a title with #, or add the header 'from to'")
        counts = numbered and len(fields) > 1 and fields[0].isdecimal() and fields[-1] == str(len(rows) - first - 1)
        if counts and int(fields[0][:10]) >= max(map(int, later)):
            raise _Fault(
                line, "it may be an edge, or count the nodes and edges; delete it, or add the header 'from to'"
            )
    return first


def _names(rows: Sequence[Row]) -> list[str]:
    spellings: dict[str, str] = {}
    joined = {name for _, fields in rows if len(fields) > 1 for name in fields[:2]}
    for line, fields in rows:
        if not fields or not all(fields[:2]):
            raise _Fault(line, "a node's name is missing")
        if (
            len(fields) > 3
            or fields[0].endswith(":")
            or (len(fields) == 1 and joined & {*re.split("[ \t,;]", fields[0])} - {*fields})
        ):
            raise _Fault(line, _NO_EDGE)
        for name in fields[:2]:
            # Short names, such as a and A, may well differ by their case alone.
            folded = normalize("NFKC", name).casefold().rstrip(".") if len(name) > 2 else name
            if (other := spellings.setdefault(re.sub(r"^(\d+)\.0*$", r"\1", folded), name)) != name:
                raise _Fault(line, f"{other!r} and {name!r} may be one node; spell them alike, or rename one")
    return list(spellings.values())


def _weights(rows: Sequence[Row]) -> list[float] | list[None]:
    if all(len(fields) == 2 for _, fields in rows):
        return [None] * len(rows)
    for line, fields in rows:
        if len(fields) == 2 or not _NUMBER.fullmatch(fields[2]):
            raise _Fault(
                line, f"its weight is {fields[2][:40]!r}" if fields[2:] else "it has no weight, as others have"
            )
    commas = [(line, fields[2]) for line, fields in rows if "," in fields[2]]
    thousands = [(line, text) for line, text in commas if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)]
    if commas and (thousands == commas or any("." in fields[2] for _, fields in rows)):
        line, text = (thousands or commas)[0]
        raise _Fault(line, f"the comma in {text} may mark decimals or thousands; write the weight without it")
    return [float(fields[2].replace(",", ".")) for _, fields in rows]
