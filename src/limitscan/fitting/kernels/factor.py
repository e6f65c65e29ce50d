"""The Cholesky factor L of a Hessian, tile by tile, after the per-bin parameters have been eliminated.

Pivots are stored as their inverses, and as 0 for a parameter that is held, which then drops out of every solution.
mu comes last, so one factor serves fits with mu fixed and free, and its pivot is the profile's curvature.
"""

from itertools import accumulate
from math import prod, sqrt
from typing import NamedTuple

from limitscan.likelihood.arrays import LANES, TILE, Hessian, Layout, Parameters, Rows, Sparsity, aligned
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.lanes import Lanes, in_lanes, only_if, repeated, total
from limitscan.likelihood.kernels.tiles import add_outer, add_products, chunks_of, column_sums, flush_outer
from limitscan.likelihood.kernels.vectors import add_scaled, dot, fill, set_scaled, span
from limitscan.model.spec import Array

_FLAT = 1e-9  # the curvature, in units of 1 / step^2, given to a direction that has none
_ROUNDING = 2e-15  # a pivot below this fraction of its diagonal element is noise
LEAST_CAUTION = 1e-12
_STIFF = 1e-11  # damping grows with this share of the diagonal, so that it soon outweighs that noise


class Factor(NamedTuple):
    storage: Array  # holds all from here to `row_curvature`
    tiles: Array
    inverses: Array  # by chunk: the transposed inverse of its diagonal tile
    inverse_pivot: Array  # by position
    coupling: Array
    per_bin: Array
    held: Array  # 1 for the parameters that were left out
    tangent: Array  # how the minimum moves with mu
    row_curvature: Array  # what the rows' curvatures were
    ordered: Array  # scratch: a vector by position
    sums: Array  # and a tile by chunk


def new_factor(layout: Layout, hessian: Hessian) -> Factor:
    n, n_chunks = len(layout.parameters.init), len(hessian.sparsity.tile_at)
    shapes = [hessian.tiles.shape, (n_chunks, TILE), (n_chunks * LANES,), hessian.coupling.shape, hessian.per_bin.shape]
    shapes += [(n,), (n,), layout.rows.weight.shape]
    sizes = list(map(prod, shapes))
    storage, *scratch = aligned(sum(sizes), n_chunks * LANES, (n_chunks, TILE))
    parts = (
        storage[end - size : end].reshape(shape)
        for end, size, shape in zip(accumulate(sizes), sizes, shapes, strict=True)
    )
    return Factor(storage, *parts, *scratch)


@inline
def _coupling(coupling: Array, sparsity: Sparsity, local: int) -> Array:
    return coupling[span(sparsity.coupling_start, local)]


@inline
def _locals_of(rows: Rows, sparsity: Sparsity, block: int) -> range:
    return range(rows.local_start[sparsity.row_start[block]], rows.local_start[sparsity.row_start[block + 1]])


@kernel
def _eliminate_locals(parameters: Parameters, rows: Rows, hessian: Hessian, factor: Factor) -> None:
    sparsity = hessian.sparsity
    for block in range(len(sparsity.block_channel)):
        chunks = chunks_of(sparsity, block)
        for local in _locals_of(rows, sparsity, block):
            first, slot = rows.local_start[rows.local_row[local]], parameters.n_dense + local
            row, coupling = factor.per_bin[local], _coupling(factor.coupling, sparsity, local)
            set_scaled(in_lanes(coupling), 1.0, in_lanes(_coupling(hessian.coupling, sparsity, local)))
            own = local - first
            for j in range(own):
                other = factor.per_bin[first + j]
                row[j] = (hessian.per_bin[local, j] - dot(row[:j], other)) * other[j]
                add_scaled(in_lanes(coupling), -row[j], in_lanes(_coupling(factor.coupling, sparsity, first + j)))
            pivot = hessian.per_bin[local, own] - dot(row[:own], row)
            least = 0.01 / (parameters.step[slot] * parameters.step[slot])
            row[own] = 0.0 if factor.held[slot] else 1 / sqrt(pivot if pivot > least * 1e-3 else least - pivot)
            set_scaled(in_lanes(coupling), row[own], in_lanes(coupling))
            add_outer(hessian, chunks, -1.0, coupling, coupling)
        flush_outer(hessian, chunks)


