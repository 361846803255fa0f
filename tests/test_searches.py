"""Each search at its paper's settings, on a scripted reasoner whose right trace is known."""

import gc
import types
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest

import mullover
from mullover.evaluation.judging import scores_of
from mullover.models.latent.rolls import Latent, Shake
from mullover.models.reasoner import Spent
from mullover.search import SEARCHES, get_search
from mullover.search.base import Attempt, Meter, Proposal
from mullover.search.engine import Engine
from mullover.search.ensemble import Ensemble
from mullover.search.judges import AgreementJudge, AgreementSettings, ModelJudge
from mullover.search.rolling import Explorer
from mullover.solver import Solver
from mullover.tasks import get_task
from mullover.tasks.base import Example, Task
from mullover.tasks.sudoku import Sudoku

TASK = get_task("sudoku")
PUZZLE = next(TASK.read(["12" + "." * 79])).puzzle
LATENT_SEARCHES = [name for name, kind in SEARCHES.items() if kind.drives is Latent]


@dataclass(frozen=True)
class Call:
    roll: int  # in order of first appearance
    depth: int  # after this segment
    pins: tuple  # (cell, value) pairs; None for a restated input
    shake: Shake | None
    fresh: bool
    inputs: tuple


def usual_logits(call):
    """Value 8 is best everywhere, then 7 and so on. The lower a free cell's number, the less decided it is."""
    logits = np.zeros((81, 11), np.float32)
    logits[:, 2:] = (1 + np.arange(81)[:, None]) * np.arange(9) / 20
    givens = np.flatnonzero(np.array(call.inputs) > 1)
    logits[givens, np.array(call.inputs)[givens]] = 99
    return logits


def answering(value):
    return lambda call: usual_logits(call) + 50 * (np.arange(11) == value(call) + 2)


class Scripted(Latent):
    batch, workers, device, segments, has_value, random = 64, 1, "cpu", 16, True, True

    def __init__(
        self, confidence=lambda call: -1.0, logits=usual_logits, change=lambda call: 1.0, value=lambda call: 0.0
    ):
        self.confidence, self.logits, self.change, self.value = confidence, logits, change, value
        self.calls, self.batches, self._numbers = [], [], {}

    def run(self, requests):
        self.batches.append(len(requests))
        for roll in requests:
            inputs = roll.tokens.inputs
            pins = tuple((cell, inputs[cell] - 2) for cell in np.flatnonzero(inputs > 1).tolist() if cell > 1)
            number = self._numbers.setdefault(roll.key, len(self._numbers))
            pins = pins if inputs[:2].tolist() == [2, 3] else None
            self.calls.append(call := Call(number, roll.depth + 1, pins, roll.shake, roll.state is None, tuple(inputs)))
            roll.depth, roll.state, roll.shake, roll.logits = call.depth, call, None, self.logits(call)
            roll.confidence, roll.change, roll.value = self.confidence(call), self.change(call), self.value(call)
        return [Spent(1, 10)] * len(requests)

    @property
    def rolls(self):
        """Each roll's last call."""
        return list({call.roll: call for call in self.calls}.values())


def search(text, reasoner, threshold=0.0, budget=10**6, judge=None):
    strategy = get_search(text, reasoner) if isinstance(text, str) else text
    engine = Engine(TASK.encoding, reasoner, strategy, judge or ModelJudge(threshold))
    ((_, attempt),) = engine.run([(None, Attempt(PUZZLE, 0, Meter(budget)))])
    return attempt


def test_plain_halts_or_else_gives_its_last_answer():
    def script():
        return Scripted(lambda call: {5: 3.0}.get(call.depth, -1.0), answering(lambda call: call.depth % 9))

    halted, fixed = search("plain", script()), search("plain:paper", script())
    assert (halted.accepted, halted.meter.steps, halted.best.answer[9]) == (True, 5, 5)
    assert (fixed.accepted, fixed.meter.steps, fixed.best.answer[9]) == (False, 16, 16 % 9)


