"""From parameters to expected yields, and from those and the data to -log L."""

from math import exp, sqrt

from limitscan.likelihood.arrays import (
    GAUSSIAN,
    PEAK,
    POISSON,
    SHAPE,
    Layout,
    Norms,
    Parameters,
    Rows,
    State,
    Tape,
    Templates,
)
from limitscan.likelihood.kernels.compiler import inline, kernel, signed
from limitscan.likelihood.kernels.interpolation import bend, code4, gaussian, link, row_term
from limitscan.likelihood.kernels.peaks import peak
from limitscan.likelihood.kernels.tape import run_tape, span
from limitscan.likelihood.kernels.vectors import add_product, dot, fill
from limitscan.model.spec import Array


@inline
def terms_of(templates: Templates, sample: int, index: int) -> slice:
    """Return where the coefficients of the terms in one bin of a sample are."""
    n_terms = signed(templates.term_start[sample + 1]) - signed(templates.term_start[sample])
    start = templates.coefficient_start[sample] + index * n_terms
    return slice(start, start + n_terms)


@inline
def _basis(steepness: Array, n_dense: int, x: Array, state: State) -> None:
    for slot in range(n_dense):
        state.basis[slot], state.basis_slope[slot] = x[slot], 1.0
    for family in range(len(steepness)):
        for slot in range(n_dense):
            i = (family + 1) * n_dense + slot
            state.basis[i], state.basis_slope[i], state.basis_curvature[i] = bend(x[slot], steepness[family])


@inline
def _peak_template(templates: Templates, sample: int, index: int, terms: Array, state: State) -> float:
    i = templates.peak_start[sample] + index
    shape, constants = templates.peak_shape[sample], templates.peak_constants[sample]
    surface = peak(shape, constants, terms[0], terms[1], templates.peak_low[i], templates.peak_high[i])
    slopes = templates.coefficient[terms_of(templates, sample, index)]
    slopes[0], slopes[1] = surface[1], surface[2]
    for k in range(3):
        state.peak_curvature[i, k] = surface[3 + k]
    return surface[0]


@inline
def _shape_template(templates: Templates, sample: int, shape: Array, state: State) -> None:
    template, yields = (
        state.template[span(templates.cell_start, sample)],
        templates.yields[span(templates.cell_start, sample)],
    )
    fill(template, 0.0)
    add_product(template, yields, shape)


@inline
def _templates(templates: Templates, tape: Tape, state: State) -> None:
    for k in range(len(state.terms)):
        state.terms[k] = state.basis[templates.term_basis[k]]
    for sample in range(len(templates.link)):
        terms = state.terms[templates.term_start[sample] : templates.term_start[sample + 1]]
        first, kind, total = templates.cell_start[sample], templates.link[sample], 0.0
        if kind == SHAPE:
            _shape_template(
                templates, sample, state.tape.value[span(tape.value_start, templates.shape_step[sample])], state
            )
            continue
        if len(terms) == 0 and state.template_sum[sample] != 0:  # constant, and filled already
            continue
        if kind == PEAK:
            if state.peak_at[sample, 0] == terms[0] and state.peak_at[sample, 1] == terms[1]:
                continue
            state.peak_at[sample, 0], state.peak_at[sample, 1] = terms[0], terms[1]
        for cell in range(first, templates.cell_start[sample + 1]):
            index, nominal = signed(cell) - signed(first), templates.yields[cell]
            if kind == PEAK:
                curve = nominal * _peak_template(templates, sample, index, terms, state), nominal, 0.0
            else:
                curve = link(kind, nominal, dot(terms, templates.coefficient[terms_of(templates, sample, index)]))
            state.template[cell], state.template_slope[cell], state.template_curvature[cell] = curve
            total += curve[0]
        state.template_sum[sample] = total


