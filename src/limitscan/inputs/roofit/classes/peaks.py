"""Peaks."""

from math import pi, sqrt

from limitscan.inputs.roofit.classes.definition import Call, Definition, of_members, written
from limitscan.inputs.roofit.classes.landau import landau
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import Value, exp, log, where

_LN2 = 0.6931471805599453
_FWHM = 2 * sqrt(2 * _LN2)  # of a Gaussian, in σ


def bell(t: Expr) -> Expr:
    return exp(-0.5 * (t * t))


def _bell_area(low: Value, high: Value) -> Expr:
    """Return the integral of exp(-t²/2). On the side where erfc is small, a far tail keeps its digits."""
    side = 2.0 * (ex.as_node(low) + high >= 0) - 1
    scale = side / sqrt(2)
    return sqrt(pi / 2) * side * (ex.erfc(scale * low) - ex.erfc(scale * high))


def _gaussian_area(low: Expr, high: Expr, mean: Expr, sigma: Expr) -> Expr:
    return sigma * _bell_area((low - mean) / sigma, (high - mean) / sigma)


def _bifurcated(x: Expr, mean: Expr, left: Expr, right: Expr) -> Expr:
    return where(x < mean, bell((x - mean) / left), bell((x - mean) / right))


def _bifurcated_area(low: Expr, high: Expr, mean: Expr, left: Expr, right: Expr) -> Expr:
    middle = ex.minimum(ex.maximum(mean, low), high)
    return _gaussian_area(low, middle, mean, left) + _gaussian_area(middle, high, mean, right)


def _tail_area(low: Value, high: Value, alpha: Expr, n: Expr) -> Expr:
    """Return the integral of a Crystal Ball's tail between the ends. In its logarithm u, that is one of e^(1-n)u."""
    start, end = (log(1 + alpha / n * (ex.maximum(t, alpha) - alpha)) for t in (low, high))
    return bell(alpha) * n / alpha * exponential_area(start, end, 1 - n)


def exponential_area(low: Value, high: Value, slope: Expr) -> Expr:
    """Return the integral of exp(slope x), by its series where the difference of two exponentials loses its digits."""
    width = ex.as_node(high) - low
    z = slope * width
    series = exp(slope * low) * width * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z / 120))))
    return where(abs(z) < 0.01, series, (exp(slope * high) - exp(slope * low)) / slope)


def _one_tail(x: Expr, mean: Expr, sigma: Expr, alpha: Expr, n: Expr) -> Expr:
    """Return the Crystal Ball function (Gaiser, SLAC-255, appendix F). Its tail is below the mean if α > 0.

    With t in units of σ towards the tail, it is exp(-t²/2) up to |α|, and then exp(-α²/2) [1 + (t - |α|) |α|/n]^-n.
    """
    t = (x - mean) * ((2.0 * (alpha < 0) - 1) / sigma)
    core = ex.minimum(t, abs(alpha))
    return exp(-0.5 * (core * core) - n * log(1 + abs(alpha) / n * (t - core)))


def _one_tail_area(low: Expr, high: Expr, mean: Expr, sigma: Expr, alpha: Expr, n: Expr) -> Expr:
    ends = [(x - mean) * ((2.0 * (alpha < 0) - 1) / sigma) for x in (low, high)]
    start, end, alpha = ex.minimum(*ends), ex.maximum(*ends), abs(alpha)
    return abs(sigma) * (
        _bell_area(ex.minimum(start, alpha), ex.minimum(end, alpha)) + _tail_area(start, end, alpha, n)
    )


def _two_tails(x: Expr, mean: Expr, sigma: Expr, alpha1: Expr, n1: Expr, alpha2: Expr, n2: Expr) -> Expr:
    """Return a Gaussian with a tail on each side. One logarithm serves both, since a fit spends its time here."""
    t = (x - mean) / sigma
    core, is_below = ex.minimum(ex.maximum(t, -alpha1), alpha2), t < -alpha1
    slope, n = alpha2 / n2 - is_below * (alpha1 / n1 + alpha2 / n2), n2 + is_below * (n1 - n2)
    return exp(-0.5 * (core * core) - n * log(1 + slope * (t - core)))


def _two_tails_area(
    low: Expr, high: Expr, mean: Expr, sigma: Expr, alpha1: Expr, n1: Expr, alpha2: Expr, n2: Expr
) -> Expr:
    start, end = (low - mean) / sigma, (high - mean) / sigma
    core = _bell_area(*(ex.minimum(ex.maximum(t, -alpha1), alpha2) for t in (start, end)))
    return sigma * (_tail_area(-end, -start, alpha1, n1) + core + _tail_area(start, end, alpha2, n2))


