"""Where -2 ln L has risen by a given amount on either side of a fit: Minuit's MINOS interval."""

from math import inf, sqrt

from limitscan.fitting.objective import Fit
from limitscan.fitting.profile import Profile
from limitscan.likelihood.kernels.interpolation import WALL
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array
from limitscan.statistics.intervals.root_finder import RootFinder

_BISECTIONS = 16


def has_no_negative_count(likelihood: Likelihood, x: Array) -> bool:
    """Say whether no count is expected to be negative, as a negative mu can make it in an empty bin."""
    rows = likelihood.rows
    return bool(((likelihood.expected(x) * rows.weight)[rows.sigma == 0] > -WALL / 100).all())


def typical_error(profile: Profile, best: Fit) -> float:
    """Return the error on mu from the curvature, within reason."""
    unit = profile.likelihood.unit
    return min(max(best.curvature**-0.5, unit / 2), 30 * unit + abs(best.mu))


def likelihood_end(profile: Profile, best: Fit, side: int, sigmas: float = 1.0, low: float = -inf) -> float:
    """Return the nearest mu above (`side` = 1) or below (-1) a fit with a rise of `sigmas`^2, or the bound `low`."""

    def height(distance: float) -> tuple[float, float]:
        fit = profile.at(max(best.mu + side * distance, low))
        root = sqrt(max(2 * (fit.nll - best.nll), 0.0))
        return root, side * fit.slope / root if root else 0.0

    finder, distance, rejected = RootFinder(height), sigmas * typical_error(profile, best), inf
    if side < 0 and low < 0 < best.mu and finder.at(best.mu).height > sigmas:
        low = 0.0  # a negative mu is harder to fit, and not needed
    if side < 0 and (room := best.mu - low) < inf:
        while distance < room and finder.at(distance).height < sigmas:
            distance *= 1.5
        rejected = min(distance, room)
        if room <= 0 or finder.at(rejected).height < sigmas:
            return low
    end = best.mu + side * finder.crossing(sigmas, min(distance, 0.9 * rejected), rejected=rejected)
    if not -inf < end < 0 or has_no_negative_count(profile.likelihood, profile.at(end).x):
        return end
    inside = min(best.mu, 0.0)
    for _ in range(_BISECTIONS):
        middle = (inside + end) / 2
        inside, end = (
            (middle, end) if has_no_negative_count(profile.likelihood, profile.at(middle).x) else (inside, middle)
        )
    return inside


def expected_error(profile: Profile) -> float:
    """Return the mu that Asimov data without signal put at one standard deviation or, if none, the usual scale."""
    sigma = likelihood_end(profile, profile.at(0.0), 1)
    return sigma if sigma < inf else profile.likelihood.unit