def test_depth_gives_the_most_confident_answer_of_one_long_roll():
    reasoner = Scripted(
        lambda call: {700: 2.0, 4003: 5.0}.get(call.depth, -1.0), answering(lambda call: call.depth % 9)
    )
    attempt = search("depth:paper", reasoner)
    assert [call.depth for call in reasoner.rolls] == [6400] and attempt.best.answer[9] == 4003 % 9
    assert search("depth", reasoner).meter.steps == 700


def test_ptrm_shakes_all_rolls_but_the_first_and_takes_the_best_final_confidence():
    def confidence(call):
        return -1.0 if (call.roll, call.depth) == (3, 10) else -2.0 if (call.roll, call.depth) == (41, 64) else -9.0

    attempt = search("ptrm:paper", reasoner := Scripted(confidence, answering(lambda call: call.roll % 9)))
    assert [call.depth for call in reasoner.rolls] == [64] * 100 and attempt.best.answer[9] == 41 % 9
    assert all(call.shake == (Shake("low", 0.3) if call.roll and call.depth > 1 else None) for call in reasoner.calls)


def test_rollouts_run_side_by_side_and_the_first_to_halt_wins():
    halts = {(11, 3): 1.0, (4, 3): 2.0, (2, 4): 9.0}
    reasoner = Scripted(lambda call: halts.get((call.roll, call.depth), -1.0), answering(lambda call: call.roll % 9))
    reasoner.random = False
    attempt = search("rollouts:paper", reasoner)
    assert reasoner.batches == [16] * 3 and attempt.best.answer[9] == 4
    assert {(call.depth, call.shake) for call in reasoner.calls} == {(1, Shake("new low")), (2, None), (3, None)}


@pytest.mark.parametrize(
    ("preset", "rolls", "segments", "chosen"),
    [("gram", 100, 64, 7), ("gram-majority", 100, 64, 0), ("eqr", 128, 64, 5), ("attractor", 128, 16, 5)],
)
def test_the_baselines_restarts_are_settings_of_rollouts(preset, rolls, segments, chosen):
    reasoner = Scripted(
        lambda call: -1.0 - (call.roll != 95), answering(lambda call: call.roll % 9), value=lambda call: call.roll == 70
    )
    attempt = search(f"rollouts:{preset}", reasoner)
    assert [call.depth for call in reasoner.rolls] == [segments] * rolls and attempt.best.answer[9] == chosen
    shaken = {call.roll for call in reasoner.calls if call.shake == Shake("shift", 0.5)}
    assert shaken == set(range(1, 128) if preset == "attractor" else ())


def test_resampling_restarts_with_a_new_answer_until_one_passes():
    attempt = search("resample:paper", reasoner := Scripted(lambda call: 1.0 if call.roll == 2 else -1.0))
    assert attempt.accepted and [call.depth for call in reasoner.rolls] == [16] * 3
    assert [call.shake for call in reasoner.calls if call.fresh] == [None, Shake("new answer"), Shake("new answer")]
    attempt = search(
        "resample:paper:restart=false",
        reasoner := Scripted(lambda c: -1.0 - (c.roll != 30), answering(lambda c: c.roll % 9)),
    )
    assert reasoner.calls[-1].depth == 65 * 16 and attempt.best.answer[9] == 30 % 9


def test_settle_fork_forks_from_the_settled_state():
    reasoner = Scripted(change=lambda call: 0.001 if call.depth in (5, 8) else 1.0)
    search("settle-fork:paper", reasoner)
    assert [call.depth for call in reasoner.rolls] == [5] + [8] * 8
    assert [(call.depth, call.fresh) for call in reasoner.calls if call.shake == Shake("both")] == [(6, False)] * 8


