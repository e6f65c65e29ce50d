"""Arithmetic that gives the same bits on every processor, for the numbers that go into a model and so into its key.

IEEE 754 fixes the result of + - * / and of a square root, and NumPy's sums add in a fixed order. Its exp, log and
power, the C library, `@` and `linalg` choose their code by the processor, and differ in the last bits. Rounding those
away is not enough: among the million numbers of an unbinned model, one would be rounded the other way. So the
functions here are made of the fixed operations alone.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from limitscan.model.spec import Array

# ln 2 in two parts. The first has 32 bits, so that its product with any binary exponent is exact.
_LN2_HIGH, _LN2_LOW = 2977044471 / (1 << 32), 1.9082149292705877e-10
_ATANH_SERIES = [2 / k for k in range(21, 1, -2)]
_KEPT_BITS = 40
_NO_VARIANCE = 1e-10  # in a matrix of correlations
_DEPENDENT = 1e-14  # what is left of a column that the others determine, relative to the longest


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Return the polynomial with these coefficients, the highest power's first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@np.errstate(all="ignore")
def exp(x: Any) -> Any:
    """Return e^x = 2^k e^r, with |r| <= ln 2 / 2 and the [6/6] Padé approximant e^r = (even + odd) / (even - odd)."""
    x = np.minimum(np.maximum(x, -800.0), 800.0)
    k = np.rint(x / _LN2_HIGH)
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    even, odd = _polynomial(r * r, (1, 840, 75600, 665280)), r * _polynomial(r * r, (42, 10080, 332640))
    return np.ldexp(1 + 2 * odd / (even - odd), k.astype(np.intc))


@np.errstate(all="ignore")
def log(x: Any) -> Any:
    """Return ln x = k ln 2 + ln m, with m near 1 and ln m = 2 (s + s³/3 + s⁵/5 + ...) for s = (m - 1) / (m + 1)."""
    m, k = np.frexp(x)
    is_small = m < math.sqrt(0.5)
    m, k = m * (1 + is_small), k - is_small
    s = (m - 1) / (m + 1)
    # 2s = (m - 1) - s (m - 1), whose first term is exact.
    result = k * _LN2_HIGH + ((m - 1) - (s * (m - 1 - s * s * _polynomial(s * s, _ATANH_SERIES)) - k * _LN2_LOW))
    return np.where((m > 0) & (m < 2), result, np.log(m))[()]  # the latter is infinite or NaN


def log1p(x: Any) -> Any:
    """Return ln(1 + x), with the digits that 1 + x loses put back."""
    return log(1 + x) + (x - ((1 + x) - 1)) / (1 + x)


@np.errstate(all="ignore")
def power(base: Any, exponent: Any) -> Any:
    """Return base^exponent. The exponent's whole part is multiplied out, so 10^11 and x^1 are exact."""
    library = np.float_power(base, exponent)
    is_ordinary = np.isfinite(library) & (library != 0) & np.isfinite(exponent)
    fraction, whole = np.modf(np.where(is_ordinary, np.abs(exponent), 0.0))
    result, square = np.where(fraction > 0, exp(fraction * log(base)), 1.0) if fraction.any() else 1.0, 1.0 * base
    while whole.any():
        result, square, whole = np.where(whole % 2, result * square, result), square * square, whole // 2
    return np.where(is_ordinary, np.where(np.less(exponent, 0), np.divide(1, result), result), library)[()]


def rounded(function: Callable[[float], float]) -> Callable[[Any], Any]:
    """Return a function of `math` for arrays, with its values rounded to 40 bits (12 digits).

    This is for the rarer functions. The C library's versions seldom differ, and then by one bit in 53, which
    survives the rounding once in 8,000 times.
    """

    def value(x: float) -> float:
        try:
            mantissa, exponent = math.frexp(function(x))
            return math.ldexp(round(mantissa * (1 << _KEPT_BITS)), exponent - _KEPT_BITS)
        except (ValueError, OverflowError):
            return math.nan

    vectorised = np.vectorize(value, otypes=[float])
    return lambda x: value(x) if isinstance(x, float) else vectorised(x)[()]


sin, cos, tanh, atan, erf = map(rounded, (math.sin, math.cos, math.tanh, math.atan, math.erf))


def dot(left: Array, right: Array) -> Array:
    """Return `left @ right`, for a vector or matrix on the right."""
    if right.ndim == 2:
        return np.stack([dot(left, column) for column in right.T], axis=-1)
    if len(right) < 8:  # NumPy sums a short last axis slowly
        return sum((left[..., k] * right[k] for k in range(1, len(right))), left[..., 0] * right[0])
    return (left * right).sum(axis=-1)


def cholesky(correlation: Array, *, pivoted: bool = False) -> Array:
    """Return U with UᵀU = `correlation`. Unlike eigenvectors, it is unique. It is upper triangular unless `pivoted`.

    With pivots, each row takes the variable that has most variance left, and the rows end where none has any.
    No entry takes more than is left, so a singular matrix that was printed with few digits does no harm.
    """
    columns, left = np.zeros(correlation.shape), correlation.diagonal().copy()
    for row in range(len(left)):
        pivot = int(left.argmax()) if pivoted else row
        if pivoted and left[pivot] <= _NO_VARIANCE:
            return columns[:, :row].T
        rest = np.flatnonzero(left > 0)
        entries = correlation[rest, pivot] - (columns[rest, :row] * columns[pivot, :row]).sum(axis=1)
        most = np.sqrt(left[rest])
        columns[rest, row] = np.clip(entries / np.sqrt(left[pivot]), -most, most)
        left -= columns[:, row] * columns[:, row]
        left[pivot] = 0
    return columns.T


def triangular_inverse(upper: Array) -> Array:
    """Return the inverse of an upper triangular matrix. Rows with 0 on the diagonal are left out, and stay 0."""
    inverse = np.zeros(upper.shape)
    for k in np.flatnonzero(upper.diagonal()):
        inverse[:k, k] = -(inverse[:k, :k] * upper[:k, k].copy()).sum(axis=1) / upper[k, k]
        inverse[k, k] = 1 / upper[k, k]
    return inverse


def qr_triangle(matrix: Array) -> Array:
    """Return R of `matrix` = QR, by modified Gram-Schmidt. A column that earlier ones determine gets a row of 0."""
    columns = np.array(matrix.T, order="C")
    triangle, longest = np.zeros((len(columns), len(columns))), 0.0
    for k, column in enumerate(columns):
        products = (columns[k:] * column).sum(axis=1)
        length = math.sqrt(products[0])
        if length > _DEPENDENT * (longest := max(longest, length)):
            triangle[k, k:] = products / length
            columns[k + 1 :] -= (products[1:] / products[0])[:, None] * column
    return triangle


def least_squares(matrix: Array, target: Array) -> Array:
    """Return the x that brings `matrix @ x` closest to `target`."""
    triangle = qr_triangle(np.column_stack([matrix, target]))
    return dot(triangular_inverse(triangle[:-1, :-1]), triangle[:-1, -1])
