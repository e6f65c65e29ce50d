"""How often the optimum interval's 90% limit lies above the true signal: python optimum_interval_coverage.py [TOYS]"""

import sys

import numpy as np

from limitscan.statistics.yellin.limits import optimum_interval_limit

# Made up. Each gives the background's events, by the share of the signal below them, for a signal of `mu`.
BACKGROUNDS = {
    "none": lambda rng, mu: [],
    "like the signal": lambda rng, mu: rng.random(rng.poisson(0.5 + mu / 20)),
    "at the threshold": lambda rng, mu: rng.beta(1, 30, rng.poisson(2 + mu / 2)),
    "a line": lambda rng, mu: rng.normal(0.5, 0.01, rng.poisson(2 + mu / 2)),
}

if __name__ == "__main__":
    toys = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("signal", *BACKGROUNDS, sep=" | ")
    for mu in (0, 2, 3, 4.2, 6, 10, 20, 40, 54, 60, 100, 300, 1000):
        cells = []
        for index, background in enumerate(BACKGROUNDS.values()):
            rng, count = np.random.default_rng([index, int(10 * mu)]), toys // 10 if index or mu < 2.3 else toys
            experiments = (np.append(rng.random(rng.poisson(mu)), background(rng, mu)) for _ in range(count))
            covered = np.mean([optimum_interval_limit(events, 0.9) >= mu for events in experiments])
            cells.append(f"{covered:.3f} ± {np.sqrt(covered * (1 - covered) / count):.3f}")
        print(mu, *cells, sep=" | ", flush=True)
