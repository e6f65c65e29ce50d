"""How close the default calculator comes to precise toys on random models, and how its two rules were set.

Usage: auto_rules.py [MODELS]. Prints the tables of docs/validation.md.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from random_models import random_search

import limitscan
from limitscan.calculators import choice
from limitscan.statistics.asimov import Analysis

# Bands just around the median give the two sides of a step in a discrete distribution.
PRECISE = {"calculator": "toys", "precision": 0.01, "seed": 2, "bands": [0.04, 1]}


def miss(limit, precise):
    """Return the larger relative distance of the observed and of the median limit from the precise ones."""
    median = limit.expected[2] / np.clip(limit.expected[2], precise.expected[1], precise.expected[3])
    return max(abs(limit.observed / precise.observed - 1), abs(median - 1))


def study(seed):
    model, kind = random_search(seed)
    analysis = Analysis(model)
    default, asymptotic = limitscan.cls_limit(model), limitscan.cls_limit(model, calculator="asymptotic")
    precise = limitscan.cls_limit(model, **PRECISE)
    other = "hybrid" if precise.nuisances == "frequentist" else "frequentist"
    try:
        kinds_differ = miss(limitscan.cls_limit(model, calculator="toys", nuisances=other, precision=0.03), precise)
    except limitscan.FitError:  # hybrid toys refuse overwhelming systematics
        kinds_differ = np.nan
    return {
        "seed": seed,
        "kind": kind,
        "calculator": default.calculator,
        "fewest events": analysis.likelihood.background.min(),
        "effective events": choice.effective_events(analysis, asymptotic.expected[2]),
        "constraint left": choice.constraint_left(analysis),
        "default": miss(default, precise),
        "asymptotic": miss(asymptotic, precise),
        "hybrid against frequentist": kinds_differ,
    }


def report(table, by, column):
    print(f"\nDistance from precise toys: {column}")
    print(table.groupby(by, observed=True)[column].agg(["count", "median", "max"]).round(3).to_string())


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(pool.map(study, range(2000, 2000 + int(sys.argv[1] if sys.argv[1:] else 300))))
    report(table, pd.cut(table["effective events"], [0, 1, 3, 10, 30, 100, np.inf]), "asymptotic")
    report(table, pd.cut(table["constraint left"], [0, 0.5, 0.9, np.inf]), "hybrid against frequentist")
    report(table, ["kind", "calculator"], "default")
    print("\nWith 100 events in every bin:", table[table["fewest events"] >= 100].calculator.value_counts().to_dict())
    print("More than 10% off:", table[table.default > 0.1].seed.tolist())
