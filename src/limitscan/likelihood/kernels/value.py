"""From parameters to expected yields, and from those and the data to -log L."""

from math import sqrt

from limitscan.likelihood.arrays import (
    CLIPPED,
    GAUSSIAN,
    LINEAR,
    LOG,
    PEAK,
    SHAPE,
    Layout,
    Norms,
    Parameters,
    Rows,
    State,
    Tape,
    Templates,
)
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.exponentials import exp
from limitscan.likelihood.kernels.interpolation import bend, code4, gaussian, link, poisson, row_term
from limitscan.likelihood.kernels.lanes import in_lanes, repeated
from limitscan.likelihood.kernels.peaks import peak
from limitscan.likelihood.kernels.tape import run_tape
from limitscan.likelihood.kernels.terms import sum_terms
from limitscan.likelihood.kernels.vectors import fill, set_product, span
from limitscan.model.spec import Array


@inline
def _basis(steepness: Array, n_dense: int, x: Array, state: State) -> None:
    for slot in range(n_dense):
        state.basis[slot], state.basis_slope[slot] = x[slot], 1.0
    for family in range(len(steepness)):
        for slot in range(n_dense):
            i = (family + 1) * n_dense + slot
            state.basis[i], state.basis_slope[i], state.basis_curvature[i] = bend(x[slot], steepness[family])


@kernel
def _peak_template(templates: Templates, sample: int, position: float, width: float, state: State) -> None:
    shape, constants, total = templates.peak_shape[sample], templates.peak_constants[sample], 0.0
    for i in range(templates.peak_start[sample], templates.peak_start[sample + 1]):
        cell = templates.cell_start[sample] + i - templates.peak_start[sample]
        surface = peak(shape, constants, position, width, templates.peak_low[i], templates.peak_high[i])
        state.template[cell], state.template_slope[cell] = templates.yields[cell] * surface[0], templates.yields[cell]
        total += state.template[cell]
        for k in range(5):
            state.peak_derivatives[k, i] = surface[1 + k]
    state.template_sum[sample], state.peak_at[sample, 0], state.peak_at[sample, 1] = total, position, width


@inline
def _linked_template(kind: int, yields: Array, cells: slice, state: State) -> float:
    nominal, morph, template, total = yields[cells], state.morph[cells], state.template[cells], 0.0
    slope, curvature = state.template_slope[cells], state.template_curvature[cells]
    for i in range(len(nominal)):
        curve = link(kind, nominal[i], morph[i])
        template[i], slope[i], curvature[i] = curve
        total += curve[0]
    return total


@kernel
def _templates(templates: Templates, tape: Tape, x: Array, state: State) -> None:
    sum_terms(templates.morphs, state.basis, state.morph)
    for sample in range(len(templates.link)):
        cells, kind, sums = span(templates.cell_start, sample), templates.link[sample], state.template_sum
        if kind == SHAPE:
            shape = state.tape.value[span(tape.value_start, templates.shape_step[sample])]
            set_product(state.template[cells], templates.yields[cells], shape)
        elif kind == PEAK:
            position, width = x[templates.peak_slot[sample, 0]], x[templates.peak_slot[sample, 1]]
            if state.peak_at[sample, 0] != position or state.peak_at[sample, 1] != width:
                _peak_template(templates, sample, position, width, state)
        elif templates.is_morphed[sample] or sums[sample] == 0:  # a constant one is filled once
            # Each link is named, so that the compiler makes a loop for it.
            if kind == LINEAR:
                sums[sample] = _linked_template(LINEAR, templates.yields, cells, state)
            elif kind == CLIPPED:
                sums[sample] = _linked_template(CLIPPED, templates.yields, cells, state)
            else:
                sums[sample] = _linked_template(LOG, templates.yields, cells, state)


@kernel
def _norms(norms: Norms, area: Array, x: Array, state: State) -> None:
    factors, slopes, unscaled = norms.factors, in_lanes(state.factor_slope), state.norm_unscaled
    sum_terms(norms.logs, state.basis, state.log_norm)
    for strip in range(len(factors.start) - 1):
        product, exponent = repeated(1.0), in_lanes(state.log_norm)[strip]
        for k in range(factors.start[strip], factors.start[strip + 1]):
            value, power, slopes[k], _ = code4(factors, k, x[factors.slot[k]])
            product, exponent = product * value, exponent + power
        in_lanes(state.factor_product)[strip], in_lanes(state.log_norm)[strip] = product, exponent
    for sample in range(len(state.log_norm)):
        state.factor_product[sample] *= exp(state.log_norm[sample])
    for sample in range(len(area)):
        norm = state.factor_product[sample]
        if area[sample] != 0:
            norm *= area[sample] / state.template_sum[sample]
        unscaled[sample] = norm
        for k in range(norms.scale_start[sample], norms.scale_start[sample + 1]):
            norm *= x[norms.scale_slot[k]]
        state.norm[sample] = norm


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
    inverse = 1 / width if width > 0 else 0.0
    for m in range(first, end):
        error = rows.member_error[m]
        state.member_share[m] = error * state.norm[rows.member_sample[m]] * inverse * error
    return width


@kernel
def _sum_rows(templates: Templates, rows: Rows, locals_: Array, state: State) -> None:
    fill(state.expected, 0.0)
    if len(locals_):
        fill(state.gamma, 1.0)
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


@kernel
def _constraints(parameters: Parameters, measured: Array, x: Array, gradient: Array, curvature: Array) -> float:
    total, kind, width, below = 0.0, parameters.constraint, parameters.width, parameters.width_below
    for i in range(len(x)):
        above, under = width[i], below[i]
        term = gaussian(measured[i], x[i], above if x[i] >= measured[i] else under)
        value, gradient[i], curvature[i] = term if kind[i] == GAUSSIAN else (0.0, 0.0, 0.0)
        total += value
    for k in range(len(parameters.counted)):
        i = parameters.counted[k]
        value, slope, second = poisson(measured[i], width[i] * x[i])
        total, gradient[i], curvature[i] = total + value, width[i] * slope, width[i] * width[i] * second
    return total


@kernel
def _row_terms(weight: Array, sigma: Array, data: Array, expected: Array, adjoint: Array, curvature: Array) -> float:
    total = 0.0
    for row in range(len(weight)):
        value, adjoint[row], curvature[row] = row_term(data[row], expected[row], weight[row], sigma[row])
        total += value
    return total


@kernel
def value(layout: Layout, state: State, data: Array, x: Array, gradient: Array) -> float:
    """Return -log L, fill `state`, and start `gradient` with the constraints' part. Formula results are put in `x`."""
    parameters, tape, templates, rows = layout.parameters, layout.tape, layout.templates, layout.rows
    total = run_tape(tape, x, state.tape) if len(tape.operation) else 0.0
    _basis(templates.steepness, parameters.n_dense, x, state)
    _templates(templates, tape, x, state)
    _norms(layout.norms, templates.area, x, state)
    _sum_rows(templates, rows, x[parameters.n_dense :], state)
    total += _constraints(parameters, data[len(rows.weight) :], x, gradient, state.constraint_curvature)
    return total + _row_terms(rows.weight, rows.sigma, data, state.expected, state.row_adjoint, state.row_curvature)
