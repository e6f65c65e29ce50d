"""Inverts a test with the asymptotic formulae. The five expected limits need only the Asimov data."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import inf, log, sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from limitscan.calculators.analysis import Analysis, asimov_statistic, reference_fit
from limitscan.calculators.asymptotic import log_tails, statistic_at
from limitscan.calculators.statistics import Ordering, statistic_value
from limitscan.config.methods import LimitSettings
from limitscan.fitting.profile import Profile
from limitscan.methods.ends import CURVES, Ends, PValues, outer_ends
from limitscan.methods.inversion import Height
from limitscan.methods.results import Columns
from limitscan.model.spec import Array

_NUDGE = np.array([0.0, 1e-6])  # relative: a value and a neighbour, for the slope of a closed form
_CURVE_FITS, _CURVE_POINTS = (0.12, 0.3, 0.6, 1.0), np.linspace(0.04, 1, 25)
_QUANTILES = np.linspace(-4, 4, 33)  # in sigma, for the mean over outcomes


def _height_of(log_p: Array, strength: float) -> tuple[float, float]:
    """Return sqrt(-2 log p) and its slope, from log p at a strength and at its neighbour."""
    height, nudged = np.sqrt(-2 * np.minimum(log_p, 0)).tolist()
    return height, (nudged - height) / (strength * _NUDGE[1])


@cache
def needed_separation(ordering: Ordering, n_sigma: float, alpha: float) -> float:
    """Return mu / sigma at the upper end for an estimate `n_sigma` above zero.

    For CLs this is N + Phi^-1(1 - alpha Phi(N)): arXiv:1007.1727, section 4.3.
    """

    def height(separation: float) -> tuple[float, float]:
        both = separation * (1 + _NUDGE)
        tails = log_tails(ordering.statistic, statistic_at(ordering.statistic, n_sigma, both), both**2)
        return _height_of(ordering.log_p(*tails), separation)

    best, target = max(n_sigma, 0.0), sqrt(-2 * log(alpha))
    rough = Height(height).crossing(target, best + 2, accepted=best)
    return Height(height).crossing(target, rough, accepted=best)


def _separation(profile: Profile, strength: float) -> tuple[float, float]:
    q, slope = asimov_statistic(profile, strength)
    return sqrt(q), slope / (2 * sqrt(q)) if q > 0 else 0.0


def _observed_height(analysis: Analysis, ordering: Ordering, strength: float) -> tuple[float, float]:
    fit, step = analysis.data.at(strength), strength * _NUDGE
    reference = reference_fit(analysis.data, ordering.statistic)
    nll = fit.nll + fit.slope * step
    q = statistic_value(ordering.statistic, strength, nll=nll, reference=reference.nll, best=reference.strength)
    q_asimov, slope = asimov_statistic(analysis.postfit, strength)
    return _height_of(ordering.log_p(*log_tails(ordering.statistic, q, q_asimov + slope * step)), strength)


def _observed_ends(analysis: Analysis, ordering: Ordering, alpha: float, sigma: float) -> tuple[float, float]:
    best, null = analysis.data.best, analysis.data.at(0.0)
    height, target = Height(partial(_observed_height, analysis, ordering)), sqrt(-2 * log(alpha))
    # The estimate's distance from zero in sigma says where a Gaussian likelihood would have its ends.
    n_sigma = sqrt(max(2 * (null.nll - best.nll), 0)) if best.strength > 0 else -min(null.slope * sigma, 30.0)
    start = best.strength + sigma * (-ndtri(alpha * ndtr(n_sigma)) + min(n_sigma, 0.0))
    upper = height.crossing(target, start, accepted=best.strength if ordering.is_two_sided else 0.0)
    if ordering.is_two_sided and ndtr(-n_sigma) < alpha:
        return height.crossing(target, best.strength / 2, accepted=best.strength, rejected=0.0), upper
    return 0.0, upper


def _mean_upper_end(separation: Height, ordering: Ordering, alpha: float, start: float) -> float:
    """Return the mean upper end without signal. The profile is smooth, so five of its points give the rest."""
    needed = np.array([needed_separation(ordering, n_sigma, alpha) for n_sigma in _QUANTILES.tolist()])
    known = np.array([needed[0], *needed[8::4]])
    ends = np.array([separation.crossing(target, start) for target in known.tolist()])
    if not np.isfinite(ends).all():
        return inf
    ratio = np.exp(np.interp(needed, known, np.log(ends / known)))
    return float(np.average(needed * ratio, weights=np.exp(-(_QUANTILES**2) / 2)))


def p_values(
    analysis: Analysis, ordering: Ordering, n_sigmas: Sequence[float], strengths: Array, nll: Callable[[Profile], Array]
) -> PValues:
    """Return the p-values at `strengths`, where `nll` gives a profile's values."""
    name = ordering.statistic

    def q_asimov(profile: Profile) -> Array:
        return np.maximum(2 * (nll(profile) - profile.at(0.0).nll), 0)

    separation = np.sqrt(q_asimov(analysis.expected))
    q = statistic_at(name, np.array(n_sigmas)[:, None], separation)
    expected = list(np.exp(ordering.log_p(*log_tails(name, q, separation**2))))
    if analysis.is_blind:
        return PValues(observed=None, signal_tail=None, background_tail=None, expected=expected)
    values, reference = nll(analysis.data), reference_fit(analysis.data, name)
    q = statistic_value(name, strengths, nll=values, reference=reference.nll, best=reference.strength)
    signal, background = log_tails(
        name, q, separation**2 if analysis.expected is analysis.postfit else q_asimov(analysis.postfit)
    )
    observed = np.exp(ordering.log_p(signal, background))
    return PValues(observed=observed, signal_tail=np.exp(signal), background_tail=np.exp(background), expected=expected)


