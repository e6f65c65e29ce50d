import json
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import assert_derivatives_match

from limitscan import InputError
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.formula import as_formula, evaluate, names_in, parse
from limitscan.model.spec import MU, Channel, Model, Parameter, Sample

AS_ROOT_COMPUTES_THEM = json.loads((Path(__file__).parents[1] / "samples/formulas.json").read_text())
VALUES = {"a": 0.7, "b": 2.5, "c": -1.3}
ARGUMENTS = {key: name for i, name in enumerate(VALUES) for key in (name, f"@{i}", f"x[{i}]")}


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
        "0 < x < 1",
        "x ? 1",
        "x = 1",
        "10 % 3",
        "e",
        "gaus()",
        "sign(x, x, x)",
        "x?x:" * 9999 + "x",
        "tan(" * 30 + "x" + ")" * 30,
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
@given(st.lists(st.sampled_from([*"x@0 19.e+-*/^(),`:?<=!%é٣\0", "exp(", "sign(", "min(", "pi", "&&"]), max_size=12))
def test_any_text_is_read_or_refused(pieces):
    with suppress(InputError):
        formula = parse("".join(pieces))
        assert isinstance(evaluate(formula, dict.fromkeys(names_in(formula), 2.0)), float)


def with_a_factor(text, values=VALUES):
    """Return the likelihood of one bin that expects 1000 plus the formula, and where its parameters start."""
    samples = Sample("s", np.ones(1), (MU,)), Sample("flat", np.array([1000.0])), Sample("b", np.ones(1), ("f",))
    parameters = {name: Parameter(value) for name, value in values.items()}
    formulas = {"f": as_formula(parse(text, ARGUMENTS, is_root=True))}
    likelihood = Likelihood(Model((Channel("c", np.array([300.0]), samples),), parameters, formulas))
    return likelihood, likelihood.nominal()


@pytest.mark.parametrize(("text", "value"), AS_ROOT_COMPUTES_THEM.items())
def test_a_formula_has_the_value_that_root_gives_it(text, value):
    assert evaluate(parse(text, ARGUMENTS, is_root=True), VALUES) == pytest.approx(value, rel=1e-9, abs=0)
    likelihood, x = with_a_factor(text)
    assert likelihood.expected(x)[0] - 1000 == pytest.approx(value, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    "text",
    ["c>0?log(c):a*b", "c<0?a^b:sqrt(c)/0.", "erfc(a*b)", "TMath::Gamma(a*b)", "lgamma(30*a)", "atan2(a,c)*floor(b)"],
)
def test_derivatives(text):
    assert_derivatives_match(*with_a_factor(text), step=1e-5)


@pytest.mark.parametrize("exponent", ["0", "0.5", "1", "1.5", "2", "b"])
def test_a_power_has_finite_derivatives_at_a_base_of_zero(exponent):
    likelihood, x = with_a_factor(f"a^{exponent}", VALUES | {"a": 0.0})
    gradient, hessian = likelihood.derivatives(likelihood.observed, x)
    assert np.isfinite(gradient).all()
    assert np.isfinite(hessian).all()
    if exponent != "0.5":
        assert gradient[likelihood.names.index("a")] == pytest.approx(0.7 * (exponent == "1"))


@pytest.mark.parametrize(
    "text", ["(1+1/2)*a", "a^(-1/2)", "(a>0)/2", "(a>0?1:3)/2", "abs(-3)/2", "max(1,2)/4", "int(b)/2", "1/0", "010*a"]
)
def test_what_root_reads_in_another_way_than_arithmetic_is_refused_only_there(text):
    with pytest.raises(InputError, match="ROOT"):
        parse(text, ARGUMENTS, is_root=True)
    assert evaluate(parse(text, ARGUMENTS), VALUES) != 0
