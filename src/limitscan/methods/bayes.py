"""Credible intervals with a flat prior on μ ≥ 0. Nuisance parameters are marginalised."""

from dataclasses import replace
from math import hypot, inf
from typing import Any, NamedTuple, cast

import numpy as np

from limitscan import dispatch
from limitscan.calculators.choice import as_one_count
from limitscan.calculators.integration import Points, finer_points
from limitscan.config.methods import BayesSettings
from limitscan.fitting.profile import Profile
from limitscan.methods.credible import count_ends, count_table
from limitscan.methods.limits import may_be_exact
from limitscan.methods.posterior import ImproperError, Posterior
from limitscan.methods.typical_data import Typical, typical_data
from limitscan.model.codec import digest
from limitscan.model.rows import event_rows
from limitscan.model.spec import Array, Model
from limitscan.results import NO_SIGNAL, Columns, Limit
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.poisson.tails import Count, quantiles
from limitscan.statistics.toys.bank import ToyBank

_AT_MEDIAN = [2, 5, 6, 7, 8]  # among the typical toys
_NEARLY_FLAT = 0.9  # of the limit that the prior alone gives
_TREND = 0.025  # the likely change, from the median to a band, of the ratio of a limit to the rough one


class _Interval(NamedTuple):
    lower: float
    upper: float
    error: float
    posterior: Posterior | None = None
    points: Points | None = None


def _interval(profile: Profile, settings: BayesSettings, seed: list[int], given: Points | None = None) -> _Interval:
    """Return one data set's interval, from the `given` points or from as many as its precision takes."""
    likelihood = profile.likelihood
    posterior = Posterior(profile, (settings.mu_max or inf) ** (1 / likelihood.mu_power))
    if not (dimensions := len(likelihood.nuisances)):
        return _Interval(*posterior.ends(settings.cl, settings.interval), posterior)
    rng = np.random.default_rng(seed)
    for points in [given] if given else finer_points(posterior.standardised(), dimensions, settings.precision, rng):
        posterior.marginalise(points)
        found = _Interval(*posterior.ends(settings.cl, settings.interval), posterior, points)
        if found.error <= settings.precision * found.upper:
            break
    return found


def _intervals(analysis: Analysis, data: Array, settings: BayesSettings, seed: list[int]) -> list[_Interval]:
    """Return the intervals of the typical data sets. The others reuse the points of the median, which is the third."""
    found: dict[bytes, _Interval] = {}  # few events can give two bands the same data
    points, likelihood = None, analysis.likelihood
    data = np.ascontiguousarray(np.delete(data, event_rows(likelihood.model), axis=1))
    for one in (data[2], *data):
        if (key := one.tobytes()) not in found:
            profile = Profile(analysis.toy_fitter, one, analysis.expected.at(0.0).x)
            try:
                found[key] = _interval(profile, settings, seed, points)
            except ImproperError:
                if not found and analysis.is_blind:
                    raise
                found[key] = _Interval(0.0, inf, 0.0)
            if points is None and (used := found[key].points):
                points = used.thinned()
    return [found[one.tobytes()] for one in data]


def _expected(typical: Typical, intervals: list[_Interval]) -> tuple[tuple[float, ...], float]:
    """Return the five expected limits and the error of the median.

    A toy's limit scatters about its rough one. So the quantiles are the rough limits times the mean ratio of the two at
    the median, and a band's own ratio counts as far as the scatter is below the likely trend.
    """
    limits, error = np.array([interval.upper for interval in intervals]), intervals[2].error
    if typical.rough_limits is not None and np.isfinite(limits[_AT_MEDIAN]).all():
        ratios = limits / typical.rough_limits
        mean, scatter = ratios[_AT_MEDIAN].mean(), ratios[_AT_MEDIAN].std(ddof=1) / ratios[_AT_MEDIAN].mean()
        ratios[2] = mean
        limits = typical.rough_limits * (mean + (ratios - mean) * _TREND**2 / (_TREND**2 + scatter**2))
        error = hypot(error, limits[2] * typical.median_error, limits[2] * scatter / len(_AT_MEDIAN) ** 0.5)
    return tuple(np.sort(limits[:5]).tolist()), error


