"""Where an ensemble's outcomes are fitted and drawn: around the asymptotic ends, and wider if the true ones lie out."""

from itertools import pairwise
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from limitscan.calculators.far_tail import deficit_strength
from limitscan.calculators.sampling import Sampling, constrained
from limitscan.errors import FitError
from limitscan.fitting.profile import Profile
from limitscan.methods.deficits import following_yields, last_strength
from limitscan.methods.ends import Ends
from limitscan.model.spec import Array
from limitscan.statistics.asimov import Analysis, asimov_statistic
from limitscan.statistics.test_statistics import Ordering

_BRIDGE_SPACING, _MOST_BRIDGES = 2.0, 200  # in standard deviations, and in number
_WIDER = 3.0
_MOST_WIDENED = 4  # after which an end that is still out of reach is reported as inf
_FAINT = 0.25  # a signal of this fraction of the background
_LEVEL = 0.5  # in standard deviations: a span that would gain less by widening is on a plateau
_LEAST_LOWER = 0.01  # of the upper end: a lower end is resolved down to here
_EMPTY = 0.003  # of the span's top: a classical upper end below this counts as 0


def rounded(strength: float, digits: int = 3) -> float:
    """Round, so that the last digits of a fit, which depend on the processor, do not change the toys."""
    return float(f"{strength:.{digits}g}")


class Span(NamedTuple):
    low: float
    high: float
    times_widened: int = 0
    may_be_empty: bool = False

    @classmethod
    def around(cls, analysis: Analysis, guess: Ends, ordering: Ordering) -> "Span":
        likelihood, every = analysis.likelihood, (*guess.expected, guess.upper, guess.least_powerful)
        ends = [end for end in every if end and end < inf] or [likelihood.unit]
        low, high = min(ends) / 1.25, max(ends) * (1.35 if guess.expected[-1] < inf else 10)
        is_faint = likelihood.is_linear and (low * np.abs(likelihood.signal) <= _FAINT * likelihood.background).all()
        if ordering.is_two_sided and is_faint:
            low /= 5  # the lowest band can lie far under the formulae's, and after `_thinned` this costs no node
        if ordering.may_be_empty:
            return cls(min(low, _EMPTY * high), 1.3 * high, may_be_empty=True)
        if ordering.bound < inf:
            high = 1.01 * ordering.bound  # the last node is rounded, and must still reach the bound
        if guess.lower:
            low = min(low, max(guess.lower / 2, _LEAST_LOWER * high / 4))
        return cls(
            min([low, *(ranges[0][0] / 1.5 for ranges in guess.rejected.values() if ranges and ranges[0][0])]), high
        )

    def widened(self, analysis: Analysis, ends: Ends) -> "Span | None":
        """Return a wider span if an end lies outside this one."""
        uppers = [*ends.expected, *([] if ends.upper is None else [ends.upper])]
        is_low = min(uppers) == 0 or (ends.lower and ends.lower < self.low > _LEAST_LOWER * uppers[-1] / 2)
        # With interference, a first range may start below the nodes.
        is_low = is_low or (
            not ends.lower and any(r and r[0][0] == 0 for r in ends.rejected.values()) and ends.sensitivity is None
        )
        is_low = is_low and not self.may_be_empty
        is_high = inf in uppers and not self._is_on_plateau(analysis)
        if not (is_low or is_high) or self.times_widened == _MOST_WIDENED:
            return None
        return self._replace(
            low=self.low / _WIDER ** bool(is_low),
            high=self.high * _WIDER**is_high,
            times_widened=self.times_widened + 1,
        )

    def _is_on_plateau(self, analysis: Analysis) -> bool:
        """Say whether the nuisance parameters hide any further signal.

        No end is followed there: outcomes are accepted and rejected by turns, which would blur the other ends too.
        """
        if analysis.likelihood.mu_power != 1 or last_strength(analysis, _WIDER * self.high) < inf:
            return False
        here, farther = (asimov_statistic(analysis.expected, self.high * factor)[0] for factor in (1, _WIDER))
        return sqrt(farther) - sqrt(here) < _LEVEL

    def nodes(self, analysis: Analysis, ratio: float, spacing: float) -> tuple[float, ...]:
        """Return nodes at most `ratio` apart, and `spacing` standard deviations apart around an excess."""
        ratio **= 1 / analysis.likelihood.mu_power**2
        count = int(np.ceil(np.log(self.high / self.low) / np.log(ratio))) + 1
        nodes = [rounded(node) for node in np.geomspace(self.low, self.high, count)]
        if not analysis.is_blind:
            best = analysis.data.best
            step = spacing * best.curvature**-0.5
            if step < (ratio - 1) * best.strength:
                digits = 2 + int(np.ceil(np.log10(best.strength / step)))
                near = best.strength + step * np.arange(-np.ceil(3 / spacing), np.ceil(4 / spacing) + 1)
                near = near[(near > nodes[0] + step / 2) & (near < nodes[-1] - step / 2)]
                inner = [node for node in nodes[1:-1] if np.abs(near - node).min(initial=inf) > step / 2]
                nodes = [nodes[0], *inner, *(rounded(node, digits) for node in near), nodes[-1]]
        return _thinned(analysis, following_yields(analysis, sorted(set(nodes))), ratio - 1)


