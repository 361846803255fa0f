"""The engine, on a scripted reasoner with a state of its own, as a latent one has."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest

import mullover
from mullover.models.reasoner import Reasoner, Spent, Work
from mullover.search import engine, get_search
from mullover.search.base import Attempt, Judge, Meter, Proposal, Search


@dataclass
class Roll(Work):
    state: int


class Counter(Reasoner):
    batch, workers, device = 4, 1, "cpu"

    def __init__(self):
        self.batches = []

    def run(self, requests):
        self.batches.append(len(requests))
        for roll in requests:
            roll.state += roll.steps
        return [Spent(roll.steps, 10 * roll.steps) for roll in requests]


class Deeper(Search):
    name, drives = "deeper", Counter

    def default_budget(self, reasoner):
        return 100

    def explore(self, attempt, encoding, reasoner):
        roll = Roll(2, state=0)
        while True:
            yield roll
            attempt.best = Proposal(np.array([roll.state]))
            yield attempt.best


class DeepEnough(Judge):
    """A puzzle is the depth that it needs."""

    name, threshold = "deep enough", -0.5

    def score(self, attempt, proposal):
        return proposal.answer[0] - attempt.puzzle


class Costly(DeepEnough):
    def score(self, attempt, proposal):
        yield Roll(3, state=0)
        return super().score(attempt, proposal)


def run(depths, budget=100, judge=DeepEnough, reasoner=None, flops=None):
    jobs = ((depth, None if depth is None else Attempt(depth, 0, Meter(budget, flops))) for depth in depths)
    return engine.Engine(None, reasoner or Counter(), Deeper(), judge()).run(jobs)


def test_each_puzzle_stops_by_itself_and_order_is_kept():
    done = list(run([40, None, 2, 999, 5], budget=51))
    assert [tag for tag, _ in done] == [40, None, 2, 999, 5]
    costs = [attempt and (attempt.accepted, attempt.meter.steps, attempt.meter.flops) for _, attempt in done]
    assert costs == [(True, 40, 400), None, (True, 2, 20), (False, 51, 510), (True, 6, 60)]


def test_a_judges_runs_are_booked_within_the_budget():
    ((_, attempt),) = run([4], judge=Costly)
    assert (attempt.accepted, attempt.meter.steps) == (True, 10)
    ((_, attempt),) = run([4], judge=Costly, budget=7)
    assert (attempt.accepted, attempt.meter.steps) == (False, 7)


def test_a_budget_in_flops_is_kept():
    ((_, attempt),) = run([999], flops=255)
    assert (attempt.meter.steps, attempt.meter.flops) == (25, 250)


def test_a_verdict_that_the_budget_cuts_short_accepts_nothing():
    ((_, attempt),) = run([2], judge=Costly, budget=4)
    assert not attempt.accepted


def test_batches_stay_full():
    reasoner = Counter()
    list(run(np.random.default_rng(0).integers(1, 40, 300).tolist(), reasoner=reasoner))
    assert np.mean(reasoner.batches) > 0.95 * reasoner.batch


def test_a_slow_puzzle_does_not_let_the_input_pile_up(monkeypatch):
    monkeypatch.setattr(engine, "WINDOW", 20)
    taken = itertools.count()
    depths = (2 if next(taken) else 2000 for _ in itertools.repeat(None))
    assert next(run(depths, budget=2000))[1].accepted
    assert next(taken) <= 21


def test_answers_before_a_read_error_are_delivered():
    def depths():
        yield from (2, 30)
        raise mullover.MulloverError("unreadable")

    results = run(depths())
    assert [next(results)[0], next(results)[0]] == [2, 30]
    with pytest.raises(mullover.MulloverError, match="unreadable"):
        next(results)


def test_a_search_that_cannot_drive_the_model_is_refused():
    with pytest.raises(mullover.MulloverError, match="these can: backtrack"):
        get_search(Deeper(), mullover.load("sudoku").reasoner())
