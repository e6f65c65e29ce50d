"""The derivatives of formulas and shapes.

The gradient of -ln L takes one pass backwards, which gives each step its adjoint. For the Hessian a pass forwards gives
each step its gradient, in its own few parameters alone. With these, a step c = f(a, b) adds

    sum over elements of adjoint_c (f_aa ∇a ∇aᵀ + f_ab (∇a ∇bᵀ + ∇b ∇aᵀ) + f_bb ∇b ∇bᵀ),

and the rest of the Hessian comes from the gradients of the results (Griewank and Walther, Evaluating Derivatives).
"""

from limitscan.likelihood.arrays import Derivatives, Hessian, Tape, TapeState
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.tape import CHOOSE, CONSTANT, CONVOLVE, INPUT, LINEAR, STACK, chosen
from limitscan.likelihood.kernels.tiles import add_symmetric
from limitscan.likelihood.kernels.vectors import (
    add_convolution,
    add_correlation,
    add_product,
    add_sparse,
    add_sparse_transposed,
    add_spread,
    fill,
    product,
    span,
)
from limitscan.model.spec import Array


@inline
def list_of(tape: Tape, step: int) -> slice:
    """Return where a step's parameters are."""
    return slice(tape.parameter_first[step], tape.parameter_first[step] + tape.parameter_count[step])


@inline
def _size(tape: Tape, step: int) -> int:
    return tape.value_start[step + 1] - tape.value_start[step]


@inline
def slopes_of(tape: Tape, step: int, position: int) -> slice:
    """Return where the derivatives of a step's elements by the parameter at this position in its list are."""
    start = tape.gradient_start[step] + position * _size(tape, step)
    return slice(start, start + _size(tape, step))


@inline
def _partial(derivatives: Derivatives, k: int, state: TapeState) -> Array:
    return state.value[derivatives.first[k] : derivatives.end[k]]


@inline
def _is_passed_over(tape: Tape, step: int, k: int, x: Array) -> bool:
    return tape.operation[step] == CHOOSE and tape.slopes.other[k] != chosen(tape, step, x)


@inline
def adjoint_of(tape: Tape, step: int, state: TapeState) -> Array:
    """Return a step's adjoint, to add to. It is cleared only now, while it is about to be in the processor's cache."""
    adjoint = state.adjoint[span(tape.value_start, step)]
    if not state.is_reached[step]:
        state.is_reached[step], adjoint[0] = 1.0, 0.0
        fill(adjoint[1:], 0.0)
    return adjoint


@kernel
def _hand_back(tape: Tape, step: int, k: int, state: TapeState) -> None:
    operation, slopes = tape.operation[step], tape.slopes
    target, source = adjoint_of(tape, slopes.argument[k], state), state.adjoint[span(tape.value_start, step)]
    if operation == LINEAR:
        index, weights = tape.entry[span(tape.entry_start, step)], tape.number[span(tape.number_start, step)]
        add_sparse_transposed(target, index, weights, source)
    elif operation == CONVOLVE and slopes.other[k] == 0:
        add_spread(target, source, _partial(slopes, k, state))
    elif operation == CONVOLVE:
        add_correlation(target, source, _partial(slopes, k, state))
    else:
        add_product(
            target,
            source[slopes.other[k] :][: len(target)] if operation == STACK else source,
            _partial(slopes, k, state),
        )


@kernel
def chain_gradient(tape: Tape, x: Array, state: TapeState, gradient: Array) -> None:
    """Hand the adjoints of the shapes, of the terms and of the formulas' slots back to the parameters."""
    slopes, adjoints, start, is_reached = tape.slopes, state.adjoint, tape.value_start, state.is_reached
    for k in range(len(tape.result_step)):
        if gradient[tape.result_slot[k]]:
            adjoint_of(tape, tape.result_step[k], state)[0] += gradient[tape.result_slot[k]]
    for k in range(len(tape.term_step)):
        adjoint_of(tape, tape.term_step[k], state)[0] += 1.0
    for step in range(len(tape.operation) - 1, -1, -1):
        if not is_reached[step] or state.is_resting[step]:
            continue
        if tape.operation[step] == INPUT:
            gradient[tape.input_slot[step]] += adjoints[start[step]]
        elif tape.operation[step] < CONSTANT and _size(tape, step) == 1:
            for k in range(slopes.start[step], slopes.start[step + 1]):
                argument, change = slopes.argument[k], product(adjoints[start[step]], state.value[slopes.first[k]])
                adjoints[start[argument]] = change + (adjoints[start[argument]] if is_reached[argument] else 0.0)
                is_reached[argument] = 1.0
        else:
            for k in range(slopes.start[step], slopes.start[step + 1]):
                if not _is_passed_over(tape, step, k, x):
                    _hand_back(tape, step, k, state)


