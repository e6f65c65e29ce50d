"""Signals that lower a yield. Where it nears zero log L is singular, and past that strength nothing is predicted."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf, log

import numpy as np

from limitscan.calculators.choice import choose_nuisances
from limitscan.errors import FitError
from limitscan.statistics.asimov import Analysis

_ALL_BUT_GONE = 0.004  # of a yield
_SLIGHTLY = 0.15  # of a yield
_STEP = 0.5  # in the logarithm of what is left of it, from node to node


def _nominally_left(analysis: Analysis, strength: float) -> float:
    likelihood = analysis.likelihood
    rows = (likelihood.rows.sigma == 0) & (likelihood.background > 0)
    tested = likelihood.expected(likelihood.nominal(strength)) * likelihood.rows.weight
    return float((tested[rows] / likelihood.background[rows]).min(initial=1.0))


def _left(analysis: Analysis, strength: float) -> float:
    """Return the least fraction of any bin's yield that is left after the nuisance parameters are fitted."""
    likelihood, nominal = analysis.likelihood, _nominally_left(analysis, strength)
    if nominal > 0.5 or not len(likelihood.nuisances):
        return nominal
    try:
        x = np.array([analysis.expected.at(0.0).x, analysis.expected.at(strength).x])
    except FitError:
        return 0.0
    without, tested = likelihood.expected(x)
    rows = (likelihood.rows.sigma == 0) & (likelihood.background > 0) & (without > 0)
    return float((tested[rows] / without[rows]).min(initial=1.0))


def last_strength(analysis: Analysis, top: float, left: float = _ALL_BUT_GONE) -> float:
    """Return the strength at which a yield is used up, or inf if none is at `top`."""
    if not analysis.likelihood.lowers_yields or _left(analysis, top) > left / 2:
        return inf
    low, high = 0.0, top
    while high - low > 1e-5 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if _left(analysis, middle) > left else (low, middle)
    return float(f"{low:.5g}")


def kind_of_toys(analysis: Analysis, setting: str, top: float) -> str:
    """Return the kind of toys for strengths up to `top`.

    Where only a nuisance parameter keeps a yield above zero, hybrid toys would draw negative yields that no fit allows.
    """
    if setting == "frequentist" or not analysis.likelihood.lowers_yields or _nominally_left(analysis, top) > 0:
        return choose_nuisances(analysis, setting)
    last = last_strength(analysis, top)
    if last < inf and _nominally_left(analysis, last) > -_SLIGHTLY:
        return choose_nuisances(analysis, setting)
    if setting == "hybrid":
        raise FitError("the signal would take the yields of hybrid toys below zero. Use nuisances: frequentist")
    return "frequentist"


def following_yields(analysis: Analysis, nodes: Sequence[float]) -> tuple[float, ...]:
    """Return the nodes with more where a yield falls fast, and without those at which it is used up."""
    if not analysis.likelihood.lowers_yields:
        return tuple(nodes)

    def height(strength: float) -> float:
        return log(min(max(_left(analysis, strength), _ALL_BUT_GONE), 1.0))

    def between(low: float, high: float) -> list[float]:
        middle = float(f"{(low + high) / 2:.5g}")
        if abs(height(low) - height(high)) < _STEP or not low < middle < high:
            return []
        return [*between(low, middle), middle, *between(middle, high)]

    if (last := last_strength(analysis, nodes[-1], _ALL_BUT_GONE * 0.8)) < inf:
        nodes = [*([node for node in nodes if node < last] or [last / 2]), last]
    return tuple(sorted({*nodes, *(node for pair in pairwise(nodes) for node in between(*pair))}))
