"""The spellings of an uncertainty."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import PositiveFloat, model_validator

from limitscan.config.base import ReadBy, Section
from limitscan.config.document import NUMBER
from limitscan.config.values import VALUE_KEYS, Value, ValueAsWritten, read_number, read_value
from limitscan.words import suggestion

SPELLINGS = "10%, {relative: 0.1}, {up: +8%, down: -6%}, {sigma: 0.8} in events, {control_events: 20} or free"


def _has_unsigned_percentage(given: Any) -> bool:
    if isinstance(given, str):
        text = given.strip()
        return text.endswith("%") and text[0] not in "+-−" and read_number(text)[0] != 0
    items = given.values() if isinstance(given, dict) else given if isinstance(given, list) else ()
    return any(_has_unsigned_percentage(item) for item in items if not isinstance(item, float))


class Relative(Section):
    """A log-normal factor, 1 + `relative` at +1σ."""

    relative: Value


class Percentage(Section):
    """A bare value, which must turn out to hold percentages. It then means the same as `Relative`."""

    relative: Value


class UpDown(Section):
    """The yields at ±1σ, or their changes as percentages."""

    up: Value
    down: Value

    @model_validator(mode="before")
    @classmethod
    def _signed(cls, given: Any) -> Any:
        if _has_unsigned_percentage(given.get("down")) and not str(given.get("up")).startswith(("-", "−")):
            raise ValueError("down needs a sign: -6% lowers the yield at −1σ, and +6% raises it")
        return given


class Sigma(Section):
    """A Gaussian, in events."""

    sigma: Value


class Control(Section):
    """The yield is scaled from a Poisson count. With a count of 0, `transfer` is the yield for each control event."""

    control_events: Value
    transfer: PositiveFloat | None = None


AnyUncertainty: TypeAlias = Relative | Percentage | UpDown | Sigma | Control | Literal["free"]
_KEYS: dict[str, type[Relative | UpDown | Sigma | Control]] = {
    "relative": Relative,
    "up": UpDown,
    "down": UpDown,
    "sigma": Sigma,
    "control_events": Control,
    "transfer": Control,
}


def _read_uncertainty(given: Any) -> AnyUncertainty:
    if isinstance(given, str) and given.strip().casefold() == "free":
        return "free"
    if isinstance(given, dict):
        for key, section in _KEYS.items():
            if key in given:
                return section.model_validate(given)
        if not given.keys() & VALUE_KEYS:
            for key, item in given.items():
                if not NUMBER.fullmatch(key) and "%" not in str(item):
                    raise ValueError(f"unknown key {key}. {suggestion(key, _KEYS)}")
    try:
        return Percentage.model_construct(relative=read_value(given))
    except ValueError as error:
        if isinstance(given, dict):
            raise
        raise ValueError(f"{error}. Write {SPELLINGS}") from None


Uncertainty = Annotated[
    AnyUncertainty,
    ReadBy(_read_uncertainty, Literal["free"] | Relative | UpDown | Sigma | Control | ValueAsWritten),
]
