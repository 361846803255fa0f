"""What is known of a `pairs` task, as a model stores it. Node c * len(values) + v says that cell c holds value v."""

from collections import Counter
from dataclasses import dataclass

from mullover.errors import MulloverError, require_between

MOST_CELLS = 2500
MOST_SYMBOLS = 100
MOST_GROUPS_A_NODE = 64


@dataclass(frozen=True)
class Family:
    """Groups of nodes that ask the same of an answer. The network is told that they are alike, not what they ask."""

    kind: str  # what they ask, in words
    groups: tuple[tuple[int, ...], ...]
    counted: bool = False  # more than one of a group may hold, so it is pooled by a sum


@dataclass(frozen=True)
class Facts:
    cells: int
    values: str  # the answers' symbols
    marks: str  # the questions'
    givens: str  # those of the marks that an answer always keeps
    families: tuple[Family, ...] = ()
    unseen: tuple[int, ...] = ()  # nodes that no answer holds
    interchangeable: bool = False
    explained: bool = False  # the families fix the answers

    def __post_init__(self) -> None:
        require_between(1, MOST_CELLS, cells=self.cells)
        require_between(1, MOST_SYMBOLS, values=len(self.values), marks=len(self.marks))
        if any(len(set(text)) < len(text) for text in (self.values, self.marks)) or set(self.givens) - set(self.values):
            raise MulloverError("its symbols must all differ, and a given must be a symbol of the answers")
        uses = Counter(node for family in self.families for group in family.groups for node in group)
        for node in (*uses, *self.unseen):
            require_between(0, self.cells * len(self.values) - 1, node=node)
        require_between(0, MOST_GROUPS_A_NODE, groups=max(uses.values(), default=0), families=len(self.families))
        if not all(family.groups and all(family.groups) for family in self.families):
            raise MulloverError("a family and a group must each have members")

    @property
    def blanks(self) -> str:
        return "".join(mark for mark in self.marks if mark not in self.givens)
