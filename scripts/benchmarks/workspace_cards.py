"""Datacards with RooFit workspaces, against Combine's recorded times, scaled to this machine by pyhf's 1Lbb point."""

import csv
import json
import tempfile
from pathlib import Path

import numpy as np
from commands import limitscan_command, on_one_core, wall_seconds
from headline import line, typical
from whole_scan import pyhf_seconds

import limitscan

PYHF_THERE = 24  # seconds for the 1Lbb point on the machine where Combine was timed
HMUMU_THERE = 4 + 148  # text2workspace.py, and one mass
_TURNS = 3


def six_limits(card, masses):
    scan = limitscan.load({"points": {"mass": masses}, "channels": {"card": {"datacard": str(card)}}})
    return [limitscan.cls_limit(model, calculator="asymptotic") for _, _, model in scan.models()]


def by_mass(folder):
    """Return our seconds, Combine's and the target. Each mass is read and fitted alone, but for the last scan's."""
    rows = [row for row in csv.DictReader((folder / "expected.csv").open()) if row["card"].startswith("made_up")]
    cases = [(row["card"], row["mass"], float(row["text2workspace_s"]) + float(row["combine_s"]), 30) for row in rows]
    found = {}
    for card, mass, theirs, target in [*cases, ("hmumu/card.txt", 125, HMUMU_THERE, 100)]:
        ours, _ = typical(lambda card=card, mass=mass: six_limits(folder / card, [mass]), 5)
        found[f"{card} at {mass}"] = ours, theirs, target
    ours, limits = typical(lambda: six_limits(folder / "hmumu/card.txt", list(range(120, 131))), 1)
    return found | {"hmumu/card.txt, in a scan of 11 masses": (ours / len(limits), HMUMU_THERE, 100)}


def plane(folder):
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
        return wall_seconds(limitscan_command("run", config, "--out", f"{out}/results", "--cores", 2))


def main(reference):
    """A shared machine's pace drifts. So the yardstick and the cards are timed by turns, and the medians count."""
    folder = reference / "workspaces"
    turns = [(pyhf_seconds(reference), on_one_core(by_mass, folder), plane(folder / "monov_dm")) for _ in range(_TURNS)]
    yardsticks, cards, planes = zip(*turns, strict=True)
    pyhf_point, (seconds, megabytes) = np.median(yardsticks), np.median(planes, axis=0)
    print(f"pyhf, one 1Lbb point: {pyhf_point:.1f} s, from {min(yardsticks):.1f} to {max(yardsticks):.1f}")
    print(f"{'CPU time for a mass, with reading':58}{'limitscan':>12}{'Combine':>12}{'ratio':>9}")
    for what in cards[0]:
        ours, theirs, target = np.median([turn[what] for turn in cards], axis=0)
        line(what, ours, theirs * pyhf_point / PYHF_THERE, f"(at least {target:.0f})")
    print(
        f"The mono-V plane, 1,105 points on two cores: {seconds:.1f} s, {seconds / pyhf_point:.1f} of pyhf's time for "
        f"one point (at most 2), and {megabytes:.0f} MB in the largest process"
    )
