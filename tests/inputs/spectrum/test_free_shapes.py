"""Formulas, sums, envelopes and floating tails, against SciPy. All data are made up."""

from itertools import pairwise

import numpy as np
import pytest
from made_up import assert_derivatives_match
from made_up_spectra import expected_yields, falling_events, limits, model_of
from scipy import stats
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.special import kl_div

import limitscan
from limitscan.errors import InputError
from limitscan.fitting.starts import stretches
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.rows import without_events

EDGES = np.arange(100.0, 161.0, 2)
EVENTS = falling_events(3000)
DATA = {
    "binned": {"edges": EDGES.tolist(), "observed": {"events": EVENTS.tolist()}},
    "unbinned": {"range": [100, 160], "observed": {"events": EVENTS[::5].tolist()}},
}
PEAK = {"shape": "gaussian", "width": 2, "scale_uncertainties": {"scale": "0.5%"}}
EXPONENTIAL = {"shape": "exponential"}
FORMULA = {"shape": "formula", "formula": "exp(-x / tau)", "free": {"tau": 10}}
either = pytest.mark.parametrize("data", DATA.values(), ids=DATA)


def spectrum(data, background=EXPONENTIAL, signal=PEAK, **rest):
    return model_of({**data, "signal": signal, "backgrounds": {"b": background}, **rest})


def signal_of(model, **parameters):
    return expected_yields(model, 1e9, **parameters) / 1e9 - expected_yields(model, **parameters) / 1e9


def in_rows(density, model):
    (channel,) = model.channels
    if channel.positions is not None:
        return density(channel.positions)
    return np.array([quad(density, low, high)[0] for low, high in pairwise(channel.edges)])


@either
@pytest.mark.parametrize(
    ("family", "formula", "free"),
    [
        (EXPONENTIAL, "exp(-x / tau)", {"tau": 3}),
        ({"shape": "power_law", "order": 2}, "(x / mass)^(a + b * log(x))", {"a": 0, "b": 0}),
        ({"shape": "polynomial", "order": 2}, "1 + a * x + b * x^2", {"a": 0, "b": {"value": 0, "from": -1, "to": 1}}),
    ],
)
def test_a_formula_gives_the_limits_of_its_family(data, family, formula, free):
    written = spectrum(data, {"shape": "formula", "formula": formula, "free": free})
    assert limits(written) == pytest.approx(limits(spectrum(data, family)), rel=1e-3)


def test_a_formula_has_its_own_parameters():
    found = limitscan.fit(spectrum(DATA["binned"], FORMULA), fixed={"mu": 0})
    assert found.values["tau"] == pytest.approx(30, abs=3 * found.errors["tau"])
    assert found.values["b_events@c"] == pytest.approx(3000, rel=1e-4)
    fixed = spectrum(DATA["binned"], FORMULA | {"free": {"tau": {"value": 25, "fixed": True}}})
    shares = np.diff(np.exp(-EDGES / 25))
    assert expected_yields(fixed) == pytest.approx(3000 * shares / shares.sum(), rel=1e-4)


def test_a_bound_in_a_narrow_valley_is_reached():
    """The two coefficients are correlated by more than 99%, and the data want the first beyond its bound."""
    form = {"shape": "formula", "formula": "exp(a * x + b * x^2)"}
    data = {"edges": EDGES.tolist(), "observed": np.round(-1e8 * np.diff(np.exp(-EDGES / 30))).tolist()}
    bounded = spectrum(data, form | {"free": {"a": {"value": -0.06, "from": -1, "to": -0.04}, "b": 1e-4}})
    fixed = spectrum(data, form | {"free": {"a": {"value": -0.04, "fixed": True}, "b": 0}})
    found, expected = (limitscan.fit(model, fixed={"mu": 0}) for model in (bounded, fixed))
    assert found.values["a"] == -0.04
    assert found.nll == pytest.approx(expected.nll, abs=1e-4)


@pytest.mark.parametrize(("size", "has_more_starts"), [("0.05%", False), ("2%", True)])
def test_only_a_peak_that_moves_far_gets_further_starts(size, has_more_starts):
    model = spectrum(DATA["binned"], signal=PEAK | {"scale_uncertainties": {"scale": size}})
    assert bool(len(stretches(Likelihood(model)).slot)) == has_more_starts


