"""-log L of one data set, minimised over the nuisance parameters, as a function of mu."""

from contextlib import suppress
from itertools import pairwise
from math import inf

import numpy as np

from limitscan.errors import FitError
from limitscan.fitting.objective import TOLERANCE, Bounds, Fit, Minimiser, Objective
from limitscan.model.spec import Array

_LOWER = 1e-4  # a fit that is lower by this much has found another minimum
_FAR = 18.0  # a rise of 6 sigma: from this far off, another fit is no better a start than the nominal values
_MOST_EXTRAPOLATED = 2.0  # typical steps
_NEAR_ZERO = 2.0 ** np.arange(-5, 2)  # in units of the sensitivity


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


def _rise(fit: Fit, mu: float) -> float:
    """Return by how much a fit's parabola rises up to `mu`."""
    return (mu - fit.mu) * (fit.slope + fit.curvature * (mu - fit.mu) / 2)


class Profile(Objective):
    """Fits to one data set. Each is remembered, and starts from where the nearest earlier one points.

    `revision` counts the times that a lower minimum has made earlier fits doubtful.
    """

    def __init__(self, minimiser: Minimiser, data: Array, start: Array) -> None:
        super().__init__(minimiser, data)
        self._start = start
        self._fits: dict[float, Fit] = {}
        self._checked: set[float] = set()
        self._best: Fit | None = None
        self._best_below: dict[float, Fit] = {}
        self.revision = 0
        self.held: Bounds = {}  # set before the first fit

    def between(self, low: float, high: float) -> Bounds:
        return {**self.held, self.likelihood.mu_index: (low, high)}

    def at(self, mu: float) -> Fit:
        """Return the fit with mu fixed."""
        if mu not in self._fits:
            fit = self.minimise(self._guess(mu), self.between(mu, mu))
            if self._fits and fit.nll > (near := self._nearest(mu)).nll + 2 * abs(_rise(near, mu)) + 1:
                # A bound can cut the guess short in some parameters, whose changes the others' were to cancel.
                plain = self.likelihood.with_mu(near.x, mu)
                if self.likelihood.nll(self.data, plain) < fit.nll - _LOWER:
                    fit = self.minimise(plain, self.between(mu, mu))
            self._remember(fit)
        return self._fits[mu]

    def checked(self, mu: float, start: Array | None = None) -> Fit:
        """Return the lower of that fit and of one from `start`, or from the nominal values, which owes it nothing."""
        if (mu in self._checked and start is None) or not len(self.likelihood.nuisances):
            return self.at(mu)
        self._checked.add(mu)
        near = self._nearest(mu)
        with suppress(FitError):
            nominal = self.likelihood.nominal(mu)
            if self.likelihood.discrete:  # the functions that lost go on from where they were
                nominal = np.where(self.likelihood.idle(near.x), near.x, nominal)
            afresh = self.minimise(nominal if start is None else start, self.between(mu, mu))
            rise, foreseen = afresh.nll - near.nll, _rise(near, mu)
            if abs(rise - foreseen) < _LOWER or (start is None and _FAR < rise < foreseen):
                return self._fits.setdefault(mu, afresh)
            warm, is_physical = self.at(mu), self.likelihood.is_physical
            if afresh.nll < warm.nll - _LOWER and (is_physical(afresh.x) or not is_physical(warm.x)):
                self._fits = {known: fit for known, fit in self._fits.items() if known == 0 or known in self._checked}
                self.revision += 1
                self._remember(afresh)
        return self.at(mu)

    def follow_lowest(self) -> None:
        """Fit each known mu again from its neighbour on either side, so that a lower minimum spreads to them all."""
        known = sorted(self._fits)
        for before, mu in (*pairwise(known), *pairwise(reversed(known))):
            self.checked(mu, self.at(before).x)

    @property
    def best(self) -> Fit:
        """The fit with mu free but not negative."""
        if self._best is None:
            likelihood, null = self.likelihood, self.at(0.0)
            start = null.x
            if null.slope < 0 and not likelihood.lowers_yields:
                # Events where only the signal expects any make the slope at 0 all but infinite, and Newton steps tiny.
                start = self._guess(max(-null.slope / null.curvature, 0.1 * likelihood.unit))
            is_settled = null.slope >= 0 and not len(self.minimiser.work.stretches.slot) and not likelihood.discrete
            fit = null if is_settled else self.minimise(start, self.between(0.0, inf))
            self._best = fit if fit.nll < null.nll else null
            for sigmas in (-1.5, 1.5, 3.0) if len(likelihood.discrete) > 1 else ():
                # Several categories may have to change their functions together as mu moves.
                self.at(max(fit.mu + sigmas * min(fit.curvature**-0.5, 30 * likelihood.unit), 0.0))
            for mu in () if likelihood.is_linear else (likelihood.unit * _NEAR_ZERO).tolist():
                self.at(mu)  # a root's steep start makes a ridge, and a descent can jump over the valley behind it
            lowest = min((known for known in self._fits.values() if known.mu >= 0), key=lambda known: known.nll)
            self._fits.setdefault(self._best.mu, self._best)
            self._remember(lowest, 10 * TOLERANCE)
        return self._best

    def best_below(self, bound: float) -> Fit:
        """Return the best fit with mu at most `bound`."""
        if self.best.mu > bound and bound not in self._best_below:
            self._best_below[bound] = self.minimise(self.at(bound).x, self.between(0.0, bound))
        return self._best_below.get(bound, self.best)

    def unbounded(self) -> Fit:
        """Return the best fit, also where its mu is negative."""
        if self.best.mu > 0 or self.likelihood.least_mu == 0:
            return self.best
        return self.without_negative_counts(self.minimise(self.best.x, self.between(self.likelihood.least_mu, inf)))

    def without_negative_counts(self, fit: Fit) -> Fit:
        """Step back to zero events from a negative mu that an empty bin has stopped (see `interpolation.WALL`)."""
        likelihood = self.likelihood
        rows = (self.data[: likelihood.n_rows] == 0) & (likelihood.rows.sigma == 0)
        rows &= likelihood.signal > 1e-6 * likelihood.signal.max()  # a peak's far tail says nothing about mu
        beyond = -(likelihood.expected(fit.x) * likelihood.rows.weight)[rows] / likelihood.signal[rows]
        return fit._replace(mu=min(fit.mu + float(beyond.max(initial=0.0)), max(fit.mu, 0.0)))

    def interpolate(self, mu: Array) -> Array:
        """Return -log L at values between those fitted so far, without fitting."""
        known, nll, slope = np.array(sorted((fit.mu, fit.nll, fit.slope) for fit in self._fits.values())).T
        if known[0] == 0 < known[-1] and not self.likelihood.is_linear:  # a root has no finite slope there
            slope[0] = (nll[1] - nll[0]) / known[1]
        # Beside a steep wall a cubic would swing far below both ends, where no minimum lies between them.
        right = known.searchsorted(mu).clip(1, len(known) - 1)
        has_minimum = (slope[right - 1] < 0) & (slope[right] > 0)
        least = np.where(has_minimum, nll.min() - 1, np.minimum(nll[right - 1], nll[right]))
        return np.maximum(hermite_weights(known, mu) @ np.append(nll, slope), least)

    def _remember(self, fit: Fit, margin: float = _LOWER) -> None:
        self._fits[fit.mu] = fit
        if self._best and fit.mu >= 0 and fit.nll < self._best.nll - margin:
            self._best, self.revision = fit, self.revision + 1
            with suppress(FitError):  # where a systematic can cancel the signal, the way down may have no end
                self._best = self.minimise(fit.x, self.between(0.0, inf))

    def _nearest(self, mu: float) -> Fit:
        return self._fits[min(self._fits, key=lambda known: abs(known - mu))] if self._fits else self.at(0.0)

    def _guess(self, mu: float) -> Array:
        if self._fits:
            nearest = self._nearest(mu)
            change = (mu - nearest.mu) * nearest.tangent * (self.likelihood.is_linear or nearest.mu > 0)
            change[self.likelihood.mu_index] = 0.0
            in_steps = np.abs(change / self.likelihood.parameters.step)
            size = in_steps.item(in_steps.argmax())  # several times faster than `max` on a short array
            x = nearest.x + (change if size <= _MOST_EXTRAPOLATED else change * (_MOST_EXTRAPOLATED / size))
        else:
            x = self._start.copy()
        x[self.likelihood.mu_index] = mu
        return x
