"""Every likely outcome of several counts without nuisance parameters, as an ensemble with exact weights."""

import numpy as np

from limitscan.calculators.curves import fit_curves, nudged, with_slopes
from limitscan.calculators.ensemble import GROUPS, Ensemble, Outcomes
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis
from limitscan.statistics.poisson.tails import log_probability
from limitscan.statistics.test_statistics import Statistic

MOST_OUTCOMES = 30_000
_NEGLIGIBLE = np.log(1e-8)  # relative to the likeliest outcome
_TOLERANCE = 1e-10


class TooManyOutcomesError(Exception):
    """The sum would have more than MOST_OUTCOMES terms."""


def likely_counts(means: Array) -> Array:
    """Return the outcomes that matter under any row of `means`. They grow bin by bin, and unlikely ones are dropped."""
    counts, scores = np.zeros((1, 0)), np.zeros((1, len(means)))
    for column in means.T:
        reach = 7 * np.sqrt(column) + 12
        first, last = max(0.0, np.floor((column - reach).min())), (column + reach).max()
        if len(counts) * (last - first) > 100 * MOST_OUTCOMES:
            raise TooManyOutcomesError
        values = np.arange(first, last)
        score = log_probability(values[:, None], column) - log_probability(np.floor(column), column)
        best = np.max([np.add.outer(old, new) for old, new in zip(scores.T, score.T, strict=True)], axis=0)
        earlier, added = np.nonzero(best > _NEGLIGIBLE)
        if len(earlier) > MOST_OUTCOMES:
            raise TooManyOutcomesError
        counts, scores = np.column_stack([counts[earlier], values[added]]), scores[earlier] + score[added]
    return counts


def enumerate_outcomes(analysis: Analysis, name: Statistic, nodes: Array) -> tuple[Ensemble, Outcomes | None]:
    """Return the ensemble, and the data's own outcome unless they are blinded."""
    likelihood = analysis.likelihood
    means = likelihood.asimov(np.array([likelihood.nominal(s) for s in (0.0, *nodes, *nudged(nodes))]))
    rows = np.flatnonzero(np.ptp(means[:, : likelihood.n_rows], axis=0))
    # The tail beyond a deep deficit lies outside what any strength makes likely.
    seen = means[0] if analysis.is_blind else likelihood.observed
    counts = likely_counts(np.vstack([means[0], means[len(nodes) : 0 : -3], seen])[:, rows])
    data = np.tile(seen, (-(-(len(counts) + 1) // GROUPS) * GROUPS, 1))
    data[: len(counts), rows] = counts
    log_p = np.array([log_probability(data[:, rows], np.maximum(mean[rows], 1e-30)).sum(axis=1) for mean in means]).T
    cap = np.where(
        np.arange(len(data)) < len(counts), 0.0, -np.inf
    )  # the rest, copies of the data, fill the last group
    curves = fit_curves(analysis.expected, data, name, nodes, _TOLERANCE)
    outcomes = Outcomes(*curves, log_p[:, 0], with_slopes(nodes, *np.hsplit(log_p[:, 1:], 2)), cap)
    observed = None if analysis.is_blind else Outcomes(*(field[-1:] for field in outcomes))
    return Ensemble(name, nodes, outcomes, is_exact=True), observed
