"""The five expected Bayesian limits: those of the data sets without signal that lie at their quantiles."""

from math import ceil, hypot, inf, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from limitscan.config.methods import FLAT, BayesSettings
from limitscan.fitting.profile import Profile, hermite_weights
from limitscan.model.rows import event_rows
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis, separation
from limitscan.statistics.bayes.posterior import Credible, ImproperError, credible_interval
from limitscan.statistics.calculators.calculator import Calculator
from limitscan.statistics.calculators.closed_forms import Asymptotic
from limitscan.statistics.calculators.ensemble import quantile_outcomes
from limitscan.statistics.calculators.enumerated import likely_counts
from limitscan.statistics.calculators.profile_fits import fit_toys
from limitscan.statistics.calculators.toy import Toy
from limitscan.statistics.intervals.likelihood_interval import expected_error
from limitscan.statistics.poisson.tails import log_probability
from limitscan.statistics.toys.sampling import Sampling

_POINTS, _GRID = np.array([0.6, 2.2, 7.0]), np.linspace(0.1, 7.0, 70)  # in sigma
_TOLERANCE = 1e-3
_NEXT_TO_MEDIAN, _AT_MEDIAN = np.array([-2, -1, 1, 2]), [2, 5, 6, 7, 8]
_CHUNK, _LEAST_TOYS, _MOST_TOYS = 500, 1000, 20_000
_TREND = 0.025  # the likely change, from the median to a band, of the ratio of a limit to the rough one
_TREND_WITH_PRIOR = 0.2  # which the rough limits know nothing of


class _Typical(NamedTuple):
    data: Array  # by band; with toys, a few more from next to the median follow
    rough_limits: Array | None = None  # of toys, in proportion to their limits but for some scatter
    median_error: float = 0.0  # relative, from the number of toys


def _shifted_asimov(analysis: Analysis, mu: float, n_sigmas: tuple[float, ...]) -> _Typical:
    """Return Asimov data, moved along the part of the signal that no nuisance parameter can mimic."""
    likelihood, profile = analysis.likelihood, analysis.expected
    one_sigma = (likelihood.asimov(profile.at(mu).x) - profile.data) / max(separation(profile, mu)[0], 1e-4)
    data, counts = profile.data + np.outer(n_sigmas, one_sigma), np.flatnonzero(likelihood.rows.sigma == 0)
    data[:, counts] = np.maximum(data[:, counts], 0)
    return _Typical(data)


def _rough_limits(analysis: Analysis, data: Array, sigma: float, cl: float) -> Array:
    """Return limits that are good enough to put data sets in order: from their profiles, without marginalising."""
    points, grid = sigma * _POINTS, sigma * _GRID
    if analysis.grid:
        points = np.array(analysis.grid)
        grid = np.geomspace(points[0], points[-1], 8 * len(points))
    nll = fit_toys(analysis.expected, data, "tevatron", points, _TOLERANCE).values @ hermite_weights(points, grid).T
    widths = np.gradient(grid)
    mass = np.exp(nll.min(axis=1, keepdims=True) - nll) * widths
    below = np.cumsum(mass, axis=1)
    # The width of the grid steps under the quantile, the last of them in part.
    return grid[0] / 2 + np.clip((cl * below[:, -1:] - below) / (mass + 1e-300) + 1, 0, 1) @ widths


def _from_outcomes(analysis: Analysis, sigma: float, settings: BayesSettings) -> _Typical:
    mean, rows = analysis.expected.data, np.flatnonzero(analysis.likelihood.signal)
    counts = likely_counts(mean[None, rows])
    data = np.tile(mean, (len(counts), 1))
    data[:, rows] = counts
    weights = np.exp(log_probability(counts, mean[rows]).sum(axis=1))
    limits = _rough_limits(analysis, data, sigma, settings.cl)
    return _Typical(data[quantile_outcomes(limits, weights, ndtr(settings.band_sigmas))])


