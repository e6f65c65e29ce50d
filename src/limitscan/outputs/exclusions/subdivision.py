"""Triangles cut into small ones, whose vertices remember the corners that they lie between."""

from typing import NamedTuple

import numpy as np


class Subdivision(NamedTuple):
    corners: np.ndarray  # for each vertex, the three points of a large triangle that holds it
    weights: np.ndarray  # and its barycentric coordinates there
    triangles: np.ndarray  # three vertices each, in the same sense as the large ones

    def linear(self, values: np.ndarray) -> np.ndarray:
        """Return the values at the vertices, interpolated linearly from those at the points."""
        return np.einsum("ij,ij->i", values[self.corners], self.weights)


def subdivide(triangles: np.ndarray, cuts: int) -> Subdivision:
    """Cut each side of the triangles, which are rows of three points, into `cuts` pieces."""
    lattice = {(i, j): index for index, (i, j) in enumerate(_steps(cuts))}
    upright = [(lattice[i, j], lattice[i + 1, j], lattice[i, j + 1]) for i, j in _steps(cuts - 1)]
    inverted = [(lattice[i + 1, j], lattice[i + 1, j + 1], lattice[i, j + 1]) for i, j in _steps(cuts - 2)]
    shares = np.tile([(cuts - i - j, i, j) for i, j in lattice], (len(triangles), 1))
    corners = np.repeat(triangles, len(lattice), axis=0).astype(np.int64)
    # Neighbours have the vertices on their common side in common: the same shares of the same points.
    parts = np.sort(np.where(shares > 0, corners * (cuts + 1) + shares, 0), axis=1)
    names = np.ravel_multi_index(tuple(parts.T), (parts.max() + 1,) * 3)
    _, first, vertices = np.unique(names, return_index=True, return_inverse=True)
    small = vertices.reshape(len(triangles), -1)[:, upright + inverted].reshape(-1, 3)
    return Subdivision(corners[first], shares[first] / cuts, small)


def _steps(most: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(most + 1) for j in range(most + 1 - i)]
