"""-ln L for one data set, and its lowest minimum."""

from math import inf, isfinite, nan
from typing import NamedTuple

import numpy as np

from limitscan.errors import FitError
from limitscan.fitting.envelope import Bounds as Bounds
from limitscan.fitting.envelope import lowest_choices
from limitscan.fitting.kernels.factor import new_factor
from limitscan.fitting.kernels.newton import minimise
from limitscan.fitting.kernels.search import Workspace, new_search
from limitscan.fitting.starts import stretches
from limitscan.likelihood.kernels.views import pinned
from limitscan.likelihood.likelihood import Likelihood, as_rows
from limitscan.model.spec import Array

TOLERANCE = 1e-7  # how far above the minimum of -ln L a fit may stop
_SOFTNESSES, _SHARP = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8), 1e-6


class Fit(NamedTuple):
    """A minimum of -ln L, with the slope and the curvature in mu of the profile there, and how `x` moves along it."""

    mu: float
    nll: float
    slope: float
    curvature: float
    x: Array
    tangent: Array
    leap: Array  # from the minimum nearest to the fit's start


class Minimiser:
    """The memory that all fits of one likelihood share."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        search, self.factor = new_search(likelihood.layout), new_factor(likelihood.layout, likelihood.hessian)
        (layout, state, hessian), copies = likelihood.pinned, np.empty((2, len(self.factor.storage)))
        self.work = Workspace(state, hessian, search, self.factor, stretches(likelihood), *copies)
        self._pinned = layout, pinned(self.work)

    def run(self, data: Array, x: Array, bounds: Bounds, tolerance: float, *, careful: bool) -> tuple[Array, Array]:
        """Fit each row of `data` from its row of `x`, in place. Return the minima (NaN on failure) and their slopes."""
        if not self.likelihood.discrete:
            return self._descend(data, x, bounds, tolerance=tolerance, careful=careful)
        lowest = [(inf, self.factor.storage)]

        def descend(data: Array, x: Array, bounds: Bounds) -> tuple[Array, Array]:
            if careful:
                self._settle_functions(data, x, bounds)
            nll, slope = self._descend(data, x, bounds, tolerance=tolerance, careful=careful)
            if nll[0] < lowest[0][0]:
                lowest[0] = nll[0], self.factor.storage.copy()
            return nll, slope

        nll, slope = lowest_choices(self.likelihood, descend, as_rows(data), x, bounds)
        self.factor.storage[:] = lowest[0][1]  # a single fit's caller reads the Hessian of the choices that won
        return nll, slope

    def _settle_functions(self, data: Array, x: Array, bounds: Bounds) -> None:
        """Fit the free parameters alone first. A function's can take a hundred steps, which then skip the peaks."""
        held, resting = self.likelihood.constrained
        if resting.any():
            self.likelihood.state.tape.is_resting[:] = resting
            for row in range(len(x)):
                still = {slot: (value, value) for slot, value in zip(held, x[row, held].tolist(), strict=True)}
                self._descend(data[row], x[row : row + 1], {**still, **bounds}, tolerance=10 * TOLERANCE, careful=True)
            self.likelihood.state.tape.is_resting[:] = 0.0

    def _descend(
        self, data: Array, x: Array, bounds: Bounds, *, tolerance: float, careful: bool
    ) -> tuple[Array, Array]:
        search, parameters = self.work.search, self.likelihood.parameters
        search.low[:], search.high[:] = parameters.low, parameters.high
        for slot, (low, high) in bounds.items():
            search.low[slot], search.high[slot] = low, high
        nll, slope = np.empty(len(x)), np.empty(len(x))
        data, may_stall = as_rows(data), careful and self.likelihood.has_kinks
        start = x.copy() if may_stall else x
        minimise(*self._pinned, data, x, tolerance, careful, nll, slope)
        for row in np.flatnonzero(np.isnan(nll)) if may_stall else ():
            x[row] = start[row]
            nll[row], slope[row] = self._past_kinks(data[row : row + 1], x[row : row + 1], tolerance)
        return nll, slope

    def _past_kinks(self, data: Array, x: Array, tolerance: float) -> tuple[float, float]:
        """Fit with the formulas' kinks rounded off, ever more finely. Newton's steps cannot settle on a sharp one."""
        found, nll, slope = (nan, nan), np.empty(1), np.empty(1)
        for softness in _SOFTNESSES:
            self.likelihood.soften(softness)
            minimise(*self._pinned, data, x, tolerance, True, nll, slope)
            if softness <= _SHARP and isfinite(nll.item()):
                found = nll.item(), slope.item()
        self.likelihood.soften(0.0)
        return found


class Objective:
    """One likelihood with one data set: observed, Asimov, or the average of some toys."""

    def __init__(self, minimiser: Minimiser, data: Array) -> None:
        self.minimiser, self.likelihood, self.data = minimiser, minimiser.likelihood, data

    def minimise(self, start: Array, bounds: Bounds) -> Fit:
        """Return the lowest minimum that a descent from `start` and the further starts of `newton.minimise` find."""
        mu, factor = self.likelihood.mu_index, self.minimiser.factor
        for attempt in range(2):
            x = as_rows(self.likelihood.nominal(start[mu]) if attempt else start)
            nll, slope = self.minimiser.run(self.data, x, bounds, TOLERANCE, careful=True)
            if isfinite(nll.item()):
                curvature = factor.inverse_pivot.item(mu) ** -2
                leap = x[0] - self.minimiser.work.search.nearest
                return Fit(x.item(mu), nll.item(), slope.item(), curvature, x[0], factor.tangent.copy(), leap)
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
