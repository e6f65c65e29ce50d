"""The posterior of mu for one data set, with a prior on μ from 0 to a bound.

Its logarithm is the profile, which fits give at many values, plus the log volume that the nuisance parameters
fill around the profile, which is costly but smooth and so is integrated at a few.
"""

from functools import cached_property, partial
from itertools import pairwise
from math import exp, inf, log
from typing import NamedTuple, cast

import numpy as np

from limitscan.config.methods import FLAT, BayesSettings
from limitscan.errors import FitError
from limitscan.fitting.profile import Profile, hermite_weights
from limitscan.fitting.starts import folds, mu_grid
from limitscan.model.spec import Array
from limitscan.results import Columns
from limitscan.statistics.bayes.credible import credible_ends, density_table
from limitscan.statistics.bayes.integration import (
    ESTIMATES,
    MOST_ON_LATTICE,
    Points,
    error_of,
    finer_points,
    log_integrals,
)
from limitscan.statistics.bayes.marginal import Standardised
from limitscan.statistics.bayes.prior import Prior, densities
from limitscan.statistics.intervals.likelihood_interval import likelihood_end

_NEGLIGIBLE = log(1e-6)  # of the posterior's bulk
_FARTHEST = 1e5  # times its scale: the cut-off of a posterior that does not fall to nothing
_STEPS = (1.0, 2.2, 3.8)  # in sigma from the peak; further steps grow by a factor
_COVERED = (-1.0, 1.0, 2.5)  # in sigma from the peak
_ACCURACY = 1e-4  # of the profile's integral between two fits, relative to the whole
_VOLUME_ACCURACY, _MOST_HALVINGS = 3e-3, 6  # the same for the volume
_BETWEEN_FITS = 32
_MOST_FITS = 400
_DEEPEST = 100.0  # of a log volume under the largest
_HIGH_PLATEAU = -7.0  # of the log profile: falling as 1 / mu from there, 100 times the cut-off adds about 1%
_IMPROPER = (
    "the posterior cannot be normalised: the nuisance parameters can hide a signal of any size, so the limit depends "
    "on the prior's cut-off. Set mu_max, freeze them, or give the signal log-normal uncertainties."
)


class ImproperError(FitError):
    """The posterior has no finite integral."""


def _quantiles(mu: Array, density: Array, below: Array, probabilities: Array) -> Array:
    """Return the quantiles of a density that is linear between the values of `mu`."""
    left = np.clip(below.searchsorted(probabilities) - 1, 0, len(mu) - 2)
    rest, slope = probabilities - below[left], np.diff(density)[left] / np.diff(mu)[left]
    reached = np.sqrt(np.maximum(density[left] ** 2 + 2 * slope * rest, 0))
    return mu[left] + 2 * rest / (density[left] + reached + 1e-300)


def _tame_slopes(values: Array, at: Array) -> Array:
    """Return slopes for a piecewise cubic, none so steep beside its neighbours that the cubic overshoots much."""
    slopes = np.gradient(values, at, axis=1, edge_order=2 if len(at) > 2 else 1)
    secants = np.pad(np.abs(np.diff(values) / np.diff(at)), ((0, 0), (1, 1)), "edge")
    steepest = 3 * np.minimum(secants[:, 1:], secants[:, :-1])
    return np.clip(slopes, -steepest, steepest)


