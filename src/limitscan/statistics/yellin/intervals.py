"""How unlikely an interval with few events is, if the signal alone made the events.

Events are given by the share of the signal that lies below them, so the signal is flat from 0 to 1. It has `mu`
events in all. A *tail* is 1 - C in Yellin's notation: the probability of an interval at least that large.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import gammaln, logit, ndtr, owens_t, pdtr, xlogy

from limitscan.model.spec import Array, Integers

MOST_TABULATED = 54.5  # signal events. Above, the extension to many events takes over, as in Yellin's own code
COUNTS = np.arange(55)  # of events in an interval. With more, it holds no fewer than the signal would put there
TOTALS = np.arange(101)  # of events in the whole range
LEVELS = np.linspace(-3, 3.75, 19)  # of the tabulated quantiles, in sigma
LOGIT_STEP = 0.005  # to which those are rounded
_TERMS = np.arange(60)
_MANY_GAPS = 10.0  # so many gaps of a size are expected that there is all but surely one
_COUNT_RATIO = 1.01


@cache
def table(name: str) -> Array:
    """Return one of the tables that scripts/make_yellin_tables.py has made."""
    with files(__package__).joinpath(f"{name}.npz").open("rb") as file:
        return np.load(file)[name].astype(float)


def poisson(count: Integers, mu: Array | float) -> Array:
    return np.exp(xlogy(count, mu) - mu - gammaln(count + 1))


def largest_intervals(events: Array, counts: Integers) -> Array:
    """Return for each count the largest share of the signal between two events, or ends, with so many in between."""
    ends = np.concatenate([[0.0], np.sort(events), [1.0]])
    return np.array([(ends[n + 1 :] - ends[: -n - 1]).max() if n < len(events) else 1.0 for n in counts.tolist()])


def gap_tail(share: float, mu: Array) -> Array:
    """Return 1 - C_0(x, mu) for a gap of x = `share` * mu expected events (physics/0203002, equation 2).

        C_0 = sum over k <= mu / x of (kx - mu)^k e^(-kx) / k! * (1 + k / (mu - kx))

    The terms alternate, and are about (mu e^-x)^k / k! in size. Where that would cost digits, the tail is 1.
    """
    k = _TERMS[1 : 1 + int(min(1 / share, len(_TERMS)))]
    x, rest = share * mu[:, None], np.maximum(1 - k * share, 0) * mu[:, None]
    terms = np.exp(xlogy(k - 1, rest) - k * x - gammaln(k + 1)) * (rest + k)
    return np.where(terms[:, 0] < _MANY_GAPS, terms @ -((-1.0) ** k), 1.0).clip(0, 1)


@cache
def _quantiles() -> Array:
    """Return the logits of the largest interval's quantiles, by count, total and level. The file holds differences."""
    return table("quantiles").cumsum(axis=1).cumsum(axis=2) * LOGIT_STEP


def tails_by_total(shares: Array) -> Array:
    """Return the tail of each of `COUNTS`' intervals among each of `TOTALS` events, or 0 if it could hold them all."""
    quantiles, size = _quantiles(), logit(shares)[:, None, None]
    left = ((quantiles < size).sum(axis=2, keepdims=True) - 1).clip(0, len(LEVELS) - 2)
    low, high = (np.take_along_axis(quantiles, left + side, axis=2) for side in (0, 1))
    sigmas = LEVELS[left] + (LEVELS[1] - LEVELS[0]) * (size - low) / np.maximum(high - low, LOGIT_STEP)
    return np.where(COUNTS[:, None] < TOTALS, ndtr(-sigmas[..., 0]), 0.0)


def few_event_tails(shares: Array, by_total: Array, mu: Array) -> Array:
    """Return 1 - C_n(x, mu) by mu and count n: the mean of `tails_by_total` over the Poisson total."""
    tails = pdtr(COUNTS, mu[:, None]) + poisson(TOTALS, mu[:, None]) @ by_total.T
    tails[:, 0] = gap_tail(shares[0], mu)
    return tails


def many_event_counts(total: int) -> Integers:
    """Return the counts that are tried among many events: each one up to 100, then steps of 1%, and the total."""
    steps = np.log(total + 1) / np.log(_COUNT_RATIO)
    return np.unique(np.append(_COUNT_RATIO ** np.arange(int(steps)) - 1, total).astype(np.intp))


def _sliding_tail(h: Array, length: Array | float) -> Array:
    """Return the probability that a window's deficit reaches h sigma while it slides by `length` <= 1 of its widths.

    For Gaussian noise this is known (Slepian, Ann. Math. Statist. 32, 610). With z² = length / (2 - length) it is

        1 - Phi(h) + 2 T(h, z) + 2z / (1 + z²) phi(h) [hz Phi(hz) + phi(hz)],   where T is Owen's function.
    """
    z = np.sqrt(length / (2 - length))
    density, inner = (np.exp(-u * u / 2) / np.sqrt(2 * np.pi) for u in (h, h * z))
    return ndtr(-h) + 2 * owens_t(h, z) + 2 * z / (1 + z * z) * density * (h * z * ndtr(h * z) + inner)


def brownian_tail(h: Array, shares: Array) -> Array:
    """Return 1 - C_inf(-h; f) of arXiv:0709.2701: that some interval with the share f has a deficit of h sigma.

    Beyond one width, the window meets such a deficit at the steady rate that it had over the last half of a width.
    """
    length = 1 / shares - 1
    first, half = np.log1p(-_sliding_tail(h, np.minimum(length, 1))), np.log1p(-_sliding_tail(h, 0.5))
    return -np.expm1(first + 2 * np.maximum(length - 1, 0) * (first - half))


def many_event_tails(shares: Array, counts: Integers, mu: float) -> Array:
    """Return the tails in the limit of many events.

    The paper measures the deficit of n events where x are expected as (x - n) / sqrt(x). Here it is the root of the
    Poisson deviance, at n + 2/3 since that is where the median lies. The two agree for many events, and this one also
    gives a gap its due, so that a limit does not jump at `MOST_TABULATED`.
    """
    expected, seen = shares * mu, counts + 2 / 3
    deviance = 2 * (expected - seen - seen * np.log(expected / seen))
    return brownian_tail(np.sqrt(np.maximum(deviance, 0)) * (expected > seen), shares)
