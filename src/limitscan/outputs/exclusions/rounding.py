"""Contours without kinks, for figures. The surface that they come from has a cusp at each point of the scan."""

from itertools import pairwise

import numpy as np

from limitscan.outputs.exclusions.mesh import Mesh

_WIDTH = 0.45  # of the smoothing, in distances between neighbouring points
_WIDEST = 0.04  # of the plane's size
_STEPS = 4  # vertices within that width
_ON_EDGE = 1e-4  # of the width


def rounded(mesh: Mesh, line: np.ndarray) -> np.ndarray:
    """Return a contour or an outline with its corners rounded. Where it meets the scan's edge or a gap, it stays."""
    places = mesh.scaled(line)
    width = min(_WIDTH * mesh.spacing, _WIDEST * np.ptp(mesh.places, axis=0).max())
    stays = _distances(places, mesh.rim()) < _ON_EDGE * width
    if not stays.any() and (line[0] == line[-1]).all():
        return mesh.unscaled(_smoothed(places, width, closed=True))
    ends = np.unique([0, *np.flatnonzero(stays), len(line) - 1])
    parts = (_smoothed(places[start : end + 1], width, closed=False)[1:] for start, end in pairwise(ends))
    return mesh.unscaled(np.concatenate([places[:1], *parts]))


def _distances(places: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Return how far each place is from the nearest of some straight sides."""
    nearest = np.full(len(places), np.inf)
    for start, end in sides:
        along = np.clip((places - start) @ (end - start) / ((end - start) @ (end - start)), 0, 1)
        nearest = np.minimum(nearest, np.hypot(*(places - start - np.outer(along, end - start)).T))
    return nearest


def _smoothed(places: np.ndarray, width: float, *, closed: bool) -> np.ndarray:
    """Average a line along its length with a Gaussian G. Taking 2G - G² keeps a wide bend from shrinking."""
    from scipy.ndimage import gaussian_filter1d

    along = np.append(0, np.cumsum(np.hypot(*np.diff(places, axis=0).T)))
    if len(places) < 3 or not along[-1]:
        return places
    count = max(int(_STEPS * along[-1] / width), 20 * _STEPS)  # a short line gets a narrower Gaussian
    even = np.column_stack([np.interp(np.linspace(0, along[-1], count + 1), along, one) for one in places.T])
    widths = [(8 * _STEPS, 8 * _STEPS + closed), (0, 0)]
    padded = np.pad(even[:-1], widths, "wrap") if closed else np.pad(even, widths, "reflect", reflect_type="odd")
    once = gaussian_filter1d(padded, _STEPS, axis=0)
    return (2 * once - gaussian_filter1d(once, _STEPS, axis=0))[8 * _STEPS : -8 * _STEPS]