def test_hps_opens_310_nodes_level_by_level_and_falls_back_on_the_root():
    attempt = search("hps:paper", reasoner := Scripted(lambda call: 7.0 if call.pins else 0.0), threshold=7.875)
    nodes = [call.pins for call in reasoner.rolls]
    assert len(nodes) == 1 + 310 and {call.depth for call in reasoner.rolls} == {32} and attempt.best.confidence == 0
    assert [len(pins) for pins in nodes] == [0, *([1] * 5 + [2] * 25 + [3] * 125) * 2]
    assert nodes[1:6] == [((2, value),) for value in (8, 7, 6, 5, 4)]  # the cell of most entropy, its best digit too
    assert nodes[6:8] == [((2, 8), (3, 8)), ((2, 8), (3, 7))]
    assert nodes[156:158] == [((3, 8),), ((3, 7),)] and nodes[161] == ((2, 8), (3, 8))  # the second attempt
    assert sum(call.fresh for call in reasoner.calls) == 311


def test_hps_scores_a_node_by_its_lowest_check_and_keeps_to_its_nodes():
    def confidence(call):
        dips = {((2, 7),): 28, ((2, 6),): 27}  # only the first dips at a check
        return 9.0 if call.pins in dips and call.depth != dips[call.pins] else -1.0

    attempt = search("hps:paper", Scripted(confidence), threshold=7.875)
    assert attempt.accepted and attempt.best.answer[2] == 6 and attempt.meter.steps == 6 * 32
    search("hps:paper:nodes=100", reasoner := Scripted())
    assert Counter(len(call.pins) for call in reasoner.rolls) == {0: 1, 1: 10, 2: 50}
    search(
        "hps:paper-checker:attempts=1:pins=1", reasoner := Scripted(lambda call: call.pins == ((2, 7),) or -1.0), 7.875
    )
    assert [call.depth for call in reasoner.rolls] == [32, 8, 32, 8, 8, 8]


def test_ics_goes_through_its_stages():
    search("ics:paper", reasoner := Scripted())
    root, hinted, restated = reasoner.rolls[0], reasoner.rolls[1:25], reasoner.rolls[25:]
    assert root.depth == 256 and {call.depth for call in hinted + restated} == {16}
    assert [call.pins for call in hinted] == [((cell, value),) for cell in range(2, 14) for value in (7, 6)]
    assert len(restated) == 32 and restated[0].pins == () and len({call.inputs for call in restated}) == 32
    for depth, steps in ((20, 20), (21, 256 + 56 * 16), (64, 64), (256, 256)):  # it is tested only at these depths
        attempt = search("ics:paper", Scripted(lambda call, depth=depth: 1.0 if call.depth == depth else -1.0))
        assert attempt.meter.steps == steps


@pytest.mark.parametrize(
    ("stage", "steps"), [("patience", 20 + 56 * 16), ("hypotheses", 256 + 32 * 16), ("restatements", 256 + 24 * 16)]
)
def test_each_stage_of_ics_can_be_left_out(stage, steps):
    assert search(f"ics:paper:{stage}=false", Scripted()).meter.steps == steps


def test_ics_ranks_children_by_kept_hints_then_kept_givens_then_confidence():
    confidences = {((2, 7),): -1.0, ((2, 6),): -2.0, ((3, 7),): -4.0, ((3, 6),): -3.0}

    def logits(call):
        found = usual_logits(call)
        if call.pins in (((2, 7),), ((2, 6),)):
            found[2 if call.pins == ((2, 7),) else 0, 10] = 999  # overwrites its hint, or a given
        return found

    search(
        "ics:paper:cells=4:beam=3:rolls=16:restatements=false",
        reasoner := Scripted(lambda c: confidences.get(c.pins, -9.0), logits),
    )
    second_level = [set(call.pins) for call in reasoner.rolls[5:]]
    assert len(second_level) == 12
    assert all(
        parent in pins for parent, pins in zip([(3, 6)] * 4 + [(3, 7)] * 4 + [(2, 6)] * 4, second_level, strict=True)
    )