def _sides(call: Call) -> tuple[Expr, list[Expr], list[Expr]]:
    """Return a RooCrystalBall's mean, and the arguments σ, α, n of `_one_tail` for each side of it."""
    mean, left, right, alpha, n = call.several("x0_ sigmaL_ sigmaR_ alphaL_ nL_")
    if call.node.link("alphaR_", None) is None:
        return mean, [abs(left), alpha, n], [abs(right), alpha, n]
    return mean, [abs(left), abs(alpha), n], [abs(right), -abs(call.one("alphaR_")), call.one("nR_")]


def _crystal_ball(call: Call) -> Expr:
    x, (mean, left, right) = call.one("x_"), _sides(call)
    if call.node.link("sigmaL_") is call.node.link("sigmaR_") and call.node.link("alphaR_", None):
        return _two_tails(x, mean, *[*left, -right[1], right[2]])
    return where(x < mean, _one_tail(x, mean, *left), _one_tail(x, mean, *right))


def _crystal_ball_area(call: Call) -> Expr | None:
    if not (ends := call.ends("x_")):
        return None
    (low, high), (mean, left, right) = ends, _sides(call)
    middle = ex.minimum(ex.maximum(mean, low), high)
    return _one_tail_area(low, middle, mean, *left) + _one_tail_area(middle, high, mean, *right)


def _double_cb(call: Call) -> Expr:
    return _two_tails(call.one("x", 0) - call.one("xp", 0), *call.several(_TWO_TAILS))


def _double_cb_area(call: Call) -> Expr | None:
    ends = call.ends("x") if call.node.link("x", None) else None
    return ends and _two_tails_area(*(end - call.one("xp", 0) for end in ends), *call.several(_TWO_TAILS))


def _turned_cb(x: Expr, mean: Expr, width: Expr, alpha: Expr, n: Expr, theta: Expr) -> Expr:
    """Return a Crystal Ball whose σ and α are a rotation of two parameters, which are then less correlated."""
    cos, sin = ex.cos(theta), ex.sin(theta)
    return _one_tail(x, mean, sin * alpha + cos * width, cos * alpha - sin * width, n)


def _exponential_tails(x: Expr, mean: Expr, sigma: Expr, below: Expr, above: Expr) -> Expr:
    """Return a Gaussian that goes over into exponentials, `below` and `above` σ from its mean (arXiv:1603.08591)."""
    t = (x - mean) / sigma
    upper = where(t > above, above * (above / 2 - t), -0.5 * (t * t))
    return exp(where(t < -below, below * (below / 2 + t), upper))


def _breit_wigner_area(low: Expr, high: Expr, mean: Expr, width: Expr) -> Expr:
    return 2 / width * (ex.atan(2 * (high - mean) / width) - ex.atan(2 * (low - mean) / width))


def _voigtian(x: Expr, mean: Expr, width: Expr, sigma: Expr) -> Expr:
    """Return a Breit-Wigner convolved with a Gaussian: Re w(z) / (σ √2), at z = (x - mean + iΓ/2) / (σ √2)."""
    scale = 1 / (sqrt(2) * abs(sigma))
    profile = ex.faddeeva((x - mean) * scale, abs(width) / 2 * scale) * scale
    return where(sigma, profile, 1 / ((x - mean) ** 2 + width * width / 4))


def _asinh(x: Expr) -> Expr:
    return (2.0 * (x >= 0) - 1) * log(abs(x) + ex.sqrt(x * x + 1))


def _johnson(call: Call) -> Expr:
    """Return Johnson's S_U distribution, in which γ + δ asinh((x - μ) / λ) is a unit Gaussian."""
    x, mean, width, gamma, delta = call.several("_mass _mu _lambda _gamma _delta")
    t = (x - mean) / width
    density = delta / (sqrt(2 * pi) * width) / ex.sqrt(1 + t * t) * bell(gamma + delta * _asinh(t))
    return density * (x >= call.node.number("_massThreshold"))


def _novosibirsk(x: Expr, peak: Expr, width: Expr, tail: Expr) -> Expr:
    """Return the logarithmic Gaussian of Ikeda et al., NIM A 441 (2000) 401."""
    argument, spread = 1 - (x - peak) * (tail / width), 2 / _FWHM * _asinh(tail * _FWHM / 2)
    skewed = where(argument >= 1e-7, bell(log(argument) / spread) * bell(spread), 0.0)
    return where(abs(tail) < 1e-7, bell((x - peak) / width), skewed)


