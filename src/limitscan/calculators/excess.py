"""The probability of an excess without signal: the upper tail of q0 (arXiv:1007.1727, section 2.3)."""

from math import ceil, inf, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from limitscan.calculators.ensemble import Ensemble, quantile_outcomes, spread
from limitscan.fitting.profile import Profile
from limitscan.statistics.test_statistics import Numbers


class Excess(NamedTuple):
    """A significance in σ, with what it took."""

    significance: float
    error: float = 0.0
    toys_fitted: int = 0
    toys_failed: int = 0
    notes: tuple[str, ...] = ()


def significance_of(log_p: Numbers) -> float:
    """Return Φ⁻¹(1 - p), or 0 for p above one half."""
    return max(0.0, -float(ndtri_exp(min(log_p, 0.0))))


def observed_q0(profile: Profile) -> float:
    return max(2 * (profile.at(0.0).nll - profile.best.nll), 0.0)


def anchors_for(strength: float, q0: float, nuisances: str) -> tuple[float, ...]:
    """Return the strengths to draw toys under, so that half of them pass `q0`, which data at `strength` give.

    Hybrid toys can also get there with less signal on a background that was drawn high.
    """
    sigmas = max(sqrt(q0), 2.0)
    between = [k / sigmas for k in range(1, ceil(sigmas) - 1)] if nuisances == "hybrid" else []
    return tuple(strength * share for share in (0, *between, 1 - 1 / sigmas, 1, 1, 1, 1 + 0.5 / sigmas))


def median_q0(ensemble: Ensemble, strength: float) -> float:
    q0 = ensemble.statistics(np.zeros(1))[0]
    return float(q0[quantile_outcomes(q0, ensemble.weights(np.array([strength]))[0], [0.5])[0]])


def excess_in(ensemble: Ensemble, q0: float) -> Excess:
    """Return the significance of `q0` among an ensemble's outcomes."""
    tails = ensemble.tails(np.zeros(1), np.array([q0]))[1][:, 0]
    if tails[0] <= 0:
        return Excess(inf, 0.0 if ensemble.is_exact else inf)
    if ensemble.is_exact:
        return Excess(significance_of(np.log(tails[0])))
    by_half = np.array([significance_of(log_p) for log_p in np.log(np.maximum(tails, tails[0] / 1000))])
    return Excess(float(by_half[0]), spread(by_half), ensemble.fitted, ensemble.failed)
