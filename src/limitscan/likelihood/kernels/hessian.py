"""The exact Hessian of -log L, from what `value` and `complete_gradient` left behind.

With l_r the term of row r and nu_r its expectation, H = sum_r l_r'' grad(nu_r) grad(nu_r)^T + l_r' hess(nu_r).
A cell is F * t * gamma, and F is a product, so hess(nu_r) reduces to a diagonal and to two outer products a sample,
between grad(F) and a `partner` that gathers everything that it multiplies. The cost is linear in the rows.
"""

from limitscan.likelihood.arrays import SHAPE, Hessian, Layout, Norms, Rows, State, Tape, Templates
from limitscan.likelihood.kernels.compiler import inline, kernel, merged, signed
from limitscan.likelihood.kernels.gradient import other_scales
from limitscan.likelihood.kernels.interpolation import code4
from limitscan.likelihood.kernels.long_channels import add_long_channel
from limitscan.likelihood.kernels.tape_derivatives import chain_hessian, fill_gradients, list_of, slopes_of
from limitscan.likelihood.kernels.value import terms_of
from limitscan.likelihood.kernels.vectors import add_outer, add_scaled, add_symmetric, fill, flush_outer, set_scaled
from limitscan.model.spec import Array


@inline
def _add_morph_gradient(
    templates: Templates, sample: int, index: int, scale: float, state: State, target: Array
) -> None:
    """Add `scale` times the gradient of the sum of the morphs in one bin of a sample."""
    coefficients, first = templates.coefficient[terms_of(templates, sample, index)], templates.term_start[sample]
    slots, slopes = templates.term_slot[first:], state.terms[first:]
    for k in range(len(coefficients)):
        target[slots[k]] += scale * coefficients[k] * slopes[k]


@kernel
def _norm_gradients(templates: Templates, norms: Norms, x: Array, state: State, hessian: Hessian) -> None:
    """Fill the gradients of each F and of the logarithm of its unscaled part, and add the terms that need no more."""
    for sample in range(len(state.norm)):
        of_log, of_norm = hessian.log_gradient[sample], hessian.norm_gradient[sample]
        adjoint, unscaled = state.norm_adjoint[sample], state.norm_unscaled[sample]
        log_adjoint = adjoint * state.norm[sample]
        fill(of_log, 0.0)
        if templates.area[sample] != 0:
            first = signed(templates.cell_start[sample])
            for index in range(signed(templates.cell_start[sample + 1]) - first):
                scale = -state.template_slope[first + index] / state.template_sum[sample]
                _add_morph_gradient(templates, sample, index, scale, state, of_log)
            add_outer(hessian, log_adjoint, of_log, of_log)
        for k in range(norms.factor_start[sample], norms.factor_start[sample + 1]):
            slot = norms.factor_slot[k]
            of_log[slot] += state.factor_slope[k]
            hessian.dense[slot, slot] += log_adjoint * code4(norms.factor_curve, k, state.factor_x[k])[3]
        for k in range(norms.log_start[sample], norms.log_start[sample + 1]):
            basis = norms.log_basis[k]
            of_log[basis % len(hessian.dense)] += norms.log_coefficient[k] * state.basis_slope[basis]
        set_scaled(of_norm, state.norm[sample], of_log)
        set_scaled(hessian.partner[sample], adjoint / 2, of_log)
        for k in range(norms.scale_start[sample], norms.scale_start[sample + 1]):
            slot, slope = norms.scale_slot[k], unscaled * other_scales(norms, sample, x, k, k)
            of_norm[slot] += slope
            for j in range(len(hessian.dense)):
                add_symmetric(hessian.dense, slot, j, slope * hessian.partner[sample, j])
            for other in range(norms.scale_start[sample], k):
                both = adjoint * unscaled * other_scales(norms, sample, x, k, other)
                add_symmetric(hessian.dense, slot, norms.scale_slot[other], both)


@inline
def _add_shape_gradient(
    tape: Tape, step: int, sample: int, index: int, of_cell: float, of_partner: float, hessian: Hessian
) -> None:
    """Add multiples of the gradient of a shape in one bin to that of its cell, and to its sample's partner."""
    parameters = tape.parameter[list_of(tape, step)]
    for k in range(len(parameters)):
        slopes = hessian.tape_gradient[slopes_of(tape, step, k)]
        slope = slopes[index if len(slopes) > 1 else 0]
        hessian.cell_gradient[sample, parameters[k]] += of_cell * slope
        hessian.partner[sample, parameters[k]] += of_partner * slope


@inline
def _add_cell(
    templates: Templates, tape: Tape, sample: int, index: int, row: int, state: State, hessian: Hessian
) -> None:
    """Fill the gradient of one cell, add it to its row's, and add the cell's own curvature."""
    cell, of_cell = templates.cell_start[sample] + index, hessian.cell_gradient[sample]
    gamma, slope = state.gamma[cell], state.template_slope[cell]
    set_scaled(of_cell, gamma * state.template[cell], hessian.norm_gradient[sample])
    first = templates.term_start[sample]
    if templates.term_start[sample + 1] > first:
        of_morphs = hessian.vector
        fill(of_morphs, 0.0)
        _add_morph_gradient(templates, sample, index, 1.0, state, of_morphs)
        add_scaled(of_cell, gamma * state.norm[sample] * slope, of_morphs)
        add_scaled(hessian.partner[sample], gamma * state.row_adjoint[row] * slope, of_morphs)
        add_outer(hessian, state.template_adjoint[cell] * state.template_curvature[cell], of_morphs, of_morphs)
    size = gamma * templates.yields[cell]
    if templates.link[sample] == SHAPE and size != 0:
        step, adjoint = templates.shape_step[sample], state.row_adjoint[row]
        _add_shape_gradient(tape, step, sample, index, size * state.norm[sample], size * adjoint, hessian)
    if templates.peak_start[sample + 1] > templates.peak_start[sample]:
        position, width = templates.term_slot[first], templates.term_slot[first + 1]
        curvature, adjoint = (
            state.peak_curvature[templates.peak_start[sample] + index],
            state.template_adjoint[cell] * slope,
        )
        hessian.dense[position, position] += adjoint * curvature[0]
        add_symmetric(hessian.dense, position, width, adjoint * curvature[1])
        hessian.dense[width, width] += adjoint * curvature[2]
    add_scaled(hessian.row_gradient, 1.0, of_cell)


