"""Quadrature against closed forms, with the parameters moved far from where the panels were chosen."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import erf

from limitscan.errors import InputError
from limitscan.inputs.roofit.graph import Binning, Node, Variable
from limitscan.inputs.roofit.pdfs.places import NOWHERE
from limitscan.inputs.roofit.pdfs.rows import binned, unbinned
from limitscan.inputs.roofit.pdfs.translator import Translator
from limitscan.model.expressions import program
from limitscan.model.programs import run

X, Y = Variable("x", 500.0, Binning(100, 1000, 9)), Variable("y", 500.0, Binning(100, 1000, 9))
M, W = Variable("m", 400.0, Binning(150, 950)), Variable("w", 0.05, Binning(0.001, 30))
LN2 = np.log(2)
SETTINGS = [(400, 0.05), (400.3, 0.004), (151.7, 0.2), (873.1, 0.01), (640, 25)]


def generic(text, *more):
    return Node("pdf", "RooGenericPdf", {"_formExpr": text, "_actualVars": (X, M, W, *more)})


def area(pdf, *observables):
    translator = Translator(observables or [X], {}, {})
    integral = program(translator.integral(pdf, NOWHERE, translator.everything))
    return lambda m, w: run(integral, {"m": m, "w": w}).item()


def bell(m, w, low=100, high=1000):
    return w * np.sqrt(np.pi / 2) * (erf((high - m) / w / np.sqrt(2)) - erf((low - m) / w / np.sqrt(2)))


def relativistic(m, w):
    """The integral of x / ((x² - m²)² + (mw)²), which is an arctangent in x²."""
    return np.diff(np.arctan((np.array([100, 1000]) ** 2 - m * m) / (m * w))).item() / (2 * m * w)


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("exp(-0.5*((x-m)/w)^2)", bell),
        ("1e-6+exp(-(x-m)*(x-m)/(2*w*w))", lambda m, w: 9e-4 + bell(m, w)),
        ("1/((x-m)^2+w^2)", lambda m, w: (np.arctan((1000 - m) / w) - np.arctan((100 - m) / w)) / w),
        ("x/((x*x-m*m)^2+(m*w)^2)", relativistic),
        ("x>m ? 3 : 1", lambda m, w: m - 100 + 3 * (1000 - m)),
        ("abs(x-m)<w", lambda m, w: 2 * w),
        ("abs(x-m)", lambda m, w: ((m - 100) ** 2 + (1000 - m) ** 2) / 2),
        ("sqrt(max(x-m,0))", lambda m, w: (1000 - m) ** 1.5 / 1.5),
        ("exp(-abs(x-m)/w)", lambda m, w: w * (2 - np.exp((100 - m) / w) - np.exp((m - 1000) / w))),
        (
            "1+tanh((x-m)/w)",
            lambda m, w: w * (np.logaddexp(0, 2 * (1000 - m) / w) - np.logaddexp(0, 2 * (100 - m) / w)),
        ),
        ("pow(x/100,-m/50)", lambda m, w: 100 * (1 - 10 ** (1 - m / 50)) / (m / 50 - 1)),
        ("exp(-0.5*(log(x/m)/(w/400))^2)/x", lambda m, w: bell(np.log(m), w / 400, np.log(100), np.log(1000))),
    ],
)
def test_narrow_peaks_steps_and_kinks_are_followed(text, exact):
    integral = area(generic(text))
    assert [integral(*setting) for setting in SETTINGS] == pytest.approx([exact(*s) for s in SETTINGS], rel=1e-6)


@pytest.mark.parametrize(
    ("kind", "members"),
    [
        ("RooCBShape", {"m": X, "m0": M, "sigma": W, "alpha": 1.5, "n": 3}),
        ("RooDoubleCBFast", {"x": X, "mean": M, "width": W, "alpha1": 1, "n1": 3, "alpha2": 2, "n2": 1.5}),
        ("RooBifurGauss", {"x": X, "mean": M, "sigmaL": W, "sigmaR": 0.02}),
        ("RooBreitWigner", {"x": X, "mean": M, "width": W}),
    ],
)
def test_a_peak_in_a_product_has_the_integral_of_its_closed_form(kind, members):
    nodes = {k: v if isinstance(v, Node) else Variable(k, v, is_constant=True) for k, v in members.items()}
    peak = Node("peak", kind, nodes)
    closed, numerical = area(peak), area(Node("product", "RooProdPdf", {"_pdfList": (peak, generic("1"))}))
    assert [numerical(*s) for s in SETTINGS] == pytest.approx([closed(*s) for s in SETTINGS], rel=1e-6)


@pytest.mark.parametrize(
    ("kind", "members", "scale"),
    [
        ("RooVoigtian", {"x": X, "mean": M, "width": 1e-6, "sigma": W}, lambda w: np.sqrt(np.pi)),
        ("RooLandau", {"x": X, "mean": M, "sigma": W}, lambda w: w),
        ("RooJohnson", {"_mass": X, "_mu": M, "_lambda": W, "_gamma": 0.5, "_delta": 2}, lambda w: 1),
        ("RooNovosibirsk", {"x": X, "peak": M, "width": W, "tail": 0.01}, lambda w: w * np.sqrt(2 * np.pi)),
        ("RooGaussExpTails", {"_x": X, "_x0": M, "_sigma": W, "_kL": 4, "_kH": 5}, lambda w: w * np.sqrt(2 * np.pi)),
        ("GaussExp", {"x": X, "p0": M, "p1": W, "p2": 5}, lambda w: w * np.sqrt(2 * np.pi)),
        ("RooBukinPdf", {"x": X, "Xp": M, "sigp": W, "xi": 0, "rho1": -LN2, "rho2": -LN2}, lambda w: w * 2.506628),
    ],
)
def test_no_class_loses_its_narrow_peak(kind, members, scale):
    nodes = {k: v if isinstance(v, Node) else Variable(k, v, is_constant=True) for k, v in members.items()}
    integral = area(Node("peak", kind, nodes | {"_massThreshold": 0.0}))
    assert [integral(m, w) / scale(w) for m, w in SETTINGS[:4]] == pytest.approx([1] * 4, rel=3e-4)


def test_a_band_along_the_diagonal_of_two_observables():
    integral = area(generic("abs(x-y)<m/4", Y), X, Y)
    assert integral(400, 1) == pytest.approx(900**2 - 800**2, rel=1e-5)
    assert integral(500, 1) == pytest.approx(900**2 - 775**2, rel=1e-3)


def test_an_integral_that_does_not_exist_is_refused():
    with pytest.raises(InputError, match=r"RooGenericPdf pdf: its integral does not converge near 300"):
        area(generic("1/abs(x-300.0001)"))


def test_bins_get_the_value_at_their_centre_or_the_integral():
    pdf, edges = generic("pow(x,-3)"), X.edges
    for averages, expected in ((False, (edges[1:] - 50) ** -3), (True, -np.diff(edges**-2))):
        sample = binned([X], None, averages=averages).sample("a", Translator([X], {}, {}), pdf, 10)
        assert sample.yields == pytest.approx(10 * expected / expected.sum(), rel=1e-6)


def test_nodes_resolve_a_narrow_peak_on_a_background():
    """The information on the signal, which is the integral of s² / b, is what Asimov data must get right."""
    constant = {"m": Variable("m", 400.0, is_constant=True), "w": Variable("w", 0.05, is_constant=True)}
    peak = Node("peak", "RooGaussian", {"x": X, "mean": constant["m"], "sigma": constant["w"]})
    pdfs = [(Translator([X], {}, {}), pdf) for pdf in (peak, generic("pow(x,-3)"))]
    rows = unbinned([X], None, pdfs)
    s, b = (rows.sample("a", translator, pdf, 1).yields for translator, pdf in pdfs)
    exact = quad(lambda x: (np.exp(-200 * (x - 400) ** 2) / bell(400, 0.05)) ** 2 * x**3 * 4.95e-5, 399.5, 400.5)[0]
    assert rows.blank.weights @ (s * s / b) == pytest.approx(exact, rel=1e-3)
    assert len(s) < 400


def test_a_pdf_that_is_undefined_in_its_range_is_refused():
    with pytest.raises(InputError, match="RooGenericPdf pdf has no finite density at x = 150"):
        binned([X], None).sample("a", Translator([X], {}, {}), generic("sqrt(x-m)"), 10)
