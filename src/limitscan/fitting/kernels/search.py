"""One step of the minimiser: which way to go, and how far."""

from typing import NamedTuple

import numpy as np

from limitscan.fitting.kernels.factor import Factor, solve
from limitscan.likelihood.arrays import Hessian, Indices, Layout, Rows, State
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.gradient import complete_gradient
from limitscan.likelihood.kernels.interpolation import WALL
from limitscan.likelihood.kernels.value import value
from limitscan.likelihood.kernels.vectors import add_scaled, dot, fill, set_scaled
from limitscan.model.spec import Array

MEMORY = 16  # steps whose change of gradient corrects a Hessian, before a new one is computed
TRIALS = 4
_REACH = 4.0  # the most that a parameter moves at once, in typical steps, unless it has come further already
_NUDGE = 1e-5  # of a step, for the rows' slopes along it
_MOST_BENDS = 8
_FAR_UP = 1e3  # a rise this much greater than the promised decrease is beyond the reach of a bend
_FEW = 0.01  # events
MOST_STOPS = 6


class Search(NamedTuple):
    low: Array
    high: Array
    gradient: Array
    direction: Array
    bend: Array  # a step of length t moves by t * direction + t² * bend
    trial: Array
    trial_gradient: Array
    start: Array
    mirrored: Array
    nearest: Array  # the first minimum that a fit met
    step: Array  # a typical change, which grows for a parameter that has come far
    held: Array  # 1 for a parameter that is fixed, or pressed against a bound
    jammed: Array  # 1 for a parameter at a bound that Newton steps would cross, although its own slope leads away
    expected: Array  # at the start of a step
    misfit: Array  # and at its end
    stops: Array  # for each parameter that has met a bound since the factor was made: how the others follow it
    stopped: Array  # their slots, and then -1
    moves: Array
    gradient_changes: Array
    overlaps: Array
    weights: Array
    bend_adjoint: Array  # from here on, for `screen`: by dense slot
    falling: Array  # the second and third derivatives of the exponentials that curve down
    rising: Array  # and up, and the second that their bends alone would give
    trials: Array  # TRIALS for each nuisance parameter: by turns below and above its value


class Stretches(NamedTuple):
    """Parts of parameters' ranges that each get a fit of their own, from `start`."""

    slot: Indices
    low: Array
    high: Array
    start: Array


class Workspace(NamedTuple):
    state: State
    hessian: Hessian
    search: Search
    factor: Factor
    stretches: Stretches
    shared_factor: Array  # the storage of the factor that quick fits start from
    lowest_factor: Array  # and of the one at the lowest minimum so far


def new_search(layout: Layout) -> Search:
    parameters = layout.parameters
    n = len(parameters.init)
    return Search(
        parameters.low.copy(),
        parameters.high.copy(),
        *np.zeros((11, n)),
        *np.zeros((2, len(layout.rows.weight))),
        np.zeros((MOST_STOPS, n)),
        np.zeros(MOST_STOPS + 1),
        *np.zeros((2, MEMORY, n)),
        *np.zeros((2, MEMORY)),
        np.zeros(parameters.n_dense),
        np.zeros((2, parameters.n_dense)),
        np.zeros((3, parameters.n_dense)),
        np.zeros(TRIALS * (parameters.n_global - 1)),
    )  # type: ignore[call-arg]


@inline
def _is_pressed(search: Search, x: Array, i: int) -> bool:
    low, high, slope = search.low[i], search.high[i], search.gradient[i]
    return (low >= high) | ((x[i] <= low) & (slope > 0)) | ((x[i] >= high) & (slope < 0))


@kernel
def update_holds(search: Search, factor: Factor, x: Array, mu: int) -> tuple[bool, int]:
    """Fill `held`. Say whether it has changed, and how many more it holds than the factor: too many if it frees one."""
    changed = freed = more = 0.0
    for i in range(len(x)):
        held = 1.0 if _is_pressed(search, x, i) | (search.jammed[i] > 0) else 0.0
        changed, freed = changed + abs(held - search.held[i]), freed + factor.held[i] * (1 - held)
        search.held[i], more = held, more + held - factor.held[i]
    return changed > 0, len(x) + MOST_STOPS if freed else int(more - search.held[mu])


