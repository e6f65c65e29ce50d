"""The bins in which a model is compared with data: a channel's own, or a histogram of an unbinned one."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.rows import cell_edges, take_rows
from limitscan.model.spec import Array, Channel, Mask, Model

_PADDING = 1e-3  # events: the most background in a padded bin, and the most signal in all of them at one sigma of mu
_FAR = 100  # sigmas of mu


def negligible(sizes: Array, total: float) -> Mask:
    """Return the smallest of some sizes, as many as add up to less than `total`."""
    order, found = np.argsort(sizes, kind="stable"), np.zeros(len(sizes), bool)
    found[order[np.cumsum(sizes[order]) < total]] = True
    return found


def without_padding(likelihood: Likelihood) -> Model:
    """Return the model without any signal in the empty bins that were filled with a tiny number, such as 1e-9.

    They say nothing about mu. Yet a negative mu would soon make them expect fewer than no events, and stop there.
    """
    model, size = likelihood.model, np.abs(likelihood.signal)
    is_empty = ~(likelihood.observed[: likelihood.n_rows] > 0) & (likelihood.rows.sigma == 0)
    if not likelihood.has_signal or not (is_empty & (size > 0) & (likelihood.background < _PADDING)).any():
        return model
    starts = likelihood.rows.channel_row_start[1:-1]
    for channel, own in zip(model.channels, np.split(size, starts), strict=True):
        for sample in channel.samples:
            if sample.is_signal and (sample.peak or sample.shape or channel.weights is not None):
                own[:] = np.inf
            elif sample.is_signal and sample.morphs and sample.link != "log":  # a variation may fill the bin
                own += np.abs(sample.morphs.slope).max(axis=0, initial=0.0)
    is_empty &= likelihood.background < np.minimum(_PADDING, _FAR * likelihood.unit * size)
    is_padded = negligible(np.where(is_empty, likelihood.unit * size, np.inf), _PADDING)

    def cleared(channel: Channel, padded: Mask) -> Channel:
        every = np.arange(channel.n_bins)
        samples = (take_rows(s, every, np.where(padded, 0.0, 1.0)) if s.is_signal else s for s in channel.samples)
        return replace(channel, samples=tuple(samples)) if padded.any() else channel

    channels = tuple(map(cleared, model.channels, np.split(is_padded, starts)))
    return replace(model, channels=channels) if is_padded.any() else model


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
