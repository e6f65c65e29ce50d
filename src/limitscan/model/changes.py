"""One model changed: renamed parameters, another luminosity, a sample split by bin."""

from collections.abc import Mapping
from functools import lru_cache
from math import sqrt
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.model.formula import as_formula, substitute
from limitscan.model.spec import Channel, Factors, Model, Morphs, Parameter, Sample

Named = TypeVar("Named", Factors, Morphs)
# Samples hash by identity. Remembering what became of one keeps a background shared between points.
_REMEMBERED_SAMPLES = 4096
_MAX_SPLIT_NUMBERS = 20_000_000


@lru_cache(_REMEMBERED_SAMPLES)
def _renamed_sample(sample: Sample, pairs: tuple[tuple[str, str], ...]) -> Sample:
    names = dict(pairs)

    def renamed(part: Named | None) -> Named | None:
        return part and replace(part, names=tuple(names.get(name, name) for name in part.names))

    peak = sample.peak
    return replace(
        sample,
        scales=tuple(names.get(name, name) for name in sample.scales),
        factors=renamed(sample.factors),
        log_factors=renamed(sample.log_factors),
        morphs=renamed(sample.morphs),
        peak=peak
        and replace(peak, position=names.get(peak.position, peak.position), width=names.get(peak.width, peak.width)),
    )


def with_uses_renamed(model: Model, names: Mapping[str, str]) -> Model:
    pairs = tuple(names.items())
    return replace(
        model,
        channels=tuple(
            replace(channel, samples=tuple(_renamed_sample(sample, pairs) for sample in channel.samples))
            for channel in model.channels
        ),
        formulas={names.get(name, name): as_formula(substitute(f, names)) for name, f in model.formulas.items()},
    )


def joined_parameter(name: str, first: Parameter, second: Parameter, owners: str) -> Parameter:
    """Return the one parameter that two definitions describe. It stays where both allow it to be."""
    if first == second:
        return first
    low, high = max(first.low, second.low), min(first.high, second.high)
    if first.constraint != second.constraint or first.fixed or second.fixed or low >= high:
        raise InputError(
            f"the parameter {name} has different constraints or ranges in {owners}, so it cannot be one parameter. "
            f"Give one of them another name (on an import, rename: {{{name}: other}})."
        )
    return replace(first, init=min(max(first.init, low), high), low=low, high=high)


def rename(model: Model, names: Mapping[str, str]) -> Model:
    """Return the model with parameters renamed. Those that get one name become one parameter."""
    parameters: dict[str, Parameter] = {}
    for old, parameter in model.parameters.items():
        new = names.get(old, old)
        parameters[new] = joined_parameter(new, parameters.get(new, parameter), parameter, "the two that rename joins")
    renamed = with_uses_renamed(model, names)
    if len(renamed.formulas) < len(model.formulas) or renamed.formulas.keys() & parameters:
        raise InputError("rename gives a formula the name of something else. Choose another name.")
    channels = tuple(
        replace(channel, per_bin=tuple(replace(p, name=names.get(p.name, p.name)) for p in channel.per_bin))
        for channel in renamed.channels
    )
    groups = {group: tuple(names.get(name, name) for name in members) for group, members in model.groups.items()}
    return Model(channels, parameters, renamed.formulas, groups)


@lru_cache(_REMEMBERED_SAMPLES)
def _scaled_sample(sample: Sample, factor: float) -> Sample:
    morphs = sample.morphs
    if morphs and sample.link != "log":
        morphs = replace(morphs, slope=morphs.slope * factor, bend=morphs.bend * factor)
    return replace(sample, yields=sample.yields * factor, morphs=morphs)


def project(model: Model, factor: float) -> Model:
    """Return the model for `factor` times the luminosity, for which there are no data.

    Systematic and simulation uncertainties keep their relative size. A Gaussian measurement's width grows as a
    count's does.
    """

    def projected(channel: Channel) -> Channel:
        return replace(
            channel,
            observed=None,
            samples=tuple(_scaled_sample(sample, factor) for sample in channel.samples),
            per_bin=tuple(p if p.errors is None else replace(p, errors=p.errors * factor) for p in channel.per_bin),
            sigmas=None if channel.sigmas is None else channel.sigmas * sqrt(factor),
        )

    return replace(model, channels=tuple(map(projected, model.channels)))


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