@kernel
def hold_jammed(search: Search, x: Array) -> bool:
    """Hold the parameters that the direction takes beyond their bounds: without them it need not lead downhill."""
    found, low, high, direction = 0.0, search.low, search.high, search.direction
    for i in range(len(x)):
        is_jammed = 1.0 if ((x[i] <= low[i]) & (direction[i] < 0)) | ((x[i] >= high[i]) & (direction[i] > 0)) else 0.0
        search.jammed[i], found = max(search.jammed[i], is_jammed), found + is_jammed
    return found > 0


@kernel
def release_jammed(search: Search, x: Array) -> bool:
    """Say whether any of those would move, now that the others are at their minimum."""
    moving = 0.0
    for i in range(len(x)):
        moving += 0.0 if _is_pressed(search, x, i) else search.jammed[i]
        search.jammed[i] = 0.0
    return moving > 0


@inline
def drop_held(held: Array, vector: Array) -> None:
    for i in range(len(vector)):
        vector[i] = 0.0 if held[i] else vector[i]


@kernel
def _solve_free(layout: Layout, work: Workspace, vector: Array) -> None:
    """Apply the inverse of the free parameters' Hessian."""
    search, k = work.search, 0
    drop_held(search.held, vector)
    solve(layout.rows, work.hessian, work.factor, vector, search.held[layout.parameters.n_global - 1] != 0)
    while search.stopped[k] >= 0:
        slot = int(search.stopped[k])
        add_scaled(vector, -vector[slot], search.stops[k])
        k += 1
    for j in range(k):
        vector[int(search.stopped[j])] = 0.0


@kernel
def find_stops(layout: Layout, work: Workspace, count: int) -> None:
    """Hold `count` more parameters than the factor does. With c = H⁻¹ e_k, holding k takes c cᵀ / c_k from H⁻¹."""
    search, mu, slot = work.search, layout.parameters.n_global - 1, 0
    search.stopped[0] = -1
    for k in range(count):
        while search.held[slot] == work.factor.held[slot] or slot == mu:
            slot += 1
        column, search.held[slot] = search.stops[k], 0.0
        fill(column, 0.0)
        column[slot] = 1.0
        _solve_free(layout, work, column)
        set_scaled(column, 1 / column[slot], column)
        search.stopped[k], search.stopped[k + 1], search.held[slot] = slot, -1, 1.0
        slot += 1


@kernel
def find_direction(layout: Layout, work: Workspace, remembered: int) -> float:
    """Fill the Newton direction, corrected by the remembered steps (L-BFGS). Return the decrease that it promises."""
    search, direction = work.search, work.search.direction
    set_scaled(direction, -1.0, search.gradient)
    fill(search.bend, 0.0)
    for k in range(remembered - 1, -1, -1):
        search.weights[k] = dot(search.moves[k], direction) / search.overlaps[k]
        add_scaled(direction, -search.weights[k], search.gradient_changes[k])
    _solve_free(layout, work, direction)
    for k in range(remembered):
        weight = search.weights[k] - dot(search.gradient_changes[k], direction) / search.overlaps[k]
        add_scaled(direction, weight, search.moves[k])
    return -dot(direction, search.gradient) / 2


@kernel
def _move(search: Search, x: Array, length: float, target: Array) -> float:
    """Return the change in -log L that the slope promises for the straight part of the step."""
    promised, low, high, direction, bend, gradient = (
        0.0,
        search.low,
        search.high,
        search.direction,
        search.bend,
        search.gradient,
    )
    for i in range(len(x)):
        curve, is_free = length * length * bend[i], low[i] < high[i]
        moved = min(max(x[i] + length * direction[i] + curve, low[i]), high[i])
        promised += gradient[i] * (moved - x[i] - curve) if is_free else 0.0
        target[i] = moved if is_free else x[i]  # which may be a formula's result
    return promised


