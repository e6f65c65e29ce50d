"""CLs and classical limits and Feldman-Cousins intervals for one Poisson count with a known background."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from limitscan.config.methods import LimitSettings
from limitscan.methods.ends import Ends, PValues
from limitscan.model.spec import Array
from limitscan.results import Columns
from limitscan.statistics.poisson import fc_poisson as unified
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
    upper = unified.upper_end(np.concatenate([counts, possible]), background, cl=cl)
    lower = unified.lower_end(counts[:1], background, cl=cl)
    return lower[0], upper[0], upper[1 : len(counts)], float(upper[len(counts) :] @ probabilities)


def p_values(count: Count, ordering: Ordering, n_sigmas: Sequence[float], mu: Array) -> PValues:
    """Return the p-values at each mu."""
    counts = np.array([count.observed or 0.0, *poisson.quantiles(count.background, n_sigmas)])[:, None]
    means = count.background + mu * count.signal
    if ordering.is_two_sided:
        with np.errstate(divide="ignore"):
            signal, background = np.log(unified.tails(counts, means, count.background))
    else:
        signal = poisson.log_tail(counts, means, side=-1, mid_p=ordering.mid_p)
        background = np.broadcast_to(poisson.log_at_most(counts, count.background), signal.shape)
    observed, *expected = np.exp(ordering.log_p(signal, background))
    if count.observed is None:
        return PValues(observed=None, signal_tail=None, background_tail=None, expected=expected)
    return PValues(
        observed=observed, signal_tail=np.exp(signal[0]), background_tail=np.exp(background[0]), expected=expected
    )


def _curves(count: Count, ordering: Ordering, n_sigmas: Sequence[float], top: float) -> dict[str, Columns]:
    mu = np.linspace(0.04, 1, 25) * 1.15 * (top or 1 / count.signal)
    return {"curves": p_values(count, ordering, n_sigmas, mu).table(mu)}


def invert(count: Count, ordering: Ordering, settings: LimitSettings) -> Ends:
    """Return the observed and expected ends."""
    lower, upper, expected, mean = _in_events(
        count.observed, count.background, ordering, settings.cl, settings.band_sigmas + settings.power_sigmas
    )
    expected, least = expected[:5], expected[5:].sum()
    is_blind = count.observed is None
    return Ends(
        lower=None if is_blind else float(lower / count.signal),
        upper=None if is_blind else float(upper / count.signal),
        expected=tuple((expected / count.signal).tolist()),
        sensitivity=None if mean is None else float(mean / count.signal),
        least_powerful=float(least / count.signal),
        details=partial(_curves, count, ordering, settings.band_sigmas, max(upper, expected[-1]) / count.signal),
    )
