"""Write a made-up template datacard of any size, with autoMCStats, for benchmarks.

    python scripts/benchmarks/large_card.py FOLDER [BINS] [CHANNELS]

From Python, `write_card` returns the path of a config whose `limitscan.load(path).model()` is the model.
"""

import sys
from pathlib import Path

import numpy as np
import uproot


def write_card(
    folder: Path,
    *,
    bins: int = 2000,
    channels: int = 4,
    processes: int = 10,
    systematics: int = 300,
    weight: float = 0.005,
    seed: int = 1,
) -> Path:
    """Write card.txt, shapes.root and scan.yaml. Half the systematics are shapes; each acts on 1 column in 5.

    `weight` is that of a simulated event. Where `bins * weight` is in the hundreds, a fit gains by pulling the
    normalisations several sigma, since autoMCStats' widths grow with them, and takes many more steps.
    """
    random = np.random.default_rng(seed)
    x = (np.arange(bins // channels) + 0.5) / (bins // channels)
    columns = [(f"region{c}", f"process{p}", p) for c in range(channels) for p in range(processes)]
    kinds = {f"nuisance{k}": "shape" if k % 2 else "lnN" for k in range(systematics)}
    entries: dict[str, list[str]] = {name: [] for name in kinds}
    totals = {channel: np.zeros_like(x) for channel, _, _ in columns}
    folder.mkdir(parents=True, exist_ok=True)
    with uproot.recreate(folder / "shapes.root") as file:
        for channel, process, number in columns:
            yields = _background(x, random) if number else 3 * np.exp(-0.5 * ((x - 0.6) / 0.05) ** 2) + 1e-3
            totals[channel] += yields if number else 0
            histograms = {process: _histogram(yields, yields * weight)}
            for name, kind in kinds.items():
                acts = random.random() < 0.2
                entries[name].append(
                    "-" if not acts else "1" if kind == "shape" else f"{random.uniform(1.01, 1.05):.3f}"
                )
                if acts and kind == "shape":
                    change = random.uniform(0.01, 0.05) * np.cos(random.uniform(0, 8) * x + random.uniform(0, 6))
                    histograms[f"{process}_{name}Up"] = _histogram(yields * (1 + change))
                    histograms[f"{process}_{name}Down"] = _histogram(yields * (1 - 0.9 * change))
            file.update({f"{channel}/{name}": histogram for name, histogram in histograms.items()})
        for channel, total in totals.items():
            file[f"{channel}/data_obs"] = _histogram(random.poisson(total).astype(float))
    lines = [
        "Made-up data, for benchmarks",
        "shapes * * shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC",
        "bin " + " ".join(totals),
        "observation" + " -1" * channels,
        *(f"{key} {' '.join(str(c[i]) for c in columns)}" for i, key in enumerate(["bin", "process", "process"])),
        "rate" + " -1" * len(columns),
        *(f"{name} {kind} {' '.join(entries[name])}" for name, kind in kinds.items()),
        "* autoMCStats 10",
    ]
    (folder / "card.txt").write_text("\n".join(lines) + "\n")
    config = folder / "scan.yaml"
    config.write_text("channels: {large: {datacard: card.txt}}\nmethods: {cls: {calculator: asymptotic}}\n")
    return config


def _background(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return random.uniform(20, 200) * np.exp(-random.uniform(3, 6) * x - 6 * x**8)


def _histogram(values: np.ndarray, variances: np.ndarray | None = None) -> object:
    axis = uproot.writing.identify.to_TAxis("xaxis", "", len(values), 0.0, 1.0)
    squares = None if variances is None else np.pad(variances, 1)
    return uproot.writing.identify.to_TH1x(None, "", np.pad(values, 1), 0.0, 0.0, 0.0, 0.0, 0.0, squares, axis)


if __name__ == "__main__":
    sizes = dict(zip(("bins", "channels"), map(int, sys.argv[2:]), strict=False))
    print(write_card(Path(sys.argv[1]), **sizes))
