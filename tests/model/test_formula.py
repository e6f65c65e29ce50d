import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limitscan import InputError
from limitscan.model.formula import evaluate, names_in, parse


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2*x - 8/4/2", 6),
        ("-x^2", -9),
        ("2**x**2", 512),
        ("2^-1", 0.5),
        ("x - -x", 6),
        ("1e-1*(x + .5)", 0.35),
        ("TMath::Power(@0, 2) + TMath::Max(x, 1, 7)", 16),
        ("log10(100) * tan(pi/4)", 2),
        ("erf(x) + sqrt(abs(−x))", math.erf(3) + math.sqrt(3)),
        ("`m [GeV]` / 2", 1.5),
    ],
)
def test_values(text, value):
    assert evaluate(parse(text, dict.fromkeys(["x", "@0", "m [GeV]"], "x")), {"x": 3.0}) == pytest.approx(value)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "x +",
        "(x",
        "x)",
        "2x",
        "y",
        "exp(x, x)",
        "1e999",
        "__import__('os')",
        "x.real",
        "(" * 9999,
        "x+" * 9999 + "x",
    ],
    ids=lambda text: text[:20],
)
def test_refused(text):
    with pytest.raises(InputError, match="in the formula"):
        parse(text, {"x": "x"})


def test_names_cannot_double_a_formula_without_end():
    formula = "x"
    with pytest.raises(InputError, match="limit"):
        for _ in range(20):
            formula = parse("a + a", {"a": formula})


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"x@0 19.e+-*/^(),`:é٣\0", "exp(", "pow(", "min(", "pi", "**"]), max_size=12))
def test_any_text_is_read_or_refused(pieces):
    with suppress(InputError):
        formula = parse("".join(pieces))
        assert isinstance(evaluate(formula, dict.fromkeys(names_in(formula), 2.0)), float)