def p_values_at(analysis: Analysis, ordering: Ordering, n_sigmas: Sequence[float], strengths: Array) -> PValues:
    """Return the p-values from a fit at each strength."""

    def fitted(profile: Profile) -> Array:
        return np.array([profile.at(strength).nll for strength in strengths.tolist()])

    return p_values(analysis, ordering, n_sigmas, strengths, fitted)


def _curves(
    analysis: Analysis, ordering: Ordering, n_sigmas: Sequence[float], ends: Sequence[float]
) -> dict[str, Columns]:
    if analysis.likelihood.mu_power != 1:
        strengths = analysis.likelihood.scan_grid()
        return {"curves": p_values_at(analysis, ordering, n_sigmas, strengths).table(strengths**2)}
    top = 1.15 * max((end for end in ends if end < inf), default=10 * analysis.likelihood.unit)

    def interpolated(profile: Profile) -> Array:
        for fraction in _CURVE_FITS if profile is not analysis.expected else _CURVE_FITS[-1:]:
            profile.at(fraction * top)
        return profile.interpolate(top * _CURVE_POINTS)

    return {
        "curves": p_values(analysis, ordering, n_sigmas, top * _CURVE_POINTS, interpolated).table(top * _CURVE_POINTS)
    }


def invert(analysis: Analysis, ordering: Ordering, settings: LimitSettings) -> Ends:
    """Return the observed and expected ends."""
    alpha, unit = 1 - settings.cl, analysis.likelihood.unit
    separation = Height(partial(_separation, analysis.expected))
    targets = [needed_separation(ordering, n_sigma, alpha) for n_sigma in settings.band_sigmas]
    lower = upper = None
    rejected = {}
    if analysis.likelihood.mu_power == 1:
        expected = tuple(separation.crossing(target, unit * targets[0]) for target in targets)
        if not analysis.is_blind:
            sigma = expected[2] / targets[2] if expected[2] < inf else unit
            lower, upper = _observed_ends(analysis, ordering, alpha, sigma)
    else:
        grid = analysis.likelihood.scan_grid().tolist()
        rejected = {curve: separation.rejected_ranges(t, grid) for curve, t in zip(CURVES[1:], targets, strict=True)}
        expected = tuple(outer_ends(ranges)[1] for ranges in rejected.values())
        if not analysis.is_blind:
            height = Height(partial(_observed_height, analysis, ordering))
            rejected["observed"] = height.rejected_ranges(sqrt(-2 * log(alpha)), grid)
            lower, upper = outer_ends(rejected["observed"], below=1e-6 * unit)
    return Ends(
        lower=lower,
        upper=upper,
        expected=expected,
        sensitivity=_mean_upper_end(separation, ordering, alpha, unit) if ordering.is_two_sided else None,
        rejected=rejected,
        details=partial(_curves, analysis, ordering, settings.band_sigmas, (*expected, upper or 0.0)),
    )
