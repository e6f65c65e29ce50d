"""A likelihood as a function of its nuisance parameters, at one mu, in coordinates that suit integration.

Constraints act as priors, and free parameters have flat ones.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit, log_expit

from limitscan.fitting.objective import Bounds, Fit
from limitscan.fitting.profile import Profile
from limitscan.likelihood import arrays
from limitscan.model.spec import Array
from limitscan.statistics.bayes.modes import modes
from limitscan.statistics.toys.sampling import constrained

_PROBE = np.sqrt(3)  # the outer nodes of the three-point Gauss-Hermite rule
_PROBING_ROUNDS = 2
_BATCH = 500_000  # numbers that are held at once


class _Integrand:
    """The likelihood as a function of coordinates u without bounds. They equal the parameters away from the bounds,
    and approach a bound exponentially, which also takes the skew out of a factor that few events measure."""

    def __init__(self, profile: Profile, fit: Fit, region: Bounds) -> None:
        self._profile, self._fit, self._least = profile, fit, profile.at(fit.mu).nll
        likelihood = profile.likelihood
        self._slots, p = likelihood.nuisances, likelihood.parameters
        self.centre = self._fit.x[self._slots]
        gradient, hessian = likelihood.derivatives(profile.data, self._fit.x)
        gradient, hessian = gradient[self._slots], hessian[np.ix_(self._slots, self._slots)]
        low, high = np.array([region.get(slot, (p.low[slot], p.high[slot])) for slot in self._slots.tolist()]).T
        step = p.step[self._slots]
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
        log = self._least - self._profile.likelihood.nll(self._profile.data, x)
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


def _standardised(integrand: _Integrand) -> tuple[Array, Array, float]:
    """Return the centre and the axes of a Gaussian like the integrand, and the log of its volume."""
    centre, (axes, log_volume) = integrand.centre, _axes(integrand.hessian, integrand.width)
    # The Hessian describes the peak only. A parabola through wider probes moves and scales each axis.
    for _ in range(_PROBING_ROUNDS):
        probed = integrand.log(np.vstack([centre, centre + _PROBE * axes, centre - _PROBE * axes]))
        up, down = np.minimum(probed[0] - probed[1:], 8.0).reshape(2, -1)
        curvature = np.clip((up + down) / _PROBE**2, 0.25, 4.0)
        centre = centre + np.clip((down - up) / (2 * _PROBE * curvature), -0.7, 0.7) @ axes
        axes = axes / np.sqrt(curvature)[:, None]
        log_volume -= np.log(curvature).sum() / 2
    return centre, axes, log_volume


class Standardised:
    """The likelihood at one mu in coordinates z where each of its modes is roughly a unit Gaussian, and they add up.

    What is left of its shape changes little with mu and the data, so one set of points integrates them all.
    Several values of mu add up too.
    """

    def __init__(self, profile: Profile, *every_mu: float) -> None:
        integrands = [_Integrand(profile, fit, region) for mu in every_mu for fit, region in modes(profile, mu)]
        self.modes = [(integrand, *_standardised(integrand)) for integrand in integrands]

    def log(self, z: Array) -> Array:
        """Return the log of the density in z whose integral is that of the likelihood over its maximum."""
        return np.logaddexp.reduce([one.log(centre + z @ axes) + volume for one, centre, axes, volume in self.modes])
