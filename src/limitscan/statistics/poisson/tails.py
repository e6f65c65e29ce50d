"""One Poisson count with a known background, where sums over outcomes have closed forms. Strengths are in events."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammainc, gammaincc, gammaln, ndtr, xlogy

from limitscan.model.spec import Array, Mask
from limitscan.statistics.test_statistics import Numbers

_MOST_OUTCOMES = 400


class Count(NamedTuple):
    observed: float | None
    signal: float
    background: float


def log_probability(count: Numbers, mean: Numbers) -> Array:
    return xlogy(count, mean) - mean - gammaln(np.add(count, 1))


def at_most(count: Numbers, mean: Numbers) -> Array:
    """Return P(n <= count | mean)."""
    return np.where(np.less(count, 0), 0.0, gammaincc(np.maximum(count, 0) + 1, mean))


def log_at_most(count: Numbers, mean: Numbers) -> Array:
    """Return log P(n <= count | mean), also where the probability underflows."""
    probability = at_most(count, mean)
    if (probability > 1e-280).all():
        return np.log(probability)
    with np.errstate(all="ignore"):
        # So far down, the sum is nearly a geometric series. This is Laguerre's continued fraction, cut short.
        gap = np.subtract(mean, count)
        far = log_probability(count, mean) + np.log(mean / (gap + count / (gap + 2)))
        return np.where(probability > 1e-280, np.log(probability), far)


def log_at_least(count: Numbers, mean: Numbers) -> Array:
    """Return log P(n >= count | mean), also where the probability underflows."""
    probability = np.where(np.greater(count, 0), gammainc(np.maximum(count, 1), mean), 1.0)
    with np.errstate(all="ignore"):
        far = log_probability(count, mean) - np.log1p(-np.divide(mean, np.add(count, 1)))  # a geometric series
        return np.where(probability > 1e-280, np.log(probability), far)


def log_tail(count: Numbers, mean: Numbers, *, side: int, mid_p: bool) -> Array:
    """Return the log probability of the count and of those above (`side` = 1) or below (-1). Mid-p halves its own."""
    tail = log_at_least if side > 0 else log_at_most
    if not mid_p:
        return tail(count, mean)
    with np.errstate(divide="ignore"):
        beyond = np.where(np.add(count, side) < 0, -np.inf, tail(np.maximum(np.add(count, side), 0), mean))
    return np.logaddexp(tail(count, mean), beyond) - np.log(2)


def bisect(is_below: Callable[[Array], Mask], low: Numbers, high: Numbers, *, steps: int = 44) -> Array:
    """Return, element by element, the point between `low` and `high` where `is_below` turns false."""
    position, width = np.add(low, high) / 2, np.subtract(high, low) / 2
    for _ in range(steps):
        width = width / 2
        position = position + np.where(is_below(position), width, -width)
    return position


def quantiles(mean: float, n_sigmas: Sequence[float]) -> Array:
    """Return the smallest counts whose cumulative probabilities reach those of the given numbers of sigma."""
    wanted = ndtr(n_sigmas)
    top = mean + 10 * np.sqrt(mean) + 20
    edge = bisect(lambda n: at_most(np.floor(n), mean) < wanted, -1.0, top, steps=int(np.log2(top)) + 4)
    return np.round(edge)


def outcomes(mean: float) -> tuple[Array, Array]:
    """Return counts and weights for an average over a Poisson distribution. A wide one is sampled at even steps."""
    reach = 7 * np.sqrt(mean) + 12
    first, last = max(0.0, np.floor(mean - reach)), mean + reach
    counts = np.arange(first, last, np.ceil((last - first) / _MOST_OUTCOMES))
    weights = np.exp(log_probability(counts, mean))
    return counts, weights / weights.sum()


def classical_end(count: Numbers, background: float, *, alpha: float, side: int, mid_p: bool = False) -> Array:
    """Return the upper (`side` = 1) or lower (-1) end of Neyman's one-sided interval, or 0 where it would be less."""

    def is_below(mean: Array) -> Mask:
        return side * (log_tail(count, mean, side=-side, mid_p=mid_p) - np.log(alpha)) > 0

    mean = bisect(is_below, 0.0, np.add(count, (np.sqrt(count) + 2) * (2 - np.log(alpha))))
    return np.where(mean > background + 1e-9, mean - background, 0.0)


def cls_upper(count: Numbers, background: float, *, alpha: Numbers) -> Array:
    """Return the signal at which P(n <= count | s + b) / P(n <= count | b) falls to `alpha`."""
    target = np.log(alpha) + log_at_most(count, background)
    top = np.maximum(np.subtract(count, background), 0) + (np.sqrt(count) + 2) * (2 - np.log(alpha))
    return bisect(lambda signal: log_at_most(count, background + signal) > target, 0.0, top)
