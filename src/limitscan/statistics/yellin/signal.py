"""A model's events, each as the share of the signal that lies below it."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.fitting.precompile import compile_kernels
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.rows import cell_edges, peak_in, take_rows
from limitscan.model.spec import Array, Channel, Model

_ROUNDING = 1e-12  # of the total signal


class Cumulative(NamedTuple):
    signal: float  # events at mu = 1
    events: Array


def _cut_at_events(channel: Channel) -> tuple[Channel, Array]:
    """Return an unbinned channel's signal in bins that end at every event, and the events at each bin's low edge."""
    assert channel.positions is not None and channel.observed is not None
    cells, seen = cell_edges(channel), channel.observed > 0
    edges = np.union1d(cells, channel.positions[seen])
    low, high = edges[:-1], edges[1:]
    rows = cells.searchsorted(low, side="right") - 1
    signals = (sample for sample in channel.samples if sample.is_signal)
    samples = tuple(peak_in(s, low, high) if s.peak else take_rows(s, rows, high - low) for s in signals)
    counts = np.bincount(edges.searchsorted(channel.positions[seen]), channel.observed[seen], len(low))
    return Channel(channel.name, None, samples, edges=edges, gaps=channel.gaps), counts.astype(float)


def cumulative(model: Model) -> Cumulative:
    """Return the events of all channels with a signal, one channel after the other, at nominal parameters.

    An event where no signal is expected is surely background, and is left out.
    """
    channels, counts = zip(
        *(_cut_at_events(c) for c in model.channels if any(sample.is_signal for sample in c.samples)), strict=True
    )
    compile_kernels()
    likelihood = Likelihood(replace(model, channels=channels))
    signal = likelihood.signal
    if not likelihood.is_linear or signal.min() < -_ROUNDING * signal.sum():
        raise InputError("the optimum interval needs a signal that is nowhere negative, and in proportion to μ.")
    below = np.concatenate([[0.0], np.cumsum(np.maximum(signal, 0))])
    events = np.repeat(below[:-1], np.where(signal > 0, np.concatenate(counts), 0).astype(np.intp))
    return Cumulative(float(below[-1]), events / below[-1])
