"""One model with the data sets that every calculator starts from."""

from functools import cached_property

from limitscan.errors import FitError
from limitscan.fitting import compile_kernels
from limitscan.fitting.fitter import Fit, Fitter
from limitscan.fitting.profile import Profile
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.rows import without_events
from limitscan.model.spec import Array, Model
from limitscan.statistics.test_statistics import RATIOS, Statistic


class Analysis:
    """A likelihood with its profiles on the data and on Asimov data without signal. Fits are made when asked for."""

    def __init__(self, model: Model, expected: str = "postfit") -> None:
        compile_kernels()
        self.likelihood = Likelihood(model)
        self.fitter = Fitter(self.likelihood)
        self.is_blind = model.is_blind
        has_data = any(channel.observed is not None for channel in model.channels)
        self.expected_from = expected if has_data else "prefit"

    @cached_property
    def toy_fitter(self) -> Fitter:
        """The fitter of drawn data, which sit on an unbinned channel's nodes: its events would only cost time."""
        drawn = without_events(self.likelihood.model)
        return self.fitter if drawn is self.likelihood.model else Fitter(Likelihood(drawn))

    @cached_property
    def data(self) -> Profile:
        """The profile on the data, without the blinded channels."""
        return Profile(self.fitter, self.likelihood.observed, self.likelihood.nominal())

    @cached_property
    def postfit(self) -> Profile:
        """The profile on Asimov data from the fit without signal. Observed p-values always refer to this one."""
        return self.asimov_profile(self.data.at(0.0).x)

    @cached_property
    def expected(self) -> Profile:
        """The profile behind expected results."""
        return self.postfit if self.expected_from == "postfit" else self.asimov_profile(self.likelihood.nominal())

    def asimov_profile(self, x: Array) -> Profile:
        return Profile(self.fitter, self.likelihood.asimov(x), x)

    def mu(self, strength: float) -> float:
        return float(strength**self.likelihood.mu_power)

    def mu_hat(self) -> float | None:
        """Return the best fit, also where it is negative, or None where the data are blinded or do not settle it."""
        if self.is_blind or not self.likelihood.has_signal:
            return None
        try:
            return self.mu(self.data.unbounded().strength)
        except FitError:
            return None


def reference_fit(profile: Profile, name: Statistic) -> Fit:
    """Return the fit that a statistic compares with."""
    return profile.at(0.0) if name in RATIOS else profile.best


def asimov_statistic(profile: Profile, strength: float) -> tuple[float, float]:
    """Return (mu / sigma)^2 and its slope from Asimov data without signal, whose best fit is at 0."""
    null, fit = profile.at(0.0), profile.at(strength)
    return max(2 * (fit.nll - null.nll), 0.0), 2 * fit.slope
