"""The keys of a spectrum: a channel with `edges`, a `range` or a `window`, and samples that may be shapes."""

from math import inf
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args

from pydantic import Field, model_validator

from limitscan.config.base import Name, ReadBy, Section
from limitscan.config.channels import SampleSettings, TypedSettings, read_sample
from limitscan.config.document import check_commas
from limitscan.config.points import Range
from limitscan.config.uncertainties import Uncertainty
from limitscan.config.values import (
    AnyValue,
    ArrayValue,
    Numbers,
    RootValue,
    TableFile,
    Value,
    ValueAsWritten,
    read_number,
    read_numbers,
    read_value,
)
from limitscan.words import suggestion

MAX_ORDER = 30
PeakShape = Literal["gaussian", "crystal_ball", "breit_wigner", "voigt", "formula"]
FunctionShape = Literal["exponential", "power_law", "dijet", "polynomial", "bernstein", "formula"]


class FreeParameter(Section):
    """A fitted parameter of a formula. A lone number stands for its `value`."""

    value: float
    """Where a fit starts."""
    low: float = Field(default_factory=lambda: -inf, alias="from")
    """The lower end of its range. By default there is none."""
    to: float = Field(default_factory=lambda: inf)
    """The upper end of its range. By default there is none."""
    fixed: bool = False
    """Whether fits leave it at its value."""

    @model_validator(mode="after")
    def _starts_inside(self) -> Self:
        if not (self.low <= self.value <= self.to and self.low < self.to):
            raise ValueError(f"the value {self.value:g} is not in the range from {self.low:g} to {self.to:g}")
        return self


def _read_free(given: Any) -> FreeParameter:
    return FreeParameter.model_validate(given if isinstance(given, dict) else {"value": given})


class WithFormula(Section):
    """The shape `formula` is one in x, in the scan's axes, and in the parameters `free`."""

    shape: str
    """The name of the shape."""
    formula: Name | None = None
    """For `shape: formula`, the density in `x`, the scan's axes and the `free` parameters. A peak's may also use
    `position` and `width`. It need not be normalised."""
    free: dict[str, Annotated[FreeParameter, ReadBy(_read_free, FreeParameter | float)]] = {}
    """The formula's fitted parameters by name, with their start values."""

    @model_validator(mode="after")
    def _has_formula(self) -> Self:
        if (self.shape == "formula") != (self.formula is not None) or (self.free and not self.formula):
            raise ValueError(
                "the shape formula, and no other, has a formula and `free` parameters: "
                "{shape: formula, formula: exp(-x / tau), free: {tau: 30}}"
            )
        return self


class Tail(Section):
    """A power-law tail of a Crystal Ball peak."""

    alpha: Value
    """Where the tail starts, in widths from the peak."""
    n: Value
    """The exponent of the power law, above 1."""
    alpha_uncertainties: dict[str, Uncertainty] = {}
    """Uncertainties on `alpha`, by name. `free` lets the data determine it."""
    n_uncertainties: dict[str, Uncertainty] = {}
    """Uncertainties on `n`, by name. `free` lets the data determine it."""


class PeakSettings(WithFormula):
    """A resonance in a spectrum, given by its line shape."""

    shape: PeakShape
    """The line shape."""
    yields: Value = Numbers((1.0,))
    """The events in the whole line shape, also those outside the channel's range. By default 1, so that μ counts
    events."""
    position: Value | None = None
    """Where the peak lies. By default at the axis `mass`, or the only axis."""
    width: Value
    """σ of the Gaussian part, or a `breit_wigner`'s full width at half maximum. It may be a percentage of the
    position."""
    natural_width: Value | None = None
    """For a `voigt`, the full width of its Breit-Wigner."""
    low_tail: Tail | None = None
    """For a `crystal_ball`, the tail below the peak."""
    high_tail: Tail | None = None
    """For a `crystal_ball`, the tail above the peak."""
    uncertainties: dict[str, Uncertainty] | None = None
    """Uncertainties on the yield, by name."""
    scale_uncertainties: dict[str, Uncertainty] = {}
    """Uncertainties on the position, by name, such as that of the energy scale."""
    resolution_uncertainties: dict[str, Uncertainty] = {}
    """Uncertainties on the width, by name."""
    interpolate: bool | Name = False
    """Whether to interpolate to masses at which the peak is not given. With several axes, name the one to move
    along."""

    @model_validator(mode="after")
    def _suits_the_shape(self) -> Self:
        if (self.shape == "voigt") != (self.natural_width is not None):
            raise ValueError("a voigt, and no other shape, has a natural_width: its Breit-Wigner's full width")
        if (self.shape == "crystal_ball") != bool(self.low_tail or self.high_tail):
            raise ValueError(
                "a crystal_ball, and no other shape, has a low_tail, a high_tail or both: {alpha: 1, n: 3}"
            )
        return self


