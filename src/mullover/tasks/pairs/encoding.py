"""A question as a network sees it, given what was discovered."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from mullover.errors import MulloverError
from mullover.tasks.base import Encoding, Symmetry
from mullover.tasks.pairs.facts import Facts, Family
from mullover.tasks.structure import Groups, Structure
from mullover.tasks.tokens import Layout, Tokens


def indices(texts: list[str], symbols: str) -> NDArray[np.int64]:
    """[texts, cells]: each character's place among the symbols, all of which it must be one of."""
    table = {ord(symbol): place for place, symbol in enumerate(symbols)}
    places = np.frombuffer("".join(texts).translate(table).encode("latin-1"), np.uint8)
    return places.astype(np.int64).reshape(len(texts), -1)


class PairsEncoding(Encoding[str]):
    def __init__(self, facts: Facts | None) -> None:
        self._facts, self.augments = facts, bool(facts and facts.interchangeable)

    @property
    def facts(self) -> Facts:
        if self._facts is None:
            raise MulloverError("the task pairs is known only from a model that was trained on it")
        return self._facts

    @functools.cached_property
    def _alphabet(self) -> str:
        return self.facts.values + "".join(mark for mark in self.facts.marks if mark not in self.facts.values)

    @functools.cached_property
    def _allowed(self) -> NDArray[np.bool_]:
        """[alphabet, values]"""
        values, givens = self.facts.values, self.facts.givens
        return np.array([[mark not in givens or mark == value for value in values] for mark in self._alphabet])

    def candidates(self, puzzle: str) -> NDArray[np.bool_]:
        return self._allowed.take(indices([puzzle], self._alphabet).ravel(), 0)

    @property
    def has_structure(self) -> bool:
        return self.facts.explained

    def structure(self, puzzle: str) -> Structure:
        return self._structure

    @functools.cached_property
    def _structure(self) -> Structure:
        facts, values = self.facts, len(self.facts.values)
        if not facts.families:
            raise MulloverError("no structure was discovered for a narrower; use a latent recipe, such as repair")
        nodes = np.arange(facts.cells * values)
        features = [np.isin(nodes, facts.unseen)] if facts.unseen else []
        if any(family.counted for family in facts.families) and not facts.interchangeable:
            features += [nodes % values == value for value in range(values)]
        relations = tuple(
            Groups(family.kind, _table(family, len(nodes)), "sum" if family.counted else "soft")
            for family in facts.families
        )
        return Structure(facts.cells, values, relations, np.column_stack(features) * 1.0 if features else None)

    def layout(self, puzzle: str) -> Layout:
        cells = self.facts.cells
        side = math.isqrt(cells)
        places = (side, side) if side * side == cells else (cells,)
        return Layout(f"strings of {cells} symbols", cells, len(self._alphabet) + 1, places)

    def tokens(self, puzzle: str) -> Tokens:
        """If the cells make a square, it is a guess that they have its rows and columns, and a harmless one."""
        layout, choices = self.layout(puzzle), self.candidates(puzzle) * np.arange(1, len(self.facts.values) + 1)
        places = np.indices(layout.places).reshape(len(layout.places), -1)
        return Tokens(layout, indices([puzzle], self._alphabet)[0] + 1, choices, places)

    @property
    def takes_hints(self) -> bool:
        return len(self.facts.blanks) == 1 and bool(self.facts.givens)

    def hints(self, puzzle: str) -> NDArray[np.bool_]:
        return np.where([value in self.facts.givens for value in self.facts.values], self.candidates(puzzle), False)

    def pin(self, puzzle: str, variable: int, value: int) -> str:
        return puzzle[:variable] + self.facts.values[value] + puzzle[variable + 1 :]

    @property
    def has_symmetries(self) -> bool:
        return self.facts.interchangeable

    def restate(self, puzzle: str, rng: np.random.Generator) -> tuple[str, Symmetry]:
        values, relabel = self.facts.values, rng.permutation(len(self.facts.values))
        restated = puzzle.translate(str.maketrans(values, "".join(values[value] for value in relabel)))
        return restated, Symmetry(np.arange(len(puzzle)), relabel)


def _table(family: Family, nodes: int) -> NDArray[np.int64]:
    """[nodes, L]: each node's groups, and then -1."""
    own: list[list[int]] = [[] for _ in range(nodes)]
    for number, group in enumerate(family.groups):
        for node in group:
            own[node].append(number)
    most = max(map(len, own))
    return np.array([groups + [-1] * (most - len(groups)) for groups in own])
