"""An uncertainty of the config, with its sizes as values at each point."""

from typing import NamedTuple

from limitscan.config.uncertainties import SPELLINGS, AnyUncertainty, Control, Percentage, Relative, Sigma, UpDown
from limitscan.config.values import TableValue
from limitscan.errors import InputError
from limitscan.inputs.channels.interpolation import Interpolation, Role
from limitscan.inputs.values import Values, bind, bind_absolute


class BoundUncertainty(NamedTuple):
    """An uncertainty with its values: none, one, or up and down."""

    form: AnyUncertainty
    values: tuple[Values, ...]


def bind_uncertainty(
    form: AnyUncertainty, where: str, source: Interpolation, role: Role = "events"
) -> BoundUncertainty:
    """`role` is that of the quantity which the uncertainty is on."""
    values: tuple[Values, ...] = ()
    match form:
        case Percentage():
            values = (source.bind(bind, form.relative, where, "ratio"),)
            if not values[0].percent:
                raise InputError(f"{where}: a bare number is ambiguous. Write {SPELLINGS}.")
        case Relative():
            values = (source.bind(bind, form.relative, f"{where}.relative", "ratio"),)
            given = form.relative
            if isinstance(given, TableValue) and "%" in given.column and given.scale == 1 and not values[0].percent:
                raise InputError(f"{where}.relative: is the column {given.column} in percent? Then add scale: 0.01.")
        case UpDown():
            values = (
                source.bind(bind, form.up, f"{where}.up", role),
                source.bind(bind, form.down, f"{where}.down", role),
            )
            if values[0].percent != values[1].percent:
                raise InputError(f"{where}: give up and down both as percentages, or both as yields.")
        case Sigma():
            values = (source.bind(bind, form.sigma, f"{where}.sigma", role),)
        case Control():
            values = (source.bind(bind_absolute, form.control_events, f"{where}.control_events", role),)
    return BoundUncertainty(form, values)
