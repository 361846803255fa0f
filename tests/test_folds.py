"""Interval arithmetic against Arb, and what the proof of a fold accepts and refuses."""

import json
import math
import operator
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch
from flint import arb, ctx
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import lambertw

import mullover
from mullover import dynamics
from mullover.dynamics import folds
from mullover.dynamics.branches import follow
from mullover.dynamics.certificate import Certificate
from mullover.dynamics.proof import Unproved, jets
from mullover.dynamics.proof.intervals import Interval
from mullover.dynamics.proof.jets import ALONG, GRADIENT, MIXED, VALUE, Jet
from mullover.dynamics.proof.theorems import polish_fold, prove_attractor, prove_fold, spectral_bound
from mullover.dynamics.proof.tracing import over_jets
from mullover.dynamics.runs import Run
from mullover.dynamics.system import System
from mullover.models.latent.flow import Flow
from mullover.models.model import SHIPPED

CERTIFICATES = sorted((SHIPPED / "trm-tiny").glob("certificate-*.json"))
OTHER = "41......241....."
_PROVED = {}


def intervals(*shape, largest=1e100):
    mids = arrays(float, shape, elements=st.floats(-largest, largest))
    shares = arrays(float, shape, elements=st.sampled_from([0, 0, 1e-17, 1e-9, 0.3]))
    return st.builds(lambda mid, share: Interval(mid, share * abs(mid)), mids, shares)


def corner(interval, rng):
    """Exact numbers at the intervals' ends."""
    exact = np.vectorize(Fraction, otypes=[object])
    return exact(interval.mid) + rng.choice([-1, 1], interval.mid.shape).astype(object) * exact(interval.radius)


def holds(interval, numbers):
    """Arb's balls or exact fractions, by the midpoint and radius and by the ends."""
    parts = (np.ravel(part).tolist() for part in (interval.mid, interval.radius, interval.low, interval.high))
    for number, mid, radius, low, high in zip(np.ravel(numbers), *parts, strict=True):
        kind = type(number)
        assert abs(number - kind(mid)) <= kind(radius) and kind(low) <= number <= kind(high)


@given(intervals(3, 3), intervals(3, 3), st.integers(0, 99))
def test_arithmetic_holds_the_exact_result(x, y, seed):
    rng = np.random.default_rng(seed)
    first, second = corner(x, rng), corner(y, rng)
    for operation in (operator.add, operator.sub, operator.mul, operator.matmul):
        holds(operation(x, y), operation(first, second))
    holds(x.sum((1,)), first.sum(1))


def test_long_sums_that_cancel_are_held():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((4, 300)) * 10.0 ** rng.integers(-8, 8, (4, 300)), rng.standard_normal((300, 4))
    product = Interval(x) @ y
    holds(product, corner(Interval(x), rng) @ corner(Interval(y), rng))
    assert (product.radius < 1e-12 * (abs(x) @ abs(y))).all()


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (jets.exp, lambda x: x.exp()),
        (jets.log, lambda x: x.log()),
        (jets.reciprocal, lambda x: 1 / x),
        (jets.rsqrt, lambda x: 1 / x.sqrt()),
        (jets.sigmoid, lambda x: (1 + (x / 2).tanh()) / 2),
        (jets.tanh, lambda x: x.sinh() / x.cosh()),
        (jets.normal_cdf, lambda x: (-x / arb(2).sqrt()).erfc() / 2),
    ],
)
@given(st.floats(1e-3, 20), st.sampled_from([0, 1e-12, 0.1]), st.sampled_from([-1, 0, 1]), st.booleans())
def test_functions_and_their_derivatives_hold_arbs(function, exact, size, share, end, negative):
    mid = -size if negative and function not in (jets.log, jets.rsqrt) else size
    found = function(Interval(mid, share * size))
    with ctx.workprec(2000):  # differences then err by far less than any double's last digit
        x, nudge = arb(mid) + end * arb(share * size), arb(2) ** -300
        behind, here, ahead = (exact(x + steps * nudge) for steps in (-1, 0, 1))
        wanted = here, (ahead - behind) / (2 * nudge), (ahead - 2 * here + behind) / nudge**2
        for interval, number in zip(found, wanted, strict=True):
            holds(interval, [number])
            assert share or interval.radius < 1e-12 * (1 + abs(interval.mid))


