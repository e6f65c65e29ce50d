"""Data sets without signal whose Bayesian limits are the five expected ones."""

from contextlib import suppress
from math import ceil, inf, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from limitscan.calculators import choice
from limitscan.calculators.curves import MOST_FAILED, fit_curves, fit_distinct_curves
from limitscan.calculators.ensemble import quantile_outcomes
from limitscan.calculators.enumeration import TooManyOutcomesError, likely_counts
from limitscan.calculators.sampling import Sampling, constrained, draw_parameters
from limitscan.config.methods import BayesSettings
from limitscan.errors import FitError
from limitscan.fitting.profile import hermite_weights
from limitscan.methods.inversion import one_sigma_distance
from limitscan.methods.limits import may_be_asymptotic, may_be_exact
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis, asimov_statistic
from limitscan.statistics.poisson.tails import log_probability
from limitscan.statistics.test_statistics import Ordering

_NODES, _GRID = np.array([0.6, 2.2, 7.0]), np.linspace(0.1, 7.0, 70)  # in sigma
_TOLERANCE = 1e-3
_NEXT_TO_MEDIAN = np.array([-2, -1, 1, 2])
_BATCH, _LEAST_TOYS, _MOST_TOYS = 500, 1000, 20_000


class Typical(NamedTuple):
    data: Array  # by band; with toys, a few more from next to the median follow
    calculator: str
    nuisances: str | None = None
    rough_limits: Array | None = None  # of toys, in proportion to their limits but for some scatter
    median_error: float = 0.0  # relative, from the number of toys
    toys_fitted: int = 0
    toys_failed: int = 0


def _shifted_asimov(analysis: Analysis, strength: float, n_sigmas: tuple[float, ...]) -> Array:
    """Return Asimov data, moved along the part of the signal that no nuisance parameter can mimic."""
    likelihood, profile = analysis.likelihood, analysis.expected
    one_sigma = (likelihood.asimov(profile.at(strength).x) - profile.data) / sqrt(
        asimov_statistic(profile, strength)[0]
    )
    data = profile.data + np.outer(n_sigmas, one_sigma)
    counts = np.flatnonzero(likelihood.rows.sigma == 0)
    data[:, counts] = np.maximum(data[:, counts], 0)
    return data


def _rough_limits(analysis: Analysis, data: Array, sigma: float, cl: float, *, is_discrete: bool) -> Array:
    """Return limits that are good enough to put data sets in order: from their profiles, without marginalising."""
    nodes, grid = sigma * _NODES, sigma * _GRID
    curves = (fit_distinct_curves if is_discrete else fit_curves)(
        analysis.expected, data, "tevatron", nodes, _TOLERANCE
    )
    nll = curves.values @ hermite_weights(nodes, grid).T
    density = np.exp(nll.min(axis=1, keepdims=True) - nll) * grid ** (analysis.likelihood.mu_power - 1)
    below = np.cumsum(density, axis=1)
    # The number of grid steps under the quantile, the last of them in part.
    steps = 0.5 + np.clip((cl * below[:, -1:] - below) / (density + 1e-300) + 1, 0, 1).sum(axis=1)
    return steps**analysis.likelihood.mu_power


def _from_outcomes(analysis: Analysis, sigma: float, settings: BayesSettings) -> Typical:
    likelihood, mean = analysis.likelihood, analysis.expected.data
    rows = np.flatnonzero((likelihood.signal != 0) | (likelihood.interference != 0))
    counts = likely_counts(mean[None, rows])
    data = np.tile(mean, (len(counts), 1))
    data[:, rows] = counts
    weights = np.exp(log_probability(counts, mean[rows]).sum(axis=1))
    limits = _rough_limits(analysis, data, sigma, settings.cl, is_discrete=False)
    return Typical(data[quantile_outcomes(limits, weights, ndtr(settings.band_sigmas))], "exact")


def _from_toys(analysis: Analysis, sigma: float, settings: BayesSettings, seed: list[int]) -> Typical:
    likelihood, x = analysis.likelihood, analysis.expected.at(0.0).x
    nuisances = choice.choose_nuisances(analysis, settings.nuisances)
    sampling = Sampling(likelihood, auxiliary=nuisances != "hybrid")

    def batch(index: int) -> Array:
        rng = np.random.default_rng([*seed, index])
        if nuisances != "hybrid":
            return sampling.draw(rng, analysis.expected.data, _BATCH)
        drawn = np.where(constrained(likelihood), draw_parameters(likelihood, rng, _BATCH), x)
        return sampling.draw(rng, likelihood.asimov(drawn), _BATCH)

    # The median of N limits, which spread by about 30%, has a relative error of 0.4 / sqrt(N).
    batches = ceil(np.clip((0.38 / settings.precision) ** 2, _LEAST_TOYS, _MOST_TOYS) / _BATCH)
    limits = np.concatenate(
        [
            _rough_limits(analysis, batch(k), sigma, settings.cl, is_discrete=sampling.is_discrete)
            for k in range(batches)
        ]
    )
    fitted = np.isfinite(limits)
    if fitted.mean() < 1 - MOST_FAILED:
        raise FitError(f"{(~fitted).sum()} of {len(limits)} toys could not be fitted")
    around_median = 0.5 + np.array([-1, 1]) / sqrt(len(limits))  # two standard errors
    wanted = [*ndtr(settings.band_sigmas), *(0.5 + _NEXT_TO_MEDIAN / len(limits)), *around_median]
    *typical, low, high = quantile_outcomes(limits, fitted * 1.0, wanted)
    return Typical(
        np.array([batch(toy // _BATCH)[toy % _BATCH] for toy in typical]),
        "toys",
        nuisances if len(likelihood.nuisances) else None,
        limits[typical],
        float((limits[high] - limits[low]) / 4 / limits[typical[2]]),
        len(limits),
        int((~fitted).sum()),
    )


def typical_data(analysis: Analysis, settings: BayesSettings, seed: list[int]) -> Typical:
    """Return the five data sets from the calculator that the settings ask for, or that suits the model."""
    profile, wanted = analysis.expected, settings.calculator
    sigma = one_sigma_distance(profile, profile.at(0.0), 1)
    sigma = sigma if sigma < inf else analysis.likelihood.unit
    if may_be_exact(analysis, wanted):
        with suppress(TooManyOutcomesError):
            return _from_outcomes(analysis, sigma, settings)
    if may_be_asymptotic(analysis, Ordering("lhc", modified=True), wanted, 2 * sigma):
        data = _shifted_asimov(analysis, sigma, settings.band_sigmas)
        return Typical(data, "exact" if wanted == "exact" else "asymptotic")
    return _from_toys(analysis, sigma, settings, seed)
