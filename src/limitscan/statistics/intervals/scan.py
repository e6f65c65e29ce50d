"""Inverts a test on an ensemble of outcomes. What it accepts can have gaps, so this scans and never bisects."""

from collections.abc import Iterable, Iterator
from functools import partial
from math import inf

import numpy as np
from scipy.special import ndtr

from limitscan.config.methods import LimitSettings
from limitscan.model.spec import Array
from limitscan.statistics.calculators.ensemble import (
    GROUPS,
    Ensemble,
    Outcomes,
    half_samples,
    quantile_outcomes,
    spread,
)
from limitscan.statistics.intervals import tables
from limitscan.statistics.intervals.interval import CURVES, Interval, Ranges, outer_ends
from limitscan.statistics.test_statistics import Ordering

# Ratios of neighbouring values of mu: for one outcome, for all of them, and within one step of the first.
_FINE, _COARSE, _ZOOM = 1.0125, 1.05, 24
_WINDOW = 1.3  # half samples look for the median, and exact sums for slivers, within this factor
_LIKELY = 0.02  # the probability of an outcome that makes a p-value jump
_TINY = 1e-300
_FIRM = -np.log(4)  # a margin below which a p-value is no longer on the saw teeth of discrete outcomes


def _grid(low: float, high: float, ratio: float) -> Array:
    return np.geomspace(low, high, int(np.log(high / low) / np.log(ratio)) + 2)


def _margin(ordering: Ordering, tails: tuple[Array, Array], alpha: float) -> Array:
    """Return log(p / alpha), which is negative where the mu is rejected. An empty tail rejects."""
    signal, background = (np.log(np.maximum(tail, _TINY)) for tail in tails)
    return np.where(tails[0] > 0, np.maximum(ordering.log_p(signal, background) - np.log(alpha), -5.0), -5.0)


def _between(left: Array | float, right: Array | float, at_left: Array, at_right: Array) -> Array:
    """Return where a margin that changes sign between two values of mu is 0."""
    return left + (right - left) * at_left / np.where(at_left != at_right, at_left - at_right, 1.0)


def _upper_ends(grid: Array, margins: Iterable[Array]) -> Array:
    """Return the highest accepted values of mu from the margins at each grid point: 0 or inf beyond the grid's ends."""
    steps = iter(margins)
    previous = next(steps)
    ends = np.zeros_like(previous)
    for left, right, margin in zip(grid, grid[1:], steps, strict=False):
        leaves = (previous >= 0) & (margin < 0)
        ends[leaves] = _between(left, right, previous[leaves], margin[leaves])
        previous = margin
    return np.where(previous >= 0, inf, ends)


