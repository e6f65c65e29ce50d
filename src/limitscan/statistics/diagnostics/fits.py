"""The fits that the diagnostics describe."""

from contextlib import suppress
from functools import cached_property
from math import inf, isfinite, nan

import numpy as np

from limitscan.config.methods import DiagnosticsSettings
from limitscan.errors import FitError
from limitscan.fitting.covariance import Covariance
from limitscan.fitting.objective import Fit
from limitscan.fitting.profile import Profile
from limitscan.model.spec import Mask, Model
from limitscan.statistics.asimov import Analysis, asimov_profile
from limitscan.statistics.intervals.likelihood_interval import has_no_negative_count, likelihood_end, typical_error

_REACH = 1.959964  # mu / sigma at the median 95% CLs limit
_SCAN_SIGMAS = 3.05
_SCAN_FITS = 6  # on each side of the minimum


class Estimate:
    """The best fit to one data set, with mu between `low` and `high`."""

    def __init__(self, name: str, profile: Profile, fit: Fit, low: float, high: float = inf) -> None:
        self.name, self.profile, self.fit, self.low, self.high = name, profile, fit, low, high
        self.likelihood, self.data, self.x, self.mu = profile.likelihood, profile.data, fit.x, fit.mu

    @cached_property
    def varied(self) -> Mask:
        """Which parameters are neither fixed nor at a bound."""
        parameters = self.likelihood.parameters
        varied = (parameters.low < self.x) & (self.x < parameters.high)
        varied[self.likelihood.mu_index] = self.low < self.mu < self.high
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
        return self.covariance.errors.item(self.likelihood.mu_index) if self.mu_varies else nan

    def interval(self, sigmas: float = 1.0) -> list[float]:
        """Return where -2 ln L has risen by sigmas^2 on either side, or the bound if that comes first, or NaN."""
        ends = [nan, nan]
        for index, side in enumerate((-1, 1)):
            with suppress(FitError):
                ends[index] = likelihood_end(self.profile, self.fit, side, sigmas, self.low)
        return ends

    def scan(self, grid: list[float]) -> list[float]:
        """Return values of mu that are fitted: to 3 sigma on either side, and to any further minimum in the `grid`."""
        inside = np.flatnonzero([self.profile.at(mu).nll < self.fit.nll + _SCAN_SIGMAS**2 / 2 for mu in grid])
        values, fitted = {0.0, *grid[: inside.max(initial=-2) + 2]} if grid else set(), []
        for side, end in zip((-1, 1), self.interval(_SCAN_SIGMAS), strict=True):
            end = end if isfinite(end) else max(self.mu + side * 10 * typical_error(self.profile, self.fit), self.low)
            values.update(np.linspace(self.mu, end, _SCAN_FITS + 1).tolist())
        for mu in sorted(values, key=lambda mu: abs(mu - self.mu)):
            with suppress(FitError):  # the curve is drawn through the others
                fitted.append(self.profile.at(mu).mu)
        return sorted(fitted)


class Fits:
    """A model's three fits. Those that its data or its signal do not allow are None.

    - `background`: without signal, to the channels that are not blinded.
    - `best`: with mu free, to the data; only if nothing is blinded.
    - `asimov`: with mu free, to the expected data with a signal.
    """

    def __init__(self, model: Model, settings: DiagnosticsSettings) -> None:
        self.analysis = analysis = Analysis(model, settings.expected)
        self.likelihood = likelihood = analysis.likelihood
        self._lowest = max(likelihood.least_mu, -inf if settings.mu_min is None else settings.mu_min)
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
            self.best = self._best()
        self.reach = likelihood_end(analysis.expected, analysis.expected.at(0.0), 1, _REACH)
        self.typical_mu = float(f"{self.reach if self.reach < inf else 2 * likelihood.unit:.2g}")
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

    def injected(self, mu: float) -> Estimate:
        """Return the fit to the expected data with a signal of `mu`."""
        if mu not in self._injected:
            x = self.likelihood.with_mu(self.analysis.expected.at(0.0).x, mu)
            profile = asimov_profile(self.analysis.minimiser, x)
            fit = profile.minimise(x, profile.between(self._lowest, inf))
            self._injected[mu] = Estimate("asimov", profile, fit, self._lowest)
        return self._injected[mu]

    def _best(self) -> Estimate:
        """Return the best fit. It stops at 0 where a negative mu would go on to expect negative counts."""
        profile = self.analysis.data
        if self._lowest == 0 or profile.best.mu > 0:
            return Estimate("best", profile, profile.best, self._lowest)
        with suppress(FitError):
            fit = profile.minimise(profile.best.x, profile.between(self._lowest, inf))
            if has_no_negative_count(self.likelihood, fit.x):
                return Estimate("best", profile, fit, self._lowest)
        return Estimate("best", profile, profile.best, 0.0)
