"""A file that is one graph, with an edge on each line."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any
from unicodedata import normalize

from mullover.tasks import tables
from mullover.tasks.base import Invalid
from mullover.tasks.graphs.graph import MOST_EDGES

_COLUMNS = (
    {"source", "from", "src", "tail", "origin", "node1", "nodea", "fromnode", "fromnodeid", "id1", "start"},
    {"target", "to", "dst", "head", "destination", "node2", "nodeb", "tonode", "tonodeid", "id2", "end"},
    {"weight", "length", "distance", "cost"},
)
_COMMENT = re.compile(r'^"?(#|%|//|```).*|\s+(#|//)(\s.*|$)')
_DIRECTIVE = re.compile(r'"?(start|ones|directed)\s*[:=]\s*(.*)', re.IGNORECASE)
_ARROW = re.compile(r"\s(->|--|→)\s")
_ATTRIBUTES = re.compile(r"\s\{[^{}]*\}$")  # NetworkX's
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")

Line = tuple[int, str]
Row = tuple[int, list[str]]


class _Fault(Exception):
    """A line and a cause."""


def read_edge_list(lines: Iterable[str]) -> tuple[int, dict[str, Any]] | Invalid | None:
    """The graph's first line and its record; None if there is no edge."""
    stripped = ((n, _COMMENT.sub("", normalize("NFC", line).strip(" "))) for n, line in enumerate(lines, 1))
    texts = list(islice(((n, text) for n, text in stripped if text.strip(' \t,;"')), 2 * MOST_EDGES))
    record: dict[str, Any] = {"nodes": [], "edges": []}
    spellings: dict[str, str] = {}
    try:
        if len(texts) == 2 * MOST_EDGES:
            raise _Fault(texts[-1][0], f"a graph has at most {MOST_EDGES:,} edges")
        texts = [line for line in texts if not _directive(line, record)]
        rows = _dimacs(texts, record) or _rows(_plain(texts, record))
        for line, fields in rows:
            if not fields or not all(fields[:2]):
                raise _Fault(line, "a node's name is missing")
            if len(fields) > 3:
                raise _Fault(line, "an edge is two nodes and perhaps a weight; name more columns in a header")
            for name in fields[:2]:
                if (other := spellings.setdefault(_folded(name), name)) != name:
                    raise _Fault(line, f"{other!r} and {name!r} may be one node; spell them alike, or rename one")
            record["nodes"] += fields[:2]
        weights = _weights([row for row in rows if len(row[1]) > 1])
    except _Fault as fault:
        return Invalid(*fault.args)
    record["edges"] = [[*fields[:2], weights.get(line)] for line, fields in rows if len(fields) > 1]
    return (rows[0][0], record) if record["edges"] else None


def _folded(name: str) -> str:
    """Short names, such as a and A, may well differ by their case alone."""
    return normalize("NFKC", name).casefold().rstrip(".") if len(name) > 2 else name


def _directive(line: Line, record: dict[str, Any]) -> bool:
    if not (found := _DIRECTIVE.fullmatch(line[1].strip(' \t,;"'))):
        return False
    name, value = found[1].lower(), found[2].strip('"')
    if name == "directed" and value.lower() not in ("true", "false", "yes", "no"):
        raise _Fault(line[0], "directed is true or false")
    record[name] = {"start": value, "ones": names_in(value), "directed": value.lower() in ("true", "yes")}[name]
    return True


def names_in(text: str) -> list[str]:
    return [name.strip() for name in text.split("," if "," in text else None) if name.strip()]


def _dimacs(texts: Sequence[Line], record: dict[str, Any]) -> list[Row]:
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


def _plain(texts: Sequence[Line], record: dict[str, Any]) -> list[Line]:
    """Without arrows and attributes."""
    arrows = {found[1] == "--": line for line, text in texts if (found := _ARROW.search(text))}
    if len(arrows) > 1:
        raise _Fault(max(arrows.values()), "some edges are directed and some are not")
    if False in arrows:
        record.setdefault("directed", True)

    def weight(attributes: re.Match[str]) -> str:
        found = re.search(r"""['"]weight['"]: *([^,}]+)""", attributes[0])
        return f" {found[1]}" if found else ""

    return [(line, _ATTRIBUTES.sub(weight, _ARROW.sub(" ", text))) for line, text in texts]


