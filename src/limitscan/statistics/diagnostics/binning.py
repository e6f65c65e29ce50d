"""The bins in which a model is compared with data: a channel's own, or a histogram of an unbinned one."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.rows import cell_edges
from limitscan.model.spec import Array, Channel


class Bins(NamedTuple):
    channel: Channel
    of_row: np.ndarray  # the bin that each of the channel's rows falls in
    edges: Array | None

    @property
    def size(self) -> int:
        return int(self.of_row.max()) + 1 if self.edges is None else len(self.edges) - 1


def _bins(channel: Channel, expected: Array) -> Bins:
    if channel.weights is None:
        return Bins(channel, np.arange(channel.n_bins), channel.edges)
    if channel.positions is None:
        return Bins(channel, np.zeros(channel.n_bins, int), None)
    edges = _histogram_edges(channel, channel.positions, channel.weights, float(expected.sum()))
    return Bins(channel, np.searchsorted(edges[1:-1], channel.positions, side="right"), edges)


def _histogram_edges(channel: Channel, positions: Array, weights: Array, events: float) -> Array:
    """Return bins of about equal width, each of whole quadrature panels: a sum over its nodes is its integral."""
    edges = cell_edges(channel)
    # Panels end where the sum over the nodes so far is exact for a straight line.
    moments = np.cumsum([0.0, *(weights * (positions - edges[0]))[weights > 0]])
    edges = edges[np.abs(moments - (edges - edges[0]) ** 2 / 2) <= 1e-12 * np.ptp(edges) ** 2]
    wanted = np.linspace(edges[0], edges[-1], 1 + (24 if events > 100 else 12 if events > 25 else 6))
    return np.unique(edges[np.abs(edges - wanted[:, None]).argmin(axis=1)])


class Binning:
    """`counting` sums the rows of a data vector into bins, and `summing` their expectations."""

    def __init__(self, likelihood: Likelihood) -> None:
        expected = np.split(likelihood.background, likelihood.rows.channel_row_start[1:-1])
        self.channels = list(map(_bins, likelihood.model.channels, expected))
        self.starts = np.cumsum([0, *(bins.size for bins in self.channels)])
        of_row = np.concatenate([start + bins.of_row for start, bins in zip(self.starts, self.channels, strict=False)])
        places, shape = (of_row, np.arange(likelihood.n_rows)), (self.starts[-1], likelihood.n_rows)
        self.counting = sparse.csr_array((np.ones(likelihood.n_rows), places), shape=shape)
        self.summing = sparse.csr_array((likelihood.rows.weight, places), shape=shape)
        self.sigmas = self.counting @ likelihood.rows.sigma  # 0 for counts
        self.is_unbinned = np.repeat([bins.channel.weights is not None for bins in self.channels], np.diff(self.starts))
