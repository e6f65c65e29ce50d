"""The fits that the diagnostics describe."""

from contextlib import suppress
from functools import cached_property
from math import inf, isfinite, nan

import numpy as np

from limitscan.config.methods import DiagnosticsSettings
from limitscan.errors import FitError
from limitscan.fitting.covariance import Covariance
from limitscan.fitting.objective import Bounds, Fit
from limitscan.fitting.profile import Profile
from limitscan.model.spec import Array, Mask, Model
from limitscan.statistics.asimov import Analysis, asimov_profile, observed_q0
from limitscan.statistics.diagnostics.binning import without_padding
from limitscan.statistics.diagnostics.refits import Refitter
from limitscan.statistics.intervals.likelihood_interval import has_no_negative_count, likelihood_end, typical_error

_REACH = 1.959964  # mu / sigma at the median 95% CLs limit
_REJECTED = 3.0  # sigmas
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
        varied[self.likelihood.idle(self.x)] = False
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

    def refits(self, held: Bounds | None = None) -> Profile:
        """Return a profile that knows this fit alone, so that no result depends on what else was asked for."""
        profile = Profile(Refitter(self.likelihood, held), self.data, self.x)
        profile.at(self.mu)
        return profile

    def interval(self, held: Bounds | None = None) -> list[float]:
        """Return where -2 ln L has risen by 1 on either side, or the bound if that comes first, or NaN."""
        return self._ends(self.refits(held), 1.0) if held else self._own_interval

    @cached_property
    def _own_interval(self) -> list[float]:
        return self._ends(self.refits(), 1.0)

    def _ends(self, profile: Profile, sigmas: float) -> list[float]:
        ends = [nan, nan]
        for index, side in enumerate((-1, 1)):
            with suppress(FitError):
                ends[index] = likelihood_end(profile, self.fit, side, sigmas, self.low)
        return ends

    def scan(self, profile: Profile, grid: list[float]) -> list[float]:
        """Return values of mu that are fitted: to 3 sigma on either side, and to any further minimum in the `grid`."""
        inside = np.flatnonzero([profile.at(mu).nll < self.fit.nll + _SCAN_SIGMAS**2 / 2 for mu in grid])
        values, fitted = {0.0, *grid[: inside.max(initial=-2) + 2]} if grid else set(), []
        for side, end in zip((-1, 1), self._ends(profile, _SCAN_SIGMAS), strict=True):
            end = end if isfinite(end) else max(self.mu + side * 10 * typical_error(profile, self.fit), self.low)
            values.update(np.linspace(self.mu, end, _SCAN_FITS + 1).tolist())
        for mu in sorted(values, key=lambda mu: abs(mu - self.mu)):
            with suppress(FitError):  # the curve is drawn through the others
                fitted.append(profile.at(mu).mu)
        return sorted(fitted)


def median_limit(expected: Profile) -> float:
    """Return the asymptotic median 95% CLs limit, from the profile on Asimov data without signal."""
    return likelihood_end(expected, expected.at(0.0), 1, _REACH)


class Fits:
    """A model's three fits. Those that its data or its signal do not allow are None.

    - `background`: without signal, to the channels that are not blinded.
    - `best`: with mu free, to the data; only if nothing is blinded.
    - `asimov`: with mu free, to the expected data with a signal.
    """

    def __init__(self, model: Model, settings: DiagnosticsSettings) -> None:
        analysis = Analysis(model, settings.expected)
        if (unpadded := without_padding(analysis.likelihood)) is not model:
            analysis = Analysis(unpadded, settings.expected)
        self.analysis, self._named = analysis, (0.0, settings.asimov)
        self.likelihood = likelihood = analysis.likelihood
        self._lowest = max(likelihood.least_mu, -inf if settings.mu_min is None else settings.mu_min)
        self._injected: dict[float, Estimate] = {}
        self.background = self.best = self.asimov = None
        self.reach = inf  # the median expected limit on mu, by the asymptotic formulae
        self.typical_mu = nan  # the same rounded, or a stand-in where there is no limit
        self.asimov_mu = nan
        self.has_evidence = False  # of a signal, so that the fit without one describes nothing
        if any(channel.observed is not None for channel in model.channels):
            self.background = Estimate("background", analysis.data, analysis.data.at(0.0), 0.0, 0.0)
        if not likelihood.has_signal:
            return
        if not model.is_blind:
            self.best, self._physical = self._best(), analysis.data.best
            self.has_evidence = observed_q0(analysis.data) > _REJECTED**2
        self.reach = median_limit(analysis.expected)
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
            x = self.likelihood.with_mu(self._truth(mu), mu)
            profile = asimov_profile(Refitter(self.likelihood), x)
            fit = profile.minimise(x, profile.between(self._lowest, inf))
            self._injected[mu] = Estimate("asimov", profile, fit, self._lowest)
        return self._injected[mu]

    def _truth(self, mu: float) -> Array:
        """Return the nuisance parameters behind expected data with a signal of `mu`.

        They are fitted to the data at that mu where it is 0 or the setting `asimov`, and where some data are blinded.
        But a mu that the data reject would pull them far to make up for it, so all others take the best fit's.
        """
        if self.analysis.expected_from == "prefit" or self.background is None:
            return self.likelihood.nominal()
        if self.best and mu not in self._named:
            return self._physical.x
        fit = self.background.refits().checked(mu) if mu else self.background.fit
        return self._physical.x if self.best and fit.nll > self._physical.nll + _REJECTED**2 / 2 else fit.x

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
