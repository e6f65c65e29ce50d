"""The test statistics, as functions of fits. Large values speak against the tested mu.

Cowan, Cranmer, Gross and Vitells, arXiv:1007.1727, section 2.
"""

from math import inf
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from limitscan.model.spec import Array

Statistic: TypeAlias = Literal["lhc", "tevatron", "lep", "two_sided", "lower"]
Numbers: TypeAlias = Array | float

RATIOS = ("tevatron", "lep")  # the statistics that compare with mu = 0 and need no best fit


def statistic_value(name: Statistic, mu: Numbers, *, nll: Numbers, reference: Numbers, best: Numbers) -> Array:
    """Return a statistic from -log L at `mu` and at its `reference`: mu = 0 for the ratios, else the `best` fit.

    `lhc` is q-tilde, `two_sided` is t-tilde, and t-tilde at mu = 0 is q0. `lower` is the mirror image of
    q-tilde, for lower limits.
    """
    q = 2 * np.subtract(nll, reference)
    if name in RATIOS:
        return q
    if name == "two_sided":
        return np.maximum(q, 0)
    return np.maximum(q, 0) * (np.less if name == "lhc" else np.greater)(best, mu)


class Ordering(NamedTuple):
    """What makes a p-value: the statistic, and whether its tail is divided by the tail without signal, as in CLs."""

    statistic: Statistic
    modified: bool
    mid_p: bool = False  # whether an outcome that ties with the data counts half
    bound: float = inf  # for `two_sided`: the best fit that outcomes are ranked by is at most this

    @property
    def may_be_empty(self) -> bool:
        """Whether a deficit can reject every mu."""
        return self.statistic == "lhc" and not self.modified

    @property
    def is_two_sided(self) -> bool:
        return self.statistic == "two_sided"

    def log_p(self, log_signal_tail: Array, log_background_tail: Array) -> Array:
        return np.minimum(log_signal_tail - log_background_tail, 0) if self.modified else log_signal_tail
