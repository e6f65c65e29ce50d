"""A smaller model with the same likelihood, for unbinned channels with very many quadrature nodes.

A toy costs time and memory for each node. But where no parameter changes a sample's shape, the likelihood sees of an
event only the ratios of the samples' densities there. Nodes with nearly the same ratios are then one node, also across
channels. Each sample keeps its total and each event its own row, so fits to the data do not change at all.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from msgspec.structs import replace

from limitscan.fitting.precompile import compile_kernels
from limitscan.likelihood.likelihood import Likelihood
from limitscan.model.codec import encode
from limitscan.model.graph import graph_of
from limitscan.model.rows import row_weights
from limitscan.model.spec import Array, Channel, Integers, Model, Sample

_MANY_NODES = 2000
_STEP = 0.1  # in the logarithm of a sample's share of a node. It costs less than 0.1% of the information
_LEAST_SHARE = 1e-12
_FAR_TAIL = 1e-4  # of a signal's events: those where its share is the least are not told apart


def _is_rigid(model: Model, sample: Sample) -> bool:
    of_shape = (sample.peak.position, sample.peak.width) if sample.peak else ()
    is_moved = sample.morphs or sample.shape or any(map(graph_of(model).parameters_in, of_shape))
    return not is_moved and sample.yields.min() >= 0


def _kind(model: Model, channel: Channel) -> Hashable:
    """Return what the channels that can be pooled have in common, or None if this one cannot."""
    if channel.positions is None or channel.per_bin or not all(_is_rigid(model, s) for s in channel.samples):
        return None
    norms = [(s.name, s.scales, s.factors, s.log_factors) for s in channel.samples]
    return encode(norms), channel.observed is None


def _densities(model: Model, channel: Channel) -> Array:
    """Return the samples' densities before their normalisations, by sample and row."""
    bare = tuple(Sample(sample.name, sample.yields, peak=sample.peak) for sample in channel.samples)
    likelihood = Likelihood(Model((replace(channel, samples=bare),), formulas=model.formulas))
    return likelihood.sample_yields(likelihood.nominal()).reshape(len(bare), -1)


def _pools(events: Array, samples: Sequence[Sample], is_hidden: Array) -> Integers:
    """Return each node's pool, from the `events` that each sample expects there."""
    spread = events / np.maximum(events.sum(axis=1, keepdims=True), 1e-300)
    shares = np.maximum(spread / np.maximum(spread.sum(axis=0), 1e-300), _LEAST_SHARE)
    for share, part, sample in zip(shares, spread, samples, strict=True):
        if sample.is_signal and part.any():
            np.maximum(share, np.quantile(share, _FAR_TAIL, weights=part, method="inverted_cdf"), out=share)
    return np.unique(np.vstack([np.rint(np.log(shares) / _STEP), is_hidden]), axis=1, return_inverse=True)[1].ravel()


def _rounded(numbers: Array) -> Array:
    """Drop the digits that depend on the processor: the model's digest names its toys."""
    mantissa, exponent = np.frexp(numbers)
    return np.ldexp(mantissa.astype(np.float32).astype(float), exponent)


def _pool(model: Model, channels: Sequence[Channel]) -> Channel:
    """Return one channel whose variable counts the pools. Its events all stand at 0, each with its own densities."""
    first, weights = channels[0], np.concatenate(list(map(row_weights, channels)))
    densities = np.hstack([_densities(model, channel) for channel in channels])
    observed = np.concatenate([np.zeros(c.n_bins) if c.observed is None else c.observed for c in channels])
    is_node, is_event = weights > 0, observed > 0
    expected = (densities * weights)[:, is_node]
    pools = _pools(expected, first.samples, np.isnan(observed[is_node]))
    count, n_events = pools.max() + 1, is_event.sum()
    yields = _rounded(np.hstack([[np.bincount(pools, row) for row in expected], densities[:, is_event]]))
    data = np.append(np.bincount(pools, 0 * observed[is_node]), observed[is_event])
    return Channel(
        first.name if len(channels) == 1 else f"{first.name} to {channels[-1].name}",
        None if first.observed is None else data,
        tuple(replace(sample, yields=row, peak=None) for sample, row in zip(first.samples, yields, strict=True)),
        weights=np.append(np.ones(count), np.zeros(n_events)),
        edges=np.array([0.0, count]),
        positions=np.append(np.arange(count) + 0.5, np.zeros(n_events)),
        hidden=tuple({hidden: None for channel in channels for hidden in channel.hidden}),
    )


def pooled(model: Model) -> Model:
    if sum(int((row_weights(c) > 0).sum()) for c in model.channels if c.positions is not None) < _MANY_NODES:
        return model
    compile_kernels()
    kinds: dict[Hashable, list[Channel]] = defaultdict(list)
    for channel in model.channels:
        kinds[_kind(model, channel)].append(channel)
    kept = kinds.pop(None, [])
    return replace(model, channels=(*kept, *(_pool(model, channels) for channels in kinds.values())))
