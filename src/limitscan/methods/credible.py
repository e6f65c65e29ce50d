"""Credible intervals from a posterior's quantiles."""

from collections.abc import Callable

import numpy as np

from limitscan.calculators import count as poisson
from limitscan.model.spec import Array

Quantiles = Callable[[Array], Array]


def credible_ends(quantiles: Quantiles, cl: float, interval: str) -> tuple[float, float]:
    """Return the ends of the `upper`, `central` or `shortest` interval that holds the probability `cl`."""
    left_out = (1 - cl) / 2 if interval == "central" else 0.0  # below the interval
    if interval == "shortest":
        low, high = 0.0, (1 - cl) * (1 - 1e-9)
        for _ in range(3):
            tried = np.linspace(low, high, 41)
            best = int(np.argmin(quantiles(tried + cl) - quantiles(tried)))
            left_out, low, high = tried[best], tried[max(best - 1, 0)], tried[min(best + 1, 40)]
    lower, upper = quantiles(np.array([left_out, left_out + cl])).tolist()
    return lower if left_out else 0.0, upper


def count_ends(count: float, background: float, cl: float, interval: str) -> tuple[float, float]:
    """Return the ends in events for a known background. The posterior's tail above a signal is that signal's CLs."""
    return credible_ends(lambda below: poisson.cls_upper(count, background, alpha=1 - below), cl, interval)
