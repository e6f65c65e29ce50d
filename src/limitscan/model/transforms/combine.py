"""Several models as one likelihood, in which one name is one parameter."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from limitscan.model.codec import digest
from limitscan.model.spec import Channel, Formula, Gaussian, Model, Parameter
from limitscan.model.transforms.rename import joined_parameter, rename, with_uses_renamed


def _standardised(model: Model, name: str, owner: str) -> Model:
    """Return the model with a Gaussian parameter x written as centre + sigma * z, where z takes over its name.

    HistFactory's `lumi` is a Gaussian about 1. In this form it can be the same parameter as a `lumi: 2%` elsewhere.
    """
    old = model.parameters[name]
    gaussian = old.constraint
    if not isinstance(gaussian, Gaussian) or gaussian.sigma_below or gaussian == Gaussian():
        return model
    if any(name in sample.interpolated for channel in model.channels for sample in channel.samples):
        return model
    init, low, high = ((x - gaussian.centre) / gaussian.sigma for x in (old.init, old.low, old.high))
    model = with_uses_renamed(model, {name: f"{name}@{owner}"})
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
    A constraint that several of them hold counts once, like that of a parameter.
    """
    if len(models) == 1:
        return next(iter(models.values()))
    if not _agree(list(models.values())):
        models = _reconciled(dict(models))
    channels: list[Channel] = []
    parameters: dict[str, Parameter] = {}
    formulas: dict[str, Formula] = {}
    groups: dict[str, tuple[str, ...]] = {}
    constrained_by: dict[str, str] = {}
    for owner, model in models.items():
        for c in model.channels:
            if not c.is_constraint or constrained_by.setdefault(digest(Model((c,))), owner) == owner:
                channels.append(c if c.name == owner else replace(c, name=f"{owner}/{c.name}"))
        for name, parameter in model.parameters.items():
            if parameters.setdefault(name, parameter) != parameter:
                first = next(other for other in models if name in models[other].parameters)
                parameters[name] = joined_parameter(name, parameters[name], parameter, f"{first} and {owner}")
        formulas |= model.formulas
        for group, members in model.groups.items():
            groups[group] = tuple(dict.fromkeys((*groups.get(group, ()), *members)))
    penalties = tuple(dict.fromkeys(name for model in models.values() for name in model.penalties))
    return Model(tuple(channels), parameters, formulas, groups, penalties=penalties)
