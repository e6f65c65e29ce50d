"""Yellin's methods against his closed form, his Table I, brute force and CRESST-III."""

from fractions import Fraction
from math import exp, factorial, log

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

import limitscan
from limitscan.inputs.summary import summarise
from limitscan.statistics.yellin.intervals import brownian_tail
from limitscan.statistics.yellin.limits import optimum_interval_limit


def scan(events, method=None, **keys):
    """Made up: one event of signal, flat from 0 to 1."""
    channel = {"edges": [0, 1], "unbinned": True, "observed": {"events": list(events)}, "signal": [1]} | keys
    return limitscan.load({"channels": {"c": channel}, "methods": method or "optimum_interval"})


def gap_limit(shares, cl=0.9):
    """Equation 2 of physics/0203002, as it is printed."""
    gap = np.diff([0, *sorted(shares), 1]).max()

    def c0(mu):
        x, ks = gap * mu, range(int(1 / Fraction(gap)) + 1)
        return sum((k * x - mu) ** k * exp(-k * x) / factorial(k) * (1 + k / (mu - k * x)) for k in ks)

    return brentq(lambda mu: c0(mu) - cl, 2.5 / gap, 30 / gap)


@pytest.mark.parametrize("count", [1, 4, 30, 150])
@pytest.mark.parametrize("cl", [0.9, 0.99])
def test_the_maximum_gap_is_its_closed_form(count, cl):
    events = np.random.default_rng(count).random(count)
    found = limitscan.optimum_interval(scan(events).model(), most_events=0, cl=cl)
    assert found.observed == pytest.approx(gap_limit(events, cl), rel=1e-8)


@pytest.mark.parametrize("most_events", [0, None])
def test_no_event_gives_the_poisson_limit(most_events):
    assert limitscan.optimum_interval(scan([]).model(), most_events=most_events).observed == pytest.approx(log(10))


def test_events_are_placed_by_the_signal_below_them():
    events = [0.21, 0.42, 0.58, 0.7]
    peak = {"shape": "gaussian", "position": 0.5, "width": 0.2, "yields": 3}
    low, start, end, high = norm.cdf([0, 0.6, 0.65, 1], 0.5, 0.2)
    below = norm.cdf(events, 0.5, 0.2) - low - (end - start) * (np.array(events) > 0.6)
    total = high - low - (end - start)
    model = scan([*events, 0.62], signal=peak, gaps=[[0.6, 0.65]]).model()
    assert limitscan.optimum_interval(model, most_events=0).observed == pytest.approx(
        gap_limit(below / total) / total / 3
    )
    # The event at 0.9 lies where there is no signal.
    model = scan([0.1, 0.6, 0.9], edges=[0, 0.5, 0.8, 1], signal=[1, 3, 0]).model()
    assert limitscan.optimum_interval(model, most_events=0).observed == pytest.approx(
        gap_limit([0.05, 0.4999999]) / 4, 1e-5
    )


@pytest.mark.parametrize(("count", "threshold"), [(1, 3.890), (2, 5.800), (5, 10.548), (10, 17.540), (20, 30.457)])
def test_even_events_give_a_little_more_than_table_one(count, threshold):
    """There the whole range starts to be able to reject. It does so once it no longer ties with the critical value."""
    assert 0.997 * threshold < optimum_interval_limit(np.arange(1, count + 1) / (count + 1), 0.9) < threshold + 0.5


def brute_force_p_value(events, mu, toys=6000):
    """The optimum interval as physics/0203002 defines it, with every C_n counted among toys."""
    rng, most = np.random.default_rng(5), int(mu)

    def sizes(shares):
        ends = np.concatenate([[0], np.sort(shares), np.ones(most + 1)])
        return (ends[np.arange(len(shares) + 1)[:, None] + np.arange(1, most + 1)] - ends[: len(shares) + 1, None]).max(
            0
        )

    every = np.array([sizes(events)] + [sizes(rng.random(n)) for n in rng.poisson(mu, toys)])
    c_max = np.max([np.sort(column).searchsorted(column) for column in every.T], axis=0)
    return np.mean(c_max >= c_max[0])


@pytest.mark.parametrize(("flat", "at_threshold"), [(3, 6), (12, 30), (70, 100)])
def test_brute_force_gives_ten_percent_at_the_limit(flat, at_threshold):
    rng = np.random.default_rng(flat)
    events = np.append(rng.random(flat), rng.beta(1, 15, at_threshold))
    limit = optimum_interval_limit(events, 0.9)
    assert brute_force_p_value(events, 0.97 * limit) > 0.1 > brute_force_p_value(events, 1.03 * limit)


@pytest.mark.parametrize("share", [0.1, 0.4, 0.8])
def test_the_limit_of_many_events_is_that_of_a_random_walk(share):
    steps, window = 500, int(500 * share)
    walks = np.random.default_rng(1).standard_normal((6000, steps + 1)).cumsum(axis=1)
    # Between its steps, a walk rises further by 0.5826 of one (Siegmund).
    highest = ((walks[:, window:] - walks[:, :-window]).max(axis=1) + 0.5826 * 2**0.5) / window**0.5
    assert np.mean(highest > 2) == pytest.approx(brownian_tail(np.array(2.0), np.array(share)), rel=0.1)


@pytest.mark.parametrize("mu", [7, 300])
def test_it_covers(mu):
    rng = np.random.default_rng(mu)
    covered = [optimum_interval_limit(rng.random(n), 0.9) >= mu for n in rng.poisson(mu, 300)]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.045)


def test_what_it_cannot_use_is_refused_or_named():
    with pytest.raises(limitscan.InputError, match=r"channels.c: backgrounds is missing.*optimum_interval"):
        scan([0.5], ["optimum_interval", "cls"])
    with pytest.raises(limitscan.InputError, match=r"methods.optimum_interval: .* the channel c lacks"):
        scan([0.5], unbinned=False, backgrounds={})
    with pytest.raises(limitscan.InputError, match="no expected limit"):
        scan([0.5], scale=2)
    assert "channels.c.observed: left out 2 events outside 0 to 1: -3, 1.5" in summarise(scan([0.5, 1.5, -3]))
    assert "not subtracted" in limitscan.optimum_interval(scan([0.5], backgrounds={"b": [2]}).model()).message
    assert limitscan.optimum_interval(scan([0.5], signal=[0]).model()).status == "no_sensitivity"


CRESST = """
points: {table: signal.csv, axes: {mass: mass}}
channels:
  crystal:
    edges: {table: signal.csv, low: low, high: high, where: {mass: 2.25}}
    unbinned: true
    observed: {events: {table: events.csv, column: energy}}
    signal: {table: signal.csv, column: events_per_pb}
methods:
  optimum_interval: {cl: 0.90}
quantity: {reference: 1, unit: pb}
"""


def test_cresst(experiment):
    """arXiv:1905.07335. The signal spectra are rough ones, not CRESST's own."""
    found = experiment("cresst3", CRESST)
    published = pd.read_csv(found.path.with_name("published.csv"), index_col="mass")["limit_pb"]
    ratios = [limitscan.optimum_interval(model).observed / published[p["mass"]] for p, _, model in found.models()]
    assert len(ratios) == 6
    assert 0.65 < min(ratios) < max(ratios) < 1.15
