"""The F-test and the bias study."""

import numpy as np
import pytest
from made_up_spectra import falling_events, model_of
from scipy.stats import chi2, f, norm

import limitscan
from limitscan import InputError

EDGES = np.linspace(100, 160, 61)
X = (EDGES[:-1] - 129.5) / 30


def spectrum(counts, background, **rest):
    peak = {"shape": "gaussian", "width": 2}
    channel = {"edges": EDGES.tolist(), "observed": counts.tolist(), "signal": peak, "backgrounds": {"b": background}}
    return model_of(channel, **rest)


@pytest.mark.parametrize(
    ("coefficients", "order"), [([1], 0), ([1, -0.4], 1), ([1, 0, 0.3], 2), ([1, -0.4, 0, 0.2], 3)]
)
def test_the_f_test_finds_the_order_that_made_the_data(coefficients, order):
    counts = 1e4 * np.polynomial.polynomial.polyval(X, coefficients)
    assert limitscan.f_test(spectrum(counts, {"shape": "bernstein", "order": 1})).orders == {"c": order}


def test_with_many_events_the_statistics_are_those_of_least_squares():
    counts = np.random.default_rng(1).poisson(1e7 * (1 + 2e-4 * X**2))
    squares = [np.polyfit(X, counts, order, w=counts**-0.5, full=True)[1][0] for order in (1, 2)]
    step = limitscan.f_test(spectrum(counts, {"shape": "polynomial", "order": 1})).steps[1]
    statistic = (squares[0] - squares[1]) / (squares[1] / 57)
    assert (step.deviance, step.degrees_of_freedom, step.f) == pytest.approx((squares[0], 58, statistic), rel=5e-3)
    assert step.p_value == pytest.approx(chi2.sf(squares[0] - squares[1], 1), rel=0.02)
    assert step.f_p_value == pytest.approx(f.sf(statistic, 1, 57), rel=0.02)


def test_the_f_test_takes_events():
    channel = {"range": [100, 160], "observed": {"events": falling_events(2000).tolist()}}
    channel |= {"signal": {"shape": "gaussian", "width": 2}, "backgrounds": {"b": {"shape": "exponential"}}}
    assert limitscan.f_test(model_of(channel)).orders == {"c": 1}


@pytest.mark.parametrize("inject", [0, 800])
def test_a_function_that_can_follow_the_truth_has_unit_pulls(inject):
    model = spectrum(1e4 * np.exp(-X), {"shape": "exponential", "order": 2})
    bias = limitscan.bias_study(model, generate={"shape": "exponential"}, inject=inject)
    assert bias.asimov_pull == pytest.approx(0, abs=2e-3)
    assert bias.median_pull == pytest.approx(0, abs=3 * bias.pull_error)
    assert bias.pull_width == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("blind", [False, True])
def test_the_false_signal_is_the_projection_of_what_the_function_misses(blind):
    counts = 1e6 * (1 - 0.002 * X**2)
    model = spectrum(counts, {"shape": "polynomial", "order": 2, "yields": counts.tolist()}, blind=blind)
    bias = limitscan.bias_study(
        model, generate={"shape": "bernstein", "order": 2}, fit={"shape": "bernstein", "order": 1}
    )
    design = np.array([np.diff(norm.cdf(EDGES, 125, 2)), X**0, X]).T
    events, sigma = np.linalg.lstsq(design, counts)[0][0], 1e3 * np.linalg.inv(design.T @ design)[0, 0] ** 0.5
    assert (bias.spurious_events, bias.asimov_pull) == pytest.approx((events, events / sigma), rel=5e-3)
    assert bias.median_pull == pytest.approx(events / sigma, abs=3 * bias.pull_error)


def test_a_study_that_cannot_run_is_refused_when_the_config_is_read():
    counts, line = 0 * X + 50, {"shape": "bernstein", "order": 1}
    with pytest.raises(InputError, match="no background is a free function"):
        spectrum(counts, counts.tolist(), methods={"f_test": {}})
    with pytest.raises(InputError, match="needs data"):
        spectrum(counts, line | {"yields": counts.tolist()}, methods={"f_test": {}}, blind=True)
    with pytest.raises(InputError, match="bias: the range reaches 160, but sqrt_s is 13"):
        spectrum(counts, line, methods={"bias": {"generate": {"shape": "dijet", "sqrt_s": 13}}})