def test_ics_falls_back_on_the_answer_that_restatements_agree_on():
    def logits(call):  # every free cell repeats the digit that was given as 1, under whatever name
        inputs = np.array(call.inputs)
        return usual_logits(call) + (call.roll > 1) * 50 * (np.arange(11) == inputs[inputs > 1].min())

    attempt = search("ics:paper:hypotheses=false", Scripted(lambda call: -1.0 - call.roll, logits))
    assert (
        len(set(attempt.best.answer[2:])) == 1
        and attempt.best.answer[2] in (0, 1)
        and attempt.best.answer[:2].tolist() == [0, 1]
    )


def test_a_root_that_fails_its_checks_is_not_accepted_as_the_fallback():
    attempt = search("hps:paper:nodes=1", Scripted(lambda call: -1.0 if call.depth == 24 else 9.0), threshold=7.875)
    assert not attempt.accepted and attempt.best.confidence == -1


def test_a_checker_sees_each_roll_without_waiting_for_the_majority():
    class Checker(ModelJudge):
        exact = True

        def score(self, attempt, proposal):
            return float(proposal.answer[9] == 2)

    reasoner = Scripted(logits=answering(lambda call: call.roll % 9))
    assert search("rollouts:gram-majority:lanes=1", reasoner, judge=Checker(0)).meter.steps == 3 * 64


def test_few_symmetries_are_each_used_before_any_is_repeated():
    task = get_task("maze")
    explorer = Explorer(Attempt(next(task.read(["S#   G   "])).puzzle, 0, Meter(1)), task.encoding, Scripted(), True)
    views = [task.write(explorer.branch(restated=True).shown) for _ in range(14)]
    assert len(set(views[:7])) == len(set(views[7:])) == 7 and "S#   G   " not in views


@pytest.mark.parametrize("name", ["rollouts:segments=1", "hps:lanes=8:segments=1", "triage"])
def test_a_budget_in_flops_is_kept_whoever_spends_it(name, puzzles):
    cost, options = mullover.load("trm-small").info()["flops_per_step"], {"model": "trm-small", "search": name}
    by_steps, by_flops = (
        mullover.solve("sudoku", puzzles[0], **options, **cap)[0] for cap in ({"budget": 21}, {"flops": 21.5 * cost})
    )
    assert (by_steps.steps, by_steps.answer) == (by_flops.steps, by_flops.answer)
    for more in (options, {"model": "sudoku"}):
        assert mullover.solve("sudoku", puzzles[0], judge="verifier", flops=3.3 * cost, **more)[0].flops <= 3.3 * cost


def test_ics_confirms_only_a_new_incumbent():
    asked = []

    class Asking(ModelJudge):
        def score(self, attempt, proposal):
            asked.append(proposal.confidence)
            return -1.0

    attempt = search(
        "ics:paper-confirm", Scripted(lambda call: {0: 1.0, 3: 2.0, 26: 5.0}.get(call.roll, 0.0)), judge=Asking(0)
    )
    assert asked == [1, 2, 5] and attempt.best.confidence == 5


def doubting(doubts):
    """Cell 40 is 90% sure, and the doubt of the others follows the script."""

    def logits(call):
        chance = np.full(81, 1 - doubts[min(call.depth, len(doubts)) - 1] / 79)
        chance[40] = 0.9
        found = np.zeros((81, 11), np.float32)
        found[:, 10] = np.log(8 * chance / (1 - chance))
        return found

    return logits


def test_triage_waits_then_pins_in_place_then_restates():
    search("triage", reasoner := Scripted(logits=doubting([60, 40, 30, 29, 20, 12, 13])), budget=9)
    calls = [(call.roll, call.depth, call.pins) for call in reasoner.calls]
    assert calls[:7] == [(0, depth, () if depth < 5 else ((40, 8),)) for depth in range(1, 8)]
    assert calls[7:] == [(1, 1, None), (1, 2, None)] and sum(call.fresh for call in reasoner.calls) == 2


