"""Fits of one likelihood, to one data set with care or to many at speed."""

from math import isfinite
from typing import NamedTuple

import numpy as np

from limitscan.errors import FitError
from limitscan.fitting.kernels.factor import new_factor
from limitscan.fitting.kernels.newton import Workspace, minimise
from limitscan.fitting.kernels.search import new_search
from limitscan.likelihood.likelihood import Likelihood, as_rows
from limitscan.model.spec import Array

# How far above the minimum of -log L a fit may stop.
TOLERANCE = 1e-7


class Fit(NamedTuple):
    """A minimum of -log L, with the slope and the curvature of the profile there, and how `x` moves along it."""

    strength: float
    nll: float
    slope: float
    curvature: float
    x: Array
    tangent: Array


class Fitter:
    """Minimises a likelihood with its strength between `low` and `high`: equal values fix it.

    `search.low` and `search.high` hold every parameter's bounds, and may be narrowed to fix others.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        layout = likelihood.layout
        factor = new_factor(layout, likelihood.hessian)
        self.search = new_search(layout)
        self._work = Workspace(likelihood.state, likelihood.hessian, self.search, factor, np.empty_like(factor.storage))

    def fit(self, data: Array, start: Array, low: float, high: float) -> Fit:
        """Return the minimum below `start`, or failing that below the nominal values."""
        mu, factor = self.likelihood.mu_index, self._work.factor
        nll, slope, x = self._minimise(data, start, low, high)
        if not isfinite(nll.item()):
            nll, slope, x = self._minimise(data, self.likelihood.nominal(start[mu]), low, high)
        if not isfinite(nll.item()):
            where = f"at μ = {low**self.likelihood.mu_power:.6g}" if low == high else "with μ free"
            raise FitError(f"the fit {where} did not converge")
        return Fit(x.item(mu), nll.item(), slope.item(), factor.dense.item(mu, mu) ** -2, x[0], factor.tangent.copy())

    def fit_many(self, data: Array, x: Array, low: float, high: float, tolerance: float) -> tuple[Array, Array]:
        """Fit each row of `data` from its row of `x`, in place. Return the minima (NaN on failure) and their slopes.

        Every fit starts from the Hessian of the last call of `fit`, which should have been to data like these.
        No result depends on the other rows.
        """
        self._work.shared_factor[:] = self._work.factor.storage
        nll, slope, x[:] = self._minimise(data, x, low, high, tolerance, careful=False)
        if (failed := np.flatnonzero(~np.isfinite(nll))).size:
            again = np.tile(self.likelihood.nominal(max(low, self.likelihood.unit)), (failed.size, 1))
            nll[failed], slope[failed], x[failed] = self._minimise(data[failed], again, low, high)
        self._work.factor.storage[:] = self._work.shared_factor
        return nll, slope

    def _minimise(
        self, data: Array, start: Array, low: float, high: float, tolerance: float = TOLERANCE, *, careful: bool = True
    ) -> tuple[Array, Array, Array]:
        mu, x = self.likelihood.mu_index, as_rows(start)
        self.search.low[mu], self.search.high[mu] = low, high
        nll, slope = np.empty(len(x)), np.empty(len(x))
        minimise(self.likelihood.layout, self._work, as_rows(data), x, float(tolerance), careful, nll, slope)
        return nll, slope, x