def _thinned(analysis: Analysis, nodes: tuple[float, ...], closeness: float) -> tuple[float, ...]:
    """Drop the nodes at tiny strengths, whose neighbours predict nearly the same data.

    They do within `closeness` standard deviations, if no yield changes by more than half that fraction.
    """
    likelihood, profile = analysis.likelihood, _guide(analysis)
    if likelihood.mu_power != 1:
        return nodes
    means = likelihood.asimov(np.array([profile.at(node).x for node in nodes]))
    yields = means[:, : likelihood.n_rows][:, likelihood.rows.sigma == 0]
    sampling, kept = Sampling(likelihood, auxiliary=True), [0]
    for after in range(2, len(nodes)):
        before = kept[-1]
        if (
            nodes[after] > likelihood.unit
            or sampling.distances(means[[before]], means[[after]])[0] > closeness
            or not np.allclose(yields[after], yields[before], rtol=closeness / 2, atol=0)
        ):
            kept.append(after - 1)
    return tuple(nodes[index] for index in sorted({*kept, len(nodes) - 1}))


def _guide(analysis: Analysis) -> Profile:
    return analysis.expected if analysis.is_blind else analysis.data


def anchors(analysis: Analysis, nodes: tuple[float, ...], *, hybrid: bool) -> tuple[float, ...]:
    """Return the strengths to draw toys under. Negative ones reach the tail beyond a deficit in the data."""
    below: tuple[float, ...] = ()
    if not analysis.is_blind and analysis.likelihood.mu_power == 1 and analysis.data.best.strength == 0:
        strength, depth = deficit_strength(analysis, nodes[0], hybrid=hybrid)
        fractions = (0.6, 0.95, 0.95) if depth > 3 else (0.95, 0.95) if depth > 0.5 else ()
        below = tuple(rounded(fraction * strength) for fraction in fractions)
    return (*below, 0.0, 0.0, 0.0, *nodes)


def bridges(analysis: Analysis, nodes: tuple[float, ...]) -> tuple[float, ...]:
    """Return the further anchors that hybrid toys need between the nodes.

    A hybrid toy is reweighted with its drawn parameters known, so it speaks for strengths within a few *statistical*
    standard deviations of its anchor. Where systematics dominate, that is far less than the nodes' spacing.
    """
    likelihood, profile = analysis.likelihood, _guide(analysis)
    fitted = np.array([profile.at(node).x for node in nodes])

    def distances(x: Array, *, auxiliary: bool) -> Array:
        means = likelihood.asimov(x)
        return Sampling(likelihood, auxiliary=auxiliary).distances(means[:-1], means[1:])

    statistical = distances(np.where(constrained(likelihood), likelihood.nominal(), fitted), auxiliary=False)
    steps = np.ceil(statistical / np.maximum(distances(fitted, auxiliary=True), _BRIDGE_SPACING) - 0.2).astype(int)
    if steps.sum() > _MOST_BRIDGES:
        raise FitError(
            "hybrid toys cannot follow a model whose systematics are this much larger than its statistical errors. "
            "Use nuisances: frequentist, or calculator: asymptotic"
        )
    between = [np.linspace(*pair, count + 1)[1:-1] for pair, count in zip(pairwise(nodes), steps.clip(1), strict=True)]
    return tuple(rounded(strength, 5) for part in between for strength in part)