def _split(text: str, delimiter: str) -> list[str]:
    text = text.replace("\t", " ").strip() if delimiter == " " else text
    fields = [field.strip() for field in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _rows(texts: Sequence[Line]) -> list[Row]:
    for line, text in texts:
        if text.count('"') % 2 and re.search(r'(^|[\s,;])"', text):
            raise _Fault(line, "a quote is not closed; a name cannot go on in the next line")
    for index, (_, text) in enumerate(texts[: tables.LOOK_AHEAD]):
        for delimiter in "\t;, ":
            names = [re.sub("[ _]", "", name.lower()) for name in _split(text, delimiter)]
            columns = [next((n for n, name in enumerate(names) if name in known), None) for known in _COLUMNS]
            # Nodes may have such names too, but then they come again.
            if None not in columns[:2] and not _recurs(texts, index, delimiter):
                below = ((line, dict(enumerate(_split(t, delimiter)))) for line, t in texts[index + 1 :] if t != text)
                return [(line, [row[c] for c in columns if c in row]) for line, row in below]

    def fit(delimiter: str) -> int:
        split = (_split(text, delimiter) for _, text in texts[: tables.LOOK_AHEAD])
        return sum(len(f) > 1 and not (delimiter == " " and re.search("[,;]", f[0] + f[1])) for f in split)

    delimiter = max("\t; ,", key=fit)
    rows = [(line, _split(text, delimiter)) for line, text in texts]
    return rows[_titles(rows) :]


def _recurs(texts: Sequence[Line], index: int, delimiter: str) -> bool:
    header = texts[index][1]
    names = set(_split(header, delimiter))
    return any(names & set(_split(text, delimiter)) for _, text in texts[: tables.LOOK_AHEAD] if text != header)


def _titles(rows: Sequence[Row]) -> int:
    """How many rows stand above the graph."""

    def is_edge(fields: list[str]) -> bool:
        return len(fields) == 2 or (len(fields) == 3 and bool(_NUMBER.fullmatch(fields[2])))

    numbered = [all(name.isdigit() for name in fields[:2]) for _, fields in rows]
    first = numbered.index(True) if any(numbered) else 0
    above = (name for _, fields in rows[:first] if is_edge(fields) for name in fields[:2])
    if all(numbered[first:]) and not any(name.isdigit() for name in above):
        return first
    first = next((n for n, (_, fields) in enumerate(rows) if is_edge(fields)), len(rows))
    later = {name for _, fields in rows[first + 1 :] for name in fields[:2]}
    for line, fields in rows[:first]:
        if later & set(fields[:2]) and len(fields) > 1:
            raise _Fault(line, "an edge is two nodes and perhaps a weight; name more columns in a header")
    if len(rows) > first + 2 and len(rows[first][1]) == 2 and not later & set(rows[first][1]):
        raise _Fault(rows[first][0], "it may be a title or an edge; begin a title with #, or add the header 'from to'")
    return first


def _weights(rows: Sequence[Row]) -> dict[int, float]:
    texts = {line: fields[2] for line, fields in rows if len(fields) > 2}
    for line, fields in rows:
        if texts and not _NUMBER.fullmatch(texts.get(line, "")):
            raise _Fault(line, f"its weight is {fields[2][:40]!r}" if line in texts else "it alone has no weight")
    commas = {line: text for line, text in texts.items() if "," in text}
    thousands = [line for line, text in commas.items() if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)]
    if commas and (len(thousands) == len(commas) or any("." in text for text in texts.values())):
        line = (thousands or list(commas))[0]
        raise _Fault(line, f"the comma in {commas[line]} may mark decimals or thousands; write the weight without it")
    return {line: float(text.replace(",", ".")) for line, text in texts.items()}
