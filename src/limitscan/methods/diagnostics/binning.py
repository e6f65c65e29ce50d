"""The bins in which a model is compared with data: a channel's own, or a histogram of an unbinned one."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from limitscan.model.likelihood import Likelihood
from limitscan.model.spec import Array, Channel


class Bins(NamedTuple):
    channel: Channel
    of_row: np.ndarray  # the bin that each of the channel's rows falls in
    edges: Array | None

    @property
    def count(self) -> int:
        return int(self.of_row.max()) + 1 if self.edges is None else len(self.edges) - 1


def _bins(channel: Channel) -> Bins:
    if channel.weights is None:
        return Bins(channel, np.arange(channel.n_bins), channel.edges)
    return Bins(channel, np.zeros(channel.n_bins, int), None)


class Binning:
    """`counting` sums the rows of a data vector into bins, and `summing` their expectations."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.channels = [_bins(channel) for channel in likelihood.model.channels]
        self.starts = np.cumsum([0, *(bins.count for bins in self.channels)])
        of_row = np.concatenate([start + bins.of_row for start, bins in zip(self.starts, self.channels, strict=False)])
        places, shape = (of_row, np.arange(likelihood.n_rows)), (self.starts[-1], likelihood.n_rows)
        self.counting = sparse.csr_array((np.ones(likelihood.n_rows), places), shape=shape)
        self.summing = sparse.csr_array((likelihood.rows.weight, places), shape=shape)
        self.sigmas = self.counting @ likelihood.rows.sigma  # 0 for counts
        self.is_unbinned = np.repeat([bins.channel.weights is not None for bins in self.channels], np.diff(self.starts))
