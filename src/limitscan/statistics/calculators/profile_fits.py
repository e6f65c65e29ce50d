"""Fits many data sets at a few *test points*, which gives each its statistic at every mu between them."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, TypeVar

import numpy as np

from limitscan.fitting.objective import Fit
from limitscan.fitting.profile import Profile, hermite_weights
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array, Integers
from limitscan.statistics.test_statistics import RATIOS, Statistic

Points = TypeVar("Points", Array, float)

DISCRETE_TOLERANCE = 1e-9  # equal outcomes must tie, which takes tighter fits than a continuous distribution needs
_STEP = 1e-5  # relative, for slopes by finite differences
_LOWER = 1e-3  # a fit at a test point that is this far below the free fit shows a second minimum
_WIDEST = 2.6  # the ratio of neighbouring test points
_MISS = 0.04  # of -ln L, within 1 of its minimum. Higher up it may be as much more as the profile is steeper


class ProfileFits(NamedTuple):
    """For each data set: the best mu, and -ln L less its value at the statistic's reference. NaN on failure."""

    best: Array
    at_zero: Array
    values: Array  # at the test points, and then its slopes there


def nudged(points: Points) -> Points:
    """Return the values just above the test points that finite differences use."""
    return points * (1 + _STEP)


def with_slopes(points: Array, values: Array) -> Array:
    """Return the values at the test points and then their slopes, from those and the values at the `nudged` points."""
    at_points, above = np.hsplit(values, 2)
    return np.hstack([at_points, (above - at_points) / (points * _STEP)])


def needed_points(profiles: Sequence[Profile], points: Sequence[float]) -> tuple[float, ...]:
    """Return the test points without those at which a cubic between their neighbours gives all the `profiles`."""
    nll, slopes = np.array([[(p.at(mu).nll - p.best.nll, p.at(mu).slope) for p in profiles] for mu in points]).T
    at, kept = np.array(points), [0]
    for after in range(2, len(points)):
        ends, inner = [kept[-1], after], slice(kept[-1] + 1, after)
        cubic = np.hstack([nll[:, ends], slopes[:, ends]]) @ hermite_weights(at[ends], at[inner]).T
        misses = np.abs(cubic - nll[:, inner]) > _MISS * np.maximum(nll[:, inner], 1) ** 0.5
        if at[after] > _WIDEST * at[kept[-1]] or misses.any():
            kept.append(after - 1)
    return (*at[kept].tolist(), *points[1:][-1:])


def _starts(likelihood: Likelihood, data: Array, plain: Array, offsets: Array) -> Array:
    """Return `plain` with each data set's offsets, unless they fit far worse: they can take a yield through zero."""
    x = plain + offsets
    if offsets.any():
        nll = likelihood.nll(data, x)
        poor = np.flatnonzero(~(nll < data.shape[1] / 2))  # what a toy has at its true parameters
        x[poor[~(nll[poor] < likelihood.nll(data[poor], plain))]] = plain
    return x


def fit_profiles(
    guide: Profile, data: Array, name: Statistic, points: Array, tolerance: float, bound: float = inf
) -> ProfileFits:
    """Return the fits to the rows of `data`. `guide` is the profile of data like them, whose fits lead the way."""
    likelihood, count = guide.likelihood, len(data)
    if name == "lep":
        nll = np.array([likelihood.nll(data, likelihood.nominal(mu)) for mu in (0.0, *points, *nudged(points))]).T
        return ProfileFits(np.zeros(count), np.zeros(count), with_slopes(points, nll[:, 1:] - nll[:, :1]))

    def fit(which: Integers | slice, near: Fit, low: float, high: float) -> tuple[Array, Array, Array]:
        """Fit some data sets, each starting as far from the guide's fit as it ended the last time."""
        led = guide.minimise(near.x, guide.between(near.mu, near.mu))
        x = _starts(likelihood, data[which], led.x, offsets[which])
        nll, slope = guide.minimise_toys(data[which], x, guide.between(low, high), tolerance)
        best = x[:, likelihood.mu_index]
        moved = x - led.x - np.outer(best - near.mu, led.tangent * likelihood.is_linear)
        moved[:, likelihood.mu_index] = 0.0
        offsets[which] = np.where(np.isfinite(nll)[:, None], moved, 0.0)
        return nll, slope, best

    offsets, everything = np.zeros((count, len(likelihood.names))), slice(None)
    reference, _, best = fit(everything, *((guide.at(0.0), 0.0, 0.0) if name in RATIOS else (guide.best, 0.0, bound)))
    at_zero = fit(everything, guide.at(0.0), 0.0, 0.0)[0] if name in ("two_sided", "lower") else reference.copy()
    nll, slopes = np.tile(reference[:, None], len(points)), np.zeros((count, len(points)))
    for k, mu in enumerate(points.tolist()):
        # q-tilde is 0 below the best fit, so only the test point just under it matters there.
        skips = name == "lhc" and likelihood.is_linear
        needed = np.flatnonzero((best < points[min(k + 1, len(points) - 1)]) | (not skips))
        nll[needed, k], slopes[needed, k], _ = fit(needed, guide.at(mu), mu, mu)
        lower = np.flatnonzero(nll[:, k] < reference - _LOWER)
        if name not in RATIOS and lower.size and mu <= bound:
            reference[lower], _, best[lower] = fit(lower, guide.at(mu), 0.0, bound)
    return ProfileFits(best, at_zero - reference, np.hstack([nll - reference[:, None], slopes]))


def fit_toys(
    guide: Profile, data: Array, name: Statistic, points: Array, tolerance: float, bound: float = inf
) -> ProfileFits:
    """Do as `fit_profiles`. Data sets that differ in whole counts only are fitted tightly, and equal ones once."""
    if (np.diff(data[:2], axis=0) % 1 > 0).any():
        return fit_profiles(guide, data, name, points, tolerance, bound)
    as_bytes = np.ascontiguousarray(data).view(f"V{data.shape[1] * data.itemsize}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    distinct = fit_profiles(guide, data[first], name, points, DISCRETE_TOLERANCE, bound)
    return ProfileFits(*(column[inverse] for column in distinct))
