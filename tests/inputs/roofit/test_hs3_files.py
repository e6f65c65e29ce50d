"""HS3 as the standard has it, written by hand: the forms that ROOT's exports in `samples/workspaces` lack."""

import json

import numpy as np
import pytest
from scipy import stats

import limitscan
from limitscan import InputError
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import Gaussian

EVENTS = np.array([0.4, 1.1, 1.9, 2.2, 3.5])
PEAK = {"name": "peak", "type": "gaussian_dist", "x": "x", "mean": 2, "sigma": 0.5}


def model_of(folder, distributions, data, functions=(), given=None, values=(), **more):
    """The likelihood is that of the first distributions, one for each of `given`."""
    given = given or [data[0]["name"]]
    document = {
        "metadata": {"hs3_version": "0.2"},
        "distributions": distributions,
        "functions": functions,
        "data": data,
        "likelihoods": [
            {"name": "L", "distributions": [d["name"] for d in distributions[: len(given)]], "data": given}
        ],
        "domains": [{"name": "all", "type": "product_domain", "axes": [{"name": "mu", "min": 0, "max": 9}]}],
        "parameter_points": [{"name": "start", "parameters": [{"name": "mu", "value": 1}, *values]}],
        "analyses": [
            {"name": "A", "likelihood": "L", "parameters_of_interest": ["mu"], "domain": "all", "init": "start"}
        ],
    }
    (folder / "model.json").write_text(json.dumps(document | more))
    return limitscan.load({"channels": {"w": {"hs3": folder / "model.json"}}}).model()


def with_background(folder, background, functions=(), **more):
    mixture = {"name": "sum", "type": "mixture_dist", "summands": ["peak", "b"], "coefficients": ["mu", 4]}
    data = {
        "name": "d",
        "type": "unbinned",
        "axes": [{"name": "x", "min": 0, "max": 4}],
        "entries": EVENTS[:, None].tolist(),
    }
    return model_of(folder, [mixture, PEAK, {"name": "b", **background}], [data], functions, **more)


LINE = [{"name": "f", "type": "polynomial", "x": "x", "coefficients": [1, 2]}]


@pytest.mark.parametrize(
    ("background", "density"),
    [
        ({"type": "exponential_dist", "x": "x", "c": 0.5}, lambda x: np.exp(-0.5 * x)),
        ({"type": "polynomial_dist", "x": "x", "coefficients": [2, "1.0", 0.5]}, lambda x: 2 + x + x * x / 2),
        ({"type": "lognormal_dist", "x": "x", "mu": 0.3, "sigma": 0.6}, stats.lognorm(0.6, scale=np.exp(0.3)).pdf),
        ({"type": "generalized_normal_dist", "x": "x", "mean": 1, "alpha": 2, "beta": 4}, stats.gennorm(4, 1, 2).pdf),
        ({"type": "generic_dist", "expression": "1/2 + x^2 / PI"}, lambda x: 0.5 + x * x / np.pi),
        ({"type": "uniform_dist", "x": "x"}, np.ones_like),
        ({"type": "chebychev_dist", "x": "x", "coefficients": [0.5]}, lambda x: 1 + 0.5 * (x / 2 - 1)),
        ({"type": "density_function_dist", "function": "f"}, lambda x: 1 + 2 * x),
        ({"type": "log_density_function_dist", "function": "f"}, lambda x: np.exp(2 * x)),
        (
            {"type": "argus_dist", "mass": "x", "resonance": 5, "slope": -1, "power": 0.5},
            lambda x: x * np.sqrt(1 - x * x / 25) * np.exp(x * x / 25),
        ),
        (
            {"type": "crystalball_dist", "m": "x", "m0": 3, "sigma": 0.6, "alpha": 1, "n": 3},
            stats.crystalball(1, 3, 3, 0.6).pdf,
        ),
        (
            {"type": "crystalball_dist", "m": "x", "m0": 1, "sigma": 0.6, "alpha_L": 9, "alpha_R": 1, "n": 3},
            lambda x: stats.crystalball(1, 3, -1, 0.6).pdf(-x),
        ),
    ],
    ids=lambda given: given["type"] if isinstance(given, dict) else "",
)
def test_a_distribution_has_the_density_of_the_standard(tmp_path, background, density):
    likelihood, grid = Likelihood(with_background(tmp_path, background, LINE)), np.linspace(0, 4, 40001)
    expected = 4 * density(EVENTS) / np.trapezoid(density(grid), grid)
    assert likelihood.expected(likelihood.nominal())[-len(EVENTS) :] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("expression", ["1/2 + x", "f"])
def test_in_root_s_files_whole_numbers_divide_as_such_and_a_missing_term_is_written_as_one(tmp_path, expression):
    line = [{"name": "f", "type": "polynomial", "x": "x", "coefficients": ["1.0", "2"]}]
    by_root = {"metadata": {"hs3_version": "0.2", "packages": [{"name": "ROOT"}]}}
    model = with_background(tmp_path, {"type": "generic_dist", "expression": expression}, line, **by_root)
    assert model.channels[0].samples[1].yields[-len(EVENTS) :] == pytest.approx(EVENTS / 2)


def test_counts_and_measurements_given_as_numbers(tmp_path):
    distributions = [
        {"name": "count", "type": "poisson_dist", "x": "n", "mean": "total"},
        {"name": "sideband", "type": "gaussian_dist", "x": "m", "mean": "b", "sigma": 2},
    ]
    functions = [{"name": "total", "type": "generic_function", "expression": "3 * mu + b"}]
    values = [{"name": name, "value": 1} for name in "nmb"]
    model = model_of(
        tmp_path, distributions, [{"name": "d", "type": "point", "value": 16}], functions, ["d", 10], values
    )
    assert [channel.observed.tolist() for channel in model.channels] == [[16], [10]]
    best = limitscan.fit(model)
    assert (best.values["mu"], best.errors["mu"]) == pytest.approx((2, np.sqrt(16 + 4) / 3), rel=1e-3)


def test_modifiers_imply_their_parameters_and_constraints(tmp_path):
    axes = [{"name": "x", "min": 0, "max": 2, "nbins": 2}]
    modifiers = [
        {"name": "rate", "type": "normsys", "data": {"hi": 1.1, "lo": 0.8}},
        {"type": "staterror", "constraint": "Gauss"},
    ]
    samples = [
        {"name": "s", "data": {"contents": [1, 2]}, "modifiers": [{"name": "mu", "type": "normfactor"}]},
        {"name": "b", "data": {"contents": [10, 20], "errors": [1, 5]}, "modifiers": modifiers},
    ]
    channel = {"name": "model_SR", "type": "histfactory_dist", "axes": axes, "samples": samples}
    model = model_of(tmp_path, [channel], [{"name": "d", "type": "binned", "axes": axes, "contents": [9, 25]}])
    assert model.parameters["alpha_rate"].constraint == Gaussian() and model.channels[0].name == "SR"
    assert [(p.kind, p.size.tolist()) for p in model.channels[0].per_bin] == [("gaussian", [0.1, 0.25])]


@pytest.mark.parametrize(
    ("background", "message"),
    [
        ({"type": "decay_dist", "t": "x"}, "b is a decay_dist, which limitscan cannot evaluate"),
        ({"type": "exponential_dist", "x": "x"}, "b is not in the HS3 format: it has no c"),
        ({"type": "exponential_dist", "x": "x", "c": "slope"}, "b refers to slope, which the file does not define"),
    ],
)
def test_refusals(tmp_path, background, message):
    with pytest.raises(InputError, match=message):
        with_background(tmp_path, background)
