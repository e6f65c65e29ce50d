"""The bins of a channel's histograms, which must have the same edges and may be merged."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import Values
from limitscan.model.spec import Array, Integers

_ROUNDING = 0.01  # of the narrowest bin: edges may have passed through single precision


class Binning(NamedTuple):
    """The edges of the histogram that `values` stand for at a point."""

    values: Values
    point: Point
    edges: Array


def binning_of(values: Values | None, point: Point) -> Binning | None:
    if values is None or values.edges is None or (edges := values.edges(point)) is None:
        return None
    return Binning(values, point, edges)


def common_binning(candidates: Iterable[Binning | None]) -> Binning | None:
    """Return the first, and refuse others with as many bins but other edges. One bin is a count, wherever it lies."""
    binnings = list(filter(None, candidates))
    for first, other in pairwise(binnings):
        if 2 < len(first.edges) == len(other.edges):
            for edge in np.flatnonzero(np.abs(first.edges - other.edges) > _ROUNDING * np.diff(first.edges).min()):
                raise other.values.error(
                    other.point,
                    f" has a bin edge at {other.edges[edge]:g}, where {first.values.place(first.point)} has "
                    f"{first.edges[edge]:g}. Fill them with the same bins.",
                )
    return binnings[0] if binnings else None


class Rebinning(NamedTuple):
    """The edges of a spectrum's histograms, and the first bin of each group that `rebin` merges."""

    edges: Array
    starts: Integers
    end: int  # the first bin that is left out

    @property
    def merged_edges(self) -> Array:
        return np.append(self.edges[self.starts], self.edges[self.end])

    def merged(self, numbers: Array) -> Array:
        return np.add.reduceat(numbers[..., : self.end], self.starts, axis=-1)

    def checked(self, values: Values, point: Point) -> Array:
        numbers = values.at(point)
        if len(numbers) != len(self.edges) - 1:
            raise values.error(point, f" has {len(numbers)} bins, but the channel's edges make {len(self.edges) - 1}.")
        return numbers
