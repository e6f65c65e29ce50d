"""The exact Hessian of -log L, from what `value` and `complete_gradient` left behind.

With l_r the term of row r and nu_r its expectation, H = sum_r l_r'' grad(nu_r) grad(nu_r)^T + l_r' hess(nu_r).
A cell is F * t * gamma, and F is a product, so hess(nu_r) reduces to a diagonal and to two outer products a sample,
between grad(F) and a `partner` that gathers everything that it multiplies. The cost is linear in the rows.

The rows are taken block by block, and `own` is a sample's number within its channel.
"""

from limitscan.likelihood.arrays import LANES, PEAK, SHAPE, Hessian, Indices, Layout, Rows, State, Terms
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.gradient import other_scales
from limitscan.likelihood.kernels.interpolation import code4
from limitscan.likelihood.kernels.lanes import in_lanes, total
from limitscan.likelihood.kernels.long_channels import add_long_channel
from limitscan.likelihood.kernels.tape_derivatives import chain_hessian, fill_gradients, list_of, slopes_of
from limitscan.likelihood.kernels.tiles import add_cross, add_outer, add_pair, add_slope, chunks_of, flush_outer
from limitscan.likelihood.kernels.vectors import add_scaled, dot, fill, set_scaled, span
from limitscan.model.spec import Array


@inline
def _used(gradient: Array, chunks: Indices) -> Array:
    return in_lanes(gradient[: len(chunks) * LANES])


@kernel
def _add_terms(
    layout: Layout, state: State, hessian: Hessian, terms: Terms, slopes: Array, item: int, scale: float, target: Array
) -> None:
    """Add `scale` times the gradient of the sum of one item's terms."""
    strip, own = item // LANES, slopes[item % LANES :]
    for k in range(terms.start[strip], terms.start[strip + 1]):
        add_slope(layout, hessian, target, terms.slot[k], scale * own[k * LANES] * state.basis_slope[terms.basis[k]])


@kernel
def _start_sample(
    layout: Layout, state: State, x: Array, hessian: Hessian, chunks: Indices, sample: int, own: int, adjoint: float
) -> None:
    """Fill the gradient of F, start the partner, and add the terms that need no more. `adjoint` is F's, or 0."""
    templates, norms, of_log, of_norm = layout.templates, layout.norms, hessian.vector, hessian.norm_gradient[own]
    fill(_used(of_log, chunks), 0.0)
    if templates.area[sample] != 0 and templates.is_morphed[sample]:
        for cell in range(templates.cell_start[sample], templates.cell_start[sample + 1]):
            scale = -state.template_slope[cell] / state.template_sum[sample]
            _add_terms(layout, state, hessian, templates.morphs, templates.morphs.coefficient, cell, scale, of_log)
        add_outer(hessian, chunks, adjoint * state.norm[sample], of_log, of_log)
    _add_terms(layout, state, hessian, norms.factors, state.factor_slope, sample, 1.0, of_log)
    _add_terms(layout, state, hessian, norms.logs, norms.logs.coefficient, sample, 1.0, of_log)
    set_scaled(_used(of_norm, chunks), state.norm[sample], in_lanes(of_log))
    set_scaled(_used(hessian.partner[own], chunks), adjoint / 2, in_lanes(of_log))
    unscaled = state.norm_unscaled[sample]
    for k in range(norms.scale_start[sample], norms.scale_start[sample + 1]):
        slot, slope = norms.scale_slot[k], unscaled * other_scales(norms, sample, x, k, k)
        add_slope(layout, hessian, of_norm, slot, slope)
        add_cross(layout, hessian, chunks, slot, slope * adjoint / 2, of_log)
        for other in range(norms.scale_start[sample], k):
            both = adjoint * unscaled * other_scales(norms, sample, x, k, other)
            add_pair(layout, hessian, slot, norms.scale_slot[other], both)