def test_outside_a_domain_nothing_is_concluded():
    for function in (jets.log, jets.rsqrt, jets.reciprocal, jets.relu):
        value = function(Interval(0.5, 1.0))[0]
        assert not value.low > -math.inf and not value.high < math.inf


def test_a_spectral_bound_is_a_bound():
    shear = np.array([[0.9, 50], [0, -0.8]])
    assert 0.9 <= spectral_bound(Interval(shear), "they") < 0.93
    for matrix in (Interval(shear, 0.01), Interval([[0, 1], [-1, 0]]), Interval([[np.nan]])):
        with pytest.raises(Unproved):
            spectral_bound(matrix, "they")


def layers(x):
    y = torch.nn.functional.layer_norm(x, [3], x[0] + 2, x[1]).softmax(0) / (2 + x.tanh())
    y = torch.cat([y.exp().sqrt(), (3 - x).log(), x**3])
    y[1:3] += torch.nn.functional.softplus(x) - x.relu()
    return torch.nn.functional.pad(y @ x.T, (1, 0)).sum(0)


def test_traced_operations_give_autograds_derivatives():
    x, along = torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, (2, 2, 3)))
    seeds = {VALUE: x.numpy()[None], ALONG: along.numpy()[None], GRADIENT: np.eye(6).reshape(6, 2, 3)}
    found = over_jets(layers, x)(Jet({kind: Interval(part) for kind, part in seeds.items()})).parts

    def slope(point):
        return torch.autograd.functional.jvp(layers, point, along)[1]

    # By differences, since autograd's own higher derivatives of layer_norm are not exact.
    nudges = 1e-6 * torch.from_numpy(seeds[GRADIENT])
    gradients = (torch.stack([f(x + nudge) - f(x - nudge) for nudge in nudges]) / 2e-6 for f in (layers, slope))
    for kind, wanted in zip((VALUE, ALONG, GRADIENT, MIXED), (layers(x), slope(x), *gradients), strict=True):
        assert np.allclose(found[kind].mid, wanted, 0, 1e-7) and found[kind].radius.max() < 1e-9


@pytest.mark.parametrize(
    "function",
    [
        torch.sin,
        lambda x: x.mul_(2) + 1,
        lambda x: x.float().double(),
        lambda x: x + torch.rand(2),
        lambda x: x if x.sum() > 0 else -x,
        lambda x: torch.nn.functional.gelu(x, approximate="tanh"),
        lambda x: torch.nn.functional.pad(x, (1, 1), value=1.0),
    ],
)
def test_what_cannot_be_enclosed_is_refused(function):
    with pytest.raises(mullover.MulloverError, match="cannot be run in interval arithmetic"):
        over_jets(function, torch.ones(2, dtype=torch.float64))


class Plane(Flow):
    """(x, y) -> (f(x, a), rate y + x), as the input a goes from one number to another. Its answer is y's sign."""

    def __init__(self, function, ends, rate=0.5, bias=0.0):
        self.function, self.ends, self.rate, self.bias = function, ends, rate, bias

    def start(self, tokens):
        return torch.zeros(2, dtype=torch.float64)

    def embed(self, tokens, answers=None):
        return torch.full((1, 1), self.ends[tokens.inputs[0]], dtype=torch.float64)

    def step(self, states, inputs):
        x, y = states.chunk(2, 1)
        return torch.cat([self.function(x, inputs), self.rate * y + x], 1)

    def read(self, states):
        y = states[:, 1:] - self.bias
        return torch.stack([y, y, -y], 2), y[:, 0]


def plane(*arguments, **options):
    layout, choices = mullover.Layout("a sign", 1, 3, (1,)), np.array([[1, 2]])
    ends = (mullover.Tokens(layout, np.array([end]), choices, np.zeros((1, 1), int)) for end in (0, 1))
    return System(Plane(*arguments, **options), *ends)


def lambert(x, a):
    """Its fixed points meet at x = 1, a = 1 / e."""
    return a * x.exp()


