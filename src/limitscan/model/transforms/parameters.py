"""Parameters with other ranges or values, and the choice of the parameter of interest."""

from msgspec.structs import replace

from limitscan.errors import InputError, located
from limitscan.model.spec import MU, STRENGTH, Model, Parameter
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
    if not (new.fixed or new.low < new.high):
        raise InputError(f"the range of {name} would be from {new.low:g} to {new.high:g}. Give both from and to.")
    if value is not None and not (new.fixed or new.low <= value <= new.high):
        raise InputError(f"{name} = {value:g} is outside its range, from {new.low:g} to {new.high:g}. Widen that.")
    return replace(model, parameters=model.parameters | {key: new})


def with_poi(model: Model, name: str) -> Model:
    """Return the model with this parameter of interest, whose 0 stands for no signal."""
    if name == MU_NAME and MU not in model.parameters:
        return model
    with located("poi"):
        key, parameter = look_up(model, name)
    if parameter.fixed or parameter.constraint or not parameter.low <= 0 < parameter.high:
        raise InputError(
            f"poi: {name} must be free of any constraint, not fixed, and have 0 and more in its range. "
            "Change it under parameters, or name another poi."
        )
    if key != MU and not look_up(model, MU_NAME)[1].fixed:
        raise InputError(f"poi: mu scales the signal too. To test {name}, add parameters: {{mu: {{fixed: true}}}}.")
    return replace(model, poi=key)
