"""Integrates a likelihood over its nuisance parameters, at one strength, around their best fit.

Constraints act as priors, and free parameters have flat ones. The integral is a sum over points that are spread like a
Gaussian with the likelihood's Hessian: a lattice in one or two dimensions, and importance sampling in more.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit, log_expit

from limitscan.calculators.sampling import constrained
from limitscan.fitting.profile import Profile
from limitscan.model import arrays
from limitscan.model.spec import Array

GROUPS = 8  # of points, each an estimate of its own
MOST_ON_LATTICE = 2  # dimensions
_LATTICE_REACH = 2.7  # the points lie at 1.5 sinh(t) for |t| up to this
_PROBE = np.sqrt(3)  # the outer nodes of the three-point Gauss-Hermite rule
_PROBING_ROUNDS = 2
_BATCH = 500_000  # numbers that are held at once


class Points(NamedTuple):
    """Points about the origin, at a scale of 1, whose weighted sum integrates over all space. Groups are runs."""

    positions: Array
    log_weights: Array


def spread_points(dimensions: int, count: int, rng: np.random.Generator) -> Points:
    """Return about `count` points. The weights leave out a factor that depends only on the number of dimensions."""
    if dimensions <= MOST_ON_LATTICE:
        side = round(np.sqrt(count / GROUPS) * (3 if dimensions == 1 else 1.2))
        lattice = np.indices((side,) * dimensions).reshape(dimensions, -1).T
        shifted = lattice + rng.random((GROUPS, 1, dimensions))
        t = (2 * shifted.reshape(-1, dimensions) / side - 1) * _LATTICE_REACH
        return Points(1.5 * np.sinh(t), np.log(np.cosh(t)).sum(axis=1))
    # Student's t, whose tails keep the weights bounded, in pairs of opposite points.
    freedom, pairs = 2 * dimensions + 2, count // (2 * GROUPS) * GROUPS
    half = rng.standard_normal((pairs, dimensions)) / np.sqrt(rng.chisquare(freedom, (pairs, 1)) / freedom)
    positions = np.stack([half, -half], axis=1).reshape(-1, dimensions)
    return Points(positions, (freedom + dimensions) / 2 * np.log1p((positions**2).sum(axis=1) / freedom))


class _Integrand:
    """The likelihood as a function of coordinates u without bounds. They equal the parameters away from the bounds,
    and approach a bound exponentially, which also takes the skew out of a factor that few events measure."""

    def __init__(self, profile: Profile, strength: float) -> None:
        self._profile, self._fit = profile, profile.at(strength)
        likelihood = profile.likelihood
        self._slots, p = likelihood.nuisances, likelihood.parameters
        self.centre = self._fit.x[self._slots]
        gradient, hessian = likelihood.derivatives(profile.data, self._fit.x)
        gradient, hessian = gradient[self._slots], hessian[np.ix_(self._slots, self._slots)]
        low, high, step = p.low[self._slots], p.high[self._slots], p.step[self._slots]
        least = np.where(constrained(likelihood)[self._slots], 0.01, 1e-12) / step**2
        width = np.minimum((np.abs(hessian.diagonal()) + gradient**2 + least) ** -0.5, (high - low) / 6)
        softness = width * np.where(p.constraint[self._slots] == arrays.GAUSSIAN, 0.35, 1.5)
        self._low, self._high = low, high
        self._near = np.flatnonzero(np.minimum(self.centre - low, high - self.centre) < 10 * softness)
        self._softness = softness[self._near]
        inside = expit(self._depths(self.centre[None]))[:, 0]
        slope = np.ones(len(low))
        slope[self._near] = inside.prod(axis=0)
        bending = (inside * (1 - inside)).sum(axis=0) * (1 + np.abs(gradient[self._near]) * self._softness)
        self.hessian = hessian * np.outer(slope, slope) + np.diag(least * 1e-4)
        self.hessian[self._near, self._near] += bending / self._softness**2
        self.width = width

    def _depths(self, u: Array) -> Array:
        """Return how far the coordinates near a bound lie inside the lower and the upper one."""
        near = u[:, self._near]
        return np.array([near - self._low[self._near], self._high[self._near] - near]) / self._softness

    def log(self, u: Array) -> Array:
        """Return the log of the likelihood, over that of the best fit, times the Jacobian."""
        parts = np.array_split(u, 1 + len(u) * (len(self._fit.x) + self._profile.likelihood.n_rows) // _BATCH)
        return np.concatenate([self._log(part) for part in parts if len(part)])

    def _log(self, u: Array) -> Array:
        inside, span = log_expit(self._depths(u)), (self._high - self._low)[self._near] / self._softness
        values = u.copy()
        values[:, self._near] += self._softness * (inside[1] - inside[0])
        bounded = np.clip(values, self._low, self._high)
        is_outside = (np.abs(bounded - values) > 1e-6 * self.width).any(axis=1)
        x = np.tile(self._fit.x, (len(u), 1))
        x[:, self._slots] = bounded
        log = self._fit.nll - self._profile.likelihood.nll(self._profile.data, x)
        log += inside.sum(axis=(0, 2)) + np.log(-np.expm1(-span)).sum()
        return np.where(is_outside | np.isnan(log), -np.inf, log)


def _axes(hessian: Array, width: Array) -> tuple[Array, float]:
    """Return rows that each span one standard deviation, and the log of the volume between them."""
    scaled = hessian * np.outer(width, width)
    try:
        lower = np.linalg.cholesky(scaled)
    except np.linalg.LinAlgError:  # a minimum at a bound need not curve upwards
        values, vectors = np.linalg.eigh(scaled)
        lower = np.linalg.cholesky((vectors * np.maximum(np.abs(values), 0.05)) @ vectors.T)
    axes = solve_triangular(lower, np.diag(width), lower=True, check_finite=False)
    return axes, float(np.log(axes.diagonal()).sum())


def log_volumes(profile: Profile, strength: float, points: Points) -> Array:
    """Return each group's estimate of log(the integral of the likelihood / its maximum) at one strength."""
    integrand = _Integrand(profile, strength)
    centre, (axes, log_volume) = integrand.centre, _axes(integrand.hessian, integrand.width)
    # The Hessian describes the peak only. A parabola through wider probes moves and scales each axis to fit the bulk.
    for _ in range(_PROBING_ROUNDS):
        probed = integrand.log(np.vstack([centre, centre + _PROBE * axes, centre - _PROBE * axes]))
        up, down = np.minimum(probed[0] - probed[1:], 8.0).reshape(2, -1)
        curvature = np.clip((up + down) / _PROBE**2, 0.25, 4.0)
        centre = centre + np.clip((down - up) / (2 * _PROBE * curvature), -0.7, 0.7) @ axes
        axes = axes / np.sqrt(curvature)[:, None]
        log_volume -= np.log(curvature).sum() / 2
    terms = (integrand.log(centre + points.positions @ axes) + points.log_weights).reshape(GROUPS, -1)
    top = terms.max()
    return log_volume + top + np.log(np.exp(terms - top).mean(axis=1) + 1e-300)
