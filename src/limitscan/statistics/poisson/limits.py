"""CLs and classical limits and Feldman-Cousins intervals for one Poisson count with a known background."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf

import numpy as np

from limitscan.config.methods import LimitSettings
from limitscan.model.spec import Array
from limitscan.statistics.intervals.interval import Interval, Tails
from limitscan.statistics.poisson import fc_poisson
from limitscan.statistics.poisson import tails as poisson
from limitscan.statistics.poisson.tails import Count
from limitscan.statistics.test_statistics import Ordering


# The points of a scan often differ only in their signal.
@lru_cache(maxsize=1024)
def _in_events(
    observed: float | None, background: float, ordering: Ordering, cl: float, n_sigmas: tuple[float, ...]
) -> tuple[float, float, Array, float | None]:
    """Return the lower and upper end, the expected upper ends and their mean."""
    counts = np.array([observed or 0.0, *poisson.quantiles(background, n_sigmas)])
    if ordering.may_be_empty:
        upper = poisson.classical_end(counts, background, alpha=1 - cl, side=1, mid_p=ordering.mid_p)
        return 0.0, upper[0], upper[1:], None
    if not ordering.is_two_sided:
        upper = poisson.cls_upper(counts, background, alpha=1 - cl)
        return 0.0, upper[0], upper[1:], None
    possible, probabilities = poisson.outcomes(background)
    upper = fc_poisson.upper_end(np.concatenate([counts, possible]), background, cl=cl)
    lower = fc_poisson.lower_end(counts[:1], background, cl=cl)
    return lower[0], upper[0], upper[1 : len(counts)], float(upper[len(counts) :] @ probabilities)


def tails(count: Count, ordering: Ordering, n_sigmas: Sequence[float], mu: Array) -> Tails:
    """Return the p-values at each mu."""
    counts = np.array([count.observed or 0.0, *poisson.quantiles(count.background, n_sigmas)])[:, None]
    means = count.background + mu * count.signal
    if ordering.is_two_sided:
        with np.errstate(divide="ignore"):
            signal, background = np.log(fc_poisson.tails(counts, means, count.background))
    else:
        signal = poisson.log_tail(counts, means, side=-1, mid_p=ordering.mid_p)
        background = np.broadcast_to(poisson.log_at_most(counts, count.background), signal.shape)
    observed, *expected = np.exp(ordering.log_p(signal, background))
    if count.observed is None:
        return Tails(mu=mu, expected=expected)
    return Tails(
        mu=mu, expected=expected, observed=observed, signal=np.exp(signal[0]), background=np.exp(background[0])
    )


def invert(count: Count, ordering: Ordering, settings: LimitSettings) -> Interval:
    """Return the observed and expected ends."""
    observed, signal, background = count
    if ordering.statistic == "lower":
        events = poisson.classical_end(
            observed or 0.0, background, alpha=1 - settings.cl, side=-1, mid_p=ordering.mid_p
        )
        return Interval() if observed is None else Interval(lower=float(events) / signal, upper=inf)
    n_sigmas = settings.band_sigmas + settings.power_sigmas
    lower, upper, expected, mean = _in_events(observed, background, ordering, settings.cl, n_sigmas)
    shown = np.linspace(0.04, 1, 25) * 1.15 * (max(upper, expected[4]) or 1) / signal
    return Interval(
        lower=None if observed is None else float(lower / signal),
        upper=None if observed is None else float(upper / signal),
        expected=tuple((expected[:5] / signal).tolist()),
        sensitivity=None if mean is None else float(mean / signal),
        least_powerful=float(expected[5:].sum() / signal),
        details=lambda: tails(count, ordering, settings.band_sigmas, shown).tables(),
    )
