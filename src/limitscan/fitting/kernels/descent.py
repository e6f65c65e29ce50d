"""The way to the nearest minimum: Newton steps, projected on the bounds, that reuse a Hessian while it serves."""

from math import log

import numpy as np

from limitscan.fitting.kernels.factor import LEAST_CAUTION, Factor, factorise
from limitscan.fitting.kernels.search import (
    MEMORY,
    MOST_STOPS,
    Workspace,
    accept,
    find_direction,
    find_stops,
    hold_jammed,
    line_search,
    polish,
    release_jammed,
    update_holds,
)
from limitscan.likelihood.arrays import Layout, Rows, State
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.gradient import complete_gradient
from limitscan.likelihood.kernels.hessian import fill_hessian
from limitscan.likelihood.kernels.interpolation import NO_COUNT, WALL
from limitscan.likelihood.kernels.value import value
from limitscan.likelihood.kernels.vectors import dot, fill, set_scaled
from limitscan.model.spec import Array

_MAX_STEPS = 400
_STALL = 2e-3  # a promised decrease this small that no step delivers is rounding, or a kink
_JAM = 0.02  # a step this much shorter than Newton's has met an obstacle
_NEAR = 0.1  # a promised decrease below this is near a minimum
_NEARER = 0.03  # and by this factor less each time that the exact Hessian has made slow progress, as in a curved valley
_SAME = 1e-3  # of a count: an expectation this close has the expected curvature
_DRIFT = 0.05  # a careful fit ends with a Hessian from no higher above its minimum than this
_PATIENCE, _STEPS_FOR_HESSIAN = 5, 16


@inline
def _is_too_stiff(rows: Rows, state: State, factor: Factor) -> bool:
    """Say whether an old Hessian overstates a row's curvature so much that it could hide a way down."""
    for row in range(len(rows.weight)):
        typical = rows.weight[row] / abs(state.expected[row])
        if factor.row_curvature[row] > 20 * max(state.row_curvature[row], min(typical, 10.0)):
            return True
    return False


@inline
def _expect_curvatures(rows: Rows, data: Array, state: State) -> None:
    """Give each bin the curvature with which one step takes its expectation to its count (Fisher's scoring).

    With its own, n / nu², a step can only double an expectation that is far too low, and overshoots an empty bin's.
    """
    for row in range(len(rows.weight)):
        weight, count = rows.weight[row], data[row]
        excess = weight * state.expected[row] - count
        if rows.sigma[row] == 0 and weight > 0 and abs(excess) > _SAME * count and (count > NO_COUNT or excess > 0):
            distance = excess if excess < 0 else max(excess, WALL - count)
            state.row_curvature[row] = weight * state.row_adjoint[row] / distance


@kernel
def _evaluate(layout: Layout, work: Workspace, data: Array, x: Array) -> float:
    nll = value(layout, work.state, data, x, work.search.gradient)
    complete_gradient(layout, work.state, x, work.search.gradient)
    return nll


@kernel
def _renew(layout: Layout, work: Workspace, data: Array, x: Array, is_exact: bool, caution: float) -> int:
    """Factorise the Hessian at `x`. Return a parameter along which it curves downwards, or -1.

    Far from a minimum, the rows' residuals make the exact Hessian a poor guide. The expected one leaves them out,
    and spoils the adjoints and curvatures in the state.
    """
    search, factor, parameters = work.search, work.factor, layout.parameters
    if not is_exact:
        _expect_curvatures(layout.rows, data, work.state)
        fill(work.state.row_adjoint, 0.0)
        fill(search.trial_gradient, 0.0)
        complete_gradient(layout, work.state, x, search.trial_gradient)
    set_scaled(factor.held, 1.0, search.held)
    factor.held[parameters.n_global - 1] = 0.0
    for i in range(len(x)):
        search.step[i] = max(parameters.step[i], abs(x[i] - parameters.init[i]) / 8)
    set_scaled(factor.row_curvature, 1.0, work.state.row_curvature)
    fill_hessian(layout, work.state, x, work.hessian)
    return factorise(parameters, layout.rows, work.hessian, factor, search.step, 0.0 if is_exact else caution)


