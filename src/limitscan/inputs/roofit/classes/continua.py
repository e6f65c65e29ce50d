"""Smooth backgrounds: polynomials, exponentials, power laws and thresholds."""

from collections.abc import Sequence
from math import comb, inf, pi, sqrt

from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.definition import Call, Definition, function, of_members, written
from limitscan.inputs.roofit.classes.peaks import bell, exponential_area
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import Value, exp, log, total, where

_Z_MASS, _Z_WIDTH = 91.2, 2.5  # in GeV, as Combine's H → μμ classes have them


def _powers(call: Call) -> Expr:
    """Return the sum of c[k] x^(lowest order + k)."""
    x, lowest = call.one("_x"), call.node.number("_lowestOrder")
    return total([c * _power(x, int(lowest) + k) for k, c in enumerate(call.each("_coefList"))])


def _power(x: Expr, exponent: int) -> Value:
    return x**exponent if exponent else 1.0


def _unit(call: Call, member: str, range_name: str = "") -> Expr:
    low, high = call.range(member, range_name)
    if (low, high) == (-inf, inf):  # before ROOT 6.28 these ends are ±1e30, so any value is at the centre
        return ex.constant(0.5)
    return (call.one(member) - low) / (high - low)


def _chebychev(t: Expr, coefficients: Sequence[Expr]) -> Expr:
    """Return 1 + c[0] T1 + c[1] T2 + ... for t in [0, 1], with T(k+1) = 2x Tk - T(k-1) and x = 2t - 1."""
    x = 2 * t - 1
    polynomials = [ex.constant(1.0), x]
    while len(polynomials) <= len(coefficients):
        polynomials.append(2 * x * polynomials[-1] - polynomials[-2])
    return 1 + total([c * polynomial for c, polynomial in zip(coefficients, polynomials[1:], strict=False)])


def _bernstein(t: Expr, coefficients: Sequence[Value]) -> Expr:
    """Return the sum of c[k] C(n, k) t^k (1 - t)^(n - k)."""
    n = len(coefficients) - 1
    return total([c * (float(comb(n, k)) * _power(t, k) * _power(1 - t, n - k)) for k, c in enumerate(coefficients)])


def _step_bernstein(call: Call) -> Expr:
    t, step = _unit(call, "_x"), call.one("_stepThresh")
    return where(t >= step, _bernstein((t - step) / (1 - step), call.each("_coefList")), 0.0)


def _smeared_step_bernstein(call: Call) -> Expr:
    """Return a Bernstein polynomial from a step at a to b = 1.1 times the range's end, convolved with a Gaussian.

    In t = (y - a) / (b - a) the Gaussian g has a centre c and a width s. Its moments M(k) = ∫ t^k g dt from 0 to 1
    follow from M(k+1) = c M(k) + s² [k M(k-1) - g(1) + 0^k g(0)].
    """
    (x, mean, sigma, start), coefficients = call.several("_x _mean _sigma _stepVal"), call.each("_coefList")
    length, n = 1.1 * call.range("_x")[1] - start, len(coefficients) - 1
    c, s = (x - mean - start) / length, sigma / length
    at_start, at_end = bell(c / s), bell((1 - c) / s)
    moments = [s * sqrt(pi / 2) * (ex.erfc(-c / (sqrt(2) * s)) - ex.erfc((1 - c) / (sqrt(2) * s)))]
    for k in range(n):
        moments.append(c * moments[k] + s * s * ((k * moments[k - 1] if k else at_start) - at_end))
    bases = [[(-1.0) ** (k - i) * comb(n, k) * comb(k, i) * moments[k] for k in range(i, n + 1)] for i in range(n + 1)]
    return length * total([coefficient * total(basis) for coefficient, basis in zip(coefficients, bases, strict=True)])


def _slope(call: Call) -> Expr:
    return -call.one("c") if call.node.number("_negateCoefficient", 0) else call.one("c")


def _exponential_area(call: Call) -> Expr | None:
    ends = call.ends("x")
    return ends and exponential_area(*ends, _slope(call))


def _power_sum(call: Call) -> Expr:
    x, coefficients, exponents = call.one("_x"), call.each("_coefList"), call.each("_expList")
    if len(coefficients) != len(exponents):
        raise InputError("it needs an exponent for each coefficient. Make it again.")
    return total([c * x**exponent for c, exponent in zip(coefficients, exponents, strict=True)])


def _modified_z(call: Call) -> Expr:
    """Return the Z boson's line shape with a free power, times an exponential and a polynomial (arXiv:2009.04363)."""
    x, a, b, power = *call.several("x a"), call.one("b", 0), call.one("c", 2)
    mass, width, factors = call.one("m", _Z_MASS), call.one("w", _Z_WIDTH), call.each("bernCoef")
    shape = exp(a * x + b * (x * x)) / ((x * x - mass * mass) ** power + (width * mass) ** power)
    scaled = [(len(factors) + 1.0) * factor for factor in reversed(factors)]
    return shape * (1 + _bernstein(_unit(call, "x"), [-total(factors), *scaled])) if factors else shape


def _unit_exponential(call: Call, member: str) -> Expr:
    (low, high), slope = call.range("x"), call.one(member)
    return exp(slope * (call.one("x") - low)) / exponential_area(0.0, high - low, slope)


