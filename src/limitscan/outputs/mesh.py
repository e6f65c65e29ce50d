"""Values at scattered points as a surface over their convex hull, and its contours."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.tri import Triangulation, UniformTriRefiner

from limitscan.outputs.slices import Slice

_MOST_VERTICES = 12_000
_MOST_SMOOTHED = 1_500  # with more points than this, flat triangles look smooth and radial functions cost too much
_DEEPEST_MARGIN = 7.0  # a limit 1,000 times off the theory says no more about the contour than one further off


class Mesh:
    """Triangles that fill the hull of some of a plane's points, and nothing beyond it.

    A surface is a sum of linear radial basis functions, f(x) = c + Σ w_i |x - x_i| with Σ w_i = 0. It passes through
    every value and, unlike a cubic, hardly overshoots. This is SciPy's `RBFInterpolator(kernel="linear")`, whose
    import takes longer than all the contours of a usual scan.
    """

    def __init__(self, plane: Slice, used: np.ndarray) -> None:
        self._plane = plane
        self.points = plane.points[used]
        scaled = np.column_stack([plane.scaled(name)[used] for name in plane.view.drawn])
        # A grid's steps become 1 along both axes. Stretched cells would give contours a ripple.
        steps = np.array([len(np.unique(column)) - 1 for column in scaled.T])
        is_grid = len(scaled) > 0.9 * np.prod(steps + 1)
        self._origin, self._extent = scaled.min(axis=0), np.ptp(scaled, axis=0) / (steps if is_grid else 1)
        x, y = ((scaled - self._origin) / self._extent).T
        self._triangles = self._coarse = Triangulation(x, y)
        self._distances = None
        if len(x) <= _MOST_SMOOTHED:
            halvings = min(4, int(np.log(_MOST_VERTICES / len(x)) / np.log(4)))
            self._triangles = UniformTriRefiner(self._triangles).refine_triangulation(subdiv=halvings)
            self._distances = _distances(self._triangles.x, self._triangles.y, x, y)
            self._inverse = np.linalg.inv(np.block([[_distances(x, y, x, y), x[:, None] ** 0], [x**0, 0]]))

    def surface(self, values: np.ndarray) -> np.ndarray:
        """Return the values at the vertices, given finite values at `points`."""
        if self._distances is None:
            return values
        *weights, constant = self._inverse @ np.append(values, 0)
        return self._distances @ weights + constant

    def triangulation(self, hidden: np.ndarray) -> Triangulation:
        """Return the triangles in the plane's own coordinates, without those around the `hidden` points."""
        if self._distances is not None:
            hidden = hidden[self._distances.argmin(axis=1)]
        x, y = self._unscaled(np.column_stack([self._triangles.x, self._triangles.y])).T
        corners = self._triangles.triangles
        return Triangulation(x, y, corners, mask=hidden[corners].any(axis=1))

    def sides(self) -> np.ndarray:
        """Return the two ends of each side of the hull."""
        triangle, corner = np.nonzero(self._coarse.neighbors == -1)
        ends = self._coarse.triangles[triangle[:, None], np.column_stack([corner, (corner + 1) % 3])]
        sides = np.stack([self._coarse.x[ends], self._coarse.y[ends]], axis=-1)
        return self._unscaled(sides.reshape(-1, 2)).reshape(-1, 2, 2)

    def lines(self, margin: np.ndarray) -> list[np.ndarray]:
        """Return the lines on which the run's `margin` is zero. Along each, the excluded side is on the left."""
        path = self._contour(_scratch_axes().tricontour, margin, [0.0])
        return [self._unscaled(line) for line in pieces(path) if len(line) > 1]

    def area(self, margin: np.ndarray) -> Path:
        """Return the outline of the area in which the run's `margin` is positive."""
        path = self._contour(_scratch_axes().tricontourf, margin, [0.0, 2 * _DEEPEST_MARGIN])
        return Path(self._unscaled(np.asarray(path.vertices)), path.codes)

    def _contour(self, trace: Any, margin: np.ndarray, levels: list[float]) -> Path:
        values = np.clip(np.nan_to_num(margin[self.points], nan=-np.inf), -_DEEPEST_MARGIN, _DEEPEST_MARGIN)
        # An overshoot must not invent an exclusion, or a hole in one.
        contours = trace(
            self._triangles, np.clip(self.surface(values), values.min(), values.max()), levels=levels, colors="k"
        )
        contours.remove()
        return contours.get_paths()[0]

    def _unscaled(self, unit: np.ndarray) -> np.ndarray:
        scaled = (self._origin + unit * self._extent).T
        names = self._plane.view.drawn
        return np.column_stack([self._plane.unscaled(name, row) for name, row in zip(names, scaled, strict=True)])


def pieces(path: Path) -> list[np.ndarray]:
    """Return the vertices of each separate line of a path."""
    starts = np.flatnonzero(np.asarray(path.codes) == Path.MOVETO)
    return np.split(np.asarray(path.vertices), starts)[1:]


def _distances(x: np.ndarray, y: np.ndarray, to_x: np.ndarray, to_y: np.ndarray) -> np.ndarray:
    return np.sqrt((x[:, None] - to_x) ** 2 + (y[:, None] - to_y) ** 2)


@cache
def _scratch_axes() -> Axes:
    """Matplotlib traces contours on triangles only through axes."""
    return Figure().add_subplot()
