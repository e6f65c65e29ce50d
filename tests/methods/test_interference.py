"""One count whose mean is b + a √μ + s μ, against sums over its outcomes."""

import numpy as np
import pytest
from made_up_spectra import model_of
from scipy.special import ndtr
from scipy.stats import poisson

import limitscan
from limitscan import InputError

# observed, b, a, s
CANCELLING = [(n, 100, -100, 50) for n in (70, 92, 103, 130)] + [(100, 100, 60, -30)]
FEW_EVENTS = [(5, 6, -9, 4), (3, 4, -4, 1)]
LOWERING = [(3, 4, 0, -2), (6, 4, 0, -2), (85, 100, 0, -20), (100, 100, -20, 0)]
MU = np.linspace(0.002, 5.5, 4000) ** 2


def count(observed, b, a, s, **uncertainties):
    background = {"yields": b, "uncertainties": uncertainties}
    return model_of(
        {"observed": observed, "signal": s, "backgrounds": {"b": background}} | ({"interference": a} if a else {})
    )


def edges_of(excluded):
    return MU[np.flatnonzero(np.diff(excluded))]


def means(b, a, s):
    return np.maximum(b + a * np.sqrt(MU) + s * MU, 1e-12)


def cls_edges(n, b, a, s):
    mean = means(b, a, s)
    cls = np.where(mean > b, poisson.cdf(n, mean) / poisson.cdf(n, b), poisson.sf(n - 1, mean) / poisson.sf(n - 1, b))
    return edges_of(cls < 0.05)


def fc_edges(n, b, a, s):
    mean, counts = means(b, a, s), np.arange(2 * b + 40)[:, None]
    log_p = poisson.logpmf(counts, mean)
    rank = log_p - poisson.logpmf(counts, np.clip(counts, mean.min(), mean.max()))
    return edges_of(((np.exp(log_p) * (rank > rank[n])).sum(axis=0) > 0.9) | (mean > 2 * b + 10))


def found_edges(limit, curve="observed"):
    table = limit.tables().get("excluded_mu")
    if not table:
        return [end for end in (limit.lower, limit.observed) if end]
    rows = zip(table["curve"], table["mu_low"], table["mu_high"], strict=True)
    return [edge for name, *ends in rows if name == curve for edge in ends if 0 < edge < np.inf]


def assert_close(found, wanted, tolerance):
    """Edges are compared in √μ, on the scale of the last one: the first may lie very near 0."""
    assert np.sqrt(found) == pytest.approx(np.sqrt(wanted), abs=tolerance * np.sqrt(wanted[-1]) + 0.002)


@pytest.mark.parametrize("case", CANCELLING + FEW_EVENTS + LOWERING)
def test_exact_sums_find_every_edge(case):
    assert_close(found_edges(limitscan.cls_limit(count(*case), calculator="exact")), cls_edges(*case), 0.001)
    assert_close(found_edges(limitscan.fc_interval(count(*case), calculator="exact")), fc_edges(*case), 0.002)


@pytest.mark.parametrize("case", CANCELLING + LOWERING[2:])
def test_asymptotic_formulae_find_every_edge_with_many_events(case):
    assert_close(found_edges(limitscan.cls_limit(count(*case), calculator="asymptotic")), cls_edges(*case), 0.025)
    assert_close(found_edges(limitscan.fc_interval(count(*case), calculator="asymptotic")), fc_edges(*case), 0.045)


@pytest.mark.parametrize("case", [CANCELLING[2], FEW_EVENTS[0], LOWERING[0]])
def test_toys_find_every_edge(case):
    assert_close(found_edges(limitscan.cls_limit(count(*case), calculator="toys")), cls_edges(*case), 0.025)
    assert_close(found_edges(limitscan.fc_interval(count(*case), calculator="toys")), fc_edges(*case), 0.025)


@pytest.mark.parametrize("case", [FEW_EVENTS[0], LOWERING[0]])
def test_a_small_uncertainty_changes_little(case):
    limit = limitscan.cls_limit(count(*case, rate="1%"))
    assert limit.calculator == "toys"
    assert_close(found_edges(limit), cls_edges(*case), 0.025)


def test_toys_stay_physical_where_only_an_uncertainty_keeps_a_yield_positive():
    model = count(3, 4, 0, -2, rate="20%")
    limit = limitscan.cls_limit(model)
    assert limit.nuisances == "frequentist_ties"
    assert limit.observed == pytest.approx(limitscan.cls_limit(model, calculator="asymptotic").observed, rel=0.08)
    with pytest.raises(limitscan.FitError, match="below zero"):
        limitscan.cls_limit(model, nuisances="hybrid")


@pytest.mark.parametrize(("calculator", "tolerance"), [("asymptotic", 1e-3), ("toys", 0.02)])
def test_a_gaussian_measurement_has_closed_forms_for_the_data_and_the_bands(calculator, tolerance):
    model = model_of({"observed": 0.7, "sigma": 1, "signal": 5, "interference": -10})
    limit, shift = limitscan.cls_limit(model, calculator=calculator), 5 * MU - 10 * np.sqrt(MU)
    for curve, towards in {
        "observed": 0.7 * np.sign(shift),
        "expected_m1": -1,
        "expected": 0,
        "expected_p2": 2,
    }.items():
        assert_close(found_edges(limit, curve), edges_of(ndtr(towards - abs(shift)) < 0.05 * ndtr(towards)), tolerance)


def test_the_limit_is_the_last_crossing_and_says_so():
    limit = limitscan.cls_limit(count(103, 100, -100, 50))
    assert limit.observed == pytest.approx(cls_edges(103, 100, -100, 50)[-1], rel=2e-3)
    assert "several ranges" in limit.message
    assert limit.cls_observed == pytest.approx(poisson.sf(102, 50) / poisson.sf(102, 100), rel=1e-2)


@pytest.mark.parametrize("calculator", ["exact", "asymptotic", "toys"])
def test_a_limit_stops_where_the_yield_is_used_up(calculator):
    limit = limitscan.cls_limit(count(0, 4, 0, -2), calculator=calculator)
    assert limit.observed == pytest.approx(2, rel=0.015)
    assert "used up" in limit.message


def test_interference_cannot_remove_more_than_there_is():
    with pytest.raises(InputError, match=r"negative around μ = 2\.25"):
        count(5, 6, -12, 4)
