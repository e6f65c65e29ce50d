"""The gradient of -log L, by one pass backwards through what `value` left behind."""

from limitscan.likelihood.arrays import PEAK, SHAPE, TILE, Layout, Norms, Rows, State, Tape, Templates
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.lanes import in_lanes
from limitscan.likelihood.kernels.tape_derivatives import adjoint_of, chain_gradient
from limitscan.likelihood.kernels.terms import add_adjoints
from limitscan.likelihood.kernels.tiles import column_sums
from limitscan.likelihood.kernels.vectors import add_product, dot, fill, span
from limitscan.model.spec import Array


@inline
def other_scales(norms: Norms, sample: int, x: Array, skip: int, also_skip: int) -> float:
    """Return the product of a sample's scales but two. Dividing them out would fail where one is 0, as mu can be."""
    product = 1.0
    for k in range(norms.scale_start[sample], norms.scale_start[sample + 1]):
        if k != skip and k != also_skip:
            product *= x[norms.scale_slot[k]]
    return product


@kernel
def _through_locals(rows: Rows, locals_: Array, state: State, gradient: Array) -> None:
    fill(state.norm_adjoint, 0.0)
    for local in range(len(locals_)):
        adjoint = state.row_adjoint[rows.local_row[local]]
        if rows.local_is_shift[local]:
            for m in range(rows.member_start[local], rows.member_start[local + 1]):
                state.norm_adjoint[rows.member_sample[m]] += adjoint * locals_[local] * state.member_share[m]
        else:
            total = 0.0
            for m in range(rows.member_start[local], rows.member_start[local + 1]):
                cell = rows.member_cell[m]
                total += state.norm[rows.member_sample[m]] * state.template[cell] * state.gamma[cell]
            state.local_effect[local] = total / locals_[local]
        gradient[local] += adjoint * state.local_effect[local]


@kernel
def _through_templates(templates: Templates, state: State, gradient: Array) -> None:
    for sample in range(len(templates.link)):
        cells, kind = span(templates.cell_start, sample), templates.link[sample]
        template, gamma, adjoint = state.template[cells], state.gamma[cells], state.template_adjoint[cells]
        row_adjoint, norm = state.row_adjoint[templates.first_row[sample] :], state.norm[sample]
        total = state.norm_adjoint[sample]
        for i in range(len(template)):
            total += row_adjoint[i] * template[i] * gamma[i]
        state.norm_adjoint[sample] = total
        if not (templates.is_morphed[sample] or kind >= PEAK):
            continue
        through_area = total / state.template_sum[sample] if templates.area[sample] != 0 else 0.0
        slope, morph = state.template_slope[cells], state.morph[cells]
        for i in range(len(template)):
            adjoint[i] = own = norm * (row_adjoint[i] * gamma[i] - through_area)
            morph[i] = own * slope[i]
        for k in range(2 if kind == PEAK else 0):
            gradient[templates.peak_slot[sample, k]] += dot(
                morph, state.peak_derivatives[k][templates.peak_start[sample] :]
            )


@inline
def _through_shapes(templates: Templates, tape: Tape, state: State) -> None:
    fill(state.tape.is_reached, 0.0)
    cells = templates.cell_start
    for sample in range(len(templates.link)):
        step, adjoint = templates.shape_step[sample], state.template_adjoint[span(cells, sample)]
        is_live = templates.link[sample] == SHAPE and tape.parameter_count[step] > 0 and not state.tape.is_resting[step]
        if is_live and dot(adjoint, adjoint):
            add_product(adjoint_of(tape, step, state.tape), adjoint, templates.yields[span(cells, sample)])


@inline
def _through_scales(norms: Norms, x: Array, state: State, gradient: Array) -> None:
    for sample in range(len(state.norm)):
        state.log_norm[sample] = state.norm_adjoint[sample] * state.norm[sample]
        scale_adjoint = state.norm_adjoint[sample] * state.norm_unscaled[sample]
        for k in range(norms.scale_start[sample], norms.scale_start[sample + 1]):
            gradient[norms.scale_slot[k]] += scale_adjoint * other_scales(norms, sample, x, k, k)


@kernel
def _through_basis(layout: Layout, state: State, gradient: Array) -> None:
    morphs, norms, n_dense, lanes = layout.templates.morphs, layout.norms, layout.parameters.n_dense, state.basis_lanes
    fill(in_lanes(lanes), 0.0)
    if len(morphs.basis):
        add_adjoints(morphs, morphs.coefficient, state.morph, lanes)
    add_adjoints(norms.logs, norms.logs.coefficient, state.log_norm, lanes)
    add_adjoints(norms.factors, state.factor_slope, state.log_norm, lanes)
    for chunk in range(len(lanes) // TILE):
        in_lanes(state.basis_adjoint)[chunk] = column_sums(lanes[chunk * TILE :], 1.0)
    for start in range(0, len(state.basis), n_dense):
        adjoints, slopes = state.basis_adjoint[start:], state.basis_slope[start:]
        for slot in range(n_dense):
            gradient[slot] += adjoints[slot] * slopes[slot]


@kernel
def complete_gradient(layout: Layout, state: State, x: Array, gradient: Array) -> None:
    """Add the rows' part to the `gradient` that `value` began."""
    n_dense = layout.parameters.n_dense
    _through_locals(layout.rows, x[n_dense:], state, gradient[n_dense:])
    _through_templates(layout.templates, state, gradient)
    _through_scales(layout.norms, x, state, gradient)
    _through_basis(layout, state, gradient)
    if len(layout.tape.operation):
        _through_shapes(layout.templates, layout.tape, state)
        chain_gradient(layout.tape, x, state.tape, gradient)