@inline
def polish(search: Search, x: Array, step: Array) -> None:
    """Take the last step unseen, which doubles the digits, unless it is long and so along a flat direction."""
    long = 0
    for i in range(len(x)):
        long += abs(search.direction[i]) > 0.05 * step[i]
    if not long:
        _move(search, x, 1.0, search.trial)
        set_scaled(x, 1.0, search.trial)


@inline
def _limits(search: Search, x: Array, init: Array, step: Array, i: int) -> tuple[float, float, float]:
    """Return how far a parameter would move, how far it sensibly can, and how far its bound is."""
    change, above, below = search.direction[i], search.high[i] - x[i], x[i] - search.low[i]
    return abs(change), max(_REACH * step[i], 2 * abs(x[i] - init[i])), above if change > 0 else below


@kernel
def _lengths(search: Search, x: Array, init: Array, step: Array) -> tuple[float, float]:
    """Return the longest sensible step, and the one that just meets the first bound."""
    longest, to_bound, limited = 1.0, np.inf, 0
    for i in range(len(x)):  # mostly none is, which this quick loop shows
        change, reach, room = _limits(search, x, init, step, i)
        limited += change > min(reach, room)
    for i in range(len(x) if limited else 0):
        change, reach, room = _limits(search, x, init, step, i)
        if change * longest > reach and room > reach:
            longest = reach / change
        if 0 < room < change:
            to_bound = min(to_bound, (1 + 1e-12) * room / change)
    return longest, to_bound


@inline
def _overshoot(rows: Rows, data: Array, before: Array, after: Array, row: int) -> float:
    """Return by how much a step that has made a Poisson expectation negative has gone too far."""
    if not (after[row] < 0 <= data[row] and rows.sigma[row] == 0):
        return 0.0
    aim = min(-WALL / 2 / rows.weight[row], before[row]) if data[row] == 0 else 0.2 * before[row]
    return max(aim - after[row], 0.0)


@inline
def _fraction_to_wall(rows: Rows, data: Array, before: Array, after: Array) -> float:
    """Return the fraction of a step at which the first of those expectations is about zero."""
    fraction = 1.0
    for row in range(len(before)):
        if before[row] >= 0 > after[row]:
            fraction = min(fraction, 1 - _overshoot(rows, data, before, after, row) / (before[row] - after[row]))
    return fraction


@kernel
def unexplained(rows: Rows, data: Array, expected: Array) -> int:
    """Count the rows with events and no expectation. -log L is finite there only so that every start has a value."""
    count = 0
    for row in range(len(expected)):
        count += (expected[row] <= 0) & (data[row] > _FEW) & (rows.sigma[row] == 0)
    return count


@kernel
def _lift(layout: Layout, state: State, search: Search, data: Array, length: float) -> bool:
    """Bend the step that was just tried, so that rows' own shifts keep them from going negative. Say whether any do.

    Hundreds of empty bins can be pulled to zero by their shifts. A step that ended at the first would get nowhere.
    """
    rows, bend, lifted = layout.rows, search.bend[layout.parameters.n_dense :], False
    for row in range(len(rows.weight)):
        overshoot, variance = _overshoot(rows, data, search.expected, state.expected, row), 0.0
        for local in range(rows.local_start[row], rows.local_start[row + 1] if overshoot else 0):
            variance += rows.local_is_shift[local] * state.local_effect[local] ** 2
        for local in range(rows.local_start[row], rows.local_start[row + 1] if variance else 0):
            bend[local] += rows.local_is_shift[local] * state.local_effect[local] * overshoot / variance / length**2
            lifted = True
    return lifted