class FunctionForm(WithFormula):
    """A smooth function that is fitted to the data."""

    shape: FunctionShape
    """The family of functions, or `formula` for one of your own."""
    order: Annotated[int, Field(ge=0, le=MAX_ORDER)] | None = None
    """The number of free parameters beside the normalisation. By default 1, and 3 for `dijet`. A polynomial must
    have it."""
    sqrt_s: Annotated[float, Field(gt=0)] | None = None
    """For `dijet`, the collision energy, in the unit of the spectrum."""

    @model_validator(mode="after")
    def _suits_the_shape(self) -> Self:
        if (self.shape == "dijet") != (self.sqrt_s is not None):
            raise ValueError(
                "a dijet function, and no other, has sqrt_s: the collision energy, in the unit of the mass"
            )
        if self.order is None and self.shape in ("polynomial", "bernstein"):
            raise ValueError("order is missing. 1 is a straight line")
        if self.order is not None and self.formula:
            raise ValueError("a formula has no order. Remove it")
        return self

    @property
    def chosen_order(self) -> int:
        if self.formula:
            return sum(not parameter.fixed for parameter in self.free.values())
        return (3 if self.shape == "dijet" else 1) if self.order is None else self.order


def _check_names(parts: "tuple[FunctionForm | SumForm, ...]") -> None:
    names = [
        name for part in parts for one in (part.parts if isinstance(part, SumForm) else (part,)) for name in one.free
    ]
    for name in sorted(name for name in set(names) if names.count(name) > 1):
        raise ValueError(f"two of the formulas have a parameter {name}. Give each its own names")


class SumForm(Section):
    """A sum of functions, each with a free number of events."""

    parts: Annotated[tuple[FunctionForm, ...], Field(alias="sum", min_length=2, max_length=10)]
    """The functions to add."""

    @model_validator(mode="after")
    def _has_own_names(self) -> Self:
        _check_names(self.parts)
        return self


class SumSettings(SumForm):
    """A background that is a sum of functions, each with a free number of events."""

    yields: Value | None = None
    """The expected events in each bin. They are needed where there are no data to fit, as in a blind run."""


class FunctionSettings(FunctionForm):
    """A background that is a smooth function, fitted to the data."""

    yields: Value | None = None
    """The expected events: one number for each bin, or the total if the parameters are given. They are needed where
    there are no data to fit, as in a blind run."""
    parameters: tuple[float, ...] | None = None
    """The function's expected coefficients, which go with the total in `yields`."""

    @model_validator(mode="after")
    def _has_all_parameters(self) -> Self:
        if self.formula and self.parameters is not None:
            raise ValueError("a formula has its parameters under `free`, as in free: {tau: 30}")
        needed = self.chosen_order + (self.shape == "bernstein")
        if self.parameters is not None and (len(self.parameters) != needed or self.yields is None):
            raise ValueError(f"give {needed} parameters for order {self.chosen_order}, and the total as yields")
        return self


def _read_choice(given: Any) -> FunctionSettings | SumSettings:
    return (SumSettings if isinstance(given, dict) and "sum" in given else FunctionSettings).model_validate(given)


class EnvelopeForm(Section):
    """Discrete profiling: every fit chooses the best of several background functions."""

    parts: Annotated[
        tuple[Annotated[FunctionSettings | SumSettings, ReadBy(_read_choice, FunctionSettings | SumSettings)], ...],
        Field(alias="envelope", min_length=2, max_length=50),
    ]
    """The functions to choose from. The first that has `yields` says what is expected where there are no data."""

    @model_validator(mode="after")
    def _has_own_names(self) -> Self:
        _check_names(self.parts)
        return self


