"""Where along one axis a curve needs more points. Places are shares of the axis."""

from collections.abc import Iterator
from math import log

import numpy as np

from limitscan.outputs.exclusions.ranges import curved_crossing

NEAR = log(3)  # a curve that comes this close to the threshold may cross it between the points
FLAT = 0.03  # of the margin: a dip that is no deeper than this has been resolved
_BENT = 0.25  # of the margin: a point this far off the line between its neighbours may be the flank of a dip


def _crossings(x: np.ndarray, margin: np.ndarray, tolerance: float) -> Iterator[tuple[float, float, bool]]:
    widths = np.diff(x)
    for left in np.flatnonzero(np.diff(margin > 0) & (widths > 1.001 * tolerance)).tolist():
        width, middle = widths[left], (x[left] + x[left + 1]) / 2
        closest = widths[max(left - 1, 0) : left + 2].min()
        is_finite = np.isfinite(margin[left : left + 2]).all()
        if is_finite:
            # Once a point has been put close, the estimate is good enough to try a point on either side of it.
            inside = np.clip(curved_crossing(x, margin, left), x[left] + tolerance / 100, x[left + 1] - tolerance / 100)
            yield width, inside, closest < width / 2 or width < 4 * tolerance
        # Two points side by side have missed it. Halving finds even a step.
        if not is_finite or (closest <= 1.001 * tolerance and width > 4 * tolerance):
            yield width, middle, False


def _dips(x: np.ndarray, margin: np.ndarray, tolerance: float) -> Iterator[tuple[float, float, bool]]:
    for i in range(1, len(x) - 1):
        three, places = margin[i - 1 : i + 2], x[i - 1 : i + 2]
        distances = np.abs(three)
        if len(set(three > 0)) > 1 or distances.min() > NEAR:
            continue
        closest = i - 1 + int(distances.argmin())
        if len(set(margin[max(closest - 1, 0) : closest + 2] > 0)) > 1:
            continue  # the curve is on its way to a crossing that is known
        if closest == i:
            is_doubtful = distances.max() > (1 + FLAT) * distances[1]
        else:
            straight = np.interp(places[1], places[::2], distances[::2])
            is_doubtful = np.isfinite(distances).all() and abs(distances[1] - straight) > _BENT * distances[1]
        for low, high, ends in ((*places[:2], distances[:2]), (*places[1:], distances[1:])):
            if is_doubtful and high - low > 1.001 * tolerance and ends.min() <= NEAR:
                yield (high - low) / 2, (low + high) / 2, False


def wanted_on_line(x: np.ndarray, margin: np.ndarray, tolerance: float) -> Iterator[tuple[float, float, bool]]:
    """Yield how far off an edge may be, the place that would tell, and whether it needs a point on either side.

    An edge is known once an excluded and an allowed point lie within the tolerance.
    """
    known = ~np.isnan(margin)
    yield from _crossings(x[known], margin[known], tolerance)
    yield from _dips(x[known], margin[known], tolerance)
