"""The rows of a spectrum as cells of its variable, and samples moved from one set of rows to another."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.model.expressions import Node, from_program, linear, only_rows, program, stack
from limitscan.model.spec import Array, Channel, Integers, Mask, Model, Sample

MOST_NODES = 24  # in a bin
_MAX_SPLIT_NUMBERS = 20_000_000
_LEAST_YIELD = 1e-100


@cache
def _legendre_rule(count: int) -> tuple[Array, Array]:
    """Return the roots x of the Legendre polynomial P of this degree, and their weights 2 / ((1 - x²) P'(x)²)."""
    polynomial = np.polynomial.Legendre.basis(count)
    slope = polynomial.deriv()
    # NumPy's roots are eigenvalues, whose last bits depend on the processor. Newton's steps from a few digits do not.
    nodes: Array = polynomial.roots().real.round(5).astype(float)
    for _ in range(3):
        nodes = nodes - polynomial(nodes) / slope(nodes)
    return nodes, 2 / ((1 - nodes) * (1 + nodes) * np.square(slope(nodes)))


def quadrature(low: Array, high: Array, count: int) -> tuple[Array, Array]:
    """Return the positions and weights of `count` Gauss-Legendre nodes in each cell, with the shape (count, cells)."""
    nodes, weights = _legendre_rule(count)
    half = (high - low) / 2
    return low + half + np.outer(nodes, half), np.outer(weights, half)


class Rows(NamedTuple):
    """Where a function is taken for a spectrum's rows. `nodes` and `weights` have the shape (nodes in a row, rows).

    The rows, each times its entry of `shares`, add up to the integral over the cells from `low` to `high`.
    """

    low: Array
    high: Array
    nodes: Array
    weights: Array
    shares: Array

    @classmethod
    def of(cls, low: Array, high: Array, nodes: int | Array) -> "Rows":
        """Return bins with this many nodes each, or the rows of an unbinned channel with these positions."""
        if isinstance(nodes, int):
            return cls(low, high, *quadrature(low, high, nodes), np.ones(len(low)))
        return cls(low, high, nodes[None], np.ones((1, 1)), np.pad(high - low, (0, len(nodes) - len(low))))

    def summed(self, density: Node) -> Node:
        """Return the rows' values, given a function at the flattened `nodes`."""
        count, size = self.nodes.shape
        if count == 1 or density.size == 1:
            return density * self.weights.sum(axis=0)
        return linear(density, np.arange(size), np.arange(count * size).reshape(count, size), self.weights, size)


def with_shape(sample: Sample, node: Node, nominal: Array) -> Sample:
    """Return the sample with `node` as its template. Its `yields` tell the `nominal` values, as any template's do."""
    yields = np.maximum(nominal, _LEAST_YIELD)
    return replace(sample, yields=yields, peak=None, shape=program(node / yields))


def cell_edges(channel: Channel) -> Array:
    """Return a spectrum's bin edges or, if it is unbinned, those of the stretches that its nodes stand for."""
    assert channel.edges is not None
    if channel.weights is None:
        return channel.edges
    inner = channel.edges[0] + np.cumsum(channel.weights[channel.weights > 0][:-1])
    return np.concatenate([channel.edges[:1], inner, channel.edges[-1:]])


def in_ranges(x: Array, ranges: Sequence[tuple[float, float]]) -> Mask:
    """Return which values lie in any of the ranges, each of which holds its low end."""
    return np.any([np.zeros(len(x), bool), *((low <= x) & (x < high) for low, high in ranges)], axis=0)


def in_gaps(channel: Channel) -> Mask:
    """Return which rows of a spectrum lie in its gaps. A bin does if its centre does."""
    edges = cell_edges(channel)
    return in_ranges((edges[1:] + edges[:-1]) / 2 if channel.positions is None else channel.positions, channel.gaps)


def with_gaps(channel: Channel, gaps: tuple[tuple[float, float], ...]) -> Channel:
    channel = replace(channel, gaps=gaps)
    if not gaps or channel.observed is None:
        return channel
    return replace(channel, observed=np.where(in_gaps(channel), 0.0, channel.observed))


def row_weights(channel: Channel) -> Array:
    """Return the factor on each row's expectation in -ln L."""
    weights = np.ones(channel.n_bins) if channel.weights is None else channel.weights
    return weights * ~in_gaps(channel) if channel.gaps else weights


def cell_counts(channel: Channel) -> Array:
    """Return the data in each cell: NaN where they are hidden, and in gaps."""
    assert channel.observed is not None
    observed = np.where(in_gaps(channel), np.nan, channel.observed) if channel.gaps else channel.observed
    if channel.positions is None:
        return observed
    edges = cell_edges(channel)
    cells = edges[1:-1].searchsorted(channel.positions, side="right")
    return np.bincount(cells, observed, len(edges) - 1).astype(float)


def take_rows(sample: Sample, rows: Integers, factor: Array | float = 1.0) -> Sample:
    """Return a template in the given rows, which may repeat, each times its `factor`."""
    morphs = sample.morphs
    if morphs:
        scale = 1.0 if sample.link == "log" else factor
        morphs = replace(morphs, slope=morphs.slope[:, rows] * scale, bend=morphs.bend[:, rows] * scale)
    shape = sample.shape and program(only_rows(from_program(sample.shape), rows))
    return replace(sample, yields=sample.yields[rows] * factor, morphs=morphs, shape=shape)


def join_rows(pieces: Sequence[Sample]) -> Sample:
    """Return the template whose rows are those of the pieces, one after the other."""
    morphs, parts = pieces[0].morphs, [piece.morphs for piece in pieces if piece.morphs]
    if morphs:
        morphs = replace(morphs, slope=np.hstack([m.slope for m in parts]), bend=np.hstack([m.bend for m in parts]))
    shapes = [from_program(piece.shape) + np.zeros(len(piece.yields)) for piece in pieces if piece.shape]
    yields = np.concatenate([piece.yields for piece in pieces])
    return replace(pieces[0], yields=yields, morphs=morphs, shape=program(stack(shapes)) if shapes else None)


def peak_in(sample: Sample, low: Array, high: Array) -> Sample:
    """Return a peak of the same total yield in other rows."""
    assert sample.peak
    return replace(sample, yields=np.full(len(low), sample.yields[0]), peak=replace(sample.peak, low=low, high=high))


def with_rows(channel: Channel, rows: Integers) -> Channel:
    """Return an unbinned channel with some of its rows."""
    assert channel.positions is not None and channel.weights is not None
    nodes = channel.positions[rows]
    return replace(
        channel,
        observed=None if channel.observed is None else channel.observed[rows],
        samples=tuple(peak_in(s, nodes, nodes) if s.peak else take_rows(s, rows) for s in channel.samples),
        weights=channel.weights[rows],
        positions=nodes,
    )


def _on_nodes(channel: Channel) -> Channel:
    is_binned = channel.positions is None or channel.weights is None
    return channel if is_binned else with_rows(channel, np.flatnonzero(cast(Array, channel.weights)))


def without_events(model: Model) -> Model:
    """Return the model without the rows of its observed events, for toys, which sit on the nodes."""
    if all(channel.positions is None for channel in model.channels):
        return model
    return replace(model, channels=tuple(map(_on_nodes, model.channels)))


def event_rows(model: Model) -> Integers:
    """Return the rows of a data vector that `without_events` leaves out."""
    is_event = [
        np.zeros(c.n_bins, bool) if c.positions is None or c.weights is None else c.weights == 0 for c in model.channels
    ]
    return np.flatnonzero(np.concatenate(is_event))


def split_by_bin(sample: Sample) -> list[Sample]:
    """Return one sample for each bin, zero in the others, so that a global parameter can act on one bin alone."""
    if len(sample.yields) ** 2 * (1 + (len(sample.morphs.names) if sample.morphs else 0)) > _MAX_SPLIT_NUMBERS:
        raise InputError(
            f"{sample.name} has too many bins ({len(sample.yields):,}) for percentages by bin or for per-bin factors "
            "that channels share. Merge bins, or give up and down as yields."
        )
    parts = []
    for mask in np.eye(len(sample.yields)):
        morphs = sample.morphs and replace(
            sample.morphs, slope=sample.morphs.slope * mask, bend=sample.morphs.bend * mask
        )
        parts.append(replace(sample, yields=sample.yields * mask, morphs=morphs))
    return parts
