"""The minimiser: Newton steps, projected on the bounds, that reuse a Hessian for as long as it serves."""

from math import isnan
from typing import NamedTuple

import numpy as np

from limitscan.fitting.kernels.factor import Factor, factorise
from limitscan.fitting.kernels.screen import is_physical, screen
from limitscan.fitting.kernels.search import (
    MEMORY,
    TRIALS,
    Search,
    Stretches,
    accept,
    find_direction,
    hold_jammed,
    is_held,
    line_search,
    polish,
    release_jammed,
)
from limitscan.likelihood.arrays import Hessian, Layout, Rows, State
from limitscan.likelihood.kernels.compiler import entry_point, inline, kernel
from limitscan.likelihood.kernels.gradient import complete_gradient
from limitscan.likelihood.kernels.hessian import fill_hessian
from limitscan.likelihood.kernels.value import value
from limitscan.likelihood.kernels.vectors import dot, fill, set_scaled
from limitscan.model.spec import Array

_MAX_STEPS = 400
_MOST_MINIMA = 12  # each lower than the one before
_LOWER = 1e-4  # a fit that is lower by this much has found another minimum
_STALL = 2e-3  # a promised decrease this small that no step delivers is rounding, or a kink
_JAM = 0.02  # a step this much shorter than Newton's has met an obstacle
_DRIFT = 0.05  # a careful fit ends with a Hessian from no higher above its minimum than this


class Workspace(NamedTuple):
    state: State
    hessian: Hessian
    search: Search
    factor: Factor
    stretches: Stretches
    shared_factor: Array  # the storage of the factor that quick fits start from
    lowest_factor: Array  # and of the one at the lowest minimum so far


@inline
def _holds_differ(search: Search, x: Array, held: Array, mu: int) -> bool:
    for i in range(len(x)):  # noqa: SIM110 (numba has no generators)
        if i != mu and is_held(search, x, i) != (held[i] != 0):
            return True
    return False


@inline
def _is_too_stiff(rows: Rows, state: State, factor: Factor) -> bool:
    """Say whether an old Hessian overstates a row's curvature so much that it could hide a way down."""
    for row in range(len(rows.weight)):
        typical = rows.weight[row] / abs(state.expected[row])
        if factor.row_curvature[row] > 20 * max(state.row_curvature[row], min(typical, 10.0)):
            return True
    return False


@kernel
def _renew(layout: Layout, work: Workspace, x: Array) -> int:
    """Factorise the Hessian at `x`. Return a parameter along which it curves downwards, or -1."""
    for i in range(len(x)):
        work.factor.held[i] = i != layout.parameters.n_global - 1 and is_held(work.search, x, i)
        work.search.step[i] = max(layout.parameters.step[i], abs(x[i] - layout.parameters.init[i]) / 8)
    set_scaled(work.factor.row_curvature, 1.0, work.state.row_curvature)
    fill_hessian(layout, work.state, x, work.hessian)
    return factorise(layout.parameters, layout.rows, work.hessian, work.factor, work.search.step)


