"""The entries of `channels`: what all kinds take, and the keys of a typed channel."""

from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from limitscan.config.base import Name, Names, ReadBy, Section
from limitscan.config.caps import MAX_ANCHORS
from limitscan.config.matrices import Matrix
from limitscan.config.uncertainties import Uncertainty
from limitscan.config.values import VALUE_KEYS, AnyValue, TableFile, Value, ValueAsWritten, read_value

# Keys that belong inside a sample, or are often put there.
_NO_NAMES = {"mc_errors", "uncertainties", "uncertainty", "error", "sigma", "relative", "scale", *VALUE_KEYS}


class Basis(Section):
    """Processes that were simulated at these values of some parameters. Their yield is a sum of `terms`."""

    samples: Annotated[dict[str, Annotated[dict[str, float], Field(min_length=1)]], Field(min_length=2, max_length=200)]
    terms: Names = ()

    @model_validator(mode="after")
    def _same_parameters(self) -> Self:
        first, *others = self.samples
        for name in others:
            if self.samples[name].keys() != self.samples[first].keys():
                raise ValueError(f"{name} and {first} must give values of the same parameters")
        return self


class ChannelSettings(Section):
    """What every kind of channel takes."""

    scale: Value | None = None
    only_signals: Names | None = None
    factors: dict[str, Name] = {}
    basis: Annotated[
        tuple[Basis, ...], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)
    ] = ()


class ImportSettings(ChannelSettings):
    """What every imported model takes."""

    rename: dict[str, Name] = {}
    only_channels: Annotated[Names, Field(min_length=1)] | None = None


def _read_errors(given: Any) -> AnyValue | Literal[False]:
    return False if given is False else read_value(given)


class SampleSettings(Section):
    yields: Value
    mc_errors: (
        Annotated[
            AnyValue | Literal[False],
            ReadBy(_read_errors, ValueAsWritten | Literal[False]),
        ]
        | None
    ) = None
    uncertainties: dict[str, Uncertainty] | None = None
    covariance: Matrix | None = None
    interpolate: bool | Name = False
    anchors: dict[str, tuple[float, ...]] = {}
    interpolation: Literal["smooth", "linear", "log"] = "smooth"

    @field_validator("anchors")
    @classmethod
    def _rise_through_zero(cls, anchors: dict[str, tuple[float, ...]]) -> dict[str, tuple[float, ...]]:
        for name, places in anchors.items():
            if len(places) < 2 or 0 not in places or list(places) != sorted(set(places)):
                raise ValueError(f"{name}: give rising values in σ, with 0 among them, as in [-2, -1, 0, 1, 2]")
        if prod(map(len, anchors.values())) > MAX_ANCHORS:
            raise ValueError(f"the grid has more anchors than the limit of {MAX_ANCHORS:,}")
        return anchors


def read_sample(given: Any) -> SampleSettings:
    if isinstance(given, dict) and given.keys() & {"shape", "sum", "envelope"}:
        raise ValueError("a shape needs the channel's edges or, if it is unbinned, its range")
    if isinstance(given, dict) and given.keys() & SampleSettings.model_fields:
        return SampleSettings.model_validate(given)
    return SampleSettings.model_construct(yields=read_value(given))


TypedSample = Annotated[SampleSettings, ReadBy(read_sample, SampleSettings | ValueAsWritten)]


class ForEach(TableFile):
    """A channel for each row of a table, named by its cell in `column`. `derived` are further columns, as formulas."""

    column: Name
    derived: dict[str, Name] = {}


class TypedSettings(ChannelSettings):
    """A counting or binned channel, written out in the config."""

    for_each: ForEach | None = None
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

    @field_validator("signals", "backgrounds", mode="before")
    @classmethod
    def _samples_have_names(cls, given: Any) -> Any:
        """`{yields: 2.4, mc_errors: 0.3}` would be two samples that add up to 2.7."""
        if not isinstance(given, dict):
            raise ValueError("give each sample a name, as in {total: 2.4}")
        for key in _NO_NAMES.intersection(given):
            raise ValueError(f"{key} would be a sample. Put it below a sample's name: {{total: {{yields: 2.4, ...}}}}")
        return given

    @model_validator(mode="after")
    def _one_key_for_signals(self) -> Self:
        if self.signal and self.signals:
            raise ValueError("give signal or signals, not both")
        return self

    @property
    def may_lack_backgrounds(self) -> bool:
        """Whether some method can do without the key `backgrounds`."""
        return False

    @model_validator(mode="after")
    def _has_samples(self) -> Self:
        is_missing = "backgrounds" not in self.model_fields_set and not self.may_lack_backgrounds
        if is_missing or not (self.backgrounds or self.signal or self.signals):
            raise ValueError("backgrounds is missing. Without any, write backgrounds: {none: 0}")
        return self
