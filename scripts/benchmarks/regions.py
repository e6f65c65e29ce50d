"""Confidence regions: two Higgs signal strengths against Combine's recorded time, and MiniBooNE's plane with toys."""

import json
import tempfile
from pathlib import Path

import numpy as np
from commands import limitscan_command, on_one_core, wall_seconds
from headline import line, typical
from whole_scan import pyhf_seconds
from workspace_cards import PYHF_THERE

import limitscan

COMBINE_THERE = 0.009  # seconds for one point of a likelihood scan


def two_strengths(folder, scale):
    channel = {"datacard": str(folder / "htt_tt_125_8TeV.txt"), "factors": {"ggH": "r_ggH", "qqH": "r_qqH", "?H": 1}}
    ranges = {"r_ggH": {"from": -6, "to": 10}, "r_qqH": {"from": -4, "to": 6}}
    model = limitscan.load({"points": {"mass": [125]}, "channels": {"taus": channel}, "parameters": ranges}).model()

    def region(**settings):
        return limitscan.confidence_region(model, over=list(ranges), calculator="asymptotic", **settings)

    print(f"H→ττ, the observed and expected contours at two levels, and all intervals: {typical(region, 5)[0]:.2f} s")
    grid = {name: np.linspace(ends["from"], ends["to"], 60) for name, ends in ranges.items()}
    seconds, _ = typical(lambda: region(grid=grid), 3)
    line("one profile point of a 60 × 60 grid", seconds / 2 / 60**2, COMBINE_THERE * scale, "(at least 20)")


def miniboone(folder):
    data, signal = str(folder / "data.csv"), str(folder / "signal.csv")
    grid = {"mu": {"from": 3e-4, "to": 1, "count": 40, "log": True}}
    scan = {
        "points": {"table": signal, "axes": {"dm2": "dm2"}},
        "parameters": {"mu": {"to": 1}},
        "channels": {
            "electrons": {
                "observed": {"table": data, "column": "observed"},
                "signal": {"table": signal, "column": "signal"},
                "backgrounds": {"all": {"table": data, "column": "background"}},
                "covariance": {"table": str(folder / "covariance_without_signal.txt")},
            }
        },
        "methods": {"confidence_region": {"over": ["mu", "dm2"], "cl": 0.9, "calculator": "toys", "grid": grid}},
    }
    with tempfile.TemporaryDirectory() as out:
        config = Path(out) / "scan.yaml"
        config.write_text(json.dumps(scan))
        seconds, _ = wall_seconds(limitscan_command("run", config, "--out", f"{out}/results", "--cores", 2))
    print(f"MiniBooNE, 190 × 40 points with p to ±0.01, on two cores: {seconds:.1f} s (at most 60)")


def main(reference):
    pyhf_point = pyhf_seconds(reference)
    print(f"pyhf, one 1Lbb point: {pyhf_point:.1f} s")
    on_one_core(two_strengths, reference / "parameters", pyhf_point / PYHF_THERE)
    miniboone(reference / "experiments/miniboone")
