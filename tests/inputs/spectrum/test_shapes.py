from itertools import pairwise

import numpy as np
import pytest
from made_up import assert_derivatives_match
from made_up_spectra import expected_yields, falling_events, limits, model_of
from scipy import stats
from scipy.integrate import quad
from scipy.optimize import minimize
from scipy.special import kl_div, voigt_profile

from limitscan.likelihood.likelihood import Likelihood
from limitscan.statistics.asimov import Analysis

EDGES = np.array([100, 108, 116, 120, 123, 124.5, 126, 129, 134, 145, 160])
LOW, HIGH = {"alpha": 1.1, "n": 3.5}, {"alpha": 1.6, "n": 6}


def two_tails(x):
    z = (x - 125) / 2
    tail = LOW if z < 0 else HIGH
    return stats.crystalball.pdf(-abs(z), *tail.values()) / stats.crystalball.pdf(0, *tail.values())


PEAKS = {
    "gaussian": ({"shape": "gaussian"}, stats.norm(125, 2).pdf),
    "low tail": ({"shape": "crystal_ball", "low_tail": LOW}, stats.crystalball(1.1, 3.5, 125, 2).pdf),
    "high tail": (
        {"shape": "crystal_ball", "high_tail": HIGH},
        lambda x: stats.crystalball.pdf(250 - x, 1.6, 6, 125, 2),
    ),
    "two tails": ({"shape": "crystal_ball", "low_tail": LOW, "high_tail": HIGH}, two_tails),
    "breit_wigner": ({"shape": "breit_wigner"}, stats.cauchy(125, 1).pdf),
    "voigt": ({"shape": "voigt", "natural_width": 3}, lambda x: voigt_profile(x - 125, 2, 1.5)),
    "narrow voigt": ({"shape": "voigt", "natural_width": 0.004}, lambda x: voigt_profile(x - 125, 2, 0.002)),
    "wide voigt": ({"shape": "voigt", "natural_width": "40%"}, lambda x: voigt_profile(x - 125, 2, 25)),
}
FUNCTIONS = {
    "exponential": ({"order": 2}, [-0.1, 2e-4], lambda x, p: np.exp(p[0] * x + p[1] * x**2)),
    "power_law": ({}, [-5.0], lambda x, p: x ** p[0]),
    "dijet": (
        {"sqrt_s": 400},
        [4.0, 3.0, 0.3],
        lambda x, p: (1 - x / 400) ** p[0] / (x / 400) ** (p[1] + p[2] * np.log(x / 400)),
    ),
    "polynomial": ({"order": 2}, [-0.01, 3e-5], lambda x, p: 1 + p[0] * x + p[1] * x**2),
    "bernstein": ({"order": 2}, [3, 1, 2], lambda x, p: np.dot(p, stats.binom.pmf([0, 1, 2], 2, (x - 100) / 60))),
}
FLAT = {"b": {"shape": "polynomial", "order": 0}}


def in_bins(density, edges=EDGES):
    return np.array([quad(density, low, high)[0] for low, high in pairwise(edges)])


def binned(signal, backgrounds=FLAT, **rest):
    return {"edges": EDGES.tolist(), "observed": [5] * 10, "signal": signal, "backgrounds": backgrounds, **rest}


def signal_of(model, **parameters):
    return expected_yields(model, 1.0, **parameters) - expected_yields(model, 0.0, **parameters)


@pytest.mark.parametrize("name", PEAKS)
def test_a_peak_is_scipys_integrated_over_bins_or_taken_at_events(name):
    shape, density = PEAKS[name]
    area = quad(density, -np.inf, 125)[0] + quad(density, 125, np.inf)[0] if name == "two tails" else 1
    signal = {**shape, "width": "1.6%", "yields": 7}
    assert signal_of(model_of(binned(signal))) == pytest.approx(7 * in_bins(density) / area, rel=2e-5, abs=1e-12)
    model = model_of({"range": [100, 160], "observed": {"events": [124.0]}, "signal": signal, "backgrounds": FLAT})
    (channel,) = model.channels
    at_rows = np.array([density(x) for x in channel.positions]) * 7 / area
    assert signal_of(model) == pytest.approx(at_rows, rel=2e-5, abs=1e-12)
    assert signal_of(model) @ channel.weights == pytest.approx(7 * in_bins(density).sum() / area, rel=1e-4)


