"""The Cholesky factor of a Hessian, with the per-bin parameters eliminated first, which keeps the cost linear in bins.

Diagonal elements are stored as their inverses, and as 0 for a parameter that is held, which then drops out of every
solution. mu comes last, so one factor serves fits with mu fixed and free, and its pivot is the profile's curvature.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from limitscan.likelihood.arrays import Hessian, Layout, Parameters, Rows
from limitscan.likelihood.kernels.compiler import inline, kernel, signed
from limitscan.likelihood.kernels.vectors import add_outer, add_scaled, dot, fill, flush_outer, set_scaled
from limitscan.model.spec import Array

_FLAT = 1e-9  # the curvature, in units of 1 / step^2, given to a direction that has none
_ROUNDING = 1e-13  # a pivot below this fraction of its diagonal element is noise


class Factor(NamedTuple):
    storage: Array  # all the others are views of this
    dense: Array
    coupling: Array
    blocks: Array
    held: Array  # 1 for the parameters that were left out
    tangent: Array  # how the minimum moves with mu
    row_curvature: Array  # what the rows' curvatures were


def new_factor(layout: Layout, hessian: Hessian) -> Factor:
    n, n_rows = len(layout.parameters.init), len(layout.rows.weight)
    shapes = [(layout.parameters.n_global, hessian.dense.shape[1]), hessian.coupling.shape, hessian.blocks.shape]
    storage = np.zeros(sum(rows * columns for rows, columns in shapes) + 2 * n + n_rows)
    matrices, rest = [], storage
    for rows, columns in shapes:
        matrices.append(rest[: rows * columns].reshape(rows, columns))
        rest = rest[rows * columns :]
    return Factor(storage, matrices[0], matrices[1], matrices[2], rest[:n], rest[n : 2 * n], rest[2 * n :])


@inline
def _eliminate_locals(parameters: Parameters, rows: Rows, hessian: Hessian, factor: Factor) -> None:
    for local in range(len(rows.local_row)):
        first, slot = signed(rows.local_start[rows.local_row[local]]), parameters.n_dense + local
        block, coupling = factor.blocks[local], factor.coupling[local]
        set_scaled(coupling, 1.0, hessian.coupling[local])
        for j in range(local - first):
            other = factor.blocks[first + j]
            block[j] = (hessian.blocks[local, j] - dot(block[:j], other)) * other[j]
            add_scaled(coupling, -block[j], factor.coupling[first + j])
        own = local - first
        pivot = hessian.blocks[local, own] - dot(block[:own], block)
        least = 0.01 / (parameters.step[slot] * parameters.step[slot])
        block[own] = 0.0 if factor.held[slot] else 1 / sqrt(pivot if pivot > least * 1e-3 else least - pivot)
        set_scaled(coupling, block[own], coupling)
        add_outer(hessian, -1.0, coupling, coupling)
    flush_outer(hessian)


@inline
def _four_dots(vector: Array, matrix: Array, first: int) -> tuple[float, float, float, float]:
    """Return a vector's products with four rows, for which it is read once."""
    a = b = c = d = 0.0
    for k in range(len(vector)):
        a, b = a + vector[k] * matrix[first, k], b + vector[k] * matrix[first + 1, k]
        c, d = c + vector[k] * matrix[first + 2, k], d + vector[k] * matrix[first + 3, k]
    return a, b, c, d


@kernel
def _cholesky(matrix: Array, step: Array, held: Array, damping: float, lower: Array) -> int:
    """Factorise `matrix` + damping / step^2. Return the first parameter without a positive pivot, or -1."""
    mu = len(lower) - 1
    for i in range(mu + 1):
        row = lower[i]
        least = (damping + _FLAT) / (step[i] * step[i])
        pivot = matrix[i, i] - dot(row[:i], row)
        if held[i]:
            row[i] = 0.0
        elif i == mu:
            row[i] = 1 / sqrt(abs(pivot) + least)
        elif pivot + least > _ROUNDING * abs(matrix[i, i]):
            row[i] = 1 / sqrt(pivot + least)
        else:
            return i
        # Column by column, so that no scalar product has to wait for the one before.
        rest = mu + 1 - (mu - i) % 4
        for j in range(i + 1, rest, 4):
            products = _four_dots(row[:i], lower, j)
            for k in range(4):
                lower[j + k, i] = 0.0 if held[j + k] else (matrix[j + k, i] - products[k]) * row[i]
        for j in range(rest, mu + 1):
            lower[j, i] = 0.0 if held[j] else (matrix[j, i] - dot(row[:i], lower[j])) * row[i]
    return -1


@kernel
def _substitute_back(rows: Rows, factor: Factor, vector: Array) -> None:
    """Finish a solution whose mu component is final."""
    mu, n_locals = len(factor.dense) - 1, len(rows.local_row)
    for i in range(mu, -1, -1):
        if i < mu:
            vector[i] *= factor.dense[i, i]
        add_scaled(vector[:i], -vector[i], factor.dense[i])
    globals_, locals_ = vector[: mu + 1], vector[len(vector) - n_locals :]
    for local in range(n_locals):
        locals_[local] -= dot(globals_, factor.coupling[local])
    for local in range(n_locals - 1, -1, -1):
        first = signed(rows.local_start[rows.local_row[local]])
        locals_[local] *= factor.blocks[local, local - first]
        for other in range(first, local):
            locals_[other] -= factor.blocks[local, other - first] * locals_[local]


@kernel
def solve(rows: Rows, factor: Factor, vector: Array, mu_held: bool) -> None:
    """Replace `vector` by the inverse Hessian times it."""
    mu, n_locals = len(factor.dense) - 1, len(rows.local_row)
    globals_, locals_ = vector[: mu + 1], vector[len(vector) - n_locals :]
    fill(vector[mu + 1 : len(vector) - n_locals], 0.0)
    for local in range(n_locals):
        first = signed(rows.local_start[rows.local_row[local]])
        for other in range(first, local):
            locals_[local] -= factor.blocks[local, other - first] * locals_[other]
        locals_[local] *= factor.blocks[local, local - first]
        add_scaled(globals_, -locals_[local], factor.coupling[local])
    for i in range(mu + 1):
        vector[i] = (vector[i] - dot(vector[:i], factor.dense[i])) * factor.dense[i, i]
    vector[mu] = 0.0 if mu_held else vector[mu] * factor.dense[mu, mu]
    _substitute_back(rows, factor, vector)


@kernel
def factorise(parameters: Parameters, rows: Rows, hessian: Hessian, factor: Factor, step: Array) -> int:
    """Factorise without the parameters in `factor.held`, damped until positive. Return one that needed it, or -1."""
    _eliminate_locals(parameters, rows, hessian, factor)
    culprit, damping = -1, 0.0
    for _ in range(60):
        failed = _cholesky(hessian.dense, step, factor.held, damping, factor.dense)
        if failed < 0:
            break
        # More damping than the downward curvature needs would make a fit creep along a nearly flat direction.
        row = factor.dense[failed]
        lacking = (dot(row[:failed], row) - hessian.dense[failed, failed]) * step[failed] * step[failed]
        culprit, damping = failed, max(3 * damping, min(max(2 * lacking, 1e-6), 0.1))
    if culprit >= 0:  # the least damping that works may leave the matrix all but singular
        _cholesky(hessian.dense, step, factor.held, 2 * damping, factor.dense)
    fill(factor.tangent, 0.0)
    factor.tangent[parameters.n_global - 1] = 1.0
    _substitute_back(rows, factor, factor.tangent)
    return culprit
