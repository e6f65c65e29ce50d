"""The Hessian of a channel with many rows, whose samples have neither morphs nor per-bin parameters.

Its expectation is nu = sum_s F_s t_s, so every row's gradient combines the same few directions: grad(F_s) with the
factor t_s, and each parameter p of a shape or peak with the factor sum_s F_s dt_s/dp. Those factors are the *columns*.
Their products are summed over the rows in long loops, and only the small result meets the dense block.
"""

from limitscan.likelihood.arrays import BLOCK, PEAK, SHAPE, Hessian, Rows, State, Tape, Templates
from limitscan.likelihood.kernels.compiler import inline, kernel, signed
from limitscan.likelihood.kernels.tape import span
from limitscan.likelihood.kernels.tape_derivatives import list_of, slopes_of
from limitscan.likelihood.kernels.vectors import (
    add_outer,
    add_product,
    add_scaled,
    add_symmetric,
    dot,
    fill,
    set_scaled,
)


@inline
def _column_of(slot: int, hessian: Hessian, count: int) -> tuple[int, int]:
    """Return a parameter's column, which is cleared if it is new, and the number of columns."""
    if hessian.column_of_slot[slot]:
        return signed(hessian.column_of_slot[slot]), count
    hessian.column_of_slot[slot] = count
    fill(hessian.columns[count], 0.0)
    return count, count + 1


@inline
def _add_slopes(slot: int, sample: int, first_row: int, size: int, state: State, hessian: Hessian, count: int) -> int:
    """Take a template's derivatives by one parameter, which are in the scratch row, to a column and to the partner."""
    slopes = hessian.columns[-1, :size]
    column, count = _column_of(slot, hessian, count)
    add_scaled(hessian.columns[column, :size], state.norm[sample], slopes)
    hessian.partner[sample, slot] += dot(slopes, state.row_adjoint[first_row:])
    return count


@inline
def _add_sample(
    templates: Templates, tape: Tape, sample: int, start: int, size: int, state: State, hessian: Hessian, count: int
) -> int:
    """Add the slopes of a shape or peak in `size` rows from `start`. Return the number of columns."""
    cell, row = signed(templates.cell_start[sample]) + start, signed(templates.first_row[sample]) + start
    slopes, yields, step = (
        hessian.columns[-1, :size],
        templates.yields[cell : cell + size],
        templates.shape_step[sample],
    )
    is_shape, slots = templates.link[sample] == SHAPE, templates.term_slot[span(templates.term_start, sample)]
    if is_shape:
        slots = tape.parameter[list_of(tape, step)]
    for k in range(len(slots)):
        if is_shape:
            of_shape = hessian.tape_gradient[slopes_of(tape, step, k)]
            fill(slopes, 0.0)
            add_product(slopes, yields, of_shape[start : start + size] if len(of_shape) > 1 else of_shape)
        else:
            of_peak = templates.coefficient[templates.coefficient_start[sample] + 2 * start + k :]
            for i in range(size):
                slopes[i] = yields[i] * of_peak[2 * i]
        count = _add_slopes(signed(slots[k]), sample, row, size, state, hessian, count)
    if templates.link[sample] == PEAK:
        curvature, position, both, width = state.peak_curvature[templates.peak_start[sample] + start :], 0.0, 0.0, 0.0
        for i in range(size):
            adjoint = state.template_adjoint[cell + i] * yields[i]
            position, both = position + adjoint * curvature[i, 0], both + adjoint * curvature[i, 1]
            width += adjoint * curvature[i, 2]
        hessian.dense[slots[0], slots[0]] += position
        add_symmetric(hessian.dense, slots[0], slots[1], both)
        hessian.dense[slots[1], slots[1]] += width
    return count


@inline
def _expand(first_sample: int, n_samples: int, hessian: Hessian) -> None:
    """Add the columns' products, in `gram`, to the dense block."""
    gram, vector, column_of = hessian.gram, hessian.vector, hessian.column_of_slot
    for one in range(n_samples):
        fill(vector, 0.0)
        for other in range(n_samples):
            add_scaled(vector, gram[max(one, other), min(one, other)], hessian.norm_gradient[first_sample + other])
        add_outer(hessian, 1.0, hessian.norm_gradient[first_sample + one], vector)
    for slot in range(len(column_of)):
        column = column_of[slot]
        if column:
            for sample in range(n_samples):
                hessian.partner[first_sample + sample, slot] += gram[column, sample]
            for below in range(slot + 1):
                if column_of[below]:
                    hessian.dense[slot, below] += gram[max(column, column_of[below]), min(column, column_of[below])]


@kernel
def add_long_channel(
    templates: Templates, tape: Tape, rows: Rows, channel: int, state: State, hessian: Hessian
) -> None:
    """Do what `hessian` does row by row."""
    first_sample, first_row = signed(rows.channel_sample_start[channel]), signed(rows.channel_row_start[channel])
    n_samples = signed(rows.channel_sample_start[channel + 1]) - first_sample
    n_rows, count, cleared = signed(rows.channel_row_start[channel + 1]) - first_row, n_samples, signed(0)
    for slot in range(len(hessian.column_of_slot)):
        hessian.column_of_slot[slot] = 0
    for start in range(0, n_rows, BLOCK):
        size = min(BLOCK, n_rows - start)
        for column in range(n_samples, count):
            fill(hessian.columns[column], 0.0)
        for own in range(n_samples):
            set_scaled(
                hessian.columns[own, :size], 1.0, state.template[templates.cell_start[first_sample + own] + start :]
            )
            count = _add_sample(templates, tape, first_sample + own, start, size, state, hessian, count)
        weighted, curvature = hessian.columns[-1, :size], state.row_curvature[first_row + start :]
        for one in range(count):
            if one >= cleared:
                fill(hessian.gram[one, : one + 1], 0.0)
            fill(weighted, 0.0)
            add_product(weighted, curvature[:size], hessian.columns[one, :size])
            for other in range(one + 1):
                hessian.gram[one, other] += dot(weighted, hessian.columns[other])
        cleared = count
    _expand(first_sample, n_samples, hessian)