class Posterior:
    def __init__(self, profile: Profile, bound: float = inf, prior: str = FLAT) -> None:
        self._profile, self._bound = profile, bound
        self._peak = profile.best if profile.best.mu < bound else profile.at(bound)
        try:
            width = likelihood_end(profile, self._peak, 1) - self._peak.mu
        except FitError:  # far along a plateau the fits lose it, and the width is only a scale
            width = inf
        self._sigma = min(width if width < inf else profile.likelihood.unit, bound / 3)
        self._prior = None if prior == FLAT else Prior(prior, self._sigma, bound)
        self._is_cut_off, self._points = False, cast(Points | None, None)
        nodes = {*self._march(-1), self._peak.mu, *self._march(1)}
        if not profile.likelihood.is_linear:  # there may be further peaks
            grid = [profile.at(mu) for mu in mu_grid(profile.likelihood).tolist()]
            nodes |= {fit.mu for fit in grid[::3] + grid[-1:]}
            for left, right in pairwise(grid):
                if left.slope < 0 <= right.slope:
                    peak = profile.minimise(left.x, profile.between(left.mu, right.mu))
                    steps = np.array([-3.8, -1.5, 0, 1.5, 3.8, 6]) * min(peak.curvature**-0.5, peak.mu / 4)
                    nodes |= {*(peak.mu + steps).tolist()} if peak.nll < self._peak.nll - _NEGLIGIBLE else set()
            nodes = {mu for mu in nodes if mu <= bound}
        every = np.array(sorted(max(node, 1e-4 * self._sigma) for node in nodes))
        self._nodes = every[np.diff(every, prepend=0) > 1e-7 * every]
        fitted = self._refined()
        steps = np.arange((len(fitted) - 1) * _BETWEEN_FITS + 1) / _BETWEEN_FITS
        self._mu = np.interp(steps, np.arange(len(fitted)), fitted)
        self._log_profile = self._peak.nll - profile.interpolate(self._mu)
        self._log_volumes = np.zeros((1, len(self._mu)))

    def _march(self, side: int) -> list[float]:
        """Return values of mu from the peak outwards, until the profile is negligible or the prior ends."""
        peak, sigmas, last_height, passed = self._peak, 0.0, 0.0, 0.0
        nodes: list[float] = []
        likelihood = self._profile.likelihood
        scale = peak.mu + self._sigma + (0 if likelihood.is_linear else mu_grid(likelihood)[-1] / 10)
        while True:
            sigmas = next((step for step in _STEPS if step > sigmas), sigmas * (1.7 if sigmas < 20 else 3))
            mu = peak.mu + side * sigmas * self._sigma
            if not 0.3 * self._sigma < mu < self._bound - 0.3 * self._sigma:
                end = 0.0 if side < 0 else self._bound
                return [*nodes, end] if abs(end - peak.mu) > 1e-3 * self._sigma else nodes
            try:
                height = peak.nll - self._profile.at(mu).nll
            except FitError:
                # Far along a plateau, a fit has to cancel a huge signal to the last digits.
                if mu < 300 * scale or self._bound < inf:
                    raise
                self._is_cut_off = True
                return nodes
            if mu > 300 * scale and height < last_height - 50 and last_height > _HIGH_PLATEAU:
                self._is_cut_off = True  # the fit has lost the plateau
                return nodes
            nodes.append(mu)
            last_height, is_negligible = height, height + log(sigmas) < _NEGLIGIBLE
            if prior := self._prior:  # it may lift either tail, or end a plateau
                passed += prior.mass([peak.mu, *nodes][-2], mu) * exp(min(height, 0))
                ahead = prior.mass(mu, 30 * mu if passed and prior.total == inf else inf)
                is_negligible = side > 0 and ahead * exp(min(height, 0)) <= passed * exp(_NEGLIGIBLE)
            if is_negligible:
                return nodes
            if mu > _FARTHEST * scale and self._bound == inf:
                self._is_cut_off = True
                return nodes

    def _refined(self) -> Array:
        """Fit between the nodes until interpolation gives the profile, and return all those values."""
        profile, fitted = self._profile, self._nodes.tolist()
        todo = list(pairwise(fitted))
        while todo and len(fitted) < _MOST_FITS:
            left, right = todo.pop()
            ends, middle = (profile.at(left), profile.at(right)), (left + right) / 2
            guess = (ends[0].nll + ends[1].nll) / 2 + (right - left) * (ends[0].slope - ends[1].slope) / 8
            found, guessed = np.exp(np.minimum(self._peak.nll - np.array([profile.at(middle).nll, guess]), 50))
            fitted.append(middle)
            # The new fit cuts the error that it has revealed by a factor of 16.
            if abs(found - guessed) / 16 > _ACCURACY * max(
                self._sigma / (right - left) / self._lift(left, right), found
            ):
                todo += [(left, middle), (middle, right)]
        return np.array(sorted(fitted))

    def _lift(self, left: float, right: float) -> float:
        """Return how many times more of the posterior lies between two values than under a flat prior."""
        if self._prior is None:
            return 1.0
        return max(self._prior.mass(left, right) / (right - left) / self._mean_prior, 1e-300)

    @cached_property
    def _mean_prior(self) -> float:
        """Roughly the prior's mean, weighted with the profile."""
        assert self._prior
        heights = np.array([self._peak.nll - self._profile.at(mu).nll for mu in self._nodes.tolist()])
        masses = np.array([self._prior.mass(*gap) for gap in pairwise(self._nodes.tolist())])
        return max(float(masses @ np.exp((heights[1:] + heights[:-1]) / 2)) / self._sigma, 1e-300)

    def standardised(self) -> Standardised:
        """Return the likelihood at a mu that lies between the peak and the limit.

        With several folds its shape changes with mu, so points must cover it on either side as well.
        """
        sigmas = np.array(_COVERED if len(folds(self._profile.likelihood)) > 1 else [1.3])
        return Standardised(
            self._profile, *np.unique((self._peak.mu + sigmas * self._sigma).clip(0, self._bound)).tolist()
        )

    def marginalise(self, points: Points) -> None:
        """Integrate over the nuisance parameters, once for each of the `ESTIMATES`."""
        on_lattice = points.positions.shape[1] <= MOST_ON_LATTICE
        if not on_lattice and self._is_cut_off and self._log_profile[-1] > _HIGH_PLATEAU:
            raise ImproperError(_IMPROPER)  # chains miss the thin ridge that leads there, and would hide the tail
        known: dict[float, Array] = {}

        def integrate(more: list[float]) -> None:
            known.update({mu: log_integrals(Standardised(self._profile, mu), points) for mu in more})

        def interpolated(mu: Array) -> Array:
            at, wanted = (np.arcsinh(np.divide(values, self._sigma)) for values in (sorted(known), mu))
            volumes = np.array([known[node] for node in sorted(known)]).T
            # Where every point misses a thin ridge the volume is all but 0, and no cubic may ring about that.
            volumes = np.maximum(volumes, volumes.max() - _DEEPEST)
            return np.hstack([volumes, _tame_slopes(volumes, at)]) @ hermite_weights(at, wanted).T

        integrate(self._nodes.tolist())
        # The volume changes fast where a parameter meets its bound, or another mode becomes the highest.
        gaps = np.array(list(pairwise(self._nodes)))
        for _ in range(_MOST_HALVINGS if on_lattice else 2 * bool(folds(self._profile.likelihood))):
            middles = gaps.mean(axis=1)
            guessed = interpolated(middles)[0]
            integrate(middles.tolist())
            off = np.abs(interpolated(middles)[0] - guessed) * np.exp(np.interp(middles, self._mu, self._log_profile))
            off *= [self._lift(*gap) for gap in gaps.tolist()]
            halves = np.array([[gaps[:, 0], middles], [middles, gaps[:, 1]]]).transpose(2, 0, 1)
            gaps = halves[off * np.diff(gaps)[:, 0] > _VOLUME_ACCURACY * self._sigma].reshape(-1, 2)
        self._log_volumes, self._points = interpolated(self._mu), points

    def _unnormalised(self, estimate: int) -> tuple[Array, Array, Array, float]:
        """Return mu, the marginal likelihood times the prior, its integral, and the log of a factor on both."""
        mu, log_density = self._mu.copy(), self._log_profile + self._log_volumes[estimate]
        if self._mu[0] <= 1e-4 * self._sigma:
            mu[0] = 0.0
        if prior := self._prior:
            fine = np.union1d(prior.mu[(mu[0] < prior.mu) & (prior.mu < mu[-1])], mu[mu > 0])
            with np.errstate(divide="ignore"):
                mu, log_density = fine, np.interp(fine, mu, log_density) + np.log(densities(prior.formula, fine))
            if not np.isfinite(log_density.max()):
                raise FitError(f"the prior {prior.formula} is undefined, or 0, where the data allow mu to be")
        density = np.exp(log_density - log_density.max())
        below = np.concatenate([[0], np.cumsum(np.diff(mu) * (density[1:] + density[:-1]) / 2)])
        return mu, density, below, float(log_density.max())

    def _density(self, estimate: int = 0) -> tuple[Array, Array, Array]:
        """Return mu, and the posterior's density and its integral there."""
        mu, density, below, _ = self._unnormalised(estimate)
        return mu, density / below[-1], below / below[-1]

    def log_bayes_factor(self) -> tuple[float, float] | None:
        """Return ln B with its error, or None if the prior has no finite integral.

        With the marginal likelihood L and the normalised prior p, B = Int L(mu) p(mu) dmu / L(0).
        """
        if (total := self._prior.total if self._prior else self._bound) == inf:
            return None
        volumes = log_integrals(Standardised(self._profile, 0.0), self._points) if self._points else 0.0
        integrals = [
            log(below[-1]) + top for _, _, below, top in map(self._unnormalised, range(len(self._log_volumes)))
        ]
        found = np.array(integrals) - log(total) - (self._peak.nll - self._profile.at(0.0).nll + volumes)
        return float(found[0]), error_of(found) if self._points else 0.0

    def ends(self, cl: float, interval: str) -> tuple[float, float, float]:
        """Return the interval's ends in mu and the error of the upper one, or raise `ImproperError`."""
        found = []
        for estimate in range(len(self._log_volumes)):
            found.append(credible_ends(partial(_quantiles, *self._density(estimate)), cl, interval))
        if self._is_cut_off:
            mu, _, below = self._density()
            with_lower_cut_off, limit = np.interp([cl * np.interp(mu[-1] / 100, mu, below), cl], below, mu)
            if limit > 1.01 * with_lower_cut_off:
                raise ImproperError(_IMPROPER)
        return *found[0], error_of(np.array(found)[:, 1]) if len(found) == len(ESTIMATES) else 0.0

    def table(self) -> Columns:
        mu, density, below = self._density()
        return density_table(partial(_quantiles, mu, density, below), lambda at: np.interp(at, mu, density))


class Credible(NamedTuple):
    lower: float
    upper: float
    error: float
    posterior: Posterior | None = None
    points: Points | None = None


def credible_interval(profile: Profile, settings: BayesSettings, given: Points | None = None) -> Credible:
    """Return one data set's interval, from the `given` points or from as many as its precision takes."""
    posterior = Posterior(profile, settings.mu_max or inf, settings.prior)
    if not (dimensions := len(profile.likelihood.nuisances)):
        return Credible(*posterior.ends(settings.cl, settings.interval), posterior)
    rng = np.random.default_rng(settings.seed)
    for points in [given] if given else finer_points(posterior.standardised(), dimensions, settings.precision, rng):
        posterior.marginalise(points)
        found = Credible(*posterior.ends(settings.cl, settings.interval), posterior, points)
        if found.error <= settings.precision * found.upper:
            break
    return found
