"""Parameters under other names. Two that get one name become one."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar

from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.model.formula import as_formula, substitute
from limitscan.model.spec import Factors, Model, Morphs, Parameter, Program, Sample

Named = TypeVar("Named", Factors, Morphs, Program)
# Samples hash by identity. Remembering what became of one keeps a background shared between points.
REMEMBERED_SAMPLES = 4096


@lru_cache(REMEMBERED_SAMPLES)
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
        shape=renamed(sample.shape),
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
        penalties=tuple(names.get(name, name) for name in model.penalties),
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
    return Model(channels, parameters, renamed.formulas, groups, penalties=renamed.penalties)
