"""What the fits do to the nuisance parameters: pulls, constraints and correlations."""

import numpy as np

from limitscan.likelihood import arrays
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array
from limitscan.results import Columns
from limitscan.statistics.diagnostics.fits import Estimate, Fits
from limitscan.statistics.diagnostics.table import rows, stacked

MOST_CORRELATED = 150  # parameters in the table of correlations, whose size is the square of this


def names_of(likelihood: Likelihood, slots: np.ndarray) -> list[str]:
    return ["μ" if slot == likelihood.mu_index else likelihood.names[slot] for slot in slots.tolist()]


def before_fit(likelihood: Likelihood) -> tuple[Array, Array, Array]:
    """Return each parameter's auxiliary measurement and its uncertainties above and below; NaN without one."""
    parameters, measured = likelihood.parameters, likelihood.observed[likelihood.n_rows :]
    kinds = [parameters.constraint == arrays.GAUSSIAN, parameters.constraint == arrays.POISSON]
    # A count of 0 still allows about one event.
    of_count = np.sqrt(np.where(measured > 0, measured, 1.0)) / parameters.width
    return (
        np.select(kinds, [measured, measured / parameters.width], np.nan),
        np.select(kinds, [parameters.width, of_count], np.nan),
        np.select(kinds, [parameters.width_below, of_count], np.nan),
    )


def pulls(fits: Fits) -> dict[str, Columns]:
    return {"pulls": stacked(map(_pulls, fits.all))}


def _pulls(estimate: Estimate) -> Columns:
    likelihood = estimate.likelihood
    slots = likelihood.active_nuisances(estimate.x)
    centre, above, below = (values[slots] for values in before_fit(likelihood))
    value, error = estimate.x[slots], np.where(estimate.varied, estimate.covariance.errors, np.nan)[slots]
    width = np.where(value >= centre, above, below)
    return rows(
        fit=estimate.name,
        parameter=names_of(likelihood, slots),
        per_bin=slots >= likelihood.parameters.n_dense,
        value=value,
        error=error,
        prefit_value=np.where(np.isnan(centre), likelihood.parameters.init[slots], centre),
        prefit_error=width,
        pull=(value - centre) / width,
        constraint=error / width,
        at_bound=~estimate.varied[slots],
    )


def correlations(fits: Fits) -> dict[str, Columns]:
    return {"correlations": stacked(map(_correlations, fits.all))}


def _correlations(estimate: Estimate) -> Columns:
    """Return each pair once, among mu and the parameters that are most correlated with a global one."""
    likelihood, covariance = estimate.likelihood, estimate.covariance
    slots = np.flatnonzero((covariance.errors > 0) & np.isfinite(covariance.errors))

    def matrix(down: np.ndarray, across: np.ndarray) -> Array:
        return covariance.columns(across)[down] / np.outer(covariance.errors[down], covariance.errors[across])

    strongest = np.zeros(len(slots))
    if len(slots) > MOST_CORRELATED:
        globals_ = slots[slots < likelihood.parameters.n_global]
        strongest = np.abs(matrix(slots, globals_) * (slots[:, None] != globals_)).max(axis=1, initial=0.0)
    strongest[slots == likelihood.mu_index] = np.inf
    slots = slots[np.argsort(-strongest, kind="stable")[:MOST_CORRELATED]]
    names = np.array(names_of(likelihood, slots), object)
    first, second = np.triu_indices(len(slots), 1)
    values = matrix(slots, slots)[first, second].clip(-1, 1)
    return rows(fit=estimate.name, parameter=names[first], other=names[second], correlation=values)
