"""The values of formulas and shapes. A step runs only if the discrete choices need it and an argument has changed."""

from math import inf, isfinite

from limitscan.likelihood.arrays import OPERATIONS, Tape, TapeState
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.operations import (
    ABS,
    ADD,
    EQUAL,
    EXP,
    LESS,
    LOG,
    MAX,
    MIN,
    MUL,
    ONLY_IF,
    SUB,
    Surface,
    operate,
    piecewise,
    rounded_off,
)
from limitscan.likelihood.kernels.vectors import add_convolution, add_product, add_sparse, fill, set_scaled, span
from limitscan.model.spec import Array

INPUT, CONSTANT, DOT, LINEAR, STACK, CONVOLVE, CHOOSE, PIECEWISE = map(
    OPERATIONS.index, ("input", "constant", "dot", "linear", "stack", "convolve", "choose", "piecewise")
)


@inline
def chosen(tape: Tape, step: int, x: Array) -> int:
    """Return the position among a choice's arguments of the one that is taken."""
    arguments = tape.argument[span(tape.argument_start, step)]
    return min(max(int(x[tape.input_slot[arguments[0]]] + 1.5), 1), len(arguments) - 1)


@inline
def _finite(partial: float) -> float:
    return partial if isfinite(partial) else 0.0


@inline
def _store(surface: Surface, i: int, result: Array, partials: Array) -> None:
    n, result[i] = len(result), surface[0]
    if len(partials) >= n:
        partials[i] = _finite(surface[1])
    if len(partials) > n:
        partials[n + i] = _finite(surface[2])
    if len(partials) > 2 * n:
        partials[2 * n + i], partials[3 * n + i] = _finite(surface[3]), _finite(surface[4])
        partials[4 * n + i] = _finite(surface[5])


@kernel
def _loop(operation: int, a: Array, b: Array, result: Array, partials: Array) -> None:
    for i in range(len(result)):
        _store(operate(operation, a[i * (len(a) > 1)], b[i * (len(b) > 1)]), i, result, partials)


@kernel
def _kink(operation: int, step: int, a: Array, b: Array, result: Array, partials: Array, state: TapeState) -> None:
    """Note a kink's scale the first time. Round it off if that is asked for."""
    if not state.kink_scale[step]:
        distance = 0.0
        for i in range(len(result)):
            distance += abs(a[i * (len(a) > 1)] - (0.0 if operation == ABS else b[i * (len(b) > 1)]))
        state.kink_scale[step] = distance / len(result) if 0 < distance < inf else 1.0
    width = state.softness[0] * state.kink_scale[step]
    for i in range(len(result) if width else 0):
        _store(rounded_off(operation, a[i * (len(a) > 1)], b[i * (len(b) > 1)], width), i, result, partials)


@inline
def _clip_loop(operation: int, a: Array, b: Array, result: Array, partials: Array) -> None:
    """The second derivatives stay 0."""
    by_a, by_b, bound = partials[: len(result)], partials[2 * len(result) :], b[0]
    for i in range(len(result)):
        result[i], by_a[i], _, by_b[i], _, _ = operate(operation, a[i], bound)


@inline
def _simple_loop(operation: int, a: Array, b: Array, result: Array) -> None:
    """Without strides or derivatives to store, the compiler can vectorise."""
    first, second = a[0], b[0]
    if len(a) < len(b):
        for i in range(len(result)):
            result[i] = operate(operation, first, b[i])[0]
    elif len(b) < len(a):
        for i in range(len(result)):
            result[i] = operate(operation, a[i], second)[0]
    else:
        for i in range(len(result)):
            result[i] = operate(operation, a[i], b[i])[0]


@kernel
def _by_element(operation: int, a: Array, b: Array, result: Array, partials: Array) -> None:
    """The commonest operations are named, so that the compiler makes a loop for each."""
    if operation == MUL:
        _simple_loop(MUL, a, b, result)
    elif operation == ADD:
        _simple_loop(ADD, a, b, result)
    elif operation == SUB:
        _simple_loop(SUB, a, b, result)
    elif operation == EXP:
        for i in range(len(result)):
            result[i] = operate(EXP, a[i], 0.0)[0]
    elif operation == LESS:
        _simple_loop(LESS, a, b, result)
    elif operation == EQUAL:
        _simple_loop(EQUAL, a, b, result)
    elif operation == ONLY_IF:
        _simple_loop(ONLY_IF, a, b, result)
        for i in range(len(partials)):
            partials[i] = b[i if len(b) > 1 else 0] != 0
    elif operation == MIN and len(b) == 1 and len(partials):
        _clip_loop(MIN, a, b, result, partials)
    elif operation == MAX and len(b) == 1 and len(partials):
        _clip_loop(MAX, a, b, result, partials)
    elif operation == LOG:
        slopes, curvatures = partials[: len(result)], partials[len(result) :]
        for i in range(len(result)):
            result[i] = operate(LOG, a[i], 0.0)[0]
        for i in range(len(slopes)):
            surface = operate(LOG, a[i], 0.0)
            slopes[i], curvatures[i] = _finite(surface[1]), _finite(surface[2])
    else:
        _loop(operation, a, b, result, partials)


