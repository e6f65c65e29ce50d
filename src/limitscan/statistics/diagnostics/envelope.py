"""The profile in mu with each background function of an envelope, whose lowest is the likelihood (arXiv:1408.6865)."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from limitscan.errors import FitError
from limitscan.model.spec import Discrete
from limitscan.results import Columns
from limitscan.statistics.diagnostics.fits import Estimate, Fits
from limitscan.statistics.diagnostics.table import rows, stacked

_VALUES = 25  # of mu


def envelope(fits: Fits) -> dict[str, Columns]:
    return {"envelope": stacked(row for estimate in fits.with_mu_free[:1] for row in _curves(estimate))}


def _curves(estimate: Estimate) -> Iterator[Columns]:
    """Yield a row for each value of mu and each choice. Other envelopes choose freely."""
    likelihood, profile = estimate.likelihood, estimate.refits()
    for choices in likelihood.discrete:
        name, reach = likelihood.names[choices.slot], estimate.scan(profile, [])
        constraint = likelihood.model.parameters[name].constraint
        assert isinstance(constraint, Discrete)
        for value in range(len(choices.penalties)):
            label, x = constraint.labels[value] if constraint.labels else str(value), profile.at(reach[0]).x
            for mu in np.linspace(reach[0], reach[-1], _VALUES).tolist():
                with suppress(FitError):  # the curve is drawn through the others
                    fit = profile.minimise(x, {**profile.between(mu, mu), choices.slot: (value, value)})
                    x, rise = fit.x, 2 * (fit.nll - estimate.fit.nll)
                    yield rows(
                        fit=estimate.name, parameter=name, choice=value, label=label, mu=mu, twice_delta_nll=rise
                    )
