"""-ln L for one data set, and its lowest minimum."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cached_property
from math import isfinite, nan
from typing import NamedTuple, TypeAlias

import numpy as np

from limitscan.errors import FitError
from limitscan.fitting.envelope import Envelope, holding
from limitscan.fitting.kernels.factor import new_factor
from limitscan.fitting.kernels.newton import minimise
from limitscan.fitting.kernels.search import Workspace, new_search
from limitscan.fitting.starts import stretches
from limitscan.likelihood.kernels.views import pinned
from limitscan.likelihood.likelihood import Likelihood, as_rows
from limitscan.model.spec import Array

Bounds: TypeAlias = Mapping[int, tuple[float, float]]  # by slot, in place of the model's: equal ends fix a parameter

TOLERANCE = 1e-7  # how far above the minimum of -ln L a fit may stop
_WORTH_A_THREAD = 200_000  # toys times the numbers in a factor: about a millisecond
_WORTH_SETTLING = 20_000  # numbers in the steps that can rest: fewer cost less than a second fit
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

    threads = 1  # among which toys are shared: a job sets it where cores would be idle

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        search, self.factor = new_search(likelihood.layout), new_factor(likelihood.layout, likelihood.hessian)
        (layout, state, hessian), copies = likelihood.pinned, np.empty((2, len(self.factor.storage)))
        self.work = Workspace(state, hessian, search, self.factor, stretches(likelihood), *copies)
        self._pinned = layout, pinned(self.work)
        self._ends = np.concatenate([likelihood.parameters.low, likelihood.parameters.high])[None]
        self._twins: list[Minimiser] = []
        self._envelope = Envelope(likelihood) if likelihood.discrete else None

    def run(self, data: Array, x: Array, bounds: Bounds, tolerance: float, *, careful: bool) -> Array:
        """Fit each row of `data` from its row of `x`, in place. Return the minima (NaN on failure) and their slopes.

        Fits that are not `careful` all start from the present Hessian.
        """
        ends, n = self._ends.copy(), x.shape[1]
        if not careful:
            self.work.shared_factor[:] = self.factor.storage
        for slot, (low, high) in ({**self._envelope.ranges, **bounds} if self._envelope else bounds).items():
            ends[0, slot], ends[0, n + slot] = low, high
        if not self._envelope:
            return self._descend(as_rows(data), x, ends, tolerance, careful)

        def descend(data: Array, x: Array, ends: Array) -> Array:
            if careful and self._has_costly_peaks:
                self._settle_functions(data, x, ends)
            return self._descend(data, x, ends, tolerance, careful)

        return self._envelope.lowest(descend, as_rows(data), x, ends, self.factor.storage if careful else None)

    def run_toys(self, toys: Array, x: Array, bounds: Bounds, tolerance: float) -> Array:
        """Do as `run`, without care. No result depends on the other toys, nor on the threads."""
        count = min(self.threads, len(toys), len(toys) * len(self.factor.storage) // _WORTH_A_THREAD)
        if count < 2:
            return self.run(toys, x, bounds, tolerance, careful=False)
        self._twins += [self._twin() for _ in range(len(self._twins) + 1, count)]
        for twin in self._twins[: count - 1]:
            twin.factor.storage[:] = self.factor.storage

        def share(minimiser: Minimiser, toys: Array, x: Array) -> Array:
            return minimiser.run(toys, x, bounds, tolerance, careful=False)

        with ThreadPoolExecutor(count) as pool:
            parts = np.array_split(toys, count), np.array_split(x, count)
            return np.hstack(list(pool.map(share, [self, *self._twins], *parts)))

    def _twin(self) -> "Minimiser":
        twin = copy(self)
        Minimiser.__init__(twin, self.likelihood.twin())
        return twin

    @cached_property
    def _has_costly_peaks(self) -> bool:
        sizes = np.diff(self.likelihood.layout.tape.value_start)
        return bool(sizes[self.likelihood.constrained[1]].sum() > _WORTH_SETTLING)

    def _settle_functions(self, data: Array, x: Array, ends: Array) -> None:
        """Fit the functions' free parameters alone first. That can take a hundred steps, which then skip the peaks."""
        (is_constrained, resting), tape = self.likelihood.constrained, self.likelihood.state.tape
        tape.is_resting[:] = resting
        self._descend(data, x, holding(ends, x, is_constrained), 10 * TOLERANCE, True)
        tape.is_resting[:] = 0.0

    def _descend(self, data: Array, x: Array, ends: Array, tolerance: float, careful: bool) -> Array:
        found, may_stall = np.empty((2, len(x))), careful and self.likelihood.has_kinks
        start = x.copy() if may_stall else x
        minimise(*self._pinned, data, x, ends, tolerance, careful, found)
        for row in np.flatnonzero(np.isnan(found[0])) if may_stall else ():
            x[row] = start[row]
            found[:, [row]] = self._past_kinks(data[[row]], x[row : row + 1], ends[[row % len(ends)]], tolerance)
        return found

    def _past_kinks(self, data: Array, x: Array, ends: Array, tolerance: float) -> Array:
        """Fit with the formulas' kinks rounded off, ever more finely. Newton's steps cannot settle on a sharp one."""
        found, reached = np.full((2, 1), nan), np.empty((2, 1))
        for softness in _SOFTNESSES:
            self.likelihood.soften(softness)
            minimise(*self._pinned, data, x, ends, tolerance, True, reached)
            if softness <= _SHARP and isfinite(reached.item(0)):
                found = reached.copy()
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
        """Do as `Minimiser.run_toys`, from the Hessian of the last `minimise`, and fit those that fail again."""
        minimiser = self.minimiser
        nll, slope = minimiser.run_toys(toys, x, bounds, tolerance)
        if (failed := np.flatnonzero(~np.isfinite(nll))).size:
            again = np.tile(self.likelihood.nominal(min(self.likelihood.unit, 1e100)), (failed.size, 1))
            nll[failed], slope[failed] = minimiser.run(toys[failed], again, bounds, TOLERANCE, careful=True)
            x[failed] = again
        minimiser.factor.storage[:] = minimiser.work.shared_factor
        return nll, slope
