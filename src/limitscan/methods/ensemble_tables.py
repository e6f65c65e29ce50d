"""The rows that show how an ensemble gave its limits."""

from collections.abc import Sequence
from math import inf

import numpy as np

from limitscan.calculators.ensemble import TIE, Ensemble, Outcomes, quantile_outcomes
from limitscan.methods.ends import PValues
from limitscan.model.spec import Array, Integers
from limitscan.results import Columns
from limitscan.statistics.test_statistics import Ordering

_BINS, _CURVE_POINTS = 40, 25


def p_values(
    ensemble: Ensemble,
    ordering: Ordering,
    observed: Outcomes | None,
    typical: Sequence[int] | Integers,
    strengths: Array,
) -> PValues:
    """Return the p-values of the data and of the `typical` outcomes."""

    def of(outcome: Outcomes) -> tuple[Array, Array, Array]:
        signal, background = (
            tail[0] for tail in ensemble.tails(strengths, ensemble.statistics(strengths, outcome)[:, 0])
        )
        p = (
            np.divide(signal, background, out=np.zeros_like(signal), where=background > 0)
            if ordering.modified
            else signal
        )
        return np.minimum(p, 1), np.minimum(signal, 1), background

    expected = [of(ensemble.outcome(slice(index, index + 1)))[0] for index in typical]
    p, signal_tail, background_tail = (None, None, None) if observed is None else of(observed)
    return PValues(observed=p, signal_tail=signal_tail, background_tail=background_tail, expected=expected)


def distributions(ensemble: Ensemble, observed: Outcomes | None, strength: float, mu: float) -> Columns:
    """Return the histograms of the statistic at one strength, with and without signal."""
    at = np.array([strength])
    q, weights = ensemble.statistics(at)[0], (ensemble.weights(at)[0], ensemble.background)
    seen = None if observed is None else float(ensemble.statistics(at, observed)[0, 0])
    span = [*np.concatenate([q[quantile_outcomes(q, weight, [1e-3, 1 - 1e-3])] for weight in weights]), seen or 0.0]
    edges, width = np.linspace(min(span), max(span) + 0.06 * np.ptp(span) + 1e-2, _BINS + 1, retstep=True)
    if seen is not None:  # an edge just under the data, so that the bins from there on are the tail with its ties
        edges -= (edges[0] - seen + TIE) % width
    signal, background = (np.histogram(q, edges, weights=weight / weight.sum())[0].tolist() for weight in weights)
    return {
        "mu": [mu] * _BINS,
        "q_low": edges[:-1].tolist(),
        "q_high": edges[1:].tolist(),
        "signal": signal,
        "background": background,
        "q_observed": [seen] * _BINS,
    }


def tables(
    ensemble: Ensemble,
    ordering: Ordering,
    observed: Outcomes | None,
    typical: Integers,
    upper_ends: Array,
    upper: float | None,
    mu_power: int,
) -> dict[str, Columns]:
    strengths = np.geomspace(ensemble.nodes[0], min(ensemble.nodes[-1], ordering.bound), _CURVE_POINTS)
    shown = upper if upper and upper < inf else float(upper_ends[typical[2]])
    edges = np.linspace(0, ensemble.nodes[-1] ** mu_power, _BINS + 1)
    probability = np.histogram(upper_ends**mu_power, edges, weights=ensemble.background / ensemble.background.sum())[0]
    return {
        "curves": p_values(ensemble, ordering, observed, typical, strengths).table(strengths**mu_power),
        "distributions": distributions(ensemble, observed, shown, shown**mu_power),
        "limit_distribution": {
            "mu_low": edges[:-1].tolist(),
            "mu_high": edges[1:].tolist(),
            "probability": probability.tolist(),
        },
    }