def _unit_power_law(call: Call, member: str, origin: Value = 0.0) -> Expr:
    ends, power = (log(ex.as_node(end) - origin) for end in call.range("x")), call.one(member)
    return (call.one("x") - origin) ** power / exponential_area(next(ends), next(ends), power + 1)


def _origin(call: Call) -> Value:
    return call.one("m", _Z_MASS) if call.node.number("offset") else 0.0


def _two_exponentials(call: Call) -> Expr:
    return call.one("f") * _unit_exponential(call, "a1") + (1 - call.one("f")) * _unit_exponential(call, "a2")


def _two_power_laws(call: Call) -> Expr:
    return call.one("f") * _unit_power_law(call, "a1", _origin(call)) + (1 - call.one("f")) * _unit_power_law(
        call, "a2"
    )


def _argus(x: Expr, end: Expr, slope: Expr, power: Expr) -> Expr:
    u = 1 - (x / end) ** 2
    return where(x < end, x * u**power * exp(slope * u), 0.0)


def _gamma(x: Expr, shape: Expr, scale: Expr, start: Expr) -> Expr:
    t = (x - start) / scale
    return where(x > start, exp((shape - 1) * log(t) - t - ex.lgamma(shape)) / scale, 0.0)


def _turn_on(start: str, width: str) -> str:
    return f"erfc(({start} - m4l) / {width}) / 2"


def _four_leptons(terms: int) -> Definition:
    """Return the ZZ continuum of CMS's H → 4ℓ searches: turn-ons times Fermi functions."""
    parts = [
        f"{_turn_on('a0', 'a1')} * a3 / (1 + exp((m4l - a0) / a2))",
        f"{_turn_on('a4', 'a5')} * (a7 / (1 + exp((m4l - a4) / a6)) + a9 / (1 + exp((m4l - a4) / a8)))",
        f"{_turn_on('a10', 'a11')} * a13 / (1 + exp((m4l - a10) / a12))",
    ]
    return written(" ".join(["m4l", *(f"a{k}" for k in range(2 + 4 * terms))]), " + ".join(parts[:terms]))


_ERF = "erfc((offset - x) / max(width, 0.01)) / 2"

CLASSES = {
    "RooUniform": Definition(lambda _: ex.constant(1.0), lambda call: ex.constant(call.translator.volume(call.over))),
    "RooPolyVar": function(_powers),
    "RooPolynomial": Definition(lambda call: _powers(call) + float(call.node.number("_lowestOrder") > 0)),
    "RooLegacyExpPoly": Definition(lambda call: exp(_powers(call))),
    "RooChebychev": Definition(
        lambda call: _chebychev(_unit(call, "_x", call.label("_refRangeName")), call.each("_coefList"))
    ),
    "RooChebyshevPDF": Definition(lambda call: _chebychev(_unit(call, "x"), call.each("coefs"))),
    "RooBernstein": Definition(
        lambda call: _bernstein(_unit(call, "_x", call.label("_refRangeName")), call.each("_coefList"))
    ),
    "RooBernsteinFast": Definition(lambda call: _bernstein(_unit(call, "_x"), [1.0, *call.each("_coefList")])),
    "RooStepBernstein": Definition(_step_bernstein),
    "RooGaussStepBernstein": Definition(_smeared_step_bernstein),
    "RooExponential": Definition(lambda call: exp(_slope(call) * call.one("x")), _exponential_area),
    "RooExpPdf": Definition(lambda call: _unit_exponential(call, "a1")),
    "RooSumTwoExpPdf": Definition(_two_exponentials),
    "RooPower": written("x c", "x^c"),
    "RooPowerLaw": written("x power", "x^power"),
    "RooPowerSum": Definition(_power_sum),
    "RooPowerLawPdf": Definition(lambda call: _unit_power_law(call, "a1", _origin(call))),
    "RooSumTwoPowerLawPdf": Definition(_two_power_laws),
    "RooPowerExpPdf": written("x c power", "x^power * exp(c * x)"),
    "RooModZPdf": Definition(_modified_z),
    "RooArgusBG": of_members("m m0 c p", _argus),
    "RooGamma": of_members("x gamma beta mu", _gamma),
    "RooChiSquarePdf": of_members("_x _ndof", lambda x, n: _gamma(x, n / 2, ex.constant(2.0), ex.constant(0.0))),
    "RooDstD0BG": written(
        "dm dm0 C A B", "dm > dm0 ? max((1 - exp((dm0 - dm) / C)) * (dm / dm0)^A + B * (dm / dm0 - 1), 0) : 0"
    ),
    "RooFermi": written("x cutOff beta", "1 / (1 + exp((cutOff - x) / beta))"),
    "RooLevelledExp": written(
        "x sigma alpha m theta",
        "exp(-abs(x - m) / (cos(theta) * (sigma + alpha * abs(x - m)) + sin(theta) * (sigma * abs(x - m) - alpha)))",
    ),
    "RooErfExpPdf": written("x c offset width", f"exp(c * x) * {_ERF}"),
    "RooExpNPdf": written("x c n", "exp(c * x + n / x)"),
    "RooAlpha4ExpNPdf": written("x c0 n0 c1 n1", "exp((c0 - c1) * x + (n0 - n1) / x)"),
    "RooExpTailPdf": written("x s a", "exp(-x / (s + a * x))"),
    "RooqqZZPdf_v2": _four_leptons(3),
    "RooggZZPdf_v2": _four_leptons(2),
}
