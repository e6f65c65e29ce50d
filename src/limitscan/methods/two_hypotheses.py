"""Which of two signals the data prefer, from q = -2 ln Q, where Q = L(alternative) / L(baseline), each profiled.

The two are the ends, μ = 0 and μ = 1, of one model, whose `tevatron` statistic is this q.
"""

from contextlib import suppress
from dataclasses import replace
from math import ceil, sqrt
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from limitscan import dispatch
from limitscan.calculators import choice
from limitscan.calculators.ensemble import GROUPS, TIE, Ensemble, Outcomes, half_samples, quantile_outcomes, spread
from limitscan.calculators.enumeration import TooManyOutcomesError, enumerate_outcomes
from limitscan.calculators.toys import Design, Toys
from limitscan.config.methods import TwoHypothesesSettings
from limitscan.fitting.profile import Profile
from limitscan.methods import ensemble_tables
from limitscan.methods.limits import may_be_exact, refuse_exact
from limitscan.methods.toy_limits import until_precise
from limitscan.model.spec import Array, Model
from limitscan.model.transforms.signals import between_signals
from limitscan.results import Columns, TwoHypotheses
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.toys.bank import ToyBank

BASELINE, ALTERNATIVE = 0, 1  # their values of μ
_ONE = np.ones(1)
_FARTHEST = 25.0  # sigma between the hypotheses, beyond which the weights of toys underflow
_BINS = 40


class _Distributions(Protocol):
    def median(self, hypothesis: int) -> float: ...

    def log_tail(self, hypothesis: int, q: float, side: int) -> Array:
        """Return the log probability of `q` or more (`side` = 1) or less (-1), and then its values in half samples."""
        ...

    def table(self, observed: float | None) -> Columns: ...


class _Gaussians(NamedTuple):
    """With many events q is Gaussian about its Asimov value, with four times that as its variance."""

    means: tuple[float, float]

    def median(self, hypothesis: int) -> float:
        return self.means[hypothesis]

    def _pulls(self, hypothesis: int, q: Array) -> Array:
        return (q - self.means[hypothesis]) / (2 * sqrt(max(abs(self.means[hypothesis]), TIE**2)))

    def log_tail(self, hypothesis: int, q: float, side: int) -> Array:
        return log_ndtr(-side * self._pulls(hypothesis, np.full(2, q)))

    def table(self, observed: float | None) -> Columns:
        span = [mean + side * 7 * sqrt(abs(mean) + TIE) for mean in self.means for side in (-1, 1)] + [observed or 0]
        edges = np.linspace(min(span), max(span), _BINS + 1)
        baseline, alternative = (np.diff(ndtr(self._pulls(one, edges))).tolist() for one in (BASELINE, ALTERNATIVE))
        return {
            "q_low": edges[:-1].tolist(),
            "q_high": edges[1:].tolist(),
            "baseline": baseline,
            "alternative": alternative,
        }


class _Counted:
    def __init__(self, ensemble: Ensemble, observed: Outcomes | None) -> None:
        self._ensemble, self._observed = ensemble, observed
        self._q, self._weights = ensemble.statistics(_ONE)[0], (ensemble.background, ensemble.weights(_ONE)[0])

    def median(self, hypothesis: int) -> float:
        return float(self._q[quantile_outcomes(self._q, self._weights[hypothesis], [0.5])[0]])

    def log_tail(self, hypothesis: int, q: float, side: int) -> Array:
        weights = self._weights[hypothesis]
        beyond = weights * (side * (self._q - q) >= -TIE)
        halves = np.ones((2, GROUPS)) if self._ensemble.is_exact else half_samples()
        tail, total = (halves @ some.reshape(-1, GROUPS).sum(axis=0) for some in (beyond, weights))
        return np.log(np.maximum(tail / total, max(tail[0] / 1000, 1e-300)))

    def table(self, observed: float | None) -> Columns:
        bins = ensemble_tables.distributions(self._ensemble, self._observed, 1.0, 1.0)
        names = {"q_low": "q_low", "q_high": "q_high", "baseline": "background", "alternative": "signal"}
        return {name: bins[source] for name, source in names.items()}


def _q(profile: Profile) -> float:
    return 2 * (profile.at(1.0).nll - profile.at(0.0).nll)


def _sigmas(log_p: Array) -> Array:
    """Return one-sided significances, which are 0 for p above one half."""
    return np.maximum(-ndtri_exp(np.minimum(log_p, 0)), 0) + 0.0


