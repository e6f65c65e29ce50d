"""Confidence regions in two parameters, on made-up measurements.

referee   q and the intervals against the brute force of tests/referee/regions.py
coverage  how often the region holds the true point, with toys and by Wilks' theorem
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

import numpy as np
from referee import regions

import limitscan
from limitscan.config.methods import RegionSettings
from limitscan.model.transforms.parameters import prepared
from limitscan.statistics.regions.region import Region
from limitscan.statistics.regions.space import Space
from limitscan.statistics.toys.bank import ToyBank

# A measurement's seed, and its true parameters.
TRUTHS = {"near a bound": (1, (0.1, 0.1)), "two EFT coefficients": (2, (0.0, 0.0)), "an oscillation": (9, (1.0, 4.0))}


def referee(first, count):
    wrong = 0
    for seed in range(first, first + count):
        measurement = regions.make(seed)
        model = limitscan.load(measurement.config()).model()
        try:
            found = limitscan.confidence_region(model, over=["a", "b"], calculator="asymptotic")
            faults = list(regions.disagreements(measurement, found))
        except limitscan.FitError as error:
            faults = [f"FAILED {error}"]
        wrong += bool(faults)
        print(*(f"seed {seed} {measurement.kind}: {fault}\n" for fault in faults[:2]), sep="", end="", flush=True)
    print(f"{wrong} of {count} measurements disagree")


def coverage(first, count):
    for name, (seed, truth) in TRUTHS.items():
        measurement, rng, p_values = regions.make(seed, is_known=True), np.random.default_rng(first), []
        for repeat in range(count):
            settings = RegionSettings(
                over=("a", "b"),
                calculator="toys",
                reference=dict(zip("ab", truth, strict=True)),
                precision=0.02,
                seed=repeat,
            )
            model = prepared(limitscan.load(measurement.repeated(*truth, rng).config()).model(), settings)
            tests = Region(Space([model], settings.over, [{}]), settings, ToyBank()).at_reference()
            p_values.append([tests.p[0, 0], np.exp(-tests.q[0, 0] / 2)])
        for cl in (0.68, 0.95):
            toys, wilks = np.mean(np.array(p_values) > 1 - cl, axis=0)
            print(
                f"{name}, {cl:.0%}: toys {toys:.3f}, Wilks {wilks:.3f}, ± {(cl * (1 - cl) / count) ** 0.5:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["referee", "coverage"])
    parser.add_argument("count", type=int, help="of measurements, or of experiments at each true point")
    parser.add_argument("--first", type=int, default=0, help="seed")
    options = parser.parse_args()
    {"referee": referee, "coverage": coverage}[options.study](options.first, options.count)
