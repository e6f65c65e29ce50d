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
    """The parameter of interest. Its value 0 must mean no signal."""
    freeze: Names = ()
    """Parameters that fits leave at their nominal values: names, wildcards, a datacard's groups, or `all`."""
    seed: Annotated[int, Field(ge=0)] = 1
    """Seeds the random numbers. In a config, the default is the config's own `seed`."""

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
    """How p-values are computed: by a sum over all outcomes (`exact`), by the asymptotic formulae, or from toys.
    `auto` chooses at each point."""
    nuisances: Literal["auto", "frequentist_ties", "frequentist", "hybrid"] = "auto"
    """How toys treat nuisance parameters. `frequentist` is the LHC's convention, `hybrid` draws them from their
    constraints, and `auto` is `frequentist_ties`, which stays right with very few events."""
    precision: Fraction = 0.02
    """The statistical error at which toys stop: relative on a limit, and in σ on a significance."""
    expected: Literal["postfit", "prefit"] = "postfit"
    """Whether expected results take the nuisance parameters from a fit to the data (`postfit`) or at their nominal
    values (`prefit`)."""

    @property
    def convention(self) -> str:
        """How toys treat nuisance parameters."""
        return TIES_KEPT if self.nuisances == "auto" else self.nuisances


class LimitSettings(CalculatorSettings):
    """What every method that gives a limit takes."""

    cl: Annotated[Fraction, Field(gt=0.5)] = 0.95
    """The confidence level, as a fraction or a percentage."""
    bands: tuple[float, float] = (1.0, 2.0)
    """The inner and the outer band of the expected limit: in σ, or as percentages, such as `[68%, 95%]`."""
    mu_max: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """A physical upper bound on μ, such as 1 for a branching fraction."""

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
    """Upper limits by the CLs method."""

    statistic: Literal["lhc", "tevatron", "lep"] = "lhc"
    """The test statistic: the profile likelihood ratio q̃ (`lhc`), or the ratio of the likelihoods with and without
    signal, profiled (`tevatron`) or at nominal parameters (`lep`)."""
    limit: bool = True
    """Whether to find the limit. `false` only tests μ = 1, which is enough for an exclusion contour."""


class PowerSettings(LimitSettings):
    power: Annotated[Fraction, Field(le=0.5)] | None = None
    """A power constraint, such as 0.16: no limit falls below the μ that this share of experiments without signal
    would exclude."""

    @property
    def power_sigmas(self) -> tuple[float, ...]:
        return () if self.power is None else (NormalDist().inv_cdf(self.power),)


class FcSettings(PowerSettings):
    """Feldman-Cousins intervals, which turn from an upper limit into a two-sided interval as an excess grows."""

    cl: Annotated[Fraction, Field(gt=0.5)] = 0.90


class ClassicalSettings(PowerSettings):
    """Neyman's classical intervals, of which the upper limit is known as CLs+b."""

    side: Literal["upper", "lower", "central"] = "upper"
    """Whether to give an upper limit, a lower limit or a central interval."""
    mid_p: bool = False
    """Whether an outcome that ties with the data counts half. Coverage is then nearer to `cl` on average, but at
    times below it."""


class OptimumIntervalSettings(MethodSettings):
    """Yellin's upper limits, which need no model of the background."""

    cl: Annotated[Fraction, Field(gt=0.5, le=0.995)] = 0.90
    """The confidence level, as a fraction or a percentage."""
    most_events: Literal[0] | None = None
    """`0` tries only intervals without an event, which is the maximum gap method. By default any number is tried."""


class ProfileLikelihoodSettings(MethodSettings):
    """A limit or interval where −2 ln L has risen by a fixed amount, as Wilks' theorem gives it."""

    cl: Annotated[Fraction, Field(gt=0.5)] = 0.95
    """The confidence level, which sets the rise: 2.71 for a 95% upper limit."""
    side: Literal["upper", "central"] = "upper"
    """Whether to give an upper limit or a central interval."""
    expected: Literal["postfit", "prefit"] = "postfit"
    """Whether expected results take the nuisance parameters from a fit to the data (`postfit`) or at their nominal
    values (`prefit`)."""


Part = Literal[
    "pulls", "impacts", "breakdown", "compatibility", "correlations", "yields", "likelihood_scan", "goodness_of_fit",
    "injection", "envelope",
]  # fmt: skip
PARTS = get_args(Part)
Strength = Annotated[float, Field(ge=0, allow_inf_nan=False)]


ChosenPoints = tuple[dict[str, float | str], ...] | Literal["middle", "all"]


class ChosenPointsSettings(MethodSettings):
    """What a method takes that need not run at every point."""

    at: ChosenPoints = "middle"
    """Where to run: at the `middle` point of the scan, at `all`, or at a list of points, such as `[{mass: 750}]`."""

    @field_validator("at", mode="before")
    @classmethod
    def _points(cls, at: Any) -> Any:
        points = [at] if isinstance(at, dict) else at
        is_list = isinstance(points, list | tuple) and all(isinstance(point, dict) for point in points)
        if not is_list and at not in ("middle", "all"):
            raise ValueError("write middle, all, or points with the names of their axes, such as [{mass: 750}]")
        return points