AnyForm: TypeAlias = FunctionForm | SumForm | EnvelopeForm
AnyFunction: TypeAlias = FunctionSettings | SumSettings | EnvelopeForm
AnySample: TypeAlias = SampleSettings | PeakSettings | AnyFunction


def read_form(given: Any) -> AnyForm:
    if isinstance(given, AnyForm):
        return given
    keys = given if isinstance(given, dict) else ()
    return (EnvelopeForm if "envelope" in keys else SumForm if "sum" in keys else FunctionForm).model_validate(given)


def _read_any_sample(given: Any) -> AnySample:
    if isinstance(given, dict) and given.keys() & {"sum", "envelope"}:
        return (SumSettings if "sum" in given else EnvelopeForm).model_validate(given)
    if not isinstance(given, dict) or not given.keys() & {"shape", "width", "order", "free"}:
        return read_sample(given)
    shapes = (*get_args(PeakShape), *get_args(FunctionShape))
    if (shape := given.get("shape")) not in shapes:
        problem = f"unknown shape {shape}" if shape else "shape is missing"
        raise ValueError(f"{problem}. {suggestion(str(shape or ''), shapes)}")
    is_peak = "width" in given if shape == "formula" else shape in get_args(PeakShape)
    return (PeakSettings if is_peak else FunctionSettings).model_validate(given)


SpectrumSample = Annotated[AnySample, ReadBy(_read_any_sample, AnySample | ValueAsWritten)]


class EventTable(TableFile):
    """Events from a table, one in each row."""

    column: Name | None = None
    """The column of the spectrum's variable. A file with one number a line needs none."""
    scale: float = 1.0
    """A factor on the numbers, to change their unit."""


AnyEvents: TypeAlias = Numbers | EventTable | ArrayValue


def _read_events(given: Any) -> AnyEvents:
    if isinstance(given, dict):
        return (ArrayValue if "array" in given else EventTable).model_validate(given)
    if not isinstance(given, list):
        raise ValueError("give a list of numbers, or a table: {table: events.csv, column: mass}")
    check_commas(given)
    return read_numbers(given) if given else Numbers(())


class Events(Section):
    """Data as a list of events."""

    events: Annotated[AnyEvents, ReadBy(_read_events, list[float] | EventTable | ArrayValue)]
    """Each event's value of the spectrum's variable: a list, a table or an array."""


def _read_observed(given: Any) -> AnyValue | Events:
    return Events.model_validate(given) if isinstance(given, dict) and "events" in given else read_value(given)


class EdgeTable(TableFile):
    """Bins from a table, one in each row. Give `centres`, or `low` and `high`."""

    centres: Name | None = None
    """The column of the bins' centres, if the bins are equally wide."""
    low: Name | None = None
    """The column of their low edges."""
    high: Name | None = None
    """The column of their high edges."""
    scale: float = 1.0
    """A factor on the numbers, to change their unit."""

    @model_validator(mode="after")
    def _names_columns(self) -> Self:
        if (bool(self.centres), bool(self.low), bool(self.high)) not in ((True, False, False), (False, True, True)):
            raise ValueError("name the column of the bins' centres, or those of their low and high edges")
        return self


AnyEdges: TypeAlias = Numbers | Range | EdgeTable | RootValue


def _read_edges(given: Any) -> AnyEdges:
    if isinstance(given, dict):
        return (EdgeTable if "table" in given else RootValue if "root" in given else Range).model_validate(given)
    if not isinstance(given, list) or len(given) < 2:
        raise ValueError("give the edges, as in [100, 110, 130] or {from: 100, to: 160, step: 2}")
    return read_numbers(given)


def _read_rebin(given: Any) -> int | Numbers:
    if isinstance(given, list) and len(given) > 1:
        return read_numbers(given)
    number = 0.0 if isinstance(given, list | dict) else read_number(given)[0]
    if number < 1 or not number.is_integer():
        raise ValueError("give how many bins to merge, or the new edges, as in [100, 110, 130]")
    return int(number)


