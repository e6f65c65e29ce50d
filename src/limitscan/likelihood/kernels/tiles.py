"""Adds to the Hessian's tiles (see `arrays.Sparsity`). A formula's slot stands for the parameters of that formula."""

from limitscan.likelihood.arrays import LANES, QUEUE, Hessian, Indices, Layout, Sparsity
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.lanes import Lanes, in_lanes, pair_sums
from limitscan.likelihood.kernels.vectors import span
from limitscan.model.spec import Array


@inline
def add_products(tile: Array, sign: float, left: Array, right: Array, count: int) -> None:
    """Add sign * A B^T to a tile, for two matrices of `LANES` rows and `count` columns, stored column by column."""
    target, columns = in_lanes(tile), in_lanes(left)
    a, b, c, d, e, f, g, h = target[0], target[1], target[2], target[3], target[4], target[5], target[6], target[7]
    for k in range(count):
        column, row = sign * columns[k], right[k * LANES :]
        a, b, c, d = a + column * row[0], b + column * row[1], c + column * row[2], d + column * row[3]
        e, f, g, h = e + column * row[4], f + column * row[5], g + column * row[6], h + column * row[7]
    target[0], target[1], target[2], target[3], target[4], target[5], target[6], target[7] = a, b, c, d, e, f, g, h


@inline
def column_sums(tile: Array, weights: Lanes) -> Lanes:
    """Return the weighted sum of each column."""
    of = in_lanes(tile)
    first = pair_sums(pair_sums(of[0] * weights, of[1] * weights), pair_sums(of[2] * weights, of[3] * weights))
    second = pair_sums(pair_sums(of[4] * weights, of[5] * weights), pair_sums(of[6] * weights, of[7] * weights))
    return pair_sums(first, second)


@inline
def chunks_of(sparsity: Sparsity, block: int) -> Indices:
    return sparsity.chunk[span(sparsity.chunk_start, block)]


@kernel
def flush_outer(hessian: Hessian, chunks: Indices) -> None:
    """Add what is queued to the tiles of a block's chunks."""
    count, hessian.queue_length[0] = hessian.queue_length[0], 0
    for i in range(len(chunks) if count else 0):
        left, tile_at = hessian.queue_left[i], hessian.sparsity.tile_at[chunks[i]]
        for j in range(i + 1):
            add_products(hessian.tiles[tile_at[chunks[j]]], 1.0, left, hessian.queue_right[j], count)


@kernel
def add_outer(hessian: Hessian, chunks: Indices, scale: float, left: Array, right: Array) -> None:
    """Queue scale * left * right^T, for two gradients of a block. Adding many at once reads the tiles less often."""
    if scale == 0:
        return
    position = hessian.queue_length[0]
    for i in range(len(chunks)):
        in_lanes(hessian.queue_left[i])[position] = scale * in_lanes(left)[i]
        in_lanes(hessian.queue_right[i])[position] = in_lanes(right)[i]
    hessian.queue_length[0] = position + 1
    if position + 1 == QUEUE:
        flush_outer(hessian, chunks)


@inline
def add_symmetric(hessian: Hessian, a: int, b: int, value: float) -> None:
    """Add `value` at (a, b) and at (b, a), for the slots of two floating parameters."""
    position = hessian.sparsity.position
    i, j = max(position[a], position[b]), min(position[a], position[b])
    tile = hessian.sparsity.tile_at[i // LANES, j // LANES]
    hessian.tiles[tile, j % LANES * LANES + i % LANES] += 2 * value if i == j else value


@kernel
def _parameters_of(layout: Layout, hessian: Hessian, slot: int) -> tuple[Indices, Array]:
    """Return the floating parameters behind a slot, and its slopes in them: none if it is fixed."""
    tape, sparsity = layout.tape, hessian.sparsity
    if slot < len(sparsity.slot):
        return sparsity.slot[sparsity.position[slot] :][:1], hessian.tape_scratch[2][:1]
    result = slot - layout.parameters.n_dense + len(tape.result_step)
    if result < 0:
        return sparsity.slot[:0], hessian.tape_gradient[:0]
    step = tape.result_step[result]
    slopes = hessian.tape_gradient[span(tape.gradient_start, step)]
    return tape.parameter[tape.parameter_first[step] :][: len(slopes)], slopes


@kernel
def add_pair(layout: Layout, hessian: Hessian, a: int, b: int, value: float) -> None:
    """Add `value` times ∇a ∇bᵀ + ∇b ∇aᵀ, for any two slots."""
    if value == 0:
        return
    (of_a, a_slopes), (of_b, b_slopes) = _parameters_of(layout, hessian, a), _parameters_of(layout, hessian, b)
    for i in range(len(of_a)):
        for j in range(len(of_b)):
            add_symmetric(hessian, of_a[i], of_b[j], value * a_slopes[i] * b_slopes[j])


@kernel
def _add_formula_slope(layout: Layout, hessian: Hessian, gradient: Array, slot: int, value: float) -> None:
    parameters, slopes = _parameters_of(layout, hessian, slot)
    for k in range(len(parameters) if value else 0):
        gradient[hessian.place[parameters[k]]] += value * slopes[k]


@inline
def add_slope(layout: Layout, hessian: Hessian, gradient: Array, slot: int, value: float) -> None:
    """Add a derivative by any slot to a gradient of the present block."""
    if slot < layout.parameters.n_global:
        gradient[hessian.place[slot]] += value
    else:
        _add_formula_slope(layout, hessian, gradient, slot, value)


@kernel
def add_cross(layout: Layout, hessian: Hessian, chunks: Indices, slot: int, value: float, gradient: Array) -> None:
    """Add `value` times ∇slot gradientᵀ + gradient ∇slotᵀ."""
    sparsity, (parameters, slopes) = hessian.sparsity, _parameters_of(layout, hessian, slot)
    for k in range(len(parameters) if value else 0):
        position, scale = sparsity.position[parameters[k]], value * slopes[k]
        own, lane = position // LANES, position % LANES
        for i in range(len(chunks)):
            if chunks[i] >= own:
                in_lanes(hessian.tiles[sparsity.tile_at[chunks[i], own]])[lane] += scale * in_lanes(gradient)[i]
            if chunks[i] <= own:
                tile = hessian.tiles[sparsity.tile_at[own, chunks[i]]]
                for other in range(LANES):
                    tile[other * LANES + lane] += scale * gradient[i * LANES + other]
