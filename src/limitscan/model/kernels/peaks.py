"""Peaks with a position and a width, integrated over a bin or taken at a point."""

from math import erfc, exp, pi, sqrt

from limitscan.model.kernels.compiler import kernel
from limitscan.model.spec import Array

# A value, and its derivatives by position, width, position twice, both, and width twice.
Surface = tuple[float, float, float, float, float, float]


@kernel
def _standard(shape: int, constants: Array, z: float) -> tuple[float, float, float, float]:
    """Return the integral up to z of the peak at 0 with width 1, its density, and two derivatives of that."""
    density = exp(-z * z / 2) / sqrt(2 * pi)
    return erfc(-z / sqrt(2)) / 2, density, -z * density, (z * z - 1) * density


@kernel
def _integral_below(shape: int, constants: Array, z: float, width: float) -> Surface:
    area, f, slope, _ = _standard(shape, constants, z)
    square = width * width
    return area, -f / width, -z * f / width, slope / square, (f + z * slope) / square, z * (2 * f + z * slope) / square


@kernel
def peak(shape: int, constants: Array, position: float, width: float, low: float, high: float) -> Surface:
    z = (low - position) / width
    if low < high:
        a = _integral_below(shape, constants, z, width)
        b = _integral_below(shape, constants, (high - position) / width, width)
        return b[0] - a[0], b[1] - a[1], b[2] - a[2], b[3] - a[3], b[4] - a[4], b[5] - a[5]
    _, f, slope, curvature = _standard(shape, constants, z)
    square, cube = width * width, width * width * width
    return (
        f / width,
        -slope / square,
        -(f + z * slope) / square,
        curvature / cube,
        (2 * slope + z * curvature) / cube,
        (2 * f + z * (4 * slope + z * curvature)) / cube,
    )
