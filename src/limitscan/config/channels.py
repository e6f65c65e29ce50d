"""The entries of `channels`: what all kinds take, and the keys of a typed channel."""

from typing import Annotated, Any, Literal, Self

from pydantic import PlainValidator, model_validator

from limitscan.config.base import Name, Names, Section
from limitscan.config.matrices import Matrix
from limitscan.config.uncertainties import Uncertainty
from limitscan.config.values import AnyValue, Value, ValueAsWritten, read_value


class ChannelSettings(Section):
    """What every kind of channel takes."""

    scale: Value | None = None
    only_signals: Names | None = None


class ImportSettings(ChannelSettings):
    """What every imported model takes."""

    rename: dict[str, Name] = {}


def _read_errors(given: Any) -> AnyValue | Literal[False]:
    return False if given is False else read_value(given)


class SampleSettings(Section):
    yields: Value
    mc_errors: (
        Annotated[
            AnyValue | Literal[False],
            PlainValidator(_read_errors, json_schema_input_type=ValueAsWritten | Literal[False]),
        ]
        | None
    ) = None
    uncertainties: dict[str, Uncertainty] | None = None
    covariance: Matrix | None = None
    interpolate: bool | Name = False


def read_sample(given: Any) -> SampleSettings:
    if isinstance(given, dict) and "shape" in given:
        raise ValueError("a shape needs the channel's edges or, if it is unbinned, its range")
    if isinstance(given, dict) and given.keys() & SampleSettings.model_fields:
        return SampleSettings.model_validate(given)
    return SampleSettings.model_construct(yields=read_value(given))


TypedSample = Annotated[
    SampleSettings, PlainValidator(read_sample, json_schema_input_type=SampleSettings | ValueAsWritten)
]


class TypedSettings(ChannelSettings):
    """A counting or binned channel, written out in the config."""

    observed: Value | None = None
    signal: TypedSample | None = None
    signals: dict[str, TypedSample] = {}
    interference: TypedSample | None = None
    backgrounds: dict[str, TypedSample] = {}
    interpolate: bool | Name = False

    @model_validator(mode="before")
    @classmethod
    def _nothing_blank(cls, given: Any) -> Any:
        for key in ("signal", "signals", "interference", "backgrounds"):
            if isinstance(given, dict) and key in given and given[key] is None:
                raise ValueError(f"{key} is empty. Check the indentation below it, or remove the key")
        return given

    @model_validator(mode="after")
    def _has_samples(self) -> Self:
        if self.signal and self.signals:
            raise ValueError("give signal or signals, not both")
        if "backgrounds" not in self.model_fields_set or not (self.backgrounds or self.signal or self.signals):
            raise ValueError("backgrounds is missing. Without any, write backgrounds: {none: 0}")
        return self
