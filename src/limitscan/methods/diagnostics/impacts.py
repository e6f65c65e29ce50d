"""Impacts: how far the best fit of mu moves when one parameter is held one standard deviation from its best fit."""

import numpy as np

from limitscan.errors import FitError
from limitscan.methods.diagnostics.fits import Estimate, Fits
from limitscan.methods.diagnostics.parameters import before_fit, names_of
from limitscan.methods.diagnostics.table import rows, stacked
from limitscan.model.spec import Array
from limitscan.results import Columns

ALL_REFITTED = 200  # parameters. Of more than this, by default only the leading ones are
LEADING = 20
_COLUMNS = ("prefit_up", "prefit_down", "postfit_up", "postfit_down")


def impacts(fits: Fits, refit: int | None) -> dict[str, Columns]:
    count = len(fits.likelihood.nuisances)
    refit = refit if refit is not None else count if count <= ALL_REFITTED else LEADING
    return {"impacts": stacked(_impacts(estimate, refit) for estimate in fits.with_mu_free)}


def _impacts(estimate: Estimate, refit: int) -> Columns:
    """Return the impacts, largest first. The covariance gives them all to first order, and fits the leading ones."""
    likelihood, x, errors = estimate.likelihood, estimate.x, estimate.covariance.errors
    parameters, slots = likelihood.parameters, likelihood.nuisances.astype(np.intp)
    _, above, below = before_fit(likelihood)
    postfit = np.where(estimate.varied & np.isfinite(errors), errors, np.nan)
    held_at = np.clip(x + np.array([above, -below, postfit, -postfit]), parameters.low, parameters.high)
    slope = estimate.covariance.columns(np.array([likelihood.mu_index]))[:, 0] / postfit**2
    strengths = np.maximum(estimate.fit.strength + (held_at - x) * slope, estimate.low)

    def shifts() -> Array:
        return strengths**likelihood.mu_power - estimate.mu

    leading = slots[_largest_first(shifts()[:, slots])[:refit]]
    for slot in leading.tolist():
        strengths[:, slot] = _refitted(estimate, slot, held_at[:, slot])
    slots = slots[_largest_first(shifts()[:, slots])]
    return rows(
        fit=estimate.name,
        parameter=names_of(likelihood, slots),
        **dict(zip(_COLUMNS, shifts()[:, slots], strict=True)),
        refitted=np.isin(slots, leading),
    )


def _largest_first(shifts: Array) -> np.ndarray:
    return np.argsort(-np.nan_to_num(np.abs(shifts[2:])).max(axis=0), kind="stable")


def _refitted(estimate: Estimate, slot: int, values: Array) -> Array:
    """Return the fitted strength with one parameter held at each value; NaN where there is none, or the fit fails."""
    fitter, parameters = estimate.profile.fitter, estimate.likelihood.parameters
    column = estimate.covariance.columns(np.array([slot]))[:, 0]
    follow = column / column[slot] if column[slot] > 0 else 0.0
    strengths = np.full(len(values), np.nan)
    try:
        for index in np.flatnonzero(np.isfinite(values)):
            fitter.search.low[slot] = fitter.search.high[slot] = values[index]
            start = estimate.x + (values[index] - estimate.x[slot]) * follow
            try:
                strengths[index] = fitter.fit(estimate.data, start, estimate.low, estimate.high).strength
            except FitError:
                continue
    finally:
        fitter.search.low[slot], fitter.search.high[slot] = parameters.low[slot], parameters.high[slot]
    return strengths
