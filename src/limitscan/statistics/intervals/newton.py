"""Inverts a test with the asymptotic formulae. The five expected limits need only the Asimov data."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import inf, log, sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from limitscan.config.methods import LimitSettings
from limitscan.fitting.objective import Fit
from limitscan.fitting.profile import Profile
from limitscan.model.spec import Array
from limitscan.results import Columns
from limitscan.statistics.asimov import Analysis, separation
from limitscan.statistics.calculators.formulae import log_tails, statistic_at
from limitscan.statistics.intervals.interval import CURVES, Interval, Ranges, Tails, outer_ends
from limitscan.statistics.intervals.root_finder import RootFinder
from limitscan.statistics.test_statistics import RATIOS, Ordering, statistic_value

_NUDGE = np.array([0.0, 1e-6])  # relative: a value and a neighbour, for the slope of a closed form
_CURVE_FITS, _CURVE_POINTS = (0.12, 0.3, 0.6, 1.0), np.linspace(0.04, 1, 25)
_QUANTILES = np.linspace(-4, 4, 33)  # in sigma, for the mean over outcomes
_LEAST_LOWER = 1e-5  # of the best fit: a lower end below this counts as 0
_NEARLY_ZERO = 1e-3  # in sigma: a classical upper end below this counts as 0


def _height_of(log_p: Array, mu: float) -> tuple[float, float]:
    """Return sqrt(-2 ln p) and its slope, from ln p at mu and at its neighbour."""
    height, nudged = np.sqrt(-2 * np.minimum(log_p, 0)).tolist()
    return height, (nudged - height) / (mu * _NUDGE[1])


@lru_cache(maxsize=1024)
def needed_separation(ordering: Ordering, n_sigma: float, alpha: float, ceiling: float = inf) -> float:
    """Return mu / sigma at the upper end for an estimate `n_sigma` above zero. A bound lies at `ceiling` sigma.

    For CLs this is N + Phi^-1(1 - alpha Phi(N)): arXiv:1007.1727, section 4.3.
    """

    def height(sigmas: float) -> tuple[float, float]:
        both, name = sigmas * (1 + _NUDGE), ordering.statistic
        tails = log_tails(name, statistic_at(name, n_sigma, both, ceiling), both**2, ceiling)
        return _height_of(ordering.log_p(*tails), sigmas)

    best, target = max(n_sigma, 0.0), sqrt(-2 * log(alpha))
    if ordering.may_be_empty:
        return max(n_sigma - float(ndtri(alpha)), 0.0)
    if ceiling < inf and (best >= ceiling or height(ceiling)[0] < target):
        return ceiling
    search = partial(RootFinder(height).crossing, target, min(best + 2, (best + ceiling) / 2))
    search(accepted=best, rejected=ceiling)  # the second search starts from this one's end, and doubles its digits
    return search(accepted=best, rejected=ceiling)


def _ceiling(analysis: Analysis, profile: Profile, ordering: Ordering) -> float:
    """Return the ordering's bound in sigma: the farthest that the prediction gets below it."""
    below = _below(analysis.grid, ordering.bound) if ordering.bound < inf else []
    return max((separation(profile, mu)[0] for mu in below), default=inf)


def _reference(profile: Profile, ordering: Ordering) -> Fit:
    """Return the fit that a statistic compares with."""
    return profile.at(0.0) if ordering.statistic in RATIOS else profile.best_below(ordering.bound)


def _farthest(analysis: Analysis, ordering: Ordering, mu: float) -> float:
    """Return the largest separation below mu that a two-sided test must know of.

    Where interference cancels the signal, the prediction is that of mu = 0, but the boundary is far away.
    """
    below = [known for known in analysis.grid if known < mu] if ordering.is_two_sided else []
    return max((separation(analysis.postfit, known)[0] for known in below), default=0.0)


def _observed_height(analysis: Analysis, ordering: Ordering, mu: float) -> tuple[float, float]:
    fit, step = analysis.data.at(mu), mu * _NUDGE
    reference = _reference(analysis.data, ordering)
    q = statistic_value(
        ordering.statistic, mu, nll=fit.nll + fit.slope * step, reference=reference.nll, best=reference.mu
    )
    sigmas, slope = max(separation(analysis.postfit, mu), (_farthest(analysis, ordering, mu), 0.0))
    tails = log_tails(
        ordering.statistic, q, (sigmas + slope * step) ** 2, _ceiling(analysis, analysis.postfit, ordering)
    )
    return _height_of(ordering.log_p(*tails), mu)