def test_a_blinded_formula_is_as_given():
    channel = {"edges": EDGES.tolist(), "signal": PEAK, "backgrounds": {"b": FORMULA | {"yields": 500}}}
    shares = np.diff(np.exp(-EDGES / 10))
    assert expected_yields(model_of(channel, blind=True)) == pytest.approx(500 * shares / shares.sum(), rel=1e-3)


def test_a_sum_reaches_the_lowest_minimum():
    def means(p):
        return sum(np.exp(size) * -np.diff(np.exp(-(EDGES - 100) / tau)) for size, tau in np.reshape(p, (2, 2)))

    truth = [10, 5, 10.5, 40]
    counts = np.random.default_rng(2).poisson(means(truth))
    by_hand = minimize(lambda p: kl_div(counts, means(p)).sum(), truth, method="Nelder-Mead", tol=1e-7)
    model = spectrum({"edges": EDGES.tolist(), "observed": counts.tolist()}, {"sum": [EXPONENTIAL, EXPONENTIAL]})
    assert limitscan.fit(model, fixed={"mu": 0}).nll == pytest.approx(by_hand.fun, abs=1e-4)


@pytest.mark.parametrize(("events", "seed"), [(300, 7), (100_000, 1), (100_000, 9)])
def test_a_term_that_the_data_do_not_need_does_no_harm(events, seed):
    data = {"edges": list(range(100, 161)), "observed": {"events": falling_events(events, seed).tolist()}}
    one, two = (spectrum(data, background) for background in (EXPONENTIAL, {"sum": [EXPONENTIAL, EXPONENTIAL]}))
    assert limitscan.fit(two, fixed={"mu": 0}).nll < limitscan.fit(one, fixed={"mu": 0}).nll + 1e-4
    assert 0.98 < limits(two)[3] / limits(one)[3] < 1.3


@either
def test_an_envelope_holds_each_function_with_its_penalty(data):
    forms = [{"shape": "polynomial", "order": 1}, FORMULA, {"sum": [EXPONENTIAL, {"shape": "power_law"}]}]
    likelihood = Likelihood(spectrum(data, {"envelope": forms}))
    (choice,) = likelihood.discrete
    x = likelihood.nominal(10.0)
    assert x[choice.slot] == 1
    assert choice.penalties == (1.0, 1.0, 2.0)
    for x[choice.slot], form in enumerate(forms):
        alone = Likelihood(spectrum(data, form))
        difference = likelihood.nll(likelihood.observed, x) - alone.nll(alone.observed, alone.nominal(10.0))
        assert difference == pytest.approx(choice.penalties[int(x[choice.slot])], abs=1e-4)


def test_a_blinded_envelope_follows_the_function_with_yields():
    forms = [{"shape": "power_law"}, EXPONENTIAL | {"yields": 5000, "parameters": [-0.05]}]
    model = model_of({"edges": EDGES.tolist(), "signal": PEAK, "backgrounds": {"b": {"envelope": forms}}}, blind=True)
    shares = np.diff(np.exp(-0.05 * EDGES))
    assert expected_yields(model) == pytest.approx(5000 * shares / shares.sum(), rel=1e-3)


LOW, HIGH = {"alpha": 1.1, "n": 3.5}, {"alpha": 1.6, "n": 6}
FLOATING = {
    "low_tail": LOW | {"alpha_uncertainties": {"a": "10%"}, "n_uncertainties": {"n": {"sigma": 0.5}}},
    "high_tail": HIGH | {"alpha_uncertainties": {"start": "free"}, "n_uncertainties": {"power": "free"}},
}


