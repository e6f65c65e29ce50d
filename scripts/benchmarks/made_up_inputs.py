"""A small and a large input in every format, drawn from a seed. All of it is made up."""

import json

import numpy as np
from large_card import write_card


def _falling(rng, bins):
    background = np.geomspace(rng.uniform(30, 90), rng.uniform(0.3, 1), bins)
    centre = np.linspace(0, 1, bins)
    return background, {name: np.exp(-(((centre - at) / 0.15) ** 2)) for name, at in (("a", 0.8), ("b", 0.6))}


def _variations(rng, yields, count):
    shifts = rng.normal(0, 0.02, (count, 1)) * np.cos(rng.uniform(0, 6, (count, 1)) * np.linspace(0, 1, len(yields)))
    return {f"shape{k}": (list(yields * (1 + shift)), list(yields * (1 - shift))) for k, shift in enumerate(shifts)}


def counts(rng, folder, bins):
    background = rng.uniform(0.5, 3, bins)
    signals = {name: list(rng.uniform(0.5, 2, bins)) for name in "ab"}
    return {"observed": rng.poisson(background).tolist(), "signals": signals, "backgrounds": {"c": list(background)}}


def typed(rng, folder, bins):
    background, signals = _falling(rng, bins)
    shapes = {name: {"up": up, "down": down} for name, (up, down) in _variations(rng, background, bins // 5).items()}
    sample = {"yields": list(background), "mc_errors": list(0.05 * background), "uncertainties": shapes | {"n": "10%"}}
    signals = {name: list(yields) for name, yields in signals.items()}
    return {"observed": rng.poisson(background).tolist(), "signals": signals, "backgrounds": {"c": sample}}


def histfactory(rng, folder, bins):
    background, signals = _falling(rng, bins)
    modifiers = [{"name": "stat", "type": "staterror", "data": list(0.05 * background)}]
    for name, (up, down) in _variations(rng, background, bins // 2).items():
        modifiers.append({"name": name, "type": "histosys", "data": {"hi_data": up, "lo_data": down}})
        modifiers.append({"name": name, "type": "normsys", "data": {"hi": rng.uniform(1, 1.03), "lo": 0.98}})
    strength = [{"name": "mu", "type": "normfactor", "data": None}]
    samples = [{"name": name, "data": list(yields), "modifiers": strength} for name, yields in signals.items()]
    workspace = {
        "channels": [
            {"name": "sr", "samples": [*samples, {"name": "c", "data": list(background), "modifiers": modifiers}]}
        ],
        "observations": [{"name": "sr", "data": rng.poisson(background).tolist()}],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    (folder / "workspace.json").write_text(json.dumps(workspace))
    return {"histfactory": "workspace.json"}


def datacard(rng, folder, bins):
    sizes = {"channels": 2, "processes": 4, "systematics": 20} if bins < 1000 else {}
    write_card(folder, bins=bins, seed=int(rng.integers(1 << 30)), **sizes)
    return {"datacard": "card.txt"}


_PEAK = {
    "signal": {"shape": "gaussian", "position": 140, "width": 2, "yields": 10, "scale_uncertainties": {"e": "0.3%"}},
    "backgrounds": {"c": {"shape": "exponential"}},
}


def spectrum(rng, folder, bins):
    observed = np.histogram(100 + rng.exponential(40, 20 * bins), bins, (100, 180))[0]
    return {"edges": {"from": 100, "to": 180, "count": bins + 1}, "observed": observed.tolist(), **_PEAK}


def events(rng, folder, count):
    np.savetxt(folder / "events.csv", 100 + rng.exponential(40, count), header="m", comments="")
    return {"range": [100, 180], "observed": {"events": {"table": "events.csv", "column": "m"}}, **_PEAK}


def gaussian(rng, folder, count):
    correlation = 0.4 ** np.abs(np.subtract.outer(range(count), range(count)))
    observed = rng.multivariate_normal(np.zeros(count), correlation)
    return {"observed": list(observed), "covariance": correlation.tolist(), "signal": list(rng.uniform(0, 1, count))}


# By format: the writer, and its small and its large size.
FORMATS = {
    "counts, bins": (counts, 1, 3),
    "typed, bins": (typed, 10, 500),
    "HistFactory, bins": (histfactory, 10, 200),
    "datacard, bins": (datacard, 20, 2000),
    "spectrum, bins": (spectrum, 40, 2000),
    "unbinned, events": (events, 200, 100_000),
    "Gaussian, values": (gaussian, 3, 300),
}
