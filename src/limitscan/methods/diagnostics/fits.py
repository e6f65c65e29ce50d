"""The fits that the diagnostics describe."""

from contextlib import suppress
from functools import cached_property, partial
from math import inf, isfinite, nan, sqrt

import numpy as np

from limitscan.config.methods import DiagnosticsSettings
from limitscan.errors import FitError
from limitscan.fitting.fitter import Fit
from limitscan.fitting.profile import Profile
from limitscan.likelihood.kernels.interpolation import WALL
from limitscan.likelihood.likelihood import Likelihood
from limitscan.methods.diagnostics.covariance import Covariance
from limitscan.methods.inversion import Height
from limitscan.model.spec import Array, Mask, Model
from limitscan.statistics.asimov import Analysis

_REACH = 1.959964  # mu / sigma at the median 95% CLs limit
_LOWER = 1e-3  # a fit that is lower by this much has found another minimum
_SCAN_SIGMAS = 3.05
_SCAN_FITS = 6  # on each side of the minimum
_BISECTIONS = 12


def is_physical(likelihood: Likelihood, x: Array) -> bool:
    """Say whether no count is expected to be negative, as a negative strength can make it in an empty bin."""
    rows = likelihood.rows
    return bool(((likelihood.expected(x) * rows.weight)[rows.sigma == 0] > -WALL / 100).all())


class Estimate:
    """The best fit to one data set, with the strength between `low` and `high`."""

    def __init__(self, name: str, profile: Profile, fit: Fit, low: float, high: float = inf) -> None:
        self.name, self.profile, self.fit, self.low, self.high = name, profile, fit, low, high
        self.likelihood, self.data, self.x = profile.likelihood, profile.data, fit.x
        self.mu = fit.strength**self.likelihood.mu_power
        self._heights = {side: Height(partial(self._height, side)) for side in (-1, 1)}

    @cached_property
    def varied(self) -> Mask:
        """Which parameters are neither fixed nor at a bound."""
        parameters = self.likelihood.parameters
        varied = (parameters.low < self.x) & (self.x < parameters.high)
        varied[self.likelihood.mu_index] = self.low < self.fit.strength < self.high
        return varied

    @property
    def mu_varies(self) -> bool:
        return bool(self.varied[self.likelihood.mu_index])

    @cached_property
    def covariance(self) -> Covariance:
        return Covariance.of_fit(self.likelihood, self.data, self.x, self.varied)

    @property
    def mu_error(self) -> float:
        """The uncertainty on mu from the Hessian; NaN at a bound."""
        power, error = self.likelihood.mu_power, self.covariance.errors[self.likelihood.mu_index]
        return float(power * self.fit.strength ** (power - 1) * error) if self.mu_varies else nan

    def mu_interval(self) -> tuple[float, float]:
        """Return where -2 log L has risen by 1 on either side, or the bound if that comes first."""
        return self.end(-1, 1.0) ** self.likelihood.mu_power, self.end(1, 1.0) ** self.likelihood.mu_power

    @cached_property
    def scan(self) -> list[Fit]:
        """Fits along the profile, to 3 sigma on either side."""
        nodes = {self.fit.strength}
        for side in (-1, 1):
            end = self.end(side, _SCAN_SIGMAS)
            end = end if isfinite(end) else max(self.fit.strength + side * 10 * self._scale, self.low)
            nodes.update(np.linspace(self.fit.strength, end, _SCAN_FITS + 1).tolist())
        if self.likelihood.mu_power != 1:  # interference can give further minima
            grid = self.likelihood.scan_grid()
            inside = np.flatnonzero([self.profile.at(at).nll < self.fit.nll + _SCAN_SIGMAS**2 / 2 for at in grid])
            nodes.update([0.0, *grid[: inside.max(initial=-2) + 2].tolist()])
        fits = []
        for strength in sorted(nodes):
            with suppress(FitError):  # the curve is drawn through the others
                fits.append(self.profile.at(strength))
        return fits

    def deepest(self) -> "Estimate":
        """Return this estimate, or a better one if the scan passes a lower minimum."""
        lowest = min(self.scan, key=lambda fit: fit.nll)
        if lowest.nll > self.fit.nll - _LOWER:
            return self
        fit = self.profile.fitter.fit(self.data, lowest.x, self.low, self.high)
        return Estimate(self.name, Profile(self.profile.fitter, self.data, fit.x), fit, self.low, self.high)

    @property
    def _scale(self) -> float:
        return min(max(self.fit.curvature**-0.5, 0.1 * self.likelihood.unit), 1e3 * self.likelihood.unit)

    def _height(self, side: int, distance: float) -> tuple[float, float]:
        fit = self.profile.at(max(self.fit.strength + side * distance, self.low))
        height = sqrt(max(2 * (fit.nll - self.fit.nll), 0.0))
        return height, side * fit.slope / height if height > 0 else 0.0

    def end(self, side: int, sigmas: float) -> float:
        """Return the strength on one side at which -2 log L has risen by sigmas^2; NaN if a fit fails."""
        room, height = self.fit.strength - self.low if side < 0 else inf, self._heights[side]
        distance, rejected = min(sigmas * self._scale, room), inf
        try:
            if room < inf:  # step towards the bound, so that the crossing is the nearest one
                while distance < room and height.at(distance).height < sigmas:
                    distance = min(1.5 * distance, room)
                if room == 0 or height.at(distance).height < sigmas:
                    return self.low
                distance, rejected = 0.9 * distance, distance
            return self._last_physical(self.fit.strength + side * height.crossing(sigmas, distance, rejected=rejected))
        except FitError:
            return nan

    def _last_physical(self, strength: float) -> float:
        """Return the strength, or the lowest one above it at which no expected count is negative."""
        if not -inf < strength < 0 or is_physical(self.likelihood, self.profile.at(strength).x):
            return strength
        inside = min(self.fit.strength, 0.0)
        for _ in range(_BISECTIONS):
            middle = (inside + strength) / 2
            is_inside = is_physical(self.likelihood, self.profile.at(middle).x)
            inside, strength = (middle, strength) if is_inside else (inside, middle)
        return inside


