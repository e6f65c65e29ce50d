"""Holes, corridors and notches in a plane's points: places that were never simulated."""

from typing import NamedTuple

import numpy as np
from matplotlib.tri import Triangulation

from limitscan.outputs.exclusions.subdivision import subdivide

# The spacing at a point is the distance to this neighbour. Random points leave large spaces by chance, and need more.
_ON_A_GRID, _SCATTERED = 2, 8
_EMPTY = 1.2  # spacings
_LONG = 2.5  # steps
_ALIGNED = 0.65  # the cosine of 50°, which takes in a grid's diagonals


class Gaps(NamedTuple):
    triangles: np.ndarray  # whether each triangle lies in a gap
    centres: np.ndarray  # the emptiest places in them, some way apart


def _bridges(start: np.ndarray, end: np.ndarray, listed: np.ndarray) -> bool:
    """Return whether a side is much longer than the grid's steps in its direction, before and after it."""
    length, steps = np.hypot(*(end - start)), []
    for corner, outwards in ((start, start - end), (end, end - start)):
        offsets = listed - corner
        along = offsets @ outwards / length
        beyond = along[along > _ALIGNED * np.hypot(*offsets.T)]
        steps += [beyond.min()] if len(beyond) else []
    return bool(steps) and length > _LONG * max(steps)


def _steps(points: np.ndarray) -> np.ndarray | None:
    """Return the usual step along each axis between points of one row or column, if most points stand in such."""
    steps = []
    for along, across in (points.T, points.T[::-1]):
        order = np.lexsort((along, across))
        steps.append(np.diff(along[order])[np.diff(across[order]) == 0])
    if max(map(len, steps)) < len(points) / 2:
        return None
    return np.array([np.median(some) for some in steps]) if min(map(len, steps)) >= len(points) / 4 else np.ones(2)


class _Spacing:
    """The triangles and the listed points, with lengths in a `unit` for each axis."""

    def __init__(self, mesh: Triangulation, listed: np.ndarray, unit: np.ndarray, neighbour: int) -> None:
        from scipy.spatial import KDTree

        places, self._listed = np.column_stack([mesh.x, mesh.y]) / unit, listed / unit
        spacing = KDTree(self._listed).query(places, [1 + neighbour])[0][:, 0]
        self._reach, self._corners = _EMPTY * spacing[mesh.triangles].max(axis=1), places[mesh.triangles]
        self._shares, self._nearest = subdivide(np.array([[0, 1, 2]]), 12).weights, KDTree(places)

    def emptiest(self, triangle: int) -> tuple[float, np.ndarray]:
        """Return the triangle's place that is farthest from every point, after that distance."""
        distances = self._nearest.query(probes := self._shares @ self._corners[triangle])[0]
        return distances.max(), probes[distances.argmax()]

    def empty_triangles(self) -> set[int]:
        longest = np.linalg.norm(self._corners - np.roll(self._corners, 1, axis=1), axis=2).max(axis=1)
        # No place in a triangle is farther from its nearest corner than its longest side over √3.
        large = np.flatnonzero(longest / np.sqrt(3) > self._reach).tolist()
        return {triangle for triangle in large if self.emptiest(triangle)[0] > self._reach[triangle]}

    def long_sides(self, triangle: int) -> list[int]:
        corners = self._corners[triangle]
        return [k for k in range(3) if _bridges(corners[k], corners[(k + 1) % 3], self._listed)]


def find_gaps(mesh: Triangulation, listed: np.ndarray) -> Gaps:
    """Return the triangles that span much more than the spacing of the `listed` points around them.

    A gap starts from a triangle with a side of several steps, and with a place that is farther from every point than
    its corners are from their neighbours, both as drawn and in the grid's steps. It spreads across such sides. So a
    grid that grows coarser, or has few rows of many points, has no gap.
    """
    steps = _steps(listed)
    unit, neighbour = (np.ones(2), _SCATTERED) if steps is None else (steps, _ON_A_GRID)
    drawn, spacing = (_Spacing(mesh, listed, lengths, neighbour) for lengths in (np.ones(2), unit))
    waiting = list(filter(spacing.long_sides, drawn.empty_triangles() & spacing.empty_triangles()))
    is_gap = np.zeros(len(mesh.triangles), bool)
    while waiting:
        if (triangle := waiting.pop()) >= 0 and not is_gap[triangle]:
            is_gap[triangle] = True
            waiting += mesh.neighbors[triangle, spacing.long_sides(triangle)].tolist()
    found = sorted(map(spacing.emptiest, np.flatnonzero(is_gap).tolist()), key=lambda pair: -pair[0])
    centres: list[np.ndarray] = []
    for depth, place in found:
        if depth > found[0][0] / 2 and all(np.hypot(*(place - other)) > 1.5 * depth for other in centres):
            centres.append(place)
    return Gaps(is_gap, np.reshape(centres, (-1, 2)) * unit)
