"""Write the made-up tables of the example, config/config.yaml. Run from the repository's root."""

import csv
from pathlib import Path

import numpy as np
from scipy.special import ndtr

LUMINOSITY = 139  # fb⁻¹
EDGES = np.round(np.geomspace(400, 4500, 21), -1)  # GeV
MASSES = range(500, 3501, 100)
EFFICIENCY = {"ee": 0.68, "mumu": 0.45}
RESOLUTION = {"ee": (0.050, 0.0), "mumu": (0.055, 0.015)}  # relative: a constant, and a term for each TeV


def write(name, header, rows):
    with Path("config", name).open("w", newline="") as file:
        file.write("# Made-up numbers for the limitscan example. They describe no real measurement.\n")
        cells = ([f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row] for row in rows)
        csv.writer(file, lineterminator="\n").writerows([header, *cells])


def falling(events, power):
    """Return a spectrum that has `events` above 400 GeV."""
    return -np.diff(events * (EDGES / 400) ** -power * ((13000 - EDGES) / 12600) ** 14)


def spectrum_rows(random):
    for channel, efficiency in EFFICIENCY.items():
        drell_yan, top = falling(16000 * efficiency, 3.4), falling(3500 * efficiency, 5.2)
        up, down = (falling(16000 * efficiency, 3.4 + change) for change in (-0.05, 0.05))
        observed = random.poisson(drell_yan + top)
        for i in range(len(observed)):
            edges = int(EDGES[i]), int(EDGES[i + 1])
            yield channel, i + 1, *edges, observed[i], drell_yan[i], up[i], down[i], top[i]


def signal_rows():
    for mass in MASSES:
        columns = []
        for channel, (constant, per_tev) in RESOLUTION.items():
            shape = np.diff(ndtr((EDGES / mass - 1) / (constant + per_tev * mass / 1000)))
            columns.append(np.round(LUMINOSITY * EFFICIENCY[channel] * shape, 3))
        yield from ((mass, i + 1, *yields) for i, yields in enumerate(zip(*columns, strict=True)))


header = ["channel", "bin", "low [GeV]", "high [GeV]", "data", "drell_yan", "pdf_up", "pdf_down", "top"]
write("spectrum.csv", header, spectrum_rows(np.random.default_rng(7)))
write("signal.csv", ["mass", "bin", "ee", "mumu"], signal_rows())
theory = ((mass, 60 * (mass / 500) ** -3 * np.exp((500 - mass) / 900)) for mass in range(500, 4001, 250))
write("theory.csv", ["mass", "cross_section"], theory)
