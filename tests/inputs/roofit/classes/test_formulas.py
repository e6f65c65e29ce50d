"""Made-up objects of some classes, against their formulas in NumPy and SciPy."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import expit, gamma

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Binning, Node, Variable
from limitscan.inputs.roofit.pdfs.places import Places
from limitscan.inputs.roofit.pdfs.translator import Translator
from limitscan.model.expressions import constant, program
from limitscan.model.programs import run

X_EDGES, Y_EDGES = np.array([1.0, 2, 4, 5]), np.array([0, 0.1, 0.5, 0.7, 1])
X, Y = Variable("x", 2.0, Binning(1, 5, 3, X_EDGES)), Variable("y", 0.5, Binning(0, 1, 4, Y_EDGES))
A, B = Variable("a", 0.0, Binning(-9, 9)), Variable("b", 0.0, Binning(-9, 9))


def fixed(**values):
    return {name: Variable(name, value, is_constant=True) for name, value in values.items()}


def density(node, places, **values):
    """Return a pdf that is normalised over the variables in `places`, or a function."""
    translator = Translator(list(places), {}, {})
    at = Places({variable.name: constant(column) for variable, column in places.items()})
    return run(program(translator.of(node, at, translator.everything)), values)


def test_the_alpha_function_is_a_ratio_of_two_exponentials():
    def ratio(x):
        return np.exp(-1.5 * x + 2 / x) / np.exp(-0.4 * x + 5 / x)

    node, x = Node("alpha", "RooAlpha4ExpNPdf", {"x": X, "c0": A, "n1": B} | fixed(n0=2, c1=-0.4)), np.linspace(1, 5, 7)
    assert density(node, {X: x}, a=-1.5, b=5) == pytest.approx(ratio(x) / quad(ratio, 1, 5)[0], rel=1e-8)


def dijet(edges, turn_on=-1.0):
    """Return the pdf and its observable. As in a file, the array of edges is longer than the bins need."""
    number = Variable("th1x", 0.0, Binning(0, len(edges) - 1, len(edges) - 1))
    p1, p2 = Variable("a", 7.0, Binning(0, 20)), Variable("b", 4.5, Binning(0, 10))
    members = {"th1x": number, "p1": p1, "p2": p2, "xBins": len(edges) - 1, "xArray": np.append(edges, [0.0, 0.0])}
    return Node(
        "bkg", "RooDijet5ParamBinPdf", members | fixed(p3=0.3, p4=0.02, sqrts=13e3, meff=520, seff=turn_on)
    ), number


@pytest.mark.parametrize("turn_on", [-1.0, 0.0, 15.0])
def test_the_dijet_function_is_integrated_over_each_bin_in_mass(turn_on):
    def spectrum(m):
        u = m / 13e3
        efficiency = expit(2.4 * (m - 520) / turn_on) if turn_on > 0 else 1
        return (1 - u) ** 8 * u ** -np.polyval([0.02, 0.3, 5], np.log(u)) * efficiency

    edges = [500.0, 550, 700, 1500, 6000]
    areas = np.array([quad(spectrum, *ends, epsrel=1e-10)[0] for ends in pairwise(edges)])
    node, number = dijet(edges, turn_on)
    assert density(node, {number: np.arange(4) + 0.5}, a=8, b=5) == pytest.approx(areas / areas.sum(), rel=3e-6)


def test_edges_that_do_not_ascend_are_refused():
    node, number = dijet([500.0, 450, 700])
    with pytest.raises(InputError, match=r"RooDijet5ParamBinPdf bkg: .* their edges do not ascend"):
        density(node, {number: [0.5]})


def generic(text, *more):
    return Node(text, "RooGenericPdf", {"_formExpr": text, "_actualVars": (X, Y, *more)})


def plane(**changes):
    pdfs = tuple(map(generic, ("x + y", "x + 9 * y", "3 * x - y", "x * y", "(x > 2) * (2 - y)")))
    members = {"_x": X, "_y": Y, "_funcList": pdfs, "_coefList": (A, B), "_smoothRegion": 0.8, "_smoothAlgo": 1}
    return Node("plane", "FastVerticalInterpHistPdf2D", members | {"_conditional": False} | changes)


def morphed(shifts, is_conditional):
    """Return the densities of `plane` in its bins."""
    x, y = np.meshgrid([1.5, 3, 4.5], [0.05, 0.3, 0.6, 0.85], indexing="ij")

    def unit(table):
        slices = table @ np.diff(Y_EDGES)
        return table / (np.where(slices > 0, slices, 1)[:, None] if is_conditional else slices @ np.diff(X_EDGES))

    nominal = result = unit(x + y)
    for shift, pair in zip(shifts, [(x + 9 * y, 3 * x - y), (x * y, (x > 2) * (2 - y))], strict=True):
        up, down, t = unit(pair[0]) - nominal, unit(pair[1]) - nominal, np.clip(shift / 0.8, -1, 1)
        share_of_up = (1 + np.polyval([3, 0, -10, 0, 15, 0], t) / 8) / 2
        result = result + shift * (share_of_up * up - (1 - share_of_up) * down)
    return unit(np.maximum(result, 1e-9))


PLACES = {X: np.repeat([1.2, 3.9, 4.4], 4), Y: np.tile([0.01, 0.2, 0.69, 0.9], 3)}  # one in each bin, off its centre
SHIFTS = [(0, 0), (1, 0), (0.3, -0.5), (-2, 3), (0, -1.5)]  # the last two take bins below 0


@pytest.mark.parametrize(("a", "b"), SHIFTS)
def test_templates_in_a_plane_are_morphed(a, b):
    assert density(plane(), PLACES, a=a, b=b) == pytest.approx(morphed((a, b), False).ravel(), rel=1e-9)


@pytest.mark.parametrize(("a", "b"), SHIFTS)
def test_conditional_templates_leave_the_spectrum_in_x_as_it_is(a, b):
    spectrum = Node("spectrum", "RooExponential", {"x": X} | fixed(c=-1.0))
    sets = Node("nset", "RooArgSet", {"_list": ()}), Node("nset", "RooArgSet", {"_list": (Y,)})
    product = Node("both", "RooProdPdf", {"_pdfList": (spectrum, plane(_conditional=True)), "_pdfNSetList": sets})
    expected = np.exp(-PLACES[X]) / (np.exp(-1) - np.exp(-5)) * morphed((a, b), True).ravel()
    assert density(product, PLACES, a=a, b=b) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"_smoothAlgo": -1}, "interpolated in the logarithm"),
        ({"_coefList": (A,)}, "two pdfs for each parameter"),
        ({"_coefList": (), "_funcList": (generic("x + a", A),)}, "templates depend on a parameter"),
    ],
)
def test_other_morphs_in_a_plane_are_refused(changes, words):
    with pytest.raises(InputError, match=words):
        density(plane(**changes), PLACES)


def binding(parameters=(A, B), prefix="_", **changes):
    text, positions = "TMath::Gamma([p0])*TMath::Power(x,-[slope])+y", {"slope": np.int32(1), "p0": np.int32(0)}
    formula = Node("f", "TFormula", {"fFormula": text, "fParams": positions})
    members = {"func": Node("f", "TF2", {"fFormula": formula} | changes), "olist": (Y, X), "plist": parameters}
    return Node("bound", "RooTFnBinding", {prefix + name: member for name, member in members.items()})


@pytest.mark.parametrize("prefix", ["_", ""])
def test_a_tf1_takes_its_inputs_by_position_and_not_by_name(prefix):
    expected = gamma(2.5) * PLACES[Y] ** -0.7 + PLACES[X]
    assert density(binding(prefix=prefix), PLACES, a=2.5, b=0.7) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"fFormula": None}, "not a plain formula"),
        ({"fNormalized": True}, "not a plain formula"),
        ({"parameters": (A,)}, "an input for each parameter"),
    ],
)
def test_other_tf1s_are_refused(changes, words):
    with pytest.raises(InputError, match=words):
        density(binding(**changes), PLACES)


def test_a_polynomial_of_an_unlimited_variable_is_taken_at_its_centre():
    """There T1 is 0 and T2 is -1."""
    node = Node("factor", "RooChebychev", {"_x": Variable("z", 3.0, is_constant=True), "_coefList": (A, B)})
    assert density(node, {}, a=0.4, b=0.25) == pytest.approx([0.75])