def _observed_finder(analysis: Analysis, ordering: Ordering) -> RootFinder:
    return RootFinder(partial(_observed_height, analysis, ordering), analysis.data, analysis.postfit)


def lower_end(analysis: Analysis, ordering: Ordering, alpha: float) -> float:
    """Return the lowest accepted mu, for a statistic that an excess makes large."""
    best = _reference(analysis.data, ordering)
    q0 = max(2 * (analysis.data.at(0.0).nll - best.nll), 0.0)
    # At mu = 0 there is only the upper tail.
    ceiling = _ceiling(analysis, analysis.postfit, ordering)
    if ndtr(-sqrt(q0) if sqrt(q0) <= ceiling else -(q0 + ceiling**2) / (2 * ceiling)) >= alpha:
        return 0.0
    finder, target, least = _observed_finder(analysis, ordering), sqrt(-2 * log(alpha)), _LEAST_LOWER * best.mu
    if finder.at(least).height < target:  # as where a free factor on the signal makes up for any mu but 0
        return 0.0
    return finder.crossing(target, best.mu / 2, accepted=best.mu, rejected=least)


def _scanned_ends(analysis: Analysis, ordering: Ordering, rejected: Ranges) -> tuple[float, float]:
    lower, upper = outer_ends(rejected)
    is_tiny = upper < analysis.likelihood.unit / 10 and separation(analysis.postfit, upper)[0] < _NEARLY_ZERO
    return lower, 0.0 if ordering.may_be_empty and is_tiny else min(upper, ordering.bound)


def _observed_ends(
    analysis: Analysis, ordering: Ordering, alpha: float, sigma: float, bands: Sequence[float]
) -> tuple[float, float]:
    best, null = analysis.data.best, analysis.data.at(0.0)
    finder, target = _observed_finder(analysis, ordering), sqrt(-2 * log(alpha))
    if len(analysis.minimiser.work.stretches.slot) or (ordering.may_be_empty and best.mu == 0):
        # A movable peak can fit the data at several mu, each at a position of its own. And with a deficit, CLs+b can
        # rise again where a nuisance parameter meets its bound, which is where the bands are.
        grid = {best.mu or sigma, *np.geomspace(sigma / 4, best.mu + 8 * sigma, 8).tolist()}
        for end in bands if ordering.may_be_empty else ():
            if 0 < end < inf and finder.at(end).height < target:  # only the last accepted range has the upper end
                grid = {end, *(mu for mu in grid if mu > end)}
        least = _NEARLY_ZERO * sigma * ordering.may_be_empty  # nearer to 0, CLs+b is a ratio of rounding errors
        rejected = finder.rejected_ranges(target, _below(sorted(grid), ordering.bound), least)
        return _scanned_ends(analysis, ordering, rejected)
    # The estimate's distance from zero in sigma says where a Gaussian likelihood would have its ends.
    n_sigma = sqrt(max(2 * (null.nll - best.nll), 0)) if best.mu > 0 else -min(null.slope * sigma, 30.0)
    start = best.mu + sigma * (-float(ndtri(alpha * ndtr(n_sigma))) + min(n_sigma, 0.0))
    if not ordering.is_two_sided:
        return 0.0, finder.crossing(target, start)
    bound = ordering.bound
    if bound < inf and (best.mu >= bound or finder.at(bound).height < target):
        return lower_end(analysis, ordering, alpha), bound
    upper = finder.crossing(target, min(start, (best.mu + bound) / 2), accepted=best.mu, rejected=bound)
    return lower_end(analysis, ordering, alpha), upper


def _mean_upper_end(finder: RootFinder, ordering: Ordering, alpha: float, start: float, ceiling: float) -> float:
    """Return the mean upper end without signal. The profile is smooth, so five of its points give the rest."""
    needed = np.array([needed_separation(ordering, n_sigma, alpha, ceiling) for n_sigma in _QUANTILES.tolist()])
    known = np.array([needed[0], *needed[8::4]])
    ends = np.array([finder.crossing(target, start) for target in known.tolist()])
    if not np.isfinite(ends).all():
        return inf
    ratio = np.exp(np.interp(needed, known, np.log(ends / known)))
    return float(np.average(needed * ratio, weights=np.exp(-(_QUANTILES**2) / 2)))


