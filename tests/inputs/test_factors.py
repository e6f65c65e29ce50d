"""`factors`, `basis`, declared parameters, and a covariance that follows the prediction."""

import numpy as np
import pytest
from made_up_spectra import expected_yields
from pytest import approx

import limitscan

COUNTS = {"observed": [30, 22], "signals": {"ggH": [5, 1], "qqH": [1, 4], "WH": [1, 1]}, "backgrounds": {"b": [20, 15]}}


def load(channel, parameters, **rest):
    return limitscan.load({"channels": {"c": channel}, "parameters": parameters, **rest})


def test_the_first_match_replaces_mu_and_may_use_axes():
    factors = {"ggH": "k^2 * mass / 100", "q*": "mu * k", "*H": 1, "b": "1 + k / 10"}
    model = load(COUNTS | {"factors": factors}, {"k": {}}, points={"mass": [200]}).model()
    assert expected_yields(model, mu=3, k=2) == approx([8 * 5 + 6 + 1 + 24, 8 + 6 * 4 + 1 + 18])


@pytest.mark.parametrize("method", [limitscan.cls_limit, limitscan.fc_interval, limitscan.bayes_limit])
@pytest.mark.parametrize("freeze", [[], ["r_ggH"]])
def test_a_limit_on_one_parameter_is_that_of_the_model_typed_with_mu(method, freeze):
    ranges = {"r_ggH": {"from": 0, "to": 10}, "r_qqH": {"from": -3}}
    model = load(COUNTS | {"factors": {"ggH": "r_ggH", "qqH": "r_qqH", "WH": 1}}, ranges).model()
    backgrounds = {"b": [21, 16], "ggH": {"yields": [5, 1], "uncertainties": {"r_ggH": "free"}}}
    typed = load(
        {"observed": [30, 22], "signal": [1, 4], "backgrounds": backgrounds}, {"r_ggH": ranges["r_ggH"]}
    ).model()
    settings = {"calculator": "asymptotic", "freeze": freeze}
    found, wanted = method(model, poi="r_qqH", **settings), method(typed, **settings)
    assert [found.observed, *found.expected] == approx([wanted.observed, *wanted.expected], rel=0.01)


@pytest.mark.parametrize("terms", [["kt^4", "kl * kt^3", "kl^2 * kt^2"], []])
def test_a_basis_gives_the_yield_at_any_coupling(terms):
    def squared_amplitude(kl, kt):
        return (np.array([3, 2]) * kt ** (1 + bool(terms)) - np.array([1.5, 0.4]) * kl * kt ** bool(terms)) ** 2

    points = [(0, 1), (1, 1), (5, 1)] + [(2, 0), (1, 2), (3, -1), (4, 3)] * (not terms)
    samples = {f"s{k}": {"kl": kl, "kt": kt} for k, (kl, kt) in enumerate(points)}
    signals = {name: squared_amplitude(**point).tolist() for name, point in samples.items()}
    channel = COUNTS | {"signals": signals, "basis": {"samples": samples, "terms": terms}}
    model = load(channel, {"kl": {}, "kt": {}}).model()
    assert expected_yields(model, mu=2, kl=-3, kt=1.2) == approx(2 * squared_amplitude(-3, 1.2) + [20, 15])
    on_axis = load(channel, {"kt": {"value": 1.2, "fixed": True}}, points={"kl": [-3]}).model()
    assert expected_yields(on_axis, mu=2) == approx(2 * squared_amplitude(-3, 1.2) + [20, 15])


@pytest.mark.parametrize(
    ("more", "methods", "words"),
    [
        ({"factors": {"ggh": "k", "qqH": "k"}}, {}, "factors: ggh matches nothing"),
        ({"factors": {"ggH": "kk"}}, {}, "kk is not declared"),
        ({"factors": {"ggH": "k +"}}, {}, "factors.ggH: in the formula"),
        ({"factors": {"ggH": 2}}, {}, "no parameter k"),
        ({"factors": {"*H": "k"}}, {"cls": {}}, "replaced mu on every signal"),
        ({"factors": {"ggH": "k"}}, {"cls": {"poi": "k"}}, "mu scales a process too"),
        ({"basis": {"samples": {"ggH": {"k": 0}, "qqH": {"k": 1}}}}, {}, "3 terms need as many samples"),
        ({"basis": {"samples": {"ggH": {"k": 0}, "qqH": {"k": 1}, "WH": {"k": 1}}}}, {}, "cannot tell the terms apart"),
    ],
)
def test_a_slip_is_refused(more, methods, words):
    with pytest.raises(limitscan.InputError, match=words):
        load(COUNTS | more, {"k": {}}, **({"methods": methods} if methods else {}))


FRACTIONAL = np.array([[0.04, 0.01], [0.01, 0.02]])


@pytest.mark.parametrize("fixed", [{}, {"sigma": [2, 3]}, {"covariance": [[4, 2], [2, 9]]}])
def test_a_covariance_that_follows_the_prediction(fixed):
    errors = {"fractional_covariance": {"matrix": FRACTIONAL.tolist(), "poisson": ["ggH", "b"]}, **fixed}
    model = load(COUNTS | errors | {"factors": {"ggH": "k^2"}}, {"k": {}}).model()

    def by_hand(mu, k):
        counted = k * k * np.array([5, 1]) + [20, 15]
        total, constant = (
            counted + mu * np.array([2, 5]),
            fixed.get("covariance", np.diag(fixed.get("sigma", [0, 0])) ** 2),
        )
        covariance, residual = constant + FRACTIONAL * np.outer(total, total) + np.diag(counted), total - [30, 22]
        return (residual @ np.linalg.solve(covariance, residual) + np.linalg.slogdet(covariance)[1]) / 2

    places = [(0, 0), (1, 1), (5, 0.5), (0.3, -3)]
    offsets = [limitscan.fit(model, fixed={"mu": mu, "k": k}).nll - by_hand(mu, k) for mu, k in places]
    assert np.ptp(offsets) < 1e-3
    with pytest.raises(limitscan.InputError, match="follows the prediction"):
        limitscan.confidence_region(model, over=["mu", "k"])


def test_methods_that_such_a_covariance_would_mislead_are_refused_before_any_fit():
    channel = COUNTS | {"fractional_covariance": {"matrix": FRACTIONAL.tolist()}}
    for method, settings in {"cls": {}, "bias": {"generate": {"shape": "exponential"}}}.items():
        with pytest.raises(limitscan.InputError, match=rf"methods\.{method}: .* no toys"):
            load(channel, {}, methods={method: settings})
    two = {"baseline": "ggH", "alternative": "qqH", "calculator": "asymptotic"}
    with pytest.raises(limitscan.InputError, match="both signals under each hypothesis"):
        load(channel, {}, methods={"two_hypotheses": two})
