"""Outputs at the end of real runs on made-up counts."""

import numpy as np
import pandas as pd
import pytest
from pipeline.support import counting, run_here, write
from scipy.special import lambertw


def published(out):
    """Return the content of every file that a user would see or pass on."""
    paths = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    return {path: (out / path).read_bytes() for path in paths if not path.parts[0].startswith(".")}


def run_with(folder, observed, **more):
    folder.mkdir(exist_ok=True)
    config = counting(methods={"cls": {"calculator": "toys", "precision": "10%"}}, **more)
    (folder / "data.csv").write_text(f"events\n{observed}\n")
    config["channels"]["from_file"] = config["channels"]["sr"] | {"observed": {"table": "data.csv", "column": "events"}}
    config["channels"]["sr"]["observed"] = observed
    run_here(write(folder, config), folder / "out", draw=True)
    return published(folder / "out")


def test_blind_outputs_depend_neither_on_the_data_nor_on_an_earlier_unblinded_run(tmp_path):
    blind = run_with(tmp_path / "one", 23, blind=True)
    unblinded = run_with(tmp_path / "other", 41)
    blind_again = run_with(tmp_path / "other", 41, blind=True)
    assert any(b"Observed" in content for content in unblinded.values())
    assert not any(b"Observed" in content for content in blind.values())
    assert blind.keys() == blind_again.keys()
    assert [path for path in blind if blind[path] != blind_again[path]] == []


def test_a_long_lived_particles_two_edges(tmp_path):
    # Without background or events, ln 20 signal events are excluded.
    peak, couplings = {1: 400, 2: 40}, np.geomspace(0.03, 6, 24).tolist()
    rows = [{"mass": mass, "g": g, "events": n * g**2 * np.exp(-(g**2))} for mass, n in peak.items() for g in couplings]
    pd.DataFrame(rows).to_csv(tmp_path / "signal.csv", index=False)
    channel = {"observed": 0, "signal": {"table": "signal.csv", "column": "events"}, "backgrounds": {"b": 0.001}}
    config = {"points": {"mass": list(peak), "g": couplings}, "channels": {"sr": channel}}
    run_here(write(tmp_path, config | {"methods": {"cls": {"limit": False}}}), tmp_path / "out", draw=True)
    edges = pd.read_parquet(tmp_path / "out" / "exclusions.parquet").query("kind == 'range' & view == 'mass_g'")
    for curve in ("observed", "expected"):
        found = edges[edges["curve"] == curve][["low", "high"]].to_numpy()
        wanted = [[np.sqrt(-lambertw(-np.log(20) / n, branch).real) for branch in (0, -1)] for n in peak.values()]
        assert found == pytest.approx(np.array(wanted), rel=0.02)
