"""The bins of a channel's histograms, which must have the same edges and may be merged."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from limitscan.inputs.points.grid import Point
from limitscan.inputs.values import Bins, Values
from limitscan.model.spec import Array, Integers
from limitscan.words import times

_ROUNDING = 0.01  # of the narrowest bin: edges may have passed through single precision


class Binning(NamedTuple):
    """The bins of the histogram or array that `values` stand for at a point."""

    values: Values
    point: Point
    bins: Bins


def binning_of(values: Values | None, point: Point) -> Binning | None:
    if values is None or values.bins is None or (bins := values.bins(point)) is None:
        return None
    return Binning(values, point, bins)


def _check_alike(first: Binning, other: Binning) -> None:
    place = first.values.place(first.point)
    one, two = ([length for length in binning.bins.shape if length > 1] for binning in (first, other))
    if len(one) > 1 and len(two) > 1 and one != two:
        raise other.values.error(
            other.point, f" has {times(two)} bins, but {place} has {times(one)}. Give them the same axes, in one order."
        )
    for edges, others in zip(first.bins.edges, other.bins.edges, strict=False):
        if 2 < len(edges) == len(others):
            for edge in np.flatnonzero(np.abs(edges - others) > _ROUNDING * np.diff(edges).min()):
                raise other.values.error(
                    other.point,
                    f" has a bin edge at {others[edge]:g}, where {place} has {edges[edge]:g}. "
                    "Fill them with the same bins.",
                )


def common_binning(candidates: Iterable[Binning | None]) -> Binning | None:
    """Return the one that says most, and refuse others with as many bins but another shape or other edges.

    One bin is a count, wherever it lies.
    """
    binnings = list(filter(None, candidates))
    fullest = max(binnings, key=lambda binning: (len(binning.bins.shape), len(binning.bins.edges)), default=None)
    for other in binnings:
        if fullest and other is not fullest:
            _check_alike(fullest, other)
    return fullest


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
