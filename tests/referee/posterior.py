"""The upper limit under a flat prior, by summing the likelihood over a grid."""

import numpy as np
from scipy.special import logsumexp

POINTS = {0: 1, 1: 601, 2: 71}  # along each axis, by the number of nuisance parameters


def bayes_limit(formulae, cl=0.95):
    """Return the limit, or None if the grid is too coarse or too small for the posterior."""
    search, profile = formulae.search, formulae.data
    likely = profile.values < formulae.least + 24
    if len(search.parameters) not in POINTS or likely[-1]:
        return None
    mu = profile.mu[np.flatnonzero(likely)[-1] + 1] * np.linspace(0, 1, 401 if search.turns else 101) ** 2
    axes = []
    for i, parameter in enumerate(search.parameters.values()):
        fitted = profile.points[likely, i + 1]
        if parameter.constraint == "gaussian":
            low, high = min(fitted.min() - 2, -4.5), max(fitted.max() + 2, 4.5)
        else:
            low, high = (0, 4 * fitted.max() + 1) if parameter.nominal else (-1, 1)
        axes.append(np.linspace(max(low, parameter.low), min(high, parameter.high), POINTS[len(search.parameters)]))
    points = np.stack(np.meshgrid(mu, *axes, indexing="ij"), -1)
    log_l = -search.nll(search.expectation(points), search.data)
    for axis, parameter in enumerate(search.parameters.values(), 1):
        if axes[axis - 1][-1] < parameter.high and np.take(log_l, -1, axis).max() > log_l.max() - 8:
            return None
        # A ridge that is narrower than the grid's step can give the same wrong sum on both grids.
        if np.max(log_l.max(axis) - logsumexp(log_l, axis), where=log_l.max(axis) > log_l.max() - 5, initial=-9) > -0.7:
            return None
    fine, coarse = (_quantile(mu[::n], log_l[(slice(None, None, n),) * log_l.ndim], cl) for n in (1, 2))
    return fine if abs(fine / coarse - 1) < 0.004 else None


def _quantile(mu, log_l, cl):
    while log_l.ndim > 1:
        log_l = logsumexp(log_l, axis=-1, b=np.r_[0.5, np.ones(log_l.shape[-1] - 2), 0.5])
    fine = np.linspace(0, 1, 4001) ** 2 * mu[-1]
    density = np.exp(np.interp(fine, mu, np.maximum(log_l - log_l.max(), -700)))
    cumulative = np.r_[0, np.cumsum(np.diff(fine) * (density[1:] + density[:-1]))]
    return np.interp(cl * cumulative[-1], cumulative, fine)
