"""A weighted set of outcomes, drawn or enumerated, that gives a statistic's distribution at any strength."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from limitscan.fitting.profile import hermite_weights
from limitscan.model.spec import Array, Integers, Mask
from limitscan.statistics.test_statistics import Ordering, Statistic, statistic_value

GROUPS = 32  # outcome i belongs to group i % GROUPS; errors come from the spread between the groups
TIE = 1e-4  # statistics this close are equal: fits are not exact
_BLOCK = 200_000  # numbers that are held at once for each strength-by-outcome array


class Outcomes(NamedTuple):
    """What is kept of each outcome. A weight is its share of the probability under a hypothesis."""

    best: Array
    at_zero: Array
    values: Array
    log_background_weight: Array
    log_weights: Array  # at the nodes, and then its slopes there
    log_weight_cap: Array

    @classmethod
    def from_columns(cls, table: Array) -> "Outcomes":
        """Return the outcomes whose fields stand side by side in `table`."""
        width = (table.shape[1] - 4) // 2
        best, at_zero, values, background, weights, cap = np.split(table, np.cumsum([1, 1, width, 1, width]), axis=1)
        return cls(best[:, 0], at_zero[:, 0], values, background[:, 0], weights, cap[:, 0])


def half_samples() -> Array:
    """Return a row of ones and then rows of 0 and 2 that each pick half of the groups: a Hadamard matrix plus 1.

    The spread of any estimate over these balanced halves is its statistical error.
    """
    index = np.arange(GROUPS)
    halves = 2.0 - 2 * (np.bitwise_count(index[:, None] & index) % 2)
    halves[0] = 1
    return halves


def spread(by_half: Array) -> float:
    """Return the error of the estimate `by_half[0]`."""
    return float(np.sqrt(np.mean((by_half[1:] - by_half[0]) ** 2)))


def quantile_outcomes(values: Array, weights: Array, probabilities: Sequence[float] | Array) -> Integers:
    """Return the outcomes at which the cumulative weight, in order of `values`, reaches each probability."""
    order = np.argsort(values, kind="stable")
    cumulative = np.cumsum(weights[order])
    return order[np.searchsorted(cumulative, np.multiply(probabilities, cumulative[-1]))]


class Ensemble:
    """Outcomes with their statistic and weight at the `nodes`, and between them by cubic interpolation.

    Their number is a multiple of GROUPS. An outcome whose fits failed has no weight, and is counted in `failed`.
    """

    def __init__(self, name: Statistic, nodes: Array, outcomes: Outcomes, *, is_exact: bool = False) -> None:
        self.name, self.nodes, self.is_exact = name, nodes, is_exact
        self._mid_p, self._bound = False, np.inf
        good = np.isfinite(outcomes.values).all(axis=1) & np.isfinite(outcomes.at_zero)
        self.size, self.fitted, self.failed = (
            len(good),
            int((outcomes.log_weight_cap > -np.inf).sum()),
            int((~good).sum()),
        )
        self._best, self._at_zero = np.where(good, outcomes.best, 0.0), np.where(good, outcomes.at_zero, 0.0)
        self._values = np.where(good, outcomes.values.T, 0.0)
        self._log_weights = np.ascontiguousarray(outcomes.log_weights.T)
        self._gain = -np.log(max(good.mean(), 1e-9))
        self._cap = np.where(good, outcomes.log_weight_cap + self._gain, -np.inf)
        self.background = np.exp(np.minimum(outcomes.log_background_weight + self._gain, self._cap))

    def ordered(self, ordering: Ordering) -> "Ensemble":
        """Return these outcomes with an ordering's rule for ties, and with its bound, which the nodes must reach."""
        ordered = copy(self)
        ordered._mid_p, ordered._bound = ordering.mid_p, ordering.bound
        return ordered

    def outcome(self, which: slice) -> Outcomes:
        """Return some of the outcomes."""
        weights = self._log_weights.T[which]
        return Outcomes(
            self._best[which], self._at_zero[which], self._values.T[which], weights[:, 0], weights, self._cap[which]
        )

    def statistics(self, strengths: Array, outcomes: "Outcomes | None" = None) -> Array:
        """Return the statistic by strength and outcome: of the ensemble's own outcomes, or of the ones given."""
        own = (self._best, self._at_zero, self._values)
        best, at_zero, values = own if outcomes is None else (outcomes.best, outcomes.at_zero, outcomes.values.T)
        nll = hermite_weights(self.nodes, strengths) @ values
        nll[strengths == 0] = at_zero
        if self._bound < np.inf:
            nll -= hermite_weights(self.nodes, np.array([self._bound])) @ values * (best > self._bound)
        return statistic_value(self.name, strengths[:, None], nll=nll, reference=0.0, best=best)

    def weights(self, strengths: Array) -> Array:
        """Return the weights by strength and outcome."""
        log_weights = hermite_weights(self.nodes, strengths) @ self._log_weights
        weights = np.exp(np.minimum(log_weights + self._gain, self._cap))
        weights[strengths == 0] = self.background
        return weights

    def blocks(self, strengths: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Yield the statistics and weights at a few strengths at a time, which bounds the memory."""
        step = max(1, _BLOCK // self.size)
        for start in range(0, len(strengths), step):
            part = slice(start, start + step)
            yield part, self.statistics(strengths[part]), self.weights(strengths[part])

    def tails(self, strengths: Array, q: Array) -> tuple[Array, Array]:
        """Return the probabilities of at least `q` with and without signal, by half sample and strength."""
        sums = np.empty((2, len(strengths), GROUPS))
        for part, statistics, weights in self.blocks(strengths):
            beyond: Mask | Array = statistics >= q[part, None] - TIE
            if self._mid_p:
                beyond = beyond / 2 + (statistics > q[part, None] + TIE) / 2
            for total, weight in zip(sums, (weights, self.background), strict=True):
                total[part] = (beyond * weight).reshape(len(beyond), -1, GROUPS).sum(axis=1)
        halves = half_samples()
        return halves @ sums[0].T, halves @ sums[1].T / self.background_totals()[:, None]

    def background_totals(self) -> Array:
        """Return the sum of the weights without signal in each half sample: 1, but for fluctuations."""
        return half_samples() @ self.background.reshape(-1, GROUPS).sum(axis=0)

    def own_tails(self, strengths: Array) -> Iterator[tuple[Array, Array]]:
        """Yield, for each strength, the two tails at every outcome's own statistic."""
        for _, statistics, weights in self.blocks(strengths):
            for q, weight in zip(statistics, weights, strict=True):
                order = np.argsort(-q)
                descending = -q[order]
                last_tie = np.empty(self.size, np.intp)
                last_tie[order] = np.searchsorted(descending, descending + TIE, side="right") - 1
                signal, background = np.cumsum(weight[order]), np.cumsum(self.background[order])
                tail = signal[last_tie]
                if self._mid_p:
                    tail = (tail + np.pad(signal, (1, 0))[np.searchsorted(descending, -q - TIE)]) / 2
                yield tail, background[last_tie] / background[-1]
