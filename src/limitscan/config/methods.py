"""The methods and their settings: the entries of `methods`, and the keyword arguments of the Python functions."""

from collections.abc import Callable
from math import isfinite, prod
from statistics import NormalDist
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from limitscan.config.base import ReadBy, Section, validate
from limitscan.config.points import Range, axis_values, check_count
from limitscan.config.spectra import MAX_ORDER, AnyForm, read_form


def _fraction(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        value = float(value.strip().removesuffix("%") + "e-2")
    elif isinstance(value, str):
        value = float(value)
    if isinstance(value, int | float) and not 0 < value < 1:
        raise ValueError(f"{value:g} is not between 0 and 1. Write a fraction such as 0.95, or a percentage: 95%")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_numbers(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


TIES_KEPT = "frequentist_ties"
FLAT = "flat"

Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Fraction = Annotated[float, BeforeValidator(_fraction), Field(gt=0, lt=1)]


class MethodSettings(BaseModel):
    """What every method takes."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    poi: str = "mu"
    freeze: Names = ()
    seed: Annotated[int, Field(ge=0)] = 1

    @property
    def interest(self) -> tuple[str, ...]:
        """The parameters of interest."""
        return (self.poi,)

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Self:
        """Return the settings that a Python caller gave."""
        return validate(cls, keywords)


class CalculatorSettings(MethodSettings):
    """How p-values are computed."""

    calculator: Literal["auto", "exact", "asymptotic", "toys"] = "auto"
    nuisances: Literal["auto", "frequentist_ties", "frequentist", "hybrid"] = "auto"
    precision: Fraction = 0.02
    expected: Literal["postfit", "prefit"] = "postfit"

    @property
    def convention(self) -> str:
        """How toys treat nuisance parameters."""
        return TIES_KEPT if self.nuisances == "auto" else self.nuisances


class LimitSettings(CalculatorSettings):
    """What every method that gives a limit takes."""

    cl: Annotated[Fraction, Field(gt=0.5)] = 0.95
    bands: tuple[float, float] = (1.0, 2.0)
    mu_max: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    @field_validator("bands", mode="before")
    @classmethod
    def _in_sigma(cls, bands: Any) -> Any:
        if not isinstance(bands, list | tuple):
            return bands
        return [NormalDist().inv_cdf((1 + _fraction(band)) / 2) if "%" in str(band) else band for band in bands]

    @field_validator("bands")
    @classmethod
    def _nested(cls, bands: tuple[float, float]) -> tuple[float, float]:
        if not 0 < bands[0] < bands[1] <= 5:
            raise ValueError("give the inner band and then the outer, up to 5σ: [1, 2] or [68%, 95%]")
        if bands[1] < 1:
            raise ValueError("plain numbers are in σ, and the outer band is at least 1σ. For coverage write [68%, 95%]")
        return bands

    @property
    def band_sigmas(self) -> tuple[float, ...]:
        """The five expected values' distances from the median, in σ."""
        inner, outer = self.bands
        return (-outer, -inner, 0.0, inner, outer)

    @property
    def power_sigmas(self) -> tuple[float, ...]:
        """The distance from the median, in σ, of the expected limit that no limit may fall below, if there is one."""
        return ()


class ClsSettings(LimitSettings):
    statistic: Literal["lhc", "tevatron", "lep"] = "lhc"
    limit: bool = True


class PowerSettings(LimitSettings):
    power: Annotated[Fraction, Field(le=0.5)] | None = None

    @property
    def power_sigmas(self) -> tuple[float, ...]:
        return () if self.power is None else (NormalDist().inv_cdf(self.power),)


class FcSettings(PowerSettings):
    cl: Annotated[Fraction, Field(gt=0.5)] = 0.90


class ClassicalSettings(PowerSettings):
    side: Literal["upper", "lower", "central"] = "upper"
    mid_p: bool = False


class OptimumIntervalSettings(MethodSettings):
    """`most_events: 0` tries only intervals without an event, which is the maximum gap."""

    cl: Annotated[Fraction, Field(gt=0.5, le=0.995)] = 0.90
    most_events: Literal[0] | None = None


class ProfileLikelihoodSettings(MethodSettings):
    """-2 ln L rises by the square of the Gaussian quantile of `cl`: one-sided for `upper`, two-sided for `central`."""

    cl: Annotated[Fraction, Field(gt=0.5)] = 0.95
    side: Literal["upper", "central"] = "upper"
    expected: Literal["postfit", "prefit"] = "postfit"


Part = Literal[
    "pulls", "impacts", "breakdown", "compatibility", "correlations", "yields", "likelihood_scan", "goodness_of_fit",
    "injection", "envelope",
]  # fmt: skip
PARTS = get_args(Part)
Strength = Annotated[float, Field(ge=0, allow_inf_nan=False)]


ChosenPoints = tuple[dict[str, float | str], ...] | Literal["middle", "all"]


class ChosenPointsSettings(MethodSettings):
    """What a method takes that need not run at every point. `at` is a list of points, or `middle` or `all`."""

    at: ChosenPoints = "middle"

    @field_validator("at", mode="before")
    @classmethod
    def _points(cls, at: Any) -> Any:
        points = [at] if isinstance(at, dict) else at
        is_list = isinstance(points, list | tuple) and all(isinstance(point, dict) for point in points)
        if not is_list and at not in ("middle", "all"):
            raise ValueError("write middle, all, or points with the names of their axes, such as [{mass: 750}]")
        return points


class FTestSettings(ChosenPointsSettings):
    """The order that a background function needs. An order is enough if the next improve on it with p >= `alpha`."""

    poi: Literal["mu"] = "mu"
    alpha: Fraction = 0.05
    highest_order: Annotated[int, Field(ge=0, le=MAX_ORDER)] | None = None


class Choice(Section):
    """One function of the envelopes, by its position from 0: the same in all, or for each by its parameter's name."""

    choice: NonNegativeInt | dict[str, NonNegativeInt]


def _read_studied(given: Any) -> AnyForm | Choice:
    is_choice = isinstance(given, Choice) or (isinstance(given, dict) and "choice" in given)
    return Choice.model_validate(given) if is_choice else read_form(given)


StudiedForm = Annotated[AnyForm | Choice, ReadBy(_read_studied, AnyForm | Choice)]


class BiasSettings(ChosenPointsSettings):
    """Toys that follow the function `generate`, fitted with the channels' own or with `fit`."""

    at: ChosenPoints = "all"
    generate: StudiedForm
    fit: StudiedForm | None = None
    inject: Strength = 0.0
    toys: Annotated[int, Field(ge=20, le=1_000_000)] = 500


class DiagnosticsSettings(ChosenPointsSettings):
    """Fit diagnostics."""

    parts: Annotated[tuple[Part, ...], BeforeValidator(_as_list), Field(min_length=1)] = PARTS
    expected: Literal["postfit", "prefit"] = "postfit"
    asimov: Strength | None = None
    inject: Annotated[tuple[Strength, ...], BeforeValidator(_as_numbers)] = ()
    mu_min: Annotated[float, Field(le=0, allow_inf_nan=False)] | None = None
    refit: Annotated[int, Field(ge=0)] | None = None
    calculator: Literal["auto", "asymptotic", "toys"] = "auto"
    toys: Annotated[int, Field(ge=20, le=100_000)] | None = None
    groups: dict[str, Annotated[Names, Field(min_length=1)]] | None = None
    channel_groups: dict[str, Annotated[Names, Field(min_length=1)]] = {}

    @field_validator("groups")
    @classmethod
    def _own_names(cls, groups: dict[str, Names] | None) -> dict[str, Names] | None:
        if taken := set(groups or ()) & {"total", "systematics", "statistics"}:
            raise ValueError(f"every breakdown has a row called {min(taken)}. Give this group another name")
        return groups


class BayesSettings(LimitSettings):
    interval: Literal["upper", "central", "shortest"] = "upper"
    precision: Fraction = 0.01
    prior: Annotated[str, BeforeValidator(str)] = FLAT  # a formula in mu


class CoverageSettings(ChosenPointsSettings):
    """Experiments with a true signal `mu`, each tested as the method `of` does."""

    of: Literal["cls", "fc", "classical"] = "cls"
    cl: Annotated[Fraction, Field(gt=0.5)] | None = None
    mu: Annotated[tuple[Annotated[Strength, Field(gt=0)], ...], BeforeValidator(_as_numbers)] = ()
    toys: Annotated[int, Field(ge=200, le=1_000_000)] = 2000
    nuisances: Literal["auto", "frequentist_ties", "frequentist", "hybrid"] = "auto"
    precision: Fraction = 0.02
    expected: Literal["postfit", "prefit"] = "postfit"


class DiscoverySettings(CalculatorSettings):
    look_elsewhere: bool = True
    global_toys: Annotated[int, Field(ge=100, le=1_000_000)] | None = None


class TwoHypothesesSettings(CalculatorSettings):
    poi: Literal["mu"] = "mu"
    baseline: Annotated[Names, Field(min_length=1)]
    alternative: Annotated[Names, Field(min_length=1)]
    strength: Literal["fixed", "free"] = "fixed"


class ModelIndependentSettings(ChosenPointsSettings, LimitSettings):
    poi: Literal["mu"] = "mu"
    regions: Names = ()
    luminosity: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


def _read_values(given: Any) -> tuple[float, ...]:
    values = axis_values("the grid", given)
    check_count(values.length() if isinstance(values, Range) else len(values))
    numbers = sorted(set(map(float, values.spellings() if isinstance(values, Range) else values)))
    if not numbers or not all(map(isfinite, numbers)):
        raise ValueError("give at least one value, and only finite numbers")
    return tuple(numbers)


Values = Annotated[tuple[float, ...], ReadBy(_read_values, float | list[float] | Range)]


class RegionSettings(MethodSettings):
    """A confidence region. A scan moves the names in `over` that are its axes into `axes` as well."""

    poi: Literal["mu"] = "mu"
    over: Annotated[Names, Field(min_length=1, max_length=100)] = ("mu",)
    cl: Annotated[tuple[Fraction, ...], Field(min_length=1, max_length=5)] = (0.68, 0.95)
    calculator: Literal["auto", "asymptotic", "toys"] = "auto"
    grid: dict[str, Values] = {}
    reference: dict[str, float] = {}
    precision: Annotated[Fraction, Field(ge=0.001)] = 0.01
    expected: Literal["postfit", "prefit"] = "postfit"
    axes: SkipJsonSchema[Names] = ()

    @field_validator("cl", mode="before")
    @classmethod
    def _levels(cls, cl: Any) -> Any:
        return sorted({_fraction(level) for level in (cl if isinstance(cl, list | tuple) else [cl])})

    @field_validator("grid", mode="before")
    @classmethod
    def _lists(cls, grid: Any) -> Any:
        def plain(values: Any) -> Any:
            return list(values) if hasattr(values, "__len__") and not isinstance(values, str | dict) else values

        return {name: plain(values) for name, values in grid.items()} if isinstance(grid, dict) else grid

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if len(set(self.over)) < len(self.over):
            raise ValueError("over names something twice")
        for name in ("q", "q_expected", "p_value", "p_expected", "p_error", "point", "method", "combination"):
            if name in self.over:
                raise ValueError(f"{name} is also a column of the region's table. Give the parameter another name")
        for name in self.grid.keys() - set(self.over):
            raise ValueError(f"grid has {name}, which is not in `over`")
        if len(self.over) > 2 and self.grid:
            raise ValueError("a grid goes with one or two names in `over`")
        check_count(prod(map(len, self.grid.values())))
        return self

    @property
    def interest(self) -> tuple[str, ...]:
        return tuple(name for name in self.over if name not in self.axes)


class Method(NamedTuple):
    """What a run knows of a method without importing it. Its code is the module of its name in `methods/`."""

    settings: type[MethodSettings]
    table: str = "limits"  # in which each point has one row, with `status` and `message`
    version: int = 2  # part of every stored result's key: raise it when the method's numbers change
    joint: Callable[[Any], bool] = lambda settings: False  # whether these settings ask for `compute_joint` as well


METHODS = {
    "cls": Method(ClsSettings),
    "fc": Method(FcSettings),
    "classical": Method(ClassicalSettings),
    "bayes": Method(BayesSettings),
    "profile_likelihood": Method(ProfileLikelihoodSettings, version=1),
    "optimum_interval": Method(OptimumIntervalSettings, version=1),
    "discovery": Method(DiscoverySettings, "discovery", joint=lambda settings: settings.look_elsewhere),
    "two_hypotheses": Method(TwoHypothesesSettings, "two_hypotheses"),
    "model_independent": Method(ModelIndependentSettings, "model_independent"),
    "confidence_region": Method(RegionSettings, "best_fit", joint=lambda settings: bool(settings.axes)),
    "diagnostics": Method(DiagnosticsSettings, "diagnostics"),
    "coverage": Method(CoverageSettings, "coverage"),
    "f_test": Method(FTestSettings, "f_test"),
    "bias": Method(BiasSettings, "bias", version=3),
}
