"""The modes of a likelihood in its nuisance parameters, each with the region that it is integrated over."""

from contextlib import suppress
from itertools import pairwise
from math import prod

from limitscan.errors import FitError
from limitscan.fitting.objective import Bounds, Fit
from limitscan.fitting.profile import Profile
from limitscan.fitting.starts import folds
from limitscan.likelihood.likelihood import Likelihood

_NEGLIGIBLE = 12.0  # in -ln L above the highest mode
_MOST_REGIONS = 16


def _split(profile: Profile, fit: Fit, region: Bounds, slot: int, edges: list[float]) -> list[tuple[Fit, Bounds]]:
    """Return the best fit between each two edges, but for the edges that a slope runs across.

    The two sides of a one-sided systematic always stay apart: two such make a ring, which one Gaussian cannot cover.
    """
    parameters, parts = profile.likelihood.parameters, []
    for low, high in pairwise([parameters.low[slot], *edges, parameters.high[slot]]):
        start = fit.x.copy()
        start[slot] = (max(low, min(high, 0) - 2) + min(high, max(low, 0) + 2)) / 2
        with suppress(FitError):
            parts.append((profile.minimise(start, {**region, slot: (low, high)}), low, high))
    joined = parts[:1]
    for found, low, high in parts[1:]:
        if edges != [0.0] and low in (found.x[slot], joined[-1][0].x[slot]):
            joined[-1] = (min(found, joined[-1][0], key=lambda one: one.nll), joined[-1][1], high)
        else:
            joined.append((found, low, high))
    return [(found, {**region, slot: (low, high)}) for found, low, high in joined] if joined[1:] else [(fit, region)]


def followed_folds(likelihood: Likelihood) -> dict[int, list[float]]:
    """Return the folds whose sides are integrated apart: two, and more while the regions stay few."""
    followed: dict[int, list[float]] = {}
    for slot, edges in folds(likelihood).items():
        if len(followed) < 2 or prod(len(own) + 1 for own in (*followed.values(), edges)) <= _MOST_REGIONS:
            followed[slot] = edges
    return followed


def modes(profile: Profile, mu: float) -> list[tuple[Fit, Bounds]]:
    found = [(profile.at(mu), profile.between(mu, mu))]
    for slot, edges in followed_folds(profile.likelihood).items():
        found = [part for fit, region in found for part in _split(profile, fit, region, slot, edges)]
        found = [part for part in found if part[0].nll < min(fit.nll for fit, _ in found) + _NEGLIGIBLE]
    return found
