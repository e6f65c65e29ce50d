"""Whether every asymptotic limit of the reference scans and cards stands up to a test of its own, and to random starts.

For each finite limit, `hypotest` starts from nothing and must give CLs = 5%. With --starts, the fits behind the limit
are also repeated from random values. Needs LIMITSCAN_REFERENCE.
"""

import argparse
import csv
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

import limitscan
from limitscan.statistics.asimov import Analysis

REFERENCE = Path(os.environ["LIMITSCAN_REFERENCE"])


def models():
    for path in sorted(REFERENCE.rglob("*.yaml")):
        for point, combination, model in limitscan.load(path).models():
            yield path.parent.name, f"{dict(point)} {combination}", model
    rows = csv.DictReader((REFERENCE / "combine/expected.csv").read_text().splitlines())
    cards = [(REFERENCE / "combine" / row["card"], row["mass"]) for row in rows if "cms_htt" not in row["card"]]
    cards += [(path, 125) for folder in ("cards", "parameters") for path in sorted((REFERENCE / folder).rglob("*.txt"))]
    for path, mass in cards:
        with suppress(limitscan.InputError):  # not readable
            config = {"points": {"mass": [mass]}, "channels": {"card": {"datacard": str(path)}}}
            yield "cards", f"{path.name} {mass}", limitscan.load(config).model()


def gain_from_random_starts(model, limit, starts, rng):
    """Return how much lower -ln L can be in a physical minimum, without signal and at the limits."""
    analysis, gain = Analysis(model), 0.0
    likelihood = analysis.likelihood
    fits = [(analysis.data, 0.0), (analysis.data, limit.observed), *((analysis.postfit, mu) for mu in limit.expected)]
    for profile, mu in fits:
        for _ in range(starts * (mu < np.inf)):
            ours = profile.checked(mu)
            start = ours.x + rng.normal(size=len(ours.x)) * likelihood.parameters.step * (ours.x != 0)
            with suppress(limitscan.FitError):
                fit = profile.minimise(start, profile.between(mu, mu))
                gain = max(gain, (ours.nll - fit.nll) * likelihood.is_physical(fit.x))
    return gain


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=0)
    starts, found = parser.parse_args().starts, {}
    for scan, name, model in models():
        try:
            limit = limitscan.cls_limit(model, calculator="asymptotic")
            ends = [(band, mu) for band, mu in enumerate((*limit.expected, limit.observed)) if mu and mu < np.inf]
            tests = [(band, limitscan.hypotest(model, mu, calculator="asymptotic")) for band, mu in ends]
        except limitscan.FitError as error:
            print(f"{scan} {name}: failed: {error}")
            continue
        off = max((abs((*test.expected, test.cls)[band] / 0.05 - 1) for band, test in tests), default=0.0)
        gain = gain_from_random_starts(model, limit, starts, np.random.default_rng(1)) if limit.observed else 0.0
        found.setdefault(scan, []).append((len(tests), off, gain))
        if off > 0.02 or gain > 0.02:
            print(f"{scan} {name}: CLs is off by {off:.1%}, and random starts gain {gain:.3f}", flush=True)
    print(f"{'':16}{'models':>8}{'limits':>8}{'CLs off by':>12}{'gain':>8}")
    for scan, rows in found.items():
        limits, off, gain = np.array(rows).T
        print(f"{scan:16}{len(rows):8}{limits.sum():8.0f}{off.max():12.2%}{gain.max():8.3f}")