def test_a_known_fold_is_found_certified_and_enclosed():
    system = plane(lambert, (0.125, 0.625))
    fate = Run(system, 0.0).until(200).fate()
    branch = follow(system, fate.point, 0.0)
    found = branch.first_loss()
    fold = prove_fold(system, *polish_fold(system, found.state, found.fold, found.blend))
    with ctx.workprec(200):
        holds(fold.blend, [2 * (arb(-1).exp() - 0.125)])
        holds(fold.drift * fold.curvature, [arb(1).exp() / 4])  # dF/dblend = e / 2, and F'' / 2 = 1 / 2
    assert fold.blend.radius < 1e-13 and 0.5 <= fold.spectral_radius < 0.53
    assert branch.points[-1].blend < found.blend - 0.01 and branch.points[-1].spectral_radius > 1
    assert fate.spectral_radius == pytest.approx(0.5) and prove_attractor(system, fate.point).spectral_radius < 0.53
    with pytest.raises(Unproved, match="unit circle"):
        prove_attractor(system, lambertw(-0.125, -1).real * np.array([-1, -2]))  # the other fixed point


def test_a_map_without_a_fold_is_refused():
    system = plane(lambda x, a: 0.9 * x.tanh() + a, (-1.0, 1.0))
    branch = follow(system, Run(system, 0.0).until(200).fate().point, 0.0)
    assert branch.first_loss() is None and branch.end == "reached an input"
    for point in branch.points[::3]:
        with pytest.raises(Unproved):
            prove_fold(system, point.state, np.array([1, 2]) / 5**0.5, point.blend)


@pytest.mark.parametrize(
    ("system", "state", "blend", "cause"),
    [
        (plane(lambert, (0.125, 0.25)), [1, 2], 8 / math.e - 1, "between the two inputs"),
        (plane(lambert, (0.625, 0.125)), [1, 2], 1.25 - 2 / math.e, "vanish as the blend grows"),
        (plane(lambert, (0.125, 0.625), rate=-1.5), [1, 0.4], 2 / math.e - 0.25, "unit circle"),
        (plane(lambert, (0.125, 0.625), bias=2.0), [1, 2], 2 / math.e - 0.25, "margins"),
        (plane(lambda x, a: x + a + x**2 + 1e-6, (0.0, 1.0)), [0, 0], 0.0, "between the two inputs"),
        (plane(lambda x, a: x + a * x - x**2, (-1.0, 1.0)), [0, 0], 0.5, "singular"),  # transcritical
        (plane(lambda x, a: x + a - x**3, (-1.0, 1.0)), [1e-5, 2e-5], 0.5, "finds no fold"),  # a cusp
    ],
)
def test_each_condition_of_the_theorem_is_needed(system, state, blend, cause):
    direction = np.array([1, 1 / (1 - system.flow.rate)])
    with pytest.raises(Unproved, match=cause):
        prove_fold(system, np.array(state, float), direction / np.linalg.norm(direction), blend)


def test_the_shipped_certificates_hold(cli):
    done = cli("dynamics", "check", *CERTIFICATES)
    assert done.returncode == 0 and done.stdout.count("is proved") == len(CERTIFICATES)
    assert len({Certificate.read(file).question for file in CERTIFICATES}) >= 3


def test_a_new_certificate_holds(tmp_path):
    shipped = Certificate.read(CERTIFICATES[0])
    report = dynamics.certify("sudoku", shipped.question, count=1, seed=3)  # which plays no part
    report.save(tmp_path)
    assert "is proved" in dynamics.check(tmp_path / "certificate-1.json")
    assert report.data["folds"][0]["blend"] == pytest.approx(shipped.fold.blend, abs=1e-8)


def shifted(values, by):
    return tuple(value + by for value in values)


def in_part(part, **changes):
    def change(old):
        claims = getattr(old, part)
        return replace(old, **{part: replace(claims, **{k: f(getattr(claims, k)) for k, f in changes.items()})})

    return change


