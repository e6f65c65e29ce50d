"""The coverage of CLs limits and Feldman-Cousins intervals for one count, with and without a background uncertainty.

An experiment is a count and a measurement of the background's log-normal parameter. Coverage is their sum, over all
likely counts and a grid of measurements, so only the limits' own toys fluctuate. Prints the least and the mean coverage
over true signals from 0.05 to 10 events.
"""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from scipy.stats import norm, poisson

import limitscan

SIGNALS, COUNTS = np.arange(0.05, 10, 0.05), np.arange(27)
MEASUREMENTS = norm.ppf((np.arange(7) + 0.5) / 7)  # equally likely
METHODS = {"CLs 95%": limitscan.cls_limit, "FC 90%": limitscan.fc_interval}
MODELS = [(0.5, 0), (3.0, 0), (0.5, 20), (3.0, 50)]  # background, and its uncertainty in percent


def coverage(method, background, percent, nuisances):
    covered = np.zeros(len(SIGNALS))
    measurements = MEASUREMENTS if percent else [0.0]
    for count, measured in product(COUNTS, measurements):
        probability = poisson.pmf(count, background + SIGNALS) / len(measurements)
        if probability.max() < 2e-5:  # counted as a miss
            continue
        model = limitscan.counting(
            observed=int(count),
            background=background * (1 + percent / 100) ** measured,
            background_uncertainty=f"{percent}%" if percent else None,
        )
        settings = {} if nuisances == "default" else {"calculator": "toys", "nuisances": nuisances}
        result = METHODS[method](model, precision=0.03, **settings)
        covered += probability * ((result.lower or 0) <= SIGNALS) * (result.upper >= SIGNALS)
    return f"{method:8}{background:5g}{percent:4}%  {nuisances:12}{covered.min():8.3f}{covered.mean():7.3f}"


if __name__ == "__main__":
    rows = [
        (method, background, percent, nuisances)
        for method, (background, percent) in product(METHODS, MODELS)
        for nuisances in (("default", "hybrid", "frequentist") if percent else ("default",))
    ]
    print("method      b   ±    toys           least   mean")
    with ProcessPoolExecutor() as pool:
        print(*pool.map(coverage, *zip(*rows, strict=True)), sep="\n")
