"""The minimiser: a descent, and further ones from wherever a lower minimum may lie."""

from math import isnan

import numpy as np

from limitscan.fitting.kernels.descent import descend
from limitscan.fitting.kernels.screen import is_physical, mirror, screen
from limitscan.fitting.kernels.search import TRIALS, Workspace, drop_held, unexplained
from limitscan.likelihood.arrays import Layout, Parameters
from limitscan.likelihood.kernels.compiler import entry_point, inline, kernel
from limitscan.likelihood.kernels.vectors import dot, set_scaled
from limitscan.model.spec import Array

_MOST_MINIMA = 12  # each lower than the one before
_LAST = 1 << 40  # the index of a start that comes after all others
_LOWER = 1e-4  # a fit that is lower by this much has found another minimum


@inline
def _is_nominal(parameters: Parameters, x: Array) -> bool:
    moved = 0
    for i in range(parameters.n_global - 1):
        moved += x[i] != parameters.init[i]
    return moved == 0


@inline
def _slope(work: Workspace, mu: int) -> float:
    """Return the profile's slope in mu, with what the free parameters would still add to it."""
    search, tangent = work.search, work.search.trial
    set_scaled(tangent, 1.0, work.factor.tangent)
    drop_held(search.held, tangent)
    tangent[mu] = 1.0
    return dot(tangent, search.gradient)


@inline
def _next_start(work: Workspace, x: Array, index: int, mu: int, ridge: int) -> tuple[int, int, float, float, float]:
    """Return the next further start from `index` on: its index, its slot or -1, that slot's bounds and its value."""
    search, stretches = work.search, work.stretches
    for k in range(index, len(search.trials)):
        slot, value = k // TRIALS, search.trials[k]
        if not isnan(value):  # it may slide back half way, or to the bend at 0, or nearly to the top of a ridge
            distance = min(abs(value - x[slot]) * (0.03 if slot == ridge else 0.5), max(abs(x[slot]), 0.03))
            middle = x[slot] + (distance if k % 2 else -distance)
            return (k, slot, middle, search.high[slot], value) if k % 2 else (k, slot, search.low[slot], middle, value)
    for k in range(max(index - len(search.trials), 0), len(stretches.slot)):
        slot = stretches.slot[k]
        low, high = max(stretches.low[k], search.low[slot]), min(stretches.high[k], search.high[slot])
        is_unseen = slot != mu and x[mu] == 0 < search.high[mu]  # a signal's shape has no slope without a signal
        if low <= high and (is_unseen or not low <= x[slot] <= high):
            return k + len(search.trials), slot, low, high, min(max(stretches.start[k], low), high)
    return index, -1, 0.0, 0.0, 0.0


@kernel
def _lowest(
    layout: Layout, work: Workspace, data: Array, x: Array, tolerance: float, careful: bool
) -> tuple[float, float, bool]:
    """Move `x` to the lowest minimum. Return -log L, its slope in mu, and whether the Hessian was renewed.

    After a descent, further starts come from `screen`, from a saddle and from the stretches. Each is first confined,
    so that it cannot slide back. If it ends lower, and not where a background has turned far negative, it is set
    free, and the search begins anew.
    """
    search, step, mu, ridge = work.search, layout.parameters.step, layout.parameters.n_global - 1, -1
    for j in range(len(x)):
        x[j] = search.start[j] = min(max(x[j], search.low[j]), search.high[j])
    nll, slope, was_physical, renewed, minima = np.nan, np.nan, False, False, 0
    index, slot, low, high, is_careful = 0, -1, 0.0, 0.0, careful
    is_thorough = careful and _is_nominal(layout.parameters, x)
    is_far, has_mirror = is_thorough, False
    while True:
        rival = np.inf if slot < 0 or isnan(nll) else nll
        hopeless = np.inf if slot == mu else rival  # near a turn a small slope can lead far down
        reached, saddle, renewed_now = descend(
            layout, work, data, search.start, tolerance, is_careful, is_far, hopeless
        )
        renewed |= renewed_now
        if slot >= 0:
            search.low[slot], search.high[slot] = low, high
            gain = max(10 * tolerance, 0.0 if slot in (mu, ridge) else _LOWER)  # those show, however small
            if reached < rival - gain and (is_physical(layout.templates, work.state) or not was_physical):
                slot, is_careful, is_far, minima = -1, True, False, minima + 1
                continue
        elif minima == 0 or not isnan(reached):
            set_scaled(x, 1.0, search.start)
            if minima == 0:
                set_scaled(search.nearest, 1.0, x)
            nll, slope, index, ridge = reached, _slope(work, mu), 0, saddle
            was_physical = is_physical(layout.templates, work.state) and not isnan(nll)
            screen(layout, work.state, search, x)
            has_mirror = is_thorough and mirror(layout, work.state, search, x) > 1
            if mu and unexplained(layout.rows, data, work.state.expected):  # a formula may be clipped at the start
                has_mirror = True
                for j in range(mu):
                    search.mirrored[j] = min(max(layout.parameters.init[j], search.low[j]), search.high[j])
            if saddle >= 0:
                is_up = x[saddle] + step[saddle] < search.high[saddle]
                search.trials[TRIALS * saddle + is_up] = max(
                    x[saddle] + (is_up - 0.5) * step[saddle], search.low[saddle]
                )
        if index > 0 and renewed_now:
            set_scaled(work.factor.storage, 1.0, work.lowest_factor)
        found, slot, trial_low, trial_high, value = _next_start(work, x, index, mu, ridge)
        is_mirror = slot < 0 and has_mirror
        if is_mirror:  # it is not confined
            found, slot, trial_low, trial_high, value = _LAST, 0, search.low[0], search.high[0], search.mirrored[0]
        if slot < 0 or minima >= _MOST_MINIMA:
            return nll, slope, renewed
        if index == 0:
            set_scaled(work.lowest_factor, 1.0, work.factor.storage)
        set_scaled(search.start, 1.0, x)
        if is_mirror:
            set_scaled(search.start[:mu], 1.0, search.mirrored)
        low, high, index = search.low[slot], search.high[slot], found + 1
        is_careful, is_far, has_mirror = len(search.trials) <= found < _LAST, is_thorough, has_mirror and not is_mirror
        if is_careful and x[mu] == 0:
            search.start[mu] = min(step[mu], search.high[mu])
        search.low[slot], search.high[slot], search.start[slot] = trial_low, trial_high, value


@entry_point
def minimise(
    layout: Layout, work: Workspace, data: Array, x: Array, ends: Array, tolerance: float, careful: bool, found: Array
) -> None:
    """Fit each row of `data` from its row of `x`. Fill `found` with the minima, and below them their slopes in mu.

    `ends` holds the lower and then the upper bounds, in one row for all fits or in one for each. A careful fit starts
    and ends with a Hessian of its own. The others all start from `shared_factor`.
    """
    renewed, nll, slope, n = True, found[0], found[1], len(work.search.low)
    for i in range(len(data)):
        if i < len(ends):
            set_scaled(work.search.low, 1.0, ends[i])
            set_scaled(work.search.high, 1.0, ends[i][n:])
        if renewed and not careful:
            set_scaled(work.factor.storage, 1.0, work.shared_factor)
        nll[i], slope[i], renewed = _lowest(layout, work, data[i], x[i], tolerance, careful)