def _read_ends(given: Any) -> tuple[AnyValue, AnyValue]:
    if not isinstance(given, list) or len(given) != 2:
        raise ValueError("give two ends, as in range: [105, 160], window: [-15, +15] or window: [-10%, +10%]")
    return read_value(given[0]), read_value(given[1])


def _read_gaps(given: Any) -> tuple[tuple[float, float], ...]:
    if not isinstance(given, list) or not all(isinstance(gap, list) and len(gap) == 2 for gap in given):
        raise ValueError("give a list of ranges, as in [[2099, 2109], [2114, 2124]]")
    gaps = tuple((read_numbers(gap).numbers[0], read_numbers(gap).numbers[1]) for gap in given)
    if any(low >= high for low, high in gaps):
        raise ValueError("give each gap's low end first")
    return gaps


Gaps = Annotated[tuple[tuple[float, float], ...], ReadBy(_read_gaps, list[tuple[float, float]])]
TwoEnds = Annotated[tuple[AnyValue, AnyValue], ReadBy(_read_ends, tuple[ValueAsWritten, ValueAsWritten])]
Edges = Annotated[AnyEdges, ReadBy(_read_edges, list[float] | Range | EdgeTable | RootValue)]
Observed = Annotated[AnyValue | Events, ReadBy(_read_observed, Events | ValueAsWritten)]


class SpectrumSettings(TypedSettings):
    """A distribution in one variable, as in a bump hunt. Its samples may be peaks and functions. Without `edges` it
    is unbinned."""

    observed: Observed | None = None  # type: ignore[assignment]
    """The data: a count for each bin, or `{events: ...}`. It may be left out while the channel is blind."""
    edges: Edges | None = None
    """The edges of the bins."""
    rebin: Annotated[int | Numbers, ReadBy(_read_rebin, Annotated[int, Field(ge=1)] | list[float])] = 1
    """How many neighbouring bins to merge, or a list of the edges to keep."""
    range: TwoEnds | None = None
    """The low and the high end of the fit."""
    window: TwoEnds | None = None
    """A fit range that slides with the signal's position, such as `[-15, +15]` or `[-10%, +10%]`."""
    gaps: Gaps = ()
    """Parts of the range to leave out, each as `[low, high]`."""
    unbinned: bool | None = None
    """`true` keeps events unbinned although there are `edges`, which templates need."""
    signal: SpectrumSample | None = None  # type: ignore[assignment]
    """The peak or template that the signal strength μ multiplies."""
    signals: dict[str, SpectrumSample] = {}  # type: ignore[assignment]
    interference: SpectrumSample | None = None  # type: ignore[assignment]
    backgrounds: dict[str, SpectrumSample] = {}  # type: ignore[assignment]
    """The backgrounds by name: templates, peaks, and at most one function, sum or envelope."""
    spurious_signal: Value | None = None
    """The uncertainty, in events, of a background that has the signal's shape and a nominal yield of 0."""

    @property
    def is_unbinned(self) -> bool:
        return self.edges is None or bool(self.unbinned)

    @property
    def may_lack_backgrounds(self) -> bool:
        return self.is_unbinned

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.edges is None and (self.unbinned is False or self.rebin != 1 or not (self.range or self.window)):
            raise ValueError("edges is missing. Give the bins' edges or, for an unbinned channel, only a range")
        if self.is_unbinned and self.observed is not None and not isinstance(self.observed, Events):
            raise ValueError(
                "observed is a histogram, which needs edges and cannot be unbinned. "
                "For a list of events, write observed: {events: ...}"
            )
        if any(isinstance(s, AnyFunction) for s in (self.signal, self.interference, *self.signals.values())):
            raise ValueError(
                f"a signal is a template or one of the shapes {', '.join(get_args(PeakShape))}, with a width"
            )
        if sum(isinstance(sample, AnyFunction) for sample in self.backgrounds.values()) > 1:
            raise ValueError("two backgrounds are free functions. Keep one, or write them as one: {sum: [..., ...]}")
        if self.spurious_signal is not None and not (self.signal or self.signals):
            raise ValueError("spurious_signal takes the signal's shape, but there is no signal")
        return self