def test_agreement_needs_the_same_answer_from_every_view():
    class Solving(Scripted):
        """The narrower solves each input, so a view's answer is right."""

        def run(self, requests):
            spent = super().run(requests)
            for roll in requests:
                (result,) = mullover.solve("sudoku", TASK.write_tokens(roll.tokens.inputs))
                roll.logits = 9 * np.eye(11, dtype=np.float32)[result.values + 2]
            return spent

    question, answer = mullover.generate("sudoku", 1, givens=40)[0]
    puzzle, reasoner = next(TASK.read([question])).puzzle, Solving(lambda call: call.depth - 0.5)
    right, judge = (
        TASK.read_answer(puzzle, answer),
        AgreementJudge(TASK.encoding, reasoner, AgreementSettings(hints=0), 1.0),
    )
    wrong = np.where(np.arange(81) == question.index("."), (right + 1) % 9, right)

    assert scores_of(judge, TASK.encoding, [(puzzle, Proposal(right))]).tolist() == [1.5]
    assert [call.depth for call in reasoner.rolls] == [2, 2] and len({call.inputs for call in reasoner.rolls}) == 2
    assert scores_of(judge, TASK.encoding, [(puzzle, Proposal(wrong))]).tolist() == [-np.inf]


def test_an_ensemble_takes_turns_and_evens_out_thresholds():
    members = Scripted(lambda call: 0.5), Scripted(lambda call: call.depth - 6.0, answering(lambda call: 3))
    attempt = search(Ensemble(get_search("plain", members[0]), [(members[0], 0.0), (members[1], 4.0)]), members[0], 1.0)
    assert [len(member.calls) for member in members] == [4, 4] and attempt.accepted and attempt.best.answer[9] == 3


@pytest.mark.parametrize("name", LATENT_SEARCHES)
@pytest.mark.parametrize("budget", [1, 7, 50])
def test_every_search_keeps_its_budget_and_leaves_an_answer(name, budget):
    attempt = search(name, reasoner := Scripted(), budget=budget)
    assert attempt.meter.steps == len(reasoner.calls) == (min(budget, 16) if name == "plain" else budget)
    assert attempt.best.answer[:2].tolist() == [0, 1] and not attempt.accepted


@pytest.mark.parametrize(
    "text", ["rollouts:rolls=100000:segments=1", "hps:children=9:pins=5:nodes=100000:segments=1:lanes=16"]
)
def test_width_does_not_pile_up_states(text):
    class State:
        alive = most = 0

        def __init__(self):
            State.alive += 1
            State.most = max(State.most, State.alive)

        def __del__(self):
            State.alive -= 1

    class Holding(Scripted):
        def run(self, requests):
            spent = super().run(requests)
            for roll in requests:
                roll.state = State()
            return spent

    assert search(text, Holding(), budget=1000).meter.steps == 1000 and State.most <= 50


def reachable(*roots):
    seen, waiting = {}, list(roots)
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | types.ModuleType):
            seen[id(item)] = item
            waiting += item.__closure__ or () if isinstance(item, types.FunctionType) else gc.get_referents(item)
    return list(seen.values())