def tails(
    analysis: Analysis, ordering: Ordering, n_sigmas: Sequence[float], mu: Array, nll: Callable[[Profile], Array]
) -> Tails:
    """Return the p-values at `mu`, where `nll` gives a profile's values."""
    name = ordering.statistic

    def q_asimov(profile: Profile) -> Array:
        return np.maximum(2 * (nll(profile) - profile.at(0.0).nll), 0)

    sigmas, ceiling = np.sqrt(q_asimov(analysis.expected)), _ceiling(analysis, analysis.expected, ordering)
    q = statistic_at(name, np.array(n_sigmas)[:, None], sigmas, ceiling)
    expected = list(np.exp(ordering.log_p(*log_tails(name, q, sigmas**2, ceiling))))
    if analysis.is_blind:
        return Tails(mu=mu, expected=expected)
    _reference(analysis.data, ordering)  # first, as in the search for a limit: other fits start from it
    values, reference = nll(analysis.data), _reference(analysis.data, ordering)
    q = statistic_value(name, mu, nll=values, reference=reference.nll, best=reference.mu)
    postfit = sigmas**2 if analysis.expected is analysis.postfit else q_asimov(analysis.postfit)
    signal, background = log_tails(name, q, postfit, _ceiling(analysis, analysis.postfit, ordering))
    observed = np.exp(ordering.log_p(signal, background))
    return Tails(mu=mu, expected=expected, observed=observed, signal=np.exp(signal), background=np.exp(background))


def _below(grid: list[float], bound: float) -> list[float]:
    return grid if bound == inf else sorted({bound / 400, *(mu for mu in grid if mu < bound), bound})


def _curves(analysis: Analysis, ordering: Ordering, n_sigmas: Sequence[float], top: float) -> dict[str, Columns]:
    top = min(1.15 * top, ordering.bound)
    mu = np.array(_below(analysis.grid, ordering.bound)) if analysis.grid else top * _CURVE_POINTS

    def interpolated(profile: Profile) -> Array:
        fractions = _CURVE_FITS[-1:] if profile is analysis.expected else _CURVE_FITS
        for fitted in mu.tolist() if analysis.grid else [fraction * top for fraction in fractions]:
            profile.at(fitted)
        return profile.interpolate(mu)

    return tails(analysis, ordering, n_sigmas, mu, interpolated).tables()


def invert(analysis: Analysis, ordering: Ordering, settings: LimitSettings) -> Interval:
    """Return the observed and expected ends: by Newton's search if the prediction is linear in mu, else by a scan."""
    alpha, unit = 1 - settings.cl, analysis.likelihood.unit
    finder = RootFinder(partial(separation, analysis.expected), analysis.expected)
    ceiling, bound = _ceiling(analysis, analysis.expected, ordering), ordering.bound
    targets = [needed_separation(ordering, n, alpha, ceiling) for n in settings.band_sigmas + settings.power_sigmas]
    lower = upper = None
    rejected = {}
    if analysis.likelihood.is_linear:
        revision, expected = -1, [0.0]
        while revision != analysis.expected.revision:  # a lower minimum at one band may reach down to another
            revision = analysis.expected.revision
            expected = [t and (bound if t == ceiling else finder.crossing(t, unit * t)) for t in targets]
        if not analysis.is_blind:
            sigma = expected[2] / targets[2] if expected[2] < inf else unit
            lower, upper = _observed_ends(analysis, ordering, alpha, sigma, expected)
    else:
        grid = _below(analysis.grid, ordering.bound)
        ranges = [finder.rejected_ranges(target, grid) if target else [(0.0, inf)] for target in targets]
        rejected = dict(zip(CURVES[1:], ranges, strict=False))
        expected = [min(outer_ends(found)[1], bound) for found in ranges]
        if not analysis.is_blind:
            rejected["observed"] = _observed_finder(analysis, ordering).rejected_ranges(sqrt(-2 * log(alpha)), grid)
            lower, upper = _scanned_ends(analysis, ordering, rejected["observed"])
    top = max((end for end in (*expected, upper or 0.0) if 0 < end < inf), default=10 * unit)
    return Interval(
        lower=lower,
        upper=upper,
        expected=tuple(expected[:5]),
        least_powerful=sum(expected[5:]),
        sensitivity=min(_mean_upper_end(finder, ordering, alpha, unit, ceiling), bound)
        if ordering.is_two_sided
        else None,
        rejected=rejected,
        details=partial(_curves, analysis, ordering, settings.band_sigmas, top),
    )
