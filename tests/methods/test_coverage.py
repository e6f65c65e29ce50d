"""The coverage that toys measure, against closed forms and sums over outcomes."""

from math import exp, log

import numpy as np
import pytest
from made_up import count, gaussian, typed
from pytest import approx
from scipy.optimize import brentq
from scipy.stats import norm, poisson

import limitscan
from limitscan import cls_limit, coverage


def test_cls_overcovers_a_gaussian_measurement_by_the_known_amount_and_the_others_do_not():
    def threshold(mu):
        return brentq(lambda x: norm.logcdf(x - mu) - norm.logcdf(x) - log(0.05), -30, 30)

    for share in coverage(gaussian(0.3), mu=[1, 2, 4], toys=5000).details:
        known = norm.cdf(threshold(share.mu) - share.mu)
        assert share.asymptotic == approx(known, abs=3 * share.asymptotic_error)
        assert share.toys == approx(known, abs=0.006)
    for of, alpha in (("classical", 0.05), ("fc", 0.1)):
        found = coverage(gaussian(0.3), of=of, mu=1, toys=5000)
        assert found.least_coverage == approx(1 - alpha, abs=3 * found.least_coverage_error)
        assert (found.observed_ratio, found.message) == (approx(1, abs=3 * found.observed_ratio_error), "")


def test_without_background_the_formulae_exclude_two_events_though_none_is_seen_one_time_in_seven():
    found = coverage(count(0, 1e-6), mu=[1.5, 2, 3.2], toys=4000)
    assert [share.asymptotic for share in found.details] == approx([0, exp(-2), exp(-3.2)], abs=0.015)
    assert [share.toys for share in found.details] == approx([0, 0, exp(-3.2)], abs=0.01)
    assert (found.reference, found.observed_ratio) == ("exact", approx(1.92 / 3.00, abs=0.003))
    assert "exclude a true μ = 2 in 1" in found.message
    assert "exclude a true" in coverage(count(0, 1e-6)).message


def test_the_share_is_that_of_whole_limits_on_every_outcome():
    """A free background with a control region has no auxiliary measurement, so each outcome is a model of its own."""

    def model(n, m):
        def background(size):
            return {"b": {"yields": size, "uncertainties": {"norm": "free"}}}

        control = {"observed": m, "backgrounds": background(4)}
        return typed(sr={"observed": n, "signal": 1, "backgrounds": background(2)}, cr=control)

    outcomes = [(n, m) for n in range(7) for m in range(1, 12)]
    limits = np.array([cls_limit(model(*outcome), calculator="asymptotic").observed for outcome in outcomes])
    known = poisson.pmf(outcomes, [2 + 5, 4]).prod(axis=1) @ (limits < 5) + poisson.cdf(1, 7) * poisson.pmf(0, 4)
    (share,) = coverage(model(2, 4), mu=5, toys=8000, precision=0.1, expected="prefit").details
    assert share.asymptotic == approx(known, abs=3 * share.asymptotic_error)
    assert share.asymptotic_error < 0.1 * known


def test_blind_and_empty_models_get_what_they_can():
    channel = {"observed": 3, "signal": 2, "backgrounds": {"b": {"yields": 4, "uncertainties": {"norm": "20%"}}}}
    blind = coverage(limitscan.load({"channels": {"sr": channel}, "blind": True}).model(), toys=250, precision=0.1)
    assert (blind.observed, blind.observed_ratio, blind.expected_ratio) == (None, None, approx(1, abs=0.2))
    assert coverage(count(3, 4, 0)).status == "no_sensitivity"


def test_a_true_signal_must_be_positive():
    with pytest.raises(limitscan.InputError, match="mu"):
        coverage(count(3, 4), mu=0)
