"""A model as flat arrays, and the scratch space that the kernels evaluate it in.

The parameter vector is laid out as

    floating global parameters | mu | fixed and discrete parameters, and formulas' results | per-bin parameters

where mu is the parameter of interest. The first three parts are the *dense* slots. A *row* is one bin of one channel,
and a *cell* is one sample in one row. A data vector holds the rows' observations and then one auxiliary measurement
for each parameter.
An array named `*_start` has one more entry than items: item i owns the range from entry i to entry i + 1.
"""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from limitscan.model.spec import Array, Operation, VectorOperation

Indices: TypeAlias = NDArray[np.uint32]  # unsigned, which spares numba its test for negative indices

UNCONSTRAINED, GAUSSIAN, POISSON, UNIFORM = range(4)
LINEAR, CLIPPED, LOG, PEAK, SHAPE = range(5)
OPERATIONS = (*get_args(Operation), *get_args(VectorOperation), "input")
PEAK_SHAPES = ("gaussian", "crystal_ball", "breit_wigner", "voigt")
PEAK_CONSTANTS = 6


def indices(values: Iterable[int]) -> Indices:
    return np.fromiter(values, np.uint32)


def starts(lengths: Iterable[int]) -> Indices:
    return indices(accumulate(lengths, initial=0))


class Parameters(NamedTuple):
    n_global: int  # mu is the last of these
    n_dense: int
    init: Array
    low: Array
    high: Array  # equal to `low` for whatever is not fitted
    step: Array  # a typical change: the width of the constraint, where there is one
    constraint: Indices
    width: Array  # a Gaussian's sigma, or the rate of a Poisson constraint
    width_below: Array


class Tape(NamedTuple):
    """Formulas and shapes as *steps*, each a scalar or a vector computed from earlier ones (see `spec.Step`)."""

    operation: Indices
    argument_start: Indices
    argument: Indices
    value_start: Indices
    number_start: Indices
    number: Array
    entry_start: Indices
    entry: Indices  # the `indices` of matrices
    input_slot: Indices
    parameter_first: Indices  # steps share their lists
    parameter_count: Indices
    parameter: Indices  # ascending: the slots of the floating parameters in which a step has a slope
    partial_start: Indices  # of its stored derivatives: by its first argument, that twice, its second, both, that twice
    gradient_start: Indices
    result_step: Indices  # the formulas that samples use otherwise than in a shape
    result_slot: Indices
    choice_step: Indices
    term_step: Indices  # which are added to -ln L
    root_step: Indices  # results, terms and shapes


class Templates(NamedTuple):
    """Each sample's cells are its yields, moved by a sum of coefficients times basis functions.

    Basis function i belongs to the slot x = i % n_dense. The first n_dense are x itself, and each further set is
    x * h(steepness * x) for one entry of `steepness`.
    """

    steepness: Array
    first_row: Indices
    cell_start: Indices
    link: Indices
    area: Array  # what a normalised template sums to; otherwise 0
    term_start: Indices
    term_basis: Indices
    term_slot: Indices
    coefficient_start: Indices
    coefficient: Array  # by sample, cell and term
    yields: Array
    floor: Array  # by cell: a template below this is not physical
    shape_step: Indices
    peak_shape: Indices
    peak_constants: Array  # (samples, PEAK_CONSTANTS)
    peak_start: Indices
    peak_low: Array
    peak_high: Array


class Norms(NamedTuple):
    """Each sample's normalisation: plain scales, times exp(sum of coefficients * basis), times `code4` factors."""

    scale_start: Indices
    scale_slot: Indices
    log_start: Indices
    log_basis: Indices
    log_coefficient: Array
    factor_start: Indices
    factor_slot: Indices
    factor_curve: Array  # (8, factors): the coefficients of x to x^6, then the slopes of the logarithm outside +-1


class Rows(NamedTuple):
    """The bins, and the per-bin parameters (*locals*), each acting on some cells (its *members*) of one row."""

    weight: Array
    sigma: Array  # 0 in a Poisson row
    channel_row_start: Indices
    channel_sample_start: Indices
    channel_is_long: Indices  # see `kernels/long_channels.py`
    local_start: Indices
    local_row: Indices
    local_is_shift: Indices
    member_start: Indices
    member_sample: Indices
    member_cell: Indices
    member_error: Array


class Layout(NamedTuple):
    parameters: Parameters
    tape: Tape
    templates: Templates
    norms: Norms
    rows: Rows


class TapeState(NamedTuple):
    clock: Array  # one number, which counts the evaluations
    changed: Array  # by step: when it was last computed
    needed: Array  # by step: 1 if the present choices use it
    value: Array  # 1 and -1, which are the derivatives of sums; the steps' values; and their stored derivatives
    adjoint: Array


