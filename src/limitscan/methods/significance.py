"""The local significance, observed and expected, from the calculator that suits a model."""

from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from math import inf, log, sqrt

import numpy as np
from msgspec.structs import replace

from limitscan.calculators import choice
from limitscan.calculators.ensemble import TIE, Ensemble
from limitscan.calculators.enumeration import TooManyOutcomesError, enumerate_outcomes
from limitscan.calculators.excess import Excess, anchors_for, excess_in, median_q0, observed_q0, significance_of
from limitscan.calculators.toys import Design, Toys
from limitscan.config.methods import CalculatorSettings
from limitscan.fitting.profile import Profile
from limitscan.methods.limits import may_be_asymptotic, may_be_exact
from limitscan.methods.nodes import rounded
from limitscan.methods.toy_limits import until_precise
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.poisson import tails as poisson
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.bank import ToyBank

Q0 = Ordering("two_sided", modified=False)  # at a strength of 0
_FARTHEST = 30.0  # sigma: beyond it the weights of outcomes underflow
_FAR_NOTE = f"a significance beyond {_FARTHEST:g}σ comes from the asymptotic formula"


class Significance:
    """One model's significances. One `calculator` gives both."""

    def __init__(self, analysis: Analysis, settings: CalculatorSettings, bank: ToyBank) -> None:
        self._analysis, self._settings, self._bank = analysis, settings, bank
        likelihood, wanted = analysis.likelihood, settings.calculator
        is_summable = may_be_exact(analysis, wanted)
        self._count = choice.as_one_count(likelihood) if is_summable else None
        self._has_formula = False
        if self._count or (is_summable and self._outcomes(2 * likelihood.unit)):
            self.calculator = "exact"
        elif may_be_asymptotic(analysis, Q0, wanted, 2 * likelihood.unit):
            self.calculator, self._has_formula = "exact" if wanted == "exact" else "asymptotic", True
        else:
            self.calculator = "toys"

    @cached_property
    def nuisances(self) -> str:
        return choice.choose_nuisances(self._analysis, self._settings.nuisances)

    def observed(self) -> Excess:
        data = self._analysis.data
        if self._count:
            return self._of_count(self._count.observed or 0.0)
        q0 = observed_q0(data)
        if self._has_formula or q0 < TIE:
            return Excess(sqrt(q0))
        if _without_background(data) > 0:
            return Excess(inf, notes=("events were seen where the background is 0",))
        return self._counted(self._analysis, data.best.strength, q0, is_median=False)

    def expected(self) -> Excess:
        """Return the median at μ = 1. After the fit, nuisance parameters are those of the fit at μ = 1."""
        analysis = self._analysis
        if self._count:
            return self._of_count(poisson.quantiles(self._count.background + self._count.signal, [0.0])[0])
        is_postfit = analysis.expected_from == "postfit"
        x = analysis.data.at(1.0).x if is_postfit else analysis.likelihood.nominal(1.0)
        asimov = analysis.asimov_profile(x)
        q0 = max(2 * (asimov.at(0.0).nll - float(analysis.likelihood.nll(asimov.data, x))), 0.0)
        if self._has_formula or q0 < TIE:
            return Excess(sqrt(q0))
        if _without_background(asimov) > log(2):  # more than half of the experiments then have such an event
            return Excess(inf)
        if self.calculator == "toys" and not (is_postfit and self.nuisances == "frequentist"):
            analysis = _with_data(analysis, asimov.data)
        return self._counted(analysis, 1.0, q0, is_median=True)

    def _of_count(self, count: float) -> Excess:
        assert self._count
        return Excess(significance_of(poisson.log_at_least(count, self._count.background)))

    def _outcomes(self, strength: float) -> Ensemble | None:
        with suppress(TooManyOutcomesError):
            return enumerate_outcomes(self._analysis, Q0.statistic, np.array([strength]))[0]
        return None

    def _counted(self, analysis: Analysis, strength: float, q0: float, *, is_median: bool) -> Excess:
        """Return the significance of `q0`, or of the median at `strength`, which should lie near it."""
        if q0 > _FARTHEST**2:
            return Excess(sqrt(q0), notes=(_FAR_NOTE,))

        def estimate(ensemble: Ensemble) -> tuple[Excess, float]:
            excess = excess_in(ensemble, median_q0(ensemble, strength) if is_median else q0)
            return excess, excess.error

        if self.calculator == "exact" and (outcomes := self._outcomes(strength)):
            return estimate(outcomes)[0]
        node = rounded(strength, 4)
        anchors = tuple(rounded(anchor, 4) for anchor in anchors_for(node, q0, self.nuisances))
        toys = Toys(analysis, Design(Q0.statistic, self.nuisances, True, (node,), anchors, self._settings.seed, True))
        excess, notes = until_precise(toys, self._bank, self._settings.precision, estimate)
        if self.calculator == "exact":
            notes += ("so large a signal has too many outcomes to sum, and its significance comes from toys",)
        return excess._replace(notes=notes)


def _without_background(profile: Profile) -> float:
    """Return the events in the rows where only the signal can put any."""
    likelihood = profile.likelihood
    rows = (likelihood.expected(profile.at(0.0).x) <= 0) & (likelihood.rows.sigma == 0)
    return float(np.nansum(profile.data[: likelihood.n_rows][rows]))


def _with_data(analysis: Analysis, data: Array) -> Analysis:
    """Return the analysis of other data. They are rounded, so that the processor's last digits change no toy."""
    model = analysis.likelihood.model
    starts = accumulate((channel.n_bins for channel in model.channels), initial=0)
    channels = tuple(
        replace(channel, observed=np.array([rounded(n, 6) for n in data[start : start + channel.n_bins].tolist()]))
        for channel, start in zip(model.channels, starts, strict=False)
    )
    return Analysis(replace(model, channels=channels))
