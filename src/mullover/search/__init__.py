"""The engine, the strategies that it drives, and the judges of their answers."""

from typing import Any

from mullover import settings
from mullover.errors import MulloverError
from mullover.models.reasoner import Reasoner
from mullover.search.backtrack import Backtrack
from mullover.search.base import Search
from mullover.search.hps import Hps
from mullover.search.ics import Ics
from mullover.search.plain import Depth, Plain
from mullover.search.restarts import Ptrm, Resample, Rollouts, SettleFork
from mullover.search.triage import Triage

SEARCHES: dict[str, type[Search]] = {
    search.name: search for search in (Backtrack, Triage, Plain, Depth, Ptrm, Rollouts, Resample, Hps, Ics, SettleFork)
}


def get_search(search: str | Search | None, reasoner: Reasoner[Any]) -> Search:
    """From its name, which may be followed by a preset and settings: "hps:paper:children=7".

    By default it is the one that the reasoner asks for, or else the first that can drive it.
    """
    fitting = [name for name, kind in SEARCHES.items() if isinstance(reasoner, kind.drives)]
    search = search or reasoner.usual_search or fitting[0]
    chosen = search if isinstance(search, Search) else settings.named("search", search, SEARCHES, Search)[1]
    if not isinstance(reasoner, chosen.drives):
        raise MulloverError(
            f"the search {chosen.name!r} cannot drive this model; these can: {', '.join(fitting)}. "
            f"`mullover models list` shows the other models"
        )
    return chosen
