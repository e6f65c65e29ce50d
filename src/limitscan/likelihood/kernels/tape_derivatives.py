"""The derivatives of formulas and shapes.

The gradient of -ln L takes one pass backwards, which gives each step its adjoint. For the Hessian a pass forwards gives
each step its gradient, in its own few parameters alone. With these, a step c = f(a, b) adds

    sum over elements of adjoint_c (f_aa ∇a ∇aᵀ + f_ab (∇a ∇bᵀ + ∇b ∇aᵀ) + f_bb ∇b ∇bᵀ),

and the rest of the Hessian comes from the gradients of the results (Griewank and Walther, Evaluating Derivatives).
"""

from limitscan.likelihood.arrays import Hessian, Tape, TapeState
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.operations import ADD, EXP, MUL, ONLY_IF, SUB
from limitscan.likelihood.kernels.tape import (
    CHOOSE,
    CONVOLVE,
    DOT,
    INPUT,
    LINEAR,
    STACK,
    chosen,
)
from limitscan.likelihood.kernels.tiles import add_symmetric
from limitscan.likelihood.kernels.vectors import (
    add_convolution,
    add_correlation,
    add_product,
    add_sparse,
    add_sparse_transposed,
    add_spread,
    fill,
    span,
)
from limitscan.model.spec import Array

_BY_A, _BY_A_TWICE, _BY_B, _BY_BOTH, _BY_B_TWICE = range(5)  # the order of a step's stored derivatives


@inline
def list_of(tape: Tape, step: int) -> slice:
    """Return where a step's parameters are."""
    return slice(tape.parameter_first[step], tape.parameter_first[step] + tape.parameter_count[step])


@inline
def _argument(tape: Tape, step: int, position: int) -> int:
    return tape.argument[tape.argument_start[step] + position]


@inline
def _size(tape: Tape, step: int) -> int:
    return tape.value_start[step + 1] - tape.value_start[step]


@inline
def slopes_of(tape: Tape, step: int, position: int) -> slice:
    """Return where the derivatives of a step's elements by the parameter at this position in its list are."""
    start = tape.gradient_start[step] + position * _size(tape, step)
    return slice(start, start + _size(tape, step))


@inline
def _is_live(tape: Tape, step: int, state: TapeState) -> bool:
    return bool(tape.parameter_count[step] > 0 and state.needed[step] != 0)


@inline
def _partial(tape: Tape, step: int, which: int) -> slice:
    """Return where among the values one derivative of an operation on elements is. It is empty where it is 0."""
    operation, one, none = tape.operation[step], slice(0, 1), slice(0, 0)
    is_first = which in (_BY_A, _BY_B)
    if operation in (ADD, SUB):
        return none if not is_first else slice(1, 2) if operation == SUB and which == _BY_B else one
    if operation in (MUL, DOT):
        other = _argument(tape, step, 1 if which == _BY_A else 0)
        return span(tape.value_start, other) if is_first else one if which == _BY_BOTH else none
    if operation == EXP:
        return span(tape.value_start, step) if which < _BY_B else none
    start = tape.partial_start[step] + which * _size(tape, step)
    return slice(start, start + _size(tape, step)) if start < tape.partial_start[step + 1] else none


@inline
def _contributes(tape: Tape, step: int, position: int, x: Array) -> bool:
    """Say whether a step has a slope through one of its arguments."""
    if tape.parameter_count[_argument(tape, step, position)] == 0:
        return False
    if tape.operation[step] == CHOOSE:
        return position == chosen(tape, step, x)
    return bool(tape.operation[step] != ONLY_IF or position == 0)


@inline
def _factor(tape: Tape, step: int, position: int) -> slice:
    """Return where the values are that a change in one argument is multiplied by, or convolved with."""
    operation = tape.operation[step]
    if operation == CONVOLVE:
        return span(tape.value_start, _argument(tape, step, 1 - position))
    if operation in (STACK, CHOOSE, LINEAR):
        return slice(0, 1)
    return _partial(tape, step, _BY_B if position else _BY_A)


@kernel
def clear_adjoints(tape: Tape, state: TapeState) -> None:
    for step in range(len(tape.operation)):
        if _is_live(tape, step, state):
            fill(state.adjoint[span(tape.value_start, step)], 0.0)