@inline
def _reduced(tile: Array, diagonal: Array, j: int) -> Lanes:
    """Return column j of a tile, less what its finished columns give."""
    columns = in_lanes(tile)
    column = columns[j]
    for k in range(j):
        column -= columns[k] * diagonal[k * LANES + j]
    return column


@kernel
def _divide(tile: Array, diagonal: Array, inverse_pivot: Array) -> None:
    """Multiply a tile from the right by the transposed inverse of a diagonal one."""
    for j in range(LANES):
        in_lanes(tile)[j] = only_if(_reduced(tile, diagonal, j) * inverse_pivot[j], inverse_pivot[j])


@kernel
def _factorise_diagonal(hessian: Hessian, factor: Factor, chunk: int, step: Array, damping: float) -> tuple[int, float]:
    """Finish a chunk's diagonal tile, and invert it. Return as `_cholesky` does."""
    slots, last = hessian.sparsity.slot, hessian.sparsity.tile_start[chunk + 1] - 1
    tile, inverse_pivot, inverse = factor.tiles[last], factor.inverse_pivot[chunk * LANES :], factor.inverses[chunk]
    for j in range(LANES):
        column, position, diagonal = _reduced(tile, tile, j), chunk * LANES + j, j * LANES + j
        in_lanes(tile)[j], inverse_pivot[j] = column, 0.0
        if factor.ordered[position]:
            slot = slots[position]
            pivot, size = tile[diagonal], abs(hessian.tiles[last, diagonal])
            least = (damping + _FLAT) / (step[slot] * step[slot]) + (damping * _STIFF + 2 * _ROUNDING) * size
            if slot == len(slots) - 1:
                pivot = abs(pivot)
            elif not pivot + least > _ROUNDING * size:
                return slot, -pivot / (1 / (step[slot] * step[slot]) + _STIFF * size)
            inverse_pivot[j] = 1 / sqrt(pivot + least)
        in_lanes(tile)[j], in_lanes(inverse)[j] = only_if(column * inverse_pivot[j], inverse_pivot[j]), 0.0
        inverse[diagonal] = 1.0
    _divide(inverse, tile, inverse_pivot)
    return -1, 0.0


@kernel
def _cholesky(hessian: Hessian, factor: Factor, step: Array, damping: float) -> tuple[int, float]:
    """Factorise the Hessian + damping / step^2. Return the first slot that fails, or -1, and the damping it lacks."""
    sparsity, lower, start, is_free = hessian.sparsity, factor.tiles, hessian.sparsity.tile_start, factor.ordered
    for position in range(len(is_free)):
        is_free[position] = position < len(sparsity.slot) and not factor.held[sparsity.slot[position]]
    for i in range(len(start) - 1):
        for t in range(start[i], start[i + 1]):
            j, tile = sparsity.tile_column[t], lower[t]
            for k in range(LANES):
                in_lanes(tile)[k] = only_if(in_lanes(hessian.tiles[t])[k], in_lanes(is_free)[i])
            for other in range(start[j], start[j + 1] - 1):
                own = sparsity.tile_at[i, sparsity.tile_column[other]]
                if own:
                    add_products(tile, -1.0, lower[own], lower[other], LANES)
            if j < i:
                _divide(tile, lower[start[j + 1] - 1], factor.inverse_pivot[j * LANES :])
        failure = _factorise_diagonal(hessian, factor, i, step, damping)
        if failure[0] >= 0:
            return failure
    return -1, 0.0


@inline
def _times(tile: Array, vector: Array) -> Lanes:
    of = in_lanes(tile)
    first = (of[0] * vector[0] + of[1] * vector[1]) + (of[2] * vector[2] + of[3] * vector[3])
    return first + ((of[4] * vector[4] + of[5] * vector[5]) + (of[6] * vector[6] + of[7] * vector[7]))


