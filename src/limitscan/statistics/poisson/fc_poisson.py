"""Feldman and Cousins' intervals for one Poisson count (physics/9711021), with exact end points, in events.

Outcomes are ranked by R(n) = P(n | mean) / P(n | max(n, b)), which has one peak in n. So the outcomes that outrank
the observed count are a run of its neighbours, and the count is accepted while their probability is below cl. The run
changes only at the means where another outcome ties with the count, and there the accepted set can have gaps.
"""

import numpy as np
from scipy.special import xlogy

from limitscan.model.spec import Array, Mask
from limitscan.statistics.poisson.tails import at_most, bisect
from limitscan.statistics.test_statistics import Numbers

_SEARCHED = 8  # runs on either side of the last accepted one that bisection finds


def _tie(count: Numbers, other: Numbers, background: Numbers) -> Array:
    """Return the mean at which two outcomes have the same rank."""
    best, other_best = np.maximum(count, background), np.maximum(other, background)
    scale = np.maximum(best, other_best)
    with np.errstate(all="ignore"):
        rise = xlogy(other, other_best / scale) - xlogy(count, best / scale) - (other_best - best)
        return scale * np.exp(rise / np.subtract(other, count))


def _run(count: Numbers, other: Numbers, mean: Numbers) -> Array:
    """Return the probability of the outcomes from `count`, left out, to `other`, included."""
    above = np.greater(other, count)
    return np.abs(at_most(other - 1.0 + above, mean) - at_most(count - 1.0 + above, mean))


def _longest_runs(count: Array, background: float, cl: float, side: int) -> Array:
    """Return, for each count, the far ends of the runs around the longest accepted one, along a new last axis."""
    reach = count if side < 0 else np.maximum(background - count, 0) + 12 * np.sqrt(np.maximum(count, background)) + 60

    def is_accepted(length: Array) -> Mask:
        other = np.add(count, side * np.maximum(np.round(length), 1.0), dtype=float)
        return _run(count, other, _tie(count, other, background)) < cl

    length = np.round(bisect(is_accepted, 0.0, reach, steps=int(np.log2(np.max(reach) + 1)) + 2))
    return count[:, None] + side * np.maximum(length[:, None] + np.arange(-_SEARCHED, _SEARCHED + 1), 0)


def _end(count: Array, background: float, cl: float, side: int) -> Array:
    """Return the highest (`side` = 1) or lowest (-1) accepted mean."""
    others, n = np.maximum(_longest_runs(count, background, cl, side), 0), count[:, None]
    # Each run holds from the tie with its own far end to the tie with the next outcome.
    near = np.maximum(np.where(others == n, n, _tie(n, others, background)), background)
    far = np.maximum(np.where(others + side < 0, 0.0, _tie(n, np.maximum(others + side, 0), background)), background)
    at_near, at_far = _run(n, others, near) < cl, _run(n, others, far) < cl
    is_real = side * (far - near) > 1e-12 * far
    last = others.shape[1] - 1 - np.argmax(((at_near | at_far) & is_real)[:, ::-1], axis=1)
    run = np.arange(len(last)), last
    within = bisect(lambda mean: _run(count, others[run], mean) < cl, near[run], far[run])
    return np.where(at_far[run], far[run], within)


def lower_end(count: Array, background: float, *, cl: float) -> Array:
    """Return the lowest accepted signal."""
    is_excess = (count > background) & (at_most(count - 1, background) >= cl)
    return np.where(is_excess, _end(np.maximum(count, 1), background, cl, -1) - background, 0.0)


def plain_upper_end(count: Array, background: float, *, cl: float) -> Array:
    """Return the highest accepted signal."""
    return _end(count, background, cl, 1) - background


def upper_end(count: Array, background: float, *, cl: float) -> Array:
    """Return the upper end, lengthened so that it never rises with the background (section IV B).

    As the background grows the plain end falls, and jumps up whenever a longer run becomes accepted at its far tie.
    The lengthened end is the highest of those peaks at backgrounds from this one on.
    """
    plain = plain_upper_end(count, background, cl=cl)
    n, others = count[:, None], _longest_runs(count, background, cl, 1)
    top = others + 12 * np.sqrt(others) + 60
    mean = bisect(lambda mean: _run(n, others, mean) >= cl, _tie(n, np.maximum(others, n + 1), 0.0), top)
    at_peak = bisect(lambda larger: _tie(n, others + 1, larger) < mean, background, others + 1)
    is_peak = (np.abs(_run(n, others, mean) - cl) < 1e-6) & (_tie(n, others + 1, background) < mean)
    is_peak &= mean < others + 1
    return np.maximum(plain, np.where(is_peak, mean - at_peak, 0.0).max(axis=1))


def tails(count: Array, mean: Array, background: float) -> Array:
    """Return the probabilities, at `mean` and without signal, of the outcomes that do not outrank `count` at `mean`."""
    side = np.where(mean > count, 1.0, -1.0)
    reach = np.where(side > 0, 3 * mean + 10, count + 0.5)

    def outranks(length: Array) -> Mask:
        return side * (mean - _tie(count, count + side * np.ceil(length), background)) > 0

    length = np.round(bisect(outranks, 0.0, reach, steps=int(np.log2(reach.max() + 1)) + 4))
    other = np.maximum(count + side * length, 0)
    return 1 - np.array([_run(count, other, mean), _run(count, other, background)])
