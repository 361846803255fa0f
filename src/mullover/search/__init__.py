"""The engine, the strategies that it drives, and the judges of their answers."""

from typing import Any

from mullover.errors import MulloverError, choose
from mullover.models.reasoner import Reasoner
from mullover.search.backtrack import Backtrack
from mullover.search.base import Search

SEARCHES: dict[str, type[Search]] = {search.name: search for search in (Backtrack,)}


def get_search(search: str | Search | None, reasoner: Reasoner[Any]) -> Search:
    """The search of that name; by default the first that can drive the reasoner."""
    fitting = [name for name, kind in SEARCHES.items() if isinstance(reasoner, kind.drives)]
    if not isinstance(search, Search):
        search = choose("search", search or fitting[0], SEARCHES)()
    if not isinstance(reasoner, search.drives):
        raise MulloverError(f"the search {search.name!r} cannot drive this model; these can: {', '.join(fitting)}")
    return search
