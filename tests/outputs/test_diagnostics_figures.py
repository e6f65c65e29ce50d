"""Diagnostics in whole runs on made-up counts: where they are made, their figures, and blinding."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from pipeline.support import counting, run_here, write

import limitscan
from limitscan.outputs.documents.latex import yield_tables
from limitscan.outputs.figures.diagnostics.diagnosed import with_errors
from limitscan.outputs.figures.diagnostics.stack import significance
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun

EXAMPLE = Path(__file__).parents[2] / "config/examples/diagnostics.yaml"
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    out = tmp_path_factory.mktemp("example")
    run_here(EXAMPLE, out)
    return out


@pytest.mark.parametrize(
    ("settings", "masses"), [({}, [200]), ({"at": "all"}, [100, 200, 300]), ({"at": {"mass": 300}}, [300])]
)
def test_diagnostics_are_made_at_the_chosen_points(tmp_path, settings, masses):
    run_here(write(tmp_path, counting(methods={"diagnostics": settings | {"parts": "pulls"}})), tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out/diagnostics.parquet")["mass"].tolist() == masses
    assert pd.read_parquet(tmp_path / "out/pulls.parquet")["mass"].unique().tolist() == masses


def test_every_kind_of_figure_is_drawn_with_its_legend_inside(example):
    kinds = "prefit_channels postfit_channels pulls per_bin_pulls impacts expected_impacts correlations likelihood_scan"
    for kind in [*kinds.split(), "goodness_of_fit_background", "goodness_of_fit_best", "injection", "breakdown"]:
        ax = limitscan.plot(example, f"{kind}_mass_800")
        frame, legend = ax.get_window_extent(), ax.get_legend().get_window_extent()
        assert frame.contains(*legend.min) and frame.contains(*legend.max), kind


def test_figures_show_the_tables_numbers(example):
    impacts = pd.read_parquet(example / "impacts.parquet").query("fit == 'best'")
    ax = limitscan.plot(example, "impacts_mass_800")
    assert [label.get_text() for label in ax.get_yticklabels()] == impacts["parameter"].tolist()
    assert list(ax.containers[0].datavalues) == pytest.approx(impacts["postfit_up"].tolist())
    ax = limitscan.plot(example, "postfit_channels_mass_800")
    (data,) = (line for line in ax.lines if line.get_label() == "Data")
    assert data.get_ydata().tolist() == [412, 179, 79, 51, 16]


def test_summary_gives_the_best_fit_or_the_failure(tmp_path, monkeypatch):
    def summary_of(name):
        channel = {"observed": 3, "sigma": 1, "signal": 1}
        config = {"channels": {"x": channel}, "methods": {"diagnostics": {"parts": "goodness_of_fit"}}}
        run_here(write(tmp_path, config), tmp_path / name, draw=True)
        return (tmp_path / name / "summary.txt").read_text(encoding="utf-8")

    def fail(*_):
        raise limitscan.FitError("no minimum")

    assert "best-fit μ 3, from 2 to 4; goodness of fit p = 0.0027 without signal" in summary_of("fine")
    monkeypatch.setattr("limitscan.methods.diagnostics.compute", fail)
    assert "failed; no minimum" in summary_of("failed")


def test_odd_names_stay_text_and_bins_are_divided_by_their_width_on_request(tmp_path):
    backgrounds = {"_hidden": [30, 20], "$\\broken{$": [10, 10], "x" * 200: [5, 5]}
    channel = {"edges": [0, 1, 5], "observed": [40, 36], "signal": [1, 2], "backgrounds": backgrounds}
    run_here(write(tmp_path, {"channels": {"sr": channel}, "methods": ["diagnostics"]}), tmp_path / "out")
    ax = limitscan.plot(
        tmp_path / "out", "prefit_sr", labels={"s*.observable": "$m$ [GeV]"}, fit_plots={"per_bin_width": True}
    )
    ax.figure.canvas.draw()
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert {"_hidden", "\\$\\broken{\\$"} <= set(labels)
    assert max(map(len, labels)) < 50
    assert ax.get_ylabel() == "Events / GeV"
    assert next(line for line in ax.lines if line.get_label() == "Data").get_ydata().tolist() == [40, 9]
    assert line(limitscan.plot(tmp_path / "out", "prefit_sr"), "Data").get_ydata().tolist() == [40, 36]


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


@pytest.fixture(scope="module")
def many_channels(tmp_path_factory):
    """Fourteen channels with an evident signal, each padded with two bins."""

    def process(size, **uncertainties):
        return {"yields": [size, size / 2, 1e-9, 1e-9], "uncertainties": uncertainties}

    backgrounds = {"tt": process(60, lumi="10%"), "tW": process(20, lumi="10%"), "fakes": process(10, rate="30%")}
    channel = {"edges": [0, 1, 2, 3, 4], "observed": [140, 45, 0, 0], "signal": [50, 0, 1e-9, 1e-9]}
    config = {
        "channels": {f"c{k}": channel | {"backgrounds": backgrounds} for k in range(14)},
        "methods": {"diagnostics": {"parts": ["yields", "compatibility"]}},
        "figures": {"fit_plots": {"processes": {"Top": {"of": "t*", "colour": "#123456"}}, "panels": "pull"}},
    }
    folder = tmp_path_factory.mktemp("many")
    run_here(write(folder, config), folder / "out")
    return folder / "out"


def test_every_channel_is_drawn_or_those_chosen_and_a_summary_has_them_all(many_channels):
    names = limitscan.list_figures(many_channels)
    assert {f"{fit}_{name}" for fit in ("prefit", "postfit") for name in ("c0", "c13", "summary")} < set(names)
    chosen = limitscan.list_figures(many_channels, fit_plots={"channels": "c1?", "fits": "prefit"})
    assert chosen == ["prefit_summary", *(f"prefit_c1{k}" for k in range(4)), "compatibility"]
    assert line(limitscan.plot(many_channels, "postfit_summary"), "Data").get_ydata().tolist() == [185] * 14
    assert len(limitscan.plot(many_channels, "compatibility").get_yticklabels()) == 14


def test_processes_are_grouped_an_evident_signal_is_stacked_and_padding_stretches_no_axis(many_channels):
    ax = limitscan.plot(many_channels, "prefit_c0")
    layers = {layer.get_label().strip(): layer for layer in ax.collections}
    assert list(layers) == ["Signal", "Top", "fakes", "Uncertainty"]
    assert to_hex(layers["Top"].get_facecolor()[0]) == "#123456"
    assert [layer.get_paths()[0].vertices[:, 1].max() for layer in layers.values()][:3] == pytest.approx([140, 90, 10])
    assert (ax.get_xlim(), ax.get_yscale(), ax.figure.axes[1].get_ylabel()) == ((0, 2), "linear", "Pull")


def test_latex_has_the_groups_yields_with_their_correlated_errors(many_channels):
    before = yield_tables(Findings(FinishedRun(many_channels))).partition("after the fit")[0]
    assert rf"Top & $120 \pm {120 * np.log(1.1):.0f}$" in before and "Data & 185 & 185" in before
    assert before.count("Total background") == 3


@pytest.mark.parametrize(("n", "b", "sigma", "z"), [(0, 2, 0, -2), (10400, 10000, 173.2, 2), (5, 5, 1, 0)])
def test_a_pull_is_the_significance_of_a_count(n, b, sigma, z):
    assert significance(*np.array([[n], [b], [sigma]], float)) == pytest.approx([z], abs=0.03)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"channels": "rs"}, "fit_plots.channels: nothing is called rs"),
        ({"processes": {"Top": ["tt"]}}, "fit_plots.processes: nothing is called tt"),
        ({"processes": {"signal": {"colour": "kRed"}}}, "a code in quotes"),
    ],
)
def test_wrong_names_for_fit_plots_are_refused(settings, words):
    with pytest.raises(limitscan.InputError, match=words):
        limitscan.load(counting(figures={"fit_plots": settings}))


@pytest.mark.parametrize(
    ("method", "settings", "figure"),
    [
        ("bias", {"generate": {"shape": "power_law"}, "toys": 20}, "bias_mass_all_bias"),
        ("f_test", {}, "f_test_mass_112_all_f_test"),
        ("coverage", {"toys": 200, "mu": 30, "precision": 0.2}, "coverage_mass_112_all_coverage"),
    ],
)
def test_a_run_of_one_study_alone_draws_it(tmp_path, method, settings, figure):
    channel = {
        "edges": {"from": 100, "to": 124, "step": 3},
        "observed": [205, 181, 177, 160, 149, 131, 126, 110],
        "signal": {"shape": "gaussian", "width": 1.5},
        "backgrounds": {"b": {"shape": "exponential"}},
    }
    config = {"points": {"mass": [108, 112, 116]}, "channels": {"x": channel}, "methods": {method: settings}}
    run_here(write(tmp_path, config | {"figures": {"formats": "png"}}), tmp_path / "out", draw=True)
    assert [path.stem for path in (tmp_path / "out/figures").iterdir()] == [figure]


def test_blind_runs_agree_file_by_file_whatever_the_blinded_data(tmp_path):
    def published(observed):
        folder = tmp_path / str(observed)
        config = counting(methods={"diagnostics": {}}, blind=["sr"], figures={"formats": ["png"]})
        config["channels"]["cr"] = {"observed": 33, "backgrounds": config["channels"]["sr"]["backgrounds"]}
        config["channels"]["sr"]["observed"] = observed
        run_here(write(folder, config), folder / "out", draw=True)
        paths = (path.relative_to(folder / "out") for path in (folder / "out").rglob("*") if path.is_file())
        return {str(path): (folder / "out" / path).read_bytes() for path in paths if path.parts[0][0] != "."}

    one, other = published(12), published(70)
    assert one == other
    assert "figures/expected_impacts_mass_200.png" in one and "figures/impacts_mass_200.png" not in one
    assert b"expected_impacts_mass_200" in one["report.html"] and b"Table: goodness_of_fit" in one["report.html"]


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((1.2345, 0.0567, 0.0567), r"$1.234 \pm 0.057$"),
        ((-0.001, 1.43, 1.12), "${0.0}^{+1.1}_{-1.4}$"),
        ((3.21e-45, 4e-46, 4e-46), r"$(3.21 \pm 0.40) \times 10^{-45}$"),
        ((0.5, np.inf, 1.0), "0.5"),
    ],
)
def test_values_are_rounded_to_their_uncertainties(numbers, text):
    assert with_errors(*numbers) == text
