"""Six toy limits at 2% on whole ATLAS scans: the slowest point over the median one, and 1Lbb's scan against pyhf."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from commands import limitscan_command, on_one_core, wall_seconds
from peers import cpu_seconds
from whole_scan import SCAN, pyhf_seconds

import limitscan

SEARCHES = ("sbottom", "3L", "stau", "1Lbb", "0L")


def slowest_point(reference, search):
    scan = limitscan.load(reference / f"histfactory/atlas_{search}/scan.yaml")
    runs = [cpu_seconds(partial(limitscan.cls_limit, scan.model(**point), calculator="toys")) for point in scan.points]
    seconds, toys = np.array([(seconds, limit.toys_fitted) for seconds, limit in runs]).T
    ratios, capped = seconds / np.median(seconds), sum("cap" in limit.message for _, limit in runs)
    print(
        f"{search:8}{len(runs):4} points in {seconds.sum():4.0f} s. Median {np.median(seconds):.2f} s and"
        f" {np.median(toys):.0f} toys. Slowest {ratios.max():.1f}x (at most 10), at {scan.points[ratios.argmax()]}."
        f" {np.sum(ratios > 10)} above 10x, {capped} at the cap",
        flush=True,
    )


def whole_scan(reference):
    config = reference / SCAN
    with tempfile.TemporaryDirectory() as folder:
        for file in config.parent.iterdir():
            Path(folder, file.name).symlink_to(file)
        settings = yaml.safe_load(config.read_text()) | {"methods": {"cls": {"calculator": "toys"}}}
        Path(folder, "toys.yaml").write_text(json.dumps(settings))
        command = limitscan_command("run", "toys.yaml", "--out", "out", "--cores", 2)
        seconds = wall_seconds(command, folder=folder).seconds
    pyhf_point = pyhf_seconds(reference)
    ratio = seconds / pyhf_point
    print(f"1Lbb on two cores: {seconds:.0f} s, {ratio:.1f} times pyhf's {pyhf_point:.1f} s (at most 10)")


def main(reference):
    whole_scan(reference)
    for search in SEARCHES:
        on_one_core(slowest_point, reference, search)
