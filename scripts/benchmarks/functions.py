"""The CPU time and memory of six limits on a free function, against the number of bins of a made-up spectrum."""

import tracemalloc
from time import process_time

import numpy as np

import limitscan

EXPONENTIAL = {"shape": "exponential"}
FUNCTIONS = {
    "dijet": {"shape": "dijet", "sqrt_s": 1000},
    "formula": {"shape": "formula", "formula": "(x / 100)^a * exp(-x / tau)", "free": {"a": 0, "tau": 50}},
    "envelope": {"envelope": [EXPONENTIAL, {"shape": "power_law", "order": 2}, {"shape": "bernstein", "order": 4}]},
}


def six_limits(function, bins, seed):
    """Return the seconds to build the model and find its limits."""
    edges = np.linspace(100, 180, bins + 1)
    channel = {
        "edges": edges.tolist(),
        "observed": np.random.default_rng(seed).poisson(-1e8 * np.diff(np.exp(-edges / 30))).tolist(),
        "signal": {"shape": "gaussian", "width": 2, "scale_uncertainties": {"scale": "0.2%"}},
        "backgrounds": {"continuum": function},
    }
    scan = limitscan.load({"points": {"mass": [125]}, "channels": {"spectrum": channel}})
    tracemalloc.reset_peak()
    start = process_time()
    limitscan.cls_limit(scan.model(), calculator="asymptotic")
    return process_time() - start


def megabytes(function, bins, seed):
    tracemalloc.start()
    six_limits(function, bins, seed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main(seed):
    six_limits(EXPONENTIAL, 80, seed)  # loads the kernels
    print(f"{'function':10}{'bins':>8}{'seconds':>10}{'MB':>8}   times those of a tenth of the bins")
    for name, function in FUNCTIONS.items():
        before = None
        for bins in (80, 800, 8000, 80_000):
            seconds = np.median([six_limits(function, bins, seed + k) for k in range(1, 4)])
            cost = np.array([seconds, megabytes(function, bins, seed)])
            ratios = "" if before is None else "{:6.1f}{:6.1f}".format(*cost / before)
            print(f"{name:10}{bins:8}{cost[0]:10.4f}{cost[1]:8.1f}{ratios}", flush=True)
            before = cost
