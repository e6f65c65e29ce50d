"""Templates on grids of anchors. All but XENONnT's are made up."""

from itertools import product

import numpy as np
import pytest
import uproot
from scipy.interpolate import RegularGridInterpolator
from scipy.optimize import minimize

import limitscan
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.spec import MU

ANCHORS = {"a": [-2, -1, 0, 1.5], "b": [-1, 0, 2]}
GRID = np.random.default_rng(1).uniform(1, 3, (4, 3, 2))
DOWN, NOMINAL, UP = [8.0, 5.5, 0.0], [10.0, 5.0, 0.0], [13.0, 5.2, 0.5]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corners = list(product(enumerate(ANCHORS["a"]), enumerate(ANCHORS["b"])))
    np.savez(
        "grid.npz", all=GRID, turned=GRID.swapaxes(0, 1), **{f"t_{a}_{b}": GRID[i, j] for (i, a), (j, b) in corners}
    )
    rows = [f"{a},{b},{k},{GRID[i, j, k]}\n" for (i, a), (j, b) in corners for k in (1, 0)]
    (tmp_path / "grid.csv").write_text("a,b,bin,y\n" + "".join(rows))
    (tmp_path / "holed.csv").write_text("a,b,bin,y\n" + "".join(rows[:-2]))


def model(background, observed=(3, 2), **keys):
    channel = {"observed": list(observed), "signal": [1] * len(observed), "backgrounds": {"b": background}} | keys
    return limitscan.load({"channels": {"c": channel}}).model()


def template(model, **values):
    likelihood = Likelihood(model)
    x = likelihood.nominal()
    for name, value in values.items():
        x[likelihood.names.index(name)] = value
    return likelihood.expected(x)


@pytest.mark.parametrize("rule", ["smooth", "linear", "log"])
@pytest.mark.parametrize(
    "yields",
    [
        {"array": "grid.npz", "name": "all"},
        {"array": "grid.npz", "name": "t_{a}_{b}"},
        {"table": "grid.csv", "column": "y"},
    ],
)
def test_the_template_passes_through_every_anchor(yields, rule):
    built = model({"yields": yields, "anchors": ANCHORS, "interpolation": rule})
    found = [[template(built, a=a, b=b) for b in ANCHORS["b"]] for a in ANCHORS["a"]]
    assert np.array(found) == pytest.approx(GRID)


def test_linear_is_bilinear_away_from_the_anchors_and_has_no_kink():
    built = model({"yields": {"array": "grid.npz", "name": "all"}, "anchors": ANCHORS, "interpolation": "linear"})
    bilinear = RegularGridInterpolator(tuple(ANCHORS.values()), GRID, bounds_error=False, fill_value=None)
    for a, b in [(-1.5, 0.7), (0.4, -0.3), (1.7, 2.2)]:
        assert template(built, a=a, b=b) == pytest.approx(bilinear([a, b])[0])
    below, at, above = (template(built, a=-1 + step, b=0.5) for step in (-1e-6, 0, 1e-6))
    assert above - at == pytest.approx(at - below, rel=1e-2)


def test_three_anchors_are_up_and_down_but_never_negative():
    anchored = model({"yields": {-1: DOWN, 0: NOMINAL, 1: UP}, "anchors": {"a": [-1, 0, 1]}}, (14, 6, 0))
    usual = model({"yields": NOMINAL, "uncertainties": {"a": {"up": UP, "down": DOWN}}}, (14, 6, 0))
    for a in (-1.8, -0.6, 0.2, 0.9, 2.5):
        assert template(anchored, a=a) == pytest.approx(np.maximum(template(usual, a=a), 0), abs=1e-12)


def test_three_anchors_give_the_limits_of_up_and_down():
    anchored = model({"yields": {-1: DOWN[:2], 0: NOMINAL[:2], 1: UP[:2]}, "anchors": {"a": [-1, 0, 1]}}, (14, 6))
    usual = model({"yields": NOMINAL[:2], "uncertainties": {"a": {"up": UP[:2], "down": DOWN[:2]}}}, (14, 6))
    one, other = (limitscan.cls_limit(m, calculator="asymptotic") for m in (anchored, usual))
    assert (one.observed, *one.expected) == pytest.approx((other.observed, *other.expected), rel=1e-4)


def test_in_the_logarithm_an_exponential_is_exact_and_other_uncertainties_are_factors():
    others = {"gauss": {"sigma": "20%"}, "by_bin": ["10%", "30%"], "tilt": {"up": [4, 3], "down": [1, 12]}}
    built = model({"yields": [2, 6], "uncertainties": others, "interpolation": "log"})
    expected = np.array([2, 6]) * (1 - 0.2 * 1.5) * np.array([1.1, 1.3]) ** 0.7 * np.array([2, 0.5]) ** -2.6
    assert template(built, gauss=-1.5, by_bin=0.7, tilt=-2.6) == pytest.approx(expected)


def test_anchors_are_merged_and_cut_with_a_spectrum():
    sample = {"yields": {-1: DOWN, 0: NOMINAL, 2: UP}, "anchors": {"a": [-1, 0, 2]}}
    built = model(sample, (14, 6, 0), edges=[0, 1, 2, 3], rebin=2, range=[0, 2])
    assert template(built, a=2) == pytest.approx([13 + 5.2])