class FTestSettings(ChosenPointsSettings):
    """Finds the lowest order of a background function that describes the data."""

    poi: Literal["mu"] = "mu"
    """Always `mu` for this method."""
    alpha: Fraction = 0.05
    """A higher order counts as an improvement if its p-value is below this."""
    highest_order: Annotated[int, Field(ge=0, le=MAX_ORDER)] | None = None
    """The highest order to try. By default, three more than the channel's own."""


class Choice(Section):
    """One function of the model's own envelopes."""

    choice: NonNegativeInt | dict[str, NonNegativeInt]
    """Its position, from 0: one number for all envelopes, or one for each by the name of its discrete parameter."""


def _read_studied(given: Any) -> AnyForm | Choice:
    is_choice = isinstance(given, Choice) or (isinstance(given, dict) and "choice" in given)
    return Choice.model_validate(given) if is_choice else read_form(given)


StudiedForm = Annotated[AnyForm | Choice, ReadBy(_read_studied, AnyForm | Choice)]


class BiasSettings(ChosenPointsSettings):
    """Measures the false signal that a wrong background function would give."""

    at: ChosenPoints = "all"
    generate: StudiedForm
    """The true background function. It is fitted to the data, and toys are drawn from it."""
    fit: StudiedForm | None = None
    """The function with which the toys are fitted. By default, the channel's own."""
    inject: Strength = 0.0
    """The true signal strength in the toys."""
    toys: Annotated[int, Field(ge=20, le=1_000_000)] = 500
    """The number of toys at each point."""


class DiagnosticsSettings(ChosenPointsSettings):
    """Checks of the fit: pulls, impacts, post-fit yields, goodness of fit and more."""

    parts: Annotated[tuple[Part, ...], BeforeValidator(_as_list), Field(min_length=1)] = PARTS
    """Which of the checks to make."""
    expected: Literal["postfit", "prefit"] = "postfit"
    """Whether Asimov data and injections take the nuisance parameters from a fit to the data (`postfit`) or at their
    nominal values (`prefit`)."""
    asimov: Strength | None = None
    """The signal strength in the Asimov data. By default, the expected limit."""
    inject: Annotated[tuple[Strength, ...], BeforeValidator(_as_numbers)] = ()
    """The signal strengths to inject and fit back. By default 0, ½, 1 and 2 times the expected limit."""
    mu_min: Annotated[float, Field(le=0, allow_inf_nan=False)] | None = None
    """A lower bound on the fitted μ. `0` is the default of pyhf and cabinetry."""
    refit: Annotated[int, Field(ge=0)] | None = None
    """How many parameters get their impacts from fits; the rest are estimated from the covariance. By default all,
    or 20 if there are more than 200."""
    calculator: Literal["auto", "asymptotic", "toys"] = "auto"
    """Whether the goodness of fit and the injections use toys: never (`asymptotic`), always (`toys`), or where
    needed."""
    toys: Annotated[int, Field(ge=20, le=100_000)] | None = None
    """The toys for each injected signal, and the least for a goodness of fit. By default 200, or 50 with more than
    1,000 parameters."""
    groups: dict[str, Annotated[Names, Field(min_length=1)]] | None = None
    """Groups of parameters for the breakdown of the uncertainty, as in `{jets: ["JES*", JER]}`. By default a
    datacard's groups, and the per-bin parameters."""
    channel_groups: dict[str, Annotated[Names, Field(min_length=1)]] = {}
    """Groups of channels that share one μ in the test of compatibility."""

    @field_validator("groups")
    @classmethod
    def _own_names(cls, groups: dict[str, Names] | None) -> dict[str, Names] | None:
        if taken := set(groups or ()) & {"total", "systematics", "statistics"}:
            raise ValueError(f"every breakdown has a row called {min(taken)}. Give this group another name")
        return groups


class BayesSettings(LimitSettings):
    """Bayesian credible limits and intervals."""

    interval: Literal["upper", "central", "shortest"] = "upper"
    """Whether to give an upper limit, an interval with equal tails (`central`), or the `shortest` one."""
    precision: Fraction = 0.01
    """The relative numerical error wanted on the limit."""
    prior: Annotated[str, BeforeValidator(str)] = FLAT
    """The prior density: `flat`, or a formula in `mu`, such as `1/sqrt(mu)`. It need not be normalised."""


class CoverageSettings(ChosenPointsSettings):
    """Checks the asymptotic formulae on your model, by counting how often they exclude a true signal."""

    of: Literal["cls", "fc", "classical"] = "cls"
    """The method to check."""
    cl: Annotated[Fraction, Field(gt=0.5)] | None = None
    """The confidence level. By default, that method's own."""
    mu: Annotated[tuple[Annotated[Strength, Field(gt=0)], ...], BeforeValidator(_as_numbers)] = ()
    """The true signal strengths. By default six, from ¼ to 2 times the expected limit."""
    toys: Annotated[int, Field(ge=200, le=1_000_000)] = 2000
    """The number of simulated experiments for each true signal."""
    nuisances: Literal["auto", "frequentist_ties", "frequentist", "hybrid"] = "auto"
    """How nuisance parameters are treated in the limit from toys, with which the formulae are compared."""
    precision: Fraction = 0.02
    """The relative statistical error wanted on the limit from toys."""
    expected: Literal["postfit", "prefit"] = "postfit"
    """Whether the true nuisance parameters are fitted to the data (`postfit`) or nominal (`prefit`)."""


