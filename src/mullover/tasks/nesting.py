"""JSON from users' files, within a limit on its nesting."""

import json
import re
from itertools import accumulate
from typing import Any

from mullover.tasks.base import PuzzleError

DEEPEST = 32
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|([\[\]{}])', re.DOTALL)


def depths(text: str, start: int = 0) -> list[int]:
    """How deep the text is nested after each bracket, the first being `start`. Raises past the limit."""
    found = list(accumulate((1 if mark in "[{" else -1 for mark in _TOKEN.findall(text) if mark), initial=start))
    if max(found) > DEEPEST:
        raise PuzzleError(f"its JSON is nested more than {DEEPEST} deep")
    return found


def loads(text: str) -> Any:
    depths(text)
    try:
        return json.loads(text.strip().removesuffix(","))
    except ValueError as error:
        raise PuzzleError(f"it is no whole JSON value; is it cut short? ({error})") from None
