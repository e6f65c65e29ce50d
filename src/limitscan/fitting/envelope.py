"""Discrete profiling: the lowest minimum over several background functions (Dauncey et al., arXiv:1408.6865).

    -ln L = min over the choices k of [-ln L_k + penalty_k]

Each discrete parameter is changed in turn until none gains, so many categories cost the sum of their choices and not
the product. At a fixed mu they share only weak systematics, and that finds the lowest combination. No choice is
skipped for having lost at another mu: uncertainties on the signal bend a profile far below its tangents.
"""

from collections.abc import Callable
from itertools import cycle, islice
from typing import TypeAlias

import numpy as np

from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array, Mask

Descent: TypeAlias = Callable[[Array, Array, Array], Array]  # takes and returns what the kernel `minimise` does

_LOWER = 1e-5
_MOST_ROUNDS = 6


def holding(ends: Array, x: Array, is_held: Mask) -> Array:
    """Return the bounds of each row of `x`, with some parameters held where they are."""
    n = x.shape[1]
    return np.concatenate([np.where(is_held, x, ends[:, :n]), np.where(is_held, x, ends[:, n:])], axis=1)


class Envelope:
    def __init__(self, likelihood: Likelihood) -> None:
        self._slots = np.array([choices.slot for choices in likelihood.discrete])
        self._counts = [len(choices.penalties) for choices in likelihood.discrete]
        self.ranges = {choices.slot: (0.0, len(choices.penalties) - 1.0) for choices in likelihood.discrete}
        self._idle, self._is_idle = likelihood.idle, likelihood.is_idle

    def lowest(self, descend: Descent, data: Array, x: Array, ends: Array, factor: Array | None) -> Array:
        """Move each row of `x` to its lowest minimum, and return as `descend` does. `factor` ends as the winner's."""

        def as_chosen(data: Array, x: Array) -> Array:
            return descend(data, x, holding(ends, x, self._idle(x)))

        slots, (low, high) = self._slots, ends.reshape(2, -1)[:, self._slots]
        x[:, slots] = first = x[:, slots].round().clip(low, high)
        found, free = as_chosen(data, x), np.flatnonzero(low < high).tolist()
        first_factor = None if factor is None else factor.copy()
        untried = np.full(len(x), len(free))  # discrete parameters since a row last changed
        for which in islice(cycle(free), _MOST_ROUNDS * len(free)):
            if not len(rows := np.flatnonzero(untried > 0)):
                break
            x[rows], found[:, rows], has_changed = self._best_of(which, as_chosen, data[rows], x[rows], found[:, rows])
            untried[rows[has_changed]] = len(free)
            untried -= 1
        if factor is not None:
            factor[:] = first_factor
            if (x[-1, slots] != first[-1]).any():
                as_chosen(data[-1:], x[-1:].copy())
        return found

    def _best_of(
        self, which: int, as_chosen: Callable[[Array, Array], Array], data: Array, x: Array, found: Array
    ) -> tuple[Array, Array, Mask]:
        """Fit the other values of one discrete parameter. Return the lowest fits, and which rows have changed."""
        slot, count, rows = self._slots[which], self._counts[which], np.arange(len(x))
        values = ((x[:, slot, None] + np.arange(count)) % count).astype(np.intp)  # the present one comes first
        others = x.repeat(count - 1, axis=0)
        others[:, slot] = values[:, 1:].ravel()
        reached = as_chosen(data.repeat(count - 1, axis=0), others).reshape(2, len(x), -1)
        fits = np.concatenate([x[:, None], others.reshape(len(x), count - 1, -1)], axis=1)
        reached = np.concatenate([found[:, :, None], reached], axis=2)
        nll = np.fmin(reached[0], np.inf)
        best = (nll + _LOWER * (np.arange(count) > 0)).argmin(axis=1)
        # A function that loses keeps its fitted parameters, for a warm start the next time.
        is_fitted = ~self._is_idle[which, values] & (nll < np.inf)[:, :, None]
        source = np.where(self._is_idle[which, values[rows, best]], is_fitted.argmax(axis=1), best[:, None])
        source[:, slot] = best
        return fits[rows[:, None], source, np.arange(x.shape[1])], reached[:, rows, best], best > 0
