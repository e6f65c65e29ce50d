"""-log L of one data set, minimised over the nuisance parameters, as a function of the strength."""

from contextlib import suppress
from math import inf

import numpy as np

from limitscan.errors import FitError
from limitscan.fitting.fitter import TOLERANCE, Fit, Fitter
from limitscan.model.spec import Array

_LOWER = 1e-4  # a fit that is lower by this much has found another minimum
_MOST_EXTRAPOLATED = 2.0  # typical steps


def hermite_weights(nodes: Array, positions: Array) -> Array:
    """Return the matrix that takes the values and then the slopes at `nodes` to a piecewise cubic at `positions`."""
    count, rows = len(nodes), np.arange(len(positions))
    weights = np.zeros((len(positions), 2 * count))
    if count == 1:
        weights[:, 0] = 1
        return weights
    left = np.clip(np.searchsorted(nodes, positions, side="right") - 1, 0, count - 2)
    width = nodes[left + 1] - nodes[left]
    u = (positions - nodes[left]) / width
    weights[rows, left] = (1 + 2 * u) * (1 - u) ** 2
    weights[rows, left + 1] = u * u * (3 - 2 * u)
    weights[rows, count + left] = width * u * (1 - u) ** 2
    weights[rows, count + left + 1] = width * u * u * (u - 1)
    return weights


class Profile:
    """Fits to one data set. Each is remembered, and starts from where the nearest earlier one points."""

    def __init__(self, fitter: Fitter, data: Array, start: Array) -> None:
        self.fitter, self.likelihood, self.data = fitter, fitter.likelihood, data
        self._start = start
        self._fits: dict[float, Fit] = {}
        self._best: Fit | None = None
        # A yield such as mu^2 has no slope at 0, whatever the data, so a free fit would stay there.
        self._least_start = self.likelihood.unit / 2 if self.likelihood.is_curved else 0.0

    def at(self, strength: float) -> Fit:
        """Return the fit with the strength fixed."""
        if strength not in self._fits:
            fit = self._fits[strength] = self.fitter.fit(self.data, self._guess(strength), strength, strength)
            if self._best and strength >= 0 and fit.nll < self._best.nll - _LOWER:
                self._best = fit
                with suppress(FitError):  # where a systematic can cancel the signal, the way down may have no end
                    self._best = self.fitter.fit(self.data, fit.x, 0.0, inf)
        return self._fits[strength]

    @property
    def best(self) -> Fit:
        """The fit with the strength free but not negative."""
        if self._best is None:
            if self.likelihood.is_curved and self.likelihood.has_signal:
                null, away = self.at(0.0), self.fitter.fit(self.data, self._guess(self._least_start), 0.0, inf)
                self._best = away if away.nll < null.nll - TOLERANCE else null
            elif self.likelihood.mu_power == 1:
                self._best = self._descend_from(self.at(0.0))
            else:
                self._best = self._lowest_of_all()
            self._fits.setdefault(self._best.strength, self._best)
        return self._best

    @property
    def free_start(self) -> float:
        """The strength from which free fits to data like these start."""
        return max(self.best.strength, self._least_start)

    def unbounded(self) -> Fit:
        """Return the best fit, also where its strength is negative. With a term in sqrt(mu) it cannot be."""
        if self.best.strength > 0 or self.likelihood.mu_power != 1:
            return self.best
        return self.physical(self.fitter.fit(self.data, self.best.x, -inf, inf))

    def physical(self, fit: Fit) -> Fit:
        """Step back to zero events from a negative strength that an empty bin has stopped (see `curves.WALL`)."""
        likelihood = self.likelihood
        rows = (self.data[: likelihood.n_rows] == 0) & (likelihood.rows.sigma == 0)
        rows &= likelihood.signal > 1e-6 * likelihood.signal.max()  # a peak's far tail says nothing about the strength
        beyond = -(likelihood.expected(fit.x) * likelihood.rows.weight)[rows] / likelihood.signal[rows]
        return fit._replace(strength=min(fit.strength + float(beyond.max(initial=0.0)), max(fit.strength, 0.0)))

    def interpolate(self, strengths: Array) -> Array:
        """Return -log L at strengths between those fitted so far, without fitting."""
        fits = [self._fits[strength] for strength in sorted(self._fits)]
        known = np.array([fit.nll for fit in fits] + [fit.slope for fit in fits])
        return hermite_weights(np.array(sorted(self._fits)), strengths) @ known

    def _descend_from(self, fit: Fit) -> Fit:
        if fit.strength == 0 and fit.slope >= 0:
            return fit
        if self.likelihood.lowers_yields and self.likelihood.mu_power == 1:
            return self.fitter.fit(self.data, fit.x, 0.0, inf)  # a step ahead could take a yield below zero
        # Events where only the signal expects any make the slope at 0 all but infinite, and Newton steps tiny.
        strength = fit.strength or max(-fit.slope / fit.curvature, 0.1 * self.likelihood.unit)
        return self.fitter.fit(self.data, self._guess(strength), 0.0, inf)

    def _lowest_of_all(self) -> Fit:
        """Return the lowest of several minima, and of equal ones the weakest."""
        scan = [self.at(strength) for strength in (0.0, *self.likelihood.scan_grid().tolist())]
        starts = [left for left, right in zip(scan, [*scan[1:], None], strict=True) if not right or right.slope >= 0]
        minima = [self._descend_from(fit) for fit in starts if fit.slope < 0 or fit.strength == 0] or scan
        lowest = min(fit.nll for fit in minima)
        return next(fit for fit in minima if fit.nll < lowest + _LOWER)

    def _guess(self, strength: float) -> Array:
        if self._fits:
            nearest = self._fits[min(self._fits, key=lambda known: abs(known - strength))]
            change = (strength - nearest.strength) * nearest.tangent
            change[self.likelihood.mu_index] = 0.0
            in_steps = np.abs(change / self.likelihood.parameters.step)
            size = in_steps.item(in_steps.argmax())  # several times faster than `max` on a short array
            x = nearest.x + (change if size <= _MOST_EXTRAPOLATED else change * (_MOST_EXTRAPOLATED / size))
        else:
            x = self._start.copy()
        x[self.likelihood.mu_index] = strength
        return x
