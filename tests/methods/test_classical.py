import numpy as np
import pytest
from made_up import count, gaussian, interfering, typed
from pytest import approx
from scipy.optimize import brentq
from scipy.stats import chi2, norm, poisson

from limitscan import classical_interval, cls_limit, counting, fc_interval, hypotest


def two_bins(observed, background, signal=(1, 1.00001)):
    """Return two bins whose s/b differs so little that their sum says all, yet enough to be summed over separately."""
    return typed(sr={"observed": observed, "signal": list(signal), "backgrounds": {"b": [background / 2] * 2}})


@pytest.mark.parametrize("n", [0, 1, 4, 25, 900])
@pytest.mark.parametrize("cl", [0.6827, 0.95])
def test_central_intervals_are_garwoods(n, cl):
    interval = classical_interval(count(n, 0), side="central", cl=cl)
    assert interval.lower == approx(chi2.ppf((1 - cl) / 2, 2 * n) / 2 if n else 0, rel=1e-8)
    assert interval.upper == approx(chi2.ppf((1 + cl) / 2, 2 * n + 2) / 2, rel=1e-8)
    assert interval.calculator == "exact"


def test_no_event_on_three_expected_is_empty_only_for_the_classical_method():
    model = count(0, 3)
    empty = classical_interval(model, cl=0.9)
    assert (empty.status, empty.observed) == ("empty", 0)
    assert cls_limit(model, cl=0.9).observed == approx(2.30, abs=0.005)
    assert fc_interval(model).upper == approx(1.08, abs=0.005)


@pytest.mark.parametrize(("calculator", "tolerance"), [("auto", 0.01), ("toys", 0.06)])
def test_a_lower_limit_from_two_like_bins(calculator, tolerance):
    limit = classical_interval(two_bins([7, 5], 2), side="lower", calculator=calculator)
    assert limit.lower == approx((chi2.ppf(0.05, 24) / 2 - 2) / 2, rel=tolerance)


def test_a_lower_limit_has_no_upper_end():
    limit = classical_interval(count(9, 2, signal=2), side="lower")
    assert limit.lower == approx((chi2.ppf(0.05, 18) / 2 - 2) / 2)
    assert (limit.upper, limit.expected, limit.status, limit.message) == (np.inf, None, "ok", "")


@pytest.mark.parametrize(("calculator", "tolerance"), [("exact", 1e-6), ("toys", 0.05)])
@pytest.mark.parametrize("mid_p", [False, True])
def test_tails_with_and_without_mid_p(calculator, tolerance, mid_p):
    n, b, half = 8, 1.5, 0.5 * mid_p
    upper = brentq(lambda s: poisson.cdf(n, s + b) - half * poisson.pmf(n, s + b) - 0.05, 0, 50)
    lower = brentq(lambda s: poisson.sf(n - 1, s + b) - half * poisson.pmf(n, s + b) - 0.05, 0, 50)
    interval = classical_interval(count(n, b), side="central", cl=0.9, mid_p=mid_p, calculator=calculator)
    assert (interval.lower, interval.upper) == approx((lower, upper), rel=tolerance)


@pytest.mark.parametrize("mid_p", [False, True])
def test_a_sum_over_two_like_bins_gives_the_one_counts_interval(mid_p):
    settings = {"side": "central", "cl": 0.9, "mid_p": mid_p}
    summed, one = classical_interval(two_bins([5, 3], 2), **settings), classical_interval(count(8, 2, 2), **settings)
    assert summed.calculator == "exact"
    assert (summed.lower, summed.upper, *summed.expected) == approx((one.lower, one.upper, *one.expected), rel=0.01)


@pytest.mark.parametrize(("calculator", "tolerance"), [("auto", 1e-3), ("toys", 0.15)])
@pytest.mark.parametrize("measured", [-2.5, -1.0, 0.5, 4.0])
def test_gaussian_intervals_are_the_textbooks(measured, calculator, tolerance):
    interval = classical_interval(gaussian(measured), side="central", cl=0.9, calculator=calculator)
    ends = np.maximum(measured + norm.ppf([0.05, 0.95]), 0)
    assert (interval.lower, interval.upper) == approx(ends, abs=tolerance)
    assert interval.expected == approx(np.maximum(np.arange(-2, 3) + norm.ppf(0.95), 0), abs=1.5 * tolerance)
    assert interval.status == ("empty" if measured < -1.645 else "ok")


def test_with_nuisance_parameters_the_upper_limit_is_where_clsb_is_alpha():
    model = counting(observed=95, background=100, background_uncertainty="10%")
    assert hypotest(model, mu=classical_interval(model).observed).clsb == approx(0.05, rel=1e-3)


def test_toys_and_formulae_agree_with_many_events():
    model = counting(observed=140, background=100, background_uncertainty="8%")
    toys, formulae = (classical_interval(model, side="central", calculator=name) for name in ("toys", "asymptotic"))
    assert (toys.lower, toys.upper) == approx((formulae.lower, formulae.upper), abs=2)


def test_interference_gives_an_upper_limit_below_that_of_cls():
    model = interfering([105, 230])
    classical, cls = (method(model, calculator="asymptotic") for method in (classical_interval, cls_limit))
    assert classical.observed <= cls.observed
    assert 0 < classical.expected[2] < cls.expected[2]


@pytest.mark.parametrize(("calculator", "tolerance"), [("auto", 1e-3), ("toys", 0.1)])
def test_the_power_constraint_of_a_gaussian(calculator, tolerance):
    """arXiv:1105.3166, section 4: with a power of Phi(-1), no limit falls below 0.64 sigma."""
    limit = classical_interval(gaussian(-2.0), power=norm.cdf(-1), calculator=calculator)
    assert limit.observed == limit.expected[0] == approx(0.645, abs=tolerance)
    assert (limit.observed_unconstrained, limit.status) == (0, "ok")
    untouched = classical_interval(gaussian(0.3), power=0.16, calculator=calculator)
    assert untouched.observed == untouched.observed_unconstrained == approx(1.945, abs=tolerance)


def test_the_power_constraint_of_a_count_is_the_limit_at_that_quantile():
    quantile = poisson.ppf(0.16, 9)
    limit = fc_interval(count(2, 9), power=0.16)
    assert limit.observed == approx(fc_interval(count(quantile, 9)).upper)
    assert limit.observed_unconstrained == fc_interval(count(2, 9)).upper < limit.observed


def test_a_limit_beyond_the_physical_bound_excludes_nothing():
    limit = cls_limit(count(3, 3, signal=4.5), mu_max=1)
    assert (limit.observed, limit.status) == (1, "no_sensitivity")
    assert limit.expected[0] == cls_limit(count(3, 3, signal=4.5)).expected[0] < 1 == limit.expected[2]
    assert classical_interval(count(20, 3), side="central", mu_max=5).status == "empty"