@kernel
def chain_gradient(tape: Tape, x: Array, state: TapeState, gradient: Array) -> None:
    """Hand the adjoints of the shapes, of the terms and of the formulas' slots back to the parameters."""
    for k in range(len(tape.result_step)):
        state.adjoint[tape.value_start[tape.result_step[k]]] += gradient[tape.result_slot[k]]
    for k in range(len(tape.term_step)):
        state.adjoint[tape.value_start[tape.term_step[k]]] += 1.0
    for step in range(len(tape.operation) - 1, -1, -1):
        if not _is_live(tape, step, state):
            continue
        operation, arguments = tape.operation[step], tape.argument[span(tape.argument_start, step)]
        adjoint, offset = state.adjoint[span(tape.value_start, step)], 0
        if operation == INPUT:
            gradient[tape.input_slot[step]] += adjoint[0]
        for position in range(len(arguments)):
            target = state.adjoint[span(tape.value_start, arguments[position])]
            source = adjoint[offset : offset + len(target)] if operation == STACK else adjoint
            offset += len(target)
            if not _contributes(tape, step, position, x):
                continue
            factor = state.value[_factor(tape, step, position)]
            if operation == LINEAR:
                index, weights = tape.entry[span(tape.entry_start, step)], tape.number[span(tape.number_start, step)]
                add_sparse_transposed(target, index, weights, source)
            elif operation == CONVOLVE and position == 0:
                add_spread(target, source, factor)
            elif operation == CONVOLVE:
                add_correlation(target, source, factor)
            else:
                add_product(target, source, factor)


@kernel
def fill_gradients(tape: Tape, x: Array, state: TapeState, hessian: Hessian) -> None:
    """Bring each step's derivatives by its parameters up to date."""
    gradients = hessian.tape_gradient
    for step in range(len(tape.operation)):
        if not _is_live(tape, step, state) or hessian.tape_changed[step] == state.changed[step]:
            continue
        hessian.tape_changed[step] = state.changed[step]
        operation, arguments, own = (
            tape.operation[step],
            tape.argument[span(tape.argument_start, step)],
            tape.parameter[list_of(tape, step)],
        )
        fill(gradients[span(tape.gradient_start, step)], 1.0 if operation == INPUT else 0.0)
        end = 0
        for position in range(len(arguments)):
            argument = arguments[position]
            start, end = end, end + _size(tape, argument)
            if not _contributes(tape, step, position, x):
                continue
            factor, theirs, here = (
                state.value[_factor(tape, step, position)],
                tape.parameter[list_of(tape, argument)],
                0,
            )
            for there in range(len(theirs)):
                while own[here] != theirs[there]:
                    here += 1
                target, source = gradients[slopes_of(tape, step, here)], gradients[slopes_of(tape, argument, there)]
                if operation == LINEAR:
                    index, weights = (
                        tape.entry[span(tape.entry_start, step)],
                        tape.number[span(tape.number_start, step)],
                    )
                    add_sparse(target, index, weights, source)
                elif operation == CONVOLVE:
                    add_convolution(target, factor if position else source, source if position else factor)
                else:
                    add_product(target[start:end] if operation == STACK else target, source, factor)


@inline
def _add_pairs(tape: Tape, step: int, which: int, a: int, b: int, state: TapeState, hessian: Hessian) -> None:
    """Add the part of one second derivative of a step, which is by its arguments a and b."""
    adjoint, is_convolution = state.adjoint[span(tape.value_start, step)], tape.operation[step] == CONVOLVE
    partial = adjoint if is_convolution else state.value[_partial(tape, step, which)]
    if len(partial) == 0:
        return
    if _size(tape, a) < _size(tape, b):  # the sum over elements is then taken once for each parameter of the vector
        a, b = b, a
    weights, weighted = hessian.tape_scratch[0][: len(adjoint)], hessian.tape_scratch[1][: _size(tape, b)]
    fill(weights, 0.0)
    add_product(weights, adjoint, partial)
    of_a, of_b, total = tape.parameter[list_of(tape, a)], tape.parameter[list_of(tape, b)], hessian.tape_scratch[2][1:2]
    for i in range(len(of_a)):
        fill(weighted, 0.0)
        if is_convolution:
            add_correlation(weighted, adjoint, hessian.tape_gradient[slopes_of(tape, a, i)])
        else:
            add_product(weighted, weights, hessian.tape_gradient[slopes_of(tape, a, i)])
        for j in range(len(of_b) if which == _BY_BOTH else i + 1):
            total[0] = 0.0
            add_product(total, weighted, hessian.tape_gradient[slopes_of(tape, b, j)])
            add_symmetric(hessian, of_a[i], of_b[j], total[0] / 2 if which != _BY_BOTH and i == j else total[0])


@kernel
def chain_hessian(tape: Tape, state: TapeState, hessian: Hessian) -> None:
    """Add the steps' curvature."""
    for step in range(len(tape.operation)):
        operation, arguments = tape.operation[step], tape.argument[span(tape.argument_start, step)]
        is_linear = operation in (INPUT, LINEAR, STACK, CHOOSE)
        if is_linear or not _is_live(tape, step, state):
            continue
        for which in (_BY_A_TWICE, _BY_BOTH, _BY_B_TWICE):
            a, b = (
                arguments[len(arguments) - 1 if which == _BY_B_TWICE else 0],
                arguments[0 if which == _BY_A_TWICE else len(arguments) - 1],
            )
            if tape.parameter_count[a] and tape.parameter_count[b] and (operation != CONVOLVE or which == _BY_BOTH):
                _add_pairs(tape, step, which, a, b, state, hessian)
