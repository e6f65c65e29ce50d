"""Values at scattered points as a surface over their convex hull, and its contours."""

from collections.abc import Sequence
from functools import cache
from math import isqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.tri import Triangulation

from limitscan.outputs.exclusions.gaps import find_gaps
from limitscan.outputs.exclusions.subdivision import subdivide
from limitscan.outputs.slices import Slice

_MOST_VERTICES = 12_000
_MOST_CUTS = 16  # of a triangle's side
_MOST_SMOOTHED = 1_500  # with more points than this, flat triangles look smooth and radial functions cost too much
DEEPEST_MARGIN = 7.0  # a limit 1,000 times off the theory says no more about the contour than one further off
_NEVER = -1e6  # the margin within a gap, which puts a contour on its rim
_SLACK = 5.0  # k in `Mesh._bounded`. With less, the triangles show as kinks in the contours of usual scans


class Mesh:
    """Triangles that fill the hull of some of a plane's points, and nothing beyond it. Nothing is excluded in its gaps.

    A surface is a plane plus linear radial basis functions, f(x) = c + b·x + Σ w_i |x - x_i|, with Σ w_i = 0 and
    Σ w_i x_i = 0. It passes through every value and, unlike a cubic, hardly overshoots.
    """

    def __init__(self, plane: Slice, used: np.ndarray) -> None:
        from scipy.spatial import KDTree  # slow to import, and only planes need it

        self._plane = plane
        self.points = plane.points[used]
        scaled = np.column_stack([plane.scaled(name)[used] for name in plane.view.drawn])
        listed = scaled[plane.run.is_listed[self.points]]
        # A grid's steps become 1 along both axes. Stretched cells would give contours a ripple.
        steps = np.array([len(np.unique(column)) - 1 for column in listed.T])
        is_grid = len(listed) > 0.9 * np.prod(steps + 1) and steps.min() > 0
        self._origin, self._extent = scaled.min(axis=0), np.ptp(scaled, axis=0) / (steps if is_grid else 1)
        self.places = places = (scaled - self._origin) / self._extent
        self.coarse = self._within_the_scan(places)
        self.gaps = find_gaps(self.coarse, (listed - self._origin) / self._extent)
        self._is_smooth = len(places) <= _MOST_SMOOTHED
        cuts = min(_MOST_CUTS, isqrt(_MOST_VERTICES // len(places))) if self._is_smooth else 1
        self._fine = subdivide(self.coarse.triangles, max(cuts, 3) if self.gaps.triangles.any() else cuts)
        self.vertices = np.column_stack([self._fine.linear(column) for column in places.T])
        self._triangles = Triangulation(self.vertices[:, 0], self.vertices[:, 1], self._fine.triangles)
        tree = KDTree(places)
        self.spacing = float(np.median(tree.query(places, [2])[0]))
        self._nearest = tree.query(self.vertices)[1]  # the point that is nearest to each vertex
        self._in_gap = np.repeat(self.gaps.triangles, len(self._fine.triangles) // len(self.coarse.triangles))
        self._unknown = np.ones(len(self.vertices), bool)
        self._unknown[self._fine.triangles[~self._in_gap]] = False
        self._unknown[self._fine.weights.max(axis=1) == 1] = False

    def _within_the_scan(self, places: np.ndarray) -> Triangulation:
        """Return triangles between the points, and none in a bay that only a logarithmic axis makes in their edge.

        Those are the outer triangles that would be flat or turned over on linear axes.
        """
        triangles, points = Triangulation(*places.T), self.unscaled(places)
        while any(map(self._plane.is_log, self._plane.view.drawn)):
            one, other = (points[triangles.triangles[:, k]] - points[triangles.triangles[:, 0]] for k in (1, 2))
            ahead, behind = one[:, 0] * other[:, 1], one[:, 1] * other[:, 0]
            in_bay = (ahead - behind <= 1e-9 * (abs(ahead) + abs(behind))) & (triangles.neighbors == -1).any(axis=1)
            if in_bay.all() or not in_bay.any():
                break
            triangles = Triangulation(triangles.x, triangles.y, triangles.triangles[~in_bay])
        return triangles

    def surface(self, values: np.ndarray) -> np.ndarray:
        """Return the values at the vertices, given finite values at `points`. Many rows cost little more than one."""
        from scipy.interpolate import RBFInterpolator

        if not self._is_smooth:
            return np.apply_along_axis(self._fine.linear, -1, values)
        return RBFInterpolator(self.places, values.T, kernel="linear", degree=1)(self.vertices).T

    def _bounded(self, margin: np.ndarray, surface: np.ndarray) -> np.ndarray:
        """Return the `surface` of the margins at `points`, kept from changing sign where its neighbours do not.

        With P and N the flat interpolations of the margins' positive and negative parts, it stays between P/k - kN
        and kP - N/k. Nothing is then excluded on a side or in a triangle without an excluded corner.
        Refinement puts points on the contour itself, where their signs say nothing of what lies between them.
        """
        if self._plane.run.presentation.added:
            return surface
        positive, negative = (self._fine.linear(np.maximum(sign * margin, 0)) for sign in (1, -1))
        lowest, highest = positive / _SLACK - negative * _SLACK, positive * _SLACK - negative / _SLACK
        # A long side of the hull can join two excluded points, and yet pass by one that is not.
        return np.clip(surface, np.where(margin[self._nearest] > 0, lowest, -np.inf), highest)

    def triangulation(self, hidden: np.ndarray) -> Triangulation:
        """Return the triangles in the plane's own coordinates, without those in gaps or around `hidden` points."""
        x, y = self.unscaled(np.column_stack([self._triangles.x, self._triangles.y])).T
        corners = self._triangles.triangles
        return Triangulation(x, y, corners, mask=hidden[self._nearest][corners].any(axis=1) | self._in_gap)

    def sides(self) -> np.ndarray:
        """Return the two ends of each side of the hull."""
        return self.unscaled(self._sides(self.coarse.neighbors == -1).reshape(-1, 2)).reshape(-1, 2, 2)

    def rim(self) -> np.ndarray:
        """Return the sides of the hull and of the gaps, as `places`."""
        return self._sides((self.coarse.neighbors == -1) | self.gaps.triangles[:, None])

    def _sides(self, chosen: np.ndarray) -> np.ndarray:
        triangle, corner = np.nonzero(chosen)
        return self.places[self.coarse.triangles[triangle[:, None], np.column_stack([corner, (corner + 1) % 3])]]

    def heights(self, curves: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return for each curve the largest of its rows of the run's margins, at the vertices."""
        margins = self.clipped(np.concatenate(curves))
        bounded = np.array(list(map(self._bounded, margins, self.surface(margins))))
        bounded[:, self._unknown] = _NEVER
        return [rows.max(axis=0) for rows in np.split(bounded, np.cumsum(list(map(len, curves)))[:-1])]

    def lines(self, height: np.ndarray) -> list[np.ndarray]:
        """Return the lines where one of the `heights` is zero. The excluded side is on their left."""
        path = self._contour(_scratch_axes().tricontour, height, [0.0])
        return [self.unscaled(line) for line in pieces(path) if len(line) > 1]

    def area(self, height: np.ndarray) -> Path:
        """Return the outline of the area in which one of the `heights` is positive."""
        path = self._contour(_scratch_axes().tricontourf, height, [0.0, 2 * _SLACK * DEEPEST_MARGIN])
        return Path(self.unscaled(np.asarray(path.vertices)), path.codes)

    def clipped(self, margins: np.ndarray) -> np.ndarray:
        """Return the run's `margins` at `points`, as they are interpolated."""
        return np.clip(np.nan_to_num(margins[:, self.points], nan=-np.inf), -DEEPEST_MARGIN, DEEPEST_MARGIN)

    def zeros(self, margin: np.ndarray) -> np.ndarray:
        """Return places all along the contour of the margins at `points`."""
        ends = self._triangles.edges
        values = self._bounded(margin, self.surface(margin))[ends]
        crossing = np.diff(values > 0)[:, 0]
        (before, after), (start, end) = values[crossing].T, self.vertices[ends[crossing].T]
        return start + (before / (before - after))[:, None] * (end - start)

    def gap_outline(self) -> Path:
        corners = self.places[self.coarse.triangles[self.gaps.triangles]]
        outlines = self.unscaled(np.concatenate([corners, corners[:, :1]], axis=1).reshape(-1, 2)).reshape(-1, 4, 2)
        return Path.make_compound_path(*(Path(outline, closed=True) for outline in outlines))

    def gaps_beside(self, margin: np.ndarray) -> bool:
        """Return whether a gap borders on a point where the run's `margin` is positive."""
        return bool((margin[self.points][self.coarse.triangles[self.gaps.triangles]] > 0).any())

    def _contour(self, trace: Any, height: np.ndarray, levels: list[float]) -> Path:
        contours = trace(self._triangles, height, levels=levels, colors="k")
        contours.remove()
        return contours.get_paths()[0]

    def scaled(self, points: np.ndarray) -> np.ndarray:
        """Return points of the plane as `places`."""
        rows = zip(self._plane.view.drawn, points.T, strict=True)
        drawn = np.column_stack([np.log(row) if self._plane.is_log(name) else row for name, row in rows])
        return (drawn - self._origin) / self._extent

    def unscaled(self, unit: np.ndarray) -> np.ndarray:
        scaled = (self._origin + unit * self._extent).T
        names = self._plane.view.drawn
        return np.column_stack([self._plane.unscaled(name, row) for name, row in zip(names, scaled, strict=True)])


def pieces(path: Path) -> list[np.ndarray]:
    """Return the vertices of each separate line of a path."""
    starts = np.flatnonzero(np.asarray(path.codes) == Path.MOVETO)
    return np.split(np.asarray(path.vertices), starts)[1:]


@cache
def _scratch_axes() -> Axes:
    """Matplotlib traces contours on triangles only through axes."""
    return Figure().add_subplot()
