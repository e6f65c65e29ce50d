"""The examples of each kind of channel, from the config to the tables."""

import numpy as np
import pandas as pd
import pytest
import yaml
from pipeline.support import ROOT, run_here, write
from scipy.special import lambertw

EXAMPLES = ROOT / "config/examples"
NAMES = [
    "between_masses",
    "bump_hunt",
    "gaussian",
    "interference",
    "simplified_likelihood",
    "sliding_window",
    "unbinned",
]


@pytest.mark.parametrize("name", NAMES)
def test_an_example_has_a_limit_at_every_point(name, tmp_path):
    run_here(EXAMPLES / f"{name}.yaml", tmp_path)
    limits = pd.read_parquet(tmp_path / "limits.parquet")
    assert set(limits["status"]) == {"ok"}
    assert np.isfinite(limits[["observed", "expected"]]).all(axis=None)


def test_the_example_of_choosing_a_function_finds_the_order_that_made_its_data(tmp_path):
    run_here(EXAMPLES / "choose_a_function.yaml", tmp_path, draw=True)
    assert pd.read_parquet(tmp_path / "f_test.parquet")["order"].tolist() == [2]
    bias = pd.read_parquet(tmp_path / "bias.parquet")
    assert len(bias) == 10
    assert ((bias["median_pull"] - bias["asimov_pull"]).abs() < 4 * bias["pull_error"]).all()
    assert "dijet: order 2" in (tmp_path / "summary.txt").read_text()


def coupling_ranges(config, folder):
    run_here(write(folder, config), folder / "out", draw=True)
    return pd.read_parquet(folder / "out/exclusions.parquet").query(
        "kind == 'range' and curve in ('observed', 'expected')"
    )


def test_a_long_lived_signal_has_both_edges_of_the_closed_form(tmp_path):
    """With no event, 2.996 are excluded. So A g² exp(-g²) = 2.996, which Lambert's two real branches solve."""
    ranges = coupling_ranges(yaml.safe_load((EXAMPLES / "long_lived.yaml").read_text()), tmp_path)
    assert len(ranges) == 8
    for edge, branch in (("low", 0), ("high", -1)):
        wanted = np.sqrt(-lambertw(np.log(0.05) * ranges["mass"].to_numpy() / 4000, branch).real)
        assert ranges[edge].to_numpy() == pytest.approx(wanted, rel=0.005)
        assert set(ranges[f"{edge}_end"]) == {"crossing"}


def test_an_edge_beyond_the_grid_is_flagged(tmp_path):
    config = yaml.safe_load((EXAMPLES / "long_lived.yaml").read_text())
    config["points"] = {"mass": [10, 80], "g": {"from": 0.15, "to": 5, "count": 20, "log": True}}
    ranges = coupling_ranges(config, tmp_path).query("curve == 'observed'")
    assert ranges["low_end"].tolist() == ["off_grid", "crossing"]
