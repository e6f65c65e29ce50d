"""The operations of formulas on single numbers, each with its first and second derivatives."""

from math import atan, cos, erf, erfc, exp, lgamma, log, nan, pi, sin, sqrt, tanh

from limitscan.likelihood.arrays import OPERATIONS
from limitscan.likelihood.kernels import exponentials
from limitscan.likelihood.kernels.compiler import inline, kernel
from limitscan.likelihood.kernels.interpolation import Curve
from limitscan.model.spec import Array

# A result, and its derivatives by a, by a twice, by b, by both, and by b twice.
Surface = tuple[float, float, float, float, float, float]

ADD, SUB, MUL, DIV, _POW, MIN, MAX = map(OPERATIONS.index, ("add", "sub", "mul", "div", "pow", "min", "max"))
EXP, LOG, _SQRT, ABS, _SIN, _COS = map(OPERATIONS.index, ("exp", "log", "sqrt", "abs", "sin", "cos"))
_TANH, _ATAN, _ERFC, _LGAMMA, _FLOOR = map(OPERATIONS.index, ("tanh", "atan", "erfc", "lgamma", "floor"))
LESS, AT_MOST, EQUAL, ONLY_IF, _FADDEEVA = map(OPERATIONS.index, ("less", "at_most", "equal", "only_if", "faddeeva"))
_NEARLY_ZERO = 1e-100  # where the derivatives of a root or power are taken in place of 0, so that they are finite
_SPACING, _NODES = 0.5, 13  # of the trapezoid rule for w(z), whose error is exp(-(pi / spacing)^2)
_WEIGHTS = tuple(exp(-((k * _SPACING / 2) ** 2)) for k in range(2 * _NODES))


@kernel
def _log_gamma(a: float) -> Curve:
    """Return ln Γ(a), ψ(a) and ψ'(a), from ψ(a) = ψ(a + 1) - 1/a and the asymptotic series (DLMF 5.5.2, 5.11.2)."""
    if not a > 0:
        return nan, 0.0, 0.0
    value, slope, curvature = lgamma(a), 0.0, 0.0
    while a < 20:
        slope, curvature, a = slope - 1 / a, curvature + 1 / (a * a), a + 1
    u = 1 / (a * a)
    slope += log(a) - 0.5 / a - u * (1 / 12 - u * (1 / 120 - u / 252))
    return value, slope, curvature + u / 2 + (1 + u * (1 / 6 - u * (1 / 30 - u / 42))) / a


@kernel
def _function(operation: int, a: float) -> Curve:
    if operation == _SQRT:
        a = max(a, _NEARLY_ZERO) if a >= 0 else a
        return sqrt(a), 0.5 / sqrt(a), -0.25 / (a * sqrt(a))
    if operation == ABS:
        return abs(a), 1.0 if a >= 0 else -1.0, 0.0
    if operation == _SIN:
        return sin(a), cos(a), -sin(a)
    if operation == _COS:
        return cos(a), -sin(a), -cos(a)
    if operation == _TANH:
        t = tanh(a)
        return t, 1 - t * t, -2 * t * (1 - t * t)
    if operation == _ATAN:
        return atan(a), 1 / (1 + a * a), -2 * a / ((1 + a * a) * (1 + a * a))
    if operation == _FLOOR:
        return a // 1.0, 0.0, 0.0
    if operation == _LGAMMA:
        return _log_gamma(a)
    density = 2 / sqrt(pi) * exp(-a * a)
    return (erfc(a), -density, 2 * a * density) if operation == _ERFC else (erf(a), density, -2 * a * density)


@kernel
def _power(a: float, b: float) -> Surface:
    value, log_a = a**b, log(a) if a > 0 else 0.0
    if value != 0 and a != 0:
        lower, lowest = value / a, value / a / a
    else:
        base = a if a != 0 else _NEARLY_ZERO
        lower, lowest = base ** (b - 1), base ** (b - 2)
    return value, b * lower, b * (b - 1) * lowest, value * log_a, lower * (1 + b * log_a), value * log_a * log_a