class Inversion:
    """The ends that one ensemble gives. Those beyond its test points are 0 or inf."""

    def __init__(self, ensemble: Ensemble, alpha: float, *, is_linear: bool) -> None:
        self.ensemble, self.ordering, self._alpha = ensemble, ensemble.ordering, alpha
        self._has_islands = ensemble.is_exact or not is_linear
        # A sum over few outcomes can accept a sliver of mu between two of its jumps.
        self._has_slivers = ensemble.is_exact and ensemble.background.max() > _LIKELY
        self._low, self._high = ensemble.points[0], min(ensemble.points[-1], ensemble.ordering.bound)

    def margins(self, outcome: Outcomes, mu: Array) -> Array:
        """Return one outcome's margins, by half sample and mu."""
        return _margin(self.ordering, self.ensemble.tails(mu, outcome), self._alpha)

    def rejected(self, outcome: Outcomes, low: float = 0.0, high: float = inf) -> tuple[Ranges, float]:
        """Return one outcome's rejected ranges, seen between `low` and `high`, and the error on its upper end."""
        grid = _grid(max(low, self._low), min(high, self._high), _FINE ** (0.2 if self._has_slivers else 1))
        margins = np.array([*self._without_islands(grid, self.margins(outcome, grid).T, outcome.best)]).T
        halves = np.clip(_upper_ends(grid, margins.T), grid[0], grid[-1])
        is_out = margins[0] < 0
        edges = [self._edge(outcome, grid[k], grid[k + 1], is_out[k]) for k in np.flatnonzero(np.diff(is_out))]
        has_lower_end = self.ordering.statistic in ("two_sided", "lower")
        rejects_zero = has_lower_end and self.margins(outcome, np.zeros(1))[0, 0] < 0
        if rejects_zero and not is_out[0]:
            edges = [0.0, grid[0] / 2, *edges]  # the lower end lies under the first test point
        # If 0 and some higher mu are accepted, a rejected first test point lies in a gap, and is no lower end.
        start = grid[0] if has_lower_end and not rejects_zero and edges else 0.0
        edges = [start] * int(is_out[0]) + edges + [inf] * int(is_out[-1])
        return list(zip(edges[::2], edges[1::2], strict=True)), spread(halves)

    def lower_error(self, outcome: Outcomes) -> float:
        """Return the error on one outcome's lower end."""
        grid = _grid(self._low, self._high, _FINE)[::-1]
        return spread(np.clip(_upper_ends(grid, self.margins(outcome, grid).T), grid[-1], grid[0]))

    def _without_islands(self, grid: Array, margins: Iterable[Array], best: Array) -> Iterator[Array]:
        """Yield the margins, which stay negative once a mu above the `best` fit is firmly rejected.

        Far beyond a limit, toys are fitted with their systematics at the extremes, among many minima. A p-value that
        rises again there would make the limit depend on how far the test points reach.
        """
        is_past = np.zeros(1, bool)
        for mu, margin in zip(grid.tolist(), margins, strict=True):
            yield np.where(is_past, _FIRM, margin)
            if not self._has_islands:
                is_past = is_past | ((margin < _FIRM) & (best < mu))

    def _edge(self, outcome: Outcomes, left: float, right: float, enters: bool) -> float:
        """Return the outermost accepted mu between two grid points. A p-value can jump between them."""
        grid = np.linspace(left, right, _ZOOM if self.ensemble.is_exact else 4)[:: -1 if enters else 1]
        end = float(_upper_ends(grid, self.margins(outcome, grid)[:1].T)[0])
        return min(max(end, left), right)

    def _own_margins(self, grid: Array) -> Iterator[Array]:
        return (_margin(self.ordering, tails, self._alpha) for tails in self.ensemble.own_tails(grid))

    def all_upper_ends(self, probabilities: Array) -> Array:
        """Return every outcome's upper end, with most care near these quantiles: a sliver can change their order."""
        grid, best = _grid(self._low, self._high, _COARSE), self.ensemble.outcomes.best
        ends = _upper_ends(grid, self._without_islands(grid, self._own_margins(grid), best))
        if self._has_slivers:
            quantiles = ends[quantile_outcomes(ends, self.ensemble.background, probabilities)]
            for end in np.unique(quantiles[(quantiles > 0) & (quantiles < inf)]).tolist():
                near = _grid(max(end / _COARSE, self._low), min(end * _WINDOW, self._high), _FINE**0.5)
                closer = _upper_ends(near, self._own_margins(near))
                ends = np.where((closer > 0) & (closer < inf) & (ends <= near[-1]), closer, ends)
        # A two-sided test also rejects values of mu below a large excess.
        return np.where(best >= grid[-1], inf, ends)

    def rejected_in_quantiles(self, probabilities: Array) -> list[Ranges]:
        """Return where each quantile of the p-value without signal rejects.

        With interference no one outcome stands for a band: a deficit excludes more where the signal raises the yield,
        and less where it lowers it.
        """
        grid, weights = _grid(self._low, self._high, _COARSE**0.5), self.ensemble.background
        every = self._own_margins(grid)
        found = []
        for margins in np.array([own[quantile_outcomes(own, weights, probabilities)] for own in every]).T:
            is_out, crossings = margins < 0, _between(grid[:-1], grid[1:], margins[:-1], margins[1:])
            edges = [0.0] * int(is_out[0]) + crossings[np.diff(is_out)].tolist() + [inf] * int(is_out[-1])
            found.append(list(zip(edges[::2], edges[1::2], strict=True)))
        return found

    def median_error(self, ends: Array, median: int) -> float:
        """Return the error on the median of `ends`, which is that of the outcome `median`.

        From one half sample to the next another outcome is the median, and the ends near it all move alike.
        """
        grid = _grid(max(ends[median] / _WINDOW, self._low), min(ends[median] * _WINDOW, self._high), _FINE)
        margins = self.margins(self.ensemble.outcomes.one(median), grid)
        moved = np.clip(_upper_ends(grid, margins.T), grid[0], grid[-1])
        order = np.argsort(ends, kind="stable")
        weights, groups, medians = self.ensemble.background[order], order % GROUPS, []
        for half in half_samples():
            cumulative = np.cumsum(weights * half[groups])
            medians.append(ends[order[np.searchsorted(cumulative, cumulative[-1] / 2)]])
        return spread(np.clip(medians, grid[0], grid[-1]) + moved)


