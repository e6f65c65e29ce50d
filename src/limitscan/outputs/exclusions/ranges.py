"""Excluded ranges along one axis."""

from collections.abc import Iterable
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

# Why a range ends: the curves cross, the scan ends, or the next point has no finite limit to interpolate to.
End: TypeAlias = Literal["crossing", "off_grid", "no_limit"]


class Range(NamedTuple):
    low: float
    high: float
    low_end: End
    high_end: End


def excluded_ranges(x: np.ndarray, margin: np.ndarray, *, log: bool, curved: bool = False) -> list[Range]:
    """Return every range of rising `x` in which `margin` is positive. None reaches past a point without a value.

    Crossings are those of straight lines between the points, as a logarithmic axis shows them, or with `curved` those
    of a monotonic cubic, which follows the steep edges of a coupling's range better.
    """
    scaled = np.log(x) if log else x

    def end(inside: int, outside: int) -> tuple[float, End]:
        if not 0 <= outside < len(x):
            return float(x[inside]), "off_grid"
        if not np.isfinite(margin[outside]):
            return float(x[inside]), "no_limit"
        if np.isinf(margin[inside]):  # a limit of zero has no logarithm, so the limit itself is interpolated
            crossing = scaled[inside] + (scaled[outside] - scaled[inside]) * np.exp(margin[outside])
        else:
            crossing = (curved_crossing if curved else _straight_crossing)(scaled, margin, min(inside, outside))
        return float(np.exp(crossing) if log else crossing), "crossing"

    changes = np.diff((margin > 0).astype(int), prepend=0, append=0)
    ranges = []
    for first, after in np.flatnonzero(changes).reshape(-1, 2).tolist():
        (low, low_end), (high, high_end) = end(first, first - 1), end(after - 1, after)
        ranges.append(Range(low, high, low_end, high_end))
    return ranges


def united(lists: Iterable[list[Range]]) -> list[Range]:
    """Return the ranges of all the lists in order, with those that overlap joined."""
    ranges: list[Range] = []
    for found in sorted(chain.from_iterable(lists)):
        if not ranges or found.low > ranges[-1].high:
            ranges.append(found)
        elif found.high > ranges[-1].high:
            ranges[-1] = ranges[-1]._replace(high=found.high, high_end=found.high_end)
    return ranges


def _straight_crossing(x: np.ndarray, y: np.ndarray, left: int) -> float:
    return x[left] + (x[left + 1] - x[left]) * y[left] / (y[left] - y[left + 1])


def curved_crossing(x: np.ndarray, y: np.ndarray, left: int) -> float:
    from scipy.interpolate import PchipInterpolator

    near = [index for index in range(max(left - 1, 0), min(left + 3, len(x))) if np.isfinite(y[index])]
    roots = PchipInterpolator(x[near], y[near]).roots(extrapolate=False)
    between = roots[(roots >= x[left]) & (roots <= x[left + 1])]
    return between[0] if len(between) else _straight_crossing(x, y, left)
