"""The functions and constants of formulas: the operations that the likelihood knows, and others made of those."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from limitscan.model import reproducible

_lgamma = reproducible.rounded(math.lgamma)


def _faddeeva(a: Any, b: Any) -> Any:
    from scipy.special import wofz  # slow to import, and seldom needed

    return reproducible.rounded(float)(np.where(b >= 0, wofz(a + 1j * b).real, math.nan))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": reproducible.power,
    "min": np.minimum,
    "max": np.maximum,
    "less": lambda a, b: 1.0 * np.less(a, b),
    "at_most": lambda a, b: 1.0 * np.less_equal(a, b),
    "equal": lambda a, b: 1.0 * np.equal(a, b),
    "only_if": lambda a, b: np.where(b != 0, a, 0.0)[()],
    "faddeeva": _faddeeva,
    "exp": reproducible.exp,
    "log": reproducible.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "sin": reproducible.sin,
    "cos": reproducible.cos,
    "tanh": reproducible.tanh,
    "atan": reproducible.atan,
    "erf": reproducible.erf,
    "erfc": reproducible.rounded(math.erfc),
    "lgamma": lambda a: np.where(a > 0, _lgamma(a), math.nan)[()],
}

# The operations that are written as functions, and how many arguments they take.
ARITY = {"pow": 2, "min": 2, "max": 2} | dict.fromkeys(
    ["exp", "log", "sqrt", "abs", "floor", "sin", "cos", "tanh", "atan", "erf", "erfc", "lgamma"], 1
)

_LN10, _LN2 = 2.302585092994046, 0.6931471805599453

# Each function's arguments, with their defaults, and its formula. Names and defaults are those of TMath and <cmath>.
DEFINITIONS = {
    "sq": ("x", "x^2"),
    "cbrt": ("x", "sign(abs(x)^(1/3), x)"),
    "hypot": ("x y", "sqrt(x^2 + y^2)"),
    "log10": ("x", f"log(x) / {_LN10}"),
    "log2": ("x", f"log(x) / {_LN2}"),
    "log1p": ("x", "abs(x) < 1e-5 ? x - x^2 / 2 : log(1 + x)"),
    "expm1": ("x", "tanh(x / 2) * (exp(x) + 1)"),
    "tan": ("x", "sin(x) / cos(x)"),
    "asin": ("x", "2 * atan(x / (1 + sqrt(1 - x^2)))"),
    "acos": ("x", "pi / 2 - asin(x)"),
    "atan2": ("y x", "abs(x) < abs(y) ? sign(pi / 2, y) - atan(x / y) : (x ? atan(y / x) : 0) + (x < 0) * sign(pi, y)"),
    "sinh": ("x", "tanh(x) * cosh(x)"),
    "cosh": ("x", "(exp(x) + exp(-x)) / 2"),
    "asinh": ("x", "sign(log(abs(x) + sqrt(x^2 + 1)), x)"),
    "acosh": ("x", "log(x + sqrt(x^2 - 1))"),
    "atanh": ("x", "log((1 + x) / (1 - x)) / 2"),
    "sign": ("x y", "abs(x) * (1 - 2 * (y < 0))"),
    "ceil": ("x", "-floor(-x)"),
    "trunc": ("x", "sign(floor(abs(x)), x)"),
    "round": ("x", "sign(floor(abs(x) + 0.5), x)"),
    "nint": ("x", "floor(x + 0.5) - (x / 2 - floor(x / 2) == 0.25)"),  # a half goes to the even neighbour
    "int": ("x", "trunc(x)"),
    "double": ("x", "x"),
    "fmod": ("x y", "x - y * trunc(x / y)"),
    "range": ("low high x", "min(max(x, low), high)"),
    "gamma": ("x", "exp(lgamma(x))"),
    "factorial": ("n", "round(gamma(n + 1))"),
    "binomial": ("n k", "floor(0.5 + exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)))"),
    "poisson": ("n mean", "exp((n ? n * log(mean) : 0) - mean - lgamma(n + 1))"),
    "gaus": ("x mean=0 sigma=1 norm=0", "exp(-((x - mean) / sigma)^2 / 2) / (norm ? sqrt(2 * pi) * sigma : 1)"),
    "breitwigner": ("x mean=0 width=1", "width / ((x - mean)^2 + width^2 / 4) / (2 * pi)"),
    "normal_pdf": ("x sigma=1 mean=0", "gaus(x, mean, sigma, 1)"),
    "normal_cdf": ("x sigma=1 mean=0", "erfc((mean - x) / (sigma * sqrt(2))) / 2"),
    "normal_cdf_c": ("x sigma=1 mean=0", "erfc((x - mean) / (sigma * sqrt(2))) / 2"),
    "pi": ("", "pi"),
    "twopi": ("", "2 * pi"),
    "piover2": ("", "pi / 2"),
    "piover4": ("", "pi / 4"),
    "invpi": ("", "1 / pi"),
    "degtorad": ("", "pi / 180"),
    "radtodeg": ("", "180 / pi"),
    "e": ("", f"{math.e}"),
    "sqrt2": ("", "sqrt(2)"),
    "ln10": ("", f"{_LN10}"),
    "loge": ("", f"1 / {_LN10}"),
}
ALIASES = {
    "power": "pow",
    "ln": "log",
    "fabs": "abs",
    "fmin": "min",
    "fmax": "max",
    "arctan": "atan",
    "copysign": "sign",
    "float": "double",
    "tgamma": "gamma",
    "lngamma": "lgamma",
    "freq": "normal_cdf",
    "gaussian_pdf": "normal_pdf",
    "gaussian_cdf": "normal_cdf",
    "gaussian_cdf_c": "normal_cdf_c",
}
# What TFormula knows without brackets. Its physical constants are left out: an `r` that is not among a formula's
# arguments is a slip, and not the gas constant.
ROOT_CONSTANTS = {"e": "e()", "sqrt2": "sqrt2()", "ln10": "ln10()", "loge": "loge()", "true": "1", "false": "0"}
