"""Whether the errors that toys quote are honest: the spread over 100 seeds, and the bias against a precise run."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import limitscan

SEEDS = range(10, 110)
FIVE_BINS = {"observed": [9, 3, 4, 0, 1], "background": [8, 4.5, 2.2, 0.9, 0.3], "signal": [0.2, 0.6, 1, 0.7, 0.3]}
ONE_BIN = {"observed": 2, "background": 3.1, "background_uncertainty": "15%"}
CASES = {
    "CLs, one bin": (limitscan.cls_limit, ONE_BIN),
    "CLs, one bin, hybrid": (partial(limitscan.cls_limit, nuisances="hybrid"), ONE_BIN),
    "CLs, five bins": (limitscan.cls_limit, FIVE_BINS | {"background_uncertainty": "30%"}),
    "CLs, a deficit": (limitscan.cls_limit, {"observed": 2, "background": 11, "background_uncertainty": "20%"}),
    "FC, five bins": (limitscan.fc_interval, FIVE_BINS | {"background_uncertainty": "30%"}),
}


def study(name):
    method, numbers = CASES[name]
    model = limitscan.counting(**numbers)
    precise = method(model, calculator="toys", precision=0.001)
    runs = [method(model, calculator="toys", seed=seed) for seed in SEEDS]
    line = f"{name:30}"
    for values, errors, truth in (
        ([run.observed for run in runs], [run.observed_error for run in runs], precise.observed),
        ([run.expected[2] for run in runs], [run.expected_error for run in runs], precise.expected[2]),
    ):
        line += f"{np.std(values, ddof=1) / np.mean(errors):16.2f}{(np.mean(values) - truth) / np.mean(errors):+7.2f}"
    return line


if __name__ == "__main__":
    print(f"{'in units of the quoted error':30}observed: spread   bias  median: spread   bias")
    with ProcessPoolExecutor() as pool:
        print(*pool.map(study, CASES), sep="\n")