def test_scale_and_resolution_move_a_peak_but_not_a_natural_width():
    signal = {
        "shape": "voigt",
        "width": 2,
        "natural_width": 3,
        "scale_uncertainties": {"scale": "1%", "offset": {"sigma": 0.5}},
        "resolution_uncertainties": {"smear": {"up": "+20%", "down": "-10%"}},
    }
    model = model_of(binned(signal))
    for pulls, position, width in [
        ({"scale": 2}, 125 * 1.01**2, 2),
        ({"offset": -1, "smear": 1}, 124.5, 2.4),
        ({"smear": -1}, 125, 1.8),
    ]:
        wanted = in_bins(lambda x, at=position, width=width: voigt_profile(x - at, width, 1.5))
        assert signal_of(model, **pulls) == pytest.approx(wanted, rel=2e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_its_formula_integrated_over_bins(name):
    form, parameters, density = FUNCTIONS[name]
    background = {"b": {"shape": name, **form, "yields": 900, "parameters": parameters}}
    model = model_of(binned({"shape": "gaussian", "width": 2}, background), blind=True)
    wanted = in_bins(lambda x: density(x, parameters))
    assert expected_yields(model) == pytest.approx(900 * wanted / wanted.sum(), rel=1e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_fits_counts_of_its_own_form_exactly_from_a_poor_start(name):
    form, parameters, density = FUNCTIONS[name]
    counts = in_bins(lambda x: density(x, parameters))
    counts *= 1e6 / counts.sum()
    background = {"b": {"shape": name, **form, "yields": (3 * np.diff(EDGES)).tolist()}}
    model = model_of(binned({"shape": "gaussian", "width": 2}, background, observed=counts.tolist()))
    assert Analysis(model).data.at(0.0).nll == pytest.approx(0, abs=1e-3)


def test_a_steep_function_is_integrated_over_wide_bins():
    edges = np.geomspace(10, 3000, 9)
    counts = -np.diff(1e12 * edges**-3.5)
    channel = binned({"shape": "gaussian", "width": 9}, {"b": {"shape": "power_law"}})
    model = model_of(channel | {"edges": edges.tolist(), "observed": counts.tolist()})
    analysis = Analysis(model)
    assert analysis.likelihood.expected(analysis.data.at(0.0).x) == pytest.approx(counts, rel=1e-5)


def test_a_profile_is_that_of_a_direct_minimisation():
    edges = np.arange(100.0, 161, 3)
    counts = np.histogram(falling_events(2000), edges)[0]
    signal = {"shape": "gaussian", "width": 2, "scale_uncertainties": {"scale": "1%"}}
    channel = binned(signal, {"b": {"shape": "exponential"}}, spurious_signal=15)
    profile = Analysis(model_of(channel | {"edges": edges.tolist(), "observed": counts.tolist()})).data

    def nll(p, mu):
        total, slope, scale, spurious = p
        peak = np.diff(stats.norm.cdf(edges, 125 * 1.01**scale, 2))
        means = (mu + 15 * spurious) * peak - 2300 * total * np.diff(np.exp(-(edges - 100) * slope / 30))
        return kl_div(counts, means).sum() + (scale**2 + spurious**2) / 2

    for mu in (0.0, 60.0):
        assert profile.at(mu).nll == pytest.approx(minimize(nll, [1, 1, 0, 0], (mu,)).fun, abs=1e-5)


@pytest.mark.parametrize("unbinned", [False, True])
@pytest.mark.parametrize("seed", range(len(PEAKS)))
def test_derivatives_match_finite_differences(seed, unbinned):
    rng = np.random.default_rng(seed)
    name = list(FUNCTIONS)[seed % len(FUNCTIONS)]
    peak = {
        **list(PEAKS.values())[seed][0],
        "width": rng.uniform(1, 4),
        "yields": 20,
        "uncertainties": {"lumi": "5%"},
        "scale_uncertainties": {"scale": "1%", "both": {"up": "+0.5%", "down": "-0.2%"}},
        "resolution_uncertainties": {"smear": "15%", "both": "5%"},
    }
    template = {"yields": [3.0] * 10, "covariance": (0.2 + 0.3 * np.eye(10)).tolist()}
    channel = binned(peak, {"b": {"shape": name, **FUNCTIONS[name][0]}, "t": template}, spurious_signal=3)
    channel |= {"observed": {"events": falling_events(300, seed).tolist()}, "unbinned": unbinned}
    likelihood = Likelihood(model_of(channel | ({"interference": {**peak, "yields": -5}} if seed % 2 else {})))
    floating, x = [likelihood.mu_index, *likelihood.nuisances], likelihood.nominal(1.0)
    x[floating] += rng.uniform(-0.7, 0.7, len(floating))
    assert_derivatives_match(likelihood, x, step=1e-5)


def test_a_template_signal_on_a_function_equals_the_peak_that_it_holds():
    background = {"b": {"shape": "exponential"}}
    data = {"observed": {"events": falling_events(3000).tolist()}}
    template = np.diff(stats.norm.cdf(EDGES, 125, 2)).tolist()
    as_peak = limits(model_of(binned({"shape": "gaussian", "width": 2}, background, **data)))
    assert limits(model_of(binned(template, background, **data))) == pytest.approx(as_peak, rel=1e-4)


def test_a_spurious_signal_adds_to_the_error_in_quadrature():
    channel = binned({"shape": "gaussian", "width": 2}, observed=(1e6 * np.diff(EDGES)).tolist())
    sigma = limits(model_of(channel))[3] / 1.959964
    assert limits(model_of(channel | {"spurious_signal": 4000}))[3] == pytest.approx(1.96 * np.hypot(sigma, 4000), 1e-3)
