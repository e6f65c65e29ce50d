"""Shapes in the likelihood: their values against plain NumPy, and their derivatives against differences."""

import numpy as np
import pytest
from made_up import assert_derivatives_match
from scipy import special, stats

from limitscan.errors import InputError
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model import expressions as e
from limitscan.model.dependence import turning
from limitscan.model.programs import run
from limitscan.model.spec import MU, Channel, Discrete, Factors, Gaussian, Model, Parameter, Peak, PerBin, Sample

X = np.linspace(0.5, 3.0, 6)
A, B, C, F = map(e.named, "abcf")
PARAMETERS = {
    "a": Parameter(1.3),
    "b": Parameter(0.7, constraint=Gaussian(0.6, 0.5)),
    "c": Parameter(0.4),
    "held": Parameter(0.9, fixed=True),
    "index": Parameter(1.0, constraint=Discrete((0.5, 1.0, 2.5))),
}
PEAK = e.exp(-0.5 * ((X - A) / B) ** 2)
GRID = np.linspace(-1, 1, 9)
SHAPES = {
    "normalised": PEAK / e.dot(PEAK, X),
    "scalar": A * B + e.named("held"),
    "a name": A,
    "powers": (A * X) ** (B * X) + X**C + C**X + (A + X) ** -2.5 + B ** (A * X),
    "ratios": (A + X) / (B + X * C) + A / (X + B) + e.operate("div", X + A, B),
    "undefined branches": e.where(X > A, e.log(X - A) ** 2 * B, e.sqrt(A - X) * C),
    "cuts": e.maximum(A * X, B * B + 1) * e.minimum(X * C, A * B) + abs(A - X) * e.floor(X + C),
    "functions": e.erf(A * X - B) + e.erfc(C * X) + e.lgamma(A + X) ** 2 + e.atan(X * B) + e.sin(X * F) * e.cos(A) + 1,
    "matrices": e.linear(PEAK * C, [[2], [0], [5]], [[0, 1], [4, 5], [1, 1]], [1, 2], 6) ** 2 + e.take(X**B, [1] * 6),
    "stack": e.stack([A * B, 2.0, C * X[:2], F, e.exp(A)]) ** 2 / e.dot(e.stack([A, F, C]), 1.0),
    "convolution": e.convolve(e.exp(-B * (GRID - C) ** 2), 1 / (C + (np.linspace(0, 3, 14) - A) ** 2)) ** 2,
    "choice": e.choose("index", [e.log(-A * X), B * B, C * X]) * PEAK + e.choose("index", [A, PEAK, 1.0]),
    "spline": e.piecewise(A * X, [1, 2, 3], [[1, 0.1, 0.2, 0.3], [2, 1, 0, 0.5], [3, 0, 1, 0]]) * B,
    "voigt": e.faddeeva((X - A) * 3, B * X) + e.faddeeva(C, B),
    "mu": PEAK * e.named(MU) ** 2 + e.named(MU),
}


def model_with(shape, **more):
    samples = (
        Sample("signal", 1 + X, (MU, "f"), shape=e.program(PEAK)),
        Sample("shaped", 2 * X, ("g",), Factors(("b",), np.array([1.2]), np.array([0.9])), shape=e.program(shape)),
        Sample("flat", np.full(6, 3.0), ("c",)),
    )
    per_bin = (PerBin("gamma", "gaussian", (1, 2), np.full(6, 0.2)),)
    formulas = {"f": e.formula(e.dot(X**C, A) / 9), "g": e.formula(F * B), "term": e.formula((A * C - 1) ** 4)}
    return Model((Channel("c", np.arange(4.0, 10), samples, per_bin),), PARAMETERS, formulas, **more)


def at(likelihood, **values):
    x = likelihood.nominal(0.8)
    for name, value in values.items():
        x[likelihood.names.index(name)] = value
    return x


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_values_and_derivatives(shape):
    likelihood = Likelihood(model_with(shape, penalties=("term",)))
    for a, c in ((1.3, 0.4), (1.3, 0.45), (1.8, 0.45)):  # a step that is not computed again must still be right
        x, f = at(likelihood, a=a, c=c), a * np.sum(X**c) / 9
        values = {"a": a, "b": 0.7, "c": c, "f": f, "held": 0.9, "index": 1, MU: 0.8}
        cells = likelihood.sample_yields(x)[6:12] / likelihood.state.norm_unscaled[1]
        assert cells == pytest.approx(2 * X * f * 0.7 * run(e.program(shape), values), rel=1e-10)
        assert_derivatives_match(likelihood, x, step=1e-6)


def test_the_voigt_profile_keeps_its_digits_in_the_tails():
    a = np.concatenate([np.linspace(-7, 7, 561), np.geomspace(7, 1e6, 40)])
    sample = Sample("s", np.ones(len(a)), (MU,), shape=e.program(e.faddeeva(a, B)))
    likelihood = Likelihood(Model((Channel("c", None, (sample,)),), PARAMETERS))
    for b in (1e-5, 0.01, 0.7, 6.2, 6.4, 300):
        assert likelihood.expected(at(likelihood, b=b)) == pytest.approx(0.8 * special.wofz(a + 1j * b).real, 1e-9, 0)


