"""Lower limits on a half-life, and the figures of searches outside colliders. All results are made up."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from made_up_runs import grid, limit_rows, make_run
from matplotlib import pyplot

import limitscan
from limitscan.config.points import Refine
from limitscan.outputs.documents.hepdata import submission
from limitscan.outputs.documents.latex import latex_tables
from limitscan.outputs.documents.summary.whole import summary
from limitscan.outputs.exclusions.refinement import next_points
from limitscan.outputs.findings import Findings
from limitscan.outputs.presentation import Quantity, Theory
from limitscan.outputs.run import FinishedRun
from limitscan.pipeline.gather.tables import _in_quantity

pytestmark = pytest.mark.filterwarnings("error")
MASS, MU = np.array([1.0, 2, 3, 4]), np.array([0.25, 0.5, 2, np.inf])


@pytest.fixture(autouse=True)
def close():
    yield
    pyplot.close("all")


def run(folder, lower=0.0, power=-1, **shown):
    rows = limit_rows({"mass": MASS}, MU, observed_lower=lower, sensitivity=1.1 * MU, method="fc")
    quantity = Quantity([10.0] * 4, "yr", "T", power)
    return make_run(folder, {"mass": MASS}, rows, methods={"fc": {"method": "fc"}}, quantity=quantity, **shown)


def entries(ax):
    return {text.get_text() for text in ax.get_legend().get_texts()}


def drawn(ax, label):
    return next(artist for artist in (*ax.lines, *ax.collections, *ax.patches) if artist.get_label() == label)


def test_the_tables_hold_half_lives():
    mu = pa.array([0.0, 0.5, np.inf, None])
    assert _in_quantity(mu, pa.array([10.0] * 4), -1.0).to_pylist() == [np.inf, 20, 0, None]
    with pytest.raises(limitscan.InputError, match=r"quantity\.power: cannot be 0"):
        limitscan.load({"channels": {"c": {}}, "quantity": {"power": 0}})


def test_documents_give_lower_limits(tmp_path):
    findings = Findings(FinishedRun(run(tmp_path)))
    assert "95% CL lower limit (Feldman-Cousins)" in summary(findings)
    assert "mass = 2: lower limit observed 20 yr, expected 20 yr" in summary(findings)
    assert "lower limit (Feldman-Cousins) on T in yr" in latex_tables(findings)
    first = yaml.safe_load(submission(findings)["limits_all_fc.yaml"])["dependent_variables"][0]
    assert (first["qualifiers"][0]["value"], [cell["value"] for cell in first["values"]]) == (
        "Observed",
        [40, 20, 5, 0],
    )


def test_the_ends_of_an_interval_change_places(tmp_path):
    findings = Findings(FinishedRun(run(tmp_path, lower=[0, 0.1, 0.5, 0])))
    assert "mass = 1: limit observed 40 to ∞ yr" in summary(findings)
    assert "mass = 2: limit observed 20 to 100 yr" in summary(findings)
    assert "Lower end & Upper end" in latex_tables(findings)
    assert "$2$ & 20.0 & 100 &" in latex_tables(findings)
    assert "Observed upper" in submission(findings)["limits_all_fc.yaml"]
    ax = limitscan.plot(tmp_path)
    assert drawn(ax, "Observed lower end").get_ydata()[:3].tolist() == [40, 20, 5]
    assert set(drawn(ax, "Allowed, without μ = 0").get_paths()[0].vertices[:, 1]) == {5, 20, 100}


def test_a_theory_is_excluded_where_its_half_life_is_shorter(tmp_path):
    theories = {"t": Theory([10.0] * 4, [8.0] * 4, [12.0] * 4)}
    (exclusion,) = Findings(FinishedRun(run(tmp_path, theories=theories))).exclusions
    ends = {curve: found[0][1].high for curve, found in exclusion.ranges.items()}
    assert ends["observed_theory_high"] < ends["observed"] == pytest.approx(2.5) != ends["observed_theory_low"]
    assert [2 < float(point["mass"]) < 3 for point in next_points(tmp_path, Refine(tolerance=0.01))] == [True]


@pytest.mark.parametrize(
    ("power", "limits_in", "side"), [(1, "quantity", "upper"), (-1, "mu", "upper"), (-1, "quantity", "lower")]
)
def test_intervals_from_zero_are_labelled_as_limits(tmp_path, power, limits_in, side):
    ax = limitscan.plot(run(tmp_path, power=power), views=[{"x": "mass", "limits_in": limits_in}])
    assert ax.get_ylabel().startswith(f"95% CL {side} limit on")
    assert np.isnan(drawn(ax, "Observed").get_ydata()[3])
    heights = drawn(ax, "Expected ± 1σ").get_paths()[0].vertices[:6, 1]
    assert heights.min() < drawn(ax, "Observed").get_ydata()[1] < heights.max()


def test_a_map_leaves_out_points_without_a_lower_limit(tmp_path):
    points = grid(m1=[1.0, 2, 3], m2=[1.0, 2, 3])
    rows = limit_rows(points, [*range(1, 9), np.inf])
    ax = limitscan.plot(make_run(tmp_path, points, rows, quantity=Quantity([1.0] * 9, power=-1)), "map_m1_m2_all_cls")
    assert "lower limit" in ax.child_axes[0].get_ylabel()
    assert "No finite limit" in entries(ax)


def test_curves_can_be_switched_off_and_any_experiment_named(tmp_path):
    ax = limitscan.plot(
        run(tmp_path), hide=["outer_band", "sensitivity", "expected"], experiment="LEGEND-200", status="x"
    )
    assert entries(ax) == {"Observed", "Expected ± 1σ", "No finite limit"}
    assert [(text.get_text(), text.get_fontweight()) for text in ax.texts] == [("LEGEND-200", "bold"), ("x", "normal")]


def test_earlier_results_from_plain_columns_are_scaled_and_filled(tmp_path):
    (tmp_path / "old.txt").write_text("# digitised\n1000 2e-3 4e-3\n3000 1e-3 5e-3\n")
    common = {"table": str(tmp_path / "old.txt"), "x_scale": 1e-3, "scale": 1e4}
    earlier = {"band": common | {"y_high": 3}, "limit": common | {"fill": "below"}}
    channel = {"observed": 1, "signal": 1, "backgrounds": {}}
    scan = limitscan.load({"channels": {"c": channel}, "figures": {"earlier": earlier}})
    figures = scan.config.figures.model_dump(mode="json", exclude_unset=True)
    ax = limitscan.plot(run(tmp_path / "run", earlier=scan.earlier, figures=figures))
    assert drawn(ax, "limit").get_xydata().tolist() == [[1, 20], [3, 10]]
    assert set(drawn(ax, "band").get_paths()[0].vertices[:, 1]) == {10, 20, 40, 50}
    assert [area.get_label() for area in ax.collections].count("limit") == 1


def test_a_jagged_curve_is_drawn_thinner(tmp_path):
    points, smooth = {"mass": np.arange(3000.0)}, np.linspace(1, 2, 3000)
    rows = limit_rows(points, smooth, smooth * np.random.default_rng(1).lognormal(0, 0.3, 3000))
    ax = limitscan.plot(make_run(tmp_path, points, pd.DataFrame(rows)))
    assert drawn(ax, "Observed").get_linewidth() < drawn(ax, "Expected (median)").get_linewidth() / 2


@pytest.mark.parametrize("experiment", [None, "ATLAS", "CMS"])
def test_contours_can_be_switched_off(tmp_path, experiment):
    points = grid(m1=[1.0, 2, 3], m2=[1.0, 2, 3])
    folder = make_run(tmp_path, points, limit_rows(points, points["m1"] * points["m2"] / 3))
    ax = limitscan.plot(folder, "contours_m1_m2_all_cls", hide=["expected", "inner_band"], experiment=experiment)
    assert {entry.split()[0] for entry in entries(ax)} - {"Edge", "All"} == {"Observed"}