def _without_signal(analysis: Analysis, settings: BayesSettings) -> Limit:
    top = settings.mu_max or inf
    return Limit(
        cl=settings.cl,
        calculator="exact" if settings.calculator == "auto" else settings.calculator,
        expected_from=analysis.expected_from,
        observed=None if analysis.is_blind else top,
        expected=(top,) * 5,
        status="no_sensitivity",
        message=NO_SIGNAL,
    )


def _of_count(analysis: Analysis, count: Count, settings: BayesSettings) -> Limit:
    def ends(n: float) -> list[float]:
        return [end / count.signal for end in count_ends(n, count.background, settings.cl, settings.interval)]

    def details() -> dict[str, Columns]:
        table = count_table(count.observed, count.background)
        mu, density = np.divide(table["mu"], count.signal), np.multiply(table["density"], count.signal)
        return {"posterior": {"mu": mu.tolist(), "density": density.tolist()}}

    expected = tuple(ends(n)[1] for n in quantiles(count.background, settings.band_sigmas).tolist())
    limit = Limit(cl=settings.cl, calculator="exact", expected_from=analysis.expected_from, expected=expected)
    if count.observed is None:
        return limit
    lower, upper = ends(count.observed)
    return replace(
        limit,
        observed=upper,
        observed_lower=None if settings.interval == "upper" else lower,
        mu_hat=(count.observed - count.background) / count.signal,
        details=details,
    )


def compute(model: Model, settings: BayesSettings, bank: ToyBank) -> Limit:
    analysis, seed = Analysis(model, settings.expected), [int(digest(model), 16), settings.seed]
    if not analysis.likelihood.has_signal:
        return _without_signal(analysis, settings)
    is_plain = may_be_exact(analysis, settings.calculator) and settings.mu_max is None
    if is_plain and (count := as_one_count(analysis.likelihood)):
        return _of_count(analysis, count, settings)
    seen = None if analysis.is_blind else _interval(analysis.data, settings, seed)
    typical = typical_data(analysis, settings, seed)
    intervals = _intervals(analysis, typical.data, settings, seed)
    expected, expected_error = _expected(typical, intervals)
    notes = []
    if expected[-1] == inf:
        notes.append("some expected limits do not exist: their posteriors cannot be normalised")
    if (reached := max(found.error / found.upper for found in (seen, intervals[2]) if found)) > settings.precision:
        notes.append(f"the integration stopped at its cap, with a precision of {reached:.2%}")
    if settings.mu_max and expected[2] > _NEARLY_FLAT * settings.cl * settings.mu_max and settings.interval == "upper":
        notes.append("the search is hardly sensitive below mu_max, so the limit comes mostly from the prior")
    limit = Limit(
        cl=settings.cl,
        calculator=typical.calculator,
        nuisances=typical.nuisances,
        expected_from=analysis.expected_from,
        expected=tuple(min(end, settings.mu_max or inf) for end in expected),
        expected_error=expected_error,
        mu_hat=analysis.mu_hat(),
        toys_fitted=typical.toys_fitted,
        toys_failed=typical.toys_failed,
        message="; ".join(notes),
    )
    if seen is None or (posterior := seen.posterior) is None:
        return limit
    return replace(
        limit,
        observed=seen.upper,
        observed_lower=None if settings.interval == "upper" else seen.lower,
        observed_error=seen.error,
        details=lambda: {"posterior": posterior.table()},
    )


def bayes_limit(model: Model, **settings: Any) -> Limit:
    """Return the Bayesian upper limit or credible interval on mu. The keywords are those of the `bayes` method."""
    return cast(Limit, dispatch.compute_with_keywords("bayes", model, settings))
