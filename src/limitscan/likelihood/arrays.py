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
from math import prod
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
LANES = 8  # numbers that kernels compute with at once
TILE = LANES * LANES
CODE4 = (
    8  # numbers for each factor: the coefficients of x to x^6, then the slopes of its logarithm above +1 and below -1
)


def indices(values: Iterable[int]) -> Indices:
    return np.fromiter(values, np.uint32)


def starts(lengths: Iterable[int]) -> Indices:
    return indices(accumulate(lengths, initial=0))


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned(*shapes: int | tuple[int, int]) -> list[Array]:
    """Return zeros of these shapes, each starting on a cache line, where lanes are read twice as fast."""
    sizes = [shape if isinstance(shape, int) else prod(shape) for shape in shapes]
    memory = np.zeros(sum(sizes) + LANES * (len(sizes) + 1))
    offsets = accumulate(map(padded, sizes), initial=-memory.ctypes.data // 8 % LANES)
    parts = [memory[offset : offset + size] for offset, size in zip(offsets, sizes, strict=False)]
    return [part if isinstance(shape, int) else part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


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
    counted: Indices  # the slots with a Poisson constraint


class Derivatives(NamedTuple):
    """The steps' first or second derivatives by their arguments, where those depend on floating parameters.

    `other` is for a first derivative the argument's position, or in a stack its first element's. For a second one it is
    twice the second argument, and 1 more if the derivative is mixed.
    """

    start: Indices  # by step
    argument: Indices
    other: Indices
    first: Indices  # where among the tape's values it is
    end: Indices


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
    slopes: Derivatives
    curvatures: Derivatives
    gradient_start: Indices
    result_step: Indices  # the formulas that samples use otherwise than in a shape
    result_slot: Indices
    choice_step: Indices
    term_step: Indices  # which are added to -ln L
    root_step: Indices  # results, terms and shapes


class Terms(NamedTuple):
    """A sparse matrix of coefficients, by item (a cell or a sample) and basis function.

    A *strip* is `LANES` consecutive items. It has a term for each function that acts on any of them.
    Basis function i belongs to the slot x = i % n_dense. The first n_dense are x itself, and each further set is
    x * h(steepness * x) for one entry of `Templates.steepness`.
    """

    start: Indices  # by strip
    basis: Indices
    slot: Indices
    coefficient: Array  # by term and lane


class Templates(NamedTuple):
    """Each sample's cells are its yields, moved by its morphs or multiplied by a peak or a shape."""

    steepness: Array
    first_row: Indices
    cell_start: Indices
    link: Indices
    is_morphed: Indices
    area: Array  # what a normalised template sums to; otherwise 0
    morphs: Terms
    yields: Array
    floor: Array  # by cell: a template below this is not physical
    shape_step: Indices
    peak_shape: Indices
    peak_slot: Indices  # (samples, 2): of the position and the width
    peak_constants: Array  # (samples, PEAK_CONSTANTS)
    peak_start: Indices
    peak_low: Array
    peak_high: Array


class Norms(NamedTuple):
    """Each sample's normalisation: plain scales, times exp(`logs`), times `code4` factors."""

    scale_start: Indices
    scale_slot: Indices
    logs: Terms
    factors: Terms  # with `CODE4` sets of lanes for each term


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


class Sparsity(NamedTuple):
    """Which second derivatives by the floating global parameters can differ from 0 (see `sparsity.py`).

    The parameters take *positions* in the order of their elimination, and `LANES` positions are a *chunk*. Two chunks
    meet in a *tile*. A *block* is a run of rows of one channel; its gradients hold only the chunks that it depends on.
    """

    position: Indices  # by slot
    slot: Indices  # by position
    block_channel: Indices
    row_start: Indices  # by block
    chunk_start: Indices
    chunk: Indices
    coupling_start: Indices  # by local
    tile_start: Indices  # by chunk: its row of tiles, which ends on the diagonal
    tile_column: Indices
    tile_at: Indices  # (chunks, chunks), and 0 where there is none


class TapeState(NamedTuple):
    clock: Array  # one number, which counts the evaluations
    changed: Array  # by step: when it was last computed
    needed: Array  # by step: 1 if the present choices use it
    is_reached: Array  # by step: 1 if it has an adjoint
    is_resting: Array  # by step: 1 if all its parameters are held, and their slopes are not wanted
    kink_scale: Array  # by step: how far from its kink a `min`, `max` or `abs` started
    softness: Array  # one number: kinks are rounded off over this share of their scale
    value: Array  # 1 and -1, which are the derivatives of sums; the steps' values; and their stored derivatives
    adjoint: Array


class State(NamedTuple):
    """What one evaluation leaves behind for the derivatives. An *adjoint* is the derivative of -ln L by a quantity."""

    tape: TapeState
    basis_adjoint: Array  # from here on, padded to whole lanes
    basis_lanes: Array  # the same, before the lanes are summed
    morph: Array  # by cell: the sum of its morphs, and later that sum's adjoint
    log_norm: Array  # by sample: the sum of its `logs`, and later that sum's adjoint
    factor_product: Array
    factor_slope: Array  # of the logarithm, by term and lane
    basis: Array
    basis_slope: Array
    basis_curvature: Array
    template: Array
    template_slope: Array  # of the link
    template_curvature: Array
    template_adjoint: Array
    template_sum: Array
    peak_derivatives: Array  # (5, peak cells): by position, width, position twice, both, width twice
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
    """Second derivatives: tiles of the global parameters, a small matrix for each row's locals, and their coupling."""

    sparsity: Sparsity
    tiles: Array  # (tiles, TILE), each column by column. The lower triangle counts
    coupling: Array  # for each local, a gradient of its block
    per_bin: Array  # (locals, most locals in one row)
    norm_gradient: Array  # from here on, scratch. First gradients of a block: for each of its samples, and single ones
    partner: Array
    cell_gradient: Array
    row_gradient: Array
    vector: Array
    queue_left: Array  # by chunk of the block: outer products that wait to be added to the tiles together
    queue_right: Array
    tape_gradient: Array  # by step, parameter in its list and element
    tape_changed: Array  # by step: the `changed` that its gradient belongs to
    tape_scratch: Array
    factors: Array  # of a long channel, in one run of its rows. The last is scratch
    gram: Array
    queue_length: Indices
    place: Indices  # by slot: where it is in the block's gradients
    factor_of_slot: Indices  # or 0
    slot_of_factor: Indices


QUEUE = 32
RUN = 256  # rows of a long channel, so that its factors stay in the processor's cache


def new_state(layout: Layout) -> State:
    parameters, tape, templates, norms, rows = layout
    n_basis = parameters.n_dense * (1 + len(templates.steepness))
    n_cells, n_samples, n_rows = len(templates.yields), len(templates.link), len(rows.weight)
    by_step, values = np.zeros((5, len(tape.operation))), np.zeros(tape.partial_start[-1])
    values[:2] = 1, -1
    in_lanes = (n_basis, padded(n_basis) * LANES, n_cells, n_samples, n_samples, len(norms.factors.slot) * LANES)
    return State(
        TapeState(np.zeros(1), *by_step, np.zeros(1), values, np.zeros(tape.value_start[-1])),  # type: ignore[call-arg]
        *aligned(*map(padded, in_lanes)),
        *np.zeros((3, n_basis)),
        *np.zeros((4, n_cells)),
        np.zeros(n_samples),
        np.zeros((5, len(templates.peak_low))),
        np.full((n_samples, 2), np.nan),
        np.ones(n_cells),
        *np.zeros((3, n_samples)),
        np.zeros(len(rows.local_row)),
        np.zeros(len(rows.member_cell)),
        *np.zeros((3, n_rows)),
        np.zeros(len(parameters.init)),
    )


def _longest(start: Indices) -> int:
    return int((start[1:] - start[:-1]).max(initial=0))


def new_hessian(layout: Layout, sparsity: Sparsity) -> Hessian:
    parameters, tape, _, _, rows = layout
    n_chunks, n_samples = _longest(sparsity.chunk_start), _longest(rows.channel_sample_start)
    width = LANES * n_chunks
    n_factors = width + 3 * n_samples if np.count_nonzero(rows.channel_is_long) else 0
    return Hessian(
        sparsity,
        *aligned(  # type: ignore[arg-type]
            (len(sparsity.tile_column), TILE),
            int(sparsity.coupling_start[-1]),
            (len(rows.local_row), _longest(rows.local_start)),
            *[(n_samples, width)] * 3,
            *[width] * 2,
            *[(n_chunks, QUEUE * LANES)] * 2,
            int(tape.gradient_start[-1]),
            len(tape.operation),
            (3, max(_longest(tape.value_start), 1)),
            (n_factors + 1, RUN),
            (n_factors, n_factors),
        ),
        np.zeros(1, np.uint32),
        *np.zeros((2, parameters.n_dense), np.uint32),
        np.zeros(n_factors, np.uint32),
    )  # type: ignore[call-arg]
