"""Every likely outcome of several counts without nuisance parameters, as an ensemble with exact weights."""

from collections.abc import Callable

import numpy as np

from limitscan.model.spec import Array
from limitscan.statistics.calculators.calculator import UnsuitableError
from limitscan.statistics.calculators.counting import FARTHEST, Answer, Counting
from limitscan.statistics.calculators.ensemble import GROUPS, Design, Ensemble, Outcomes
from limitscan.statistics.calculators.profile_fits import fit_profiles, nudged, with_slopes
from limitscan.statistics.poisson.tails import log_probability

MOST_OUTCOMES = 30_000
_NEGLIGIBLE = np.log(1e-8)  # relative to the likeliest outcome
_TOLERANCE = 1e-10


def likely_counts(means: Array) -> Array:
    """Return the outcomes that matter under any row of `means`. They grow bin by bin, and unlikely ones are dropped."""
    counts, scores = np.zeros((1, 0)), np.zeros((1, len(means)))
    for column in means.T:
        reach = 7 * np.sqrt(column) + 12
        first, last = max(0.0, np.floor((column - reach).min())), (column + reach).max()
        if len(counts) * (last - first) > 100 * MOST_OUTCOMES:
            raise UnsuitableError
        values = np.arange(first, last)
        score = log_probability(values[:, None], column) - log_probability(np.floor(column), column)
        best = np.max([np.add.outer(old, new) for old, new in zip(scores.T, score.T, strict=True)], axis=0)
        earlier, added = np.nonzero(best > _NEGLIGIBLE)
        if len(earlier) > MOST_OUTCOMES:
            raise UnsuitableError
        counts, scores = np.column_stack([counts[earlier], values[added]]), scores[earlier] + score[added]
    return counts


class Enumerated(Counting):
    name, spacing = "exact", (1.25, 1.3)

    def generation_points(self, test_points: tuple[float, ...]) -> tuple[float, ...]:
        # The tail under a mu far beyond the data is made of outcomes like them, or like the background.
        is_far = len(test_points) == 1 and test_points[0] > FARTHEST * self.analysis.likelihood.unit
        return (0.0,) if is_far else (0.0, *test_points[::-3])

    def settle(self, design: Design, estimate: Callable[[Ensemble], tuple[Answer, float]]) -> Answer:
        analysis, likelihood, points = self.analysis, self.analysis.likelihood, np.array(design.test_points)

        def means_at(*every: float) -> Array:
            return likelihood.asimov(np.array([likelihood.nominal(mu) for mu in every]))

        means = means_at(0.0, *points, *nudged(points))
        rows = np.flatnonzero(np.ptp(means[:, : likelihood.n_rows], axis=0))
        # The tail beyond a deep deficit lies outside what any mu makes likely.
        seen = means[0] if analysis.is_blind else likelihood.observed
        counts = likely_counts(np.vstack([means_at(*sorted(set(design.generation_points))), seen])[:, rows])
        data = np.tile(seen, (-(-(len(counts) + 1) // GROUPS) * GROUPS, 1))  # copies of the data fill the last group
        data[: len(counts), rows] = counts
        log_p = np.array([log_probability(data[:, rows], np.maximum(m[rows], 1e-30)).sum(axis=1) for m in means]).T
        cap = np.where(np.arange(len(data)) < len(counts), 0.0, -np.inf)
        fits = fit_profiles(
            analysis.expected, data, design.ordering.statistic, points, _TOLERANCE, design.ordering.bound
        )
        outcomes = Outcomes(np.zeros(len(data)), *fits, log_p[:, 0], cap, with_slopes(points, log_p[:, 1:]))
        observed = None if analysis.is_blind else outcomes.one(len(data) - 1)
        return estimate(Ensemble(design, outcomes, observed, is_exact=True))[0]
