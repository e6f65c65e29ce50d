"""The gradient of -log L, by one pass backwards through what `value` left behind."""

from limitscan.likelihood.arrays import SHAPE, Layout, Norms, Rows, State, Tape, Templates
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.tape import span
from limitscan.likelihood.kernels.tape_derivatives import chain_gradient, clear_adjoints
from limitscan.likelihood.kernels.value import terms_of
from limitscan.likelihood.kernels.vectors import add_product, add_scaled, fill
from limitscan.model.spec import Array


@inline
def other_scales(norms: Norms, sample: int, x: Array, skip: int, also_skip: int) -> float:
    """Return the product of a sample's scales but two. Dividing them out would fail where one is 0, as mu can be."""
    product = 1.0
    for k in range(norms.scale_start[sample], norms.scale_start[sample + 1]):
        if k != skip and k != also_skip:
            product *= x[norms.scale_slot[k]]
    return product


@inline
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


@inline
def _through_templates(templates: Templates, state: State) -> None:
    fill(state.terms, 0.0)
    for sample in range(len(templates.link)):
        cells = span(templates.cell_start, sample)
        template, gamma, adjoint = state.template[cells], state.gamma[cells], state.template_adjoint[cells]
        row_adjoint, norm = state.row_adjoint[templates.first_row[sample] :], state.norm[sample]
        total = state.norm_adjoint[sample]
        for i in range(len(template)):
            total += row_adjoint[i] * template[i] * gamma[i]
        state.norm_adjoint[sample] = total
        through_area = total / state.template_sum[sample] if templates.area[sample] != 0 else 0.0
        terms = state.terms[templates.term_start[sample] : templates.term_start[sample + 1]]
        for i in range(len(template)):
            adjoint[i] = norm * (row_adjoint[i] * gamma[i] - through_area)
        slope = state.template_slope[cells]
        for i in range(len(template) if len(terms) else 0):
            add_scaled(terms, adjoint[i] * slope[i], templates.coefficient[terms_of(templates, sample, i)])
    for k in range(len(state.terms)):
        state.basis_adjoint[templates.term_basis[k]] += state.terms[k]


@inline
def _through_shapes(templates: Templates, tape: Tape, state: State) -> None:
    clear_adjoints(tape, state.tape)
    cells = templates.cell_start
    for sample in range(len(templates.link)):
        if templates.link[sample] == SHAPE:
            adjoint = state.tape.adjoint[span(tape.value_start, templates.shape_step[sample])]
            add_product(adjoint, state.template_adjoint[span(cells, sample)], templates.yields[span(cells, sample)])


@inline
def _through_norms(norms: Norms, x: Array, state: State, gradient: Array) -> None:
    for sample in range(len(state.norm)):
        log_adjoint = state.norm_adjoint[sample] * state.norm[sample]
        for k in range(norms.factor_start[sample], norms.factor_start[sample + 1]):
            gradient[norms.factor_slot[k]] += log_adjoint * state.factor_slope[k]
        for k in range(norms.log_start[sample], norms.log_start[sample + 1]):
            state.basis_adjoint[norms.log_basis[k]] += log_adjoint * norms.log_coefficient[k]
        scale_adjoint = state.norm_adjoint[sample] * state.norm_unscaled[sample]
        for k in range(norms.scale_start[sample], norms.scale_start[sample + 1]):
            gradient[norms.scale_slot[k]] += scale_adjoint * other_scales(norms, sample, x, k, k)


@kernel
def complete_gradient(layout: Layout, state: State, x: Array, gradient: Array) -> None:
    """Add the rows' part to the `gradient` that `value` began."""
    parameters, tape, templates, norms, rows = layout
    n_dense = parameters.n_dense
    fill(state.basis_adjoint, 0.0)
    _through_locals(rows, x[n_dense:], state, gradient[n_dense:])
    _through_templates(templates, state)
    _through_norms(norms, x, state, gradient)
    for start in range(0, len(state.basis), n_dense):
        adjoints, slopes = state.basis_adjoint[start:], state.basis_slope[start:]
        for slot in range(n_dense):
            gradient[slot] += adjoints[slot] * slopes[slot]
    if len(tape.operation):
        _through_shapes(templates, tape, state)
        chain_gradient(tape, x, state.tape, gradient)
