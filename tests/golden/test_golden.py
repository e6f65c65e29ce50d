"""Each method gives the numbers that were frozen for its `version`, which is part of every stored result's key.

If a change moves them, raise the version in `METHODS` and run this file with Python. That freezes the new ones, and
never replaces a version that the file already has. Whether the numbers are right is for the other tests to say.
"""

import json
from pathlib import Path

import pytest

import limitscan
from limitscan.config.methods import METHODS
from limitscan.dispatch import compute_with_keywords

FROZEN = Path(__file__).with_name("results.json")


def counts(observed, signal, background, on_background=None, on_signal=None):
    return {
        "observed": observed,
        "signal": {"yields": signal, "uncertainties": on_signal or {}},
        "backgrounds": {"b": {"yields": background, "uncertainties": on_background or {}}},
    }


# Made up.
ONE_SIDED = {"model": {"up": [905, 356, 135], "down": [916, 369, 147]}}
CHANNELS = {
    "one count": counts(4, 2, 2.5),
    "three counts": counts([5, 1, 1], [0.5, 1, 1], [3.2, 1.1, 0.2]),
    "few events": counts(6, 2, 3.3, {"norm": "30%"}, {"eff": "10%"}),
    "many events": counts([918, 337, 174], [5, 15, 20], [900, 400, 150], ONE_SIDED | {"norm": "2%"}),
    "interference": counts(103, 50, 100, {"norm": "2%"}) | {"interference": -100},
    "peak": {
        "edges": {"from": 100, "to": 124, "step": 2},
        "observed": [205, 181, 177, 160, 149, 171, 166, 120, 119, 104, 99, 95],
        "signal": {"shape": "gaussian", "position": 111, "width": 1.5, "scale_uncertainties": {"scale": "1%"}},
        "backgrounds": {"b": {"shape": "exponential"}},
    },
    "events": {
        "range": [0, 10],
        "observed": {"events": [0.3, 0.4, 0.9, 2.2, 4.4, 5.3]},
        "signal": {"shape": "gaussian", "position": 3, "width": 2},
        "backgrounds": {},
    },
    "two signals": {"observed": [9, 4], "signals": {"a": [5, 1], "c": [2, 4]}, "backgrounds": {"b": [3, 2]}},
}
FORMULAE, TOYS = {"calculator": "asymptotic"}, {"calculator": "toys", "precision": 0.05}
LIMITS = [("one count", {}), ("three counts", {}), ("few events", TOYS), ("many events", FORMULAE)]
PAIR = {"baseline": "a", "alternative": "c"}
CASES = {
    "cls": [
        *LIMITS,
        ("few events", TOYS | {"nuisances": "hybrid"}),
        ("few events", TOYS | {"nuisances": "frequentist"}),
        ("interference", FORMULAE),
        ("peak", FORMULAE),
    ],
    "fc": LIMITS,
    "classical": [(name, settings | {"side": "central", "cl": 0.68}) for name, settings in LIMITS],
    "bayes": LIMITS,
    "profile_likelihood": [("many events", {}), ("peak", {"side": "central"})],
    "optimum_interval": [("events", {}), ("events", {"most_events": 0})],
    "discovery": [*LIMITS, ("peak", FORMULAE)],
    "two_hypotheses": [("two signals", PAIR | settings) for settings in ({}, FORMULAE, TOYS)],
    "model_independent": [("three counts", {}), ("few events", TOYS)],
    "confidence_region": [("many events", {}), ("few events", {"precision": 0.02}), ("interference", FORMULAE)],
    "diagnostics": [("many events", {}), ("peak", {})],
    "coverage": [("few events", {"toys": 250, "precision": 0.05})],
    "f_test": [("peak", {})],
    "bias": [("peak", {"generate": {"shape": "power_law"}, "toys": 50})],
}


def numbers(method):
    """Return the numbers in the method's own table, by case and column."""
    found = {}
    for index, (name, settings) in enumerate(CASES[method]):
        model = limitscan.load({"channels": {"c": CHANNELS[name]}}).model()
        tables = compute_with_keywords(method, model, **settings).tables()
        for column, cells in (
            tables.get("f_test_orders") or tables.get("intervals") or tables[METHODS[method].table]
        ).items():
            if isinstance(cells[0], float):
                found[f"{index} {name}: {column}"] = [float(f"{cell:.6g}") for cell in cells if cell is not None]
    return found


@pytest.mark.parametrize("method", METHODS)
def test_a_version_has_one_set_of_numbers(method):
    frozen, found = json.loads(FROZEN.read_text())[f"{method} {METHODS[method].version}"], numbers(method)
    assert found.keys() == frozen.keys()
    for key, cells in frozen.items():
        # An error is the spread of few numbers, which another processor's last digits can reorder.
        assert found[key] == pytest.approx(cells, rel=0.05 if key.endswith("error") else 1e-3, abs=1e-6), key


if __name__ == "__main__":
    old = json.loads(FROZEN.read_text()) if FROZEN.exists() else {}
    keys = {method: f"{method} {entry.version}" for method, entry in METHODS.items()}
    lines = (
        f'"{key}": ' + json.dumps(old.get(key) or numbers(method)).replace("], ", "],\n  ")
        for method, key in keys.items()
    )
    FROZEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
