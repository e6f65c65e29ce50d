"""The Landau density, from a table of its integral representations."""

from functools import cache
from math import pi

import numpy as np

from limitscan.inputs.roofit.classes.splines import cubic_spline
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.reproducible import cos, exp, log, sin
from limitscan.model.spec import Array

_LOWEST = -7.5  # below this the density is under 1e-280


def _below(x: Array) -> Array:
    """Return ln φ + e^(-x-1) from Zolotarev's φ = 1/π ∫ A e^-A du over (0, π), A = u/sin u · exp(-u cot u - x)."""
    u = (np.arange(200) + 0.5) * (pi / 200)
    a = u / sin(u) * exp(-u * cos(u) / sin(u))
    a, scale = a[a < 1e6], exp(-x)[:, None]
    return log((a * scale * exp((exp(-1.0) - a) * scale)).sum(axis=1) / 200)


def _above(x: Array) -> Array:
    """Return the same from Landau's φ(x) = 1/π ∫ exp(-t ln t - xt) sin(πt) dt over t > 0, in even steps of ln t."""
    log_t = np.arange(-190, 22) * 0.15
    t = exp(log_t)
    return log((t * sin(pi * t) * exp(-t * (log_t + x[:, None]))).sum(axis=1) * (0.15 / pi)) + exp(-x - 1)


@cache
def _table() -> tuple[Array, Array]:
    """Return a spline for ln φ + e^(-x-1), which is nearly straight below the peak and a logarithm above it."""
    x = _LOWEST - 13 + 12 * exp(np.arange(160) * 0.008)
    x = np.concatenate([x, x[-1] * exp(np.arange(1, 130) * 0.02 * (1 + np.arange(1, 130) / 30))])
    return x[:-1], cubic_spline(x, np.concatenate([_below(x[x < 1]), _above(x[x >= 1])]))


def landau(x: Expr) -> Expr:
    knots, coefficients = _table()
    return ex.where(
        x > _LOWEST, ex.exp(ex.piecewise(ex.minimum(x, knots[-1]), knots, coefficients) - ex.exp(-x - 1)), 0.0
    )