@pytest.fixture
def proved_once(monkeypatch):
    """Forgeries that change only a claim need the same proof of the fold. The weights must be the shipped ones."""

    def remembered(system, state, direction, blend):
        key = (
            system.tokens.inputs.tobytes(),
            system.hinted.inputs.tobytes(),
            state.tobytes(),
            direction.tobytes(),
            blend,
        )
        if key not in _PROVED:
            _PROVED[key] = prove_fold(system, state, direction, blend)
        return _PROVED[key]

    monkeypatch.setattr(folds, "prove_fold", remembered)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (in_part("fold", blend=lambda old: shifted(old, 1e-8)), "the blend that it states"),
        (in_part("fold", drift=lambda old: (-old[1], -old[0])), "the drift"),
        (in_part("fold", curvature=lambda old: ()), "the curvature"),
        (in_part("fold", spectral_radius=lambda old: 0.1), "the spectral_radius"),
        (in_part("fold", answer=lambda old: old[::-1]), "the answer"),
        (in_part("fold", state=lambda old: shifted(old, 0.01)), "finds no fold"),
        (in_part("fold", state=lambda old: old[1:]), "128 numbers"),
        (in_part("fold", direction=lambda old: (0.0,) * len(old)), "singular"),
        (in_part("attractor", state=lambda old: shifted(old, 1e-9)), "the distance"),
        (lambda old: replace(old, hint=("2=4",)), "finds no fold"),
        (in_part("fold", state=lambda old: (math.nan, *old[1:])), "state"),
        (lambda old: replace(old, hint=("1=2",)), "cannot be pinned"),
        (lambda old: replace(old, hint=("6=2\n",)), "the hint that it states"),
        (lambda old: replace(old, question=f"# {OTHER}\n{old.question}"), "the question that it states"),
        (lambda old: replace(old, question=f"{old.question}\n{OTHER}"), "the question that it states"),
        (lambda old: replace(old, question="1"), "line 1|holds no"),
        (lambda old: replace(old, label=old.fold.answer), "the label that it states"),
        (lambda old: replace(old, seed=1), "the seed that it states"),
        (lambda old: replace(old, task="examples/colouring.py:Colouring"), "give that with --task"),
    ],
)
def test_a_tampered_certificate_is_refused_even_with_a_fresh_checksum(change, cause, tmp_path, proved_once):
    (tmp_path / "forged.json").write_text(change(Certificate.read(CERTIFICATES[0])).write())
    with pytest.raises(mullover.MulloverError, match=f"forged.json is refused: .*({cause})"):
        dynamics.check(tmp_path / "forged.json")


def test_a_right_answer_is_not_certified_as_wrong(monkeypatch, proved_once):
    monkeypatch.setattr(mullover.tasks.TASKS["sudoku"], "check", lambda *_: True)
    with pytest.raises(mullover.MulloverError, match="is not wrong"):
        dynamics.check(CERTIFICATES[0])


def test_a_damaged_file_is_refused(tmp_path):
    values = json.loads(CERTIFICATES[0].read_text())
    for text, cause in ((json.dumps(values | {"seed": 1}), "changed"), ("[]", "no certificate"), ("{", "cannot read")):
        (tmp_path / "damaged.json").write_text(text)
        with pytest.raises(mullover.MulloverError, match=f"damaged.json is refused: .*{cause}"):
            dynamics.check(tmp_path / "damaged.json")


def test_changed_weights_are_refused_even_if_the_hash_is_changed_too(tmp_path):
    model, old = mullover.load("trm-tiny"), Certificate.read(CERTIFICATES[0])
    changed = replace(model, tensors=model.tensors | {"tokens": model.tensors["tokens"] * np.float32(1 + 1e-6)})
    with pytest.raises(mullover.MulloverError, match="other weights"):
        dynamics.check(CERTIFICATES[0], model=changed)
    reshaped = replace(model, config=replace(model.config, shape=replace(model.config.shape, cycles=2)))
    with pytest.raises(mullover.MulloverError, match="other config"):
        dynamics.check(CERTIFICATES[0], model=reshaped)
    (tmp_path / "forged.json").write_text(replace(old, weights_sha256=mullover.storage.digest(changed.tensors)).write())
    with pytest.raises(mullover.MulloverError, match="is refused"):
        dynamics.check(tmp_path / "forged.json", model=changed)
