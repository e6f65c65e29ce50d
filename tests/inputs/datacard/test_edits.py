"""An edited card is the card that one would have written in its place."""

from math import exp, hypot, log

import pytest
from made_up_cards import COUNTING, HISTOGRAMS, TEMPLATES, model_of, yields

from limitscan.errors import InputError
from limitscan.model.codec import digest

LINES = "x lnN 1.1 1.2 - 0.8/1.3\ny lnN - 1.1 0.9 -\n"
X, Y = LINES.splitlines(keepends=True)


def in_quadrature(*factors):
    return exp(hypot(*map(log, factors)))


@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        ("add sig * z lnN 1.5", LINES + "z lnN 1.5 - 1.5 -"),
        ("add sig b x lnN 0.9/1.4", "x lnN 1.1 1.2 0.9/1.4 0.8/1.3\n" + Y),
        ("add s.* a|b x lnN 1.5 overwrite", "x lnN 1.5 1.2 1.5 0.8/1.3\n" + Y),
        ("add bkg a x lnN 1.5 addq", f"x lnN 1.1 {in_quadrature(1.2, 1.5)} - 0.8/1.3\n" + Y),
        ("add bkg b x lnN 2 addq", f"x lnN 1.1 1.2 - {1 / in_quadrature(0.8, 2)}/{in_quadrature(1.3, 2)}\n" + Y),
        ("drop bkg * x", "x lnN 1.1 - - -\n" + Y),
        ("drop * a [xy]", "x lnN - - - 0.8/1.3\ny lnN - - 0.9 -"),
        ("drop * a z ifexists", LINES),
        ("rename x z", LINES.replace("x", "z")),
        ("rename x y", "y lnN 1.1 1.32 0.9 0.8/1.3"),
        ("rename bkg * x z", "x lnN 1.1 - - -\nz lnN - 1.2 - 0.8/1.3\n" + Y),
        ("rename * b x y", "x lnN 1.1 1.2 - -\ny lnN - 1.1 0.9 0.8/1.3"),
        ("changepdf y lnU", X + "y lnU - 1.1 0.9 -"),
        ("changepdf y trG", X + f"y trG - {log(1.1)} {log(0.9)} -"),
        ("merge * * x y", f"x lnN 1.1 {in_quadrature(1.2, 1.1)} 0.9 0.8/1.3"),
        ("split bkg a y u v 1.06 1.08", X + "y lnN - - 0.9 -\nu lnN - 1.06 - -\nv lnN - 1.08 - -"),
        ("flip * * y n2p", X + f"y lnN - 1.1 {1 / 0.9} -"),
        ("flip * b x p2n", f"x lnN 1.1 1.2 - 1.25/{1 / 1.3}\n" + Y),
        ("rename x z\nx lnN - - 1.5 -", LINES.replace("x", "z") + "x lnN - - 1.5 -"),
    ],
)
def test_edit(tmp_path, edit, lines):
    edited = model_of(tmp_path, f"{COUNTING}{LINES}nuisance edit {edit}")
    written = model_of(tmp_path, COUNTING + lines)
    assert edited.parameters == written.parameters
    for name in written.parameters:
        for value in (-1, 0.3):
            assert yields(edited, **{name: value}) == pytest.approx(yields(written, **{name: value}))


@pytest.mark.parametrize(("pattern", "frozen"), [("x", {"x"}), ("[xy]", {"x", "y"}), ("k", {"k"}), (".*", {"k"})])
def test_freeze(tmp_path, pattern, frozen):
    model = model_of(tmp_path, f"{COUNTING}{LINES}k rateParam a bkg 1\nnuisance edit freeze {pattern}")
    assert {name for name, parameter in model.parameters.items() if parameter.fixed} == frozen


@pytest.mark.parametrize("below", ["xk rateParam a bkg 1", "xk extArg 1", "xk param 1 0.1", "xk lnN 1.1 - - -"])
def test_freeze_sees_only_the_lines_above_it(tmp_path, below):
    model = model_of(tmp_path, f"{COUNTING}{X}nuisance edit freeze x.*\n{below}\nf rateParam b bkg 1+@0 xk")
    assert {name: parameter.fixed for name, parameter in model.parameters.items()} == {"x": True, "xk": False}


@pytest.mark.parametrize(
    ("edited", "written"),
    [
        (f"{X}nuisance edit rename x z\nx rateParam a bkg 2", X.replace("x", "z") + "x rateParam a bkg 2"),
        ("x param 1 0.1\nnuisance edit rename x z\nx rateParam a bkg 2", "z param 1 0.1\nz rateParam a bkg 2"),
        (
            "x param 1 0.1\nf rateParam a bkg @0 x\nnuisance edit rename x y\nnuisance edit rename y z",
            "z param 1 0.1\nf rateParam a bkg @0 z",
        ),
    ],
)
def test_what_goes_with_a_renamed_parameter(tmp_path, edited, written):
    assert digest(model_of(tmp_path, COUNTING + edited)) == digest(model_of(tmp_path, COUNTING + written))


@pytest.mark.parametrize("line", ["x gmN 40 - 0.25 - -", "x unif -1 1 - 0.2 - -"])
@pytest.mark.parametrize("edit", ["split * * x u v 0.1 0.2", "merge * * u x"])
def test_a_type_with_arguments_cannot_be_split_or_merged(tmp_path, line, edit):
    with pytest.raises(InputError, match="line 8: an edit cannot add a"):
        model_of(tmp_path, f"{COUNTING}{line}\nnuisance edit {edit}")


def test_a_formula_cannot_be_frozen(tmp_path):
    with pytest.raises(InputError, match="line 9: f is a formula"):
        model_of(tmp_path, f"{COUNTING}{X}f rateParam a bkg 1+@0 x\nnuisance edit freeze f")


@pytest.mark.parametrize("edit", ["rename jes new", "rename bkg sr jes new"])
def test_a_renamed_shape_keeps_its_histograms(tmp_path, edit):
    model = model_of(tmp_path, f"{TEMPLATES}jes shape - 1\nnuisance edit {edit}", HISTOGRAMS)
    assert yields(model, mu=0, new=1) == pytest.approx(HISTOGRAMS["bkg_jesUp"])


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("add bkg a x lnN 1.5", "overwrite or addq"),
        ("add bkg a x lnN 0.5 addq", "the same way"),
        ("add bkg a x lnU 1.5", "has the type lnN"),
        ("drop * a z", "matches nothing"),
        ("drop ( a x", "not a regular expression"),
        ("rename z w", "matches nothing"),
        ("rename bkg a x", "write `nuisance edit rename"),
        ("changepdf x shape", "cannot change from lnN to shape"),
        ("freeze z", "matches nothing"),
        ("remove x", "one of add, drop"),
    ],
)
def test_a_wrong_edit_is_refused(tmp_path, edit, words):
    with pytest.raises(InputError, match=f"line 9: .*{words}"):
        model_of(tmp_path, f"{COUNTING}{LINES}nuisance edit {edit}")
