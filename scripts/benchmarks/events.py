"""The CPU time of an unbinned limit, observed and five expected, against the number of made-up events."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

import limitscan


def seconds(count, folder):
    """Return the times to read the events from a CSV file, and to build the model and find its limits."""
    path = Path(folder, f"{count}.csv")
    np.savetxt(path, 100 + np.random.default_rng(1).exponential(30, count), header="m", comments="", fmt="%.9f")
    channel = {
        "range": [100, 400],
        "observed": {"events": {"table": str(path), "column": "m"}},
        "signal": {"shape": "gaussian", "width": 2, "scale_uncertainties": {"scale": "0.5%"}},
        "backgrounds": {"continuum": {"shape": "exponential"}},
    }
    start = process_time()
    scan = limitscan.load({"points": {"mass": [125]}, "channels": {"events": channel}})
    read = process_time()
    limitscan.cls_limit(scan.model(), calculator="asymptotic")
    return read - start, process_time() - read


def main():
    with TemporaryDirectory() as folder:
        seconds(100, folder)  # loads the kernels
        print(f"{'events':>9} {'reading, s':>11} {'limits, s':>10}")
        for count in (1000, 10_000, 100_000, 1_000_000):
            print("{:9,} {:11.3f} {:10.3f}".format(count, *seconds(count, folder)))
