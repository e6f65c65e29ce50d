"""The statistics' distributions with many events: arXiv:1007.1727, sections 3.4, 3.7 and 3.8."""

from math import inf

import numpy as np
from scipy.special import log_ndtr

from limitscan.model.spec import Array
from limitscan.statistics.test_statistics import RATIOS, Numbers, Statistic, statistic_value

_FLAT = 1e-8  # a statistic this small is within the fits' tolerance


def log_tails(name: Statistic, q: Numbers, q_asimov: Numbers, ceiling: float = inf) -> tuple[Array, Array]:
    """Return the log probabilities of a statistic of at least `q`, under the tested mu and without signal.

    `q_asimov` is its value on Asimov data without signal: (mu / sigma)^2. `below` is how far under the tested
    mu an estimate lies, in sigma, when it gives `q`. Once the estimate is negative, q is linear in it.
    The same holds for an estimate above a physical bound that lies `ceiling` sigma above zero.

        CLs+b = 1 - Phi(below),   CLb = Phi(sqrt(q_A) - below),   below = sqrt(q) or (q + q_A) / (2 sqrt(q_A))
    """
    separation = np.sqrt(np.maximum(q_asimov, _FLAT))
    below = (q + separation**2) / (2 * separation)
    if name in RATIOS:
        return log_ndtr(-below), log_ndtr(separation - below)
    root = np.sqrt(q)
    if name == "lower":
        return log_ndtr(-root), log_ndtr(-separation - root)
    below = np.where(root <= separation, root, below)
    signal, background = log_ndtr(-below), log_ndtr(separation - below)
    if name == "two_sided":
        room = np.clip(ceiling - separation, 1e-100, 1e100)
        above = np.where(root <= room, root, (q + room**2) / (2 * room))
        return np.logaddexp(signal, log_ndtr(-above)), np.logaddexp(background, log_ndtr(-separation - above))
    return signal, background


def statistic_at(name: Statistic, n_sigma: Numbers, separation: Numbers, ceiling: float = inf) -> Array:
    """Return the statistic of an estimate `n_sigma` above zero, for a mu `separation` sigma above zero."""
    best = 0.0 if name in RATIOS else np.clip(n_sigma, 0, ceiling)
    nll, reference = np.subtract(separation, n_sigma) ** 2 / 2, np.subtract(best, n_sigma) ** 2 / 2
    return statistic_value(name, separation, nll=nll, reference=reference, best=best)
