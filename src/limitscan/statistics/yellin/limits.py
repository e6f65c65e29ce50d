"""Upper limits on the number of signal events: Yellin, physics/0203002 and arXiv:0709.2701.

The optimum interval is the one with the least tail, 1 - C_max. Its p-value is the probability, with signal alone, of
a tail that small. A background only adds events, which makes no interval larger, so it can only raise a p-value.
"""

from collections.abc import Callable
from functools import partial
from math import log

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.optimize import brentq
from scipy.special import pdtr

from limitscan.model.spec import Array
from limitscan.statistics.yellin import intervals
from limitscan.statistics.yellin.intervals import COUNTS, MOST_TABULATED, poisson, table

ROOTS = np.linspace(0.8, 7.4, 166)  # of the values of mu in the tables
LOG_TAILS = np.linspace(log(1e-4), log(0.5), 40)
_TIE = 1 + 1e-9
_SCANS = (300, 50, 50, 50)  # values of mu, each time between two of the last

PValues = Callable[[Array], Array]


def few_event_p_values(tail: Array, mu: Array) -> Array:
    """Return P(1 - C_max <= `tail`) at each mu.

    Where the whole range is the optimum interval, C_max has one value for each total n. Those steps are added apart,
    each as P(n | mu) times the tabulated share of such experiments, since interpolation would smear them. The rest is
    smooth, and tabulated as a multiple of the tail. Where only a gap can have so small a tail, that is the p-value.
    """
    roots = np.sqrt(mu).clip(ROOTS[0])
    places = np.column_stack([roots, np.log(tail + 1e-300).clip(LOG_TAILS[0], LOG_TAILS[-1])])
    smooth = tail * RegularGridInterpolator((ROOTS, LOG_TAILS), table("trials"))(places)
    steps = poisson(COUNTS, mu[:, None]) * RegularGridInterpolator((ROOTS,), table("whole"))(roots[:, None])
    is_reached = pdtr(COUNTS, mu[:, None]) <= tail[:, None] * _TIE
    return np.where(is_reached[:, 1], (smooth + (steps * is_reached).sum(axis=1)).clip(tail, 1), tail)


def _many_event_p_value(shares: Array, total: int, mu: float) -> float:
    """Return the same for many events. The independent intervals grow in number as a power of ln(mu)."""
    tail = float(intervals.many_event_tails(shares, intervals.many_event_counts(total), mu).min())
    trials = np.exp(np.polynomial.polynomial.polyval(log(log(mu)), table("many_trials")))
    return min(max(tail * float(np.interp(log(tail + 1e-300), LOG_TAILS, trials)), tail), 1.0)


def _last_accepted(p_values: PValues, alpha: float, low: float, high: float) -> float:
    """Return the highest mu with a p-value above `alpha`. The steps in it can reject some lower ones."""
    for count in _SCANS:
        mu = np.geomspace(low, high, count)
        last = min(max(np.flatnonzero(p_values(mu) > alpha), default=0), len(mu) - 2)
        low, high = mu[last], mu[last + 1]
    return float(high)


def _crossing(p_value: Callable[[float], float], alpha: float, accepted: float) -> float:
    """Return where a falling p-value reaches `alpha`."""
    while p_value(2 * accepted) > alpha:
        accepted *= 2
    return brentq(lambda mu: p_value(mu) - alpha, accepted, 2 * accepted, rtol=1e-10)


def maximum_gap_limit(events: Array, cl: float) -> float:
    """Return the number of signal events at which C_0 of the largest gap is `cl`."""
    (share,) = intervals.largest_intervals(events, COUNTS[:1])
    return _crossing(lambda mu: float(intervals.gap_tail(share, np.array([mu]))[0]), 1 - cl, -log(1 - cl) / 2)


def optimum_interval_limit(events: Array, cl: float) -> float:
    """Return the number of signal events above which the optimum interval rejects every one."""
    shares = intervals.largest_intervals(events, intervals.many_event_counts(len(events)))
    many = partial(_many_event_p_value, shares, len(events))
    if many(MOST_TABULATED) > 1 - cl:
        return _crossing(many, 1 - cl, MOST_TABULATED)
    shares = intervals.largest_intervals(events, COUNTS)
    tails = partial(intervals.few_event_tails, shares, intervals.tails_by_total(shares))
    return _last_accepted(
        lambda mu: few_event_p_values(tails(mu).min(axis=1), mu), 1 - cl, -log(1 - cl), MOST_TABULATED
    )
