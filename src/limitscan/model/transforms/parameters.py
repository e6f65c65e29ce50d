"""Parameters with other ranges or values, and the choice of the parameter of interest."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from limitscan.config.methods import MethodSettings, RegionSettings
from limitscan.errors import InputError, located
from limitscan.model.graph import graph_of
from limitscan.model.spec import MU, SIGNAL, STRENGTH, Discrete, Model, Parameter
from limitscan.model.transforms.freeze import freeze
from limitscan.model.transforms.needs import check_needs
from limitscan.words import suggestion

MU_NAME = "mu"  # as users write it


def by_name(model: Model) -> dict[str, tuple[str, Parameter]]:
    """Return each global parameter's name in the model and its definition, by the name that users know."""
    named = {name: (name, parameter) for name, parameter in model.parameters.items() if name != MU}
    return named | {MU_NAME: (MU, model.parameters.get(MU, STRENGTH))}


def look_up(model: Model, name: str) -> tuple[str, Parameter]:
    """Return one entry of `by_name`, or raise an `InputError` that says what there is."""
    if name not in (known := by_name(model)):
        raise InputError(f"there is no parameter {name}. {suggestion(name, known)}")
    return known[name]


def parameter_of_interest(model: Model) -> Parameter:
    return model.parameters.get(model.poi, STRENGTH)


def changed(
    model: Model,
    name: str,
    *,
    value: float | None = None,
    low: float | None = None,
    high: float | None = None,
    fixed: bool | None = None,
) -> Model:
    """Return the model with what is given of one parameter replaced."""
    key, old = look_up(model, name)
    given = {"init": value, "low": low, "high": high, "fixed": fixed}
    new = replace(old, **{field: cell for field, cell in given.items() if cell is not None})
    if isinstance(old.constraint, Discrete) and new.init not in range(count := len(old.constraint.penalties)):
        raise InputError(f"{name} chooses among {count} functions. Give a whole number from 0 to {count - 1}.")
    if not (new.fixed or new.low < new.high):
        raise InputError(f"the range of {name} would be from {new.low:g} to {new.high:g}. Give both from and to.")
    if value is not None and not (new.fixed or new.low <= value <= new.high):
        raise InputError(f"{name} = {value:g} is outside its range, from {new.low:g} to {new.high:g}. Widen that.")
    return replace(model, parameters=model.parameters | {key: new})


def with_choices(model: Model, choice: int | Mapping[str, int]) -> Model:
    """Return the model with its envelopes held to one function."""
    envelopes = [name for name, parameter in model.parameters.items() if isinstance(parameter.constraint, Discrete)]
    chosen = dict.fromkeys(envelopes, choice) if isinstance(choice, int) else choice
    if not chosen or chosen.keys() - envelopes:
        raise InputError(f"a choice needs an envelope. This model has: {', '.join(envelopes) or 'none'}.")
    for name, value in chosen.items():
        model = changed(model, name, value=value, fixed=True)
    return model


def used_parameters(model: Model) -> set[str]:
    names = {name for channel in model.channels for sample in channel.samples for name in sample.names}
    return names.union(graph_of(model).inputs)


def _check_mu_is_settled(model: Model, interest: Sequence[str]) -> None:
    """Refuse a mu that scales a process beside the parameters of interest: it may be meant to float, or to be 1."""
    if MU_NAME not in interest and not look_up(model, MU_NAME)[1].fixed and MU in used_parameters(model):
        raise InputError(
            "mu scales a process too. Fix it, with freeze: [mu] or parameters: {mu: {fixed: true}}; "
            "or give every signal one of the `factors`."
        )


def _with_poi(model: Model, name: str) -> Model:
    """Return the model with this parameter of interest, whose 0 stands for no signal."""
    if name == MU_NAME and MU not in model.parameters and SIGNAL not in model.formulas:
        return model
    key, parameter = look_up(model, name)
    if parameter.fixed or parameter.constraint or not parameter.low <= 0 < parameter.high:
        raise InputError(
            f"{name} must be free of any constraint, not fixed, and have 0 and more in its range. "
            "Change it under parameters, or name another poi."
        )
    if key == MU and SIGNAL in model.formulas and MU not in used_parameters(model):
        raise InputError("`factors` have replaced mu on every signal. Name one of their parameters as the poi.")
    _check_mu_is_settled(model, [name])
    return replace(model, poi=key)


def _for_region(model: Model, settings: RegionSettings) -> Model:
    """Return the model with the settings' reference values. Where mu is not of interest, it is fixed."""
    used = used_parameters(model)
    for name in settings.interest:
        key, parameter = look_up(model, name)
        if key not in used or parameter.fixed or isinstance(parameter.constraint, Discrete):
            raise InputError(f"{name} is fixed, discrete or acts on nothing. Take it out of `over`.")
        for value in settings.grid.get(name, ()):
            if not parameter.low <= value <= parameter.high:
                raise InputError(f"the grid has {name} = {value:g}, outside its range. Widen that under `parameters`.")
    _check_mu_is_settled(model, settings.interest)
    for name in settings.reference.keys() - set(settings.axes):
        model = changed(model, name, value=settings.reference[name])
    return model if MU_NAME in settings.interest else changed(model, MU_NAME, fixed=True)


def prepared(model: Model, settings: MethodSettings) -> Model:
    """Return the model with the settings' parameters of interest, and with their parameters frozen."""
    check_needs(model, settings)
    if MU_NAME in settings.freeze and MU_NAME not in model.parameters:
        model = changed(model, MU_NAME, fixed=True)
    if isinstance(settings, RegionSettings):
        with located("over"):
            return freeze(_for_region(model, settings), settings.freeze, but=settings.interest)
    with located("poi"):
        return freeze(_with_poi(model, settings.poi), settings.freeze)
