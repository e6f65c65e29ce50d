"""Six toy limits at 2% on whole ATLAS scans: the slowest point over the median one, and 1Lbb's scan against pyhf."""

import json
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import yaml
from commands import limitscan_command
from whole_scan import pyhf_seconds

SEARCHES = ("1Lbb", "sbottom")
_LONGEST = 420  # seconds, after which a scan is stopped: its figures are then lower bounds
_TASK = re.compile(r"^(.+?): (\w+).*\(([\d.]+) s[^()]*\)$", re.MULTILINE)  # a line of a job's log


def whole_scan(reference, search):
    """Print what the points took, in all the jobs that worked on them. Return the scan's seconds on two cores."""
    config = reference / f"histfactory/atlas_{search}/scan.yaml"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in config.parent.iterdir():
            (folder / file.name).symlink_to(file)
        settings = yaml.safe_load(config.read_text()) | {"methods": {"cls": {"calculator": "toys"}}}
        (folder / "toys.yaml").write_text(json.dumps(settings))
        command = limitscan_command("run", "toys.yaml", "--out", "out", "--cores", 2)
        began = time.perf_counter()
        status = subprocess.run(["timeout", str(_LONGEST), *command], cwd=folder, capture_output=True).returncode
        wall, by_point, done = time.perf_counter() - began, Counter(), set()
        for log in (folder / "out").rglob("*-*.log"):
            for point, outcome, seconds in _TASK.findall(log.read_text()):
                by_point[point] += float(seconds)
                done |= {point} if outcome == "done" else set()
    median = np.median(list(by_point.values()))
    slowest = "; ".join(f"{seconds / median:.0f}x at {point}" for point, seconds in by_point.most_common(3))
    print(
        f"{search}: {len(done)} of {len(by_point)} points in {wall:.0f} s on two cores, with exit status {status}."
        f" The median takes {median:.2f} s, and {sum(seconds > 10 * median for seconds in by_point.values())} take"
        f" over 10 times that.\n  Slowest (at most 10x): {slowest}",
        flush=True,
    )
    return wall


def main(reference):
    pyhf_point = pyhf_seconds(reference)
    seconds = {search: whole_scan(reference, search) for search in SEARCHES}
    print(f"1Lbb's scan takes {seconds['1Lbb'] / pyhf_point:.0f} times pyhf's {pyhf_point:.1f} s (at most 10)")