@kernel
def _substitute_back(rows: Rows, sparsity: Sparsity, factor: Factor, vector: Array) -> None:
    """Apply the inverse of L^T to `factor.ordered` and to the locals of `vector`, and leave the result there."""
    ordered, locals_ = in_lanes(factor.ordered), vector[len(vector) - len(rows.local_row) :]
    for i in range(len(ordered)):
        fill(in_lanes(factor.sums[i])[:LANES], 0.0)
    for i in range(len(ordered) - 1, -1, -1):
        ordered[i] -= column_sums(factor.sums[i], 1.0)
        ordered[i] = solved = _times(factor.inverses[i], factor.ordered[i * LANES :])
        for t in range(sparsity.tile_start[i], sparsity.tile_start[i + 1] - 1):
            sums, tile = in_lanes(factor.sums[sparsity.tile_column[t]]), in_lanes(factor.tiles[t])
            for k in range(LANES):
                sums[k] += tile[k] * solved
    for slot in range(len(sparsity.position)):
        vector[slot] = factor.ordered[sparsity.position[slot]]
    for block in range(len(sparsity.block_channel)):
        chunks = chunks_of(sparsity, block)
        for local in _locals_of(rows, sparsity, block):
            coupling, products = in_lanes(_coupling(factor.coupling, sparsity, local)), repeated(0.0)
            for i in range(len(chunks)):
                products += coupling[i] * ordered[chunks[i]]
            locals_[local] -= total(products)
    for local in range(len(locals_) - 1, -1, -1):
        first = rows.local_start[rows.local_row[local]]
        locals_[local] *= factor.per_bin[local, local - first]
        for other in range(first, local):
            locals_[other] -= factor.per_bin[local, other - first] * locals_[local]


@kernel
def solve(rows: Rows, hessian: Hessian, factor: Factor, vector: Array, mu_held: bool) -> None:
    """Replace `vector` by the inverse Hessian times it."""
    sparsity, mu = hessian.sparsity, len(hessian.sparsity.slot) - 1
    ordered, locals_ = in_lanes(factor.ordered), vector[len(vector) - len(rows.local_row) :]
    fill(vector[mu + 1 : len(vector) - len(locals_)], 0.0)
    ordered[len(ordered) - 1] = 0.0
    for position in range(mu + 1):
        factor.ordered[position] = vector[sparsity.slot[position]]
    for block in range(len(sparsity.block_channel)):
        chunks = chunks_of(sparsity, block)
        for local in _locals_of(rows, sparsity, block):
            first, coupling = (
                rows.local_start[rows.local_row[local]],
                in_lanes(_coupling(factor.coupling, sparsity, local)),
            )
            solved = locals_[local]
            for other in range(first, local):
                solved -= factor.per_bin[local, other - first] * locals_[other]
            locals_[local] = solved = solved * factor.per_bin[local, local - first]
            for i in range(len(chunks)):
                ordered[chunks[i]] -= solved * coupling[i]
    for i in range(len(ordered)):
        rest = ordered[i]
        for t in range(sparsity.tile_start[i], sparsity.tile_start[i + 1] - 1):
            rest -= _times(factor.tiles[t], factor.ordered[sparsity.tile_column[t] * LANES :])
        ordered[i] = column_sums(factor.inverses[i], only_if(rest, in_lanes(factor.inverse_pivot)[i]))
    if mu_held:
        factor.ordered[mu] = 0.0
    _substitute_back(rows, sparsity, factor, vector)


@kernel
def factorise(parameters: Parameters, rows: Rows, hessian: Hessian, factor: Factor, step: Array, caution: float) -> int:
    """Factorise without the parameters in `factor.held`, damped until positive. Return one that needed it, or -1.

    `caution` raises the diagonal by that share and damps it, for shorter steps along flat directions (Marquardt).
    """
    _eliminate_locals(parameters, rows, hessian, factor)
    culprit, damping, mu = -1, min(caution / LEAST_CAUTION / 100, 0.1), parameters.n_global - 1
    for chunk in range(len(factor.inverses) if caution else 0):
        for j in range(LANES):
            hessian.tiles[hessian.sparsity.tile_start[chunk + 1] - 1, j * LANES + j] *= 1 + caution
    for _ in range(60):
        failed, lacking = _cholesky(hessian, factor, step, damping)
        if failed < 0:
            break
        # More damping than the downward curvature needs would make a fit creep along a nearly flat direction.
        culprit, damping = failed, max(3 * damping, min(max(2 * lacking, 1e-6), 0.1))
    if culprit >= 0:  # the least damping that works may leave the matrix all but singular
        _cholesky(hessian, factor, step, 2 * damping)
    fill(factor.tangent, 0.0)
    fill(factor.ordered, 0.0)
    factor.ordered[mu] = 1 / factor.inverse_pivot[mu]
    _substitute_back(rows, hessian.sparsity, factor, factor.tangent)
    factor.tangent[mu] = 1.0
    return culprit