def test_anchors_from_histograms_and_functions_between_masses_and_unbinned(tmp_path):
    with uproot.recreate("t.root") as file:
        for mass, a in product((10, 30), (-1, 0, 1)):
            file[f"s_{mass}_{a}"] = (2.0**a * np.array([mass == 10, 0, mass == 30]), np.arange(4.0))
    (tmp_path / "f.py").write_text("def b(a, mass):\n    return [mass + a, 1, 1]\n")
    anchors = {"anchors": {"a": [-1, 0, 1]}}
    signal = {"yields": {"root": "t.root", "histogram": "s_{mass}_{a}"}, "interpolate": True, "mc_errors": False}
    channel = {"edges": [0, 1, 2, 3], "unbinned": True, "observed": {"events": [1.5]}, "signal": signal | anchors}
    channel["backgrounds"] = {"b": {"yields": {"python": "f.py", "function": "b"}} | anchors}
    built = limitscan.load({"points": {"mass": [20]}, "channels": {"c": channel}}).model()
    assert template(built, a=1, **{MU: 1}) == pytest.approx([21, 3, 1, 3])


@pytest.mark.parametrize(
    ("yields", "anchors", "message"),
    [
        ({"table": "holed.csv", "column": "y"}, ANCHORS, r"holed.csv\) has nothing for a 1.5, b 2"),
        ({"array": "grid.npz", "name": "t_{a}_{b}"}, ANCHORS | {"b": [0, 1]}, "grid.npz has no array t_-2_1"),
        ({"array": "grid.npz", "name": "turned"}, ANCHORS, "yields has the shape 3 × 4 × 2, but .* need 4 × 3"),
        ({"array": "grid.npz", "name": "t_{a}_0"}, ANCHORS, "does not depend on b"),
        ([1, 2], {"a": [-1, 1]}, "anchors: a: give rising values in σ, with 0"),
    ],
)
def test_a_bad_grid_is_refused(yields, anchors, message):
    with pytest.raises(limitscan.InputError, match=message):
        model({"yields": yields, "anchors": anchors})


XENON = """
points: {mass: [3, 4, 6, 12]}
channels:
  sr:
    observed: {array: templates.npz, name: n}
    signal:
      yields: {array: templates.npz, name: "w{mass}"}
      anchors: &grid {light: [-3, -2, -1, 0, 1, 2, 3], charge: [-3, -2, -1, 0, 1, 2, 3]}
      interpolation: log
      uncertainties: {efficiency: {sigma: 25%}}
    backgrounds:
      b8:
        yields: {array: templates.npz, name: b8}
        anchors: *grid
        interpolation: log
        uncertainties: {efficiency: {sigma: 25%}, flux: {sigma: 3.81%}}
      neutrons:
        yields: {array: templates.npz, name: rg}
        anchors: *grid
        interpolation: log
        uncertainties: {neutrons: {sigma: 58%}}
      ac0: {yields: {table: backgrounds_1sigma.csv, column: ac0}, uncertainties: {ac0: {sigma: 9.04%}}}
      ac1: {yields: {table: backgrounds_1sigma.csv, column: ac1}, uncertainties: {ac1: {sigma: 5.76%}}}
      er: {yields: {array: templates.npz, name: er}, uncertainties: {er: {sigma: 100%}}}
methods: [profile_likelihood]
quantity: {reference: 1e-45, unit: cm²}
"""


def test_xenon(experiment):
    """XENONnT's light WIMPs, against a plain calculation of where q is 2.706."""
    limits = [limitscan.profile_likelihood_limit(m).observed for _, _, m in experiment("xenonnt", XENON).models()]
    assert 1e-45 * np.array(limits) == pytest.approx([1.08e-41, 1.35e-43, 2.66e-45, 9.65e-47], rel=0.05, abs=0)


def test_xenon_interpolated_bilinearly(experiment):
    """At 3 GeV the signal changes fourfold from one anchor to the next, so the rule matters."""
    scan = experiment("xenonnt", XENON.replace("log", "linear"))
    given, first_half = dict(np.load(scan.path.with_name("templates.npz"))), np.arange(162) < 81
    grid = RegularGridInterpolator([range(-3, 4)] * 2, np.stack([given[k] for k in ("w3", "b8", "rg")], axis=2))

    def nll(p, mu):
        (signal, b8, neutrons), (efficiency, flux, ac0, ac1, er, rate) = grid(p[:2])[0], p[2:]
        nu = (1 + 0.25 * efficiency) * (mu * signal + (1 + 0.0381 * flux) * b8) + (1 + 0.58 * rate) * neutrons
        nu += given["ac"] * np.where(first_half, 1 + 0.0904 * ac0, 1 + 0.0576 * ac1) + (1 + er) * given["er"]
        return np.sum(nu - given["n"] * np.log(nu)) + p @ p / 2

    limit, bounds = limitscan.profile_likelihood_limit(scan.model(mass=3)).observed, [(-2.9, 2.9)] * 6 + [(-1, 3)] * 2
    best = minimize(lambda p: nll(p[:8], 1000 * p[8]), np.full(9, 0.1), bounds=[*bounds, (0, 20)])
    assert 2 * (minimize(nll, np.full(8, 0.1), (limit,), bounds=bounds).fun - best.fun) == pytest.approx(
        2.706, abs=0.01
    )


@pytest.mark.slow
def test_xenon_with_toys(experiment):
    """The published limits are Feldman-Cousins ones with a power constraint, which sets the last."""
    ranges = "{efficiency: {from: -3}, neutrons: {from: -1.5}, light: {from: -3, to: 3}, charge: {from: -3, to: 3}}"
    scan = experiment("xenonnt", XENON.replace("log", "linear") + f"parameters: {ranges}")
    limits = [limitscan.fc_interval(model, calculator="toys", power=0.16).observed for _, _, model in scan.models()]
    assert 1e-45 * np.array(limits) == pytest.approx([8.67e-42, 1.29e-43, 2.53e-45, 9.79e-47], rel=0.15, abs=0)
