"""The profile likelihood against mu."""

import numpy as np

from limitscan.methods.diagnostics.fits import Estimate, Fits
from limitscan.methods.diagnostics.table import rows, stacked
from limitscan.results import Columns

_STEPS = 5  # of the table between two fits, from the cubic through their values and slopes


def likelihood_scan(fits: Fits) -> dict[str, Columns]:
    curves = [(estimate.name, estimate) for estimate in fits.with_mu_free]
    if fits.asimov and fits.asimov is not fits.injected(0.0):
        curves.append(("asimov_without_signal", fits.injected(0.0)))
    return {"likelihood_scan": stacked(_curve(name, estimate) for name, estimate in curves)}


def _curve(name: str, estimate: Estimate) -> Columns:
    likelihood = estimate.likelihood
    nodes = [fit.strength for fit in estimate.scan]
    strengths = np.interp(np.arange((len(nodes) - 1) * _STEPS + 1) / _STEPS, np.arange(len(nodes)), nodes)
    rise = 2 * (estimate.profile.interpolate(strengths) - estimate.fit.nll)
    return rows(fit=name, mu=strengths**likelihood.mu_power, twice_delta_nll=np.maximum(rise, 0.0))
