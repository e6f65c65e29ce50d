"""The likelihood's entry points from Python."""

from limitscan.likelihood.arrays import Hessian, Indices, Layout, State
from limitscan.likelihood.kernels.compiler import entry_point
from limitscan.likelihood.kernels.gradient import complete_gradient
from limitscan.likelihood.kernels.hessian import fill_hessian
from limitscan.likelihood.kernels.terms import pack
from limitscan.likelihood.kernels.value import value
from limitscan.likelihood.kernels.vectors import set_scaled
from limitscan.model.spec import Array


@entry_point
def evaluate(layout: Layout, state: State, data: Array, x: Array, scratch: Array, nll: Array, expected: Array) -> None:
    """Fill -log L and the expected yields for each row of `x`, with the same row of `data` or with its only one."""
    for i in range(len(x)):
        nll[i] = value(layout, state, data[i % len(data)], x[i], scratch)
        set_scaled(expected[i % len(expected)], 1.0, state.expected)


@entry_point
def differentiate(layout: Layout, state: State, hessian: Hessian, data: Array, x: Array, gradient: Array) -> None:
    value(layout, state, data, x, gradient)
    complete_gradient(layout, state, x, gradient)
    fill_hessian(layout, state, x, hessian)


@entry_point
def pack_terms(
    item_start: Indices,
    term_start: Indices,
    functions: Indices,
    given: Array,
    scratch: Indices,
    start: Indices,
    basis: Indices,
    packed: Array,
) -> None:
    pack(item_start, term_start, functions, given, scratch, start, basis, packed)
