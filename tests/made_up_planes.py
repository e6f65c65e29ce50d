"""Made-up planes whose excluded regions are known, and scans of them with and without refinement."""

from itertools import product

import numpy as np
from made_up_runs import limit_rows, make_run
from matplotlib.path import Path

from limitscan.outputs.exclusions.mesh import pieces
from limitscan.outputs.exclusions.refinement import next_points
from limitscan.outputs.findings import Findings
from limitscan.outputs.run import FinishedRun

SIDE = 1000.0


def bump(x, y, at, width):
    return np.exp(-((x - at[0]) ** 2 + (y - at[1]) ** 2) / (2 * width**2))


def reach(x, y):
    return 4 * (0.75 - np.hypot(x, 1.2 * y))


# ln(theory / limit), for both masses from 0 to 1. The last three exist only below the diagonal.
PLANES = {
    "slanting island": lambda x, y: np.log(
        0.03 + 5 * np.exp(-(((x + y - 1) / 0.45) ** 2) - ((x - y - 0.1) / 0.16) ** 2)
    ),
    "island": lambda x, y: np.log(0.05 + 4 * bump(x, y, (0.55, 0.45), 0.14)),
    "two islands": lambda x, y: np.log(0.1 + 3 * bump(x, y, (0.3, 0.3), 0.11) + 2 * bump(x, y, (0.72, 0.68), 0.1)),
    "ring": lambda x, y: 1 - 9 * np.abs(np.hypot(x - 0.5, y - 0.5) - 0.28),
    "hole": lambda x, y: reach(x, y) - 3 * bump(x, y, (0.28, 0.22), 0.09),
    "notch": lambda x, y: reach(x, y) - 2.2 * np.exp(-(((x - 0.42) / 0.07) ** 2)) * y / 0.4,
    "ripples": lambda x, y: reach(x, y) + 0.3 * np.sin(14 * x) * np.cos(11 * y),
    "diagonal edge": lambda x, y: 5 * (0.8 - x) + 2 * np.log(0.02 + np.tanh((x - y) / 0.25)),
    "diagonal notch": lambda x, y: 4 * (0.85 - x) - 2.5 * np.exp(-(((x - y - 0.25) / 0.08) ** 2)),
    "two regions": lambda x, y: np.maximum(5 * (0.8 - x) - 9 * y**2 - 0.5, 1.2 - 12 * np.abs(x - y - 0.06) - 1.5 * x),
}
TRIANGULAR = list(PLANES)[-3:]


def regular(name, count):
    steps = np.linspace(0, SIDE, count)
    return [(x, y) for x, y in product(steps, steps) if y <= x or name not in TRIANGULAR]


def run_of(folder, margin, points, listed=None, axes=("m1", "m2"), **presentation):
    """Write the run of a scan at these points, of which those after the first `listed` were added."""
    columns = dict(zip(axes, np.transpose(points), strict=True))
    limits = limit_rows(columns, np.exp(-margin(*columns.values())))
    return make_run(folder, columns, limits, added=list(range(listed or len(points), len(points))), **presentation)


def rounds(folder, margin, points, refine, axes=("m1", "m2")):
    """Yield the points after each round of refinement, when `folder` holds their run."""
    listed, more = len(points), True
    while more:
        run_of(folder, margin, points, listed, axes)
        yield points
        more = next_points(folder, refine)
        points = [*points, *(tuple(float(point[axis]) for axis in axes) for point in more)]


def in_gev(name):
    return lambda x, y: PLANES[name](x / SIDE, y / SIDE)


def is_excluded(folder, probes):
    area = Findings(FinishedRun(folder)).exclusions[0].area("observed")
    return sum((Path(outline).contains_points(probes) * 1 for outline in pieces(area)), np.zeros(len(probes))) % 2 == 1


def overlap(folder, name):
    """Return the intersection over the union of the drawn and the true excluded area."""
    probes = np.random.default_rng(1).uniform(0, SIDE, (40_000, 2))
    probes = probes[probes[:, 1] < probes[:, 0]] if name in TRIANGULAR else probes
    drawn, true = is_excluded(folder, probes), in_gev(name)(*probes.T) > 0
    return (drawn & true).sum() / (drawn | true).sum()
