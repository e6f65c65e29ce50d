"""Formulas, arithmetic, and the functions that interpolate between variations."""

from functools import lru_cache

from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.definition import Call, Definition, function
from limitscan.model import expressions as ex
from limitscan.model.expressions import Node as Expr
from limitscan.model.expressions import exp, log, log_factor, product, smooth_sign, total, where
from limitscan.model.formula import Expression, parse


@lru_cache(1024)
def _parsed(text: str, names: tuple[str, ...]) -> Expression:
    keys = {key: f"@{i}" for i, name in enumerate(names) for key in (name, f"@{i}", f"x[{i}]")}
    return parse(text, keys, is_root=True, truncates=True)


def _formula(call: Call) -> Expr:
    text, inputs = call.node.text("_formExpr"), call.node.links("_actualVars", ())
    # Names that the text does not use are left out, so that formulas of one form are parsed once.
    formula = _parsed(text, tuple(node.name if node.name in text else "" for node in inputs))
    return ex.from_formula(formula, {f"@{i}": call.of(node) for i, node in enumerate(inputs)})


def _bound_function(call: Call) -> Expr:
    """Return the formula of a TF1, whose x, y, z and [parameters] are the inputs, in their order."""
    own = "_" if call.node.link("_func", None) else ""  # the members of older versions have no underscore
    bound, variables, parameters = call.node.link(f"{own}func"), call.each(f"{own}olist"), call.each(f"{own}plist")
    formula = bound.link("fFormula", None)
    if formula is None or bound.number("fNormalized", 0):
        raise InputError("its TF1 is not a plain formula. Write it as a RooFormulaVar.")
    positions = formula.get("fParams", dict)
    if sorted(positions.values()) != list(range(len(parameters))):
        raise InputError("it needs an input for each parameter of its TF1. Make it again.")
    text, names = formula.text("fFormula"), tuple("xyz"[: len(variables)])
    for name, position in positions.items():
        text = text.replace(f"[{name}]", f"@{len(names) + position}")
    inputs = [*variables[: len(names)], *parameters]
    parsed = _parsed(text, names + ("",) * len(parameters))
    return ex.from_formula(parsed, {f"@{i}": value for i, value in enumerate(inputs)})


def _recursive_fraction(call: Call) -> Expr:
    """Return a term's share f (1 - f')(1 - f'')..., where f', f''... are the fractions that earlier terms took."""
    fractions = call.each("_list")
    return product([*fractions[:1], *(1 - fraction for fraction in fractions[1:])])


def _process_normalization(call: Call) -> Expr:
    node, symmetric, asymmetric = call.node, call.each("thetaList_"), call.each("asymmThetaList_")
    logs, pairs = node.array("logKappa_"), node.links("logAsymmKappa_", ())
    if (len(logs), len(pairs)) != (len(symmetric), len(asymmetric)):
        raise InputError("it does not have a factor for each parameter. Make it again.")
    terms = [x * size for x, size in zip(symmetric, logs, strict=True)]
    terms += [log_factor(x, p.number("first"), p.number("second")) for x, p in zip(asymmetric, pairs, strict=True)]
    return node.number("nominalValue_") * exp(total(terms)) * product(call.each("otherFactorList_"))


def _asymmetric_power(call: Call) -> Expr:
    return exp(log_factor(call.one("theta_"), log(call.one("kappaLow_")), log(call.one("kappaHigh_"))))


def _polynomial_exponential(x: Expr, down: Expr, up: Expr) -> Expr:
    """Return up^x above 1 and down^-x below -1. Between them, a polynomial matches two derivatives at each end."""
    (odd0, even0), (even1, odd1), (odd2, even2) = (
        ((high - low) / 2, (high + low) / 2)
        for high, low in ((up, down), (up * log(up), down * log(down)), (up * log(up) ** 2, down * log(down) ** 2))
    )
    terms = [
        15 * odd0 - 7 * even1 + odd2,
        24 * (even0 - 1) - 9 * odd1 + even2,
        -10 * odd0 + 10 * even1 - 2 * odd2,
        -24 * (even0 - 1) + 14 * odd1 - 2 * even2,
        3 * odd0 - 3 * even1 + odd2,
        8 * (even0 - 1) - 5 * odd1 + even2,
    ]
    return where(abs(x) < 1, 1 + total([term / 8 * x ** (k + 1) for k, term in enumerate(terms)]), _powers(x, down, up))


