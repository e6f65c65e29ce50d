"""Each class against the values that ROOT computed for a made-up object of it."""

import json
from pathlib import Path

import numpy as np
import pytest

from limitscan.errors import InputError
from limitscan.inputs.roofit.classes.catalogue import CLASSES
from limitscan.inputs.roofit.classes.histograms import TEMPLATE
from limitscan.inputs.roofit.graph import Node, walk
from limitscan.inputs.roofit.pdfs.places import Places
from limitscan.inputs.roofit.pdfs.translator import Translator
from limitscan.inputs.roofit.rootfile.workspaces import WorkspaceFile
from limitscan.model.expressions import constant, program
from limitscan.model.programs import run

HERE = Path(__file__).parent
TABLE = json.loads((HERE / "values.json").read_text())
GRAPH = WorkspaceFile((HERE / "classes.root").read_bytes(), "classes.root").workspace()
OBSERVABLES = [GRAPH.node("x"), GRAPH.node("y")]
PLACES = Places({name: constant(TABLE[name]) for name in "xy"})
TOLERANCES = {"landau_tail": 3e-6, "shape_in_bins": 1e-6}  # ROOT's own approximations are no better
# These are made to be right within a share of their highest value. ROOT's FFT lies half of one of its bins off.
SHARES = {"convolution": 5e-4, "numerical_convolution": 3e-4, "sampled": 1e-6}
# Unless it is normalised, ROOT's value of these has an arbitrary scale, or is that of other coefficients.
WITHOUT_VALUE = ("convolution", "numerical_convolution", "of_extended", "fractions_in_range")
# ROOT divides these by something other than their integral: a sum over whole numbers or bins, or nothing at all.
NOT_NORMALISED_IN_ROOT = ("poisson", "hist_pdf_2", "step_bernstein", "gaussian_constraint", "poisson_constraint")
# These have no object in the file. test_formulas.py compares them with NumPy and SciPy.
IN_TEST_FORMULAS = ("RooAlpha4ExpNPdf", "RooDijet5ParamBinPdf", "FastVerticalInterpHistPdf2D", "RooTFnBinding")


def computed(expression, setting):
    values = {name: pair[setting] for name, pair in TABLE["parameters"].items()} | {"index": 1}
    return run(program(expression), values)


def translator_of(node):
    return Translator([x for x in OBSERVABLES if x in walk([node])], {}, {})


@pytest.mark.parametrize("name", TABLE["objects"])
def test_an_object_has_roots_values_also_after_its_parameters_move(name):
    node, root = GRAPH.node(name), TABLE["objects"][name]
    translator, tolerance = translator_of(node), TOLERANCES.get(name, 3e-7)
    ours = {"value": translator.of(node, PLACES), "density": translator.of(node, PLACES, translator.everything)}
    left_out = {"value": WITHOUT_VALUE, "density": NOT_NORMALISED_IN_ROOT}
    for what in (what for what in ours if what in root and name not in left_out[what]):
        for setting, expected in enumerate(np.array(root[what])):
            found = np.broadcast_to(computed(ours[what], setting), len(expected))
            assert found == pytest.approx(expected, rel=tolerance, abs=SHARES.get(name, 1e-12) * np.abs(expected).max())
    events = translator.events(node)
    assert (events is None) == (root.get("events") is None)
    if events is not None:
        assert [computed(events, setting).item() for setting in (0, 1)] == pytest.approx(root["events"], rel=1e-6)


@pytest.mark.parametrize("name", NOT_NORMALISED_IN_ROOT)
def test_the_rest_are_normalised_by_their_integral(name):
    node, x = GRAPH.node(name), np.linspace(1, 9, 16001)
    density = translator_of(node).of(node, Places({"x": constant((x[:-1] + x[1:]) / 2)}), frozenset("x"))
    assert computed(density, 1).mean() * 8 == pytest.approx(1, abs=2e-4)


def test_every_class_is_among_the_objects():
    tested = {node.kind.partition("<")[0] for node in walk(map(GRAPH.node, TABLE["objects"]))}
    assert CLASSES.keys() - tested == {TEMPLATE, *IN_TEST_FORMULAS}


def test_every_class_is_in_the_manual():
    manual = (HERE.parents[3] / "docs/workspaces.md").read_text()
    assert [kind for kind in CLASSES if f"`{kind.rpartition(':')[2]}`" not in manual] == [TEMPLATE]


def test_an_unknown_class_is_refused_with_its_name_and_the_objects():
    pdf = Node("sum", "RooAddPdf", {"_pdfList": (Node("mine", "MyOwnPdf", {"x": OBSERVABLES[0]}),), "_coefList": ()})
    with pytest.raises(InputError, match="MyOwnPdf mine is of a class that limitscan does not know"):
        translator_of(pdf).of(pdf, PLACES)


def test_a_spline_refuses_a_value_outside_its_points():
    with pytest.raises(InputError, match=r"RooSpline1D cspline: it is defined from 1 to 9, but x is 9\.5"):
        Translator([], {"x": constant(9.5)}, {}).scalar(GRAPH.node("cspline"))
