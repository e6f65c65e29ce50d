"""exp and log without calls or branches, so that loops over rows vectorise. They are right to about 1e-15."""

from math import factorial, inf, nan, sqrt

import numpy as np

from limitscan.likelihood.kernels.compiler import inline

_LN2 = 0.6931471805599453
_EXP_SERIES = tuple(1 / factorial(k) for k in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))
_MANTISSA, _BIAS = 52, 1023  # of a double
_ROOT_HALF = int(np.float64(sqrt(0.5)).view(np.int64))
_LEAST, _MOST = -708.0, 709.0  # beyond these, e^x is taken for 0 or infinity
_TINY, _RAISED = 1e-300, 64  # smaller numbers are multiplied by this power of 2 first


@inline
def exp(x: float) -> float:
    """Return e^x = 2^k e^r, with |r| <= ln 2 / 2 and Taylor's series."""
    inside = x if (x > _LEAST) & (x < _MOST) else 0.0
    k = np.floor(inside * (1 / _LN2) + 0.5)
    r, total = inside - k * _LN2, 0.0
    for coefficient in _EXP_SERIES:
        total = total * r + coefficient
    total *= np.int64((np.int64(np.int32(k)) + _BIAS) << _MANTISSA).view(np.float64)
    return total if inside == x else 0.0 if x < 0 else x * inf


@inline
def log(x: float) -> float:
    """Return ln x = k ln 2 + ln m, with m near 1 and ln m = 2 (s + s³/3 + s⁵/5 + ...) for s = (m - 1) / (m + 1)."""
    raised = _RAISED if x < _TINY else 0
    bits = np.float64(x * (2.0**_RAISED if raised else 1.0)).view(np.int64)
    k = (bits - _ROOT_HALF) >> _MANTISSA
    m = np.int64(bits - (k << _MANTISSA)).view(np.float64)
    s, total = (m - 1) / (m + 1), 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (s * s) + coefficient
    result = float(np.int32(k - raised) * _LN2 + s * total)
    return result if (x > 0) & (x < inf) else -inf if x == 0 else x if x > 0 else nan
