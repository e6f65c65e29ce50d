"""The profile likelihood against mu."""

import numpy as np

from limitscan.results import Columns
from limitscan.statistics.diagnostics.fits import Estimate, Fits
from limitscan.statistics.diagnostics.table import rows, stacked

_STEPS = 5  # of the table between two fits, from the cubic through their values and slopes


def likelihood_scan(fits: Fits) -> dict[str, Columns]:
    curves = [(estimate.name, estimate) for estimate in fits.with_mu_free]
    if fits.asimov and fits.asimov is not fits.injected(0.0):
        curves.append(("asimov_without_signal", fits.injected(0.0)))
    return {"likelihood_scan": stacked(_curve(name, estimate, fits.analysis.grid) for name, estimate in curves)}


def _curve(name: str, estimate: Estimate, grid: list[float]) -> Columns:
    profile = estimate.refits()
    fitted = estimate.scan(profile, grid)
    mu = np.interp(np.arange((len(fitted) - 1) * _STEPS + 1) / _STEPS, np.arange(len(fitted)), fitted)
    rise = 2 * (profile.interpolate(mu) - estimate.fit.nll)
    return rows(fit=name, mu=mu, twice_delta_nll=np.maximum(rise, 0.0))