@inline
def _add_cell(layout: Layout, state: State, hessian: Hessian, chunks: Indices, sample: int, own: int, row: int) -> None:
    """Fill the gradient of one cell, add it to its row's, and add the cell's own curvature."""
    templates, tape, index = layout.templates, layout.tape, row - layout.templates.first_row[sample]
    cell, kind = templates.cell_start[sample] + index, templates.link[sample]
    of_cell, of_template = _used(hessian.cell_gradient[own], chunks), hessian.vector
    gamma, slope = state.gamma[cell], state.template_slope[cell]
    fill(_used(of_template, chunks), 0.0)
    if kind == SHAPE:
        slope, step = templates.yields[cell], templates.shape_step[sample]
        parameters = tape.parameter[list_of(tape, step)]
        for k in range(len(parameters) if slope else 0):
            slopes = hessian.tape_gradient[slopes_of(tape, step, k)]
            of_template[hessian.place[parameters[k]]] = slopes[index if len(slopes) > 1 else 0]
    elif kind == PEAK:
        slope = templates.yields[cell]
        for k in range(2):
            by_slot = state.peak_derivatives[k, templates.peak_start[sample] + index]
            add_slope(layout, hessian, of_template, templates.peak_slot[sample, k], by_slot)
    elif templates.is_morphed[sample]:
        _add_terms(layout, state, hessian, templates.morphs, templates.morphs.coefficient, cell, 1.0, of_template)
        add_outer(
            hessian, chunks, state.template_adjoint[cell] * state.template_curvature[cell], of_template, of_template
        )
    of_norm, partner, of_row = hessian.norm_gradient[own], hessian.partner[own], hessian.row_gradient
    by_norm, by_template = gamma * state.template[cell], gamma * state.norm[sample] * slope
    to_partner = gamma * state.row_adjoint[row] * slope
    for i in range(len(of_cell)):
        moved = in_lanes(of_template)[i]
        of_cell[i] = both = by_norm * in_lanes(of_norm)[i] + by_template * moved
        in_lanes(of_row)[i] += both
        in_lanes(partner)[i] += to_partner * moved


@inline
def _add_peak_curvature(layout: Layout, state: State, hessian: Hessian, sample: int) -> None:
    templates = layout.templates
    cells, position, width = (
        span(templates.cell_start, sample),
        templates.peak_slot[sample, 0],
        templates.peak_slot[sample, 1],
    )
    for k in range(3):
        curvature = dot(state.morph[cells], state.peak_derivatives[2 + k][templates.peak_start[sample] :])
        add_pair(
            layout, hessian, width if k == 2 else position, width if k else position, curvature / (1 if k == 1 else 2)
        )


@inline
def _add_local(
    rows: Rows, local: int, first_sample: int, x: float, adjoint: float, state: State, hessian: Hessian
) -> None:
    """Add a local's part to its row's gradient, and start its coupling with adjoint * d(grad nu)/dx."""
    coupling = in_lanes(hessian.coupling[span(hessian.sparsity.coupling_start, local)])
    first, end = rows.member_start[local], rows.member_start[local + 1]
    fill(coupling, 0.0)
    if not rows.local_is_shift[local]:
        for m in range(first, end):
            add_scaled(coupling, adjoint / x, in_lanes(hessian.cell_gradient[rows.member_sample[m] - first_sample]))
        return
    for m in range(first, end):
        add_scaled(
            coupling, state.member_share[m], in_lanes(hessian.norm_gradient[rows.member_sample[m] - first_sample])
        )
    add_scaled(in_lanes(hessian.row_gradient)[: len(coupling)], x, coupling)
    width = state.local_effect[local]
    if end > first + 1 and width > 0:  # the curvature of the square root
        half = adjoint * x / width / 2
        for m in range(first, end):
            own, error, share = rows.member_sample[m] - first_sample, rows.member_error[m], state.member_share[m]
            partner, of_norm = in_lanes(hessian.partner[own]), in_lanes(hessian.norm_gradient[own])
            for i in range(len(coupling)):
                partner[i] += half * (error * error * of_norm[i] - share * coupling[i])
    set_scaled(coupling, adjoint, coupling)


@inline
def _shared_yield(rows: Rows, one: int, other: int, state: State) -> float:
    """Return the yield of the cells that two per-bin factors both multiply."""
    shared = 0.0
    if not (rows.local_is_shift[one] or rows.local_is_shift[other]):
        for m in range(rows.member_start[one], rows.member_start[one + 1]):
            cell = rows.member_cell[m]
            for n in range(rows.member_start[other], rows.member_start[other + 1]):
                if rows.member_cell[n] == cell:
                    shared += state.norm[rows.member_sample[m]] * state.template[cell] * state.gamma[cell]
    return shared


