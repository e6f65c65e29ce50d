"""Fits many data sets at a few strengths, the *nodes*, which gives each its statistic at every strength between."""

from math import inf
from typing import NamedTuple

import numpy as np

from limitscan.fitting.profile import Profile
from limitscan.model.spec import Array, Integers
from limitscan.statistics.test_statistics import RATIOS, Statistic

MOST_FAILED = 0.02  # of the toys: leaving out more could bias a result
DISCRETE_TOLERANCE = 1e-9  # equal outcomes must tie, which takes tighter fits than a continuous distribution needs
_STEP = 1e-5  # relative, for slopes by finite differences
_LOWER = 1e-3  # a fit at a node that is this far below the free fit shows a second minimum


class Curves(NamedTuple):
    """For each data set: the best strength, and -log L less its value at the statistic's reference. NaN on failure."""

    best: Array
    at_zero: Array
    values: Array  # at the nodes, and then its slopes there

    def columns(self) -> Array:
        return np.column_stack(self)


def nudged(nodes: Array) -> Array:
    """Return the strengths just above the nodes that finite differences use."""
    return nodes * (1 + _STEP)


def with_slopes(nodes: Array, values: Array, values_above: Array) -> Array:
    """Return the values at the nodes and then their slopes, from the values at `nudged` nodes."""
    return np.hstack([values, (values_above - values) / (nodes * _STEP)])


def fit_curves(guide: Profile, data: Array, name: Statistic, nodes: Array, tolerance: float) -> Curves:
    """Return the curves of the rows of `data`. `guide` is the profile of data like them, whose fits lead the way."""
    likelihood, fitter, count = guide.likelihood, guide.fitter, len(data)
    if name == "lep":
        nll = np.array([likelihood.nll(data, likelihood.nominal(s)) for s in (0.0, *nodes, *nudged(nodes))]).T
        return Curves(np.zeros(count), np.zeros(count), with_slopes(nodes, *np.hsplit(nll[:, 1:] - nll[:, :1], 2)))

    def fit(which: Integers | slice, near: float, low: float, high: float) -> tuple[Array, Array, Array]:
        """Fit some data sets, each starting as far from the guide's fit as it ended the last time."""
        led = fitter.fit(guide.data, guide.at(near).x, near, near)
        x = led.x + offsets[which]
        nll, slope = fitter.fit_many(data[which], x, low, high, tolerance)
        best = x[:, likelihood.mu_index]
        offsets[which] = np.where(np.isfinite(nll)[:, None], x - led.x - np.outer(best - near, led.tangent), 0.0)
        return nll, slope, best

    offsets, everything = np.zeros((count, len(likelihood.names))), slice(None)
    reference, _, best = fit(everything, *((0.0, 0.0, 0.0) if name in RATIOS else (guide.free_start, 0.0, inf)))
    at_zero = fit(everything, 0.0, 0.0, 0.0)[0] if name in ("two_sided", "lower") else reference.copy()
    nll, slopes = np.tile(reference[:, None], len(nodes)), np.zeros((count, len(nodes)))
    for k, node in enumerate(nodes.tolist()):
        # q-tilde is 0 below the best fit, so only the node just under it matters there.
        skips = name == "lhc" and likelihood.mu_power == 1
        needed = np.flatnonzero((best < nodes[min(k + 1, len(nodes) - 1)]) | (not skips))
        nll[needed, k], slopes[needed, k], _ = fit(needed, node, node, node)
        lower = np.flatnonzero(nll[:, k] < reference - _LOWER)
        if name not in RATIOS and lower.size:
            reference[lower], _, best[lower] = fit(lower, node, 0.0, inf)
    return Curves(best, at_zero - reference, np.hstack([nll - reference[:, None], slopes]))


def fit_distinct_curves(guide: Profile, data: Array, name: Statistic, nodes: Array, tolerance: float) -> Curves:
    """Do as `fit_curves`, but fit equal data sets once."""
    as_bytes = np.ascontiguousarray(data).view(f"V{data.shape[1] * data.itemsize}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return Curves(*(column[inverse] for column in fit_curves(guide, data[first], name, nodes, tolerance)))
