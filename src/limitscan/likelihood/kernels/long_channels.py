"""The Hessian of a channel with many rows, whose samples have neither morphs nor per-bin parameters.

Its expectation is nu = sum_s F_s t_s, so every row's gradient combines the same few directions: grad(F_s) with the
*factor* t_s, and each parameter p of a shape or peak with the factor sum_s F_s dt_s/dp. The factors' products are
summed over the rows in long loops, and only the small result meets the tiles.
"""

from limitscan.likelihood.arrays import LANES, PEAK, RUN, SHAPE, Hessian, Indices, Layout, State
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.lanes import in_lanes
from limitscan.likelihood.kernels.tape_derivatives import list_of, slopes_of
from limitscan.likelihood.kernels.tiles import add_pair, add_slope
from limitscan.likelihood.kernels.vectors import add_scaled, dot, fill, set_product, set_scaled


@inline
def _add_sample(
    layout: Layout, state: State, hessian: Hessian, sample: int, own: int, start: int, size: int, count: int
) -> int:
    """Take the slopes of a shape or peak in `size` rows to the factors and the partner. Count the factors."""
    templates, tape, kind = layout.templates, layout.tape, layout.templates.link[sample]
    slopes, step = hessian.factors[len(hessian.factors) - 1][:size], templates.shape_step[sample]
    slots = tape.parameter[list_of(tape, step)] if kind == SHAPE else templates.peak_slot[sample][: 2 * (kind == PEAK)]
    for k in range(len(slots)):
        if kind == SHAPE:
            given = hessian.tape_gradient[slopes_of(tape, step, k)]
            given = given[start:] if len(given) > 1 else given
        else:
            given = state.peak_derivatives[k][templates.peak_start[sample] + start :]
        set_product(slopes, templates.yields[templates.cell_start[sample] + start :][:size], given[:size])
        if not hessian.factor_of_slot[slots[k]]:
            hessian.factor_of_slot[slots[k]], hessian.slot_of_factor[count] = count, slots[k]
            fill(hessian.factors[count], 0.0)
            count += 1
        add_scaled(hessian.factors[hessian.factor_of_slot[slots[k]]][:size], state.norm[sample], slopes)
        to_partner = dot(slopes, state.row_adjoint[templates.first_row[sample] + start :])
        add_slope(layout, hessian, hessian.partner[own], slots[k], to_partner)
    return count


@inline
def _expand(layout: Layout, hessian: Hessian, chunks: Indices, n_samples: int, count: int) -> None:
    """Add the factors' products, in `gram`, to the tiles and the partners."""
    gram, slots, width = hessian.gram, hessian.slot_of_factor, len(chunks) * LANES
    for one in range(n_samples):
        partner = in_lanes(hessian.partner[one][:width])
        for other in range(one + 1):
            add_scaled(partner, gram[one, other] / (2 if other == one else 1), in_lanes(hessian.norm_gradient[other]))
    for one in range(n_samples, count):
        for own in range(n_samples):
            add_slope(layout, hessian, hessian.partner[own], slots[one], gram[one, own])
        for other in range(n_samples, one + 1):
            add_pair(layout, hessian, slots[one], slots[other], gram[one, other] / (2 if other == one else 1))
        hessian.factor_of_slot[slots[one]] = 0


@kernel
def add_long_channel(layout: Layout, state: State, hessian: Hessian, chunks: Indices, channel: int) -> None:
    """Do what `hessian` does row by row."""
    rows, factors = layout.rows, hessian.factors
    first_sample, first_row = rows.channel_sample_start[channel], rows.channel_row_start[channel]
    n_samples, n_rows = (
        rows.channel_sample_start[channel + 1] - first_sample,
        rows.channel_row_start[channel + 1] - first_row,
    )
    count, cleared = n_samples, 0
    for start in range(0, n_rows, RUN):
        size = min(RUN, n_rows - start)
        for one in range(n_samples, count):
            fill(factors[one], 0.0)
        for own in range(n_samples):
            set_scaled(
                factors[own][:size], 1.0, state.template[layout.templates.cell_start[first_sample + own] + start :]
            )
            count = _add_sample(layout, state, hessian, first_sample + own, own, start, size, count)
        weighted = factors[len(factors) - 1][:size]
        for one in range(count):
            if one >= cleared:
                fill(hessian.gram[one][: one + 1], 0.0)
            set_product(weighted, state.row_curvature[first_row + start :][:size], factors[one][:size])
            for other in range(one + 1):
                hessian.gram[one, other] += dot(weighted, factors[other])
        cleared = count
    _expand(layout, hessian, chunks, n_samples, count)
