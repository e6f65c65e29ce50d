"""The data that all the points of a scan share, so that one toy experiment can be shown to every mass.

A sliding window sees part of a spectrum, and an unbinned channel has nodes that follow its peak. The whole spectrum
is cut at every edge that any point has, and a point's rows are then sums of those cells.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from limitscan.model.functions import AnyCurve, estimate, function_sample, other_backgrounds
from limitscan.model.rows import cell_counts, cell_edges, join_rows, peak_in, take_rows
from limitscan.model.spec import SPURIOUS, Array, Channel, Function, Integers, Model, Parameter, Sample

_SAME_EDGE = 1e-11  # of the range
_MOST_ORDERS_ADDED = 12
_FAR_OFF = 0.2  # of the events in a window


class _Part(NamedTuple):
    """One channel of the whole, and for each point the cells at which its rows start and, last, end."""

    channel: Channel
    parameters: dict[str, Parameter]
    bounds: list[Integers]


def _summed(cells: Array, bounds: Integers) -> Array:
    return np.add.reduceat(cells[..., : bounds[-1]], bounds[:-1], axis=-1)


class Shared:
    """`whole` is a model without signal of all the data that any point sees."""

    def __init__(self, models: Sequence[Model], fullest: Model, parts: Sequence[_Part]) -> None:
        parameters = fullest.parameters | {name: p for part in parts for name, p in part.parameters.items()}
        self.whole = replace(fullest, channels=tuple(part.channel for part in parts), parameters=parameters)
        self._models, self._parts = models, {part.channel.name: part for part in parts}
        self._starts = dict(zip(self._parts, accumulate((p.channel.n_bins for p in parts), initial=0), strict=False))

    def _bounds(self, point: int) -> list[tuple[Channel, Integers]]:
        return [(c, self._starts[c.name] + self._parts[c.name].bounds[point]) for c in self._models[point].channels]

    def rows(self, point: int, data: Array) -> Array:
        """Return data sets of `whole`'s rows, along the last axis, as rows of one point's model."""
        blocks = []
        for channel, bounds in self._bounds(point):
            cells = _summed(data, bounds)
            blocks += [cells, np.zeros((*data.shape[:-1], channel.n_bins - cells.shape[-1]))]
        return np.concatenate(blocks, axis=-1)

    def cells(self, point: int, values: Array) -> Array:
        """Return for each of `whole`'s rows the value of the point's row that it lies in, or 0."""
        cells, start = np.zeros(sum(channel.n_bins for channel in self.whole.channels)), 0
        for channel, bounds in self._bounds(point):
            cells[bounds[0] : bounds[-1]] = np.repeat(values[start : start + len(bounds) - 1], np.diff(bounds))
            start += channel.n_bins
        return cells


def _same(first: Array | None, second: Array | None) -> bool:
    return first is second or (first is not None and second is not None and np.array_equal(first, second))


def _as_it_is(channels: Sequence[Channel]) -> _Part | None:
    first = channels[0]
    if not all(_same(c.observed, first.observed) and _same(c.sigmas, first.sigmas) for c in channels):
        return None
    # Selections that differ by mass can have equal counts by chance, above all zeros. Their backgrounds tell.
    backgrounds = [sum((s.yields for s in other_backgrounds(c)), np.zeros(c.n_bins)) for c in channels]
    if not np.allclose(backgrounds, backgrounds[0], rtol=1e-3, atol=0):
        return None
    # Signals stay, at zero, since per-bin parameters know their samples by position.
    samples = tuple(Sample(s.name, 0 * s.yields) if s.is_signal or s.name == SPURIOUS else s for s in first.samples)
    return _Part(replace(first, samples=samples), {}, [np.arange(first.n_bins + 1)] * len(channels))


def _cut(channels: Sequence[Channel]) -> tuple[Array, Array, list[Integers]]:
    """Return the low and high edges of the cells that any of the channels covers, and each one's bounds among them."""
    each = [cell_edges(channel) for channel in channels]
    edges = np.unique(np.concatenate(each))
    tolerance = _SAME_EDGE * (edges[-1] - edges[0])
    edges = edges[np.diff(edges, prepend=-np.inf) > tolerance]
    bounds = [edges.searchsorted(own, side="right") - 1 for own in each]
    covered = np.zeros(len(edges) - 1, bool)
    for own in bounds:
        covered[own[0] : own[-1]] = True
    position = np.concatenate([[0], np.cumsum(covered)])
    return edges[:-1][covered], edges[1:][covered], [position[own] for own in bounds]