@kernel
def _descend(
    layout: Layout, work: Workspace, data: Array, x: Array, tolerance: float, careful: bool, rival: float
) -> tuple[float, int, bool]:
    """Go to where the gradient vanishes. Return -log L (NaN on failure), `_renew`'s verdict, and whether it ran.

    It gives up once it has no hope to get below `rival`.
    """
    search, mu = work.search, layout.parameters.n_global - 1
    fill(search.jammed, 0.0)
    nll = value(layout, work.state, data, x, search.gradient)
    complete_gradient(layout, work.state, x, search.gradient)
    renew, renewed, renewed_at, saddle = careful, False, nll, -1
    remembered, mu_held = 0, is_held(search, x, mu)
    # With many parameters a Hessian costs as much as many steps, so a few poor steps are the lesser evil.
    age, patience, promise = 0, mu // 32, np.inf
    for _ in range(_MAX_STEPS):
        fresh = renew or _holds_differ(search, x, work.factor.held, mu)
        if fresh:
            saddle, renewed, renewed_at = _renew(layout, work, x), True, nll
        if fresh or mu_held != is_held(search, x, mu):
            remembered, age, mu_held = 0, 0, is_held(search, x, mu)
        promise = find_direction(layout.rows, work.hessian, work.factor, search, remembered, mu_held) / 2
        if nll - rival > (10 * promise + 0.5 if age == 0 else 4 * promise + 0.05):
            return np.nan, -1, renewed
        if promise < tolerance:
            doubtful = saddle >= 0 or promise < 0 or (careful and renewed_at - nll > _DRIFT)
            renew = not fresh and (doubtful or _is_too_stiff(layout.rows, work.state, work.factor))
            if release_jammed(search, x) or renew:
                continue
            polish(search, x, layout.parameters.step)
            return nll - promise, saddle, renewed
        reached, length = line_search(layout, work.state, search, data, x, nll)
        if length == 0:
            if not release_jammed(search, x) and fresh:
                return nll if promise < _STALL else np.nan, -1, renewed
            value(layout, work.state, data, x, search.gradient)
            complete_gradient(layout, work.state, x, search.gradient)
            renew = True
            continue
        convex = accept(search, x, remembered)
        if length < _JAM:
            hold_jammed(search, x)
        remembered, age, nll = remembered + convex, age + 1, reached
        is_poor = not convex or length < (0.5 if careful else 0.1)
        renew = age == MEMORY or (is_poor and (age > patience or length < _JAM))
    # Where nuisance parameters can cancel the signal, -log L creeps down for ever as mu grows.
    return nll if not mu_held and promise < _STALL else np.nan, -1, renewed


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
    while True:
        rival = np.inf if slot < 0 or isnan(nll) else nll
        hopeless = np.inf if slot == mu else rival  # near a turn a small slope can lead far down
        reached, saddle, renewed_now = _descend(layout, work, data, search.start, tolerance, is_careful, hopeless)
        renewed |= renewed_now
        if slot >= 0:
            search.low[slot], search.high[slot] = low, high
            gain = min(_LOWER, 10 * tolerance) if slot in (mu, ridge) else _LOWER  # these show, however small
            if reached < rival - gain and (is_physical(layout.templates, work.state) or not was_physical):
                slot, is_careful, minima = -1, True, minima + 1
                continue
        elif minima == 0 or not isnan(reached):
            set_scaled(x, 1.0, search.start)
            nll, slope, index, ridge = reached, dot(work.factor.tangent, search.gradient), 0, saddle
            was_physical = is_physical(layout.templates, work.state) and not isnan(nll)
            screen(layout, work.state, search, x)
            if saddle >= 0:
                is_up = x[saddle] + step[saddle] < search.high[saddle]
                search.trials[TRIALS * saddle + is_up] = max(
                    x[saddle] + (is_up - 0.5) * step[saddle], search.low[saddle]
                )
        if index > 0 and renewed_now:
            set_scaled(work.factor.storage, 1.0, work.lowest_factor)
        found, slot, trial_low, trial_high, value = _next_start(work, x, index, mu, ridge)
        if slot < 0 or minima >= _MOST_MINIMA:
            return nll, slope, renewed
        if index == 0:
            set_scaled(work.lowest_factor, 1.0, work.factor.storage)
        set_scaled(search.start, 1.0, x)
        low, high, index, is_careful = search.low[slot], search.high[slot], found + 1, found >= len(search.trials)
        if is_careful and x[mu] == 0:
            search.start[mu] = min(step[mu], search.high[mu])
        search.low[slot], search.high[slot], search.start[slot] = trial_low, trial_high, value


@entry_point
def minimise(
    layout: Layout, work: Workspace, data: Array, x: Array, tolerance: float, careful: bool, nll: Array, slope: Array
) -> None:
    """Fit each row of `data` from its row of `x`, within the search's bounds. Fill the minima and their slopes in mu.

    A careful fit starts and ends with a Hessian of its own. The others all start from `shared_factor`.
    """
    renewed = True
    for i in range(len(data)):
        if renewed and not careful:
            set_scaled(work.factor.storage, 1.0, work.shared_factor)
        nll[i], slope[i], renewed = _lowest(layout, work, data[i], x[i], tolerance, careful)
