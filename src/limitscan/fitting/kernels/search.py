"""One step of the minimiser: which way to go, and how far."""

from typing import NamedTuple

import numpy as np

from limitscan.fitting.kernels.factor import Factor, solve
from limitscan.likelihood.arrays import Hessian, Indices, Layout, Rows, State
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.gradient import complete_gradient
from limitscan.likelihood.kernels.interpolation import WALL
from limitscan.likelihood.kernels.value import value
from limitscan.likelihood.kernels.vectors import add_scaled, dot, set_scaled
from limitscan.model.spec import Array

MEMORY = 16  # steps whose change of gradient corrects a Hessian, before a new one is computed
TRIALS = 4
_REACH = 4.0  # the most that a parameter moves at once, in typical steps, unless it has come further already


class Search(NamedTuple):
    low: Array
    high: Array
    gradient: Array
    direction: Array
    trial: Array
    trial_gradient: Array
    start: Array
    step: Array  # a typical change, which grows for a parameter that has come far
    jammed: Array  # 1 for a parameter at a bound that Newton steps would cross, although its own slope leads away
    expected: Array  # at the start of a step
    moves: Array
    gradient_changes: Array
    overlaps: Array
    weights: Array
    bend_adjoint: Array  # from here on, for `screen`: by dense slot
    second_order: Array
    third_order: Array
    trials: Array  # TRIALS for each nuisance parameter: by turns below and above its value


class Stretches(NamedTuple):
    """Parts of parameters' ranges that each get a fit of their own, from `start`."""

    slot: Indices
    low: Array
    high: Array
    start: Array


def new_search(layout: Layout) -> Search:
    parameters = layout.parameters
    n = len(parameters.init)
    return Search(
        parameters.low.copy(),
        parameters.high.copy(),
        *np.zeros((7, n)),
        np.zeros(len(layout.rows.weight)),
        *np.zeros((2, MEMORY, n)),
        *np.zeros((2, MEMORY)),
        *np.zeros((3, parameters.n_dense)),
        np.zeros(TRIALS * (parameters.n_global - 1)),
    )  # type: ignore[call-arg]


@inline
def is_held(search: Search, x: Array, i: int) -> bool:
    """Say whether a parameter is fixed, or pressed against a bound."""
    at_low, at_high, slope = x[i] <= search.low[i], x[i] >= search.high[i], search.gradient[i]
    return search.low[i] >= search.high[i] or search.jammed[i] > 0 or (at_low and slope > 0) or (at_high and slope < 0)


@inline
def hold_jammed(search: Search, x: Array) -> None:
    """Hold the parameters that the direction takes beyond their bounds: without them it need not lead downhill."""
    for i in range(len(x)):
        if (x[i] <= search.low[i] and search.direction[i] < 0) or (x[i] >= search.high[i] and search.direction[i] > 0):
            search.jammed[i] = 1.0


@inline
def release_jammed(search: Search, x: Array) -> bool:
    """Say whether any of those would move, now that the others are at their minimum."""
    moves = False
    for i in range(len(x)):
        if search.jammed[i]:
            search.jammed[i] = 0.0
            moves |= not is_held(search, x, i)
    return moves


@kernel
def find_direction(
    rows: Rows, hessian: Hessian, factor: Factor, search: Search, remembered: int, mu_held: bool
) -> float:
    """Fill the Newton direction, corrected by the remembered steps (L-BFGS). Return twice the decrease it promises."""
    direction = search.direction
    set_scaled(direction, -1.0, search.gradient)
    for k in range(remembered - 1, -1, -1):
        search.weights[k] = dot(search.moves[k], direction) / search.overlaps[k]
        add_scaled(direction, -search.weights[k], search.gradient_changes[k])
    solve(rows, hessian, factor, direction, mu_held)
    for k in range(remembered):
        weight = search.weights[k] - dot(search.gradient_changes[k], direction) / search.overlaps[k]
        add_scaled(direction, weight, search.moves[k])
    return -dot(direction, search.gradient)


