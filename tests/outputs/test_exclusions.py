"""Exclusions of made-up limits whose excluded regions have a closed form."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
import yaml
from made_up_runs import grid, limit_rows, make_run
from matplotlib.path import Path
from scipy.interpolate import RBFInterpolator
from scipy.spatial import ConvexHull
from scipy.special import lambertw

from limitscan.outputs.documents.hepdata import submission
from limitscan.outputs.documents.summary.whole import headline, summary
from limitscan.outputs.exclusions.mesh import pieces
from limitscan.outputs.exclusions.table import exclusion_table
from limitscan.outputs.exclusions.theories import mesh_of
from limitscan.outputs.findings import Findings
from limitscan.outputs.presentation import Quantity, Theory
from limitscan.outputs.run import FinishedRun

MASSES = {"mass": np.linspace(100, 1000, 10)}


@pytest.fixture
def study(tmp_path):
    return lambda *arguments, **keywords: Findings(FinishedRun(make_run(tmp_path, *arguments, **keywords)))


def rows(findings, query="curve == 'observed'"):
    return exclusion_table(findings.run, findings.exclusions).to_pandas().query(query)


def test_each_theory_and_the_ends_of_its_band_exclude_their_own_masses(study):
    falling = 1000 * np.exp(-MASSES["mass"] / 100)
    theories = {"A": Theory(falling.tolist(), (falling / 2).tolist(), (falling * 2).tolist())}
    theories["B"] = Theory((falling / 10).tolist())
    limits = limit_rows(MASSES, np.ones(10), np.full(10, 2.0))
    findings = study(MASSES, limits, quantity=Quantity([5.0] * 10, "fb"), theories=theories)
    reach = rows(findings, "kind == 'range'").set_index(["theory", "curve"])["high"] / 100
    assert reach["A", "observed"] == pytest.approx(np.log(100))
    assert reach["A", "expected"] == pytest.approx(np.log(200))
    assert reach["A", "expected_p1"] == pytest.approx(np.log(200 / 1.39))
    assert reach["A", "observed_theory_low"] == pytest.approx(np.log(50))
    assert reach["B", "observed"] == pytest.approx(np.log(10))
    assert "A is excluded for mass from 100 (edge of the scan) to 460.5; expected" in headline(findings)


@pytest.mark.parametrize(
    ("masses", "limits", "ends"),
    [
        ([4100.001, 4100.002, 4100.003, 4100.004], [2, 0.5, 0.5, 2], "4100.0015 to 4100.0035"),
        ([4.1e9, 4.1e9 + 1, 4.1e9 + 2], [2, 0.5, 2], "4100000000.5 to 4100000001.5"),
        ([900.0, 1000, 1100], np.exp([0.9999, -0.0001, 0.9999]), "999.99 to 1000.01"),
    ],
)
def test_a_narrow_range_keeps_its_digits(study, masses, limits, ends):
    findings = study({"mass": masses}, limit_rows({"mass": masses}, limits))
    assert f"from {ends}" in summary(findings)
    assert len(set(re.findall("mass = [^:]+", summary(findings)))) == len(masses)
    files = {name.partition("_")[0]: yaml.safe_load(text) for name, text in submission(findings).items() if "_" in name}
    low, high = (end["values"][0]["value"] for end in files["excluded"]["dependent_variables"][:2])
    assert f"{low} to {high}" == ends
    assert [cell["value"] for cell in files["limits"]["independent_variables"][0]["values"]] == masses


def test_a_coupling_is_compared_through_its_power(study):
    # The limit on the coupling is 0.1 √μ = 0.1 exp(mass / 400), which is 0.3 at 400 ln 3.
    limits = limit_rows(MASSES, np.exp(MASSES["mass"] / 200))
    findings = study(MASSES, limits, quantity=Quantity([0.1] * 10, power=2), theories={"g": Theory([0.3] * 10)})
    assert rows(findings)["high"].item() == pytest.approx(400 * np.log(3))


def test_a_mere_unit_is_no_theory_but_a_cross_section_is(study):
    limits = limit_rows(MASSES, np.full(10, 0.5))
    assert rows(study(MASSES, limits, quantity=Quantity([1.0] * 10, "fb"))).empty
    assert len(rows(study(MASSES, limits, quantity=Quantity((1 / MASSES["mass"]).tolist(), "fb")))) == 1


def test_a_failed_point_breaks_a_range_and_the_summary_gives_every_range(study):
    findings = study(MASSES, limit_rows(MASSES, [0.5, 0.5, np.nan, 0.5, 2, 2, 0.5, 0.5, 0.5, 0.5]))
    assert rows(findings)[["low", "high"]].to_numpy().tolist() == [[100, 200], [400, 450], [650, 1000]]
    words = summary(findings)
    assert "1 point failed" in words
    assert "200 (next point has no limit), from 400 (next point has no limit) to 450, from 650 to 1000" in words


def test_a_physical_bound_is_no_limit_and_a_prior_that_ends_there_excludes_nothing(study):
    points = {"mass": [1.0, 2.0, 3.0]}
    limits = limit_rows(points, [0.2, 0.4, 1.0])
    found = rows(study(points, limits, methods={"cls": {"method": "cls", "mu_max": 1}}))
    assert found[["high", "high_end"]].to_numpy().tolist() == [[2, "no_limit"]]
    # Without any sensitivity the posterior is the flat prior, and the limit 0.95.
    theories = {"all": Theory([1.0] * 3), "half": Theory([0.5] * 3)}
    limits = limit_rows(points, [0.2, 0.4, 0.95])
    found = rows(study(points, limits, methods={"cls": {"method": "bayes", "mu_max": 1}}, theories=theories))
    assert found["theory"].tolist() == ["half"]


def excluded_mu(points, windows):
    cells = {"combination": "all", "method": "cls", "curve": "observed"}
    places = pd.DataFrame(points).to_dict("records")
    return pd.DataFrame([at | cells | {"mu_low": a, "mu_high": b} for at in places for a, b in windows[at["mass"]]])


@pytest.mark.parametrize("widths", [[0.0], [0.0, 1.0]])
def test_an_allowed_window_that_passes_the_theory_between_two_excluded_points_is_not_excluded(study, widths):
    # In ln μ the window moves from (1, 2) to (-2, -1), so it holds μ = 1 for the middle third of the way.
    points = grid(mass=[0.0, 3.0], width=widths)
    windows = {0: [(1e-3, np.e), (np.e**2, np.inf)], 3: [(1e-3, np.e**-2), (1 / np.e, np.inf)]}
    limits = limit_rows(points, np.exp(2 - points["mass"]))
    found = rows(study(points, limits, {"excluded_mu": excluded_mu(points, windows)}))
    ends = found.query("kind == 'range'")[["low", "high"]].to_numpy()
    assert ends == pytest.approx(np.array([[0, 1], [2, 3]]))
    assert set(found.query("kind == 'contour'")["mass"].round(6)) == ({1, 2} if len(widths) > 1 else set())


def test_an_allowed_window_between_two_excluded_ranges_of_mu_is_not_excluded(study):
    points = {"mass": [1.0, 2.0, 3.0]}
    windows = {1: [(0.5, 2), (5, np.inf)], 2: [(0.2, 0.5), (2, np.inf)], 3: [(0.1, 0.2), (0.5, np.inf)]}
    table = excluded_mu(points, windows)
    findings = study(points, limit_rows(points, [5, 2, 0.5]), {"excluded_mu": table})
    assert rows(findings)[["low", "high"]].to_numpy().tolist() == [[1, 1.5], [2.5, 3]]
    assert "mass = 2: observed excluded μ 0.2 to 0.5 and 2 to ∞" in summary(findings)


@pytest.mark.parametrize("name", ["mu", "low", "status", "curve"])
def test_an_axis_may_have_the_name_of_a_column(study, name):
    points = {name: [1.0, 2.0]}
    limits = limit_rows({}, [0.5, 2]).rename(columns={name: f"{name}_"}).assign(**points)
    table = rows(study(points, limits), "kind == 'range'")
    assert table["high"].iloc[0] == pytest.approx(1.5)


def scattered(count, seed=1):
    x, y = np.random.default_rng(seed).uniform(-2, 2, (2, count))
    return {"m1": x, "m2": y}


@pytest.mark.parametrize("count", [300, 3000])
def test_islands_on_an_irregular_grid_are_closed_lines_with_the_excluded_side_on_the_left(study, count):
    points = scattered(count)
    distance = np.hypot(np.abs(points["m1"]) - 1, points["m2"])
    contours = rows(study(points, limit_rows(points, np.exp(distance - 0.7))), "curve == 'observed' & line >= 0")
    assert contours["line"].nunique() == 2
    for _, line in contours.groupby("line"):
        x, y = line["m1"].to_numpy(), line["m2"].to_numpy()
        assert (x[0], y[0]) == (x[-1], y[-1])
        assert np.hypot(np.abs(x) - 1, y) == pytest.approx(0.7, abs=0.04)
        assert np.sum(x[:-1] * y[1:] - x[1:] * y[:-1]) / 2 == pytest.approx(np.pi * 0.7**2, rel=0.04)


@pytest.mark.parametrize("seed", range(4))
def test_no_contour_leaves_the_hull_of_the_points_that_have_a_result(study, seed):
    points = scattered(40, seed)
    limits = np.random.default_rng(seed).choice([0.01, 0.5, 2, 100, np.inf, np.nan], 40)
    vertices = rows(study(points, limit_rows(points, limits)), "kind == 'contour'")[["m1", "m2"]].to_numpy()
    sides = ConvexHull(np.column_stack(list(points.values()))[~np.isnan(limits)]).equations
    assert len(vertices) > 0
    assert (vertices @ sides[:, :2].T + sides[:, 2] < 1e-9).all()


@pytest.mark.parametrize("seed", range(6))
def test_on_a_coarse_grid_no_contour_passes_between_two_neighbours_that_agree(study, seed):
    points = grid(m1=np.arange(4.0), m2=np.arange(4.0))
    limits = np.random.default_rng(seed).choice([0.001, 0.95, 1.05, 1.05, np.inf], (4, 4))
    outlines = pieces(study(points, limit_rows(points, limits.ravel())).exclusions[0].area("observed"))
    for start, step in product(np.ndindex(4, 4), np.eye(2, dtype=int)):
        end = tuple(start + step)
        if max(end) < 4 and (limits[start] < 1) == (limits[end] < 1):
            between = np.clip(np.linspace(start, end, 30), 1e-6, 3 - 1e-6)
            inside = sum(Path(outline).contains_points(between) * 1 for outline in outlines) % 2
            assert (inside == (limits[start] < 1)).all(), (start, end)


def test_the_surface_is_scipys_with_the_linear_kernel(study):
    points = {name: (values - values.min()) / np.ptp(values) for name, values in scattered(30).items()}
    values = np.sin(5 * points["m1"]) + points["m2"]
    mesh = mesh_of(study(points, limit_rows(points, np.ones(30))).exclusions[0].slice, values)
    vertices = mesh.triangulation(hidden=np.zeros(30, dtype=bool))
    peer = RBFInterpolator(np.column_stack(list(points.values())), values, kernel="linear", degree=1)
    assert mesh.surface(values[mesh.points]) == pytest.approx(peer(np.column_stack([vertices.x, vertices.y])))


def test_a_logarithmic_axis_is_recognised_and_interpolated_in_the_logarithm(study):
    points = grid(sigma=np.geomspace(1e-47, 1e-42, 11), mass=np.linspace(10, 100, 10))
    contour = rows(study(points, limit_rows(points, 1e-46 * points["mass"] / points["sigma"])), "curve == 'observed'")
    contour = contour[contour["kind"] == "contour"]
    assert (contour["sigma"] / contour["mass"] / 1e-46).to_numpy() == pytest.approx(1, rel=0.1)


def test_a_logarithmic_mass_difference_excludes_nothing_beyond_the_scanned_masses(study):
    points = grid(m1=np.arange(300.0, 1001.0, 100), m2=[0.0, 100.0, 200.0, 290.0])
    points["dm"] = points["m1"] - points["m2"]
    views = {"views": [{"x": "m1", "y": "dm", "log": "dm"}]}
    findings = study(points, limit_rows(points, points["m1"] / 600), axes=["m1", "m2"], figures=views)
    contour = rows(findings)
    assert (contour["m1"] - contour["dm"]).agg(["min", "max"]).tolist() == pytest.approx([0, 290], abs=5)
    assert findings.exclusions[0].area("observed").contains_point((300.01, 10.1))


def test_three_axes_are_cut_into_planes(study):
    points = grid(m1=np.arange(6.0), m2=np.arange(6.0), m3=[1.5, 3.5])
    findings = study(points, limit_rows(points, np.exp(points["m1"] - points["m3"])))
    contours = rows(findings, "curve == 'observed' & kind == 'contour'")
    assert set(contours["m3"]) == {1.5, 3.5}
    assert contours["m1"].to_numpy() == pytest.approx(contours["m3"].to_numpy(), abs=0.05)


def test_where_selects_by_a_derived_coordinate_whatever_its_rounding(study):
    points = grid(m1=[0.3, 0.4, 0.5], m2=[0.2, 0.3, 0.4])
    points["dm"] = points["m1"] - points["m2"]
    views = {"views": [{"x": "m1", "where": {"dm": 0.1}}]}
    findings = study(points, limit_rows(points, points["m1"] / 0.45), axes=["m1", "m2"], figures=views)
    assert rows(findings)["high"].item() == pytest.approx(0.45, rel=0.01)


def test_points_on_one_line_give_ranges_and_no_contour(study):
    points = {"m1": MASSES["mass"], "m2": MASSES["mass"] - 50}
    assert set(rows(study(points, limit_rows(points, points["m1"] / 450)))["kind"]) == {"range"}


@pytest.mark.parametrize("per_decade", [6, 10])
def test_both_edges_of_a_long_lived_particles_coupling(study, per_decade):
    # Without background or events CLs = exp(-s), and here s = N g² exp(-g²), which is ln 20 at g² = -W(-ln 20 / N).
    peak = {1.0: 1e5, 2.0: 300, 3.0: 30, 4.0: 12, 5.0: 5}
    points = grid(mass=list(peak), g=np.geomspace(0.01, 10, 3 * per_decade + 1))
    signal = np.vectorize(peak.get, otypes=[float])(points["mass"]) * points["g"] ** 2 * np.exp(-(points["g"] ** 2))
    limits = limit_rows(points, np.ones(len(signal)), cls_observed=np.exp(-signal), cls_expected=np.exp(-signal))
    findings = study(points, limits, methods={"cls": {"method": "cls", "limit": False}})
    for curve in ("observed", "expected"):
        edges = rows(findings, f"curve == '{curve}' & axis == 'g' & view == 'mass_g'").set_index("mass")
        assert list(edges.index) == [1, 2, 3, 4]
        assert list(edges["low_end"]) == ["off_grid", "crossing", "crossing", "crossing"]
        for mass, edge in edges.iterrows():
            low, high = (np.sqrt(-lambertw(-np.log(20) / peak[mass], branch).real) for branch in (0, -1))
            assert [edge["low"], edge["high"]] == pytest.approx([max(low, 0.01), high], rel=0.02)
    assert "2 edges off the grid" in summary(findings)
