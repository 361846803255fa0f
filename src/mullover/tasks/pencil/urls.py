"""The pieces of a puzz.link URL: `?TYPE/COLUMNS/ROWS/BODY`, where the body lists the cells row by row."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from mullover.tasks.base import PuzzleError
from mullover.tasks.pencil.board import NONE, UNKNOWN

DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
URL = re.compile(r"""(?:https?://|\b[\w-]+(?:\.[\w-]+)+/)[^\s?,;"'<>]*\?[^\s,;"'<>)\]|`]*""", re.IGNORECASE)
_LONGEST_GAP = 20  # "g" to "z" stand for 1 to 20 cells without a clue
_NUMBER = re.compile(r"[0-9a-f.]|-[0-9a-f]{2}|[+=%@][0-9a-f]{3}|\*[0-9a-f]{4}")
_OFFSETS = {"=": 4096, "%": 8192, "@": 8192, "*": 12240}


class Address(NamedTuple):
    kind: str
    rows: int
    columns: int
    body: str


def split(url: str) -> Address:
    query = re.sub(r"^(\w+=\w+&)+", "", url.partition("?")[2]).partition("&")[0].partition("#")[0]
    kind, *parts = re.sub("(?i)%2f", "/", query).removesuffix("=").split("/")
    if parts and parts[0].startswith("v:"):
        raise PuzzleError("the URL is of a variant with rules of its own")
    if parts and parts[0].isalpha():
        parts = parts[1:]  # flags for the editor
    if len(parts) < 3 or not all(re.fullmatch("[0-9]{1,9}", part) for part in parts[:2]):
        raise PuzzleError("the URL is cut short, or is none of puzz.link's: it must end in ?TYPE/COLUMNS/ROWS/CLUES")
    return Address(re.sub("_(edit|play)$", "", kind.lower()), int(parts[1]), int(parts[0]), parts[2])


def read_cells(
    body: str, count: int, code: re.Pattern[str], clues: Callable[[str], Sequence[int]], what: str
) -> list[int]:
    """`count` clues. `clues` gives those that one `code` stands for: its own, and any gap after it."""
    cells: list[int] = []
    place = 0
    while len(cells) < count and place < len(body):
        if "g" <= body[place] <= "z":
            cells += [NONE] * (DIGITS.index(body[place]) - 15)
            place += 1
        elif found := code.match(body, place):
            cells += clues(found[0])
            place = found.end()
        elif code.match(body[place:] + "0000"):
            break
        else:
            raise PuzzleError(f"the URL has {body[place]!r} where a clue should be")
    if len(cells) < count:
        raise PuzzleError(f"the URL is cut short: it has {len(cells):,} of the board's {count:,} {what}")
    if body[place:].strip(".!?:"):  # a sentence may end after it
        raise PuzzleError(f"the URL goes on after the board's {count:,} {what}; is its size right?")
    return cells[:count]


def write_cells(codes: Iterable[str]) -> str:
    """A code for each cell, which is empty where there is no clue."""
    return re.sub(f" {{1,{_LONGEST_GAP}}}", lambda gap: DIGITS[15 + len(gap[0])], "".join(c or " " for c in codes))


def read_numbers(body: str, count: int, what: str) -> list[int]:
    def number(code: str) -> list[int]:
        return [UNKNOWN if code == "." else int(code[1:] or code, 16) + _OFFSETS.get(code[0], 0)]

    return read_cells(body, count, _NUMBER, number, what)


def write_numbers(numbers: Iterable[int]) -> str:
    def code(number: int) -> str:
        if number < 4096:
            return {NONE: "", UNKNOWN: "."}.get(
                number, "-" * (16 <= number < 256) + "+" * (number >= 256) + f"{number:x}"
            )
        mark = "=" if number < 8192 else "@" if number < 12240 else "*"
        return mark + f"{number - _OFFSETS[mark]:x}".zfill(4 if mark == "*" else 3)

    return write_cells(map(code, numbers))


def read_bits(body: str, count: int) -> tuple[list[bool], str]:
    """Five to a character. Returns them with the rest of the body."""
    length = -(-count // 5)
    if len(body) < length:
        raise PuzzleError("the URL is cut short, within its room borders")
    if stray := re.search("[^0-9a-v]", body[:length]):
        raise PuzzleError(f"the URL has {stray[0]!r} where room borders should be")
    return [bit == "1" for mark in body[:length] for bit in f"{int(mark, 32):05b}"][:count], body[length:]


def write_bits(bits: Iterable[bool]) -> str:
    text = "".join("01"[bit] for bit in bits)
    return "".join(DIGITS[int(text[start : start + 5].ljust(5, "0"), 2)] for start in range(0, len(text), 5))