def _from_toys(calculator: Toy, sigma: float, settings: BayesSettings) -> _Typical:
    analysis = Analysis(calculator.analysis.likelihood.model, settings.expected)  # without earlier warm starts
    sampling = Sampling(analysis.likelihood, auxiliary=not calculator.is_hybrid)

    def draw(rng: np.random.Generator) -> Array:
        return sampling.toys(rng, analysis.expected.at(0.0).x, _CHUNK)

    def measure(rng: np.random.Generator) -> Array:
        return _rough_limits(analysis, draw(rng), sigma, settings.cl)[:, None]

    # The median of N limits, which spread by about 30%, has a relative error of 0.4 / sqrt(N).
    count = _CHUNK * ceil(np.clip((0.38 / settings.precision) ** 2, _LEAST_TOYS, _MOST_TOYS) / _CHUNK)
    toys = calculator.series(measure, _CHUNK, "bayes", settings.cl)
    limits = toys.first(count)[:, 0]
    calculator.count(toys)
    around_median = 0.5 + np.array([-1, 1]) / sqrt(count)  # two standard errors
    wanted = [*ndtr(settings.band_sigmas), *(0.5 + _NEXT_TO_MEDIAN / count), *around_median]
    *typical, low, high = quantile_outcomes(limits, np.isfinite(limits) * 1.0, wanted)
    data = np.array([draw(toys.rng(toy // _CHUNK))[toy % _CHUNK] for toy in typical])
    return _Typical(data, limits[typical], float((limits[high] - limits[low]) / 4 / limits[typical[2]]))


def _intervals(analysis: Analysis, data: Array, settings: BayesSettings) -> list[Credible]:
    """Return the intervals of the typical data sets. The others reuse the points of the median, which is the third."""
    found: dict[bytes, Credible] = {}  # few events can give two bands the same data
    points, data = None, np.ascontiguousarray(np.delete(data, event_rows(analysis.likelihood.model), axis=1))
    for one in (data[2], *data):
        if (key := one.tobytes()) not in found:
            profile = Profile(analysis.toy_minimiser, one, analysis.expected.at(0.0).x)
            try:
                found[key] = credible_interval(profile, settings, points)
            except ImproperError:
                if not found and analysis.is_blind:
                    raise
                found[key] = Credible(0.0, inf, 0.0)
            if points is None and (used := found[key].points):
                points = used.thinned()
    return [found[one.tobytes()] for one in data]


def expected_limits(calculator: Calculator, settings: BayesSettings) -> tuple[tuple[float, ...], float, Credible]:
    """Return the five limits, the error of the median, and the interval of its data set.

    A toy's limit scatters about its rough one. So the quantiles are the rough limits times the mean ratio of the two at
    the median, and a band's own ratio counts as far as the scatter is below the likely trend.
    """
    analysis, sigma = calculator.analysis, expected_error(calculator.analysis.expected)
    if isinstance(calculator, Toy):
        typical = _from_toys(calculator, sigma, settings)
    elif isinstance(calculator, Asymptotic):
        typical = _shifted_asimov(analysis, sigma, settings.band_sigmas)
    else:
        typical = _from_outcomes(analysis, sigma, settings)
    intervals = _intervals(analysis, typical.data, settings)
    limits, error = np.array([interval.upper for interval in intervals]), intervals[2].error
    if typical.rough_limits is not None and not analysis.turns and np.isfinite(limits[_AT_MEDIAN]).all():
        ratios = limits / typical.rough_limits
        mean, scatter = ratios[_AT_MEDIAN].mean(), ratios[_AT_MEDIAN].std(ddof=1) / ratios[_AT_MEDIAN].mean()
        ratios[2] = mean
        trend = _TREND if settings.prior == FLAT else _TREND_WITH_PRIOR
        limits = typical.rough_limits * (mean + (ratios - mean) * trend**2 / (trend**2 + scatter**2))
        error = hypot(error, limits[2] * typical.median_error, limits[2] * scatter / len(_AT_MEDIAN) ** 0.5)
    return tuple(np.sort(limits[:5]).tolist()), error, intervals[2]