@kernel
def fill_gradients(tape: Tape, x: Array, state: TapeState, hessian: Hessian) -> None:
    """Bring each step's derivatives by its parameters up to date."""
    gradients, slopes = hessian.tape_gradient, tape.slopes
    for step in range(len(tape.operation)):
        if not (tape.parameter_count[step] and state.needed[step]) or hessian.tape_changed[step] == state.changed[step]:
            continue
        hessian.tape_changed[step] = state.changed[step]
        operation, own, of_step = (
            tape.operation[step],
            tape.parameter[list_of(tape, step)],
            gradients[span(tape.gradient_start, step)],
        )
        fill(of_step, 1.0 if operation == INPUT else 0.0)
        for k in range(slopes.start[step], slopes.start[step + 1]):
            argument, factor, here = slopes.argument[k], _partial(slopes, k, state), 0
            theirs, is_scalar = (
                tape.parameter[list_of(tape, argument)],
                operation < CONSTANT and len(of_step) == len(own),
            )
            for there in range(0 if _is_passed_over(tape, step, k, x) else len(theirs)):
                while own[here] != theirs[there]:
                    here += 1
                if is_scalar:
                    of_step[here] += product(gradients[tape.gradient_start[argument] + there], factor[0])
                    continue
                target, source = gradients[slopes_of(tape, step, here)], gradients[slopes_of(tape, argument, there)]
                if operation == LINEAR:
                    index, weights = (
                        tape.entry[span(tape.entry_start, step)],
                        tape.number[span(tape.number_start, step)],
                    )
                    add_sparse(target, index, weights, source)
                elif operation == CONVOLVE:
                    add_convolution(
                        target, factor if slopes.other[k] else source, source if slopes.other[k] else factor
                    )
                else:
                    add_product(
                        target[slopes.other[k] :][: len(source)] if operation == STACK else target, source, factor
                    )


@kernel
def _add_pairs(tape: Tape, step: int, k: int, state: TapeState, hessian: Hessian) -> None:
    """Add the part of one second derivative of a step."""
    curvatures, gradients, adjoint = tape.curvatures, hessian.tape_gradient, state.adjoint[span(tape.value_start, step)]
    a, b, is_mixed = curvatures.argument[k], curvatures.other[k] // 2, curvatures.other[k] % 2
    weights, weighted = hessian.tape_scratch[0][: len(adjoint)], hessian.tape_scratch[1][: _size(tape, b)]
    fill(weights, 0.0)
    add_product(weights, adjoint, _partial(curvatures, k, state))
    of_a, of_b = tape.parameter[list_of(tape, a)], tape.parameter[list_of(tape, b)]
    for i in range(len(of_a)):
        fill(weighted, 0.0)
        if tape.operation[step] == CONVOLVE:
            add_correlation(weighted, adjoint, gradients[slopes_of(tape, a, i)])
        else:
            add_product(weighted, weights, gradients[slopes_of(tape, a, i)])
        for j in range(len(of_b) if is_mixed else i + 1):
            slopes, total = gradients[slopes_of(tape, b, j)], 0.0
            for element in range(len(weighted)):
                total += product(weighted[element], slopes[element])
            add_symmetric(hessian, of_a[i], of_b[j], total if is_mixed or i != j else total / 2)


@inline
def _add_scalar_pairs(tape: Tape, step: int, k: int, state: TapeState, hessian: Hessian) -> None:
    """Do as `_add_pairs` where every step is one number, as in the thousands that a card's formulas can have."""
    a, b, is_mixed = tape.curvatures.argument[k], tape.curvatures.other[k] // 2, tape.curvatures.other[k] % 2
    of_a, of_b = tape.parameter[list_of(tape, a)], tape.parameter[list_of(tape, b)]
    weight = product(state.adjoint[tape.value_start[step]], state.value[tape.curvatures.first[k]])
    by_a, by_b = hessian.tape_gradient[tape.gradient_start[a] :], hessian.tape_gradient[tape.gradient_start[b] :]
    for i in range(len(of_a)):
        weighted = product(weight, by_a[i])
        for j in range(len(of_b) if is_mixed else i + 1):
            add_symmetric(hessian, of_a[i], of_b[j], product(weighted, by_b[j]) * (1.0 if is_mixed or i != j else 0.5))


@kernel
def chain_hessian(tape: Tape, state: TapeState, hessian: Hessian) -> None:
    """Add the steps' curvature."""
    for step in range(len(tape.operation)):
        if state.is_reached[step] and not state.is_resting[step]:
            for k in range(tape.curvatures.start[step], tape.curvatures.start[step + 1]):
                if tape.operation[step] >= CONSTANT or _size(tape, step) > 1:
                    _add_pairs(tape, step, k, state, hessian)
                elif state.value[tape.curvatures.first[k]] != 0:
                    _add_scalar_pairs(tape, step, k, state, hessian)
