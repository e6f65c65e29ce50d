"""Where in a plane a contour needs more points. Lengths are shares of the axes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from limitscan.outputs.exclusions.mesh import DEEPEST_MARGIN, Mesh
from limitscan.outputs.exclusions.refine_line import FLAT, NEAR

_SAFETY = 2.0  # two interpolations of the same points differ by less than either is off
_LAST_CHECK = 0.6  # of the tolerance. The errors are estimates, so a contour that seems done is held to less
_APART = 1.2  # new points keep this much farther from each other than from the old ones
_STEP = 1e-4  # for a slope
_MOST_AROUND_A_DIP = 3  # points in one round


class Wanted(NamedTuple):
    error: float  # how far off the contour may be
    place: np.ndarray
    room: float  # no other new point is needed within this distance


def hull_test(points: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a test of whether places, one a row, lie in the points' convex hull."""
    from scipy.spatial import ConvexHull

    origin, extent = points.min(axis=0), np.ptp(points, axis=0)
    sides = ConvexHull((points - origin) / extent).equations
    return lambda places: ((places - origin) / extent @ sides[:, :2].T + sides[:, 2] < 1e-12).all(axis=1)


def _along_contour(drawn: np.ndarray, points: np.ndarray, margin: np.ndarray, tolerance: float) -> Iterator[Wanted]:
    """Yield places on the contour of a smoother interpolation, where the `drawn` one is too far from it.

    At a distance d from the nearest point, both may also miss a bend. One of radius 1 would add d²/2 to the error.
    """
    from scipy.interpolate import RBFInterpolator
    from scipy.spatial import KDTree

    smooth, nearest = RBFInterpolator(points, margin, kernel="cubic", degree=1), KDTree(points)
    value = smooth(drawn)
    slope = np.column_stack([(smooth(drawn + step) - value) / _STEP for step in _STEP * np.eye(2)])
    steepness = np.maximum(np.hypot(*slope.T), 1e-12)
    to_allowed, to_excluded = (KDTree(points[(margin > 0) == side]).query(drawn)[0] for side in (False, True))
    # Newton's step, but no more than half the way to the nearest point that lies beyond the contour.
    offsets = np.minimum(np.abs(value) / steepness, np.where(value > 0, to_allowed, to_excluded) / 2)
    errors = np.minimum(_SAFETY * (offsets + nearest.query(drawn)[0] ** 2 / 2), np.maximum(to_allowed, to_excluded))
    places = drawn - (np.sign(value) * offsets / steepness)[:, None] * slope
    places = np.where(hull_test(points)(places)[:, None], places, drawn)
    rooms = nearest.query(places)[0]
    errors = np.where(rooms > tolerance / 2, errors, 0)
    for index in np.flatnonzero(errors > (tolerance if errors.max() > tolerance else _LAST_CHECK * tolerance)):
        yield Wanted(errors[index], places[index], _APART * rooms[index])


def _across_cliffs(sides: np.ndarray, points: np.ndarray, margin: np.ndarray, tolerance: float) -> Iterator[Wanted]:
    """Next to a point without a finite limit, the edge may be anywhere. Such sides are halved."""
    is_cliff = np.diff(margin[sides] > 0)[:, 0] & (np.abs(margin[sides]) >= DEEPEST_MARGIN).any(axis=1)
    for start, end in points[sides[is_cliff]]:
        if (half := np.hypot(*(end - start)) / 2) > tolerance:
            yield Wanted(half / 2, (start + end) / 2, half)


def _around_dips(sides: np.ndarray, points: np.ndarray, margin: np.ndarray, tolerance: float) -> Iterator[Wanted]:
    """A point that is closer to the threshold than all its neighbours may be the flank of an island or a hole."""
    start, end = np.concatenate([sides, sides[:, ::-1]]).T
    leads_closer = np.where(margin[start] > 0, margin[end] < margin[start], margin[end] > margin[start])
    for point in np.setdiff1d(start[np.abs(margin[start]) < NEAR], start[leads_closer]):
        others, depth = end[start == point], abs(margin[point])
        rises, lengths = np.abs(margin[others] - margin[point]), np.hypot(*(points[others] - points[point]).T)
        # Along a side, a surface twice as steep as the steepest of them can come this much closer than the point.
        hopes = (rises / lengths).max() * lengths - rises / 2
        is_open = (lengths > np.sqrt(tolerance)) | ((lengths > 2 * tolerance) & (hopes > depth))
        by_hope = sorted(np.flatnonzero(is_open), key=lambda side: -round(hopes[side], 6))
        for side in by_hope[:_MOST_AROUND_A_DIP] if rises.max() > FLAT * depth else ():
            yield Wanted(lengths[side] / 2, (points[point] + points[others[side]]) / 2, lengths[side] / 3)


def wanted_in_plane(mesh: Mesh, margin: np.ndarray, tolerance: float) -> list[Wanted]:
    """Return where the contour of the margins at the mesh's points may be off, in the plane's own coordinates."""
    size, sides = np.ptp(mesh.places, axis=0), mesh.coarse.edges
    points, drawn = mesh.places / size, mesh.zeros(margin) / size
    wanted = [*_across_cliffs(sides, points, margin, tolerance), *_around_dips(sides, points, margin, tolerance)]
    if len(drawn):
        wanted += _along_contour(drawn, points, margin, tolerance)
    if (margin[mesh.coarse.triangles[mesh.gaps.triangles]] > -NEAR).any():
        for centre in mesh.gaps.centres / size:
            wanted.append(Wanted(room := np.hypot(*(points - centre).T).min(), centre, room))
    places = mesh.unscaled(np.reshape([one.place for one in wanted], (-1, 2)) * size)
    return [one._replace(place=place) for one, place in zip(wanted, places, strict=True)]