def _bukin(x: Expr, peak: Expr, sigma: Expr, xi: Expr, rho1: Expr, rho2: Expr) -> Expr:
    """Return Bukin's function (arXiv:0711.4449): a skewed Gaussian down to half its height, and two tails."""
    width, root = sigma * _FWHM, ex.sqrt(xi * xi + 1)
    is_skewed = abs(xi) > 2.4787521766663585e-3  # RooFit takes the limit ξ = 0 below exp(-6)
    ratio = where(is_skewed, xi / log(root + xi), 1.0)

    def tail(side: int, rho: Expr) -> Expr:
        start = peak + width / 2 * (xi / root + side)
        slope = side * 4 * _LN2 * ratio * root / (root + side * xi) ** 2
        return rho * ((x - start) / (peak - start)) ** 2 - _LN2 - slope * (x - start) / width

    t = (x - peak) / width
    skewed = log(1 + 4 * xi * root * t) / log(1 + 2 * xi * (xi - root))
    core = -_LN2 * where(is_skewed, skewed * skewed, 4 * (t * t))
    upper = where(t < (xi / root + 1) / 2, core, tail(1, rho2))
    return exp(where(t < (xi / root - 1) / 2, tail(-1, rho1), upper))


def _lognormal(call: Call) -> Expr:
    x, median, spread = call.several("x m0 k")
    mean, sigma = (median, spread) if call.node.number("_useStandardParametrization", 0) else (log(median), log(spread))
    return where(x > 0, bell((log(x) - mean) / sigma) / (x * abs(sigma) * sqrt(2 * pi)), 0.0)


def _poisson(call: Call) -> Expr:
    count, mean = call.several("x mean")
    count = count if call.node.number("_noRounding", 0) else ex.floor(count)
    return exp(where(count, count * log(mean), 0.0) - mean - ex.lgamma(count + 1))


_TWO_TAILS = "mean width alpha1 n1 alpha2 n2"
_GAUSSIAN = of_members("x mean sigma", lambda x, mean, sigma: bell((x - mean) / sigma), _gaussian_area)

CLASSES = {
    "RooGaussian": _GAUSSIAN,
    "SimpleGaussianConstraint": _GAUSSIAN,
    "RooBifurGauss": of_members("x mean sigmaL sigmaR", _bifurcated, _bifurcated_area),
    "RooCBShape": of_members("m m0 sigma alpha n", _one_tail, _one_tail_area),
    "RooCB": of_members("x mean width alpha n theta", _turned_cb),
    "RooCrystalBall": Definition(_crystal_ball, _crystal_ball_area),
    "RooDoubleCB": Definition(_double_cb, _double_cb_area),
    "RooDoubleCBFast": of_members(f"x {_TWO_TAILS}", _two_tails, _two_tails_area),
    "RooDoubleCrystalBall": of_members(f"x {_TWO_TAILS}", _two_tails, _two_tails_area),
    "RooGaussExpTails": of_members("_x _x0 _sigma _kL _kH", _exponential_tails),
    # No ExpGaussExp: its copies disagree on which tail p2 and p3 belong to, and they write the same file.
    "GaussExp": written("x p0 p1 p2", "(x - p0) / p1 < p2 ? gaus(x, p0, p1) : exp(p2 * (p2 / 2 - (x - p0) / p1))"),
    "RooBreitWigner": of_members("x mean width", lambda x, m, w: 1 / ((x - m) ** 2 + w * w / 4), _breit_wigner_area),
    "RooRelBW": written("x mean width n", "(x^2)^n / ((x^2 - mean^2)^2 + (x^2 / mean^2)^(2 * n) * (mean * width)^2)"),
    "RooVoigtian": of_members("x mean width sigma", _voigtian),
    "RooLandau": of_members("x mean sigma", lambda x, mean, sigma: landau((x - mean) / sigma) * (sigma > 0)),
    "RooJohnson": Definition(_johnson),
    "RooNovosibirsk": of_members("x peak width tail", _novosibirsk),
    "RooBukinPdf": of_members("x Xp sigp xi rho1 rho2", _bukin),
    "RooLognormal": Definition(_lognormal),
    "RooPoisson": Definition(_poisson),
    "SimplePoissonConstraint": Definition(_poisson),
}