@inline
def _move(search: Search, x: Array, length: float, target: Array) -> None:
    for i in range(len(x)):
        moved = min(max(x[i] + length * search.direction[i], search.low[i]), search.high[i])
        target[i] = moved if search.low[i] < search.high[i] else x[i]  # which may be a formula's result


@inline
def polish(search: Search, x: Array, step: Array) -> None:
    """Take the last step unseen, which doubles the digits, unless it is long and so along a flat direction."""
    for i in range(len(x)):
        if abs(search.direction[i]) > 0.05 * step[i]:
            return
    _move(search, x, 1.0, x)


@inline
def _lengths(search: Search, x: Array, init: Array, step: Array) -> tuple[float, float]:
    """Return the longest sensible step, and the one that just meets the first bound."""
    longest, to_bound = 1.0, np.inf
    for i in range(len(x)):
        change = abs(search.direction[i])
        room = search.high[i] - x[i] if search.direction[i] > 0 else x[i] - search.low[i]
        reach = max(_REACH * step[i], 2 * abs(x[i] - init[i]))
        if change * longest > reach and room > reach:
            longest = reach / change
        if 0 < room < change:
            to_bound = min(to_bound, (1 + 1e-12) * room / change)
    return longest, to_bound


@inline
def _fraction_to_wall(rows: Rows, data: Array, before: Array, after: Array) -> float:
    """Return the fraction of a step at which the first Poisson expectation that it made negative is about zero."""
    fraction = 1.0
    for row in range(len(before)):
        if rows.sigma[row] == 0 and data[row] >= 0:
            aim = -WALL / 2 / rows.weight[row] if data[row] == 0 else 0.2 * before[row]
            if after[row] < min(aim, 0.0) and before[row] >= 0:
                fraction = min(fraction, (before[row] - aim) / (before[row] - after[row]))
    return fraction


@kernel
def line_search(layout: Layout, state: State, search: Search, data: Array, x: Array, nll: float) -> tuple[float, float]:
    """Find a `trial` point below `nll`, with its gradient. Return its -log L and the step's length: 0 if none is."""
    length, to_bound = _lengths(search, x, layout.parameters.init, layout.parameters.step)
    set_scaled(search.expected, 1.0, state.expected)
    for attempt in range(40):
        _move(search, x, length, search.trial)
        promised = 0.0
        for i in range(len(x)):
            promised += search.gradient[i] * (search.trial[i] - x[i])
        reached = value(layout, state, data, search.trial, search.trial_gradient)
        if promised < 0 and reached - nll <= 1e-4 * promised:
            complete_gradient(layout, state, search.trial, search.trial_gradient)
            return reached, length
        # Aim at the obstacle, so that the next Hessian feels it; else at the minimum of a parabola.
        fraction = _fraction_to_wall(layout.rows, data, search.expected, state.expected)
        if fraction > 0.95 or attempt > 2:
            fraction = min(promised / (2 * (promised + nll - reached)), 0.5)
        fraction = fraction if fraction > 0.1 else 0.1  # also where it is NaN
        length = to_bound if to_bound < length and (attempt > 0 or to_bound > length / 100) else fraction * length
    return nll, 0.0


@inline
def accept(search: Search, x: Array, remembered: int) -> bool:
    """Go to the trial point and remember the step. Say whether it showed the upward curvature that L-BFGS needs."""
    moved, changed = search.moves[remembered], search.gradient_changes[remembered]
    slope_before = 0.0
    for i in range(len(x)):
        moved[i] = search.trial[i] - x[i] if search.low[i] < search.high[i] else 0.0
        changed[i] = search.trial_gradient[i] - search.gradient[i]
        slope_before += moved[i] * search.gradient[i]
        x[i], search.gradient[i] = search.trial[i], search.trial_gradient[i]
    search.overlaps[remembered] = dot(moved, changed)
    return search.overlaps[remembered] > -0.01 * slope_before
