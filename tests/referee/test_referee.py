"""The referee itself, against closed forms, Feldman and Cousins' tables, and plain grids."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from referee import generators, sums
from referee.fits import Profile
from referee.formulae import Formulae
from referee.posterior import bayes_limit
from referee.search import Channel, Effect, Sample, Search


def count(observed, background, *effects, covariance=None):
    samples = [Sample("sig", [1.0], scaling="signal"), Sample("bkg", [background], list(effects))]
    return Search("count", [Channel("sr", [observed], samples, covariance=covariance)])


def poisson_cls(observed, background):
    def cls(signal):
        return stats.poisson.cdf(observed, background + signal) / stats.poisson.cdf(observed, background)

    return optimize.brentq(lambda signal: cls(signal) - 0.05, 0, 100)


@pytest.mark.parametrize("measured", [-2.5, -0.5, 0, 1, 4])
def test_a_gaussian_has_the_closed_forms(measured):
    referee = Formulae(count(measured, 0, covariance=[[1]]))
    x = np.r_[measured, -2:3]
    right = x + stats.norm.isf(0.05 * stats.norm.cdf(x))
    assert referee.ends(referee.cls, 0.05)[:, 1] == pytest.approx(right, rel=1e-3)
    assert referee.ends(referee.clsb, 0.05)[:, 1] == pytest.approx(np.maximum(x + 1.6449, 0), abs=2e-3)
    assert bayes_limit(referee) == pytest.approx(right[0], rel=2e-3)
    assert referee.significance() == pytest.approx(max(measured, 0), abs=1e-3)
    referee.statistic = "tevatron"
    assert referee.ends(referee.cls, 0.05)[:, 1] == pytest.approx(right, rel=1e-3)


@pytest.mark.parametrize(
    ("measured", "ends"), [(-2, (0, 0.40)), (0, (0, 1.64)), (1.5, (0.22, 3.14)), (3, (1.37, 4.64))]
)
def test_feldman_and_cousins_table_x(measured, ends):
    referee = Formulae(count(measured, 0, covariance=[[1]]))
    assert referee.ends(referee.unified, 0.1)[0] == pytest.approx(ends, abs=0.006)


@pytest.mark.parametrize(
    ("observed", "background", "ends"),
    [(0, 0, (0, 2.44)), (0, 3, (0, 1.08)), (1, 0, (0.11, 4.36)), (6, 3, (0.15, 8.47)), (10, 0, (5.50, 16.50))],
)
def test_feldman_and_cousins_table_iv(observed, background, ends):
    assert sums.unified_count(observed, background) == pytest.approx(ends, abs=0.011)


@pytest.mark.parametrize(("observed", "background"), [(0, 3), (2, 3.5), (9, 4)])
def test_sums_give_the_poisson_limit(observed, background):
    outcomes = sums.enumerated(count(observed, background), np.linspace(0, 20, 201))
    ends = outcomes.upper_ends(outcomes.p_values("cls"), 0.05)[1]
    assert ends[0] == pytest.approx(poisson_cls(observed, background), rel=1e-3)
    assert outcomes.quantiles(ends, 0.5) == pytest.approx(
        poisson_cls(stats.poisson.median(background), background), 1e-3
    )
    assert bayes_limit(Formulae(count(observed, background))) == pytest.approx(ends[0], rel=2e-3)


def test_a_flat_parameter_moves_the_limit_by_what_it_can_absorb():
    free, lowest = Formulae(count(200, 200, Effect("flat", "flat", 1.2))), 200 / 1.2
    total = optimize.brentq(lambda mean: 2 * (mean - 200 - 200 * np.log(mean / 200)) - 1.96**2, 200, 300)
    assert free.ends(free.cls, 0.05)[0, 1] == pytest.approx(total - lowest, rel=1e-3)


def toy_limit(search, nuisances, keep_ties=False):
    referee = Formulae(search)
    outcomes = sums.integrated(referee, np.r_[0, np.geomspace(2, 8, 10)], nuisances, 4096)
    ties = sums.KeptTies(referee) if keep_ties else None
    return outcomes.upper_ends(outcomes.p_values("cls", ties=ties), 0.05)[1][0]


def test_hybrid_toys_average_the_tails_of_one_count():
    backgrounds = 3 * 1.3 ** stats.norm.ppf((np.arange(2000) + 0.5) / 2000)

    def cls(signal):
        return stats.poisson.cdf(2, backgrounds + signal).mean() / stats.poisson.cdf(2, backgrounds).mean()

    right = optimize.brentq(lambda signal: cls(signal) - 0.05, 0, 20)
    assert toy_limit(count(2, 3, Effect("lognormal", "norm", 1.3)), "hybrid") == pytest.approx(right, rel=0.01)


def test_hybrid_toys_reach_the_priors_far_tail():
    pulls = np.linspace(-8, 8, 801)

    def tail(signal):
        return stats.poisson.cdf(2, 30 * 1.8**pulls + signal) @ stats.norm.pdf(pulls)

    right = optimize.brentq(lambda signal: tail(signal) / tail(0) - 0.05, 0, 20)
    assert toy_limit(count(2, 30, Effect("lognormal", "norm", 1.8)), "hybrid") == pytest.approx(right, rel=0.02)


def test_frequentist_toys_halve_the_ties_unless_they_are_kept():
    def mid_p(mean):
        return stats.poisson.cdf(1, mean) - stats.poisson.pmf(1, mean) / 2

    search = count(1, 2, Effect("lognormal", "norm", 1.01))
    halved = optimize.brentq(lambda signal: mid_p(2 + signal) / mid_p(2) - 0.05, 0, 20)
    assert toy_limit(search, "frequentist") == pytest.approx(halved, rel=0.02)
    assert toy_limit(search, "frequentist", keep_ties=True) == pytest.approx(poisson_cls(1, 2), rel=0.01)


@pytest.mark.parametrize("kind", ["one_sided", "equal_variations", "movable_peak", "flat"])
def test_no_point_of_a_dense_grid_lies_below_a_profile(kind):
    searches = (generators.make(generators.FORMULAE.index(kind) + 20 * turn) for turn in range(12))
    for search in [search for search in searches if len(search.parameters) <= 2 and not search.poisson.any()][:4]:
        axes = [np.linspace(max(p.low, -5), min(p.high, 5), 101) for p in search.parameters.values()]
        mu = Formulae(search).grid[::4]
        grid = search.nll(search.expectation(np.stack(np.meshgrid(mu, *axes, indexing="ij"), -1)), search.data)
        assert np.all(Profile(search, search.data)(mu) <= 2 * grid.reshape(len(mu), -1).min(1) + 1e-6)


def test_the_formats_differ_only_between_their_variations():
    search = count(5, 10, Effect("asymmetric", "jes", 1.2, 0.95))
    points = np.array([[0, -2], [0, -1], [0, 0], [0, 1], [0, 2]], dtype=float)
    for format in ("typed", "datacard", "histfactory"):
        assert replace(search, format=format).expectation(points)[:, 0] == pytest.approx([9.025, 9.5, 10, 12, 14.4])
