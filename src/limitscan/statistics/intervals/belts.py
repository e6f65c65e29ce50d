"""Confidence belts and their coverage: for a Poisson count, or a Gaussian measurement of a μ ≥ 0 in units of its σ."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from limitscan.config.methods import LimitSettings
from limitscan.errors import InputError
from limitscan.model.spec import Array, Mask
from limitscan.statistics.calculators.formulae import log_tails, statistic_at
from limitscan.statistics.poisson import fc_poisson
from limitscan.statistics.poisson import tails as poisson
from limitscan.statistics.test_statistics import Ordering

Kind: TypeAlias = Literal["fc", "cls", "upper", "central", "flip_flop"]
_STEP, _REACH = 0.002, 8.0  # of Gaussian outcomes, in sigma
_MOST_OUTCOMES = 100_000


@dataclass(frozen=True)
class Belt:
    """The interval from `lower` to `upper` that each of the `outcomes` gives. An empty one is NaN."""

    outcomes: Array
    lower: Array
    upper: Array
    background: float | None  # of a count; None for a Gaussian measurement
    up_to: float

    def _probabilities(self, mu: float) -> Array:
        if self.background is None:
            return ndtr(self.outcomes + _STEP / 2 - mu) - ndtr(self.outcomes - _STEP / 2 - mu)
        return np.exp(poisson.log_probability(self.outcomes, self.background + mu))

    def coverage(self, mu: ArrayLike) -> Array:
        """Return the probability that the interval holds the true `mu`, for one value or many."""
        true = np.asarray(mu, dtype=float)
        if not ((true >= 0) & (true <= self.up_to)).all():
            raise InputError(f"this belt is for μ from 0 to {self.up_to:g}. Make it with a larger up_to.")
        found = [self._probabilities(one) @ ((self.lower <= one) & (one <= self.upper)) for one in true.ravel()]
        return np.reshape(found, true.shape)


def _gaussian_ends(x: Array, kind: Kind, alpha: float) -> tuple[Array, Array]:
    if kind in ("upper", "central"):
        reach = -ndtri(alpha / 2 if kind == "central" else alpha)
        return np.maximum(x - reach, 0) * (kind == "central"), x + reach
    ordering, best = Ordering("two_sided" if kind == "fc" else "lhc", modified=kind == "cls"), np.maximum(x, 0)

    def is_accepted(mu: Array) -> Mask:
        name = ordering.statistic
        return ordering.log_p(*log_tails(name, statistic_at(name, x, mu), mu**2)) > np.log(alpha)

    has_lower_end = ordering.is_two_sided & (ndtr(-x) < alpha)
    lower = poisson.bisect(lambda mu: ~is_accepted(mu), 0.0, best) * has_lower_end
    return lower, poisson.bisect(is_accepted, best, best + 2 * _REACH)


def _poisson_ends(counts: Array, background: float, kind: Kind, alpha: float) -> tuple[Array, Array]:
    if kind == "fc":
        return fc_poisson.lower_end(counts, background, cl=1 - alpha), fc_poisson.upper_end(
            counts, background, cl=1 - alpha
        )
    if kind == "cls":
        return np.zeros(len(counts)), poisson.cls_upper(counts, background, alpha=alpha)
    alpha /= 2 if kind == "central" else 1
    lower, upper = (poisson.classical_end(counts, background, alpha=alpha, side=side) for side in (-1, 1))
    return lower * (kind == "central"), upper


def belt(
    kind: Kind = "fc", *, background: float | None = None, cl: float | str = 0.9, up_to: float = 10, flip_at: float = 3
) -> Belt:
    """Return the belt of a count with this `background` or, without one, of a Gaussian measurement, for μ `up_to`.

    `upper` and `central` are Neyman's. `flip_flop` is the practice that Feldman and Cousins warn of: a central interval
    from `flip_at` σ on, and below that the upper limit, with a deficit taken as none.
    """
    if kind not in get_args(Kind):
        raise InputError(f"there is no belt called {kind}. There are: {', '.join(get_args(Kind))}.")
    if not (up_to > 0 and (background or 0) >= 0):
        raise InputError("up_to must be above 0, and background 0 or more.")
    alpha, top = 1 - LimitSettings.from_keywords({"cl": cl}).cl, up_to + (background or 0)
    first, last, step = (-_REACH, top + _REACH, _STEP) if background is None else (0, top + _REACH * (top**0.5 + 2), 1)
    if (last - first) / step > _MOST_OUTCOMES:
        raise InputError(f"this belt would have more than {_MOST_OUTCOMES:,} outcomes. Lower up_to or the background.")
    outcomes = np.arange(first, last, step, dtype=float).round(6)

    def ends(outcomes: Array, kind: Kind) -> Array:
        if background is None:
            return np.array(_gaussian_ends(outcomes, kind, alpha))
        return np.array(_poisson_ends(outcomes, background, kind, alpha))

    if kind == "flip_flop":
        p0 = ndtr(-outcomes) if background is None else np.exp(poisson.log_at_least(outcomes, background))
        no_deficit = np.maximum(outcomes, np.floor(background or 0))
        found = np.where(p0 <= ndtr(-flip_at), ends(outcomes, "central"), ends(no_deficit, "upper"))
    else:
        found = ends(outcomes, kind)
    lower, upper = np.where(found[1] > 0, found, np.nan)
    return Belt(outcomes, lower, upper, background, up_to)
