"""A channel without the data in some ranges of its variable. The sidebands stay."""

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.model.rows import cell_edges, with_rows
from limitscan.model.spec import Channel, Mask

Range = tuple[float, float]


def cells_in(channel: Channel, hidden: Range) -> Mask:
    """Return which bins, or cells of quadrature nodes, reach into a range."""
    if channel.edges is None or channel.sigmas is not None:
        raise InputError(f"the channel {channel.name} has no edges in one variable. Blind it whole, by its name alone.")
    edges = cell_edges(channel)
    rounding = 1e-6 * np.diff(edges)
    return (edges[1:] - rounding > hidden[0]) & (edges[:-1] + rounding < hidden[1])


def with_hidden(channel: Channel, ranges: tuple[Range, ...]) -> Channel:
    """Return the channel with NaN for the data of every cell that reaches into a range, and without its events."""
    if channel.observed is None or channel.hidden == ranges:
        return channel
    is_hidden = np.any([cells_in(channel, hidden) for hidden in ranges], axis=0)
    if channel.positions is None:
        return replace(channel, observed=np.where(is_hidden, np.nan, channel.observed), hidden=ranges)
    assert channel.weights is not None
    in_window = is_hidden[cell_edges(channel)[1:-1].searchsorted(channel.positions, side="right")]
    # The cells' edges are sums of weights, so an event just inside a range could be rounded out of its cell.
    for low, high in ranges:
        in_window |= (low <= channel.positions) & (channel.positions < high)
    blinded = replace(channel, observed=np.where(in_window, np.nan, channel.observed), hidden=ranges)
    return with_rows(blinded, np.flatnonzero(~in_window | (channel.weights > 0)))
