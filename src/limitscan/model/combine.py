"""Models changed and put together: renamed parameters, another luminosity, several models as one likelihood."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import sqrt
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from limitscan.errors import InputError
from limitscan.model.formula import as_formula, substitute
from limitscan.model.spec import Channel, Factors, Formula, Gaussian, Model, Morphs, Parameter, Sample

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


def _with_uses_renamed(model: Model, names: Mapping[str, str]) -> Model:
    pairs = tuple(names.items())
    return replace(
        model,
        channels=tuple(
            replace(channel, samples=tuple(_renamed_sample(sample, pairs) for sample in channel.samples))
            for channel in model.channels
        ),
        formulas={names.get(name, name): as_formula(substitute(f, names)) for name, f in model.formulas.items()},
    )


def _joined(name: str, first: Parameter, second: Parameter, owners: str) -> Parameter:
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
        parameters[new] = _joined(new, parameters.get(new, parameter), parameter, "the two that rename joins")
    renamed = _with_uses_renamed(model, names)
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


def _standardised(model: Model, name: str, owner: str) -> Model:
    """Return the model with a Gaussian parameter x written as centre + sigma * z, where z takes over its name.

    HistFactory's `lumi` is a Gaussian about 1. In this form it can be the same parameter as a `lumi: 2%` elsewhere.
    """
    old = model.parameters[name]
    gaussian = old.constraint
    if not isinstance(gaussian, Gaussian) or gaussian.sigma_below or gaussian == Gaussian():
        return model
    parts = (part for c in model.channels for s in c.samples for part in (s.factors, s.log_factors, s.morphs) if part)
    if any(name in part.names for part in parts):
        return model
    init, low, high = ((x - gaussian.centre) / gaussian.sigma for x in (old.init, old.low, old.high))
    model = _with_uses_renamed(model, {name: f"{name}@{owner}"})
    formula = Formula("add", (gaussian.centre, Formula("mul", (gaussian.sigma, name))))
    return replace(
        model,
        parameters=model.parameters | {name: Parameter(init, low, high, Gaussian())},
        formulas=model.formulas | {f"{name}@{owner}": formula},
    )


def _made_private(model: Model, name: str, owner: str) -> Model:
    return rename(model, {name: f"{name}@{owner}"})


def _reconciled(models: dict[str, Model]) -> dict[str, Model]:
    """Return the models rewritten so that, where possible, one name has one definition."""
    definitions: dict[str, dict[str, Parameter | Formula]] = defaultdict(dict)
    for owner, model in models.items():
        for name, definition in (model.parameters | model.formulas).items():
            definitions[name][owner] = definition
    for name, by_owner in definitions.items():
        if len(by_owner) == 1 or len(set(by_owner.values())) == 1:
            continue
        # Constants and formulas are not nuisance parameters: each keeps the meaning it has in its own model.
        floating = {owner: d for owner, d in by_owner.items() if isinstance(d, Parameter) and not d.fixed}
        differ = len({parameter.constraint for parameter in floating.values()}) > 1
        for owner in by_owner:
            if owner not in floating:
                models[owner] = _made_private(models[owner], name, owner)
            elif differ:
                models[owner] = _standardised(models[owner], name, owner)
    # A formula that reads the same in two models may have stopped meaning the same.
    formulas = [pair for model in models.values() for pair in model.formulas.items()]
    return models if len(set(formulas)) == len(dict(formulas)) else _reconciled(models)


def _agree(models: Sequence[Model]) -> bool:
    """Return whether one name has one definition in all the models, as it mostly has."""
    seen: dict[str, Parameter | Formula] = {}
    return all(
        seen.setdefault(name, definition) == definition
        for model in models
        for definitions in (model.parameters, model.formulas)
        for name, definition in definitions.items()
    )


def merge(models: Mapping[str, Model]) -> Model:
    """Return the product of the models' likelihoods, in which parameters of one name are one.

    The keys name the models. A channel that is not named after its model becomes `model/channel`.
    """
    if len(models) == 1:
        return next(iter(models.values()))
    if not _agree(list(models.values())):
        models = _reconciled(dict(models))
    channels: list[Channel] = []
    parameters: dict[str, Parameter] = {}
    formulas: dict[str, Formula] = {}
    groups: dict[str, tuple[str, ...]] = {}
    for owner, model in models.items():
        channels += [c if c.name == owner else replace(c, name=f"{owner}/{c.name}") for c in model.channels]
        for name, parameter in model.parameters.items():
            if parameters.setdefault(name, parameter) != parameter:
                first = next(other for other in models if name in models[other].parameters)
                parameters[name] = _joined(name, parameters[name], parameter, f"{first} and {owner}")
        formulas |= model.formulas
        for group, members in model.groups.items():
            groups[group] = tuple(dict.fromkeys((*groups.get(group, ()), *members)))
    return Model(tuple(channels), parameters, formulas, groups)
