"""Made-up models with any number of nuisance parameters, each acting on few bins. A writer returns its channel."""

import json

import numpy as np

_SHARED, _OWN = 10, 10  # parameters of a combination: of all channels, and of each


def _normsys(rng, name):
    size = rng.uniform(1.02, 1.1)
    return {"name": name, "type": "normsys", "data": {"hi": size, "lo": 1 / size}}


def _histosys(name, yields, change):
    varied = {"hi_data": list(yields * (1 + change)), "lo_data": list(yields * (1 - 0.9 * change))}
    return {"name": name, "type": "histosys", "data": varied}


def _workspace(rng, folder, channels):
    """Write channels, given as a signal, a background and the background's modifiers."""
    strength = [{"name": "mu", "type": "normfactor", "data": None}]
    workspace = {"channels": [], "observations": [], "version": "1.0.0"}
    for index, (signal, background, modifiers) in enumerate(channels):
        samples = [
            {"name": "signal", "data": list(signal), "modifiers": strength},
            {"name": "background", "data": list(background), "modifiers": modifiers},
        ]
        workspace["channels"].append({"name": f"channel{index}", "samples": samples})
        workspace["observations"].append({"name": f"channel{index}", "data": rng.poisson(background).tolist()})
    workspace["measurements"] = [{"name": "search", "config": {"poi": "mu", "parameters": []}}]
    (folder / "workspace.json").write_text(json.dumps(workspace))
    return {"histfactory": "workspace.json"}


def combination(rng, folder, count):
    """Channels of five bins, each with ten parameters of its own. Ten more are shared by all."""
    channels = []
    for index in range((count - _SHARED) // _OWN):
        background = np.geomspace(rng.uniform(50, 200), rng.uniform(2, 10), 5)
        modifiers = [_normsys(rng, f"shared{k}") for k in range(_SHARED)]
        for k in range(_OWN // 2):
            modifiers.append(_normsys(rng, f"norm{index}_{k}"))
            modifiers.append(_histosys(f"shape{index}_{k}", background, rng.normal(0, 0.04, 5)))
        channels.append((rng.uniform(0, 1) * np.linspace(0.1, 2, 5), background, modifiers))
    return _workspace(rng, folder, channels)


def long_channel(rng, folder, count):
    """One channel with a bin for every three shape uncertainties, each of which moves four neighbouring bins."""
    bins = count // 3
    background, modifiers = np.geomspace(200, 5, bins), []
    for k in range(count):
        change, first = np.zeros(bins), rng.integers(bins - 3)
        change[first : first + 4] = rng.normal(0, 0.04, 4)
        modifiers.append(_histosys(f"shape{k}", background, change))
    return _workspace(rng, folder, [(np.linspace(0.1, 2, bins), background, modifiers)])


def scattered(rng, folder, count):
    """A counting card with a bin for every three lnN, each of which acts on three bins chosen at random."""
    names, background = [f"bin{index}" for index in range(count // 3)], rng.uniform(5, 200, count // 3)
    lines = [
        "Made-up data, for benchmarks",
        "bin " + " ".join(names),
        "observation " + " ".join(map(str, rng.poisson(background))),
        "bin " + " ".join(names * 2),
        "process" + " signal" * len(names) + " background" * len(names),
        "process" + " 0" * len(names) + " 1" * len(names),
        "rate " + " ".join(f"{rate:.3f}" for rate in [*rng.uniform(0.1, 2, len(names)), *background]),
    ]
    for k in range(count):
        entries = ["-"] * 2 * len(names)
        for index in rng.choice(len(names), 3, replace=False):
            entries[len(names) + index] = f"{rng.uniform(1.02, 1.1):.3f}"
        lines.append(f"nuisance{k} lnN {' '.join(entries)}")
    (folder / "card.txt").write_text("\n".join(lines) + "\n")
    return {"datacard": "card.txt"}


FORMS = {"many small channels": combination, "one long channel": long_channel, "lnN on random bins": scattered}