def _powers(x: Expr, down: Expr, up: Expr) -> Expr:
    return where(x >= 0, up**x, down ** (-x))


def _varied(value: Expr, code: float, x: Expr, nominal: Expr, down: Expr, up: Expr) -> Expr:
    """Return a value after one more variation, by HistFactory's interpolation code (CERN-OPEN-2012-016)."""
    slope, bend = (up - down) / 2, (up + down) / 2 - nominal
    match code:
        case 0:
            return value + x * slope + abs(x) * bend
        case 1:
            return value * _powers(x, down / nominal, up / nominal)
        case 2 | 3:
            return value + x * slope + where(abs(x) < 1, x * x, 2 * abs(x) - 1) * bend
        case 4:
            return value + x * slope + x * smooth_sign(x) * bend
        case 5:
            return value * _polynomial_exponential(x, down / nominal, up / nominal)
        case 6:
            return value * (1 + (x * slope + x * smooth_sign(x) * bend) / nominal)
    raise InputError(f"its interpolation code {code:g} is unknown. Use one from 0 to 6.")


def _interpolated(nominal: Expr, codes: list[float], shifts: list[Expr], downs: list[Expr], ups: list[Expr]) -> Expr:
    if not len(codes) == len(shifts) == len(downs) == len(ups):
        raise InputError("it does not have two variations and a code for each parameter. Make it again.")
    value = nominal
    for code, x, down, up in zip(codes, shifts, downs, ups, strict=True):
        value = _varied(value, code, x, nominal, down, up)
    return value


def _flexible(call: Call) -> Expr:
    node = call.node
    if node.number("_interpBoundary", 1) != 1:
        raise InputError("its interpolation does not end at ±1. Make it without setGlobalBoundary.")
    codes = [5 if code == 4 else code for code in node.array("_interpCode").tolist()]  # this class's own numbering
    downs, ups = ([*map(ex.constant, node.array(member))] for member in ("_low", "_high"))
    value = _interpolated(ex.constant(node.number("_nominal")), codes, call.each("_paramList"), downs, ups)
    return ex.maximum(value, 0.0)


def _piecewise_interpolation(call: Call) -> Expr:
    lists = map(call.each, ("_paramSet", "_lowSet", "_highSet"))
    value = _interpolated(call.one("_nominal"), call.node.array("_interpCode").tolist(), *lists)
    return ex.maximum(value, 0.0) if call.node.number("_positiveDefinite", 0) else value


CLASSES = {
    "RooFormulaVar": function(_formula),
    "RooGenericPdf": Definition(_formula),
    "RooTFnBinding": function(_bound_function),
    "RooAddition": function(lambda call: total(call.each("_set"))),
    "RooProduct": function(lambda call: product(call.each("_compRSet") + call.each("_compCSet"))),
    "RooCheapProduct": function(lambda call: call.node.number("offset_") * product(call.each("terms_"))),
    "RooRatio": function(lambda call: call.one("_numerator") / call.one("_denominator")),
    "RooLinearVar": function(lambda call: call.one("_slope") * call.one("_var") + call.one("_offset")),
    "RooRecursiveFraction": function(_recursive_fraction),
    "ProcessNormalization": function(_process_normalization),
    "AsymPow": function(_asymmetric_power),
    "RooStats::HistFactory::FlexibleInterpVar": function(_flexible),
    "PiecewiseInterpolation": function(_piecewise_interpolation),
}
