"""What learning adds: the same search, driven by hand-written singles and by an untrained network.

python benchmarks/controls.py validation.csv
"""

import argparse
import tempfile
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from sudoku import print_heading, print_row

import mullover
from mullover.hardware import usable_cores
from mullover.kernels import machine
from mullover.kernels.graph import BRANCH, KEEP
from mullover.kernels.machine import STATUS, Policy, Status, Tree
from mullover.kernels.wiring import Wiring
from mullover.models.narrower import Narrower, Narrowing

SURE = 100.0
RULES = 4  # a node's groups: its cell, and its digit in its row, column and box


@numba.njit
def singles(wiring: Wiring, tree: Tree) -> None:
    """Stand in for the network: naked and hidden singles, and a guess in the cell with the fewest candidates."""
    graph, rows = tree.graph, range(tree.graph.size[0])
    members = np.zeros(graph.kind_starts[-1], np.int64)
    claims = np.zeros_like(members)
    forced = np.zeros(len(rows), np.int64)
    for row in rows:
        for r in range(RULES):
            members[graph.speaks[row, r]] += 1
    for row in rows:
        for r in range(RULES):
            forced[row] |= members[graph.speaks[row, r]] == 1
        for r in range(RULES):
            claims[graph.speaks[row, r]] += forced[row]
    for row in rows:
        graph.scores[KEEP, row], graph.scores[BRANCH, row] = 0, -members[graph.speaks[row, 0]]
        for r in range(RULES):
            if claims[graph.speaks[row, r]] > forced[row]:
                graph.scores[KEEP, row] = -SURE
    broken = members.min() == 0 or claims.max() > 1
    tree.alarm[0] = SURE if broken else -SURE


@numba.njit(nogil=True)
def advance(wiring: Wiring, policy: Policy, tree: Tree, steps: int) -> None:
    for _ in range(steps):
        if not machine.has_room(tree):
            return
        machine.look(wiring, policy, tree)
        singles(wiring, tree)
        machine.narrow(wiring, policy, tree)
        machine.react(wiring, policy, tree)
        if tree.counters[STATUS] >= Status.FINISHED:
            return


class Singles(Narrower):
    batch, workers, device = 3, usable_cores(), "cpu"

    def advance(self, requests: Sequence[Narrowing]) -> None:
        for request in requests:
            advance(request.wiring, self.policy, request.tree, request.steps)


class SinglesModel(mullover.Model):
    def reasoner(self, *arguments: Any, **options: Any) -> Singles:
        # It guesses only when no single is left, which gives it the fewest guesses.
        return Singles(self.config.shape, Policy(fewest_drops=1, patience=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--model", default="sudoku")
    parser.add_argument("--untrained", type=int, default=100, help="puzzles for the untrained network")
    parser.add_argument("--budget", type=int, default=10_000, help="its steps for each")
    arguments = parser.parse_args()

    trained = mullover.load(arguments.model)
    print_heading()
    print_row("trained network", mullover.evaluate("sudoku", arguments.file, model=trained))
    by_hand = SinglesModel("singles", trained.config, trained.tensors)
    print_row("hand-written singles", mullover.evaluate("sudoku", arguments.file, model=by_hand))
    with tempfile.TemporaryDirectory() as folder:
        untrained = mullover.train("sudoku", out=folder, steps=0)
    # With the checker, so that a right answer would count even though this network cannot recognise one.
    options = {"judge": "checker", "limit": arguments.untrained, "budget": arguments.budget}
    print_row("untrained network", mullover.evaluate("sudoku", arguments.file, model=untrained, **options))


if __name__ == "__main__":
    main()