@kernel
def descend(
    layout: Layout, work: Workspace, data: Array, x: Array, tolerance: float, careful: bool, is_far: bool, rival: float
) -> tuple[float, int, bool]:
    """Go to where the gradient vanishes. Return -log L (NaN on failure), `_renew`'s verdict, and whether it ran.

    A start that `is_far` gets a Hessian of its own. It gives up once it has no hope to get below `rival`.
    """
    search, mu = work.search, layout.parameters.n_global - 1
    fill(search.jammed, 0.0)
    nll = _evaluate(layout, work, data, x)
    renew, renewed, renewed_at, saddle = careful or is_far, False, nll, -1
    wants_exact, is_exact, may_turn_back = careful and not is_far, True, True
    remembered, age, promise, first_promise, early, caution = 0, 0, np.inf, np.inf, 0, 0.0
    released_at, near = np.inf, _NEAR
    for iteration in range(_MAX_STEPS):
        holds_changed, stops = update_holds(search, work.factor, x, mu)
        fresh = renew or stops > MOST_STOPS
        if fresh:
            if renewed and age == 0 and not is_exact:  # the last Hessian has spoilt the state
                _evaluate(layout, work, data, x)
            saddle = _renew(layout, work, data, x, wants_exact, caution)
            renewed, renewed_at, is_exact, age, stops = True, nll, wants_exact, 0, 0
        if fresh or holds_changed or iteration == 0:
            remembered = 0
            find_stops(layout, work, stops)
        promise, is_new, renew = find_direction(layout, work, remembered), renewed and age == 0, False
        wants_exact, first_promise = promise < near, promise if age < 2 else first_promise
        if fresh and is_exact and saddle >= 0 and promise >= _NEAR and may_turn_back:
            renew, may_turn_back = True, False  # to the expected Hessian
            continue
        is_hopeless = nll - rival > (10 * promise + 0.5 if age == 0 else 4 * promise + 0.05)
        if (is_hopeless or promise < tolerance) and released_at > nll + tolerance and release_jammed(search, x):
            released_at = nll  # if they jam again at once, they stay
            continue
        if is_hopeless:
            return np.nan, -1, renewed
        # A careful fit needs a Hessian at its minimum, which also gets it there sooner.
        is_outdated = careful and (renewed_at - nll + promise > _DRIFT or not is_exact or stops > 0)
        if promise < tolerance or (is_outdated and promise < near / 8 and early < 2 and not (is_new and is_exact)):
            doubtful = saddle >= 0 or promise < 0 or is_outdated
            renew, early = not is_new and (doubtful or _is_too_stiff(layout.rows, work.state, work.factor)), early + 1
            if is_new and (not is_exact or (careful and stops > 0)):
                renew = not np.isnan(_evaluate(layout, work, data, x))
            if renew:
                wants_exact = True
                continue
            polish(search, x, layout.parameters.step)
            return nll - promise, saddle, renewed
        if hold_jammed(search, x):
            continue
        ahead, behind = log(promise / tolerance), log(first_promise / promise)
        if age >= _PATIENCE and (age - 1) * ahead > _STEPS_FOR_HESSIAN * behind:
            near *= _NEARER if is_exact and renewed else 1.0
            renew, wants_exact = True, promise < near
            continue
        reached, length = line_search(layout, work, data, x, nll, is_new and promise > _STALL)
        may_turn_back = length != 0
        if length == 0:
            if not release_jammed(search, x) and is_new and is_exact:
                return nll if promise < _STALL else np.nan, -1, renewed
            _evaluate(layout, work, data, x)
            renew, wants_exact = True, True
            continue
        if is_new and not is_exact:
            caution = max(300 * caution, LEAST_CAUTION) if length < 0.05 else caution / 30 if length == 1 else caution
            caution = min(caution, 1e-3)
        convex, is_bent = accept(search, x, remembered), dot(search.bend, search.bend) > 0
        remembered, age, nll = remembered + convex, age + 1, reached
        renew = age == MEMORY or is_bent or length < _JAM or (age > 2 - careful and (not convex or length < 0.1))
    # Where nuisance parameters can cancel the signal, -log L creeps down for ever as mu grows.
    return nll if not search.held[mu] and promise < _STALL else np.nan, -1, renewed
