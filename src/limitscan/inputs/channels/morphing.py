"""A histogram between two others, by moving its quantiles (Read, Nucl. Instrum. Meth. A 425, 357)."""

import numpy as np

from limitscan.model.reproducible import power
from limitscan.model.spec import Array, Integers


def between_totals(first: float, second: float, fraction: float) -> float:
    """Interpolate in the logarithm, as a cross section falls, where both have one sign."""
    if first * second > 0:
        return float(first * power(second / first, fraction))
    return first + fraction * (second - first)


def _cumulative(histogram: Array) -> Array:
    sums = np.concatenate([[0.0], np.cumsum(histogram)])
    return sums / sums[-1]


def _quantiles(cumulative: Array, edges: Array, levels: Array) -> Array:
    """Return the positions at which each stretch between two levels starts and ends. Empty bins leave gaps."""
    bins = cumulative.searchsorted(levels[:-1], side="right") - 1
    shares = (np.array([levels[:-1], levels[1:]]) - cumulative[bins]) / np.diff(cumulative)[bins]
    return (edges[bins] + shares * np.diff(edges)[bins]).T.ravel()


def _morph_positive(first: Array, second: Array, fraction: float, edges: Array) -> Array:
    if not (first.any() and second.any()):
        return first + fraction * (second - first)
    cumulatives = _cumulative(first), _cumulative(second)
    levels = np.unique(np.concatenate(cumulatives))
    start, end = (_quantiles(cumulative, edges, levels) for cumulative in cumulatives)
    positions = np.maximum.accumulate(start + fraction * (end - start))
    shape = np.diff(np.interp(edges, positions, np.repeat(levels, 2)[1:-1]))
    return np.maximum(shape, 0) * between_totals(first.sum(), second.sum(), fraction)


def morph(first: Array, second: Array, fraction: float, edges: Array) -> Array:
    """Return the histogram `fraction` of the way from one to the other. Negative bins move as a shape of their own."""
    if len(first) == 1:
        return np.array([between_totals(first[0], second[0], fraction)])
    above, below = (
        _morph_positive(np.maximum(sign * first, 0), np.maximum(sign * second, 0), fraction, edges) for sign in (1, -1)
    )
    return above - below


def origins(source: Array, morphed: Array) -> Integers:
    """Return, for each bin of a morphed histogram, the bin of a source that holds the same quantile."""
    if not (source.any() and morphed.any()):
        return np.arange(len(source))
    levels, filled = _cumulative(np.abs(morphed)), np.flatnonzero(source)
    bins = _cumulative(np.abs(source)).searchsorted((levels[:-1] + levels[1:]) / 2) - 1
    return np.clip(bins, filled[0], filled[-1])
