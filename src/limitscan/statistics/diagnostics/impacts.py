"""Impacts: how far the best fit of mu moves when one parameter is held one standard deviation from its best fit."""

from contextlib import suppress

import numpy as np

from limitscan.errors import FitError
from limitscan.fitting.profile import Profile
from limitscan.model.spec import Array
from limitscan.results import Columns
from limitscan.statistics.diagnostics.fits import Estimate, Fits
from limitscan.statistics.diagnostics.parameters import before_fit, names_of
from limitscan.statistics.diagnostics.table import rows, stacked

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
    parameters, slots = likelihood.parameters, likelihood.active_nuisances(x).astype(np.intp)
    _, above, below = before_fit(likelihood)
    postfit = np.where(estimate.varied & np.isfinite(errors), errors, np.nan)
    held_at = np.clip(x + np.array([above, -below, postfit, -postfit]), parameters.low, parameters.high)
    slope = estimate.covariance.columns(np.array([likelihood.mu_index]))[:, 0] / postfit**2
    shifts = np.maximum((held_at - x) * slope, estimate.low - estimate.mu)
    leading = slots[_largest_first(shifts[:, slots])[:refit]]
    profile = estimate.refits()
    for slot in leading.tolist():
        shifts[:, slot] = _refitted(estimate, profile, slot, held_at[:, slot]) - estimate.mu
    slots = slots[_largest_first(shifts[:, slots])]
    return rows(
        fit=estimate.name,
        parameter=names_of(likelihood, slots),
        **dict(zip(_COLUMNS, shifts[:, slots], strict=True)),
        refitted=np.isin(slots, leading),
    )


def _largest_first(shifts: Array) -> np.ndarray:
    return np.argsort(-np.nan_to_num(np.abs(shifts[2:])).max(axis=0), kind="stable")


def _refitted(estimate: Estimate, profile: Profile, slot: int, values: Array) -> Array:
    """Return the fitted mu with one parameter held at each value; NaN where there is none, or the fit fails."""
    column = estimate.covariance.columns(np.array([slot]))[:, 0]
    follow, mu = column / column[slot] if column[slot] > 0 else 0.0, np.full(len(values), np.nan)
    for index in np.flatnonzero(np.isfinite(values)):
        bounds = {estimate.likelihood.mu_index: (estimate.low, estimate.high), slot: (values[index], values[index])}
        with suppress(FitError):
            mu[index] = profile.minimise(estimate.x + (values[index] - estimate.x[slot]) * follow, bounds).mu
    return mu
