"""The rows that show how an ensemble gave its limits."""

from dataclasses import replace
from math import inf

import numpy as np

from limitscan.model.spec import Array, Integers
from limitscan.results import Columns
from limitscan.statistics.calculators.ensemble import TIE, Ensemble, Outcomes, quantile_outcomes, spread
from limitscan.statistics.intervals.interval import Tails

_BINS, _CURVE_POINTS = 40, 25


def tails(ensemble: Ensemble, typical: Integers, mu: Array) -> Tails:
    """Return the p-values of the data and of the five `typical` outcomes."""

    def of(outcome: Outcomes) -> tuple[Array, Array, Array, float]:
        signal, background = ensemble.tails(mu, outcome)
        p = signal / np.maximum(background, 1e-300) if ensemble.ordering.modified else signal
        error = 0.0 if ensemble.is_exact else spread(p[:, 0]) if background.all() else 1.0
        return np.minimum(p[0], 1), np.minimum(signal[0], 1), background[0], error

    bands = [of(ensemble.outcomes.one(index)) for index in typical]
    blind = Tails(mu=mu, expected=[band[0] for band in bands], error=bands[2][3])
    if ensemble.observed is None:
        return blind
    p, signal, background, error = of(ensemble.observed)
    return replace(blind, observed=p, signal=signal, background=background, error=error)


def distributions(ensemble: Ensemble, mu: float) -> Columns:
    """Return the histograms of the statistic at one mu, with and without signal."""
    at, observed = np.array([mu]), ensemble.observed
    q, weights = ensemble.statistics(at)[0], (ensemble.weights(at)[0], ensemble.background)
    seen = None if observed is None else float(ensemble.statistics(at, observed)[0, 0])
    span = [*np.concatenate([q[quantile_outcomes(q, weight, [1e-3, 1 - 1e-3])] for weight in weights]), seen or 0.0]
    edges, width = np.linspace(min(span), max(span) + 0.06 * np.ptp(span) + 1e-2, _BINS + 1, retstep=True)
    if observed and seen is not None:  # the bins from an edge just under the data on are the tail with its ties
        q = np.where(ensemble.beyond(q, seen, observed) >= 0.5, np.maximum(q, seen), q)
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


def of_limits(ensemble: Ensemble, typical: Integers, upper_ends: Array, upper: float | None) -> dict[str, Columns]:
    mu = np.geomspace(ensemble.points[0], min(ensemble.points[-1], ensemble.ordering.bound), _CURVE_POINTS)
    edges = np.linspace(0, ensemble.points[-1], _BINS + 1)
    probability = np.histogram(upper_ends, edges, weights=ensemble.background / ensemble.background.sum())[0]
    return tails(ensemble, typical, mu).tables() | {
        "distributions": distributions(ensemble, upper if upper and upper < inf else float(upper_ends[typical[2]])),
        "limit_distribution": {
            "mu_low": edges[:-1].tolist(),
            "mu_high": edges[1:].tolist(),
            "probability": probability.tolist(),
        },
    }