@either
def test_floating_tails_are_the_fixed_ones_at_each_value(data):
    ball = PEAK | {"shape": "crystal_ball", "yields": 7}
    floating = spectrum(data, signal=ball | FLOATING, spurious_signal=3)
    tails = {"low_tail": {"alpha": 1.21, "n": 3.0}, "high_tail": {"alpha": 0.8, "n": 11}}
    fixed = spectrum(data, signal=ball | tails, spurious_signal=3)
    moved, common = {"a": 1, "n": -1, "start": 0.5, "power": 2}, {"scale": 0.7, "spurious_signal@c": 1}
    assert signal_of(floating, **moved, **common) == pytest.approx(signal_of(fixed, **common), rel=1e-9)
    assert expected_yields(floating, **moved, **common) == pytest.approx(expected_yields(fixed, **common), rel=1e-9)
    likelihood = Likelihood(floating)
    x = likelihood.nominal(2.0)
    x[likelihood.names.index("scale")] = 0.3
    assert_derivatives_match(likelihood, x, step=1e-5)


@either
def test_a_peak_may_be_a_formula(data):
    formula = "exp(-((x - position) / width)^2 / 2) * erfc(-skew * (x - position) / width / sqrt(2))"
    signal = PEAK | {"shape": "formula", "formula": formula, "free": {"skew": 2}, "yields": 5}
    model = spectrum(data, signal=signal, window=[-15, 3])
    by_hand = 5 * in_rows(stats.skewnorm(1.5, 125 * 1.005, 2).pdf, model)
    assert signal_of(model, skew=1.5, scale=1) == pytest.approx(by_hand, rel=1e-5, abs=1e-6)


def test_toys_need_no_events_of_a_formula():
    model = spectrum(DATA["unbinned"], {"envelope": [FORMULA, EXPONENTIAL]})
    on_nodes = without_events(model)
    rows = on_nodes.channels[0].n_bins
    assert max(step.size for step in on_nodes.channels[0].samples[-1].shape.steps) == rows
    assert expected_yields(on_nodes, tau=20) == pytest.approx(expected_yields(model, tau=20)[:rows], rel=1e-12)


def test_rebin_takes_a_list_of_edges():
    counts, new = np.histogram(EVENTS, EDGES)[0], [104, 110, 124, 126, 150]
    merged = np.histogram(EVENTS, new)[0].tolist()

    def channel(edges, counts):
        background = {"yields": counts, "mc_errors": np.sqrt(counts).tolist(), "uncertainties": {"n": "5%"}}
        return {"edges": edges, "observed": counts, "signal": PEAK, "backgrounds": {"b": background}}

    rebinned = model_of(channel(EDGES.tolist(), counts.tolist()) | {"rebin": new})
    assert limits(rebinned) == pytest.approx(limits(model_of(channel(new, merged))), rel=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rebin": [100, 111.2, 160]}, "rebin: 111.2 is not one of the edges. The nearest is 112"),
        ({"rebin": [100, 170]}, "170 is not one of the edges"),
        ({"rebin": [120, 110]}, "110 comes after 120"),
        ({"rebin": 1.5}, "give how many bins to merge"),
        ({"background": FORMULA | {"free": {}}}, "tau is unknown"),
        ({"background": FORMULA | {"free": {"tau": 9, "c": 1}}}, "free.c is not in the formula"),
        ({"background": FORMULA | {"free": {"tau": 9, "mass": 1}}}, "free.mass: that name has a meaning"),
        ({"background": FORMULA | {"free": {"tau": {"value": 9, "from": 10}}}}, "9 is not in the range"),
        ({"background": FORMULA | {"formula": "tau - x"}}, r"backgrounds.b: at x = 100.* must be a positive number"),
        ({"background": EXPONENTIAL | {"formula": "x"}}, "the shape formula, and no other"),
        ({"background": {"envelope": [FORMULA, FORMULA]}}, "two of the formulas have a parameter tau"),
        ({"background": {"envelope": [EXPONENTIAL]}}, "too few entries"),
        ({"background": {"sum": [EXPONENTIAL, {"shape": "dijet", "sqrt_s": 13}]}}, "sqrt_s is 13"),
        ({"signal": FORMULA}, "with a width"),
        ({"signal": PEAK | {"shape": "formula", "formula": "x - position"}}, "signal.formula is negative"),
        (
            {"signal": PEAK | {"shape": "crystal_ball", "low_tail": LOW | {"n_uncertainties": {"n": {"sigma": 3}}}}},
            "takes n = 3.5 to 1 or below",
        ),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        spectrum(DATA["binned"], **change)
