import numpy as np
import pytest
from pytest import approx
from scipy.stats import kstest, norm, poisson

import limitscan
from limitscan import look_elsewhere

CENTRES = np.arange(60) + 0.5


def models_of(masses, channel):
    scan = limitscan.load({"points": {"mass": list(masses)}, "channels": {"sr": channel}})
    return [scan.model(mass=mass) for mass in masses]


def bump_hunt(observed, background, masses=range(6, 55), width=1.5):
    signal = {mass: (5 * norm.pdf(CENTRES, mass, width)).round(6).tolist() for mass in masses}
    sample = {"yields": background.tolist(), "uncertainties": {"norm": "free"}}
    return models_of(masses, {"observed": observed.tolist(), "signal": signal, "backgrounds": {"b": sample}})


def separate_bins(observed, background):
    signal = {mass: row.tolist() for mass, row in enumerate(np.eye(len(observed)))}
    return models_of(signal, {"observed": observed, "signal": signal, "backgrounds": {"b": [background] * len(signal)}})


def smallest(results):
    return min(results, key=lambda result: result.global_p0)


@pytest.mark.parametrize("excess", [250, 700])
def test_independent_bins_multiply_the_p_value(excess):
    models = separate_bins([10_000 + excess] + [10_000] * 9, 10_000)
    local, (found, flat, *_) = limitscan.discovery(models[0], calculator="asymptotic"), look_elsewhere(models)
    assert found.global_p0 == approx(-np.expm1(10 * np.log1p(-local.p0)), rel=0.15, abs=0)
    assert found.global_from == ("toys" if excess == 250 else "upcrossings")
    assert flat.global_p0 == 1


@pytest.mark.parametrize(("n", "tolerance"), [(3, 0.15), (9, 0.35)])
def test_so_do_nearly_empty_bins(n, tolerance):
    found = look_elsewhere(separate_bins([n] + [0] * 7, 0.4))[0]
    assert found.global_p0 == approx(1 - poisson.cdf(n - 1, 0.4) ** 8, rel=tolerance, abs=0)


def test_equal_signals_are_one_trial():
    channel = {"observed": 1080, "signal": {1: 1, 2: 5, 3: 20}, "backgrounds": {"b": 1000}}
    models = models_of([1, 2, 3], channel)
    assert smallest(look_elsewhere(models)).global_p0 == approx(limitscan.discovery(models[0]).p0, rel=0.2)


@pytest.mark.parametrize(
    "channel",
    [
        {"observed": {1: 3, 2: 5}, "signal": 1, "backgrounds": {"b": 2}},
        {"observed": 0, "signal": 1, "backgrounds": {"b": {1: 0.2, 2: 0.1}}},
    ],
)
def test_points_with_data_of_their_own_have_no_global_value(channel):
    for result in look_elsewhere(models_of([1, 2], channel)):
        assert result.global_p0 is None
        assert "do not share their data" in result.global_message


@pytest.mark.parametrize(("calculator", "toys"), [("asymptotic", 40_000), ("toys", 8000)])
def test_upcrossings_agree_with_toys_below_one_in_ten(calculator, toys):
    background = 400 * np.exp(-CENTRES / 40)
    models = bump_hunt(np.round(background + 105 * norm.pdf(CENTRES, 30, 1.5)), background)
    rare = [r for r in look_elsewhere(models, calculator=calculator, global_toys=toys) if r.global_p0_toys < 0.1]
    assert len(rare) >= 1
    for result in rare:
        assert result.global_p0_upcrossings == approx(result.global_p0_toys, rel=0.15, abs=2 * result.global_p0_error)


def sliding_window(rng, signal):
    observed = rng.poisson(900 * np.exp(-CENTRES / 50) + signal * norm.pdf(CENTRES, 30, 1)).tolist()
    channel = {
        "edges": {"from": 0, "to": 60, "step": 1},
        "window": [-10, 10],
        "observed": observed,
        "signal": {"shape": "gaussian", "width": 1},
        "backgrounds": {"b": {"shape": "polynomial", "order": 2}},
    }
    return models_of(range(15, 46), channel)


@pytest.mark.slow
def test_global_p_values_of_a_sliding_window_are_uniform():
    rng = np.random.default_rng(2)
    p_values = [smallest(look_elsewhere(sliding_window(rng, 0), global_toys=2000)).global_p0 for _ in range(120)]
    assert kstest(p_values, "uniform").pvalue > 0.01


def test_linearised_toys_agree_with_fitted_ones_in_a_sliding_window():
    models = sliding_window(np.random.default_rng(5), 260)
    linear, fitted = look_elsewhere(models), look_elsewhere(models, calculator="toys", global_toys=1000)
    assert smallest(linear).global_p0 < 0.5
    assert [r.global_p0_toys for r in linear] == approx([r.global_p0_toys for r in fitted], abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("events", "data_sets"), [(400, 200), (3, 100)])
def test_global_p_values_are_uniform_without_signal(events, data_sets):
    rng, background = np.random.default_rng(1), events * np.exp(-CENTRES / 40)
    p_values = [
        smallest(look_elsewhere(bump_hunt(rng.poisson(background), background, range(8, 54, 3)), global_toys=400))
        for _ in range(data_sets)
    ]
    assert kstest([result.global_p0_toys for result in p_values], "uniform").pvalue > 0.01


def test_a_covariance_that_follows_the_prediction_has_no_toys():
    def model(signal):
        channel = {"observed": [14, 9], "signal": signal, "backgrounds": {"b": [10, 8]}, "sigma": 2}
        channel["fractional_covariance"] = {"matrix": [[0.01, 0.005], [0.005, 0.01]]}
        return limitscan.load({"channels": {"c": channel}}).model()

    found = limitscan.look_elsewhere([model([2, 1]), model([1, 2])], calculator="asymptotic")[0]
    assert found.global_p0 is None
    assert "the covariance of c follows the prediction" in found.global_message
