"""Figures of made-up results, checked through the artists that they hold."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from made_up_runs import CLS, grid, limit_rows, make_run, point_details
from matplotlib import pyplot
from scipy.spatial.distance import cdist

import limitscan
from limitscan.outputs.findings import Findings
from limitscan.outputs.presentation import Quantity, Theory
from limitscan.outputs.run import FinishedRun

pytestmark = pytest.mark.filterwarnings("error")
LONG = "A label that goes on for much longer than any label should, with $\\sqrt{s}$ and a unit [GeV]"


def line_scan(folder, count, *, failed=False, **presentation):
    """Limits that fall by six decades, from toys in the upper half, for two combinations."""
    points = {"mass": np.linspace(500, 3000, count)}
    median = np.geomspace(1e3, 1e-3, count)
    if failed:
        median[count // 3] = np.nan
    rows = pd.concat(
        [limit_rows(points, k * median, 1.2 * k * median, combination=c) for c, k in [("ee", 2), ("all", 1)]]
    )
    rows.loc[rows["calculator"].notna() & (rows.index >= count // 2), "calculator"] = "toys"
    theory = np.geomspace(1e5, 1e-4, count)
    shown = {"figures": {}, "quantity": Quantity([2.0] * count, "fb", r"$\sigma$")} | presentation
    shown["figures"] = {"points": [{"mass": float(points["mass"][-1])}], **shown["figures"]}
    theories = {"SSM": Theory(theory.tolist(), (0.9 * theory).tolist(), (1.1 * theory).tolist())}
    details = point_details({"mass": points["mass"][-1]}, np.nan_to_num(median[-1], nan=1))
    return make_run(folder, points, rows, details, theories=theories, **shown)


def plane_scan(folder, count, *, failed=False, **presentation):
    x, y = np.random.default_rng(2).uniform(0, 1, (2, count))
    points = {"m1": 100 + 900 * x, "m2": 500 * x * y}
    median = 10 ** (6 * np.hypot(x, x * y) / 1.5 - 3)
    if failed:
        median[-1], median[: count // 50] = np.nan, np.inf
    rows = [limit_rows(points, median, 1.2 * median, combination="best", chosen=np.where(x > 0.5, "A", "B"))]
    rows.append(limit_rows(points, 2 * median, combination="A"))
    return make_run(folder, points, pd.concat(rows), **presentation)


def entries(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def curve(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def assert_legend_and_header_cover_nothing(ax):
    ax.figure.draw_without_rendering()
    texts = [text for text in ax.texts if text.get_text()]
    boxes = [artist.get_window_extent() for artist in (ax.get_legend(), *texts) if artist]
    paths = [(line, line.get_path()) for line in ax.lines] + [(patch, patch.get_path()) for patch in ax.patches]
    paths += [(collection, path) for collection in ax.collections for path in collection.get_paths()]
    for box, (artist, path) in product(boxes, paths):
        if not ax.bbox.padded(-1).overlaps(box) or len(path) == 0:
            continue
        drawn = path.transformed(artist.get_transform())
        if artist in ax.lines and artist.get_linestyle() == "None":
            assert not box.count_contains(drawn.vertices), artist.get_label()
        else:
            assert not drawn.intersects_bbox(box, filled=artist not in ax.lines), artist.get_label()
    assert not any(boxes[0].overlaps(box) for box in boxes[1:] if ax.get_legend())


def test_a_limit_curve_shows_the_table_in_the_unit_of_the_quantity(tmp_path):
    ax = limitscan.plot(line_scan(tmp_path, 7, failed=True))
    table = pd.read_parquet(tmp_path / "limits.parquet").query("combination == 'all'")
    np.testing.assert_allclose(curve(ax, "Observed").get_xydata(), table[["mass", "observed"]] * [1, 2])
    np.testing.assert_allclose(curve(ax, "Expected (median)").get_ydata(), 2 * table["expected"])
    assert list(curve(ax, "Failed").get_xdata()) == list(table.query("status == 'failed'")["mass"])
    assert list(curve(ax, "Toys").get_xdata()) == list(table.query("calculator == 'toys'")["mass"])
    assert {"Expected ± 1σ", "Expected ± 2σ", "SSM", "Asymptotic"} < set(entries(ax))
    assert (ax.get_yscale(), ax.get_ylabel()) == ("log", r"95% CL upper limit on $\sigma$ [fb]")


def test_an_interval_shows_its_lower_end_and_the_sensitivity(tmp_path):
    points = {"mass": [1.0, 2.0, 3.0]}
    rows = limit_rows(points, [1, 1, 1], [1, 3, 1], method="fc", cl=0.9, observed_lower=[0, 0.4, 0], sensitivity=1.1)
    methods = {"fc": {"method": "fc", "bands": [0.994458, 1.959964]}}
    ax = limitscan.plot(make_run(tmp_path, points, rows, methods=methods))
    assert list(curve(ax, "Observed lower end").get_ydata()) == [0, 0.4, 0]
    assert {"Observed upper end", "Sensitivity (mean)", "68% expected", "95% expected"} < set(entries(ax))
    assert "Asymptotic" not in entries(ax)
    assert ax.get_ylabel() == r"90% CL interval on $\mu$"


@pytest.mark.parametrize(("limit", "is_drawn"), [(300, False), (6, True), (0.3, True), (1e-3, False)])
def test_mu_of_one_is_drawn_only_near_the_limits_unless_it_is_declared_a_theory(tmp_path, limit, is_drawn):
    points = {"mass": [1.0, 2.0]}
    ax = limitscan.plot(make_run(tmp_path, points, limit_rows(points, [limit] * 2)))
    assert (r"Theory ($\mu$ = 1)" in entries(ax)) == is_drawn
    assert is_drawn or (ax.get_yscale() == "linear" and ax.get_ylim()[1] < 4 * limit)
    ax = limitscan.plot(make_run(tmp_path, points, limit_rows(points, [limit] * 2), theories={"T": Theory([1, 1])}))
    assert "T" in entries(ax) and ax.get_ylim()[0] < 1 < ax.get_ylim()[1]


def test_two_methods_of_one_kind_are_told_apart(tmp_path):
    points, methods = {"mass": [1.0, 2.0]}, dict.fromkeys(["cls", "frozen"], CLS["cls"])
    make_run(tmp_path, points, pd.concat([limit_rows(points, [1, 2], method=m) for m in methods]), methods=methods)
    legends = [limitscan.plot(tmp_path, f"limits_mass_all_{method}").get_legend() for method in methods]
    assert [legend.get_title().get_text() for legend in legends] == ["", "frozen"]


def test_a_lower_limit_is_not_drawn_as_a_missing_upper_one(tmp_path):
    points = {"mass": [1.0, 2.0, 3.0]}
    rows = limit_rows(points, [np.inf] * 3, observed_lower=[0, 0.4, 0.2], status="ok")
    ax = limitscan.plot(make_run(tmp_path, points, rows, methods={"cls": {"method": "classical", "side": "lower"}}))
    assert (entries(ax), ax.get_ylabel()) == (["Observed lower end"], r"95% CL lower limit on $\mu$")


def test_overlays_of_a_text_axis_of_methods_and_of_an_earlier_result(tmp_path):
    points = grid(mass=[1.0, 2.0, 3.0], model=["_narrow", "wide $"])
    rows = pd.concat([limit_rows(points, np.arange(1, 7), method=method) for method in ("cls", "other")])
    views = [{"x": "mass", "overlay": "model"}, {"x": "mass", "where": {"model": "_narrow"}, "overlay": "method"}]
    figures = {"views": views, "earlier": {"Run 1": {"table": "old.csv", "x": "m", "y": "limit"}}}
    earlier = {"Run 1": {"x": [1, 3], "y": [20, 30]}}
    make_run(tmp_path, points, rows, methods=CLS | {"other": CLS["cls"]}, figures=figures, earlier=earlier)
    by_model = limitscan.plot(tmp_path, "overlay_mass_by_model_all_cls")
    assert {"_narrow", r"wide \$", "Run 1"} < {entry.strip() for entry in entries(by_model)}
    assert by_model.get_ylim()[1] > 30
    by_method = limitscan.plot(tmp_path, limitscan.list_figures(tmp_path)[-1])
    assert {"cls, 95% CL", "other, 95% CL"} < set(entries(by_method))


def test_a_plane_shows_its_band_its_boundary_and_the_points_without_a_limit(tmp_path):
    view = {"x": "m1", "y": "m2", "boundary": {"slope": 0.6, "intercept": -50, "label": "$m_1 = m_2$"}}
    theories = {"T": Theory([1.0] * 100, [0.8] * 100, [1.2] * 100)}
    ax = limitscan.plot(plane_scan(tmp_path, 100, failed=True, figures={"views": [view]}, theories=theories))
    wanted = {"Observed", "Observed ± 1σ (theory)", "Expected", "Expected ± 1σ", "No finite limit", "Failed"}
    assert wanted | {"$m_1 = m_2$"} < set(entries(ax))
    assert {"A", "B"} < set(entries(limitscan.plot(tmp_path, "chosen_m1_m2_best_cls")))


def cone(folder, **presentation):
    """A plane whose limits are uneven from point to point, as those from simulated signals are."""
    points = grid(m1=np.linspace(100, 1000, 10), m2=np.linspace(1, 401, 9))
    median = np.hypot(points["m1"] / 700, points["m2"] / 250) * np.random.default_rng(1).lognormal(0, 0.05, 90)
    theories = {"my_theory": Theory([1.0] * 90, [0.9] * 90, [1.1] * 90)}
    return make_run(folder, points, limit_rows(points, median, 1.1 * median), theories=theories, **presentation)


def test_drawn_contours_have_no_kinks_and_stay_close_to_those_of_the_table(tmp_path):
    def turns(line):
        along = np.append(0, np.cumsum(np.hypot(*np.diff(line, axis=0).T)))
        even = np.column_stack([np.interp(np.arange(0, along[-1], 0.1), along, one) for one in line.T])
        return np.degrees(np.abs(np.diff(np.unwrap(np.arctan2(*np.diff(even, axis=0).T))))), even

    steps = [100, 50]
    drawn = curve(limitscan.plot(cone(tmp_path)), "Observed").get_xydata()[:-1] / steps
    (exact,) = Findings(FinishedRun(tmp_path)).exclusions[0].contours["observed"]
    assert turns(drawn)[0].max() < turns(exact / steps)[0].max() / 2
    assert cdist(drawn, turns(exact / steps)[1]).min(axis=1).max() < 0.12
    np.testing.assert_allclose(drawn[[0, -1]], exact[[0, -1]] / steps)


def test_an_experiments_plane_has_its_own_legend_and_nothing_internal(tmp_path):
    ax = limitscan.plot(cone(tmp_path), experiment="ATLAS", process="$X$ pairs")
    assert entries(ax) == [
        r"Expected limit (± 1$\sigma_\mathrm{exp}$)",
        r"Observed limit (± 1$\sigma_\mathrm{theory}$)",
    ]
    assert ax.get_legend().get_title().get_text() == "$X$ pairs\n95% CL"
    assert ax.get_ylim()[0] == 0
    ax = limitscan.plot(tmp_path, "map_m1_m2_all_cls", experiment="CMS")
    assert [entry.split(" ")[0] for entry in entries(ax)] == ["Observed", "Expected"]
    assert [line.get_color() for line in ax.lines] == ["black"] * 3 + ["#e42536"] * 3


def test_the_band_leaves_the_excluded_area_to_be_seen(tmp_path):
    area, band = limitscan.plot(cone(tmp_path)).patches
    assert area.get_label() == "Observed" and area.get_zorder() > band.get_zorder()


@pytest.mark.parametrize("name", ["p_values", "statistic"])
def test_an_axis_of_probabilities_ends_at_one(tmp_path, name):
    assert limitscan.plot(line_scan(tmp_path, 3), f"{name}_mass_3000_all_cls").get_ylim()[1] == pytest.approx(1)


def test_a_grid_with_many_regions_gets_few_figures_and_no_contours_beyond_them(tmp_path):
    points = grid(m1=np.linspace(100, 600, 6), m2=np.linspace(0, 250, 6), tau=np.geomspace(1, 2048, 12))
    median, methods = points["m1"] / 350, CLS | {"fc": {"method": "fc"}}
    regions = [limit_rows(points, median, combination=f"SR{k}", method=m) for k in range(8) for m in methods]
    best = [limit_rows(points, median, combination="best", chosen="SR1", method=m) for m in methods]
    make_run(tmp_path, points, pd.concat(regions + best), methods=methods)
    assert len(limitscan.list_figures(tmp_path)) == 2 * (3 * 3 + 2)
    planes = [one for one in Findings(FinishedRun(tmp_path)).exclusions if one.slice.is_plane]
    assert len(planes) == 2 * (3 + 8)
    every = {"x": "m1", "y": "m2", "slices": "all", "combination": "SR3", "method": "fc"}
    assert sum(name.startswith("contours") for name in limitscan.list_figures(tmp_path, views=[every])) == 12


def test_a_large_scan_gets_figures_of_one_point_only_unless_more_are_chosen(tmp_path):
    points = {"mass": np.arange(1.0, 21.0)}
    details = [point_details({"mass": mass}, mass / 7)["curves"] for mass in points["mass"]]
    make_run(tmp_path, points, limit_rows(points, points["mass"] / 7), {"curves": pd.concat(details)})
    assert limitscan.list_figures(tmp_path) == ["limits_mass_all_cls", "p_values_mass_7_all_cls"]
    chosen = limitscan.list_figures(tmp_path, points=[{"mass": 2}, {"mass": 3}], views=[])
    assert chosen == ["p_values_mass_2_all_cls", "p_values_mass_3_all_cls"]


def test_the_hatched_tails_start_at_the_observed_statistic(tmp_path):
    ax = limitscan.plot(line_scan(tmp_path, 3), "statistic_mass_3000_all_cls")
    assert [tail.get_paths()[0].vertices[:, 0].min() for tail in ax.collections] == [3.84, 3.84]


def test_restyling_from_python_draws_on_given_axes_and_leaves_the_defaults_alone(tmp_path):
    before = dict(pyplot.rcParams)
    _, (left, _) = pyplot.subplots(1, 2)
    ax = limitscan.plot(
        line_scan(tmp_path, 5), ax=left, experiment="CMS", status="Preliminary", luminosity=138, energy=13
    )
    assert ax is left
    assert {text.get_text() for text in ax.texts} == {"CMS", "Preliminary", "138 fb$^{-1}$ (13 TeV)"}
    assert dict(pyplot.rcParams) | {"backend": ""} == before | {"backend": ""}


def test_a_figure_that_is_saved_from_python_keeps_its_fonts_and_has_none_of_type_3(tmp_path):
    limitscan.plot(line_scan(tmp_path, 5), experiment="ATLAS").figure.savefig(tmp_path / "paper.pdf")
    pdf = (tmp_path / "paper.pdf").read_bytes()
    assert b"LimitscanSans" in pdf and b"DejaVu" not in pdf and b"Type3" not in pdf


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"name": "limit"}, "has no figure 'limit'. It has: limits_mass_all_cls"),
        ({"hide": "bands"}, "hide.*'inner_band'"),
        ({"views": [{"x": "mas"}]}, r"views\[0\].x: there is no 'mas' here. Choose from: mass"),
        ({"views": [{"x": "mass", "where": {"mass": 1}}]}, "no point has mass = 1"),
        ({"views": [{"x": "mass", "overlay": "channel"}]}, "Choose from: combination, method"),
        ({"points": [{"mass": 501}]}, r"points\[0\]: no point has mass = 501"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, keywords, message):
    with pytest.raises(limitscan.InputError, match=message):
        limitscan.plot(line_scan(tmp_path, 3), **keywords)


def check_every_figure(folder, count, experiment, failed):
    labels = dict.fromkeys(["mass", "m1", "m2", "SSM", "all", "A"], LONG) if failed else {}
    figures = {"experiment": experiment, "status": "Internal", "luminosity": 139, "energy": 13, "labels": labels}
    kinds = set()
    for scan in (line_scan, plane_scan):
        run = scan(folder / scan.__name__, count, failed=failed, figures=figures)
        for name in limitscan.list_figures(run):
            assert_legend_and_header_cover_nothing(limitscan.plot(run, name))
            pyplot.close("all")
            kinds.add(name.split("_m")[0])
    return kinds


@pytest.mark.slow
def test_no_legend_covers_a_curve(tmp_path):
    kinds = check_every_figure(tmp_path, 60, "ATLAS", failed=False)
    assert kinds == {"contours", "limits", "overlay", "map", "chosen", "p_values", "statistic", "limit_distribution"}


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 3, 300])
@pytest.mark.parametrize(("experiment", "failed"), [(None, False), (None, True), ("CMS", True), ("LHCb", True)])
def test_no_legend_covers_a_curve_with_few_points_long_labels_or_failures(tmp_path, count, experiment, failed):
    assert "limits" in check_every_figure(tmp_path, count, experiment, failed)
