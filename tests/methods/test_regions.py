"""Confidence regions: against closed forms, brute force, Combine and MiniBooNE."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.tri import Triangulation
from pipeline.support import run_here, write
from pytest import approx
from referee import regions

import limitscan
from limitscan import InputError, confidence_region, dispatch
from limitscan.statistics.toys.bank import ToyBank

WILKS = {"calculator": "asymptotic"}
ONE_SIGMA = 0.6827


def model_of(channel, **parameters):
    return limitscan.load({"channels": {"c": channel}, "parameters": parameters}).model()


def gaussian(matrix, observed, **parameters):
    """Measurements with unit errors, which are a matrix times the parameters."""
    signals = dict(zip(parameters, np.transpose(matrix).tolist(), strict=True))
    channel = {"observed": observed, "sigma": 1, "signals": signals, "factors": {name: name for name in parameters}}
    return model_of(channel, **parameters)


def over_axes(config):
    scan = limitscan.load(config)
    models, settings = list(map(scan.model_at, scan.points)), scan.methods["confidence_region"].settings
    table = dispatch.compute_joint("confidence_region", models, scan.points, settings, ToyBank()).table(
        "confidence_region"
    )
    return table.join(pd.DataFrame(scan.points), on="point")


@pytest.mark.parametrize("slant", [0.5, 0.9])
def test_a_gaussian_contour_is_an_ellipse_within_1_percent(slant):
    matrix = np.array([[1, slant], [slant, 1]])
    found = confidence_region(gaussian(matrix, [2, 1], a={}, b={}), over=["a", "b"])
    assert found.table("best_fit")["calculator"][0] == "asymptotic"
    assert list(found.best.values()) == approx(np.linalg.solve(matrix, [2, 1]), rel=1e-4, abs=1e-4)
    table = found.table("confidence_region")
    corners = Triangulation(table["a"], table["b"]).edges
    (first, second), places = table["q"].to_numpy()[corners].T, table[["a", "b"]].to_numpy()[corners]
    for level in (2.279, 5.991):
        crosses = (first < level) != (second < level)
        share = ((level - first[crosses]) / (second - first)[crosses])[:, None]
        contour = places[crosses, 0] * (1 - share) + places[crosses, 1] * share
        assert np.linalg.norm(contour @ matrix - [2, 1], axis=1) == approx(np.sqrt(level), rel=0.01)


def test_three_parameters_have_intervals_and_correlations():
    matrix = np.array([[1, 0.5, 0], [0, 1, 0.3], [0.2, 0, 2]])
    found = confidence_region(gaussian(matrix, [1, 2, -1], a={}, b={}, c={}), over=list("abc"), cl=ONE_SIGMA)
    best, covariance = np.linalg.solve(matrix, [1, 2, -1]), np.linalg.inv(matrix.T @ matrix)
    errors = np.sqrt(covariance.diagonal())
    for name, value, error in zip("abc", best, errors, strict=True):
        assert found.intervals(name, ONE_SIGMA) == [approx((value - error, value + error), abs=1e-3)]
    assert found.table("region_correlations")["correlation"][1] == approx(covariance[0, 2] / errors[0] / errors[2])


@pytest.mark.parametrize(("seen", "interval"), [(-1.0, (0, 0.81)), (0.5, (0, 2.14)), (2.0, (0.58, 3.64))])
def test_toys_near_a_bound_give_table_x_of_feldman_and_cousins(seen, interval):
    found = confidence_region(model_of({"observed": seen, "sigma": 1, "signal": 1}), cl=0.9, precision=0.003)
    assert found.table("best_fit")["calculator"][0] == "toys"
    assert found.intervals("mu", 0.9) == [approx(interval, abs=0.05)]


def test_toys_of_one_count_give_table_iv():
    found = confidence_region(limitscan.counting(observed=7, background=2), cl=0.9, precision=0.003)
    assert found.intervals("mu", 0.9) == [approx((1.59, 10.53), abs=0.25)]


def test_a_parameter_that_nothing_measures_has_no_ends():
    found = confidence_region(gaussian([[1, 1]], [2], a={}, b={}), over=["a", "b"], **WILKS)
    assert found.intervals("a", 0.68) == [(-np.inf, np.inf)]


def test_a_narrow_interval_far_from_the_best_fit_is_found():
    channel = {"observed": [10_000, 0], "sigma": 1, "signals": {"x": [1, 0], "y": [0, 0.005]}}
    model = model_of(channel | {"factors": {"x": "c^2", "y": "c - 100"}}, c={"from": -500, "to": 500})
    ends = confidence_region(model, over="c", cl=0.95, **WILKS).intervals("c", 0.95)
    assert np.subtract(ends, [[-100], [100]]) * 200 == approx(np.array([[-1.686, 1.686], [-1.96, 1.96]]), abs=0.01)


@pytest.mark.parametrize("seed", range(100, 105))
def test_q_and_intervals_are_the_referees(seed):
    measurement = regions.make(seed)
    found = confidence_region(limitscan.load(measurement.config()).model(), over=["a", "b"], **WILKS)
    assert list(regions.disagreements(measurement, found)) == []


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (7, 9))])
def test_p_values_are_those_of_plain_toys(seed):
    measurement, grid = regions.make(seed, is_known=True), {"a": [0.3, 0.4, 1.0], "b": [0.4, 1.0]}
    model, rng = limitscan.load(measurement.config()).model(), np.random.default_rng(0)
    found = confidence_region(model, over=["a", "b"], grid=grid, cl=0.68, precision=0.02)
    for row in found.table("confidence_region").itertuples():
        assert row.p_value == approx(measurement.p_value(row.a, row.b, 1000, rng), abs=0.08) and row.p_error <= 0.02


def test_blinded_data_leave_only_the_expected_region():
    config = regions.make(0).config() | {"blind": True}
    found = confidence_region(limitscan.load(config).model(), over=["a", "b"], **WILKS)
    assert found.best == {} and set(found.table("intervals")["curve"]) == {"expected"}
    assert found.table("confidence_region")[["q", "p_value"]].isna().all(axis=None)


PEAKS = {mass: (6 * np.exp(-0.5 * (np.arange(8) - mass) ** 2)).round(3).tolist() for mass in range(1, 7)}
SPECTRUM = {"observed": [21, 18, 33, 38, 24, 17, 27, 20], "signal": PEAKS, "backgrounds": {"b": [20] * 8}}


def test_an_axis_and_mu_share_one_best_fit():
    settings = {"over": ["mass", "mu"], "grid": {"mu": [0.5, 2, 4]}, "precision": 0.02}
    table = over_axes(
        {"points": {"mass": list(PEAKS)}, "channels": {"c": SPECTRUM}, "methods": {"confidence_region": settings}}
    )
    fine = (np.linspace(0, 12, 601)[:, None, None] * np.array(list(PEAKS.values()))).reshape(-1, 8) + 20

    def q(data, means):
        return 2 * (means.sum() - data @ np.log(means) - (fine.sum(axis=1) - data @ np.log(fine).T).min(axis=-1))

    for row in table.itertuples():
        means = 20 + row.mu * np.array(PEAKS[row.mass])
        toys = q(np.random.default_rng(0).poisson(means, (1500, 8)), means)
        assert row.q == approx(q(np.array(SPECTRUM["observed"]), means), abs=0.002)
        assert row.p_value == approx(np.mean(toys >= row.q), abs=0.08)


def test_a_run_over_two_axes_has_tables_figures_and_words(tmp_path):
    signal = {"python": "signal.py", "function": "events"}
    config = {
        "points": {"year": [1, 2], "mass": list(PEAKS), "rate": [0, 1, 2, 3, 4, 5]},
        "channels": {"c": SPECTRUM | {"signal": signal}},
        "methods": {
            "confidence_region": {"over": ["mass", "rate"], "freeze": "mu", "reference": {"mass": 3, "rate": 2}} | WILKS
        },
        "figures": {"formats": ["png"], "regions": {"x": "rate"}},
    }
    path = write(tmp_path, config)
    (tmp_path / "signal.py").write_text(
        f"def events(year, mass, rate):\n    return [rate * n / year for n in {PEAKS}[mass]]"
    )
    run_here(path, out := tmp_path / "out", draw=True)
    table, intervals = (pd.read_parquet(out / f"{name}.parquet") for name in ("confidence_region", "intervals"))
    assert len(table) == 72 and table[table["q"] == 0][["year", "mass", "rate"]].to_numpy().tolist() == [
        [1, 3, 3],
        [2, 3, 5],
    ]
    assert table[table["q_expected"] < 1e-6][["mass", "rate"]].to_numpy().tolist() == [[3, 2]] * 2
    assert set(intervals["parameter"]) == {"mass", "rate"}
    assert (
        "year = 1: rate = 3;" in (out / "summary.txt").read_text() and "intervals" in (out / "report.html").read_text()
    )
    assert list(out.glob("figures/allowed_year_*.png")) and list(out.glob("hepdata/region_year_1*.yaml"))


def test_points_with_other_data_fail_with_the_reason(tmp_path):
    channel = {"observed": {1: 5, 2: 6}, "signal": 1, "backgrounds": {"b": 3}}
    config = {
        "points": {"mass": [1, 2]},
        "channels": {"c": channel},
        "methods": {"confidence_region": {"over": ["mass", "mu"]}},
    }
    with pytest.raises(InputError, match="mass 2 has other data"):
        over_axes(config)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"over": ["a", "c"]}, "no parameter c"),
        ({"over": "a"}, "mu scales a process too"),
        ({"over": ["a", "a"]}, "twice"),
        ({"over": ["a", "mu"], "grid": {"mu": [-1]}}, "outside its range"),
        ({"over": ["a", "mu"], "grid": {"b": [1]}}, "not in `over`"),
        ({"over": ["a", "mu"], "cl": [68]}, "not between 0 and 1"),
    ],
)
def test_what_is_unclear_is_refused(settings, words):
    channel = {
        "observed": [5, 6],
        "signals": {"x": [1, 2], "y": [2, 1]},
        "backgrounds": {"b": [3, 3]},
        "factors": {"x": "a"},
    }
    with pytest.raises(InputError, match=words):
        limitscan.load(
            {"channels": {"c": channel}, "parameters": {"a": {}}, "methods": {"confidence_region": settings}}
        )


HIGGS = {"ggH": "r_ggH", "qqH": "r_qqH", "?H": 1}
COMBINE = {
    "hgg_counts": ("hgg_counts", {"ggH_hgg": "r_ggH", "qqH_hgg": "r_qqH"}, {"r_ggH": (-2, 4), "r_qqH": (-4, 16)}),
    "htt_two": ("htt_tt_125_8TeV", HIGGS, {"r_ggH": (-6, 10), "r_qqH": (-4, 6)}),
    "htt_eft": (
        "htt_tt_125_8TeV",
        HIGGS | {"ggH": "1 + 39.54 * c_g + 245.32 * c_g^2", "qqH": 1},
        {"c_g": (-0.35, 0.2)},
    ),
}


@pytest.mark.parametrize("name", COMBINE)
def test_combines_grids_and_intervals(reference, name):
    (card, factors, ranges), folder = COMBINE[name], reference / "parameters"
    parameters = {key: {"from": low, "to": high} for key, (low, high) in ranges.items()}
    channel = {"datacard": str(folder / f"{card}.txt"), "factors": factors}
    model = limitscan.load({"points": {"mass": [125]}, "channels": {"c": channel}, "parameters": parameters}).model()
    grid, fits = pd.read_csv(folder / f"{name}_grid.csv"), pd.read_csv(folder / "fits.csv")
    found = confidence_region(model, over=list(ranges), cl=0.68, grid={key: grid[key] for key in ranges}, **WILKS)
    both = grid.merge(found.table("confidence_region"), on=list(ranges), how="left")
    assert both["q_y"].tolist() == approx(both["q_x"].tolist(), abs=0.05)
    for fit in fits[fits["model"] == name].itertuples():
        every, within = found.intervals(fit.parameter, 0.68), 0.02 * (fit.high - fit.low)
        assert len(every) == 1 + (name == "htt_eft") and every[-1] == approx((fit.low, fit.high), abs=within)
        assert name == "htt_eft" or found.best[fit.parameter] == approx(fit.best, abs=within)


def test_a_card_with_r_only_in_formulas(reference):
    model = model_of({"datacard": str(reference / "parameters/eft_basis.txt")}, mu={"from": -5, "to": 5})
    assert confidence_region(model, **WILKS).intervals("mu", 0.95) == [approx((-1.198, 0.825), abs=0.001)]


def test_a_negative_background_under_a_large_signal(reference):
    model = model_of({"histfactory": str(reference / "cards/ttgamma/cms-ttg-2l.json.xz")})
    assert limitscan.fit(model).values["mu"] == approx(1.13, abs=0.005)


def miniboone(folder, masses, errors, **settings):
    data = {name: {"table": str(folder / "data.csv"), "column": name} for name in ("observed", "background")}
    signals = pd.read_csv(folder / "signal.csv").pivot(index="dm2", columns="bin", values="signal").iloc[masses]
    channel = {"observed": data["observed"], "backgrounds": {"all": data["background"]}, **errors}
    config = {
        "points": {"dm2": signals.index.tolist()},
        "parameters": {"mu": {"to": 1}},
        "channels": {"nue": channel | {"signal": dict(zip(signals.index, signals.to_numpy().tolist(), strict=True))}},
        "methods": {"confidence_region": {"over": ["mu", "dm2"], "cl": 0.9, **settings}},
    }
    return over_axes(config), signals


def test_miniboones_published_surface(reference):
    folder = reference / "experiments/miniboone"
    published = pd.read_csv(folder / "published_surface.csv").rename(columns={"sin2": "mu"})
    fractional = {"matrix": {"table": str(folder / "fractional_covariance.txt")}, "poisson": "signal"}
    errors = {"fractional_covariance": fractional | {"blocks": {"signal": 11, "all": 19}}}
    table, _ = miniboone(folder, slice(0, 130, 9), errors, grid={"mu": sorted(set(published["mu"]))[::6]}, **WILKS)
    both = published[published["q"] < 20].merge(table, on=["dm2", "mu"])
    assert len(both) > 150 and both["q_y"].tolist() == approx(both["q_x"].tolist(), abs=0.2)


@pytest.mark.slow
def test_miniboones_p_values_are_those_of_plain_toys(reference):
    folder = reference / "experiments/miniboone"
    errors = {"covariance": {"table": str(folder / "covariance_without_signal.txt")}}
    table, signals = miniboone(folder, slice(None), errors, grid={"mu": [0.002, 0.01, 0.3]})
    root = np.linalg.inv(np.linalg.cholesky(np.loadtxt(folder / "covariance_without_signal.txt")))
    shapes, rng = signals.to_numpy() @ root.T, np.random.default_rng(0)
    norms, near = (shapes**2).sum(axis=1), table[table["p_value"].between(0.02, 0.6)]
    for row in near.itertuples():
        truth = row.mu * shapes[row.point]
        toys = truth + rng.standard_normal((5000, 19))
        best = (toys @ shapes.T / norms).clip(0, 1)
        q = truth @ truth - 2 * toys @ truth - (best**2 * norms - 2 * best * (toys @ shapes.T)).min(axis=1)
        assert row.p_value == approx(np.mean(q >= row.q), abs=4 * np.hypot(row.p_error, np.sqrt(row.p_value / 5000)))
    assert len(near) > 20 and table["p_error"].max() <= 0.01
