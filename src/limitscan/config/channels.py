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
    """Signal samples simulated at a few values of some couplings, from which the yield follows at any other value."""

    samples: Annotated[dict[str, Annotated[dict[str, float], Field(min_length=1)]], Field(min_length=2, max_length=200)]
    """For each process (a name or a wildcard), the couplings at which it was simulated, as in `{kl: 5, kt: 1}`."""
    terms: Names = ()
    """The products of couplings of which the cross section is a sum, such as `kl^2 * kt^2`. By default, every
    product of up to two of them."""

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
    """Projects the channel to this many times its luminosity. No data exist there, so it is treated as blind."""
    only_signals: Names | None = None
    """The signal processes to keep, by name or wildcard. By default all count."""
    factors: dict[str, Name] = {}
    """For a process (a name or a wildcard), a formula of parameters that multiplies its yield. On a signal it
    replaces μ."""
    basis: Annotated[
        tuple[Basis, ...], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)
    ] = ()
    """Weights samples that were simulated at fixed couplings so that they add up to the signal at any coupling. Give
    a list for several such sets."""


class ImportSettings(ChannelSettings):
    """What every imported model takes."""

    rename: dict[str, Name] = {}
    """New names for parameters, as `{old: new}`. Parameters of one name are shared between channels, so this
    separates or joins them."""
    only_channels: Annotated[Names, Field(min_length=1)] | None = None
    """The channels of the imported model (a datacard's bins) to keep, by name or wildcard. By default all are kept."""


def _read_errors(given: Any) -> AnyValue | Literal[False]:
    return False if given is False else read_value(given)


class SampleSettings(Section):
    """One process in a channel: its expected events in each bin, and their uncertainties."""

    yields: Value
    """The expected events in each bin. For a signal, those at μ = 1."""
    mc_errors: (
        Annotated[
            AnyValue | Literal[False],
            ReadBy(_read_errors, ValueAsWritten | Literal[False]),
        ]
        | None
    ) = None
    """The statistical error of the simulation in each bin, in events or percent. By default, the errors that a ROOT
    histogram stores; `false` leaves those out."""
    uncertainties: dict[str, Uncertainty] | None = None
    """Systematic uncertainties by name, as in `{lumi: 2%}`. One name is one nuisance parameter everywhere."""
    covariance: Matrix | None = None
    """The covariance of the yields between bins, as published for a simplified likelihood."""
    interpolate: bool | Name = False
    """Whether to interpolate to masses at which the sample is not given. With several axes, name the one to move
    along."""
    anchors: dict[str, tuple[float, ...]] = {}
    """For each nuisance parameter, the values in σ at which `yields` holds a template, such as `[-2, -1, 0, 1, 2]`."""
    interpolation: Literal["smooth", "linear", "log"] = "smooth"
    """How templates change between anchors, or between `up` and `down`: along lines with rounded corners (`smooth`),
    along nearly straight lines (`linear`), or smoothly in the logarithm (`log`)."""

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
    """Makes one channel for each row of a table. In the channel's settings, `"{title}"` stands for the row's cell in
    that column."""

    column: Name
    """The column that names the rows. Each name is appended to the channel's."""
    derived: dict[str, Name] = {}
    """Further columns, as formulas of the others: `{width: fwhm / 2.355}`."""


class TypedSettings(ChannelSettings):
    """A counting experiment or a histogram, whose numbers you give in the config or in your own tables."""

    for_each: ForEach | None = None
    """Repeats this channel for each row of a table."""
    observed: Value | None = None
    """The data, one number for each bin. It may be left out while the channel is blind."""
    signal: TypedSample | None = None
    """The sample that the signal strength μ multiplies. A control region has none."""
    signals: dict[str, TypedSample] = {}
    """Several signal samples by name, in place of `signal`."""
    interference: TypedSample | None = None
    """The interference of signal and background, a sample that √μ multiplies. It may be negative."""
    backgrounds: dict[str, TypedSample] = {}
    """The background samples by name, as in `{top: 2.4}`."""
    interpolate: bool | Name = False
    """Whether to interpolate every sample to masses at which it is not given. With several axes, name the one to
    move along."""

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