@kernel
def _compute(tape: Tape, step: int, x: Array, state: TapeState) -> None:
    operation, arguments, values = tape.operation[step], tape.argument[span(tape.argument_start, step)], state.value
    result, partials = values[span(tape.value_start, step)], values[span(tape.partial_start, step)]
    a, b = values[span(tape.value_start, arguments[0])], values[span(tape.value_start, arguments[len(arguments) - 1])]
    if operation < CONSTANT:
        _by_element(operation, a, b, result, partials)
        if operation in (MIN, MAX, ABS) and len(partials) and (state.softness[0] or not state.kink_scale[step]):
            _kink(operation, step, a, b, result, partials, state)
        return
    fill(result, 0.0)
    if operation == DOT:
        add_product(result, a, b)
    elif operation == LINEAR:
        index, weights = tape.entry[span(tape.entry_start, step)], tape.number[span(tape.number_start, step)]
        add_sparse(result, index, weights, a)
    elif operation == CONVOLVE:
        add_convolution(result, a, b)
    elif operation == CHOOSE:
        add_product(result, values[:1], values[span(tape.value_start, arguments[chosen(tape, step, x)])])
    elif operation == STACK:
        for k in range(len(arguments)):
            piece = values[span(tape.value_start, arguments[k])]
            set_scaled(result[: len(piece)], 1.0, piece)
            result = result[len(piece) :]
    else:
        for i in range(len(result)):
            result[i], slope, curvature = piecewise(a[i], values[span(tape.value_start, arguments[1])], b)
            if len(partials):
                partials[i], partials[len(result) + i] = slope, curvature


@inline
def _mark_needed(tape: Tape, x: Array, state: TapeState) -> None:
    fill(state.needed, 0.0)
    for k in range(len(tape.root_step)):
        state.needed[tape.root_step[k]] = 1.0
    for step in range(len(tape.operation) - 1, -1, -1):
        if state.needed[step]:
            arguments, taken = (
                tape.argument[span(tape.argument_start, step)],
                chosen(tape, step, x) if tape.operation[step] == CHOOSE else 0,
            )
            for position in range(len(arguments)):
                if taken == 0 or position == 0 or position == taken:
                    state.needed[arguments[position]] = 1.0


@kernel
def run_tape(tape: Tape, x: Array, state: TapeState) -> float:
    """Bring the steps' values up to date, and put formulas' results in `x`. Return the sum of the terms of -ln L."""
    state.clock[0] += 1
    now, must_mark = state.clock[0], state.clock[0] == 1
    for k in range(len(tape.choice_step)):
        step = tape.choice_step[k]
        index = tape.argument[tape.argument_start[step]]
        must_mark |= state.value[tape.value_start[index]] != x[tape.input_slot[index]] and state.needed[step] != 0
    if must_mark:
        _mark_needed(tape, x, state)
    for step in range(len(tape.operation)):
        if not state.needed[step]:
            continue
        if tape.operation[step] == INPUT:
            if state.value[tape.value_start[step]] != x[tape.input_slot[step]] or state.changed[step] == 0:
                state.value[tape.value_start[step]], state.changed[step] = x[tape.input_slot[step]], now
        elif tape.operation[step] == CONSTANT:
            if state.changed[step] == 0:
                set_scaled(state.value[span(tape.value_start, step)], 1.0, tape.number[span(tape.number_start, step)])
                state.changed[step] = now
        else:
            first, end, operation = tape.argument_start[step], tape.argument_start[step + 1], tape.operation[step]
            a, b, start = tape.argument[first], tape.argument[end - 1], tape.value_start
            newest = max(state.changed[a], state.changed[b])
            for k in range(first + 1, end - 1):
                newest = max(newest, state.changed[tape.argument[k]])
            if newest <= state.changed[step]:
                continue
            state.changed[step] = now
            if operation <= MUL and start[step + 1] - start[step] == 1:  # most steps of formulas
                u, v = state.value[start[a]], state.value[start[b]]
                state.value[start[step]] = u * v if operation == MUL else u + v if operation == ADD else u - v
            else:
                _compute(tape, step, x, state)
    for k in range(len(tape.result_step)):
        x[tape.result_slot[k]] = state.value[tape.value_start[tape.result_step[k]]]
    total = 0.0
    for k in range(len(tape.term_step)):
        total += state.value[tape.value_start[tape.term_step[k]]]
    return total
