"""-ln L for one data set, and its lowest minimum."""

from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from limitscan.errors import FitError
from limitscan.fitting.envelope import Bounds as Bounds
from limitscan.fitting.envelope import Earlier, lowest_choices
from limitscan.fitting.kernels.factor import new_factor
from limitscan.fitting.kernels.newton import Workspace, minimise
from limitscan.fitting.kernels.search import new_search
from limitscan.fitting.starts import stretches
from limitscan.likelihood.kernels.views import pinned
from limitscan.likelihood.likelihood import Likelihood, as_rows
from limitscan.model.spec import Array

TOLERANCE = 1e-7  # how far above the minimum of -ln L a fit may stop


class Fit(NamedTuple):
    """A minimum of -ln L, with the slope and the curvature in mu of the profile there, and how `x` moves along it."""

    mu: float
    nll: float
    slope: float
    curvature: float
    x: Array
    tangent: Array


class Minimiser:
    """The memory that all fits of one likelihood share."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        search, self.factor = new_search(likelihood.layout), new_factor(likelihood.layout, likelihood.hessian)
        (layout, state, hessian), copies = likelihood.pinned, np.empty((2, len(self.factor.storage)))
        self.work = Workspace(state, hessian, search, self.factor, stretches(likelihood), *copies)
        self._pinned = layout, pinned(self.work)

    def run(
        self, data: Array, x: Array, bounds: Bounds, tolerance: float, *, careful: bool, earlier: Earlier | None = None
    ) -> tuple[Array, Array]:
        """Fit each row of `data` from its row of `x`, in place. Return the minima (NaN on failure) and their slopes."""
        if not self.likelihood.discrete:
            return self._descend(data, x, bounds, tolerance=tolerance, careful=careful)
        lowest = [(inf, self.factor.storage)]

        def descend(data: Array, x: Array, bounds: Bounds) -> tuple[Array, Array]:
            nll, slope = self._descend(data, x, bounds, tolerance=tolerance, careful=careful)
            if nll[0] < lowest[0][0]:
                lowest[0] = nll[0], self.factor.storage.copy()
            return nll, slope

        nll, slope = lowest_choices(self.likelihood, descend, as_rows(data), x, bounds, earlier)
        self.factor.storage[:] = lowest[0][1]  # a single fit's caller reads the Hessian of the choices that won
        return nll, slope

    def _descend(
        self, data: Array, x: Array, bounds: Bounds, *, tolerance: float, careful: bool
    ) -> tuple[Array, Array]:
        search, parameters = self.work.search, self.likelihood.parameters
        search.low[:], search.high[:] = parameters.low, parameters.high
        for slot, (low, high) in bounds.items():
            search.low[slot], search.high[slot] = low, high
        nll, slope = np.empty(len(x)), np.empty(len(x))
        minimise(*self._pinned, as_rows(data), x, tolerance, careful, nll, slope)
        return nll, slope


class Objective:
    """One likelihood with one data set: observed, Asimov, or the average of some toys."""

    def __init__(self, minimiser: Minimiser, data: Array) -> None:
        self.minimiser, self.likelihood, self.data = minimiser, minimiser.likelihood, data
        self._earlier = Earlier(self.likelihood) if self.likelihood.discrete else None

    def minimise(self, start: Array, bounds: Bounds) -> Fit:
        """Return the lowest minimum that a descent from `start` and the further starts of `newton.minimise` find."""
        mu, factor = self.likelihood.mu_index, self.minimiser.factor
        for attempt in range(2):
            x = as_rows(self.likelihood.nominal(start[mu]) if attempt else start)
            earlier = self._earlier if bounds.keys() == {mu} and self.likelihood.is_linear else None
            nll, slope = self.minimiser.run(self.data, x, bounds, TOLERANCE, careful=True, earlier=earlier)
            if isfinite(nll.item()):
                curvature = factor.inverse_pivot.item(mu) ** -2
                return Fit(x.item(mu), nll.item(), slope.item(), curvature, x[0], factor.tangent.copy())
        low, high = bounds.get(mu, (0, 1))
        raise FitError(f"the fit {f'at μ = {low:.6g}' if low == high else 'with μ free'} did not converge")

    def minimise_toys(self, toys: Array, x: Array, bounds: Bounds, tolerance: float) -> tuple[Array, Array]:
        """Do as `Minimiser.run`, from the Hessian of the last `minimise`. No result depends on the other toys."""
        minimiser = self.minimiser
        minimiser.work.shared_factor[:] = minimiser.factor.storage
        nll, slope = minimiser.run(toys, x, bounds, tolerance, careful=False)
        if (failed := np.flatnonzero(~np.isfinite(nll))).size:
            again = np.tile(self.likelihood.nominal(min(self.likelihood.unit, 1e100)), (failed.size, 1))
            nll[failed], slope[failed] = minimiser.run(toys[failed], again, bounds, TOLERANCE, careful=True)
            x[failed] = again
        minimiser.factor.storage[:] = minimiser.work.shared_factor
        return nll, slope
