"""Inverts a test with the asymptotic formulae. The five expected limits need only the Asimov data."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import inf, log, sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from limitscan.calculators.asymptotic import log_tails, statistic_at
from limitscan.config.methods import LimitSettings
from limitscan.fitting.fitter import Fit
from limitscan.fitting.profile import Profile
from limitscan.methods.ends import CURVES, Ends, PValues, outer_ends
from limitscan.methods.inversion import Height
from limitscan.model.spec import Array
from limitscan.results import Columns
from limitscan.statistics.asimov import Analysis, asimov_statistic, reference_fit
from limitscan.statistics.test_statistics import Ordering, statistic_value

_NUDGE = np.array([0.0, 1e-6])  # relative: a value and a neighbour, for the slope of a closed form
_CURVE_FITS, _CURVE_POINTS = (0.12, 0.3, 0.6, 1.0), np.linspace(0.04, 1, 25)
_QUANTILES = np.linspace(-4, 4, 33)  # in sigma, for the mean over outcomes
_NEARLY_ZERO = 1e-3  # in sigma: a classical upper end below this counts as 0


def _height_of(log_p: Array, strength: float) -> tuple[float, float]:
    """Return sqrt(-2 log p) and its slope, from log p at a strength and at its neighbour."""
    height, nudged = np.sqrt(-2 * np.minimum(log_p, 0)).tolist()
    return height, (nudged - height) / (strength * _NUDGE[1])


def _polished_crossing(
    height: Callable[[float], tuple[float, float]], target: float, start: float, accepted: float, rejected: float
) -> float:
    """Search twice: where a height is far from a power of the strength, one search misjudges its own error."""
    rough = Height(height).crossing(target, start, accepted=accepted, rejected=rejected)
    return Height(height).crossing(target, rough, accepted=accepted, rejected=rejected)


@lru_cache(maxsize=1024)
def needed_separation(ordering: Ordering, n_sigma: float, alpha: float, ceiling: float = inf) -> float:
    """Return mu / sigma at the upper end for an estimate `n_sigma` above zero. A bound lies at `ceiling` sigma.

    For CLs this is N + Phi^-1(1 - alpha Phi(N)): arXiv:1007.1727, section 4.3.
    """

    def height(separation: float) -> tuple[float, float]:
        both = separation * (1 + _NUDGE)
        tails = log_tails(
            ordering.statistic, statistic_at(ordering.statistic, n_sigma, both, ceiling), both**2, ceiling
        )
        return _height_of(ordering.log_p(*tails), separation)

    best, target = max(n_sigma, 0.0), sqrt(-2 * log(alpha))
    if ordering.may_be_empty:
        return max(n_sigma - float(ndtri(alpha)), 0.0)
    if ceiling < inf and (best >= ceiling or height(ceiling)[0] < target):
        return ceiling
    return _polished_crossing(height, target, min(best + 2, (best + ceiling) / 2), best, ceiling)


def _separation(profile: Profile, strength: float) -> tuple[float, float]:
    q, slope = asimov_statistic(profile, strength)
    return sqrt(q), slope / (2 * sqrt(q)) if q > 0 else 0.0


def _ceiling(profile: Profile, ordering: Ordering) -> float:
    """Return the ordering's bound in sigma."""
    return _separation(profile, ordering.bound)[0] if ordering.bound < inf else inf


def _reference(profile: Profile, ordering: Ordering) -> Fit:
    fit = reference_fit(profile, ordering.statistic)
    return fit if fit.strength <= ordering.bound else profile.at(ordering.bound)


def _observed_height(analysis: Analysis, ordering: Ordering, strength: float) -> tuple[float, float]:
    fit, step = analysis.data.at(strength), strength * _NUDGE
    reference = _reference(analysis.data, ordering)
    nll = fit.nll + fit.slope * step
    q = statistic_value(ordering.statistic, strength, nll=nll, reference=reference.nll, best=reference.strength)
    q_asimov, slope = asimov_statistic(analysis.postfit, strength)
    if ordering.is_two_sided and analysis.likelihood.mu_power != 1:
        # Where interference cancels the signal, the prediction is that of mu = 0, but the boundary is far away.
        passed = (asimov_statistic(analysis.postfit, s)[0] for s in analysis.likelihood.scan_grid() if s < strength)
        q_asimov, slope = max((q_asimov, slope), (max(passed, default=0.0), 0.0))
    tails = log_tails(ordering.statistic, q, q_asimov + slope * step, _ceiling(analysis.postfit, ordering))
    return _height_of(ordering.log_p(*tails), strength)


def lower_end(analysis: Analysis, ordering: Ordering, alpha: float) -> float:
    """Return the lowest accepted strength, for a statistic that an excess makes large."""
    best = _reference(analysis.data, ordering)
    q0 = max(2 * (analysis.data.at(0.0).nll - best.nll), 0.0)
    # At a strength of 0 there is only the upper tail.
    ceiling = _ceiling(analysis.postfit, ordering)
    if ndtr(-sqrt(q0) if sqrt(q0) <= ceiling else -(q0 + ceiling**2) / (2 * ceiling)) >= alpha:
        return 0.0
    height = Height(partial(_observed_height, analysis, ordering))
    return height.crossing(sqrt(-2 * log(alpha)), best.strength / 2, accepted=best.strength, rejected=0.0)


