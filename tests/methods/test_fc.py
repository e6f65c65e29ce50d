import csv

import numpy as np
import pytest
from made_up import count, gaussian
from pytest import approx
from scipy.stats import poisson

from limitscan import fc_interval


@pytest.mark.parametrize(
    ("measured", "cl", "lower", "upper"),
    [(-3.0, 0.90, 0, 0.26), (0.0, 0.90, 0, 1.64), (1.5, 0.90, 0.22, 3.14), (3.0, 0.95, 1.14, 4.96)],
)
def test_some_of_feldman_and_cousins_table_x(measured, cl, lower, upper):
    interval = fc_interval(gaussian(measured), cl=cl)
    assert (interval.lower, interval.upper) == approx((lower, upper), abs=0.011)


def test_all_of_table_x(reference):
    with (reference / "feldman_cousins" / "gaussian.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 248
    for row in rows:
        interval = fc_interval(gaussian(float(row["x0"])), cl=float(row["cl"]))
        assert (interval.lower, interval.upper) == approx((float(row["lower"]), float(row["upper"])), abs=0.011), row


@pytest.mark.parametrize("measured", [-1.0, 0.4, 1.6, 2.9])
def test_an_upper_bound_mirrors_the_one_at_zero(measured):
    low, high = fc_interval(gaussian(measured), mu_max=4), fc_interval(gaussian(4 - measured), mu_max=4)
    assert (low.lower, low.upper) == approx((4 - high.upper, 4 - high.lower), abs=1e-3)


def test_toys_respect_the_upper_bound():
    toys, formulae = (fc_interval(gaussian(3.5), mu_max=3, calculator=name) for name in ("toys", "asymptotic"))
    assert toys.upper == formulae.upper == 3
    assert (toys.lower, *toys.expected) == approx((formulae.lower, *formulae.expected), abs=0.12)


@pytest.mark.parametrize("n", [2, 5, 14])
def test_a_bounded_count_against_the_construction_by_hand(n):
    b, bound, counts = 1.0, 7.0, np.arange(60)
    accepted = []
    for mu in np.linspace(0, bound, 1401):
        p = poisson.pmf(counts, mu + b)
        rank = p / poisson.pmf(counts, np.clip(counts, b, b + bound))
        if p[rank <= rank[n] * (1 + 1e-12)].sum() > 0.1:
            accepted.append(mu)
    interval = fc_interval(count(n, b), mu_max=bound)
    assert (interval.lower, interval.upper) == approx((accepted[0], accepted[-1]), abs=0.02)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_gap_among_the_accepted_strengths_is_no_lower_end(seed):
    assert fc_interval(count(2, 8.2, 10, on_background="10%", on_signal="10%"), power=0.16, seed=seed).lower == 0


@pytest.mark.parametrize("bound", [10, 1e6])
def test_a_distant_bound_changes_nothing(bound):
    assert fc_interval(count(0, 3), mu_max=bound).upper == approx(1.08, abs=0.005)
