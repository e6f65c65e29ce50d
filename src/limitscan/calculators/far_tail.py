"""Where to draw toys so that some are like data with a deficit: at a negative strength, with means cut off at zero."""

import numpy as np

from limitscan.calculators.analysis import Analysis
from limitscan.calculators.sampling import Sampling, constrained
from limitscan.model.spec import Array

_TRIED = -np.geomspace(0.01, 1e4, 150)  # in units of the first node


def continued(analysis: Analysis, node: float, strengths: Array) -> Array:
    """Return parameters for each negative strength, on the line through the Asimov fits at `node` and at 0."""
    profile, likelihood = analysis.postfit, analysis.likelihood
    x = profile.at(0.0).x + np.outer(strengths / node, profile.at(node).x - profile.at(0.0).x)
    x = np.clip(x, likelihood.parameters.low, likelihood.parameters.high)
    x[:, likelihood.mu_index] = strengths
    return x


def deficit_strength(analysis: Analysis, node: float, *, hybrid: bool) -> tuple[float, float]:
    """Return the strength whose mean data speak against `node` as much as the data do, and its depth in sigma.

    The best fit would not do: one empty bin stops it, however far below their background the others lie.
    """
    likelihood, sampling = analysis.likelihood, Sampling(analysis.likelihood, auxiliary=not hybrid)
    x = np.vstack([analysis.data.at(0.0).x, analysis.data.at(node).x, continued(analysis, node, node * _TRIED)])
    null, tested, *means = likelihood.asimov(np.where(constrained(likelihood) & hybrid, likelihood.nominal(), x))
    data = np.vstack([likelihood.observed, *means])
    unlikely = sampling.log_probability(data, null)
    against = unlikely - sampling.log_probability(data, tested)
    against = np.nan_to_num(against, nan=-np.inf)
    first = int(np.argmax(against[1:] >= min(against[0], against[1:].max()) - 1e-9))
    return float(node * _TRIED[first]), float(np.sqrt(-2 * unlikely[1 + first]))