def invert(ensemble: Ensemble, settings: LimitSettings, *, is_linear: bool) -> Interval:
    """Return the observed ends and the quantiles of the upper end without signal."""
    ordering, observed, (low, high) = ensemble.ordering, ensemble.observed, ensemble.points[[0, -1]]
    inversion = Inversion(ensemble, 1 - settings.cl, is_linear=is_linear)
    probabilities = ndtr(settings.band_sigmas + settings.power_sigmas)
    ends = inversion.all_upper_ends(probabilities)
    typical = quantile_outcomes(ends, ensemble.background, probabilities)
    rejected, expected = {}, ends[typical]
    for band, (curve, index) in enumerate(zip((*CURVES[1:], "power"), typical, strict=False)):
        if 0 < ends[index] < inf:
            near = (ends[index] / _COARSE**2, ends[index] * _COARSE**2) if is_linear else (0.0, inf)
            rejected[curve], _ = inversion.rejected(ensemble.outcomes.one(index), *near)
            refined = outer_ends(rejected[curve])[1]
            expected[band] = refined if 0 < refined < inf else ends[index]
    rejected.pop("power", None)
    if not is_linear and ordering.modified:
        rejected = dict(zip(CURVES[1:], inversion.rejected_in_quantiles(ndtr(settings.band_sigmas)), strict=True))
        expected[:5] = [outer_ends(ranges)[1] for ranges in rejected.values()]
    expected = np.minimum(expected, ordering.bound)
    lower, upper, upper_error = None, None, 0.0
    if observed is not None:
        rejected["observed"], upper_error = inversion.rejected(observed)
        lower, upper = outer_ends(rejected["observed"])
        upper = min(inf if observed.best[0] >= high else upper, ordering.bound)
    has_error = not ensemble.is_exact and 0 < ends[typical[2]] < ordering.bound
    within = np.clip(ends, low, min(high, ordering.bound))
    mean = float(np.average(within, weights=ensemble.background)) if expected[4] < inf else inf
    has_one = is_linear and not ensemble.is_exact and low <= 1 <= high
    return Interval(
        lower=lower,
        upper=upper,
        expected=tuple(np.sort(expected[:5]).tolist()),
        sensitivity=mean if ordering.is_two_sided else None,
        least_powerful=float(expected[5:].sum()),
        upper_error=0.0 if ensemble.is_exact else upper_error,
        expected_error=inversion.median_error(ends, typical[2]) if has_error else 0.0,
        at_one=tables.tails(ensemble, typical[:5], np.ones(1)) if has_one else None,
        rejected={} if is_linear else rejected,
        details=partial(tables.of_limits, ensemble, typical[:5], within, upper),
    )
