"""Samples rewritten with HistFactory's two interpolations, `code4` and `code4p`, where those give the same yields."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.likelihood.layout import code4_curves
from limitscan.model import expressions as ex
from limitscan.model.rows import split_by_bin
from limitscan.model.spec import Array, Factors, Model, Morphs, Sample

Bounds = Mapping[str, tuple[float, float]]

# The relative change of a yield that counts as none. Inside ±1, `code4` follows κ^θ this closely up to κ = 2.3.
TOLERANCE = 1e-5
_ROUNDING = 1e-8


def plain_samples(sample: Sample, bounds: Bounds) -> list[Sample]:
    """Return samples that add up to this one and have only `scales`, `factors` and linear `morphs`."""
    if sample.peak or sample.shape:
        raise InputError("its shape is a function of parameters.")
    morphs = sample.morphs
    if sample.link == "clipped" and lowest_yields(sample, bounds).min() < -_ROUNDING * np.abs(sample.yields).max():
        raise InputError("its yields are kept from falling below zero, which those of a histosys are not.")
    if morphs is None:
        return [_with_code4(sample)]
    if sample.link == "log":
        if sample.normalised or morphs.bend.any():
            raise InputError(f"{morphs.names[0]} changes its shape in the logarithm (shapeN), and a histosys linearly.")
        return [_with_code4(part) for part in _bin_by_bin(sample, morphs)]
    for name, bend, steepness in zip(morphs.names, morphs.bend, morphs.steepness, strict=True):
        if steepness != 1 and bend.any():
            raise InputError(f"the shape {name} is scaled, which a histosys cannot be.")
    return [_with_code4(sample)]


def _bin_by_bin(sample: Sample, morphs: Morphs) -> list[Sample]:
    """Return log-normal factors that differ between bins as one sample for each bin."""
    parts = split_by_bin(replace(sample, morphs=None, link="linear"))
    return [
        replace(part, log_factors=_joined(part.log_factors, Factors(morphs.names, np.exp(slope), np.exp(-slope))))
        for part, slope in zip(parts, morphs.slope.T, strict=True)
    ]


def _joined(first: Factors | None, second: Factors) -> Factors:
    if first is None:
        return second
    return Factors(first.names + second.names, np.append(first.up, second.up), np.append(first.down, second.down))


def _with_code4(sample: Sample) -> Sample:
    logs = sample.log_factors
    if logs is None:
        return sample
    for name, up, down in zip(logs.names, logs.up, logs.down, strict=True):
        if (change := _largest_difference(up, down)) > TOLERANCE:
            raise InputError(
                f"{name} has the factors {down:.4g}/{up:.4g}, between which a normsys would give yields that differ "
                f"by up to {100 * change:.2g}% from Combine's."
            )
    return replace(sample, factors=_joined(sample.factors, logs), log_factors=None)


def _largest_difference(up: float, down: float) -> float:
    """Return by how much `code4` differs from Combine's interpolation. Outside ±1 they are one function."""
    x = np.linspace(-1, 1, 41)
    combine = ex.exp(ex.log_factor(ex.constant(x), np.log(down), np.log(up))).value
    assert combine is not None
    code4 = 1 + x[:, np.newaxis] ** np.arange(1, 7) @ code4_curves(np.array([up]), np.array([down]))[:6, 0]
    return float(np.abs(code4 / combine - 1).max())


def lowest_yields(sample: Sample, bounds: Bounds) -> Array:
    """Return a lower bound on each bin of a template while its parameters keep to their bounds."""
    if sample.morphs is None:
        return sample.yields
    lowest = sample.yields
    for name, slope, bend in zip(sample.morphs.names, sample.morphs.slope, sample.morphs.bend, strict=True):
        low, high = np.clip(bounds.get(name, (-np.inf, np.inf)), -1e6, 1e6)
        # A morph is x * slope plus between 0 and |x| times the bend.
        lowest = lowest + np.min([x * slope + abs(x) * np.minimum(bend, 0) for x in (low, high)], axis=0)
    return lowest


def bounds_before_clipping(model: Model) -> Bounds:
    """Return each parameter's bounds, which end where a yield reaches zero if that yield is all that it moves.

    Beyond that place only its constraint changes, for the worse, so no fit goes there.
    """
    bounds = {name: (parameter.low, parameter.high) for name, parameter in model.parameters.items()}
    samples = [sample for channel in model.channels for sample in channel.samples]
    uses = Counter(name for sample in samples for name in sample.interpolated)
    for sample in samples:
        morphs = sample.morphs
        if sample.link == "clipped" and morphs and morphs.slope.size == 1 and uses[morphs.names[0]] == 1:
            name, slope = morphs.names[0], morphs.slope.item()
            if slope > 0 and name in bounds:
                bounds[name] = (max(bounds[name][0], -sample.yields.item() / slope), bounds[name][1])
    return bounds
