"""Where further minima can lie: in each stretch of a parameter's range along which the prediction keeps its direction.

Data are closest to a nearly straight piece of a curve at one place only. So the lowest minimum is the lowest of one fit
in each stretch. Such curves come from a peak's position or width, and from formulas that turn, as interference does.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from math import inf, log

import numpy as np

from limitscan.fitting.kernels.search import Stretches
from limitscan.likelihood.arrays import GAUSSIAN, UNCONSTRAINED
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.dependence import turning
from limitscan.model.spec import Array, Mask

_SAME_WAY = 0.3  # the cosine between two directions in one stretch
_SAME_SIZE, _FADED = 2.5, 0.05  # a peak that leaves the range keeps its direction, and fades to this share
_REACH, _FAR = 4.5, 8.5  # typical steps to either side
_MOST_PROBES = 1025
_ROUNDING = 1e-7  # in standard deviations
_LARGE = 1.0  # in standard deviations: a systematic that moves the data less makes no deep valley
_SLIGHT = 0.1  # standard deviations of the data for each of the parameter, squared
_PER_DECADE = 14  # values of mu


def moves(likelihood: Likelihood, slot: int, values: Sequence[float] | Array) -> Array:
    """Return how the rows' means change from each value of a parameter to the next, in standard deviations."""
    x = np.tile(likelihood.nominal(3 * likelihood.unit if likelihood.has_signal else 0.0), (len(values), 1))
    x[:, slot] = values
    rows = likelihood.rows
    spread = np.where(
        rows.sigma > 0, rows.sigma, np.sqrt(np.abs(likelihood.background) + rows.weight / rows.weight.sum())
    )
    with np.errstate(all="ignore"):
        steps = np.diff(likelihood.expected(x), axis=0) * rows.weight / spread
    return np.where((np.abs(steps) > _ROUNDING) & (np.abs(steps) < 1e100), steps, 0.0)


def _turns(steps: Array, most_change: float = inf) -> list[int]:
    """Return the steps at which a new stretch starts: the direction is another, or the size by `most_change` times."""
    lengths = np.linalg.norm(steps, axis=1)
    sizes = np.log(lengths + _FADED * lengths.max() + _ROUNDING)
    starts: list[int] = []
    for index in np.flatnonzero(lengths).tolist():
        first = starts[-1] if starts else index
        has_turned = steps[index] @ steps[first] < _SAME_WAY * lengths[index] * lengths[first]
        if not starts or has_turned or abs(sizes[index] - sizes[first]) > log(most_change):
            starts.append(index)
    return starts[1:]


@lru_cache(maxsize=2)
def mu_grid(likelihood: Likelihood) -> Array:
    """Return values that resolve a prediction that is not linear in mu, up to where it turns no more or is used up."""
    grid = likelihood.unit * np.geomspace(1e-2, 1e12, 14 * _PER_DECADE + 1)
    top = max([100 * likelihood.unit, *(10 * grid[_turns(moves(likelihood, likelihood.mu_index, grid))])])
    counted = likelihood.rows.sigma == 0

    def are_defined(mu: Array) -> Mask:
        yields = likelihood.expected(np.array([likelihood.nominal(one) for one in mu]))
        return (np.isfinite(yields) & ((yields >= 0) | ~counted)).sum(axis=1) == len(counted)

    last = max(np.flatnonzero(are_defined(grid) & (grid <= top)), default=1)
    if grid[last] * 1.2 >= top:
        return grid[: last + 1]
    # Much can happen just before a yield is used up, as where r (1 - r) passes through 0.
    further = np.linspace(grid[last], grid[min(last + 1, len(grid) - 1)], 2000)[1:-1]
    return np.append(grid[: last + 1], further[are_defined(further)][-2:-1])


