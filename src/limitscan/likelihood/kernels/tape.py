"""Formulas: their values going forward, and their derivatives handed back to their arguments."""

from math import atan, cos, erf, erfc, exp, isfinite, lgamma, log, nan, pi, sin, sqrt, tanh

from limitscan.likelihood.arrays import OPERATIONS, Tape
from limitscan.likelihood.kernels.compiler import kernel
from limitscan.likelihood.kernels.interpolation import Curve
from limitscan.model.spec import Array

_ADD, _SUB, _MUL, _DIV, _POW, _MIN, _MAX = map(OPERATIONS.index, ("add", "sub", "mul", "div", "pow", "min", "max"))
_EXP, _LOG, _SQRT, _ABS, _SIN, _COS = map(OPERATIONS.index, ("exp", "log", "sqrt", "abs", "sin", "cos"))
_TANH, _ATAN, _ERFC, _LGAMMA, _FLOOR = map(OPERATIONS.index, ("tanh", "atan", "erfc", "lgamma", "floor"))
_LESS, _AT_MOST, _EQUAL, _ONLY_IF = map(OPERATIONS.index, ("less", "at_most", "equal", "only_if"))
_NEARLY_ZERO = 1e-100  # where the derivatives of a root or power are taken in place of 0, so that they are finite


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
    if operation == _EXP:
        return exp(a), exp(a), exp(a)
    if operation == _LOG:
        return log(a), 1 / a, -1 / (a * a)
    if operation == _SQRT:
        a = max(a, _NEARLY_ZERO) if a >= 0 else a
        return sqrt(a), 0.5 / sqrt(a), -0.25 / (a * sqrt(a))
    if operation == _ABS:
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
def _operate(operation: int, a: float, b: float) -> tuple[float, float, float, float, float, float]:
    """Return the result and its derivatives by a, b, a twice, both, and b twice."""
    if operation == _ADD:
        return a + b, 1.0, 1.0, 0.0, 0.0, 0.0
    if operation == _SUB:
        return a - b, 1.0, -1.0, 0.0, 0.0, 0.0
    if operation == _MUL:
        return a * b, b, a, 0.0, 1.0, 0.0
    if operation == _DIV:
        return a / b, 1 / b, -a / (b * b), 0.0, -1 / (b * b), 2 * a / (b * b * b)
    if operation == _POW:
        value, base = a**b, a if a != 0 else _NEARLY_ZERO
        lower, twice, log_a = base ** (b - 1), b * (b - 1) * base ** (b - 2), log(a) if a > 0 else 0.0
        return value, b * lower, value * log_a, twice, lower * (1 + b * log_a), value * log_a * log_a
    if operation == _ONLY_IF:
        return (a, 1.0, 0.0, 0.0, 0.0, 0.0) if b != 0 else (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    if operation in (_LESS, _AT_MOST, _EQUAL):
        holds = (a < b and operation != _EQUAL) or (a == b and operation != _LESS)
        return 1.0 if holds else 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    if operation in (_MIN, _MAX):
        return (a, 1.0, 0.0, 0.0, 0.0, 0.0) if (a < b) == (operation == _MIN) else (b, 0.0, 1.0, 0.0, 0.0, 0.0)
    value, slope, curvature = _function(operation, a)
    return value, slope, 0.0, curvature, 0.0, 0.0


@kernel
def run_tape(tape: Tape, x: Array, partials: Array) -> None:
    for k in range(len(tape.result)):
        result = _operate(tape.operation[k], x[tape.left[k]], x[tape.right[k]])
        x[tape.result[k]] = result[0]
        for i in range(5):
            # The branch of a choice that is not taken may be undefined. Its adjoint is 0, and must not become NaN.
            partials[k, i] = result[i + 1] if isfinite(result[i + 1]) else 0.0


@kernel
def chain_gradient(tape: Tape, partials: Array, gradient: Array) -> None:
    """Add the derivative by each result to those by its arguments."""
    for k in range(len(tape.result) - 1, -1, -1):
        adjoint = gradient[tape.result[k]]
        gradient[tape.left[k]] += adjoint * partials[k, 0]
        gradient[tape.right[k]] += adjoint * partials[k, 1]


@kernel
def chain_hessian(tape: Tape, partials: Array, gradient: Array, dense: Array, coupling: Array) -> None:
    """Do the same for second derivatives: H -> J^T H J, plus each step's curvature times its result's adjoint."""
    if len(tape.result) == 0:
        return
    for i in range(len(dense)):
        for j in range(i):
            dense[j, i] = dense[i, j]
    for k in range(len(tape.result) - 1, -1, -1):
        left, right, result = tape.left[k], tape.right[k], tape.result[k]
        by_left, by_right = partials[k, 0], partials[k, 1]
        for i in range(result + 1):
            dense[i, left] += by_left * dense[i, result]
            dense[i, right] += by_right * dense[i, result]
        for j in range(result):
            dense[left, j] += by_left * dense[result, j]
            dense[right, j] += by_right * dense[result, j]
        dense[left, left] += gradient[result] * partials[k, 2]
        dense[left, right] += gradient[result] * partials[k, 3]
        dense[right, left] += gradient[result] * partials[k, 3]
        dense[right, right] += gradient[result] * partials[k, 4]
    for local in range(len(coupling)):
        chain_gradient(tape, partials, coupling[local])
