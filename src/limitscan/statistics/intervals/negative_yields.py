"""Signals that lower a yield. Where it nears zero log L is singular, and past that mu nothing is predicted."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf, log

import numpy as np

from limitscan.errors import FitError
from limitscan.statistics.asimov import Analysis

_ALL_BUT_GONE = 0.004  # of a yield
_SLIGHTLY = 0.15  # of a yield
_STEP = 0.5  # in the logarithm of what is left of it, from one test point to the next


def _nominally_left(analysis: Analysis, mu: float) -> float:
    likelihood = analysis.likelihood
    rows = (likelihood.rows.sigma == 0) & (likelihood.background > 0)
    tested = likelihood.expected(likelihood.nominal(mu)) * likelihood.rows.weight
    return float((tested[rows] / likelihood.background[rows]).min(initial=1.0))


def _left(analysis: Analysis, mu: float) -> float:
    """Return the least fraction of any bin's yield that is left after the nuisance parameters are fitted."""
    likelihood, nominal = analysis.likelihood, _nominally_left(analysis, mu)
    if nominal > 0.5 or not len(likelihood.nuisances):
        return nominal
    try:
        x = np.array([analysis.expected.at(0.0).x, analysis.expected.at(mu).x])
    except FitError:
        return 0.0
    without, tested = likelihood.expected(x)
    rows = (likelihood.rows.sigma == 0) & (likelihood.background > 0) & (without > 0)
    return float((tested[rows] / without[rows]).min(initial=1.0))


def last_mu(analysis: Analysis, top: float, left: float = _ALL_BUT_GONE) -> float:
    """Return the mu at which a yield is used up, or inf if none is at `top`."""
    if not analysis.likelihood.lowers_yields or _left(analysis, top) > left / 2:
        return inf
    low, high = 0.0, top
    while high - low > 1e-5 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if _left(analysis, middle) > left else (low, middle)
    return float(f"{low:.5g}")


def check_hybrid_yields(analysis: Analysis, top: float) -> None:
    """Refuse hybrid toys up to `top` if only a nuisance parameter keeps a yield positive, which they would draw."""
    if not analysis.likelihood.lowers_yields or _nominally_left(analysis, top) > 0:
        return
    last = last_mu(analysis, top, 2 * _ALL_BUT_GONE)
    if last == inf or _nominally_left(analysis, last) <= -_SLIGHTLY:
        raise FitError("the signal would take the yields of hybrid toys below zero. Use nuisances: auto")


def following_yields(analysis: Analysis, points: Sequence[float]) -> tuple[float, ...]:
    """Return the test points with more where a yield falls fast, and without those at which it is used up."""
    if not analysis.likelihood.lowers_yields:
        return tuple(points)

    def height(mu: float) -> float:
        return log(min(max(_left(analysis, mu), _ALL_BUT_GONE), 1.0))

    def between(low: float, high: float) -> list[float]:
        middle = float(f"{(low + high) / 2:.5g}")
        if abs(height(low) - height(high)) < _STEP or not low < middle < high:
            return []
        return [*between(low, middle), middle, *between(middle, high)]

    if (last := last_mu(analysis, points[-1], _ALL_BUT_GONE * 0.8)) < inf:
        points = [*([mu for mu in points if mu < last] or [last / 2]), last]
    return tuple(sorted({*points, *(mu for pair in pairwise(points) for mu in between(*pair))}))