def _observed_ends(analysis: Analysis, ordering: Ordering, alpha: float, sigma: float) -> tuple[float, float]:
    best, null = analysis.data.best, analysis.data.at(0.0)
    height, target = Height(partial(_observed_height, analysis, ordering)), sqrt(-2 * log(alpha))
    # The estimate's distance from zero in sigma says where a Gaussian likelihood would have its ends.
    n_sigma = sqrt(max(2 * (null.nll - best.nll), 0)) if best.strength > 0 else -min(null.slope * sigma, 30.0)
    start = best.strength + sigma * (-float(ndtri(alpha * ndtr(n_sigma))) + min(n_sigma, 0.0))
    if ordering.may_be_empty and height.at(_NEARLY_ZERO * sigma).height >= target and best.strength == 0:
        return 0.0, 0.0
    if not ordering.is_two_sided:
        return 0.0, height.crossing(target, start)
    lower, bound = lower_end(analysis, ordering, alpha), ordering.bound
    if bound == inf:
        return lower, height.crossing(target, start, accepted=best.strength)
    if best.strength >= bound or height.at(bound).height < target:
        return lower, bound
    start = min(start, (best.strength + bound) / 2)
    return lower, _polished_crossing(partial(_observed_height, analysis, ordering), target, start, best.strength, bound)


def _mean_upper_end(separation: Height, ordering: Ordering, alpha: float, start: float, ceiling: float) -> float:
    """Return the mean upper end without signal. The profile is smooth, so five of its points give the rest."""
    needed = np.array([needed_separation(ordering, n_sigma, alpha, ceiling) for n_sigma in _QUANTILES.tolist()])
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
    ceiling = _ceiling(analysis.expected, ordering)
    q = statistic_at(name, np.array(n_sigmas)[:, None], separation, ceiling)
    expected = list(np.exp(ordering.log_p(*log_tails(name, q, separation**2, ceiling))))
    if analysis.is_blind:
        return PValues(observed=None, signal_tail=None, background_tail=None, expected=expected)
    values, reference = nll(analysis.data), _reference(analysis.data, ordering)
    q = statistic_value(name, strengths, nll=values, reference=reference.nll, best=reference.strength)
    postfit = separation**2 if analysis.expected is analysis.postfit else q_asimov(analysis.postfit)
    signal, background = log_tails(name, q, postfit, _ceiling(analysis.postfit, ordering))
    observed = np.exp(ordering.log_p(signal, background))
    return PValues(observed=observed, signal_tail=np.exp(signal), background_tail=np.exp(background), expected=expected)


def p_values_at(analysis: Analysis, ordering: Ordering, n_sigmas: Sequence[float], strengths: Array) -> PValues:
    """Return the p-values from a fit at each strength."""

    def fitted(profile: Profile) -> Array:
        return np.array([profile.at(strength).nll for strength in strengths.tolist()])

    return p_values(analysis, ordering, n_sigmas, strengths, fitted)


def _scan_grid(analysis: Analysis, ordering: Ordering) -> list[float]:
    grid, bound = analysis.likelihood.scan_grid().tolist(), ordering.bound
    return grid if bound == inf else sorted({bound / 20, *(strength for strength in grid if strength < bound), bound})


def _curves(
    analysis: Analysis, ordering: Ordering, n_sigmas: Sequence[float], ends: Sequence[float]
) -> dict[str, Columns]:
    if analysis.likelihood.mu_power != 1:
        strengths = np.array(_scan_grid(analysis, ordering))
        return {"curves": p_values_at(analysis, ordering, n_sigmas, strengths).table(strengths**2)}
    top = min(1.15 * max((end for end in ends if 0 < end < inf), default=10 * analysis.likelihood.unit), ordering.bound)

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
    ceiling, bound = _ceiling(analysis.expected, ordering), ordering.bound
    targets = [needed_separation(ordering, n, alpha, ceiling) for n in settings.band_sigmas + settings.power_sigmas]
    lower = upper = None
    rejected = {}
    if analysis.likelihood.mu_power == 1:
        expected = tuple(t and (bound if t == ceiling else separation.crossing(t, unit * t)) for t in targets)
        if not analysis.is_blind:
            sigma = expected[2] / targets[2] if expected[2] < inf else unit
            lower, upper = _observed_ends(analysis, ordering, alpha, sigma)
    else:
        grid = _scan_grid(analysis, ordering)
        ranges = [separation.rejected_ranges(target, grid) if target else [(0.0, inf)] for target in targets]
        rejected = dict(zip(CURVES[1:], ranges, strict=False))
        expected = tuple(min(outer_ends(found)[1], bound) for found in ranges)
        if not analysis.is_blind:
            height = Height(partial(_observed_height, analysis, ordering))
            rejected["observed"] = height.rejected_ranges(sqrt(-2 * log(alpha)), grid)
            lower, upper = outer_ends(rejected["observed"], below=1e-6 * unit)
            upper = 0.0 if upper < 1e-6 * unit else min(upper, bound)
    return Ends(
        lower=lower,
        upper=upper,
        expected=expected[:5],
        least_powerful=sum(expected[5:]),
        sensitivity=_mean_upper_end(separation, ordering, alpha, unit, ceiling) if ordering.is_two_sided else None,
        rejected=rejected,
        details=partial(_curves, analysis, ordering, settings.band_sigmas, (*expected, upper or 0.0)),
    )
