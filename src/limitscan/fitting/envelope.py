"""Discrete profiling: the lowest minimum over several background functions (Dauncey et al., arXiv:1408.6865).

    -ln L = min over the choices k of [-ln L_k + penalty_k]

Each discrete parameter is changed in turn until none gains, so many categories cost the sum of their choices and not
the product. At a fixed mu they share only weak systematics, and that finds the lowest combination. No choice is
skipped for having lost at another mu: uncertainties on the signal bend a profile far below its tangents.
"""

from collections.abc import Callable, Mapping
from itertools import cycle, islice
from typing import TypeAlias

import numpy as np

from limitscan.likelihood.arrays import UNCONSTRAINED
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Array

Bounds: TypeAlias = Mapping[int, tuple[float, float]]  # by slot, in place of the model's: equal ends fix a parameter
Descent: TypeAlias = Callable[[Array, Array, Bounds], tuple[Array, Array]]

_LOWER = 1e-5
_MOST_ROUNDS = 6


def _as_chosen(likelihood: Likelihood, descend: Descent, data: Array, x: Array, bounds: Bounds) -> Array:
    """Fit each row of `x` in place, with its own choices. Return -ln L, infinite on failure, and its slope."""
    slots, found = [choices.slot for choices in likelihood.discrete], np.empty((2, len(x)))
    groups: dict[bytes, list[int]] = {}
    for row, chosen in enumerate(x[:, slots]):
        groups.setdefault(chosen.tobytes(), []).append(row)
    for rows in groups.values():
        own, idle = x[rows], likelihood.idle(x[rows[0]])
        held = {slot: (own.item(0, slot),) * 2 for slot in (*slots, *idle.tolist())}
        found[:, rows] = descend(data[rows], own, {**bounds, **held})
        own[:, idle] = x[rows][:, idle]
        x[rows] = own
    found[0, np.isnan(found[0])] = np.inf
    return found


def lowest_choices(likelihood: Likelihood, descend: Descent, data: Array, x: Array, bounds: Bounds) -> Array:
    """Move each row of `x` to its lowest minimum. Return -ln L (NaN on failure) and its slope."""
    free = [choices for choices in likelihood.discrete if choices.slot not in bounds]
    for choices in likelihood.discrete:
        x[:, choices.slot] = x[:, choices.slot].round().clip(*bounds.get(choices.slot, (0, len(choices.penalties) - 1)))
    found = _as_chosen(likelihood, descend, data, x, bounds)
    untried = np.full(len(x), len(free))  # discrete parameters since a row last changed
    for choices in islice(cycle(free), _MOST_ROUNDS * len(free)):
        before, is_open = x[:, choices.slot].copy(), untried > 0
        for value in range(len(choices.penalties)):
            if not len(rows := np.flatnonzero(is_open & (before != value))):
                continue
            trial = x[rows]
            trial[:, choices.slot] = value
            reached = _as_chosen(likelihood, descend, data[rows], trial, bounds)
            # A function that loses keeps its fitted parameters, for a warm start the next time.
            for current, own in enumerate(choices.idle):
                idle = own[likelihood.parameters.constraint[own] == UNCONSTRAINED]
                kept = np.flatnonzero((x[rows, choices.slot] == current) & (reached[0] < np.inf))
                x[rows[kept, None], idle] = trial[kept[:, None], idle]
            wins = reached[0] < found[0, rows] - _LOWER
            x[rows[wins]], found[:, rows[wins]] = trial[wins], reached[:, wins]
        untried = np.where(x[:, choices.slot] == before, untried, len(free)) - 1
        if not (untried > 0).any():
            break
    found[0, np.isinf(found[0])] = np.nan
    return found