class Fits:
    """A model's three fits. Those that its data or its signal do not allow are None.

    - `background`: without signal, to the channels that are not blinded.
    - `best`: with mu free, to the data; only if nothing is blinded.
    - `asimov`: with mu free, to the expected data with a signal.
    """

    def __init__(self, model: Model, settings: DiagnosticsSettings) -> None:
        self.analysis = analysis = Analysis(model, settings.expected)
        self.likelihood = likelihood = analysis.likelihood
        self._lowest = -inf if settings.mu_min is None else settings.mu_min
        if likelihood.mu_power != 1:
            self._lowest = 0.0
        self._injected: dict[float, Estimate] = {}
        self.background = self.best = self.asimov = None
        self.reach = inf  # the median expected limit on mu, by the asymptotic formulae
        self.typical_mu = nan  # the same rounded, or a stand-in where there is no limit
        self.asimov_mu = nan
        if any(channel.observed is not None for channel in model.channels):
            self.background = Estimate("background", analysis.data, analysis.data.at(0.0), 0.0, 0.0)
        if not likelihood.has_signal:
            return
        if not model.is_blind:
            self.best = self._best().deepest()
        self.reach = analysis.mu(self._reach())
        self.typical_mu = float(f"{self.reach if self.reach < inf else analysis.mu(2 * likelihood.unit):.2g}")
        self.asimov_mu = self.typical_mu if settings.asimov is None else settings.asimov
        self.asimov = self.injected(self.asimov_mu)

    @property
    def to_data(self) -> list[Estimate]:
        return [estimate for estimate in (self.background, self.best) if estimate]

    @property
    def with_mu_free(self) -> list[Estimate]:
        return [estimate for estimate in (self.best, self.asimov) if estimate]

    @property
    def all(self) -> list[Estimate]:
        return [estimate for estimate in (self.background, self.best, self.asimov) if estimate]

    def strength(self, mu: float) -> float:
        return float(mu ** (1 / self.likelihood.mu_power))

    def truth(self, mu: float) -> Array:
        """Return the parameters behind expected results, with a signal."""
        x = self.analysis.expected.at(0.0).x.copy()
        x[self.likelihood.mu_index] = self.strength(mu)
        return x

    def injected(self, mu: float) -> Estimate:
        """Return the fit to the expected data with a signal of `mu`."""
        if mu not in self._injected:
            x = self.truth(mu)
            profile = self.analysis.asimov_profile(x)
            fit = self.analysis.fitter.fit(profile.data, x, self._lowest, inf)
            self._injected[mu] = Estimate("asimov", profile, fit, self._lowest)
        return self._injected[mu]

    def _reach(self) -> float:
        profile = self.analysis.expected
        return Estimate("", profile, profile.at(0.0), 0.0).end(1, _REACH)

    def _best(self) -> Estimate:
        """Return the best fit. It stops at 0 where a negative strength would go on to expect negative counts."""
        profile = self.analysis.data
        if self._lowest == 0 or profile.best.strength > 0:
            return Estimate("best", profile, profile.best, self._lowest)
        with suppress(FitError):
            fit = self.analysis.fitter.fit(profile.data, profile.best.x, self._lowest, inf)
            if is_physical(self.likelihood, fit.x):
                return Estimate("best", profile, fit, self._lowest)
        return Estimate("best", profile, profile.best, 0.0)
