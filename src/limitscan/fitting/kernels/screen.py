"""Which systematics may have a second minimum, from what the gradient at a first one left behind.

A row's term in -ln L is convex in its expectation, so it lies above its tangent. Moving one parameter from x to t
therefore changes -ln L by at least

    R(t) = constraint(t) - constraint(x) + sum_r adjoint_r [nu_r(t) - nu_r(x)],

and the other parameters, which are at their minimum, can gain nothing to first order. R is negative only where the
yields curve against the constraint: at the bend between unequal variations, or along a large log-normal factor.
"""

from math import exp, nan, sqrt

from limitscan.fitting.kernels.search import TRIALS, Search
from limitscan.likelihood.arrays import CODE4, Layout, Norms, State, Templates
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.interpolation import bend
from limitscan.likelihood.kernels.lanes import Lanes, in_lanes, total
from limitscan.likelihood.kernels.vectors import fill
from limitscan.model.spec import Array

_SPACING, _REACH = 0.25, 14  # of the values that are tried, and their number on either side of 0
_BEYOND_MIRROR = 1.3  # further out, the rows' own curvature outweighs R
_WORTH = 1e-3  # a smaller gain in -ln L needs no fit
_STEEPEST = 1.5  # of the slopes of `bend`
_MOST_CURVED, _LEAST_CURVED = 3.75, -1.25  # the extremes of the second derivative of `bend`


@inline
def is_physical(templates: Templates, state: State) -> bool:
    """Say whether no background lies far below zero."""
    below = 0
    for cell in range(len(templates.floor)):
        below += state.template[cell] < templates.floor[cell]
    return below == 0


@inline
def _add_orders(orders: Array, slot: int, adjoint: Lanes, slope: Lanes) -> None:
    orders[0, slot] += total(adjoint * slope * slope)
    orders[1, slot] += total(adjoint * slope * slope * slope)


@kernel
def _sum_rising(norms: Norms, state: State, search: Search) -> None:
    """Do as `_sum_factors` for the exponentials that curve up. Over many channels they cancel the others."""
    factors, logs, rising, n_dense = norms.factors, norms.logs, search.rising, len(search.bend_adjoint)
    upwards = state.factor_product
    for sample in range(len(upwards)):
        upwards[sample] = max(state.log_norm[sample], 0.0)
    for order in range(3):
        fill(rising[order], 0.0)
    for strip in range(len(factors.start) - 1):
        up = in_lanes(upwards)[strip]
        for k in range(factors.start[strip], factors.start[strip + 1]):
            curve = in_lanes(factors.coefficient)[k * CODE4 :]
            slope, bent = (curve[6] + curve[7]) / 2, (curve[6] - curve[7]) / 2
            # The polynomial of a large factor is no exponential, so it fades out.
            _add_orders(rising, factors.slot[k], up / (1 + 16 * slope * slope * slope * slope), slope)
            rising[2, factors.slot[k]] += total(up * bent * bent)
        for k in range(logs.start[strip], logs.start[strip + 1]):
            slope = in_lanes(logs.coefficient)[k]
            if logs.basis[k] < n_dense:
                _add_orders(rising, logs.slot[k], up, slope)
            else:
                rising[2, logs.slot[k]] += total(up * slope * slope)


@kernel
def _sum_factors(norms: Norms, state: State, search: Search) -> None:
    """Sum for each slot the bends of its factors' logarithms, and the terms of their exponentials that curve down."""
    factors, logs, downwards = norms.factors, norms.logs, state.factor_product
    for sample in range(len(downwards)):
        downwards[sample] = min(state.log_norm[sample], 0.0)
    for strip in range(len(factors.start) - 1):
        adjoint, down = in_lanes(state.log_norm)[strip], in_lanes(downwards)[strip]
        for k in range(factors.start[strip], factors.start[strip + 1]):
            slot, slope, curve = (
                factors.slot[k],
                in_lanes(state.factor_slope)[k],
                in_lanes(factors.coefficient)[k * CODE4 :],
            )
            search.bend_adjoint[slot] += total(adjoint * (curve[6] - curve[7])) / 2
            _add_orders(search.falling, slot, down, slope)
        for k in range(logs.start[strip], logs.start[strip + 1]):
            slot, slope = logs.basis[k], in_lanes(logs.coefficient)[k]
            if slot < len(search.bend_adjoint):
                _add_orders(search.falling, slot, down, slope)