@kernel
def _bend(layout: Layout, work: Workspace, data: Array, x: Array, length: float) -> None:
    """Bend the step that was just tried, so that the rows change as their slopes said.

    Many events pin the rows to a curved valley, whose side a straight step soon climbs. With the rows' misfit r and
    their curvatures W, the way back is -H⁻¹ Jᵀ W r (geodesic acceleration: Transtrum and Sethna, arXiv:1201.5885).
    """
    search, state, correction = work.search, work.state, work.search.trial_gradient
    set_scaled(search.misfit, 1.0, state.expected)
    _move(search, x, _NUDGE * length, search.trial)
    value(layout, state, data, search.trial, correction)
    for row in range(len(search.misfit)):
        linear = search.expected[row] + (state.expected[row] - search.expected[row]) / _NUDGE
        state.row_adjoint[row] += work.factor.row_curvature[row] * (search.misfit[row] - linear)
    complete_gradient(layout, state, search.trial, correction)
    add_scaled(correction, -1.0, search.gradient)
    _solve_free(layout, work, correction)
    add_scaled(search.bend, -1 / (length * length), correction)


@kernel
def line_search(
    layout: Layout, work: Workspace, data: Array, x: Array, nll: float, may_bend: bool
) -> tuple[float, float]:
    """Find a `trial` point below `nll`, with its gradient. Return its -log L and the step's length: 0 if none is."""
    search, state = work.search, work.state
    length, to_bound = _lengths(search, x, layout.parameters.init, layout.parameters.step)
    set_scaled(search.expected, 1.0, state.expected)
    shortened, bends, is_lifted = 0, 0 if may_bend and length > 1e-3 else _MOST_BENDS, False
    unbent = np.inf  # the rise before a bend at this length
    while shortened < 40:
        promised = _move(search, x, length, search.trial)
        reached = value(layout, state, data, search.trial, search.trial_gradient)
        rise = reached - nll
        emptied = unexplained(layout.rows, data, state.expected) if rise < 0 else 0
        if emptied and emptied > unexplained(layout.rows, data, search.expected):
            rise = np.inf  # where a formula is clipped, no slope would lead back
        if promised < 0 and rise <= 1e-4 * promised:
            complete_gradient(layout, state, search.trial, search.trial_gradient)
            return reached, length
        if not is_lifted and _lift(layout, state, search, data, length):
            is_lifted = True
            continue
        fraction = _fraction_to_wall(layout.rows, data, search.expected, state.expected)
        if bends < _MOST_BENDS and promised < 0 and rise < min(unbent / 3, _FAR_UP * -promised):
            _bend(layout, work, data, x, length)
            bends, unbent = bends + 1, rise
            continue
        if abs(rise / unbent - 1) < 0.3:  # this is no valley
            bends = _MOST_BENDS
        if not rise < unbent or bends == _MOST_BENDS:
            fill(search.bend, 0.0)
        # Aim at the obstacle, so that the next Hessian feels it; else at the minimum of a parabola.
        if fraction > 0.95 or shortened > 2:
            fraction = min(promised / (2 * (promised - rise)), 0.5)
        least = 0.1 if bends == _MOST_BENDS else 0.35  # a valley's side rises as the fourth power
        fraction = fraction if fraction > least else least  # also where it is NaN
        length = to_bound if to_bound < length and (shortened or to_bound > length / 100) else fraction * length
        shortened, unbent, is_lifted = shortened + 1, np.inf, shortened > 2
    return nll, 0.0


@kernel
def accept(search: Search, x: Array, remembered: int) -> bool:
    """Go to the trial point and remember the step. Say whether it showed the upward curvature that L-BFGS needs."""
    moved, changed = search.moves[remembered], search.gradient_changes[remembered]
    for i in range(len(x)):
        moved[i] = search.trial[i] - x[i] if search.low[i] < search.high[i] else 0.0
    for i in range(len(x)):
        changed[i] = search.trial_gradient[i] - search.gradient[i]
    slope_before, search.overlaps[remembered] = dot(moved, search.gradient), dot(moved, changed)
    set_scaled(x, 1.0, search.trial)
    set_scaled(search.gradient, 1.0, search.trial_gradient)
    return search.overlaps[remembered] > -0.01 * slope_before
