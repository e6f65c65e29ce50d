"""The test statistics, as functions of fits. Large values speak against the tested strength.

Cowan, Cranmer, Gross and Vitells, arXiv:1007.1727, section 2.
"""

from math import inf
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from limitscan.model.spec import Array

Statistic: TypeAlias = Literal["lhc", "tevatron", "lep", "two_sided", "lower"]
Numbers: TypeAlias = Array | float

RATIOS = ("tevatron", "lep")  # the statistics that compare with mu = 0 and need no best fit


def statistic_value(name: Statistic, strength: Numbers, *, nll: Numbers, reference: Numbers, best: Numbers) -> Array:
    """Return a statistic from -log L at `strength` and at its `reference`: mu = 0 for the ratios, else the `best` fit.

    `lhc` is q-tilde, `two_sided` is t-tilde, and t-tilde at a strength of 0 is q0. `lower` is the mirror image of
    q-tilde, for lower limits.
    """
    q = 2 * np.subtract(nll, reference)
    if name in RATIOS:
        return q
    if name == "two_sided":
        return np.maximum(q, 0)
    return np.maximum(q, 0) * (np.less if name == "lhc" else np.greater)(best, strength)


def for_cls(name: Statistic, mu_power: int) -> Statistic:
    """Return the statistic that CLs uses. With interference a larger mu is not more signal, so q-tilde has no side.

    It would be 0 for every mu below the best fit, however badly that mu fits. The ratio to mu = 0 needs no side, and
    gives the same limits as q-tilde wherever that is sound and events are many.
    """
    return "tevatron" if name == "lhc" and mu_power != 1 else name


class Ordering(NamedTuple):
    """What makes a p-value: the statistic, and whether its tail is divided by the tail without signal, as in CLs."""

    statistic: Statistic
    modified: bool
    mid_p: bool = False  # whether an outcome that ties with the data counts half
    bound: float = inf  # for `two_sided`: the best fit that outcomes are ranked by is at most this strength

    @property
    def may_be_empty(self) -> bool:
        """Whether a deficit can reject every strength."""
        return self.statistic == "lhc" and not self.modified

    @property
    def is_two_sided(self) -> bool:
        return self.statistic == "two_sided"

    def log_p(self, log_signal_tail: Array, log_background_tail: Array) -> Array:
        return np.minimum(log_signal_tail - log_background_tail, 0) if self.modified else log_signal_tail