def _stitched(
    channels: Sequence[Channel], low: Array, high: Array, bounds: list[Integers]
) -> tuple[list[Sample], Array]:
    """Return the backgrounds but the function, and the data. Each cell is taken from the first window that has it."""
    pieces, counts, done = [], [], 0
    for index in sorted(range(len(channels)), key=lambda index: bounds[index][0]):
        channel, own = channels[index], bounds[index]
        cells = np.arange(done, done := max(done, own[-1]))
        if not len(cells):
            continue
        rows, widths = own.searchsorted(cells, side="right") - 1, (high - low)[cells]
        factor = widths if channel.weights is not None else widths / np.diff(cell_edges(channel))[rows]
        pieces.append([s if s.peak else take_rows(s, rows, factor) for s in other_backgrounds(channel)])
        if channel.positions is None:
            counts.append(cell_counts(channel)[rows] * factor)
        else:
            edges = np.append(low[cells], high[cells[-1]])
            counts.append(np.histogram(channel.positions, edges, weights=channel.observed)[0])
    samples = [peak_in(same[0], low, high) if same[0].peak else join_rows(same) for same in zip(*pieces, strict=True)]
    return samples, np.concatenate(counts)


def _describing(function: Function, low: Array, high: Array, counts: Array, others: Array, ends: Integers) -> AnyCurve:
    """Return the windows' function over the whole range, of a higher order only where it would be far off in one.

    At the same order each window's function describes the whole one exactly, so the toys hold no false signal.
    """

    def in_windows(cells: Array) -> Array:
        return np.diff(np.concatenate([[0], np.cumsum(cells)])[ends])

    if not function.has_order:
        return estimate(function, low, high, counts, others)
    seen = in_windows(counts)
    for order in range(function.order, min(function.order + _MOST_ORDERS_ADDED + 1, len(counts))):
        curve = estimate(replace(function, order=order), low, high, counts, others)
        fitted = in_windows(curve.integrals(low, high, 4) + others)
        if (np.abs(fitted - seen) <= _FAR_OFF * seen + 3 * np.sqrt(np.abs(fitted) + 1)).all():
            break
    return curve


def _joined(channels: Sequence[Channel], parameters: dict[str, Parameter]) -> _Part | None:
    first = channels[0]
    if any(
        channel.edges is None or len(other_backgrounds(channel)) != len(other_backgrounds(first))
        for channel in channels
    ):
        return None
    low, high, bounds = _cut(channels)
    samples, counts = _stitched(channels, low, high, bounds)
    if first.positions is None:
        agree = (np.allclose(_summed(counts, own), cell_counts(c)) for c, own in zip(channels, bounds, strict=True))
    else:
        agree = (_have_same_events(*pair) for pair in pairwise(channels))
    if not all(agree):
        return None
    free: dict[str, Parameter] = {}
    if first.function:
        others = sum((np.maximum(s.yields, 0) for s in samples if not s.peak), np.zeros(len(low)))
        curve = _describing(first.function, low, high, counts, others, np.array([own[[0, -1]] for own in bounds]))
        added, free = function_sample(curve, first.name, low, high)
        samples.append(added)
        if all(parameters[name].fixed for s in first.samples if s.name == added.name for name in s.names):
            free = {name: replace(parameter, fixed=True) for name, parameter in free.items()}
    return _Part(Channel(first.name, counts, tuple(samples) or (Sample("none", 0 * low),)), free, bounds)


def _have_same_events(one: Channel, other: Channel) -> bool:
    """Say whether two unbinned channels have the same events where their ranges overlap."""
    ends = np.array([one.edges, other.edges])

    def events(channel: Channel) -> Array:
        positions, counts = channel.positions, channel.observed
        assert positions is not None and counts is not None
        inside = (positions > ends[:, 0].max()) & (positions < ends[:, 1].min()) & (counts > 0)
        return np.array([positions[inside], counts[inside]])

    return np.array_equal(events(one), events(other))


def share(models: Sequence[Model]) -> Shared | None:
    """Return what the models of one combination share, or None if they are blinded, or have different data."""
    by_name = [{channel.name: channel for channel in model.channels} for model in models]
    fullest = max(models, key=lambda model: len(model.channels))  # a point may leave out channels without its signal
    names = {channel.name for channel in fullest.channels}
    if any(model.is_blind for model in models) or any(own.keys() - names for own in by_name):
        return None
    parts = []
    for channels in ([own.get(channel.name, channel) for own in by_name] for channel in fullest.channels):
        is_fixed = all(c.weights is None and _same(c.edges, channels[0].edges) for c in channels)
        part = _as_it_is(channels) if is_fixed else _joined(channels, fullest.parameters)
        if part is None:
            return None
        parts.append(part)
    return Shared(models, fullest, parts)
