"""Where an ensemble's outcomes are fitted: around the asymptotic ends, and wider if the true ones lie outside."""

from functools import cache
from itertools import pairwise
from math import ceil, inf, log
from typing import NamedTuple

import numpy as np

from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis, separation
from limitscan.statistics.intervals.interval import Interval
from limitscan.statistics.intervals.negative_yields import following_yields, last_mu
from limitscan.statistics.test_statistics import Ordering
from limitscan.statistics.toys.importance_sampling import halfway, rounded
from limitscan.statistics.toys.sampling import Sampling

_WIDER = 3.0
_MARGIN = 1.5  # below an end that the first round of toys gave
_MOST_WIDENED = 4  # after which an end that is still out of reach is reported as inf
_FAR_BAND = 6.0  # times the median, as where a peak can leave its range
_FAINT = 0.25  # a signal of this fraction of the background, or of a standard deviation
_LEVEL = 0.5  # in standard deviations: a range that would gain less by widening is on a plateau
_NEAR = 2.0  # in standard deviations from an end
_LEAST_LOWER = 0.01  # of the upper end: a lower end is resolved down to here
_EMPTY = 0.003  # of the range's top: a classical upper end below this counts as 0


class ScanRange(NamedTuple):
    low: float
    high: float
    likely_ends: tuple[float, ...]
    times_widened: int = 0
    may_be_empty: bool = False
    for_bands: float = 0.0  # what `high` must be to hold the upper bands too, where those lie far out

    @classmethod
    def around(cls, analysis: Analysis, guess: Interval, ordering: Ordering) -> "ScanRange":
        likelihood, edges = analysis.likelihood, [e for ranges in guess.rejected.values() for r in ranges for e in r]
        every = (*guess.expected, guess.upper, guess.least_powerful, *edges)
        ends = [end for end in every if end and end < inf] or [likelihood.unit]
        margin = 1 if likelihood.is_linear else 2  # a yield may go as the root of mu
        low, high = min(ends) / 1.25**margin, max(ends) * (1.35**margin if guess.expected[-1] < inf else 10)
        likely = (*ends, *([guess.lower] if guess.lower else []))
        is_faint = (low * np.abs(likelihood.signal) <= _FAINT * likelihood.background).all()
        if ordering.is_two_sided and likelihood.is_linear and (is_faint or low <= _FAINT * likelihood.unit):
            low /= 5  # the lowest band can lie far under the formulae's, and tiny values of mu cost no test point
        if ordering.may_be_empty:
            return cls(min(low, _EMPTY * high), 1.3 * high, likely, may_be_empty=True)
        if ordering.bound < inf:
            high = 1.01 * ordering.bound  # the last test point is rounded, and must still reach the bound
        if guess.lower:
            low = min(low, max(guess.lower / 2, _LEAST_LOWER * high / 4))
        far = _FAR_BAND * max(guess.expected[2], guess.upper or 0.0)
        is_far = likelihood.is_linear and ordering.bound == inf and guess.expected[-1] < inf and high > far
        return cls(low, far, likely, for_bands=high) if is_far else cls(low, high, likely)

    def widened(self, analysis: Analysis, found: Interval) -> "ScanRange | None":
        """Return a wider range if an end lies outside this one."""
        uppers = [*found.expected, *([] if found.upper is None else [found.upper])]
        is_low = min(uppers) == 0 or (found.lower and found.lower < self.low > _LEAST_LOWER * uppers[-1] / 2)
        # With interference, a first excluded range may start below the test points.
        starts_at_zero = any(ranges and ranges[0][0] == 0 for ranges in found.rejected.values())
        is_low = (is_low or (starts_at_zero and found.sensitivity is None)) and not self.may_be_empty
        is_high = inf in uppers and (self.high < self.for_bands or not self._is_on_plateau(analysis))
        if not (is_low or is_high) or self.times_widened == _MOST_WIDENED:
            return None
        low, high = self.low / _WIDER ** bool(is_low), max(self.high * _WIDER, self.for_bands) if is_high else self.high
        return self._replace(low=low, high=high, times_widened=self.times_widened + 1)

    def above(self, *ends: float | None) -> "ScanRange":
        """Return the range without the part far below these ends, whose toys and test points would be wasted."""
        lowest = min([self.high / _WIDER, *(end for end in ends if end is not None)])
        return self._replace(low=max(self.low, lowest / _MARGIN))

    def _is_on_plateau(self, analysis: Analysis) -> bool:
        """Say whether the nuisance parameters hide any further signal.

        No end is followed there: outcomes are accepted and rejected by turns, which would blur the other ends too.
        """
        if analysis.turns or last_mu(analysis, _WIDER * self.high) < inf:
            return False
        here, farther = (separation(analysis.expected, self.high * factor)[0] for factor in (1, _WIDER))
        return farther - here < _LEVEL

    def test_points(self, analysis: Analysis, ratio: float, spacing: float) -> tuple[float, ...]:
        """Return points at most `ratio` apart. Near a likely end the data that they predict are closer than `spacing`
        standard deviations, and change evenly."""
        likelihood, profile = analysis.likelihood, analysis.expected if analysis.is_blind else analysis.data
        sampling = Sampling(likelihood, auxiliary=True)

        @cache
        def means(mu: float) -> Array:
            return likelihood.asimov(profile.at(mu).x[None])

        def distance(mu: float, other: float) -> float:
            return min(sampling.distances(means(mu), means(other))[0], sampling.distances(means(other), means(mu))[0])

        def is_jump(low: float, high: float) -> bool:
            """Say whether the signal hardly differs, so that only the fit can: no further point would bridge that."""
            frozen = likelihood.asimov(likelihood.with_mu(profile.at(low).x, high)[None])
            return high - low < 1e-6 * high or sampling.distances(means(low), frozen)[0] < spacing / 4

        def between(low: float, high: float) -> list[float]:
            middle = halfway(low, high)
            first, second = distance(low, middle), distance(middle, high)
            if (first + second < spacing and abs(first - second) < spacing / 4) or is_jump(low, high):
                return []
            if not any(min(distance(e, low), distance(e, high)) < _NEAR or low < e < high for e in self.likely_ends):
                return []
            return [*between(low, middle), middle, *between(middle, high)]

        def is_alike(mu: float, other: float) -> bool:
            """Say whether two tiny values of mu predict nearly the same data, so that no point is needed between."""
            yields = [means(one)[0, : likelihood.n_rows][likelihood.rows.sigma == 0] for one in (mu, other)]
            is_close = likelihood.is_linear and other <= likelihood.unit and distance(mu, other) <= ratio - 1
            return is_close and np.allclose(yields[1], yields[0], rtol=(ratio - 1) / 2, atol=0)

        count = ceil(log(self.high / self.low) / log(ratio) * (1 if likelihood.is_linear else 2)) + 1
        coarse = following_yields(analysis, sorted({rounded(mu) for mu in np.geomspace(self.low, self.high, count)}))
        points, kept = sorted({*coarse, *(mu for pair in pairwise(coarse) for mu in between(*pair))}), [coarse[0]]
        for mu, after in pairwise(points[1:]):
            if not is_alike(kept[-1], after):
                kept.append(mu)
        return (*kept, *points[1:][-1:])