@inline
def _beyond_tangent(x: float, t: float, steepness: float) -> float:
    at_x, slope, _ = bend(x, steepness)
    return bend(t, steepness)[0] - at_x - slope * (t - x)


@inline
def _exponentials(orders: Array, slot: int, distance: float) -> float:
    """Return what exponentials add to their tangent, as if they had one slope. For rising ones that is the least."""
    u = orders[1, slot] / orders[0, slot] * distance if orders[0, slot] else 0.0
    return orders[0, slot] * distance**2 * ((exp(u) - 1 - u) / (u * u) if abs(u) > 1e-3 else 0.5)


@kernel
def _remainder(steepness: Array, state: State, search: Search, slot: int, x: float, t: float) -> float:
    """Return R(t), as the gradient's line plus what each term adds to its tangent."""
    change = (t - x) * (search.gradient[slot] + state.constraint_curvature[slot] * (t - x) / 2)
    change += search.bend_adjoint[slot] * _beyond_tangent(x, t, 1.0)
    for family in range(len(steepness)):
        adjoint = state.basis_adjoint[(family + 1) * len(search.bend_adjoint) + slot]
        change += adjoint * _beyond_tangent(x, t, steepness[family])
    change += _exponentials(search.falling, slot, t - x)
    if change < 0 < search.rising[0, slot]:
        # A bend can undo part of the slope, and with both variations on one side all (Minkowski's inequality).
        share = max(1 - _STEEPEST * sqrt(search.rising[2, slot] / search.rising[0, slot]), 0.0)
        change += share * share * _exponentials(search.rising, slot, t - x)
    return change


@inline
def _curves_down(steepness: Array, state: State, search: Search, slot: int) -> bool:
    """Say whether R may be concave anywhere. For most systematics it cannot."""
    adjoint = search.bend_adjoint[slot]
    least = min(_MOST_CURVED * adjoint, _LEAST_CURVED * adjoint) + 4 * search.falling[0, slot]
    for family in range(len(steepness)):
        adjoint = state.basis_adjoint[(family + 1) * len(search.bend_adjoint) + slot] * steepness[family]
        least += min(_MOST_CURVED * adjoint, _LEAST_CURVED * adjoint)
    return state.constraint_curvature[slot] + least < 0


@kernel
def mirror(layout: Layout, state: State, search: Search, x: Array) -> int:
    """Start with the mirror image of all the systematics whose R curves down, after `screen`. Return their number.

    Two of them may gain by changing sides together, where neither does alone.
    """
    count = 0
    for slot in range(layout.parameters.n_global - 1):
        if (
            search.low[slot] <= -x[slot] <= search.high[slot]
            and abs(x[slot]) > _SPACING / 2
            and _curves_down(layout.templates.steepness, state, search, slot)
        ):
            search.mirrored[slot], count = -x[slot], count + 1
        else:
            search.mirrored[slot] = x[slot]
    return count


@kernel
def screen(layout: Layout, state: State, search: Search, x: Array) -> None:
    """Fill `search.trials` for each nuisance parameter with values below and above `x` where R < 0, or with NaN.

    The first is the nearest to the mirror image of `x`, where the yields, and so the other parameters, fit best. The
    second is where R is lowest.
    """
    steepness, has_rising = layout.templates.steepness, False
    fill(search.bend_adjoint, 0.0)
    for order in range(2):
        fill(search.falling[order], 0.0)
    fill(search.trials, nan)
    _sum_factors(layout.norms, state, search)
    for slot in range(layout.parameters.n_global - 1):
        if not _curves_down(steepness, state, search, slot):
            continue
        if not has_rising:
            _sum_rising(layout.norms, state, search)
            has_rising = True
        for side in range(2):
            nearest, deepest, depth = nan, nan, 0.0
            for k in range(-_REACH, _REACH + 1):
                t = k * _SPACING
                if (2 * side - 1) * (t - x[slot]) < _SPACING / 2 or not search.low[slot] <= t <= search.high[slot]:
                    continue
                change = _remainder(steepness, state, search, slot, x[slot], t)
                if change < -_WORTH and not abs(nearest + x[slot]) < abs(t + x[slot]):
                    nearest = t
                if change < min(depth, -_WORTH) and abs(t) < abs(x[slot]) + _BEYOND_MIRROR:
                    deepest, depth = t, change
            search.trials[TRIALS * slot + side] = nearest
            search.trials[TRIALS * slot + side + 2] = deepest if abs(deepest - nearest) > 1.5 * _SPACING else nan