@kernel
def _faddeeva(a: float, b: float) -> Surface:
    """Return Re w(z) at z = a + ib, from the trapezoid rule for w = (i / pi) ∫ exp(-t²) / (z - t) dt (DLMF 7.7.2).

    With nodes t = t0 + k h, the pole at z adds 2 exp(-z²) / (1 - exp(-2 pi i (z - t0) / h)) where b < pi / h.
    t0 is 0 or h / 2, whichever keeps the nodes further from a. Each term is differentiated: the recurrence
    w' = 2i / sqrt(pi) - 2zw would lose the digits of a far tail.
    """
    if not b >= 0:
        return nan, 0.0, 0.0, 0.0, 0.0, 0.0
    z, shift = complex(a, b), 0 if 0.25 <= (a / _SPACING) % 1.0 < 0.75 else 1
    w = slope = curvature = 0j
    for k in range(shift - 2 * _NODES + 2, 2 * _NODES - 1, 2):
        real = a - k * _SPACING / 2
        inverse = complex(real, -b) * (1 / (real * real + b * b))
        term = inverse * (1j * _SPACING / pi * _WEIGHTS[abs(k)])
        w, slope, curvature = w + term, slope - term * inverse, curvature + 2 * term * inverse * inverse
    if b < pi / _SPACING and a * a - b * b < 700:
        rate = 2 * pi / _SPACING
        turn = exp(-rate * b) * complex(cos(rate * a), sin(rate * a)) * (1 - 2 * shift)
        share = 1 / (1 - turn)
        pole = -2 * turn * share * exp(b * b - a * a) * complex(cos(2 * a * b), -sin(2 * a * b))
        of_log = 1j * rate * share - 2 * z
        w, slope = w + pole, slope + pole * of_log
        curvature += pole * (of_log * of_log - 2 - rate * rate * turn * share * share)
    return w.real, slope.real, curvature.real, -slope.imag, -curvature.imag, -curvature.real


@inline
def operate(operation: int, a: float, b: float) -> Surface:
    if operation == ADD:
        return a + b, 1.0, 0.0, 1.0, 0.0, 0.0
    if operation == SUB:
        return a - b, 1.0, 0.0, -1.0, 0.0, 0.0
    if operation == MUL:
        return a * b, b, 0.0, a, 1.0, 0.0
    if operation == DIV:
        return a / b, 1 / b, 0.0, -a / (b * b), -1 / (b * b), 2 * a / (b * b * b)
    if operation == EXP:
        value = exponentials.exp(a)
        return value, value, value, 0.0, 0.0, 0.0
    if operation == LOG:
        inverse = 1 / a
        return exponentials.log(a), inverse, -inverse * inverse, 0.0, 0.0, 0.0
    if operation == ONLY_IF:
        return (a, 1.0, 0.0, 0.0, 0.0, 0.0) if b != 0 else (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    if LESS <= operation <= EQUAL:
        holds = (a < b and operation != EQUAL) or (a == b and operation != LESS)
        return 1.0 if holds else 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    if MIN <= operation <= MAX:
        return (a, 1.0, 0.0, 0.0, 0.0, 0.0) if (a < b) == (operation == MIN) else (b, 0.0, 0.0, 1.0, 0.0, 0.0)
    if operation == _POW:
        return _power(a, b)
    if operation == _FADDEEVA:
        return _faddeeva(a, b)
    value, slope, curvature = _function(operation, a)
    return value, slope, curvature, 0.0, 0.0, 0.0


@inline
def rounded_off(operation: int, a: float, b: float, width: float) -> Surface:
    """Return `max`, `min` or `abs` with sqrt(d² + width²) for |d|, where max(a, b) = (a + b + |a - b|) / 2."""
    distance = a if operation == ABS else a - b
    root = sqrt(distance * distance + width * width)
    slope, curvature = distance / root, width * width / (root * root * root)
    if operation == ABS:
        return root, slope, curvature, 0.0, 0.0, 0.0
    half = 0.5 if operation == MAX else -0.5
    value = (max(a, b) if operation == MAX else min(a, b)) + half * width * width / (root + abs(distance))
    return value, 0.5 + half * slope, half * curvature, 0.5 - half * slope, -half * curvature, half * curvature


@inline
def piecewise(x: float, knots: Array, coefficients: Array) -> Curve:
    piece, end = 0, len(knots)
    while end - piece > 1:
        middle = (piece + end) // 2
        piece, end = (middle, end) if knots[middle] <= x else (piece, middle)
    terms, distance = len(coefficients) // len(knots), x - knots[piece]
    value = slope = curvature = 0.0
    for k in range((piece + 1) * terms - 1, piece * terms - 1, -1):
        value, slope, curvature = (
            value * distance + coefficients[k],
            slope * distance + value,
            curvature * distance + 2 * slope,
        )
    return value, slope, curvature
