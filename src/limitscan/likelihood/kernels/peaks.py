"""Peaks of unit area with a position and a width, integrated over a bin or taken at a point.

| shape        | width                  | constants                                                             |
| gaussian     | σ                      |                                                                       |
| crystal_ball | σ of the core          | α and n of the low tail, α and n of the high one, the area below the  |
|              |                        | position and the whole area, both for a height and a width of 1       |
| breit_wigner | full, at half maximum  |                                                                       |
| voigt        | σ of the Gaussian      | the Breit-Wigner's full width, which does not follow σ                |
"""

from math import atan2, erf, erfc, exp, pi, sqrt

from limitscan.likelihood.arrays import PEAK_SHAPES
from limitscan.likelihood.kernels.compiler import kernel
from limitscan.model.spec import Array

# A value, and its derivatives by position, width, position twice, both, and width twice.
Surface = tuple[float, float, float, float, float, float]

_CRYSTAL_BALL, _BREIT_WIGNER, _VOIGT = (PEAK_SHAPES.index(s) for s in ("crystal_ball", "breit_wigner", "voigt"))
_ROOT_TWO, _ROOT_TWO_PI = sqrt(2), sqrt(2 * pi)
# The Voigt sum runs down from this u in steps of log u. Its relative error is below 1e-5.
FIRST_U, LOG_STEP, LEAST_U = 5.5, 0.3, 1e-4


@kernel
def _standard(shape: int, constants: Array, z: float, side: float) -> tuple[float, float, float, float]:
    """Return the integral up to z of the peak at 0 with width 1, its density, and two derivatives of that.

    With `side` 1 the integral starts at minus infinity, and with -1 at infinity: a far tail then keeps its digits.
    """
    if shape == _BREIT_WIGNER:
        inverse = 1 / (z * z + 0.25)
        f = inverse / (2 * pi)
        return side * atan2(0.5, -side * z) / pi, f, -2 * z * f * inverse, (6 * z * z - 0.5) * f * inverse * inverse
    if shape != _CRYSTAL_BALL:
        f = exp(-z * z / 2) / _ROOT_TWO_PI
        return side * erfc(-side * z / _ROOT_TWO) / 2, f, -z * f, (z * z - 1) * f
    alpha, n, sign = (constants[0], constants[1], -1.0) if z < 0 else (constants[2], constants[3], 1.0)
    start = (1 - side) / 2
    if abs(z) <= alpha:
        f = exp(-z * z / 2) / constants[5]
        return (constants[4] + _ROOT_TWO_PI / 2 * erf(z / _ROOT_TWO)) / constants[5] - start, f, -z * f, (z * z - 1) * f
    distance = n / alpha - alpha + abs(z)
    f = exp(-alpha * alpha / 2) * (n / alpha / distance) ** n / constants[5]
    area = (1 + sign) / 2 - start - sign * f * distance / (n - 1)
    return area, f, -sign * n * f / distance, n * (n + 1) * f / (distance * distance)


@kernel
def _scaled(shape: int, constants: Array, width: float, low: float, high: float) -> Surface:
    """Return the peak at 0."""
    z, square, side = low / width, width * width, -1.0 if low > 0 else 1.0
    area, f, slope, curvature = _standard(shape, constants, z, side)
    if low < high:
        y = high / width
        upper_area, g, upper_slope, _ = _standard(shape, constants, y, side)
        return (
            upper_area - area,
            (f - g) / width,
            (z * f - y * g) / width,
            (upper_slope - slope) / square,
            (g + y * upper_slope - f - z * slope) / square,
            (y * (2 * g + y * upper_slope) - z * (2 * f + z * slope)) / square,
        )
    cube = square * width
    return (
        f / width,
        -slope / square,
        -(f + z * slope) / square,
        curvature / cube,
        (2 * slope + z * curvature) / cube,
        (2 * f + z * (4 * slope + z * curvature)) / cube,
    )


@kernel
def peak(shape: int, constants: Array, position: float, width: float, low: float, high: float) -> Surface:
    """Return the peak's integral from `low` to `high`, or its density where they are equal.

    A Breit-Wigner of half width g is a Gaussian of width g / u, with u half-normal. So a Voigt profile is a sum of
    Gaussians of variance width^2 + (g / u)^2, and the trapezoid rule in log u converges exponentially.
    """
    low, high = low - position, high - position
    if shape != _VOIGT:
        return _scaled(shape, constants, width, low, high)
    half, u = constants[0] / 2, FIRST_U
    least = LEAST_U * half / (half + width + max(-low, high))
    value = by_position = by_width = position_twice = both = width_twice = 0.0
    while u > least > 0:
        wider = sqrt(width * width + half * half / (u * u))
        part, ratio = _scaled(shape, constants, wider, low, high), width / wider
        weight = 2 * LOG_STEP / _ROOT_TWO_PI * u * exp(-u * u / 2)
        value += weight * part[0]
        by_position += weight * part[1]
        by_width += weight * part[2] * ratio
        position_twice += weight * part[3]
        both += weight * part[4] * ratio
        width_twice += weight * (part[5] * ratio * ratio + part[2] * (1 - ratio * ratio) / wider)
        u *= exp(-LOG_STEP)
    return value, by_position, by_width, position_twice, both, width_twice
