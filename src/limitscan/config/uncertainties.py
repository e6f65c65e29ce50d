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
    """A log-normal uncertainty on a yield. A bare percentage, such as `10%`, is short for it."""

    relative: Value
    """The relative change at +1σ, as a fraction or a percentage."""


class Percentage(Section):
    """A bare value, which must turn out to hold percentages. It then means the same as `Relative`."""

    relative: Value
    """The relative change at +1σ."""


class UpDown(Section):
    """An asymmetric uncertainty, or one that changes a histogram's shape."""

    up: Value
    """The yields at +1σ, or their change as a signed percentage, such as `+8%`."""
    down: Value
    """The same at −1σ, such as `-6%`."""

    @model_validator(mode="before")
    @classmethod
    def _signed(cls, given: Any) -> Any:
        if _has_unsigned_percentage(given.get("down")) and not str(given.get("up")).startswith(("-", "−")):
            raise ValueError("down needs a sign: -6% lowers the yield at −1σ, and +6% raises it")
        return given


class Sigma(Section):
    """A Gaussian uncertainty that is added to a yield."""

    sigma: Value
    """Its standard deviation, in events."""


class Control(Section):
    """The uncertainty of a yield that is scaled from a count, such as that of a sideband."""

    control_events: Value
    """The number of events that were counted."""
    transfer: PositiveFloat | None = None
    """The yield for each control event. It is needed only if none was counted."""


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
