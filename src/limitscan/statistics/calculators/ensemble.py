"""A weighted set of outcomes, drawn or enumerated, that gives a statistic's distribution at any mu."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from limitscan.fitting.profile import hermite_weights
from limitscan.model.spec import Array, Integers
from limitscan.statistics.test_statistics import Numbers, Ordering, statistic_value

GROUPS = 32  # outcome i belongs to group i % GROUPS; errors come from the spread between the groups
TIE = 1e-4  # statistics this close are equal: fits are not exact
_BLOCK = 200_000  # numbers that are held at once for each mu-by-outcome array
_APART = 1e5  # more than any statistic that matters


class Design(NamedTuple):
    """What outcomes an ensemble has, and where they are fitted. A generation point listed twice gets twice the toys."""

    ordering: Ordering
    test_points: tuple[float, ...]
    generation_points: tuple[float, ...]
    on_data: bool  # whether nuisance parameters are fitted to the data, or to the expected data without signal
    for_excess: bool = False  # whether the test is of mu = 0, and the test point only says where the signal is
    weight_points: tuple[float, ...] = ()  # where weights are known, if not at the test points


class Outcomes(NamedTuple):
    """What is kept of each outcome. A weight is its share of the probability under a hypothesis."""

    nominal: Array  # a statistic without fits, which tells ties
    best: Array
    at_zero: Array
    values: Array
    log_background_weight: Array
    log_weight_cap: Array
    log_weights: Array  # at the weight points, and then its slopes there

    @classmethod
    def from_columns(cls, table: Array, test_points: int) -> "Outcomes":
        """Return the outcomes whose fields stand side by side in `table`."""
        end = 3 + 2 * test_points
        return cls(*table.T[:3], table[:, 3:end], *table.T[end : end + 2], table[:, end + 2 :])  # type: ignore[call-arg]

    def one(self, index: int) -> "Outcomes":
        return Outcomes(*(field[index : index + 1] for field in self))


class Ties(NamedTuple):
    """How outcomes tie that would at nominal nuisance parameters, and that auxiliary measurements have told apart.

    As uncertainties vanish all such ties are kept, which gives the exact result. Where they dominate, `weight` falls
    and one event counts for nothing, which gives the LHC's convention.
    """

    weight: float  # about (statistical error / total error)^3
    events_in_sigma: float  # of signal

    def width(self, q: Numbers) -> Array:
        """Return how far apart two q may be: a little over half the change 2 z / sigma of q = z^2 for one event."""
        return np.maximum(1.2 * np.sqrt(np.clip(np.abs(q), 4, 1e4)) / max(self.events_in_sigma, 1), TIE)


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


def _sums_between(values: Array, weights: Array, *edges: Array) -> Array:
    """Return the sums of each row of `weights` over the `values` from each of the `edges` up."""
    order = np.argsort(-values)
    descending, totals = -values[order], np.pad(np.cumsum(weights[:, order], axis=1), ((0, 0), (1, 0)))
    sums = np.empty((len(edges), *weights.shape))
    for found, edge in zip(sums, edges, strict=True):
        found[:, order] = totals[:, np.searchsorted(descending, -edge[order], side="right")]
    return sums


class Ensemble:
    """Outcomes with their statistic and weight at the test points, and between them by cubic interpolation.

    Their number is a multiple of GROUPS. An outcome whose fits failed has no weight.
    """

    def __init__(
        self,
        design: Design,
        outcomes: Outcomes,
        observed: Outcomes | None,
        *,
        is_exact: bool = False,
        ties: Ties | None = None,
    ) -> None:
        self.ordering, self.points, self.observed = design.ordering, np.array(design.test_points), observed
        self.is_exact, self._ties, self.size = is_exact, ties, len(outcomes.best)
        self._weight_points = np.array(design.weight_points or design.test_points)
        good = np.isfinite(outcomes.values).all(axis=1) & np.isfinite(outcomes.at_zero)
        self._gain = -np.log(good.mean())
        self.outcomes = outcomes._replace(
            best=np.where(good, outcomes.best, 0.0),
            at_zero=np.where(good, outcomes.at_zero, 0.0),
            values=np.asfortranarray(np.where(good[:, None], outcomes.values, 0.0)),
            log_weight_cap=np.where(good, outcomes.log_weight_cap + self._gain, -np.inf),
            log_weights=np.asfortranarray(outcomes.log_weights),
        )
        self.background = np.exp(np.minimum(outcomes.log_background_weight + self._gain, self.outcomes.log_weight_cap))

    def statistics(self, mu: Array, outcomes: Outcomes | None = None) -> Array:
        """Return the statistic by mu and outcome: of the ensemble's own outcomes, or of the ones given."""
        own = outcomes or self.outcomes
        nll = hermite_weights(self.points, mu) @ own.values.T
        nll[mu == 0] = own.at_zero
        return statistic_value(self.ordering.statistic, mu[:, None], nll=nll, reference=0.0, best=own.best)

    def weights(self, mu: Array) -> Array:
        """Return the weights by mu and outcome."""
        log_weights = hermite_weights(self._weight_points, mu) @ self.outcomes.log_weights.T
        weights = np.exp(np.minimum(log_weights + self._gain, self.outcomes.log_weight_cap))
        weights[mu == 0] = self.background
        return weights

    def beyond(self, statistics: Array, q: Numbers, outcome: Outcomes) -> Array:
        """Return how far each of the `statistics` counts as at least as extreme as an outcome whose own is `q`."""

        def within(width: Numbers) -> Array:
            at_least = (statistics >= q - width).astype(float)
            return (at_least + (statistics > q + width)) / 2 if self.ordering.mid_p else at_least

        plain = within(TIE)
        if self._ties and self._classes is not None:
            is_tie = np.abs(self.outcomes.nominal - outcome.nominal) < TIE
            plain += self._ties.weight * is_tie * (within(self._ties.width(q)) - plain)
        return plain

    def tails(self, mu: Array, outcome: Outcomes) -> tuple[Array, Array]:
        """Return the tails from one outcome on, with and without signal, by half sample and mu."""
        sums, q = np.empty((2, len(mu), GROUPS)), self.statistics(mu, outcome)
        for part, statistics, weights in self._blocks(mu):
            beyond = self.beyond(statistics, q[part], outcome)
            for total, weight in zip(sums, (weights, self.background), strict=True):
                total[part] = (beyond * weight).reshape(len(beyond), -1, GROUPS).sum(axis=1)
        halves = half_samples()
        return halves @ sums[0].T, halves @ sums[1].T / (halves @ self.background.reshape(-1, GROUPS).sum(axis=0))[
            :, None
        ]

    def own_tails(self, mu: Array) -> Iterator[tuple[Array, Array]]:
        """Yield, for each mu, the two tails from every outcome on."""
        sides = (-1, 1) if self.ordering.mid_p else (-1,)
        for _, statistics, weights in self._blocks(mu):
            for q, weight in zip(statistics, weights, strict=True):
                both = np.array([weight, self.background / self.background.sum()])
                tails = _sums_between(q, both, *(q + side * TIE for side in sides))
                if self._ties and self._classes is not None:  # sorted by class and then by q, ties are neighbours
                    within = self._classes * _APART + q.clip(-_APART / 3, _APART / 3)
                    edges = [within + side * width for width in (self._ties.width(q), TIE) for side in sides]
                    tails += self._ties.weight * np.subtract(*np.split(_sums_between(within, both, *edges), 2))
                signal, background = tails.mean(axis=0)
                yield signal, background

    def typical(self, mu: float, weights: Array, probabilities: Sequence[float] | Array) -> Integers:
        """Return the outcomes at these quantiles, from the most extreme on. With ties kept, q cannot rank them."""
        signal, background = next(self.own_tails(np.array([mu])))
        return quantile_outcomes(signal + background, weights, probabilities)

    @cached_property
    def _classes(self) -> Array | None:
        """Which outcomes tie at nominal nuisance parameters, or None if that is too rare to matter."""
        _, classes, sizes = np.unique(np.round(self.outcomes.nominal / TIE), return_inverse=True, return_counts=True)
        return classes.astype(float) if sizes.max() > 3 + self.size / 2000 else None

    def _blocks(self, mu: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Yield the statistics and weights at a few mu at a time, which bounds the memory."""
        step = max(1, _BLOCK // self.size)
        for start in range(0, len(mu), step):
            part = slice(start, start + step)
            yield part, self.statistics(mu[part]), self.weights(mu[part])