class State(NamedTuple):
    """What one evaluation leaves behind for the derivatives. An *adjoint* is the derivative of -ln L by a quantity."""

    tape: TapeState
    basis: Array
    basis_slope: Array
    basis_curvature: Array
    basis_adjoint: Array
    terms: Array  # scratch, as long as the longest list of terms
    factor_x: Array
    factor_slope: Array  # of the logarithm
    template: Array
    template_slope: Array  # of the link
    template_curvature: Array
    template_adjoint: Array
    template_sum: Array
    peak_curvature: Array  # (peak cells, 3): by position twice, both, width twice
    peak_at: Array  # (samples, 2): the position and width at which a peak was last evaluated
    gamma: Array  # by cell: the product of its per-bin factors
    norm: Array
    norm_unscaled: Array  # without the plain scales, which can be 0
    norm_adjoint: Array
    local_effect: Array  # the derivative of its row's expectation by a local
    member_share: Array  # the derivative of a shift's width by a member's normalisation
    expected: Array
    row_adjoint: Array
    row_curvature: Array
    constraint_curvature: Array


class Hessian(NamedTuple):
    """Second derivatives: a dense block (lower triangle), a small block for each row's locals, and their coupling."""

    dense: Array
    coupling: Array  # (locals, dense slots)
    blocks: Array  # (locals, most locals in one row)
    norm_gradient: Array  # from here on, scratch: first by sample and dense slot
    log_gradient: Array
    partner: Array
    cell_gradient: Array
    row_gradient: Array
    vector: Array
    queue_left: Array  # outer products that wait to be added to `dense` together
    queue_right: Array
    queue_length: Indices
    tape_gradient: Array  # by step, parameter in its list and element
    tape_changed: Array  # by step: the `changed` that its gradient belongs to
    tape_scratch: Array
    columns: Array  # of a long channel, in one block of its rows. The last is scratch
    column_of_slot: Indices  # or 0
    gram: Array


QUEUE = 8
BLOCK = 256  # rows of a long channel, so that its columns stay in the processor's cache
LANES = 16  # rows of matrices are padded to a multiple of this, so that vectorised loops have no remainder


def new_state(layout: Layout) -> State:
    parameters, tape, templates, norms, rows = layout
    n_basis = parameters.n_dense * (1 + len(templates.steepness))
    n_cells, n_samples, n_rows = len(templates.yields), len(templates.link), len(rows.weight)
    (changed, needed), values = np.zeros((2, len(tape.operation))), np.zeros(tape.partial_start[-1])
    values[:2] = 1, -1
    return State(
        TapeState(np.zeros(1), changed, needed, values, np.zeros(tape.value_start[-1])),
        *np.zeros((4, n_basis)),
        np.zeros(len(templates.term_basis)),
        *np.zeros((2, len(norms.factor_slot))),
        *np.zeros((4, n_cells)),
        np.zeros(n_samples),
        np.zeros((len(templates.peak_low), 3)),
        np.full((n_samples, 2), np.nan),
        np.ones(n_cells),
        *np.zeros((3, n_samples)),
        np.zeros(len(rows.local_row)),
        np.zeros(len(rows.member_cell)),
        *np.zeros((3, n_rows)),
        np.zeros(len(parameters.init)),
    )  # type: ignore[call-arg]


def new_hessian(layout: Layout) -> Hessian:
    n_dense, n_locals = layout.parameters.n_dense, len(layout.rows.local_row)
    width = -(-n_dense // LANES) * LANES
    block = int(np.diff(layout.rows.local_start).max()) if n_locals else 0
    tape = layout.tape
    longest = np.diff(tape.value_start).max() if len(tape.operation) else 0
    is_long, samples = layout.rows.channel_is_long, layout.rows.channel_sample_start
    columns = n_dense + int(np.diff(samples)[is_long > 0].max()) if np.count_nonzero(is_long) else 0
    return Hessian(
        np.zeros((n_dense, width)),
        np.zeros((n_locals, width)),
        np.zeros((n_locals, block)),
        *np.zeros((4, len(layout.templates.link), width)),
        *np.zeros((2, width)),
        *np.zeros((2, QUEUE, width)),
        np.zeros(1, np.uint32),
        np.zeros(tape.gradient_start[-1]),
        np.zeros(len(tape.operation)),
        np.zeros((3, longest)),
        np.zeros((columns + 1, BLOCK)),
        np.zeros(n_dense, np.uint32),
        np.zeros((columns, columns)),
    )  # type: ignore[call-arg]