@inline
def _norms(norms: Norms, area: Array, x: Array, state: State) -> None:
    for k in range(len(state.factor_x)):
        state.factor_x[k] = x[norms.factor_slot[k]]
    for sample in range(len(area)):
        product, exponent = 1.0, 0.0
        for k in range(norms.factor_start[sample], norms.factor_start[sample + 1]):
            value, power, state.factor_slope[k], _ = code4(norms.factor_curve, k, state.factor_x[k])
            product *= value
            exponent += power
        for k in range(norms.log_start[sample], norms.log_start[sample + 1]):
            exponent += norms.log_coefficient[k] * state.basis[norms.log_basis[k]]
        if exponent != 0:
            product *= exp(exponent)
        if area[sample] != 0:
            product *= area[sample] / state.template_sum[sample]
        state.norm_unscaled[sample] = product
        for k in range(norms.scale_start[sample], norms.scale_start[sample + 1]):
            product *= x[norms.scale_slot[k]]
        state.norm[sample] = product


@inline
def _shift_width(rows: Rows, local: int, state: State) -> float:
    """Return sqrt(sum (error * norm)^2) over a shift's members, and store its derivatives by their norms."""
    first, end = rows.member_start[local], rows.member_start[local + 1]
    if end == first + 1:  # linear, and so smooth where the norm is 0
        state.member_share[first] = rows.member_error[first]
        return rows.member_error[first] * state.norm[rows.member_sample[first]]
    variance = 0.0
    for m in range(first, end):
        error = rows.member_error[m] * state.norm[rows.member_sample[m]]
        variance += error * error
    width = sqrt(variance)
    for m in range(first, end):
        error = rows.member_error[m]
        state.member_share[m] = error * state.norm[rows.member_sample[m]] / width * error if width > 0 else 0.0
    return width


@inline
def _sum_rows(templates: Templates, rows: Rows, locals_: Array, state: State) -> None:
    fill(state.expected, 0.0)
    for m in range(len(rows.member_cell)):
        state.gamma[rows.member_cell[m]] = 1.0
    for local in range(len(locals_)):
        if rows.local_is_shift[local]:
            state.local_effect[local] = _shift_width(rows, local, state)
            state.expected[rows.local_row[local]] += locals_[local] * state.local_effect[local]
        else:
            for m in range(rows.member_start[local], rows.member_start[local + 1]):
                state.gamma[rows.member_cell[m]] *= locals_[local]
    for sample in range(len(templates.link)):
        cells, norm = span(templates.cell_start, sample), state.norm[sample]
        expected, template, gamma = (
            state.expected[templates.first_row[sample] :],
            state.template[cells],
            state.gamma[cells],
        )
        for i in range(len(template)):
            expected[i] += norm * template[i] * gamma[i]


@inline
def _constraints(parameters: Parameters, measured: Array, x: Array, gradient: Array, curvature: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        value, gradient[i], curvature[i] = 0.0, 0.0, 0.0
        width = parameters.width[i]
        if parameters.constraint[i] == GAUSSIAN:
            sigma = width if x[i] >= measured[i] else parameters.width_below[i]
            value, gradient[i], curvature[i] = gaussian(measured[i], x[i], sigma)
        elif parameters.constraint[i] == POISSON:
            value, gradient[i], curvature[i] = row_term(measured[i], x[i], width, 0.0)
        total += value
    return total


@kernel
def value(layout: Layout, state: State, data: Array, x: Array, gradient: Array) -> float:
    """Return -log L, fill `state`, and start `gradient` with the constraints' part. Formula results are put in `x`."""
    parameters, tape, templates, norms, rows = layout
    total = run_tape(tape, x, state.tape) if len(tape.operation) else 0.0
    _basis(templates.steepness, parameters.n_dense, x, state)
    _templates(templates, tape, state)
    _norms(norms, templates.area, x, state)
    _sum_rows(templates, rows, x[parameters.n_dense :], state)
    total += _constraints(parameters, data[len(rows.weight) :], x, gradient, state.constraint_curvature)
    for row in range(len(rows.weight)):
        term = row_term(data[row], state.expected[row], rows.weight[row], rows.sigma[row])
        total += term[0]
        state.row_adjoint[row], state.row_curvature[row] = term[1], term[2]
    return total
