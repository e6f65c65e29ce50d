"""Gaussian measurements whose covariance follows the prediction p, as neutrino experiments use it (arXiv:2006.16883).

    -2 ln L = (d - nu)^T V^-1 (d - nu) + ln det V,    V = V_fixed + F * p p^T + diag(p)

The first term is the lowest sum of squares over unit Gaussian parameters z in nu + A z, where A A^T = V - V_fixed. So
the rows stay independent measurements with fixed errors. The second term is a penalty.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from limitscan.model import expressions as ex
from limitscan.model.expressions import Node
from limitscan.model.reproducible import dot
from limitscan.model.spec import DETERMINANT, Array, Channel, Gaussian, Model, Parameter, Sample

_LEAST_VARIANCE = 1e-3  # in events: the slope of its root stays finite


def _scale(sample: Sample) -> Node:
    return ex.product(map(ex.named, sample.scales))


def _log_determinant(matrix: Node, size: int) -> Node:
    """Return the sum of the logarithms of the pivots of Gaussian elimination. `matrix` is flattened row by row."""
    pivots = []
    for left in range(size, 0, -1):
        pivots.append(ex.take(matrix, [0]))
        if left > 1:
            down, across = np.indices((left - 1, left - 1)) + 1
            column = ex.take(matrix, np.arange(left) * left)
            matrix = ex.take(matrix, down * left + across) - ex.take(column, down) * ex.take(
                column / pivots[-1], across
            )
    return ex.dot(ex.log(ex.stack(pivots)), 1.0)


def predicted_terms(
    channel: Channel, shifts: Mapping[str, Array], counted: Sequence[str]
) -> tuple[Node, Node, list[str]]:
    """Return A z, the flattened A A^T, and the names of the z.

    `shifts` are by process: the relative change of each bin for each z. The `counted` processes fluctuate as counts.
    """
    size, samples = channel.n_bins, [sample for sample in channel.samples if sample.name in shifts]
    names = [f"covariance_{k}@{channel.name}" for k in range(1, len(next(iter(shifts.values()), ())) + 1)]
    moved, covariance = ex.constant(np.zeros(size)), ex.constant(np.zeros(size * size))
    for sample in samples:
        own = shifts[sample.name] * sample.yields
        by_name, by_bin = np.indices(own.shape)
        moved += _scale(sample) * ex.linear(ex.stack(list(map(ex.named, names))), by_bin, by_name, own, size)
        for other in samples:
            covariance += _scale(sample) * _scale(other) * dot(own.T, shifts[other.name] * other.yields).ravel()
    if counts := [sample for sample in channel.samples if sample.name in counted and sample.yields.any()]:
        bins = np.flatnonzero(np.any([sample.yields for sample in counts], axis=0))
        variance = ex.maximum(sum(_scale(sample) * sample.yields[bins] for sample in counts), 0.0) + _LEAST_VARIANCE
        own_names = [f"fluctuation_{k + 1}@{channel.name}" for k in bins]
        pulls, every = ex.stack(list(map(ex.named, own_names))), np.arange(len(bins))
        moved += ex.linear(ex.sqrt(variance) * pulls, bins, every, 1.0, size)
        covariance += ex.linear(variance, bins * (size + 1), every, 1.0, size * size)
        names += own_names
    return moved, covariance, names


def with_terms(model: Model, moved: Node, covariance: Node, names: Sequence[str], mixing: Array) -> Model:
    """Return a model of one channel with those terms. Its rows are `mixing` times the measurements."""
    (channel,) = model.channels
    down, across = np.indices(mixing.shape)
    shape = ex.program(ex.linear(moved, down, across, mixing, channel.n_bins))
    channel = replace(channel, samples=(*channel.samples, Sample("covariance", np.ones(channel.n_bins), shape=shape)))
    penalty = f"{DETERMINANT}{channel.name}"
    return replace(
        model,
        channels=(channel,),
        parameters=model.parameters | dict.fromkeys(names, Parameter(0.0, constraint=Gaussian())),
        formulas=model.formulas | {penalty: ex.formula(_log_determinant(covariance, channel.n_bins) / 2)},
        penalties=(*model.penalties, penalty),
    )
