import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

from limitscan.statistics.poisson import fc_poisson as unified
from limitscan.statistics.poisson import tails as count


def accepted_by_brute_force(observed, background, cl, signals):
    """Section IV B of the paper, word for word: add outcomes by rank until they hold the probability."""
    n = np.arange(int(observed + background + 12 * np.sqrt(observed + background) + 40))
    p = poisson.pmf(n, (background + signals)[:, None])
    rank = p / poisson.pmf(n, np.maximum(n, background))
    return signals[(p * (rank > rank[:, [observed]])).sum(axis=1) < cl]


@pytest.mark.parametrize("seed", range(25))
def test_ends_match_a_brute_force_construction(seed):
    rng = np.random.default_rng(seed)
    background, cl = rng.choice([0, 0.3, 3, 12, 60]) * rng.uniform(0.5, 1.5), rng.choice([0.6827, 0.9, 0.95, 0.99])
    observed = int(rng.poisson(background * rng.uniform(0, 1.5) + rng.uniform(0, 5)))
    counts = np.array([float(observed)])
    lower, upper = (
        unified.lower_end(counts, background, cl=cl)[0],
        unified.plain_upper_end(counts, background, cl=cl)[0],
    )
    signals = np.linspace(1e-9, upper + 3, 6000)
    accepted = accepted_by_brute_force(observed, background, cl, signals)
    assert [lower, upper] == pytest.approx([accepted.min(), accepted.max()], abs=signals[1])
    p_value = unified.tails(counts, background + signals[::40], background)[0]
    assert signals[::40][p_value > 1 - cl] == pytest.approx(np.intersect1d(accepted, signals[::40]))


@pytest.mark.parametrize(("observed", "cl"), [(0, 0.9), (0, 0.6827), (1, 0.95), (4, 0.9), (9, 0.99)])
def test_the_lengthened_end_is_the_highest_plain_end_at_any_larger_background(observed, cl):
    counts, backgrounds = np.array([float(observed)]), np.arange(0, 22, 0.04)
    plain = np.array([unified.plain_upper_end(counts, b, cl=cl)[0] for b in backgrounds])
    highest = np.maximum.accumulate(plain[::-1])[::-1]
    lengthened = np.array([unified.upper_end(counts, b, cl=cl)[0] for b in backgrounds[:400:20]])
    assert (lengthened >= highest[:400:20] - 1e-9).all()
    assert (lengthened <= highest[:400:20] + 0.04).all()  # the grid can miss a peak by one step


def test_no_event_over_three_expected():
    assert unified.upper_end(np.zeros(1), 3.0, cl=0.9)[0] == pytest.approx(1.08, abs=0.005)  # Table IV
    assert unified.plain_upper_end(np.zeros(1), 3.0, cl=0.9)[0] == pytest.approx(0.95, abs=0.005)


def test_the_papers_intervals(reference):
    table = pd.read_csv(reference / "feldman_cousins/poisson.csv")
    assert len(table) == 1680
    for (cl, background), rows in table.groupby(["cl", "b"]):
        counts = rows.n0.to_numpy(float)
        assert unified.lower_end(counts, background, cl=cl) == pytest.approx(rows.lower.to_numpy(), abs=0.011)
        assert unified.upper_end(counts, background, cl=cl) == pytest.approx(rows.upper.to_numpy(), abs=0.011)


def test_the_far_tail_of_the_poisson_sum():
    exact = np.logaddexp.reduce(poisson.logpmf(np.arange(201), 2000.0))
    assert count.log_at_most(200.0, 2000.0) == pytest.approx(exact, abs=1e-5)