@kernel
def _add_row(layout: Layout, state: State, x: Array, hessian: Hessian, chunks: Indices, channel: int, row: int) -> None:
    rows, n_dense = layout.rows, layout.parameters.n_dense
    first_sample, first, end = rows.channel_sample_start[channel], rows.local_start[row], rows.local_start[row + 1]
    adjoint, curvature, locals_ = state.row_adjoint[row], state.row_curvature[row], x[n_dense:]
    fill(_used(hessian.row_gradient, chunks), 0.0)
    for sample in range(first_sample, rows.channel_sample_start[channel + 1]):
        _add_cell(layout, state, hessian, chunks, sample, sample - first_sample, row)
    for local in range(first, end):
        _add_local(rows, local, first_sample, locals_[local], adjoint, state, hessian)
    add_outer(hessian, chunks, curvature, hessian.row_gradient, hessian.row_gradient)
    for local in range(first, end):
        effect, coupling = state.local_effect[local], hessian.coupling[span(hessian.sparsity.coupling_start, local)]
        add_scaled(in_lanes(coupling), curvature * effect, in_lanes(hessian.row_gradient))
        hessian.per_bin[local, local - first] = (
            curvature * effect * effect + state.constraint_curvature[n_dense + local]
        )
        for other in range(first, local):
            shared = _shared_yield(rows, local, other, state)
            mixed = adjoint * shared / (locals_[local] * locals_[other]) if shared != 0 else 0.0
            hessian.per_bin[local, other - first] = curvature * effect * state.local_effect[other] + mixed


@kernel
def _add_block(layout: Layout, state: State, x: Array, hessian: Hessian, block: int) -> None:
    rows, sparsity = layout.rows, hessian.sparsity
    channel, chunks, first_row = sparsity.block_channel[block], chunks_of(sparsity, block), sparsity.row_start[block]
    first_sample, end_sample = rows.channel_sample_start[channel], rows.channel_sample_start[channel + 1]
    for i in range(len(chunks)):
        slots = sparsity.slot[chunks[i] * LANES :][:LANES]
        for lane in range(len(slots)):
            hessian.place[slots[lane]] = i * LANES + lane
    for sample in range(first_sample, end_sample):
        adjoint = state.norm_adjoint[sample] if first_row == rows.channel_row_start[channel] else 0.0
        _start_sample(layout, state, x, hessian, chunks, sample, sample - first_sample, adjoint)
    if rows.channel_is_long[channel]:
        add_long_channel(layout, state, hessian, chunks, channel)
    else:
        for row in range(first_row, sparsity.row_start[block + 1]):
            _add_row(layout, state, x, hessian, chunks, channel, row)
    for own in range(end_sample - first_sample):
        of_norm, partner = (
            hessian.norm_gradient[own][: len(chunks) * LANES],
            hessian.partner[own][: len(chunks) * LANES],
        )
        if dot(of_norm, of_norm) * dot(partner, partner) != 0:
            add_outer(hessian, chunks, 1.0, of_norm, partner)
            add_outer(hessian, chunks, 1.0, partner, of_norm)
    flush_outer(hessian, chunks)


@inline
def _add_diagonal(layout: Layout, state: State, x: Array, hessian: Hessian) -> None:
    """Add the curvature of the constraints, of the basis functions and of the logarithms of the `code4` factors."""
    n_dense, factors, diagonal = layout.parameters.n_dense, layout.norms.factors, state.basis_lanes
    set_scaled(diagonal[:n_dense], 1.0, state.constraint_curvature)
    for start in range(n_dense, len(state.basis), n_dense):
        for slot in range(n_dense):
            diagonal[slot] += state.basis_adjoint[start + slot] * state.basis_curvature[start + slot]
    for strip in range(len(factors.start) - 1):
        for k in range(factors.start[strip], factors.start[strip + 1]):
            slot = factors.slot[k]
            diagonal[slot] += total(in_lanes(state.log_norm)[strip] * code4(factors, k, x[slot])[3])
    for slot in range(n_dense):
        add_pair(layout, hessian, slot, slot, diagonal[slot] / 2)


@kernel
def fill_hessian(layout: Layout, state: State, x: Array, hessian: Hessian) -> None:
    for tile in range(len(hessian.tiles)):
        fill(in_lanes(hessian.tiles[tile]), 0.0)
    hessian.tape_scratch[2, 0] = 1.0  # a parameter's slope in itself
    if len(layout.tape.operation):
        fill_gradients(layout.tape, x, state.tape, hessian)
    _add_diagonal(layout, state, x, hessian)
    for sample in range(len(state.norm)):
        if layout.templates.link[sample] == PEAK:
            _add_peak_curvature(layout, state, hessian, sample)
    for block in range(len(hessian.sparsity.block_channel)):
        _add_block(layout, state, x, hessian, block)
    if len(layout.tape.operation):
        chain_hessian(layout.tape, state.tape, hessian)
