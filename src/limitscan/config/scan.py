"""A whole config."""

from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, NonNegativeInt, TypeAdapter, field_validator

from limitscan.config.base import Name, Names, ReadBy, Section, validate
from limitscan.config.cluster import Cluster
from limitscan.config.document import spelling
from limitscan.config.figures import Figures
from limitscan.config.methods import METHODS, MethodSettings
from limitscan.config.points import Points, Refine
from limitscan.config.uncertainties import Uncertainty
from limitscan.config.values import Value
from limitscan.errors import InputError
from limitscan.words import suggestion


class Quantity(Section):
    """The physical quantity in which limits are given, such as a cross section. A limit on μ becomes `reference` ×
    μ^(1/`power`)."""

    reference: Value | None = None
    """The value of the quantity for which the signal yields are given, which is μ = 1."""
    unit: Name | None = None
    """Its unit, such as `fb`."""
    label: Name | None = None
    """Its name in figures. Formulas go between dollar signs."""
    power: float = 1.0
    """The power of the quantity that the signal grows with: 1 for a cross section, 2 for a coupling, −1 for a
    half-life. A negative one gives lower limits."""

    @field_validator("power")
    @classmethod
    def _not_zero(cls, power: float) -> float:
        if power == 0:
            raise ValueError("cannot be 0. It is 1 for a cross section, 2 for a coupling and -1 for a half-life")
        return power


class Theory(Section):
    """A model's prediction. It is drawn with the limits, and is excluded where it lies beyond them."""

    values: Value
    """The prediction at each point, in the unit of `quantity`."""
    uncertainty: Uncertainty | None = None
    """Its uncertainty, which is drawn as a band and is never a nuisance parameter."""


class ParameterSettings(Section):
    """Changes to a parameter of the model or to `mu`, or a new parameter for `factors`."""

    low: float | None = Field(None, alias="from")
    """The lower end of its range."""
    to: float | None = None
    """The upper end of its range. On the parameter of interest it acts as `mu_max`."""
    value: Value | None = None
    """Where a fit starts, or where the parameter stays if it is fixed. For a parameter of interest, the value behind
    expected significances and regions."""
    fixed: bool | None = None
    """Whether fits leave it at its value."""


class Combination(Section):
    """Several channels as one result. A plain list stands for `channels`."""

    channels: Names = ()
    """The channels that are multiplied into one likelihood. They must share no events."""
    best_expected: Names = ()
    """Channels or combinations, of which each point takes the one with the lowest expected limit."""


def _read_combination(given: Any) -> Combination:
    combination = Combination.model_validate(given if isinstance(given, dict) else {"channels": given})
    if bool(combination.channels) == bool(combination.best_expected):
        raise ValueError("give a list of channels, or {best_expected: [...]}")
    return combination


class BlindRange(Section):
    """A range of a channel's variable whose data are not used. The sidebands are fitted."""

    channel: Name
    """The channel, by name or wildcard."""
    range: tuple[float, float]
    """The low and the high end of what is hidden."""

    @field_validator("range")
    @classmethod
    def _rises(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] >= ends[1]:
            raise ValueError("give the low end first")
        return ends


def _read_blinded(given: Any) -> str | BlindRange:
    return BlindRange.model_validate(given) if isinstance(given, dict) else TypeAdapter(Name).validate_python(given)


Blinded = Annotated[str | BlindRange, ReadBy(_read_blinded, Name | BlindRange)]


def _read_blind(given: Any) -> Any:
    if isinstance(given, list | dict):
        return given if isinstance(given, list) else [given]
    answer = spelling(given).casefold()
    if given is None:
        raise ValueError("is empty. Write true, false, or a list of channels")
    return ["*"] if answer in ("true", "yes") else [] if answer in ("false", "no") else [given]


def _read_methods(given: Any) -> Any:
    if isinstance(given, str | list):
        return {spelling(name): None for name in (given if isinstance(given, list) else [given])}
    return given


class ChosenMethod(NamedTuple):
    name: str
    settings: MethodSettings


class Config(Section):
    """A scan: the points to test, the data and predictions at each, and what to compute."""

    name: Name | None = None
    """Names the output folder, `results/<name>`. By default it is the config file's name without its suffix."""
    points: Points | None = None
    """The signal hypotheses to test, such as `{mass: [500, 750]}`. By default, those that the imported files hold,
    or else a single one."""
    drop_points: tuple[Annotated[dict[str, Name], Field(min_length=1)], ...] = ()
    """Points to leave out. An entry drops every point that has all of its coordinates."""
    refine: Refine | None = None
    """Adds points near the edge of what is excluded, until that edge is known."""
    channels: Annotated[dict[str, dict[str, Any]], Field(min_length=1)]
    """The data and predictions, by a name of your choice: typed numbers, or an imported model."""
    methods: Annotated[dict[str, dict[str, Any] | None], Field(min_length=1), BeforeValidator(_read_methods)] = {
        "cls": None,
        "fc": None,
    }
    """What to compute at each point, with its settings. A key is a method's name, or your own label for an entry
    that has `method`. By default `cls` and `fc`."""
    blind: Annotated[tuple[Blinded, ...], BeforeValidator(_read_blind)] = ()
    """The channels whose data are not read, by name or wildcard; `true` for all; or ranges of a spectrum. Only
    expected results come out."""
    seed: NonNegativeInt = 1
    """Seeds the random numbers of toys, for every method that has no seed of its own."""
    combinations: dict[str, Annotated[Combination, ReadBy(_read_combination, Names | Combination)]] = {}
    """Which channels are fitted together, by a name of your choice. By default `all` holds every channel."""
    parameters: dict[str, ParameterSettings] = {}
    """Ranges and values of parameters, by name."""
    quantity: Quantity | None = None
    """The physical quantity in which limits are given, such as a cross section in fb. By default they are on μ."""
    theories: dict[str, Theory] = {}
    """Predictions to compare the limits with, by their label. By default the prediction is μ = 1."""
    derived: dict[str, Name] = {}
    """Further coordinates, as formulas of the axes: `{dm: m1 - m2}`."""
    figures: Figures = Field(default_factory=Figures)
    """How results are drawn."""
    cluster: Cluster = Field(default_factory=Cluster)
    """How the work is cut into jobs."""

    def read_methods(self) -> dict[str, ChosenMethod]:
        """Return each label's method and settings, with the config's seed where it has none of its own."""
        return {label: self._method(label, dict(given or {})) for label, given in self.methods.items()}

    def _method(self, label: str, given: dict[str, Any]) -> ChosenMethod:
        name = spelling(given.pop("method", label))
        if name not in METHODS:
            raise InputError(
                f"methods.{label}: {name} is not a method. {suggestion(name, METHODS)} "
                "With a label of your own, add `method:`."
            )
        return ChosenMethod(name, validate(METHODS[name].settings, {"seed": self.seed} | given, f"methods.{label}"))