class DiscoverySettings(CalculatorSettings):
    """The p-value and significance of an excess."""

    look_elsewhere: bool = True
    """Whether to give global p-values too, which allow for the search over all points."""
    global_toys: Annotated[int, Field(ge=100, le=1_000_000)] | None = None
    """The number of toys for the global p-values. By default, as many as take a few seconds."""


class TwoHypothesesSettings(CalculatorSettings):
    """Tests one signal against another, such as two spins."""

    poi: Literal["mu"] = "mu"
    """Always `mu` for this method."""
    baseline: Annotated[Names, Field(min_length=1)]
    """The signal processes of the baseline hypothesis, by name or wildcard."""
    alternative: Annotated[Names, Field(min_length=1)]
    """Those of the alternative. A signal that neither names is present in both."""
    strength: Literal["fixed", "free"] = "fixed"
    """`free` fits a common factor on the signals under each hypothesis, so that only their shapes are compared."""


class ModelIndependentSettings(ChosenPointsSettings, LimitSettings):
    """Upper limits on the number of events of any signal, in each signal region."""

    poi: Literal["mu"] = "mu"
    """Always `mu` for this method."""
    regions: Names = ()
    """The signal regions, by name or wildcard. All other channels are control regions. By default, the channels of
    counts that have a signal."""
    luminosity: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The integrated luminosity in fb⁻¹, which turns the limits into visible cross sections in fb."""


def _read_values(given: Any) -> tuple[float, ...]:
    values = axis_values("the grid", given)
    check_count(values.length() if isinstance(values, Range) else len(values))
    numbers = sorted(set(map(float, values.spellings() if isinstance(values, Range) else values)))
    if not numbers or not all(map(isfinite, numbers)):
        raise ValueError("give at least one value, and only finite numbers")
    return tuple(numbers)


Values = Annotated[tuple[float, ...], ReadBy(_read_values, float | list[float] | Range)]


class RegionSettings(MethodSettings):
    """Best fits, intervals and confidence regions for one or more parameters."""

    poi: Literal["mu"] = "mu"
    """Always `mu` for this method. Name the parameters in `over`."""
    over: Annotated[Names, Field(min_length=1, max_length=100)] = ("mu",)
    """The parameters of interest, or axes of the scan. One or two get a region; more get intervals and correlations."""
    cl: Annotated[tuple[Fraction, ...], Field(min_length=1, max_length=5)] = (0.68, 0.95)
    """One confidence level or several."""
    calculator: Literal["auto", "asymptotic", "toys"] = "auto"
    """Wilks' theorem (`asymptotic`), or the Feldman-Cousins construction (`toys`). `auto` takes toys where the
    theorem is in doubt."""
    grid: dict[str, Values] = {}
    """The values to test for each name in `over`, as a list or a range. By default they are placed near the
    contours."""
    reference: dict[str, float] = {}
    """The true values behind the expected results. By default, each parameter's `value`."""
    precision: Annotated[Fraction, Field(ge=0.001)] = 0.01
    """With toys, the error wanted on the p-value at each point of a grid."""
    expected: Literal["postfit", "prefit"] = "postfit"
    """Whether expected results take the nuisance parameters from a fit to the data (`postfit`) or at their nominal
    values (`prefit`)."""
    axes: SkipJsonSchema[Names] = ()
    """The names in `over` that are axes. A scan fills this in."""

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
    version: int = 1  # part of every stored result's key: raise it when the method's numbers change
    joint: Callable[[Any], bool] = lambda settings: False  # whether these settings ask for `compute_joint` as well


METHODS = {
    "cls": Method(ClsSettings, version=6),
    "fc": Method(FcSettings, version=6),
    "classical": Method(ClassicalSettings, version=6),
    "bayes": Method(BayesSettings, version=4),
    "profile_likelihood": Method(ProfileLikelihoodSettings, version=2),
    "optimum_interval": Method(OptimumIntervalSettings),
    "discovery": Method(DiscoverySettings, "discovery", version=6, joint=lambda settings: settings.look_elsewhere),
    "two_hypotheses": Method(TwoHypothesesSettings, "two_hypotheses", version=5),
    "model_independent": Method(ModelIndependentSettings, "model_independent", version=6),
    "confidence_region": Method(RegionSettings, "best_fit", version=4, joint=lambda settings: bool(settings.axes)),
    "diagnostics": Method(DiagnosticsSettings, "diagnostics", version=3),
    "coverage": Method(CoverageSettings, "coverage", version=6),
    "f_test": Method(FTestSettings, "f_test", version=3),
    "bias": Method(BiasSettings, "bias", version=4),
}
