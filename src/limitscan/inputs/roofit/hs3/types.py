"""HS3's types of distributions and functions, each as the RooFit class that ROOT makes of it.

Where ROOT and the standard (version 0.2) differ, this follows ROOT, which writes nearly all such files: a
`crystalball_dist` with `alpha` and `n` has one tail, and a `histosys` holds whole templates, not their differences.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Node, Rows
from limitscan.inputs.roofit.hs3.entries import Entry, binned_axes, histogram
from limitscan.inputs.roofit.hs3.names import Names, deferred, number

Members = dict[str, Any]
Maker = Callable[[Names, Entry], Members]

FLEXIBLE = "RooStats::HistFactory::FlexibleInterpVar"
_TOKEN = re.compile(
    r"(?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)|(?P<name>[A-Za-z_]\w*(::\w+)*)(?P<call>\s*\()?|[=!]=="
)
_LITERALS = {"PI": repr(np.pi), "EULER": repr(np.e), "TRUE": "1.0", "FALSE": "0.0", "===": "==", "!==": "!="}
# As the codes of a PiecewiseInterpolation: by the names in the standard, and by the (type, in, out) of later ROOT.
_CODES = {
    "lin": 0, "log": 1, "parabolic": 2, "poly6": 4,
    ("add", "poly1", None): 0, ("mult", "exp", None): 1, ("add", "poly2", "poly1"): 2,
    ("add", "poly6", "poly1"): 4, ("mult", "poly6", "exp"): 5, ("mult", "poly6", "poly1"): 6,
}  # fmt: skip


def interpolation_code(entry: Entry, given: Any, *, is_flexible: bool) -> int:
    """Return the code of an interpolation. A FlexibleInterpVar calls the code 5 of a PiecewiseInterpolation 4."""
    if isinstance(given, int):
        return given
    key = tuple(given.get(part) for part in ("type", "in", "out")) if isinstance(given, dict) else given
    code = next((code for known, code in _CODES.items() if known == key), None)
    if code is None or (is_flexible and code == 4):
        raise InputError(f"{entry.where}: the interpolation {given} is not supported here. Give RooFit's code.")
    return 4 if is_flexible and code == 5 else code


def _links(extra: Members | None = None, /, **keys: str | list[str]) -> Maker:
    """Return a maker that links each member to what a key names. A key in brackets holds a list."""

    def members(names: Names, entry: Entry) -> Members:
        return (extra or {}) | {
            member: names.link(entry, key) if isinstance(key, str) else names.links(entry, key[0])
            for member, key in keys.items()
        }

    return members


def _formula(names: Names, entry: Entry) -> Members:
    used: dict[str, int] = {}

    def token(match: re.Match[str]) -> str:
        if match["number"]:  # the standard divides whole numbers as reals
            return f"{match[0]}.0" if match[0].isdigit() and not names.follows_root else match[0]
        if match["name"] and not match["call"] and match[0] in names:
            return f"@{used.setdefault(match[0], len(used))}"
        return _LITERALS.get(match[0], match[0])

    text = _TOKEN.sub(token, entry.get("expression", str))
    return {"_formExpr": text, "_actualVars": tuple(names.resolve(entry, name) for name in used)}


def _written(text: str, *keys: str) -> Maker:
    return lambda names, entry: {"_formExpr": text, "_actualVars": tuple(names.link(entry, key) for key in keys)}


def _mixture(names: Names, entry: Entry) -> Members:
    pdfs, coefficients = names.links(entry, "summands"), names.links(entry, "coefficients")
    if len(coefficients) == len(pdfs) > 1 and not entry.get("extended", bool, True):
        coefficients = coefficients[:-1]  # they add up to 1
    are_extended = len(pdfs) > 0 and not coefficients
    return {"_pdfList": pdfs, "_coefList": coefficients, "_recursive": False, "_allExtendable": are_extended}


def _weighted_sum(names: Names, entry: Entry) -> Members:
    links = _links(_funcList=["samples"], _coefList=["coefficients"])(names, entry)
    return links | {"_extended": entry.get("extended", bool, False), "_doFloor": False}


def _rate_density(names: Names, entry: Entry) -> Members:
    return {"_funcList": (names.link(entry, "density"),), "_coefList": (number(1.0),), "_extended": True}


def _poisson(names: Names, entry: Entry) -> Members:
    return _links({"_noRounding": not entry.get("integer", bool, False)}, x="x", mean="mean")(names, entry)


def _extended(names: Names, entry: Entry) -> Members:
    if "range" in entry:
        raise InputError(f"{entry.where} counts its events in a named range, which HS3 does not hold.")
    return _links(_pdf="pdf", _n="norm")(names, entry)


def _polynomial_function(names: Names, entry: Entry) -> Members:
    """ROOT writes the text "1.0" for a constant term that is left out, also here, where that term is 0."""
    members = _POLYNOMIAL(names, entry)
    if names.follows_root and entry.get("coefficients", list, [])[:1] == ["1.0"]:
        members["_coefList"] = (number(0.0), *members["_coefList"][1:])
    return members


def _convolution(names: Names, entry: Entry) -> Members:
    links = _links({"_bufFrac": 0.1}, _x="conv_var", _pdf1="pdf1", _pdf2="pdf2")(names, entry)  # RooFit's default
    return links | {"_xprime": names.link(entry, "conv_func") if "conv_func" in entry else None}


def _histogram(observables: str, names: Names, entry: Entry) -> Members:
    axes = binned_axes(data := entry.entry("data"))
    linked = tuple(names.variable(axis.name) for axis in axes)
    return {observables: linked, "_histObsList": axes, "_dataHist": histogram(entry.name, data, axes), "_intOrder": 0}


def steps(observables: tuple[Node, ...], axes: Any, parameters: tuple[Node, ...]) -> Members:
    """Return the members of a ParamHistFunc."""
    return {"_dataVars": observables, "_paramSet": parameters, "_dataSet": Rows("", axes, np.zeros(len(parameters)))}


def _step(names: Names, entry: Entry) -> Members:
    observables = names.links(entry, "variables")
    own = {axis.name: axis for axis in binned_axes(entry)} if "axes" in entry else {}
    return steps(observables, tuple(own.get(x.name, x) for x in observables), names.links(entry, "parameters"))


def _codes(entry: Entry, count: int, *, is_flexible: bool) -> Any:
    given = entry.get("interpolationCodes", list, None) or entry.get("interpolations", list, [0])
    codes = [interpolation_code(entry, code, is_flexible=is_flexible) for code in given]
    return np.array(codes * count if len(codes) == 1 else codes, float)


def _piecewise(names: Names, entry: Entry) -> Members:
    links = _links(_nominal="nom", _lowSet=["low"], _highSet=["high"], _paramSet=["vars"])(names, entry)
    codes = _codes(entry, len(links["_paramSet"]), is_flexible=False)
    return links | {"_interpCode": codes, "_positiveDefinite": entry.get("positiveDefinite", bool, False)}


def _flexible(names: Names, entry: Entry) -> Members:
    parameters = names.links(entry, "vars")
    ends = {"_low": entry.numbers("low", len(parameters)), "_high": entry.numbers("high", len(parameters))}
    codes = _codes(entry, len(parameters), is_flexible=True)
    return ends | {"_paramList": parameters, "_nominal": entry.get("nom", float), "_interpCode": codes}


def _multivariate(names: Names, entry: Entry) -> Members:
    links = _links(_x=["x"], _mu=["mean"])(names, entry)
    size = len(links["_x"])
    rows = entry.get("covariances" if "covariances" in entry else "correlations", list[list[float]])
    if [len(row) for row in rows] != [size] * size:
        raise InputError(f"{entry.where} needs a matrix of {size} rows and columns.")
    widths = np.ones(size) if "covariances" in entry else entry.numbers("standard_deviations", size)
    return links | {"_cov": np.array(rows, float).reshape(size, size) * np.outer(widths, widths)}


def poisson_constraint(parameter: Node, count: float) -> Node:
    """Return the term Poisson(count | count * parameter)."""
    mean = Node(f"{parameter.name}_poisMean", "RooProduct", {"_compRSet": (parameter, number(count))})
    return Node(f"{parameter.name}_constraint", "RooPoisson", {"x": number(count), "mean": mean, "_noRounding": True})


def _barlow_beeston(names: Names, entry: Entry) -> Members:
    parameters = names.links(entry, "x")
    return {"_pdfList": tuple(map(poisson_constraint, parameters, entry.numbers("expected", len(parameters)).tolist()))}


def _bin_width(names: Names, entry: Entry) -> Members:
    return _links({"_divideByBinWidth": entry.get("divideByBinWidth", bool)}, _histFunc="histogram")(names, entry)


def _two_tails(names: Names, entry: Entry) -> Members:
    keys = {
        f"{key}{side}_": f"{key}_{side}" if f"{key}_{side}" in entry else key
        for key in ("sigma", "alpha", "n")
        for side in "LR"
    }
    return _links(x_="m", x0_="m0", **keys)(names, entry)


def _process_normalization(names: Names, entry: Entry) -> Members:
    links = _links(thetaList_=["thetaList"], asymmThetaList_=["asymmThetaList"], otherFactorList_=["otherFactorList"])
    pairs = entry.get("logAsymmKappa", list[tuple[float, float]], [])
    return links(names, entry) | {
        "nominalValue_": entry.get("nominalValue", float),
        "logKappa_": np.array(entry.get("logKappa", list[float], []), float),
        "logAsymmKappa_": tuple(Node("", "pair<double,double>", {"first": low, "second": high}) for low, high in pairs),
    }


_ARGUS = "RooArgusBG", _links(m="mass", m0="resonance", c="slope", p="power")
_BIFURCATED = "RooBifurGauss", _links(x="x", mean="mean", sigmaL="sigmaL", sigmaR="sigmaR")
_GAUSSIAN = "RooGaussian", _links(x="x", mean="mean", sigma="sigma")
_POLYNOMIAL = _links({"_lowestOrder": 0}, _x="x", _coefList=["coefficients"])
TYPES: dict[str, tuple[str, Maker]] = {
    "ARGUS_dist": _ARGUS,
    "argus_dist": _ARGUS,
    "barlow_beeston_lite_poisson_constraint_dist": ("RooProdPdf", _barlow_beeston),
    "bernstein_poly_dist": ("RooBernstein", _links(_x="x", _coefList=["coefficients"])),
    "bifurkated_gaussian_dist": _BIFURCATED,
    "bifurcated_gaussian_dist": _BIFURCATED,
    "binsampling": ("RooBinSamplingPdf", _links(_pdf="pdf", _observable="observable")),
    "binsampling_dist": ("RooBinSamplingPdf", _links(_pdf="pdf", _observable="observable")),
    "binwidth": ("RooBinWidthFunction", _bin_width),
    "chebychev_dist": ("RooChebychev", _links(_x="x", _coefList=["coefficients"])),
    "CMS::process_normalization": ("ProcessNormalization", _process_normalization),
    "crystalball_dist": ("RooCBShape", _links(m="m", m0="m0", sigma="sigma", alpha="alpha", n="n")),
    "crystalball_doublesided_dist": ("RooCrystalBall", _two_tails),
    "density_function_dist": ("RooGenericPdf", _written("@0", "function")),
    "efficiency_product_pdf_dist": ("RooEffProd", _links(_pdf="pdf", _eff="eff")),
    "exponential_dist": ("RooExponential", _links({"_negateCoefficient": True}, x="x", c="c")),
    "extend_pdf": ("RooExtendPdf", _extended),
    "fft_conv_pdf": ("RooFFTConvPdf", _convolution),
    "gamma_dist": ("RooGamma", _links(x="x", gamma="gamma", beta="beta", mu="mu")),
    "gaussian_dist": _GAUSSIAN,
    "generalized_normal_dist": ("RooGenericPdf", _written("exp(-pow(abs(@0-@1)/@2,@3))", "x", "mean", "alpha", "beta")),
    "generic_dist": ("RooGenericPdf", _formula),
    "generic_function": ("RooFormulaVar", _formula),
    "histogram": ("RooHistFunc", partial(_histogram, "_depList")),
    "histogram_dist": ("RooHistPdf", partial(_histogram, "_pdfObsList")),
    "interpolation": ("PiecewiseInterpolation", _piecewise),
    "interpolation0d": (FLEXIBLE, _flexible),
    "landau_dist": ("RooLandau", _links(x="x", mean="mean", sigma="sigma")),
    "legacy_exp_poly_dist": ("RooLegacyExpPoly", _POLYNOMIAL),
    "log_density_function_dist": ("RooGenericPdf", _written("exp(@0)", "function")),
    "lognormal_dist": ("RooLognormal", _links({"_useStandardParametrization": True}, x="x", m0="mu", k="sigma")),
    "mixture_dist": ("RooAddPdf", _mixture),
    "multivariate_normal_dist": ("RooMultiVarGaussian", _multivariate),
    "normal_dist": _GAUSSIAN,
    "poisson_dist": ("RooPoisson", _poisson),
    "polynomial": ("RooPolyVar", _polynomial_function),
    "polynomial_dist": ("RooPolynomial", _POLYNOMIAL),
    "power_sum_dist": ("RooPowerSum", _links(_x="x", _coefList=["coefficients"], _expList=["exponents"])),
    "product": ("RooProduct", _links({"_compCSet": ()}, _compRSet=["factors"])),
    "product_dist": ("RooProdPdf", _links(_pdfList=["factors"])),
    "rate_density_dist": ("RooRealSumPdf", _rate_density),
    "rate_extended_dist": ("RooExtendPdf", _links(_pdf="dist", _n="rate")),
    "step": ("ParamHistFunc", _step),
    "sum": ("RooAddition", _links(_set=["summands"])),
    "uniform_dist": ("RooUniform", _links(x=["x"])),
    "weighted_sum": ("RooRealSumFunc", _weighted_sum),
    "weighted_sum_dist": ("RooRealSumPdf", _weighted_sum),
}


def _unknown(names: Names, entry: Entry) -> Members:
    raise InputError(f"{entry.where} is a {entry.get('type', str)}, which limitscan cannot evaluate.")


def node(names: Names, entry: Entry) -> Node:
    """Return a distribution or a function. One of an unknown type is refused only if it is used."""
    name = entry.get("type", str)
    if name == "crystalball_dist" and any(key.endswith(("_L", "_R")) for key in entry.given):
        name = "crystalball_doublesided_dist"
    kind, members = TYPES.get(name, (name, _unknown))
    return deferred(entry.name, kind, partial(members, names, entry))