@pytest.mark.parametrize("judge", ["model", "agreement", "verifier", "checker"])
def test_only_the_checker_can_reach_the_rules_and_nothing_the_labels(judge, pairs):
    """Neither is among the objects that search and judge can reach, and wrong rules and labels change nothing."""

    class Contrary(Sudoku):
        def check(self, puzzle, answer):
            return not super().check(puzzle, answer)

    def outcomes(task, labels, name):
        solver = Solver(task, model="trm-small", search=name, judge=judge, budget=14)
        entries = [
            Example(1, next(task.read([question])).puzzle, label)
            for question, label in zip(questions, labels, strict=True)
        ]
        attempts, make = [], solver._attempt
        solver._attempt = lambda puzzle: attempts.append(make(puzzle)) or attempts[-1]
        results = [(result.status, result.answer, result.steps) for _, result in solver.run(entries)]
        found = reachable(solver.engine, attempts)
        assert not any(isinstance(item, Example) or any(item is label for label in labels) for item in found)
        assert any(isinstance(item, Task) for item in found) == (judge == "checker")
        return results

    questions, labels = zip(pairs[0], mullover.generate("sudoku", 1, givens=50)[0], strict=True)
    for name in LATENT_SEARCHES:
        same = outcomes(Sudoku(), labels, name) == outcomes(Contrary(), labels[::-1], name)
        assert same == (judge != "checker")


def test_the_shipped_latent_model_and_verifier(pairs):
    easy = [",".join(pair) for pair in mullover.generate("sudoku", 20, givens="36-45", seed=3)]
    for options in (
        {"search": "plain"},
        {"judge": "agreement"},
        {"judge": "verifier"},
        {"verifier": ["sudoku-verifier"] * 2},
    ):
        report = mullover.evaluate("sudoku", easy, model="trm-small", budget=64, **options)
        assert report.accepted >= 19 and report.wrong_accepts == 0
    hard = [",".join(pair) for pair in pairs[:24]]
    plain, default = (
        mullover.evaluate("sudoku", hard, model="trm-small", search=s, budget=96) for s in ("plain", None)
    )
    assert default.search == "triage" and default.solved >= plain.solved + 4
    assert mullover.load("trm-small").info()["flops_per_step"] <= 0.3e9


def test_a_result_does_not_depend_on_the_other_puzzles(puzzles):
    options = {"model": "trm-small", "search": "resample:segments=3", "budget": 9, "precision": "fp32"}
    together = mullover.solve("sudoku", puzzles[:6], **options)
    (alone,), (reseeded,) = (mullover.solve("sudoku", puzzles[4], seed=seed, **options) for seed in (0, 1))
    confidences = [[c.confidence for c in result.candidates] for result in (together[4], alone, reseeded)]
    assert confidences[0] == pytest.approx(confidences[1], abs=0.01) and confidences[0] != pytest.approx(
        confidences[2], abs=0.01
    )


def test_calibrating_writes_a_copy_with_thresholds(latent, small_pairs, tmp_path):
    made = mullover.calibrate(latent, map(",".join, small_pairs), tmp_path)
    assert made.config == mullover.load(tmp_path).config and set(made.config.thresholds) == {"model", "agreement"}
    report = mullover.evaluate("sudoku", map(",".join, small_pairs), model=tmp_path, search="plain")
    assert report.wrong_accepts == 0 and report.accepted >= 0.8 * report.solved


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "sudoku", "search": "hps"}, "these can: backtrack"),
        ({"search": "backtrack"}, "these can: triage, plain"),
        ({"search": "hps:kids=3"}, "choose from.*children"),
        ({"search": "hps:papr"}, "choose from paper"),
        ({"search": "ics:depths=[64,20]"}, "rising"),
        ({"search": "rollouts:lanes=100000"}, "lanes must be from 1 to 256"),
        ({"search": "rollouts:gram"}, "value head"),
        ({"search": "rollouts:eqr"}, "all be alike"),
        ({"model": "sudoku", "judge": "agreement"}, "needs a latent reasoner"),
        ({"model": ["trm-small", "sudoku"]}, "of one family"),
        ({"verifier": "trm-small"}, "is no verifier"),
        ({"judge": "model", "verifier": "sudoku-verifier"}, "not 'verifier'"),
    ],
)
def test_a_pairing_that_cannot_work_is_refused(options, cause):
    with pytest.raises(mullover.MulloverError, match=cause):
        Solver("sudoku", **{"model": "trm-small"} | options)