@inline
def _add_local(rows: Rows, local: int, x: float, adjoint: float, state: State, hessian: Hessian) -> None:
    """Add a local's part to its row's gradient, and start its coupling with adjoint * d(grad nu)/dx."""
    coupling, first, end = hessian.coupling[local], rows.member_start[local], rows.member_start[local + 1]
    fill(coupling, 0.0)
    if not rows.local_is_shift[local]:
        for m in range(first, end):
            add_scaled(coupling, adjoint / x, hessian.cell_gradient[rows.member_sample[m]])
        return
    for m in range(first, end):
        add_scaled(coupling, state.member_share[m], hessian.norm_gradient[rows.member_sample[m]])
    add_scaled(hessian.row_gradient, x, coupling)
    width = state.local_effect[local]
    if end > first + 1 and width > 0:  # the curvature of the square root
        for m in range(first, end):
            sample, error, half = rows.member_sample[m], rows.member_error[m], adjoint * x / width / 2
            add_scaled(hessian.partner[sample], half * error * error, hessian.norm_gradient[sample])
            add_scaled(hessian.partner[sample], -half * state.member_share[m], coupling)
    set_scaled(coupling, adjoint, coupling)


@inline
def _shared_yield(rows: Rows, one: int, other: int, state: State) -> float:
    """Return the yield of the cells that two per-bin factors both multiply."""
    total = 0.0
    if not (rows.local_is_shift[one] or rows.local_is_shift[other]):
        for m in range(rows.member_start[one], rows.member_start[one + 1]):
            cell = rows.member_cell[m]
            for n in range(rows.member_start[other], rows.member_start[other + 1]):
                if rows.member_cell[n] == cell:
                    total += state.norm[rows.member_sample[m]] * state.template[cell] * state.gamma[cell]
    return total


@inline
def _add_row(rows: Rows, row: int, locals_: Array, state: State, hessian: Hessian) -> None:
    first, end = signed(rows.local_start[row]), signed(rows.local_start[row + 1])
    adjoint, curvature = state.row_adjoint[row], state.row_curvature[row]
    for local in range(first, end):
        _add_local(rows, local, locals_[local], adjoint, state, hessian)
    add_outer(hessian, curvature, hessian.row_gradient, hessian.row_gradient)
    for local in range(first, end):
        effect = state.local_effect[local]
        add_scaled(hessian.coupling[local], curvature * effect, hessian.row_gradient)
        own = state.constraint_curvature[len(hessian.dense) + local]
        hessian.blocks[local, local - first] = curvature * effect * effect + own
        for other in range(first, local):
            shared = _shared_yield(rows, local, other, state)
            mixed = adjoint * shared / (locals_[local] * locals_[other]) if shared != 0 else 0.0
            hessian.blocks[local, other - first] = curvature * effect * state.local_effect[other] + mixed


@merged
def _add_channel(
    templates: Templates, tape: Tape, rows: Rows, channel: int, locals_: Array, state: State, hessian: Hessian
) -> None:
    first_row = signed(rows.channel_row_start[channel])
    first_sample, end_sample = (
        signed(rows.channel_sample_start[channel]),
        signed(rows.channel_sample_start[channel + 1]),
    )
    if rows.channel_is_long[channel]:
        add_long_channel(templates, tape, rows, channel, state, hessian)
    else:
        for row in range(first_row, signed(rows.channel_row_start[channel + 1])):
            fill(hessian.row_gradient, 0.0)
            for sample in range(first_sample, end_sample):
                _add_cell(templates, tape, sample, row - first_row, row, state, hessian)
            _add_row(rows, row, locals_, state, hessian)
    for sample in range(first_sample, end_sample):
        add_outer(hessian, 1.0, hessian.norm_gradient[sample], hessian.partner[sample])
        add_outer(hessian, 1.0, hessian.partner[sample], hessian.norm_gradient[sample])


@kernel
def fill_hessian(layout: Layout, state: State, x: Array, gradient: Array, hessian: Hessian) -> None:
    parameters, tape, templates, norms, rows = layout
    n_dense = parameters.n_dense
    for slot in range(n_dense):
        fill(hessian.dense[slot], 0.0)
        hessian.dense[slot, slot] = state.constraint_curvature[slot]
        for i in range(slot + n_dense, len(state.basis), n_dense):
            hessian.dense[slot, slot] += state.basis_adjoint[i] * state.basis_curvature[i]
    for k in range(len(state.terms)):
        state.terms[k] = state.basis_slope[templates.term_basis[k]]
    if len(tape.operation):
        fill_gradients(tape, x, state.tape, hessian)
    _norm_gradients(templates, norms, x, state, hessian)
    for channel in range(len(rows.channel_row_start) - 1):
        _add_channel(templates, tape, rows, channel, x[n_dense:], state, hessian)
    flush_outer(hessian)
    if len(tape.operation):
        chain_hessian(tape, state.tape, hessian)
