"""Diagnostics in whole runs on made-up counts: where they are made, their figures, and blinding."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipeline.support import counting, run_here, write

import limitscan
from limitscan.outputs.figures.diagnostics.diagnosed import with_errors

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
    for kind in [*kinds.split(), "goodness_of_fit_background", "goodness_of_fit_best", "injection"]:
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


def test_odd_names_stay_text_and_bins_of_unequal_width_become_densities(tmp_path):
    backgrounds = {"_hidden": [30, 20], "$\\broken{$": [10, 10], "x" * 200: [5, 5]}
    channel = {"edges": [0, 1, 5], "observed": [40, 36], "signal": [1, 2], "backgrounds": backgrounds}
    run_here(write(tmp_path, {"channels": {"sr": channel}, "methods": ["diagnostics"]}), tmp_path / "out")
    ax = limitscan.plot(tmp_path / "out", "prefit_sr", labels={"observable": "$m$ [GeV]"})
    ax.figure.canvas.draw()
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert {"_hidden", "\\$\\broken{\\$"} <= set(labels)
    assert max(map(len, labels)) < 50
    assert ax.get_ylabel() == "Events / GeV"
    assert next(line for line in ax.lines if line.get_label() == "Data").get_ydata().tolist() == [40, 9]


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