def stretch_edges(likelihood: Likelihood, slot: int) -> Array:
    """Return the first value that was probed, those at which the prediction has turned, and the last."""
    parameters, count = likelihood.parameters, 33
    if slot == likelihood.mu_index:
        values = mu_grid(likelihood)
        # The prediction is stationary at a turn, where a fit would come to rest. So that gets a stretch of its own.
        around = [index + side for index in _turns(moves(likelihood, slot, values)) for side in (-1, 1)]
        return values[sorted({0, *around, len(values) - 1})]
    ends = parameters.init[slot] + np.array([-_FAR, -_REACH, _REACH, _FAR]) * parameters.step[slot]
    far_below, low, high, far_above = ends.clip(parameters.low[slot], parameters.high[slot])
    while True:
        values = np.linspace(low, high, count)
        steps = moves(likelihood, slot, values)
        if 4 * len(turns := _turns(steps, _SAME_SIZE)) < count or count == _MOST_PROBES:
            break
        count = 2 * count - 1

    # The prediction's bend, times the data's residual, would have to outweigh a Gaussian constraint's curvature.
    if parameters.constraint[slot] == GAUSSIAN:
        bend = np.linalg.norm(np.diff(steps, axis=0), axis=1).max() / (values[1] - low) ** 2
        if bend * max(parameters.width[slot], parameters.width_below[slot]) ** 2 < _SLIGHT:
            return values[[0, -1]]

    def beyond(far: float) -> list[float]:
        """Return a further end if a peak has left the range there, and so hides any signal."""
        has_left = np.abs(moves(likelihood, slot, [far, far + values[1] - low])).max() < np.abs(steps).max() / 2
        return [far] if turns and has_left and far not in (low, high) else []

    return np.array([*beyond(far_below), *values[[0, *turns, -1]], *beyond(far_above)])


@lru_cache(maxsize=2)
def folds(likelihood: Likelihood) -> dict[int, list[float]]:
    """Return the slots along which the prediction turns, from the most on, with the values where it does."""
    found, names = {}, turning(likelihood.model)
    for slot in range(likelihood.mu_index):
        if likelihood.names[slot] in names and len(edges := stretch_edges(likelihood, slot)[1:-1]):
            found[slot] = (np.inf, edges.tolist())
        elif likelihood.parameters.low[slot] < 0 < likelihood.parameters.high[slot]:
            down, up = moves(likelihood, slot, [-1.0, 0.0, 1.0])
            if down @ up < 0 and (size := min(down @ down, up @ up)) > _LARGE**2:
                found[slot] = (size, [0.0])
    return {slot: found[slot][1] for slot in sorted(found, key=lambda slot: -found[slot][0])}


def _one_for_all(likelihood: Likelihood, slot: int, edges: Array) -> list[tuple[float, float, float]]:
    """Return the one stretch of a free parameter whose prediction only retraces a straight line, as a square's does."""
    steps = moves(likelihood, slot, edges)
    lengths = np.linalg.norm(steps, axis=1)
    along = steps @ steps[lengths.argmax()] / lengths.max()
    if likelihood.parameters.constraint[slot] != UNCONSTRAINED or (np.abs(along) < (1 - _ROUNDING) * lengths).any():
        return []
    places, init = np.append(0, along.cumsum()), likelihood.parameters.init[slot]
    first, last = sorted((int(places.argmin()), int(places.argmax())))
    if np.ptp(np.sign(along[first:last])) or not edges[first] < init < edges[last] or last - first < 2:
        return []
    return [(edges[first + 1] if first else -inf, edges[last - 1] if last < len(along) else inf, init)]


def stretches(likelihood: Likelihood) -> Stretches:
    found: list[tuple[float, float, float, float]] = []
    names = turning(likelihood.model)
    for slot in range(likelihood.mu_index) if names else ():
        if likelihood.names[slot] in names and len(edges := stretch_edges(likelihood, slot)) > 2:
            middles = (edges[1:] + edges[:-1]) / 2
            every = zip([-inf, *edges[1:-1]], [*edges[1:-1], inf], middles, strict=True)
            found += [(slot, low, high, x) for low, high, x in _one_for_all(likelihood, slot, edges) or every]
    if not likelihood.is_linear and likelihood.has_signal:
        # At mu = 0 a square has no slope and a root an infinite one, so 0 is a stretch of its own.
        slot, edges = likelihood.mu_index, stretch_edges(likelihood, likelihood.mu_index)
        bounds, middles = pairwise([1e-4 * edges[0], *edges[1:-1], inf]), np.sqrt(edges[1:] * edges[:-1])
        found += [(slot, 0.0, 0.0, 0.0), *((slot, *ends, x) for ends, x in zip(bounds, middles, strict=True))]
    slots, low, high, start = np.array(found, float).reshape(-1, 4).T.copy()
    return Stretches(slots.astype(np.uint32), low, high, start)
