import csv

import numpy as np
import pytest
from made_up import count, gaussian, interfering, typed
from pytest import approx
from scipy.optimize import brentq
from scipy.special import xlogy
from scipy.stats import gamma, norm, poisson

import limitscan
from limitscan import counting, discovery


def q0_of(n, b):
    return 2 * (xlogy(n, n / b) - n + b)


def test_expected_p_values_with_ties_are_those_of_the_median_count_for_every_seed():
    """Toys with 4, 5 and 6 events can all have the median q0, and with ties kept they differ by 0.2σ."""
    model = count(6, 3.3, 2, on_background="30%", on_signal="10%")
    sigmas = [discovery(model, seed=seed).expected_significance for seed in range(8)]
    assert np.ptp(sigmas) < 0.12
    cls = [limitscan.hypotest(model, 1.0, seed=seed).expected[2] for seed in range(8)]
    assert np.ptp(cls) < 0.05


@pytest.mark.parametrize(("n", "b"), [(6, 2.5), (1, 0.01), (45, 5), (1100, 1000)])
def test_one_count_gives_the_poisson_tail(n, b):
    result = discovery(count(n, b, signal=4))
    assert result.calculator == "exact"
    assert result.p0 == approx(poisson.sf(n - 1, b), rel=1e-8, abs=0)
    assert result.significance == approx(norm.isf(result.p0))
    assert result.expected_significance == approx(norm.isf(poisson.sf(poisson.median(b + 4) - 1, b)))


def test_the_formula_is_the_root_of_q0():
    result = discovery(count(130, 100, signal=20), calculator="asymptotic")
    assert (result.significance, result.expected_significance) == approx(np.sqrt([q0_of(130, 100), q0_of(120, 100)]))


@pytest.mark.parametrize("measured", [10.0, 50.0])
def test_a_huge_excess_is_finite_and_right(measured):
    result = discovery(gaussian(measured))
    assert (result.significance, result.p0) == approx((measured, norm.sf(measured)), rel=1e-4, abs=0)
    assert discovery(count(2000, 3)).significance == approx(np.sqrt(q0_of(2000, 3)), rel=1e-3)


@pytest.mark.parametrize("measured", [1.0, 10.0])
def test_toys_reach_any_significance(measured):
    result = discovery(gaussian(measured, 0.999), calculator="toys")
    assert (result.significance, result.expected_significance) == approx((measured, 1), abs=0.1)
    assert 0 < result.significance_error <= 0.02


@pytest.mark.parametrize("n", [7, 70])
def test_hybrid_toys_give_the_tail_averaged_over_the_constraint(n):
    """At n = 70 the excess is nearly 10 sigma, and owes most to a background that is 8 sigma high."""
    pulls = np.linspace(-8, 20, 4001)
    p0 = np.trapezoid(norm.pdf(pulls) * poisson.sf(n - 1, 2 * 1.3**pulls), pulls)
    result = discovery(count(n, 2, on_background="30%"), calculator="toys", nuisances="hybrid")
    assert result.significance == approx(norm.isf(p0), abs=0.06)


def test_hybrid_toys_with_a_control_count():
    means = np.linspace(0, 60, 4001)
    p0 = np.trapezoid(gamma.pdf(means, 21, scale=0.1) * poisson.sf(29, means), means)
    result = discovery(count(30, 2, on_background={"control_events": 20}), nuisances="hybrid")
    assert result.significance == approx(norm.isf(p0), abs=0.06)


@pytest.mark.parametrize("expected", ["postfit", "prefit"])
def test_frequentist_toys_agree_with_the_formula_for_many_events(expected):
    model = count(1700, 1000, signal=300, on_background="5%")
    toys, formula = (discovery(model, calculator=name, expected=expected) for name in ("toys", "auto"))
    assert (toys.nuisances, formula.calculator) == ("frequentist_ties", "asymptotic")
    assert formula.significance > 9
    assert toys.significance == approx(formula.significance, abs=0.08)
    assert toys.expected_significance == approx(formula.expected_significance, abs=0.15)


def test_the_sum_over_two_bins_agrees_with_toys():
    model = typed(sr={"observed": [9, 4], "signal": [3, 3], "backgrounds": {"b": [3, 0.2]}})
    exact, toys = discovery(model), discovery(model, calculator="toys")
    assert exact.calculator == "exact"
    assert toys.significance == approx(exact.significance, abs=0.06)
    assert toys.expected_significance == approx(exact.expected_significance, abs=0.2)


@pytest.mark.parametrize(("n", "b"), [(2, 6), (7, 6), (30, 6)])
def test_the_best_fit_interval_may_go_below_zero(n, b):
    ends = [brentq(lambda mean: q0_of(n, mean) - 1, *side) for side in ((1e-3, n), (n, 100))]
    result = discovery(count(n, b, signal=2))
    assert (result.mu_hat, result.mu_hat_low, result.mu_hat_high) == approx((np.array([n, *ends]) - b) / 2, abs=2e-3)


def test_no_event_is_no_excess_and_the_fit_stops_at_zero_events():
    result = discovery(count(0, 3))
    assert (result.p0, result.significance) == (0.5, 0)
    assert (result.mu_hat, result.mu_hat_low, result.mu_hat_high) == approx((-3, -3, -2.5), abs=2e-3)


@pytest.mark.parametrize("uncertainty", [None, "10%"])
def test_one_event_without_background_is_certain(uncertainty):
    result = discovery(count(1, 0, signal=2, on_signal=uncertainty))
    assert (result.p0, result.significance, result.expected_significance) == (0, np.inf, np.inf)


def test_interference_keeps_mu_positive():
    result = discovery(interfering([126, 252]), calculator="asymptotic")  # the means at mu = 4
    assert result.mu_hat == approx(4, rel=1e-3)
    assert 0 < result.mu_hat_low < 4 < result.mu_hat_high
    assert result.significance == approx(np.sqrt(q0_of(126, 100) + q0_of(252, 200)), rel=1e-4)
    assert discovery(interfering([101, 199])).mu_hat_low == 0


@pytest.mark.parametrize("uncertainty", [None, "20%"])
def test_a_blind_model_has_only_an_expected_significance(uncertainty):
    result = discovery(counting(observed=None, background=2, signal=6, background_uncertainty=uncertainty))
    assert {result.p0, result.significance, result.q0, result.mu_hat, result.mu_hat_low, result.mu_hat_high} == {None}
    assert 2.5 < result.expected_significance < 3.1


def test_significances_agree_with_combine(reference):
    with (reference / "combine" / "expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["significance"]]
    assert len(rows) > 50
    for row in rows:
        card = {"datacard": str(reference / "combine" / row["card"])}
        model = limitscan.load({"points": {"mass": [int(row["mass"])]}, "channels": {"card": card}}).model(
            mass=int(row["mass"])
        )
        assert discovery(model, calculator="asymptotic").significance == approx(float(row["significance"]), abs=0.02), (
            row
        )
