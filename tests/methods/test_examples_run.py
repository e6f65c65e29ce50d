import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

EXAMPLES = Path(__file__).parents[2] / "config" / "examples"


def run(config, out):
    command = [sys.executable, "-m", "limitscan", "run", config, "--out", out, "--cores", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout, json.loads((out / "run.json").read_text())["computed"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "table", "figure", "words"),
    [
        ("discovery", "discovery", "p0_mass", "global p0"),
        ("intervals", "posterior", "posterior", "Bayesian"),
        ("two_hypotheses", "hypothesis_distributions", "hypotheses", "spin_2 against spin_0"),
        ("model_independent", "model_independent", "regions", "tight: observed"),
    ],
)
def test_an_example_is_tabulated_drawn_and_stored(tmp_path, example, table, figure, words):
    said, computed = run(EXAMPLES / f"{example}.yaml", tmp_path)
    assert words in said
    assert computed > 0
    assert len(pd.read_parquet(tmp_path / f"{table}.parquet"))
    assert list((tmp_path / "figures").glob(f"{figure}*.png"))
    assert run(EXAMPLES / f"{example}.yaml", tmp_path)[1] == 0


@pytest.mark.parametrize("blind", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_every_method_in_one_run(tmp_path, blind):
    signals = {"a": {1: [6, 1], 2: [1, 6]}, "b": [2, 2]}
    methods = {name: {} for name in ("discovery", "bayes", "model_independent")}
    config = {
        "points": {"mass": [1, 2]},
        "channels": {"sr": {"observed": [9, 2], "signals": signals, "backgrounds": {"known": [2, 2]}}},
        "methods": methods | {"two_hypotheses": {"baseline": "a", "alternative": "b"}},
        "blind": blind,
        "figures": {"formats": ["png"]},
    }
    (tmp_path / "scan.yaml").write_text(yaml.safe_dump(config))
    said, _ = run(tmp_path / "scan.yaml", out := tmp_path / "out")
    found = pd.read_parquet(out / "discovery.parquet")
    assert (found["expected_significance"] > 2).all()
    if blind:
        regions = pd.read_parquet(out / "model_independent.parquet")
        assert found[["p0", "mu_hat", "global_p0"]].isna().all(axis=None)
        assert regions[["events", "observed_events", "clb", "p0"]].isna().all(axis=None)
        assert not (out / "posterior.parquet").exists()
    else:
        assert found["p0"][0] < found["global_p0"][0] < 3 * found["p0"][0]
        assert "the largest excess" in said
        assert "sr, bin 1" in (out / "model_independent.tex").read_text()