def test_a_choice_adds_its_penalty_and_tells_what_is_idle():
    choices = [A * X, A + B * X, e.exp(C * X) * e.named("held")]
    samples = (Sample("s", X, (MU,)), Sample("b", np.ones(6), shape=e.program(e.choose("index", choices))))
    likelihood = Likelihood(Model((Channel("c", np.arange(6.0), samples),), PARAMETERS))
    (discrete,) = likelihood.discrete
    assert likelihood.names[discrete.slot] == "index"
    assert [[likelihood.names[slot] for slot in idle] for idle in discrete.idle] == [["b", "c"], ["c"], ["a", "b"]]
    means = 0.8 * X + np.array([1.3 * X, 1.3 + 0.7 * X, 0.9 * np.exp(0.4 * X)])
    by_hand = -stats.poisson.logpmf(np.arange(6), means).sum(axis=1) + discrete.penalties
    order = [1, 0, 2, 2, 1, 0]
    nll = likelihood.nll(likelihood.observed, np.array([at(likelihood, index=k) for k in order]))
    assert np.diff(nll) == pytest.approx(np.diff(by_hand[order]))
    for k in order:
        assert_derivatives_match(likelihood, at(likelihood, index=k, a=1.1 + k / 7), step=1e-6)


def test_a_penalty_is_added():
    plain, penalised = (Likelihood(model_with(PEAK, penalties=names)) for names in ((), ("term",)))
    difference = penalised.nll(plain.observed, at(penalised)) - plain.nll(plain.observed, at(plain))
    assert difference == pytest.approx((1.3 * 0.4 - 1) ** 4)


def alone(shape):
    samples = (Sample("s", X, (MU,)), Sample("b", X, shape=e.program(shape / e.dot(shape, X))))
    return Model((Channel("c", X, samples),), PARAMETERS)


def test_a_peak_turns_and_a_falling_background_does_not():
    assert turning(alone(PEAK * C)) == {"a", "b"}
    assert turning(alone(e.erf(X - A) - e.erf(X - 0.5 - A))) == {"a"}
    assert turning(alone(e.faddeeva(X - A, 1.0))) == {"a"}
    assert turning(alone(A * e.exp(-B * X) + (1 - A) * X**C)) == set()


def test_linearity_in_mu_is_seen_through_shapes():
    assert Likelihood(model_with(PEAK * e.named(MU) + A)).is_linear
    assert not Likelihood(model_with(SHAPES["mu"])).is_linear


@pytest.mark.parametrize("rows", [40, 600])
def test_the_derivatives_of_a_long_channel(rows):
    x = np.linspace(0.5, 3.0, rows)
    lumi = Factors(("b", "c"), np.array([1.2, 1.1]), np.array([0.9, 0.8]))
    samples = (
        Sample("peak", 5 + x, (MU, "a"), lumi, peak=Peak("gaussian", "f", "b", (), x, x)),
        Sample("shaped", 2 * x, ("f",), log_factors=lumi, shape=e.program(e.exp(-C * x) * F + A * B)),
        Sample("scalar", x, shape=e.program(A * C)),
        Sample("flat", np.full(rows, 3.0), ("c",)),
    )
    channels = [Channel(name, np.arange(rows) % 9.0, samples[first:]) for first, name in enumerate("abcd")]
    likelihood = Likelihood(Model(tuple(channels), PARAMETERS, {"f": e.formula(A * A - C)}))
    assert likelihood.rows.channel_is_long.all()
    assert_derivatives_match(likelihood, at(likelihood), step=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs", "x"),
    [
        (e.exp, np.exp, [*np.linspace(-700, 700, 1001), *np.linspace(-2, 2, 99), -800, 800, -np.inf, np.inf, np.nan]),
        (e.log, np.log, [*np.geomspace(1e-320, 1e308, 1001), *np.linspace(0, 2, 99), 1 + 1e-12, -1, np.inf, np.nan]),
    ],
)
@np.errstate(all="ignore")
def test_exp_and_log_are_the_library_s(ours, theirs, x):
    one = e.named("one")
    sample = Sample("s", np.ones(len(x)), shape=e.program(ours(one * np.array(x))))
    likelihood = Likelihood(Model((Channel("c", None, (sample,)),), {"one": Parameter(1.0)}))
    precision = 1e-15 * np.maximum(np.abs(x), 1) if theirs is np.exp else 1e-15
    assert np.isclose(
        likelihood.expected(likelihood.nominal()), theirs(x), np.nan_to_num(precision, posinf=0), 0, True
    ).all()


def test_a_shape_too_large_for_memory_is_refused():
    names = [f"p{k}" for k in range(300)]
    node = e.constant(np.ones(50_000))
    for name in names:
        node = node * e.named(name)
    sample = Sample("s", np.ones(50_000), (MU,), shape=e.program(node))
    with pytest.raises(InputError, match=r"GB\. Put the events in bins"):
        Likelihood(Model((Channel("c", None, (sample,)),), dict.fromkeys(names, Parameter(1.0))))
