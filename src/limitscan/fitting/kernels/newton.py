"""The minimiser: Newton steps, projected on the bounds, that reuse a Hessian for as long as it serves."""

from typing import NamedTuple

import numpy as np

from limitscan.fitting.kernels.factor import Factor, factorise
from limitscan.fitting.kernels.search import MEMORY, Search, accept, find_direction, is_held, line_search, polish
from limitscan.likelihood.arrays import Hessian, Layout, Rows, State
from limitscan.likelihood.kernels.compiler import entry_point, inline, merged, signed
from limitscan.likelihood.kernels.gradient import complete_gradient
from limitscan.likelihood.kernels.hessian import fill_hessian
from limitscan.likelihood.kernels.value import value
from limitscan.likelihood.kernels.vectors import dot, set_scaled
from limitscan.model.spec import Array

_MAX_STEPS = 400
_MAX_KICKS = 3
_STALL = 2e-3  # a promised decrease this small that no step delivers is rounding, or a kink
_DRIFT = 0.05  # a careful fit ends with a Hessian from no higher above its minimum than this


class Workspace(NamedTuple):
    state: State
    hessian: Hessian
    search: Search
    factor: Factor
    shared_factor: Array  # the storage of the factor that quick fits start from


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


@merged
def _renew(layout: Layout, work: Workspace, x: Array) -> int:
    """Factorise the Hessian at `x`. Return a parameter along which it curves downwards, or -1."""
    for i in range(len(x)):
        work.factor.held[i] = i != layout.parameters.n_global - 1 and is_held(work.search, x, i)
    set_scaled(work.factor.row_curvature, 1.0, work.state.row_curvature)
    fill_hessian(layout, work.state, x, work.search.gradient, work.hessian)
    return factorise(layout.parameters, layout.rows, work.hessian, work.factor)


@merged
def _descend(
    layout: Layout, work: Workspace, data: Array, x: Array, tolerance: float, careful: bool
) -> tuple[float, int, bool]:
    """Go to where the gradient vanishes. Return -log L (NaN on failure), `_renew`'s verdict, and whether it ran."""
    search, mu = work.search, layout.parameters.n_global - 1
    nll = value(layout, work.state, data, x, search.gradient)
    complete_gradient(layout, work.state, x, search.gradient)
    renew, renewed, renewed_at, saddle = careful, False, nll, -1
    remembered, mu_held = signed(0), is_held(search, x, mu)
    # With many parameters a Hessian costs as much as many steps, so a few poor steps are the lesser evil.
    age, patience, promise = signed(0), mu // 32, np.inf
    for _ in range(_MAX_STEPS):
        fresh = renew or _holds_differ(search, x, work.factor.held, mu)
        if fresh:
            saddle, renewed, renewed_at = _renew(layout, work, x), True, nll
        if fresh or mu_held != is_held(search, x, mu):
            remembered, age, mu_held = 0, 0, is_held(search, x, mu)
        promise = find_direction(layout.rows, work.factor, search, remembered, mu_held) / 2
        if promise < tolerance:
            doubtful = saddle >= 0 or promise < 0 or (careful and renewed_at - nll > _DRIFT)
            renew = not fresh and (doubtful or _is_too_stiff(layout.rows, work.state, work.factor))
            if renew:
                continue
            polish(search, x, layout.parameters.step)
            return nll - promise, saddle, renewed
        reached, length = line_search(layout, work.state, search, data, x, nll)
        if length == 0:
            if fresh:
                return nll if promise < _STALL else np.nan, -1, renewed
            value(layout, work.state, data, x, search.gradient)
            complete_gradient(layout, work.state, x, search.gradient)
            renew = True
            continue
        convex = accept(search, x, remembered)
        remembered, age, nll = remembered + convex, age + 1, reached
        is_poor = not convex or length < (0.5 if careful else 0.1)
        renew = age == MEMORY or (is_poor and (age > patience or length < 0.02))
    # Where nuisance parameters can cancel the signal, -log L creeps down for ever as mu grows.
    return nll if not mu_held and promise < _STALL else np.nan, -1, renewed


@entry_point
def minimise(
    layout: Layout, work: Workspace, data: Array, x: Array, tolerance: float, careful: bool, nll: Array, slope: Array
) -> None:
    """Fit each row of `data` from its row of `x`, within the search's bounds. Fill the minima and their slopes in mu.

    A careful fit starts and ends with a Hessian of its own. The others all start from `shared_factor`.
    """
    search, step, renewed = work.search, layout.parameters.step, True
    for i in range(len(data)):
        if renewed and not careful:
            set_scaled(work.factor.storage, 1.0, work.shared_factor)
        for j in range(x.shape[1]):
            search.start[j] = min(max(x[i, j], search.low[j]), search.high[j])
        renewed = False
        for kicks in range(_MAX_KICKS + 1):
            reached, saddle, renewed_now = _descend(layout, work, data[i], search.start, tolerance, careful or renewed)
            renewed |= renewed_now
            if kicks > 0 and not reached < nll[i] - tolerance:
                break
            set_scaled(x[i], 1.0, search.start)
            nll[i], slope[i] = reached, dot(work.factor.tangent, search.gradient)
            if saddle < 0:
                break
            # A systematic whose two variations lie on one side has no gradient at 0, even on top of a ridge.
            search.start[saddle] += step[saddle] / (2 if x[i, saddle] + step[saddle] < search.high[saddle] else -2)
