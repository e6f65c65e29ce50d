import numpy as np
import pytest
from scipy import special, stats
from scipy.interpolate import CubicSpline

from limitscan.model import expressions as e
from limitscan.model.codec import digest, pack, unpack
from limitscan.model.formula import evaluate, parse
from limitscan.model.programs import run
from limitscan.model.spec import Channel, Discrete, Model, Parameter, Sample
from limitscan.model.transforms.rename import rename

X = np.linspace(0.5, 3.0, 6)
A, B = e.named("a"), e.named("b")
VALUES = {"a": 1.3, "b": 0.7, "index": 1}
SPLINE = CubicSpline(X, np.sin(X))
CASES = {
    "gaussian": (e.exp(-0.5 * ((X - A) / B) ** 2), stats.norm.pdf(X, 1.3, 0.7) * 0.7 * np.sqrt(2 * np.pi)),
    "powers": ((A * X) ** 5 + X**B - 2**A, (1.3 * X) ** 5 + X**0.7 - 2**1.3),
    "where": (e.where(X > A, e.log(X - A), B), [0.7, 0.7, *np.log(X[2:] - 1.3)]),
    "normalised": (X**A / e.dot(X**A, X), X**1.3 / np.sum(X**2.3)),
    "linear": (e.linear(A * X, [[2], [0]], [[0, 1], [4, 5]], [1, 2], 3), [11.05, 0, 3.25]),
    "take": (e.take(A + X, [5, 0, 0]), [4.3, 1.8, 1.8]),
    "stack": (e.stack([A, 2.0, B * X[:2]]), [1.3, 2, 0.35, 0.7]),
    "convolve": (e.convolve(B + X[:3], X**A), np.convolve(0.7 + X[:3], X**1.3, "valid")),
    "choose": (e.choose("index", [A * X, B]), np.full(6, 0.7)),
    "spline": (e.piecewise(A * X - 0.3, X[:-1], SPLINE.c[::-1].T), SPLINE(1.3 * X - 0.3)),
    "voigt": (e.faddeeva(X - A, B), special.voigt_profile(X - 1.3, np.sqrt(0.5), 0.7) * np.sqrt(np.pi)),
    "text": (e.from_formula(parse("x < 2 ? a * x : b"), {"x": X}), np.where(X < 2, 1.3 * X, 0.7)),
}


@pytest.mark.parametrize(("node", "expected"), CASES.values(), ids=CASES)
def test_a_program_gives_what_numpy_does(node, expected):
    made = e.program(node)
    assert run(made, VALUES) == pytest.approx(expected, rel=1e-11)
    assert e.from_program(made, VALUES).value == pytest.approx(expected, rel=1e-11)
    for rows in ([2, 0], [1, 1, 0], [2]):
        assert run(e.program(e.only_rows(node, rows)), VALUES) == pytest.approx(np.take(expected, rows), rel=1e-11)


def test_what_is_used_or_built_twice_is_one_step():
    node = A
    for _ in range(3000):
        node = e.sin(node) * e.sin(node)
    assert len(e.program(node).steps) == 6000


def test_vectors_of_two_sizes_are_refused():
    with pytest.raises(ValueError, match="sizes"):
        A * X + X[:2]


def test_programs_survive_storage_and_renaming():
    shape = e.program(e.choose("index", [A * X, e.named("f")]))
    model = Model(
        (Channel("c", X, (Sample("s", X, shape=shape),)),),
        {"a": Parameter(1.0), "b": Parameter(1.0), "index": Parameter(0.0, constraint=Discrete((0.5, 1.0)))},
        {"f": e.formula(e.dot(X, B))},
        penalties=("f",),
    )
    assert digest(unpack(pack([model]))[0]) == digest(model)
    renamed = rename(model, {"b": "c", "f": "g"})
    assert renamed.channels[0].samples[0].shape.names == ("index", "a", "g")
    assert renamed.penalties == ("g",)
    assert evaluate(renamed.formulas["g"], {"c": 2.0}) == 21
