"""Credible intervals from a posterior's quantiles."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from limitscan.model.spec import Array
from limitscan.results import Columns
from limitscan.statistics.poisson import tails as poisson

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


def density_table(quantiles: Quantiles, density: Callable[[Array], Array]) -> Columns:
    """Return the rows of the `posterior` table: the density where it can be seen."""
    low, high = quantiles(np.array([1e-4, 0.999]))
    mu = np.linspace(low if low > high / 5 else 0.0, high, 60)
    mu = mu[int(density(mu[:1])[0] > 1e3 * density(mu[1:]).max()) :]  # a prior may have a pole at 0
    return {"mu": mu.tolist(), "density": density(mu).tolist()}


def _count_quantiles(count: float, background: float) -> Quantiles:
    """With a known background, the posterior's tail above a number of signal events is that number's CLs."""
    return lambda below: poisson.cls_upper(count, background, alpha=1 - below)


# The points of a scan often differ only in their signal.
@lru_cache(maxsize=1024)
def count_ends(count: float, background: float, cl: float, interval: str) -> tuple[float, float]:
    """Return the ends in events."""
    return credible_ends(_count_quantiles(count, background), cl, interval)


@lru_cache(maxsize=1024)
def count_table(count: float, background: float) -> Columns:
    """Return the density in events."""
    log_total = poisson.log_at_most(count, background)
    return density_table(
        _count_quantiles(count, background),
        lambda events: np.exp(poisson.log_probability(count, background + events) - log_total),
    )
