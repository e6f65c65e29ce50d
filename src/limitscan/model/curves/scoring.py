"""A rough fit of a function to counts, in reproducible arithmetic, since its result becomes part of a model."""

from collections.abc import Callable

import numpy as np

from limitscan.model.reproducible import least_squares, log
from limitscan.model.spec import Array

_EMPTY = 1e-3  # events shared among the empty cells, which keep the estimate positive and finite
_MOST_STEPS, _MOST_HALVINGS, _CLOSE = 100, 40, 1e-3


def first_nodes(cells: int) -> int:
    """Return enough nodes in a cell for an estimate."""
    return 1 if cells >= 500 else 3 if cells > 50 else 8


def without_zeros(counts: Array) -> Array:
    return np.where(counts > 0, counts, _EMPTY / len(counts))


def free_events(counts: Array, others: Array | float) -> float:
    """Return how many events the other backgrounds leave to the function."""
    return max(float(np.sum(counts - others)), 0.01 * counts.sum())


def excess_nll(mean: Array, counts: Array) -> float:
    """Return -ln L of positive counts, above that of a perfect fit."""
    return float(np.sum(mean - counts - counts * log(mean / counts))) if mean.min() > 0 else np.inf


def ascend(
    means: Callable[[Array], tuple[Array, Array]],
    start: Array,
    counts: Array,
    low: Array | float = -np.inf,
    high: Array | float = np.inf,
) -> Array:
    """Return the coefficients of the highest Poisson likelihood, by Fisher scoring. `means` gives slopes too."""
    coefficients, (mean, slopes) = start, means(start)
    reached = excess_nll(mean, counts)
    for _ in range(_MOST_STEPS):
        width, before = np.sqrt(mean), reached
        step = least_squares(slopes / width[:, None], (counts - mean) / width)
        for _ in range(_MOST_HALVINGS):
            mean, slopes = means(trial := np.clip(coefficients + step, low, high))
            if (reached := excess_nll(mean, counts)) <= before:
                coefficients = trial
                break
            step = step / 2
        if not before - reached > _CLOSE * min(1.0, counts.sum()):
            break
    return coefficients
