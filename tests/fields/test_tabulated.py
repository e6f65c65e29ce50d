"""Likelihoods given as tables, and the plain profile-likelihood limit. All but Fermi's are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import norm, poisson

import limitscan
from limitscan.outputs.documents.hs3.document import to_hs3

SAMPLES = {
    "signal": {"yields": [2, 1], "uncertainties": {"eff": "10%"}},
    "backgrounds": {"b": {"yields": [3, 0.5], "uncertainties": {"norm": {"sigma": "20%"}}}},
}
TABLE = {"table": "table.csv", "prediction": "nu", "column": "lnL"}
OTHER = {"observed": 4, "signal": {"yields": 1, "uncertainties": {"eff": "20%"}}, "backgrounds": {"b": 3}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tabulate(counts, grid, factor=1):
    rows = [f"{k},{nu},{factor * poisson.logpmf(n, nu)}\n" for k, n in enumerate(counts) for nu in grid]
    Path("table.csv").write_text("bin,nu,lnL\n" + "".join(reversed(rows)))


def load(methods="profile_likelihood", **channels):
    return limitscan.load({"channels": channels, "methods": methods})


@pytest.mark.parametrize(("rule", "points"), [("cubic", 80), ("linear", 600)])
@pytest.mark.parametrize("others", [{}, {"other": OTHER}])
def test_a_tabulated_count_has_the_profile_of_the_typed_one(rule, points, others):
    tabulate([6, 0], np.geomspace(0.1, 40, points), -2)
    table = load(c=SAMPLES | {"log_likelihood": TABLE | {"scale": -0.5, "interpolation": rule}}, **others).model()
    typed = load(c=SAMPLES | {"observed": [6, 0]}, **others).model()

    def profile(model):
        return [limitscan.fit(model, fixed={"mu": mu}).nll - limitscan.fit(model).nll for mu in (0, 0.4, 2, 7)]

    assert profile(table) == pytest.approx(profile(typed), abs=1e-3)
    one, other = (limitscan.profile_likelihood_limit(model) for model in (table, typed))
    assert one.observed == pytest.approx(other.observed, rel=5e-4)
    assert one.expected is None


@pytest.mark.parametrize("rule", ["cubic", "linear"])
@pytest.mark.parametrize("count", [0, 5])
def test_a_table_without_any_parameter(rule, count):
    tabulate([count], np.geomspace(1e-3, 30, 400))
    found = limitscan.profile_likelihood_limit(
        load(c={"signal": 2, "log_likelihood": TABLE | {"interpolation": rule}}).model()
    )
    by_hand = brentq(lambda nu: 2 * (poisson.logpmf(count, count) - poisson.logpmf(count, nu)) - 2.70554, count, 30)
    assert 2 * found.observed == pytest.approx(by_hand, rel=2e-3)


@pytest.mark.parametrize("x", [-2, 0, 0.7, 4])
def test_a_gaussian_measurement_has_closed_forms(x):
    model = load(c={"observed": x, "sigma": 1, "signal": 1}).model()
    found, z = limitscan.profile_likelihood_limit(model, cl=0.9, side="central"), norm.ppf(0.95)

    def upper(x):
        return x + z if x > 0 else x + np.sqrt(x * x + z * z)

    assert (found.lower, found.upper) == pytest.approx((max(x - z, 0), upper(x)), rel=1e-4)
    assert found.expected == pytest.approx([upper(n) for n in range(-2, 3)], rel=1e-4)


@pytest.mark.parametrize("method", ["cls", "fc", "bayes", "discovery", "diagnostics"])
def test_methods_that_need_other_data_are_refused(method):
    tabulate([6, 0], np.linspace(0.1, 40, 9))
    with pytest.raises(limitscan.InputError, match=rf"methods.{method}: the channel c .* neither toys nor Asimov"):
        load(method, c=SAMPLES | {"log_likelihood": TABLE})
    with pytest.raises(limitscan.InputError, match="neither toys nor Asimov"):
        limitscan.hypotest(load(c=SAMPLES | {"log_likelihood": TABLE}).model(), toys=100)


@pytest.mark.parametrize(
    ("grid", "message"),
    [((0.1, 7), "bin 1: the table of ln L goes from 0.1 to 7, but the limit"), ((2, 40), "bin 2: .* the best fit")],
)
def test_a_table_that_ends_too_soon_gives_no_limit(grid, message):
    tabulate([6, 0], np.linspace(*grid, 30))
    with pytest.raises(limitscan.FitError, match=f"channel c, {message}"):
        limitscan.profile_likelihood_limit(load(c=SAMPLES | {"log_likelihood": TABLE}).model())


@pytest.mark.parametrize(
    ("counts", "grid", "factor", "message"),
    [
        ([6, 0], [1, 5, 9, 20], -1, "table.csv, line 9: ln L still rises .* scale: -1"),
        ([6, 0], [1, 5, 5, 20], 1, "table.csv, line 8: this prediction comes twice"),
        ([6, 0], [1, 20], 1, "three predictions or more"),
        ([6], [1, 5, 20], 1, "channels.c.signal.yields has 2 bins, but log_likelihood has 1"),
    ],
)
def test_a_bad_table_is_refused(counts, grid, factor, message):
    tabulate(counts, grid, factor)
    with pytest.raises(limitscan.InputError, match=message):
        load(c=SAMPLES | {"log_likelihood": TABLE}).model()


FERMI = """
points: {table: signal.csv, axes: {mass: mass}}
channels:
  dwarf:
    for_each:
      table: dwarfs.csv
      column: dwarf
      derived: {j: 10^log10_j, j_error: 10^log10_j_error - 1}
    log_likelihood: {table: likelihoods.csv, prediction: energy_flux, column: log_likelihood, interpolation: linear}
    signal:
      yields: {table: signal.csv, column: energy_flux_per_j, scale: "{j}"}
      uncertainties: {"j_{dwarf}": {relative: "{j_error}"}}
methods: [profile_likelihood]
quantity: {reference: 1e-26, unit: cm³/s}
"""


def test_fermi(experiment):
    """Phys. Rev. Lett. 115, 231301: 15 dwarf galaxies, and annihilation into b quarks."""
    scan = experiment("fermi_dwarfs", FERMI)
    published = pd.read_csv(scan.path.with_name("published.csv"))["limit_cm3_per_s"] / 1e-26
    limits = [limitscan.profile_likelihood_limit(model).observed for _, _, model in scan.models()]
    assert limits == pytest.approx(published.tolist(), rel=0.05)


@pytest.mark.parametrize(
    "weights",
    [{"factors": {"signal": "mu^2"}}, {"basis": {"samples": {"signal": {"k": 0}, "b": {"k": 1}}, "terms": ["1", "k"]}}],
)
def test_weights_that_the_table_would_not_follow_are_refused(weights):
    tabulate([6, 2], [1, 5, 20])
    with pytest.raises(limitscan.InputError, match="cannot go with log_likelihood"):
        load(c=SAMPLES | weights | {"log_likelihood": TABLE}).model()


def test_an_export_says_that_the_channel_is_a_table():
    tabulate([4, 1], np.linspace(0.1, 30, 80))
    with pytest.raises(limitscan.InputError, match="channel c: it is a table of ln L"):
        to_hs3(load(c=SAMPLES | {"log_likelihood": TABLE}).model())
