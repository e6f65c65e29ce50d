"""Datacards with RooFit workspaces, against Combine's recorded times, scaled to this machine by pyhf's 1Lbb point."""

import csv
import json
import tempfile
from pathlib import Path

from commands import limitscan_command, on_one_core, wall_seconds
from headline import line, typical
from whole_scan import pyhf_seconds

import limitscan

PYHF_THERE = 24  # seconds for the 1Lbb point on the machine where Combine was timed
HMUMU_THERE = 4 + 148  # text2workspace.py, and one mass


def six_limits(card, masses):
    scan = limitscan.load({"points": {"mass": masses}, "channels": {"card": {"datacard": str(card)}}})
    return [limitscan.cls_limit(model, calculator="asymptotic") for _, _, model in scan.models()]


def by_mass(folder, scale):
    """Each mass is read and fitted alone, as Combine does it, but for those of the last scan."""
    print(f"{'CPU time for a mass, with reading':58}{'limitscan':>12}{'Combine':>12}{'ratio':>9}")
    rows = [row for row in csv.DictReader((folder / "expected.csv").open()) if row["card"].startswith("made_up")]
    cases = [(row["card"], row["mass"], float(row["text2workspace_s"]) + float(row["combine_s"]), 30) for row in rows]
    for card, mass, theirs, target in [*cases, ("hmumu/card.txt", 125, HMUMU_THERE, 100)]:
        ours, _ = typical(lambda card=card, mass=mass: six_limits(folder / card, [mass]), 5)
        line(f"{card} at {mass}", ours, theirs * scale, f"(at least {target})")
    ours, limits = typical(lambda: six_limits(folder / "hmumu/card.txt", list(range(120, 131))), 1)
    line("hmumu/card.txt, in a scan of 11 masses", ours / len(limits), HMUMU_THERE * scale, "(at least 100)")


def plane(folder, pyhf_point):
    scan = {
        "points": {"table": str(folder / "points.csv")},
        "channels": {
            "mono_v": {
                "datacard": str(folder / "datacard_COMB_monoV.txt"),
                "keywords": {"MASS": "800{m_med:04.0f}{m_dm:04.0f}"},
            }
        },
        "methods": {"cls": {"calculator": "asymptotic", "freeze": ["lumiScale*"]}},
    }
    with tempfile.TemporaryDirectory() as out:
        config = Path(out) / "scan.yaml"
        config.write_text(json.dumps(scan))
        seconds, megabytes = wall_seconds(limitscan_command("run", config, "--out", f"{out}/results", "--cores", 2))
    print(
        f"The mono-V plane, 1,105 points on two cores: {seconds:.1f} s, {seconds / pyhf_point:.1f} of pyhf's time for "
        f"one point (at most 2), and {megabytes:.0f} MB in the largest process"
    )


def main(reference):
    pyhf_point = pyhf_seconds(reference)
    print(f"pyhf, one 1Lbb point: {pyhf_point:.1f} s")
    on_one_core(by_mass, reference / "workspaces", pyhf_point / PYHF_THERE)
    plane(reference / "workspaces/monov_dm", pyhf_point)