def _answer(start: TwoHypotheses, distributions: _Distributions, q: float | None) -> tuple[TwoHypotheses, float]:
    """Return the result, and the largest error in sigma on what decides between the hypotheses."""

    def cls(q: float) -> float:
        ratio = distributions.log_tail(ALTERNATIVE, q, 1) - distributions.log_tail(BASELINE, q, 1)
        return float(np.exp(min(ratio[0], 0)))

    median = distributions.median(BASELINE)
    against_alternative = _sigmas(distributions.log_tail(ALTERNATIVE, median, 1))
    against_baseline = _sigmas(distributions.log_tail(BASELINE, distributions.median(ALTERNATIVE), -1))
    result = replace(
        start,
        cls_expected=cls(median),
        expected_significance=float(against_alternative[0]),
        expected_significance_baseline=float(against_baseline[0]),
        details=lambda: {"hypothesis_distributions": distributions.table(q)},
    )
    if q is None:
        return result, spread(against_alternative)
    log_p = distributions.log_tail(BASELINE, q, -1), distributions.log_tail(ALTERNATIVE, q, 1)
    error = max(spread(_sigmas(tail)) for tail in log_p)
    result = replace(
        result,
        q_observed=q,
        p_baseline=float(np.exp(log_p[BASELINE][0])),
        p_alternative=float(np.exp(log_p[ALTERNATIVE][0])),
        significance_baseline=float(_sigmas(log_p[BASELINE])[0]),
        significance_alternative=float(_sigmas(log_p[ALTERNATIVE])[0]),
        significance_error=error,
        cls_observed=cls(q),
    )
    return result, error


def _from_toys(
    analysis: Analysis, start: TwoHypotheses, gaussians: _Gaussians, settings: TwoHypothesesSettings, bank: ToyBank
) -> TwoHypotheses:
    nuisances, separation = choice.choose_nuisances(analysis, settings.nuisances), sqrt(max(map(abs, gaussians.means)))
    steps = ceil(separation / 2) + 1  # toys between the hypotheses fill the tail that each has towards the other
    anchors = (0.0, *(round(k / steps, 3) for k in range(steps + 1)), 1.0)
    toys = Toys(
        analysis, Design("tevatron", nuisances, start.expected_from == "postfit", (1.0,), anchors, settings.seed)
    )
    observed = None if analysis.is_blind else toys.observed()
    start = replace(start, calculator="toys", nuisances=nuisances if len(analysis.likelihood.nuisances) else None)

    def estimate(ensemble: Ensemble) -> tuple[TwoHypotheses, float]:
        counted = replace(start, toys_fitted=ensemble.fitted, toys_failed=ensemble.failed)
        return _answer(counted, _Counted(ensemble, observed), None if analysis.is_blind else _q(analysis.data))

    result, notes = until_precise(toys, bank, settings.precision, estimate)
    return replace(result, message="; ".join(notes))


def _test(analysis: Analysis, settings: TwoHypothesesSettings, bank: ToyBank) -> TwoHypotheses:
    likelihood, wanted = analysis.likelihood, settings.calculator
    start = TwoHypotheses(calculator="exact", expected_from=analysis.expected_from)
    q = None if analysis.is_blind else _q(analysis.data)
    is_postfit = analysis.expected_from == "postfit"
    alternative = analysis.asimov_profile(analysis.data.at(1.0).x if is_postfit else likelihood.nominal(1.0))
    gaussians = _Gaussians((_q(analysis.expected), _q(alternative)))
    if max(map(abs, gaussians.means)) < TIE:
        return replace(start, status="no_sensitivity", message="the two hypotheses predict the same data")
    is_far = max(map(abs, gaussians.means)) > _FARTHEST**2
    if may_be_exact(analysis, wanted) and not is_far:
        with suppress(TooManyOutcomesError):
            return _answer(start, _Counted(*enumerate_outcomes(analysis, "tevatron", _ONE)), q)[0]
    if choice.is_linear_gaussian(likelihood) and wanted in ("auto", "exact"):
        return _answer(start, gaussians, q)[0]
    if wanted == "asymptotic" or is_far:
        return _answer(replace(start, calculator="asymptotic"), gaussians, q)[0]
    if wanted == "exact":
        raise refuse_exact(analysis)
    return _from_toys(analysis, start, gaussians, settings, bank)


def compute(model: Model, settings: TwoHypothesesSettings, bank: ToyBank) -> TwoHypotheses:
    model = between_signals(model, settings.baseline, settings.alternative, is_free=settings.strength == "free")
    analysis = Analysis(model, settings.expected)
    if analysis.is_blind or analysis.expected_from == "postfit":
        return _test(analysis, settings, bank)
    # Observed p-values always refer to the fits to the data.
    expected, observed = _test(analysis, settings, bank), _test(Analysis(model), settings, bank)
    names = ("expected_from", "cls_expected", "expected_significance", "expected_significance_baseline")
    return replace(observed, **{name: getattr(expected, name) for name in names})


def two_hypotheses(model: Model, **settings: Any) -> TwoHypotheses:
    """Return the test between two named signals. The keywords are those of the `two_hypotheses` method."""
    return cast(TwoHypotheses, dispatch.compute_with_keywords("two_hypotheses", model, settings))
