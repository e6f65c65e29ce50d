"""The calculators that need no outcome to be fitted."""

from dataclasses import replace
from math import inf, sqrt

import numpy as np

from limitscan.config.methods import CalculatorSettings, LimitSettings
from limitscan.fitting.profile import Profile
from limitscan.results import NO_SIGNAL
from limitscan.statistics.asimov import Analysis, asimov_profile, observed_q0
from limitscan.statistics.calculators.calculator import Calculator, Significance, UnsuitableError, significance_of
from limitscan.statistics.calculators.validity import as_one_count
from limitscan.statistics.intervals import newton
from limitscan.statistics.intervals.interval import Interval, Tails
from limitscan.statistics.poisson import limits
from limitscan.statistics.poisson.tails import log_at_least, quantiles
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank


class NoSignal(Calculator):
    """Where the two hypotheses are the same, every p-value is 1."""

    def __init__(self, analysis: Analysis, settings: CalculatorSettings, bank: ToyBank) -> None:
        super().__init__(analysis, settings, bank)
        self.name = "exact" if settings.calculator == "auto" else settings.calculator
        self.notes = [] if analysis.likelihood.has_signal else [NO_SIGNAL]

    def tails(self, ordering: Ordering, mu: float, settings: LimitSettings) -> Tails:
        one = None if self.analysis.is_blind else np.ones(1)
        return Tails(mu=np.array([mu]), expected=[np.ones(1)] * 5, observed=one, signal=one, background=one)

    def interval(self, ordering: Ordering, settings: LimitSettings) -> Interval:
        expected = () if ordering.statistic == "lower" else (inf,) * 5
        blind = Interval(expected=expected, sensitivity=inf if ordering.is_two_sided else None)
        return blind if self.analysis.is_blind else replace(blind, lower=0.0, upper=inf)

    def significance(self, *, expected: bool) -> Significance:
        return Significance(0.0)


class Poisson(Calculator):
    """One count with a known background."""

    name = "exact"

    def __init__(self, analysis: Analysis, settings: CalculatorSettings, bank: ToyBank) -> None:
        super().__init__(analysis, settings, bank)
        if (count := as_one_count(analysis.likelihood)) is None:
            raise UnsuitableError
        self.count = count

    def tails(self, ordering: Ordering, mu: float, settings: LimitSettings) -> Tails:
        return limits.tails(self.count, ordering, settings.band_sigmas, np.array([mu]))

    def interval(self, ordering: Ordering, settings: LimitSettings) -> Interval:
        if ordering.bound < inf:
            raise UnsuitableError
        return limits.invert(self.count, ordering, settings)

    def significance(self, *, expected: bool) -> Significance:
        observed, signal, background = self.count
        median = quantiles(background + self.analysis.likelihood.reference_mu * signal, [0.0])[0]
        return Significance(significance_of(log_at_least(median if expected else observed or 0.0, background)))


class Asymptotic(Calculator):
    """The formulae of arXiv:1007.1727. For Gaussian measurements without nuisance parameters they are exact."""

    def __init__(self, analysis: Analysis, settings: CalculatorSettings, bank: ToyBank) -> None:
        super().__init__(analysis, settings, bank)
        self.name = "exact" if settings.calculator == "exact" else "asymptotic"

    def tails(self, ordering: Ordering, mu: float, settings: LimitSettings) -> Tails:
        at = np.array([mu])
        return newton.tails(self.analysis, ordering, settings.band_sigmas, at, lambda p: np.array([p.checked(mu).nll]))

    def interval(self, ordering: Ordering, settings: LimitSettings) -> Interval:
        if ordering.statistic != "lower":
            return newton.invert(self.analysis, ordering, settings)
        if self.analysis.is_blind:
            return Interval()
        return Interval(lower=newton.lower_end(self.analysis, ordering, 1 - settings.cl), upper=inf)

    def significance(self, *, expected: bool) -> Significance:
        return Significance(sqrt(observed_q0(with_signal(self.analysis) if expected else self.analysis.data)))


def with_signal(analysis: Analysis) -> Profile:
    """Return the profile on Asimov data with a signal. After the fit, nuisance parameters are fitted with it too."""
    likelihood, mu = analysis.likelihood, analysis.likelihood.reference_mu
    x = analysis.data.checked(mu).x if analysis.expected_from == "postfit" else likelihood.nominal(mu)
    profile = asimov_profile(analysis.minimiser, x)
    profile.at(mu)  # the best fit, which no search then has to find
    return profile
