"""Where to draw toys so that some are like data with a deficit.

A negative anchor -k * node stands for the means without signal, tilted k times away from those at the first node.
"""

import numpy as np

from limitscan.calculators.sampling import Sampling, constrained
from limitscan.statistics.asimov import Analysis

_TILTS = np.geomspace(0.01, 1e4, 150)


def deficit_strength(analysis: Analysis, node: float, *, hybrid: bool) -> tuple[float, float]:
    """Return the anchor whose mean data speak against `node` as much as the data do, and its depth in sigma.

    The best fit would not do: one empty bin stops it, however far below their background the others lie.
    """
    likelihood, sampling = analysis.likelihood, Sampling(analysis.likelihood, auxiliary=not hybrid)
    x = np.array([analysis.data.at(0.0).x, analysis.data.at(node).x])
    null, tested = likelihood.asimov(np.where(constrained(likelihood) & hybrid, likelihood.nominal(), x))
    data = np.array([likelihood.observed, *(sampling.tilted(null, null, tested, tilt) for tilt in _TILTS)])
    unlikely = sampling.log_probability(data, null)
    against = unlikely - sampling.log_probability(data, tested)
    first = int(np.argmax(against[1:] >= 0.99 * against[0]))
    return float(-node * _TILTS[first]), float(np.sqrt(-2 * unlikely[1 + first]))
